//! A manifest may leave a field empty for a controller to fill in, as with `caBundle: ""`.

use serde_json::Value;

use super::leftovers::is_placeholder;
use super::managers::{is_known_applier, is_ours, predecessors};
use super::owners::{Owners, Role, entries};
use crate::api::ObjectId;

/// Takes those out of `sent` that a controller has filled in. One that Git has only now emptied is meant to be empty.
pub fn leave_to_controllers(id: &ObjectId, sent: &mut Value, live: &Value, previous: &Value, is_release: bool) {
    // An admission plugin fills this in, under our own name, and it cannot change.
    if id.is("", "PersistentVolumeClaim")
        && let Some(class) = sent.pointer_mut("/spec/storageClassName").filter(|class| class.is_null())
    {
        class.clone_from(&live["spec"]["storageClassName"]);
    }
    let former: Vec<_> = predecessors(live, sent, is_release).iter().map(|manager| manager.name).collect();
    let is_controller = |entry: &Value| {
        !is_ours(entry) && !is_known_applier(entry, is_release) && !former.iter().any(|name| entry["manager"] == *name)
    };
    // The others count too: whoever made an empty list has not filled in the items that a person has added.
    let role = |entry: &Value| if is_controller(entry) { Role::Controller } else { Role::Former };
    remove_filled(sent, live, previous, &Owners::of(entries(live), role));
}

fn remove_filled(sent: &mut Value, live: &Value, previous: &Value, above: &Owners) {
    match sent {
        Value::Object(fields) => fields.retain(|name, value| {
            let Some(owners) = above.field(name) else { return true };
            remove_filled(value, &live[name], &previous[name], owners);
            !(owners.is_atomic()
                && owners.roles.contains(&Role::Controller)
                && is_placeholder(value)
                && is_placeholder(&previous[name])
                && !is_placeholder(&live[name]))
        }),
        Value::Array(items) => {
            for item in items {
                let (Some(key), Some(owners)) = (above.key_of(item), above.item(item)) else { continue };
                let [live, previous] = [live, previous].map(|list| key.find(Some(list)).unwrap_or(&Value::Null));
                remove_filled(item, live, previous, owners);
            }
        }
        _ => {}
    }
}
