//! The `ResourceSet` kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::common::{APPROVE_PLAN_PATTERN, NAME_PATTERN, auto, seconds, yes};
use super::{
    Approval, DeletionPolicy, Dependency, DriftDetection, GoDuration, IgnoreRule, Promotion, Rollout, SourceRef,
    Status, Window,
};

/// Which objects to make for which inputs, and under what gate.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "ResourceSet", namespaced)]
#[kube(status = "Status", shortname = "rset", category = "moorline")]
#[kube(doc = "Objects that are made once for each input. Every change is a plan that passes a gate.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResourceSetSpec {
    /// The objects to make for each input. `${{ … }}` in a value is CEL, which has the input as `inputs`.
    #[schemars(schema_with = "objects")]
    pub resources: Vec<Map<String, Value>>,
    /// Inputs, each with a `name` of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "objects")]
    pub inputs: Vec<Map<String, Value>>,
    /// Where to find more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub inputs_from: Vec<InputsFrom>,
    /// A second list. The objects are then made for each pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiply_by: Option<Multiplier>,
    /// The source of directories, files and pull requests, whose revisions `rollout` and `promotion` hold back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_ref: Option<SourceRef>,
    /// Take each change through the inputs in waves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// Give its resources only revisions that have been healthy in others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Promotion>,
    /// The gate. `auto` applies; `safe` applies unless something is deleted or replaced; `manual` or empty waits
    /// for approval; a plan id is as `manual` and approves that plan; `disable` never writes.
    #[serde(default = "auto")]
    #[schemars(regex(pattern = APPROVE_PLAN_PATTERN))]
    pub approve_plan: String,
    /// When writes may happen. Outside them a plan waits, even an approved one, and applies at the next opening.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Who must approve the plans that wait; by default, any one who may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What a pull request may do with this resource's rights before it is merged; by default none of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 6))]
    pub allow_in_pull_requests: Vec<super::Allowance>,
    /// Delete objects that were applied and are no longer made.
    #[serde(default = "yes")]
    pub prune: bool,
    /// Make even `auto` wait before it prunes all or most objects, deletes data, or loosens a child's gate.
    #[serde(default = "yes")]
    pub prune_guard: bool,
    /// Replace an object whose immutable field changed.
    #[serde(default)]
    pub force: bool,
    /// Be ready only once every object is healthy. `rollout` implies it.
    #[serde(default)]
    pub wait: bool,
    /// Fields that are set when an object is created and left alone afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
    /// What deleting this resource does to its objects.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// What to do when the cluster departs from what was applied.
    #[serde(default)]
    pub drift_detection: DriftDetection,
    /// Resources that must be ready before new desired state is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to check when nothing has signalled a change.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Longest time for one step: planning, applying, or waiting for health.
    #[serde(default = "seconds::<300>")]
    pub timeout: GoDuration,
    /// Start nothing new: no apply, no next wave, no drift repair, no teardown.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

fn objects(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "array",
        "maxItems": 10_000,
        "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    })
}

/// A list of inputs. Exactly one field is set.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InputsFrom {
    /// Directories of the source. Each has `name` and `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directories: Option<FileInputs>,
    /// YAML or JSON files of the source. Each has its own keys, `name` and `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<FileInputs>,
    /// Secrets in this namespace. Each has `name` and `labels`, and nothing of its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_configs: Option<KubeConfigInputs>,
    /// The source's open pull requests. Each has `name`, `number`, `sha`, `title`, `branch`, `author` and `labels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequestInputs>,
}

/// Paths in the source.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FileInputs {
    /// A pattern, such as `apps/*`.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// Patterns for what to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(min = 1, max = 1024)))]
    pub exclude: Vec<String>,
}

/// Secrets that hold kubeconfigs.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeConfigInputs {
    /// The labels that they all have.
    pub match_labels: BTreeMap<String, String>,
}

/// Pull requests that get a preview. Those from forks never do.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PullRequestInputs {
    /// The labels that they all have.
    #[schemars(length(min = 1, max = 20))]
    pub labels: Vec<String>,
    /// The preview's address, for the comment on the request. It may have `${{ … }}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub url: Option<String>,
}

/// The second list of inputs.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Multiplier {
    /// The key under which `inputs` has each of them.
    #[serde(rename = "as")]
    #[schemars(length(max = 63), regex(pattern = r"^[A-Za-z_][A-Za-z0-9_]*$"))]
    pub key: String,
    /// Inputs, each with a `name` of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "objects")]
    pub inputs: Vec<Map<String, Value>>,
    /// Where to find more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub inputs_from: Vec<InputsFrom>,
}

impl ResourceSetSpec {
    /// Those of both lists.
    pub(crate) fn providers(&self) -> impl Iterator<Item = &InputsFrom> {
        self.inputs_from.iter().chain(self.multiply_by.iter().flat_map(|second| &second.inputs_from))
    }
}
