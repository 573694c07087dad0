//! Running, Idle and Scaling.

use std::time::Duration;

use super::{Act, Decision, Signal, Wish};
use crate::api::Reason;
use crate::api::workload::{ConflictAction, IdleAction, IdlePolicy, PauseReason, Phase, ScalePolicy, ScaleStatus};
use crate::workload::{Target, Usage};

/// A grace period outlasts a restart, but no one saw what happened meanwhile.
const LEAST_WATCHED: Duration = Duration::from_mins(5);

impl Decision<'_> {
    pub(super) fn running(&mut self, target: &Target) {
        let spec = &self.rules.spec;
        let policy = spec.scale_policy.as_ref().filter(|_| !target.is_autoscaled);
        if policy.is_none() {
            (self.verdict.status.scale, self.verdict.status.outside_replicas) = (None, None);
        }
        match self.wish {
            Wish::Pause(why) => return self.begin_pausing(target, why),
            Wish::Destroy => return self.want_destroyed(target, "desiredState is Destroyed"),
            Wish::Run(_) | Wish::None => {}
        }
        let held = self.verdict.status.scale.as_ref().map(|scale| scale.current_replicas);
        if self.phase() == Phase::Scaling {
            return self.scaling(target, policy, held);
        }
        if self.idle(target) || self.phase() != Phase::Running {
            return;
        }
        let action = held.filter(|held| *held != target.replicas).map(|held| self.conflict(held, target.replicas));
        match (action, &mut self.verdict.status.scale) {
            (Some(ConflictAction::Defer), Some(scale)) => scale.current_replicas = target.replicas,
            (Some(ConflictAction::Enforce), _) => return,
            (None, _) => self.verdict.status.outside_replicas = None,
            _ => {}
        }
        let is_free =
            spec.desired_state.is_none() && self.verdict.status.deferred_until.is_none() && target.replicas > 0;
        if let Some(policy) = policy.filter(|_| is_free) {
            self.consider_scaling(target, policy);
        }
    }

    /// Returns whether that settles the decision.
    fn idle(&mut self, target: &Target) -> bool {
        let policy = self.rules.spec.idle_policy.as_ref();
        self.verdict.busy = match (policy, self.wish) {
            (_, Wish::Run(why)) => Some(why.to_string()),
            (None, _) => Some("it has no idle policy".into()),
            _ if target.replicas == 0 => Some("something else has scaled it to zero".into()),
            _ if self.verdict.status.deferred_until.is_some() => Some("someone has just scaled it by hand".into()),
            (Some(policy), _) => self.activity(target, policy),
        };
        let Some(policy) = policy.filter(|_| self.verdict.busy.is_none()) else {
            self.verdict.status.idle_since = None;
            let was_idle = self.phase() == Phase::Idle;
            if was_idle {
                self.enter(
                    Phase::Running,
                    Reason::IdleEnded,
                    format!("it is no longer idle: {}", self.verdict.busy.as_deref().unwrap_or_default()),
                );
            }
            return was_idle;
        };
        let since = *self.verdict.status.idle_since.get_or_insert(self.now);
        match (self.phase(), policy.action) {
            (Phase::Idle, IdleAction::Destroy) => self.want_destroyed(target, "it is idle"),
            (Phase::Idle, IdleAction::Auto | IdleAction::Pause) => self.begin_pausing(target, PauseReason::Idle),
            _ if self.is_due(
                (since + policy.grace_period.0).max(self.seen.watched_since + policy.grace_period.0.min(LEAST_WATCHED)),
            ) =>
            {
                self.enter(Phase::Idle, Reason::IdleDetected, format!("every signal has said idle since {since:.0}"));
            }
            _ => return false,
        }
        true
    }

    fn usage(&self, target: &Target) -> Result<Usage, String> {
        let usage = self.seen.usage.clone().unwrap_or_else(|| Err("its usage was not read".into()))?;
        if target.requests.cpu > 0.0 {
            Ok(usage)
        } else {
            Err("its Pods request no CPU, so their use has no measure".into())
        }
    }

    /// Why it is not idle, if it is not.
    fn activity(&mut self, target: &Target, policy: &IdlePolicy) -> Option<String> {
        let most_cpu = self.idle_cpu(target, target.replicas);
        let most_memory = policy
            .memory_idle_threshold
            .map(|percent| target.requests.memory * f64::from(target.replicas) * f64::from(percent) / 100.0);
        let own = match self.usage(target) {
            Err(why) => Signal::Missing(why),
            Ok(_) if most_memory.is_some() && target.requests.memory == 0.0 => {
                Signal::Missing("its Pods request no memory, so their use has no measure".into())
            }
            Ok(usage) if usage.cpu > most_cpu => Signal::Fails("it uses more CPU than the threshold".into()),
            Ok(usage) if most_memory.is_some_and(|most| usage.memory > most) => {
                Signal::Fails("it uses more memory than the threshold".into())
            }
            Ok(_) => Signal::Holds,
        };
        let veto =
            self.seen.outlook.usual.filter(|usual| *usual > most_cpu).map(|_| "the forecast expects demand".to_owned());
        self.objection([&own].into_iter().chain(&self.seen.idle)).or(veto)
    }

    fn scaling(&mut self, target: &Target, policy: Option<&ScalePolicy>, held: Option<i32>) {
        let (Some(policy), Some(held)) = (policy, held) else {
            return self.enter(
                Phase::Running,
                Reason::Scaled,
                "its replicas are no longer this resource's to set".into(),
            );
        };
        let scale = self.verdict.status.scale.iter_mut();
        let was_reached = scale.fold(false, |_, scale| std::mem::replace(&mut scale.reached, target.replicas == held));
        if target.replicas != held && was_reached {
            self.enter(Phase::Running, Reason::Scaled, "someone else has changed its replicas meanwhile".into());
        } else if target.replicas != held {
            self.verdict.act = Some(Act::Scale(held));
        } else if target.is_settled {
            self.enter(Phase::Running, Reason::Scaled, format!("its {held} replicas are ready"));
        } else if policy.override_replicas.is_some() || held > policy.max_replicas {
            // Replicas that never become ready must not keep a person from asking for fewer.
            self.consider_scaling(target, policy);
        }
    }

    fn consider_scaling(&mut self, target: &Target, policy: &ScalePolicy) {
        let last = self.verdict.status.scale.clone();
        let (current, held) = (target.replicas, last.as_ref().map(|scale| scale.current_replicas));
        let Some((wanted, why)) = self.wanted(target, policy, current) else { return };
        let wanted = wanted.min(policy.max_replicas).max(policy.min_replicas);
        // An outside change stands for as long as demand does.
        if held == Some(wanted) {
            return;
        }
        let (is_up, mut last) = (wanted > current, last.unwrap_or_default());
        let (limits, guard, last_step) = if is_up {
            (&policy.up, &self.seen.up_guard, &mut last.last_up_at)
        } else {
            (&policy.down, &self.seen.down_guard, &mut last.last_down_at)
        };
        let is_guarded =
            policy.override_replicas.is_none() && wanted != current && self.objection(guard.iter()).is_some();
        if wanted == current || is_guarded || last_step.is_some_and(|at| !self.is_due(at + limits.stabilization.0)) {
            return;
        }
        let most = limits.max_step.unwrap_or(i32::MAX);
        let next = current + (wanted - current).clamp(-most, most);
        if next < target.replicas && target.scaling_loses_claims {
            self.verdict.degraded = Some((Reason::ClaimsAtRisk, super::paused::SCALING_LOSES_CLAIMS.into()));
            return;
        }
        *last_step = Some(self.now);
        self.verdict.status.scale = Some(ScaleStatus {
            previous_replicas: target.replicas,
            current_replicas: next,
            scaled_at: self.now,
            reached: false,
            ..last
        });
        self.enter(Phase::Scaling, Reason::Scaling, format!("scaling from {} to {next}: {why}", target.replicas));
        self.verdict.act = Some(Act::Scale(next));
    }

    /// It never goes below present demand, so the signals confirm every step down.
    fn wanted(&mut self, target: &Target, policy: &ScalePolicy, current: i32) -> Option<(i32, String)> {
        if let Some(replicas) = policy.override_replicas {
            return Some((replicas, "overrideReplicas says so".into()));
        }
        let used = match self.usage(target) {
            Ok(usage) => usage.cpu,
            Err(why) => {
                self.objection([Signal::Missing(why)].iter());
                return (current < policy.min_replicas).then(|| (current, "it is below minReplicas".into()));
            }
        };
        let (demand, why) = match self.seen.outlook.expected.filter(|expected| *expected > used) {
            Some(expected) => (expected, format!("the forecast expects {expected:.0}m of CPU")),
            None => (used, format!("it uses {used:.0}m of CPU")),
        };
        let capacity = target.requests.cpu * f64::from(policy.target_utilization) / 100.0;
        Some(((demand / capacity).ceil() as i32, why))
    }
}
