//! The lifecycle: from a status and the outcome of a reconcile to the next status.

use jiff::Timestamp;

use super::Retry;
use super::outcome::Outcome;
use crate::api::names::condition;
use crate::api::{Commit, Condition, ConditionStatus, HistoryEntry, Lifecycle, Reason, State, Status};
use crate::gate::Decider;
use crate::plan::truncate;

const HISTORY_LENGTH: usize = 32;
/// Room for a decision with its whole comment.
const LONGEST_MESSAGE: usize = 5000;
const LONGEST_HISTORY_MESSAGE: usize = 1000;

/// What a status is written about, besides the outcome.
#[derive(Clone, Debug)]
pub struct Occasion {
    pub now: Timestamp,
    pub generation: i64,
    pub deleted_at: Option<Timestamp>,
    pub revision: Option<String>,
    pub commit: Option<Commit>,
    pub plan: Option<String>,
}

/// Whether the outcome must be preceded by a `Progressing` one, so that no state of the lifecycle is skipped.
pub fn needs_working_state(status: &Status, outcome: &Outcome, occasion: &Occasion) -> bool {
    let resting = matches!(status.lifecycle, Lifecycle::Pending | Lifecycle::Active | Lifecycle::Error);
    let same_spec = status.observed_generation == occasion.generation;
    resting
        && occasion.deleted_at.is_none()
        && match outcome {
            Outcome::Succeeded { .. } => status.lifecycle != Lifecycle::Active || !same_spec,
            Outcome::Failed(failure) => !repeats(status, failure.reason, occasion),
            _ => false,
        }
}

fn repeats(status: &Status, reason: Reason, occasion: &Occasion) -> bool {
    status.lifecycle == Lifecycle::Error
        && status.observed_generation == occasion.generation
        && status.last_transition().is_some_and(|last| last.reason() == reason && last.revision == occasion.revision)
}

fn working_state(status: &Status) -> Lifecycle {
    match status.lifecycle {
        Lifecycle::Pending | Lifecycle::Creating => Lifecycle::Creating,
        Lifecycle::Error if !status.has_been_active() => Lifecycle::Creating,
        _ => Lifecycle::Updating,
    }
}

pub fn advance(status: &mut Status, outcome: &Outcome, occasion: &Occasion) {
    use ConditionStatus::{False, True, Unknown};
    if matches!(outcome, Outcome::Deferred | Outcome::Superseded | Outcome::Released) {
        return;
    }
    let working = working_state(status);
    let suspension;
    let (lifecycle, ready, why, message) = match outcome {
        Outcome::Progressing { reason, message } => (working, Unknown, *reason, message),
        Outcome::Succeeded { message, .. } => (Lifecycle::Active, True, Reason::Succeeded, message),
        Outcome::Blocked { reason, message } if status.lifecycle == Lifecycle::Pending => {
            (Lifecycle::Pending, False, *reason, message)
        }
        Outcome::Blocked { reason, message } | Outcome::Gated { reason, message, .. } => {
            (working, False, *reason, message)
        }
        Outcome::Drifted(message) => (working, False, Reason::DriftDetected, message),
        Outcome::Failed(failure) => (Lifecycle::Error, False, failure.reason, &failure.message),
        Outcome::Suspended { until } => {
            suspension = until.map_or("suspended until it is resumed".into(), |at| format!("suspended until {at}"));
            (status.lifecycle, False, Reason::Suspended, &suspension)
        }
        Outcome::Deferred | Outcome::Superseded | Outcome::Released => return,
    };
    let lifecycle = if occasion.deleted_at.is_some() { Lifecycle::Deleting } else { lifecycle };

    if status.history.is_empty() {
        let waits = lifecycle == Lifecycle::Pending;
        let (why, message) = if waits { (why, message.as_str()) } else { (Reason::Accepted, "accepted") };
        record(status, why, message, &Occasion { revision: None, commit: None, plan: None, ..occasion.clone() }, None);
    }
    if lifecycle != status.lifecycle {
        status.lifecycle = lifecycle;
        record(status, why, message, occasion, None);
    } else if let (Outcome::Failed(failure), Some(last)) =
        (outcome, status.history.iter_mut().find(|entry| entry.by.is_none()))
        && lifecycle == Lifecycle::Error
    {
        last.message = truncate(message, LONGEST_HISTORY_MESSAGE);
        // Without a timer nothing was retried: the resource was only looked at again.
        if matches!(failure.retry, Retry::AtOnce | Retry::Later | Retry::After(_)) {
            last.occurrences = Some(last.occurrences.unwrap_or(1) + 1);
            last.last_occurred_at = Some(occasion.now);
        }
    }

    let mut conditions = vec![(condition::READY, ready, why.to_string(), message.clone())];
    let abnormal = |kind| (kind, True, why.to_string(), message.clone());
    match outcome {
        Outcome::Suspended { .. } => {
            // Suspending changes nothing about whether the last reconcile succeeded.
            let settled = matches!(lifecycle, Lifecycle::Active | Lifecycle::Error);
            if let Some(old) = status.ready().filter(|_| settled) {
                conditions[0] = (condition::READY, old.status, old.reason.clone(), old.message.clone());
            }
            conditions.push(abnormal(condition::SUSPENDED));
        }
        Outcome::Succeeded { .. } => {}
        Outcome::Failed(failure) if failure.retry == Retry::Permanent => conditions.push(abnormal(condition::STALLED)),
        Outcome::Failed(failure) if failure.retry == Retry::OnChange => {}
        _ => conditions.push(abnormal(condition::RECONCILING)),
    }
    let build = |(kind, value, reason, message): (&str, _, _, String)| {
        let unchanged = status.condition(kind).filter(|old| old.status == value);
        Condition {
            kind: kind.to_owned(),
            status: value,
            reason,
            message: truncate(&message, LONGEST_MESSAGE),
            observed_generation: occasion.generation,
            last_transition_time: unchanged.map_or(occasion.now, |old| old.last_transition_time),
        }
    };
    let drivers = status.conditions.iter().filter(|old| condition::OF_WORKLOADS.contains(&&*old.kind)).cloned();
    status.conditions = conditions.into_iter().map(build).chain(drivers).collect();
    status.state = state_of(lifecycle);
    status.observed_generation = occasion.generation;
    status.deleted_at = occasion.deleted_at;
    status.requeue = Some(outcome.requeue());
}

fn state_of(lifecycle: Lifecycle) -> State {
    match lifecycle {
        Lifecycle::Active => State::Succeeded,
        Lifecycle::Error => State::Failed,
        _ => State::Pending,
    }
}

/// Adds an entry to the history, under the present lifecycle.
pub fn record(status: &mut Status, reason: Reason, message: &str, occasion: &Occasion, by: Option<&Decider>) {
    let entry = HistoryEntry {
        lifecycle: status.lifecycle,
        state: state_of(status.lifecycle),
        reason: reason.to_string(),
        message: truncate(message, if by.is_some() { LONGEST_MESSAGE } else { LONGEST_HISTORY_MESSAGE }),
        last_transition_at: occasion.now,
        revision: occasion.revision.clone(),
        commit: occasion.commit.clone(),
        plan: occasion.plan.clone(),
        by: by.map(Decider::to_string),
        channel: by.map(|by| by.channel),
        identity: by.and_then(|by| by.identity.clone()),
        verified: by.map(|by| by.verified),
        occurrences: (status.lifecycle == Lifecycle::Error && by.is_none()).then_some(1),
        last_occurred_at: None,
    };
    status.history.insert(0, entry);
    status.history.truncate(HISTORY_LENGTH);
}

/// Puts the history of a resource that this one replaces behind its own.
pub fn inherit(status: &mut Status, history: Vec<HistoryEntry>) {
    status.history.extend(history);
    status.history.truncate(HISTORY_LENGTH);
}

#[cfg(test)]
mod tests;
