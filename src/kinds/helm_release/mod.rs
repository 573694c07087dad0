//! The driver for `HelmRelease`.

mod adoption;
mod charts;
mod context;
mod helm_run;
mod latest;
mod ledger;
mod lookups;
pub mod preview;
mod remediation;
mod rendering;
mod shown;
mod steps;
mod succession;

use std::collections::HashSet;
use std::sync::Arc;

use tokio::time::Instant;

pub use self::adoption::has_moved_on_from_helm;
pub use self::charts::read as read_chart;
use self::latest::{Foreseen, Latest, Origin};
use self::ledger::{Ledger, Operation, Release};
pub use self::shown::ShownRender;
use self::steps::{Due, Work};
use super::objects::{Checks, Objects, Rules, check_children};
use crate::api::crd::{HELM_RELEASE, KindInfo};
use crate::api::{HelmReleaseSpec, ObjectId, Reason, Status};
use crate::engine::{Aim, Context, Driver, Failure, Package, Planned, Progress, Recall, Rendered, RenderingDriver};
use crate::flux::Dialect;
use crate::gate::Permit;
use crate::kinds::handover;
use crate::kinds::objects::sync::{DesiredSet, Hook, Inventory};
use crate::ownership::Claims;
use crate::plan::{Action, Change, Guard, Masker};
use crate::process::Sandbox;
use crate::source::Artifact;
use crate::source::git::Inputs;
use crate::source::paths::plain;
use std::time::Duration;

/// Keeps a lookup that never rests from spinning the release.
const LOOKUP_PAUSE: Duration = Duration::from_millis(200);

pub struct HelmReleases(pub Arc<Sandbox>, pub Dialect);

pub struct State {
    objects: Objects,
    ledger: Ledger,
    latest: Option<Latest>,
    origin: Option<Origin>,
    /// When the chart was last looked for.
    asked_at: Instant,
    foreseen: Option<Box<Foreseen>>,
}

fn rules(spec: &HelmReleaseSpec, operation: Operation) -> Rules<'_> {
    Rules {
        mode: spec.approve_plan.as_str().into(),
        force: spec.upgrade.force || operation == Operation::Rollback && spec.rollback.force,
        prune: true,
        prune_guard: spec.prune_guard,
        drift: spec.drift_detection.mode,
        ignore: &spec.drift_detection.ignore,
        teardown_deletes: true,
        is_release: true,
        is_like_flux: spec.is_like_flux(),
        refuses_adoption: operation.action(spec).disable_take_ownership,
        left_by_helm: Vec::new(),
        prepared: Vec::new(),
        consented: HashSet::new(),
        is_healthy_once_applied: false,
    }
}

fn checks(spec: &HelmReleaseSpec, operation: Operation) -> Checks<'static> {
    let (skips_all, skips_jobs) = match operation {
        Operation::Rollback => (spec.rollback.disable_wait, spec.rollback.disable_wait_for_jobs),
        other => (other.action(spec).disable_wait, other.action(spec).disable_wait_for_jobs),
    };
    Checks { wait: !skips_all, skips_jobs, ..Checks::default() }
}

impl State {
    /// The operation that it takes to reach the aim, unless that is complete.
    fn due(&self, spec: &HelmReleaseSpec, aim: Aim) -> Option<Due> {
        let ledger = &self.ledger.entries;
        let stored = |release: &Release| Vec::from_iter(release.hooks.iter().map(|kept| Hook::new(kept.desired())));
        let rollback = self.objects.rollback().filter(|_| aim == Aim::Latest);
        if aim == Aim::Teardown || rollback.is_some_and(|rollback| rollback.uninstalls) {
            let hooks = ledger.live().map(stored).or(ledger.run.as_ref().map(|_| Vec::new()))?;
            return Some(Due::new(spec, ledger, Operation::Delete, None, &hooks));
        }
        let (_, inputs) = self.objects.desired().filter(|(_, inputs)| aim == Aim::Latest && !ledger.is_at(inputs))?;
        if rollback.is_some() {
            let release = ledger.completed.iter().chain(&ledger.earlier).find(|release| release.inputs == inputs)?;
            let back = Release { operation: Operation::Rollback, ..release.clone() };
            return Some(Due::new(spec, ledger, Operation::Rollback, Some(back), &stored(release)));
        }
        Some(self.latest.as_ref()?.due(spec, ledger, inputs))
    }

    /// The one that is under way or was completed last, with its key.
    fn operation(&self, spec: &HelmReleaseSpec) -> (Operation, String) {
        match (self.due(spec, Aim::Latest), &self.ledger.entries.completed) {
            (Some(due), _) => (due.operation, due.key),
            (None, Some(release)) => (release.operation, format!("{:?} {}", release.operation, release.inputs)),
            (None, None) => (Operation::Delete, String::new()),
        }
    }
}

impl Driver for HelmReleases {
    const KIND: &'static KindInfo = &HELM_RELEASE;
    const WORKERS: usize = 16;
    const DOCUMENTS: &[&str] = &[Inventory::DOCUMENT, ledger::DOCUMENT, rendering::DOCUMENT];
    type Spec = HelmReleaseSpec;
    type State = State;
    type Work = Work;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        let (objects, ledger) =
            tokio::join!(Objects::load(cx), Ledger::load_unless(cx.is_new(), &cx.records, &cx.resource.uid));
        let (mut objects, mut ledger) = (objects?, ledger?);
        succession::inherit(cx, &mut ledger, &mut objects).await?;
        // A person who asks for a reconcile gives a failed operation its tries back.
        if cx.is_requested() && ledger.entries.failures.is_some() {
            ledger.edit(&cx.records, |ledger| ledger.failures = None).await?;
        }
        Ok(State { objects, ledger, latest: None, origin: None, asked_at: Instant::now(), foreseen: None })
    }

    async fn plan(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        aim: Aim,
    ) -> Result<Planned<Work>, Failure> {
        state.settle_inheritance(cx).await?;
        if aim == Aim::Teardown
            && let Some(why) = state.awaits_heir(cx)
        {
            return Err(Failure::transient(Reason::DeletionBlocked, why));
        }
        let lives_on = |due: &Due| {
            due.operation == Operation::Delete && (state.ledger.entries.is_borrowed || state.heir(cx).is_some())
        };
        let due = state.due(spec, aim).map(|due| if lives_on(&due) { due.without_hooks() } else { due });
        due.iter().try_for_each(|due| state.check_turn(spec, due))?;
        let hooks = due.iter().flat_map(|due| due.pre.iter().chain(&due.post)).map(|hook| &hook.desired);
        check_children(cx, Vec::from_iter(hooks.filter(|hook| hook.id.is_resource()))).await?;
        let operation = state.operation(spec).0;
        let mut rules = rules(spec, operation);
        rules.is_healthy_once_applied =
            checks(spec, operation).are_none() && !cx.position().is_stage && !due.as_ref().is_some_and(Due::has_hooks);
        rules.prepared.extend(due.iter().flat_map(Due::prepared));
        rules.left_by_helm.extend(state.latest.iter().flat_map(|latest| latest.label.left.clone()));
        let planned = state.objects.plan(cx, &rules, aim).await;
        if let (Some(changes), Some(due), Aim::Latest) = (&mut state.objects.take_over, &due, aim) {
            let hooks = due.pre.iter().chain(&due.post).map(|hook| format!("run {}", hook.desired.id));
            changes.extend(Vec::from_iter(hooks.filter(|hook| !changes.contains(hook))));
        }
        let objects = match planned? {
            Planned::Ready(objects) => objects,
            Planned::NotYet(why) => return Ok(Planned::NotYet(why)),
            Planned::Blocked(why) => return Ok(Planned::Blocked(why)),
        };
        if aim == Aim::Latest
            && !cx.is_observing()
            && state.ledger.entries.live().is_some()
            && objects.planned.takes_back(&cx.resource.id)
        {
            state.start_over(cx).await?;
            return Ok(Planned::NotYet("Flux has released it since, and it is to be taken over again".into()));
        }
        // A password that was rotated since the render would be put back as drift.
        if aim == Aim::Latest && !objects.changes().is_empty() && state.has_new_lookups(cx).await {
            cx.has_work_in(LOOKUP_PAUSE);
            return Ok(Planned::NotYet("what the chart looks up has changed, and it is to be rendered again".into()));
        }
        let (mut changes, mut masker) = (objects.changes().to_vec(), Masker::default());
        if let Some(due) = &due {
            masker = due.masker(
                state.objects.desired().map_or(&DesiredSet::default(), |(set, _)| set),
                &state.objects.inventory,
            )?;
            let guards = spec.prune_guard && !(aim == Aim::Teardown && cx.is_teardown_approved());
            changes = due.changes(&cx.cluster, &state.ledger.entries, &changes, &masker, guards).await?;
        }
        if objects.planned.beyond_take_over().is_some() && due.as_ref().is_some_and(Due::has_hooks) {
            for change in &mut changes {
                change.guard = change.guard.or(Some(if change.action == Action::Run {
                    Guard::DiffersFromFlux
                } else {
                    Guard::Related
                }));
            }
        }
        if !changes.is_empty() {
            handover::check_predecessor(cx).await?;
        }
        Ok(Planned::Ready(Work { objects, due, changes, masker }))
    }

    fn recall(state: &State, work: &Work) -> Recall {
        let ledger = &state.ledger.entries;
        let has_begun = ledger.live().is_some() || ledger.run.is_some() || ledger.was_uninstalled;
        if has_begun { Recall::Recorded } else { state.objects.recall(&work.objects) }
    }

    fn changes(work: &Work) -> &[Change] {
        &work.changes
    }

    fn is_scaffolding(work: &Work, index: usize) -> bool {
        let index = index.checked_sub(work.due.as_ref().map_or(0, Due::hooks_before));
        index.is_some_and(|index| index < work.objects.changes().len() && work.objects.planned.is_scaffolding(index))
    }

    async fn apply(
        &self,
        cx: &Context,
        state: &mut State,
        work: &Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        state.apply(cx, work, permit, made).await
    }

    fn describe(_: &HelmReleaseSpec, state: &State, status: &mut Status) {
        state.objects.describe(status);
        status.chart = state.ledger.entries.completed.as_ref().map(|release| release.chart.clone());
    }
}

impl RenderingDriver for HelmReleases {
    async fn render(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Rendered, Failure> {
        self.refresh(cx, spec, state, artifact, revision).await
    }

    async fn foresee(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Arc<HashSet<ObjectId>>, Failure> {
        self.look_ahead(cx, spec, state, artifact, revision).await
    }

    fn package(spec: &HelmReleaseSpec) -> Option<Package<'_>> {
        spec.chart.as_ref().map(|template| Package { name: &template.spec.chart, range: &template.spec.version })
    }

    fn inputs<'a>(spec: &'a HelmReleaseSpec, _: &State) -> Inputs<'a> {
        let Some(chart) = spec.chart.as_ref().map(|template| &template.spec) else { return Inputs::default() };
        let files = chart.values_files.iter().chain([&chart.chart]).map(|file| file.trim_start_matches("./"));
        let directory = format!("{}/", plain(&chart.chart)).trim_start_matches('/').to_owned();
        Inputs { files: files.collect(), directories: vec![directory] }
    }

    fn claims(&self, cx: &Context, state: &State, rendered: bool) -> Claims {
        state.objects.claims(cx, cx.resource.spec().ok().as_ref().map(|spec| rules(spec, Operation::Upgrade)), rendered)
    }

    async fn reason_to_leave(&self, cx: &Context) -> Result<Option<String>, Failure> {
        handover::reason_to_leave(cx).await
    }

    async fn health(&self, cx: &Context, spec: &HelmReleaseSpec, state: &mut State) -> Result<Option<String>, Failure> {
        let mut checks = checks(spec, state.operation(spec).0);
        checks.wait |= cx.position().is_stage;
        state.objects.health(cx, checks).await
    }

    async fn after_failure(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        failure: Failure,
    ) -> Failure {
        let failure = state.objects.explain(cx, failure).await;
        state.remediate(cx, spec, failure).await
    }
}
