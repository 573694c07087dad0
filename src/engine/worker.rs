//! The task that makes one resource's reconciles, one after another.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{debug, warn};

use super::clocks::Clocks;
use super::events::Severity;
use super::outcome::Outcome;
use super::pool::Worker;
use super::queue::Ticket;
use super::reconcile::{Memory, Reconcile};
use super::topics::{Site, Topic};
use super::trail::Trail;
use super::{Context, Engine, Failure, Gone, Reconciler, Resource};
use crate::api::{ObjectId, Reason, Requeue};
use crate::metrics::METRICS;

/// After this many `Immediate` outcomes in a row (about 2.5 s), a resource counts as failed rather than busy.
const PATIENCE: u32 = 8;

/// What is carried from one reconcile to the next, for one UID.
#[derive(Default)]
struct Tracked {
    uid: String,
    memory: Memory,
    clocks: Clocks,
    trail: Trail,
    followed: Box<[Topic]>,
    failures: u32,
    /// The last reconcile has left a chore for the next.
    has_chore: bool,
    /// This daemon serves it, rather than another replica or shard.
    is_served: bool,
    /// Keeps the connection and the watches open.
    site: Site,
    viewpoint: Option<(Arc<str>, Option<Arc<str>>)>,
}

pub async fn run(engine: Arc<Engine>, id: ObjectId, ticket: Ticket) {
    let Some(kind) = engine.kinds.iter().find(|kind| kind.reconciler.kind().kind == id.kind) else {
        engine.queue.begin(&id);
        engine.queue.leave(&id);
        return;
    };
    let (mut tracked, mut timer) = (Tracked::default(), None);
    loop {
        // Boxed, or the task would have room for several copies of it.
        let turn = Box::pin(async {
            engine.started.cancelled().await;
            let (pool, mut for_chore) = (|| kind.pool(engine.registry.get(&id).as_deref()), None);
            tokio::select! {
                biased;
                () = engine.queue.due(&id, &ticket, timer.filter(|_| !tracked.has_chore)) => {}
                worker = async { pool().worker_for_chore().await }, if tracked.has_chore => for_chore = Some(worker),
            }
            if let Some(until) = tracked.clocks.calm_until() {
                tokio::time::sleep_until(until).await;
            }
            if engine.leads() {
                engine.term.held().await;
            }
            match for_chore {
                Some(worker) => worker,
                None => engine.events.delayed_during(pool().worker()).await,
            }
        });
        let Some(worker) = engine.stopping.run_until_cancelled(turn).await else { return };
        engine.queue.begin(&id);
        tracked.has_chore = false;
        let resource = engine.registry.get(&id);
        if !tracked.uid.is_empty() && resource.as_ref().is_none_or(|resource| resource.uid != tracked.uid) {
            Box::pin(std::mem::take(&mut tracked).end(&engine, &*kind.reconciler, &id)).await;
        }
        if let Some(resource) = &resource {
            tracked.follow_move(&engine, resource);
        }
        timer = match resource {
            Some(resource) if resource.has_newer_status() => tracked.leave_alone(&engine, &resource),
            // Boxed, so that a sleeping resource does not carry the memory of a reconcile.
            Some(resource) if tracked.is_served => {
                Box::pin(tracked.reconcile_once(&engine, &*kind.reconciler, resource, &worker)).await
            }
            Some(resource) => Box::pin(tracked.stand_by(&engine, &*kind.reconciler, resource)).await,
            None if engine.queue.leave(&id) => return,
            None => None,
        };
    }
}

impl Tracked {
    /// What is remembered of a resource is void once another daemon has served it.
    fn follow_move(&mut self, engine: &Engine, resource: &Resource) {
        let is_served = engine.serves(resource);
        if is_served != self.is_served || resource.has_newer_status() {
            METRICS.forget(&resource.id);
            *self = Self { is_served, followed: std::mem::take(&mut self.followed), ..Self::default() };
        }
        self.uid.clone_from(&resource.uid);
    }

    fn leave_alone(&self, engine: &Engine, resource: &Resource) -> Option<Duration> {
        if self.is_served {
            let message = "its status was written by a newer moorline, so it is left as it is; upgrade this one";
            engine.events.send(resource, Severity::Warning, Reason::NewerFormat, message);
        }
        engine.queue.end(&resource.id, false);
        None
    }

    async fn stand_by(
        &mut self,
        engine: &Arc<Engine>,
        kind: &dyn Reconciler,
        resource: Arc<Resource>,
    ) -> Option<Duration> {
        let cx = Context::new(engine.clone(), resource.clone());
        let failure = kind.stand_by(&cx).await.err();
        if let Some(failure) = failure.as_ref().filter(|_| self.failures == 0) {
            warn!(resource = %resource.id, "another daemon serves it, and this one cannot use it: {failure}");
        }
        self.failures = failure.is_some().into();
        self.keep_followed(&cx);
        engine.queue.end(&resource.id, false);
        Some(if failure.is_some() { resource.common.retry_interval } else { resource.common.interval })
    }

    fn keep_followed(&mut self, cx: &Context) {
        let followed = cx.take_followed();
        let dropped = self.followed.iter().filter(|topic| !followed.contains(topic));
        dropped.for_each(|topic| cx.engine.topics.unfollow(topic, &cx.resource.id));
        self.followed = followed.into_iter().collect();
    }

    /// Returns the time until the next one.
    async fn reconcile_once(
        &mut self,
        engine: &Arc<Engine>,
        kind: &dyn Reconciler,
        resource: Arc<Resource>,
        worker: &Worker,
    ) -> Option<Duration> {
        let (began, mut cx) = (Instant::now(), Context::new(engine.clone(), resource.clone()));
        Box::pin(cx.connect()).await;
        // What it remembers of objects and their health is of one cluster, as one account saw it.
        let viewpoint = Some((cx.cluster.place.clone(), cx.cluster.client.account().cloned()));
        if std::mem::replace(&mut self.viewpoint, viewpoint) != self.viewpoint {
            self.memory = None;
        }
        self.site = cx.site.clone();
        let mut reconcile = Reconcile::new(cx, std::mem::take(&mut self.clocks), std::mem::take(&mut self.trail));
        let outcome = Box::pin(AssertUnwindSafe(reconcile.run(kind, &mut self.memory)).catch_unwind())
            .await
            .unwrap_or_else(|_| {
                self.memory = None;
                Outcome::Failed(Failure::transient(
                    Reason::InternalError,
                    "a bug in moorline ended the reconcile; see its log",
                ))
            });
        // Thousands may wait, so none keeps its reconcile meanwhile.
        self.has_chore = reconcile.is_chore(&outcome) && worker.must_make_way();
        let outcome = if self.has_chore { Outcome::Deferred } else { outcome };
        let outcome = Box::pin(reconcile.conclude(outcome)).await;
        debug!(resource = %resource.id, ?outcome, "reconcile ended");
        METRICS.passed(&resource.id, outcome.label(), began.elapsed());

        self.keep_followed(&reconcile.cx);
        (self.clocks, self.trail) = (reconcile.clocks, reconcile.trail);
        self.clocks.behind_since = reconcile.cx.waits.lock().behind_since();

        let timer = outcome.timer(&resource.common, self.failures, rand::random_range(-1.0..=1.0), Timestamp::now());
        let timer = timer.into_iter().chain(reconcile.cx.next_work()).min();
        self.failures = if outcome.requeue() == Requeue::Immediate { self.failures.saturating_add(1) } else { 0 };
        let under_way = matches!(outcome, Outcome::Progressing { .. } | Outcome::Deferred);
        engine.queue.end(&resource.id, under_way || (1..PATIENCE).contains(&self.failures));
        let deadline =
            self.clocks.deadline().filter(|_| under_way).map(|at| at.saturating_duration_since(Instant::now()));
        timer.map(|timer| deadline.filter(|left| !left.is_zero()).map_or(timer, |left| timer.min(left)))
    }

    /// The resource is gone. If someone removed its finalizer, its records stay, since it may be about to come back.
    async fn end(self, engine: &Engine, kind: &dyn Reconciler, id: &ObjectId) {
        self.followed.iter().for_each(|topic| engine.topics.unfollow(topic, id));
        METRICS.forget(id);
        engine.artifacts.remove(&self.uid).await;
        kind.tidy(Gone::One(&self.uid)).await;
        engine.records.forget(&self.uid);
        engine.histories.forget(&self.uid).await;
        engine.earlier.forget(&self.uid);
        engine.head_starts.forget(id);
        engine.parent_writes.forget(id);
    }
}
