//! Reads the entries that someone asks for.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{Entry, Error, Event, Segment};
use crate::api::{AuditPosition, GoDuration, ObjectId, Status};
use crate::cluster::Client;

/// What is empty or `None` lets all through.
#[derive(Clone, Default)]
pub struct Filter {
    pub namespaces: Vec<String>,
    pub kind: String,
    pub name: String,
    /// `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME` of an object that an apply changes.
    pub object: String,
    /// A part of the name of someone who has decided, or has written a commit.
    pub by: String,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub position: Option<AuditPosition>,
}

/// An entry; for an apply, with what came of it.
#[derive(Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub event: Event,
    pub message: String,
}

impl Record {
    /// A success is stored with the next entry. Until then it is in the resource's `status.audit.applied`.
    pub fn confirm(&mut self, status: Option<&Status>) {
        if status.and_then(|status| status.audit.as_ref()?.applied.as_ref()) == Some(&self.entry.position()) {
            self.outcome = Some(Outcome { event: Event::Applied, message: String::new() });
        }
    }

    /// Who decided, or else who wrote the commits.
    pub fn who(&self) -> String {
        let mut authors: Vec<_> = self.entry.commits.iter().map(|commit| commit.author.as_str()).collect();
        authors.sort_unstable();
        authors.dedup();
        match &self.entry.by {
            Some(_) => Vec::from_iter(self.entry.actors().map(|by| by.text.as_str())).join(" and "),
            None if authors.is_empty() => String::new(),
            None => format!("commits by {}", crate::plan::list(authors, ", ")),
        }
    }

    /// Its event, or for an apply what came of it.
    pub fn word(&self) -> Event {
        self.outcome.as_ref().map_or(self.entry.event, |outcome| outcome.event)
    }
}

/// A time, a date in UTC, or how long ago, such as `36h` or `7d`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let days = text
        .strip_suffix('d')
        .and_then(|days| days.parse::<u16>().ok())
        .map(|days| Duration::from_hours(24 * u64::from(days)));
    let ago = days
        .or(text.parse::<GoDuration>().ok().map(Duration::from))
        .and_then(|ago| Timestamp::now().checked_sub(ago).ok());
    let time = ago.or(text.parse().ok()).or(format!("{text}T00:00:00Z").parse().ok());
    time.ok_or_else(|| format!("{text:?} is not a time; write it like 36h, 7d, 2027-01-31 or 2027-01-31T09:00:00Z"))
}

fn names(wanted: &str, object: &ObjectId) -> bool {
    let is_kind = |kind: &str| kind.eq_ignore_ascii_case(&object.kind);
    wanted == object.name
        || match wanted.splitn(3, '/').collect::<Vec<_>>()[..] {
            [kind, name] => is_kind(kind) && name == object.name,
            [kind, namespace, name] => is_kind(kind) && namespace == object.namespace && name == object.name,
            _ => false,
        }
}

impl Filter {
    fn has(&self, entry: &Entry) -> bool {
        let is_resource = match &entry.resource {
            Some(id) => {
                (self.namespaces.is_empty() || self.namespaces.contains(&id.namespace))
                    && [(&self.kind, &id.kind), (&self.name, &id.name)]
                        .iter()
                        .all(|(wanted, own)| wanted.is_empty() || wanted == own)
            }
            None => self.namespaces.is_empty() && self.kind.is_empty(),
        };
        let people = entry.actors().flat_map(|by| &by.name).chain(entry.commits.iter().map(|commit| &commit.author));
        let is_by = || people.into_iter().any(|name| name.to_lowercase().contains(&self.by.to_lowercase()));
        let has_object =
            || entry.changes().is_ok_and(|all| all.iter().any(|change| names(&self.object, &change.object)));
        is_resource
            && self.position.as_ref().is_none_or(|position| *position == entry.position())
            && self.since.is_none_or(|since| entry.time >= since)
            && self.before.is_none_or(|before| entry.time < before)
            && (self.by.is_empty() || is_by())
            && (self.object.is_empty() || has_object())
    }
}

/// The newest `limit` that the reader `may_see`, the newest first.
pub async fn read<F: Future<Output = bool>>(
    client: &Client,
    filter: &Filter,
    limit: usize,
    may_see: impl Fn(Option<ObjectId>) -> F,
) -> Result<Vec<Record>, Error> {
    let (mut segments, _) = Segment::list(client).await?;
    segments.retain(|segment| filter.since.is_none_or(|since| segment.written >= since));
    segments
        .retain(|segment| filter.position.as_ref().is_none_or(|at| at.log == segment.log && at.number <= segment.last));
    segments.sort_by_key(|segment| std::cmp::Reverse((segment.written, segment.first)));
    let (mut records, mut outcomes) = (Vec::<Record>::new(), HashMap::new());
    for segment in segments {
        if records.len() >= limit && records.last().is_none_or(|oldest| oldest.entry.time > segment.written) {
            break;
        }
        for entry in segment.lines(client).await?.into_iter().rev().map(|line| line.entry) {
            if let (Event::Applied | Event::Failed | Event::Unfinished, Some(of)) = (entry.event, &entry.of) {
                outcomes.entry(of.clone()).or_insert(Outcome { event: entry.event, message: entry.message });
                continue;
            }
            let outcome = outcomes.remove(&entry.position());
            if filter.has(&entry) && may_see(entry.resource.clone()).await {
                records.push(Record { entry, outcome });
            }
        }
        records.sort_by_key(|record| std::cmp::Reverse((record.entry.time, record.entry.number)));
        records.truncate(limit);
    }
    Ok(records)
}
