//! The `GitRepository` kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::seconds;
use super::{Dependency, GoDuration, LocalRef, Status};

/// Which repository to follow, and how.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "GitRepository", plural = "gitrepositories", namespaced)]
#[kube(status = "Status", shortname = "gitrepo", category = "moorline")]
#[kube(doc = "A Git repository that moorline follows. Each revision becomes one artifact that other resources read.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitRepositorySpec {
    /// `https://…`, `http://…`, `ssh://…` or `user@host:path`. A local path works only if it is the daemon's
    /// `--repo`, or under `--allow-local-repos`.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    /// What to check out; by default the remote's default branch.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<GitRef>,
    /// A Secret with credentials. HTTPS: `username` and `password`, or `bearerToken`; `ca.crt`. SSH: `identity`,
    /// `known_hosts`, and `password` if the key has a passphrase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// `github` signs in as a GitHub App. The Secret then has `githubAppID`, `githubAppPrivateKey`, and
    /// `githubAppInstallationID` or `githubAppInstallationOwner`; for an Enterprise Server, `githubAppBaseURL`.
    /// `aws` signs in to CodeCommit and `azure` to Azure DevOps, with a cloud identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<GitProvider>,
    /// A Secret with the `address` of an HTTP proxy, and perhaps its `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalRef>,
    /// Files of other GitRepositories in this namespace, to be laid over this one's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub include: Vec<GitInclude>,
    /// Plan the pull requests into its branch, and comment on them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<super::PullRequests>,
    /// Accept a revision only if a trusted key has signed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<GitVerification>,
    /// Patterns in gitignore syntax for files to leave out. They override `.sourceignore` files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// Take only what is in these directories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sparse_checkout: Vec<String>,
    /// Include submodules.
    #[serde(default)]
    pub recurse_submodules: bool,
    /// Other namespaces whose resources may read this source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_from: Option<AccessFrom>,
    /// Resources that must be ready before the first fetch, and before one for a changed spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How often to ask the remote for changes.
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
    /// Its Secrets are read as this service account of its namespace; by default as the daemon's
    /// `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// Files of another GitRepository.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitInclude {
    /// The GitRepository.
    pub repository: LocalRef,
    /// A directory or a file of it; by default all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from_path: String,
    /// Where that goes; by default a directory with the GitRepository's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub to_path: String,
}

/// A revision to check out. The first that is set counts: `commit`, `name`, `semver`, `tag`, `branch`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GitRef {
    /// A branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// A tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// A version range such as `>=1.2.0 <2.0.0` or `1.x`. The highest matching tag is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    /// A full reference such as `refs/pull/7/head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A commit, as 40 hexadecimal digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9a-fA-F]{40}$"))]
    pub commit: Option<String>,
}

/// How the Secret is used to sign in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GitProvider {
    /// Its credentials are shown to the remote.
    Generic,
    /// It describes a GitHub App, whose installation token is shown to the remote.
    Github,
    /// There is none: a cloud identity signs in to CodeCommit.
    Aws,
    /// There is none: a cloud identity signs in to Azure DevOps.
    Azure,
}

/// What must be signed, and by whom.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitVerification {
    /// `HEAD` for the commit, `Tag` for the tag that `ref` selects, `TagAndHEAD` for both.
    #[serde(default)]
    pub mode: VerificationMode,
    /// A Secret with the trusted public keys: PGP in keys named `*.asc`, SSH in keys named `*.sshpub`.
    pub secret_ref: LocalRef,
}

/// Which objects must be signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum VerificationMode {
    /// The commit.
    #[default]
    #[serde(rename = "HEAD")]
    Head,
    /// The same, in Flux's older spelling.
    #[serde(rename = "head")]
    LowerCaseHead,
    /// The tag.
    Tag,
    /// Both.
    #[serde(rename = "TagAndHEAD")]
    TagAndHead,
}

impl VerificationMode {
    pub(crate) fn covers_commit(self) -> bool {
        self != Self::Tag
    }

    pub(crate) fn covers_tag(self) -> bool {
        matches!(self, Self::Tag | Self::TagAndHead)
    }
}

/// Namespaces that may read a source.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AccessFrom {
    /// A namespace is admitted if it matches any of these.
    pub namespace_selectors: Vec<NamespaceSelector>,
}

/// Selects namespaces by label.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NamespaceSelector {
    /// Labels that the namespace must all have. None admits every namespace.
    #[serde(default)]
    pub match_labels: BTreeMap<String, String>,
}

impl AccessFrom {
    /// `labels` are those of the reader's namespace.
    pub(crate) fn admits(&self, labels: &BTreeMap<String, String>) -> bool {
        let mut selectors = self.namespace_selectors.iter();
        selectors.any(|selector| selector.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value)))
    }
}
