//! Which resources to wake when an input changes. A reconcile follows what it reads, until a later pass no longer does.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::queue::Queue;
use crate::api::ObjectId;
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
    Objects { at: Site, route: Route, namespace: String, name: Option<String> },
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

#[derive(Default)]
struct Followers {
    resources: HashSet<ObjectId>,
    watch: Option<AbortHandle>,
}

pub struct Topics {
    client: Client,
    queue: Arc<Queue>,
    followers: Mutex<HashMap<Topic, Followers>>,
}

impl Topics {
    pub fn new(client: Client, queue: Arc<Queue>) -> Self {
        Self { client, queue, followers: Mutex::default() }
    }

    /// Returns whether `follower` is new to the topic.
    pub fn follow(self: &Arc<Self>, topic: &Topic, follower: &ObjectId) -> bool {
        let mut all = self.followers.lock();
        let followers = all.entry(topic.clone()).or_default();
        if matches!(topic, Topic::Objects { .. }) && followers.watch.as_ref().is_none_or(AbortHandle::is_finished) {
            followers.watch = Some(tokio::spawn(self.clone().watch(topic.clone())).abort_handle());
        }
        followers.resources.insert(follower.clone())
    }

    pub fn unfollow(&self, topic: &Topic, follower: &ObjectId) {
        let mut all = self.followers.lock();
        let Some(followers) = all.get_mut(topic) else { return };
        followers.resources.remove(follower);
        if followers.resources.is_empty()
            && let Some(watch) = all.remove(topic).and_then(|followers| followers.watch)
        {
            watch.abort();
        }
    }

    pub fn is_followed(&self, topic: &Topic) -> bool {
        self.followers.lock().contains_key(topic)
    }

    pub fn fire(&self, topic: &Topic) {
        for follower in self.followers.lock().get(topic).into_iter().flat_map(|followers| &followers.resources) {
            self.queue.wake(follower);
        }
    }

    async fn watch(self: Arc<Self>, topic: Topic) {
        let Topic::Objects { at, route, namespace, name } = &topic else { return };
        let client = at.0.as_ref().map_or(&self.client, |remote| &remote.cluster.client);
        let selector = name.as_ref().map(|name| format!("metadata.name={name}"));
        let config = Config { field_selector: selector, ..Config::default() };
        follow::<Metadata>(client, route, namespace, config, |event| {
            // The end of a list counts too: the object may have changed before the watch began.
            if matches!(event, Some(Event::Apply(_) | Event::Delete(_) | Event::InitDone)) {
                self.fire(&topic);
            }
        })
        .await;
    }
}
