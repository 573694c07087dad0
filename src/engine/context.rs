//! A reconcile's view of the world. Whatever is read through it wakes the resource when it changes.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::events::Severity;
use super::topics::{Site, Topic};
use super::waits::Waits;
use super::{Engine, Failure, Resource};
use crate::api::crd::KindInfo;
use crate::api::{DriftMode, HistoryEntry, Lifecycle, ObjectId, Reason, Release, Version};
use crate::cluster::{Cluster, Recent, Route, Store};
use crate::gate::{Closure, Frozen, Windows};
use crate::plan::Change;
use crate::source::Cache;
use crate::source::git::Authorship;

/// See [`Context::fresh_since`].
const LONGEST_SHARING: Duration = Duration::from_secs(1);

/// What a driver is at while its plan takes long.
#[derive(Clone, Copy)]
pub enum Activity {
    Queued,
    Planning,
}

/// Where a resource stands among the versions of its source.
#[derive(Clone, Default)]
pub struct Position {
    /// The one that it renders, if that is known beforehand.
    pub version: Option<Version>,
    /// That was chosen for it, and may not be the latest.
    pub is_pinned: bool,
    /// Others go by its health.
    pub is_stage: bool,
}

pub struct Context {
    pub(super) engine: Arc<Engine>,
    /// As it was when the reconcile began.
    pub resource: Arc<Resource>,
    /// Whose account it acts as: its own, or its policy's.
    pub(super) principal: Arc<Resource>,
    /// The daemon's cluster, as the resource's account. Its inputs are read here.
    pub home: Cluster,
    /// Where its objects go: the same, unless it has a `kubeConfig`.
    pub cluster: Cluster,
    /// What moorline has stored for the resource.
    pub records: Store,
    /// For a source: what its artifacts are kept under.
    pub cache_key: String,
    pub(super) position: Mutex<Position>,
    pub(super) site: Site,
    /// What is wrong with its kubeconfig.
    pub(super) unconnected: Option<Failure>,
    /// Why it may not depend on what it names.
    pub(super) overreach: Option<Failure>,
    pub(super) waits: Mutex<Waits>,
    /// The history of the resource that this one replaces.
    pub(super) inherited: Mutex<Vec<HistoryEntry>>,
    pub(super) authorship: Mutex<Arc<Authorship>>,
    pub(super) activity: watch::Sender<Activity>,
    /// The objects that it has taken from memory, each with its resource version.
    pub(super) unconfirmed: Mutex<HashMap<Topic, String>>,
    followed: Mutex<HashSet<Topic>>,
    next_work: Mutex<Option<Duration>>,
    replies: OnceLock<Recent>,
}

impl Context {
    pub(super) fn new(engine: Arc<Engine>, resource: Arc<Resource>) -> Self {
        let principal = engine.policy_of(&resource).unwrap_or_else(|| resource.clone());
        let home = engine.home_of(&principal);
        Self {
            principal,
            cluster: resource
                .common
                .kube_config
                .as_ref()
                .map_or_else(|| home.clone(), |_| home.severed("its kubeconfig is of no use")),
            home,
            records: engine.store.of(&resource.id),
            cache_key: resource.uid.clone(),
            position: Mutex::default(),
            engine,
            resource,
            site: Site::default(),
            unconnected: None,
            overreach: None,
            waits: Mutex::default(),
            inherited: Mutex::default(),
            authorship: Mutex::default(),
            activity: watch::Sender::new(Activity::Queued),
            unconfirmed: Mutex::default(),
            followed: Mutex::default(),
            next_work: Mutex::default(),
            replies: OnceLock::new(),
        }
    }

    /// Whether nothing but moorline's own resources may be written.
    pub fn is_observing(&self) -> bool {
        self.engine.only_observes(&self.resource)
    }

    pub fn position(&self) -> Position {
        self.position.lock().clone()
    }

    /// Whether this daemon makes that resource's reconciles too.
    pub fn serves(&self, other: &Resource) -> bool {
        self.engine.serves(other)
    }

    pub fn set_activity(&self, activity: Activity) {
        self.activity.send_replace(activity);
    }

    /// Whether a plan of these changes may come to be stored, for people to read.
    pub fn may_hold(&self, changes: &[Change]) -> bool {
        let resource = &self.resource;
        let is_only_reported = resource.common.drift != DriftMode::Enabled && changes.iter().any(|change| change.drift);
        resource.needs_approval_for(changes)
            || is_only_reported
            || self.is_observing()
            || self.engine.policy.is_some()
            || resource.awaits_records()
            || resource.closed_window(jiff::Timestamp::now()).is_some()
            || resource.deleted_at.is_some() && resource.common.gate.approval.is_some()
            || !self.freezes().is_empty()
    }

    fn freezes(&self) -> Vec<Frozen> {
        self.follow(Topic::Freezes);
        self.resource.freezes(self.engine.freezes().iter().map(Arc::as_ref), jiff::Timestamp::now())
    }

    pub(super) fn closure(&self, windows: &Windows) -> Closure {
        Closure { window: windows.closed(jiff::Timestamp::now()), freezes: self.freezes() }
    }

    pub fn artifacts(&self) -> &Cache {
        &self.engine.artifacts
    }

    /// Those of all shards. Unlike [`Self::lookup`], this does not follow them.
    pub fn resources_of(&self, kind: &KindInfo) -> Vec<Arc<Resource>> {
        self.engine.resources_of(kind)
    }

    /// The resources that look after this object. This does not follow them either.
    pub fn resources_with_target(&self, target: &ObjectId) -> Vec<Arc<Resource>> {
        self.engine.registry.with_target(target)
    }

    /// The same for those that name this release.
    pub fn resources_with_release(&self, release: &Release) -> Vec<Arc<Resource>> {
        self.engine.registry.with_release(release)
    }

    /// What the cluster has said since this moment is as good as an answer to this reconcile's own request: all that has
    /// woken it, or that it depends on, came earlier. So resources that wait for a worker together can share a read.
    pub fn fresh_since(&self) -> Instant {
        let now = Instant::now();
        let causes = self.dependencies_seen_at().chain(self.engine.queue.woken_at(&self.resource.id));
        causes.fold(now.checked_sub(LONGEST_SHARING).unwrap_or(now), Instant::max)
    }

    /// No earlier read will do: a dependency may have written an object a moment before it said that it is ready.
    pub(super) fn dependencies_seen_at(&self) -> impl Iterator<Item = Instant> {
        self.resource.common.depends_on.iter().filter_map(|id| Some(self.engine.resource(id)?.seen_at))
    }

    /// The replies from the cluster where its objects go that are as fresh as that.
    pub fn recent_replies(&self) -> Recent {
        let recent = self.cluster.discovery.replies_since(self.fresh_since());
        // Or they would be dropped between one render and the next.
        self.replies.get_or_init(|| recent.clone());
        recent
    }

    /// Has it woken when a resource of this kind is created, edited or deleted. To be called before they are read.
    pub fn follow_kind(&self, kind: &KindInfo) {
        self.follow(Topic::Kind(kind.kind.to_owned()));
    }

    /// The same for the objects of a kind in a namespace, or with `""` in all, as far as a selector could tell.
    pub fn follow_labels(&self, route: &Route, namespace: &str) {
        self.follow(Topic::Labels { route: route.clone().into(), namespace: namespace.to_owned() });
    }

    /// Whether this daemon is its shard's leader.
    pub fn leads(&self) -> bool {
        self.engine.leads()
    }

    /// Has `status.history` go on from that of the resource that this one replaces.
    pub fn inherit_history(&self, other: &Resource) {
        let own = &self.resource.status.history;
        if !other.status.history.last().is_some_and(|oldest| own.contains(oldest)) {
            other.status.history.clone_into(&mut self.inherited.lock());
        }
    }

    /// Whether a person asked for this reconcile, which then trusts no cache.
    pub fn is_requested(&self) -> bool {
        self.resource.open_request().is_some()
    }

    pub fn event(&self, reason: Reason, message: &str) {
        self.engine.events.send(&self.resource, Severity::Normal, reason, message);
    }

    pub fn warn(&self, reason: Reason, message: &str) {
        self.engine.events.send(&self.resource, Severity::Warning, reason, message);
    }

    /// Has the next reconcile made by then, whatever the outcome of this one. Other wakes start the interval again; this does not.
    pub fn has_work_in(&self, wait: Duration) {
        let mut next = self.next_work.lock();
        *next = Some(next.map_or(wait, |sooner| sooner.min(wait)));
    }

    pub(super) fn next_work(&self) -> Option<Duration> {
        *self.next_work.lock()
    }

    pub(super) fn take_followed(&self) -> HashSet<Topic> {
        std::mem::take(&mut self.followed.lock())
    }

    /// To be called before the read. Returns whether the topic is new to this resource.
    pub(super) fn follow(&self, topic: Topic) -> bool {
        let new = self.engine.topics.follow(&topic, &self.resource.id);
        self.followed.lock().insert(topic);
        new
    }

    pub(super) fn unfollow(&self, topic: &Topic) {
        self.engine.topics.unfollow(topic, &self.resource.id);
        self.followed.lock().remove(topic);
    }

    /// A change between the read and now would go unseen, so a new topic costs one more reconcile.
    pub(super) fn follow_after_reading(&self, topic: Topic) {
        if self.follow(topic) {
            self.run_again();
        }
    }

    pub fn run_again(&self) {
        self.engine.queue.wake(&self.resource.id);
    }

    /// Returns once the resource's spec has changed, or its deletion was requested.
    pub(super) async fn spec_changed(&self) {
        let Resource { id, uid, generation, .. } = &*self.resource;
        while self.engine.registry.get(id).is_some_and(|now| now.uid == *uid && now.generation == *generation) {
            self.engine.queue.next_wake(id).await;
        }
    }

    /// Returns once the resource belongs to another shard.
    pub async fn moved_away(&self) {
        while self.engine.registry.get(&self.resource.id).is_none_or(|now| self.engine.serves(&now)) {
            self.engine.queue.next_wake(&self.resource.id).await;
        }
    }

    pub fn lookup(&self, id: &ObjectId) -> Option<Arc<Resource>> {
        if *id != self.resource.id {
            self.follow(Topic::Resource(id.clone()));
        }
        self.engine.registry.get(id)
    }

    /// Has a change to the status of any of its objects wake it. To be called before they are read.
    pub fn follow_health(&self) {
        self.follow(Topic::Health(self.resource.id.clone()));
    }

    /// Follows objects that moorline does not manage: one by name, or all in a namespace.
    pub fn follow_objects(&self, route: &Route, namespace: &str, name: Option<&str>) {
        self.follow_after_reading(objects(Site::default(), route, namespace, name));
    }

    /// The same, in the cluster where its objects go.
    pub fn follow_targets(&self, route: &Route, namespace: &str, name: Option<&str>) {
        if self.unconnected.is_none() {
            self.follow_after_reading(objects(self.site.clone(), route, namespace, name));
        }
    }
}

pub(super) fn objects(at: Site, route: &Route, namespace: &str, name: Option<&str>) -> Topic {
    Topic::Objects { at, route: route.clone().into(), namespace: namespace.to_owned(), name: name.map(str::to_owned) }
}

/// Whether a source that has no artifact on this disk is not about to bring one.
pub(super) fn cannot_deliver(source: &Resource) -> bool {
    matches!(source.status.lifecycle, Lifecycle::Error | Lifecycle::Deleting)
        || source.is_suspended(jiff::Timestamp::now())
}
