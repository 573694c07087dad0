//! Puts what the gate decided, and what came of it, into the status, events and notifications.

use std::collections::{BTreeMap, HashSet};

use super::{
    gate::{Mode, Verdict},
    news::{Happening, News, Outline},
    outcome::Outcome,
    pass::Pass,
    ruling::{Decider, Ruling, Verb},
    windows::Closed,
};
use crate::{
    api::{
        Channel, HistoryEntry, Lifecycle, PlanStatus,
        names::{annotation, reason},
    },
    plan::{Change, ObjectId, Plan, PlanId, Purpose, list, summary},
};

pub fn headlines(changes: &[&Change]) -> String {
    list(changes.iter().map(|change| change.headline()), ", ")
}

/// Changes of passes that ended in a wait or a failure. They are told of when a later pass completes the work.
#[derive(Default)]
pub struct Unfinished {
    inputs: String,
    id: Option<PlanId>,
    changes: BTreeMap<ObjectId, Change>,
}

impl Unfinished {
    pub fn add(&mut self, inputs: &str, id: &PlanId, changes: &[&Change]) {
        if changes.is_empty() {
            return;
        }
        if self.inputs != inputs {
            *self = Self { inputs: inputs.to_owned(), ..Self::default() };
        }
        self.id = Some(id.clone());
        self.changes.extend(changes.iter().map(|&change| (change.object.clone(), change.clone())));
    }

    /// Those that are no longer among `planned`, and so were made.
    pub fn take(&mut self, inputs: &str, planned: &[Change]) -> Option<(PlanId, Vec<Change>)> {
        let Self { id, changes, .. } = Some(std::mem::take(self)).filter(|begun| begun.inputs == inputs)?;
        let (id, planned) = (id?, planned.iter().map(|change| &change.object).collect::<HashSet<_>>());
        Some((id, changes.into_values().filter(|change| !planned.contains(&change.object)).collect()))
    }
}

impl Pass {
    /// Adds a decision to the history, once.
    pub fn record_ruling(&mut self, ruling: &Ruling) {
        let Ruling { verb, plan, by, .. } = ruling;
        let last = match verb {
            Verb::Override => self.status.decisions(plan).find(|entry| entry.reason == verb.reason()),
            Verb::Approve | Verb::Reject => self.status.verdict_on(plan),
        };
        // The author that a commit's approval is put down to changes with each later commit.
        let is_known = |last: &HistoryEntry| {
            (&*last.reason, last.channel) == (verb.reason(), Some(by.channel))
                && (last.identity == by.identity || by.identity.is_none() || by.channel == Channel::Commit)
        };
        if !last.is_some_and(is_known) {
            self.record_decision(plan, verb.reason(), &ruling.to_string(), by);
        }
    }

    /// For a plan that no decision stands on: says so, if one did.
    pub fn record_withdrawal(&mut self, plan: &str) {
        if self.status.verdict_on(plan).is_some_and(|last| last.reason != reason::DECISION_WITHDRAWN) {
            let by = Decider::unnamed(Channel::Annotation, "an edit to the resource");
            self.record_decision(
                plan,
                reason::DECISION_WITHDRAWN,
                &format!("the decision on {plan} was withdrawn"),
                &by,
            );
        }
    }

    /// Says what is about to be written.
    pub fn announce(&mut self, id: &PlanId, changes: &[&Change], verdict: Verdict) {
        self.plan = Some(id.to_string());
        let is_retry = self.status.lifecycle == Lifecycle::Error
            && self.status.history.first().is_some_and(|failure| failure.revision == self.revision);
        // A retry that fails in the same way must not push anything out of the history.
        if !is_retry || verdict == Verdict::Approved {
            let reason = if changes.iter().all(|c| c.drift) { reason::DRIFT_DETECTED } else { reason::PROGRESSING };
            let message = format!("applying {id}: {}", headlines(changes));
            self.advance(&Outcome::Progressing { reason, message });
        }
        if verdict.lets_through() {
            self.status.plan.iter_mut().for_each(|plan| plan.pending = None);
        }
    }

    pub fn show_applied(&mut self, id: &PlanId, changes: &[&Change]) {
        let plan = self.status.plan.get_or_insert_default();
        if plan.pending.is_none() && plan.last_applied.as_deref() != Some(id.as_str()) {
            plan.summary = Some(summary(changes.iter().copied()));
        }
        plan.last_applied = Some(id.to_string());
    }

    /// Says what was written, once all of it is.
    pub fn celebrate<'a>(&mut self, id: &PlanId, changes: impl Iterator<Item = &'a Change>) {
        let (repairs, others): (Vec<_>, Vec<_>) = changes.partition(|change| change.drift);
        if !others.is_empty() {
            self.clocks.stop_waiting();
            let message = format!("applied {id}: {}", headlines(&others));
            self.spread(Happening::Applied, reason::PLAN_APPLIED, message, &others);
        }
        if !repairs.is_empty() {
            self.clocks.note_repair();
            let advice =
                format!("To keep such an edit, commit it, or annotate the object {}=disabled", annotation::RECONCILE);
            let message = format!("undid drift: {}. {advice}", headlines(&repairs));
            self.spread(Happening::Repaired, reason::DRIFT_CORRECTED, message, &repairs);
        }
    }

    fn spread(&self, happening: Happening, reason: &str, message: String, changes: &[&Change]) {
        let engine = &self.cx.engine;
        self.cx.notice(reason, &message);
        let news = engine.news(&self.cx.resource, &self.status, happening, Outline::of(changes.iter().copied()));
        engine.listener.hear(engine, News { reason: reason.to_owned(), message, ..news });
    }

    /// Makes `status.plan` agree with the store.
    pub fn show_plan(&mut self, stored: Option<&Plan>, verdict: Verdict) {
        let shown = self.status.plan.get_or_insert_default();
        let standing = stored.filter(|plan| !plan.started || verdict == Verdict::WindowClosed);
        let withdrawn = shown.pending.is_some() || self.cx.resource.status.reason() == reason::DRIFT_DETECTED;
        shown.pending = standing.filter(|plan| plan.purpose != Purpose::Report).map(|plan| plan.id.to_string());
        if standing.is_some() || withdrawn {
            shown.summary = standing.map(|plan| summary(&plan.changes));
        }
        self.status.plan.take_if(|shown| *shown == PlanStatus::default());
    }

    /// The outcome, if `plan` is held.
    pub fn gated(
        &mut self,
        plan: &Plan,
        verdict: Verdict,
        heeded: &[Ruling],
        closed: Option<Closed>,
    ) -> Option<Outcome> {
        let resource = &self.cx.resource;
        let what = format!("{} ({})", plan.id, summary(&plan.changes));
        let (reason, message) = match (verdict, closed) {
            (Verdict::Awaiting, _) => {
                let guard = plan.changes.iter().find_map(|c| Some(format!(" because {} {}", c.object, c.guard?)));
                let how = format!("see `moorline diff {}`", resource.id.cli_args());
                (reason::AWAITING_APPROVAL, format!("{what} waits for approval{}; {how}", guard.unwrap_or_default()))
            }
            (Verdict::WindowClosed, Some(closed)) => {
                let approved = if heeded.is_empty() { "" } else { " is approved and" };
                (reason::WINDOW_CLOSED, format!("{what}{approved} waits for a window; {closed}"))
            }
            (Verdict::Rejected, _) => (reason::PLAN_REJECTED, heeded.first()?.to_string()),
            _ => return None,
        };
        // Under `auto`, what the guard does not hold goes ahead at the opening.
        let partly = verdict == Verdict::Awaiting && resource.mode() == Mode::Auto;
        let until = closed.filter(|_| verdict == Verdict::WindowClosed || partly).map(Closed::look_again_at);
        self.plan = Some(plan.id.to_string());
        self.waiting = Outline::of(plan.changes.iter());
        Some(Outcome::Gated { reason, message, until })
    }
}
