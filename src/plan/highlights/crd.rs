//! What a change to a CustomResourceDefinition means.

use std::collections::{BTreeMap, BTreeSet};

use super::Part;
use crate::plan::{Action, Change, FieldChange, plural};

/// Of the fields that are added or validated otherwise. All others are named.
const MOST_NAMED: usize = 3;

/// What happens to a field of the custom resource, in the order in which it is told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Verb {
    Retypes,
    Requires,
    Removes,
    #[strum(to_string = "allows fewer values in")]
    Narrows,
    #[strum(to_string = "changes the default of")]
    Defaults,
    #[strum(to_string = "changes the validation of")]
    Validates,
    Adds,
}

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

/// Whether `field` is below one of `fields`.
fn is_inside(field: &str, fields: &BTreeSet<String>) -> bool {
    field.match_indices('.').any(|(at, _)| fields.contains(&field[..at]))
}

fn allows_fewer_values(part: &Part) -> bool {
    match (part.before.as_array(), part.after.as_array()) {
        (Some(before), Some(after)) => before.iter().any(|value| !after.contains(value)),
        (None, Some(_)) => true,
        (_, None) => false,
    }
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
    for (verb, fields) in changed_fields(&parts, &whole_versions) {
        if matches!(verb, Verb::Adds | Verb::Validates) && fields.len() > MOST_NAMED {
            sentences.push(format!("{verb} {}", plural(fields.len(), "field")));
        } else if !fields.is_empty() {
            let names = fields.iter().map(|field| if field.is_empty() { "the whole object" } else { field });
            sentences.push(format!("{verb} {}", Vec::from_iter(names).join(", ")));
        }
    }
    // The schema's changes are folded, so nothing else might name the CRD.
    if sentences.is_empty() && change.fields.iter().any(is_schema) {
        sentences.push("changes only descriptions in its schema".to_owned());
    }
    (!sentences.is_empty()).then(|| sentences.join("; "))
}

/// In the versions that stay.
fn changed_fields(parts: &[Part], whole_versions: &BTreeSet<&str>) -> BTreeMap<Verb, BTreeSet<String>> {
    let mut fields = BTreeMap::<_, BTreeSet<_>>::new();
    for part in parts {
        let ["spec", "versions", version, "schema", "openAPIV3Schema", inner @ ..] = &part.steps[..] else { continue };
        let (field, keyword) = subject(inner);
        let verb = match keyword {
            _ if whole_versions.contains(version) => continue,
            "description" | "title" | "example" | "externalDocs" => continue,
            "type" | "x-kubernetes-int-or-string" if part.before.is_null() => Verb::Adds,
            "type" | "x-kubernetes-int-or-string" if part.after.is_null() => Verb::Removes,
            "type" => Verb::Retypes,
            "required" if !part.gained().is_empty() => {
                let required =
                    part.gained().into_iter().map(|name| format!("{field}.{name}").trim_start_matches('.').to_owned());
                fields.entry(Verb::Requires).or_default().extend(required);
                continue;
            }
            "enum" if allows_fewer_values(part) => Verb::Narrows,
            "default" => Verb::Defaults,
            _ => Verb::Validates,
        };
        fields.entry(verb).or_default().insert(field);
    }
    // A field that comes or goes stands for all that is in it. What a new one requires breaks no object that exists.
    let whole = [Verb::Adds, Verb::Removes].into_iter().filter_map(|verb| fields.get(&verb));
    let whole: BTreeSet<_> = whole.flatten().cloned().collect();
    for (verb, fields) in &mut fields {
        let is_detail = matches!(verb, Verb::Narrows | Verb::Defaults | Verb::Validates);
        let is_covered = |field: &String| is_inside(field, &whole) || is_detail && whole.contains(field);
        fields.retain(|field| !is_covered(field));
    }
    fields
}
