//! The `HelmRelease` kind.

mod actions;
pub(super) mod release;

pub use actions::{
    ActionStrategy, ActionStrategyName, CrdPolicy, HelmAction, HelmRemediation, HelmRollback, HelmTest, Install,
    Remedy, TestFilter, Uninstall, Upgrade,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::common::{APPROVE_PLAN_PATTERN, NAME_PATTERN, NAMESPACE_PATTERN, auto, seconds, yes};
use super::{
    CommonMetadata, Dependency, DriftMode, GoDuration, HealthCheckExpr, IgnoreRule, Image, InputKind, Patch, Status,
    Window,
};

/// Which chart to apply, with what values, and under what gate.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "HelmRelease", namespaced)]
#[kube(status = "Status", shortname = "hr", category = "moorline")]
#[kube(doc = "A Helm chart that moorline keeps applied. Every change, and every hook, is a plan that passes a gate.")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.chart) != has(self.chartRef)", "message": "exactly one of chart and chartRef must be set"}
]))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmReleaseSpec {
    /// The chart, by its name in a HelmRepository or its path in another source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartTemplate>,
    /// The chart, as an OCIRepository or ExternalArtifact that holds nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_ref: Option<ChartRef>,
    /// `.Release.Name`; by default this resource's name, after `targetNamespace` and a dash if that is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), regex(pattern = NAME_PATTERN))]
    pub release_name: Option<String>,
    /// `.Release.Namespace`, and that of objects which name none; by default this resource's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = NAMESPACE_PATTERN))]
    pub target_namespace: Option<String>,
    /// Where Helm keeps the record of a release that is to be adopted; by default the release's namespace, or else
    /// this resource's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = NAMESPACE_PATTERN))]
    pub storage_namespace: Option<String>,
    /// Values. They beat `valuesFrom`, but for its entries with a `targetPath`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub values: Map<String, Value>,
    /// Secrets and ConfigMaps in this resource's namespace that hold values. Later ones beat earlier ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesFrom>,
    /// Changes to what the chart renders, hooks included, in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub post_renderers: Vec<PostRenderer>,
    /// Labels and annotations for every object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common_metadata: Option<CommonMetadata>,
    /// Treat values, the chart's version, `crds/` and ignored fields exactly as Flux does. `--flux` and
    /// `moorline migrate` set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<super::Compatibility>,
    /// How the first release is made.
    #[serde(default)]
    pub install: Install,
    /// How later ones are made.
    #[serde(default)]
    pub upgrade: Upgrade,
    /// When and how to go back to the last healthy release.
    #[serde(default)]
    pub rollback: HelmRollback,
    /// Whether the chart's tests are run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<HelmTest>,
    /// How it is removed.
    #[serde(default)]
    pub uninstall: Uninstall,
    /// Health rules in CEL, in place of the built-in rules for a kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// The gate. `auto` applies; `safe` applies unless something is deleted or replaced or a hook runs; `manual` or
    /// empty waits for approval; a plan id is as `manual` and approves that plan; `disable` never writes.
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
    /// Make even `auto` wait before it prunes everything or more than half of ten or more objects, or prunes or
    /// replaces a Namespace, CRD, PersistentVolume or PersistentVolumeClaim.
    #[serde(default = "yes")]
    pub prune_guard: bool,
    /// What to do when the cluster departs from what was applied.
    #[serde(default)]
    pub drift_detection: HelmDriftDetection,
    /// Resources that must be ready before new desired state is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to check when nothing has signalled a change.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Longest time for one step: rendering, planning, applying, one hook, or waiting for health.
    #[serde(default = "seconds::<300>")]
    pub timeout: GoDuration,
    /// Start nothing new: no apply, no hook, no drift repair, no teardown.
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

impl HelmReleaseSpec {
    pub(crate) fn is_like_flux(&self) -> bool {
        self.compatibility.is_some()
    }

    pub(crate) fn runs_tests(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.enable)
    }
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn any_version() -> String {
    "*".to_owned()
}

fn values_yaml() -> String {
    "values.yaml".to_owned()
}

/// A chart in a source.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChartTemplate {
    /// Which chart, and where.
    pub spec: ChartSpec,
}

/// Which chart, and where.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChartSpec {
    /// Its name in a HelmRepository; in another source, the path of its directory or archive.
    #[schemars(length(min = 1, max = 2048))]
    pub chart: String,
    /// For a HelmRepository: a version, or a range such as `>=1.2.0 <2.0.0` or `1.x`. The highest is used.
    #[serde(default = "any_version")]
    pub version: String,
    /// The source that has it.
    pub source_ref: ChartSource,
    /// How often to ask an `oci://` HelmRepository for a new version; by default `spec.interval`. Other sources say
    /// when they have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<GoDuration>,
    /// What makes a new release of a chart in Git: `Revision`, any change to its files; `ChartVersion`, only a new
    /// version in `Chart.yaml`.
    #[serde(default)]
    pub reconcile_strategy: ReconcileStrategy,
    /// Files that are merged in this order and take the place of the chart's `values.yaml`. Their paths begin at the
    /// top of the source, or for an archive at the top of the chart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// Leave out those of `valuesFiles` that do not exist.
    #[serde(default)]
    pub ignore_missing_values_files: bool,
    /// Accept a chart from a registry only if it has a trusted signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<super::OciVerification>,
}

/// What makes a new release of a chart in Git.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum ReconcileStrategy {
    /// Any change to its files.
    #[default]
    Revision,
    /// A new version.
    ChartVersion,
}

/// The source that has a chart.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChartSource {
    /// Kind of the source.
    #[schemars(extend("enum" = ["HelmRepository", "GitRepository", "OCIRepository"]))]
    pub kind: String,
    /// Name of the source.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
    /// its `accessFrom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// A source that is a chart.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChartRef {
    /// Kind of the source.
    #[schemars(extend("enum" = ["OCIRepository", "ExternalArtifact"]))]
    pub kind: String,
    /// Name of the source.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the source; by default this resource's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// A key of a Secret or ConfigMap that holds values.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ValuesFrom {
    /// Kind of the object.
    pub kind: InputKind,
    /// Name of the object.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key. It holds YAML, or with `targetPath` one value.
    #[serde(default = "values_yaml")]
    pub values_key: String,
    /// Where the value goes, as for Helm's `--set`: `auth.users[0].password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 250))]
    pub target_path: Option<String>,
    /// With `targetPath`: the value is text as it stands, even if it reads `true` or `1`.
    #[serde(default)]
    pub literal: bool,
    /// The object may be missing.
    #[serde(default)]
    pub optional: bool,
}

/// A change to what a chart renders.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PostRenderer {
    /// What kustomize is to do.
    #[serde(default)]
    pub kustomize: KustomizeChanges,
}

/// What kustomize is to do.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KustomizeChanges {
    /// Patches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Images to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// What to do when live state departs from what was applied.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct HelmDriftDetection {
    /// `enabled` plans a repair, `warn` only reports, `disabled` does not look. New releases apply in all three.
    #[serde(default)]
    pub mode: DriftMode,
    /// Fields that are set when an object is created and left alone afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
}
