//! Every moorline resource, kept current by watches and by the replies to our own writes.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kube::core::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use parking_lot::RwLock;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::index::Index;
use super::topics::Topic;
use super::{Engine, Resource, worker};
use crate::api::crd::{KindInfo, Role, role_of};
use crate::api::names::API_VERSION;
use crate::api::workload::Pin;
use crate::api::{ObjectId, Release};
use crate::cluster::{ApiError, Route, follow, is_older, items, text};
use kube::api::ListParams;

const PAGE: u32 = 100;
const REMEMBERED_DELETIONS: usize = 1024;
const RETRY_WITHOUT_CRD: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Registry {
    inner: RwLock<Inner>,
    changed: watch::Sender<()>,
}

struct Inner {
    resources: HashMap<ObjectId, Arc<Resource>>,
    /// For each pinned object, the resource that pins it.
    pinned_by: HashMap<ObjectId, ObjectId>,
    by_kind: Index<String>,
    /// For each stage, the resources that come after it.
    by_stage: Index<ObjectId>,
    by_target: Index<ObjectId>,
    by_release: Index<Release>,
    /// UIDs, so that a reply which the deletion overtook does not bring a resource back.
    deleted: VecDeque<String>,
}

impl Default for Inner {
    fn default() -> Self {
        Self {
            resources: HashMap::new(),
            pinned_by: HashMap::new(),
            by_kind: Index::by(|one| vec![one.id.kind.clone()]),
            by_stage: Index::by(|one| one.common.stages.clone()),
            by_target: Index::by(|one| Vec::from_iter(one.target())),
            by_release: Index::by(|one| Vec::from_iter(one.common.release.as_deref().cloned())),
            deleted: VecDeque::new(),
        }
    }
}

impl Registry {
    pub fn get(&self, id: &ObjectId) -> Option<Arc<Resource>> {
        self.inner.read().resources.get(id).cloned()
    }

    pub fn pin(&self, object: &ObjectId) -> Option<Pin> {
        let inner = self.inner.read();
        inner.resources.get(inner.pinned_by.get(object)?)?.pins().find(|(id, _)| id == object).map(|(_, pin)| pin)
    }

    pub fn all(&self) -> Vec<Arc<Resource>> {
        self.inner.read().resources.values().cloned().collect()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn followers(&self, stage: &ObjectId) -> Vec<Arc<Resource>> {
        let inner = self.inner.read();
        inner.resolve(inner.by_stage.get(stage))
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Arc<Resource>> {
        let inner = self.inner.read();
        inner.resolve(inner.by_kind.get(&kind.to_owned()))
    }

    pub fn with_target(&self, target: &ObjectId) -> Vec<Arc<Resource>> {
        let inner = self.inner.read();
        inner.resolve(inner.by_target.get(target))
    }

    pub fn with_release(&self, release: &Release) -> Vec<Arc<Resource>> {
        let inner = self.inner.read();
        inner.resolve(inner.by_release.get(release))
    }
}

impl Engine {
    /// Takes in a resource as the server gave it, and wakes whatever that concerns.
    pub(super) fn admit(self: &Arc<Self>, object: &Value) -> Arc<Resource> {
        self.take_in(object, false)
    }

    fn take_in(self: &Arc<Self>, object: &Value, is_restored: bool) -> Arc<Resource> {
        let new = Arc::new(Resource::read(object));
        let is_freeze = role_of(&new.id) == Some(Role::Freeze);
        let (old, moved) = {
            let mut inner = self.registry.inner.write();
            match inner.resources.get(&new.id) {
                Some(old) if old.uid == new.uid && is_older(&new.version, &old.version) && !is_restored => return new,
                Some(old) if old.uid == new.uid => {}
                _ if inner.deleted.contains(&new.uid) => return new,
                Some(old) => {
                    let replaced = old.uid.clone();
                    inner.remember_deletion(replaced);
                }
                None => {}
            }
            let old = inner.resources.insert(new.id.clone(), new.clone());
            if old.as_ref().is_none_or(|old| !old.looks_the_same(&new)) {
                self.ownership.write().admit(self.member(&new));
            }
            inner.update_indexes(old.as_deref(), Some(&new));
            let moved = inner.move_pins(old.as_deref(), Some(&new));
            (old, moved)
        };
        moved.into_iter().for_each(|object| self.topics.fire(&Topic::Pin(object)));
        let lost_finalizer = old.as_ref().is_some_and(|old| old.has_finalizer() && !new.has_finalizer());
        let is_due = is_restored || lost_finalizer || old.as_ref().is_none_or(|old| !old.has_same_inputs(&new));
        if is_due && let Some(ticket) = self.queue.enrol(&new.id) {
            self.workers.spawn(worker::run(self.clone(), new.id.clone(), ticket));
        }
        if is_due && is_freeze {
            self.topics.fire(&Topic::Freezes);
        }
        if old.as_ref().is_none_or(|old| old.shard != new.shard) {
            self.shards.note_shard(new.shard.as_deref() == self.shard());
        }
        if is_due {
            self.topics.fire(&Topic::Kind(new.id.kind.clone()));
            old.iter().chain([&new]).for_each(|one| self.wake_stages(one));
        }
        let lead = |one: &Resource| (one.leads_children(), one.common.wave_soak);
        if old.as_ref().is_some_and(|old| lead(old) != lead(&new)) {
            let children = self.registry.all().into_iter().filter(|child| child.parent.as_ref() == Some(&new.id));
            children.for_each(|child| self.queue.wake(&child.id));
        }
        if old.as_ref().is_none_or(|old| !old.looks_the_same(&new)) {
            if !old.as_ref().is_some_and(|old| new.has_only_begun_fetch(old)) {
                self.wake_followers(&new.id);
            }
            old.iter().chain([&new]).for_each(|one| self.wake_dependencies(one));
        }
        self.registry.changed.send_replace(());
        new
    }

    fn wake_dependencies(&self, of: &Resource) {
        of.common.depends_on.iter().for_each(|id| self.topics.fire(&Topic::Dependents(id.clone())));
    }

    fn wake_stages(&self, of: &Resource) {
        of.common.stages.iter().for_each(|id| self.queue.wake(id));
    }

    pub(super) fn evict(&self, id: &ObjectId, uid: &str) {
        let (old, moved) = {
            let mut inner = self.registry.inner.write();
            inner.remember_deletion(uid.to_owned());
            if inner.resources.get(id).is_none_or(|resource| resource.uid != uid) {
                return;
            }
            let old = inner.resources.remove(id);
            self.ownership.write().remove(id);
            inner.update_indexes(old.as_deref(), None);
            let moved = inner.move_pins(old.as_deref(), None);
            (old, moved)
        };
        old.iter().for_each(|old| self.wake_dependencies(old));
        old.iter().for_each(|old| self.wake_stages(old));
        self.topics.fire(&Topic::Kind(id.kind.clone()));
        moved.into_iter().for_each(|object| self.topics.fire(&Topic::Pin(object)));
        if role_of(id) == Some(Role::Freeze) {
            self.topics.fire(&Topic::Freezes);
        }
        self.queue.wake(id);
        self.shards.touch();
        self.registry.changed.send_replace(());
        self.topics.fire(&Topic::Resource(id.clone()));
    }

    /// Reads a resource from the server, ahead of its watch.
    pub(super) async fn refresh(self: &Arc<Self>, id: &ObjectId) -> Result<(), ApiError> {
        let Some(path) = Route::of_resource(id) else { return Ok(()) };
        self.cluster.client.get(&path).await?.map(|object| self.admit(&object));
        Ok(())
    }

    /// The same for a whole kind.
    pub(super) async fn refresh_kind(self: &Arc<Self>, kind: &KindInfo) -> Result<(), ApiError> {
        let (collection, mut params) = (Route::moorline(kind).collection(""), ListParams::default().limit(PAGE));
        loop {
            let page = self.cluster.client.page(&collection, &params).await?;
            items(&page["items"]).for_each(|object| drop(self.admit(object)));
            match text(&page, "/metadata/continue") {
                "" => return Ok(()),
                next => params = params.continue_token(next),
            }
        }
    }

    /// Returns after the first list, and goes on watching.
    pub(super) async fn watch_kind(self: &Arc<Self>, kind: &'static KindInfo) {
        let listed = CancellationToken::new();
        tokio::spawn(self.clone().follow_kind(kind, listed.clone()));
        listed.cancelled().await;
    }

    async fn follow_kind(self: Arc<Self>, kind: &'static KindInfo, listed: CancellationToken) {
        let value = |object: DynamicObject| {
            let mut value = object.data;
            value["metadata"] = json!(object.metadata);
            (value["apiVersion"], value["kind"]) = (API_VERSION.into(), kind.kind.into());
            value
        };
        // Known before the list began and not in it so far. What is admitted meanwhile is newer than the list.
        let (mut unlisted, mut deleted) = (HashMap::new(), HashSet::new());
        let mut broken = false;
        loop {
            follow(&self.cluster.client, &Route::moorline(kind), "", Config::default(), |event| match event {
                None if !self.stopping.is_cancelled() && !std::mem::replace(&mut broken, true) => {
                    warn!("the watch on {} broke; listing them again until that succeeds", kind.plural);
                }
                None => {}
                Some(Event::Init) => {
                    let known = self.registry.of_kind(kind.kind).into_iter();
                    unlisted = known.map(|resource| (resource.uid.clone(), resource)).collect();
                    deleted = self.registry.inner.read().deleted.iter().cloned().collect();
                }
                Some(Event::InitApply(object)) => {
                    let object = value(object);
                    let (uid, version) = (text(&object, "/metadata/uid"), text(&object, "/metadata/resourceVersion"));
                    // A list is behind what was known before it began only if etcd was restored.
                    let is_restored = unlisted.remove(uid).is_some_and(|known| is_older(version, &known.version));
                    if deleted.remove(uid) {
                        self.registry.inner.write().deleted.retain(|other| other != uid);
                    }
                    self.take_in(&object, is_restored);
                }
                Some(Event::Apply(object)) => drop(self.admit(&value(object))),
                Some(Event::InitDone) => {
                    unlisted.drain().for_each(|(uid, known)| self.evict(&known.id, &uid));
                    broken = false;
                    listed.cancel();
                }
                Some(Event::Delete(object)) => {
                    let resource = Resource::read(&value(object));
                    self.evict(&resource.id, &resource.uid);
                }
            })
            .await;
            tokio::time::sleep(RETRY_WITHOUT_CRD).await;
        }
    }
}

impl Inner {
    fn resolve<'a>(&self, ids: impl Iterator<Item = &'a ObjectId>) -> Vec<Arc<Resource>> {
        ids.filter_map(|id| self.resources.get(id).cloned()).collect()
    }

    fn update_indexes(&mut self, old: Option<&Resource>, new: Option<&Resource>) {
        self.by_kind.replace(old, new);
        self.by_stage.replace(old, new);
        self.by_target.replace(old, new);
        self.by_release.replace(old, new);
    }

    /// Returns the objects whose pins may have changed.
    fn move_pins(&mut self, old: Option<&Resource>, new: Option<&Resource>) -> Vec<ObjectId> {
        let [before, after] = [old, new].map(|resource| Vec::from_iter(resource.into_iter().flat_map(Resource::pins)));
        if before == after {
            return Vec::new();
        }
        for (object, _) in &before {
            if self.pinned_by.get(object) == old.map(|old| &old.id) {
                self.pinned_by.remove(object);
            }
        }
        self.pinned_by.extend(after.iter().filter_map(|(object, _)| Some((object.clone(), new?.id.clone()))));
        before.into_iter().chain(after).map(|(object, _)| object).collect()
    }

    fn remember_deletion(&mut self, uid: String) {
        self.deleted.truncate(REMEMBERED_DELETIONS);
        self.deleted.push_front(uid);
    }
}
