//! Names that moorline writes into, or reads from, the cluster.

pub const GROUP: &str = "moorline.dev";
pub const API_VERSION: &str = "moorline.dev/v1";
/// Where the daemon keeps its key, plans and inventories.
pub const HOME_NAMESPACE: &str = "moorline-system";
/// The source and the Kustomization there that `--repo` makes.
pub const ROOT: &str = "root";
/// The ConfigMap there that tells every user where the daemon answers, and the Role that lets them read it.
pub const ADDRESS: &str = "moorline-address";
/// Its gate is spelt in a way of its own.
pub const TERRAFORM_KIND: &str = "Terraform";
/// Its gate is that of its template.
pub const POLICY_KIND: &str = "WorkloadPolicy";
pub const FINALIZER: &str = "moorline.dev/teardown";

/// Field managers. Only `APPLIER` ever writes what Git says.
pub mod manager {
    pub const APPLIER: &str = "moorline";
    pub const ENGINE: &str = "moorline-engine";
    pub const CLI: &str = "moorline-cli";
    pub const API: &str = "moorline-api";
    pub const RECEIVER: &str = "moorline-receiver";
    pub const OUTPUTS: &str = "moorline-outputs";
    pub const WORKLOAD: &str = "moorline-workload";
    pub const POLICY: &str = "moorline-policy";
    pub const BOOTSTRAP: &str = "moorline-bootstrap";
    pub const SIMULATOR: &str = "moorline-node-simulator";
}

pub mod annotation {
    pub const APPROVE: &str = "moorline.dev/approve";
    pub const REJECT: &str = "moorline.dev/reject";
    pub const OVERRIDE_WINDOW: &str = "moorline.dev/override-window";
    /// Who says that they made a decision. The approval policy makes sure that it is the caller.
    pub const DECIDED_BY: &str = "moorline.dev/decided-by";
    /// The decisions on the latest plan, a line each: see `gate/ledger.rs`.
    pub const ATTESTATION: &str = "moorline.dev/attestation";
    /// Which decisions on the plan have come by webhook, so that a second delivery is known for one.
    pub const DELIVERIES: &str = "moorline.dev/deliveries";
    /// The id of a plan, and why the pull request that it follows from has not approved it.
    pub const PULL_REQUEST: &str = "moorline.dev/pull-request";
    /// `CONTROL TIME NAME`, and a comment on the lines below: who says that they have suspended or otherwise steered it.
    pub const STEERED_BY: &str = "moorline.dev/steered-by";
    pub const REQUESTED_AT: &str = "moorline.dev/requested-at";
    /// On a Freeze: the generation that is not in force.
    pub const THAWED: &str = "moorline.dev/thawed";
    pub const SUSPEND_UNTIL: &str = "moorline.dev/suspend-until";
    /// On one of Flux's resources: see [`crate::api::peers::Handover`].
    pub const HANDED_OVER: &str = "moorline.dev/handed-over";
    /// The id of a lock on a module's state, to be released.
    pub const UNLOCK: &str = "moorline.dev/unlock";
    /// Any new first line, and then on a line each, the addresses that a module's next plan is to replace.
    pub const REPLACE: &str = "moorline.dev/replace";
    /// On a Secret: the keys whose values need no mask, with commas between.
    pub const NOT_SECRET: &str = "moorline.dev/not-secret";
    /// Until when a ManagedWorkload keeps its target running.
    pub const WAKE_UNTIL: &str = "moorline.dev/wake-until";
    /// Until when it keeps its target paused: a time, or `WOKEN`.
    pub const SLEEP_UNTIL: &str = "moorline.dev/sleep-until";
    pub const WOKEN: &str = "woken";
    /// On a workload that a policy covers: the workloads of its namespace that it needs, with commas between.
    pub const DEPENDS_ON: &str = "moorline.dev/depends-on";
    /// On a policy's ManagedWorkload: proof that the policy has written its spec.
    pub const POLICY_SEAL: &str = "moorline.dev/policy-seal";
    /// On the same: what the policy last gave for the fields that people may switch.
    pub const POLICY_SWITCHES: &str = "moorline.dev/policy-switches";
    /// Any new value asks for a rollback; one that begins with `CANCEL` ends it.
    pub const ROLLBACK: &str = "moorline.dev/rollback";
    pub const CANCEL: &str = "cancel";
    /// `TO REVISION TIME` there asks for that revision, until it is ended.
    pub const TO: &str = "to ";
    /// `REVISION TIME`: a version that is to be applied without waiting for its promotion or its wave.
    pub const PROMOTE: &str = "moorline.dev/promote";
    /// On a child: its parent's plan, which a person has approved, named the data that its teardown deletes.
    pub const TEARDOWN_APPROVED: &str = "moorline.dev/teardown-approved";
    /// On a child: where in its spec its parent has put secret values.
    pub const SECRETS_AT: &str = "moorline.dev/secrets-at";
    /// On a resource that the daemon's flags have set up: the fields of its spec that they have set.
    pub const FLAGS: &str = "moorline.dev/set-by-flags";
    /// On a resource: the UID that it had when its records last held all that it has applied.
    pub const UID: &str = "moorline.dev/uid";
    /// What people set on a resource to steer it; never drift to its parent.
    pub const CONTROLS: [&str; 19] = [
        TEARDOWN_APPROVED,
        UID,
        APPROVE,
        REJECT,
        OVERRIDE_WINDOW,
        DECIDED_BY,
        ATTESTATION,
        DELIVERIES,
        PULL_REQUEST,
        STEERED_BY,
        REQUESTED_AT,
        SUSPEND_UNTIL,
        THAWED,
        UNLOCK,
        REPLACE,
        WAKE_UNTIL,
        SLEEP_UNTIL,
        ROLLBACK,
        PROMOTE,
    ];

    /// On a resource that `--observe` created past its parent's gate. It writes nothing until its parent has
    /// applied it for real.
    pub const OBSERVE_ONLY: &str = "moorline.dev/observe-only";

    pub const PRUNE: &str = "moorline.dev/prune";
    pub const RECONCILE: &str = "moorline.dev/reconcile";
    pub const FORCE: &str = "moorline.dev/force";
    pub const SSA: &str = "moorline.dev/ssa";
    pub const SUBSTITUTE: &str = "moorline.dev/substitute";
    pub const DECRYPT: &str = "moorline.dev/decrypt";
    /// `keep`: one of Flux's resources, or a part of Flux, that is to be applied as it is.
    pub const FLUX: &str = "moorline.dev/flux";
    /// On a hook's object: the attempt that made it.
    pub const HOOK_RUN: &str = "moorline.dev/hook-run";

    /// On a CRD: the format of its status. On a stored document: its own.
    pub const FORMAT: &str = "moorline.dev/format";
    /// On a CRD: the version of moorline that it is from.
    pub const VERSION: &str = "moorline.dev/version";
    pub const SCHEMA_DIGEST: &str = "moorline.dev/schema-digest";

    pub const HELM_HOOK: &str = "helm.sh/hook";
    pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";
    pub const HELM_RELEASE_NAME: &str = "meta.helm.sh/release-name";
}

pub mod label {
    /// On a resource: the daemons that serve it.
    pub const SHARD: &str = "moorline.dev/shard";

    /// These two name the policy that has made a ManagedWorkload.
    pub const POLICY: &str = "moorline.dev/policy";
    pub const POLICY_NAMESPACE: &str = "moorline.dev/policy-namespace";
    /// `true` on a workload or a Namespace: no policy covers it.
    pub const IGNORE: &str = "moorline.dev/ignore";
    pub const HYBERNATE_IGNORE: &str = "hybernate.io/ignore";

    /// These three are put on every applied object, to name the resource that applied it.
    pub const OWNER_KIND: &str = "moorline.dev/owner-kind";
    pub const OWNER_NAMESPACE: &str = "moorline.dev/owner-namespace";
    pub const OWNER_NAME: &str = "moorline.dev/owner-name";
}

pub mod condition {
    pub const READY: &str = "Ready";
    pub const RECONCILING: &str = "Reconciling";
    pub const STALLED: &str = "Stalled";
    pub const SUSPENDED: &str = "Suspended";
    pub const IDLE: &str = "Idle";
    pub const PAUSED: &str = "Paused";
    pub const DEGRADED: &str = "Degraded";
    /// Those that a driver sets.
    pub const OF_WORKLOADS: [&str; 3] = [IDLE, PAUSED, DEGRADED];
}

/// Of the Lease that a shard's leader holds.
pub fn lease_name(shard: Option<&str>) -> String {
    shard.map_or("moorline".into(), |shard| format!("moorline-shard-{shard}"))
}
