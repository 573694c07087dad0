//! The check that an operator may put between the gate and the first write.

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::value::RawValue;

use super::Failure;
use crate::api::{HistoryEntry, ObjectId, Reason};
use crate::plan::{Change, PlanId, Purpose};

/// What is about to be written. Every value in it is masked.
#[derive(Serialize)]
pub struct Review<'a> {
    pub resource: &'a ObjectId,
    pub revision: Option<&'a str>,
    pub plan: &'a PlanId,
    pub purpose: Purpose,
    pub summary: String,
    pub changes: &'a [&'a Change],
    /// For a module: the plan in tofu's JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tofu: Option<&'a RawValue>,
    pub approval: Option<&'a HistoryEntry>,
    /// All that count, newest first.
    pub approvals: Vec<&'a HistoryEntry>,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// With the reason given.
    Refused(String),
    NoAnswer(String),
}

pub trait Policy: Send + Sync {
    fn review<'a>(&'a self, review: &'a Review<'a>) -> BoxFuture<'a, Result<(), Refusal>>;
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Refused(why) => {
                Self::transient(Reason::PolicyRefused, format!("the policy check refused the plan: {why}"))
            }
            Refusal::NoAnswer(why) => Self::transient(
                Reason::PolicyCheckFailed,
                format!("the policy check gave no answer, so nothing is written: {why}"),
            ),
        }
    }
}
