//! Receivers, and Alerts with their Providers.

use serde_json::Value;

use super::reshape::take;
use super::translation::Translation;
use crate::api::ObjectId;
use crate::api::crd::kind_info;
use crate::api::peers::{ALERT, NOTIFICATION};
use crate::cluster::{items, text};

/// An Alert's fields, and what a Notifier calls them.
pub const RENAMED: [(&str, &str); 2] = [("eventSources", "resources"), ("eventSeverity", "severity")];

fn is_ours(subject: &Value) -> bool {
    let kind = text(subject, "/kind");
    kind.is_empty() || kind.contains("${") || kind_info(kind).is_some()
}

pub fn is_only_for_flux(object: &Value) -> bool {
    let spec = &object["spec"];
    let subjects: Vec<_> = items(&spec["resources"]).chain(items(&spec["eventSources"])).collect();
    ObjectId::of(object).group == NOTIFICATION && !subjects.is_empty() && !subjects.into_iter().any(is_ours)
}

/// The name of the Provider, if this is an Alert.
pub fn provider_of(object: &Value) -> Option<&str> {
    object["spec"]["providerRef"]["name"].as_str().filter(|_| ObjectId::of(object).is(ALERT.group, ALERT.kind))
}

fn keep_ours(spec: &mut Value, list: &str, translation: &mut Translation) {
    let Some(Value::Array(subjects)) = spec.get_mut(list) else { return };
    // Flux looks at labels only beside the name `*`.
    for named in subjects
        .iter_mut()
        .filter(|subject| subject["name"].as_str().is_some_and(|name| name != "*" && list == "resources"))
    {
        take(named, "matchLabels");
    }
    for subject in subjects.extract_if(.., |subject| !is_ours(subject)) {
        let kind = text(&subject, "/kind");
        translation
            .note(format!("spec.{list}"), format!("{kind} is left out; give Flux's own kinds a resource of their own"));
    }
}

pub fn fields(kind: &str, spec: &mut Value, translation: &mut Translation) {
    let written = text(spec, "/type").to_owned();
    match (kind, &*written) {
        ("Receiver", "" | "github" | "gitlab" | "bitbucket" | "generic-hmac") => {
            keep_ours(spec, "resources", translation);
            if written == "generic-hmac" {
                take(spec, "events");
            }
        }
        ("Receiver", _) => translation
            .refuse("spec.type", "use github, gitlab, bitbucket or generic-hmac, or rely on the source's interval"),
        ("Alert", _) => {
            keep_ours(spec, "eventSources", translation);
            if items(&spec["exclusionList"]).next().is_some() {
                translation
                    .note("spec.exclusionList", "it is matched against moorline's messages, which have other words");
            }
            let cluster =
                ["cluster", "clusterName", "cluster_name"].iter().find_map(|key| spec["eventMetadata"][key].as_str());
            let fits = |name: &&str| {
                name.len() < 64
                    && name.starts_with(char::is_alphanumeric)
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            };
            if let Some(cluster) = cluster.filter(fits) {
                spec["cluster"] = cluster.into();
            }
        }
        ("Provider", "" | "slack") => {}
        (
            "Provider",
            "discord" | "alertmanager" | "github" | "gitlab" | "gitea" | "msteams" | "generic" | "generic-hmac",
        ) => {
            take(spec, "channel");
            if written == "msteams" {
                spec["type"] = "teams".into();
            } else if written.starts_with("generic") {
                translation.note("spec.type", "the JSON that is sent has moorline's fields, and not Flux's");
                spec["type"] = "generic".into();
            }
        }
        ("Provider", _) => {
            translation
                .refuse("spec.type", "use slack, msteams, discord, alertmanager, generic, github, gitlab or gitea");
        }
        _ => {}
    }
}

/// After the rules, which name the fields as they were written.
pub fn rename_alert(spec: &mut Value) {
    for (theirs, own) in RENAMED {
        if let Some(value) = take(spec, theirs) {
            spec[own] = value;
        }
    }
}
