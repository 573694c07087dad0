//! Why a workload stands as it does, and when the clock changes that.

use jiff::Timestamp;

use super::paused::describe;
use super::{RunReason, Verdict, Wish};
use crate::api::workload::{ExpireAction, PauseReason, Phase, WorkloadStatus};
use crate::workload::Rules;

pub(super) fn note(verdict: &mut Verdict, rules: &Rules, wish: Wish, now: Timestamp) {
    let status = &mut verdict.status;
    (status.sleeps_at, status.wakes_at, status.destroys_at) = (None, None, None);
    match (status.phase, wish) {
        (Some(Phase::Pausing | Phase::Paused), _) if rules.is_dry => {
            verdict.cause = Some("a dry run resumes nothing".into())
        }
        (Some(Phase::Pausing | Phase::Paused), _) => {
            let reason = if let Wish::Pause(reason) = wish {
                Some(reason)
            } else {
                status.pause.as_ref().map(|pause| pause.reason)
            };
            let is_released = wish == Wish::None && reason == Some(PauseReason::DesiredState);
            verdict.cause = reason
                .filter(|_| !is_released && status.outside_replicas.is_none())
                .map(|reason| describe(reason).to_owned());
            status.wakes_at = wakes_at(status, rules, wish, now);
        }
        (Some(Phase::Running | Phase::Idle | Phase::Scaling), _) => {
            verdict.cause = if let Wish::Run(why) = wish { Some(why.to_string()) } else { None };
            status.sleeps_at = sleeps_at(status, rules, wish, now);
        }
        (Some(Phase::Destroying | Phase::Destroyed), Wish::Destroy) => {
            verdict.cause = Some("desiredState is Destroyed".into());
        }
        _ => {}
    }
    if matches!(wish, Wish::None | Wish::Pause(PauseReason::Schedule)) && status.outside_replicas.is_none() {
        let is_first = |time: &Timestamp| status.wakes_at.or(status.sleeps_at).is_none_or(|other| *time < other);
        status.destroys_at = rules.destroys_at(status).filter(is_first);
    }
}

fn wakes_at(status: &WorkloadStatus, rules: &Rules, wish: Wish, now: Timestamp) -> Option<Timestamp> {
    let awake_from = |time| rules.timetable.as_ref().map_or(Some(time), |timetable| timetable.wake_from(time));
    match wish {
        Wish::Pause(PauseReason::Manual) => awake_from(rules.sleep_until.filter(|until| *until < Timestamp::MAX)?),
        Wish::Pause(PauseReason::Schedule) => awake_from(now),
        Wish::None => {
            let morning = rules.timetable.as_ref().and_then(|timetable| awake_from(timetable.sleep_from(now)?));
            let expiry = rules.expiry(status).filter(|(_, action)| *action == ExpireAction::Resume);
            morning.into_iter().chain(expiry.and_then(|(time, _)| awake_from(time))).min()
        }
        _ => None,
    }
}

fn sleeps_at(status: &WorkloadStatus, rules: &Rules, wish: Wish, now: Timestamp) -> Option<Timestamp> {
    let from = match wish {
        Wish::Run(RunReason::Woken) => rules.wake_until?,
        Wish::None => status.deferred_until.unwrap_or(now),
        _ => return None,
    };
    rules.timetable.as_ref()?.sleep_from(from)
}
