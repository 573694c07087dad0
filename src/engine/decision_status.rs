//! Puts decisions into the status and its history, whatever state the resource is in.

use super::reconcile::Reconcile;
use crate::api::{Channel, DecisionStatus, Reason};
use crate::gate::{Decider, Decision, Tally};

impl Reconcile {
    /// `plan` is the one that can be decided on.
    pub(super) fn note_decisions(&mut self, plan: Option<&str>) {
        let (mut before, mut withdrawn) = (std::mem::take(&mut self.status.decisions), Vec::new());
        let decisions = std::mem::take(&mut self.decisions);
        for decision in &decisions {
            let (id, is_open) = (decision.id(), plan == Some(&decision.plan));
            let mut entry = match before.iter().position(|known| known.id == id) {
                Some(at) => before.remove(at),
                // An annotation may name any plan. What has a time was accepted for a plan that waited.
                None if is_open || decision.at.is_some() => self.note_new(decision),
                None => continue,
            };
            let is_lifted = || decisions.iter().any(|other| other.lifts.contains(&id));
            if is_open && decision.is_withdrawn && !entry.withdrawn && !is_lifted() {
                entry.withdrawn = true;
                withdrawn.push(entry.clone());
            }
            self.status.decisions.push(entry);
        }
        let is_lifted = |id: &String| decisions.iter().any(|other| other.lifts.contains(id));
        withdrawn.extend(
            before.into_iter().filter(|gone| plan == Some(&gone.plan) && !gone.withdrawn && !is_lifted(&gone.id)),
        );
        for DecisionStatus { plan, verb, by, .. } in withdrawn {
            let message = format!("{plan} is no longer {} by {by}: that was withdrawn", verb.done());
            let editor = Decider::unnamed(Channel::Annotation, "an edit to the resource");
            self.record_decision(&plan, Reason::DecisionWithdrawn, &message, &editor);
        }
        self.decisions = decisions;
    }

    fn note_new(&mut self, decision: &Decision) -> DecisionStatus {
        let Decision { verb, plan, by, comment, at, .. } = decision;
        self.record_decision(plan, verb.reason(), &decision.to_string(), by);
        DecisionStatus {
            id: decision.id(),
            plan: plan.clone(),
            verb: *verb,
            by: by.to_string(),
            verified: by.verified,
            comment: comment.clone(),
            time: *at,
            withdrawn: false,
            not_counted: None,
        }
    }

    /// Says which of the decisions on `plan` do not count, and why.
    pub(super) fn note_tally(&mut self, plan: &str, tally: &Tally) {
        for entry in self.status.decisions.iter_mut().filter(|entry| entry.plan == plan) {
            entry.not_counted = tally.not_counted.get(&entry.id).cloned();
        }
    }
}
