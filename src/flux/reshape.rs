//! Fields that moorline has in another form, and the defaults in which it differs from its peers.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::translation::Translation;
use crate::api::names::API_VERSION;
use crate::api::peers::{NOTIFICATION, peer};
use crate::api::{GoDuration, group_of};
use crate::cluster::{items, text};
use crate::plan::PlanId;

/// What Flux takes off a Kustomization's interval for its timeout, and the least that it leaves.
const MARGIN: Duration = Duration::from_secs(30);

pub fn take(map: &mut Value, field: &str) -> Option<Value> {
    map.as_object_mut()?.remove(field).filter(|value| !value.is_null())
}

pub fn each<'a>(map: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    map.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

/// Sets a field that is not set. A parent that is no map is left for the schema to refuse.
fn default(map: &mut Value, path: &str, value: impl Into<Value>) {
    let place = path
        .split('.')
        .try_fold(map, |parent, name| (parent.is_object() || parent.is_null()).then(|| &mut parent[name]));
    if let Some(place) = place
        && place.is_null()
    {
        *place = value.into();
    }
}

fn duration(value: &Value) -> Option<Duration> {
    GoDuration::deserialize(value).ok().map(Duration::from)
}

pub fn fields(kind: &str, spec: &mut Value, translation: &mut Translation) {
    match kind {
        "Kustomization" => {
            gather_patches(spec);
            health(spec, translation);
        }
        "HelmRelease" => {
            each(spec, "postRenderers").filter_map(|one| one.get_mut("kustomize")).for_each(gather_patches);
            health(spec, translation);
            release(spec);
        }
        "WorkloadPolicy" => policy(spec),
        "Terraform" => {
            let approval = text(spec, "/approvePlan");
            let names_a_plan = approval.starts_with("plan") || approval.starts_with("replan");
            if names_a_plan && !PlanId::is_one(approval) {
                translation.note("spec.approvePlan", "tofu-controller's plan ids approve nothing; the next plan waits");
                spec["approvePlan"] = "manual".into();
            }
        }
        _ => {}
    }
}

/// The two lists that were there before `patches`.
fn gather_patches(holder: &mut Value) {
    let [merges, operations] =
        ["patchesStrategicMerge", "patchesJson6902"].map(|old| take(holder, old).unwrap_or_default());
    let merges = items(&merges).map(|patch| json!({"patch": patch.to_string()}));
    let operations = items(&operations).map(|one| json!({"patch": one["patch"].to_string(), "target": one["target"]}));
    let older: Vec<_> = merges.chain(operations).collect();
    if !older.is_empty() {
        holder["patches"] = items(&holder["patches"]).cloned().chain(older).collect();
    }
}

fn health(spec: &mut Value, translation: &mut Translation) {
    for (index, dependency) in each(spec, "dependsOn").enumerate() {
        if ["annotations", "status.history"].iter().any(|missing| text(dependency, "/readyExpr").contains(missing)) {
            translation.refuse(
                format!("spec.dependsOn[{index}].readyExpr"),
                "it cannot see annotations or Flux's status.history; use labels",
            );
        }
    }
    for list in ["healthChecks", "healthCheckExprs"] {
        for (index, check) in each(spec, list).enumerate() {
            match peer(group_of(text(check, "/apiVersion")), text(check, "/kind")) {
                Some(peer) if peer.kind == peer.counterpart.kind => check["apiVersion"] = API_VERSION.into(),
                Some(peer) if peer.group == NOTIFICATION || list == "healthChecks" => {
                    translation.refuse(
                        format!("spec.{list}[{index}]"),
                        format!("name the {} in its place", peer.counterpart.kind),
                    );
                }
                _ => {}
            }
        }
    }
}

fn release(spec: &mut Value) {
    if spec.get_mut("install").and_then(|install| take(install, "skipCRDs")) == Some(json!(true)) {
        default(spec, "install.crds", "Skip");
    }
    if let Some(chart) = spec.pointer_mut("/chart/spec")
        && let Some(file) = take(chart, "valuesFile")
    {
        chart["valuesFiles"] = [file].into_iter().chain(items(&chart["valuesFiles"]).cloned()).collect();
    }
}

/// Only for a whole resource: in a patch they would override what the resource says.
pub fn defaults(kind: &str, spec: &mut Value, translation: &mut Translation) {
    match kind {
        "GitRepository" if spec["ref"].as_object().is_none_or(|named| named.is_empty()) => {
            default(spec, "ref.branch", "master")
        }
        "OCIRepository" => {
            let is_generic = ["", "generic"].contains(&text(spec, "/provider"));
            if is_generic && spec["serviceAccountName"].is_string() {
                translation
                    .refuse("spec.serviceAccountName", "its imagePullSecrets are not read; name one in secretRef");
            }
            signers(spec.get_mut("verify"), "spec.verify", translation);
        }
        "Kustomization" => {
            default(spec, "compatibility", "Flux");
            default(spec, "prune", false);
            if let Some(interval) = duration(&spec["interval"]) {
                default(spec, "retryInterval", spec["interval"].clone());
                default(spec, "timeout", GoDuration(interval.saturating_sub(MARGIN).max(MARGIN)).to_string());
            }
            if spec["wait"] == true && take(spec, "healthChecks").is_some() {
                translation.note("spec.healthChecks", "beside wait, Flux does not look at them either");
            }
        }
        "HelmRelease" => {
            default(spec, "compatibility", "Flux");
            default(spec, "driftDetection.mode", "disabled");
            signers(spec.pointer_mut("/chart/spec/verify"), "spec.chart.spec.verify", translation);
            if spec["chart"]["spec"]["sourceRef"]["kind"] == "GitRepository" {
                default(spec, "chart.spec.reconcileStrategy", "ChartVersion");
            }
        }
        "Terraform" if spec["backendConfig"].is_null() => default(spec, "backendConfig.inClusterConfig", true),
        "ManagedWorkload" => workload(spec, translation),
        "WorkloadPolicy" if spec["template"].is_object() || spec["template"].is_null() => {
            policy_defaults(spec, translation)
        }
        _ => {}
    }
}

fn signers(verify: Option<&mut Value>, at: &str, translation: &mut Translation) {
    let Some(verify) = verify.filter(|verify| verify.is_object() && verify["provider"] != "notation") else { return };
    let at = format!("{at}.matchOIDCIdentity");
    let is_whole = |pattern: &str| pattern.starts_with('^') && pattern.ends_with('$');
    let is_anchored = items(&verify["matchOIDCIdentity"])
        .all(|one| is_whole(text(one, "/issuer")) && is_whole(text(one, "/subject")));
    if !verify["secretRef"].is_null() {
        if take(verify, "matchOIDCIdentity").is_some() {
            translation.note(at, "beside secretRef, Flux does not look at it either");
        }
    } else if items(&verify["matchOIDCIdentity"]).len() == 0 {
        translation.refuse(at, "name the signer, since anyone can sign without a key");
    } else if !is_anchored {
        translation.note(at, "each expression must match the whole value, and not only a part");
    }
}

fn workload(spec: &mut Value, translation: &mut Translation) {
    if let Some(policy) = spec.get_mut("idlePolicy").filter(|policy| policy.is_object()) {
        for threshold in ["cpuIdleThreshold", "memoryIdleThreshold"] {
            if policy[threshold] == 0 {
                policy[threshold] = 10.into();
            }
        }
        default(policy, "memoryIdleThreshold", 10);
    }
    if !spec["scalePolicy"].is_null() {
        default(spec, "scalePolicy.targetUtilization", 100);
    }
    if !spec["pause"]["expireAfter"].is_null() && spec["pause"]["expireAction"].is_null() {
        translation
            .note("spec.pause.expireAction", "Hybernate would destroy it by default; here that waits for approval");
        default(spec, "approvePlan", "safe");
        default(spec, "pause.expireAction", "destroy");
    }
}

/// Hybernate has the template's fields in the policy itself.
fn policy(spec: &mut Value) {
    let fields =
        ["dryRun", "idlePolicy", "scalePolicy", "pause", "destroy", "prediction", "costTracking", "conflictAction"];
    for field in fields {
        take(spec, field).into_iter().for_each(|value| default(spec, &format!("template.{field}"), value));
    }
    take(spec, "rates").into_iter().for_each(|rates| default(spec, "template.costTracking.rates", rates));
    take(spec, "scanInterval").into_iter().for_each(|interval| default(spec, "interval", interval));
}

fn policy_defaults(spec: &mut Value, translation: &mut Translation) {
    default(spec, "targetKinds", json!(["Deployment", "StatefulSet"]));
    default(spec, "memoryIdleThreshold", 10);
    let manages = spec["mode"] == "auto-manage";
    let template = &mut spec["template"];
    default(template, "dryRun", true);
    default(template, "idlePolicy", json!({"action": "pause", "gracePeriod": "5m", "autoResume": true}));
    default(template, "pause", json!({"expireAfter": "168h", "expireAction": "resume"}));
    default(template, "destroy", json!({"pvcRetention": "168h", "pvcRetentionWarning": "24h"}));
    if manages && template["dryRun"] == false && take(template, "scalePolicy").is_some() {
        translation
            .note("spec.scalePolicy", "it would scale busy workloads too, which Hybernate's policy leaves alone");
    }
    workload(template, translation);
}
