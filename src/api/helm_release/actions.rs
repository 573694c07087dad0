//! A HelmRelease's `install`, `upgrade`, `rollback` and `uninstall`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::GoDuration;
use crate::api::common::seconds;

/// How the first release is made.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Install {
    /// Create the release's namespace if it is missing. It is never deleted.
    #[serde(default)]
    pub create_namespace: bool,
    /// What an upgrade has too.
    #[serde(flatten)]
    pub action: HelmAction,
}

/// How later releases are made.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Upgrade {
    /// Replace an object whose immutable field changed. The replacement is validated first.
    #[serde(default)]
    pub force: bool,
    /// What an install has too.
    #[serde(flatten)]
    pub action: HelmAction,
}

/// What installs and upgrades have in common.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmAction {
    /// What to do with the chart's `crds/`: `Skip`, `Create` those that are missing, or `CreateReplace` to keep them up
    /// to date. By default an install creates and an upgrade skips. They are never deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crds: Option<CrdPolicy>,
    /// Whether a failure is tried again for ever, or as `remediation` says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<ActionStrategy>,
    /// What follows a failed hook or failed health.
    #[serde(default)]
    pub remediation: HelmRemediation,
    /// Do not wait for the objects to be healthy.
    #[serde(default)]
    pub disable_wait: bool,
    /// Wait for all but Jobs.
    #[serde(default)]
    pub disable_wait_for_jobs: bool,
    /// Run no hooks.
    #[serde(default)]
    pub disable_hooks: bool,
    /// Do not check the values against the chart's schema.
    #[serde(default)]
    pub disable_schema_validation: bool,
    /// Refuse an object that exists and is not this release's, in place of taking it over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disable_take_ownership: bool,
    /// If it is longer than `spec.timeout`, it takes the place of that, for every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
}

/// What to do with a chart's `crds/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum CrdPolicy {
    /// Nothing.
    Skip,
    /// Create those that are missing.
    Create,
    /// Create them and keep them up to date.
    CreateReplace,
}

/// Whether a failure is tried again for ever.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ActionStrategy {
    /// `RemediateOnFailure` follows `remediation`; `RetryOnFailure` tries for ever.
    pub name: ActionStrategyName,
    /// The time between the tries of `RetryOnFailure`.
    #[serde(default = "seconds::<300>")]
    pub retry_interval: GoDuration,
}

/// The strategies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum ActionStrategyName {
    /// As `remediation` says.
    RemediateOnFailure,
    /// Try for ever.
    RetryOnFailure,
}

/// What follows a failed hook or failed health.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmRemediation {
    /// How often to try again, `spec.retryInterval` apart; if negative, for ever.
    #[serde(default)]
    pub retries: i64,
    /// A test that fails is only a warning. By default as `test.ignoreFailures`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_test_failures: Option<bool>,
    /// Undo the release once no try is left. By default only an upgrade with retries is undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remediate_last_failure: Option<bool>,
    /// How an upgrade is undone: `rollback`, the default, or `uninstall`. An install is always uninstalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Remedy>,
}

/// How a release is undone. Either way is a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Remedy {
    /// Go back to the last healthy release.
    Rollback,
    /// Remove its objects.
    Uninstall,
}

/// When and how to go back to the last healthy release.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmRollback {
    /// When an upgrade has failed and has no try left. The way back is a plan, and holds until the inputs change.
    #[serde(default)]
    pub on_failure: bool,
    /// Replace an object whose immutable field changes on the way back.
    #[serde(default)]
    pub force: bool,
    /// Do not wait for the objects to be healthy.
    #[serde(default)]
    pub disable_wait: bool,
    /// Wait for all but Jobs.
    #[serde(default)]
    pub disable_wait_for_jobs: bool,
    /// Run no hooks.
    #[serde(default)]
    pub disable_hooks: bool,
    /// If it is longer than `spec.timeout`, it takes the place of that, for every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
}

/// Whether a chart's tests are run.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
#[serde(rename_all = "camelCase")]
pub struct HelmTest {
    /// Run them as the last hooks of each install and upgrade.
    #[serde(default)]
    pub enable: bool,
    /// A test that fails is only a warning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_failures: bool,
    /// Which tests to run; by default all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<TestFilter>,
    /// If it is longer than `spec.timeout`, it takes the place of that, for every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
}

/// A test to run, or to leave out.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TestFilter {
    /// The name of its object.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Leave it out.
    #[serde(default)]
    pub exclude: bool,
}

impl HelmTest {
    pub(crate) fn runs(&self, name: &str) -> bool {
        let named = |exclude| self.filters.iter().filter(move |filter| filter.exclude == exclude);
        let is_wanted = named(false).next().is_none() || named(false).any(|filter| filter.name == name);
        self.enable && is_wanted && !named(true).any(|filter| filter.name == name)
    }
}

/// How a release is removed.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Uninstall {
    /// Run no hooks.
    #[serde(default)]
    pub disable_hooks: bool,
    /// If it is longer than `spec.timeout`, it takes the place of that, for every step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<GoDuration>,
}
