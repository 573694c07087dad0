//! What is stored of a pull request. The comment is only a view of it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::api::ObjectId;
use crate::engine::Resource;
use crate::git_host::{self, Check, User};
use crate::kinds::preview::{Previewed, Report, Standing};
use crate::plan::{DigestKey, Plan, Purpose, list};

const RECORD_PREFIX: &str = "request-";
/// Of one resource.
const MOST_SHOWINGS: usize = 20;

pub fn document(number: u64) -> String {
    format!("{RECORD_PREFIX}{number}")
}

pub fn number_of(document: &str) -> Option<u64> {
    document.strip_prefix(RECORD_PREFIX)?.parse().ok()
}

/// The whole plans, for the pages.
#[derive(Deserialize, Serialize)]
pub struct Page {
    pub title: String,
    pub head: String,
    /// Why nothing could be planned.
    pub failure: Option<String>,
    pub report: Report,
}

impl Page {
    pub fn document(number: u64) -> String {
        format!("changes-{number}")
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// What was planned last.
    pub basis: Option<Basis>,
    pub summary: String,
    pub check: Option<Check>,
    /// The comment's part about the plans.
    pub plans: String,
    pub resources: Vec<Shown>,
    pub showings: Vec<Showing>,
    /// The documents that hold its charts' renders.
    pub renders: BTreeSet<String>,
    pub comment: Option<Posted>,
    pub status: Option<git_host::Status>,
    /// The id of the last comment that was looked at for a command.
    pub last_comment: u64,
    pub merge: Option<Merge>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Basis {
    pub head: String,
    /// The digest of the source's artifact, and the generation of its spec.
    pub base: String,
    pub generation: i64,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Posted {
    pub id: u64,
    /// Of the text as it was sent, and as the host has kept it.
    pub sent: String,
    pub kept: String,
}

pub fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// One resource in the comment.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub resource: ObjectId,
    pub standing: Standing,
    /// `None` for a new one.
    pub live: Option<Stamp>,
    pub place: String,
    /// Empty if it was not planned.
    pub changes: Vec<Sealed>,
    /// The one plan that its reviews were spent on.
    #[serde(default)]
    pub spent_on: Option<String>,
    /// The last plan that has been dealt with.
    #[serde(default)]
    pub examined: Option<String>,
    /// What has become of it, once that is final.
    #[serde(default)]
    pub ending: Option<String>,
}

/// How a live resource stood. When this changes, so may what a request would do to it.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub uid: String,
    pub generation: i64,
    pub last_applied: Option<String>,
    pub is_ready: bool,
}

impl Stamp {
    pub fn of(resource: &Resource) -> Self {
        let last_applied = resource.status.plan.as_ref().and_then(|plan| plan.last_applied.clone());
        Self { uid: resource.uid.clone(), generation: resource.generation, last_applied, is_ready: resource.is_ready() }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sealed {
    pub object: ObjectId,
    pub seal: String,
    pub is_held: bool,
}

/// A time, by the host's clock, in which the comment showed these changes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Showing {
    pub resource: ObjectId,
    pub digest: String,
    pub from: Timestamp,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merge {
    /// By the daemon's clock.
    pub noticed_at: Timestamp,
    pub commit: Option<String>,
    /// Of those who may write, and are not its author.
    pub approvals: Vec<Approval>,
    /// Someone who may write, and has asked for changes.
    pub objector: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Approval {
    pub by: User,
    pub at: Option<Timestamp>,
}

impl Shown {
    pub fn new(Previewed { resource, standing, outcome }: &Previewed, live: Option<Stamp>, key: &DigestKey) -> Self {
        let changes = outcome.iter().flat_map(|planned| planned.changes.iter().zip(&planned.held));
        let changes = changes.map(|(change, is_held)| Sealed {
            object: change.object.clone(),
            seal: change.seal(key),
            is_held: *is_held,
        });
        let place = outcome.as_ref().map(|planned| planned.place.clone()).unwrap_or_default();
        let (resource, standing, changes) = (resource.clone(), *standing, changes.collect());
        Self { resource, standing, live, place, changes, spent_on: None, examined: None, ending: None }
    }

    /// `None` if it was not planned.
    pub fn digest(&self) -> Option<String> {
        let seals = BTreeSet::from_iter(self.changes.iter().map(|change| change.seal.as_str()));
        (!seals.is_empty()).then(|| hash(&format!("{} {}", self.place, Vec::from_iter(seals).join(" "))))
    }

    /// `None` if the plan has exactly the changes that were shown, or exactly those of them that were to wait.
    pub fn difference_from(&self, plan: &Plan, uid: &str) -> Option<String> {
        let is_teardown = self.standing == Standing::Removed;
        if self.changes.is_empty() {
            return Some("it showed no plan for this resource".into());
        }
        if plan.place != self.place || self.live.as_ref().is_some_and(|live| live.uid != uid) {
            return Some("it showed a plan for another cluster, or for an earlier resource of this name".into());
        }
        if is_teardown != (plan.purpose == Purpose::Teardown) || plan.seals.len() != plan.changes.len() {
            return Some("it did not show this plan".into());
        }
        let is_own = |object: &ObjectId| *object == self.resource;
        if plan.changes.iter().all(|it| is_own(&it.object)) && !self.changes.iter().any(|it| is_own(&it.object)) {
            return Some("a change to an approval rule is a plan of its own, which it did not show".into());
        }
        let planned = BTreeSet::from_iter(&plan.seals);
        let shown = |only_held: bool| {
            BTreeSet::from_iter(
                self.changes.iter().filter(|change| change.is_held || !only_held).map(|change| &change.seal),
            )
        };
        let all = shown(false);
        if planned == all || planned == shown(true) {
            return None;
        }
        let was_shown = |object: &ObjectId| self.changes.iter().any(|change| change.object == *object);
        let (mut drifted, mut altered, mut added) = (Vec::new(), Vec::new(), Vec::new());
        for (change, _) in plan.changes.iter().zip(&plan.seals).filter(|(_, seal)| !all.contains(seal)) {
            match was_shown(&change.object) {
                true => altered.push(&change.object),
                false if change.drift => drifted.push(&change.object),
                false => added.push(&change.object),
            }
        }
        let is_planned = |object: &ObjectId| plan.changes.iter().any(|change| change.object == *object);
        let missing = self.changes.iter().filter(|change| change.is_held && !is_planned(&change.object));
        let parts = [
            ("also undoes drift in", drifted),
            ("has other changes, from drift or another commit, to", altered),
            ("also has changes from another commit to", added),
            ("no longer changes", missing.map(|change| &change.object).collect()),
        ];
        let parts = parts.iter().filter(|(_, objects)| !objects.is_empty());
        let parts = Vec::from_iter(parts.map(|(words, objects)| format!("{words} {}", list(objects, ", "))));
        let how = if parts.is_empty() { "holds other parts for approval".to_owned() } else { parts.join(", and ") };
        Some(format!("the plan is not the one that was shown: it {how}"))
    }
}

impl Record {
    /// Notes that the comment shows [`Self::resources`] from this time on.
    pub fn note_shown(&mut self, at: Timestamp) {
        let now =
            Vec::from_iter(self.resources.iter().filter_map(|shown| Some((shown.resource.clone(), shown.digest()?))));
        for showing in self.showings.iter_mut().filter(|showing| showing.until.is_none()) {
            let lasts = now.iter().any(|(resource, digest)| (resource, digest) == (&showing.resource, &showing.digest));
            showing.until = (!lasts).then_some(at);
        }
        for (resource, digest) in now {
            let own =
                Vec::from_iter((0..self.showings.len()).filter(|index| self.showings[*index].resource == resource));
            if own.iter().all(|index| self.showings[*index].until.is_some()) {
                if own.len() >= MOST_SHOWINGS {
                    self.showings.remove(own[0]);
                }
                self.showings.push(Showing { resource, digest, from: at, until: None });
            }
        }
    }

    /// Whether the comment showed these very changes at that time. Hosts count in seconds, so a tie is a no.
    pub fn was_showing(&self, shown: &Shown, at: Timestamp) -> bool {
        let digest = shown.digest();
        self.showings.iter().any(|showing| {
            (&showing.resource, Some(&showing.digest)) == (&shown.resource, digest.as_ref())
                && showing.from < at
                && showing.until.is_none_or(|until| at < until)
        })
    }
}

#[cfg(test)]
mod tests;
