//! Tells what a write itself changes from what defaults and webhooks add to it. A webhook may add something else each time.

use serde_json::Value;

use super::owners::{Owners, Role, entries};

/// `expected`, with the live value wherever the change is neither Git's nor to a field that has an owner.
pub fn without_admission(mut expected: Value, live: &Value, sent: &Value) -> Value {
    let owners = Owners::of(entries(live).chain(entries(&expected)), |_| Role::Controller);
    revert(&mut expected, Some(live), Some(sent), Some(&owners));
    expected
}

/// Returns whether the field is there afterwards.
fn revert(node: &mut Value, live: Option<&Value>, sent: Option<&Value>, owners: Option<&Owners>) -> bool {
    if live == Some(node) {
        return true;
    }
    let sent = sent.filter(|sent| !sent.is_null() || node.is_null());
    if sent.is_none() && owners.is_none() {
        return live.inspect(|live| (*live).clone_into(node)).is_some();
    }
    match node {
        Value::Object(fields) if !owners.is_some_and(Owners::is_atomic) => fields.retain(|name, value| {
            let [live, sent] = [live, sent].map(|side| side?.get(name));
            revert(value, live, sent, owners.and_then(|owners| owners.field(name)))
        }),
        Value::Array(list) if let Some(owners) = owners.filter(|list| list.is_keyed_list()) => {
            let keys: Vec<_> = list.iter().map(|item| owners.key_of(item)).collect();
            let mut each = keys.iter();
            list.retain_mut(|item| match each.next() {
                // Items that share a key cannot be told apart.
                Some(key @ Some(own)) if keys.iter().filter(|other| *other == key).count() == 1 => {
                    let of_item = owners.item(item);
                    revert(item, own.find(live), own.find(sent), of_item)
                }
                _ => true,
            });
        }
        // An empty map may be owned as a whole, and still be filled in.
        Value::Object(_) if sent == live => live.into_iter().for_each(|live| live.clone_into(node)),
        _ => sent.into_iter().for_each(|sent| sent.clone_into(node)),
    }
    true
}
