//! What a resource is waiting for, when it runs next, and what to do about it.

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::Timestamp;

use super::advice::advice;
use super::{Standing, workload};
use crate::api::crd::FREEZE;
use crate::api::names::{HOME_NAMESPACE, condition};
use crate::api::workload::Phase;
use crate::api::{ConditionStatus, GoDuration, ObjectId, Reason, Requeue, WaitingFor, Why};
use crate::cluster::{Client, Route};
use crate::engine::Resource;
use crate::gate::Closed;

const DEEPEST_CAUSE: usize = 20;

pub struct Explanation {
    /// What holds it back, each held back by the next.
    pub causes: Vec<Resource>,
    /// The other dependencies that it waits for.
    pub also: Vec<Resource>,
    /// Conditions, windows, freezes and decisions that are worth knowing of, each with a heading.
    pub remarks: Vec<(String, String)>,
    pub next: String,
    /// Commands in it are between backticks.
    pub advice: String,
}

/// It follows only what `client` may read.
pub async fn explain(client: &Client, resource: &Resource) -> Explanation {
    let (mut causes, status) = (causes(client, resource).await, &resource.status);
    let workloads = workload::made_by(client, resource).await.unwrap_or_default();
    // A policy that is well may have workloads that are not.
    let neediest =
        workloads.iter().filter(|one| Standing::of(one) < Standing::Working).min_by_key(|one| Standing::of(one));
    let neediest = neediest.filter(|_| resource.is_ready() && causes.is_empty());
    causes.extend(neediest.cloned());
    let remarks = status.conditions.iter().filter(|one| match &*one.kind {
        condition::DEGRADED => one.status == ConditionStatus::True,
        condition::IDLE => status.workload.phase == Some(Phase::Running),
        _ => false,
    });
    let window = resource.closed_window(Timestamp::now()).map(|closed| ("Window".to_owned(), describe(closed)));
    let freezes = readable_freezes(client, resource).await;
    let freezes = resource.freezes(&freezes, Timestamp::now()).into_iter();
    let decisions = status.decisions_on(status.decidable_plan().unwrap_or_default());
    let awaited = awaited(resource);
    let others = awaited.iter().filter(|id| causes.iter().all(|cause| cause.id != **id)).take(DEEPEST_CAUSE);
    Explanation {
        also: join_all(others.map(|id| read_resource(client, id))).await.into_iter().flatten().collect(),
        remarks: remarks
            .map(|one| (one.kind.clone(), format!("{:?}: {}", one.status, one.message)))
            .chain(workload::tally(&workloads).map(|tally| ("Workloads".to_owned(), tally)))
            .chain(workload::remarks(resource))
            .chain(window)
            .chain(freezes.map(|frozen| ("Freeze".to_owned(), frozen.to_string())))
            .chain(decisions.map(|decision| ("Decision".to_owned(), decision.to_string())))
            .collect(),
        next: next_run(resource),
        advice: advice(causes.last().filter(|_| neediest.is_some() || !is_own_matter(resource)).unwrap_or(resource)),
        causes,
    }
}

async fn readable_freezes(client: &Client, resource: &Resource) -> Vec<Resource> {
    let mut all = Vec::new();
    for namespace in
        BTreeSet::from([HOME_NAMESPACE, &resource.id.namespace]).into_iter().filter(|_| resource.is_gated())
    {
        let listed = client.list(&Route::moorline(&FREEZE).collection(namespace)).await;
        all.extend(listed.unwrap_or_default().iter().map(Resource::read));
    }
    all
}

fn describe(closed: Closed) -> String {
    let Closed::Until(opening) = closed else { return format!("closed; {closed}") };
    format!("closed; {closed}, within {}", workload::time_until(opening))
}

/// Its reason and message.
pub fn sentence(resource: &Resource) -> String {
    match resource.status.ready() {
        _ if resource.is_suspended(Timestamp::now()) => Reason::Suspended.to_string(),
        Some(ready) if resource.is_observed() => format!("{}: {}", ready.reason, ready.message),
        _ => "not looked at since its spec was written".to_owned(),
    }
}

/// Whether it needs attention of its own, whatever state its neighbours are in.
fn is_own_matter(resource: &Resource) -> bool {
    let reason = resource.status.reason();
    resource.is_suspended(Timestamp::now())
        || reason.is_gated()
        || reason == Reason::DependencyCycle
        || reason != Reason::Succeeded && awaited(resource).is_empty()
}

/// The moorline resources that it waits for.
pub fn awaited(resource: &Resource) -> Vec<ObjectId> {
    let waits = resource.awaited_resources().filter(|wait| wait.why != Why::HandOver);
    let mut awaited: Vec<_> = waits.map(WaitingFor::id).filter(|id| *id != resource.id).collect();
    awaited.dedup();
    awaited
}

/// Its message, without the pointer to `moorline diff`.
pub fn message_of(resource: &Resource) -> &str {
    resource.status.message().split("; see `moorline diff").next().unwrap_or_default()
}

/// `None` if it is missing, or `client` cannot read it.
pub async fn read_resource(client: &Client, id: &ObjectId) -> Option<Resource> {
    Some(Resource::read(&client.read(&Route::of_resource(id)?).await.ok()?))
}

/// The chain of sources, dependencies and parents that hold a resource back, down to the one that needs attention.
async fn causes(client: &Client, resource: &Resource) -> Vec<Resource> {
    let mut chain: Vec<Resource> = Vec::new();
    'deeper: while chain.len() < DEEPEST_CAUSE {
        let current = chain.last().unwrap_or(resource);
        if is_own_matter(current) {
            break;
        }
        let stages = current.common.stages.iter().filter(|_| current.status.next_version().is_some());
        let stages = Vec::from_iter(stages.cloned());
        for id in awaited(current).into_iter().chain(current.common.source.clone()).chain(stages) {
            let Some(other) = read_resource(client, &id).await else { continue };
            let known = id == resource.id || chain.iter().any(|cause| cause.id == id);
            // A stage that is ready may itself wait for one that has failed.
            let is_behind = current.common.stages.contains(&id) && other.status.next_version().is_some();
            if !known && (!is_well(&other) || is_behind) {
                chain.push(other);
                continue 'deeper;
            }
        }
        break;
    }
    while chain.pop_if(|last| is_well(last)).is_some() {}
    chain
}

fn is_well(resource: &Resource) -> bool {
    resource.is_ready() && !resource.is_suspended(Timestamp::now())
}

fn next_run(resource: &Resource) -> String {
    if let Some(until) = resource.suspended_until(Timestamp::now()).filter(|_| !resource.common.suspend) {
        return format!("when the suspension ends, at {until}");
    }
    let timer = match resource.status.requeue {
        _ if resource.common.suspend => return "when it is resumed".to_owned(),
        _ if !resource.is_observed() => return "as soon as the daemon sees it".to_owned(),
        Some(Requeue::Manual) if let Some(time) = workload::next_time(resource) => time,
        None | Some(Requeue::Manual) => return "when one of its inputs changes; no timer runs".to_owned(),
        Some(Requeue::Immediate) => "at once, backing off to every 30s".to_owned(),
        Some(Requeue::RetryInterval) => {
            format!("within {} (retryInterval)", GoDuration(resource.common.retry_interval))
        }
        Some(Requeue::Interval) if resource.status.pending_plan().is_some() => {
            "when the next window opens, or the freeze ends".to_owned()
        }
        Some(Requeue::Interval) => format!("within about {} (interval)", GoDuration(resource.common.interval)),
    };
    format!("{timer}, or as soon as one of its inputs changes")
}
