//! One root comes after another on the same source, and so renders an earlier revision than its neighbours.
//!
//! The real rules of promotion choose that revision. Clocks and health are left to `gate::promotion`'s own histories.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::git::{Commit, Manifests};
use crate::api::{ObjectId, Soak, Version};
use crate::gate::promotion::{Health, Situation, Stages, Target, note};

pub struct Promotion {
    pub stage: ObjectId,
    pub production: ObjectId,
    /// By revision, all that the source has fetched.
    pub commits: BTreeMap<usize, Commit>,
    /// The statuses.
    soaks: Vec<Soak>,
    current: Option<Version>,
    /// The annotation of `moorline promote`.
    promoted: Option<Version>,
    /// The truth: the revisions that the stage has applied or a person has promoted, and production's last.
    earned: BTreeSet<usize>,
    applied: usize,
}

fn version(revision: usize) -> Version {
    Version { revision: revision.to_string(), fetched_at: Timestamp::from_second(revision as i64).ok() }
}

impl Promotion {
    pub fn new(stage: ObjectId, production: ObjectId) -> Self {
        let (commits, soaks, current, promoted, earned, applied) = Default::default();
        Self { stage, production, commits, soaks, current, promoted, earned, applied }
    }

    /// The revision that production is to render. `None` if nothing has passed yet.
    pub fn choose(&self, latest: usize) -> Option<usize> {
        let stages = Stages { soaks: vec![&self.soaks], soak: Duration::ZERO };
        let situation = Situation {
            latest: Some(&version(latest)),
            current: self.current.as_ref(),
            stages: Some(&stages),
            promoted: self.promoted.as_ref(),
            ..Situation::default()
        };
        match situation.target() {
            Target::Latest => Some(latest),
            Target::Version(version) => version.revision.parse().ok(),
            Target::Nothing => None,
        }
    }

    pub fn note_stage(&mut self, revision: usize, manifests: &Manifests) {
        self.earned.insert(revision);
        let (content, now) = (format!("{manifests:?}"), Timestamp::UNIX_EPOCH);
        note(&mut self.soaks, &content, &version(revision), Health::Healthy, &[Duration::ZERO], now);
    }

    /// Production is about to apply it.
    pub fn note_production(&mut self, revision: usize) -> Result<(), String> {
        if !self.earned.contains(&revision) {
            return Err(format!("{} is ahead of its stage with {revision}", self.production));
        }
        if revision < std::mem::replace(&mut self.applied, revision) {
            return Err(format!("{} goes back to {revision}", self.production));
        }
        self.current = Some(version(revision));
        Ok(())
    }

    pub fn promote(&mut self, revision: usize) {
        self.earned.insert(revision);
        self.promoted = Some(version(revision));
    }

    pub fn lose_statuses(&mut self) {
        (self.soaks, self.current, self.promoted) = Default::default();
    }
}
