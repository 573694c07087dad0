//! Patches and selectors that name the peers' kinds. The daemon translates after they have done their work; `migrate` must
//! rewrite them with what they patch.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::translate::translate_part;
use crate::api::ObjectId;
use crate::api::names::GROUP;
use crate::api::peers::{GENERATOR, PEERS, Peer, peer, peer_named};
use crate::cluster::text;

/// The peers' kinds of which some resource is not rewritten. A selector for one must go on finding both.
pub type Mixed = HashSet<&'static str>;

/// The kind that a selector names, if it has one counterpart that a patch could be rewritten for.
pub fn selected(selector: &Value) -> Option<&'static Peer> {
    let (group, kind) = (text(selector, "/group"), text(selector, "/kind"));
    let found = match (group, kind) {
        ("", _) => peer_named(kind),
        (_, "") => PEERS.into_iter().find(|peer| peer.group == group),
        _ => peer(group, kind),
    };
    found.filter(|peer| is_patchable(peer))
}

fn is_patchable(peer: &Peer) -> bool {
    peer.kind != GENERATOR.kind
}

/// Has a selector find moorline's resources.
pub fn retarget(selector: &mut Value, mixed: &Mixed) {
    let Some(peer) = selected(selector) else { return };
    // Where a transformer is told about a field, these are no regular expressions.
    if mixed.contains(peer.kind) && selector["path"].is_string() {
        return ["group", "version"].iter().for_each(|field| drop(super::reshape::take(selector, field)));
    }
    let either = |own: &str, theirs: &str| {
        if mixed.contains(peer.kind) && own != theirs { format!("({own}|{theirs})") } else { own.to_owned() }
    };
    for (field, own) in [("group", GROUP), ("version", "v1"), ("kind", peer.counterpart.kind)] {
        if let Some(Value::String(theirs)) = selector.get_mut(field) {
            *theirs = either(own, theirs);
        }
    }
}

/// A strategic merge patch or a list of JSON operations, for the counterpart. `target` is the kind that it is aimed at, if it does
/// not say so itself. `None` if it is to stay as it is.
pub fn translate_patch(patch: &Value, target: Option<&'static Peer>) -> Option<Value> {
    match patch {
        Value::Array(operations) => {
            let rewritten = operations.iter().map(|one| operation(target?, one));
            Some(rewritten.collect::<Option<Vec<_>>>()?.concat().into())
        }
        _ => {
            let id = ObjectId::of(patch);
            translate_part(target.or(peer(&id.group, &id.kind)).filter(|peer| is_patchable(peer))?, patch)
        }
    }
}

/// Translates a resource that has nothing but what the operation touches, and makes operations of the result.
fn operation(peer: &Peer, operation: &Value) -> Option<Vec<Value>> {
    let steps: Vec<_> = text(operation, "/path").split('/').skip(1).collect();
    let is_index = |step: &str| step == "-" || step.parse::<usize>().is_ok();
    let wrap = |inner: Value, step: &&str| if is_index(step) { json!([inner]) } else { json!({*step: inner}) };
    let part = steps.iter().rev().fold(operation["value"].clone(), wrap);
    if steps.len() < 2 && operation["value"].is_null() || steps.first() != Some(&"spec") {
        return Some(vec![operation.clone()]);
    }
    let translated = translate_part(peer, &part)?;
    let renamed = |step: &&'_ str| {
        let found = super::RENAMED.iter().find(|(theirs, _)| theirs == step && peer.kind == "Alert");
        found.map_or(*step, |(_, own)| own).to_owned()
    };
    let steps: Vec<_> = steps.iter().map(renamed).collect();
    let place = steps.iter().try_fold(&translated, |at, step| if is_index(step) { at.get(0) } else { at.get(step) });

    let mut operations = Vec::from_iter(place.map(|value| {
        let mut own = operation.clone();
        own["path"] = format!("/{}", steps.join("/")).into();
        if let Some(old) = own.get_mut("value") {
            *old = value.clone();
        }
        own
    }));
    // Such as spec.patches, for one of the older lists.
    let beside = translated["spec"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| steps.get(1).is_some_and(|own| own != *field));
    operations
        .extend(beside.map(|(field, value)| json!({"op": "add", "path": format!("/spec/{field}"), "value": value})));
    Some(operations)
}
