//! The attributes that one change of a plan sets.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::plan::{FieldChange, MASK, Masker, Pair, UNKNOWN, align, by_parts, child_path, without_empty};

pub struct Field {
    path: String,
    /// The top-level attribute that it is in.
    pub attribute: String,
    pub before: Value,
    pub after: Value,
    pub is_sensitive: bool,
    pub is_unknown: bool,
    /// The new value is unknown, or has the time of the plan in it.
    pub is_open: bool,
    /// The new value without that time.
    timeless: Value,
}

/// One place in a change: both values, and the marks that tofu lays over them.
#[derive(Clone, Copy)]
struct Node<'a>([&'a Value; 5]);

impl<'a> Node<'a> {
    fn at(self, index: &(impl serde_json::value::Index + ?Sized)) -> Self {
        Self(self.0.map(|value| value.get(index).unwrap_or(&Value::Null)))
    }

    fn items(self, Pair { old, new }: Pair) -> Self {
        let at =
            |list: &'a Value, index: Option<usize>| index.and_then(|index| list.get(index)).unwrap_or(&Value::Null);
        let [before, after, unknown, was_sensitive, is_sensitive] = self.0;
        Self([at(before, old), at(after, new), at(unknown, new), at(was_sensitive, old), at(is_sensitive, new)])
    }
}

/// `now` is the time of the plan.
pub fn fields(path: &str, change: &Value, now: &str) -> Vec<Field> {
    let node =
        Node(["before", "after", "after_unknown", "before_sensitive", "after_sensitive"].map(|name| &change[name]));
    let mut found = Vec::new();
    walk(path, path, node, now, &mut found);
    found
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(map) => map.values().any(has_mark),
        mark => *mark == true,
    }
}

fn walk(path: &str, attribute: &str, node: Node, now: &str, found: &mut Vec<Field>) {
    let Node([before, after, unknown, was_sensitive, is_sensitive]) = node;
    if before == after && !has_mark(unknown) {
        return;
    }
    let is_whole = [unknown, was_sensitive, is_sensitive].iter().any(|mark| **mark == true);
    let both = |is: fn(&Value) -> bool| !is_whole && [before, after].iter().all(|side| is(side) || side.is_null());
    let sides = [before, after, unknown];
    let keys: BTreeSet<_> = sides.iter().filter_map(|side| side.as_object()).flat_map(|map| map.keys()).collect();
    let lists = || sides.iter().filter_map(|side| side.as_array());
    let has_parts = node.0[2..].iter().any(|marks| has_mark(marks)) || lists().flatten().any(Value::is_object);
    if both(Value::is_object) && !keys.is_empty() {
        for key in keys {
            walk(&child_path(path, key), if path.is_empty() { key } else { attribute }, node.at(key), now, found);
        }
    } else if both(Value::is_array) && has_parts {
        // The plan does not say which of these are sets, whose items have no place of their own.
        let [old, mut new] = [before, after].map(|side| side.as_array().cloned().unwrap_or_default());
        new.resize(new.len().max(unknown.as_array().map_or(0, Vec::len)), Value::Null);
        for pair in align(&old, &new) {
            let index = pair.new.or(pair.old).unwrap_or_default();
            walk(&format!("{path}[{index}]"), attribute, node.items(pair), now, found);
        }
    } else {
        let text = after.to_string();
        let has_time = !now.is_empty() && text.contains(now);
        found.push(Field {
            path: path.to_owned(),
            attribute: attribute.to_owned(),
            before: before.clone(),
            after: after.clone(),
            is_sensitive: has_mark(was_sensitive) || has_mark(is_sensitive),
            is_unknown: has_mark(unknown),
            is_open: has_mark(unknown) || has_time,
            timeless: if has_time { text.replace(now, "").into() } else { after.clone() },
        });
    }
}

impl Field {
    /// Older providers plan a replacement without the empty values that they fill in later.
    pub fn is_unset(&self) -> bool {
        self.after.is_null() && [json!(""), json!(0), json!(false), json!([]), json!({})].contains(&self.before)
    }

    pub fn essence(&self) -> Value {
        json!([self.path, (!self.is_open).then_some(&self.before), self.is_open, self.timeless])
    }

    /// Whether it only writes an empty value in another way.
    pub fn is_void(&self) -> bool {
        !self.is_unknown && without_empty(&self.before) == without_empty(&self.after)
    }

    pub fn is_in_list(&self) -> bool {
        self.path.contains("].")
    }

    /// Its path and new value, if that is known.
    pub fn known(&self) -> Option<(&str, &Value)> {
        (!self.is_unknown && !self.after.is_null()).then_some((&self.path, &self.timeless))
    }

    pub fn shown(self, masker: &Masker) -> Vec<FieldChange> {
        let show = |value: Value| {
            (!value.is_null()).then(|| if self.is_sensitive { MASK.into() } else { masker.value(value) })
        };
        let (before, after) = if self.is_unknown {
            (if without_empty(&self.before).is_null() { None } else { show(self.before) }, Some(UNKNOWN.into()))
        } else {
            (show(self.before), show(self.after))
        };
        let below = self.path.strip_prefix(&self.attribute);
        let path = below
            .map_or_else(|| masker.scrub(&self.path), |below| format!("{}{}", self.attribute, masker.scrub(below)));
        // A short secret is found only as a whole value, which it may be only now.
        let masked = |part: FieldChange| FieldChange {
            before: part.before.map(|value| masker.value(value)),
            after: part.after.map(|value| masker.value(value)),
            ..part
        };
        by_parts(FieldChange { path, before, after }).into_iter().map(masked).collect()
    }
}
