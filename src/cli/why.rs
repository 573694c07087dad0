//! `why`: what a resource is waiting for, when it runs next, and what to do about it.

use std::{process::ExitCode, time::Duration};

use jiff::Timestamp;
use serde_json::json;

use super::{
    Result,
    locate::{Named, path_of},
    output::{age, say, structured, table},
};
use crate::{
    api::{
        ConditionStatus, GoDuration, Lifecycle, Requeue,
        crd::{TERRAFORM, kind_info},
        names::{condition, reason},
        workload::Phase,
    },
    cluster::Client,
    engine::{Closed, Resource},
    plan::ObjectId,
};

const DEEPEST_CAUSE: usize = 20;

pub async fn why(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    let causes = causes(&client, &resource).await;
    let status = &resource.status;
    let advice = advice(causes.last().filter(|_| !is_own_matter(&resource)).unwrap_or(&resource));
    let because: Vec<_> = causes.iter().map(|cause| format!("{} is {}", cause.id, standing(cause))).collect();
    let closed = resource.closed_window(Timestamp::now());
    if let Some(format) = named.scope.output {
        let explanation = json!({
            "resource": resource.id.to_string(),
            "lifecycle": status.lifecycle,
            "reason": status.reason(),
            "message": status.message(),
            "causes": because,
            "next": next_run(&resource),
            "windowOpensAt": closed.filter(|closed| matches!(closed, Closed::Until(_))).map(Closed::look_again_at),
            "advice": advice,
        });
        structured(format, &explanation)?;
        return Ok(ExitCode::SUCCESS);
    }
    let since = status.history.first().map(|entry| format!(", since {} ago", age(entry.last_transition_at)));
    say(format!("{} is {:?}{}", resource.id, status.lifecycle, since.unwrap_or_default()));
    let mut rows = vec![vec!["Why:".to_owned(), standing(&resource)]];
    rows.extend(because.into_iter().map(|cause| vec!["Cause:".to_owned(), cause]));
    let remarks = status.conditions.iter().filter(|one| match &*one.kind {
        condition::DEGRADED => one.status == ConditionStatus::True,
        condition::IDLE => status.workload.phase == Some(Phase::Running),
        _ => false,
    });
    rows.extend(remarks.map(|one| vec![format!("{}:", one.kind), format!("{:?}: {}", one.status, one.message)]));
    rows.extend(closed.map(|closed| vec!["Window:".to_owned(), describe(closed)]));
    rows.push(vec!["Next:".to_owned(), next_run(&resource)]);
    rows.push(vec!["To do:".to_owned(), advice]);
    say(table(&rows));
    Ok(ExitCode::SUCCESS)
}

fn describe(closed: Closed) -> String {
    let Closed::Until(opening) = closed else { return format!("closed; {closed}") };
    let minutes = opening.duration_since(Timestamp::now()).as_mins().unsigned_abs() + 1;
    format!("closed; {closed}, within {}", GoDuration(Duration::from_mins(minutes)))
}

fn standing(resource: &Resource) -> String {
    match resource.status.ready() {
        _ if resource.is_suspended(Timestamp::now()) => reason::SUSPENDED.to_owned(),
        Some(ready) if resource.is_observed() => format!("{}: {}", ready.reason, ready.message),
        _ => "not looked at since its spec was written".to_owned(),
    }
}

/// Whether it needs attention of its own, whatever state its neighbours are in.
fn is_own_matter(resource: &Resource) -> bool {
    resource.is_suspended(Timestamp::now())
        || ![reason::DEPENDENCY_NOT_READY, reason::ARTIFACT_NOT_READY, reason::SUCCEEDED]
            .contains(&resource.status.reason())
            && awaited(resource).is_empty()
}

/// The moorline resources whose health, claims or deletion it waits for.
fn awaited(resource: &Resource) -> Vec<ObjectId> {
    let status = &resource.status;
    let waits = [reason::PROGRESSING, reason::PRUNE_FAILED, reason::HEALTH_CHECK_FAILED].contains(&status.reason());
    let words = status.message().split([' ', ',', ';']).filter(|_| waits && status.message().contains("wait"));
    let named = words.filter_map(|word| match word.split('/').collect::<Vec<_>>()[..] {
        [kind, namespace, name] => kind_info(kind).map(|_| ObjectId::resource(kind, namespace, name)),
        _ => None,
    });
    named.collect()
}

/// The chain of sources, dependencies and parents that hold a resource back, down to the one that needs attention.
async fn causes(client: &Client, resource: &Resource) -> Vec<Resource> {
    let mut chain: Vec<Resource> = Vec::new();
    'deeper: while chain.len() < DEEPEST_CAUSE {
        let current = chain.last().unwrap_or(resource);
        if is_own_matter(current) {
            break;
        }
        let blocked = current.status.reason() == reason::DEPENDENCY_NOT_READY;
        let named = |id: &&ObjectId| blocked && current.status.message().contains(&id.to_string());
        let blockers = current.common.depends_on.iter().chain(&current.parent).filter(named);
        for id in blockers.chain(&awaited(current)).chain(&current.common.source).cloned().collect::<Vec<_>>() {
            let Ok(path) = path_of(&id) else { continue };
            let Ok(other) = client.read(&path).await.map(|object| Resource::read(&object)) else { continue };
            let known = id == resource.id || chain.iter().any(|cause| cause.id == id);
            if !known && (!other.is_ready() || other.is_suspended(Timestamp::now())) {
                chain.push(other);
                continue 'deeper;
            }
        }
        break;
    }
    chain
}

fn next_run(resource: &Resource) -> String {
    if let Some(until) = resource.suspended_until(Timestamp::now()).filter(|_| !resource.common.suspend) {
        return format!("when the suspension ends, at {until}");
    }
    let timer = match resource.status.requeue {
        _ if resource.common.suspend => return "when it is resumed".to_owned(),
        _ if !resource.is_observed() => return "as soon as the daemon sees it".to_owned(),
        None | Some(Requeue::Manual) => return "when one of its inputs changes; no timer runs".to_owned(),
        Some(Requeue::Immediate) => "at once, backing off to every 30s".to_owned(),
        Some(Requeue::RetryInterval) => {
            format!("within {} (retryInterval)", GoDuration(resource.common.retry_interval))
        }
        Some(Requeue::Interval) if resource.status.pending_plan().is_some() => "when the next window opens".to_owned(),
        Some(Requeue::Interval) => format!("within about {} (interval)", GoDuration(resource.common.interval)),
    };
    format!("{timer}, or as soon as one of its inputs changes")
}

fn advice(resource: &Resource) -> String {
    let (args, status) = (resource.id.cli_args(), &resource.status);
    let plan = status.pending_plan().unwrap_or_default();
    if resource.is_suspended(Timestamp::now()) {
        return format!("`moorline resume {args}`");
    }
    if let Some(advice) =
        module_advice(resource).filter(|_| resource.id.kind == TERRAFORM.kind && resource.is_observed())
    {
        return advice;
    }
    let advice = match status.reason() {
        _ if !resource.is_observed() => "check that the daemon is running",
        reason::AWAITING_APPROVAL if status.lifecycle == Lifecycle::Deleting => {
            return format!(
                "read `moorline diff {args}`, then `moorline approve {args} {plan}`, or reject it to keep the objects"
            );
        }
        reason::AWAITING_APPROVAL => {
            return format!("read `moorline diff {args}`, then `moorline approve {args} {plan}`, or reject it");
        }
        reason::PLAN_REJECTED => {
            return format!("commit another change, or after all `moorline approve {args} {plan}`");
        }
        reason::WINDOW_CLOSED => {
            return format!("wait, or in an emergency `moorline approve {args} {plan} --override-window`");
        }
        reason::POLICY_REFUSED => {
            return format!("read `moorline diff {args}`, and commit a change that the policy allows");
        }
        reason::DRIFT_DETECTED if resource.is_observe_only() => {
            let parent = resource.parent.as_ref().map(|id| format!(": `moorline why {}`", id.cli_args()));
            return format!(
                "read `moorline diff {args}`. It only observes until its parent has applied it{}",
                parent.unwrap_or_default()
            );
        }
        reason::DRIFT_DETECTED => {
            return format!(
                "read `moorline diff {args}`. It is only reported under --observe, approvePlan: disable and \
                 driftDetection.mode: warn"
            );
        }
        reason::SUCCEEDED | reason::PROGRESSING => "nothing",
        reason::SOURCE_NOT_FOUND => "create the source, or correct spec.sourceRef",
        reason::ARTIFACT_NOT_READY => "wait for the source's first fetch",
        reason::DEPENDENCY_NOT_READY => "wait for what is named above, create it, or correct spec.dependsOn",
        reason::DELETION_BLOCKED => "delete the dependents, or take this resource out of their dependsOn",
        reason::DEPENDENCY_CYCLE => "remove one link of the cycle: a dependsOn entry, or a parent's wait",
        reason::ACCESS_DENIED | reason::INVALID_SPEC => "correct what is named above",
        reason::BUILD_FAILED => "commit a fix; `moorline check PATH` checks a working copy",
        reason::DECRYPTION_FAILED => "put the key into the Secret that spec.decryption names; it is tried at once",
        reason::HOOK_FAILED => {
            return format!(
                "read the hook's log with `kubectl logs`, then commit a fix, or run it again with `moorline reconcile {args}`"
            );
        }
        reason::ROLLED_BACK => {
            return format!("commit a fix, or try the same again with `moorline rollback {args} --cancel`");
        }
        reason::INPUT_NOT_FOUND => "create what is named above, or mark it optional; it is read as soon as it exists",
        reason::TARGET_NOT_FOUND => "create the workload, or delete this resource",
        reason::DUPLICATE_TARGET => "delete one of the two",
        reason::CLAIMS_AT_RISK => "have the workload retain its claims, or take back what asks for this",
        reason::TRANSITION_FAILED => "look at the workload with `kubectl describe`, or at the resource that applies it",
        reason::QUOTA_EXCEEDED => "raise the quota, or ask for less",
        reason::OWNERSHIP_CONFLICT => "remove the object from one of the two resources",
        reason::AUTHENTICATION_FAILED => "correct the credentials; a changed Secret is tried at once",
        reason::POLICY_CHECK_FAILED => "bring back the service at the daemon's --policy-url",
        reason::DELIVERY_FAILED => "check the address, the token and the service; this ends with the next delivery",
        reason::REF_NOT_FOUND => "push the branch or tag, or correct spec.ref",
        reason::FETCH_FAILED => "check the URL and the remote; the last artifact stays in use meanwhile",
        reason::HEALTH_CHECK_FAILED => "look at the objects named above with `kubectl describe`, and commit a fix",
        _ if status.lifecycle == Lifecycle::Deleting => {
            "remove the cause, or set spec.deletionPolicy to Orphan to leave its objects behind"
        }
        reason::PLAN_FAILED | reason::APPLY_FAILED => "commit a fix for what the API server refused",
        _ => "remove the cause named above; it is retried by itself",
    };
    advice.to_owned()
}

fn module_advice(resource: &Resource) -> Option<String> {
    let (args, status) = (resource.id.cli_args(), &resource.status);
    if let Some(lock) = &status.lock {
        return Some(format!(
            "wait for the lock's holder, or if that is dead, `moorline unlock {args} {}`",
            lock.pending
        ));
    }
    let way_out = match status.lifecycle {
        Lifecycle::Deleting => ", or turn off spec.destroyResourcesOnDeletion to leave its resources behind",
        _ => "",
    };
    Some(match status.reason() {
        reason::INIT_FAILED | reason::PLAN_FAILED | reason::APPLY_FAILED | reason::TIMED_OUT => {
            format!("read `moorline logs {args}`, and remove the cause{way_out}")
        }
        reason::RETRY_LIMIT_REACHED => {
            format!("read `moorline logs {args}`, remove the cause, then `moorline reconcile {args}`{way_out}")
        }
        reason::STATE_NOT_SAVED => format!(
            "remove the cause, then `moorline reconcile {args}`. If the state has moved on since, merge the two by hand and \
             remove the file"
        ),
        reason::BUILD_FAILED => format!("commit a fix; `moorline preview {args} --from .` checks a working copy"),
        reason::OWNERSHIP_CONFLICT => "give each resource a state and an output Secret of its own".to_owned(),
        reason::HEALTH_CHECK_FAILED => {
            "bring up what the health check asks for, or correct spec.healthChecks".to_owned()
        }
        _ => return None,
    })
}
