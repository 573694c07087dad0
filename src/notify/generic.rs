//! News as JSON, for any endpoint.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::message::{Message, severity};
use crate::engine::{Happening, News};

pub fn body(news: &News, message: &Message, cluster: Option<&str>) -> Value {
    let event = match news.happening {
        Happening::Waiting => "planWaiting",
        Happening::Rejected => "planRejected",
        Happening::Applied => "applied",
        Happening::Failed => "failed",
        Happening::Drifted | Happening::Repaired => "drift",
        Happening::Recovered => "recovered",
        Happening::Synced => "synced",
    };
    let (resource, changes) = (&news.resource, &news.changes);
    let id = Sha256::digest(format!("{resource} {event} {}", news.at));
    json!({
        "version": 1,
        "id": hex::encode(&id[..16]),
        "time": news.at,
        "event": event,
        "severity": severity(news.happening),
        "cluster": cluster,
        "kind": resource.kind,
        "namespace": resource.namespace,
        "name": resource.name,
        "title": message.title,
        "reason": news.reason,
        "message": news.message,
        "revision": news.revision,
        "commit": news.commit.as_ref().map(|commit| json!({"author": commit.author, "subject": commit.subject})),
        "plan": news.plan,
        "summary": news.plan.as_ref().map(|_| &changes.summary),
        "changes": news.plan.as_ref().map_or(&[][..], |_| &changes.headlines),
        "teardown": news.is_teardown,
        "approvedBy": news.approved_by,
        "decisions": news.decisions,
        "commands": message.commands,
    })
}
