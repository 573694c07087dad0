//! A gate that has an approval rule is loosened, or ends with its resource, only by a plan that passes that rule.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::apply::{Applied, Cached};
use super::outcome::Outcome;
use super::reconcile::Reconcile;
use super::{Aim, Driver, Failure};
use crate::api::names::manager;
use crate::api::{ApprovalMode, GatePolicy};
use crate::gate::{self, Case, Closure, Judgement, Keep, Treatment, Verdict};
use crate::plan::{Action, Change, FieldChange, Guard, PlanId, Purpose};

/// The inputs of these plans.
const LOOSER_GATE: &str = "looser-gate";
const END_OF_RULE: &str = "end-of-rule";

fn differences(old: &GatePolicy, new: Option<&GatePolicy>) -> Vec<FieldChange> {
    let [old, new] = [json!(old), json!(new)];
    let names = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    let differing = std::collections::BTreeSet::from_iter(names.filter(|name| old.get(name) != new.get(name)));
    let field = |name: &String| FieldChange {
        path: name.clone(),
        before: old.get(name).cloned(),
        after: new.get(name).cloned(),
    };
    differing.into_iter().map(field).collect()
}

impl<D: Driver> Cached<D> {
    /// `None` unless the spec asks for a looser gate. Nothing else is planned until that is approved or taken back.
    pub(super) async fn loosen_gate(&mut self, reconcile: &mut Reconcile) -> Result<Option<Outcome>, Failure> {
        let cx = reconcile.cx.clone();
        let Some(wanted) = cx.resource.looser_gate.as_deref().filter(|_| !cx.is_observing()) else { return Ok(None) };
        Ok(Some(match self.pass_rule(reconcile, Some(wanted)).await? {
            Some(Applied::Stopped(outcome) | Applied::Rejected(outcome)) => outcome,
            _ => {
                cx.run_again();
                Outcome::progressing("its new gate is approved")
            }
        }))
    }

    /// Whether its teardown is over, and only the end of its rule waits.
    pub(super) fn awaits_end_of_rule(&self) -> bool {
        self.plan.as_deref().is_some_and(|plan| plan.inputs == END_OF_RULE)
    }

    /// For a resource that is about to go. `None` once it may. Or it could be created again without its rule.
    pub(super) async fn end_rule(&mut self, reconcile: &mut Reconcile) -> Result<Option<Outcome>, Failure> {
        if reconcile.status.gate.is_none() || reconcile.is_uninstall {
            return Ok(None);
        }
        Ok(match self.pass_rule(reconcile, None).await? {
            Some(Applied::Stopped(outcome) | Applied::Rejected(outcome)) => Some(outcome),
            _ => None,
        })
    }

    /// `None` once `wanted` is in force.
    async fn pass_rule(
        &mut self,
        reconcile: &mut Reconcile,
        wanted: Option<&GatePolicy>,
    ) -> Result<Option<Applied>, Failure> {
        let cx = reconcile.cx.clone();
        let (resource, old) = (&cx.resource, &cx.resource.common.gate);
        let (aim, purpose, inputs, note) = match wanted {
            Some(_) => (Aim::Latest, Purpose::Sync, LOOSER_GATE, "the gate in force becomes that of its spec"),
            None => {
                (Aim::Teardown, Purpose::Teardown, END_OF_RULE, "it is deleted and its rule ends; nothing else changes")
            }
        };
        let digest = Sha256::digest(json!([old, wanted]).to_string()).into();
        let changes = [Change {
            guard: Some(Guard::LoosensGate),
            note: Some(note.to_owned()),
            fields: differences(old, wanted).into(),
            ..Change::new(resource.id.clone(), Action::Update, digest)
        }];
        let stored = self.plan.as_deref().filter(|plan| plan.inputs == inputs);
        let mut authors = reconcile.authors(stored, &changes);
        authors.has_unknown |= wanted.is_some() && resource.spec_set_by.as_deref() != Some(manager::APPLIER);
        let closure = Closure::default();
        let Judgement { verdict, keep, tally, .. } = gate::decide(&Case {
            mode: ApprovalMode::Manual,
            rule: old.approval.as_ref(),
            authors: &authors,
            is_divisible: false,
            purpose,
            changes: &changes,
            treatments: &[Treatment::Gated],
            inputs,
            stored,
            decisions: &reconcile.decisions,
            closure: &closure,
            key: &cx.engine.key,
            uid: &resource.uid,
            new_id: PlanId::random(),
        });
        if let Some(plan) = stored {
            reconcile.note_tally(plan.id.as_str(), &tally);
        }
        if verdict.lets_through() {
            reconcile.status.gate = wanted.filter(|gate| gate.approval.is_some()).cloned().map(Box::new);
            reconcile.show_plan(None, Verdict::Clear);
            if let Err(unwritten) = reconcile.fence().await {
                return Ok(Some(Applied::Stopped(unwritten.into_outcome())));
            }
            return self.store(reconcile, Keep::Nothing).await.map(|()| None);
        }
        self.store(reconcile, keep).await?;
        let plan = self.plan.as_deref();
        reconcile.show_plan(plan, verdict);
        let outcome = plan.and_then(|plan| reconcile.gated(plan, verdict, &tally, &closure));
        Ok(Some(Applied::rejected(outcome.unwrap_or(Outcome::Superseded), aim, &tally)))
    }
}
