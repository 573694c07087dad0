//! The kinds `ManagedWorkload` and `WorkloadPolicy`.

mod estate;
mod pin;
mod policy;

pub use estate::{PolicyMode, Template, WorkloadPolicy, WorkloadPolicySpec};
use kube::CustomResource;
pub(crate) use pin::{KEDA_PAUSE, Pin};
pub use policy::{
    CostTracking, Direction, History, IdleAction, IdlePolicy, Prediction, Query, Rates, ScalePolicy, SignalSource,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{APPROVE_PLAN_PATTERN, auto, seconds, utc};
pub use super::kind_status::workload::{
    Claim, CostStatus, DestroyStatus, ForecastPhase, Hold, PauseReason, PauseStatus, Phase, PredictionStatus,
    Resources, ScaleStatus, WorkloadStatus,
};
pub use super::kind_status::workload_policy::{Finding, FormerSavings, PolicyStatus, Suggestion};
use super::{Delay, Dependency, GoDuration, ObjectId, Status, Window};

/// Which workload to pause, scale or destroy, and when.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "ManagedWorkload", namespaced)]
#[kube(status = "Status", shortname = "mw", category = "moorline")]
#[kube(doc = "Pauses, scales or destroys a Deployment, StatefulSet or CronJob, and keeps Git from undoing that.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ManagedWorkloadSpec {
    /// The workload, in this resource's namespace. It cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "the target cannot be changed; make another ManagedWorkload"}]))]
    pub target: WorkloadRef,
    /// Beats all automation, expiry included, for as long as it is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_state: Option<DesiredState>,
    /// When the workload counts as idle, and what happens then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_policy: Option<IdlePolicy>,
    /// Times at which it sleeps and wakes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<SleepSchedule>,
    /// Sizes it to demand, unless an autoscaler does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale_policy: Option<ScalePolicy>,
    /// The forecast of its CPU use.
    #[serde(default)]
    pub prediction: Prediction,
    /// What happens after a long pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<PauseExpiry>,
    /// What happens to its volume claims once it is destroyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destroy: Option<Retention>,
    /// Prices for the estimate of savings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_tracking: Option<CostTracking>,
    /// When someone else changes the replicas that this resource has set: `warn` reports it, `enforce` undoes it, and
    /// `defer` accepts it.
    #[serde(default)]
    pub conflict_action: ConflictAction,
    /// Say what would be done, and write nothing to the workload or its claims.
    #[serde(default)]
    pub dry_run: bool,
    /// The gate for destroying the workload and deleting its claims; pausing, resuming and scaling pass none. `auto`
    /// applies; `safe`, `manual` or empty waits for approval; a plan id approves that plan; `disable` is `dryRun`.
    #[serde(default = "auto")]
    #[schemars(regex(pattern = APPROVE_PLAN_PATTERN))]
    pub approve_plan: String,
    /// When those plans may be applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Who must approve the plans that wait; by default, any one who may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<crate::api::Approval>,
    /// Resources that must be ready before it starts to manage the workload. A ManagedWorkload among them also wakes
    /// before it and sleeps after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to read the signals.
    #[serde(default = "seconds::<60>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// How long a transition may take before it is reported as failed. It is still awaited.
    #[serde(default = "seconds::<300>")]
    pub timeout: GoDuration,
    /// Start nothing new. A paused workload stays paused.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// A workload in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkloadRef {
    /// Its kind.
    #[serde(default)]
    pub kind: WorkloadKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// The kinds that can be managed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum WorkloadKind {
    /// `apps/v1` Deployment.
    #[default]
    Deployment,
    /// `apps/v1` StatefulSet.
    StatefulSet,
    /// `batch/v1` CronJob. To pause it is to suspend it.
    CronJob,
}

impl WorkloadKind {
    pub(crate) const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::CronJob];
}

impl WorkloadRef {
    pub(crate) fn new(kind: WorkloadKind, name: &str) -> Self {
        Self { kind, name: name.to_owned() }
    }

    pub(crate) fn id(&self, namespace: &str) -> ObjectId {
        let group = if self.kind == WorkloadKind::CronJob { "batch" } else { "apps" };
        ObjectId::new(group, &format!("{:?}", self.kind), namespace, &self.name)
    }
}

/// A state that a person has chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum DesiredState {
    /// With its replicas; brought back if it was destroyed.
    Running,
    /// With no replicas.
    Paused,
    /// Deleted.
    Destroyed,
}

/// Times at which a workload sleeps and wakes.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SleepSchedule {
    /// When it is paused, as the five fields of Unix cron.
    #[schemars(length(min = 1, max = 256))]
    pub sleep: String,
    /// When it is resumed, likewise.
    #[schemars(length(min = 1, max = 256))]
    pub wake: String,
    /// The IANA time zone of both.
    #[serde(default = "utc")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,
    /// Days on which it sleeps from midnight to midnight, such as `2027-01-01`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 32)))]
    pub holidays: Vec<String>,
}

/// What happens after a long pause.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PauseExpiry {
    /// How long a pause lasts; by default for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expire_after: Option<GoDuration>,
    /// `Resume` or `Destroy`.
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["Resume", "resume", "Destroy", "destroy"]))]
    pub expire_action: ExpireAction,
}

/// What ends a pause that has expired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum ExpireAction {
    /// It runs again.
    #[default]
    #[serde(alias = "resume")]
    Resume,
    /// It is deleted.
    #[serde(alias = "destroy")]
    Destroy,
}

/// What happens to a destroyed workload's volume claims.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Retention {
    /// How long they are kept; by default for ever. Removing it cancels their deletion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pvc_retention: Option<Delay>,
    /// How long before their deletion to warn; by default as soon as it is scheduled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pvc_retention_warning: Option<Delay>,
}

/// What to do when someone else changes the replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ConflictAction {
    /// Report it.
    #[default]
    Warn,
    /// Undo it.
    Enforce,
    /// Accept it.
    Defer,
}
