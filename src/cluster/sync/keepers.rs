//! Objects that one of Flux's resources has applied. That resource is their *keeper* until it is suspended or gone.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Cause, Fault, Work, planner::Step};
use crate::{
    api::peers::{self, peer, peer_named},
    plan::{Change, ObjectId},
};

/// Those that its labels name.
pub fn keepers(live: &Value) -> Vec<ObjectId> {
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
    fn keepers(&self) -> &[ObjectId] {
        match self {
            Self::Write(_, write) => write.live.as_ref().map_or(&[], |live| &live.keepers),
            Self::Delete(removal) => &removal.keepers,
        }
    }
}

impl Work {
    pub fn keepers(&self) -> BTreeSet<ObjectId> {
        self.steps.iter().flat_map(Step::keepers).cloned().collect()
    }

    /// Takes out the changes to what these keep. A write that is taken out fails the apply once the rest is done, so nothing is
    /// pruned beside it. A `predecessor` keeps all but moorline's own resources, also what it has yet to make. Returns one
    /// fault for each keeper that is in the way.
    pub fn yield_to(&mut self, active: &[ObjectId], predecessor: Option<ObjectId>) -> Vec<Fault> {
        let keeper = |step: &Step, change: &Change| {
            let named = step.keepers().iter().find(|keeper| active.contains(keeper));
            predecessor.as_ref().filter(|_| !change.object.is_resource()).or(named).cloned()
        };
        let blocks = |step: &Step| matches!(step, Step::Write(..)) || predecessor.is_some();
        let is_blocked =
            self.steps.iter().zip(&self.changes).any(|(step, change)| blocks(step) && keeper(step, change).is_some());
        let (mut faults, mut told) = (Vec::new(), BTreeSet::new());
        for (step, change) in std::mem::take(&mut self.steps).into_iter().zip(std::mem::take(&mut self.changes)) {
            match (keeper(&step, &change), &step) {
                (Some(keeper), _) if blocks(&step) => {
                    let is_news = told.insert(keeper.clone());
                    faults.extend(is_news.then(|| Fault::new(&change.object, None, Cause::Kept(keeper), &self.masker)));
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
