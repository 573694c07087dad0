//! What a person can do about each reason.

use jiff::Timestamp;

use crate::api::crd::TERRAFORM;
use crate::api::{Lifecycle, Reason, Requeue, Why};
use crate::engine::Resource;

pub fn advice(resource: &Resource) -> String {
    let (args, status) = (resource.id.cli_args(), &resource.status);
    let plan = status.decidable_plan().unwrap_or_default();
    if resource.is_suspended(Timestamp::now()) {
        return format!("`moorline resume {args}`");
    }
    if let Some(advice) =
        module_advice(resource).filter(|_| resource.id.kind == TERRAFORM.kind && resource.is_observed())
    {
        return advice;
    }
    let would_delete = status.lifecycle == Lifecycle::Deleting && !resource.awaits_end_of_rule();
    let advice = match status.reason() {
        _ if resource.has_newer_status() => "upgrade moorline: a newer one has written this status",
        _ if let Some(shard) = resource.shard.as_ref().filter(|_| !resource.is_observed()) => {
            return format!("check that a daemon is running with --shard {shard}");
        }
        _ if !resource.is_observed() => {
            "wait if it is being rendered, which may take up to spec.timeout; else check that the daemon is running"
        }
        Reason::ClusterUnreachable => {
            "bring back that cluster, or correct its kubeconfig; it is tried as soon as it answers"
        }
        _ if resource.common.service_account.is_none() && status.message().contains(":default\" cannot") => {
            "grant its service account what is named above. Outside a --trusted-namespace, a resource acts as the daemon \
             only while it and its source are as a parent has applied them"
        }
        _ if status.message().contains("is forbidden: User \"system:serviceaccount:") => {
            "grant its service account what is named above"
        }
        Reason::AwaitingApproval if would_delete => {
            return format!(
                "read `moorline diff {args}`, then `moorline approve {args} {plan}`, or reject it to keep the objects"
            );
        }
        Reason::AwaitingApproval => {
            return format!("read `moorline diff {args}`, then `moorline approve {args} {plan}`, or reject it");
        }
        Reason::PlanRejected if would_delete => {
            return format!(
                "as many must reject as would have to approve, to keep the objects; or after all `moorline approve {args} {plan} --override-rejection`"
            );
        }
        Reason::PlanRejected if status.lifecycle == Lifecycle::Deleting => {
            return format!("it and its rule stay until `moorline approve {args} {plan} --override-rejection`");
        }
        Reason::PlanRejected if resource.looser_gate.is_some() => {
            return format!(
                "take back the edit to its gate, which holds all other changes; or after all `moorline approve {args} {plan} --override-rejection`"
            );
        }
        Reason::PlanRejected => {
            return format!(
                "commit another change, or after all `moorline approve {args} {plan} --override-rejection`"
            );
        }
        Reason::Frozen => {
            return format!("wait for the thaw, or in an emergency `moorline approve {args} {plan} --override-window`");
        }
        Reason::WindowClosed => {
            return format!("wait, or in an emergency `moorline approve {args} {plan} --override-window`");
        }
        Reason::PolicyRefused => {
            return format!("read `moorline diff {args}`, and commit a change that the policy allows");
        }
        Reason::DriftDetected if resource.is_observe_only() => {
            let parent = resource.parent.as_ref().map(|id| format!(": `moorline why {}`", id.cli_args()));
            return format!(
                "read `moorline diff {args}`. It only observes until its parent has applied it{}",
                parent.unwrap_or_default()
            );
        }
        Reason::DriftDetected => {
            return format!(
                "read `moorline diff {args}`. It is only reported under --observe, approvePlan: disable and \
                 driftDetection.mode: warn"
            );
        }
        Reason::Succeeded | Reason::AwaitingPromotion if status.next_version().is_some() => {
            return format!(
                "wait, unless the version has failed on its way: `moorline versions` shows that. `moorline promote {args}` skips the wait"
            );
        }
        Reason::AwaitingPromotion => "wait for its stages, or correct spec.promotion",
        Reason::RollingOut => "wait, or look at what is named above",
        Reason::RolloutStopped => "mend what is named above, or commit a fix, which starts from the first wave",
        Reason::RolledBack if resource.rollback_to().is_some() => {
            return format!("once Git is mended, `moorline rollback {args} --cancel`");
        }
        Reason::RefNotFound if resource.rollback_to().is_some() => {
            return format!("name another revision, or `moorline rollback {args} --cancel`");
        }
        Reason::Succeeded if !status.skipped.is_empty() => {
            "once Git has the hotfix, remove moorline.dev/reconcile=disabled from the objects named above"
        }
        Reason::Succeeded if let Some(advice) = super::workload::advice(resource) => return advice,
        Reason::Succeeded if !status.policy.suggestions.is_empty() => {
            "lower the requests that are oversized, and set spec.mode to auto-manage for what the template saves"
        }
        Reason::Succeeded | Reason::Progressing => "nothing",
        Reason::TimedOut => {
            "check how the API server and its webhooks are doing, or raise spec.timeout; it is retried by itself"
        }
        Reason::SourceNotFound => "create the source, or correct spec.sourceRef",
        Reason::ArtifactNotReady => "wait for the source's first fetch",
        Reason::DependencyNotReady => "wait for what is named above, create it, or correct spec.dependsOn",
        Reason::DeletionBlocked if !status.waiting_for.iter().any(|wait| wait.why == Why::Dependent) => {
            "correct the resource that is named above, or delete it"
        }
        Reason::DeletionBlocked => "delete the dependents, or take this resource out of their dependsOn",
        Reason::PruneWaiting => "correct the resource that is named above, or delete it; all else is applied",
        Reason::DependencyCycle => "remove one link of the cycle: a dependsOn entry, or a parent's wait",
        Reason::AccessDenied | Reason::InvalidSpec => "correct what is named above",
        Reason::BuildFailed if status.requeue == Some(Requeue::RetryInterval) => {
            "the files may be sound: remove the cause named above, or raise spec.timeout; it is retried by itself"
        }
        Reason::BuildFailed => "commit a fix; `moorline check PATH` checks a working copy",
        Reason::DecryptionFailed => "put the key into the Secret that spec.decryption names; it is tried at once",
        Reason::HookFailed => {
            return format!(
                "read the hook's log with `kubectl logs`, then commit a fix, or run it again with `moorline reconcile {args}`"
            );
        }
        Reason::RolledBack => {
            return format!("commit a fix, or try the same again with `moorline rollback {args} --cancel`");
        }
        Reason::InputNotFound => "create what is named above, or mark it optional; it is read as soon as it exists",
        Reason::TargetNotFound => "create the workload, or delete this resource",
        Reason::DuplicateTarget => "delete one of the two",
        Reason::ClaimsAtRisk => "have the workload retain its claims, or take back what asks for this",
        Reason::TransitionFailed => "look at the workload with `kubectl describe`, or at the resource that applies it",
        Reason::QuotaExceeded => "raise the quota, or ask for less",
        Reason::OwnershipConflict if status.take_over.is_some() => "run `moorline handover` to take it over from Flux",
        Reason::OwnershipConflict => "remove the object from one of the two resources",
        Reason::AuthenticationFailed => "correct the credentials; a changed Secret is tried at once",
        Reason::VerificationFailed => {
            "push a revision that a trusted key has signed, or correct the Secret that spec.verify names"
        }
        Reason::PolicyCheckFailed => "bring back the service at the daemon's --policy-url",
        Reason::DeliveryFailed => "check the address, the token and the service; this ends with the next delivery",
        Reason::RefNotFound => "push the branch or tag, or correct spec.ref",
        Reason::FetchFailed => "check the URL and the remote; the last artifact stays in use meanwhile",
        Reason::HealthCheckFailed => {
            "look at the objects named above with `kubectl describe`; their recovery is noticed at once"
        }
        _ if status.lifecycle == Lifecycle::Deleting => {
            "remove the cause, or set spec.deletionPolicy to Orphan to leave its objects behind"
        }
        Reason::PlanFailed | Reason::ApplyFailed if status.requeue == Some(Requeue::Immediate) => {
            "bring back the webhook that is named above; it is retried by itself"
        }
        Reason::PlanFailed | Reason::ApplyFailed => "commit a fix for what the API server refused",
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
        Reason::InitFailed | Reason::PlanFailed | Reason::ApplyFailed | Reason::TimedOut => {
            let stop =
                status.decidable_plan().map(|plan| format!("; `moorline reject {args} {plan}` ends the retries"));
            format!("read `moorline logs {args}`, and remove the cause{way_out}{}", stop.unwrap_or_default())
        }
        Reason::RetryLimitReached => {
            format!("read `moorline logs {args}`, remove the cause, then `moorline reconcile {args}`{way_out}")
        }
        Reason::StateNotSaved => format!(
            "remove the cause, then `moorline reconcile {args}`. If the state has moved on since, merge the two by hand and \
             remove the file"
        ),
        Reason::BuildFailed => format!("commit a fix; `moorline preview {args} --from .` checks a working copy"),
        Reason::OwnershipConflict => "give each resource a state and an output Secret of its own".to_owned(),
        Reason::HealthCheckFailed => "bring up what the health check asks for, or correct spec.healthChecks".to_owned(),
        _ => return None,
    })
}
