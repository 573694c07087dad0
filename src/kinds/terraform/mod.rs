//! The driver for `Terraform`.

mod applying;
mod failures;
mod guardian;
mod locks;
mod log;
mod outputs;
mod plan_cache;
mod planning;
pub mod preview;
mod record;
mod recovery;
mod replacement;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub use log::HEARTBEAT as LOG_HEARTBEAT;
use parking_lot::Mutex;
pub use record::{LOG_DOCUMENT, Log};
use tokio::time::Instant;

use self::failures::failure;
use self::plan_cache::PlanCache;
use self::record::{Book, Record};
use crate::api::crd::{KindInfo, TERRAFORM};
use crate::api::{ApprovalMode, Lifecycle, LockStatus, ObjectId, Status, TerraformSpec};
use crate::cloud::Identities;
use crate::cluster::{Client, Inputs};
use crate::engine::{
    Aim, Context, Driver, Failure, Gone, Planned, Progress, Recall, Rendered, RenderingDriver, Resource,
};
use crate::gate::Permit;
use crate::kinds::handover;
use crate::plan::{Change, TofuPlan, list};
use crate::process::blocking;
use crate::source::{Artifact, git};
use crate::terraform::{self, Digests, Error, Facts, Job, Runner, Session, Site, probe};

pub struct Modules {
    runner: Arc<Runner>,
    /// After a start, check every module at once and not by and by.
    checks_at_start: bool,
    /// How many settled modules have been loaded.
    resumed: AtomicU32,
}

pub struct State {
    book: Book,
    plan_cache: PlanCache,
    latest: Option<Arc<Job>>,
    /// What that was made from: the artifact's digest, the generation and the inputs.
    made_from: Option<(String, i64, Inputs)>,
    /// The last failure of tofu, until its back-off ends.
    setback: Option<failures::Setback>,
    /// Nothing is left over from an apply that was cut short.
    is_recovered: bool,
    /// When it was loaded, which is after any other daemon's term has ended.
    loaded: Instant,
    is_healthy: bool,
    /// The request for a replacement that the last plan was made under.
    planned_replacement: Option<String>,
    /// Those of the last plan without changes.
    warnings: Vec<String>,
    last_text: Option<PlanText>,
}

/// tofu's own text for the changes with these digests.
struct PlanText {
    digests: Vec<[u8; 32]>,
    text: String,
}

pub struct Work {
    changes: Vec<Change>,
    tofu: Option<Arc<TofuPlan>>,
    /// The value of `moorline.dev/replace` that it answers.
    replacement: Option<String>,
    aim: Aim,
    /// `None` if tofu was not run for it.
    run: Mutex<Option<Run>>,
    spec: TerraformSpec,
}

/// A plan that tofu has just made.
struct Run {
    session: Session,
    facts: Facts,
    /// Nothing had changed since a pass that succeeded.
    is_routine: bool,
}

/// One pass over one module.
struct Turn<'a> {
    runner: &'a Arc<Runner>,
    cx: &'a Context,
    spec: &'a TerraformSpec,
    state: &'a mut State,
}

impl Modules {
    pub fn new(runner: Arc<Runner>, checks_at_start: bool) -> Self {
        Self { runner, checks_at_start, resumed: AtomicU32::new(0) }
    }
}

fn site(client: &Client, identities: Identities, resource: &Resource, spec: &TerraformSpec, record: &Record) -> Site {
    Site {
        client: client.clone(),
        owner: resource.id.clone(),
        uid: resource.uid.clone(),
        timeout: spec.timeout.into(),
        lock_timeout: spec.tfstate.as_ref().map_or(Duration::ZERO, |state| state.lock_timeout.0),
        parallelism: spec.parallelism,
        is_read_only: true,
        distrusts_caches: false,
        is_trusted: true,
        identities,
        earlier_secrets: record.secrets.clone(),
        chosen_versions: record.chosen_versions.clone(),
    }
}

impl Turn<'_> {
    fn is_read_only(&self) -> bool {
        self.cx.is_observing() || self.cx.resource.mode() == ApprovalMode::Disable
    }

    fn site(&self) -> Site {
        let Context { home, resource, .. } = self.cx;
        let site = site(&home.client, self.cx.identities(), resource, self.spec, &self.state.book.record);
        Site {
            is_read_only: self.is_read_only(),
            distrusts_caches: self.cx.is_requested(),
            is_trusted: self.cx.is_trusted(),
            ..site
        }
    }
}

impl Driver for Modules {
    const KIND: &'static KindInfo = &TERRAFORM;
    /// Most passes run nothing, and must not queue behind those that do. The runner bounds those.
    const WORKERS: usize = 4096;
    const KEEPS_TIME: bool = true;
    const DOCUMENTS: &[&str] = &[record::RECORD_DOCUMENT];
    type Spec = TerraformSpec;
    type State = State;
    type Work = Work;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        let book = Book::load(&cx.records, &cx.resource.uid).await?;
        let is_at_rest =
            cx.resource.status.lifecycle == Lifecycle::Active && !cx.is_requested() && !self.checks_at_start;
        let mut plan_cache = PlanCache::default();
        let settled = book.record.settled.as_ref().filter(|_| is_at_rest && book.record.applying.is_none());
        if let Some(settled) = settled {
            plan_cache.resume(&settled.inputs, self.resumed.fetch_add(1, Ordering::Relaxed));
        }
        let mut state = State {
            is_healthy: settled.is_some(),
            book,
            plan_cache,
            latest: None,
            made_from: None,
            setback: None,
            is_recovered: false,
            loaded: Instant::now(),
            planned_replacement: None,
            warnings: Vec::new(),
            last_text: None,
        };
        if cx.is_requested() {
            state.book.record.failures = None;
        }
        Ok(state)
    }

    async fn plan(
        &self,
        cx: &Context,
        spec: &TerraformSpec,
        state: &mut State,
        aim: Aim,
    ) -> Result<Planned<Work>, Failure> {
        let mut planned = Turn { runner: &self.runner, cx, spec, state }.plan(aim).await?;
        if let Planned::Ready(work) = &mut planned
            && !work.changes.is_empty()
        {
            guardian::hold(cx, &mut work.changes);
            handover::check_predecessor(cx).await?;
        }
        Ok(planned)
    }

    fn recall(state: &State, _: &Self::Work) -> Recall {
        if state.book.record.stored.is_some() || state.book.record.place.is_some() {
            Recall::Recorded
        } else {
            Recall::Blank
        }
    }

    fn changes(work: &Work) -> &[Change] {
        &work.changes
    }

    fn tofu_plan(work: &Work) -> Option<&Arc<TofuPlan>> {
        work.tofu.as_ref()
    }

    fn forget(state: &mut State, work: &Work) -> bool {
        let is_remembered = work.run.lock().is_none();
        if is_remembered {
            state.plan_cache.forget_changes();
        }
        is_remembered
    }

    fn is_scaffolding(_: &Work, _: usize) -> bool {
        false
    }

    async fn apply(
        &self,
        cx: &Context,
        state: &mut State,
        work: &Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        // tofu applies a whole plan or none of it.
        let may_apply = permit.allows_all(Self::changes(work));
        let mut turn = Turn { runner: &self.runner, cx, spec: &work.spec, state };
        // The other shard releases this one's lock once tofu's grace is over.
        self.runner.interruptible(&cx.resource.uid, Box::pin(turn.apply(work, may_apply, made)), cx.moved_away()).await
    }

    fn describe(spec: &TerraformSpec, state: &State, status: &mut Status) {
        let record = &state.book.record;
        status.available_outputs = record.outputs.keys().cloned().collect();
        status.inventory = spec.enable_inventory.then(|| record.inventory.clone());
        status.lock = record.blocking_lock.clone().map(|pending| LockStatus { pending });
    }

    async fn tidy(&self, gone: Gone<'_>) {
        match gone {
            Gone::One(uid) => self.runner.discard(uid).await,
            Gone::AllBut(uids) => self.runner.keep_only(uids).await,
        }
    }
}

impl RenderingDriver for Modules {
    async fn render(
        &self,
        cx: &Context,
        spec: &TerraformSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        _: &str,
    ) -> Result<Rendered, Failure> {
        let last = state.latest.take();
        state.is_healthy &= cx.resource.is_observed();
        let objects = cx.read_inputs(terraform::references(spec)).await?;
        let origin = Some((artifact.digest.clone(), cx.resource.generation, objects.clone()));
        let job = match last.filter(|_| state.made_from == origin) {
            Some(job) => job,
            None => {
                let (spec, owner, tree, key) = (spec.clone(), cx.resource.id.clone(), artifact.clone(), cx.key());
                match blocking(move || Job::new(&spec, &owner, tree, &objects, &key))
                    .await
                    .map(|job| job.with_secrets(&cx.resource.secrets()))
                {
                    Err(Error::Source(error)) => return Err(cx.damaged_artifact(&artifact.digest, &error).await),
                    other => Arc::new(other.map_err(failure)?),
                }
            }
        };
        state.made_from = origin;
        let is_new = state.book.record.settled.as_ref() != Some(&job.digests)
            || replacement::open(&cx.resource, &state.book.record).is_some();
        let Digests { configuration, files, .. } = &state.latest.insert(job).digests;
        // Without the credentials, so that an approval covers the retry after they were put right.
        Ok(Rendered { inputs: format!("{configuration}/{files}"), is_new, ..Rendered::default() })
    }

    fn inputs<'a>(_: &TerraformSpec, state: &'a State) -> git::Inputs<'a> {
        state.latest.as_ref().map(|job| job.inputs()).unwrap_or_default()
    }

    async fn reason_to_leave(&self, cx: &Context) -> Result<Option<String>, Failure> {
        handover::reason_to_leave(cx).await
    }

    async fn health(&self, cx: &Context, spec: &TerraformSpec, state: &mut State) -> Result<Option<String>, Failure> {
        if state.is_healthy && !cx.position().is_stage || spec.destroy {
            return Ok(None);
        }
        let checks = spec.health_checks.iter().map(|check| probe::check(check, &state.book.record.outputs));
        let failing: Vec<_> =
            futures::future::try_join_all(checks).await.map_err(failure)?.into_iter().flatten().collect();
        state.is_healthy = failing.is_empty();
        Ok((!state.is_healthy).then(|| format!("waiting for the health check {}", list(failing, ", "))))
    }
}
