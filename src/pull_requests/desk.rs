//! What the tasks of one source's pull requests share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use url::Url;

use super::planning::Workshop;
use crate::api::{ObjectId, Reason};
use crate::cluster::{Store, StoreError};
use crate::engine::Engine;
use crate::engine::decisions::RecordError;
use crate::git_host;
use crate::kinds::{Listing, Subscription};
use crate::outbound;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Host(#[from] git_host::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("could not record a review: {0}")]
    Record(#[from] RecordError),
}

pub struct Desk {
    pub engine: Arc<Engine>,
    pub workshop: Arc<Workshop>,
    pub external_url: Option<Url>,
    pub subscription: watch::Sender<Arc<Subscription>>,
    /// The last poll, for ResourceSets.
    pub listing: Mutex<Option<Result<Arc<Listing>, String>>>,
    /// Held while the source's clone is in use.
    pub clone: tokio::sync::Mutex<()>,
    /// Held while a merge is compared with a plan, so that the latest merge has the last word.
    pub examining: tokio::sync::Mutex<()>,
    /// By the number of the request; 0 is the listing.
    failures: Mutex<BTreeMap<u64, String>>,
    /// The stored renders that each request has shown. Two may have shown the same.
    pub renders: Mutex<HashMap<u64, BTreeSet<String>>>,
    /// For each resource, when the latest merge that changes it was noticed.
    merges: Mutex<HashMap<ObjectId, Timestamp>>,
}

impl Desk {
    pub fn new(
        engine: Arc<Engine>,
        workshop: Arc<Workshop>,
        external_url: Option<Url>,
        subscription: Subscription,
    ) -> Self {
        let (subscription, clone) = (watch::Sender::new(subscription.into()), Default::default());
        Self {
            engine,
            workshop,
            external_url,
            subscription,
            clone,
            listing: Mutex::default(),
            examining: Default::default(),
            failures: Mutex::default(),
            renders: Mutex::default(),
            merges: Mutex::default(),
        }
    }

    pub fn latest(&self) -> Arc<Subscription> {
        self.subscription.borrow().clone()
    }

    pub fn store(&self) -> Store {
        self.engine.store.of(&self.latest().source.id)
    }

    /// Returns whether no later merge that changes the resource is known.
    pub fn note_merge(&self, resource: &ObjectId, noticed_at: Timestamp) -> bool {
        let mut merges = self.merges.lock();
        let latest = merges.entry(resource.clone()).or_insert(noticed_at);
        *latest = noticed_at.max(*latest);
        *latest == noticed_at
    }

    pub fn failure(&self) -> Option<String> {
        self.failures.lock().values().next().cloned()
    }

    /// Has the source's status say so. Returns how long to wait before the next try.
    pub fn note_result(&self, number: u64, error: Option<&Error>) -> Duration {
        let (source, before) = (self.latest().source.clone(), self.failure());
        match error {
            Some(error) => {
                if self.failures.lock().insert(number, error.to_string()) != Some(error.to_string()) {
                    self.engine.warn(&source, Reason::PullRequestsFailed, &error.to_string());
                }
            }
            None => _ = self.failures.lock().remove(&number),
        }
        if self.failure() != before {
            self.engine.wake(&source.id);
        }
        match error {
            Some(Error::Host(git_host::Error::Limited(wait))) => *wait,
            _ => source.common.retry_interval,
        }
    }

    /// Where the pages have a request's whole plans.
    pub fn link(&self, number: u64) -> Option<String> {
        let (id, number) = (self.latest().source.id.clone(), number.to_string());
        let path = ["resources", &id.namespace, "gitrepositories", &id.name, "pulls", &number];
        Some(outbound::below(self.external_url.as_ref()?, path).into())
    }

    /// Tells this cluster's comment and status from those of another, and from another source's.
    pub fn mark(&self) -> String {
        self.engine.key.digest(["pull requests", &self.latest().source.id.to_string()].map(str::as_bytes))[..16]
            .to_owned()
    }
}
