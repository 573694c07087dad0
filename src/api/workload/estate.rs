//! The `WorkloadPolicy` kind.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::policy::number;
use super::{ManagedWorkloadSpec, WorkloadKind, WorkloadRef};
use crate::api::common::{NAME_PATTERN, seconds};
use crate::api::{GoDuration, Status};

/// The fields of a ManagedWorkload's spec that the policy decides.
const NOT_IN_TEMPLATE: [&str; 2] = ["target", "serviceAccountName"];

/// Which workloads to cover, and what to do with them.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "WorkloadPolicy", plural = "workloadpolicies", namespaced)]
#[kube(status = "Status", shortname = "wp", category = "moorline")]
#[kube(doc = "Gives each of many workloads a ManagedWorkload, or reports what that would save.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadPolicySpec {
    /// `suggest` only reports. `auto-manage` gives each workload a ManagedWorkload.
    #[serde(default)]
    pub mode: PolicyMode,
    /// The workloads to cover, by their labels; by default all.
    #[serde(default)]
    pub selector: LabelSelector,
    /// The namespaces to cover in place of its own, by their labels. Only a policy that is trusted may set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// The kinds to cover.
    #[serde(default = "all_kinds")]
    #[schemars(length(min = 1, max = 3))]
    pub target_kinds: Vec<WorkloadKind>,
    /// A ManagedWorkload's spec, without `target` and `serviceAccountName`.
    #[serde(default)]
    pub template: Template,
    /// For `suggest`: the most CPU that counts as idle, in percent of the requests.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 0, max = 100))]
    pub cpu_idle_threshold: i32,
    /// The same for memory. Unless it is set, memory does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub memory_idle_threshold: Option<i32>,
    /// For `suggest`: a workload that uses less of its CPU requests is oversized, in percent.
    #[serde(default = "number::<30>")]
    #[schemars(range(min = 0, max = 100))]
    pub cpu_wasteful_threshold: i32,
    /// The same for memory.
    #[serde(default = "number::<30>")]
    #[schemars(range(min = 0, max = 100))]
    pub memory_wasteful_threshold: i32,
    /// For `suggest`: the share of its requests that a workload of the right size would use at its peak, in percent.
    #[serde(default = "number::<70>")]
    #[schemars(range(min = 1, max = 100))]
    pub right_size_target: i32,
    /// How often `suggest` reads the workloads' use.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Cover nothing new, and suspend its ManagedWorkloads. A paused workload stays paused.
    #[serde(default)]
    pub suspend: bool,
    /// The policy and its ManagedWorkloads act as this service account of the policy's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

fn all_kinds() -> Vec<WorkloadKind> {
    WorkloadKind::ALL.into()
}

/// What a policy does with its workloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PolicyMode {
    /// Report what is idle or oversized.
    #[default]
    Suggest,
    /// Give each a ManagedWorkload.
    AutoManage,
}

/// A ManagedWorkload's spec with its defaults, and without `target` and `serviceAccountName`.
#[derive(Clone, Debug, Serialize)]
pub struct Template(Map<String, Value>);

impl Template {
    fn read(mut fields: Map<String, Value>) -> Result<Self, String> {
        fields.insert("target".into(), json!({"name": "any"}));
        let spec: ManagedWorkloadSpec = serde_path_to_error::deserialize(Value::Object(fields))
            .map_err(|error| format!("{}: {}", error.path(), error.inner()))?;
        let mut fields = Map::deserialize(json!(spec)).unwrap_or_default();
        fields.retain(|name, _| !NOT_IN_TEMPLATE.contains(&name.as_str()));
        Ok(Self(fields))
    }

    /// A CronJob has no use to measure and no size to set, and no expiry destroys it.
    pub(crate) fn spec_for(&self, target: &WorkloadRef) -> Value {
        let mut fields = self.0.clone();
        if target.kind == WorkloadKind::CronJob {
            fields.retain(|name, _| !["idlePolicy", "scalePolicy", "pause", "destroy"].contains(&name.as_str()));
        }
        fields.insert("target".into(), json!(target));
        Value::Object(fields)
    }
}

impl Default for Template {
    fn default() -> Self {
        Self::read(Map::new()).unwrap_or_else(|_| Self(Map::new()))
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(Map::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = ManagedWorkloadSpec::json_schema(generator);
        schema.remove("required");
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.retain(|name, _| !NOT_IN_TEMPLATE.contains(&name.as_str()));
        }
        schema
    }
}
