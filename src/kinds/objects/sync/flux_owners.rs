//! Objects that one of Flux's resources has applied. That resource is their *flux_owner* until it is suspended or gone.

use std::collections::BTreeSet;

use serde_json::Value;

use super::planner::Step;
use super::{Cause, Fault, Work};
use crate::api::ObjectId;
use crate::api::peers::{self, peer, peer_named};
use crate::plan::Change;

/// Those that its labels name.
pub fn flux_owners(live: &Value) -> Vec<ObjectId> {
    let named = |kind: &peers::Peer| {
        let [namespace, name] = kind.owner_labels().map(|label| live["metadata"]["labels"][label].as_str());
        Some(ObjectId::new(kind.group, kind.kind, namespace?, name?))
    };
    [&peers::KUSTOMIZATION, &peers::HELM_RELEASE].into_iter().filter_map(named).collect()
}

/// The moorline resource that takes the place of a peer's, or the other way round.
pub fn counterpart(id: &ObjectId) -> Option<ObjectId> {
    match id.is_resource() {
        true => Some(ObjectId::new(peer_named(&id.kind)?.group, &id.kind, &id.namespace, &id.name)),
        false => Some(ObjectId::resource(peer(&id.group, &id.kind)?.counterpart.kind, &id.namespace, &id.name)),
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
    pub fn flux_owners(&self) -> BTreeSet<ObjectId> {
        self.steps.iter().flat_map(Step::flux_owners).cloned().collect()
    }

    /// Takes out the changes to what these keep. A write that is taken out fails the apply once the rest is done, so nothing is
    /// pruned beside it. A `predecessor` keeps all but moorline's own resources, also what it has yet to make. Returns one
    /// fault for each flux_owner that is in the way.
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
                    let is_news = told.insert(flux_owner.clone());
                    faults.extend(
                        is_news.then(|| Fault::new(&change.object, None, Cause::Kept(flux_owner), &self.masker)),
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
