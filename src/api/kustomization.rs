//! The `Kustomization` kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{APPROVE_PLAN_PATTERN, NAMESPACE_PATTERN, auto, seconds, yes};
use super::{
    BuildMetadata, CommonMetadata, Decryption, Dependency, DriftDetection, GoDuration, Image, InputKind, Patch,
    Rollback, Selector, SourceRef, Status, Window,
};

/// Which manifests to apply, and under what gate.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "Kustomization", namespaced)]
#[kube(status = "Status", shortname = "ks", category = "moorline")]
#[kube(doc = "A directory of manifests that moorline keeps applied. Every change is a plan that passes a gate.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KustomizationSpec {
    /// The source that holds the manifests.
    pub source_ref: SourceRef,
    /// The directory to read; by default the source's root. One with a kustomization file is built by kustomize, and
    /// any other is read with all below it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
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
    pub approval: Option<crate::api::Approval>,
    /// Apply only what has been healthy in other resources. The gate then decides as usual.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<crate::api::Promotion>,
    /// What a pull request may do with this resource's rights before it is merged; by default none of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 6))]
    pub allow_in_pull_requests: Vec<crate::api::Allowance>,
    /// Delete objects that were applied and are no longer in the source.
    #[serde(default = "yes")]
    pub prune: bool,
    /// Make even `auto` wait before it prunes everything or more than half of ten or more objects, prunes or
    /// replaces a Namespace, CRD, PersistentVolume or PersistentVolumeClaim, or loosens a child's gate.
    #[serde(default = "yes")]
    pub prune_guard: bool,
    /// Replace an object whose immutable field changed. The replacement is validated first.
    #[serde(default)]
    pub force: bool,
    /// Be ready only once every applied object is healthy. `healthChecks` are checked as well.
    #[serde(default)]
    pub wait: bool,
    /// Objects that must be healthy for this resource to be ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_checks: Vec<HealthCheck>,
    /// Health rules in CEL, in place of the built-in rules for a kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// Put every namespaced object into this namespace, which is not created.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = NAMESPACE_PATTERN))]
    pub target_namespace: Option<String>,
    /// Put before every object's name, in place of the kustomization file's own prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200))]
    pub name_prefix: Option<String>,
    /// Put after every object's name, in place of the kustomization file's own suffix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200))]
    pub name_suffix: Option<String>,
    /// Patches, applied after the kustomization file's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Images to replace. What they set beats the kustomization file's entry of the same name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Directories of kustomize components, relative to `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    /// Leave out those of `components` that do not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_missing_components: bool,
    /// Annotations for kustomize to add.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_metadata: Vec<BuildMetadata>,
    /// Labels and annotations for every object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common_metadata: Option<CommonMetadata>,
    /// How to open files that SOPS encrypted. Without it, they are refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,
    /// When to go back to the last healthy render.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// Read files and variables exactly as Flux does. `--flux` and `moorline migrate` set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<super::Compatibility>,
    /// Values for the `${name}` in the manifests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_build: Option<PostBuild>,
    /// Fields that are set when an object is created and left alone afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
    /// What deleting this resource does to its objects. `MirrorPrune` deletes them if `prune` is true, `Delete`
    /// and `WaitForTermination` always do, `Orphan` never does.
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
    /// Start nothing new: no apply, no drift repair, no teardown.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
    /// Apply to another cluster. Changing it leaves the objects in the former one as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<super::KubeConfig>,
}

fn apps_v1() -> String {
    "apps/v1".to_owned()
}

/// Values for the `${name}` in the manifests. One that has neither a value nor a default is an error.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PostBuild {
    /// Values by name. They beat `substituteFrom`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub substitute: BTreeMap<String, String>,
    /// Secrets and ConfigMaps in this resource's namespace whose keys are names. Later ones beat earlier ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub substitute_from: Vec<SubstituteFrom>,
    /// `WithVariables` leaves the manifests as they are if there is no value at all; `Always` does not.
    #[serde(default)]
    pub substitute_strategy: SubstituteStrategy,
}

/// An object whose keys are variables.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SubstituteFrom {
    /// Kind of the object.
    pub kind: InputKind,
    /// Name of the object.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// It may be missing.
    #[serde(default)]
    pub optional: bool,
}

/// When to substitute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum SubstituteStrategy {
    /// Only if there is a value.
    #[default]
    WithVariables,
    /// Even if there are only defaults.
    Always,
}

/// What deleting a resource does to its objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum DeletionPolicy {
    /// Delete them if `prune` is true.
    #[default]
    MirrorPrune,
    /// Delete them.
    Delete,
    /// The same as `Delete`, which also waits until they are gone.
    WaitForTermination,
    /// Leave them.
    Orphan,
}

impl DeletionPolicy {
    pub(crate) fn deletes(self, prune: bool) -> bool {
        match self {
            Self::MirrorPrune => prune,
            Self::Orphan => false,
            Self::Delete | Self::WaitForTermination => true,
        }
    }
}

/// An object whose health counts.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheck {
    /// Group and version of the object.
    #[serde(default = "apps_v1")]
    pub api_version: String,
    /// Kind of the object.
    pub kind: String,
    /// Name of the object.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Namespace of the object; by default the one that a manifest without a namespace gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// Health rules for one kind. The object's top-level fields are variables. Tried in the order `inProgress`,
/// `failed`, `current`; if none is true, the object is in progress.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthCheckExpr {
    /// Group and version of the kind. The rule covers every version of the group.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// True when the object is healthy.
    #[schemars(length(max = 4096))]
    pub current: String,
    /// True while the object is on its way.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub in_progress: Option<String>,
    /// True when the object has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub failed: Option<String>,
}

/// Fields to leave alone.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct IgnoreRule {
    /// JSON pointers, such as `/spec/replicas`.
    pub paths: Vec<String>,
    /// The objects that the rule covers; by default all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Selector>,
}
