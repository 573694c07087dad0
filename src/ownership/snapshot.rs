//! All resources and their claims at one moment, and how they are related.

use std::collections::HashMap;
use std::sync::Arc;

use super::claims::{Basis, Claims, Member, Published};
use crate::api::ObjectId;
use crate::cluster::HOME;

#[derive(Clone, Default)]
pub struct Snapshot {
    members: HashMap<ObjectId, Box<Member>>,
    published: HashMap<ObjectId, Arc<Published>>,
    /// For each object, the resources that want it, in whatever cluster.
    wanted_by: HashMap<ObjectId, Vec<ObjectId>>,
}

/// How much is known of what a resource wants.
#[derive(Clone, Copy)]
pub(super) enum Knowledge<'a> {
    Unknown,
    /// Its spec or its source has changed since it last rendered.
    Stale,
    Current(&'a Published),
}

impl Snapshot {
    pub fn admit(&mut self, member: Member) {
        if self.published.get(&member.id).is_some_and(|published| published.uid != member.uid) {
            self.replace_claims(&member.id, None);
        }
        self.members.insert(member.id.clone(), member.into());
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.replace_claims(id, None);
        self.members.remove(id);
    }

    /// Returns whether anything changed. The claims of a resource that is gone are ignored.
    pub fn publish(&mut self, id: &ObjectId, published: Arc<Published>) -> bool {
        let is_new = self.members.get(id).is_some_and(|member| member.uid == published.uid)
            && self.published.get(id) != Some(&published);
        if is_new {
            self.replace_claims(id, Some(published));
        }
        is_new
    }

    fn replace_claims(&mut self, id: &ObjectId, published: Option<Arc<Published>>) {
        let new = published.as_ref().map(|new| new.claims.wants.clone()).unwrap_or_default();
        let old = match published {
            Some(published) => self.published.insert(id.clone(), published),
            None => self.published.remove(id),
        };
        let old = old.map(|old| old.claims.wants.clone()).unwrap_or_default();
        for dropped in old.difference(&new) {
            if let Some(resources) = self.wanted_by.get_mut(dropped) {
                resources.retain(|other| other != id);
                if resources.is_empty() {
                    self.wanted_by.remove(dropped);
                }
            }
        }
        for added in new.difference(&old) {
            self.wanted_by.entry(added.clone()).or_insert_with(|| Vec::with_capacity(1)).push(id.clone());
        }
    }

    pub fn published(&self, id: &ObjectId) -> Option<&Arc<Published>> {
        self.published.get(id)
    }

    /// Whether the resource applies objects, and has yet to render its present spec and revision.
    pub fn is_silent(&self, id: &ObjectId) -> bool {
        self.member(id).is_some_and(|member| member.applies_objects && !member.is_deleted && !self.is_current(member))
    }

    /// Parent, grandparent and so on. Ends with the resource itself if it applies itself, directly or not.
    pub fn ancestors(&self, id: &ObjectId) -> Vec<&Member> {
        let mut chain: Vec<&Member> = Vec::new();
        let mut next = self.member(id).and_then(|member| self.parent(member));
        while let Some(parent) = next.filter(|parent| chain.iter().all(|known| known.id != parent.id)) {
            next = self.parent(parent);
            chain.push(parent);
        }
        chain
    }

    pub(super) fn is_ancestor(&self, ancestor: &ObjectId, of: &ObjectId) -> bool {
        self.ancestors(of).iter().any(|member| member.id == *ancestor)
    }

    pub fn uid_of(&self, id: &ObjectId) -> Option<&str> {
        self.member(id).map(|member| member.uid.as_str())
    }

    pub(super) fn member(&self, id: &ObjectId) -> Option<&Member> {
        self.members.get(id).map(Box::as_ref)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values().map(Box::as_ref)
    }

    pub(super) fn parent(&self, member: &Member) -> Option<&Member> {
        self.member(member.parent.as_ref()?)
    }

    pub(super) fn claims(&self, id: &ObjectId) -> Option<&Claims> {
        self.published.get(id).map(|published| &published.claims)
    }

    pub(super) fn knowledge(&self, member: &Member) -> Knowledge<'_> {
        let Some(published) = self.published.get(&member.id) else { return Knowledge::Unknown };
        let artifact = member.source.as_ref().and_then(|source| self.member(source)?.artifact.as_ref());
        let has_latest = match (&published.basis, artifact) {
            (Basis::Denied, _) | (_, None) => true,
            (Basis::Artifact(digest), Some(latest)) => digest == latest,
            (Basis::NoArtifact, Some(_)) => false,
        };
        if has_latest && published.generation == member.generation {
            Knowledge::Current(published)
        } else {
            Knowledge::Stale
        }
    }

    pub(super) fn is_current(&self, member: &Member) -> bool {
        matches!(self.knowledge(member), Knowledge::Current(_))
    }

    /// The resources that wanted the object when they last rendered, and are not being deleted.
    pub(super) fn claimants(&self, place: &str, object: &ObjectId) -> impl Iterator<Item = &Member> {
        let ids = self.wanted_by.get(object).into_iter().flatten();
        ids.filter(move |id| self.published.get(id).is_some_and(|published| &*published.place == place))
            .filter_map(|id| self.member(id))
            .filter(|member| !member.is_deleted)
    }

    /// Whether the resource's objects may be in the cluster at `place`.
    pub(super) fn may_be_at(&self, member: &Member, place: &str) -> bool {
        match self.published.get(&member.id) {
            Some(published) if published.generation == member.generation => published.may_be_at(place),
            Some(published) if published.may_be_at(place) => true,
            _ => member.is_remote == (place != HOME),
        }
    }

    /// Whether it is being deleted, or Git has dropped it or one of its ancestors.
    pub(super) fn is_leaving(&self, member: &Member) -> bool {
        self.is_leaving_unless(member, &mut Vec::new())
    }

    /// `asked` are the resources whose answer depends on this one. Those that only keep each other, stay.
    fn is_leaving_unless<'a>(&'a self, member: &'a Member, asked: &mut Vec<&'a ObjectId>) -> bool {
        if member.is_deleted {
            return true;
        }
        let Some(parent) = self.parent(member).filter(|_| !asked.contains(&&member.id)) else { return false };
        let Some(claims) = self.claims(&parent.id) else { return false };
        asked.push(&member.id);
        let is_dropped = claims.drops.contains(&member.id)
            || claims.takes_along.contains(&member.id) && self.is_leaving_unless(parent, asked);
        let is_leaving = is_dropped
            && self.claimants(HOME, &member.id).all(|heir| self.is_leaving_unless(heir, asked))
            && !self.is_ancestor(&member.id, &parent.id);
        asked.pop();
        is_leaving
    }
}
