//! Decides what becomes of objects that left the source, and deletes them in order.

use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::flux_owners::{counterpart, flux_owners};
use super::inventory::{Entry, Standing};
use super::order::{Wave, wave};
use super::payload::is_observe_only;
use super::planner::{Failures, Step};
use super::{Applied, Cause, DesiredSet, Effects, Error, Fault, Goal, Inventory, Rival, Session, Work, replicas};
use crate::api::names::{GROUP, HOME_NAMESPACE, annotation};
use crate::api::{ObjectId, peers};
use crate::cluster::{ApiError, concurrently, is_spared, owner_of, text};
use crate::gate::guard;
use crate::plan::{Action, Change};

pub struct Removal {
    pub id: ObjectId,
    pub observe_only: bool,
    pub flux_owners: Vec<ObjectId>,
    path: String,
    uid: String,
    /// For a CRD, the group and kind that go with it.
    defines: Option<(String, String)>,
}

impl Removal {
    pub fn change(&self) -> Change {
        let digest = Sha256::digest(json!([self.id, Action::Delete, self.uid]).to_string()).into();
        let object = self.id.clone();
        Change { object, action: Action::Delete, drift: false, guard: None, note: None, fields: Vec::new(), digest }
    }

    fn takes_along(&self, other: &ObjectId) -> bool {
        self.id.is_namespace() && other.namespace == self.id.name
            || self.defines.as_ref().is_some_and(|(group, kind)| other.is(group, kind))
    }
}

enum Fate {
    /// Gone, or no longer ours.
    Forget,
    Keep,
    /// Another resource wants it. It stays recorded until that one has taken it, so that it cannot be orphaned.
    HandOver,
    Terminating,
    Delete(Removal),
}

impl Inventory {
    /// What a teardown would delete that holds data or contents, that the guard holds, or that may have more of those to tear down.
    pub fn stakes(&self) -> impl Iterator<Item = &ObjectId> {
        let weighty =
            self.entries.iter().filter(|(id, entry)| guard::contains_data(id) || id.is_resource() || entry.held);
        weighty
            .filter(|(_, entry)| {
                !["moorline.dev/", peers::KUSTOMIZE, annotation::HELM_RESOURCE_POLICY]
                    .iter()
                    .any(|key| entry.manifest.mentions(key))
                    || !is_spared(&entry.manifest.value())
            })
            .map(|(id, _)| id)
    }
}

impl Session<'_> {
    /// Without these, the resource could not finish its work or be repaired from Git.
    fn is_foundation(&self, id: &ObjectId) -> bool {
        let mut own = [self.owner].into_iter().chain(self.source);
        own.any(|own| id == own || id.is_namespace() && id.name == own.namespace)
            || id.is_namespace() && id.name == HOME_NAMESPACE
            || id.is_crd() && id.name.split_once('.').is_some_and(|(_, group)| group == GROUP)
    }

    pub(super) async fn plan_removals(
        &self,
        goal: Goal,
        set: &DesiredSet,
        inventory: &mut Inventory,
        work: &mut Work,
        failures: &mut Failures,
    ) {
        let retired = inventory.entries.iter().filter(|(id, _)| !set.ids.contains(id));
        let fates = concurrently(&self.cluster.client, retired.collect::<Vec<_>>(), |(id, entry)| async move {
            // Deleted, Flux's HelmRelease would uninstall what its counterpart has taken over, and the other way round.
            let has_heir = counterpart(id).is_some_and(|heir| set.ids.contains(&heir));
            let fate = if has_heir { Ok(Fate::Keep) } else { self.fate(goal, id, entry).await };
            (id.clone(), fate.map_err(|error| self.api_failure(&entry.manifest.api_version, error)))
        });
        for (id, fate) in fates.await {
            inventory.set_standing(&id, Standing::Retired);
            match fate {
                Ok(Fate::Forget) => self.forget(inventory, &id),
                Ok(Fate::Keep) => work.kept.push(id),
                Ok(Fate::HandOver) => {}
                Ok(Fate::Terminating) => work.terminating.push(id),
                Ok(Fate::Delete(removal)) => work.steps.push(Step::Delete(removal)),
                Err(cause) => failures.push((id, None, cause)),
            }
        }
    }

    async fn fate(&self, goal: Goal, id: &ObjectId, entry: &Entry) -> Result<Fate, ApiError> {
        let deletes = goal == Goal::Teardown || self.options.prune;
        if !deletes || self.is_foundation(id) || is_spared(&entry.manifest.value()) {
            return Ok(Fate::Keep);
        }
        let (discovery, api_version) = (&self.cluster.discovery, &entry.manifest.api_version);
        let Some(route) = discovery.route_in_any_version(api_version, &id.kind).await? else { return Ok(Fate::Forget) };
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
        let Some(live) = live else { return Ok(Fate::Forget) };
        let uid = text(&live, "/metadata/uid").to_owned();
        let has_become_hook = live["metadata"]["annotations"][annotation::HOOK_RUN].is_string();
        let ours =
            owner_of(&live).map_or(entry.uid.as_ref() == Some(&uid) && !has_become_hook, |owner| owner == *self.owner);
        Ok(if !ours {
            Fate::Forget
        } else if is_spared(&live) {
            Fate::Keep
        } else if !live["metadata"]["deletionTimestamp"].is_null() {
            Fate::Terminating
        } else if matches!(self.neighbours.rival(id, None), Some(Rival::Claims(_) | Rival::Leaving(_)))
            || self.neighbours.might_claim(id)
        {
            Fate::HandOver
        } else {
            let defines =
                id.is_crd().then(|| (text(&live, "/spec/group").into(), text(&live, "/spec/names/kind").into()));
            Fate::Delete(Removal {
                id: id.clone(),
                observe_only: is_observe_only(&live),
                flux_owners: flux_owners(&live),
                path,
                uid,
                defines,
            })
        })
    }

    pub(super) fn forget(&self, inventory: &mut Inventory, id: &ObjectId) {
        replicas::release_target(inventory, id);
        inventory.forget(id);
        self.cluster.watches.forget(id);
    }

    pub(super) async fn prune(
        &self,
        removals: Vec<&Removal>,
        work: &Work,
        inventory: &mut Inventory,
        effects: &mut Effects<'_>,
    ) -> Result<Applied, Error> {
        if let Some(resource) = removals.first().and_then(|_| self.neighbours.prune_blocker()) {
            return Ok(Applied::Waiting(format!("pruning waits for {resource}, which may claim the objects")));
        }
        let mut waves: BTreeMap<Wave, (Vec<&Removal>, Vec<ObjectId>)> = BTreeMap::new();
        for removal in removals {
            waves.entry(wave(&removal.id)).or_default().0.push(removal);
        }
        for id in &work.terminating {
            waves.entry(wave(id)).or_default().1.push(id.clone());
        }
        for (mut removals, mut going) in waves.into_values() {
            // A resource that this very plan declared may have claimed something since.
            removals.retain(|removal| {
                self.neighbours.rival(&removal.id, None).is_none() && !self.neighbours.might_claim(&removal.id)
            });
            for shelter in removals.extract_if(.., |removal| self.shelters(removal, work)) {
                self.forget(inventory, &shelter.id);
                effects.spared.push(shelter.id.clone());
            }
            let results = concurrently(&self.cluster.client, removals, |removal| async move {
                (removal, self.applier().delete(&removal.path, json!({"uid": removal.uid})).await)
            });
            let mut faults = Vec::new();
            for (removal, result) in results.await {
                effects.made.extend(result.is_ok().then(|| removal.id.clone()));
                match result {
                    Ok(true) => self.forget(inventory, &removal.id),
                    Ok(false) => going.push(removal.id.clone()),
                    Err(error) => faults.push(Fault::new(&removal.id, None, Cause::Api(error), &work.masker)),
                }
            }
            if !faults.is_empty() {
                faults.sort_by(|a, b| a.object.cmp(&b.object));
                return Err(Error::Pruning(faults));
            }
            if !going.is_empty() {
                return Ok(Applied::waiting_for_deletion(going));
            }
        }
        Ok(Applied::Done)
    }

    /// Whether deleting a Namespace or CRD would take along an object that must stay.
    fn shelters(&self, removal: &Removal, work: &Work) -> bool {
        (removal.id.is_namespace() || removal.id.is_crd())
            && (work.kept.iter().any(|id| removal.takes_along(id))
                || self.neighbours.claim_any(&|id| removal.takes_along(id)))
    }
}
