//! News in words, for every service alike.

use crate::{
    api::{Severity, names::reason},
    engine::{Happening, News},
    plan::{printable, short_revision, truncate},
};

const LONGEST_LINE: usize = 1200;
const LONGEST_HEADLINE: usize = 200;

pub fn severity(happening: Happening) -> Severity {
    match happening {
        // Whoever hears of a failure hears of its end.
        Happening::Failed | Happening::Recovered => Severity::Error,
        Happening::Waiting | Happening::Drifted | Happening::Repaired => Severity::Warning,
        Happening::Rejected | Happening::Applied | Happening::Synced => Severity::Info,
    }
}

pub struct Message {
    pub happening: Happening,
    /// Holds only Kubernetes names and our own words.
    pub title: String,
    /// Anyone's text, the most important first.
    lines: Vec<String>,
    /// Holds only Kubernetes names and our own words.
    pub commands: Vec<String>,
}

/// Such as `plan-… waits for approval`.
pub fn predicate(news: &News) -> String {
    let plan = news.plan.as_deref().unwrap_or("a plan");
    let plan = if news.is_teardown { &format!("teardown {plan}") } else { plan };
    match news.happening {
        Happening::Waiting if news.reason == reason::WINDOW_CLOSED => format!("{plan} waits for a window"),
        Happening::Waiting => format!("{plan} waits for approval"),
        Happening::Rejected => format!("{plan} was rejected"),
        Happening::Applied => format!("applied {plan}"),
        Happening::Failed => format!("failed with {}", news.reason),
        Happening::Drifted => "differs from Git".to_owned(),
        Happening::Repaired => "undid drift".to_owned(),
        Happening::Recovered => "recovered".to_owned(),
        Happening::Synced => "is in sync".to_owned(),
    }
}

impl Message {
    pub fn of(news: &News, cluster: Option<&str>) -> Self {
        let (args, plan, changes) = (news.resource.cli_args(), news.plan.as_deref().unwrap_or_default(), &news.changes);
        let awaits_approval = news.happening == Happening::Waiting && news.reason == reason::AWAITING_APPROVAL;
        let is_outlined = awaits_approval || news.happening == Happening::Applied;
        let mut lines = vec![if is_outlined { changes.summary.clone() } else { news.message.clone() }];
        lines.extend(news.approved_by.iter().map(|by| format!("Approved by {by}")));
        let overrides = news.decisions.iter().filter(|entry| entry.reason == reason::WINDOW_OVERRIDDEN);
        lines.extend(overrides.take(1).map(|entry| entry.message.clone()));
        if news.is_teardown && awaits_approval {
            lines.push("The resource is being deleted. Rejecting the plan leaves its objects in place.".into());
        }
        lines.extend(news.revision.iter().map(|revision| format!("Revision {}", short_revision(revision))));
        lines.extend(news.commit.iter().map(|commit| format!("Commit by {}: {}", commit.author, commit.subject)));
        if is_outlined || news.happening == Happening::Waiting {
            lines.extend(changes.headlines.iter().map(|line| format!("• {}", truncate(line, LONGEST_HEADLINE))));
            lines.extend((changes.left_out > 0).then(|| format!("and {} more", changes.left_out)));
        }
        let commands = match news.happening {
            _ if awaits_approval => vec![format!("moorline diff {args}"), format!("moorline approve {args} {plan}")],
            Happening::Waiting | Happening::Drifted => vec![format!("moorline diff {args}")],
            Happening::Failed => vec![format!("moorline why {args}")],
            _ => Vec::new(),
        };
        let place = cluster.map(|cluster| format!(" in {cluster}")).unwrap_or_default();
        Self {
            happening: news.happening,
            title: format!("{}{place}: {}", news.resource, predicate(news)),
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
    use crate::{api::Commit, engine::Outline, plan::ObjectId};

    /// With `text` wherever a user's text can be.
    pub fn news(happening: Happening, text: &str) -> News {
        News {
            resource: ObjectId::resource("Kustomization", &"n".repeat(63), &"a".repeat(63)),
            happening,
            repeats: false,
            reason: reason::WINDOW_CLOSED.into(),
            message: text.into(),
            revision: Some(format!("{text}@sha1:{}", "1".repeat(40))),
            commit: Some(Commit { author: text.into(), subject: text.into(), time: None }),
            plan: Some("plan-0123456789ab".into()),
            changes: Outline { summary: "1 to create".into(), headlines: vec![text.into(); 20], left_out: 5 },
            approved_by: Some(text.into()),
            decisions: Vec::new(),
            is_teardown: false,
            at: jiff::Timestamp::UNIX_EPOCH,
        }
    }
}
