//! The `Terraform` kind.

mod inputs;

use std::collections::BTreeMap;

pub use inputs::{
    EnvFrom, EnvVar, FileLocation, FileMapping, KeyRef, KeysFrom, NamedInput, OptionalRef, RunnerPodSpec,
    RunnerPodTemplate, SecretKey, SecretRef, ValueFrom, Variable, VarsFrom,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::common::{APPROVE_PLAN_PATTERN, LABEL_VALUE_PATTERN, NAME_PATTERN, any_value, seconds};
use super::{Delay, Dependency, DriftDetection, GoDuration, SourceRef, Status, Window};

/// Which module to run, with what inputs, and under what gate.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "Terraform", plural = "terraforms", namespaced)]
#[kube(status = "Status", shortname = "tf", category = "moorline")]
#[kube(doc = "An OpenTofu or Terraform module that moorline keeps applied. Every change is a plan that passes a gate.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TerraformSpec {
    /// The source that holds the module.
    pub source_ref: SourceRef,
    /// The module's directory; by default the source's root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// The gate. `manual` or empty waits for approval; a plan id is as `manual` and approves that plan; `safe` applies
    /// unless something is destroyed or replaced; `auto` applies; `disable` never writes.
    #[serde(default = "manual")]
    #[schemars(regex(pattern = APPROVE_PLAN_PATTERN))]
    pub approve_plan: String,
    /// The same as `approvePlan: disable`, whatever that and `force` say.
    #[serde(default)]
    pub plan_only: bool,
    /// The same as `approvePlan: auto`, unless that is `disable` or `planOnly` is set.
    #[serde(default)]
    pub force: bool,
    /// When applies may start. Outside them a plan waits, even an approved one, and applies at the next opening.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Who must approve the plans that wait; by default, any one who may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<crate::api::Approval>,
    /// Apply only what has been healthy in other resources. The gate then decides as usual.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<crate::api::Promotion>,
    /// What a pull request may do with this resource's rights before it is merged; by default none of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 6))]
    pub allow_in_pull_requests: Vec<crate::api::Allowance>,
    /// Plan to destroy everything. That plan passes the gate like any other.
    #[serde(default)]
    pub destroy: bool,
    /// Deleting this resource destroys what the module made. That plan passes the gate like any other.
    #[serde(default)]
    pub destroy_resources_on_deletion: bool,

    /// Values for the module's variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vars: Vec<Variable>,
    /// Secrets and ConfigMaps whose keys are variables. They beat `vars`, and later ones beat earlier ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vars_from: Vec<VarsFrom>,
    /// The value of the variable `values`. `${{ .NAME.KEY }}` in a string is a key of `readInputsFromSecrets`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub values: Option<Value>,
    /// Secrets that `values` may refer to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_inputs_from_secrets: Vec<NamedInput>,
    /// Variable files, from the source's root. They beat all other values, and later ones beat earlier ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 99))]
    pub tf_vars_files: Vec<String>,
    /// Environment variables for tofu and its providers. They beat `envFrom`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Secrets and ConfigMaps whose keys are environment variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFrom>,
    /// Another place for `env` and `envFrom`. There is no runner Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner_pod_template: Option<RunnerPodTemplate>,
    /// Keys of Secrets that are files while tofu runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_mappings: Vec<FileMapping>,
    /// A Secret with tofu's CLI configuration, in its one key that ends with `.tfrc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cli_config_secret_ref: Option<SecretRef>,

    /// Which of the daemon's programs to run: a range such as `1.9.x`, perhaps after `tofu` or `terraform`. By default
    /// the daemon's `--terraform-program`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100))]
    pub version: Option<String>,
    /// The workspace. Each has a state of its own.
    #[serde(default = "default_workspace")]
    #[schemars(length(min = 1, max = 63), regex(pattern = LABEL_VALUE_PATTERN))]
    pub workspace: String,
    /// Addresses to restrict plans to, as with `-target`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// How many operations tofu runs at once; 0 leaves that to tofu.
    #[serde(default)]
    pub parallelism: u16,
    /// Where the state is. By default in the module's own backend or, if it has none, in the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend_config: Option<BackendConfig>,
    /// Secrets and ConfigMaps whose keys are settings of the backend, as with `-backend-config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backend_configs_from: Vec<KeysFrom>,
    /// What to do when the state is locked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tfstate: Option<StateLocking>,

    /// A Secret to keep the module's outputs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_outputs_to_secret: Option<OutputsSecret>,
    /// Addresses that must answer for this resource to be ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub health_checks: Vec<Probe>,
    /// List the module's resources in `status.inventory`.
    #[serde(default)]
    pub enable_inventory: bool,
    /// What to do when the infrastructure departs from what was applied.
    #[serde(default)]
    pub drift_detection: DriftDetection,
    /// The same as `driftDetection.mode: disabled`.
    #[serde(default)]
    pub disable_drift_detection: bool,
    /// Resources that must be ready before new desired state is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,

    /// How often to plan in order to find drift.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// `ExponentialBackoff` doubles that wait with each failure in a row.
    #[serde(default)]
    pub retry_strategy: RetryStrategy,
    /// The longest wait under `ExponentialBackoff`.
    #[serde(default = "seconds::<86400>")]
    pub max_retry_interval: GoDuration,
    /// When to stop retrying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remediation: Option<Remediation>,
    /// Longest time for one run of tofu, or for the wait for health.
    #[serde(default = "seconds::<3600>")]
    pub timeout: GoDuration,
    /// Start nothing new: no plan, no apply, no teardown.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// The Secret that has the state of the resource `name`, unless its spec says that the state is elsewhere.
pub(crate) fn state_secret(name: &str, spec: &Value) -> Option<String> {
    let (backend, given) =
        (&spec["backendConfig"], |value: &'_ Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned));
    let workspace = given(&spec["workspace"]).unwrap_or_else(default_workspace);
    let is_elsewhere = backend["disable"] == true || given(&backend["customConfiguration"]).is_some();
    (!is_elsewhere)
        .then(|| format!("tfstate-{workspace}-{}", given(&backend["secretSuffix"]).as_deref().unwrap_or(name)))
}

fn manual() -> String {
    "manual".to_owned()
}

fn default_workspace() -> String {
    "default".to_owned()
}

/// Where the state is.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackendConfig {
    /// Use the module's own backend, even if the cluster has a state under this resource's name.
    #[serde(default)]
    pub disable: bool,
    /// Keep the state in Secret `tfstate-<workspace>-<secretSuffix>`, even if the module has a backend.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub secret_suffix: Option<String>,
    /// Keep the state in the cluster, even if the module has a backend.
    #[serde(default)]
    pub in_cluster_config: bool,
    /// More labels for the state's Secret and Lease.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// A `backend` block to use in place of the module's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub custom_configuration: String,
}

/// What to do when the state is locked.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StateLocking {
    /// `yes` releases the lock that `lockIdentifier` names. Under all three values a lock that one of this resource's
    /// own runs left behind is released, and anyone else's is not.
    #[serde(default)]
    pub force_unlock: ForceUnlock,
    /// The id of the lock to release.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lock_identifier: String,
    /// How long a run waits for the lock before it fails; by default not at all.
    #[serde(default)]
    pub lock_timeout: Delay,
}

/// Whether to release someone else's lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForceUnlock {
    /// Never.
    #[default]
    No,
    /// Only the one that `lockIdentifier` names.
    Yes,
    /// The same as `no`.
    Auto,
}

/// A Secret for the module's outputs.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OutputsSecret {
    /// Name of the Secret, in this resource's namespace.
    #[schemars(length(min = 1, max = 253), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// The outputs to write, each as `name` or `name:key`; by default all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// Labels for the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// An address that must answer. `${{ .NAME }}` in it is an output.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Probe {
    /// What to call it in messages.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// `tcp` connects to `address`; `http` gets `url` and wants a status from 200 to 399.
    #[serde(rename = "type")]
    pub kind: ProbeType,
    /// For `http`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// For `tcp`: `host:port`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// Longest time for one try.
    #[serde(default = "seconds::<20>")]
    pub timeout: GoDuration,
}

/// How an address is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProbeType {
    /// By connecting.
    Tcp,
    /// By a GET.
    Http,
}

/// How the wait after a failure grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum RetryStrategy {
    /// It does not.
    #[default]
    StaticInterval,
    /// It doubles.
    ExponentialBackoff,
}

/// When to stop retrying.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Remediation {
    /// How often to try again after a failure; without limit if absent or negative. After that the resource is stalled
    /// until its spec, module or inputs change, or a reconcile is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<i64>,
}
