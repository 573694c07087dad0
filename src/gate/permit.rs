//! The gate's leave to write. Only the gate can make one, and a driver can only narrow it.

use std::collections::HashSet;

use crate::api::ObjectId;
use crate::plan::{Action, Change};

#[derive(Debug)]
pub struct Permit(HashSet<Key>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Key {
    object: ObjectId,
    action: Action,
    digest: [u8; 32],
}

impl Key {
    fn of(change: &Change) -> Self {
        Self { object: change.object.clone(), action: change.action, digest: change.digest }
    }
}

impl Permit {
    pub(super) fn new<'a>(changes: impl Iterator<Item = &'a Change>) -> Self {
        Self(changes.map(Key::of).collect())
    }

    pub fn allows(&self, change: &Change) -> bool {
        self.0.contains(&Key::of(change))
    }

    /// Whether there are changes, and all may be made.
    pub fn allows_all(&self, changes: &[Change]) -> bool {
        !changes.is_empty() && changes.iter().all(|change| self.allows(change))
    }

    /// A permit for those of `changes` that this one allows.
    pub fn narrowed<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Self {
        Self::new(changes.filter(|change| self.allows(change)))
    }
}
