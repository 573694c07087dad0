//! What a person can do about each reason.

use jiff::Timestamp;

use crate::{
    api::{Lifecycle, crd::TERRAFORM, names::reason},
    engine::Resource,
};

pub fn advice(resource: &Resource) -> String {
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
        _ if resource.has_newer_status() => "upgrade moorline: a newer one has written this status",
        _ if let Some(shard) = resource.shard.as_ref().filter(|_| !resource.is_observed()) => {
            return format!("check that a daemon is running with --shard {shard}");
        }
        _ if !resource.is_observed() => "check that the daemon is running",
        reason::CLUSTER_UNREACHABLE => {
            "bring back that cluster, or correct its kubeconfig; it is tried as soon as it answers"
        }
        _ if status.message().contains("is forbidden: User \"system:serviceaccount:") => {
            "grant its service account what is named above"
        }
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
        reason::DELETION_BLOCKED if status.message().contains("same release") => {
            "correct the resource that is named above, or delete it"
        }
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
        reason::VERIFICATION_FAILED => {
            "push a revision that a trusted key has signed, or correct the Secret that spec.verify names"
        }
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
