//! The `Freeze` kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{seconds, utc};
use super::{GoDuration, Status};

/// What is frozen, when and why.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "Freeze", plural = "freezes", namespaced)]
#[kube(status = "Status", shortname = "frz", category = "moorline")]
#[kube(doc = "While it is in force, plans are made and can be approved, and none is applied.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FreezeSpec {
    /// Why. It is shown wherever a plan waits.
    #[schemars(length(min = 1, max = 500))]
    pub reason: String,
    /// The namespaces whose resources are frozen, or `*` for all; by default its own. Only a Freeze in
    /// `moorline-system` may name others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 63)))]
    pub namespaces: Vec<String>,
    /// Labels that a resource must all have to be frozen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// When it begins, such as `2027-12-24T00:00:00Z`; by default at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub from: Option<String>,
    /// When it ends; by default when it is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub until: Option<String>,
    /// Five-field Unix cron. It is then in force only for `duration` from each of these times.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub schedule: Option<String>,
    /// How long each period of the schedule lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<GoDuration>,
    /// The IANA time zone of the schedule.
    #[serde(default = "utc")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,
    /// Go on undoing edits to live objects, as far as each resource's gate allows.
    #[serde(default)]
    pub repair_drift: bool,
    /// How often to check when nothing has signalled a change.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Freeze nothing.
    #[serde(default)]
    pub suspend: bool,
}
