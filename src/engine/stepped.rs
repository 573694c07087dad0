//! The reconcile of a kind that looks after something by steps of its own: decide, store that, act, and gate what must be.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::apply::{Applied, Cached, Run};
use super::driver::{Intent, Stance, SteppingDriver};
use super::outcome::Outcome;
use super::reconcile::{Memory, Reconcile};
use super::{Aim, Failure, Reconciler, prerequisites};
use crate::api::crd::KindInfo;
use crate::api::{Lifecycle, Reason};
use crate::audit::Event;
use crate::source::git::Authorship;

pub struct Stepped<D>(pub D);

impl<D: SteppingDriver> Stepped<D> {
    async fn reconcile_once(&self, reconcile: &mut Reconcile, cached: &mut Cached<D>) -> Result<Outcome, Failure> {
        let (driver, resource) = (&self.0, reconcile.cx.resource.clone());
        if let Some(suspended) = reconcile.suspension(Timestamp::now()) {
            D::note_suspension(&mut reconcile.status);
            return Ok(suspended);
        }
        let (spec, windows) = (resource.spec()?, resource.windows()?);
        // Only its start waits for them: what is paused must be resumed whatever else is broken.
        if !D::has_started(&resource.status)
            && let Some(blocker) = prerequisites::dependencies(&reconcile.cx, None, true)?
        {
            return Ok(blocker.into_outcome(reconcile));
        }
        // A new resource's first step says that it has begun.
        if reconcile.status.lifecycle != Lifecycle::Pending
            && let Err(unwritten) = reconcile.announce_new_spec().await
        {
            return Ok(unwritten.into_outcome());
        }

        let intent = driver.consider(&reconcile.cx, &spec, &mut cached.state).await;
        let before = reconcile.status.clone();
        D::describe(&spec, &cached.state, &mut reconcile.status);
        let acts = intent.as_ref().is_ok_and(|intent| intent.acts);
        if let Ok(Intent { acts: true, stance, .. }) = &intent {
            let (Stance::Steady(message) | Stance::Moving(message) | Stance::Blocked(_, message)) = stance;
            reconcile.audit_step(Event::Step, message);
        }
        if acts || reconcile.status != before {
            // That spares a second write when the reconcile ends.
            if let Some(outcome) = intent.as_ref().ok().and_then(|intent| foreseen(intent, reconcile)) {
                reconcile.advance(&outcome);
            }
            if let Err(unwritten) = reconcile.fence().await {
                return Ok(unwritten.into_outcome());
            }
        }
        let intent = intent?;
        driver.act(&reconcile.cx, &mut cached.state).await?;
        if intent.goes_on {
            reconcile.cx.run_again();
        }

        reconcile.cx.set_authorship(Authorship::default());
        let mut run = Run { driver, reconcile, spec: &spec, windows, cached };
        let applied = run.apply(Aim::Latest, &intent.inputs).await;
        D::describe(&spec, &run.cached.state, &mut run.reconcile.status);
        match (applied?, intent.stance) {
            (Applied::Stopped(outcome) | Applied::Rejected(outcome), _) => Ok(outcome),
            (Applied::Differs(message), _) => Ok(Outcome::Drifted(message)),
            (_, Stance::Moving(what)) => run.wait(Reason::TransitionFailed, &intent.inputs, what),
            (_, Stance::Blocked(reason, message)) => Ok(Outcome::Blocked { reason, message }),
            (_, Stance::Steady(message)) => {
                run.reconcile.clocks.stop_waiting();
                run.reconcile.note_spec_applied();
                Ok(Outcome::Succeeded { message, requeue: intent.requeue })
            }
        }
    }
}

/// How the reconcile will end unless a write fails, if the gate has no say in that.
fn foreseen(intent: &Intent, reconcile: &Reconcile) -> Option<Outcome> {
    let is_for_gate =
        intent.plans || reconcile.status.decidable_plan().is_some() || reconcile.cx.resource.looser_gate.is_some();
    match &intent.stance {
        _ if is_for_gate || reconcile.status.lifecycle == Lifecycle::Error => None,
        Stance::Steady(_) if reconcile.status.lifecycle == Lifecycle::Pending => None,
        Stance::Steady(message) => Some(Outcome::Succeeded { message: message.clone(), requeue: intent.requeue }),
        Stance::Moving(what) => Some(Outcome::progressing(what)),
        Stance::Blocked(..) => None,
    }
}

impl<D: SteppingDriver> Reconciler for Stepped<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        D::WORKERS
    }

    fn reconcile<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let mut cached = Cached::recall(&self.0, &reconcile.cx, memory).await?;
            let result = self.reconcile_once(reconcile, &mut cached).await;
            cached.put_back(memory, &result);
            result
        })
    }

    fn finalize<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async move {
            if reconcile.status.gate.is_some() {
                let mut cached = Cached::recall(&self.0, &reconcile.cx, memory).await?;
                if let Some(outcome) = cached.end_rule(reconcile).await? {
                    return Ok(Some(outcome));
                }
            }
            let has_pins = reconcile.cx.resource.pins().next().is_some();
            if let Some(suspended) = reconcile.suspension(Timestamp::now()).filter(|_| has_pins) {
                return Ok(Some(suspended));
            }
            if has_pins && !reconcile.cx.is_observing() {
                reconcile.audit_step(Event::Step, "letting go of its target");
                if let Err(unwritten) = reconcile.fence().await {
                    return Ok(Some(unwritten.into_outcome()));
                }
            }
            let message = "teardown waits until the daemon runs without --observe".to_owned();
            Ok((!self.0.let_go(&reconcile.cx).await?)
                .then_some(Outcome::Blocked { reason: Reason::DeletionBlocked, message }))
        })
    }
}
