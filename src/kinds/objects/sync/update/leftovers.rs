//! Removes the fields that neither Git nor a controller wants.

use serde_json::Value;

use super::owners::{Key, Owners, Role};
use crate::cluster::items;
use crate::kinds::objects::sync::pointer::{escape, is_within};

/// One field, as Git and the field managers see it.
pub struct Place<'a> {
    pub pointer: String,
    pub sent: Option<&'a Value>,
    /// In the manifest that was applied last.
    pub previous: Option<&'a Value>,
    pub owners: &'a Owners,
}

pub struct Sweep<'a> {
    /// Pointers to the fields that anyone may set.
    pub keep: &'a [String],
    /// An apply would not give this result.
    pub needs_update: bool,
}

pub fn is_placeholder(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

pub fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|map| map.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}

/// No one owns an empty list, so an apply that removes the last field beside it removes what holds them both.
pub fn drops_empty(sent: &Value, live: &Value, applied: &Value) -> bool {
    let mut fields = sent.as_object().into_iter().flatten();
    is_empty(sent) && sent == live && applied.is_null()
        || fields.any(|(name, value)| drops_empty(value, &live[name], &applied[name]))
}

/// An apply may also leave null, or an empty list or map, where `target` has nothing.
pub fn leaves_remnant(target: &Value, live: &Value, applied: &Value) -> bool {
    fn is_hollow(value: &Value) -> bool {
        value.is_null() || is_empty(value) || value.as_object().is_some_and(|fields| fields.values().all(is_hollow))
    }
    applied.as_object().into_iter().flatten().any(|(name, value)| match target.get(name) {
        Some(wanted) => leaves_remnant(wanted, &live[name], value),
        None => live.get(name).is_some() && is_hollow(value),
    })
}

impl Sweep<'_> {
    /// Removes what goes below `node`, and returns whether `node` stays. `key` is set for an item of a list.
    pub fn sweep(&mut self, node: &mut Value, place: &Place, key: Option<&Key>) -> bool {
        let has_parts = node.is_object() || node.is_array();
        let sent = place.sent.filter(|sent| !(sent.is_null() && has_parts));
        let is_declared = |node: &Value| {
            place
                .previous
                .is_some_and(|previous| !previous.is_null() && (previous == node || !is_placeholder(previous)))
        };
        let was_declared = is_declared(node);
        let was_empty = is_empty(node);
        let a_part_stays =
            if node.is_array() { self.sweep_items(node, place) } else { self.sweep_fields(node, place, key) };
        if let Some(sent) = sent {
            // An apply that empties a map or a list leaves null in its place.
            self.needs_update |= is_empty(sent) && is_empty(node) && !was_empty;
            return true;
        }
        // Without a person's items, a list may again be the empty one that Git declared.
        let was_declared = was_declared || is_declared(node);
        let is_kept = self.is_kept(&place.pointer);
        let wants_it = |role: &Role| match role {
            Role::Applied | Role::Updated => false,
            Role::Former => is_kept,
            Role::Controller => is_kept || !was_declared,
        };
        let stays = a_part_stays || place.owners.roles.iter().any(wants_it);
        // What others have added to an item goes when Git drops the item.
        if stays && key.is_some() && was_declared && !is_kept {
            self.needs_update = true;
            return false;
        }
        let apply_removes_it =
            !place.owners.is_no_one() && place.owners.roles.iter().all(|role| *role == Role::Applied);
        self.needs_update |= !stays && !apply_removes_it;
        stays
    }

    fn is_kept(&self, pointer: &str) -> bool {
        self.keep.iter().any(|kept| is_within(pointer, kept) || is_within(kept, pointer))
    }

    fn sweep_fields(&mut self, node: &mut Value, place: &Place, key: Option<&Key>) -> bool {
        let Some(fields) = node.as_object_mut().filter(|_| !place.owners.is_atomic()) else { return false };
        let mut any_stays = false;
        fields.retain(|name, value| {
            let pointer = format!("{}/{}", place.pointer, escape(name));
            let [sent, previous] = [place.sent, place.previous].map(|side| side?.get(name));
            let (owners, no_one) = (place.owners.field(name), Owners::default());
            if owners.is_none() {
                let is_kept = self.keep.iter().any(|kept| is_within(&pointer, kept));
                // It is a default, or a webhook's, and shares the fate of what holds it.
                if is_kept || previous.is_none_or(Value::is_null) {
                    any_stays |= is_kept;
                    return true;
                }
            }
            let owners = owners.unwrap_or(&no_one);
            let is_key = key.is_some_and(|key| key.has_field(name));
            let needed_update = self.needs_update;
            let stays = self.sweep(value, &Place { pointer, sent, previous, owners }, None);
            if is_key && place.sent.is_some() {
                self.needs_update = needed_update;
            }
            any_stays |= stays;
            stays || is_key
        });
        any_stays
    }

    fn sweep_items(&mut self, node: &mut Value, place: &Place) -> bool {
        let Some(list) = node.as_array_mut().filter(|_| place.owners.is_keyed_list()) else { return false };
        let keys: Vec<_> = list.iter().filter_map(|item| place.owners.key_of(item)).collect();
        let is_gone = |item: &&Value| !keys.iter().any(|key| key.matches(item));
        let gone: Vec<_> = place.previous.into_iter().flat_map(items).filter(is_gone).collect();
        let (mut any_stays, mut indexed) = (false, keys.iter().enumerate());
        list.retain_mut(|item| {
            let (Some((index, key)), Some(owners)) = (indexed.next(), place.owners.item(item)) else { return true };
            let pointer = format!("{}/{index}", place.pointer);
            let sent = key.find(place.sent);
            let previous = key.find(place.previous).or(gone.iter().copied().find(|old| is_rekeyed(old, item, key)));
            let stays = self.sweep(item, &Place { pointer, sent, previous, owners }, Some(key));
            any_stays |= stays;
            stays
        });
        any_stays
    }
}

/// Whether `item` is `declared` after someone has changed its key, such as a port's number.
fn is_rekeyed(declared: &Value, item: &Value, key: &Key) -> bool {
    let mut others = declared.as_object().into_iter().flatten().filter(|(name, _)| !key.has_field(name)).peekable();
    others.peek().is_some() && others.all(|(name, value)| item[name] == *value)
}
