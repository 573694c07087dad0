//! What is stored for a module, beside its state.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::Inventory;
use crate::cluster::{Slot, Store, StoreError};
use crate::terraform::outputs::Outputs;
use crate::terraform::{Digests, Error, Facts, Job, Place, Secrets};
use std::collections::BTreeMap;

pub const RECORD_DOCUMENT: &str = "record";
/// The module and its inputs, as they were last applied.
pub const SNAPSHOT_DOCUMENT: &str = "module";
/// The state that tofu could not save. The disk may go with the Pod.
pub const RESCUE_DOCUMENT: &str = "rescue";
pub const LOG_DOCUMENT: &str = "log";

#[derive(Deserialize, Serialize)]
pub struct Log {
    /// Or, while it runs, when this was written.
    pub ended: Timestamp,
    /// The text then has only the progress of one step.
    #[serde(default, rename = "isRunning", skip_serializing_if = "std::ops::Not::not")]
    pub is_running: bool,
    /// Masked.
    pub text: String,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// What the state is known to equal.
    pub settled: Option<Digests>,
    /// The inputs of the snapshot.
    pub stored: Option<String>,
    /// The state in the cluster that it writes.
    pub place: Option<Place>,
    /// Set before an apply starts, and cleared when its end was seen.
    pub applying: Option<Apply>,
    /// One that died, until we know that it left no lock.
    pub dead: Option<Apply>,
    pub doubt: Option<Doubt>,
    pub blocking_lock: Option<String>,
    pub failures: Option<Failures>,
    /// People were told that the settled module always differs.
    pub always_differs: bool,
    /// Digests of what the data sources gave when it was settled.
    pub data: BTreeMap<String, String>,
    /// The lock file that `init` made, so that a new disk gets the same providers.
    pub chosen_versions: Option<String>,
    /// A state that tofu could not save is among the records, and has yet to be pushed.
    pub has_rescue: bool,
    /// The last value of `moorline.dev/replace` that was applied, was rejected or matched nothing.
    pub replaced: Option<String>,

    pub outputs: Outputs,
    pub inventory: Inventory,
    /// The Secrets that its outputs were written to.
    pub output_secrets: BTreeSet<String>,
    /// The secret inputs that the state may hold.
    pub secrets: Secrets,
}

/// The state may be behind.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Doubt {
    pub why: String,
    /// A clean plan of this configuration shows that nothing is missing. Otherwise only an approval ends the doubt.
    pub configuration: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Apply {
    pub configuration: String,
    pub host: String,
    /// The host and data directory of the daemon that began it.
    pub daemon: String,
    pub began: Timestamp,
    /// By when it had the lock, if it ever did.
    #[serde(rename = "lockedBy")]
    pub locked_by: Timestamp,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Failures {
    /// What was tried.
    pub attempt: String,
    pub count: u32,
    pub last: String,
}

/// The record, and whether it differs from what is stored.
pub struct Book {
    pub record: Record,
    saved: Record,
    slot: Slot,
}

impl Book {
    pub async fn load(store: &Store, uid: &str) -> Result<Self, StoreError> {
        let (slot, record) = store.load::<Record>(RECORD_DOCUMENT, uid).await?;
        let record = record.unwrap_or_default();
        Ok(Self { saved: record.clone(), record, slot })
    }

    pub async fn save(&mut self, store: &Store) -> Result<(), StoreError> {
        if self.record == self.saved { Ok(()) } else { self.confirm(store).await }
    }

    /// Saves it even if it is unchanged, and so fails if another daemon has written it since it was loaded.
    pub async fn confirm(&mut self, store: &Store) -> Result<(), StoreError> {
        store.save(&mut self.slot, self.record.clone()).await?;
        self.saved = self.record.clone();
        Ok(())
    }
}

impl Record {
    pub fn note_death(&mut self, apply: Apply, why: String) {
        self.doubt = Some(Doubt { why, configuration: Some(apply.configuration.clone()) });
        self.dead = Some(apply.ended());
    }

    pub fn note_lock(&mut self, error: Option<&Error>) {
        self.blocking_lock = if let Some(Error::Locked(lock)) = error { Some(lock.id.clone()) } else { None };
    }

    pub fn settle(&mut self, job: &Job, facts: Facts) {
        self.always_differs &= self.settled.as_ref().is_some_and(|old| old.configuration == job.digests.configuration);
        self.settled = Some(job.digests.clone());
        self.doubt.take_if(|doubt| doubt.configuration.as_ref() == Some(&job.digests.configuration));
        self.failures = None;
        (self.data, self.chosen_versions) = (facts.data, facts.chosen_versions);
        (self.outputs, self.inventory, self.secrets) = (facts.outputs, facts.inventory, facts.old_secrets);
        self.secrets.absorb(job.secrets());
    }
}
