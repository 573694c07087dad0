//! The status that every kind shares.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::workload::{PolicyStatus, WorkloadStatus};
use super::{AuditStatus, ChartStatus, DecisionStatus, GatePolicy, Inventory, LockStatus, Reason, Verb, WaitingFor};

/// What moorline last saw and did.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// Where the resource is in its life.
    #[serde(default)]
    pub lifecycle: Lifecycle,
    /// The lifecycle in three values, for clients that poll.
    #[serde(default)]
    pub state: State,
    /// The generation of the spec that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
    /// `Paused` and `Degraded`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The last 32 transitions, approvals and rejections, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// What it waits for, up to 32 entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<WaitingFor>,
    /// Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub authors: BTreeSet<String>,
    /// For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub covered: BTreeSet<String>,
    /// The objects that differ from Git and are left so by `moorline.dev/reconcile: disabled`, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// While its objects are still marked as Flux's: what taking them over changes beyond labels, up to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub take_over: Option<Vec<String>>,
    /// Flux's resources among its manifests that are not carried, and why, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_carried: Vec<String>,
    /// Flux's resources among its manifests, as `KIND/NAMESPACE/NAME`. Flux would prune one that is no longer there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub translated: Vec<String>,
    /// Which timer runs. A change to any input wakes the resource sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue: Option<Requeue>,
    /// The last revision that was applied in full and, where asked, found healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied_revision: Option<String>,
    /// The last revision that was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision: Option<String>,
    /// The last value of the `moorline.dev/requested-at` annotation that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// The plan that waits, and the one applied last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanStatus>,
    /// The decisions on the latest plan that had any, the oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<DecisionStatus>,
    /// The gate in force, if it has an approval rule. A looser one in the spec takes its place once it has passed this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gate: Option<Box<GatePolicy>>,
    /// The last revision that was fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<Artifact>,
    /// Where a rollback leads, if there is an earlier healthy render.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackStatus>,
    /// How versions come to it, and how they have fared in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Box<super::PromotionStatus>>,
    /// The revision that it takes through its resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<super::RolloutStatus>>,
    /// The chart of the last release that was completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartStatus>,
    /// The names of the module's outputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub available_outputs: Vec<String>,
    /// The lock on the state that is in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<LockStatus>,
    /// The resources in the state, if `spec.enableInventory` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// Where the workload stands.
    #[serde(flatten)]
    pub workload: WorkloadStatus,
    /// What a policy covers.
    #[serde(flatten)]
    pub policy: PolicyStatus,
    /// How far the audit log has followed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<AuditStatus>,
    /// When deletion was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deleted_at: Option<Timestamp>,
}

/// Where a resource is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Lifecycle {
    /// Accepted, and not yet started.
    #[default]
    Pending,
    /// On its way to being active for the first time.
    Creating,
    /// Live state equals desired state.
    Active,
    /// On its way back to being active.
    Updating,
    /// A step failed.
    Error,
    /// Deletion was requested.
    Deleting,
}

/// The lifecycle in three values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum State {
    /// Neither active nor failed.
    #[default]
    Pending,
    /// Active.
    Succeeded,
    /// A step failed.
    Failed,
}

/// Which timer runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Requeue {
    /// A back-off that starts at milliseconds.
    Immediate,
    /// `spec.retryInterval`.
    RetryInterval,
    /// `spec.interval`.
    Interval,
    /// None.
    Manual,
}

/// One aspect of a resource's state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// The aspect.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one word.
    pub reason: String,
    /// Why, for a person.
    pub message: String,
    /// The generation of the spec that it describes.
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(with = "String")]
    pub last_transition_time: Timestamp,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not.
    False,
    /// Work is under way.
    Unknown,
}

/// A transition, or a decision on a plan.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The lifecycle from then on.
    pub lifecycle: Lifecycle,
    /// The state from then on.
    pub state: State,
    /// Why, in one word.
    pub reason: String,
    /// Why, for a person.
    pub message: String,
    /// When it first happened.
    #[schemars(with = "String")]
    pub last_transition_at: Timestamp,
    /// The revision concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The newest commit up to that revision which touches the resource's inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The plan concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// Who decided on the plan, and how, for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The way that the decision came in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    /// The name of whoever decided, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// Whether the API server authenticated `identity`. If not, it is only claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
    /// How often in a row this failure happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrences: Option<i64>,
    /// When this failure last happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_occurred_at: Option<Timestamp>,
}

/// The way that a decision on a plan came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Channel {
    /// An annotation, set with kubectl or any other client.
    Annotation,
    /// The daemon's HTTP API.
    Api,
    /// The `moorline` command.
    Cli,
    /// A commit, applied by the resource's parent.
    Commit,
    /// A review of a pull request that was merged.
    #[serde(rename = "pullRequest")]
    PullRequest,
    /// An edit to `spec.approvePlan`.
    Spec,
    /// A Receiver of type `approval`.
    Webhook,
}

/// The plan that waits, and the one applied last.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlanStatus {
    /// Id of the plan that waits for approval or for a window, or was rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
    /// Since when that plan has waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub pending_since: Option<Timestamp>,
    /// Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals: Option<String>,
    /// Id of an approved plan that is not applied in full. Rejecting it ends the retries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<String>,
    /// Id of the plan applied last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<String>,
    /// Counts of the changes that wait or are reported, else of those applied last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// Where a rollback leads.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RollbackStatus {
    /// The revision at which that render was first healthy. Empty if a release is being uninstalled instead.
    pub revision: String,
    /// That render is the desired state, until the inputs change.
    pub active: bool,
}

/// The files of one revision.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Artifact {
    /// The revision, such as `main@sha1:<hex>`.
    pub revision: String,
    /// `sha256:<hex>` over the commit and its files.
    pub digest: String,
    /// Total size of the files, in bytes.
    pub size: i64,
    /// When this revision was first fetched.
    #[schemars(with = "String")]
    pub last_update_time: Timestamp,
    /// The commit of the revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
}

/// What a commit says about itself. None of it is verified.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// Its page on the Git host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The author's name.
    pub author: String,
    /// The addresses of its author, its co-authors and its committer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub emails: Vec<String>,
    /// The first paragraph of the message, on one line.
    pub subject: String,
    /// When it was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
}

impl Artifact {
    pub(crate) fn version(&self) -> super::Version {
        super::Version { revision: self.revision.clone(), fetched_at: Some(self.last_update_time) }
    }
}

impl Commit {
    pub(crate) fn short_id(&self) -> &str {
        self.id.get(..8).unwrap_or(&self.id)
    }
}

impl std::fmt::Display for Commit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} ({})", self.short_id(), self.subject, self.author)
    }
}

impl HistoryEntry {
    pub(crate) fn reason(&self) -> Reason {
        Reason::of(&self.reason)
    }
}

impl Status {
    pub(crate) fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub(crate) fn ready(&self) -> Option<&Condition> {
        self.condition(super::names::condition::READY)
    }

    pub(crate) fn reason(&self) -> Reason {
        Reason::of(self.reason_text())
    }

    /// The reason as it is written, for people to read.
    pub(crate) fn reason_text(&self) -> &str {
        self.ready().map_or("", |ready| &ready.reason)
    }

    pub(crate) fn message(&self) -> &str {
        self.ready().map_or("", |ready| &ready.message)
    }

    pub(crate) fn pending_plan(&self) -> Option<&str> {
        self.plan.as_ref()?.pending.as_deref()
    }

    /// The plan that can be approved or rejected.
    pub(crate) fn decidable_plan(&self) -> Option<&str> {
        self.pending_plan().or(self.plan.as_ref()?.started.as_deref())
    }

    pub(crate) fn has_been_active(&self) -> bool {
        self.revision().is_some() || self.history.iter().any(|entry| entry.lifecycle == Lifecycle::Active)
    }

    /// The newest entry of the history that is no decision.
    pub(crate) fn last_transition(&self) -> Option<&HistoryEntry> {
        self.history.iter().find(|entry| entry.by.is_none())
    }

    /// The history's decisions on a plan, newest first.
    pub(crate) fn history_of<'a>(&'a self, plan: &'a str) -> impl Iterator<Item = &'a HistoryEntry> {
        self.history.iter().filter(move |entry| entry.by.is_some() && entry.plan.as_deref() == Some(plan))
    }

    /// The history's decisions that `old` lacks, the oldest first. What it has inherited from a predecessor is left out.
    pub(crate) fn decisions_since<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a HistoryEntry> {
        let first = self.history.iter().position(|entry| entry.lifecycle == Lifecycle::Pending && entry.by.is_none());
        let own = self.history[..first.unwrap_or(self.history.len())].iter().rev();
        own.filter(|entry| entry.by.is_some() && !old.history.contains(entry))
    }

    pub(crate) fn decisions_on<'a>(&'a self, plan: &'a str) -> impl Iterator<Item = &'a DecisionStatus> {
        self.decisions.iter().filter(move |decision| decision.plan == plan)
    }

    /// The approvals that count, newest first.
    pub(crate) fn approvals<'a>(&'a self, plan: &'a str) -> impl Iterator<Item = &'a HistoryEntry> {
        let counts = move |entry: &&HistoryEntry| {
            let mut counted = self.decisions_on(plan).filter(|one| !one.withdrawn && one.not_counted.is_none());
            counted.any(|one| one.verb == Verb::Approve && entry.by.as_ref() == Some(&one.by))
        };
        self.history_of(plan).filter(|entry| entry.reason() == Reason::PlanApproved).filter(counts)
    }

    /// Who has approved the plan, for a person.
    pub(crate) fn approved_by(&self, plan: &str) -> Option<String> {
        let mut all = Vec::from_iter(self.approvals(plan).filter_map(|entry| entry.by.as_deref()));
        all.reverse();
        all.dedup();
        (!all.is_empty()).then(|| all.join(" and "))
    }

    pub(crate) fn soaks(&self) -> &[super::Soak] {
        self.promotion.as_ref().map_or(&[], |promotion| &promotion.soaks)
    }

    pub(crate) fn current_version(&self) -> Option<&super::Version> {
        self.promotion.as_ref()?.current.as_ref()
    }

    /// While there is one, it is behind its source on purpose.
    pub(crate) fn next_version(&self) -> Option<&super::NextVersion> {
        self.promotion.as_ref()?.next.as_ref()
    }

    /// The revision that the resource stands at: fetched for a source, applied for the rest.
    pub(crate) fn revision(&self) -> Option<&str> {
        self.artifact.as_ref().map(|artifact| artifact.revision.as_str()).or(self.last_applied_revision.as_deref())
    }
}
