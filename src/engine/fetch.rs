//! The reconcile of a source.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::warn;

use super::outcome::Outcome;
use super::reconcile::{Memory, Reconcile, Unwritten};
use super::topics::Topic;
use super::{Context, Failure, Reconciler, Resource, SourceDriver, prerequisites, request_reconcile};
use crate::api::Requeue;
use crate::api::crd::KindInfo;
use crate::api::{Artifact, Lifecycle, Reason};
use crate::metrics::METRICS;

const ASKING_PAUSE: Duration = Duration::from_secs(2);
/// The least time between two revisions of a source.
pub const TICK: Duration = Duration::from_millis(2);

pub struct Fetching<D>(pub D);

impl<D: SourceDriver> Fetching<D> {
    async fn fetch(&self, reconcile: &mut Reconcile, state: &mut D::State) -> Result<Outcome, Failure> {
        let (engine, resource) = (reconcile.cx.engine.clone(), reconcile.cx.resource.clone());
        let upstreams = prerequisites::upstreams(&reconcile.cx).await;
        if let Some(suspended) = reconcile.suspension(Timestamp::now()) {
            self.keep_at_hand(&reconcile.cx).await;
            return Ok(suspended);
        }
        let spec = resource.spec::<D::Spec>()?;
        if let Some(blocker) = upstreams?.or(prerequisites::dependencies(&reconcile.cx, None, false)?) {
            return Ok(blocker.into_outcome(reconcile));
        }
        if let Err(unwritten) = reconcile.announce_new_spec().await {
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
            fetched = self.0.fetch(&reconcile.cx, &spec, state) => {
                METRICS.fetched(&resource.id, fetched.is_ok(), began.elapsed());
                fetched
            }
            () = engine.stopping.cancelled() => return Ok(Outcome::Deferred),
            () = reconcile.cx.spec_changed() => return Ok(Outcome::Superseded),
        };
        if artifact.as_ref().is_err_and(|failure| failure.reason == Reason::VerificationFailed) {
            self.keep_at_hand(&reconcile.cx).await;
        }
        let artifact = artifact?;
        let caveat = self.0.after_fetch(&reconcile.cx, &spec, state, began).await;
        let message =
            format!("fetched {}{}", artifact.revision, caveat.map(|text| format!("; {text}")).unwrap_or_default());
        reconcile.revision = Some(artifact.revision.clone());
        match previous {
            Some(same) if (&same.digest, &same.revision) == (&artifact.digest, &artifact.revision) => {
                if !was_at_hand {
                    engine.topics.fire(&Topic::Published(resource.id.clone()));
                }
            }
            _ => {
                if reconcile.cx.has_stale_inputs().await {
                    return Ok(Outcome::Superseded);
                }
                if resource.is_ready() {
                    let found = Outcome::progressing(format!("found {}", artifact.revision));
                    if let Err(unwritten) = reconcile.report(&found).await {
                        return Ok(Unwritten::into_outcome(unwritten));
                    }
                }
                // Readers go by the status, which names the previous artifact until the write.
                let keep = [artifact.digest.as_str(), previous.map_or("", |previous| &previous.digest)];
                engine.artifacts.collect(&resource.uid, &keep).await;
                if let Some(previous) = previous {
                    reconcile.cx.choose_first_readers(&previous.digest, &artifact.digest).await;
                }
                // Promotion orders revisions by this, so no two may share it, even if a clock goes back.
                let after_previous = previous.map(|previous| previous.last_update_time + TICK);
                let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
                let last_update_time = after_previous.map_or(now, |least| now.max(least));
                reconcile.status.artifact = Some(Artifact { last_update_time, ..artifact });
            }
        }
        Ok(Outcome::Succeeded { message, requeue: Requeue::Interval })
    }

    /// A source that stays at its last revision must outlast the disk that the artifact was on.
    async fn keep_at_hand(&self, cx: &Context) {
        if let Err(failure) = self.restore(cx, false).await {
            warn!(resource = %cx.resource.id, "{failure}");
            cx.has_work_in(cx.resource.common.retry_interval);
        }
    }

    /// Puts the artifact that the status names on this disk. Only its digest counts, so nothing else can pass for it.
    async fn restore(&self, cx: &Context, may_be_latest: bool) -> Result<(), Failure> {
        let Context { engine, resource, .. } = cx;
        let Some(Artifact { digest, revision, .. }) = &resource.status.artifact else { return Ok(()) };
        let is_at_hand = || engine.artifacts.contains(&resource.uid, digest);
        if is_at_hand().await {
            return Ok(());
        }
        let spec = resource.spec::<D::Spec>()?;
        let fetch = async {
            // Servers give the tip of a branch more cheaply than a commit by its id.
            if may_be_latest && self.0.fetch(cx, &spec, &mut D::State::default()).await.is_ok() && is_at_hand().await {
                return Ok(());
            }
            self.0.fetch_again(cx, &spec, revision).await.map(drop)
        };
        tokio::select! {
            fetched = fetch => fetched?,
            () = engine.stopping.cancelled() => return Ok(()),
            () = cx.spec_changed() => return Ok(()),
        }
        engine.artifacts.collect(&resource.uid, &[digest]).await;
        if !is_at_hand().await {
            return Err(Failure::transient(
                Reason::ArtifactFailed,
                format!("{revision} can no longer be fetched as it was"),
            ));
        }
        engine.topics.fire(&Topic::Published(resource.id.clone()));
        Ok(())
    }

    /// Each shard fetches for itself what its resources read.
    async fn mirror(&self, cx: &Context) -> Result<(), Failure> {
        let (engine, id) = (&cx.engine, &cx.resource.id);
        let is_made_of_it = |source: &Resource| source.common.upstreams.contains(id);
        let reads_it = |reader: &Arc<Resource>| {
            let source = reader.common.source.as_ref();
            source == Some(id)
                || is_made_of_it(reader)
                || source.and_then(|source| engine.resource(source)).is_some_and(|source| is_made_of_it(&source))
        };
        if !engine.leads() {
            return Ok(());
        }
        if !engine.served().iter().any(reads_it) {
            // No one would withdraw what is left here, and a later reader would find it.
            engine.artifacts.remove(&cx.resource.uid).await;
            return Ok(());
        }
        if prerequisites::upstreams(cx).await?.is_some() {
            return Ok(());
        }
        cx.follow(Topic::Resource(id.clone()));
        let is_live = !cx.resource.is_suspended(Timestamp::now());
        if is_live && cx.resource.status.lifecycle == Lifecycle::Error {
            // A fetch that fails withdraws from this disk what is no longer trusted.
            let _ = self.0.fetch(cx, &cx.resource.spec()?, &mut D::State::default()).await;
        }
        let restored = self.restore(cx, is_live).await;
        // A chart server has only its present index, so the source must catch up with that.
        let is_behind = restored.as_ref().is_err_and(|failure| failure.reason == Reason::ArtifactFailed);
        if is_behind && is_live && cx.resource.is_ready() && cx.resource.open_request().is_none() {
            let _ = request_reconcile(&engine.cluster.client, id).await;
            // That wakes this task again, which must not ask without a pause.
            engine.stopping.run_until_cancelled(tokio::time::sleep(ASKING_PAUSE)).await;
        }
        restored
    }
}

impl<D: SourceDriver> Reconciler for Fetching<D> {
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
            let mut state: Box<D::State> = memory.take().and_then(|cached| cached.downcast().ok()).unwrap_or_default();
            let result = self.fetch(reconcile, &mut state).await;
            *memory = Some(state);
            result
        })
    }

    fn stand_by<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.mirror(cx))
    }

    fn fetch_again<'a>(&'a self, cx: &'a Context, revision: &'a str) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(async move { self.0.fetch_again(cx, &cx.resource.spec()?, revision).await })
    }

    fn find_earlier<'a>(
        &'a self,
        cx: &'a Context,
        from: &'a str,
        word: &'a str,
    ) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(async move { self.0.find_earlier(cx, &cx.resource.spec()?, from, word).await })
    }

    fn finalize<'a>(
        &'a self,
        _: &'a mut Reconcile,
        _: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>> {
        Box::pin(async { Ok(None) })
    }
}
