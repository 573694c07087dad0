//! Alertmanager. It keeps state, so each message fires at most one of a resource's alerts and ends the others.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::message::{Message, severity};
use crate::api::NotifierSpec;
use crate::engine::{Notification, NotificationKind};
use crate::outbound;

const PATH: &str = "api/v2/alerts";
/// An alert outlives this many renewals, so that those of a deleted resource end and one missed renewal ends none.
const RENEWALS: u32 = 3;
const SHORTEST_LIFE: Duration = Duration::from_mins(5);

pub fn url(address: &Url) -> Url {
    if address.path().trim_end_matches('/').ends_with(PATH) {
        address.clone()
    } else {
        outbound::below(address, PATH.split('/'))
    }
}

pub fn body(notification: &Notification, message: &Message, spec: &NotifierSpec, now: Timestamp) -> Value {
    let standing = (Duration::from(spec.interval) * RENEWALS).max(SHORTEST_LIFE);
    let alerts: &[_] = match notification.kind {
        NotificationKind::Repaired => {
            &[(NotificationKind::Repaired, "MoorlineDriftCorrected", "warning", SHORTEST_LIFE)]
        }
        _ => &[
            (NotificationKind::Failed, "MoorlineFailed", "critical", standing),
            (NotificationKind::Waiting, "MoorlinePlanWaiting", "warning", standing),
            (NotificationKind::Drifted, "MoorlineDrift", "warning", standing),
        ],
    };
    let alert = |(kind, name, level, life): &(NotificationKind, &str, &str, Duration)| {
        let resource = &notification.resource;
        let mut labels = json!({
            "alertname": name, "severity": level, "kind": resource.kind, "namespace": resource.namespace, "name": resource.name,
        });
        if let Some(cluster) = &spec.cluster {
            labels["cluster"] = cluster.as_str().into();
        }
        let fires = *kind == notification.kind && severity(*kind) >= spec.severity;
        // Alertmanager's templates put annotations into chat messages as they are, so these hold no one else's text.
        let annotations = json!({"summary": message.title, "description": description(notification, message)});
        let ends = if fires { now.checked_add(*life).unwrap_or(now) } else { now };
        // Without a start, Alertmanager takes the end for it. Of the starts of one alert it keeps the earliest.
        json!({"labels": labels, "annotations": annotations, "startsAt": now, "endsAt": ends})
    };
    let mut alerts: Vec<_> = alerts.iter().collect();
    alerts.sort_by_key(|(kind, ..)| *kind != notification.kind);
    alerts.into_iter().map(alert).collect()
}

fn description(notification: &Notification, message: &Message) -> String {
    let summary = notification.plan.iter().map(|_| notification.changes.summary.as_str());
    summary.chain(message.commands.iter().map(String::as_str)).collect::<Vec<_>>().join("\n")
}
