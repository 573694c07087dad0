//! A decision as conditions and as the message of `Ready`.

use jiff::Timestamp;

use super::State;
use crate::api::names::condition;
use crate::api::workload::Phase;
use crate::api::{Condition, ConditionStatus, ObjectId, Reason, Status};
use crate::engine::Stance;
use crate::plan::truncate;
use crate::workload::Verdict;

/// With any other reason for `Degraded`, it is still ready.
const BLOCKING: [Reason; 4] =
    [Reason::TargetNotFound, Reason::ClaimsAtRisk, Reason::InvalidSpec, Reason::DependencyCycle];

pub fn stance(target: &ObjectId, verdict: &Verdict) -> Stance {
    let status = &verdict.status;
    let would = status.dry_run.as_ref().map(|would| format!("; without the dry run it would {would}"));
    let rest = [outlook(verdict), would.clone().unwrap_or_default()].concat();
    let steady = |how: &str| Stance::Steady(format!("{target} is {how}{rest}"));
    let moving = |what: &str| {
        if would.is_some() { steady("in a transition") } else { Stance::Moving(format!("waiting for {target} {what}")) }
    };
    match (&verdict.degraded, status.phase.unwrap_or_default()) {
        (Some((why, message)), _) if BLOCKING.contains(why) => Stance::Blocked(*why, message.clone()),
        (_, Phase::Resuming) if let Some(other) = &verdict.awaits => {
            Stance::Moving(format!("waiting for {other} to run, before {target} is resumed"))
        }
        (_, Phase::Creating) => moving("to be looked at"),
        (_, Phase::Pausing) => moving("to have no Pods"),
        (_, Phase::Resuming) if verdict.act == Some(crate::workload::Act::Recreate) => {
            moving("to be created again by whatever applies it")
        }
        (_, Phase::Resuming | Phase::Scaling) => moving("to be ready"),
        (_, Phase::Destroying) => moving("to be deleted"),
        (_, Phase::Running) => steady("running"),
        (_, Phase::Idle) => steady("idle"),
        (_, Phase::Paused) if status.outside_replicas.is_some() => {
            steady("meant to be paused, and someone else has scaled it up")
        }
        (_, Phase::Paused) => steady("paused"),
        (_, Phase::Destroyed) if status.outside_replicas.is_some() => {
            steady("meant to be destroyed, and someone else has created it")
        }
        (_, Phase::Destroyed) => steady("destroyed"),
    }
}

/// Why it stands as it does, and until when.
fn outlook(verdict: &Verdict) -> String {
    let status = &verdict.status;
    let times = [
        ("it sleeps", status.sleeps_at),
        ("it wakes", status.wakes_at),
        ("it is due to be destroyed", status.destroys_at),
    ];
    let times = times.into_iter().filter_map(|(what, time)| Some(format!("; {what} at {:.0}", time?)));
    let cause = verdict.cause.iter().map(|cause| format!(", since {cause}"));
    cause.chain(verdict.awaits.iter().map(|other| format!("; it sleeps once {other} does"))).chain(times).collect()
}

pub fn describe(state: &State, status: &mut Status) {
    let verdict = state.turn.as_ref().map(|turn| &turn.verdict);
    let mut set = |kind: &str, holds: bool, reason: &str, message: &str| {
        let value = if holds { ConditionStatus::True } else { ConditionStatus::False };
        let since = status.condition(kind).filter(|old| old.status == value).map(|old| old.last_transition_time);
        let new = Condition {
            kind: kind.to_owned(),
            status: value,
            reason: reason.to_owned(),
            message: truncate(message, 1000),
            observed_generation: state.generation,
            last_transition_time: since
                .unwrap_or_else(|| Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()),
        };
        match status.conditions.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = new,
            None => status.conditions.push(new),
        }
    };
    let trouble = state.trouble.as_ref().map(|failure| (failure.reason, &failure.message));
    match trouble.or(verdict.and_then(|verdict| verdict.degraded.as_ref()).map(|(reason, message)| (*reason, message)))
    {
        Some((reason, message)) => set(condition::DEGRADED, true, reason.as_str(), message),
        None => set(condition::DEGRADED, false, Reason::AsExpected.as_str(), "all that it needs can be read"),
    }
    let Some(Verdict { status: new, busy, .. }) = verdict else { return };
    let (phase, name) = (new.phase.unwrap_or_default(), format!("{:?}", new.phase.unwrap_or_default()));
    let plainly = format!("its phase is {name}");
    match (phase, new.idle_since, busy) {
        (Phase::Idle, ..) => set(condition::IDLE, true, Reason::IdleDetected.as_str(), "every signal says idle"),
        _ if new.is_idle() && new.outside_replicas.is_none() => {
            set(condition::IDLE, true, Reason::IdleDetected.as_str(), "it was paused for being idle")
        }
        (_, Some(since), _) => set(
            condition::IDLE,
            false,
            Reason::GracePeriod.as_str(),
            &format!("every signal has said idle since {since:.0}"),
        ),
        (_, _, Some(why)) => set(condition::IDLE, false, Reason::NotIdle.as_str(), why),
        _ => set(condition::IDLE, false, &name, &plainly),
    }
    match (phase, new.outside_replicas) {
        (Phase::Paused, Some(_)) => {
            set(condition::PAUSED, false, Reason::ReplicasChanged.as_str(), "someone else has scaled it up")
        }
        _ => set(condition::PAUSED, phase == Phase::Paused, &name, &plainly),
    }
    status.workload = new.clone();
}
