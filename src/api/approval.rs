//! Who must approve a plan, and what people have decided.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reason;
use super::names::annotation;

/// Who must approve the plans that wait. Only verified names count.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Approval {
    /// How many different people must approve.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 20))]
    pub count: i32,
    /// Whose approval counts; by default, that of whoever may approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub approvers: Vec<Approver>,
    /// Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
    /// or `people`, one more approval is needed.
    #[serde(default)]
    pub exclude_authors: bool,
    /// Going back to what was last applied needs no approval, unless it deletes or replaces something.
    #[serde(default)]
    pub repair_drift: bool,
    /// The reviews of a merged pull request count as approvals, if the plan is the one that they were given for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pull_requests: bool,
    /// The domains in which people commit under the address that they sign in with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), inner(length(min = 1, max = 253)))]
    pub email_domains: Vec<String>,
    /// People who have several names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    pub people: Vec<Person>,
}

fn one() -> i32 {
    1
}

/// A user, a group or a Receiver.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
#[non_exhaustive]
pub struct Approver {
    /// A user, exactly as the cluster names them, or one of a Git host, such as `github:NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub user: Option<String>,
    /// Each member of this group, or of a team of a Git host, such as `github:ORG/TEAM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub group: Option<String>,
    /// A Receiver of type `approval` in the same namespace. It is one voter, whatever names it claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub receiver: Option<String>,
}

/// One person's names.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Person {
    /// Their name in the cluster.
    #[schemars(length(min = 1, max = 256))]
    pub user: String,
    /// Their other names in the cluster, the addresses in their commits, and names such as `github:NAME`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(min = 1, max = 256)))]
    pub aliases: Vec<String>,
}

impl Approval {
    /// Whether this may let a plan through that `other` would hold.
    pub(crate) fn is_looser_than(&self, other: &Self) -> bool {
        let has_more_approvers = match other.approvers.as_slice() {
            // Receivers that are not named are one voter together.
            [] => self.approvers.iter().any(|one| one.receiver.is_some()),
            known => self.approvers.is_empty() || self.approvers.iter().any(|one| !known.contains(one)),
        };
        // Names decide who is one person and who is a known author, so any change to them can lower the bar.
        let has_other_names = (&self.people, &self.email_domains) != (&other.people, &other.email_domains);
        self.count < other.count
            || has_more_approvers
            || other.exclude_authors && !self.exclude_authors
            || self.repair_drift && !other.repair_drift
            || self.pull_requests && !other.pull_requests
            || has_other_names
    }

    /// For the plan of another resource, whose reviews may come from any repository.
    pub(crate) fn without_reviews(&self) -> Self {
        Self { pull_requests: false, ..self.clone() }
    }
}

impl std::fmt::Display for Approver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.user, &self.group, &self.receiver) {
            (Some(user), ..) => f.write_str(user),
            (_, Some(group), _) => write!(f, "group {group}"),
            (.., receiver) => write!(f, "Receiver/{}", receiver.as_deref().unwrap_or_default()),
        }
    }
}

/// What a person has said of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verb {
    /// It may be applied.
    Approve,
    /// It may not.
    Reject,
    /// It need not wait for a window, or for the end of a freeze.
    Override,
}

/// A decision that the daemon has seen.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DecisionStatus {
    /// Tells it from the other decisions.
    pub id: String,
    /// The plan that it is about.
    pub plan: String,
    /// What was decided.
    pub verb: Verb,
    /// Who decided, and how, for a person.
    pub by: String,
    /// Whether the name was authenticated.
    pub verified: bool,
    /// What they had to say.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
    /// When it was made, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// Its annotation was removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
    /// Why it does not count, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_counted: Option<String>,
}

impl std::fmt::Display for DecisionStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} by {}", self.verb.done(), self.by)?;
        if !self.comment.is_empty() {
            write!(f, ": \"{}\"", self.comment)?;
        }
        match &self.not_counted {
            _ if self.withdrawn => f.write_str(" (withdrawn)"),
            Some(why) => write!(f, " (does not count: {why})"),
            None => Ok(()),
        }
    }
}

impl Verb {
    pub(crate) const ALL: [Self; 3] = [Self::Approve, Self::Reject, Self::Override];

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Reject => "reject",
            Self::Override => "override",
        }
    }

    pub(crate) fn done(self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Reject => "rejected",
            Self::Override => "let through a closed window",
        }
    }

    pub(crate) fn annotation(self) -> &'static str {
        match self {
            Self::Approve => annotation::APPROVE,
            Self::Reject => annotation::REJECT,
            Self::Override => annotation::OVERRIDE_WINDOW,
        }
    }

    pub(crate) fn reason(self) -> Reason {
        match self {
            Self::Approve => Reason::PlanApproved,
            Self::Reject => Reason::PlanRejected,
            Self::Override => Reason::WindowOverridden,
        }
    }
}
