//! Fields that were added with kubectl.
//!
//! An apply leaves other managers' fields alone, so a dry run shows nothing of them. They are found in
//! `managedFields`, and removed by making them ours and then applying without them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::api::names::manager;
use crate::api::peers;
use crate::cluster::text;

/// A member of a field set, as its steps: `f:spec`, `k:{"name":"app"}`, `v:"item"`.
type FieldPath = Vec<String>;

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn by_hand(entry: &Value, takes_helms: bool) -> bool {
    let name = text(entry, "/manager");
    // Once Git defines what the daemon's flags created, Git wins.
    let manual = name.starts_with("kubectl") && name != "kubectl-rollout" || name == manager::BOOTSTRAP;
    (manual || takes_helms && name == "helm") && entry["subresource"].is_null() || is_flux(entry)
}

/// Nothing is applied while Flux manages an object, so what it owns is left over from before.
fn is_flux(entry: &Value) -> bool {
    peers::APPLIERS.contains(&text(entry, "/manager")) && entry["subresource"].is_null()
}

/// The `managedFields` entries that own a field of `spec`.
pub fn owners_of_spec_field<'a>(live: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    let key = format!("f:{field}");
    entries(live).filter(move |entry| entry["fieldsV1"]["f:spec"].get(&key).is_some())
}

pub struct HandEdits {
    fields: BTreeSet<FieldPath>,
    /// What Helm set counts too, so that a field goes when the chart drops it.
    takes_helms: bool,
}

impl HandEdits {
    /// The fields of `object` that only kubectl owns, apart from those at, above or below the JSON pointers in `keep`.
    pub fn find(object: &Value, keep: &[impl AsRef<str>], takes_helms: bool) -> Option<Self> {
        let by_hand = |entry| by_hand(entry, takes_helms);
        if !entries(object).any(by_hand) {
            return None;
        }
        let (mut manual, mut others) = (BTreeSet::new(), BTreeSet::new());
        for entry in entries(object) {
            members(&entry["fieldsV1"], &mut Vec::new(), if by_hand(entry) { &mut manual } else { &mut others });
        }
        let within =
            |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|r| r.is_empty() || r.starts_with('/'));
        let kept = |path: &FieldPath| {
            let related = |at: String| keep.iter().any(|k| within(&at, k.as_ref()) || within(k.as_ref(), &at));
            pointer(object, path).is_none_or(related)
        };
        let holds_others = |path: &FieldPath| others.range(path.clone()..).next().is_some_and(|o| o.starts_with(path));
        let mut found: BTreeSet<_> = manual.into_iter().filter(|path| !holds_others(path) && !kept(path)).collect();
        // A list item that stays must keep the fields that identify it.
        let all = found.clone();
        found.retain(|path| !is_key_field(path) || all.contains(&path[..path.len() - 1]));
        (!found.is_empty()).then_some(Self { fields: found, takes_helms })
    }

    pub fn strip(&self, object: &mut Value) {
        // Parents sort first, so an item is removed before its key fields could be.
        for path in &self.fields {
            if let Some(at) = pointer(object, path) {
                super::pointer::remove(object, &at);
            }
        }
    }

    /// `live`'s `managedFields`, with these fields moved to moorline.
    pub fn taken_over(&self, live: &Value) -> Value {
        let mut ours = self.fields.clone();
        let mut rewritten = Vec::new();
        for entry in entries(live) {
            if entry["manager"] == manager::APPLIER && entry["operation"] == "Apply" {
                members(&entry["fieldsV1"], &mut Vec::new(), &mut ours);
                continue;
            }
            let mut entry = entry.clone();
            if by_hand(&entry, self.takes_helms) {
                let mut own = BTreeSet::new();
                members(&entry["fieldsV1"], &mut Vec::new(), &mut own);
                entry["fieldsV1"] = trie(own.difference(&self.fields));
            }
            if entry["fieldsV1"] != json!({}) && !is_flux(&entry) {
                rewritten.push(entry);
            }
        }
        rewritten.push(json!({
            "manager": manager::APPLIER,
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": trie(&ours),
        }));
        Value::Array(rewritten)
    }
}

fn members(node: &Value, path: &mut FieldPath, into: &mut BTreeSet<FieldPath>) {
    let Some(children) = node.as_object() else { return };
    if !path.is_empty() && (children.is_empty() || children.contains_key(".")) {
        into.insert(path.clone());
    }
    for (step, child) in children.iter().filter(|(step, _)| *step != ".") {
        path.push(step.clone());
        members(child, path, into);
        path.pop();
    }
}

/// `paths` must be sorted, so that a parent comes before its children.
fn trie<'a>(paths: impl IntoIterator<Item = &'a FieldPath>) -> Value {
    let mut root = json!({});
    for path in paths {
        let mut node = &mut root;
        for (depth, step) in path.iter().enumerate() {
            if depth > 0 && *node == json!({}) {
                node["."] = json!({});
            }
            node = &mut node[step];
        }
        *node = json!({});
    }
    root
}

fn key_of(step: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(step.strip_prefix("k:")?).ok()
}

fn is_key_field(path: &[String]) -> bool {
    let [.., item, field] = path else { return false };
    key_of(item).zip(field.strip_prefix("f:")).is_some_and(|(key, field)| key.contains_key(field))
}

/// Where a field is in `object`, if it is there.
fn pointer(object: &Value, path: &[String]) -> Option<String> {
    let (mut node, mut at) = (object, String::new());
    for step in path {
        if let Some(field) = step.strip_prefix("f:") {
            node = node.get(field)?;
            at = format!("{at}/{}", super::pointer::escape(field));
            continue;
        }
        let mut items = node.as_array()?.iter();
        let index = match key_of(step) {
            Some(key) => items.position(|item| key.iter().all(|(field, value)| item.get(field) == Some(value)))?,
            None => {
                let value: Value = serde_json::from_str(step.strip_prefix("v:")?).ok()?;
                items.position(|item| *item == value)?
            }
        };
        node = &node[index];
        at = format!("{at}/{index}");
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited() -> Value {
        let item = |name: &str| (format!(r#"k:{{"name":"{name}"}}"#), json!({".": {}, "f:name": {}, "f:value": {}}));
        let env = |name| json!({"f:spec": {"f:env": Map::from_iter([item(name)])}});
        json!({
            "apiVersion": "v1",
            "metadata": {"managedFields": [
                {"manager": "moorline", "operation": "Apply", "fieldsV1": env("GIT")},
                {"manager": "kubectl-edit", "operation": "Update", "fieldsV1": env("HAND")},
                {"manager": "kubectl-rollout", "operation": "Update", "fieldsV1": env("RESTART")},
                {"manager": "injector", "operation": "Update", "fieldsV1": env("SIDECAR")},
            ]},
            "spec": {"env": (["GIT", "HAND", "RESTART", "SIDECAR"].map(|name| json!({"name": name, "value": "1"})))},
        })
    }

    #[test]
    fn only_what_kubectl_alone_owns_is_stripped() {
        let mut object = edited();
        HandEdits::find(&object, &["/spec/other"], false).unwrap().strip(&mut object);
        let names: Vec<_> = object["spec"]["env"].as_array().unwrap().iter().map(|item| text(item, "/name")).collect();
        assert_eq!(names, ["GIT", "RESTART", "SIDECAR"]);
    }

    #[test]
    fn a_kept_field_keeps_its_item() {
        assert!(HandEdits::find(&edited(), &["/spec/env/1/value"], false).is_none());
        assert!(HandEdits::find(&edited(), &["/spec/env"], false).is_none());
    }

    #[test]
    fn taking_over_moves_the_fields_and_nothing_else() {
        let live = edited();
        let rewritten = HandEdits::find(&live, &["/x"], false).unwrap().taken_over(&live);
        let managers: Vec<_> = rewritten.as_array().unwrap().iter().map(|entry| text(entry, "/manager")).collect();
        assert_eq!(managers, ["kubectl-rollout", "injector", "moorline"]);
        let ours = rewritten[2]["fieldsV1"]["f:spec"]["f:env"].as_object().unwrap();
        assert_eq!(ours.len(), 2);
        assert!(ours.values().all(|item| *item == json!({".": {}, "f:name": {}, "f:value": {}})));
    }
}
