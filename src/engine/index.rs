//! Finds resources by something that they name, without looking at all of them.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::Resource;
use crate::api::ObjectId;

pub struct Index<K> {
    keys_of: fn(&Resource) -> Vec<K>,
    ids: HashMap<K, BTreeSet<ObjectId>>,
}

impl<K: Eq + Hash> Index<K> {
    pub fn by(keys_of: fn(&Resource) -> Vec<K>) -> Self {
        Self { keys_of, ids: HashMap::new() }
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &ObjectId> + use<'_, K> {
        self.ids.get(key).into_iter().flatten()
    }

    /// Takes in a change to one resource.
    pub fn replace(&mut self, old: Option<&Resource>, new: Option<&Resource>) {
        let [before, after] = [old, new].map(|resource| resource.map(self.keys_of).unwrap_or_default());
        if before == after {
            return;
        }
        if let Some(old) = old {
            for key in before {
                if let Some(ids) = self.ids.get_mut(&key) {
                    ids.remove(&old.id);
                    if ids.is_empty() {
                        self.ids.remove(&key);
                    }
                }
            }
        }
        if let Some(new) = new {
            for key in after {
                self.ids.entry(key).or_default().insert(new.id.clone());
            }
        }
    }
}
