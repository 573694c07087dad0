//! What a pass may know of the other resources' claims. Each answer that rests on one wakes it when that changes.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::board::Notice;
use super::topics::Topic;
use super::{Context, Declaration, Failure, Resource, graph};
use crate::api::crd::MANAGED_WORKLOAD;
use crate::api::workload::Pin;
use crate::api::{ObjectId, Reason};
use crate::cluster::HOME;
use crate::kinds::objects::sync::{Neighbours, Rival};
use crate::plan::Guard;

impl Context {
    fn await_notice(&self, other: &ObjectId) {
        self.follow_after_reading(Topic::Published(other.clone()));
        self.follow_after_reading(Topic::Resource(other.clone()));
    }

    /// Another resource, unless it is on its way out: then it claims nothing.
    fn neighbour(&self, id: &ObjectId) -> Option<Arc<Resource>> {
        self.engine.registry.get(id).filter(|other| other.id != self.resource.id && other.deleted_at.is_none())
    }

    fn is_silent(&self, other: &Resource) -> bool {
        other.applies_objects() && self.current_notice(other).is_none()
    }

    /// Whether any resource wants to apply the object.
    pub fn is_claimed(&self, object: &ObjectId) -> bool {
        self.engine.board.claimants(&self.cluster.place, object).iter().any(|id| self.neighbour(id).is_some())
    }

    /// Whether another resource wants no object, as before its first sound render.
    pub fn claims_nothing(&self, id: &ObjectId) -> bool {
        self.await_notice(id);
        self.engine.board.notice(id).is_none_or(|notice| notice.declaration.claims.is_empty())
    }

    /// Whether another resource exists and has not said what it claims now.
    pub fn has_yet_to_declare(&self, id: &ObjectId) -> bool {
        self.await_notice(id);
        self.neighbour(id).is_some_and(|other| self.is_silent(&other))
    }

    /// A resource on the same source that has not tried to render its present revision.
    pub fn unrendered_peer(&self) -> Option<ObjectId> {
        let source = self.resource.common.source.as_ref()?;
        self.first_neighbour(|other| {
            other.common.source.as_ref() == Some(source)
                && self.is_silent(other)
                && self.may_share_cluster(other)
                && self.may_read(&other.id.namespace, source)
        })
    }

    /// False if the source is known to admit no resource of that namespace, which then must not hold up its readers.
    pub fn may_read(&self, namespace: &str, source: &ObjectId) -> bool {
        namespace == source.namespace
            || self.engine.settings.allow_cross_namespace_refs
            || self.engine.registry.get(source).is_none_or(|source| source.common.access_from.is_some())
    }

    fn may_share_cluster(&self, other: &Resource) -> bool {
        let is_known = |notice: &Arc<Notice>| notice.uid == other.uid && notice.generation == other.generation;
        other.common.kube_config.is_none() == self.cluster.is_home()
            && self
                .engine
                .board
                .notice(&other.id)
                .filter(is_known)
                .is_none_or(|notice| notice.may_be_at(&self.cluster.place))
    }

    /// Reads the other shards' ManagedWorkloads anew, and says whether one had a hold on these objects that was not
    /// known. Our own shard's are known before they are acted on.
    pub async fn has_missed_hold(&self, objects: impl Iterator<Item = &ObjectId>) -> Result<bool, Failure> {
        let objects = objects.filter(|id| self.cluster.is_home() && Pin::is_possible_for(id));
        let known: Vec<_> = objects.map(|id| (id, self.engine.registry.hold(id))).collect();
        for workload in known.first().map(|_| self.engine.resources_of(&MANAGED_WORKLOAD)).unwrap_or_default() {
            if !self.engine.serves(&workload) && known.iter().any(|(id, _)| id.namespace == workload.id.namespace) {
                self.engine.refresh(&workload.id).await.map_err(|error| {
                    Failure::at_once(Reason::PlanFailed, format!("could not read {}: {error}", workload.id))
                })?;
            }
        }
        Ok(known.into_iter().any(|(id, held)| self.engine.registry.hold(id) != held))
    }

    /// A resource among `children` or below them, on whatever source, that has not tried to render its present revision.
    pub fn unrendered_descendant(&self, children: Vec<ObjectId>) -> Option<ObjectId> {
        let lookup = |id: &ObjectId| self.engine.registry.get(id);
        let is_below = |other: &Resource| {
            children.contains(&other.id) || graph::ancestors(other, &lookup).iter().any(|up| children.contains(&up.id))
        };
        children.first().and_then(|_| self.first_neighbour(|other| self.is_silent(other) && is_below(other)))
    }

    /// An object with data or contents that would go, with no one asked, if `child` were deleted.
    fn lost_with(&self, child: &ObjectId) -> Option<ObjectId> {
        let (mut going, mut ahead, mut data) = (HashSet::new(), vec![child.clone()], Vec::new());
        let is_rescued = |place: &str, object: &ObjectId, going: &HashSet<ObjectId>| {
            self.engine.board.claimants(place, object).iter().any(|by| !going.contains(by))
        };
        while let Some(id) = ahead.pop() {
            if id != *child && is_rescued(HOME, &id, &going) || !going.insert(id.clone()) {
                continue;
            }
            self.await_notice(&id);
            let Some(notice) = self.engine.board.notice(&id) else { continue };
            for stake in &notice.declaration.stakes {
                match stake.is_resource() && &*notice.place == HOME {
                    true => ahead.push(stake.clone()),
                    false => data.push((stake.clone(), notice.place.clone())),
                }
            }
        }
        data.into_iter().filter(|(object, place)| !is_rescued(place, object, &going)).map(|(object, _)| object).min()
    }

    /// A resource with a looser gate than `child` that wants, or may want, some of its objects.
    fn looser_heir(&self, child: &ObjectId) -> Option<ObjectId> {
        let gated = self.neighbour(child)?;
        if let Some(state) = &gated.common.state {
            return self
                .first_neighbour(|other| other.has_state(&child.namespace, state) && gated.is_stricter_than(other));
        }
        let notice = self.engine.board.notice(child)?;
        let Declaration { claims, retired, .. } = &notice.declaration;
        let wants_any = |heir: &Declaration| {
            claims.iter().chain(retired).any(|id| heir.claims.contains(id) || heir.might_claim(id))
        };
        self.first_neighbour(|other| {
            gated.is_stricter_than(other)
                && self
                    .engine
                    .board
                    .notice(&other.id)
                    .is_some_and(|heir| heir.may_be_at(&notice.place) && wants_any(&heir.declaration))
        })
    }

    /// Whether its parent no longer declares it.
    fn is_leaving(&self, resource: &Resource) -> bool {
        let Some(parent) = resource.parent.as_ref().filter(|parent| **parent != resource.id) else { return false };
        if *parent != self.resource.id {
            self.follow_after_reading(Topic::Published(parent.clone()));
        }
        self.engine.board.notice(parent).is_some_and(|notice| notice.declaration.retired.contains(&resource.id))
    }

    pub fn first_neighbour(&self, matches: impl Fn(&Resource) -> bool) -> Option<ObjectId> {
        let others = self.engine.registry.all().into_iter();
        let others = others.filter(|other| other.id != self.resource.id && other.deleted_at.is_none());
        let found = others.filter(|other| matches(other)).map(|other| other.id.clone()).min()?;
        self.await_notice(&found);
        Some(found)
    }
}

impl Neighbours for Context {
    fn rival(&self, object: &ObjectId, live_owner: Option<&ObjectId>) -> Option<Rival> {
        let candidates = live_owner
            .map_or_else(|| self.engine.board.claimants(&self.cluster.place, object), |owner| vec![owner.clone()]);
        let rivals = candidates.iter().filter_map(|id| self.neighbour(id)).filter_map(|other| {
            let id = other.id.clone();
            match self.current_notice(&other) {
                None => Some(Rival::Undecided(id)),
                Some(notice) if !notice.declaration.claims.contains(object) => None,
                // Two that are both leaving would take it from each other for ever.
                Some(_) if self.is_leaving(&other) && !self.is_leaving(&self.resource) => Some(Rival::Leaving(id)),
                Some(_) => Some(Rival::Claims(id)),
            }
        });
        let rival = rivals.min_by_key(|rival| matches!(rival, Rival::Leaving(_)))?;
        let (Rival::Claims(other) | Rival::Leaving(other) | Rival::Undecided(other)) = &rival;
        self.await_notice(other);
        Some(rival)
    }

    fn claim_any(&self, matches: &dyn Fn(&ObjectId) -> bool) -> bool {
        self.engine.board.claimants_of_any(&self.cluster.place, matches).iter().any(|id| self.neighbour(id).is_some())
    }

    fn might_claim(&self, object: &ObjectId) -> bool {
        let shares_source = |other: &Arc<Resource>| other.common.source == self.resource.common.source;
        let possible = self.engine.board.possible_claimants(&self.cluster.place, object);
        let found = possible.iter().filter_map(|id| self.neighbour(id)).find(shares_source);
        found.inspect(|other| self.await_notice(&other.id)).is_some()
    }

    fn is_stricter(&self, other: &ObjectId) -> bool {
        self.follow_after_reading(Topic::Resource(other.clone()));
        self.neighbour(other).is_some_and(|other| other.is_stricter_than(&self.resource))
    }

    fn objection(&self, child: &ObjectId) -> Option<(Guard, String)> {
        if !self.cluster.is_home() {
            return Some((Guard::HoldsData, "what its teardown deletes in that cluster is not known here".into()));
        }
        let loss = self.lost_with(child).map(|data| (Guard::HoldsData, format!("its teardown deletes {data}")));
        loss.or_else(|| {
            Some((Guard::LoosensGate, format!("its objects go to {}, whose gate is looser", self.looser_heir(child)?)))
        })
    }

    fn prune_blocker(&self) -> Option<ObjectId> {
        let source = self.resource.common.source.as_ref()?;
        let stirs = |other: &Resource| {
            self.engine.board.notice(&other.id).is_some_and(|notice| notice.declaration.stirs.contains(source))
        };
        // In this order: a parent makes a child known before it stops declaring it as unapplied.
        let parent = self.resource.deleted_at.map_or_else(|| self.first_neighbour(stirs), |_| None);
        parent.or_else(|| self.unrendered_peer())
    }

    fn hold(&self, object: &ObjectId) -> Option<Pin> {
        (self.cluster.is_home() && Pin::is_possible_for(object)).then(|| self.follow(Topic::Hold(object.clone())))?;
        self.engine.registry.hold(object)
    }

    fn resource_written(&self, resource: &Value) {
        if self.cluster.is_home() {
            self.engine.admit(resource);
        }
    }
}
