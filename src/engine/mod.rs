//! The one loop that all kinds share: lifecycle, dependencies, gate, requeue, status and events.
//!
//! Each resource has one task, which sleeps until a timer or a change to an input wakes it, and then makes one *pass*.
//! A reconcile never waits for anything slow: it says what it is waiting for, and ends.

mod access;
mod apply;
mod approval_progress;
mod audit;
mod authorship;
mod choice;
mod claims;
mod clocks;
mod connection;
mod context;
mod course;
mod decision_status;
pub mod decisions;
mod driver;
mod earlier;
mod events;
mod failure;
mod fetch;
mod head_start;
mod index;
mod inputs;
mod integrate;
mod managed;
mod notification;
mod onlooker;
mod outcome;
mod policies;
mod policy;
mod pool;
mod prerequisites;
mod queue;
mod reconcile;
mod records;
mod registry;
mod report;
mod resource;
mod rule_change;
mod shards;
mod stage;
mod status;
mod steering;
mod stepped;
mod supervise;
mod topics;
mod trail;
mod waits;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use connection::{connection_in, kube_config_input};
pub use context::{Activity, Context};
pub use driver::{
    Aim, Driver, Gone, IntegrationDriver, Intent, Package, Planned, Progress, Recall, Rendered, RenderingDriver,
    Shortfall, SourceDriver, Stance, SteppingDriver, SupervisingDriver, Supervision,
};
pub use failure::{Failure, Retry};
pub use fetch::Fetching;
use futures::future::{join_all, try_join_all};
pub use integrate::Integrating;
pub use managed::Managed;
#[cfg(test)]
pub use notification::Outline;
pub use notification::{Listener, Notification, NotificationKind};
pub use onlooker::Viewpoint;
pub use policies::policy_seal;
pub use policy::{Policy, Refusal, Review};
pub use reconcile::Reconciler;
pub use resource::{Resource, named_kind, request_reconcile, steered_by};
pub use stepped::Stepped;
pub use supervise::Supervising;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::authorship::ParentWrites;
use self::earlier::Earlier;
use self::events::Events;
use self::head_start::HeadStarts;
use self::pool::Pool;
use self::queue::Queue;
use self::records::Records;
use self::registry::Registry;
use self::shards::Shards;
use self::topics::{Topic, Topics};
use crate::api::crd::{FREEZE, KindInfo};
use crate::api::{InputKind, ObjectId};
use crate::audit::{Log, Retention};
use crate::cloud::Clouds;
use crate::cluster::{ApiError, Client, Cluster, Notify, Remotes, Store, StoreError, Touch};
use crate::ownership::Snapshot;
use crate::plan::DigestKey;
use crate::source::Cache;
use crate::source::git::Histories;
use crate::term::Term;
use parking_lot::RwLock;

/// The name of the stored plan among a resource's records.
pub const PLAN_DOCUMENT: &str = "plan";

pub struct Settings {
    /// Write nothing but moorline's own resources.
    pub observe: bool,
    pub allow_cross_namespace_refs: bool,
    /// Under `--flux`, the flags for bounding tenants that the operator has set, to whichever value.
    pub chosen_bounds: Option<Vec<&'static str>>,
    pub shard: Option<String>,
    pub default_service_account: Option<String>,
    /// Where a resource may act as the daemon, and gets what the operator lends to programs even if it acts as an account.
    pub trusted_namespaces: Vec<String>,
    /// A resource that names no account acts as the daemon in every namespace.
    pub trusts_all_namespaces: bool,
    pub audit: Retention,
    pub clouds: Arc<Clouds>,
}

#[derive(Debug, thiserror::Error)]
#[error("could not list the resources: {0}")]
pub struct LeadError(#[from] ApiError);

/// What the engine is built from.
pub struct Parts {
    pub reconcilers: Vec<Box<dyn Reconciler>>,
    pub listener: Arc<dyn Listener>,
    pub policy: Option<Box<dyn Policy>>,
    pub term: Arc<Term>,
}

pub struct Engine {
    /// With the daemon's own rights. What is done for a resource goes through its [`Context`].
    pub cluster: Cluster,
    pub store: Store,
    pub audit: Log,
    pub artifacts: Cache,
    head_starts: HeadStarts,
    histories: Histories,
    earlier: Earlier,
    parent_writes: ParentWrites,
    pub key: DigestKey,
    settings: Settings,
    kinds: Vec<Kind>,
    listener: Arc<dyn Listener>,
    policy: Option<Box<dyn Policy>>,
    registry: Registry,
    /// Locked after `registry`, if both are.
    ownership: RwLock<Snapshot>,
    records: Records,
    shards: Shards,
    remotes: Remotes,
    term: Arc<Term>,
    leads: AtomicBool,
    queue: Arc<Queue>,
    topics: Arc<Topics>,
    events: Events,
    workers: TaskTracker,
    started: CancellationToken,
    stopping: CancellationToken,
}

/// The namespace, and the object in it that a `kubeConfig` names.
type KubeConfigName = (String, (InputKind, String));

struct Kind {
    reconciler: Box<dyn Reconciler>,
    /// Each kind has its own workers, and as many again for each kubeconfig, so that what is slow starves nothing else.
    pools: parking_lot::Mutex<HashMap<Option<KubeConfigName>, Arc<Pool>>>,
}

impl Kind {
    fn pool(&self, resource: Option<&Resource>) -> Arc<Pool> {
        let named =
            |resource: &Resource| Some((resource.id.namespace.clone(), resource.common.kube_config.as_ref()?.input()?));
        let mut pools = self.pools.lock();
        pools.retain(|_, pool| Arc::strong_count(pool) > 1);
        pools.entry(resource.and_then(named)).or_insert_with(|| Pool::new(self.reconciler.workers()).into()).clone()
    }
}

impl Engine {
    pub async fn new(
        client: Client,
        artifacts: Cache,
        settings: Settings,
        Parts { reconcilers, listener, policy, term }: Parts,
    ) -> Result<Arc<Self>, StoreError> {
        let key = Store::new(client.clone()).digest_key().await?;
        let client = client.within(Some(term.clone()));
        let store = Store::new(client.clone());
        let queue = Arc::new(Queue::default());
        let topics = Arc::new(Topics::new(client.clone(), queue.clone()));
        let notify: Arc<Notify> = {
            let (queue, topics) = (queue.clone(), topics.clone());
            Arc::new(move |owner, touch| match touch {
                Touch::Edited => queue.wake(owner),
                Touch::StatusOnly => topics.fire(&Topic::Health(owner.clone())),
            })
        };
        let on_link = {
            let topics = topics.clone();
            move |place: &Arc<str>| topics.fire(&Topic::Link(place.clone()))
        };
        let kind = |reconciler| Kind { reconciler, pools: Default::default() };
        Ok(Arc::new(Self {
            key,
            // An apply waits for its entry, which must not queue behind the other resources' requests.
            audit: Log::new(client.with_own_queue(), settings.shard.clone(), settings.audit),
            head_starts: HeadStarts::default(),
            histories: Histories::default(),
            earlier: Earlier::default(),
            parent_writes: ParentWrites::default(),
            remotes: Remotes::new(client.concurrency(), term.clone(), notify.clone(), Arc::new(on_link)),
            term,
            leads: AtomicBool::new(false),
            records: Records::default(),
            shards: Shards::default(),
            events: Events::new(client.clone()),
            cluster: Cluster::new(client, notify),
            kinds: reconcilers.into_iter().map(kind).collect(),
            listener,
            policy,
            store,
            artifacts,
            settings,
            queue,
            topics,
            registry: Registry::default(),
            ownership: RwLock::default(),
            workers: TaskTracker::new(),
            started: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Returns once every resource is known. No reconcile runs before that: each must be able to see its neighbours.
    pub async fn stand_by(self: &Arc<Self>) {
        self.learn().await;
        self.started.cancel();
    }

    async fn learn(self: &Arc<Self>) {
        join_all(self.kinds.iter().map(|kind| self.watch_kind(kind.reconciler.kind()))).await;
        let live = self.resources().iter().map(|resource| resource.uid.clone()).collect();
        join_all(self.kinds.iter().map(|kind| kind.reconciler.tidy(Gone::AllBut(&live)))).await;
        self.artifacts.keep_only(live).await;
    }

    /// Begins to serve its shard's resources.
    pub async fn lead(self: &Arc<Self>) -> Result<(), LeadError> {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().follow_records()));
        if self.started.is_cancelled() {
            // The watches may lag, above all after the outage that ended the last leader.
            try_join_all(self.kinds.iter().map(|kind| self.refresh_kind(kind.reconciler.kind()))).await?;
        } else {
            self.learn().await;
        }
        tokio::join!(self.records.catalog.listed(), self.open_audit_log());
        self.leads.store(true, Ordering::SeqCst);
        self.resources().iter().for_each(|resource| self.wake(&resource.id));
        self.started.cancel();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().exchange_claims()));
        Ok(())
    }

    /// Whether it has taken the lead, even if its term has lapsed since.
    pub fn leads(&self) -> bool {
        self.leads.load(Ordering::SeqCst)
    }

    pub fn may_write(&self) -> bool {
        self.leads() && self.term.holds()
    }

    pub fn shard(&self) -> Option<&str> {
        self.settings.shard.as_deref()
    }

    /// Whether this daemon makes the resource's reconciles.
    pub fn serves(&self, resource: &Resource) -> bool {
        self.leads() && resource.shard == self.settings.shard
    }

    pub fn served(&self) -> Vec<Arc<Resource>> {
        self.resources().into_iter().filter(|resource| self.serves(resource)).collect()
    }

    /// A resource that is gone has none.
    pub fn has_labels(&self, id: &ObjectId, wanted: &std::collections::BTreeMap<String, String>) -> bool {
        wanted.is_empty() || self.registry.get(id).is_some_and(|resource| resource.has_labels(wanted))
    }

    /// Those of a resource's objects that `is_wanted` picks.
    pub fn objects_of(&self, id: &ObjectId, is_wanted: impl Fn(&ObjectId) -> bool) -> Vec<ObjectId> {
        let published = self.ownership.read().published(id).cloned();
        published
            .iter()
            .flat_map(|published| published.claims.wants.iter())
            .filter(|id| is_wanted(id))
            .cloned()
            .collect()
    }

    /// Those of all shards.
    pub fn resources(&self) -> Vec<Arc<Resource>> {
        self.registry.all()
    }

    pub fn resources_of(&self, kind: &KindInfo) -> Vec<Arc<Resource>> {
        self.registry.of_kind(kind.kind)
    }

    /// Those of all shards, in force or not.
    pub fn freezes(&self) -> Vec<Arc<Resource>> {
        self.resources_of(&FREEZE)
    }

    pub fn resource(&self, id: &ObjectId) -> Option<Arc<Resource>> {
        self.registry.get(id)
    }

    /// The resources that wait for a worker.
    pub fn queued(&self) -> Vec<ObjectId> {
        self.queue.queued()
    }

    /// Has the resource make a reconcile.
    pub fn wake(&self, id: &ObjectId) {
        self.queue.wake(id);
    }

    /// Whether a resource may have no effect beyond moorline's own resources.
    pub fn only_observes(&self, resource: &Resource) -> bool {
        self.settings.observe || resource.is_observe_only()
    }

    /// Whether nothing is running, and nothing is expected to move without a person or a retry.
    pub fn is_at_rest(&self) -> bool {
        self.queue.is_at_rest()
    }

    /// Starts nothing new, and returns when the reconciles under way have ended and their events are sent.
    pub async fn drain(&self) {
        self.stopping.cancel();
        self.workers.close();
        self.workers.wait().await;
        if self.may_write()
            && let Err(error) = self.audit.flush().await
        {
            tracing::warn!("{error}");
        }
        self.send_last_bulletin().await;
        self.events.flush().await;
    }
}
