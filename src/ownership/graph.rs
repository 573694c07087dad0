//! What a resource waits for before it applies, and the cycles among such waits.

use std::collections::HashSet;
use std::hash::Hash;

use super::claims::Basis;
use super::snapshot::{Knowledge, Snapshot};
use crate::api::{ObjectId, WaitingFor, Why};

/// An ancestor that must act before a resource may apply this revision.
#[derive(Debug, PartialEq)]
pub enum ParentWait {
    NotRendered(ObjectId),
    Unapplied { parent: ObjectId, child: ObjectId },
}

impl Snapshot {
    /// One commit may change both a child's spec and its files, so a child waits until no ancestor on the same source
    /// has an unapplied change to the next in line. An ancestor without a source passes such changes on.
    pub fn parent_wait(&self, id: &ObjectId, basis: &Basis) -> Option<ParentWait> {
        let source = &self.member(id)?.source;
        let mut child = id;
        for parent in self.ancestors(id) {
            let is_apart = parent.source != *source && !parent.has_only_spec;
            if is_apart || parent.is_deleted || parent.id == *id || parent.id == *child {
                break;
            }
            let published = match self.knowledge(parent) {
                Knowledge::Current(published) if published.basis == *basis || parent.has_only_spec => published,
                _ => return Some(ParentWait::NotRendered(parent.id.clone())),
            };
            if published.claims.unsettled.contains(child) {
                return Some(ParentWait::Unapplied { parent: parent.id.clone(), child: child.clone() });
            }
            child = &parent.id;
        }
        None
    }

    /// The resources that must be ready before this one is: its dependencies, and those whose health it waits for.
    pub fn readiness_edges(&self, id: &ObjectId) -> Vec<ObjectId> {
        let depends_on = self.member(id).into_iter().flat_map(|member| &member.depends_on);
        depends_on.chain(self.claims(id).into_iter().flat_map(|claims| &claims.awaits)).cloned().collect()
    }

    /// Whether, by the statuses, `id` is `other` or cannot go on before that has.
    pub(super) fn waits_for(&self, id: &ObjectId, other: &ObjectId) -> bool {
        let edges = |id: &ObjectId| {
            let waits = self.member(id).into_iter().flat_map(|member| &member.waiting_for);
            let blocking =
                waits.filter(|wait| matches!(wait.why, Why::Parent | Why::Dependency | Why::Health | Why::Recreate));
            blocking.filter_map(|wait| self.member(&wait.id())).map(|member| &member.id).collect()
        };
        reaches(id, other, edges)
    }

    /// The resources that, by its status, keep this one from applying, or with `health` also from being ready.
    pub fn waiting_edges(&self, id: &ObjectId, health: bool) -> Vec<ObjectId> {
        let waits = self.member(id).into_iter().flat_map(|member| &member.waiting_for);
        let blocks =
            |wait: &&WaitingFor| matches!(wait.why, Why::Parent | Why::Dependency) || health && wait.why == Why::Health;
        waits.filter(blocks).map(WaitingFor::id).collect()
    }
}

/// A path from `start` back to itself that leaves by one of `first`, with both ends.
pub fn cycle(
    start: &ObjectId,
    first: &[ObjectId],
    edges: &dyn Fn(&ObjectId) -> Vec<ObjectId>,
) -> Option<Vec<ObjectId>> {
    let mut seen = HashSet::new();
    let mut path = vec![(start.clone(), first.to_vec())];
    while let Some((_, ahead)) = path.last_mut() {
        match ahead.pop() {
            None => drop(path.pop()),
            Some(next) if next == *start => return Some(path.into_iter().map(|(id, _)| id).chain([next]).collect()),
            Some(next) if seen.insert(next.clone()) => path.push((next.clone(), edges(&next))),
            Some(_) => {}
        }
    }
    None
}

pub(super) fn reaches<T: Copy + Eq + Hash>(from: T, to: T, edges: impl Fn(T) -> Vec<T>) -> bool {
    let (mut ahead, mut seen) = (vec![from], HashSet::new());
    while let Some(node) = ahead.pop() {
        if node == to {
            return true;
        }
        if seen.insert(node) {
            ahead.extend(edges(node));
        }
    }
    false
}
