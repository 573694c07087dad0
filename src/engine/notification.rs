//! What is worth telling people outside the cluster. It follows from the stored status, so a restart alone tells nothing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Engine, PLAN_DOCUMENT, Resource};
use crate::api::{Commit, ConditionStatus, HistoryEntry, Lifecycle, ObjectId, Reason, Status};
use crate::plan::{Change, Highlight, Plan, highlights, list, summary, truncate};

const MOST_HEADLINES: usize = 20;
const LONGEST_TOPIC: usize = 400;

/// Is told from inside a reconcile, and so must not wait for anything.
pub trait Listener: Send + Sync {
    fn hear(&self, notification: Notification);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum NotificationKind {
    Waiting,
    Rejected,
    Applied,
    Failed,
    /// A difference is reported and left.
    Drifted,
    Repaired,
    Recovered,
    /// It became active, or stayed so at a new revision.
    Synced,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Notification {
    pub resource: ObjectId,
    pub kind: NotificationKind,
    /// It was told before, perhaps of another revision.
    pub repeats: bool,
    pub reason: Reason,
    pub message: String,
    pub revision: Option<String>,
    pub plan: Option<String>,
    pub changes: Outline,
    pub approved_by: Option<String>,
    /// See `status.plan.approvals`.
    pub approvals: Option<String>,
    /// Those on `plan`, newest first.
    pub decisions: Vec<HistoryEntry>,
    pub is_teardown: bool,
    pub at: Timestamp,
}

/// As much of a plan as fits a message. It has no values but those in its highlights.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Outline {
    pub summary: String,
    pub headlines: Vec<String>,
    pub left_out: usize,
    pub highlights: Vec<String>,
    /// Newest first.
    pub commits: Vec<Commit>,
}

impl Outline {
    pub fn of<'a>(changes: impl ExactSizeIterator<Item = &'a Change> + Clone) -> Self {
        Self {
            summary: summary(changes.clone()),
            left_out: changes.len().saturating_sub(MOST_HEADLINES),
            headlines: changes.take(MOST_HEADLINES).map(Change::headline).collect(),
            ..Self::default()
        }
    }

    pub fn of_stored(plan: &Plan) -> Self {
        let all = highlights(&plan.changes);
        let brief = |one: &Highlight| {
            let first = Highlight { objects: one.objects.iter().take(3).cloned().collect(), ..one.clone() };
            let more = one.objects.len() - first.objects.len();
            if more == 0 { first.to_string() } else { format!("{first} (and {more} more)") }
        };
        let of_topic = |same: &[Highlight]| {
            format!("{}: {}", same[0].topic, truncate(&list(same.iter().map(brief), "; "), LONGEST_TOPIC))
        };
        let highlights = all.chunk_by(|a, b| a.topic == b.topic).map(of_topic).collect();
        Self { highlights, commits: plan.commits.listed.clone(), ..Self::of(plan.changes.iter()) }
    }
}

fn standing(status: &Status) -> Option<NotificationKind> {
    status.ready().filter(|ready| ready.status != ConditionStatus::Unknown)?;
    match (status.reason(), status.lifecycle) {
        (Reason::Succeeded, Lifecycle::Active) => Some(NotificationKind::Synced),
        (Reason::AwaitingApproval | Reason::WindowClosed | Reason::Frozen, _) => Some(NotificationKind::Waiting),
        (Reason::PlanRejected, _) => Some(NotificationKind::Rejected),
        (Reason::DriftDetected, _) => Some(NotificationKind::Drifted),
        (Reason::DeletionBlocked | Reason::DependencyNotReady | Reason::PruneWaiting | Reason::Suspended, _) => None,
        (_, Lifecycle::Error | Lifecycle::Deleting) => Some(NotificationKind::Failed),
        _ => None,
    }
}

fn approvals(status: &Status) -> Option<&String> {
    status.plan.as_ref()?.approvals.as_ref()
}

/// What a write of the status has to tell, each with whether it repeats.
pub fn between(old: &Status, new: &Status) -> Vec<(NotificationKind, bool)> {
    let Some(now) = standing(new) else { return Vec::new() };
    let same_plan = old.pending_plan() == new.pending_plan();
    let same = standing(old) == Some(now)
        && old.reason() == new.reason()
        && match now {
            NotificationKind::Drifted => old.message() == new.message(),
            NotificationKind::Waiting => same_plan && approvals(old) == approvals(new),
            _ => same_plan,
        };
    if same && old.last_attempted_revision == new.last_attempted_revision {
        return Vec::new();
    }
    let transitions = new.history.iter().filter(|entry| entry.by.is_none());
    let mut since_active = transitions.skip(1).take_while(|entry| entry.lifecycle != Lifecycle::Active);
    let last_failure = since_active.find(|entry| entry.lifecycle == Lifecycle::Error);
    let failure =
        new.last_transition().filter(|entry| now == NotificationKind::Failed && entry.lifecycle == Lifecycle::Error);
    // After other work, the status does not show whether a plan was told of. The listener knows, and drops a repeat.
    let repeats = same
        || last_failure
            .zip(failure)
            .is_some_and(|(last, this)| (&last.reason, &last.message) == (&this.reason, &this.message));
    let recovered = now == NotificationKind::Synced && !same && last_failure.is_some();
    recovered.then_some((NotificationKind::Recovered, false)).into_iter().chain([(now, repeats)]).collect()
}

impl Engine {
    /// `applied` is the plan that was applied, if the notification is of that.
    pub(super) fn notification(
        &self,
        about: &Resource,
        status: &Status,
        kind: NotificationKind,
        applied: Option<&str>,
        changes: Outline,
    ) -> Notification {
        let revision = status.last_attempted_revision.clone().filter(|_| about.deleted_at.is_none());
        let plan = match kind {
            NotificationKind::Waiting | NotificationKind::Rejected => status.decidable_plan(),
            _ => applied,
        };
        Notification {
            resource: about.id.clone(),
            repeats: false,
            reason: status.reason(),
            message: status.message().to_owned(),
            approved_by: plan.filter(|_| kind != NotificationKind::Rejected).and_then(|plan| status.approved_by(plan)),
            approvals: approvals(status).filter(|_| kind == NotificationKind::Waiting).cloned(),
            decisions: plan.iter().flat_map(|plan| status.history_of(plan)).cloned().collect(),
            is_teardown: about.deleted_at.is_some(),
            plan: plan.map(str::to_owned),
            at: Timestamp::now(),
            kind,
            revision,
            changes,
        }
    }

    /// How a resource stands now, for a listener that was not there when it got so.
    pub async fn current_notification(&self, id: &ObjectId) -> Option<Notification> {
        let before = self.registry.get(id)?;
        let plan = match standing(&before.status)? {
            NotificationKind::Waiting => self.store.load::<Plan>(PLAN_DOCUMENT, &before.uid).await.ok()?.1,
            _ => None,
        };
        // If it has moved on meanwhile, the listener has been told of that.
        let about = self.registry.get(id).filter(|now| now.status == before.status)?;
        let changes = plan.as_ref().map(Outline::of_stored).unwrap_or_default();
        Some(self.notification(&about, &about.status, standing(&about.status)?, None, changes))
    }
}

#[cfg(test)]
mod tests {
    use super::NotificationKind::*;
    use super::*;
    use crate::engine::Failure;
    use crate::engine::outcome::Outcome;
    use crate::engine::status::{Occasion, advance, needs_working_state};

    /// What is new in each step, which is a revision, the pending plan and an outcome.
    fn told(steps: &[(&str, Option<&str>, Outcome)]) -> Vec<Vec<NotificationKind>> {
        let mut status = Status::default();
        let step = |(revision, plan, outcome): &(&str, Option<&str>, Outcome)| {
            let revision = Some((*revision).to_owned());
            let occasion = Occasion {
                now: Timestamp::UNIX_EPOCH,
                generation: 1,
                deleted_at: None,
                revision,
                commit: None,
                plan: None,
            };
            if needs_working_state(&status, outcome, &occasion) {
                advance(&mut status, &Outcome::progressing(""), &occasion);
            }
            let old = status.clone();
            status.last_attempted_revision.clone_from(&occasion.revision);
            status.plan.get_or_insert_default().pending = plan.map(str::to_owned);
            advance(&mut status, outcome, &occasion);
            between(&old, &status).into_iter().filter(|(_, repeats)| !repeats).map(|(what, _)| what).collect()
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_failure_is_told_once_until_it_changes_or_ends() {
        let failed = |message| Outcome::Failed(Failure::transient(Reason::ApplyFailed, message));
        let fine = || Outcome::Succeeded { message: String::new(), requeue: crate::api::Requeue::Interval };
        let steps = [
            ("1", None, failed("a")),
            ("1", None, failed("a")),
            ("2", None, failed("a")),
            ("3", None, failed("b")),
            ("4", None, fine()),
            ("5", None, fine()),
            ("6", None, failed("b")),
        ];
        let expected = [&[Failed][..], &[], &[], &[Failed], &[Recovered, Synced], &[], &[Failed]];
        assert_eq!(told(&steps), expected);
    }

    #[test]
    fn a_plan_is_told_once_for_each_way_that_it_stands() {
        let gated = |reason| Outcome::Gated { reason, message: String::new(), until: None };
        let steps = [
            ("1", Some("a"), gated(Reason::AwaitingApproval)),
            ("2", Some("a"), gated(Reason::AwaitingApproval)),
            ("3", Some("b"), Outcome::progressing("")),
            ("3", Some("b"), gated(Reason::AwaitingApproval)),
            ("3", Some("b"), gated(Reason::WindowClosed)),
            ("3", Some("b"), gated(Reason::PlanRejected)),
        ];
        assert_eq!(told(&steps), [&[Waiting][..], &[], &[], &[Waiting], &[Waiting], &[Rejected]]);
    }
}
