//! The pass of a kind that changes something: render, holds, then plan, gate and apply, then health.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::apply::{Enacted, Kept, Run, within};
use super::driver::Memory;
use super::outcome::Outcome;
use super::prerequisites::{self, Supply};
use super::reconcile::Reconcile;
use super::topics::Topic;
use super::{Aim, Context, Failure, Gone, Reconciler, Rendered, RenderingDriver, Retry};
use crate::api::crd::KindInfo;
use crate::api::{ApprovalMode, Reason};
use crate::ownership::{Basis, Unrendered};

pub struct Managed<D>(pub D);

impl<D: RenderingDriver> Managed<D> {
    async fn pass(&self, pass: &mut Reconcile, kept: &mut Kept<D>) -> Result<Outcome, Failure> {
        let (driver, resource) = (&self.0, pass.cx.resource.clone());
        let spec = resource.spec::<D::Spec>();
        let supply = prerequisites::supply(&pass.cx).await;
        let dependencies = prerequisites::Standing::of(&pass.cx);
        let rendered = match (&spec, &supply.artifact) {
            (Ok(spec), Some((artifact, revision))) => {
                Some(driver.render(&pass.cx, spec, &mut kept.state, artifact, revision).await)
            }
            _ => None,
        };
        // Claims go out first, whatever stops this resource next: others decide their prunes by them.
        let (basis, has_rendered, is_applied) = (supply.basis.clone(), rendered.is_some(), supply.is_applied);
        let publish = |cx: &Context, state: &D::State| {
            let mut claims = driver.claims(cx, state, has_rendered);
            if is_applied && !claims.is_new_spec {
                claims.unrendered = Unrendered::Nothing;
            }
            cx.publish(&basis, claims);
        };
        publish(&pass.cx, &kept.state);
        if let Some(suspended) = pass.suspension(Timestamp::now()) {
            return Ok(suspended);
        }
        let (spec, windows) = (spec?, resource.windows()?);
        pass.cx.check_reach()?;
        let run = Run { driver, pass, spec: &spec, windows, kept };
        let result = self.proceed(run, supply, rendered, dependencies).await;
        D::describe(&spec, &kept.state, &mut pass.status);
        publish(&pass.cx, &kept.state);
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
        let revision = sound.and_then(|sound| sound.revision.clone()).or(supply.artifact.map(|(_, revision)| revision));
        let cx = &run.pass.cx;
        let mut blocker = match supply.blocker? {
            None if !cx.is_observing() => prerequisites::parent(cx, &supply.basis)?,
            blocker => blocker,
        };
        // A held resource does not report a failed render: its parent may be about to change its path.
        if let (None, Some(rendered)) = (&blocker, rendered) {
            run.pass.revision.clone_from(&revision);
            if rendered.is_err() {
                run.pass.status.last_attempted_revision.clone_from(&revision);
            }
            let (cx, at) = (&run.pass.cx, revision.as_deref());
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
            run.pass.revision = run.pass.status.last_applied_revision.clone();
            return Ok(match run.repair(latest.as_deref()).await? {
                Enacted::Stopped(Outcome::Deferred) | Enacted::InSync | Enacted::Differs(_) => {
                    blocker.into_outcome(run.pass)
                }
                Enacted::Stopped(outcome) => outcome,
                Enacted::Rejected(outcome) => outcome,
            });
        }

        if let Err(unwritten) = run.pass.announce_new_spec().await {
            return Ok(unwritten.into_outcome());
        }
        run.pass.status.last_attempted_revision.clone_from(&revision);
        let latest = latest.unwrap_or_default();
        match Self::reach(&mut run, &latest).await {
            Ok(None) => {}
            Ok(Some(outcome)) => return Ok(outcome),
            Err(failure) => {
                let failure = self.0.after_failure(&run.pass.cx, run.spec, &mut run.kept.state, failure).await;
                // A failed hook holds the new state back, and the one that runs is still looked after.
                if failure.reason == Reason::HookFailed
                    && let Enacted::Stopped(outcome) = run.repair(Some(&latest)).await?
                {
                    return Ok(outcome);
                }
                return Err(failure);
            }
        }
        if let Some(message) = rolled_back {
            return Err(Failure { reason: Reason::RolledBack, message, retry: Retry::OnChange });
        }
        let Run { pass, .. } = run;
        let caveat = if supply.failing { "; the source is failing, so this may not be its latest" } else { "" };
        let message = format!("applied {}{caveat}", revision.as_deref().unwrap_or_default());
        pass.status.last_applied_revision = revision;
        if let Some(what) = pass.cx.waits.lock().of_deletes() {
            let message = format!("{message}; pruning waits for {what}");
            return Ok(Outcome::Blocked { reason: Reason::PruneWaiting, message });
        }
        Ok(Outcome::Succeeded { message, recheck: pass.clocks.repaired_within(pass.cx.resource.common.retry_interval) })
    }

    /// `None` once the latest desired state is applied and healthy.
    async fn reach(run: &mut Run<'_, D>, inputs: &str) -> Result<Option<Outcome>, Failure> {
        match run.enact(Aim::Latest, inputs).await? {
            Enacted::Stopped(outcome) | Enacted::Rejected(outcome) => Ok(Some(outcome)),
            Enacted::Differs(message) => Ok(Some(Outcome::Drifted(message))),
            Enacted::InSync => Self::await_health(run, inputs).await,
        }
    }

    async fn await_health(run: &mut Run<'_, D>, inputs: &str) -> Result<Option<Outcome>, Failure> {
        let cx = &run.pass.cx;
        let resource = cx.resource.clone();
        if cx.is_observing() {
            return Ok(None);
        }
        // Checked only now, so that a parent in a cycle can still apply the commit that ends it.
        let awaits = cx.ownership().published(&resource.id).map(|own| own.claims.awaits.clone());
        prerequisites::check_cycle(cx, &awaits.unwrap_or_default())?;

        let topic = Topic::Health(resource.id.clone());
        cx.follow(topic.clone());
        let check = run.driver.health(cx, run.spec, &mut run.kept.state);
        match within::<D, _>(resource.common.timeout, Reason::HealthCheckFailed, "the health check", check).await? {
            Some(unhealthy) => run.wait(Reason::HealthCheckFailed, inputs, unhealthy).map(Some),
            None => {
                // Healthy objects change their status all the time; the interval looks again.
                run.pass.cx.unfollow(&topic);
                run.pass.clocks.stop_waiting();
                Ok(None)
            }
        }
    }

    async fn dismantle(&self, pass: &mut Reconcile, kept: &mut Kept<D>) -> Result<Option<Outcome>, Failure> {
        let resource = pass.cx.resource.clone();
        if resource.mode() == ApprovalMode::Disable || pass.is_uninstall {
            return Ok(None);
        }
        if let Some(why) = self.0.reason_to_leave(&pass.cx).await? {
            pass.cx.event(Reason::LeftInPlace, &format!("what it has made stays, since {why}"));
            return Ok(None);
        }
        let (spec, windows) = (resource.spec()?, resource.windows()?);
        let enacted = Run { driver: &self.0, pass, spec: &spec, windows, kept }.enact(Aim::Teardown, "").await;
        D::describe(&spec, &kept.state, &mut pass.status);
        pass.cx.publish(&Basis::NoArtifact, self.0.claims(&pass.cx, &kept.state, false));
        if enacted.is_err() && D::KIND.applies_objects && pass.cx.has_lost_access().await {
            let message = "its service account or kubeconfig went with its namespace, so its objects elsewhere stay";
            pass.cx.warn(Reason::LeftInPlace, message);
            return Ok(None);
        }
        match enacted? {
            Enacted::InSync => Ok(None),
            Enacted::Stopped(outcome) => Ok(Some(outcome)),
            Enacted::Rejected(outcome) => {
                // The status goes with the resource, but its event and notification say who rejected.
                if let Err(unwritten) = pass.report(&outcome).await {
                    return Ok(Some(unwritten.into_outcome()));
                }
                let message =
                    "the teardown was rejected, so its objects stay, unless their Namespace or CRD is deleted";
                pass.cx.event(Reason::LeftInPlace, message);
                Ok(None)
            }
            Enacted::Differs(_) => {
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

    fn converge<'a>(
        &'a self,
        pass: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let mut kept = Kept::recall(&self.0, &pass.cx, memory).await?;
            let result = self.pass(pass, &mut kept).await;
            kept.put_back(memory, &result);
            result
        })
    }

    fn declare_leaving<'a>(&'a self, pass: &'a Reconcile, memory: &'a mut Memory) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // If its records cannot be read, the teardown says so.
            if let Ok(kept) = Kept::recall(&self.0, &pass.cx, memory).await {
                pass.cx.publish(&Basis::NoArtifact, self.0.claims(&pass.cx, &kept.state, false));
                *memory = Some(kept);
            }
        })
    }

    fn tear_down<'a>(
        &'a self,
        pass: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async move {
            let mut kept = Kept::recall(&self.0, &pass.cx, memory).await?;
            let result = self.dismantle(pass, &mut kept).await;
            kept.put_back(memory, &result);
            result
        })
    }
}
