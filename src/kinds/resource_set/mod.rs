//! The driver for `ResourceSet`.

mod announcing;
mod expansion;
mod listing;
pub mod preview;
mod rollout;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use self::expansion::{Expansion, Member, consented};
use self::listing::Lists;
use self::rollout::Watch;
use super::objects::{Build, Checks, Draft, Objects, Rules, Work};
use super::subscription::Subscriber;
use crate::api::crd::{KindInfo, RESOURCE_SET};
use crate::api::{ObjectId, Reason, ResourceSetSpec, Status};
use crate::engine::{Aim, Context, Driver, Failure, Planned, Progress, Recall, Rendered, RenderingDriver, Shortfall};
use crate::gate::Permit;
use crate::ownership::{Claims, Unrendered};
use crate::plan::{Change, list};
use crate::render;
use crate::source::Artifact;
use crate::source::git::Inputs;

pub struct ResourceSets(pub Arc<dyn Subscriber>);

pub struct State {
    objects: Objects,
    lists: Lists,
    expansion: Option<Expansion>,
    /// What the build is of: the expansion's digest, and the inputs that stay as they were applied.
    built_from: Option<([u8; 32], BTreeSet<String>)>,
    /// The inputs with an object that the server has refused, each with why.
    refused: BTreeMap<String, String>,
    refused_at: Instant,
    /// What may be deleted without the guard, because its pull request has ended.
    consented: HashSet<ObjectId>,
    watch: Watch,
}

fn rules(spec: &ResourceSetSpec) -> Rules<'_> {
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

/// Waves look at health themselves, and take longer than any timeout.
fn checks(spec: &ResourceSetSpec) -> Checks<'static> {
    Checks { wait: spec.wait && spec.rollout.is_none(), ..Checks::default() }
}

impl ResourceSets {
    /// Returns why an input or a list keeps it from being ready, if one does.
    async fn expand(
        &self,
        cx: &Context,
        spec: &ResourceSetSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
    ) -> Result<Option<Failure>, Failure> {
        let known = state.expansion.take();
        state.consented.clear();
        let stale = state.lists.refresh(cx, spec, &*self.0, &state.objects.inventory).await?;
        let before = known.as_ref().map(|known| known.digest);
        let expansion = state.expansion.insert(Expansion::of(cx, spec, artifact, &state.lists, known).await?);
        state.consented = consented(cx, spec, artifact, &state.lists.record, &state.objects.inventory).await?;
        let retry = cx.resource.common.retry_interval;
        if before != Some(expansion.digest) || state.refused_at.elapsed() >= retry {
            state.refused.clear();
        } else if !state.refused.is_empty() {
            cx.has_work_in(retry.saturating_sub(state.refused_at.elapsed()));
        }
        let failed = expansion.members.iter().filter_map(|member| Some((&member.key, member.error.as_ref()?)));
        let failed = Vec::from_iter(failed.chain(&state.refused).map(|(key, why)| format!("input {key}: {why}")));
        let reason = if state.refused.is_empty() { Reason::BuildFailed } else { Reason::PlanFailed };
        let others = if spec.rollout.is_some() { "stops the rollout" } else { "the others are applied" };
        let message = format!("{}. Such an input keeps its objects, and {others}", list(&failed, "; "));
        Ok(stale.or((!failed.is_empty()).then(|| Failure::permanent(reason, message))))
    }
}

impl Driver for ResourceSets {
    const KIND: &'static KindInfo = &RESOURCE_SET;
    const WORKERS: usize = 16;
    type Spec = ResourceSetSpec;
    type State = State;
    type Work = Work;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        let (objects, lists) = tokio::join!(Objects::load(cx), Lists::load(&cx.records, &cx.resource, cx.is_new()));
        Ok(State {
            objects: objects?,
            lists: lists?,
            expansion: None,
            built_from: None,
            refused: BTreeMap::new(),
            refused_at: Instant::now(),
            consented: HashSet::new(),
            watch: Watch::default(),
        })
    }

    async fn plan(
        &self,
        cx: &Context,
        spec: &ResourceSetSpec,
        state: &mut State,
        aim: Aim,
    ) -> Result<Planned<Work>, Failure> {
        let rules = Rules { consented: state.consented.clone(), ..rules(spec) };
        let planned = state.objects.plan(cx, &rules, aim).await;
        let (refused, before) = (std::mem::take(&mut state.objects.refused), state.refused.len());
        for (object, why) in refused.iter().filter(|_| aim == Aim::Latest) {
            for member in state.expansion.iter().flat_map(|expansion| expansion.makers_of(object)) {
                state.refused.entry(member.key.clone()).or_insert_with(|| format!("{object}: {why}"));
            }
        }
        if state.refused.len() == before {
            return planned;
        }
        state.refused_at = Instant::now();
        cx.run_again();
        // While a request is open each reconcile starts afresh, and would meet the same refusal.
        if cx.is_requested() {
            return planned;
        }
        Ok(Planned::NotYet("the server has refused an input's object; planning the others".into()))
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
        let progress = state.objects.apply(cx, work, permit, made).await;
        if !made.is_empty() && state.watch.is_active {
            cx.run_again();
        }
        if let Some(expansion) = state.expansion.as_ref().filter(|_| !cx.is_observing()) {
            announcing::announce(cx, &mut state.lists, expansion, &state.objects.inventory).await?;
        }
        progress
    }

    fn describe(_: &ResourceSetSpec, state: &State, status: &mut Status) {
        state.objects.describe(status);
    }
}

impl RenderingDriver for ResourceSets {
    const NEEDS_SOURCE: bool = false;

    async fn render(
        &self,
        cx: &Context,
        spec: &ResourceSetSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Rendered, Failure> {
        let expanded = self.expand(cx, spec, state, artifact).await;
        let (Ok(failure), Some(expansion)) = (&expanded, &state.expansion) else {
            state.built_from = None;
            expanded.err().into_iter().for_each(|failure| state.objects.set_build(Build::failed(failure)));
            return state.objects.conclude(cx).await;
        };
        let turn = state.watch.turn(cx, spec, expansion, &state.refused, &mut state.objects).await;
        let own_revision =
            revision.is_empty().then(|| format!("sha256:{}", &cx.key().digest([&expansion.digest[..]])[..16]));
        let revision = own_revision.as_deref().unwrap_or(revision);
        let origin = Some((expansion.digest, turn.staying));
        if state.built_from != origin || !state.objects.build().is_some_and(Build::is_conclusive) {
            let staying = origin.iter().flat_map(|(_, staying)| staying).map(String::as_str).collect();
            let manifests = expansion.manifests(&staying, &state.refused, &state.objects.inventory);
            let rendered = render::Rendered { manifests, ..Default::default() };
            let more_inputs = &serde_json::to_vec(&(&spec.ignore, spec.force, spec.prune)).unwrap_or_default();
            let draft = Draft { rendered, revision, checks: checks(spec), expressions: &[], more_inputs };
            state.objects.set_build(Build::new(cx, draft).await);
            state.built_from = origin;
        }
        state.objects.set_revision(revision);
        state.objects.follow_rename(cx).await?;
        let shortfall = failure.clone().map(Shortfall::Fails).or(turn.shortfall);
        let rendered = state.objects.conclude(cx).await?;
        let is_staying = |member: &&Member| state.built_from.iter().any(|(_, staying)| staying.contains(&member.key));
        state.objects.expect_later(expansion.members.iter().filter(is_staying).flat_map(|member| &member.objects));
        Ok(Rendered { revision: own_revision, shortfall, rollout: turn.status, ..rendered })
    }

    async fn foresee(
        &self,
        cx: &Context,
        spec: &ResourceSetSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        _: &str,
    ) -> Result<Arc<HashSet<ObjectId>>, Failure> {
        match &state.expansion {
            Some(expansion) if !expansion::reads_files(spec) => Ok(expansion.ids.clone()),
            _ => {
                let later = Expansion::of(cx, spec, artifact, &state.lists, None).await?;
                state.objects.expect_later(later.members.iter().flat_map(|member| &member.objects));
                Ok(later.ids)
            }
        }
    }

    fn inputs<'a>(_: &ResourceSetSpec, state: &'a State) -> Inputs<'a> {
        let keys = state.expansion.iter().flat_map(|expansion| &expansion.members).map(|member| &member.key);
        Inputs { files: keys.flat_map(|key| key.split(render::set::TIMES)).collect(), ..Inputs::default() }
    }

    fn claims(&self, cx: &Context, state: &State, rendered: bool) -> Claims {
        let mut claims = state.objects.claims(cx, cx.resource.spec().ok().as_ref().map(rules), rendered);
        if let Some(expansion) = state.expansion.as_ref().filter(|_| rendered) {
            claims.foreseen = expansion.ids.difference(&claims.wants).cloned().collect();
            if expansion.members.iter().any(|member| member.error.is_some()) {
                claims.unrendered = Unrendered::Anything;
            }
        }
        claims
    }

    async fn reason_to_leave(&self, _: &Context) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn health(&self, cx: &Context, spec: &ResourceSetSpec, state: &mut State) -> Result<Option<String>, Failure> {
        state.objects.health(cx, checks(spec)).await
    }
}
