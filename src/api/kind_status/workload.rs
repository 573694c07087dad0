//! The parts of the status that only a `ManagedWorkload` has. Each is stored before what it announces is done.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a workload stands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadStatus {
    /// Where the workload is in its cycle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// When the phase last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_transition_time: Option<Timestamp>,
    /// When it last began to pause, resume, scale or delete something.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_acted_at: Option<Timestamp>,
    /// What whoever applies these objects from Git must leave as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
    /// When the grace period began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub idle_since: Option<Timestamp>,
    /// Until when automation leaves alone what someone else has set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deferred_until: Option<Timestamp>,
    /// When it is next paused by the clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub sleeps_at: Option<Timestamp>,
    /// When it is resumed by the clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub wakes_at: Option<Timestamp>,
    /// When it is due to be destroyed, unless something changes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub destroys_at: Option<Timestamp>,
    /// The guard against mass deletion has held its destruction. That lasts until it is approved or called off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guarded: bool,
    /// The replicas that someone else has set, once that is reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside_replicas: Option<i32>,
    /// What would be done if this were no dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<String>,
    /// The pause that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<PauseStatus>,
    /// The last scaling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<ScaleStatus>,
    /// What was destroyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destroy: Option<Box<DestroyStatus>>,
    /// How far the forecast is trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prediction: Option<PredictionStatus>,
    /// What is freed, and what that saves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Box<CostStatus>>,
}

/// Where a workload is in its cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum Phase {
    /// Not yet managed.
    #[default]
    Creating,
    /// It has its replicas.
    Running,
    /// It has been idle for the grace period.
    Idle,
    /// Its replicas are being changed.
    Scaling,
    /// It is being scaled to zero.
    Pausing,
    /// It has no replicas.
    Paused,
    /// It is being brought back.
    Resuming,
    /// It is being deleted.
    Destroying,
    /// It is deleted.
    Destroyed,
}

/// State of an object in the same namespace that is not Git's to set for now.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hold {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its replicas. Without them, the object is to stay absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
}

/// What a workload requests, over all its replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resources {
    /// Its replicas.
    pub replicas: i32,
    /// CPU, in thousandths of a core.
    pub cpu_millis: i64,
    /// Memory.
    pub memory_bytes: i64,
    /// The size of its claims.
    pub storage_bytes: i64,
}

/// A pause.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PauseStatus {
    /// The replicas to restore.
    pub previous_replicas: i32,
    /// When it began.

    #[schemars(with = "String")]
    pub paused_at: Timestamp,
    /// Why.
    pub reason: PauseReason,
    /// What the workload requested before.
    pub resources: Resources,
    /// When `desiredState: Paused` was removed, or use by hand ended. Expiry then counts from this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub released_at: Option<Timestamp>,
    /// The KEDA ScaledObject that is paused with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaled_object: Option<String>,
    /// The count at which someone had already paused that ScaledObject. It gets that back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaled_object_replicas: Option<String>,
    /// The replicas are back, and only readiness is awaited.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
}

/// Why a workload is paused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum PauseReason {
    /// It was idle.
    #[default]
    Idle,
    /// Its schedule says so.
    Schedule,
    /// `spec.desiredState` says so.
    DesiredState,
    /// `moorline sleep` says so.
    Manual,
}

/// A scaling.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ScaleStatus {
    /// The replicas before.
    pub previous_replicas: i32,
    /// The replicas since.
    pub current_replicas: i32,
    /// When it began.

    #[schemars(with = "String")]
    pub scaled_at: Timestamp,
    /// The workload was seen with the new count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reached: bool,
    /// The last step up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_up_at: Option<Timestamp>,
    /// The last step down.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_down_at: Option<Timestamp>,
}

/// A destruction.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DestroyStatus {
    /// When it began.

    #[schemars(with = "String")]
    pub destroyed_at: Timestamp,
    /// The UID of the workload that is deleted.
    pub uid: String,
    /// What the workload requested before.
    pub resources: Resources,
    /// The workload's own volume claims.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
    /// When the claims are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub pvc_retention_expires_at: Option<Timestamp>,
    /// When that was warned of.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub warned_at: Option<Timestamp>,
}

/// A volume claim of a destroyed workload.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Claim {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its deletion has passed the gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
}

/// How far the forecast is trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PredictionStatus {
    /// Whether the pattern of a day is used.
    pub daily_phase: ForecastPhase,
    /// How well it has predicted, in percent.
    pub daily_confidence: i32,
    /// Whether the pattern of a week is used.
    pub weekly_phase: ForecastPhase,
    /// How well it has predicted, in percent.
    pub weekly_confidence: i32,
}

/// Whether a pattern is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum ForecastPhase {
    /// It has too little data to be scored.
    #[default]
    Observing,
    /// It is scored, and is below the confidence that is asked for.
    Suggesting,
    /// It is used.
    Active,
}

/// Estimates from requests and the prices in `costTracking`. A month has 730 hours.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CostStatus {
    /// What is freed now.
    pub resource_reduction: Resources,
    /// What is requested now.
    pub resources: Resources,
    /// Core-hours requested in this calendar month, in UTC.
    #[serde(rename = "currentMonthCPUHours")]
    pub current_month_cpu_hours: f64,
    /// GiB-hours of memory, likewise.
    pub current_month_memory_hours: f64,
    /// GiB-hours of storage, likewise.
    pub current_month_storage_hours: f64,
    /// The hours that those cover.
    pub current_month_hours: f64,
    /// What was saved in them.
    pub current_month_savings: f64,
    /// What was saved in each of up to 36 earlier months, by names such as `2027-01`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_savings: BTreeMap<String, f64>,
    /// The share of the time outside its schedule's sleep in which it is expected to be paused for being idle.
    #[serde(default)]
    pub idle_share: f64,
    /// The cost of a month like the next four weeks.
    pub estimated_monthly_cost: f64,
    /// The savings in such a month, by its schedule and its forecast. A dry run has them too.
    pub estimated_monthly_savings: f64,
    /// The sum of those two.
    pub estimated_cost_without_management: f64,
    /// When these were last brought up to date. What is freed has not changed since.
    #[schemars(with = "String")]
    pub last_accumulated_at: Timestamp,
}

impl WorkloadStatus {
    /// Whether it is idle, or paused for that.
    pub(crate) fn is_idle(&self) -> bool {
        match self.phase {
            Some(Phase::Idle) => true,
            Some(Phase::Pausing | Phase::Paused) => {
                self.pause.as_ref().is_some_and(|pause| pause.reason == PauseReason::Idle)
            }
            _ => false,
        }
    }

    /// Whether the target runs, or is about to.
    pub(crate) fn is_awake(&self) -> bool {
        match self.phase {
            Some(Phase::Resuming) => true,
            Some(Phase::Running | Phase::Idle | Phase::Scaling) => {
                self.cost.as_ref().is_some_and(|cost| cost.resources.replicas > 0)
            }
            _ => false,
        }
    }
}
