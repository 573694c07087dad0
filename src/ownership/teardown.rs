//! What a teardown would lose, and in which order resources go.

use std::collections::{BTreeSet, HashSet};

use super::claims::{Claims, Member};
use super::graph::{cycle, reaches};
use super::snapshot::Snapshot;
use crate::api::{ApprovalMode, ObjectId, Why};
use crate::cluster::HOME;

/// Why a child must not be deleted with no one asked.
#[derive(Debug, PartialEq)]
pub enum Loss {
    /// Its teardown deletes these objects, which hold data.
    Data(BTreeSet<ObjectId>),
    /// Its objects go to this resource, whose gate is looser.
    Oversight(ObjectId),
}

/// What an object counts for in the guard against mass deletes.
#[derive(Debug, PartialEq)]
pub struct Extent {
    pub size: usize,
    pub removed: usize,
}

impl Extent {
    pub const ONE: Self = Self { size: 1, removed: 1 };
}

/// A moment in a resource's teardown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Moment<'a> {
    /// Its deletion is requested, and its dependents are gone.
    Started(&'a ObjectId),
    /// Its children and other objects are deleted, but for Namespaces and CRDs.
    Emptied(&'a ObjectId),
    Gone(&'a ObjectId),
}

impl Snapshot {
    pub fn loss(&self, child: &ObjectId) -> Option<Loss> {
        let data = self.lost(child, |claims| claims.data.iter().collect());
        if data.is_empty() { self.looser_heir(child).map(Loss::Oversight) } else { Some(Loss::Data(data)) }
    }

    /// How many objects a child stands for. Those that go with it are counted only if it `is_deleted`.
    pub fn extent(&self, child: &ObjectId, is_deleted: bool) -> Extent {
        let (mut ahead, mut seen, mut size) = (vec![child], HashSet::new(), 1);
        while let Some(id) = ahead.pop() {
            if let Some(claims) = self.claims(id).filter(|_| seen.insert(id)) {
                size += claims.wants.len() + claims.retired.len();
                ahead.extend(&claims.takes_along);
            }
        }
        let removed =
            if is_deleted { self.lost(child, |claims| claims.wants.union(&claims.retired).collect()).len() } else { 0 };
        Extent { size, removed: removed + 1 }
    }

    /// Those of the objects that `select` picks, in `child` and below it, that would go with no one asked.
    fn lost(&self, child: &ObjectId, select: impl Fn(&Claims) -> Vec<&ObjectId>) -> BTreeSet<ObjectId> {
        // What a resource wanted at an earlier revision, it may be about to drop.
        let stays = |heir: &Member| {
            let goes_too = heir.id == *child || self.is_ancestor(child, &heir.id) && !self.has_heir(heir, child);
            !goes_too && self.is_current(heir) && !self.is_leaving(heir)
        };
        let is_occupied = |place: &str, namespace: &str| {
            self.members().any(|member| {
                let published = self.published(&member.id).filter(|published| &*published.place == place);
                published.is_some_and(|published| published.claims.wants.iter().any(|id| id.namespace == namespace))
                    && stays(member)
            })
        };
        let is_rescued = |place: &str, object: &ObjectId| {
            self.claimants(place, object).any(stays) || object.is_namespace() && is_occupied(place, &object.name)
        };
        let (mut ahead, mut seen, mut lost) = (vec![child], HashSet::new(), Vec::new());
        while let Some(id) = ahead.pop() {
            let Some(published) = self.published(id).filter(|_| seen.insert(id)) else { continue };
            let claims = &published.claims;
            if !claims.needs_no_guard {
                ahead.extend(claims.takes_along.iter().filter(|child| !is_rescued(HOME, child)));
                lost.extend(select(claims).into_iter().filter(|object| !is_rescued(&published.place, object)));
            }
        }
        lost.into_iter().cloned().collect()
    }

    /// Whether something between `member` and its ancestor `top` is wanted by a resource outside that family.
    fn has_heir(&self, member: &Member, top: &ObjectId) -> bool {
        let line = [member].into_iter().chain(self.ancestors(&member.id)).take_while(|one| one.id != *top);
        let mut heirs = line.flat_map(|one| self.claimants(HOME, &one.id));
        heirs.any(|heir| heir.id != *top && !self.is_ancestor(top, &heir.id) && !self.is_leaving(heir))
    }

    /// A resource with a looser gate than `child` that wants, or may want, some of its objects or its state.
    fn looser_heir(&self, child: &ObjectId) -> Option<ObjectId> {
        let child = self.member(child).filter(|child| !child.is_deleted)?;
        let inherits = |heir: &Member| {
            if child.state.is_some() {
                return heir.state == child.state && heir.id.namespace == child.id.namespace;
            }
            let (Some(own), Some(theirs)) = (self.published(&child.id), self.published(&heir.id)) else { return false };
            let mut objects = own.claims.wants.iter().chain(&own.claims.retired);
            theirs.may_be_at(&own.place)
                && objects.any(|id| {
                    theirs.claims.wants.contains(id)
                        || theirs.claims.wishes.contains(id)
                        || theirs.claims.unrendered.mentions(&[&id.kind, &id.name])
                })
        };
        let looser = self.members().filter(|heir| !heir.is_deleted && heir.gate.is_looser_than(&child.gate));
        looser.filter(|heir| inherits(heir)).map(|heir| heir.id.clone()).min()
    }

    /// The resources that must be gone before this one is torn down. One that could go only after that is left out.
    pub fn dependents(&self, id: &ObjectId) -> Vec<ObjectId> {
        let is_cycle = |dependent: &Member| {
            self.is_leaving(dependent)
                && reaches(Moment::Gone(&dependent.id), Moment::Started(id), |moment| self.needs(moment, false))
        };
        let dependents = self.all_dependents(id).into_iter().filter(|dependent| !is_cycle(dependent));
        let mut dependents: Vec<_> = dependents.map(|dependent| dependent.id.clone()).collect();
        dependents.sort();
        dependents
    }

    /// Whether a teardown waits until `heir` has taken its objects. Else a commit that drops them meanwhile orphans them.
    pub fn awaits_heir(&self, owner: &ObjectId, heir: &ObjectId) -> bool {
        let Some((owner, heir)) = self.member(owner).zip(self.member(heir)) else { return false };
        heir.gate.mode != ApprovalMode::Disable && !self.waits_for_teardown(heir, owner)
    }

    fn all_dependents(&self, id: &ObjectId) -> Vec<&Member> {
        let depends_on = |id: &ObjectId| self.member(id).map(|member| member.depends_on.clone()).unwrap_or_default();
        let blocks = |other: &&Member| {
            // A source outlasts the teardown of its readers, but they do not need it in order to go on existing.
            let needs_it = other.depends_on.contains(id) || other.is_deleted && other.source.as_ref() == Some(id);
            needs_it
                && other.id != *id
                && (!other.is_deleted || other.has_finalizer)
                // A parent waits for its children to go, so neither may wait for the other here.
                && !self.is_ancestor(&other.id, id)
                && !self.is_ancestor(id, &other.id)
                && cycle(&other.id, std::slice::from_ref(id), &depends_on).is_none()
        };
        self.members().filter(blocks).collect()
    }

    /// Whether `occupant` can remove its objects, or itself if it `must_go`, only once `owner` is gone.
    pub(super) fn removal_waits_for(&self, occupant: &Member, must_go: bool, owner: &ObjectId) -> bool {
        let removed = if must_go { Moment::Gone(&occupant.id) } else { Moment::Emptied(&occupant.id) };
        reaches(removed, Moment::Gone(owner), |moment| self.needs(moment, true))
    }

    /// The moments that must come before this one.
    fn needs<'a>(&'a self, moment: Moment<'a>, with_namespaces: bool) -> Vec<Moment<'a>> {
        let (Moment::Started(id) | Moment::Emptied(id) | Moment::Gone(id)) = moment;
        let Some(member) = self.member(id) else { return Vec::new() };
        let mut needs = Vec::new();
        match moment {
            Moment::Started(_) if !self.is_leaving(member) => {}
            Moment::Started(_) => {
                needs.extend(self.all_dependents(id).into_iter().map(|dependent| Moment::Gone(&dependent.id)));
                if let Some(parent) = self.parent(member).filter(|_| !member.is_deleted) {
                    needs.push(Moment::Started(&parent.id));
                    let first = self.leaving_children(parent).filter(|other| member.is_support && !other.is_support);
                    needs.extend(first.map(|sibling| Moment::Gone(&sibling.id)));
                }
            }
            Moment::Emptied(_) => {
                needs.push(Moment::Started(id));
                needs.extend(self.leaving_children(member).map(|child| Moment::Gone(&child.id)));
            }
            Moment::Gone(_) => {
                needs.push(Moment::Emptied(id));
                let waits = member.waiting_for.iter().filter(|wait| with_namespaces && wait.why == Why::Contents);
                needs.extend(waits.filter_map(|wait| self.member(&wait.id())).map(|other| Moment::Gone(&other.id)));
            }
        }
        needs
    }

    fn leaving_children(&self, parent: &Member) -> impl Iterator<Item = &Member> {
        let claims = self.claims(&parent.id).into_iter();
        let children = claims.flat_map(|claims| claims.takes_along.union(&claims.drops));
        children.filter_map(|id| self.member(id)).filter(|child| self.is_leaving(child))
    }
}
