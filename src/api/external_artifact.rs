//! The `ExternalArtifact` kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::seconds;
use super::{AccessFrom, GoDuration, Status};

/// Which files to take from which sources.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "ExternalArtifact", namespaced)]
#[kube(status = "Status", shortname = "ea", category = "moorline")]
#[kube(doc = "A source that is made of other sources' files. It has a new revision only when those files change.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExternalArtifactSpec {
    /// The sources to copy from.
    #[schemars(length(min = 1, max = 1000))]
    pub sources: Vec<AliasedSource>,
    /// What to copy, in this order. A later file replaces an earlier one.
    #[schemars(length(min = 1, max = 1000))]
    pub copy: Vec<CopyOperation>,
    /// `@alias`, to have that source's revision in place of a digest of the files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^@[a-z0-9][-a-z0-9_]*$"))]
    pub revision: Option<String>,
    /// Other namespaces whose resources may read this source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_from: Option<AccessFrom>,
    /// How often to check when nothing has signalled a change.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Stop copying. The last artifact stays in use.
    #[serde(default)]
    pub suspend: bool,
    /// It acts as no one. This is accepted because a parent hands its own down.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// A source, and what `copy` calls it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AliasedSource {
    /// What `copy` calls it.
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9][-a-z0-9_]*$"))]
    pub alias: String,
    /// Kind of the source.
    #[schemars(extend("enum" = ["GitRepository", "OCIRepository"]))]
    pub kind: String,
    /// Name of the source.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
    /// its `accessFrom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// Files to copy.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CopyOperation {
    /// `@alias/file`; `@alias/directory/` for it with its name; `@alias/directory/**` for what is in it; or another
    /// pattern, whose matches keep their whole paths. It is an error if there is no such file.
    #[schemars(length(max = 1024), regex(pattern = "^@[a-z0-9][-a-z0-9_]*/"))]
    pub from: String,
    /// `@artifact/path`. With a closing slash it is a directory.
    #[schemars(length(max = 1024), regex(pattern = "^@artifact/"))]
    pub to: String,
    /// Patterns for files and directories to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub exclude: Vec<String>,
    /// `Overwrite` replaces a file that is there; `Merge` merges YAML into it as Helm merges values; `Extract`
    /// unpacks `.tgz` archives.
    #[serde(default)]
    pub strategy: CopyStrategy,
}

/// How files are copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum CopyStrategy {
    /// In place of what is there.
    #[default]
    Overwrite,
    /// Into the YAML that is there.
    Merge,
    /// Unpacked.
    Extract,
}
