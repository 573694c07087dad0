//! Pausing, Paused and Resuming.

use std::time::Duration;

use super::{Act, Decision, Signal, Wish};
use crate::api::Reason;
use crate::api::workload::{ConflictAction, ExpireAction, PauseReason, PauseStatus, Phase};
use crate::plan::plural;
use crate::workload::Target;

pub const SCALING_LOSES_CLAIMS: &str =
    "it is not scaled down, since its persistentVolumeClaimRetentionPolicy.whenScaled would delete its claims";

/// A ScaledObject is not watched.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

fn replicas(count: i32) -> String {
    plural(count.unsigned_abs() as usize, "replica")
}

pub(super) fn describe(reason: PauseReason) -> &'static str {
    match reason {
        PauseReason::Idle => "it is idle",
        PauseReason::Schedule => "its schedule says so",
        PauseReason::DesiredState => "desiredState is Paused",
        PauseReason::Manual => "it was put to sleep by hand",
    }
}

impl Decision<'_> {
    pub(super) fn begin_pausing(&mut self, target: &Target, why: PauseReason) {
        if target.scaling_loses_claims {
            self.verdict.degraded = Some((Reason::ClaimsAtRisk, SCALING_LOSES_CLAIMS.into()));
            return;
        }
        if let Some(dependent) = &self.seen.neighbours.sleeps_after {
            self.verdict.awaits = Some(dependent.clone());
            return;
        }
        let status = &mut self.verdict.status;
        // A resume that had not got anywhere must not change what was saved.
        let earlier = status.pause.take().filter(|pause| target.replicas == 0 || !pause.restored);
        let (scaled_object, scaled_object_replicas) = match (&earlier, target.scaled_object.clone()) {
            (Some(pause), _) if pause.scaled_object.is_some() => {
                (pause.scaled_object.clone(), pause.scaled_object_replicas.clone())
            }
            (_, Some(found)) => (Some(found.name), found.paused_replicas),
            (_, None) => (None, None),
        };
        let previous_replicas = earlier.as_ref().map_or(target.replicas, |pause| pause.previous_replicas);
        status.destroy = None;
        status.pause = Some(PauseStatus {
            previous_replicas,
            paused_at: self.now,
            reason: why,
            resources: target.resources(previous_replicas),
            scaled_object,
            scaled_object_replicas,
            ..PauseStatus::default()
        });
        let why = describe(why);
        self.enter(Phase::Pausing, Reason::Pausing, format!("pausing its {}: {why}", replicas(previous_replicas)));
        self.verdict.act = Some(Act::Scale(0));
    }

    pub(super) fn begin_resuming(&mut self, why: &str) {
        if let Some(destroy) = &mut self.verdict.status.destroy {
            (destroy.pvc_retention_expires_at, destroy.warned_at) = (None, None);
        }
        self.enter(Phase::Resuming, Reason::Resuming, format!("resuming: {why}"));
    }

    pub(super) fn paused(&mut self, target: &Target) {
        let Some(pause) = &mut self.verdict.status.pause else {
            return self.begin_resuming("its pause is not on record");
        };
        match self.wish {
            Wish::Run(why) => return self.begin_resuming(&why.to_string()),
            Wish::Pause(PauseReason::DesiredState) => {
                (pause.reason, pause.released_at) = (PauseReason::DesiredState, None)
            }
            // What the schedule's pause leads to must not happen under a person's, nor right after it.
            Wish::Pause(PauseReason::Manual) => pause.reason = PauseReason::Manual,
            Wish::Pause(PauseReason::Schedule) if pause.reason == PauseReason::Manual => {
                (pause.reason, pause.released_at) = (PauseReason::Schedule, Some(self.now))
            }
            // Counted from the pause itself, an expiry could destroy it the moment that a person lets it go.
            _ if pause.reason == PauseReason::DesiredState => drop(pause.released_at.get_or_insert(self.now)),
            _ => {}
        }
        // The same for one that someone has just been using.
        if target.replicas == 0 && self.verdict.status.outside_replicas.is_some() {
            pause.released_at = Some(self.now);
        }
        let pause = pause.clone();
        if self.wish == Wish::Destroy {
            self.want_destroyed(target, "desiredState is Destroyed");
        }
        if target.replicas > 0 && target.scaling_loses_claims {
            self.verdict.degraded = Some((Reason::ClaimsAtRisk, SCALING_LOSES_CLAIMS.into()));
        } else if self.phase() == Phase::Pausing {
            self.verdict.act = Some(Act::Scale(0));
            if target.replicas == 0 && target.is_settled {
                self.enter(
                    Phase::Paused,
                    Reason::Paused,
                    format!("it is paused, and had {}", replicas(pause.previous_replicas)),
                );
            }
            return;
        } else if target.replicas > 0 && self.conflict(0, target.replicas) == ConflictAction::Defer {
            self.verdict.status.pause.iter_mut().for_each(|pause| pause.previous_replicas = target.replicas);
            return self.begin_resuming("someone else has scaled it up");
        }
        self.verdict.status.outside_replicas.take_if(|_| target.replicas == 0);
        if matches!(self.wish, Wish::None | Wish::Pause(PauseReason::Schedule)) {
            self.automatic(target, &pause);
        }
    }

    fn automatic(&mut self, target: &Target, pause: &PauseStatus) {
        let expiry = self.rules.expiry(&self.verdict.status);
        let expired = expiry.filter(|(time, _)| self.is_due(*time));
        let resume = self.reason_to_resume(target, pause, expiry.is_some());
        let resume = resume.or_else(|| {
            expired.filter(|(_, action)| *action == ExpireAction::Resume).map(|_| "its pause has expired".into())
        });
        match resume.filter(|_| self.wish == Wish::None) {
            Some(why) => self.begin_resuming(&why),
            // It may be the missing signal that would have woken it.
            None if self.seen.idle.iter().any(|signal| matches!(signal, Signal::Missing(_))) => {}
            // One that someone has scaled up is in use.
            None if target.replicas == 0 && expired.is_some_and(|(_, action)| action == ExpireAction::Destroy) => {
                self.want_destroyed(target, "its pause has expired");
            }
            None => {}
        }
    }

    fn reason_to_resume(&mut self, target: &Target, pause: &PauseStatus, expires: bool) -> Option<String> {
        let policy = self.rules.spec.idle_policy.as_ref();
        let resumes_by_itself = policy.is_some_and(|policy| policy.auto_resume);
        let can_be_woken = resumes_by_itself && (!self.seen.idle.is_empty() || self.seen.outlook.usual.is_some());
        let since = pause.released_at.unwrap_or(pause.paused_at);
        let last_wake = self.rules.timetable.as_ref().and_then(|timetable| timetable.last_wake(self.now));
        let plain = match pause.reason {
            PauseReason::Schedule => Some("its schedule says so"),
            PauseReason::Manual => Some("its sleep by hand has ended"),
            _ if last_wake.is_some_and(|wake| wake > since) => Some("its schedule says so"),
            PauseReason::Idle if policy.is_none() => Some("it has no idle policy any more"),
            PauseReason::DesiredState if !expires && !can_be_woken => Some("desiredState was removed"),
            _ => None,
        };
        if plain.is_some() || !resumes_by_itself {
            return plain.map(str::to_owned);
        }
        // Series often vanish with the Pods, so one that is missing is no reason to resume.
        self.objection(self.seen.idle.iter());
        let activity = self
            .seen
            .idle
            .iter()
            .find_map(|signal| if let Signal::Fails(why) = signal { Some(why.clone()) } else { None });
        let is_expected =
            self.seen.outlook.usual.is_some_and(|usual| usual > self.idle_cpu(target, pause.previous_replicas));
        activity.or_else(|| is_expected.then(|| "the forecast expects demand".into()))
    }

    /// Only for `spec.timeout`: what is paused must be resumed whatever else is broken.
    fn awaits_dependency(&mut self) -> bool {
        let Some(dependency) = &self.seen.neighbours.wakes_after else { return false };
        let began = self.verdict.status.last_transition_time.unwrap_or_default();
        self.verdict.awaits = (!self.is_due(began + self.rules.spec.timeout.0)).then(|| dependency.clone());
        self.verdict.awaits.is_some()
    }

    pub(super) fn resuming(&mut self, target: &Target) {
        match self.wish {
            Wish::Pause(why) if !target.scaling_loses_claims => return self.begin_pausing(target, why),
            Wish::Destroy => self.want_destroyed(target, "desiredState is Destroyed"),
            _ => {}
        }
        if target.replicas == 0 && self.awaits_dependency() {
            return;
        }
        let status = &mut self.verdict.status;
        if let Some(pause) = status.pause.as_mut().filter(|pause| !pause.restored) {
            let is_keda_paused = target.scaled_object.as_ref().is_some_and(|found| {
                pause.scaled_object.as_ref() == Some(&found.name)
                    && found.paused_replicas != pause.scaled_object_replicas
            });
            // A count that an autoscaler or Git has set stands. One that a person has set for the night does not.
            let stands = target.replicas > 0 && (target.is_autoscaled || status.destroy.is_some());
            let wanted = if stands { target.replicas } else { target.replicas.max(pause.previous_replicas) };
            // Once, so that an autoscaler may take it from there.
            pause.restored = target.replicas == wanted && !is_keda_paused;
            self.verdict.act = Some(Act::Scale(wanted));
            if is_keda_paused {
                self.is_due(self.now + LOOK_AGAIN);
            }
        } else if target.is_settled && !target.is_terminating {
            (status.pause, status.destroy) = (None, None);
            if let Some(scale) = &mut status.scale {
                scale.current_replicas = target.replicas;
            }
            self.enter(
                Phase::Running,
                Reason::Resumed,
                format!("it is running, with {} ready", replicas(target.replicas)),
            );
        }
    }
}
