//! Which resources may want an object without having said so.
//!
//! One commit can move an object from one resource to another only if both are made from that commit. So a delete
//! waits for the *related* resources alone: those that share an origin with the resource that deletes.

use std::fmt;

use super::claims::{Basis, Member, Unrendered};
use super::snapshot::{Knowledge, Snapshot};
use crate::api::ObjectId;

/// Why it is not yet known whether an object is still declared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    CannotRender(ObjectId),
    /// It declares the object, and its account may not write that.
    Forbidden(ObjectId),
    /// It stays at an earlier version, and a later one declares the object.
    Later(ObjectId),
    /// A parent has yet to apply a child.
    NewChild {
        parent: ObjectId,
        child: ObjectId,
    },
    NotRendered(ObjectId),
}

impl Doubt {
    /// The resource that must act.
    pub fn resource(&self) -> &ObjectId {
        let (Self::CannotRender(id)
        | Self::Forbidden(id)
        | Self::Later(id)
        | Self::NewChild { parent: id, .. }
        | Self::NotRendered(id)) = self;
        id
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CannotRender(id) => write!(f, "{id}, which cannot render and may want the objects"),
            Self::Forbidden(id) => write!(f, "{id}, which wants the objects and may not write them"),
            Self::Later(id) => write!(f, "{id}, which wants the objects at a version that has yet to come to it"),
            Self::NewChild { parent, child } => write!(f, "{parent} to apply {child}, which may want the objects"),
            Self::NotRendered(id) => write!(f, "{id} to render, as it may want the objects"),
        }
    }
}

/// The resources that one resource's deletes must mind.
pub(super) struct Doubts<'a> {
    owner: &'a ObjectId,
    /// It applies to every object.
    general: Option<Doubt>,
    /// Related resources with unread files or wishes, which apply to the objects that they name.
    particular: Vec<&'a Member>,
}

impl Snapshot {
    /// A resource that is leaving counts only for what `if_leaving` says may yet keep it.
    pub(super) fn doubts<'a>(
        &'a self,
        owner: &'a Member,
        place: &str,
        awaits_own_children: bool,
        if_leaving: impl Fn(&Member) -> Option<Doubt>,
    ) -> Doubts<'a> {
        let origins = self.origins(owner);
        let is_related = |other: &Member| self.origins(other).iter().any(|origin| origins.contains(origin));
        let weigh = |other: &Member, doubt: Doubt| if self.is_leaving(other) { if_leaving(other) } else { Some(doubt) };
        let (mut general, mut particular) = (Vec::new(), Vec::new());
        // Its neighbours may be at a later revision, which gives the object back.
        if !owner.is_deleted && !self.is_current(owner) {
            general.push(Doubt::NotRendered(owner.id.clone()));
        }
        if let Some(own) = self.claims(&owner.id).filter(|own| own.is_catching_up && !owner.is_deleted) {
            general.extend((own.unrendered == Unrendered::Anything).then(|| Doubt::CannotRender(owner.id.clone())));
            particular.push(owner);
        }
        for other in self.members().filter(|other| other.applies_objects && !other.is_deleted) {
            if other.id != owner.id || awaits_own_children {
                let child = self.pending_child(other, owner, &origins, || is_related(other));
                let child = child.filter(|_| !self.waits_for_teardown(other, owner));
                general.extend(child.and_then(|doubt| weigh(other, doubt)));
            }
            if other.id == owner.id || !self.may_be_at(other, place) {
                continue;
            }
            let id = || other.id.clone();
            let doubt = match self.knowledge(other) {
                // After a restart, nothing is deleted until the shard's resources have said what they have.
                Knowledge::Unknown if other.shard == owner.shard && !self.is_tenant(other) => Doubt::NotRendered(id()),
                Knowledge::Unknown | Knowledge::Stale if is_related(other) => Doubt::NotRendered(id()),
                Knowledge::Unknown | Knowledge::Stale => continue,
                Knowledge::Current(published) => {
                    let claims = &published.claims;
                    let has_said_all =
                        claims.wishes.is_empty() && claims.foreseen.is_empty() && claims.later.is_empty();
                    if claims.unrendered == Unrendered::Nothing && has_said_all || !is_related(other) {
                        continue;
                    }
                    if claims.unrendered != Unrendered::Anything {
                        particular.extend((!self.is_leaving(other) || if_leaving(other).is_some()).then_some(other));
                        continue;
                    }
                    Doubt::CannotRender(id())
                }
            };
            general.extend(weigh(other, doubt));
        }
        particular.sort_by_key(|member| &member.id);
        Doubts { owner: &owner.id, general: general.into_iter().min(), particular }
    }

    /// A child that `parent` has yet to apply, and that may then want what `owner` deletes.
    fn pending_child(
        &self,
        parent: &Member,
        owner: &Member,
        origins: &[&ObjectId],
        is_related: impl Fn() -> bool,
    ) -> Option<Doubt> {
        let mut pending = self.claims(&parent.id)?.pending.iter().filter(|child| {
            // One that is being deleted is made anew only after that, which may in turn wait for this delete.
            child.id != owner.id && self.member(&child.id).is_none_or(|child| !child.is_deleted)
        });
        let child = pending.find(|child| {
            let source = child.source.as_ref().and_then(|source| self.admitting(source, &child.id));
            source.is_some_and(|source| origins.contains(&&source.id)) || is_related()
        })?;
        Some(Doubt::NewChild { parent: parent.id.clone(), child: child.id.clone() })
    }

    /// Whether `parent` can apply nothing until `owner` is gone, as when that is to be created again.
    pub(super) fn waits_for_teardown(&self, parent: &Member, owner: &Member) -> bool {
        let mut going = [owner].into_iter().chain(self.ancestors(&owner.id)).take_while(|member| member.is_deleted);
        going.any(|member| self.waits_for(&parent.id, &member.id))
    }

    /// The sources whose next revision may change what the resource wants: its own, and while its spec is new or
    /// it is being deleted, also those that its parent makes that change from.
    fn origins<'a>(&'a self, member: &'a Member) -> Vec<&'a ObjectId> {
        let mut origins = Vec::new();
        for member in [member].into_iter().chain(self.ancestors(&member.id)) {
            let is_denied = self
                .published(&member.id)
                .is_some_and(|published| published.basis == Basis::Denied && published.generation == member.generation);
            let own = member.source.as_ref().and_then(|source| self.admitting(source, &member.id));
            let mut ahead = Vec::from_iter(own.filter(|_| !is_denied));
            while let Some(source) = ahead.pop() {
                if source.is_atomic && !origins.contains(&&source.id) {
                    origins.push(&source.id);
                    ahead.extend(source.upstreams.iter().filter_map(|id| self.admitting(id, &source.id)));
                }
            }
            if !(member.is_deleted || self.has_new_spec(member)) || !self.is_applied_by_parent(member) {
                break;
            }
        }
        origins
    }

    /// The source, unless it is known not to admit the reader. Else a tenant could hold up prunes by naming it.
    fn admitting(&self, source: &ObjectId, reader: &ObjectId) -> Option<&Member> {
        self.member(source).filter(|source| source.is_shared || source.id.namespace == reader.namespace)
    }

    fn has_new_spec(&self, member: &Member) -> bool {
        match self.published(&member.id) {
            Some(published) => published.claims.is_new_spec || published.generation != member.generation,
            None => !member.is_ready,
        }
    }

    /// Anyone can set the labels that name a parent, so the parent must agree, or be unable to say.
    fn is_applied_by_parent(&self, member: &Member) -> bool {
        let Some(parent) = self.parent(member) else { return false };
        self.has(&parent.id, &member.id) || self.claims(&parent.id).is_none() && !self.is_tenant(member)
    }

    /// What may yet keep a resource that is leaving: the doubts that its parent's delete waits for.
    pub(super) fn doubt_about_leaving(&self, member: &Member) -> Option<Doubt> {
        let mut child = member;
        for parent in self.ancestors(&member.id) {
            if child.is_deleted {
                break;
            }
            let doubts = self.doubts(parent, crate::cluster::HOME, true, |_| None);
            if let Some(doubt) = doubts.about(self, &child.id, &[&child.id.kind, &child.id.name]) {
                return Some(doubt);
            }
            if self.claims(&parent.id).is_some_and(|claims| claims.drops.contains(&child.id)) {
                break;
            }
            child = parent;
        }
        None
    }
}

impl Doubts<'_> {
    /// `words` are those that a file would have if it declared the object.
    pub fn about(&self, snapshot: &Snapshot, object: &ObjectId, words: &[&str]) -> Option<Doubt> {
        if self.general.is_some() {
            return self.general.clone();
        }
        for member in &self.particular {
            let Some(claims) = snapshot.claims(&member.id) else { continue };
            if claims.unrendered.mentions(words) {
                return Some(Doubt::CannotRender(member.id.clone()));
            }
            let is_in_it = |later: &ObjectId| object.is_namespace() && later.namespace == object.name;
            if claims.foreseen.contains(object) || claims.foreseen.iter().any(is_in_it) {
                return Some(Doubt::Later(member.id.clone()));
            }
            // A child does not wait for its own next spec, or frequent commits would keep it from ever pruning.
            if let Some(child) = claims.later.iter().find(|child| child.id != *self.owner && child.may_want(object)) {
                return Some(Doubt::NewChild { parent: member.id.clone(), child: child.id.clone() });
            }
            if claims.wishes.contains(object) {
                return Some(Doubt::Forbidden(member.id.clone()));
            }
        }
        None
    }
}
