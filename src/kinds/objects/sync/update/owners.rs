//! Who owns which field of a live object, from its `managedFields`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::cluster::items;

/// What a field manager is to moorline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// moorline's last apply. The server removes its fields when the next apply leaves them out.
    Applied,
    /// moorline, by an update or in another API version. The server removes nothing of that.
    Updated,
    /// A person, or the tool that applied the object before. Its fields go unless Git declares them.
    Former,
    /// Its fields stay.
    Controller,
}

/// What tells an item of a list from the others.
#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Fields(Map<String, Value>),
    Value(Value),
}

impl Key {
    /// From a step of a field set, such as `k:{"name":"app"}`.
    pub fn parse(step: &str) -> Option<Self> {
        match step.split_at_checked(2)? {
            ("k:", fields) => serde_json::from_str(fields).ok().map(Self::Fields),
            ("v:", value) => serde_json::from_str(value).ok().map(Self::Value),
            _ => None,
        }
    }

    /// A manifest may leave out a field of the key that has a default.
    pub fn matches(&self, item: &Value) -> bool {
        match self {
            Self::Value(value) => value == item,
            Self::Fields(fields) => {
                let agrees = |(name, value): (&String, &Value)| match &item[name] {
                    Value::Null => name != "protocol" || value == "TCP",
                    own => own == value,
                };
                fields.iter().all(agrees) && fields.keys().any(|name| !item[name].is_null())
            }
        }
    }

    pub fn find<'a>(&self, list: Option<&'a Value>) -> Option<&'a Value> {
        items(list?).find(|item| self.matches(item))
    }

    pub fn has_field(&self, name: &str) -> bool {
        matches!(self, Self::Fields(fields) if fields.contains_key(name))
    }
}

/// The owners of one field, and of those below it.
#[derive(Default)]
pub struct Owners {
    /// Of those that own it as a whole.
    pub roles: Vec<Role>,
    fields: BTreeMap<String, Owners>,
    items: Vec<(Key, Owners)>,
}

pub fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    items(&object["metadata"]["managedFields"])
}

/// The `managedFields` entries that own a field of `spec`.
pub fn owners_of_spec_field<'a>(live: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    let key = format!("f:{field}");
    entries(live).filter(move |entry| entry["fieldsV1"]["f:spec"].get(&key).is_some())
}

impl Owners {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Value>, role: impl Fn(&Value) -> Role) -> Self {
        let mut root = Self::default();
        for entry in entries {
            root.add(&entry["fieldsV1"], role(entry));
        }
        root.roles.clear();
        root
    }

    fn add(&mut self, set: &Value, role: Role) {
        let Some(steps) = set.as_object() else { return };
        if steps.is_empty() {
            self.roles.push(role);
        }
        for (step, below) in steps {
            if let Some(name) = step.strip_prefix("f:") {
                self.fields.entry(name.to_owned()).or_default().add(below, role);
            } else if let Some(key) = Key::parse(step) {
                let index = self.items.iter().position(|(known, _)| *known == key).unwrap_or(self.items.len());
                if index == self.items.len() {
                    self.items.push((key, Self::default()));
                }
                self.items[index].1.add(below, role);
            }
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields.get(name)
    }

    pub fn item(&self, item: &Value) -> Option<&Self> {
        self.items.iter().find(|(key, _)| key.matches(item)).map(|(_, owners)| owners)
    }

    /// The key of an item of this list, whether anyone owns that item or not. `None` if the list is owned as a whole.
    pub fn key_of(&self, item: &Value) -> Option<Key> {
        let value = |name: &String| Some((name.clone(), item.get(name)?.clone()));
        Some(match &self.items.first()?.0 {
            Key::Value(_) => Key::Value(item.clone()),
            Key::Fields(fields) => Key::Fields(fields.keys().filter_map(value).collect()),
        })
    }

    /// Whether an apply replaces it as a whole.
    pub fn is_atomic(&self) -> bool {
        !self.roles.is_empty() && self.fields.is_empty() && self.items.is_empty()
    }

    pub fn has_other_than_ours(&self) -> bool {
        let mut below = self.fields.values().chain(self.items.iter().map(|(_, owners)| owners));
        self.roles.iter().any(|role| matches!(role, Role::Former | Role::Controller))
            || below.any(Self::has_other_than_ours)
    }

    pub fn is_no_one(&self) -> bool {
        self.roles.is_empty() && self.fields.is_empty() && self.items.is_empty()
    }

    pub fn is_keyed_list(&self) -> bool {
        !self.items.is_empty()
    }
}
