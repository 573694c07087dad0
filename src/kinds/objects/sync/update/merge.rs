//! Lays a manifest over a live object, as the server does for an apply.

use serde_json::Value;

use super::owners::Owners;

pub fn merge(target: &mut Value, sent: &Value, owners: Option<&Owners>) {
    match (target, sent) {
        (Value::Object(fields), Value::Object(sent)) if !owners.is_some_and(Owners::is_atomic) => {
            for (name, value) in sent {
                let field = fields.entry(name).or_insert(Value::Null);
                // `annotations:` with nothing below it says nothing about what others have put there.
                if !(value.is_null() && (field.is_object() || field.is_array())) {
                    merge(field, value, owners.and_then(|owners| owners.field(name)));
                }
            }
        }
        (Value::Array(list), Value::Array(sent)) if let Some(owners) = owners.filter(|list| list.is_keyed_list()) => {
            *list = merge_items(std::mem::take(list), sent, owners);
        }
        (target, sent) => sent.clone_into(target),
    }
}

/// Git's items keep Git's order, and each of the others stays behind the item that it followed.
fn merge_items(live: Vec<Value>, sent: &[Value], owners: &Owners) -> Vec<Value> {
    let mut declared = sent.to_vec();
    // What comes first, and then what follows each of Git's items.
    let mut others = vec![Vec::new(); sent.len() + 1];
    let mut gap = 0;
    for mut item in live {
        let key = owners.key_of(&item);
        match sent.iter().position(|sent| key.as_ref().is_some_and(|key| key.matches(sent))) {
            Some(index) => {
                let of_item = owners.item(&item);
                merge(&mut item, &sent[index], of_item);
                (declared[index], gap) = (item, index + 1);
            }
            None => others[gap].push(item),
        }
    }
    let mut declared = declared.into_iter();
    others.into_iter().flat_map(|others| others.into_iter().chain(declared.next())).collect()
}
