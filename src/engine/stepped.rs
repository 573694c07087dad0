//! The pass of a kind that looks after something by steps of its own: decide, store that, act, and gate what must be.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::apply::{Enacted, Kept, Run};
use super::driver::{Memory, Stance, SteppingDriver};
use super::outcome::Outcome;
use super::reconcile::Reconcile;
use super::{Aim, Failure, Reconciler, prerequisites};
use crate::api::Reason;
use crate::api::crd::KindInfo;

pub struct Stepped<D>(pub D);

impl<D: SteppingDriver> Stepped<D> {
    async fn pass(&self, pass: &mut Reconcile, kept: &mut Kept<D>) -> Result<Outcome, Failure> {
        let (driver, resource) = (&self.0, pass.cx.resource.clone());
        if let Some(suspended) = pass.suspension(Timestamp::now()) {
            // Time in which no one looks is not idle time.
            pass.status.workload.idle_since = None;
            return Ok(suspended);
        }
        let (spec, windows) = (resource.spec()?, resource.windows()?);
        // Only its start waits for them: what is paused must be resumed whatever else is broken.
        if resource.status.workload.phase.is_none()
            && let Some(blocker) = prerequisites::dependencies(&pass.cx, None, true)?
        {
            return Ok(blocker.into_outcome(pass));
        }
        if let Err(unwritten) = pass.announce_new_spec().await {
            return Ok(unwritten.into_outcome());
        }

        let intent = driver.consider(&pass.cx, &spec, &mut kept.state).await;
        let before = pass.status.clone();
        D::describe(&spec, &kept.state, &mut pass.status);
        let acts = intent.as_ref().is_ok_and(|intent| intent.acts);
        if (acts || pass.status != before)
            && let Err(unwritten) = pass.fence().await
        {
            return Ok(unwritten.into_outcome());
        }
        let intent = intent?;
        driver.act(&pass.cx, &mut kept.state).await?;
        if intent.goes_on {
            pass.cx.run_again();
        }

        let mut run = Run { driver, pass, spec: &spec, windows, kept };
        let enacted = run.enact(Aim::Latest, &intent.inputs).await;
        D::describe(&spec, &run.kept.state, &mut run.pass.status);
        match (enacted?, intent.stance) {
            (Enacted::Stopped(outcome) | Enacted::Rejected(outcome), _) => Ok(outcome),
            (Enacted::Differs(message), _) => Ok(Outcome::Drifted(message)),
            (_, Stance::Moving(what)) => run.wait(Reason::TransitionFailed, &intent.inputs, what),
            (_, Stance::Blocked(reason, message)) => Ok(Outcome::Blocked { reason, message }),
            (_, Stance::Steady(message)) => {
                run.pass.clocks.stop_waiting();
                Ok(Outcome::Succeeded { message, recheck: false })
            }
        }
    }
}

impl<D: SteppingDriver> Reconciler for Stepped<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        D::WORKERS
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

    fn tear_down<'a>(
        &'a self,
        pass: &'a mut Reconcile,
        _: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async move {
            let has_holds = !pass.status.workload.holds.is_empty();
            if let Some(suspended) = pass.suspension(Timestamp::now()).filter(|_| has_holds) {
                return Ok(Some(suspended));
            }
            let message = "teardown waits until the daemon runs without --observe".to_owned();
            Ok((!self.0.let_go(&pass.cx).await?)
                .then_some(Outcome::Blocked { reason: Reason::DeletionBlocked, message }))
        })
    }
}
