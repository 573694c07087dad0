//! Keeps a resource's records with it when its UID changes, as in a restore from backup.
//!
//! Records are stored under a UID, and say which kind, namespace and name they belong to. A resource adopts those of an
//! earlier UID if it has none, or has applied nothing since it found its own missing. A stored plan is never adopted,
//! so no approval outlives a UID.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

use super::{Context, Engine, Failure, PLAN_DOCUMENT, Resource};
use crate::api::Reason;
use crate::cluster::{Catalog, RecordSet, StoreError};
use crate::plan::DigestKey;

#[derive(Default)]
pub struct Records {
    pub catalog: Arc<Catalog>,
    /// By UID, the keys of those resources whose records were begun in another cluster.
    foreign_keys: Mutex<HashMap<String, DigestKey>>,
}

impl Records {
    pub fn forget(&self, uid: &str) {
        self.foreign_keys.lock().remove(uid);
    }
}

impl Engine {
    pub(super) async fn follow_records(self: Arc<Self>) {
        let arrived = |owner: Option<(&_, &str)>| match owner {
            Some((id, uid)) if self.resource(id).is_some_and(|resource| resource.uid != uid) => self.wake(id),
            Some(_) => {}
            None => {
                let has_earlier =
                    |one: &Arc<Resource>| !self.records.catalog.earlier_sets(&one.id, &one.uid).is_empty();
                self.served().into_iter().filter(has_earlier).for_each(|resource| self.wake(&resource.id));
            }
        };
        self.records.catalog.follow(&self.cluster.client, arrived).await;
    }

    /// The key that a set's digests were made with.
    pub(super) async fn key_of(&self, set: &RecordSet) -> Result<DigestKey, StoreError> {
        if let Some(known) = self.records.foreign_keys.lock().get(&set.uid) {
            return Ok(known.clone());
        }
        match self.foreign_fingerprint(set) {
            Some(fingerprint) => self.store.key_by_fingerprint(fingerprint).await,
            None => Ok(self.key.clone()),
        }
    }

    fn foreign_fingerprint<'a>(&self, set: &'a RecordSet) -> Option<&'a String> {
        let own = self.key.fingerprint();
        set.keys.iter().find(|fingerprint| **fingerprint != own)
    }
}

impl Context {
    /// For every digest that goes into its records.
    pub fn key(&self) -> DigestKey {
        let foreign = self.engine.records.foreign_keys.lock().get(&self.resource.uid).cloned();
        foreign.unwrap_or_else(|| self.engine.key.clone())
    }

    pub fn catalog(&self) -> &Catalog {
        &self.engine.records.catalog
    }

    /// To be called before anything is copied from another resource's records, whose digests need that one's key.
    pub async fn use_key_of(&self, other: &Resource) -> Result<(), Failure> {
        self.use_key(self.engine.key_of(&self.engine.records.catalog.set(&other.uid)).await?);
        Ok(())
    }

    fn use_key(&self, key: DigestKey) {
        self.records.note_key(&key);
        if key.fingerprint() != self.key().fingerprint() {
            self.engine.records.foreign_keys.lock().insert(self.resource.uid.clone(), key);
        }
    }

    /// Whether it is known to have no records, so that there is no need to ask for them.
    pub fn is_new(&self) -> bool {
        self.resource.is_untouched() && !self.resource.awaits_records() && self.earlier_records().is_empty()
    }

    /// The same for its stored plan. The catalog may lag, so the status must agree with it.
    pub(super) fn has_no_plan(&self) -> bool {
        let Resource { uid, status, .. } = &*self.resource;
        let is_shown = status.plan.as_ref().is_some_and(|plan| plan.pending.is_some() || plan.started.is_some());
        let is_settled = self.resource.is_ready() && !is_shown && !self.is_requested();
        self.is_new() || is_settled && !self.catalog().has(PLAN_DOCUMENT, uid)
    }

    fn earlier_records(&self) -> Vec<RecordSet> {
        self.engine.records.catalog.earlier_sets(&self.resource.id, &self.resource.uid)
    }

    /// Settles the key, and marks the documents of format 1 as this resource's. Returns whether any was written.
    pub(super) async fn open_records(&self) -> Result<bool, Failure> {
        let (uid, catalog) = (&self.resource.uid, &self.engine.records.catalog);
        let own = catalog.set(uid);
        self.use_key(self.engine.key_of(&own).await?);
        for document in &own.unstamped {
            catalog.note(&Deserialize::deserialize(self.records.stamp(document, uid).await?).unwrap_or_default());
        }
        Ok(!own.unstamped.is_empty())
    }

    /// The documents of an earlier UID that can be adopted now. Those that belong `together` come all or not at all.
    pub(super) fn adoptable(&self, together: &[&str]) -> Option<RecordSet> {
        let catalog = &self.engine.records.catalog;
        let mut earlier = self.earlier_records().into_iter().next()?;
        if self.engine.foreign_fingerprint(&earlier).is_some_and(|fingerprint| !catalog.has_key(fingerprint)) {
            return None;
        }
        let own = catalog.set(&self.resource.uid).documents;
        let is_free = |document: &str| self.resource.awaits_records() || !own.iter().any(|own| own == document);
        let is_whole = together.iter().all(|&one| is_free(one) && earlier.documents.iter().any(|there| there == one));
        earlier.documents.retain(|one| {
            one != PLAN_DOCUMENT && if together.contains(&one.as_str()) { is_whole } else { is_free(one) }
        });
        Some(earlier).filter(|earlier| !earlier.documents.is_empty())
    }

    pub(super) async fn adopt(&self, earlier: &RecordSet) -> Result<(), Failure> {
        self.use_key(self.engine.key_of(earlier).await?);
        for document in &earlier.documents {
            self.records.copy(document, &earlier.uid, &self.resource.uid).await?;
        }
        // Older sets too, or they would be adopted next.
        for set in self.earlier_records().iter().rev() {
            for document in earlier.documents.iter().map(String::as_str).chain([PLAN_DOCUMENT]) {
                self.records.delete(document, &set.uid).await?;
                self.engine.records.catalog.forget(document, &set.uid);
            }
        }
        let message =
            format!("adopted the records that it had as UID {}: {}", earlier.uid, earlier.documents.join(", "));
        self.event(Reason::RecordsAdopted, &message);
        Ok(())
    }

    /// For a resource whose teardown is complete.
    pub(super) async fn purge_records(&self) -> Result<(), Failure> {
        for earlier in self.earlier_records() {
            self.records.purge(&earlier.uid).await?;
        }
        Ok(self.records.purge(&self.resource.uid).await?)
    }
}
