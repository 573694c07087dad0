//! The part of the status that only a `HelmRelease` has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A chart, as its `Chart.yaml` describes it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChartStatus {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The version of the application in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_version: Option<String>,
}
