//! What a resource does for those that come after it: it records how each render fares, and may hold for their soak.

use std::sync::Arc;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::course::stages_of;
use super::outcome::Outcome;
use super::reconcile::Reconcile;
use super::{Context, Failure, Resource};
use crate::api::{ObjectId, PromotionStatus, Reason, Soak, Version};
use crate::gate::promotion::{self, Health, Hold};

impl Context {
    /// The resources that name this one in `promotion.after`, and may.
    pub(super) async fn followers(&self) -> Vec<Arc<Resource>> {
        let mut followers = Vec::new();
        for other in self.engine.registry.followers(&self.resource.id) {
            // An error must not cost it its record.
            if self.engine.may_depend(&other, &self.resource.id).await.unwrap_or(true) {
                followers.push(other);
            }
        }
        followers
    }

    /// With the resource that it holds for.
    pub(super) fn hold(&self, followers: &[Arc<Resource>], own: &[Soak]) -> Option<(ObjectId, Hold)> {
        let (resource, now) = (&self.resource, Timestamp::now());
        // Or a tenant could keep a neighbour from its commits.
        let may_hold = |follower: &&Arc<Resource>| {
            follower.id.namespace == resource.id.namespace || self.engine.client_for(follower).account().is_none()
        };
        let mut waiting = followers.iter().filter(may_hold).filter(|follower| !follower.is_suspended(now));
        let (follower, hold) = waiting.find_map(|follower| {
            let found = Vec::from_iter(follower.common.stages.iter().map(|id| self.lookup(id)));
            Some((follower, stages_of(&found, follower.common.soak()).hold(own, resource.common.timeout, now)?))
        })?;
        self.has_work_in(hold.until.duration_since(now).unsigned_abs());
        Some((follower.id.clone(), hold))
    }
}

impl Reconcile {
    /// The render `inputs` is live, or is about to be.
    pub(super) fn note_live(&mut self, inputs: &str, health: Health) {
        let (Some(course), Some(status)) = (&mut self.course, &mut self.status.promotion) else { return };
        let of_chart = || Some(Version { revision: self.revision.clone()?, fetched_at: None });
        let is_stand_in = self.is_rolled_back || course.rolled_back.is_some();
        let Some(version) = course.version.clone().or_else(of_chart).filter(|_| !is_stand_in) else { return };
        course.has_seen_health = true;
        if !course.wanted_soaks.is_empty() {
            let content = hex::encode(&Sha256::digest(inputs)[..8]);
            let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
            let left = promotion::note(&mut status.soaks, &content, &version, health, &course.wanted_soaks, now);
            left.into_iter().for_each(|left| self.cx.has_work_in(left));
            if course.is_holding && status.soaks != self.cx.resource.status.soaks() {
                self.cx.run_again();
            }
        }
        status.current = Some(version);
    }

    /// Applying or checking the render `inputs` has failed. Most failures say nothing about the render.
    pub(super) fn note_failure(&mut self, inputs: &str, failure: &Failure) {
        use Reason::{ApplyFailed, HealthCheckFailed, HookFailed, PruneFailed};
        if matches!(failure.reason, ApplyFailed | HealthCheckFailed | HookFailed | PruneFailed) && self.is_in_reach() {
            self.note_live(inputs, Health::Failed);
        }
    }

    pub(super) fn is_in_reach(&self) -> bool {
        self.cx.cluster.client.outage().is_none()
    }

    pub(super) fn conclude_soak(&mut self, result: &Result<Outcome, Failure>) {
        let (Some(course), Some(status)) = (&self.course, &mut self.status.promotion) else { return };
        if self.is_rolled_back || course.rolled_back.is_some() {
            status.soaks.clear();
        } else if !course.has_seen_health && !matches!(result, Ok(Outcome::Deferred | Outcome::Superseded)) {
            promotion::pause(&mut status.soaks, Timestamp::now());
        }
        self.status.promotion.take_if(|status| **status == PromotionStatus::default());
    }
}
