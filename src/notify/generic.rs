//! Notification as JSON, for any endpoint.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::message::{Message, severity};
use crate::engine::{Notification, NotificationKind};

pub fn body(notification: &Notification, message: &Message, cluster: Option<&str>) -> Value {
    let event = match notification.kind {
        NotificationKind::Waiting => "planWaiting",
        NotificationKind::Rejected => "planRejected",
        NotificationKind::Applied => "applied",
        NotificationKind::Failed => "failed",
        NotificationKind::Drifted | NotificationKind::Repaired => "drift",
        NotificationKind::Recovered => "recovered",
        NotificationKind::Synced => "synced",
    };
    let (resource, changes) = (&notification.resource, &notification.changes);
    let id = Sha256::digest(format!("{resource} {event} {}", notification.at));
    json!({
        "version": 1,
        "id": hex::encode(&id[..16]),
        "time": notification.at,
        "event": event,
        "severity": severity(notification.kind),
        "cluster": cluster,
        "kind": resource.kind,
        "namespace": resource.namespace,
        "name": resource.name,
        "title": message.title,
        "reason": notification.reason.as_str(),
        "message": notification.message,
        "revision": notification.revision,
        "commit": changes.commits.first().map(|commit| json!({"author": commit.author, "subject": commit.subject})),
        "commits": changes.commits,
        "highlights": changes.highlights,
        "plan": notification.plan,
        "summary": notification.plan.as_ref().map(|_| &changes.summary),
        "changes": notification.plan.as_ref().map_or(&[][..], |_| &changes.headlines),
        "teardown": notification.is_teardown,
        "approvedBy": notification.approved_by,
        "approvals": notification.approvals,
        "decisions": notification.decisions,
        "commands": message.commands,
    })
}
