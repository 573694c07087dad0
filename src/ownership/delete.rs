//! Whether the objects that a resource no longer wants may be deleted.

use std::collections::HashSet;

use super::claims::Member;
use super::doubt::{Doubt, Doubts};
use super::snapshot::{Knowledge, Snapshot};
use crate::api::ObjectId;
use crate::cluster::HOME;

/// The deletes of one prune or teardown.
pub struct Prune<'a> {
    pub owner: &'a ObjectId,
    pub place: &'a str,
    pub candidates: &'a [Candidate],
    /// The other objects that the owner has dropped, and leaves in place.
    pub kept: &'a [ObjectId],
    /// Whether the children that the owner is about to apply are waited for. If a person approves the whole plan they
    /// are not, so that one approval covers it. They are still asked before anything is deleted.
    pub awaits_own_children: bool,
}

/// An object that its owner has dropped, and would delete.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: ObjectId,
    /// For a CRD, the kind that it defines.
    pub defines: Option<String>,
}

impl Candidate {
    pub fn is_container(&self) -> bool {
        self.id.is_namespace() || self.id.is_crd()
    }

    /// Whether deleting it would delete `other` too.
    pub fn contains(&self, other: &ObjectId) -> bool {
        if self.id.is_namespace() {
            return other.namespace == self.id.name;
        }
        let group = self.id.name.split_once('.').map_or("", |(_, group)| group);
        self.defines.as_ref().is_some_and(|kind| other.is(group, kind))
    }

    /// The words that a file would have if it declared the object, or something in it.
    fn words(&self) -> Vec<&str> {
        match &self.defines {
            Some(kind) => vec![kind],
            None if self.id.is_namespace() => vec![&self.id.name],
            None => vec![&self.id.kind, &self.id.name],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delete,
    /// It is to be deleted once this resource has removed what it has in it.
    DeleteAfter(ObjectId),
    Wait(Doubt),
    /// This resource wants it. It stays in the inventory until that one has taken it, so that it cannot be orphaned.
    HandOver(ObjectId),
    /// It is left in place for good, because this must stay.
    Stay(ObjectId),
}

impl Snapshot {
    /// One for each candidate.
    pub fn fates(&self, prune: &Prune) -> Vec<Fate> {
        let Some(owner) = self.member(prune.owner) else {
            return vec![Fate::Wait(Doubt::NotRendered(prune.owner.clone())); prune.candidates.len()];
        };
        let doubts =
            self.doubts(owner, prune.place, prune.awaits_own_children, |other| self.doubt_about_leaving(other));
        let mut fates: Vec<_> =
            prune.candidates.iter().map(|candidate| self.fate(owner, prune.place, candidate, &doubts)).collect();
        for (index, container) in prune.candidates.iter().enumerate() {
            if container.is_container() && fates[index] == Fate::Delete {
                fates[index] = self
                    .fate_by_own_contents(prune, container, &fates)
                    .unwrap_or_else(|| self.fate_by_others_contents(owner, prune.place, container));
            }
        }
        fates
    }

    fn fate(&self, owner: &Member, place: &str, candidate: &Candidate, doubts: &Doubts) -> Fate {
        let object = &candidate.id;
        let is_child = place == HOME && object.is_resource();
        // Each would wait for the other to be gone.
        if is_child && self.is_ancestor(object, &owner.id) {
            return Fate::Stay(owner.id.clone());
        }
        let mut doubt = None;
        for heir in self.claimants(place, object).filter(|heir| heir.id != owner.id) {
            match self.interest(heir) {
                Interest::Certain => return Fate::HandOver(heir.id.clone()),
                Interest::Doubtful(found) => doubt = Some(found),
                Interest::None => {}
            }
        }
        let doubt = doubt.or_else(|| doubts.about(self, object, &candidate.words()));
        match doubt.or_else(|| self.unknown_descendant(object).filter(|_| is_child)) {
            // Or a tenant could keep its neighbour from being ready.
            Some(Doubt::Forbidden(heir)) if !owner.is_deleted => Fate::HandOver(heir),
            Some(doubt) => Fate::Wait(doubt),
            None => Fate::Delete,
        }
    }

    /// How far to believe that a resource still wants what it last said.
    fn interest(&self, member: &Member) -> Interest {
        if self.is_leaving(member) {
            self.doubt_about_leaving(member).map_or(Interest::None, Interest::Doubtful)
        } else if self.is_current(member) || !member.applies_objects {
            Interest::Certain
        } else {
            Interest::Doubtful(Doubt::NotRendered(member.id.clone()))
        }
    }

    /// The guard must know what a child's teardown would delete.
    fn unknown_descendant(&self, child: &ObjectId) -> Option<Doubt> {
        let (mut ahead, mut seen) = (vec![child], HashSet::new());
        while let Some(id) = ahead.pop() {
            let Some(member) = self.member(id).filter(|_| seen.insert(id)) else { continue };
            match self.claims(id) {
                Some(claims) => ahead.extend(&claims.takes_along),
                None if member.applies_objects && member.has_finalizer => return Some(Doubt::NotRendered(id.clone())),
                None => {}
            }
        }
        None
    }

    fn fate_by_own_contents(&self, prune: &Prune, container: &Candidate, fates: &[Fate]) -> Option<Fate> {
        let wanted = self.claims(prune.owner).into_iter().flat_map(|own| own.wants.iter().chain(&own.wishes));
        if let Some(staying) = wanted.chain(prune.kept).filter(|id| container.contains(id)).min() {
            return Some(Fate::Stay(staying.clone()));
        }
        let mut waiting = None;
        for (inner, fate) in prune.candidates.iter().zip(fates).filter(|(inner, _)| container.contains(&inner.id)) {
            match fate {
                Fate::HandOver(_) | Fate::Stay(_) => return Some(Fate::Stay(inner.id.clone())),
                Fate::Wait(_) => waiting = Some(fate.clone()),
                Fate::Delete | Fate::DeleteAfter(_) => {}
            }
        }
        waiting
    }

    /// Resources on any source may have something in a Namespace, so all are asked.
    fn fate_by_others_contents(&self, owner: &Member, place: &str, container: &Candidate) -> Fate {
        let mut others: Vec<_> = self.members().filter(|other| other.id != owner.id).collect();
        others.sort_by_key(|other| &other.id);
        let (mut doubts, mut occupants) = (Vec::new(), Vec::new());
        for other in others {
            let lives_in_it = place == HOME && container.contains(&other.id);
            let applies_here = other.applies_objects && self.may_be_at(other, place);
            let claims = self.claims(&other.id).filter(|_| applies_here);
            let wanted = claims.and_then(|claims| claims.wants.iter().filter(|id| container.contains(id)).min());
            let has_retired = claims.is_some_and(|claims| claims.retired.iter().any(|id| container.contains(id)));
            let (may_want, may_have) = match self.knowledge(other) {
                Knowledge::Unknown if applies_here => {
                    (!self.is_tenant(other) || other.has_finalizer, other.has_finalizer)
                }
                Knowledge::Stale if applies_here => (!self.is_tenant(other), has_retired),
                _ => (false, has_retired),
            };
            let inside = wanted.or(lives_in_it.then_some(&other.id));
            if inside.is_some() || may_want {
                match (self.interest(other), inside) {
                    (Interest::Certain, Some(inside)) => return Fate::Stay(inside.clone()),
                    (Interest::Doubtful(doubt), _) => doubts.push(doubt),
                    _ => {}
                }
            }
            if inside.is_some() || may_have {
                occupants.push((other, lives_in_it));
            }
        }
        if let Some(doubt) = doubts.into_iter().min() {
            return Fate::Wait(doubt);
        }
        let stuck = occupants.iter().find(|(other, must_go)| self.removal_waits_for(other, *must_go, &owner.id));
        match (stuck, occupants.first()) {
            (Some((other, _)), _) => Fate::Stay(other.id.clone()),
            (None, Some((other, _))) => Fate::DeleteAfter(other.id.clone()),
            (None, None) => Fate::Delete,
        }
    }
}

enum Interest {
    Certain,
    Doubtful(Doubt),
    None,
}
