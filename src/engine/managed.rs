//! The reconcile of a kind that changes something: render, holds, then plan, gate and apply, then health.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::apply::{Applied, Cached, Run, within};
use super::outcome::Outcome;
use super::prerequisites::{self, Supply};
use super::reconcile::{Memory, Reconcile};
use super::topics::Topic;
use super::{Aim, Context, Failure, Gone, Reconciler, Rendered, RenderingDriver, Retry, Shortfall};
use crate::api::Requeue;
use crate::api::crd::KindInfo;
use crate::api::{ApprovalMode, Lifecycle, Reason};
use crate::gate::promotion::Health;
use crate::ownership::{Basis, Unrendered};
use crate::plan::{list, short_revision};

pub struct Managed<D>(pub D);

impl<D: RenderingDriver> Managed<D> {
    async fn reconcile_once(&self, reconcile: &mut Reconcile, cached: &mut Cached<D>) -> Result<Outcome, Failure> {
        let (driver, resource) = (&self.0, reconcile.cx.resource.clone());
        let spec = resource.spec::<D::Spec>();
        let mut supply = prerequisites::supply(&reconcile.cx, D::NEEDS_SOURCE).await;
        if let Ok(spec) = &spec {
            Box::pin(reconcile.steer::<D>(spec, &mut supply, &mut cached.artifacts)).await;
        }
        let dependencies = prerequisites::Standing::of(&reconcile.cx);
        let rendered = match (&spec, &supply.artifact) {
            (Ok(spec), Some((artifact, revision))) => {
                Some(driver.render(&reconcile.cx, spec, &mut cached.state, artifact, revision).await)
            }
            _ => None,
        };
        let foreseen = match (&spec, reconcile.course.as_mut().and_then(|course| course.ahead.take())) {
            (Ok(spec), Some((artifact, revision))) => {
                Some(Box::pin(driver.foresee(&reconcile.cx, spec, &mut cached.state, &artifact, &revision)).await)
            }
            _ => None,
        };
        // Claims go out first, whatever stops this resource next: others decide their prunes by them.
        let (basis, has_rendered, is_applied) = (supply.basis.clone(), rendered.is_some(), supply.is_applied);
        let is_rolled_back = matches!(rendered, Some(Ok(Rendered { rolled_back: Some(_), .. })));
        let is_catching_up = foreseen.is_some() && resource.rollback_to().is_none() && !is_rolled_back;
        let publish = |cx: &Context, state: &D::State| {
            let mut claims = driver.claims(cx, state, has_rendered);
            claims.is_catching_up = is_catching_up;
            if foreseen.is_some() && !is_catching_up {
                claims.later.clear();
            }
            if is_applied && !claims.is_new_spec {
                claims.unrendered = Unrendered::Nothing;
            }
            match &foreseen {
                Some(Ok(ids)) => {
                    claims.foreseen.extend(ids.difference(&claims.wants).cloned());
                    if !has_rendered {
                        claims.unrendered = Unrendered::Nothing;
                    }
                }
                Some(Err(_)) => claims.unrendered = Unrendered::Anything,
                None => {}
            }
            cx.publish(&basis, claims);
        };
        publish(&reconcile.cx, &cached.state);
        if let Some(suspended) = reconcile.suspension(Timestamp::now()) {
            return Ok(suspended);
        }
        let (spec, windows) = (spec?, resource.windows()?);
        reconcile.is_rolled_back = is_rolled_back;
        if let Some((_, revision)) = supply.artifact.as_ref().filter(|_| !is_rolled_back) {
            reconcile.cx.find_authorship(revision, || D::inputs(&spec, &cached.state)).await;
        }
        reconcile.cx.check_reach()?;
        let run = Run { driver, reconcile, spec: &spec, windows, cached };
        let result = self.proceed(run, supply, rendered, dependencies).await;
        D::describe(&spec, &cached.state, &mut reconcile.status);
        reconcile.show_rollback_to();
        publish(&reconcile.cx, &cached.state);
        result
    }

    async fn proceed(
        &self,
        mut run: Run<'_, D>,
        supply: Supply,
        rendered: Option<Result<Rendered, Failure>>,
        dependencies: prerequisites::Standing,
    ) -> Result<Outcome, Failure> {
        let sound = rendered.as_ref().and_then(|rendered| rendered.as_ref().ok());
        let (latest, rolled_back) =
            (sound.map(|sound| sound.inputs.clone()), sound.and_then(|sound| sound.rolled_back.clone()));
        let shortfall = sound.and_then(|sound| sound.shortfall.clone());
        let rollout = sound.map(|sound| sound.rollout.clone());
        let revision = sound.and_then(|sound| sound.revision.clone()).or(supply.artifact.map(|(_, revision)| revision));
        let cx = &run.reconcile.cx;
        let mut blocker = match supply.blocker? {
            None if !cx.is_observing() => prerequisites::parent(cx, &supply.basis)?,
            blocker => blocker,
        };
        // A held resource does not report a failed render: its parent may be about to change its path.
        if let (None, Some(rendered)) = (&blocker, rendered) {
            run.reconcile.revision.clone_from(&revision);
            if rendered.is_err() {
                run.reconcile.status.last_attempted_revision.clone_from(&revision);
            }
            // Or whoever can push an unsigned chart could stop the repair of drift.
            if let Some(refusal) =
                rendered.as_ref().err().filter(|failure| failure.reason == Reason::VerificationFailed)
            {
                run.reconcile.revision = run.reconcile.status.last_applied_revision.clone();
                return match run.repair(None).await? {
                    Applied::Stopped(outcome) => Ok(outcome),
                    _ => Err(refusal.clone()),
                };
            }
            let (cx, at) = (&run.reconcile.cx, revision.as_deref());
            blocker = match rendered {
                // A dependency may be about to write what is missing.
                Err(missing) if missing.reason == Reason::InputNotFound => {
                    Some(prerequisites::dependencies(cx, at, true)?.ok_or(missing)?)
                }
                rendered => prerequisites::dependencies(cx, at, rendered?.is_new)?,
            };
            // What was rendered may have been read just before a dependency wrote it.
            if blocker.is_none() && dependencies.has_moved(cx) {
                cx.run_again();
                return Ok(Outcome::Deferred);
            }
        }
        if let Some(blocker) = blocker {
            run.reconcile.revision = run.reconcile.status.last_applied_revision.clone();
            return Ok(match run.repair(latest.as_deref()).await? {
                Applied::Stopped(Outcome::Deferred) | Applied::InSync | Applied::Differs(_) => {
                    blocker.into_outcome(run.reconcile)
                }
                Applied::Stopped(outcome) => outcome,
                Applied::Rejected(outcome) => outcome,
            });
        }

        // A new resource's fence says that it has begun, unless its plan takes long.
        let is_left_to_fence = run.reconcile.status.lifecycle == Lifecycle::Pending && D::KIND.applies_objects;
        if !is_left_to_fence && let Err(unwritten) = run.reconcile.announce_new_spec().await {
            return Ok(unwritten.into_outcome());
        }
        run.reconcile.status.last_attempted_revision.clone_from(&revision);
        run.reconcile.status.rollout = rollout.flatten();
        let latest = latest.unwrap_or_default();
        match Self::apply_latest(&mut run, &latest).await {
            Ok(None) => {}
            Ok(Some(outcome)) => return Ok(outcome),
            Err(failure) => {
                run.reconcile.note_failure(&latest, &failure);
                let failure = self.0.after_failure(&run.reconcile.cx, run.spec, &mut run.cached.state, failure).await;
                // A failed hook holds the new state back, and the one that runs is still looked after.
                if failure.reason == Reason::HookFailed
                    && let Applied::Stopped(outcome) = run.repair(Some(&latest)).await?
                {
                    return Ok(outcome);
                }
                return Err(failure);
            }
        }
        if let Some(message) = rolled_back {
            return Err(Failure { reason: Reason::RolledBack, message, retry: Retry::OnChange });
        }
        let Run { reconcile, spec, cached, .. } = run;
        D::describe(spec, &cached.state, &mut reconcile.status);
        let caveat = if supply.failing { "; the source is failing, so this may not be its latest" } else { "" };
        let mut message = format!("applied {}{caveat}", revision.as_deref().unwrap_or_default());
        if !reconcile.status.skipped.is_empty() {
            message += &format!("; skipped, and different from Git: {}", list(&reconcile.status.skipped, ", "));
        }
        if !reconcile.status.not_carried.is_empty() {
            message += &format!("; {}", list(&reconcile.status.not_carried, "; "));
        }
        if let Some(next) = reconcile.status.next_version() {
            message += &format!("; next is {}: {}", short_revision(&next.revision), next.message);
        }
        reconcile.status.last_applied_revision = revision;
        reconcile.note_spec_applied();
        if let Some(message) = reconcile.course.as_ref().and_then(|course| course.rolled_back.clone()) {
            return Err(Failure { reason: Reason::RolledBack, message, retry: Retry::OnChange });
        }
        match shortfall {
            Some(Shortfall::Fails(failure)) => return Err(failure),
            Some(Shortfall::Waits(reason, message)) => return Ok(Outcome::Blocked { reason, message }),
            None => {}
        }
        if let Some(what) = reconcile.cx.waits.lock().of_deletes() {
            let message = format!("{message}; pruning waits for {what}");
            return Ok(Outcome::Blocked { reason: Reason::PruneWaiting, message });
        }
        Ok(Outcome::Succeeded {
            message,
            requeue: match reconcile.clocks.repaired_within(reconcile.cx.resource.common.retry_interval) {
                true => Requeue::RetryInterval,
                false => Requeue::Interval,
            },
        })
    }

    /// `None` once the latest desired state is applied and healthy.
    async fn apply_latest(run: &mut Run<'_, D>, inputs: &str) -> Result<Option<Outcome>, Failure> {
        match run.apply(Aim::Latest, inputs).await? {
            Applied::Stopped(outcome) | Applied::Rejected(outcome) => Ok(Some(outcome)),
            Applied::Differs(message) => Ok(Some(Outcome::Drifted(message))),
            Applied::InSync => Self::await_health(run, inputs).await,
        }
    }

    async fn await_health(run: &mut Run<'_, D>, inputs: &str) -> Result<Option<Outcome>, Failure> {
        let cx = &run.reconcile.cx;
        let resource = cx.resource.clone();
        if cx.is_observing() {
            return Ok(None);
        }
        // Checked only now, so that a parent in a cycle can still apply the commit that ends it.
        let awaits = cx.ownership().published(&resource.id).map(|own| own.claims.awaits.clone());
        prerequisites::check_cycle(cx, &awaits.unwrap_or_default())?;

        let topic = Topic::Health(resource.id.clone());
        cx.follow(topic.clone());
        let check = run.driver.health(cx, run.spec, &mut run.cached.state);
        match within::<D, _>(resource.common.timeout, Reason::HealthCheckFailed, "the health check", check).await? {
            Some(unhealthy) => {
                if run.reconcile.is_in_reach() {
                    run.reconcile.note_live(inputs, Health::Waiting);
                }
                run.wait(Reason::HealthCheckFailed, inputs, unhealthy).map(Some)
            }
            None => {
                run.reconcile.note_live(inputs, Health::Healthy);
                // Healthy objects change their status all the time. The interval looks again, unless others go by it.
                if !run.reconcile.cx.position().is_stage && resource.common.wave_soak.is_none() {
                    run.reconcile.cx.unfollow(&topic);
                }
                run.reconcile.clocks.stop_waiting();
                Ok(None)
            }
        }
    }

    async fn finalize_once(
        &self,
        reconcile: &mut Reconcile,
        cached: &mut Cached<D>,
    ) -> Result<Option<Outcome>, Failure> {
        if !cached.awaits_end_of_rule()
            && let Some(outcome) = self.tear_down(reconcile, cached).await?
        {
            return Ok(Some(outcome));
        }
        cached.end_rule(reconcile).await
    }

    async fn tear_down(&self, reconcile: &mut Reconcile, cached: &mut Cached<D>) -> Result<Option<Outcome>, Failure> {
        let resource = reconcile.cx.resource.clone();
        if resource.mode() == ApprovalMode::Disable || reconcile.is_uninstall {
            return Ok(None);
        }
        if let Some(why) = self.0.reason_to_leave(&reconcile.cx).await? {
            reconcile.cx.event(Reason::LeftInPlace, &format!("what it has made stays, since {why}"));
            return Ok(None);
        }
        let (spec, windows) = (resource.spec()?, resource.windows()?);
        let applied = Run { driver: &self.0, reconcile, spec: &spec, windows, cached }.apply(Aim::Teardown, "").await;
        D::describe(&spec, &cached.state, &mut reconcile.status);
        reconcile.cx.publish(&Basis::NoArtifact, self.0.claims(&reconcile.cx, &cached.state, false));
        if applied.is_err() && D::KIND.applies_objects && reconcile.cx.has_lost_access().await {
            let message = "its service account or kubeconfig went with its namespace, so its objects elsewhere stay";
            reconcile.cx.warn(Reason::LeftInPlace, message);
            return Ok(None);
        }
        match applied? {
            Applied::InSync => Ok(None),
            Applied::Stopped(outcome) => Ok(Some(outcome)),
            Applied::Rejected(outcome) => {
                reconcile.status.gate = None;
                // The status goes with the resource, but its event and notification say who rejected.
                if let Err(unwritten) = reconcile.report(&outcome).await {
                    return Ok(Some(unwritten.into_outcome()));
                }
                let message =
                    "the teardown was rejected, so its objects stay, unless their Namespace or CRD is deleted";
                reconcile.cx.event(Reason::LeftInPlace, message);
                Ok(None)
            }
            Applied::Differs(_) => {
                let message = "teardown waits until the daemon runs without --observe".to_owned();
                Ok(Some(Outcome::Blocked { reason: Reason::DeletionBlocked, message }))
            }
        }
    }
}

impl<D: RenderingDriver> Reconciler for Managed<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        D::WORKERS
    }

    fn documents(&self) -> &'static [&'static str] {
        D::DOCUMENTS
    }

    fn tidy<'a>(&'a self, gone: Gone<'a>) -> BoxFuture<'a, ()> {
        Box::pin(self.0.tidy(gone))
    }

    fn reconcile<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let mut cached = Cached::recall(&self.0, &reconcile.cx, memory).await?;
            let result = self.reconcile_once(reconcile, &mut cached).await;
            reconcile.conclude_soak(&result);
            cached.put_back(memory, &result);
            result
        })
    }

    fn declare_leaving<'a>(&'a self, reconcile: &'a Reconcile, memory: &'a mut Memory) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // If its records cannot be read, the teardown says so.
            if let Ok(cached) = Cached::recall(&self.0, &reconcile.cx, memory).await {
                reconcile.cx.publish(&Basis::NoArtifact, self.0.claims(&reconcile.cx, &cached.state, false));
                *memory = Some(cached);
            }
        })
    }

    fn finalize<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async move {
            let mut cached = Cached::recall(&self.0, &reconcile.cx, memory).await?;
            let result = self.finalize_once(reconcile, &mut cached).await;
            cached.put_back(memory, &result);
            result
        })
    }
}
