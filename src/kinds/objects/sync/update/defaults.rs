//! Defaults that Kubernetes works out from another field, and does not work out again when that changes.

use serde_json::Value;

use crate::api::ObjectId;
use crate::api::is_built_in;
use crate::cluster::{items, text};
use crate::kinds::objects::sync::pointer::remove;

const POD_TEMPLATES: [&str; 2] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

pub struct Versions<'a> {
    pub live: &'a Value,
    pub sent: &'a Value,
    pub previous: &'a Value,
}

fn has(object: &Value, pointer: &str) -> bool {
    object.pointer(pointer).is_some_and(|value| !value.is_null() && value != "")
}

/// Removes those that are out of date from `target`. Returns whether there were any.
pub fn reset(id: &ObjectId, target: &mut Value, versions: &Versions) -> bool {
    let mut stale = Vec::new();
    for pod in POD_TEMPLATES.into_iter().filter(|_| is_built_in(&id.group)) {
        stale.extend(accounts(pod, target, versions));
        stale.extend(pull_policies(pod, target, versions));
    }
    let has_egress = |policy: &Value| items(&policy["spec"]["egress"]).next().is_some();
    if id.is("networking.k8s.io", "NetworkPolicy")
        && !has(versions.sent, "/spec/policyTypes")
        && (has_egress(target) != has_egress(versions.live) || has_egress(versions.previous) && !has_egress(target))
    {
        stale.push("/spec/policyTypes".to_owned());
    }
    stale.retain(|pointer| has(target, pointer));
    stale.iter().for_each(|pointer| remove(target, pointer));
    !stale.is_empty()
}

/// `serviceAccountName` and the older `serviceAccount` are each the other's default.
fn accounts(pod: &str, target: &Value, Versions { sent, previous, .. }: &Versions) -> Vec<String> {
    let [name, alias] = ["serviceAccountName", "serviceAccount"].map(|field| format!("{pod}/{field}"));
    let is_dropped = has(previous, &name) || has(previous, &alias) || has(target, &name) != has(target, &alias);
    match (has(sent, &name), has(sent, &alias)) {
        (false, false) if is_dropped => vec![name, alias],
        (false, true) if target.pointer(&name) != target.pointer(&alias) => vec![name],
        _ => Vec::new(),
    }
}

fn pull_policies(pod: &str, target: &Value, Versions { live, sent, .. }: &Versions) -> Vec<String> {
    let mut stale = Vec::new();
    for list in ["containers", "initContainers"].map(|field| format!("{pod}/{field}")) {
        for (index, container) in target.pointer(&list).into_iter().flat_map(items).enumerate() {
            let [before, declared] = [live, sent]
                .map(|object| items(object.pointer(&list)?).find(|other| other["name"] == container["name"]));
            if let (Some(before), Some(declared)) = (before, declared)
                && !has(declared, "/imagePullPolicy")
                && container["imagePullPolicy"] == default_pull_policy(before)
                && default_pull_policy(before) != default_pull_policy(container)
            {
                stale.push(format!("{list}/{index}/imagePullPolicy"));
            }
        }
    }
    stale
}

fn default_pull_policy(container: &Value) -> &'static str {
    let image = text(container, "/image");
    let (named, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = named.rsplit('/').next().and_then(|name| name.split_once(':')).map(|(_, tag)| tag);
    if tag == Some("latest") || tag.is_none() && digest.is_empty() { "Always" } else { "IfNotPresent" }
}

/// The server puts `clusterIP: None` back when a manifest drops it, and does not say so.
pub fn stays_headless(id: &ObjectId, expected: &Value, Versions { sent, previous, .. }: &Versions) -> bool {
    let is_headless = |service: &Value| service["spec"]["clusterIP"] == "None";
    id.is("", "Service") && is_headless(previous) && !has(sent, "/spec/clusterIP") && is_headless(expected)
}
