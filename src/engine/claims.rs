//! A reconcile's access to the ownership model: it publishes its claims, asks about others', and says what it waits for.

use std::sync::Arc;

use parking_lot::RwLockReadGuard;
use serde_json::Value;

use super::topics::Topic;
use super::{Context, Failure, Resource};
use crate::api::crd::KindInfo;
use crate::api::names::annotation;
use crate::api::workload::Pin;
use crate::api::{ObjectId, Reason, WaitingFor, Why};
use crate::ownership::{Basis, Claims, Published, Snapshot};

impl Context {
    /// Nothing changes while the guard is held, so ask and let go. An answer that names another resource lasts only
    /// until that one changes: see [`Self::follow_claims`].
    pub fn ownership(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.engine.ownership.read()
    }

    /// Has the resource reconciled again when `other` changes or renders, or an ancestor drops it.
    pub fn follow_claims(&self, other: &ObjectId) {
        let ancestors: Vec<_> = self.ownership().ancestors(other).iter().map(|member| member.id.clone()).collect();
        for id in ancestors.iter().chain([other]) {
            self.follow_after_reading(Topic::Published(id.clone()));
            if *id != self.resource.id {
                self.follow_after_reading(Topic::Resource(id.clone()));
            }
        }
    }

    pub(super) fn publish(&self, basis: &Basis, claims: Claims) {
        let Resource { id, uid, generation, .. } = &*self.resource;
        let place = self.cluster.place.clone();
        let published = Published { uid: uid.clone(), generation: *generation, basis: basis.clone(), place, claims };
        let is_new = self.engine.ownership.write().publish(id, Arc::new(published));
        if is_new {
            self.engine.topics.fire(&Topic::Published(id.clone()));
            self.engine.shards.touch();
        }
    }

    /// Adds an entry to `status.waitingFor`.
    pub fn wait_for(&self, why: Why, id: &ObjectId) {
        if self.can_name(why, id) {
            self.waits.lock().add(WaitingFor::new(why, id), None);
        }
    }

    /// The same for a wait that holds up only deletes. `what` completes "pruning waits for".
    pub fn deletes_wait_for(&self, why: Why, id: &ObjectId, what: String) {
        self.waits.lock().add(WaitingFor::new(why, id), Some(what));
    }

    /// A moorline resource in another cluster would be taken for its namesake here.
    fn can_name(&self, why: Why, id: &ObjectId) -> bool {
        self.cluster.is_home() || !id.is_resource() || !matches!(why, Why::Health | Why::Deletion | Why::Recreate)
    }

    /// Whether to put the whole plan off, because a neighbour is expected to render in a moment.
    pub fn is_within_grace(&self) -> bool {
        let left = self.waits.lock().grace();
        left.inspect(|left| self.has_work_in(*left)).is_some()
    }

    /// The first other resource of this kind that `matches` and is not being deleted.
    pub fn first_other(&self, kind: &KindInfo, matches: impl Fn(&Resource) -> bool) -> Option<ObjectId> {
        let others = self.engine.resources_of(kind).into_iter();
        let others = others.filter(|other| other.id != self.resource.id && other.deleted_at.is_none());
        let found = others.filter(|other| matches(other)).map(|other| other.id.clone()).min()?;
        self.follow_claims(&found);
        Some(found)
    }

    /// A pin is published before it is acted on, so one that is asked for after a read explains all that was read.
    pub fn pin(&self, object: &ObjectId) -> Option<Pin> {
        if !self.cluster.is_home() || !Pin::is_possible_for(object) {
            return None;
        }
        self.follow(Topic::Pin(object.clone()));
        self.engine.registry.pin(object)
    }

    /// Reads the other shards' resources of a kind that pins objects, and says whether one had a pin on these objects
    /// that was not known. Our own shard's are known before they are acted on.
    pub async fn has_missed_pin(&self, kind: &KindInfo, objects: Vec<&ObjectId>) -> Result<bool, Failure> {
        let objects = objects.into_iter().filter(|id| self.cluster.is_home() && Pin::is_possible_for(id));
        let known: Vec<_> = objects.map(|id| (id, self.engine.registry.pin(id))).collect();
        if known.is_empty() {
            return Ok(false);
        }
        for other in self.engine.resources_of(kind) {
            if !self.engine.serves(&other) && known.iter().any(|(id, _)| id.namespace == other.id.namespace) {
                self.engine.refresh(&other.id).await.map_err(|error| {
                    Failure::at_once(Reason::PlanFailed, format!("could not read {}: {error}", other.id))
                })?;
            }
        }
        Ok(known.into_iter().any(|(id, pin)| self.engine.registry.pin(id) != pin))
    }

    /// What a parent writes on a child whose loss of data was approved. A commit cannot forge it.
    pub fn teardown_approval(&self, uid: &str) -> String {
        self.engine.key.digest([annotation::TEARDOWN_APPROVED, uid].map(str::as_bytes))
    }

    pub fn is_teardown_approved(&self) -> bool {
        let found = self.resource.annotation(annotation::TEARDOWN_APPROVED);
        found.is_some_and(|found| found.value == self.teardown_approval(&self.resource.uid))
    }

    /// Takes in a moorline resource that was just written, ahead of its watch.
    pub fn note_written(&self, resource: &Value) {
        if self.cluster.is_home() {
            self.engine.admit(resource);
        }
    }
}
