//! One entry.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::api::{AuditPosition, Channel, Commit, ObjectId};
use crate::plan::{Change, truncate};

const FORMAT: u32 = 1;
/// In bytes of JSON: what one change may take with its values, what all may take with theirs, and what all may take.
/// Compressed, the last must fit a Secret.
const LARGEST_CHANGE: usize = 64 << 10;
const ROOM_FOR_VALUES: usize = 512 << 10;
const ROOM: usize = 2 << 20;
const LONGEST_MESSAGE: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Event {
    /// These changes are about to be made.
    Apply,
    /// What came of the apply that `of` names.
    Applied,
    Failed,
    Unfinished,
    /// A write that passes no gate, such as a ManagedWorkload's pause.
    Step,
    Approve,
    Reject,
    Withdraw,
    Override,
    Gate,
    Suspend,
    Resume,
    Rollback,
    /// A Freeze comes into force, or changes while it is.
    Freeze,
    Thaw,
    /// For a replacement, an unlock or a wake; or for a reconcile, with a comment.
    Request,
    Delete,
    /// The entries up to `of` are removed for their age, or for room.
    Expire,
    /// The entry that `of` names was once stored, and is not.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Actor {
    /// For a person to read.
    pub text: String,
    pub channel: Option<Channel>,
    pub name: Option<String>,
    pub verified: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub version: u32,
    /// These three are set when it is stored.
    pub log: String,
    pub number: i64,
    pub previous: String,
    pub time: Timestamp,
    pub event: Event,
    /// `None` if it is about the log itself.
    pub resource: Option<ObjectId>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
    /// For an apply: those who approved it before `by` did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_by: Vec<Actor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of: Option<AuditPosition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The gate that an apply has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    /// The address of the cluster that is written to, unless that is the daemon's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<Commit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changes: Vec<Box<RawValue>>,
    /// How many changes are stored without their values, or not at all, for their size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub abridged: Option<usize>,
}

fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

impl Entry {
    pub fn new(event: Event, resource: Option<&ObjectId>, message: &str) -> Self {
        Self {
            version: FORMAT,
            log: String::new(),
            number: 0,
            previous: String::new(),
            time: now(),
            event,
            resource: resource.cloned(),
            message: truncate(message, LONGEST_MESSAGE),
            by: None,
            also_by: Vec::new(),
            of: None,
            plan: None,
            revision: None,
            gate: None,
            cluster: None,
            commits: Vec::new(),
            changes: Vec::new(),
            abridged: None,
        }
    }

    pub(super) fn stamped(mut self) -> Self {
        self.time = now();
        self
    }

    /// All who are named, the earliest first.
    pub fn actors(&self) -> impl Iterator<Item = &Actor> {
        self.also_by.iter().rev().chain(&self.by)
    }

    pub fn position(&self) -> AuditPosition {
        AuditPosition { log: self.log.clone(), number: self.number }
    }

    /// If not all values fit, workloads and RBAC keep theirs first, and then the smallest changes.
    pub fn set_changes(&mut self, changes: &[&Change]) {
        let mut whole = Vec::from_iter(changes.iter().map(|change| to_raw_value(change).ok()));
        let size = |json: &Option<Box<RawValue>>| json.as_ref().map_or(0, |json| json.get().len());
        let mut order = Vec::from_iter(0..changes.len());
        order.sort_by_key(|at| (!changes[*at].is_weighty(), size(&whole[*at])));
        let mut used = 0;
        for at in order {
            let size = size(&whole[at]);
            if size > LARGEST_CHANGE || used + size > ROOM_FOR_VALUES {
                whole[at] = None;
            } else {
                used += size;
            }
        }
        for (change, whole) in changes.iter().zip(whole) {
            if whole.is_some() {
                self.changes.extend(whole);
                continue;
            }
            *self.abridged.get_or_insert(0) += 1;
            let note = Vec::from_iter(change.note.as_deref().into_iter().chain(["values not kept"])).join(", ");
            let bare = Change { note: Some(note), warnings: Vec::new(), ..change.with_fields(Vec::new()) };
            if let Some(json) = to_raw_value(&bare).ok().filter(|json| used + json.get().len() <= ROOM) {
                used += json.get().len();
                self.changes.push(json);
            }
        }
    }

    pub fn changes(&self) -> serde_json::Result<Vec<Change>> {
        self.changes.iter().map(|json| serde_json::from_str(json.get())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Action, FieldChange};

    #[test]
    fn a_large_apply_loses_values_and_keeps_every_object() {
        let change = |n: usize, size: usize| Change {
            fields: [FieldChange { path: "data.a".into(), before: None, after: Some("x".repeat(size).into()) }].into(),
            ..Change::new(ObjectId::new("", "ConfigMap", "web", &format!("app-{n}")), Action::Create, [0; 32])
        };
        let mut changes: Vec<_> = (0..10_000).map(|n| change(n, if n == 0 { 100_000 } else { 1000 })).collect();
        changes[9999] = Change { object: ObjectId::new("apps", "Deployment", "web", "app"), ..change(0, 5000) };
        let mut entry = Entry::new(Event::Apply, None, "");
        entry.set_changes(&Vec::from_iter(&changes));
        let stored = entry.changes().unwrap();
        let without_values = stored.iter().filter(|change| change.fields.is_empty()).count();
        assert_eq!((stored.len(), entry.abridged, &stored[1]), (10_000, Some(without_values), &changes[1]));
        assert_eq!((stored[0].note.as_deref(), &stored[9999]), (Some("values not kept"), &changes[9999]));
    }
}
