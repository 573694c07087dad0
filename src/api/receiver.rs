//! The `Receiver` kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::seconds;
use super::{GoDuration, LocalRef, Status};

/// Who may call the hook, and what it may touch.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "Receiver", namespaced)]
#[kube(status = "Status", shortname = "rcv", category = "moorline")]
#[kube(doc = "A webhook at /hooks/{namespace}/{name}, which has sources fetched or records a decision on a plan.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReceiverSpec {
    /// Who calls, and so how a request is verified. All but `approval` ask for a reconcile.
    #[serde(rename = "type")]
    pub kind: ReceiverType,
    /// A Secret whose key `token` is shared with the caller.
    pub secret_ref: LocalRef,
    /// The resources that it may touch: for a push, the sources to fetch.
    #[schemars(length(min = 1, max = 1000))]
    pub resources: Vec<Target>,
    /// The Git host's events to act on, such as `push` or `Push Hook`; by default all. Not for `generic-hmac` or
    /// `approval`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub events: Vec<String>,
    /// How often to check when nothing has signalled a change.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Refuse every request.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// The callers that a Receiver understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReceiverType {
    /// GitHub.
    Github,
    /// GitLab, with a secret token or a signing token.
    Gitlab,
    /// Gitea or Forgejo.
    Gitea,
    /// Bitbucket Cloud or Data Center.
    Bitbucket,
    /// Anything that signs its body in `X-Signature`.
    GenericHmac,
    /// Approvals and rejections, signed in `X-Signature`.
    Approval,
}

/// One resource, or all of a kind.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// Labels that the resource must all have.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub match_labels: std::collections::BTreeMap<String, String>,
    /// Kind of the resource.
    pub kind: String,
    /// Name of the resource, or `*` for all.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the resource; by default the Receiver's. Another needs `--allow-cross-namespace-refs`, and is not
    /// for approvals.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}
