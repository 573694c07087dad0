//! What people ask about a resource, answered once for the command line, the pages and the metrics.

mod advice;
pub mod alike;
mod contents;
mod records;
pub mod savings;
pub mod versions;
mod why;
mod workload;

pub use advice::advice;
pub use contents::{Item, contents};
use jiff::Timestamp;
pub use records::{Origin, stored_log, stored_plan};
pub use why::{Explanation, awaited, explain, message_of, read_resource, sentence};
pub use workload::made_by;

use crate::api::{ConditionStatus, Lifecycle, Reason};
use crate::engine::Resource;

/// How a resource stands, in the order in which it wants attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// A plan waits for a person.
    Approval,
    Failed,
    Drifted,
    /// By another resource, a window or a rejection.
    Held,
    Working,
    Suspended,
    Ready,
}

impl Standing {
    pub const ALL: [Self; 7] =
        [Self::Approval, Self::Failed, Self::Drifted, Self::Held, Self::Working, Self::Suspended, Self::Ready];

    pub fn of(resource: &Resource) -> Self {
        let status = &resource.status;
        match status.reason() {
            _ if resource.is_suspended(Timestamp::now()) => Self::Suspended,
            _ if !resource.is_observed() || status.ready().is_none() => Self::Working,
            _ if resource.is_ready() => Self::Ready,
            Reason::AwaitingApproval => Self::Approval,
            _ if status.lifecycle == Lifecycle::Error => Self::Failed,
            Reason::Progressing | Reason::RollingOut => Self::Working,
            Reason::RolloutStopped => Self::Failed,
            Reason::DriftDetected if status.ready().is_some_and(|ready| ready.status == ConditionStatus::Unknown) => {
                Self::Working
            }
            Reason::DriftDetected => Self::Drifted,
            why if why.is_failure() => Self::Failed,
            _ => Self::Held,
        }
    }

    /// In addresses and labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Failed => "failed",
            Self::Drifted => "drifted",
            Self::Held => "held",
            Self::Working => "working",
            Self::Suspended => "suspended",
            Self::Ready => "ready",
        }
    }
}

/// Its reason, or for a workload that is well, its phase.
pub fn word_for(resource: &Resource) -> String {
    let status = &resource.status;
    match status.workload.phase {
        _ if resource.is_suspended(Timestamp::now()) => Reason::Suspended.to_string(),
        Some(phase) if [Reason::Succeeded, Reason::Progressing].contains(&status.reason()) => format!("{phase:?}"),
        _ if !status.skipped.is_empty() => format!("{} ({} skipped)", status.reason_text(), status.skipped.len()),
        _ => status.reason_text().to_owned(),
    }
}
