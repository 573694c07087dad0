//! Puts what the gate decided, and what came of it, into the status, events and notifications.

use jiff::Timestamp;

use super::notification::{Notification, NotificationKind, Outline};
use super::outcome::Outcome;
use super::reconcile::Reconcile;
use crate::api::names::annotation;
use crate::api::{ApprovalMode, Lifecycle, PlanStatus, Reason};
use crate::gate::{Closed, Closure, Tally, Verdict};
use crate::metrics::METRICS;
use crate::plan::Guard;
use crate::plan::{Change, Plan, PlanId, Purpose, list, printable, summary, truncate};

const MOST_UNTOLD_PLANS: usize = 32;

pub fn headlines(changes: &[&Change]) -> String {
    list(changes.iter().map(|change| change.headline()), ", ")
}

/// Changes that were made, by plan. Work may take several passes, and is told of when one of them completes it.
#[derive(Default)]
pub struct Unreported(Vec<(PlanId, Vec<Change>)>);

impl Unreported {
    pub fn add<'a>(&mut self, id: &PlanId, made: impl Iterator<Item = &'a Change>) {
        let mut made = made.map(Change::without_values).peekable();
        match self.0.last_mut() {
            _ if made.peek().is_none() => {}
            Some((last, changes)) if last == id => changes.extend(made),
            _ => self.0.push((id.clone(), made.collect())),
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_UNTOLD_PLANS));
    }
}

impl Reconcile {
    /// Says what is about to be written.
    pub fn announce(&mut self, id: &PlanId, changes: &[&Change], verdict: Verdict) {
        self.plan = Some(id.to_string());
        let is_retry = self.status.lifecycle == Lifecycle::Error
            && self.status.last_transition().is_some_and(|failure| failure.revision == self.revision);
        // A retry that fails in the same way must not push anything out of the history.
        if !is_retry || verdict == Verdict::Approved {
            let reason = if changes.iter().all(|c| c.drift) { Reason::DriftDetected } else { Reason::Progressing };
            let message = format!("applying {id}: {}", headlines(changes));
            self.advance(&Outcome::Progressing { reason, message });
        }
        if verdict.lets_through() {
            self.status
                .plan
                .iter_mut()
                .for_each(|plan| (plan.pending, plan.pending_since, plan.approvals) = (None, None, None));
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
    pub fn report_applied(&mut self, unreported: Unreported) {
        unreported.0.iter().for_each(|(id, changes)| self.tell_applied(id, changes));
        if unreported.0.iter().flat_map(|(_, changes)| changes).any(|change| !change.drift) {
            self.time_delivery();
        }
    }

    /// A first sync, or a changed spec, would count the age of a commit that no one was waiting for.
    fn time_delivery(&self) -> Option<()> {
        let source = self.cx.engine.resource(self.cx.resource.common.source.as_ref()?)?;
        let (artifact, before) = (source.status.artifact.as_ref()?, self.status.last_applied_revision.as_ref()?);
        let made_at = artifact.commit.as_ref().and_then(|commit| commit.time).unwrap_or(artifact.last_update_time);
        (self.revision.as_ref() == Some(&artifact.revision) && *before != artifact.revision)
            .then(|| METRICS.delivered(&self.cx.resource.id, Timestamp::now().duration_since(made_at).as_secs_f64()))
    }

    fn tell_applied(&mut self, id: &PlanId, changes: &[Change]) {
        let (repairs, others): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.drift);
        if !others.is_empty() {
            self.clocks.stop_waiting();
            let message = format!("applied {id}: {}", headlines(&others));
            self.notify(id, NotificationKind::Applied, Reason::PlanApplied, message, &others);
        }
        if !repairs.is_empty() {
            self.clocks.note_repair();
            METRICS.repaired(&self.cx.resource.id);
            let advice =
                format!("To keep such an edit, commit it, or annotate the object {}=disabled", annotation::RECONCILE);
            let message = format!("undid drift: {}. {advice}", headlines(&repairs));
            self.notify(id, NotificationKind::Repaired, Reason::DriftCorrected, message, &repairs);
        }
    }

    fn notify(&self, id: &PlanId, kind: NotificationKind, reason: Reason, message: String, changes: &[&Change]) {
        let engine = &self.cx.engine;
        self.cx.event(reason, &message);
        let notification = engine.notification(
            &self.cx.resource,
            &self.status,
            kind,
            Some(id.as_str()),
            Outline {
                commits: self.cx.commits_of(changes.iter().copied()).listed,
                ..Outline::of(changes.iter().copied())
            },
        );
        engine.listener.hear(Notification { reason, message, ..notification });
    }

    /// Makes `status.plan` agree with the store.
    pub fn show_plan(&mut self, stored: Option<&Plan>, verdict: Verdict) {
        let shown = self.status.plan.get_or_insert_default();
        let standing = stored.filter(|plan| !plan.started || verdict == Verdict::Closed);
        let withdrawn = shown.pending.is_some() || self.cx.resource.status.reason() == Reason::DriftDetected;
        let pending = standing.filter(|plan| plan.purpose != Purpose::Report).map(|plan| plan.id.to_string());
        if shown.pending != pending {
            shown.approvals = None;
            shown.pending_since =
                pending.as_ref().and_then(|_| Timestamp::from_second(Timestamp::now().as_second()).ok());
        }
        shown.pending = pending;
        shown.started = stored.filter(|plan| plan.started).map(|plan| plan.id.to_string());
        if standing.is_some() || withdrawn {
            shown.summary = standing.map(|plan| summary(&plan.changes));
        }
        self.status.plan.take_if(|shown| *shown == PlanStatus::default());
    }

    /// The outcome, if `plan` is held.
    pub fn gated(&mut self, plan: &Plan, verdict: Verdict, tally: &Tally, closure: &Closure) -> Option<Outcome> {
        let resource = &self.cx.resource;
        let what = format!("{} ({})", plan.id, summary(&plan.changes));
        let frozen = plan.changes.iter().find_map(|change| closure.freeze_on(change));
        let approved = if tally.is_approved { " is approved and" } else { "" };
        let progress = tally.progress.clone().filter(|_| verdict == Verdict::Awaiting || tally.is_approved);
        let (reason, message) = match (verdict, frozen, closure.window) {
            (Verdict::Awaiting, ..) => {
                let guarded = plan.changes.iter().filter_map(|change| Some((&change.object, change.guard?)));
                let cause = guarded.min_by_key(|(_, guard)| *guard == Guard::Related);
                let guard = cause.map(|(object, guard)| format!(" because {object} {guard}")).unwrap_or_default();
                let progress = progress.as_ref().map(|progress| format!(": it has {progress}")).unwrap_or_default();
                let remark = resource.remark_on(plan.id.as_str());
                let remark =
                    remark.map(|remark| format!("; {}", printable(&truncate(remark, 1000)))).unwrap_or_default();
                let how = format!("see `moorline diff {}`", resource.id.cli_args());
                (Reason::AwaitingApproval, format!("{what} waits for approval{guard}{progress}{remark}; {how}"))
            }
            (Verdict::Closed, Some(frozen), _) => (Reason::Frozen, format!("{what}{approved} is {frozen}")),
            (Verdict::Closed, _, Some(closed)) => {
                (Reason::WindowClosed, format!("{what}{approved} waits for a window; {closed}"))
            }
            (Verdict::Rejected, ..) => (Reason::PlanRejected, tally.rejection.as_ref()?.to_string()),
            _ => return None,
        };
        // What needs no approval goes ahead at the opening.
        let repairs_drift = resource.common.gate.approval.as_ref().is_some_and(|rule| rule.repair_drift);
        let partly = verdict == Verdict::Awaiting && (resource.mode() == ApprovalMode::Auto || repairs_drift);
        let openings =
            closure.freezes.iter().filter_map(|frozen| frozen.until).chain(closure.window.map(Closed::look_again_at));
        let until = openings.min().filter(|_| verdict == Verdict::Closed || partly);
        self.status.plan.iter_mut().for_each(|shown| shown.approvals.clone_from(&progress));
        self.plan = Some(plan.id.to_string());
        self.waiting = Some(Outline::of_stored(plan));
        Some(Outcome::Gated { reason, message, until })
    }
}
