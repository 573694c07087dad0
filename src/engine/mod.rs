//! The one loop that all kinds share: lifecycle, dependencies, gate, requeue, status and events.
//!
//! Each resource has one task, which sleeps until a timer or a change to an input wakes it, and then makes one *pass*.
//! A pass never waits for anything slow: it says what it is waiting for, and ends.

mod actor;
mod board;
mod clocks;
mod context;
mod converge;
mod driver;
mod enact;
mod events;
mod fetch;
mod gate;
mod graph;
mod holds;
mod integrate;
mod neighbours;
mod news;
mod outcome;
mod pass;
mod policy;
mod registry;
mod resource;
pub mod ruling;
mod schedule;
mod status;
mod tend;
mod topics;
mod verdict;
mod windows;

use std::sync::Arc;

pub use board::Declaration;
pub use context::Context;
pub use converge::Managed;
pub use driver::{
    Aim, Driver, Gone, IntegrationDriver, Intent, Planned, Progress, Reconciler, Rendered, RenderingDriver,
    SourceDriver, Stance, TendingDriver,
};
pub use enact::PLAN_DOCUMENT;
pub use fetch::Fetching;
pub use graph::cycle;
pub use integrate::Integrating;
#[cfg(test)]
pub use news::Outline;
pub use news::{Happening, Listener, News};
pub use outcome::{Failure, Retry};
pub use policy::{Policy, Refusal, Review};
pub use resource::{Common, Resource, named_kind, request_reconcile};
pub use tend::Tended;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use windows::{Closed, Windows};

use self::{
    board::Board,
    events::Events,
    registry::Registry,
    schedule::Schedule,
    topics::{Topic, Topics},
};
use crate::{
    api::crd::KindInfo,
    cluster::{Client, Cluster, Store, StoreError, Touch},
    plan::{DigestKey, ObjectId},
    source::Cache,
};

pub struct Settings {
    /// Write nothing but moorline's own resources.
    pub observe: bool,
    pub allow_cross_namespace_refs: bool,
}

/// What the engine is built from.
pub struct Parts {
    pub reconcilers: Vec<Box<dyn Reconciler>>,
    pub listener: Arc<dyn Listener>,
    pub policy: Option<Box<dyn Policy>>,
}

pub struct Engine {
    pub cluster: Cluster,
    pub store: Store,
    pub artifacts: Cache,
    pub key: DigestKey,
    settings: Settings,
    kinds: Vec<Kind>,
    listener: Arc<dyn Listener>,
    policy: Option<Box<dyn Policy>>,
    registry: Registry,
    board: Board,
    schedule: Arc<Schedule>,
    topics: Arc<Topics>,
    events: Events,
    actors: TaskTracker,
    started: CancellationToken,
    stopping: CancellationToken,
}

struct Kind {
    reconciler: Box<dyn Reconciler>,
    /// Each kind has its own, so that slow work of one kind cannot starve another.
    workers: Semaphore,
}

impl Engine {
    pub async fn new(
        client: Client,
        artifacts: Cache,
        settings: Settings,
        Parts { reconcilers, listener, policy }: Parts,
    ) -> Result<Arc<Self>, StoreError> {
        let store = Store::new(client.clone());
        let schedule = Arc::new(Schedule::default());
        let topics = Arc::new(Topics::new(client.clone(), schedule.clone()));
        let notify = {
            let (schedule, topics) = (schedule.clone(), topics.clone());
            move |owner: &_, touch| match touch {
                Touch::Edited => schedule.wake(owner),
                Touch::StatusOnly => topics.fire(&Topic::Health(Clone::clone(owner))),
            }
        };
        let kind = |reconciler: Box<dyn Reconciler>| Kind { workers: Semaphore::new(reconciler.workers()), reconciler };
        Ok(Arc::new(Self {
            key: store.digest_key().await?,
            events: Events::new(client.clone()),
            cluster: Cluster::new(client, notify),
            kinds: reconcilers.into_iter().map(kind).collect(),
            listener,
            policy,
            store,
            artifacts,
            settings,
            schedule,
            topics,
            registry: Registry::default(),
            board: Board::default(),
            actors: TaskTracker::new(),
            started: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Returns once every resource is known. No pass runs before that: each must be able to see its neighbours.
    pub async fn start(self: &Arc<Self>) -> Result<(), StoreError> {
        // Read first: whatever owns something stored then existed before the resources are listed.
        let owners = self.store.owners().await?;
        futures::future::join_all(self.kinds.iter().map(|kind| self.watch_kind(kind.reconciler.kind()))).await;
        let live = self.resources().iter().map(|resource| resource.uid.clone()).collect();
        for abandoned in owners.difference(&live) {
            self.store.purge(abandoned).await?;
        }
        futures::future::join_all(self.kinds.iter().map(|kind| kind.reconciler.tidy(Gone::AllBut(&live)))).await;
        self.artifacts.keep_only(live).await;
        self.started.cancel();
        Ok(())
    }

    pub fn resources(&self) -> Vec<Arc<Resource>> {
        self.registry.all()
    }

    pub fn resources_of(&self, kind: &KindInfo) -> Vec<Arc<Resource>> {
        self.registry.of_kind(kind.kind)
    }

    pub fn resource(&self, id: &ObjectId) -> Option<Arc<Resource>> {
        self.registry.get(id)
    }

    /// The resources that wait for a worker.
    pub fn queued(&self) -> Vec<ObjectId> {
        self.schedule.queued()
    }

    /// Has the resource make a pass.
    pub fn wake(&self, id: &ObjectId) {
        self.schedule.wake(id);
    }

    /// Whether a resource may have no effect beyond moorline's own resources.
    pub fn only_observes(&self, resource: &Resource) -> bool {
        self.settings.observe || resource.is_observe_only()
    }

    /// Whether nothing is running, and nothing is expected to move without a person or a retry.
    pub fn is_at_rest(&self) -> bool {
        self.schedule.is_at_rest()
    }

    /// Starts nothing new, and returns when the passes under way have ended and their events are sent.
    pub async fn drain(&self) {
        self.stopping.cancel();
        self.actors.close();
        self.actors.wait().await;
        self.events.flush().await;
    }
}
