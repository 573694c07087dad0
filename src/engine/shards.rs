//! Carries claims from shard to shard, so that hand-overs, conflicts and the parent rule hold across them.
//!
//! Each shard's leader stores its resources' claims as one document, and reads the others'. Nothing is stored or
//! watched until a resource of another shard is seen.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Engine;
use super::topics::Topic;
use crate::api::ObjectId;
use crate::cluster::{ApiError, StoreError};
use crate::ownership::Published;

/// Stands where a resource's UID does in the names of its documents.
pub const OWNER: &str = "shards";
const DOCUMENT: &str = "claims";
/// Lets a burst of changes go out as one write.
const GATHERING: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Shards {
    is_needed: CancellationToken,
    unsent: Notify,
    /// The other shards whose documents have changed.
    unread: (Mutex<HashSet<String>>, Notify),
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
struct Bulletin {
    shard: Option<String>,
    published: Vec<(ObjectId, Arc<Published>)>,
    /// The UID and generation of each resource that has published, or is wanted. A reader catches up with these
    /// first: a parent stops declaring a child as unapplied only because the child can now speak for itself.
    known: Vec<(ObjectId, String, i64)>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Shards {
    /// Claims have changed.
    pub fn touch(&self) {
        self.unsent.notify_one();
    }

    /// A resource is new, or in another shard than it was.
    pub fn note_shard(&self, is_ours: bool) {
        if !is_ours {
            self.is_needed.cancel();
        }
        self.touch();
    }
}

fn document(shard: Option<&str>) -> String {
    shard.map_or(DOCUMENT.into(), |shard| format!("{DOCUMENT}.{shard}"))
}

impl Engine {
    pub(super) async fn exchange_claims(self: Arc<Self>) {
        self.shards.is_needed.cancelled().await;
        let (names, arrived) = &self.shards.unread;
        let watch = self.store.follow(OWNER, |name| {
            if name.starts_with(DOCUMENT) && name != document(self.shard()) {
                names.lock().insert(name.to_owned());
                arrived.notify_one();
            }
        });
        tokio::join!(watch, self.send_bulletins(), self.read_bulletins());
    }

    fn bulletin(&self) -> Bulletin {
        let mut published = BTreeMap::new();
        for own in self.served() {
            published.extend(self.ownership.read().published(&own.id).map(|claims| (own.id.clone(), claims.clone())));
        }
        let children = published.values().flat_map(|one| one.claims.wants.iter().filter(|id| id.is_resource()));
        let known = published.keys().chain(children).filter_map(|id| self.registry.get(id));
        let mut known: Vec<_> =
            known.map(|resource| (resource.id.clone(), resource.uid.clone(), resource.generation)).collect();
        known.sort();
        known.dedup();
        Bulletin { shard: self.settings.shard.clone(), published: published.into_iter().collect(), known }
    }

    async fn send_bulletins(&self) {
        let mut sent = None;
        loop {
            sleep(GATHERING).await;
            self.term.held().await;
            let bulletin = self.bulletin();
            if sent.as_ref() != Some(&bulletin) {
                sent = None;
                if let Err(error) = self.store.overwrite(&document(self.shard()), OWNER, bulletin.clone()).await {
                    warn!("could not tell the other shards what this one claims: {error}");
                    sleep(RETRY).await;
                    continue;
                }
                sent = Some(bulletin);
            }
            self.shards.unsent.notified().await;
        }
    }

    /// For a daemon that is about to end.
    pub(super) async fn send_last_bulletin(&self) {
        if self.leads() && self.shards.is_needed.is_cancelled() {
            let _ = self.store.overwrite(&document(self.shard()), OWNER, self.bulletin()).await;
        }
    }

    async fn read_bulletins(self: &Arc<Self>) {
        let (names, arrived) = &self.shards.unread;
        loop {
            arrived.notified().await;
            let changed = std::mem::take(&mut *names.lock());
            for name in changed {
                if let Err(error) = self.read_bulletin(&name).await {
                    warn!("could not read what another shard claims: {error}");
                    sleep(RETRY).await;
                    names.lock().insert(name);
                    arrived.notify_one();
                }
            }
        }
    }

    async fn read_bulletin(self: &Arc<Self>, name: &str) -> Result<(), Error> {
        let Bulletin { shard, published, known } = self.store.load(name, OWNER).await?.1.unwrap_or_default();
        let has_moved = |id: &ObjectId| self.registry.get(id).is_some_and(|resource| resource.shard != shard);
        let moved = published.iter().map(|(id, _)| id).filter(|id| has_moved(id));
        let is_behind = |(id, uid, generation): &&(ObjectId, String, i64)| {
            self.registry.get(id).is_none_or(|resource| resource.uid != *uid || resource.generation < *generation)
        };
        let stale: HashSet<_> = known.iter().filter(is_behind).map(|(id, ..)| id).chain(moved).collect();
        for id in stale {
            self.refresh(id).await?;
        }
        for (id, claims) in published {
            let is_theirs = self.registry.get(&id).is_some_and(|now| now.shard == shard);
            let is_new = is_theirs && self.ownership.write().publish(&id, claims);
            if is_new {
                self.topics.fire(&Topic::Published(id));
            }
        }
        Ok(())
    }
}
