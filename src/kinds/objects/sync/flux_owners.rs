//! Objects that one of Flux's resources has applied. They stay that resource's until it is handed over or gone.

use std::collections::BTreeSet;

use serde_json::json;

use super::inventory::Standing;
use super::work::Step;
use super::{Cause, Desired, DesiredSet, Fault, Inventory, Session, Work};
use crate::api::ObjectId;
use crate::api::names::label;
use crate::api::peers::{counterpart, flux_owners};
use crate::cluster::{ApiError, owner_of, text};
use crate::plan::{Action, Change, Guard};
use crate::render::Manifest;

/// Whether a field only says who manages an object.
fn is_bookkeeping(path: &str) -> bool {
    let tools = [
        "moorline.dev/",
        "meta.helm.sh/",
        "kustomize.toolkit.fluxcd.io/checksum",
        "kubectl.kubernetes.io/last-applied",
    ];
    path.starts_with("metadata.labels")
        || path.starts_with("metadata.annotations") && tools.iter().any(|tool| path.contains(tool))
}

fn is_more_than_take_over(change: &Change) -> bool {
    !change.object.is_resource()
        && (change.action != Action::Update || !change.fields.iter().all(|field| is_bookkeeping(&field.path)))
}

/// Flux's labels alone do not say so: a manifest may have them, or keep them.
fn changes_hands(step: &Step, change: &Change) -> bool {
    let names_owner = |path: &str| path.contains(label::OWNER_NAME) || path.contains("toolkit.fluxcd.io/name");
    !step.flux_owners().is_empty()
        && (change.action == Action::Delete || change.fields.iter().any(|field| names_owner(&field.path)))
}

impl Session<'_> {
    /// Has those objects compared again that Flux has applied since. Without drift detection, nothing else would look at them.
    pub async fn look_for_flux(&self, inventory: &mut Inventory) -> Result<(), ApiError> {
        for Desired { id, manifest } in inventory.last_applied().objects {
            let Some(route) = self.cluster.discovery.route_in_any_version(&manifest.api_version, &id.kind).await?
            else {
                continue;
            };
            let live = self.cluster.client.get(&route.object(&id.namespace, &id.name)).await?.unwrap_or_default();
            if counterpart(self.owner).is_some_and(|predecessor| flux_owners(&live).contains(&predecessor)) {
                inventory.set_standing(&id, Standing::Intended);
            }
        }
        Ok(())
    }

    /// Enters into the inventory those of `objects` that Flux's resource of the same name has applied, and that Git no
    /// longer has. Returns whether there were any.
    pub async fn inherit(
        &self,
        objects: &[(ObjectId, String)],
        set: &DesiredSet,
        inventory: &mut Inventory,
    ) -> Result<bool, ApiError> {
        let (mut has_any, predecessor) = (false, counterpart(self.owner));
        for (id, api_version) in objects {
            // Deleting one of Flux's resources would have Flux delete all that it has applied.
            if set.ids.contains(id)
                || inventory.manifest(id).is_some()
                || id.group.ends_with("fluxcd.io")
                || counterpart(id).is_some()
            {
                continue;
            }
            let Some(route) = self.cluster.discovery.route_in_any_version(api_version, &id.kind).await? else {
                continue;
            };
            let id = id.in_namespace(if route.namespaced { &id.namespace } else { "" });
            let Some(live) = self.cluster.client.get(&route.object(&id.namespace, &id.name)).await? else { continue };
            let is_predecessors =
                predecessor.as_ref().is_some_and(|predecessor| flux_owners(&live).contains(predecessor));
            let is_part_of_flux = live["metadata"]["labels"]["app.kubernetes.io/part-of"] == "flux";
            if is_predecessors
                && !is_part_of_flux
                && owner_of(&live).is_none()
                && !set.ids.contains(&id)
                && inventory.manifest(&id).is_none()
            {
                let bare = json!({"apiVersion": api_version, "kind": id.kind, "metadata": {"name": id.name}});
                let json = serde_json::value::to_raw_value(&bare).unwrap_or_default().into();
                inventory
                    .inherit(Manifest::stored(id, api_version.clone(), json, Vec::new()), text(&live, "/metadata/uid"));
                has_any = true;
            }
        }
        Ok(has_any)
    }
}

impl Step {
    fn flux_owners(&self) -> &[ObjectId] {
        match self {
            Self::Write(_, write) => write.live.as_ref().map_or(&[], |live| &live.flux_owners),
            Self::Delete(removal) => &removal.flux_owners,
        }
    }
}

impl Work {
    fn taken_from_flux(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().zip(&self.changes).filter(|(step, change)| changes_hands(step, change)).map(|(step, _)| step)
    }

    /// `None` unless it takes objects over from Flux. Otherwise, its changes beyond labels and managers.
    pub fn beyond_take_over(&self) -> Option<Vec<&Change>> {
        self.taken_from_flux().next()?;
        Some(self.changes.iter().filter(|change| is_more_than_take_over(change)).collect())
    }

    /// Whether Flux's resource of the same name has written to objects that `owner` had taken over before.
    pub fn takes_back(&self, owner: &ObjectId) -> bool {
        let predecessor = counterpart(owner);
        self.taken_from_flux().any(|step| {
            let was_ours = matches!(step, Step::Write(_, write) if write.live.as_ref().is_some_and(|live| live.owner.as_ref() == Some(owner)));
            was_ours && predecessor.as_ref().is_some_and(|predecessor| step.flux_owners().contains(predecessor))
        })
    }

    /// The same, as lines that name only the fields which matter.
    pub fn take_over_headlines(&self) -> Option<Vec<String>> {
        let headline = |change: &Change| {
            let fields = change.fields.iter().filter(|field| !is_bookkeeping(&field.path)).cloned().collect();
            Change { fields, ..change.without_values() }.headline()
        };
        Some(self.beyond_take_over()?.into_iter().map(headline).collect())
    }

    /// For a repair. What Flux has applied since is no drift, and may be newer than what moorline has.
    pub fn leave_what_flux_has_taken(&mut self) {
        let all = std::mem::take(&mut self.steps).into_iter().zip(std::mem::take(&mut self.changes));
        (self.steps, self.changes) = all.filter(|(step, change)| !changes_hands(step, change)).unzip();
    }

    /// Whatever moorline does otherwise than Flux shows here first, so a take-over that changes anything waits as a whole.
    pub fn guard_take_over(&mut self) {
        if self.beyond_take_over().is_none_or(|changes| changes.is_empty()) {
            return;
        }
        for change in self.changes.iter_mut().filter(|change| !change.object.is_resource()) {
            let guard = if is_more_than_take_over(change) { Guard::DiffersFromFlux } else { Guard::Related };
            change.guard = change.guard.filter(|own| *own != Guard::Related).or(Some(guard));
        }
    }

    pub fn flux_owners(&self) -> BTreeSet<ObjectId> {
        self.steps.iter().flat_map(Step::flux_owners).cloned().collect()
    }

    /// Takes out the changes to what these keep. A write that is taken out fails the apply once the rest is done, so nothing is
    /// pruned beside it. A `predecessor` keeps all but moorline's own resources, also what it has yet to make. Returns one
    /// fault for each Flux resource that is in the way.
    pub fn yield_to(&mut self, active: &[ObjectId], predecessor: Option<ObjectId>) -> Vec<Fault> {
        let flux_owner = |step: &Step, change: &Change| {
            let named = step.flux_owners().iter().find(|flux_owner| active.contains(flux_owner));
            predecessor.as_ref().filter(|_| !change.object.is_resource()).or(named).cloned()
        };
        let blocks = |step: &Step| matches!(step, Step::Write(..)) || predecessor.is_some();
        let is_blocked = self
            .steps
            .iter()
            .zip(&self.changes)
            .any(|(step, change)| blocks(step) && flux_owner(step, change).is_some());
        let (mut faults, mut told) = (Vec::new(), BTreeSet::new());
        for (step, change) in std::mem::take(&mut self.steps).into_iter().zip(std::mem::take(&mut self.changes)) {
            match (flux_owner(&step, &change), &step) {
                (Some(flux_owner), _) if blocks(&step) => {
                    let is_new = told.insert(flux_owner.clone());
                    faults.extend(
                        is_new.then(|| Fault::new(&change.object, None, Cause::Kept(flux_owner), &self.masker)),
                    );
                }
                (Some(_), _) => self.kept.push(change.object),
                (None, Step::Delete(_)) if is_blocked => {}
                (None, _) => {
                    self.steps.push(step);
                    self.changes.push(change);
                }
            }
        }
        self.unavailable.extend_from_slice(&faults);
        faults
    }
}
