//! Going back to the last healthy render. That only changes what is desired: the way there is a plan like any other.

use std::collections::{HashMap, HashSet};

use super::Objects;
use crate::api::names::annotation;
use crate::api::{ObjectId, Reason, RollbackStatus, Status};
use crate::cluster::{SPARING_MARKS, marked};
use crate::engine::{Context, Failure, Rendered};
use crate::kinds::objects::sync::{ActiveRollback, Desired, DesiredSet, HealthyRender};
use crate::plan::Change;
use crate::render::Manifest;

const NOTHING: &str = "uninstalled";

/// The next commit may drop the object, and rely on the protection that the failed one gave it.
fn keep_protection(earlier: &mut Desired, later: &Manifest) {
    for (key, value) in SPARING_MARKS {
        let has_it = |manifest: &Manifest| manifest.mentions(key) && marked(&manifest.head(), key, value);
        if has_it(later) && !has_it(&earlier.manifest) {
            earlier.manifest = earlier.manifest.edited(|object| object["metadata"]["annotations"][key] = value.into());
        }
    }
}

impl Objects {
    pub fn rollback(&self) -> Option<&ActiveRollback> {
        self.inventory.past().rollback.as_ref()
    }

    /// The render that stands in, if one does.
    fn stand_in(&self) -> Option<&HealthyRender> {
        self.rollback().filter(|rollback| !rollback.uninstalls).and(self.inventory.past().healthy.as_ref())
    }

    pub(super) fn fallback_inputs(&self) -> &str {
        self.stand_in().map_or(NOTHING, |snapshot| &snapshot.inputs)
    }

    /// The inputs of the latest build, or if that has failed, those that were applied last.
    fn latest_inputs(&self) -> &str {
        self.build
            .as_ref()
            .filter(|build| build.failure.is_none())
            .map_or(self.inventory.inputs(), |build| &build.inputs)
    }

    /// Whether the latest desired state has been healthy, so that a failure now is not its doing.
    pub fn is_proven(&self) -> bool {
        self.inventory.past().healthy.as_ref().is_some_and(|healthy| healthy.inputs == self.latest_inputs())
    }

    fn way_back(&self) -> Option<&HealthyRender> {
        let past = self.inventory.past();
        if self.is_proven() { past.before.as_ref() } else { past.healthy.as_ref() }
    }

    /// The inputs of the renders that a rollback may yet lead to.
    pub fn past_inputs(&self) -> impl Iterator<Item = &str> {
        let past = self.inventory.past();
        [&past.healthy, &past.before].into_iter().flatten().map(|snapshot| snapshot.inputs.as_str())
    }

    pub(super) fn note_healthy(&mut self) {
        let is_applied = |build: &&super::Build| build.failure.is_none() && build.inputs == self.inventory.inputs();
        let Some(build) =
            self.build.as_ref().filter(is_applied).filter(|_| self.rollback().is_none() && !self.is_proven())
        else {
            return;
        };
        let snapshot = HealthyRender {
            inputs: build.inputs.clone(),
            revision: build.revision.clone(),
            objects: build.set.objects.clone(),
        };
        let past = self.inventory.edit_past();
        past.before = past.healthy.replace(snapshot);
    }

    /// The way back may be from before `verify` was set, or signed with a key that has been taken out since.
    async fn check_way_back(&self, cx: &Context) -> Result<(), String> {
        let Some(to) = self.way_back() else { return Ok(()) };
        // A later revision that changed nothing here vouches for the same render.
        let later = cx.resource.status.last_applied_revision.as_ref().filter(|_| !self.is_proven());
        let revision = later.unwrap_or(&to.revision);
        let checked = match &self.signed_chart {
            Some(chart) => Box::pin(chart.verify(cx, revision)).await,
            None => Box::pin(cx.verify_earlier(revision)).await,
        };
        checked.map_err(|why| format!("it cannot go back to {revision}, which is not verified: {why}"))
    }

    /// Returns false if there is nothing to go back to.
    fn begin_rollback(&mut self, cx: &Context, why: String, uninstalls: bool) -> bool {
        let Some(message) = (if uninstalls {
            Some("uninstalling".to_owned())
        } else {
            self.way_back().map(|to| format!("going back to {}", to.revision))
        }) else {
            return false;
        };
        cx.warn(Reason::RollingBack, &format!("{message}: {why}"));
        let (from, is_proven) = (self.latest_inputs().to_owned(), self.is_proven());
        let past = self.inventory.edit_past();
        if is_proven {
            past.healthy = past.before.take();
        }
        past.rollback = Some(ActiveRollback { from, why, uninstalls });
        true
    }

    /// Gives up the latest desired state for `failure`, unless it has been healthy or nothing else has. Returns the failure to report.
    pub async fn give_up(&mut self, cx: &Context, failure: Failure, uninstalls: bool) -> Failure {
        let revision = self.build.as_ref().map(|build| build.revision.clone()).unwrap_or_default();
        if self.rollback().is_some() || self.is_proven() {
            return failure;
        }
        if !uninstalls && let Err(why) = self.check_way_back(cx).await {
            return Failure { message: format!("{failure}; {why}"), ..failure };
        }
        let is_same = self.way_back().is_some_and(|to| to.revision == revision);
        let what = if is_same { "a change to its spec or values" } else { &revision };
        if !self.begin_rollback(cx, format!("{what} failed: {failure}"), uninstalls) {
            return Failure { message: format!("{failure}; there is no healthy render to go back to"), ..failure };
        }
        if let Err(error) = self.inventory.save(&cx.records).await {
            return error.into();
        }
        cx.run_again();
        failure
    }

    /// Says what is desired, once the build is up to date: that, or what stands in for it.
    pub async fn conclude(&mut self, cx: &Context) -> Result<Rendered, Failure> {
        self.later_children.clear();
        self.find_wishes(cx).await;
        let has_failed = self.build.as_ref().and_then(|build| build.failure.clone());
        if has_failed.is_none() && self.rollback().is_some_and(|rollback| rollback.from != self.latest_inputs()) {
            self.inventory.edit_past().rollback = None;
        }
        if let Some(request) =
            cx.resource.rollback_request().filter(|new| self.inventory.past().request.as_deref() != Some(new))
        {
            self.inventory.edit_past().request = Some(request.to_owned());
            // The engine sees to a rollback to a revision, by what it has rendered.
            if request.starts_with(annotation::CANCEL) || request.starts_with(annotation::TO) {
                self.inventory.edit_past().rollback = None;
            } else if self.rollback().is_none()
                && let Err(why) = self.check_way_back(cx).await
            {
                cx.warn(Reason::RollbackImpossible, &format!("a rollback was asked for, and {why}"));
            } else if self.rollback().is_none() && !self.begin_rollback(cx, "that was asked for".into(), false) {
                cx.warn(Reason::RollbackImpossible, "a rollback was asked for, and no earlier render has been healthy");
            }
            self.inventory.save(&cx.records).await?;
        }
        self.fallback = self.rollback().map(|_| self.fallback_set(cx));
        let rolled_back = self.rollback().map(|rollback| {
            let what = self.stand_in().map_or(NOTHING.to_owned(), |to| format!("rolled back to {}", to.revision));
            let broken = has_failed.as_ref().map(|failure| format!(". The latest inputs do not render: {failure}"));
            format!("{what}, until the inputs change: {}{}", rollback.why, broken.unwrap_or_default())
        });
        if let Some(failure) = has_failed.filter(|_| rolled_back.is_none()) {
            return Err(failure);
        }
        let revision = self.stand_in().map(|to| &to.revision).or(self.build.as_ref().map(|build| &build.revision));
        self.inventory.revision = revision.map_or("", String::as_str).into();
        let inputs = self.desired().map(|(_, inputs)| inputs.to_owned()).unwrap_or_default();
        Ok(Rendered { is_new: inputs != self.inventory.inputs(), inputs, rolled_back, ..Rendered::default() })
    }

    /// Objects that have changed hands since stay where they are.
    fn fallback_set(&self, cx: &Context) -> DesiredSet {
        let mut objects = self.stand_in().map(|snapshot| snapshot.objects.clone()).unwrap_or_default();
        let is_wanted = |id: &ObjectId| cx.ownership().is_wanted(&cx.resource.id, &cx.cluster.place, id);
        // After a rename, all of them are still the old resource's.
        let is_heir = self.inventory.is_blank();
        objects.retain(|desired| is_heir || self.inventory.is_applied(&desired.id) || !is_wanted(&desired.id));
        let latest = self.build.iter().flat_map(|build| &build.set.objects);
        let latest: HashMap<_, _> = latest.map(|desired| (&desired.id, &*desired.manifest)).collect();
        for desired in &mut objects {
            for later in [latest.get(&desired.id).copied(), self.inventory.manifest(&desired.id)].into_iter().flatten()
            {
                keep_protection(desired, later);
            }
        }
        let known: HashSet<_> = objects.iter().map(|desired| desired.id.clone()).collect();
        objects.extend(self.inventory.adopted().filter(|desired| !known.contains(&desired.id)));
        DesiredSet::new(objects)
    }

    pub(super) fn label_rollback(&self, changes: &mut [Change]) {
        let label = self
            .stand_in()
            .map_or("the failed release is uninstalled".to_owned(), |to| format!("rollback to {}", to.revision));
        for change in changes.iter_mut().filter(|change| !change.drift && self.rollback().is_some()) {
            change.note = Some(change.note.take().map_or(label.clone(), |note| format!("{label}; {note}")));
        }
    }

    pub(super) fn describe_rollback(&self, status: &mut Status) {
        let (active, to) = (self.rollback().is_some(), self.stand_in());
        let revision = if active {
            Some(to.map(|to| to.revision.clone()).unwrap_or_default())
        } else {
            self.way_back().map(|to| to.revision.clone())
        };
        status.rollback = revision.map(|revision| RollbackStatus { revision, active });
        if let Some(to) = to.filter(|to| to.inputs == self.inventory.inputs()) {
            status.last_applied_revision = Some(to.revision.clone());
        }
    }
}
