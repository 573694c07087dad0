//! The parts of the status that only a `WorkloadPolicy` has.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a policy covers, and what it has found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyStatus {
    /// How many workloads it covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workloads: Option<u32>,
    /// The workloads that its selectors pick and that it does not cover, and why, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What is wrong with its workloads' annotations, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Under `suggest`: up to 500 workloads, those that would save most first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<Suggestion>,
    /// What the workloads that it no longer covers have saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_savings: Vec<FormerSavings>,
}

/// What one workload would save. Requests and use are over all its replicas.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Suggestion {
    /// Its namespace.
    pub namespace: String,
    /// Its kind and name.
    pub workload: String,
    /// What was found.
    pub finding: Finding,
    /// The CPU that it requests, in thousandths of a core.
    pub cpu_request_millis: i64,
    /// The memory that it requests.
    pub memory_request_bytes: i64,
    /// The most CPU that it was seen to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_peak_millis: Option<i64>,
    /// The most memory that it was seen to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_peak_bytes: Option<i64>,
    /// The first reading that those rest on. It is at most eight days old.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub observed_since: Option<Timestamp>,
    /// What acting on the finding would save in a month, together with the template's schedule.
    pub monthly_savings: f64,
    /// The part of that which the template would save by itself.
    pub template_savings: f64,
}

/// What was found of a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum Finding {
    /// It could be paused.
    Idle,
    /// It could request less.
    Oversized,
    /// Only the schedule would save something.
    Scheduled,
    /// It requests neither CPU nor memory, so what it costs is not known.
    NoRequests,
}

/// What was saved in one namespace and month.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FormerSavings {
    /// Such as `2027-01`, in UTC.
    pub month: String,
    /// The namespace.
    pub namespace: String,
    /// The amount.
    pub saved: f64,
}
