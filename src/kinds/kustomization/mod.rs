//! The driver for `Kustomization`.

mod build;
mod health;
mod preview;
mod variables;

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::core::v1::ResourceQuota;

use self::build::Build;
pub use self::preview::preview;
use crate::{
    api::{
        DeletionPolicy, DriftMode, KustomizationSpec,
        crd::{KUSTOMIZATION, KindInfo},
        names::reason,
    },
    cluster::{
        Route,
        sync::{self, Applied, Cause, DesiredSet, Effects, Goal, IgnoreRules, Inventory, Options, Session},
    },
    engine::{Aim, Context, Declaration, Driver, Failure, Planned, Progress, Rendered, RenderingDriver},
    plan::{Change, ObjectId, list},
    render::{Renderer, Variables},
    source::Artifact,
};

pub struct Kustomizations;

pub struct State {
    inventory: Inventory,
    renderer: Renderer,
    build: Option<Build>,
    healthy: health::KnownHealthy,
}

pub struct Work {
    planned: sync::Work,
    options: Options,
    /// The digest of the desired state, if this plan leads to the latest.
    completes: Option<String>,
}

fn options(spec: &KustomizationSpec, ignore: IgnoreRules) -> Options {
    let detect_drift = spec.drift_detection.mode != DriftMode::Disabled;
    let guards_gates = spec.prune_guard || spec.approve_plan != "auto";
    Options { force: spec.force, prune: spec.prune, prune_guard: spec.prune_guard, guards_gates, ignore, detect_drift }
}

fn teardown_deletes(spec: &KustomizationSpec) -> bool {
    match spec.deletion_policy {
        DeletionPolicy::MirrorPrune => spec.prune,
        DeletionPolicy::Orphan => false,
        DeletionPolicy::Delete | DeletionPolicy::WaitForTermination => true,
    }
}

fn session<'a>(cx: &'a Context, options: &'a Options) -> Session<'a> {
    Session {
        cluster: &cx.engine.cluster,
        store: &cx.engine.store,
        neighbours: cx,
        options,
        owner: &cx.resource.id,
        source: cx.resource.common.source.as_ref(),
        observing: cx.is_observing(),
        distrust_caches: cx.is_requested(),
    }
}

impl Driver for Kustomizations {
    const KIND: &'static KindInfo = &KUSTOMIZATION;
    const WORKERS: usize = 16;
    type Spec = KustomizationSpec;
    type State = State;
    type Work = Work;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        let inventory = Inventory::load(&cx.engine.store, &cx.resource.uid).await?;
        Ok(State { inventory, renderer: Renderer::default(), build: None, healthy: health::KnownHealthy::default() })
    }

    async fn plan(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        aim: Aim,
    ) -> Result<Planned<Work>, Failure> {
        let ignore = match aim {
            Aim::Teardown => IgnoreRules::default(),
            _ => IgnoreRules::compile(&spec.ignore).map_err(Failure::invalid_spec)?,
        };
        let options = options(spec, ignore);

        let (goal, set, completes) = match (aim, &state.build) {
            (Aim::Teardown, _) if !teardown_deletes(spec) => (Goal::Repair, &DesiredSet::default(), None),
            (Aim::Teardown, _) => (Goal::Teardown, &DesiredSet::default(), None),
            (Aim::Latest, Some(build)) => (Goal::Sync, &build.set, Some(build.inputs.clone())),
            _ => (Goal::Repair, &state.inventory.last_applied(), None),
        };
        let retired: Vec<_> =
            state.inventory.ids().filter(|id| goal != Goal::Repair && !set.ids.contains(id)).collect();
        let drops_child = retired.iter().any(|id| id.is_resource());
        let children = state.inventory.ids().filter(|id| drops_child && id.is_resource()).cloned().collect();
        // Otherwise an object that only moves would show as a delete, and a child's data or heir would go unseen.
        let mut unrendered =
            retired.first().and_then(|_| cx.unrendered_peer()).or_else(|| cx.unrendered_descendant(children));
        if unrendered.is_none() {
            let planned = session(cx, &options).plan(goal, set, &mut state.inventory).await;
            let planned = planned.map_err(|error| failure(cx, error))?;
            unrendered.clone_from(&planned.undecided);
            if unrendered.is_none() {
                return Ok(Planned::Ready(Work { planned, options, completes }));
            }
        }
        Ok(Planned::NotYet(format!("waiting for {} to render, as it may claim the same objects", list(unrendered, ""))))
    }

    fn changes(work: &Work) -> &[Change] {
        &work.planned.changes
    }

    fn is_scaffolding(work: &Work, index: usize) -> bool {
        work.planned.is_scaffolding(index)
    }

    async fn apply(
        &self,
        cx: &Context,
        state: &mut State,
        work: &Work,
        allowed: &[bool],
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        let mut effects = Effects { made, spared: Vec::new() };
        let applied =
            session(cx, &work.options).apply(&work.planned, allowed, &mut state.inventory, &mut effects).await;
        if !effects.spared.is_empty() {
            let why = "it holds objects that another resource claims or that must not be pruned";
            cx.notice(reason::LEFT_IN_PLACE, &format!("did not delete {}: {why}", list(effects.spared, ", ")));
        }
        let only_drift_is_left = Self::changes(work).iter().zip(allowed).all(|(change, done)| *done || change.drift);
        if let (Ok(Applied::Done), true, Some(inputs)) = (&applied, only_drift_is_left, &work.completes) {
            state.inventory.set_inputs(inputs);
        }
        if !matches!(applied, Err(sync::Error::Store(_))) {
            state.inventory.save(&cx.engine.store).await?;
        }
        Ok(match applied.map_err(|error| failure(cx, error))? {
            Applied::Done => Progress::Done,
            Applied::Waiting(what) => Progress::Waiting(what),
            Applied::Partly(why) => Progress::Checkpoint(why),
            Applied::Outdated(object) => Progress::Outdated(object.to_string()),
        })
    }
}

impl RenderingDriver for Kustomizations {
    async fn render(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
    ) -> Result<Rendered, Failure> {
        let objects = cx.read_inputs(variables::references(spec)).await;
        let variables = objects.and_then(|objects| Ok(variables::resolve(spec, &objects)?));
        // Without its values it still renders what it can, so that its neighbours know what it claims.
        let has_new_values = state.renderer.substitute(variables.clone().unwrap_or(Some(Variables::default())));
        let build = match state.build.take() {
            Some(build) if build.is_of(cx, artifact) && !has_new_values && !build.lacks_inputs() => build,
            previous => {
                state.healthy.clear();
                Build::new(cx, spec, artifact, &mut state.renderer, previous).await?
            }
        };
        let build = state.build.insert(build);
        if let Err(missing) = variables {
            build.failure = Some(missing);
        }
        match &build.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(Rendered { inputs: build.inputs.clone(), is_new: build.inputs != state.inventory.inputs() }),
        }
    }

    fn declare(&self, cx: &Context, state: &State, rendered: bool) -> Declaration {
        build::declare(cx, state.build.as_ref().filter(|_| rendered), &state.inventory)
    }

    async fn health(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
    ) -> Result<Option<String>, Failure> {
        let Some(build) = &state.build else { return Ok(None) };
        health::check(cx, spec, build, &state.inventory, &mut state.healthy).await
    }
}

fn failure(cx: &Context, error: sync::Error) -> Failure {
    let (step, faults) = match &error {
        sync::Error::Planning(faults) => (reason::PLAN_FAILED, faults.as_slice()),
        sync::Error::Applying(faults) => (reason::APPLY_FAILED, faults.as_slice()),
        sync::Error::Pruning(faults) => (reason::PRUNE_FAILED, faults.as_slice()),
        sync::Error::Masking(_) => (reason::PLAN_FAILED, [].as_slice()),
        sync::Error::Store(_) => ("", [].as_slice()),
    };
    if let sync::Error::Store(error) = error {
        return error.into();
    }
    if faults.iter().any(|fault| matches!(fault.cause, Cause::Contested(..))) {
        return Failure::transient(reason::OWNERSHIP_CONFLICT, error);
    }
    let over_quota: Vec<_> = faults.iter().filter(|fault| fault.cause.exceeds_quota()).collect();
    for fault in &over_quota {
        cx.follow_objects(&Route::of::<ResourceQuota>(), &fault.object.namespace, None);
    }
    if over_quota.is_empty() {
        Failure::transient(step, error)
    } else {
        Failure::permanent(reason::QUOTA_EXCEEDED, error)
    }
}
