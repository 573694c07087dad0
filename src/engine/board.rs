//! What each resource has declared about the revision it last tried to render. Kept in memory: after a restart
//! every resource declares again before anyone may act on its silence. Other shards' notices come by [`super::exchange`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::api::ObjectId;
use crate::cluster::{HOME, UNKNOWN};
use crate::render::Unread;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Declaration {
    /// The objects it wants.
    pub claims: Arc<HashSet<ObjectId>>,
    /// Those that it wants, and is not known to be allowed to write. They only hold back prunes on the same source.
    pub wishes: HashSet<ObjectId>,
    /// Those that it has and no longer wants.
    pub retired: HashSet<ObjectId>,
    /// The children to which it has, or may have, an unapplied change.
    pub unsettled: HashSet<ObjectId>,
    /// The sources on which such a change would make a child claim other objects.
    pub stirs: HashSet<ObjectId>,
    /// The moorline resources whose health it waits for.
    pub awaits: Vec<ObjectId>,
    /// The objects with data or contents, and the children, that its teardown would delete with no one asked.
    pub stakes: Vec<ObjectId>,
    /// What it could not render.
    pub unread: Vec<Unread>,
}

impl Declaration {
    /// Whether it wishes for the object, or an unread file has the object's kind and name in it.
    pub fn might_claim(&self, object: &ObjectId) -> bool {
        self.wishes.contains(object)
            || self.unread.iter().any(|unread| match unread {
                Unread::Text(text) => has_word(text, &object.kind) && has_word(text, &object.name),
                Unread::Stem { kind, name } => object.kind == *kind && object.name.contains(name),
            })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Notice {
    pub uid: String,
    pub generation: i64,
    /// The artifact it tried, or was unable to get.
    pub basis: Basis,
    /// The cluster that its objects are in.
    pub place: Arc<str>,
    pub declaration: Declaration,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    Artifact(String),
    NoArtifact,
}

#[derive(Default)]
pub struct Board(RwLock<Inner>);

#[derive(Default)]
struct Inner {
    notices: HashMap<ObjectId, Arc<Notice>>,
    claimants: HashMap<ObjectId, Vec<ObjectId>>,
}

impl Board {
    /// Returns whether anything changed.
    pub fn post(&self, resource: &ObjectId, notice: Option<Notice>) -> bool {
        let Inner { notices, claimants } = &mut *self.0.write();
        if notices.get(resource).map(|old| &**old) == notice.as_ref() {
            return false;
        }
        let new = notice.as_ref().map(|notice| notice.declaration.claims.clone()).unwrap_or_default();
        let old = match notice {
            Some(notice) => notices.insert(resource.clone(), Arc::new(notice)),
            None => notices.remove(resource),
        };
        let old = old.map(|notice| notice.declaration.claims.clone()).unwrap_or_default();
        for dropped in old.difference(&new) {
            if let Some(others) = claimants.get_mut(dropped) {
                others.retain(|other| other != resource);
                if others.is_empty() {
                    claimants.remove(dropped);
                }
            }
        }
        for added in new.difference(&old) {
            claimants.entry(added.clone()).or_insert_with(|| Vec::with_capacity(1)).push(resource.clone());
        }
        true
    }

    pub fn notice(&self, resource: &ObjectId) -> Option<Arc<Notice>> {
        self.0.read().notices.get(resource).cloned()
    }

    /// The resources that claim the object in the cluster at `place`.
    pub fn claimants(&self, place: &str, object: &ObjectId) -> Vec<ObjectId> {
        let inner = self.0.read();
        inner.claimants.get(object).into_iter().flatten().filter(|id| inner.is_at(id, place)).cloned().collect()
    }

    pub fn possible_claimants(&self, place: &str, object: &ObjectId) -> Vec<ObjectId> {
        let inner = self.0.read();
        let notices = inner
            .notices
            .iter()
            .filter(|(_, notice)| notice.may_be_at(place) && notice.declaration.might_claim(object));
        notices.map(|(id, _)| id.clone()).collect()
    }

    /// The resources that claim any object which `matches`.
    pub fn claimants_of_any(&self, place: &str, matches: &dyn Fn(&ObjectId) -> bool) -> HashSet<ObjectId> {
        let inner = self.0.read();
        let all = inner.claimants.iter().filter(|(object, _)| matches(object)).flat_map(|(_, by)| by);
        all.filter(|id| inner.is_at(id, place)).cloned().collect()
    }
}

impl Inner {
    fn is_at(&self, resource: &ObjectId, place: &str) -> bool {
        self.notices.get(resource).is_some_and(|notice| &*notice.place == place)
    }
}

impl Notice {
    pub fn may_be_at(&self, place: &str) -> bool {
        &*self.place == place || &*self.place == UNKNOWN && place != HOME
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_alphanumeric() || c == '-';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_inner) && !text[at + word.len()..].starts_with(is_inner))
}
