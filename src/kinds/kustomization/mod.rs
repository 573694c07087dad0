//! The driver for `Kustomization`.

mod inputs;
pub mod preview;

use std::collections::HashSet;
use std::sync::Arc;

use super::objects::{Build, Checks, Draft, Objects, Rules, Work, set_of};
use crate::api::crd::{KUSTOMIZATION, KindInfo};
use crate::api::{KustomizationSpec, ObjectId, Reason, Status};
use crate::engine::{Aim, Context, Driver, Failure, Planned, Progress, Recall, Rendered, RenderingDriver};
use crate::flux::Dialect;
use crate::gate::Permit;
use crate::kinds::handover;
use crate::kinds::objects::Reading;
use crate::kinds::objects::sync::Seal;
use crate::ownership::Claims;
use crate::plan::{Change, list};
use crate::process::{Sandbox, blocking};
use crate::render::{self, Keys, Problem, Recipe, Renderer, Variables};
use crate::source::Artifact;
use crate::source::git::Inputs;

pub struct Kustomizations(pub Arc<Sandbox>, pub Dialect);

pub struct State {
    objects: Objects,
    renderer: Renderer,
    /// What the build is of: artifact digest, generation, whether it is for observing, and whether it had its inputs.
    built_from: Option<(String, i64, bool, bool)>,
    reading: Reading,
    skipped: Vec<Problem>,
    warnings: Vec<Problem>,
    /// For the latest revision, while it stays at an earlier one.
    ahead: Option<Box<Renderer>>,
}

fn rules(spec: &KustomizationSpec) -> Rules<'_> {
    Rules {
        force: spec.force,
        prune: spec.prune,
        prune_guard: spec.prune_guard,
        drift: spec.drift_detection.mode,
        ignore: &spec.ignore,
        teardown_deletes: spec.deletion_policy.deletes(spec.prune),
        is_healthy_once_applied: checks(spec).are_none(),
        ..Rules::under(spec.approve_plan.as_str().into())
    }
}

fn checks(spec: &KustomizationSpec) -> Checks<'_> {
    Checks {
        // Without any check nothing could fail, and so nothing would ever be rolled back.
        wait: spec.wait
            || spec.health_checks.is_empty() && spec.rollback.as_ref().is_some_and(|rollback| rollback.on_failure),
        named: &spec.health_checks,
        target_namespace: spec.target_namespace.as_deref(),
        ..Checks::default()
    }
}

async fn supplies(cx: &Context, spec: &KustomizationSpec) -> Result<(Option<Variables>, Keys), Failure> {
    let objects = cx.read_inputs(inputs::references(spec)).await?;
    Ok(inputs::resolve(spec, &objects, &cx.identities().standing)?)
}

impl Kustomizations {
    async fn run(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        renderer: &mut Renderer,
        artifact: &Arc<Artifact>,
    ) -> Result<render::Rendered, Failure> {
        let (mut moved, tree, recipe) = (std::mem::take(renderer), artifact.clone(), Recipe::of(spec));
        let identities = cx.identities();
        let grant = inputs::sops_account(spec, &identities.standing).map(|account| identities.grant(account));
        let sandbox = self.0.for_source(cx.resource.common.source.as_ref(), cx.is_trusted()).granting(grant);
        let rendered;
        (rendered, *renderer) = blocking(move || (moved.render(&*tree, &recipe, &sandbox), moved)).await;
        match rendered {
            Ok(rendered) => Ok(rendered),
            Err(error) => Err(cx.damaged_artifact(&artifact.digest, &error).await),
        }
    }

    /// Takes it from the inventory if that has it. Also returns its seal, unless it must always be made anew.
    async fn recall_or_run(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
    ) -> Result<(render::Rendered, Option<Seal>), Failure> {
        let (moved, tree, recipe, is_trusted) =
            (std::mem::take(&mut state.renderer), artifact.clone(), Recipe::of(spec), cx.is_trusted());
        let fingerprint;
        (fingerprint, state.renderer) = blocking(move || (moved.fingerprint(&*tree, &recipe, is_trusted), moved)).await;
        // The render says what is wrong with the artifact.
        let (key, fingerprint) = (cx.key(), fingerprint.ok().flatten());
        let recalled = fingerprint.as_ref().filter(|_| !cx.is_requested());
        if let Some((manifests, seal)) = recalled.and_then(|inputs| state.objects.inventory.recall_render(&key, inputs))
        {
            fingerprint.into_iter().for_each(|inputs| state.renderer.stand_for(inputs));
            return Ok((render::Rendered { manifests, ..Default::default() }, Some(seal)));
        }
        let mut rendered = self.run(cx, spec, &mut state.renderer, artifact).await?;
        if !rendered.skipped.is_empty() && rendered.skipped != state.skipped {
            cx.event(Reason::FileSkipped, &format!("skipped {}", list(&rendered.skipped, "; ")));
        }
        state.skipped = std::mem::take(&mut rendered.skipped);
        if !rendered.warnings.is_empty() && rendered.warnings != state.warnings {
            cx.warn(Reason::UnsetVariable, &list(&rendered.warnings, "; "));
        }
        state.warnings = std::mem::take(&mut rendered.warnings);
        let sound = fingerprint.filter(|_| rendered.problems.is_empty());
        let seal = sound.map(|inputs| Seal::of(&key, &inputs, &rendered.manifests));
        Ok((rendered, seal))
    }

    async fn build(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Build, Failure> {
        let (mut rendered, seal) = self.recall_or_run(cx, spec, state, artifact).await?;
        state.reading = Reading::new(cx, self.1, &rendered).await?;
        let not_carried = state.reading.apply(&cx.resource, spec.target_namespace.as_deref(), &mut rendered);
        state.objects.keep_not_carried(cx, &not_carried, &mut rendered);
        let more_inputs = &serde_json::to_vec(&(&spec.ignore, spec.force, spec.prune)).unwrap_or_default();
        let draft =
            Draft { rendered, revision, checks: checks(spec), expressions: &spec.health_check_exprs, more_inputs };
        let mut build = Build::new(cx, draft).await;
        build.seal = seal;
        Ok(build)
    }
}

impl Driver for Kustomizations {
    const KIND: &'static KindInfo = &KUSTOMIZATION;
    const WORKERS: usize = 16;
    type Spec = KustomizationSpec;
    type State = State;
    type Work = Work;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        let mut objects = Objects::load(cx).await?;
        objects.may_have_predecessor = self.1 == Dialect::Flux || cx.resource.common.compatibility.is_some();
        Ok(State {
            objects,
            renderer: Renderer::default(),
            built_from: None,
            reading: Reading::default(),
            skipped: Vec::new(),
            warnings: Vec::new(),
            ahead: None,
        })
    }

    async fn plan(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        aim: Aim,
    ) -> Result<Planned<Work>, Failure> {
        let mut rules = rules(spec);
        rules.is_healthy_once_applied &= !cx.position().is_stage;
        state.objects.plan(cx, &rules, aim).await
    }

    fn recall(state: &State, work: &Work) -> Recall {
        state.objects.recall(work)
    }

    fn changes(work: &Work) -> &[Change] {
        work.changes()
    }

    fn is_scaffolding(work: &Work, index: usize) -> bool {
        work.planned.is_scaffolding(index)
    }

    async fn apply(
        &self,
        cx: &Context,
        state: &mut State,
        work: &Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        state.objects.apply(cx, work, permit, made).await
    }

    fn describe(_: &KustomizationSpec, state: &State, status: &mut Status) {
        state.objects.describe(status);
    }
}

impl RenderingDriver for Kustomizations {
    async fn render(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Rendered, Failure> {
        let supplied = supplies(cx, spec).await;
        // Without its inputs it still renders what it can, so that its neighbours know what it claims.
        let (variables, keys) =
            supplied.clone().unwrap_or((spec.post_build.as_ref().map(|_| Variables::default()), Keys::None));
        let has_new_inputs = state.renderer.supply(variables, keys);
        let origin = Some((artifact.digest.clone(), cx.resource.generation, cx.is_observing(), supplied.is_ok()));
        if has_new_inputs
            || state.built_from != origin
            || !state.objects.build().is_some_and(Build::is_conclusive)
            || !state.reading.still_holds(cx).await
        {
            state.built_from = None;
            let mut build = self.build(cx, spec, state, artifact, revision).await.unwrap_or_else(Build::failed);
            if let Err(failure) = supplied {
                build.fail(failure);
            }
            state.objects.set_build(build);
            state.built_from = origin;
        }
        state.ahead.take_if(|_| !cx.position().is_pinned);
        state.objects.follow_rename(cx).await?;
        state.objects.conclude(cx).await
    }

    async fn foresee(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        _: &str,
    ) -> Result<Arc<HashSet<ObjectId>>, Failure> {
        let (variables, keys) = supplies(cx, spec).await?;
        let mut renderer = state.ahead.take().unwrap_or_default();
        renderer.supply(variables, keys);
        let mut rendered = self.run(cx, spec, &mut renderer, artifact).await?;
        state.ahead = Some(renderer);
        let namespace = spec.target_namespace.as_deref();
        Reading::new(cx, self.1, &rendered).await?.apply(&cx.resource, namespace, &mut rendered);
        let set = set_of(cx, namespace, rendered).await?;
        state.objects.expect_later(&set.objects);
        Ok(set.ids)
    }

    fn inputs<'a>(_: &KustomizationSpec, state: &'a State) -> Inputs<'a> {
        Inputs { files: state.renderer.files().chain(state.objects.inventory.files()).collect(), ..Inputs::default() }
    }

    fn claims(&self, cx: &Context, state: &State, rendered: bool) -> Claims {
        state.objects.claims(cx, cx.resource.spec().ok().as_ref().map(rules), rendered)
    }

    async fn reason_to_leave(&self, cx: &Context) -> Result<Option<String>, Failure> {
        handover::reason_to_leave(cx).await
    }

    async fn health(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
    ) -> Result<Option<String>, Failure> {
        let mut checks = checks(spec);
        // Or whatever could be applied would pass.
        checks.wait |= checks.named.is_empty() && cx.position().is_stage;
        state.objects.health(cx, checks).await
    }

    async fn after_failure(
        &self,
        cx: &Context,
        spec: &KustomizationSpec,
        state: &mut State,
        failure: Failure,
    ) -> Failure {
        let failure = state.objects.explain(cx, failure).await;
        if spec.rollback.as_ref().is_some_and(|rollback| rollback.on_failure)
            && failure.reason == Reason::HealthCheckFailed
        {
            state.objects.give_up(cx, failure, false).await
        } else {
            failure
        }
    }
}
