//! Plans the merge of one pull request, with the rights of the live resources.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::record::Stamp;
use crate::api::{ObjectId, Reason};
use crate::engine::{Engine, Failure, Resource, Viewpoint};
use crate::flux::Dialect;
use crate::insight::Standing;
use crate::kinds::preview::{self, Access, Estate, Files, Proposal, Report, Unplanned, changed_paths};
use crate::kinds::{ShownRender, Subscription};
use crate::ownership::Snapshot;
use crate::process::{Sandbox, blocking};
use crate::source::git::Tip;
use crate::source::{Cache, Tree};
use crate::terraform::Runner;

const MOST_AT_ONCE: usize = 2;
/// For resources that are applying the base, whose changes would otherwise show as the request's.
const PATIENCE: Duration = Duration::from_secs(10);

/// None of it is shared with the reconciles, so that none of those waits for a request or meets what one has left.
pub struct Workshop {
    pub clones: Cache,
    pub runner: Arc<Runner>,
    sandbox: Sandbox,
    dialect: Dialect,
    turns: Semaphore,
}

pub struct Planned {
    pub report: Report,
    pub renders: Vec<ShownRender>,
    /// How the live resources stood.
    pub stamps: HashMap<ObjectId, Stamp>,
    /// The base has all that the request changes.
    pub is_in_base: bool,
}

struct Live<'a> {
    engine: &'a Arc<Engine>,
    workshop: &'a Workshop,
    subscription: &'a Subscription,
    resources: Vec<Arc<Resource>>,
    outdated: &'a CancellationToken,
    patient_until: Instant,
}

impl Workshop {
    pub fn new(clones: Cache, sandbox: &Sandbox, runner: Arc<Runner>, dialect: Dialect) -> Self {
        Self { clones, runner, sandbox: sandbox.in_background(), dialect, turns: Semaphore::new(MOST_AT_ONCE) }
    }

    /// `clone` is held while the source's clone is in use. Once it is `outdated`, no further resource is begun.
    pub async fn plan(
        &self,
        engine: &Arc<Engine>,
        subscription: &Subscription,
        clone: &Mutex<()>,
        head: Tip,
        outdated: &CancellationToken,
    ) -> Result<Planned, Unplanned> {
        let source = &subscription.source;
        let _turn =
            outdated.run_until_cancelled(self.turns.acquire()).await.ok_or_else(|| Unplanned::skipped("outdated"))?;
        let revision = format!("{}@sha1:{}", subscription.branch, head.commit);
        let tree = {
            let _alone = clone.lock().await;
            subscription.merged(&self.clones, head).await?
        };
        let base = engine.artifacts.open(&source.uid, &subscription.artifact.digest).await.ok().flatten();
        let base = base.ok_or_else(|| Unplanned::failed("its base is no longer at hand").transient())?;
        let merged = tree.clone();
        let changed = blocking(move || changed_paths(&*base, &*merged)).await;
        let (is_in_base, changed) = (changed.is_empty(), Some(Arc::new(changed)));

        let (resources, patient_until) = (engine.resources(), Instant::now() + PATIENCE);
        let live = Live { engine, workshop: self, subscription, resources, outdated, patient_until };
        let (report, renders) =
            preview::tree(&live, &Proposal::from([(source.id.clone(), Files { tree, revision, changed })])).await;
        let is_shown = |one: &&Arc<Resource>| report.0.iter().any(|previewed| previewed.resource == one.id);
        let stamps = live.resources.iter().filter(is_shown).map(|one| (one.id.clone(), Stamp::of(one))).collect();
        Ok(Planned { report, renders, stamps, is_in_base })
    }
}

impl Live<'_> {
    fn is_busy(&self, id: &ObjectId) -> bool {
        let Some(resource) = self.engine.resource(id).filter(|resource| resource.is_gated()) else { return false };
        let Subscription { source, artifact, .. } = self.subscription;
        let is_behind = resource.common.source.as_ref() == Some(&source.id)
            && resource.status.revision() != Some(&artifact.revision)
            && resource.status.reason() == Reason::Succeeded;
        match Standing::of(&resource) {
            Standing::Working => true,
            Standing::Ready => is_behind,
            _ => false,
        }
    }

    async fn access_as(&self, live: &Arc<Resource>) -> Result<Access, Failure> {
        let mut changes = self.engine.changes();
        while self.is_busy(&live.id) && timeout_at(self.patient_until, changes.changed()).await.is_ok() {}
        if self.outdated.is_cancelled() {
            return Err(Failure::access_denied("outdated"));
        }
        let Viewpoint { home, cluster, key, is_trusted, identities } = self.engine.viewpoint(live).await?;
        Ok(Access {
            home,
            cluster,
            store: self.engine.store.clone(),
            key: Some(key),
            catalog: Some(self.engine.catalog().clone()),
            sandbox: self.workshop.sandbox.for_source(Some(&self.subscription.source.id), is_trusted),
            runner: self.workshop.runner.clone(),
            dialect: self.workshop.dialect,
            is_trusted,
            identities,
            allowed: live.common.gate.allow_in_pull_requests.clone(),
        })
    }
}

impl Estate for Live<'_> {
    fn resources(&self) -> Vec<Arc<Resource>> {
        self.resources.clone()
    }

    fn access<'a>(&'a self, live: &'a Arc<Resource>) -> BoxFuture<'a, Result<Access, Failure>> {
        Box::pin(self.access_as(live))
    }

    fn artifact<'a>(&'a self, source: &'a Resource) -> BoxFuture<'a, Option<Arc<dyn Tree>>> {
        Box::pin(async move { Some(self.engine.artifact(source).await? as Arc<dyn Tree>) })
    }

    fn admits<'a>(&'a self, source: &'a Resource, namespace: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(self.engine.admits(source, namespace))
    }

    fn ownership(&self) -> Option<Snapshot> {
        Some(self.engine.snapshot())
    }
}
