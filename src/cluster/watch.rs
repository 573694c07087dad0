//! Watches the metadata of managed objects, to know without asking that one is unchanged.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::Resource;
use kube::core::{ApiResource, DynamicObject, DynamicResourceScope, ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::client::REQUEST_TIMEOUT;
use super::{Client, Route, is_older, owner_in};
use crate::api::names::label;
use crate::api::{ObjectId, group_of};

const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Far longer than a reply can take.
const TOMBSTONE_LIFETIME: Duration = Duration::from_mins(10);

pub type Metadata = PartialObjectMeta<DynamicObject>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Touch {
    /// Created, deleted, or changed outside its status.
    Edited,
    StatusOnly,
}

/// Hands each event to `handle`, and `None` when the watch breaks; a new list follows every break. Returns when the
/// kind cannot be watched at all.
pub async fn follow<K>(
    client: &Client,
    route: &Route,
    namespace: &str,
    config: watcher::Config,
    mut handle: impl FnMut(Option<Event<K>>),
) where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope> + DeserializeOwned,
    K: Clone + Debug + Send + 'static,
{
    let api = route.api::<K>(client.kube(), namespace);
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = Instant::now();
        let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
        let mut is_listing = true;
        let error = loop {
            // kube's watcher has a time-out for a watch that goes silent, and none for a list.
            let patience = if is_listing { REQUEST_TIMEOUT } else { Duration::MAX };
            match tokio::time::timeout(patience, events.next()).await {
                Ok(Some(Ok(event))) => {
                    is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    handle(Some(event));
                }
                Ok(Some(Err(error))) => break Some(error),
                Ok(None) => return,
                Err(_) => break None,
            }
        };
        debug!(kind = route.kind, ?error, "watch broke");
        handle(None);
        if let Some(watcher::Error::InitialListFailed(kube::Error::Api(status))) = &error
            && matches!(status.code, 404 | 405)
        {
            return;
        }
        pause = if started.elapsed() > LONGEST_PAUSE { SHORTEST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        // Watches break together when the server restarts, and must not all list again at once.
        tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..=1.0))).await;
    }
}

/// Changes whenever an object does, except in its status. Editing an applied field shows in `managedFields`.
fn fingerprint(meta: &ObjectMeta) -> u64 {
    let entries = meta.managed_fields.as_deref().unwrap_or_default();
    let edits: Vec<_> = entries.iter().filter(|entry| entry.subresource.as_deref() != Some("status")).collect();
    // Two edits by one manager within a second differ in nothing else.
    let version_counts = edits.is_empty() || meta.generation.is_none() && edits.len() == entries.len();
    let version = meta.resource_version.as_ref().filter(|_| version_counts);
    let parts = (&meta.uid, meta.generation, &meta.deletion_timestamp, &meta.labels, &meta.annotations, edits, version);
    let digest = Sha256::digest(serde_json::to_vec(&parts).unwrap_or_default());
    digest.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

struct Seen {
    version: String,
    /// `None` once it is deleted. The entry stays a while as a tombstone, so that a late reply cannot bring the object back.
    fingerprint: Option<u64>,
    owner: Option<ObjectId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Starting,
    Current,
    Broken,
}

struct KindWatch {
    link: watch::Sender<Link>,
    objects: HashMap<ObjectId, Seen>,
    /// When each delete was seen, oldest first, with the object's last version.
    tombstones: VecDeque<(Instant, ObjectId, String)>,
}

impl KindWatch {
    fn new() -> Self {
        Self { link: watch::Sender::new(Link::Starting), objects: HashMap::new(), tombstones: VecDeque::new() }
    }

    /// Returns the entry that `seen` replaces, and drops the tombstones that have expired.
    fn insert(&mut self, id: &ObjectId, seen: Seen) -> Option<Seen> {
        while let Some((_, id, version)) = self.tombstones.pop_front_if(|(at, ..)| at.elapsed() > TOMBSTONE_LIFETIME) {
            if self.objects.get(&id).is_some_and(|seen| seen.fingerprint.is_none() && seen.version == version) {
                self.objects.remove(&id);
            }
        }
        if seen.fingerprint.is_none() {
            self.tombstones.push_back((Instant::now(), id.clone(), seen.version.clone()));
        }
        self.objects.insert(id.clone(), seen)
    }
}

/// By group, then kind.
type Kinds = HashMap<String, HashMap<String, KindWatch>>;

pub type Notify = dyn Fn(&ObjectId, Touch) + Send + Sync;

#[derive(Clone)]
pub struct Watches {
    client: Option<Client>,
    kinds: Arc<Mutex<Kinds>>,
    notify: Arc<Notify>,
    pub(super) closed: CancellationToken,
}

impl Watches {
    pub fn new(client: Client, notify: Arc<Notify>) -> Self {
        Self { client: Some(client), notify, ..Self::none() }
    }

    /// Watches nothing, and so vouches for nothing.
    pub fn none() -> Self {
        Self { client: None, kinds: Arc::default(), notify: Arc::new(|_, _| ()), closed: CancellationToken::new() }
    }

    /// Vouches for what these do, and takes nothing in: an edit that it noted would not wake the object's owner.
    pub(super) fn read_only(&self) -> Self {
        Self { client: None, ..self.clone() }
    }

    /// Starts watching a kind, and waits a while for its first list.
    pub async fn ensure(&self, route: &Arc<Route>) {
        let Some(client) = self.client.as_ref().filter(|_| route.is_watchable) else { return };
        let mut link = {
            let mut kinds = self.kinds.lock();
            let group = kinds.entry(group_of(&route.api_version).to_owned()).or_default();
            let watch = group.entry(route.kind.clone()).or_insert_with(|| {
                tokio::spawn(
                    self.closed.clone().run_until_cancelled_owned(self.clone().track(client.clone(), route.clone())),
                );
                KindWatch::new()
            });
            watch.link.subscribe()
        };
        let _ = tokio::time::timeout(FIRST_LIST_PATIENCE, link.wait_for(|link| *link != Link::Starting)).await;
    }

    /// `None` if the object is absent, or the watch cannot vouch for it.
    pub fn fingerprint(&self, id: &ObjectId) -> Option<u64> {
        self.current(id, |seen| seen.fingerprint)
    }

    pub fn is_at_version(&self, id: &ObjectId, version: &str) -> bool {
        self.current(id, |seen| Some(seen.version == version)).unwrap_or(false)
    }

    fn current<T>(&self, id: &ObjectId, read: impl FnOnce(&Seen) -> Option<T>) -> Option<T> {
        self.with_kind(&id.group, &id.kind, |watch| {
            watch.objects.get(id).filter(|_| *watch.link.borrow() == Link::Current).and_then(read)
        })?
    }

    /// Takes in a reply from the server, which may be ahead of the watch, and returns its fingerprint.
    pub fn note(&self, id: &ObjectId, live: &Value) -> u64 {
        let meta = ObjectMeta::deserialize(&live["metadata"]).unwrap_or_default();
        let seen = seen(&meta, false);
        let fingerprint = seen.fingerprint.unwrap_or_default();
        // The watch reports only labelled objects, so it could never correct an entry for any other.
        if seen.owner.is_some() && self.client.is_some() {
            self.record(id, seen, false);
        }
        fingerprint
    }

    pub fn forget(&self, id: &ObjectId) {
        self.with_kind(&id.group, &id.kind, |watch| {
            if watch.objects.get(id).is_some_and(|seen| seen.fingerprint.is_none()) && self.client.is_some() {
                watch.objects.remove(id);
            }
        });
    }

    fn with_kind<T>(&self, group: &str, kind: &str, work: impl FnOnce(&mut KindWatch) -> T) -> Option<T> {
        self.kinds.lock().get_mut(group)?.get_mut(kind).map(work)
    }

    fn record(&self, id: &ObjectId, new: Seen, tell_owner: bool) {
        let owner = new.owner.clone();
        let fingerprint = new.fingerprint;
        let replaced = self.with_kind(&id.group, &id.kind, |watch| match watch.objects.get(id) {
            Some(old) if is_older(&new.version, &old.version) => None,
            Some(old) if old.version == new.version && old.fingerprint == new.fingerprint => None,
            _ => Some(watch.insert(id, new)),
        });
        let Some(Some(old)) = replaced else { return };
        let edited = old.as_ref().is_none_or(|old| old.fingerprint != fingerprint);
        if let Some(former) = old.and_then(|old| old.owner).filter(|former| Some(former) != owner.as_ref()) {
            (self.notify)(&former, Touch::Edited);
        }
        if let Some(owner) = owner.filter(|_| tell_owner) {
            (self.notify)(&owner, if edited { Touch::Edited } else { Touch::StatusOnly });
        }
    }

    async fn track(self, client: Client, route: Arc<Route>) {
        let (group, kind) = (group_of(&route.api_version), route.kind.as_str());
        let id_of = |meta: &ObjectMeta| {
            ObjectId::new(group, kind, meta.namespace.as_deref().unwrap_or(""), meta.name.as_deref().unwrap_or(""))
        };
        let set_link = |link| self.with_kind(group, kind, |watch| watch.link.send_replace(link));
        let mut listed = HashSet::new();
        let config = watcher::Config::default().labels(label::OWNER_NAME);
        follow::<Metadata>(&client, &route, "", config, |event| match event {
            None => drop(set_link(Link::Broken)),
            Some(Event::Init) => {
                listed.clear();
                // The list beats all that is known so far. After a restore of etcd, its versions are the older ones.
                self.with_kind(group, kind, |watch| watch.objects.values_mut().for_each(|seen| seen.version.clear()));
            }
            Some(Event::InitApply(object)) => {
                let id = id_of(&object.metadata);
                self.record(&id, seen(&object.metadata, false), true);
                listed.insert(id);
            }
            Some(Event::InitDone) => {
                self.drop_unlisted(group, kind, &std::mem::take(&mut listed));
                set_link(Link::Current);
            }
            Some(Event::Apply(object)) => self.record(&id_of(&object.metadata), seen(&object.metadata, false), true),
            Some(Event::Delete(object)) => self.record(&id_of(&object.metadata), seen(&object.metadata, true), true),
        })
        .await;
        self.drop_unlisted(group, kind, &HashSet::new());
        if let Some(kinds) = self.kinds.lock().get_mut(group) {
            kinds.remove(kind);
        }
    }

    fn drop_unlisted(&self, group: &str, kind: &str, listed: &HashSet<ObjectId>) {
        let owners = self.with_kind(group, kind, |watch| {
            let gone = watch.objects.extract_if(|id, _| !listed.contains(id));
            gone.filter_map(|(_, seen)| seen.fingerprint.and(seen.owner)).collect::<HashSet<_>>()
        });
        for owner in owners.into_iter().flatten() {
            (self.notify)(&owner, Touch::Edited);
        }
    }
}

fn seen(meta: &ObjectMeta, deleted: bool) -> Seen {
    Seen {
        version: meta.resource_version.clone().unwrap_or_default(),
        fingerprint: (!deleted).then(|| fingerprint(meta)),
        owner: meta.labels.as_ref().and_then(owner_in),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_list_that_is_never_answered_is_given_up() {
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = kube::Config::new(format!("http://{}", silent.local_addr().unwrap()).parse().unwrap());
        config.connect_timeout = None;
        let client = Client::new(config, "test", 1).unwrap();
        let (route, broken) = (Route::of_input(crate::api::InputKind::Secret), CancellationToken::new());
        let watch = follow::<Metadata>(&client, &route, "", watcher::Config::default(), |event| {
            if event.is_none() {
                broken.cancel();
            }
        });
        assert_eq!(tokio::time::timeout(REQUEST_TIMEOUT * 2, broken.run_until_cancelled(watch)).await, Ok(None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_tombstone_stops_late_replies_and_then_expires() {
        let watches = Watches::none();
        watches.kinds.lock().entry(String::new()).or_default().insert("ConfigMap".into(), KindWatch::new());
        let record = |name, version: &str, fingerprint| {
            let seen = Seen { version: version.into(), fingerprint, owner: None };
            watches.record(&ObjectId::new("", "ConfigMap", "a", name), seen, true);
        };
        let entries = || {
            let read = |watch: &mut KindWatch| Vec::from_iter(watch.objects.values().map(|seen| seen.fingerprint));
            let mut entries = watches.with_kind("", "ConfigMap", read).unwrap();
            entries.sort();
            entries
        };
        record("gone", "2", None);
        record("gone", "1", Some(1));
        record("back", "3", None);
        record("back", "4", Some(4));
        assert_eq!(entries(), [None, Some(4)]);

        tokio::time::advance(TOMBSTONE_LIFETIME * 2).await;
        record("other", "5", Some(5));
        assert_eq!(entries(), [Some(4), Some(5)]);
    }
}
