//! Which resources to wake when an input changes. A reconcile follows what it reads, until a later pass no longer does.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use kube::core::ObjectMeta;
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::queue::Queue;
use crate::api::ObjectId;
use crate::api::names::GROUP;
use crate::cluster::{Client, Metadata, Remote, Route, follow};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A moorline resource's spec, annotations or standing.
    Resource(ObjectId),
    /// What a resource offers to others: its declaration, or a source's artifact on this disk.
    Published(ObjectId),
    /// What ManagedWorkloads hold of this object.
    Pin(ObjectId),
    /// The status of any object that this resource manages.
    Health(ObjectId),
    /// Objects that moorline does not manage. They are watched for as long as anyone follows them.
    Objects { at: Site, route: Arc<Route>, namespace: String, name: Option<String> },
    /// Which of them exist, and their labels and annotations for moorline. An empty namespace stands for all.
    Labels { route: Arc<Route>, namespace: String },
    /// The spec, labels or annotations of any resource of this kind.
    Kind(String),
    /// The standing of any resource that depends on this one.
    Dependents(ObjectId),
    /// The spec of any Freeze.
    Freezes,
    /// Whether the cluster at this place answers.
    Link(Arc<str>),
}

/// Another cluster, or with `None` the daemon's own.
#[derive(Clone, Default)]
pub struct Site(pub Option<Arc<Remote>>);

impl Site {
    fn key(&self) -> Option<*const Remote> {
        self.0.as_ref().map(Arc::as_ptr)
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Each watch takes a connection. Beyond this many for one kind, a single watch on the whole kind serves the rest.
const MOST_NARROW_WATCHES: usize = 16;

#[derive(Default)]
struct Followers {
    resources: HashSet<ObjectId>,
    watch: Option<Arc<Watch>>,
    fired_at: Option<Instant>,
    known: Option<Box<Known>>,
}

/// The object that a topic names, as it was last read.
#[derive(Clone)]
pub struct Known {
    /// As JSON; `null` if it does not exist.
    pub object: Arc<str>,
    /// When the request began.
    pub read_at: Instant,
}

/// It ends when this is dropped.
struct Watch {
    task: AbortHandle,
    link: Link,
}

impl Watch {
    fn start<F: Future<Output = ()> + Send + 'static>(task: impl FnOnce(Link) -> F) -> Arc<Self> {
        let link = Link::default();
        Arc::new(Self { task: tokio::spawn(task(link.clone())).abort_handle(), link })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Whether a watch has listed, and has not broken since.
#[derive(Clone, Default)]
struct Link(Arc<AtomicBool>);

impl Link {
    fn note(&self, event: Option<&Event<Metadata>>) {
        self.0.store(!matches!(event, None | Some(Event::Init | Event::InitApply(_))), Ordering::SeqCst);
    }

    fn is_up(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// The watches on one kind in the daemon's own cluster.
#[derive(Default)]
struct KindWatches {
    narrow: Vec<Weak<Watch>>,
    wide: Weak<Watch>,
}

pub struct Topics {
    client: Client,
    queue: Arc<Queue>,
    followers: Mutex<HashMap<Topic, Followers>>,
    /// Locked after `followers`.
    kinds: Mutex<HashMap<Arc<Route>, KindWatches>>,
}

impl Topics {
    pub fn new(client: Client, queue: Arc<Queue>) -> Self {
        Self { client, queue, followers: Mutex::default(), kinds: Mutex::default() }
    }

    /// Returns whether `follower` is new to the topic.
    pub fn follow(self: &Arc<Self>, topic: &Topic, follower: &ObjectId) -> bool {
        let mut all = self.followers.lock();
        let followers = all.entry(topic.clone()).or_default();
        if followers.watch.as_ref().is_none_or(|watch| watch.task.is_finished()) {
            followers.watch = self.watch_for(topic);
        }
        followers.resources.insert(follower.clone())
    }

    fn watch_for(self: &Arc<Self>, topic: &Topic) -> Option<Arc<Watch>> {
        if let Topic::Labels { .. } = topic {
            return Some(Watch::start(|_| self.clone().watch_labels(topic.clone())));
        }
        let Topic::Objects { at, route, .. } = topic else { return None };
        let narrow = || Watch::start(|link| self.clone().watch(topic.clone(), link));
        // A kubeconfig may not be allowed to watch a whole kind.
        if at.0.is_some() {
            return Some(narrow());
        }
        let mut kinds = self.kinds.lock();
        let kind = kinds.entry(route.clone()).or_default();
        kind.narrow.retain(|watch| watch.strong_count() > 0);
        if kind.narrow.len() < MOST_NARROW_WATCHES {
            let watch = narrow();
            kind.narrow.push(Arc::downgrade(&watch));
            return Some(watch);
        }
        let wide = kind.wide.upgrade().filter(|watch| !watch.task.is_finished());
        let wide = wide.unwrap_or_else(|| Watch::start(|link| self.clone().watch_kind(route.clone(), link)));
        kind.wide = Arc::downgrade(&wide);
        Some(wide)
    }

    pub fn unfollow(&self, topic: &Topic, follower: &ObjectId) {
        let mut all = self.followers.lock();
        let Some(followers) = all.get_mut(topic) else { return };
        followers.resources.remove(follower);
        if followers.resources.is_empty() {
            all.remove(topic);
        }
    }

    pub fn is_followed(&self, topic: &Topic) -> bool {
        self.followers.lock().contains_key(topic)
    }

    pub fn followers(&self, topic: &Topic) -> Vec<ObjectId> {
        self.followers.lock().get(topic).into_iter().flat_map(|followers| &followers.resources).cloned().collect()
    }

    pub fn fire(&self, topic: &Topic) {
        let mut all = self.followers.lock();
        let Some(followers) = all.get_mut(topic) else { return };
        (followers.fired_at, followers.known) = (Some(Instant::now()), None);
        followers.resources.iter().for_each(|follower| self.queue.wake(follower));
    }

    /// Keeps it until the topic fires, or no one follows that.
    pub fn keep(&self, topic: &Topic, known: Known) {
        let mut all = self.followers.lock();
        if let Some(followers) = all.get_mut(topic).filter(|followers| followers.fired_at < Some(known.read_at)) {
            followers.known = Some(known.into());
        }
    }

    /// `None` unless the watch says that it has not changed since.
    pub fn known(&self, topic: &Topic) -> Option<Known> {
        let all = self.followers.lock();
        let followers = all.get(topic)?;
        followers.known.as_deref().cloned().filter(|_| followers.watch.as_ref().is_some_and(|watch| watch.link.is_up()))
    }

    async fn watch_kind(self: Arc<Self>, route: Arc<Route>, link: Link) {
        let topic = |namespace: &str, name: Option<&str>| Topic::Objects {
            at: Site::default(),
            route: route.clone(),
            namespace: namespace.to_owned(),
            name: name.map(str::to_owned),
        };
        let is_of_kind = |topic: &&Topic| matches!(topic, Topic::Objects { route: own, .. } if *own == route);
        follow::<Metadata>(&self.client, &route, "", Config::default(), |event| {
            link.note(event.as_ref());
            let topics = match event {
                Some(Event::Apply(object) | Event::Delete(object)) => {
                    let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
                    vec![topic(namespace, object.metadata.name.as_deref()), topic(namespace, None), topic("", None)]
                }
                Some(Event::InitDone) => self.followers.lock().keys().filter(is_of_kind).cloned().collect(),
                _ => Vec::new(),
            };
            topics.iter().for_each(|topic| self.fire(topic));
        })
        .await;
    }

    async fn watch_labels(self: Arc<Self>, topic: Topic) {
        let Topic::Labels { route, namespace } = &topic else { return };
        let (hasher, mut known) = (RandomState::new(), HashMap::new());
        let fingerprint = |object: Metadata| {
            let ObjectMeta { uid, labels, annotations, owner_references, deletion_timestamp, .. } = object.metadata;
            let ours = Vec::from_iter(annotations.into_iter().flatten().filter(|(name, _)| name.starts_with(GROUP)));
            let owners = Vec::from_iter(owner_references.into_iter().flatten().map(|owner| owner.uid));
            (uid, hasher.hash_one((labels, ours, owners, deletion_timestamp.is_some())))
        };
        follow::<Metadata>(&self.client, route, namespace, Config::default(), |event| match event {
            None => {}
            Some(Event::Init) => known.clear(),
            Some(Event::InitApply(object)) => known.extend([fingerprint(object)]),
            Some(Event::InitDone) => self.fire(&topic),
            Some(Event::Apply(object)) => {
                let (uid, now) = fingerprint(object);
                if known.insert(uid, now) != Some(now) {
                    self.fire(&topic);
                }
            }
            Some(Event::Delete(object)) => {
                known.remove(&object.metadata.uid);
                self.fire(&topic);
            }
        })
        .await;
    }

    async fn watch(self: Arc<Self>, topic: Topic, link: Link) {
        let Topic::Objects { at, route, namespace, name } = &topic else { return };
        let client = at.0.as_ref().map_or(&self.client, |remote| &remote.cluster.client);
        let selector = name.as_ref().map(|name| format!("metadata.name={name}"));
        let config = Config { field_selector: selector, ..Config::default() };
        follow::<Metadata>(client, route, namespace, config, |event| {
            link.note(event.as_ref());
            // The end of a list counts too: the object may have changed before the watch began.
            if matches!(event, Some(Event::Apply(_) | Event::Delete(_) | Event::InitDone)) {
                self.fire(&topic);
            }
        })
        .await;
    }
}
