//! The attributes that one change of a plan sets.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::plan::{FieldChange, MASK, Masker, UNKNOWN, child_path};

pub struct Field {
    path: String,
    /// The top-level attribute that it is in.
    pub attribute: String,
    pub before: Value,
    pub after: Value,
    pub is_sensitive: bool,
    is_unknown: bool,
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
        for index in 0..lists().map(Vec::len).max().unwrap_or(0) {
            walk(&format!("{path}[{index}]"), attribute, node.at(&index), now, found);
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

    /// What an unknown value replaces is left out: it is mostly noise, and may be derived from a secret.
    pub fn shown(self, masker: &Masker) -> FieldChange {
        let show = |value: Value| {
            (!value.is_null()).then(|| if self.is_sensitive { MASK.into() } else { masker.value(value) })
        };
        let (before, after) =
            if self.is_unknown { (None, Some(UNKNOWN.into())) } else { (show(self.before), show(self.after)) };
        let below = self.path.strip_prefix(&self.attribute);
        let path = below
            .map_or_else(|| masker.scrub(&self.path), |below| format!("{}{}", self.attribute, masker.scrub(below)));
        FieldChange { path, before, after }
    }
}
