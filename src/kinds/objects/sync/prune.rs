//! Decides what becomes of objects that left the source, and deletes them in order.

use std::collections::BTreeMap;

use serde_json::json;

use super::contents::Contents;
use super::inventory::{Entry, Standing};
use super::order::{Wave, wave};
use super::payload::is_observe_only;
use super::work::{Failures, Removal, Shelter, Step};
use super::{Applied, Cause, DesiredSet, Effects, Error, Fault, Goal, Inventory, Session, Work, replicas};
use crate::api::ObjectId;
use crate::api::names::{GROUP, HOME_NAMESPACE, annotation};
use crate::api::peers::{self, counterpart, flux_owners};
use crate::cluster::{ApiError, Patch, concurrently, is_spared, owner_of, text};
use crate::gate::data;
use crate::ownership::{Candidate, Fate, Prune};
use crate::plan::{Change, Guard, Timing};
use crate::render::Manifest;

/// What the live state says of a retired object.
enum Retired {
    /// Gone, or no longer ours.
    Forget,
    Keep,
    Terminating,
    Deletable(Box<Removal>),
}

impl Inventory {
    /// Whether the object's manifest lets it be deleted.
    pub fn is_deletable(&self, id: &ObjectId) -> bool {
        let Some(manifest) = self.manifest(id) else { return false };
        let marks = ["moorline.dev/", peers::KUSTOMIZE, annotation::HELM_RESOURCE_POLICY];
        !marks.iter().any(|key| manifest.mentions(key)) || !is_spared(&manifest.value())
    }

    /// Whether the guard would hold its delete.
    pub fn is_precious(&self, id: &ObjectId) -> bool {
        let takes_volumes = |manifest: &Manifest| {
            manifest.mentions("whenDeleted") && data::deletes_volumes(id, &manifest.value(), "whenDeleted")
        };
        id.contains_data() || self.entries.get(id).is_some_and(|entry| entry.held || takes_volumes(&entry.manifest))
    }
}

/// Without these, a resource could not finish its work or be repaired from Git.
pub fn is_foundation(id: &ObjectId, owner: &ObjectId, source: Option<&ObjectId>) -> bool {
    let mut own = [owner].into_iter().chain(source);
    own.any(|own| id == own || id.is_namespace() && id.name == own.namespace)
        || id.is_namespace() && id.name == HOME_NAMESPACE
        || id.is_crd() && id.name.split_once('.').is_some_and(|(_, group)| group == GROUP)
}

impl Session<'_> {
    pub(super) async fn plan_removals(
        &self,
        goal: Goal,
        set: &DesiredSet,
        inventory: &mut Inventory,
        work: &mut Work,
        failures: &mut Failures,
    ) {
        let retired = inventory.entries.iter().filter(|(id, _)| !set.ids.contains(id));
        let known = &*inventory;
        let findings = concurrently(&self.cluster.client, retired.collect::<Vec<_>>(), |(id, entry)| async move {
            // Deleted, Flux's HelmRelease would uninstall what its counterpart has taken over, and the other way round.
            let has_heir = counterpart(id).is_some_and(|heir| set.ids.contains(&heir));
            let found = if has_heir { Ok(Retired::Keep) } else { self.read_retired(goal, id, entry, known).await };
            (id.clone(), found.map_err(|error| self.api_failure(&entry.manifest.api_version, error)))
        });
        let mut removals = Vec::new();
        for (id, found) in findings.await {
            inventory.set_standing(&id, Standing::Retired);
            match found {
                Ok(Retired::Forget) => self.forget(inventory, &id),
                Ok(Retired::Keep) => work.kept.push(id),
                Ok(Retired::Terminating) => work.terminating.push(id),
                Ok(Retired::Deletable(removal)) => removals.push(*removal),
                Err(cause) => failures.push((id, None, cause)),
            }
        }

        let fates = self.fates(removals.iter(), &work.kept, self.options.awaits_own_children);
        for (mut removal, fate) in removals.into_iter().zip(fates) {
            let id = removal.id().clone();
            removal.timing = match removal.contents.spared.clone().map_or(fate, Fate::Stay) {
                Fate::Delete => Timing::Now,
                Fate::DeleteAfter(occupant) => {
                    work.waits.occupants.insert(occupant, id);
                    Timing::Later
                }
                Fate::Wait(doubt) => {
                    work.waits.doubts.insert(doubt);
                    Timing::InDoubt
                }
                Fate::HandOver(heir) => {
                    if goal != Goal::Teardown || self.neighbours.ownership().awaits_heir(self.owner, &heir) {
                        work.waits.heirs.insert(heir);
                    }
                    continue;
                }
                Fate::Stay(of) => {
                    work.kept.push(id.clone());
                    work.shelters.push(Shelter { id, of });
                    continue;
                }
            };
            work.steps.push(Step::Delete(Box::new(removal)));
        }
    }

    fn fates<'a>(
        &self,
        removals: impl Iterator<Item = &'a Removal>,
        kept: &[ObjectId],
        awaits_own_children: bool,
    ) -> Vec<Fate> {
        let candidates: Vec<_> = removals.map(|removal| removal.candidate.clone()).collect();
        if candidates.is_empty() {
            return Vec::new();
        }
        let prune =
            Prune { owner: self.owner, place: &self.cluster.place, candidates: &candidates, kept, awaits_own_children };
        self.neighbours.ownership().fates(&prune)
    }

    async fn read_retired(
        &self,
        goal: Goal,
        id: &ObjectId,
        entry: &Entry,
        inventory: &Inventory,
    ) -> Result<Retired, ApiError> {
        let deletes = goal == Goal::Teardown || self.options.prune;
        if !deletes || is_foundation(id, self.owner, self.source) || !inventory.is_deletable(id) {
            return Ok(Retired::Keep);
        }
        let (discovery, api_version) = (&self.cluster.discovery, &entry.manifest.api_version);
        let Some(route) = discovery.route_in_any_version(api_version, &id.kind).await? else {
            return Ok(Retired::Forget);
        };
        self.cluster.watches.ensure(&route).await;
        let path = route.object(&id.namespace, &id.name);
        let live = match self.cluster.client.get(&path).await {
            // The route may date from before its CRD was deleted.
            Err(error) if error.code() == Some(404) => {
                discovery.forget(&route.api_version);
                discovery.route_in_any_version(api_version, &id.kind).await?.map_or(Ok(None), |_| Err(error))?
            }
            live => live?,
        };
        let Some(live) = live else { return Ok(Retired::Forget) };
        let uid = text(&live, "/metadata/uid").to_owned();
        let has_become_hook = live["metadata"]["annotations"][annotation::HOOK_RUN].is_string();
        let ours =
            owner_of(&live).map_or(entry.uid.as_ref() == Some(&uid) && !has_become_hook, |owner| owner == *self.owner);
        if !ours {
            return Ok(Retired::Forget);
        }
        if is_spared(&live) {
            return Ok(Retired::Keep);
        }
        if !live["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Retired::Terminating);
        }
        let candidate =
            Candidate { id: id.clone(), defines: id.is_crd().then(|| text(&live, "/spec/names/kind").into()) };
        let contents = if candidate.is_container() {
            self.contents(&candidate, &live, inventory).await
        } else {
            Contents::default()
        };
        Ok(Retired::Deletable(Box::new(Removal {
            candidate,
            observe_only: is_observe_only(&live),
            flux_owners: flux_owners(&live),
            loses: data::lost_by_delete(id, &live, &entry.manifest.value()),
            timing: Timing::Now,
            contents,
            path,
            uid,
        })))
    }

    pub(super) fn forget(&self, inventory: &mut Inventory, id: &ObjectId) {
        replicas::release_target(inventory, id);
        inventory.forget(id);
        self.cluster.watches.forget(id);
    }

    /// Returns whether it is gone.
    async fn delete(&self, removal: &Removal, work: &Work) -> Result<bool, ApiError> {
        let is_guarded = |change: &Change| change.object == *removal.id() && change.guard == Some(Guard::HoldsData);
        // A guarded change is made only once it is approved. The child need not ask again.
        if removal.id().is_resource()
            && (self.options.is_approved_teardown
                || self.options.consented.contains(removal.id())
                || work.changes.iter().any(is_guarded))
            && let Some(approval) = self.neighbours.teardown_approval(&removal.uid)
        {
            let patch =
                json!({"metadata": {"uid": removal.uid, "annotations": {annotation::TEARDOWN_APPROVED: approval}}});
            self.cluster.client.patch(&removal.path, Patch::Merge, &patch).await?;
        }
        self.applier().delete(&removal.path, json!({"uid": removal.uid})).await
    }

    /// Deletes wave by wave, and stops at the first wave that is not gone at once.
    pub(super) async fn prune(
        &self,
        removals: Vec<&Removal>,
        work: &Work,
        inventory: &mut Inventory,
        effects: &mut Effects<'_>,
    ) -> Result<Applied, Error> {
        let mut waves: BTreeMap<Wave, Batch> = BTreeMap::new();
        for removal in removals {
            waves.entry(wave(removal.id())).or_default().removals.push(removal);
        }
        for id in &work.terminating {
            waves.entry(wave(id)).or_default().going.push(id.clone());
        }
        for Batch { removals, mut going } in waves.into_values() {
            // A child that this very plan applied, or a new revision, may have changed the answer.
            let fates = self.fates(removals.iter().copied(), &work.kept, false);
            if fates.iter().any(|fate| *fate != Fate::Delete) {
                return Ok(Applied::Partly("another resource may now want what was to be deleted; planning again"));
            }
            let results = concurrently(&self.cluster.client, removals, |removal| async move {
                (removal.id(), self.delete(removal, work).await)
            });
            let mut faults = Vec::new();
            for (id, result) in results.await {
                effects.made.extend(result.is_ok().then(|| id.clone()));
                match result {
                    Ok(true) => self.forget(inventory, id),
                    Ok(false) => going.push(id.clone()),
                    Err(error) => faults.push(Fault::new(id, None, Cause::Api(error), &work.masker)),
                }
            }
            if !faults.is_empty() {
                faults.sort_by(|a, b| a.object.cmp(&b.object));
                return Err(Error::Pruning(faults));
            }
            if !going.is_empty() {
                return Ok(Applied::Deleting(going));
            }
        }
        Ok(Applied::Done)
    }
}

/// The objects of one wave.
#[derive(Default)]
struct Batch<'a> {
    removals: Vec<&'a Removal>,
    /// They were deleted, and are still there.
    going: Vec<ObjectId>,
}
