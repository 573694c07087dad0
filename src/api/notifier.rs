//! The `Notifier` kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::seconds;
use super::{GoDuration, LocalRef, Status};

/// Where to send news, and which.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "moorline.dev", version = "v1", kind = "Notifier", namespaced)]
#[kube(status = "Status", shortname = "ntf", category = "moorline")]
#[kube(doc = "Tells a chat, Alertmanager, a Git host or any HTTP endpoint what happens to moorline's resources.")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NotifierSpec {
    /// The service.
    #[serde(rename = "type")]
    pub kind: NotifierType,
    /// The webhook's URL, Alertmanager's base URL, or the repository's web URL. A URL that is a secret belongs in
    /// the Secret's key `address`, which takes precedence.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub address: Option<String>,
    /// A Secret with `address`, `token`, `username` and `password`, `headers`, `proxy` and `ca.crt`, as far as they are needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// A Secret with the `address` of an HTTP proxy, and perhaps its `username` and `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<LocalRef>,
    /// The resources to report on; by default all in this namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub resources: Vec<Subject>,
    /// The least severity to report. `error`: failed and recovered. `warning`: also waiting plans and drift. `info`:
    /// also applied and rejected plans.
    #[serde(default)]
    pub severity: Severity,
    /// Regular expressions. A notification whose message matches one is not sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 1024)))]
    pub exclusion_list: Vec<String>,
    /// For Slack's `chat.postMessage`, with a bot's token in the Secret: the channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub channel: Option<String>,
    /// A name for this cluster, to tell its messages, alerts and commit statuses from those of others.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[A-Za-z0-9][-A-Za-z0-9]{0,62}$"))]
    pub cluster: Option<String>,
    /// How often to check when nothing has signalled a change, and to renew firing alerts.
    #[serde(default = "seconds::<600>")]
    pub interval: GoDuration,
    /// How long to wait after a failure to read the Secret.
    #[serde(default = "seconds::<15>")]
    pub retry_interval: GoDuration,
    /// Longest time for one request.
    #[serde(default = "seconds::<15>")]
    pub timeout: GoDuration,
    /// Send nothing. Once it is resumed, it tells only what still stands.
    #[serde(default)]
    pub suspend: bool,
    /// Every read and write for this resource is made as this service account of its namespace; by default as the
    /// daemon's `--default-service-account`, or else as the daemon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = super::common::NAME_PATTERN))]
    pub service_account_name: Option<String>,
}

/// The services that a Notifier can talk to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NotifierType {
    /// A Slack incoming webhook.
    Slack,
    /// A Microsoft Teams workflow.
    Teams,
    /// A Discord webhook.
    Discord,
    /// Prometheus Alertmanager.
    Alertmanager,
    /// Any endpoint that takes JSON, signed with the Secret's `token`.
    Generic,
    /// Any endpoint that takes JSON. It gets every entry of the audit log, in order.
    Audit,
    /// Commit statuses on GitHub.
    Github,
    /// Commit statuses on GitLab.
    Gitlab,
    /// Commit statuses on Gitea or Forgejo.
    Gitea,
}

/// How much a piece of news matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Nothing needs doing.
    #[default]
    Info,
    /// A person should look.
    Warning,
    /// Something failed, or has stopped failing.
    Error,
}

/// Resources to report on.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    /// Labels that the resource must all have.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub match_labels: std::collections::BTreeMap<String, String>,
    /// Kind of the resource, or `*` for all.
    pub kind: String,
    /// Name of the resource, or `*` for all.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Namespace of the resource, or `*` for all; by default the Notifier's. Only a Notifier in `moorline-system`
    /// may name another, or under `--allow-cross-namespace-refs` one that acts as no account.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}
