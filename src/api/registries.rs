//! The `HelmRepository` and `OCIRepository` kinds.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::seconds;
use super::{AccessFrom, Cloud, Dependency, GoDuration, LocalRef, OciVerification, Status};

/// Where charts are published.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "HelmRepository", plural = "helmrepositories", namespaced)]
#[kube(status = "Status", shortname = "helmrepo", category = "moorline")]
#[kube(doc = "A chart repository, or a place in an OCI registry, that HelmReleases take charts from.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HelmRepositorySpec {
    /// `https://…` or `http://…`, where `index.yaml` is; or `oci://host/path`, below which the charts are.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    /// What the URL says already. If it is set, it must agree.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<HelmRepositoryType>,
    /// Send the credentials also where the index names another host for a chart.
    #[serde(default)]
    pub pass_credentials: bool,
    /// How to get in.
    #[serde(flatten)]
    pub login: Login,
    /// Other namespaces whose resources may read this source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_from: Option<AccessFrom>,
    /// Resources that must be ready before the first fetch, and before one for a changed spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to ask the server for changes.
    #[serde(default = "seconds::<60>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Longest time for one fetch.
    #[serde(default = "seconds::<60>")]
    pub timeout: GoDuration,
    /// Stop fetching. The last artifact stays in use.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// The protocol of a `HelmRepository`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HelmRepositoryType {
    /// An index over HTTP.
    Default,
    /// An OCI registry.
    Oci,
}

/// How to get into a registry or a chart repository.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Login {
    /// A Secret with `username` and `password`, or for a registry `.dockerconfigjson`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// A Secret whose `ca.crt` is trusted beside the system's authorities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_secret_ref: Option<LocalRef>,
    /// A Secret with the `address` of an HTTP proxy, and perhaps its `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalRef>,
    /// Let a registry speak plain HTTP, or without `certSecretRef` have a certificate that cannot be verified.
    #[serde(default)]
    pub insecure: bool,
    /// `aws`, `azure` or `gcp` signs in to that cloud's registry with a cloud identity, unless there is a `secretRef`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["generic", "aws", "azure", "gcp"]))]
    pub provider: Option<String>,
}

impl Login {
    /// As in Flux, a Secret comes first.
    pub(crate) fn cloud(&self) -> Option<Cloud> {
        self.provider.as_ref().filter(|_| self.secret_ref.is_none())?.parse().ok()
    }
}

/// Which artifact to follow, and how.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "OCIRepository", plural = "ocirepositories", namespaced)]
#[kube(status = "Status", shortname = "ocirepo", category = "moorline", root = "OciRepository")]
#[kube(doc = "An artifact in an OCI registry that moorline follows: manifests, a module or a chart.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OciRepositorySpec {
    /// `oci://host/path`, without a tag or a digest.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    /// What to pull; by default the tag `latest`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<OciRef>,
    /// Which layer has the files; by default the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer_selector: Option<LayerSelector>,
    /// Patterns in gitignore syntax for files to leave out. They override `.sourceignore` files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// Accept an artifact only if it has a trusted signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<OciVerification>,
    /// How to get in.
    #[serde(flatten)]
    pub login: Login,
    /// Other namespaces whose resources may read this source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_from: Option<AccessFrom>,
    /// Resources that must be ready before the first fetch, and before one for a changed spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to ask the registry for changes.
    #[serde(default = "seconds::<60>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Longest time for one fetch.
    #[serde(default = "seconds::<60>")]
    pub timeout: GoDuration,
    /// Stop fetching. The last artifact stays in use.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// An artifact to pull. The first that is set counts: `digest`, `semver`, `tag`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OciRef {
    /// A tag alone; a digest belongs in `digest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[A-Za-z0-9_][-A-Za-z0-9_.+]{0,127}$"))]
    pub tag: Option<String>,
    /// A version range such as `>=1.2.0 <2.0.0` or `1.x`. The highest matching tag is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    /// A regular expression that a tag must also match for `semver`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver_filter: Option<String>,
    /// The digest of the manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
}

/// Which layer has the files. It must be a gzipped tar archive.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LayerSelector {
    /// The first layer of this media type is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// `extract` leaves out ignored files, and `copy` takes all.
    #[serde(default)]
    pub operation: LayerOperation,
}

/// What is taken of a layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LayerOperation {
    /// The files that are not ignored.
    #[default]
    Extract,
    /// All files.
    Copy,
}
