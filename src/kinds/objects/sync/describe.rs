//! Turns the steps of a plan into the changes that people read and approve.

use super::work::Step;
use super::write::{Validation, Write};
use super::{Desired, Goal, Inventory, Session, Work, renames};
use crate::api::names::annotation;
use crate::api::{Approval, ObjectId};
use crate::cluster::text;
use crate::gate::guard;
use crate::ownership::{Extent, Loss, Owner};
use crate::plan::{Action, Change, Guard, MASK, Masker, Timing, child_path, truncate};
use sha2::{Digest, Sha256};
use std::collections::HashSet;

const LONGEST_WARNING: usize = 700;

impl Session<'_> {
    pub(super) fn describe(&self, goal: Goal, inventory: &mut Inventory, work: &mut Work) {
        work.steps.sort_by_cached_key(|step| match step {
            Step::Write(desired, write) => (write.action, desired.id.clone()),
            Step::Delete(removal) => (Action::Delete, removal.id().clone()),
        });
        let describe = |step: &mut Step| match step {
            Step::Write(desired, write) => self.describe_write(desired, write, inventory, &work.masker),
            Step::Delete(removal) => removal.change(),
        };
        work.changes = work.steps.iter_mut().map(describe).collect();
        renames::mark(work, inventory);
        if self.options.prune_guard && !self.options.is_approved_teardown {
            self.guard(goal, inventory, work);
        }
        // A resource that applies itself acts under its new spec, so nothing may overtake a held change to that.
        if work.changes.iter().any(|change| change.object == *self.owner && change.guard.is_some()) {
            work.changes.iter_mut().for_each(|change| change.guard = change.guard.or(Some(Guard::Related)));
        }
    }

    fn guard(&self, goal: Goal, inventory: &mut Inventory, work: &mut Work) {
        for (step, change) in work.steps.iter().zip(&mut work.changes) {
            let loses = match step {
                Step::Write(_, write) => &write.loses,
                Step::Delete(removal) => &removal.loses,
            };
            if loses.is_some() {
                change.guard = Some(Guard::HoldsData);
            } else if change.action.destroys()
                && change.object.is_resource()
                && let Some((guard, note)) = self.objection(&change.object)
            {
                // The approval is for the loss that was named.
                change.digest = Sha256::digest([change.digest.as_slice(), note.as_bytes()].concat()).into();
                (change.guard, change.note) = (Some(guard), Some(note));
            }
        }
        let deleted: HashSet<_> = work
            .changes
            .iter()
            .filter(|change| change.action == Action::Delete)
            .map(|change| change.object.clone())
            .collect();
        let counted = inventory.entries.iter().filter(|_| goal != Goal::Teardown && !deleted.is_empty());
        let owned = counted.filter(|(id, _)| !self.options.consented.contains(id)).map(|(id, entry)| {
            let is_child = id.is_resource() && self.cluster.is_home() && id != self.owner;
            let Extent { size, removed } =
                if is_child { self.neighbours.ownership().extent(id, deleted.contains(id)) } else { Extent::ONE };
            let is_left = work.kept.contains(id);
            (id, guard::Owned { is_newcomer: entry.newcomer, was_guarded: entry.held, is_left, size, removed })
        });
        guard::mark(&mut work.changes, &owned.collect());
        for change in &mut work.changes {
            let is_consented = change.action == Action::Delete && self.options.consented.contains(&change.object);
            change.guard.take_if(|guard| is_consented && *guard != Guard::LoosensGate);
            if change.guard == Some(Guard::MassPrune) && change.timing != Timing::InDoubt {
                inventory.keep_guarded(&change.object);
            }
        }
    }

    /// Why `child` must not be deleted with no one asked, and a note for the plan.
    fn objection(&self, child: &ObjectId) -> Option<(Guard, String)> {
        if !self.cluster.is_home() {
            return Some((Guard::HoldsData, "what its teardown deletes in that cluster is not known here".into()));
        }
        self.neighbours.follow(child);
        let loss = self.neighbours.ownership().loss(child)?;
        Some(match loss {
            Loss::Data(objects) => {
                let names: Vec<_> = objects.iter().map(ObjectId::to_string).collect();
                (Guard::HoldsData, format!("its teardown deletes {}", names.join(", ")))
            }
            Loss::Oversight(heir) => {
                self.neighbours.follow(&heir);
                (Guard::LoosensGate, format!("its objects go to {heir}, whose gate is looser"))
            }
        })
    }

    /// The resource that has the object or is about to give it up, if its gate is stricter than ours.
    fn stricter_holder(&self, id: &ObjectId, write: &Write, inventory: &Inventory) -> Option<ObjectId> {
        let owner = write.live.as_ref().and_then(|live| live.owner.clone()).filter(|owner| owner != self.owner);
        let leaving = match self.prior_claimant(id, inventory) {
            Some(Owner::Yields(resource)) => Some(resource),
            _ => None,
        };
        owner.into_iter().chain(leaving).find(|holder| {
            self.neighbours.follow(holder);
            self.neighbours.ownership().has_looser_gate(self.owner, holder)
        })
    }

    fn describe_write(&self, desired: &Desired, write: &mut Write, inventory: &Inventory, masker: &Masker) -> Change {
        let id = &desired.id;
        let (digest, is_drift) = (write.digest(desired), inventory.is_applied(id) && inventory.records(desired));
        let mut differences = std::mem::take(&mut write.differences);
        let (mut notes, mut loosens_gate) = (Vec::new(), write.loosens_gate && self.options.guards_gates);
        if self.options.is_release && (id.is_crd() || id.is_namespace()) {
            // The render has added these.
            let marks = [annotation::SSA, annotation::PRUNE].map(|key| child_path("metadata.annotations", key));
            // That an object may be pruned from now on is worth knowing.
            differences.retain(|field| field.path != marks[0] && (field.before.is_some() || field.path != marks[1]));
        }
        if write.live.as_ref().is_some_and(|live| live.may_hold_secrets) {
            let old = differences.iter_mut().filter_map(|difference| difference.before.as_mut());
            old.filter(|value| !value.is_boolean()).for_each(|value| *value = MASK.into());
        }
        notes.extend(write.live.iter().filter(|_| is_drift).filter_map(|live| live.edit.clone()));
        match write.live.as_ref().map(|live| &live.owner) {
            Some(Some(owner)) if owner != self.owner => notes.push(format!("taken over from {owner}")),
            Some(_) if !inventory.is_applied(id) && inventory.entries.get(id).is_none_or(|e| e.uid.is_none()) => {
                notes.push("adopts an existing object".into());
            }
            _ => {}
        }
        notes.extend(
            write.live.iter().flat_map(|live| &live.flux_owners).map(|flux_owner| format!("from Flux's {flux_owner}")),
        );
        notes.extend(write.predecessors.iter().map(|manager| format!("replaces what {manager} has applied")));
        // Not up to pruneGuard: that is a setting of the resource that takes, and the gate is the other's.
        let mut rule = None;
        if let Some(stricter) = self.stricter_holder(id, write, inventory) {
            rule = self.neighbours.ownership().rule_of(&stricter).map(Approval::without_reviews);
            loosens_gate = true;
            notes.push(format!("it belongs to {stricter}, whose gate is stricter"));
        }
        if let Some(gate) = &write.ends_observing {
            notes.push(format!("without {} it starts to apply, under approvePlan {gate:?}", annotation::OBSERVE_ONLY));
        }
        notes.extend(write.loses.clone());
        match &write.validation {
            Validation::Done => {}
            Validation::Later => notes.push("validated when applied".into()),
            Validation::Intercepted(webhook) => {
                notes.push(format!("validated when applied, as the webhook {webhook} does not answer"));
            }
        }
        Change {
            drift: is_drift,
            role: (id.kind.ends_with("RoleBinding") && write.live.is_some())
                .then(|| masker.scrub(text(&desired.manifest.value(), "/roleRef/name"))),
            rule: rule.map(Into::into),
            file: Some(desired.manifest.origin().0),
            guard: loosens_gate.then_some(Guard::LoosensGate),
            note: (!notes.is_empty()).then(|| notes.join("; ")),
            fields: differences.into_iter().map(|difference| masker.field(id, difference)).collect(),
            warnings: write.warnings.iter().map(|warning| truncate(&masker.scrub(warning), LONGEST_WARNING)).collect(),
            ..Change::new(id.clone(), write.action, digest)
        }
    }
}
