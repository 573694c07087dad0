//! Who owns an object that a resource wants.

use std::collections::{BTreeSet, HashSet};

use super::claims::Member;
use super::snapshot::{Knowledge, Snapshot};
use crate::api::ObjectId;
use crate::cluster::HOME;

/// What stands between a resource and an object that it wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// Another resource wants it too.
    Other(ObjectId),
    /// Another resource wanted it, and has yet to render its present revision.
    Undecided(ObjectId),
    /// Another resource wants it, but is leaving, or cannot get its new spec before this one is ready. The object may
    /// be taken.
    Yields(ObjectId),
}

impl Owner {
    pub fn id(&self) -> &ObjectId {
        let (Self::Other(id) | Self::Undecided(id) | Self::Yields(id)) = self;
        id
    }
}

impl Snapshot {
    /// `None` if `asker` is free to take the object. `labelled` is who the live object's labels name, if it was read.
    pub fn owner(
        &self,
        asker: &ObjectId,
        place: &str,
        object: &ObjectId,
        labelled: Option<&ObjectId>,
    ) -> Option<Owner> {
        let rivals: Vec<_> = match labelled {
            Some(id) => self.member(id).filter(|member| !member.is_deleted).into_iter().collect(),
            None => self.claimants(place, object).collect(),
        };
        let mut yielding = None;
        for rival in rivals.into_iter().filter(|rival| rival.id != *asker) {
            // Two that both yield would take it from each other for ever.
            let asker_yields = || self.member(asker).is_some_and(|asker| self.yields(asker, &rival.id));
            match self.knowledge(rival) {
                Knowledge::Current(published) if !published.claims.wants.contains(object) => continue,
                Knowledge::Current(_) if self.yields(rival, asker) && !asker_yields() => {}
                Knowledge::Current(_) => return Some(Owner::Other(rival.id.clone())),
                // It would yield whatever it said, and it may say nothing until it has its new spec.
                _ if self.change_waits(rival, asker) && !asker_yields() => {}
                _ => return Some(Owner::Undecided(rival.id.clone())),
            }
            yielding = Some(Owner::Yields(rival.id.clone()));
        }
        yielding
    }

    fn yields(&self, member: &Member, to: &ObjectId) -> bool {
        self.is_leaving(member) || self.change_waits(member, to)
    }

    /// Whether a new spec for it, or for an ancestor, cannot be applied before `other` is ready.
    fn change_waits(&self, member: &Member, other: &ObjectId) -> bool {
        let waits = |child: &Member| {
            self.claimants(HOME, &child.id).any(|parent| {
                self.claims(&parent.id)
                    .is_some_and(|claims| claims.pending.iter().any(|pending| pending.id == child.id))
                    && self.waits_for(&parent.id, other)
            })
        };
        [member].into_iter().chain(self.ancestors(&member.id)).any(waits)
    }

    /// Whether a resource other than `asker` wants the object, and is not leaving.
    pub fn is_wanted(&self, asker: &ObjectId, place: &str, object: &ObjectId) -> bool {
        self.claimants(place, object).any(|member| member.id != *asker && !self.is_leaving(member))
    }

    /// The resource of the same kind that `asker` replaces: each has or wants most of the other's objects.
    pub fn predecessor(&self, asker: &ObjectId, place: &str, wants: &HashSet<ObjectId>) -> Option<ObjectId> {
        let claimants = wants.iter().flat_map(|object| self.claimants(place, object));
        let deleted = self.members().filter(|member| member.is_deleted);
        let others: BTreeSet<_> = claimants.chain(deleted).map(|member| &member.id).collect();
        let is_alike = |other: &&ObjectId| {
            let Some(published) = self.published(other).filter(|published| &*published.place == place) else {
                return false;
            };
            let shared = wants.iter().filter(|object| self.has(other, object)).count();
            shared * 2 > wants.len() && shared * 2 >= published.claims.wants.len() + published.claims.retired.len()
        };
        others.into_iter().filter(|other| other.kind == asker.kind && *other != asker).find(is_alike).cloned()
    }

    /// Whether it is being deleted, or Git has dropped it.
    pub fn is_replaced(&self, id: &ObjectId) -> bool {
        self.member(id).is_some_and(|member| self.is_leaving(member))
    }

    /// Whether the resource wants the object, or has yet to let go of it.
    pub fn has(&self, resource: &ObjectId, object: &ObjectId) -> bool {
        self.claims(resource).is_some_and(|claims| claims.wants.contains(object) || claims.retired.contains(object))
    }

    pub fn rule_of(&self, resource: &ObjectId) -> Option<&crate::api::Approval> {
        self.member(resource)?.gate.approval.as_ref()
    }

    /// Whether `asker` may write something with less oversight than `other`.
    pub fn has_looser_gate(&self, asker: &ObjectId, other: &ObjectId) -> bool {
        let (Some(asker), Some(other)) = (self.member(asker), self.member(other)) else { return false };
        // An approval rule holds to the end, or a rename would be a way around it.
        (!other.is_deleted || other.gate.approval.is_some()) && asker.gate.is_looser_than(&other.gate)
    }
}
