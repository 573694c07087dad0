//! Rights that grow: in RBAC, and of Pods.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Part, plain};
use crate::plan::{Action, Change};

const RBAC: &str = "rbac.authorization.k8s.io";
/// Of one role. A few lists that multiply would otherwise make billions.
const MOST_GRANTS: usize = 20_000;

pub(super) fn grown(change: &Change, parts: &[Part]) -> Vec<String> {
    let mut grown: Vec<_> = parts.iter().filter_map(of_part).collect();
    if change.object.group == RBAC {
        grown.extend(of_role(change));
        grown.extend(of_binding(change));
    }
    if change.action == Action::Update && parts.iter().any(|part| part.steps.ends_with(&["spec", "serviceAccountName"]))
    {
        grown.push("runs as another service account".into());
    }
    if change.object.kind.ends_with("WebhookConfiguration") && change.action == Action::Create {
        grown.push("intercepts requests to the API server".into());
    }
    grown
}

fn of_part(part: &Part) -> Option<String> {
    let gained = || Some(part.gained().join(", ")).filter(|gained| !gained.is_empty());
    match part.keys() {
        [.., key @ ("privileged" | "hostNetwork" | "hostPID" | "hostIPC")] if part.after == true => {
            Some(format!("sets {key}"))
        }
        [.., "allowPrivilegeEscalation"] if part.after == true || part.before == false => {
            Some("may escalate privileges".into())
        }
        [.., "runAsNonRoot"] if part.before == true => Some("may run as root".into()),
        [.., "runAsUser"] if part.after == 0 => Some("runs as root".into()),
        [.., "capabilities", "add"] => Some(format!("adds the capability {}", gained()?)),
        [.., "hostPath", "path"] => Some(format!("mounts {} of the node", gained()?)),
        ["aggregationRule", ..] if !part.after.is_null() => Some("gathers the rules of other roles".into()),
        ["metadata", "labels", "pod-security.kubernetes.io/enforce"] if part.after != "restricted" => {
            Some(format!("its Pod Security level becomes {}", gained().unwrap_or("the default".into())))
        }
        ["metadata", "labels", label] if part.after == "true" => {
            Some(format!("adds its rules to {}", label.split_once("/aggregate-to-")?.1))
        }
        _ => None,
    }
}

/// A list that the plan has as a whole, before and after.
fn whole<T: DeserializeOwned>(change: &Change, path: &str) -> Option<[Vec<T>; 2]> {
    let field = change.fields.iter().find(|field| field.path == path)?;
    let read = |side: &Option<Value>| side.as_ref().and_then(|list| serde_json::from_value(list.clone()).ok());
    Some([&field.before, &field.after].map(|side| read(side).unwrap_or_default()))
}

/// One verb on one thing.
struct Grant<'a> {
    verb: &'a str,
    /// `None` for a URL.
    group: Option<&'a str>,
    resource: &'a str,
    names: &'a [String],
}

fn listed(list: &Option<Vec<String>>) -> &[String] {
    list.as_deref().unwrap_or_default()
}

fn grants(rule: &PolicyRule) -> impl Iterator<Item = Grant<'_>> {
    let resources = listed(&rule.api_groups)
        .iter()
        .flat_map(|group| listed(&rule.resources).iter().map(move |resource| (Some(group.as_str()), resource)));
    let urls = listed(&rule.non_resource_urls).iter().map(|url| (None, url));
    let names = listed(&rule.resource_names);
    resources
        .chain(urls)
        .flat_map(move |(group, resource)| rule.verbs.iter().map(move |verb| Grant { verb, group, resource, names }))
}

fn covers(rule: &PolicyRule, grant: &Grant) -> bool {
    let has = |list: &[String], word: &str| list.iter().any(|item| item == word || item == "*");
    let names = listed(&rule.resource_names);
    let has_names = names.is_empty() || !grant.names.is_empty() && grant.names.iter().all(|name| names.contains(name));
    has(&rule.verbs, grant.verb)
        && match grant.group {
            Some(group) => {
                has(listed(&rule.api_groups), group) && has(listed(&rule.resources), grant.resource) && has_names
            }
            None => has(listed(&rule.non_resource_urls), grant.resource),
        }
}

fn of_role(change: &Change) -> Option<String> {
    let [old, new] = whole::<PolicyRule>(change, "rules")?;
    let mut all = new.iter().flat_map(grants);
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for grant in all.by_ref().take(MOST_GRANTS).filter(|grant| !old.iter().any(|rule| covers(rule, grant))) {
        let names = if grant.names.is_empty() { String::new() } else { format!("[{}]", grant.names.join(",")) };
        verbs
            .entry((grant.group.unwrap_or_default(), format!("{}{names}", grant.resource)))
            .or_default()
            .insert(grant.verb);
    }
    let mut resources = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for ((group, resource), verbs) in verbs {
        resources.entry(Vec::from_iter(verbs).join("/")).or_default().entry(group).or_default().push(resource);
    }
    let in_group = |(group, names): (&str, Vec<String>)| match (group, names.len()) {
        ("", _) => names.join(", "),
        (_, 1) => format!("{}.{group}", names[0]),
        _ => format!("{{{}}}.{group}", names.join(", ")),
    };
    let mut sentences = Vec::new();
    for (verbs, groups) in resources {
        sentences.push(format!("{verbs} {}", Vec::from_iter(groups.into_iter().map(in_group)).join(", ")));
    }
    sentences.extend(all.next().map(|_| "perhaps more".to_owned()));
    (!sentences.is_empty()).then(|| format!("may {}", sentences.join("; ")))
}

fn of_binding(change: &Change) -> Option<String> {
    let mut subjects = BTreeSet::new();
    if let Some([old, new]) = whole::<Subject>(change, "subjects") {
        subjects.extend(new.into_iter().filter(|subject| !old.contains(subject)).map(|subject| subject.name));
    }
    let mut role = None;
    for part in change.fields.iter().map(Part::of).filter(|part| !part.after.is_null()) {
        match part.steps[..] {
            ["subjects", name, _] => _ = subjects.insert(name.to_owned()),
            ["roleRef", "name"] => role = Some(plain(part.after)),
            _ => {}
        }
    }
    if subjects.is_empty() {
        return role.map(|role| format!("gives the role {role} to its subjects"));
    }
    let role = role.or(change.role.clone()).map_or("its role".into(), |role| format!("the role {role}"));
    Some(format!("gives {role} to {}", Vec::from_iter(subjects).join(", ")))
}
