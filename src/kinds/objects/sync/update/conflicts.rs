//! Drops the live fields that the server refuses beside Git's, such as the other member of a union.

use kube::core::Status;
use serde_json::Value;

use super::owners::Owners;
use crate::kinds::objects::sync::pointer::{escape, is_within, remove};

/// The server names one of the two fields that conflict. The other is at most this many levels above it.
const WIDEST: usize = 2;

/// A field of the update that Git does not declare.
struct Carried {
    pointer: String,
    is_owned: bool,
}

/// Drops as little as may help. Returns false if nothing is left to try.
pub fn drop_conflicting(target: &mut Value, sent: &Value, owners: &Owners, keep: &[String], refusal: &Status) -> bool {
    let mut carried = Vec::new();
    collect(String::new(), target, Some(sent), Some(owners), &mut carried);
    let overlaps = |a: &str, b: &str| is_within(a, b) || is_within(b, a);
    carried.retain(|field| {
        !is_within(&field.pointer, "/metadata") && !keep.iter().any(|kept| overlaps(&field.pointer, kept))
    });
    for cause in refusal.details.iter().flat_map(|details| &details.causes) {
        let named = pointer_of(&cause.field);
        let mut chosen =
            if cause.reason == "FieldValueDuplicate" { twins(target, &named, &carried) } else { Vec::new() };
        let scopes = std::iter::successors(Some(named.as_str()), |scope| Some(scope.rsplit_once('/')?.0));
        for scope in scopes.take(WIDEST + 1).filter(|scope| !scope.is_empty()) {
            let near = || carried.iter().filter(|field| overlaps(&field.pointer, scope));
            if chosen.is_empty() {
                chosen.extend(near().filter(|field| !field.is_owned));
            }
            // A controller's field is not given up merely for being in the same `spec`.
            if chosen.is_empty() && scope.matches('/').count() > 1 {
                chosen.extend(near());
            }
        }
        // From the end, so that the indices of the rest hold.
        chosen.iter().rev().for_each(|field| remove(target, &field.pointer));
        if !chosen.is_empty() {
            return true;
        }
    }
    false
}

/// The carried items of a list that have the same value as the field at `named`, which is in that list.
fn twins<'a>(target: &Value, named: &str, carried: &'a [Carried]) -> Vec<&'a Carried> {
    let parent = |pointer: &'_ str| pointer.rsplit_once('/').map(|(parent, _)| parent.to_owned());
    let Some((item, name)) = named.rsplit_once('/') else { return Vec::new() };
    let is_twin = |other: &&Carried| {
        parent(&other.pointer) == parent(item)
            && target.pointer(&format!("{}/{name}", other.pointer)) == target.pointer(named)
    };
    carried.iter().filter(is_twin).collect()
}

/// From the server's `spec.ports[1].name`. A rule on the whole of a custom resource names no field.
fn pointer_of(field: &str) -> String {
    if field.is_empty() || field == "<nil>" {
        return "/spec".to_owned();
    }
    field.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(|step| format!("/{step}")).collect()
}

fn collect(pointer: String, node: &Value, sent: Option<&Value>, owners: Option<&Owners>, into: &mut Vec<Carried>) {
    let Some(sent) = sent.filter(|sent| !sent.is_null() || node.is_null()) else {
        return into.push(Carried { pointer, is_owned: owners.is_some_and(Owners::has_other_than_ours) });
    };
    match node {
        Value::Object(fields) => {
            for (name, value) in fields {
                let below = owners.and_then(|owners| owners.field(name));
                collect(format!("{pointer}/{}", escape(name)), value, sent.get(name), below, into);
            }
        }
        Value::Array(list) if let Some(owners) = owners.filter(|list| list.is_keyed_list()) => {
            for (index, item) in list.iter().enumerate() {
                let is_as_sent = sent.as_array().is_some_and(|sent| sent.contains(item));
                let declared = owners.key_of(item).and_then(|key| key.find(Some(sent)));
                if !is_as_sent {
                    collect(format!("{pointer}/{index}"), item, declared, owners.item(item), into);
                }
            }
        }
        _ => {}
    }
}
