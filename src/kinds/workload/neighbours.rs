//! How the workloads stand that `dependsOn` joins this one with.

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::workload::{DesiredState, ManagedWorkloadSpec, Phase};
use crate::api::{Lifecycle, ObjectId};
use crate::engine::{Context, Resource};
use crate::workload::{Neighbours, Rules};

pub async fn of(cx: &Context, rules: &Rules, now: Timestamp) -> Neighbours {
    // Otherwise one in a dry run would never say that it would sleep.
    if rules.is_dry {
        return Neighbours::default();
    }
    let dependents = cx.dependents().await;
    let is_going_to_sleep = |other: &Resource| {
        let status = &other.status.workload;
        let is_moving = other.status.lifecycle != Lifecycle::Error && !other.is_suspended(now);
        is_moving && (status.phase == Some(Phase::Pausing) || status.is_awake() && is_told_to_sleep(other, now))
    };
    let is_asleep = |other: &Resource| {
        matches!(other.status.workload.phase, Some(Phase::Pausing | Phase::Paused | Phase::Resuming | Phase::Destroyed))
    };
    Neighbours {
        needed_by: first(&dependents, |other| other.status.workload.is_awake()),
        sleeps_after: first(&dependents, is_going_to_sleep),
        wakes_after: first(&cx.dependencies(), is_asleep),
    }
}

fn first(all: &[Arc<Resource>], is_it: impl Fn(&Resource) -> bool) -> Option<ObjectId> {
    all.iter().find(|other| is_it(other)).map(|other| other.id.clone())
}

fn is_told_to_sleep(other: &Resource, now: Timestamp) -> bool {
    let Ok(spec) = other.spec::<ManagedWorkloadSpec>() else { return false };
    let is_told = match spec.desired_state {
        Some(state) => state == DesiredState::Paused,
        None => other.sleep_until().is_some_and(|until| until > now),
    };
    is_told
        && (other.is_ready() || !other.is_observed() || other.status.workload.phase == Some(Phase::Resuming))
        && other.status.workload.dry_run.is_none()
        && !spec.dry_run
}
