//! Spec fields that shape what is rendered.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LocalRef;

/// A change to rendered objects, made by kustomize.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Patch {
    /// A strategic merge patch, or a list of JSON patch operations, as YAML text.
    pub patch: String,
    /// The objects to patch; by default the one that the patch names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Selector>,
}

/// Replaces a container image.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Image {
    /// The image as the manifests name it, without a tag.
    pub name: String,
    /// The name to put in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The tag to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The digest to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// Set on every object itself, and not on selectors or Pod templates.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CommonMetadata {
    /// Labels. They beat an object's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations. They beat an object's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// Annotations that kustomize adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum BuildMetadata {
    /// The file that an object came from.
    OriginAnnotations,
    /// The transformers that changed it.
    TransformerAnnotations,
}

/// How to open encrypted files.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Decryption {
    /// What they were encrypted with.
    #[schemars(extend("enum" = ["sops"]))]
    pub provider: String,
    /// A Secret with any of the keys `*.agekey`, `*.asc`, `sops.vault-token`, `sops.vault-allowlist`,
    /// `sops.aws-kms`, `sops.azure-kv` and `sops.gcp-kms`. Without one, sops uses a cloud identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// sops gets the cloud identity of this service account, of the same namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// When to go back to the last healthy render.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollback {
    /// When new desired state fails its health checks. The way back is a plan, and holds until the inputs change.
    #[serde(default)]
    pub on_failure: bool,
}

/// Selects objects. Everything that is set must match.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Selector {
    /// A regular expression for the whole API group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// A regular expression for the whole API version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A regular expression for the whole kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A regular expression for the whole name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A regular expression for the whole namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A label selector, as kubectl's `-l` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// The same, over annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
}
