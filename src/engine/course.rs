//! Which version a resource renders, when that need not be its source's latest: under promotion, in a ResourceSet's
//! waves, while it holds for a soak, or after a rollback to a revision.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::context::Position;
use super::{Context, Resource};
use crate::api::Version;
use crate::api::crd::{KindInfo, kind_info};
use crate::api::names::annotation;
use crate::gate::promotion::Stages;
use crate::source::Artifact;

/// What a reconcile has chosen.
#[derive(Default)]
pub struct Course {
    /// What it renders. For a chart that is not pinned, only the render tells.
    pub version: Option<Version>,
    /// It takes that only because it has passed its stages, which may yet withdraw that.
    pub rests_on_stages: bool,
    /// The soaks that others ask of it. With none it is no stage.
    pub wanted_soaks: Vec<Duration>,
    pub is_holding: bool,
    /// This reconcile has found out how its live objects fare.
    pub has_seen_health: bool,
    /// Why an earlier revision stands in, as a person has asked.
    pub rolled_back: Option<String>,
    /// The source's latest, if it does not render that.
    pub ahead: Option<(Arc<Artifact>, String)>,
}

impl Resource {
    /// The annotation of `moorline rollback --to`, and the revision in it.
    pub fn rollback_to(&self) -> Option<(&str, &str)> {
        let request = self.rollback_request()?;
        Some((request, request.strip_prefix(annotation::TO)?.split(' ').next()?))
    }

    /// The same for `moorline promote`. One that has come back with a restore is not acted on again.
    pub(super) fn promote_request(&self) -> Option<(&str, &str)> {
        let request = self.annotation(annotation::PROMOTE)?.value.as_str();
        let (word, time) = request.split_once(' ').unwrap_or((request, ""));
        let is_restored = time.parse().is_ok_and(|time: Timestamp| Some(time) < self.created_at);
        (!is_restored && !word.is_empty()).then_some((request, word))
    }

    /// Whether it gives its children their revisions.
    pub fn leads_children(&self) -> bool {
        let is_asked = self.common.wave_soak.is_some() || !self.common.stages.is_empty();
        let source = self.common.source.as_ref().and_then(|source| kind_info(&source.kind));
        is_asked
            && kind_info(&self.id.kind).is_some_and(KindInfo::has_rollouts)
            && source.is_some_and(KindInfo::has_history)
    }

    /// Whether it takes its revisions from this parent.
    pub fn is_led_by(&self, parent: &Self) -> bool {
        parent.leads_children() && parent.common.source == self.common.source && self.common.stages.is_empty()
    }
}

pub(super) fn stages_of(found: &[Option<Arc<Resource>>], soak: Duration) -> Stages<'_> {
    let usable = found.iter().map(|stage| stage.as_ref().filter(|stage| stage.deleted_at.is_none()));
    Stages { soaks: usable.map(|stage| stage.map_or(&[][..], |stage| stage.status.soaks())).collect(), soak }
}

impl Context {
    /// One for each of `promotion.after`.
    pub(super) fn stages(&self) -> Vec<Option<Arc<Resource>>> {
        self.resource.common.stages.iter().map(|id| self.lookup(id)).collect()
    }

    /// Its parent, if that has waves or gives it revisions. Other parents must not wake it.
    pub(super) fn leader(&self) -> Option<Arc<Resource>> {
        let parent = self.engine.resource(self.resource.parent.as_ref()?)?;
        (parent.leads_children() || parent.common.wave_soak.is_some()).then(|| self.lookup(&parent.id)).flatten()
    }

    /// Whether a dependency on the same source is far enough, although it is at another revision.
    pub(super) fn is_content_with(&self, dependency: &Resource, is_new: bool) -> bool {
        let Position { version: Some(own), is_pinned: true, .. } = self.position() else {
            return !is_new && dependency.status.next_version().is_some();
        };
        let source = dependency.common.source.as_ref().and_then(|id| self.engine.resource(id));
        let theirs =
            dependency.status.current_version().filter(|one| Some(&*one.revision) == dependency.status.revision());
        source.is_some_and(|source| source.status.revision() == dependency.status.revision())
            || theirs.is_some_and(|theirs| theirs.is_after(&own) || !is_new)
    }
}
