//! Checks that no entry is missing or edited.

use std::collections::BTreeMap;

use serde::Serialize;

use super::segment::hash;
use super::{Error, Event, Segment};
use crate::api::AuditPosition;
use crate::cluster::Client;

#[derive(Default, Serialize)]
pub struct Report {
    pub logs: Vec<Extent>,
    pub faults: Vec<String>,
}

#[derive(Serialize)]
pub struct Extent {
    pub log: String,
    pub first: i64,
    pub last: i64,
    /// Of the last entry. Noted elsewhere, it shows a log that was written anew from the start.
    pub hash: String,
}

/// For each log, the latest of the anchors that lies beyond its end.
pub(super) fn missing(segments: &[Segment], anchors: &[AuditPosition]) -> Vec<AuditPosition> {
    let ends: BTreeMap<_, _> = segments.iter().map(|segment| (&segment.log, segment.last)).collect();
    // Once anything has expired, so may a whole log have.
    let has_expired = ends.keys().any(|log| !segments.iter().any(|segment| segment.log == **log && segment.first == 1));
    let mut lost = BTreeMap::new();
    for anchor in
        anchors.iter().filter(|anchor| ends.get(&anchor.log).map_or(!has_expired, |last| *last < anchor.number))
    {
        let latest = lost.entry(&anchor.log).or_insert(anchor);
        *latest = anchor.max(latest);
    }
    lost.into_values().cloned().collect()
}

/// `anchors` are the entries that statuses name. They must have been read before this is called.
pub async fn verify(client: &Client, mut anchors: Vec<AuditPosition>) -> Result<Report, Error> {
    let (segments, unreadable) = Segment::list(client).await?;
    let (mut report, mut expired) = (Report::default(), BTreeMap::new());
    report.faults.extend(unreadable.iter().map(|name| format!("Secret {name} is damaged, or of a newer moorline")));
    for log in segments.chunk_by(|a, b| a.log == b.log) {
        let (id, first) = (&log[0].log, log[0].first);
        let (mut next, mut previous) = (first, None);
        for listed in log {
            let Some(stored) = listed.fetch(client).await? else { continue };
            let Ok(lines) = stored.lines().await else {
                report.faults.push(format!("Secret {} cannot be read", listed.name()));
                (next, previous) = (listed.last + 1, None);
                continue;
            };
            for line in lines {
                let entry = &line.entry;
                if entry.number > next {
                    report.faults.push(format!("entries {id}/{next} to {id}/{} are missing", entry.number - 1));
                } else if entry.number < next || entry.log != *id {
                    report.faults.push(format!("entry {} is out of place, after {id}/{}", entry.position(), next - 1));
                } else if previous.is_some_and(|previous| previous != entry.previous) {
                    report.faults.push(format!("entry {id}/{} is not as it was written", next - 1));
                }
                match (entry.event, &entry.of) {
                    (Event::Expire, Some(of)) => _ = expired.insert(of.log.clone(), of.number),
                    (Event::Gap, Some(of)) => anchors.push(of.clone()),
                    _ => {}
                }
                (next, previous) = (entry.number + 1, Some(hash(&line.text)));
            }
            if previous.as_ref() != Some(&stored.segment.hash) {
                report.faults.push(format!(
                    "Secret {} does not end with entry {id}/{} as it was written",
                    listed.name(),
                    stored.segment.last
                ));
                previous = None;
            }
        }
        report.logs.push(Extent { log: id.clone(), first, last: next - 1, hash: previous.unwrap_or_default() });
    }
    for Extent { log, first, .. } in &report.logs {
        let from = expired.get(log).copied().unwrap_or(0) + 1;
        report
            .faults
            .extend((*first > from).then(|| format!("entries {log}/{from} to {log}/{} are missing", first - 1)));
    }
    let lost = missing(&segments, &anchors).into_iter();
    report.faults.extend(lost.map(|position| format!("entry {position} is missing, and perhaps others before it")));
    Ok(report)
}
