//! The reconcile of a kind that makes other resources.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::driver::{SupervisingDriver, Supervision};
use super::outcome::Outcome;
use super::reconcile::{Memory, Reconcile};
use super::{Failure, Reconciler};
use crate::api::crd::KindInfo;
use crate::api::{Reason, Why};
use crate::plan::list;

const WORKERS: usize = 4;

pub struct Supervising<D>(pub D);

impl<D: SupervisingDriver> Reconciler for Supervising<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        WORKERS
    }

    fn reconcile<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let mut state: Box<D::State> = memory.take().and_then(|state| state.downcast().ok()).unwrap_or_default();
            let supervised = self.0.supervise(&reconcile.cx, &mut state).await;
            D::describe(&state, &mut reconcile.status);
            *memory = Some(state);
            let Supervision { message, requeue } = supervised?;
            Ok(reconcile.suspension(Timestamp::now()).unwrap_or(Outcome::Succeeded { message, requeue }))
        })
    }

    fn finalize<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        _: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async move {
            let left = self.0.release(&reconcile.cx).await?;
            left.iter().for_each(|id| reconcile.cx.wait_for(Why::Deletion, id));
            let message = format!("teardown waits until these are gone: {}", list(&left, ", "));
            Ok((!left.is_empty()).then_some(Outcome::Blocked { reason: Reason::DeletionBlocked, message }))
        })
    }
}
