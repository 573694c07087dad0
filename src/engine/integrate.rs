//! The reconcile of a kind that connects moorline to another system.

use futures::future::BoxFuture;
use jiff::Timestamp;

use super::outcome::Outcome;
use super::reconcile::{Memory, Reconcile};
use super::{Context, Failure, IntegrationDriver, Reconciler};
use crate::api::Requeue;
use crate::api::crd::KindInfo;

const WORKERS: usize = 8;

pub struct Integrating<D>(pub D);

impl<D: IntegrationDriver> Reconciler for Integrating<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        WORKERS
    }

    fn reconcile<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        _: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let connected = self.0.connect(&reconcile.cx).await;
            D::describe(&reconcile.cx, &mut reconcile.status);
            match reconcile.suspension(Timestamp::now()) {
                Some(suspended) => Ok(suspended),
                None => Ok(Outcome::Succeeded { message: connected?, requeue: Requeue::Interval }),
            }
        })
    }

    /// Any replica may get a request for a Receiver, and every shard has notification for a Notifier.
    fn stand_by<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            if cx.resource.deleted_at.is_some() {
                self.0.disconnect(&cx.resource.id);
                return Ok(());
            }
            self.0.connect(cx).await.map(drop)
        })
    }

    fn finalize<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        _: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        self.0.disconnect(&reconcile.cx.resource.id);
        Box::pin(async { Ok(None) })
    }
}
