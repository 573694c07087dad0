//! The pass of a source.

use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Failure, Reconciler, SourceDriver,
    driver::Memory,
    holds,
    outcome::Outcome,
    pass::{Pass, Unwritten},
    topics::Topic,
};
use crate::{api::crd::KindInfo, metrics::METRICS};

pub struct Fetching<D>(pub D);

impl<D: SourceDriver> Fetching<D> {
    async fn fetch(&self, pass: &mut Pass, state: &mut D::State) -> Result<Outcome, Failure> {
        let (engine, resource) = (pass.cx.engine.clone(), pass.cx.resource.clone());
        if let Some(suspended) = pass.suspension(Timestamp::now()) {
            return Ok(suspended);
        }
        let spec = resource.spec::<D::Spec>()?;
        if let Some(hold) = holds::dependencies(&pass.cx, None, false)? {
            return Ok(hold.into_outcome(pass));
        }
        if let Err(unwritten) = pass.announce_new_spec().await {
            return Ok(unwritten.into_outcome());
        }
        let previous = resource.status.artifact.as_ref();
        let was_at_hand = match previous {
            Some(previous) => engine.artifacts.contains(&resource.uid, &previous.digest).await,
            None => false,
        };
        let began = Instant::now();
        // A fetch changes nothing, so neither shutdown nor a corrected spec need wait for a slow remote.
        let artifact = tokio::select! {
            fetched = self.0.fetch(&pass.cx, &spec, state) => {
                METRICS.fetched(&resource.id, fetched.is_ok(), began.elapsed());
                fetched?
            }
            () = engine.stopping.cancelled() => return Ok(Outcome::Deferred),
            () = pass.cx.spec_changed() => return Ok(Outcome::Superseded),
        };
        let message = format!("fetched {}", artifact.revision);
        pass.revision = Some(artifact.revision.clone());
        match previous {
            Some(same) if (&same.digest, &same.revision) == (&artifact.digest, &artifact.revision) => {
                if !was_at_hand {
                    engine.topics.fire(&Topic::Published(resource.id.clone()));
                }
            }
            _ => {
                if resource.is_ready() {
                    let found = Outcome::progressing(format!("found {}", artifact.revision));
                    if let Err(unwritten) = pass.report(&found).await {
                        return Ok(Unwritten::into_outcome(unwritten));
                    }
                }
                // Readers go by the status, which names the previous artifact until the write.
                let keep = [artifact.digest.as_str(), previous.map_or("", |previous| &previous.digest)];
                engine.artifacts.collect(&resource.uid, &keep).await;
                pass.status.artifact = Some(artifact);
            }
        }
        Ok(Outcome::Succeeded { message, recheck: false })
    }
}

impl<D: SourceDriver> Reconciler for Fetching<D> {
    fn kind(&self) -> &'static KindInfo {
        D::KIND
    }

    fn workers(&self) -> usize {
        D::WORKERS
    }

    fn converge<'a>(&'a self, pass: &'a mut Pass, memory: &'a mut Memory) -> BoxFuture<'a, Result<Outcome, Failure>> {
        Box::pin(async move {
            let mut state: Box<D::State> = memory.take().and_then(|kept| kept.downcast().ok()).unwrap_or_default();
            let result = self.fetch(pass, &mut state).await;
            *memory = Some(state);
            result
        })
    }

    fn tear_down<'a>(&'a self, _: &'a mut Pass, _: &'a mut Memory) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async { Ok(None) })
    }
}
