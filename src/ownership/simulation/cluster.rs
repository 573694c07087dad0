//! A cluster and a daemon, reduced to what the ownership model sees and decides.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::Fault;
use super::git::{Commit, Content, Manifests, SOURCES, Spec, source};
use super::promotion::Promotion;
use crate::api::{ObjectId, WaitingFor, Why};
use crate::cluster::HOME;
use crate::ownership::tests::member;
use crate::ownership::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub spec: Spec,
    uid: usize,
    generation: i64,
    pub is_deleted: bool,
    has_finalizer: bool,
    pub status: Status,
    /// Its records, which survive a restart and a restore.
    inventory: BTreeMap<ObjectId, Option<Spec>>,
    synced: Option<Spec>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub is_ready: bool,
    /// All but deletes is applied, at this revision.
    applied: Option<usize>,
    waiting_for: Vec<WaitingFor>,
}

/// What a resource read from its source when its reconcile began.
#[derive(Clone)]
struct Render {
    uid: usize,
    generation: i64,
    revision: usize,
    /// The one that `manifests` are from, if promotion has it stay behind.
    earlier: Option<usize>,
    manifests: Option<Manifests>,
    /// The latest revision's, unless those are the ones that it applies.
    ahead: Option<Option<Manifests>>,
}

#[derive(Default)]
pub struct Cluster {
    pub fault: Option<Fault>,
    pub fetched: [Commit; SOURCES],
    pub resources: BTreeMap<ObjectId, Resource>,
    /// Every object and resource, with the owner that its labels name.
    pub live: BTreeMap<ObjectId, Option<ObjectId>>,
    /// What the authors mean now. The daemon does not know it.
    pub meant: BTreeMap<ObjectId, Option<ObjectId>>,
    /// What was left in place by a rule: a Namespace for its contents, or an object whose heir waits for the teardown.
    pub left: BTreeSet<ObjectId>,
    pub promotion: Option<Promotion>,
    snapshot: Snapshot,
    renders: BTreeMap<ObjectId, Render>,
    uids: usize,
}

/// The rule that was broken.
pub type Outcome = Result<(), String>;

impl Cluster {
    pub fn fetch(&mut self, index: usize, commit: Commit) {
        let artifact = Some(commit.revision.to_string());
        self.snapshot.admit(Member { artifact, applies_objects: false, ..member(&source(index)) });
        if let Some(promotion) = self.promotion.as_mut().filter(|_| index == 0) {
            promotion.commits.insert(commit.revision, commit.clone());
        }
        self.fetched[index] = commit;
    }

    pub fn write_resource(&mut self, id: &ObjectId, spec: &Spec, owner: Option<&ObjectId>) {
        self.uids += 1;
        let resource = self.resources.entry(id.clone()).or_insert_with(|| Resource {
            spec: spec.clone(),
            uid: self.uids,
            generation: 1,
            is_deleted: false,
            has_finalizer: false,
            status: Status::default(),
            inventory: BTreeMap::new(),
            synced: None,
        });
        if resource.spec != *spec {
            (resource.spec, resource.status) = (spec.clone(), Status::default());
            resource.generation += 1;
        }
        self.live.insert(id.clone(), owner.cloned());
        self.admit(id);
    }

    pub fn delete_resource(&mut self, id: &ObjectId) {
        self.promotion.take_if(|promotion| [&promotion.stage, &promotion.production].contains(&id));
        let resource = self.resource(id);
        (resource.is_deleted, resource.status) = (true, Status::default());
        resource.generation += 1;
        if resource.has_finalizer { self.admit(id) } else { self.release(id) }
    }

    /// No commit can mend the shard label of a resource that Git has dropped, so a person does.
    pub fn serve_the_dropped(&mut self) {
        for id in self.ids() {
            if !self.meant.contains_key(&id) {
                self.resource(&id).spec.is_unserved = false;
                self.admit(&id);
            }
        }
    }

    pub fn restart(&mut self) {
        (self.snapshot, self.renders) = Default::default();
        for index in 0..SOURCES {
            self.fetch(index, self.fetched[index].clone());
        }
        for id in self.ids() {
            self.admit(&id);
            if self.fault == Some(Fault::UnknownWantsNothing) {
                self.publish(&id, Claims::default(), self.revision_of(&id));
            }
        }
    }

    /// From a backup that has neither UIDs nor statuses.
    pub fn restore(&mut self) {
        for resource in self.resources.values_mut() {
            self.uids += 1;
            (resource.uid, resource.generation, resource.status) = (self.uids, 1, Status::default());
        }
        self.promotion.iter_mut().for_each(Promotion::lose_statuses);
        self.restart();
    }

    /// A stage cannot take an object that production still has, so a person promotes the commit that moves it.
    pub fn promote_if_the_stage_needs_it(&mut self) {
        let Some(stage) = self.promotion.as_ref().map(|promotion| promotion.stage.clone()) else { return };
        if self.manifests(&stage).unwrap_or_default().keys().any(|object| self.is_wanted_by_another(&stage, object)) {
            self.promotion.iter_mut().for_each(|promotion| promotion.promote(self.fetched[0].revision));
        }
    }

    pub fn is_wanted_by_another(&self, id: &ObjectId, object: &ObjectId) -> bool {
        self.snapshot.owner(id, HOME, object, None).is_some_and(|owner| !matches!(owner, Owner::Yields(_)))
    }

    /// For a person who must find out why a history failed.
    pub fn describe(&self) -> String {
        let names = |ids: Vec<&ObjectId>| ids.iter().map(|id| &*id.name).collect::<Vec<_>>().join(" ");
        let line = |(id, resource): (&ObjectId, &Resource)| {
            let manifests = self.manifests(id).filter(|_| !resource.is_deleted).unwrap_or_default();
            format!(
                "{} under [{}] after [{}] has [{}] wants [{}] deleted: {} ready: {} current: {} fates: {:?}\n",
                id.name,
                names(self.live[id].iter().collect()),
                names(resource.spec.depends_on.iter().collect()),
                names(resource.inventory.keys().collect()),
                names(manifests.keys().collect()),
                resource.is_deleted,
                resource.status.is_ready,
                !self.snapshot.is_silent(id),
                self.fates(id, &self.retired(id, &manifests)),
            )
        };
        self.resources.iter().map(line).collect()
    }

    pub fn ids(&self) -> Vec<ObjectId> {
        self.resources.keys().cloned().collect()
    }

    fn resource(&mut self, id: &ObjectId) -> &mut Resource {
        self.resources.get_mut(id).unwrap()
    }

    fn source_of(&self, id: &ObjectId) -> Option<usize> {
        match self.resources.get(id)?.spec.content {
            Content::Directory { source, .. } => Some(source),
            Content::Chart(_) => None,
        }
    }

    fn revision_of(&self, id: &ObjectId) -> usize {
        self.source_of(id).map_or(0, |source| self.fetched[source].revision)
    }

    fn admit(&mut self, id: &ObjectId) {
        let resource = &self.resources[id];
        self.snapshot.admit(Member {
            uid: resource.uid.to_string(),
            generation: resource.generation,
            shard: resource.spec.is_unserved.then(|| "misspelt".into()),
            parent: self.live[id].clone(),
            source: self.source_of(id).map(source),
            depends_on: resource.spec.depends_on.iter().cloned().collect(),
            is_ready: resource.status.is_ready,
            is_deleted: resource.is_deleted,
            has_finalizer: resource.has_finalizer,
            waiting_for: resource.status.waiting_for.clone(),
            ..member(id)
        });
    }

    fn release(&mut self, id: &ObjectId) {
        self.resources.remove(id);
        self.live.remove(id);
        self.snapshot.remove(id);
    }

    fn promotion_of(&self, id: &ObjectId) -> Option<&Promotion> {
        self.promotion.as_ref().filter(|promotion| promotion.production == *id)
    }

    /// The revision whose files it is to apply.
    fn chosen(&self, id: &ObjectId) -> Option<usize> {
        let latest = self.revision_of(id);
        let promotion = self.promotion_of(id).filter(|_| self.fault != Some(Fault::PromotionTakesTheLatest));
        promotion.map_or(Some(latest), |promotion| promotion.choose(latest))
    }

    pub fn manifests(&self, id: &ObjectId) -> Option<Manifests> {
        self.manifests_at(id, self.chosen(id)?)
    }

    fn manifests_at(&self, id: &ObjectId, revision: usize) -> Option<Manifests> {
        match &self.resources[id].spec.content {
            Content::Directory { source, path } => {
                let commit =
                    self.promotion_of(id).map_or(&self.fetched[*source], |promotion| &promotion.commits[&revision]);
                commit.directories.get(path).cloned()
            }
            Content::Chart(manifests) => manifests.clone(),
        }
    }

    /// The first half of a reconcile. Anything may happen before the second.
    pub fn render(&mut self, id: &ObjectId) {
        if self.resources.get(id).is_none_or(|resource| resource.spec.is_unserved) {
            return;
        }
        self.resource(id).has_finalizer = true;
        self.admit(id);
        let Resource { uid, generation, .. } = self.resources[id];
        let (revision, chosen) = (self.revision_of(id), self.chosen(id));
        let ahead = (chosen != Some(revision)).then(|| self.manifests_at(id, revision));
        let earlier = chosen.filter(|chosen| *chosen != revision);
        let render = Render { uid, generation, revision, earlier, manifests: self.manifests(id), ahead };
        self.publish(id, self.claims(id, &render), render.revision);
        self.renders.insert(id.clone(), render);
    }

    fn claims(&self, id: &ObjectId, render: &Render) -> Claims {
        let Resource { inventory, is_deleted, spec, synced, .. } = &self.resources[id];
        let mut claims = Claims {
            takes_along: inventory.keys().filter(|id| id.is_resource()).cloned().collect(),
            data: inventory.keys().filter(|id| id.contains_data()).cloned().collect(),
            is_new_spec: synced.as_ref() != Some(spec),
            ..Claims::default()
        };
        match &render.manifests {
            _ if *is_deleted => {}
            None => {
                claims.wants = Arc::new(inventory.keys().cloned().collect());
                claims.unsettled = claims.takes_along.clone();
                if self.fault != Some(Fault::BrokenWantsNothingNew) {
                    claims.unrendered = Unrendered::Anything;
                }
            }
            Some(manifests) => {
                claims.wants = Arc::new(manifests.keys().cloned().collect());
                claims.drops = claims.takes_along.difference(&claims.wants).cloned().collect();
                let changed = manifests.iter().filter(|(id, spec)| id.is_resource() && inventory.get(id) != Some(spec));
                claims.pending = changed.map(|(id, _)| PendingChild { id: id.clone(), source: None }).collect();
                claims.unsettled = claims.pending.iter().map(|child| &child.id).chain(&claims.drops).cloned().collect();
            }
        }
        if let Some(ahead) = render.ahead.as_ref().filter(|_| self.fault != Some(Fault::PromotionHidesTheLatest)) {
            claims.is_catching_up = true;
            claims.foreseen =
                ahead.iter().flat_map(Manifests::keys).filter(|id| !claims.wants.contains(id)).cloned().collect();
            let is_as_now = |id, spec| render.manifests.as_ref().is_some_and(|now| now.get(id) == Some(spec));
            let children = ahead.iter().flatten().filter(|(id, spec)| id.is_resource() && !is_as_now(*id, *spec));
            claims.later = children.map(|(id, _)| LaterChild { id: id.clone(), namespace: None }).collect();
            if self.fault == Some(Fault::LaterChildrenWantNothing) {
                claims.later.clear();
            }
            claims.unrendered = if ahead.is_some() { Unrendered::Nothing } else { Unrendered::Anything };
        }
        claims.retired = inventory.keys().filter(|id| !claims.wants.contains(id)).cloned().collect();
        if self.fault == Some(Fault::DroppedChildKeepsItsClaims) {
            claims.drops.clear();
        }
        claims
    }

    fn publish(&mut self, id: &ObjectId, claims: Claims, revision: usize) {
        let Resource { uid, generation, .. } = self.resources[id];
        let basis = Basis::Artifact(revision.to_string());
        self.snapshot
            .publish(id, Arc::new(Published { uid: uid.to_string(), generation, basis, place: HOME.into(), claims }));
    }

    /// The second half. It is killed after `writes` writes.
    pub fn act(&mut self, id: &ObjectId, writes: usize) -> Outcome {
        let (Some(render), Some(resource)) = (self.renders.remove(id), self.resources.get(id)) else { return Ok(()) };
        // The fence.
        if (render.uid, render.generation) != (resource.uid, resource.generation) {
            return Ok(());
        }
        let (mut status, is_deleted) = (Status::default(), resource.is_deleted);
        let revision = render.earlier.unwrap_or(render.revision);
        if let Some(promotion) = self.promotion.as_mut().filter(|it| it.production == *id && render.manifests.is_some())
        {
            promotion.note_production(revision)?;
        }
        if is_deleted {
            if self.snapshot.dependents(id).is_empty() && self.prune(id, &Manifests::new(), &mut status)? {
                self.release(id);
                return Ok(());
            }
        } else if let Some(manifests) = render.manifests.as_ref().filter(|_| self.may_apply(id, &render, &mut status))
            && self.write(id, manifests, writes)
        {
            status.applied = Some(revision);
            if let Some(promotion) = self.promotion.as_mut().filter(|promotion| promotion.stage == *id) {
                promotion.note_stage(revision, manifests);
            }
            status.is_ready = self.prune(id, manifests, &mut status)?;
            let resource = self.resource(id);
            if status.is_ready && resource.inventory.len() == manifests.len() {
                resource.synced = Some(resource.spec.clone());
            }
        }
        self.resource(id).status = status;
        self.admit(id);
        self.publish(id, self.claims(id, &render), render.revision);
        Ok(())
    }

    fn may_apply(&self, id: &ObjectId, render: &Render, status: &mut Status) -> bool {
        let is_met = |dependency: &ObjectId| {
            let Some(Resource { status, .. }) = self.resources.get(dependency) else { return false };
            let is_apart = self.source_of(id).is_none() || self.source_of(id) != self.source_of(dependency);
            status.applied.is_some_and(|applied| is_apart || applied == render.revision)
                && (status.is_ready || self.fault != Some(Fault::PruneHoldsUpDependents))
        };
        let basis = Basis::Artifact(render.revision.to_string());
        status.waiting_for = match self.snapshot.parent_wait(id, &basis) {
            Some(ParentWait::NotRendered(parent) | ParentWait::Unapplied { parent, .. }) => {
                vec![WaitingFor::new(Why::Parent, &parent)]
            }
            None => {
                let unmet = self.resources[id].spec.depends_on.iter().filter(|dependency| !is_met(dependency));
                unmet.map(|dependency| WaitingFor::new(Why::Dependency, dependency)).collect()
            }
        };
        status.waiting_for.is_empty()
    }

    /// Returns whether all is written.
    fn write(&mut self, id: &ObjectId, manifests: &Manifests, mut writes: usize) -> bool {
        let inventory = self.resources[id].inventory.clone();
        if self.fault == Some(Fault::WholePlanWaits) {
            let fates = self.fates(id, &self.retired(id, manifests));
            if fates.iter().any(|fate| matches!(fate, Fate::Wait(Doubt::NotRendered(_)))) {
                return false;
            }
        }
        let mut is_complete = true;
        for (object, spec) in manifests {
            let labelled = self.live.get(object).cloned().flatten();
            let claimant = self.snapshot.owner(id, HOME, object, None).filter(|_| !inventory.contains_key(object));
            let owner = labelled.as_ref().and_then(|labelled| self.snapshot.owner(id, HOME, object, Some(labelled)));
            let is_taken = [claimant, owner].into_iter().flatten().any(|owner| !matches!(owner, Owner::Yields(_)));
            let is_going = self.resources.get(object).is_some_and(|child| child.is_deleted);
            if labelled.as_ref() == Some(id) && inventory.get(object) == Some(spec) && !is_going {
                continue;
            }
            if is_taken || is_going || writes == 0 {
                is_complete = false;
                continue;
            }
            writes -= 1;
            if self.fault != Some(Fault::SpecThatReturnsIsNotNew) {
                let Resource { synced, spec, .. } = self.resource(id);
                synced.take_if(|synced| synced != spec);
            }
            self.resource(id).inventory.insert(object.clone(), spec.clone());
            match spec {
                Some(spec) => self.write_resource(object, spec, Some(id)),
                None => drop(self.live.insert(object.clone(), Some(id.clone()))),
            }
        }
        is_complete
    }

    fn retired(&self, id: &ObjectId, manifests: &Manifests) -> Vec<Candidate> {
        let retired = self.resources[id].inventory.keys().filter(|object| !manifests.contains_key(object));
        let owned = retired.filter(|object| self.live.get(object) == Some(&Some(id.clone())));
        owned.map(|object| Candidate { id: object.clone(), defines: None }).collect()
    }

    fn fates(&self, id: &ObjectId, candidates: &[Candidate]) -> Vec<Fate> {
        let prune = Prune { owner: id, place: HOME, candidates, kept: &[], awaits_own_children: false };
        if candidates.is_empty() {
            Vec::new()
        } else if self.fault == Some(Fault::OwnContentsDoNotCount) {
            self.distorted(|other, claims| {
                claims.wants = if other == id { Arc::default() } else { claims.wants.clone() }
            })
            .fates(&prune)
        } else {
            self.snapshot.fates(&prune)
        }
    }

    fn distorted(&self, distort: impl Fn(&ObjectId, &mut Claims)) -> Snapshot {
        let mut snapshot = self.snapshot.clone();
        for id in self.resources.keys() {
            if let Some(mut published) = self.snapshot.published(id).map(|published| Published::clone(published)) {
                distort(id, &mut published.claims);
                snapshot.publish(id, Arc::new(published));
            }
        }
        snapshot
    }

    /// Returns whether nothing is left to delete. As in the daemon, children go first and Namespaces last.
    fn prune(&mut self, id: &ObjectId, manifests: &Manifests, status: &mut Status) -> Result<bool, String> {
        let mut candidates = self.retired(id, manifests);
        let owned: HashSet<_> = candidates.iter().map(|candidate| candidate.id.clone()).collect();
        self.resource(id).inventory.retain(|object, _| manifests.contains_key(object) || owned.contains(object));
        let is_going = |id: &ObjectId| self.resources.get(id).is_some_and(|child| child.is_deleted);
        let mut has_children_going = candidates.extract_if(.., |candidate| is_going(&candidate.id)).count() > 0;
        candidates.sort_by_key(|candidate| (!candidate.id.is_resource(), candidate.id.is_namespace()));
        let (fates, mut is_done) = (self.fates(id, &candidates), !has_children_going);
        if self.resources[id].is_deleted && fates.iter().any(|fate| matches!(fate, Fate::Wait(_))) {
            return Ok(false);
        }
        for (Candidate { id: object, .. }, fate) in candidates.iter().zip(&fates) {
            if *fate == Fate::Delete && object.is_resource() && !self.resources[id].is_deleted {
                self.check_guard(id, object)?;
            }
        }
        for (candidate, fate) in candidates.iter().zip(fates) {
            match fate {
                Fate::Delete if candidate.id.is_resource() || !has_children_going => {
                    has_children_going |= candidate.id.is_resource();
                    is_done &= !has_children_going;
                    self.delete(id, candidate)?;
                }
                Fate::DeleteAfter(other) => {
                    status.waiting_for.push(WaitingFor::new(Why::Contents, &other));
                    is_done = false;
                }
                Fate::Delete | Fate::Wait(_) => is_done = false,
                Fate::HandOver(_) if !self.resources[id].is_deleted => {}
                Fate::HandOver(heir) if self.snapshot.awaits_heir(id, &heir) => {
                    is_done &= self.fault == Some(Fault::TeardownLetsGoAtOnce);
                }
                Fate::HandOver(_) => _ = self.left.insert(candidate.id.clone()),
                Fate::Stay(_) => {
                    self.resource(id).inventory.remove(&candidate.id);
                    self.left.insert(candidate.id.clone());
                }
            }
        }
        Ok(is_done)
    }

    fn delete(&mut self, by: &ObjectId, candidate: &Candidate) -> Outcome {
        let going: Vec<_> =
            self.live.keys().filter(|id| **id == candidate.id || candidate.contains(id)).cloned().collect();
        if let Some(lost) = going.iter().find(|id| self.meant.contains_key(id)) {
            return Err(format!(
                "{by} deleted {}, and so {lost}, which Git declares:\n{}",
                candidate.id,
                self.describe()
            ));
        }
        if candidate.id.is_resource() {
            self.delete_resource(&candidate.id);
        } else {
            self.live.retain(|id, _| !going.contains(id));
            self.resource(by).inventory.remove(&candidate.id);
        }
        Ok(())
    }

    /// A person must be asked before a child is deleted whose own volume is no longer declared.
    fn check_guard(&self, parent: &ObjectId, child: &ObjectId) -> Outcome {
        let loss = if self.fault == Some(Fault::LeavingRescues) {
            self.distorted(|_, claims| claims.drops.clear()).loss(child)
        } else {
            self.snapshot.loss(child)
        };
        let Some(commit) = self.source_of(parent).map(|source| &self.fetched[source]) else { return Ok(()) };
        let mut volumes = self
            .live
            .iter()
            .filter(|(id, owner)| id.contains_data() && !id.is_namespace() && owner.as_ref() == Some(child));
        // Production may still be at a revision that declares it, and then has its own guard.
        let is_still_wanted = |id: &ObjectId| self.promotion.is_some() && self.snapshot.is_wanted(child, HOME, id);
        let is_lost = |id: &ObjectId| !commit.declared.contains(id) && !is_still_wanted(id);
        match volumes.find(|(id, _)| loss.is_none() && is_lost(id)) {
            Some((volume, _)) => {
                Err(format!("{parent} deleted {child}, and so {volume}, past the guard:\n{}", self.describe()))
            }
            None => Ok(()),
        }
    }
}
