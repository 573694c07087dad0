//! Promotion from one stage to the next, and through waves.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Delay;

/// Apply only what has been healthy elsewhere.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Promotion {
    /// The resources in all of which a revision, or a chart's version, must have been applied and healthy.
    #[schemars(length(min = 1, max = 32))]
    pub after: Vec<Stage>,
    /// For how long, without a break.
    #[serde(default)]
    pub soak: Delay,
}

/// A resource that gets each version before this one does.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Stage {
    /// Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Kustomization", "HelmRelease", "Terraform"]))]
    pub kind: Option<String>,
    /// Its name.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Its namespace; by default this resource's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// How versions come to a resource, and how they have fared in it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PromotionStatus {
    /// The version that it has applied, or has begun to apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Version>,
    /// A later one that is on its way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NextVersion>,
    /// The last `moorline promote`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted: Option<VersionRequest>,
    /// The `moorline rollback --to` that stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_back: Option<VersionRequest>,
    /// For a resource that others come after: what it has run, the latest last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub soaks: Vec<Soak>,
}

/// A revision of a source, or a version of a published chart.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Version {
    /// The revision, or the chart's version.
    pub revision: String,
    /// When the source fetched it, which gives revisions their order. A chart has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub fetched_at: Option<Timestamp>,
}

/// A version that a resource may not apply yet.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NextVersion {
    /// The revision, or the chart's version.
    pub revision: String,
    /// What it waits for, for a person.
    pub message: String,
}

/// A version that a person has asked for.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct VersionRequest {
    /// The value of the annotation.
    pub request: String,
    /// What it was found to name, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
}

/// How one render has fared.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Soak {
    /// A digest of the render.
    pub content: String,
    /// The latest versions that gave this render, the oldest first.
    pub versions: Vec<Version>,
    /// When it was applied.
    #[schemars(with = "String")]
    pub applied_at: Timestamp,
    /// Since when it has been healthy. Each pause moves this on by its length.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub healthy_since: Option<Timestamp>,
    /// For how long it had been healthy when that was last confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub healthy_for: Option<Delay>,
    /// Since when its health has not been known.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub paused_at: Option<Timestamp>,
    /// It has failed, and has not been healthy since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// The revision that a ResourceSet takes through its resources.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RolloutStatus {
    /// Those of its resources that read its source apply this, and nothing later.
    pub version: Version,
    /// A digest of the objects that go with it.
    pub content: String,
    /// The resources whose turn has not come, as `KIND/NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held: BTreeSet<String>,
}

impl Promotion {
    pub(crate) fn is_looser_than(&self, other: &Self) -> bool {
        self.soak.0 < other.soak.0 || other.after.iter().any(|stage| !self.after.contains(stage))
    }
}

impl Version {
    /// Without the branch or tag that it was found under.
    pub(crate) fn id(&self) -> &str {
        self.revision.rsplit('@').next().unwrap_or_default()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// How a change goes through the inputs. It stops at a failure.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollout {
    /// An input is in the first wave that matches it. Those that none matches come last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub waves: Vec<Wave>,
    /// How many inputs may be changing at one time; by default a whole wave.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub at_once: Option<u32>,
    /// How long a wave must have been healthy before the next begins.
    #[serde(default)]
    pub soak: Delay,
    /// How many inputs may be unreachable or suspended without holding up the next wave.
    #[serde(default)]
    pub max_unreachable: u32,
}

impl Rollout {
    /// Whether a change may reach an input sooner than under `other`. An edit to a wave may, for all that is known.
    pub(crate) fn is_looser_than(&self, other: &Self) -> bool {
        !self.waves.starts_with(&other.waves)
            || self.at_once.unwrap_or(u32::MAX) > other.at_once.unwrap_or(u32::MAX)
            || self.soak.0 < other.soak.0
            || self.max_unreachable > other.max_unreachable
    }
}

/// A group of inputs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Wave {
    /// CEL that is true for its inputs, such as `inputs.name == 'canary'`.
    #[serde(rename = "match")]
    #[schemars(length(min = 1, max = 4096))]
    pub condition: String,
}
