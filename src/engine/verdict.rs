//! Puts what the gate decided, and what came of it, into the status, events and notifications.

use super::{
    Progress,
    gate::{Mode, Verdict},
    news::{Happening, News, Outline},
    outcome::Outcome,
    pass::Pass,
    ruling::Ruling,
    windows::Closed,
};
use crate::{
    api::{
        Lifecycle, PlanStatus,
        names::{annotation, reason},
    },
    plan::{Change, Plan, PlanId, Purpose, list, summary},
};

pub fn headlines(changes: &[&Change]) -> String {
    list(changes.iter().map(|change| change.headline()), ", ")
}

impl Pass {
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

    /// Says what was written.
    pub fn celebrate(&mut self, id: &PlanId, changes: &[&Change], progress: &Progress) {
        let plan = self.status.plan.get_or_insert_default();
        if plan.pending.is_none() && plan.last_applied.as_deref() != Some(id.as_str()) {
            plan.summary = Some(summary(changes.iter().copied()));
        }
        plan.last_applied = Some(id.to_string());
        if *progress != Progress::Done {
            return;
        }
        let (repairs, others): (Vec<&Change>, Vec<_>) = changes.iter().partition(|change| change.drift);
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
