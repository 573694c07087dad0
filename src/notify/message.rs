//! Notification in words, for every service alike.

use crate::api::{Reason, Severity};
use crate::engine::{Notification, NotificationKind};
use crate::plan::{printable, short_revision, truncate};

const LONGEST_LINE: usize = 1200;
const LONGEST_HEADLINE: usize = 200;
const MOST_COMMITS: usize = 3;

pub fn severity(kind: NotificationKind) -> Severity {
    match kind {
        // Whoever hears of a failure hears of its end.
        NotificationKind::Failed | NotificationKind::Recovered => Severity::Error,
        NotificationKind::Waiting | NotificationKind::Drifted | NotificationKind::Repaired => Severity::Warning,
        NotificationKind::Rejected | NotificationKind::Applied | NotificationKind::Synced => Severity::Info,
    }
}

pub struct Message {
    pub kind: NotificationKind,
    /// Holds only Kubernetes names and our own words.
    pub title: String,
    /// Anyone's text, the most important first.
    lines: Vec<String>,
    /// Holds only Kubernetes names and our own words.
    pub commands: Vec<String>,
}

/// Such as `plan-… waits for approval`.
pub fn predicate(notification: &Notification) -> String {
    let plan = notification.plan.as_deref().unwrap_or("a plan");
    let plan = if notification.is_teardown { &format!("teardown {plan}") } else { plan };
    match notification.kind {
        NotificationKind::Waiting if notification.reason == Reason::WindowClosed => {
            format!("{plan} waits for a window")
        }
        NotificationKind::Waiting if notification.reason == Reason::Frozen => format!("{plan} waits for a thaw"),
        NotificationKind::Waiting => format!("{plan} waits for approval"),
        NotificationKind::Rejected => format!("{plan} was rejected"),
        NotificationKind::Applied => format!("applied {plan}"),
        NotificationKind::Failed => format!("failed with {}", notification.reason),
        NotificationKind::Drifted => "differs from Git".to_owned(),
        NotificationKind::Repaired => "undid drift".to_owned(),
        NotificationKind::Recovered => "recovered".to_owned(),
        NotificationKind::Synced => "is in sync".to_owned(),
    }
}

impl Message {
    pub fn of(notification: &Notification, cluster: Option<&str>) -> Self {
        let (args, plan, changes) =
            (notification.resource.cli_args(), notification.plan.as_deref().unwrap_or_default(), &notification.changes);
        let awaits_approval =
            notification.kind == NotificationKind::Waiting && notification.reason == Reason::AwaitingApproval;
        let is_outlined = awaits_approval || notification.kind == NotificationKind::Applied;
        let mut lines = vec![if is_outlined { changes.summary.clone() } else { notification.message.clone() }];
        lines.extend(notification.approvals.iter().map(|approvals| format!("It has {approvals}")));
        lines.extend(notification.approved_by.iter().map(|by| format!("Approved by {by}")));
        let overrides = notification.decisions.iter().filter(|entry| entry.reason() == Reason::WindowOverridden);
        lines.extend(overrides.take(1).map(|entry| entry.message.clone()));
        if notification.is_teardown && awaits_approval {
            lines.push("The resource is being deleted. Rejecting the plan leaves its objects in place.".into());
        }
        lines.extend(notification.revision.iter().map(|revision| format!("Revision {}", short_revision(revision))));
        let commits = changes.commits.iter().take(MOST_COMMITS);
        lines.extend(commits.map(|commit| format!("Commit by {}: {}", commit.author, commit.subject)));
        lines.extend(
            changes.commits.get(MOST_COMMITS).map(|_| format!("and {} more", changes.commits.len() - MOST_COMMITS)),
        );
        lines.extend_from_slice(&changes.highlights);
        if is_outlined || notification.kind == NotificationKind::Waiting {
            lines.extend(changes.headlines.iter().map(|line| format!("• {}", truncate(line, LONGEST_HEADLINE))));
            lines.extend((changes.left_out > 0).then(|| format!("and {} more", changes.left_out)));
        }
        let commands = match notification.kind {
            _ if awaits_approval => vec![format!("moorline diff {args}"), format!("moorline approve {args} {plan}")],
            NotificationKind::Waiting | NotificationKind::Drifted => vec![format!("moorline diff {args}")],
            NotificationKind::Failed => vec![format!("moorline why {args}")],
            _ => Vec::new(),
        };
        let place = cluster.map(|cluster| format!(" in {cluster}")).unwrap_or_default();
        Self {
            kind: notification.kind,
            title: format!("{}{place}: {}", notification.resource, predicate(notification)),
            lines: lines.iter().map(|line| truncate(&printable(line), LONGEST_LINE)).collect(),
            commands,
        }
    }

    /// The lines, escaped, in at most `limit` bytes. Escaping comes last, so no cut can split an escape.
    pub fn lines(&self, limit: usize, escape: impl Fn(&str) -> String) -> Vec<String> {
        const MORE: &str = "…";
        let (mut kept, mut room) = (Vec::new(), limit - MORE.len());
        for line in &self.lines {
            let mut shorter = (0..4).map(|halvings| escape(&truncate(line, LONGEST_LINE >> halvings)));
            let Some(line) = shorter.find(|line| line.len() < room.min(limit / 2)) else {
                kept.push(MORE.to_owned());
                break;
            };
            room -= line.len() + 1;
            kept.push(line);
        }
        kept
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::api::{Commit, ObjectId};
    use crate::engine::Outline;

    /// With `text` wherever a user's text can be.
    pub fn notification(kind: NotificationKind, text: &str) -> Notification {
        Notification {
            resource: ObjectId::resource("Kustomization", &"n".repeat(63), &"a".repeat(63)),
            kind,
            repeats: false,
            reason: Reason::WindowClosed,
            message: text.into(),
            revision: Some(format!("{text}@sha1:{}", "1".repeat(40))),
            plan: Some("plan-0123456789ab".into()),
            changes: Outline {
                summary: "1 to create".into(),
                headlines: vec![text.into(); 20],
                left_out: 5,
                highlights: vec![text.into()],
                commits: vec![Commit { author: text.into(), subject: text.into(), ..Commit::default() }],
            },
            approved_by: Some(text.into()),
            approvals: Some(text.into()),
            decisions: Vec::new(),
            is_teardown: false,
            at: jiff::Timestamp::UNIX_EPOCH,
        }
    }
}
