//! When a workload is idle, how it is sized, and what it costs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::common::{any_value, seconds};
use crate::api::{Delay, GoDuration};

pub(super) const fn number<const N: i32>() -> i32 {
    N
}

const fn half_an_hour() -> Delay {
    Delay(std::time::Duration::from_mins(30))
}

/// When a workload counts as idle. Every signal must say so; one that is missing or fails does not.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct IdlePolicy {
    /// What happens to an idle workload. `auto` is `pause`.
    #[serde(default)]
    pub action: IdleAction,
    /// The most CPU that counts as idle, in percent of the requests.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 0, max = 100))]
    pub cpu_idle_threshold: i32,
    /// The same for memory. Unless it is set memory is no signal, since an idle program keeps its heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub memory_idle_threshold: Option<i32>,
    /// Queries that hold while it is idle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub signals: Vec<Query>,
    /// How long it must be idle without a break.
    #[serde(default = "half_an_hour")]
    pub grace_period: Delay,
    /// Resume it when a query in `signals` no longer holds, or when demand is forecast.
    #[serde(default)]
    pub auto_resume: bool,
}

/// What happens to an idle workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum IdleAction {
    /// The same as `pause`.
    #[default]
    Auto,
    /// Scale it to zero.
    Pause,
    /// Delete it.
    Destroy,
}

/// A condition, asked of the daemon's Prometheus.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Query {
    /// Who is asked.
    #[serde(default)]
    pub source: SignalSource,
    /// A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
    /// samples and none is zero.
    #[serde(rename = "promQL")]
    #[schemars(length(min = 1, max = 4096))]
    pub prom_ql: String,
}

/// Who answers a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SignalSource {
    /// The daemon's `--prometheus-url`.
    #[default]
    Prometheus,
}

/// Sizes a workload to the greater of its present and its forecast CPU use.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self.minReplicas <= self.maxReplicas", "message": "minReplicas is above maxReplicas"}]))]
#[non_exhaustive]
pub struct ScalePolicy {
    /// The fewest replicas.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1))]
    pub min_replicas: i32,
    /// The most replicas.
    #[schemars(range(min = 1))]
    pub max_replicas: i32,
    /// This many, whatever the demand and the guards say. Bounds, steps and stabilization still hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub override_replicas: Option<i32>,
    /// The share of their CPU requests that the replicas are to use, in percent.
    #[serde(default = "number::<80>")]
    #[schemars(range(min = 1, max = 100))]
    pub target_utilization: i32,
    /// Limits on scaling up.
    #[serde(default)]
    pub up: Direction,
    /// Limits on scaling down.
    #[serde(default)]
    pub down: Direction,
}

/// Limits on scaling in one direction.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Direction {
    /// The least time between two steps in this direction.
    #[serde(default)]
    pub stabilization: Delay,
    /// The most replicas in one step.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_step: Option<i32>,
    /// Queries that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub guard: Vec<Query>,
}

/// The forecast of a workload's CPU use.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Prediction {
    /// The confidence, in percent, below which the forecast abstains.
    #[schemars(range(min = 0, max = 100))]
    pub confidence: i32,
    /// The IANA time zone of the workload's days and weeks; by default the schedule's, or UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// How long before forecast demand `autoResume` resumes the workload.
    pub lead: Delay,
    /// Start from what Prometheus has recorded, in place of learning for a week.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

impl Default for Prediction {
    fn default() -> Self {
        Self { confidence: 85, time_zone: None, lead: Delay(seconds::<600>().into()), history: None }
    }
}

/// Past demand in Prometheus.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct History {
    /// One series: the cores in use, averaged over the hour before. By default from cAdvisor's
    /// `container_cpu_usage_seconds_total`, for the Pods that are named after the target.
    #[serde(rename = "promQL", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub prom_ql: Option<String>,
    /// How far back, up to a year.
    #[serde(default = "seconds::<2_419_200>")]
    pub lookback: GoDuration,
}

/// Prices for the estimate of savings.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CostTracking {
    /// Each is a number, or one in a string.
    #[serde(default)]
    pub rates: Rates,
}

/// Prices, in any one currency.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rates {
    /// For one core; by default 0.031.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub cpu_per_hour: Option<Value>,
    /// For one GiB; by default 0.004.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub memory_per_hour: Option<Value>,
    /// For one GiB; by default 0.08.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub storage_per_month: Option<Value>,
}
