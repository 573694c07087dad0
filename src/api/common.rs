//! Spec fields that several kinds share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::GoDuration;

/// The source to read files from.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SourceRef {
    /// Kind of the source.
    #[schemars(extend("enum" = ["GitRepository", "OCIRepository", "ExternalArtifact"]))]
    pub kind: String,
    /// Name of the source.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
    /// its `accessFrom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// A moorline resource that must be ready before new desired state is applied.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// Kind of the dependency; by default this resource's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Name of the dependency.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the dependency; by default this resource's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
    /// annotations, the `spec` and the `status` of the two resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub ready_expr: Option<String>,
}

/// An object in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LocalRef {
    /// Name of the object.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Another cluster to apply to.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeConfig {
    /// A Secret in the same namespace with a kubeconfig. One that runs a program or names a file is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<KubeConfigSecret>,
    /// Or a ConfigMap there, for signing in with a cloud identity. Its keys are `provider`, `cluster`, `address`,
    /// `ca.crt`, `audiences` and `serviceAccountName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<LocalRef>,
}

impl KubeConfig {
    /// The object that it names. `None` unless that is exactly one.
    pub(crate) fn input(&self) -> Option<(InputKind, String)> {
        match (&self.secret_ref, &self.config_map_ref) {
            (Some(secret), None) => Some((InputKind::Secret, secret.name.clone())),
            (None, Some(map)) => Some((InputKind::ConfigMap, map.name.clone())),
            _ => None,
        }
    }
}

/// Where a kubeconfig is kept.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KubeConfigSecret {
    /// Name of the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its key; by default `value`, or else `value.yaml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// The kinds of object that inputs are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum InputKind {
    /// Its values are masked wherever they land.
    Secret,
    /// Its values are shown.
    ConfigMap,
}

/// What to do when live state departs from what was applied.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DriftDetection {
    /// `enabled` plans a repair, `warn` only reports, `disabled` does not look. New commits apply in all three.
    #[serde(default)]
    pub mode: DriftMode,
}

/// How drift is handled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DriftMode {
    /// Plan a repair.
    #[default]
    Enabled,
    /// Report only.
    Warn,
    /// Do not look.
    Disabled,
}

/// A recurring span of time in which writes are allowed, or denied.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Window {
    /// `deny` beats `allow`. If there is any `allow` window, the time outside them is closed.
    pub kind: WindowKind,
    /// When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week.
    #[schemars(length(min = 1, max = 256))]
    pub schedule: String,
    /// How long it lasts, in elapsed time.
    pub duration: GoDuration,
    /// The IANA time zone of the schedule, such as `Europe/Berlin`.
    #[serde(default = "utc")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,
}

/// What a window does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WindowKind {
    /// Write only inside such windows.
    Allow,
    /// Never write inside it.
    Deny,
}

pub(super) fn auto() -> String {
    "auto".to_owned()
}

pub(super) fn utc() -> String {
    "UTC".to_owned()
}

pub(super) const APPROVE_PLAN_PATTERN: &str = "^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$";

pub(super) const NAME_PATTERN: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
pub(super) const NAMESPACE_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(super) const LABEL_VALUE_PATTERN: &str = r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";

pub(super) fn any_value(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

pub(super) const fn seconds<const N: u64>() -> GoDuration {
    GoDuration::seconds(N)
}

pub(super) const fn yes() -> bool {
    true
}

/// Whose rules hold where moorline's differ from Flux's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum Compatibility {
    /// Those of Flux 2.9.
    Flux,
    /// Those of Flux 2.8 and older, which leave a variable without a value empty.
    #[serde(rename = "Flux2.8")]
    OlderFlux,
}
