//! Has a reconcile render the version that was chosen for it.

use std::sync::Arc;

use super::choice::{Choice, Chooser, Feed};
use super::context::Position;
use super::course::{Course, stages_of};
use super::prerequisites::{Blocker, Supply};
use super::reconcile::Reconcile;
use super::{Failure, RenderingDriver};
use crate::api::crd::{KindInfo, kind_info};
use crate::api::{self, Reason, RollbackStatus};
use crate::source::Artifact;

impl Reconcile {
    /// Puts the version to render into `supply`. `kept` holds its artifact open until the next reconcile.
    pub(super) async fn steer<D: RenderingDriver>(
        &mut self,
        spec: &D::Spec,
        supply: &mut Supply,
        kept: &mut Vec<Arc<Artifact>>,
    ) {
        let cx = self.cx.clone();
        let resource = &cx.resource;
        let source = resource.common.source.as_ref().and_then(|id| cx.engine.resource(id));
        let is_atomic = source.as_ref().and_then(|source| kind_info(&source.id.kind)).is_none_or(KindInfo::is_atomic);
        let described = source.as_ref().and_then(|source| source.status.artifact.as_ref());
        if described.zip(supply.artifact.as_ref()).is_some_and(|(now, (_, read))| now.revision != *read) {
            cx.run_again();
            supply.blocker = Ok(Some(Blocker::new(Reason::ArtifactNotReady, true, "its source has moved on".into())));
            return;
        }
        let latest = described.filter(|_| is_atomic).map(api::Artifact::version);
        let (followers, leader) = (cx.followers().await, cx.leader());
        let mut wanted_soaks = Vec::from_iter(followers.iter().map(|follower| follower.common.soak()));
        wanted_soaks.extend(leader.as_ref().and_then(|leader| leader.common.wave_soak));
        *cx.position.lock() =
            Position { version: latest.clone(), is_pinned: false, is_stage: !wanted_soaks.is_empty() };

        let leader = leader.filter(|leader| resource.is_led_by(leader));
        let is_steered = !resource.common.stages.is_empty() || resource.rollback_to().is_some() || leader.is_some();
        let mut status = self.status.promotion.take().unwrap_or_default();
        if resource.rollback_to().is_none() && status.rolled_back.take().is_some() {
            self.status.rollback = None;
        }
        if !is_steered && wanted_soaks.is_empty() {
            return kept.clear();
        }
        if wanted_soaks.is_empty() {
            status.soaks.clear();
        }
        let mut course = Course { version: latest.clone(), wanted_soaks, ..Course::default() };
        if let Some((source, (artifact, revision))) = source.zip(supply.artifact.clone()) {
            let feed = Feed { source, artifact, latest, package: D::package(spec).filter(|_| !is_atomic) };
            let mut chooser = Chooser { cx: &cx, feed: &feed, status: &mut status, course: &mut course, kept };
            match chooser.choose::<D>(&followers, leader.as_deref()).await {
                Ok(Choice::Latest) => {}
                Ok(Choice::Version(version, artifact)) => {
                    let is_pinned = version.revision != revision;
                    course.ahead = supply.artifact.take().filter(|_| is_pinned);
                    supply.artifact = Some((artifact, if is_atomic { version.revision.clone() } else { revision }));
                    course.version = Some(version);
                    let mut position = cx.position.lock();
                    (position.version, position.is_pinned) = (course.version.clone(), is_pinned);
                }
                Ok(Choice::Blocked(blocker)) => {
                    (course.ahead, supply.blocker) = (supply.artifact.take(), Ok(Some(blocker)))
                }
                Err(failure) => (course.ahead, supply.blocker) = (supply.artifact.take(), Err(failure)),
            }
        } else if resource.common.source.is_none() && is_steered {
            supply.artifact = None;
            supply.blocker = Err(Failure::invalid_spec("promotion and a rollback to a revision need spec.sourceRef"));
        }
        (self.status.promotion, self.course) = (Some(status), Some(course.into()));
        self.show_rollback_to();
    }

    /// To be called after the driver has described its own rollback.
    pub(super) fn show_rollback_to(&mut self) {
        let request = self.status.promotion.as_ref().and_then(|status| status.rolled_back.as_ref());
        if let Some(version) = request.and_then(|request| request.version.as_ref()) {
            self.status.rollback = Some(RollbackStatus { revision: version.revision.clone(), active: true });
        }
    }

    /// Whether a stage has withdrawn the version since it was chosen. Planning may have taken long.
    pub(super) fn has_lost_promotion(&self) -> bool {
        let course = self.course.as_ref().filter(|course| course.rests_on_stages);
        let Some(version) = course.and_then(|course| course.version.as_ref()) else { return false };
        !stages_of(&self.cx.stages(), self.cx.resource.common.soak()).has_passed(version)
    }
}
