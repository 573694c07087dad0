//! What a change to a CustomResourceDefinition means.

use std::collections::{BTreeMap, BTreeSet};

use super::Part;
use crate::plan::{Action, Change, FieldChange, plural};

/// Of those that are added. Each that is removed is named.
const MOST_NAMED: usize = 3;

pub fn is_schema(field: &FieldChange) -> bool {
    field
        .path
        .strip_prefix("spec.versions[")
        .and_then(|rest| rest.split_once(']'))
        .is_some_and(|(_, rest)| rest.starts_with(".schema"))
}

/// The field of a custom resource that the steps through its schema lead to, and the keyword that is said of it.
fn subject<'a>(mut steps: &[&'a str]) -> (String, &'a str) {
    let mut names = Vec::new();
    loop {
        steps = match steps {
            ["properties", name, rest @ ..] => {
                names.push(*name);
                rest
            }
            ["items" | "additionalProperties", rest @ ..] if !rest.is_empty() => {
                names.push("*");
                rest
            }
            _ => return (names.join("."), steps.first().copied().unwrap_or_default()),
        };
    }
}

/// Without those that are inside another.
fn outermost(fields: &BTreeSet<String>) -> Vec<&str> {
    let is_inner = |field: &str| field.match_indices('.').any(|(at, _)| fields.contains(&field[..at]));
    fields.iter().map(String::as_str).filter(|field| !is_inner(field)).collect()
}

pub(super) fn meaning(change: &Change) -> Option<String> {
    if change.action == Action::Create {
        return Some("new".to_owned());
    }
    let parts: Vec<_> = change.fields.iter().map(Part::of).collect();
    let (mut sentences, mut whole_versions) = (Vec::new(), BTreeSet::new());
    for part in &parts {
        match part.steps[..] {
            ["spec", "versions", version, "name"] => {
                whole_versions.insert(version);
                sentences.push(format!("{} {version}", if part.after.is_null() { "removes" } else { "adds" }));
            }
            ["spec", "versions", version, "storage"] if part.after == true => {
                sentences.push(format!("stores {version}"))
            }
            ["spec", "versions", version, "served"] if part.before == true && part.after == false => {
                sentences.push(format!("stops serving {version}"));
            }
            _ => {}
        }
    }
    let mut fields = BTreeMap::<_, BTreeSet<_>>::new();
    for part in &parts {
        let ["spec", "versions", version, "schema", "openAPIV3Schema", inner @ ..] = &part.steps[..] else { continue };
        let (field, keyword) = subject(inner);
        let verb = match keyword {
            _ if whole_versions.contains(version) => continue,
            "type" | "x-kubernetes-int-or-string" if part.before.is_null() => "adds",
            "type" | "x-kubernetes-int-or-string" if part.after.is_null() => "removes",
            "type" => "retypes",
            "required" => {
                let required =
                    part.gained().into_iter().map(|name| format!("{field}.{name}").trim_start_matches('.').to_owned());
                fields.entry("requires").or_default().extend(required);
                continue;
            }
            _ => continue,
        };
        fields.entry(verb).or_default().insert(field);
    }
    // What a new field requires breaks no object that exists.
    let added = fields.get("adds").cloned().unwrap_or_default();
    if let Some(required) = fields.get_mut("requires") {
        required.retain(|field| !field.rsplit_once('.').is_some_and(|(parent, _)| added.contains(parent)));
    }
    for (verb, fields) in fields.iter().rev() {
        match outermost(fields) {
            none if none.is_empty() => {}
            many if *verb == "adds" && many.len() > MOST_NAMED => {
                sentences.push(format!("adds {}", plural(many.len(), "field")))
            }
            named => sentences.push(format!("{verb} {}", named.join(", "))),
        }
    }
    (!sentences.is_empty()).then(|| sentences.join("; "))
}
