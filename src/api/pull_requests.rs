//! Plans on pull requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LocalRef;

/// Where to find a repository's pull requests, and which of them to plan.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PullRequests {
    /// The kind of Git host.
    pub provider: GitHost,
    /// A Secret with a `token`, or the keys of a GitHub App; `ca.crt` for a private authority.
    pub secret_ref: LocalRef,
    /// The repository's address in a browser, if that does not follow from `spec.url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub address: Option<String>,
    /// This cluster's name in the comment and in the status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = super::common::NAME_PATTERN))]
    pub cluster: Option<String>,
    /// Plan requests from forks too.
    #[serde(default)]
    pub forks: bool,
    /// Users whose requests are planned although they may not write to the repository; `*` for anyone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(min = 1, max = 256)))]
    pub authors: Vec<String>,
    /// Have the comment name objects and fields, and leave values and errors to the pages.
    #[serde(default)]
    pub hide_values: bool,
}

/// A kind of Git host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum GitHost {
    /// GitHub, or its Enterprise Server.
    Github,
    /// GitLab.
    Gitlab,
    /// Gitea or Forgejo.
    Gitea,
}

impl PullRequests {
    /// Whether this author is trusted without the right to write.
    pub(crate) fn names(&self, author: &str) -> bool {
        self.authors.iter().any(|name| name == "*" || name.eq_ignore_ascii_case(author))
    }
}

impl GitHost {
    /// What an approval rule calls a user or a team of this host.
    pub(crate) fn qualify(self, name: &str) -> String {
        format!("{self}:{}", name.to_lowercase())
    }

    pub(crate) fn is_qualified(name: &str) -> bool {
        [Self::Github, Self::Gitlab, Self::Gitea].iter().any(|host| name.starts_with(&host.qualify("")))
    }
}

/// Something that a pull request may do before it is merged, with the rights of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
pub enum Allowance {
    /// Run tofu.
    Modules,
    /// Read the cluster with a chart's `lookup`.
    Lookups,
    /// Decrypt files.
    Sops,
    /// Read Secrets that the live resource does not read.
    Secrets,
    /// Fetch kustomize's remote bases.
    RemoteBases,
    /// Fetch charts and artifacts from an address that no live source has.
    Sources,
}

impl Allowance {
    pub(crate) const ALL: [Self; 6] =
        [Self::Modules, Self::Lookups, Self::Sops, Self::Secrets, Self::RemoteBases, Self::Sources];
}
