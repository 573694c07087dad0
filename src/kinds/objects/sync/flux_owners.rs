//! Objects that one of Flux's resources has applied. They stay that resource's until it is suspended or gone.

use std::collections::BTreeSet;

use super::work::Step;
use super::{Cause, Fault, Work};
use crate::api::ObjectId;
use crate::plan::Change;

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
