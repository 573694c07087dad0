//! Keeps a release's desired state up to date with its inputs.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::context::RenderContext;
use super::ledger::{Entries, Operation, Release};
use super::rendering::{self, Label, Stored};
use super::steps::Due;
use super::{HelmReleases, State, checks};
use crate::api::crd::HELM_REPOSITORY;
use crate::api::{ChartStatus, HelmReleaseSpec, HelmRepositorySpec, ObjectId, Reason};
use crate::cluster::{Discovery, Inputs};
use crate::engine::{Context, Failure, Rendered, Resource};
use crate::kinds::handover;
use crate::kinds::helm_repository::SignedChart;
use crate::kinds::objects::sync::{Desired, DesiredSet, Hook, Kept};
use crate::kinds::objects::{Build, Draft, Reading, set_of};
use crate::render::{Manifest, helm};
use crate::source::{Artifact, charts};

/// The render that the build is of.
pub struct Latest {
    pub label: Label,
    pub chart: ChartStatus,
    pub hooks: Vec<Hook>,
}

/// All that a build rests on, but for a registry's tags.
#[derive(PartialEq)]
pub struct Origin {
    artifact: String,
    objects: Inputs,
    /// The generation, and whether it only observes.
    spec: (i64, bool),
    /// What the spec says of the chart's version, once promotion has had its say.
    version: Option<String>,
}

impl Origin {
    async fn of(cx: &Context, spec: &HelmReleaseSpec, artifact: &Artifact) -> Result<Self, Failure> {
        Ok(Self {
            artifact: artifact.digest.clone(),
            objects: cx.read_inputs(rendering::references(spec)).await?,
            spec: (cx.resource.generation, cx.is_observing()),
            version: spec.chart.as_ref().map(|template| template.spec.version.clone()),
        })
    }
}

/// The objects of the latest version, while it stays at an earlier one.
pub struct Foreseen {
    origin: Origin,
    label: Label,
    ids: Arc<HashSet<ObjectId>>,
    children: Vec<Desired>,
}

fn source_of(cx: &Context) -> Result<Arc<Resource>, Failure> {
    let source = cx.resource.common.source.as_ref().and_then(|id| cx.lookup(id));
    source.ok_or_else(|| Failure::at_once(Reason::SourceNotFound, "its source is gone"))
}

impl Latest {
    /// Also returns what makes it other desired state, beside its objects.
    pub async fn new(
        discovery: &Discovery,
        owner: &ObjectId,
        label: Label,
        chart: ChartStatus,
        hooks: Vec<Arc<Manifest>>,
    ) -> (Self, Vec<u8>) {
        let hooks = DesiredSet::resolve(discovery, hooks, owner, None).await;
        let more_inputs = [label.key.as_bytes(), &hooks.digest].concat();
        (Self { label, chart, hooks: hooks.objects.into_iter().map(Hook::new).collect() }, more_inputs)
    }

    /// The operation that makes it the release.
    pub fn due(&self, spec: &HelmReleaseSpec, ledger: &Entries, inputs: &str) -> Due {
        let operation = match ledger.is_installed(&self.label.identity) {
            true => Operation::Upgrade,
            false if ledger.was_uninstalled => Operation::Install,
            false => self.label.first_operation,
        };
        Due::new(spec, ledger, operation, Some(self.release(inputs, operation)), &self.hooks)
    }

    fn release(&self, inputs: &str, operation: Operation) -> Release {
        let hooks = self.hooks.iter().filter(|hook| hook.is_for_later()).map(|hook| Kept::of(&hook.desired)).collect();
        Release {
            identity: self.label.identity.clone(),
            inputs: inputs.to_owned(),
            render: self.label.key.clone(),
            chart: self.chart.clone(),
            operation,
            hooks,
            ran: Vec::new(),
        }
    }
}

impl State {
    /// A release that is under way, or rolled back, stays as it was rendered.
    pub(super) async fn has_new_lookups(&self, cx: &Context) -> bool {
        let is_at_rest = self.ledger.entries.run.is_none() && self.objects.rollback().is_none();
        let Some(latest) = self.latest.as_ref().filter(|_| is_at_rest) else { return false };
        latest.label.lookups.have_changed(&cx.cluster.client, &cx.resource.id, &cx.key()).await
    }
}

impl HelmReleases {
    pub(super) async fn refresh(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Rendered, Failure> {
        let (mut spec, position) = (Cow::Borrowed(spec), cx.position());
        if let Some(pinned) = position.version.filter(|version| version.fetched_at.is_none()) {
            spec.to_mut().chart.iter_mut().for_each(|template| template.spec.version.clone_from(&pinned.revision));
        }
        if let Err(failure) = self.build(cx, &spec, state, artifact, revision).await {
            if failure.reason == Reason::StorageFailed {
                return Err(failure);
            }
            (state.latest, state.origin) = (None, None);
            state.objects.set_build(Build::failed(failure));
        }
        let is_published = cx.resource.common.source.as_ref().is_some_and(|source| source.kind == HELM_REPOSITORY.kind);
        let version = state.latest.as_ref().filter(|_| is_published).map(|latest| latest.chart.version.clone());
        state.objects.set_revision(version.as_deref().unwrap_or(revision));
        Ok(Rendered { revision: version, ..state.objects.conclude(cx).await? })
    }

    /// It is rendered as for a preview, so nothing is stored.
    pub(super) async fn look_ahead(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<Arc<HashSet<ObjectId>>, Failure> {
        let (source, origin) = (source_of(cx)?, Origin::of(cx, spec, artifact).await?);
        if let Some(known) = state.foreseen.as_ref().filter(|known| known.origin == origin) {
            state.objects.expect_later(&known.children);
            return Ok(known.ids.clone());
        }
        let known = state.foreseen.take().filter(|known| known.origin.spec == origin.spec);
        let (key, sandbox) = (cx.key(), self.0.for_source(Some(&source.id), cx.is_trusted()));
        let context =
            RenderContext { cx: None, ..RenderContext::of(cx, &key, &sandbox, spec, &source, artifact, revision) };
        let values = rendering::values(&cx.resource, spec, origin.objects.clone()).await?;
        let found = context.render(&values, &state.ledger.entries, known.as_ref().map(|known| &known.label)).await?;
        let foreseen = match (found, known) {
            (Some(Stored { label, render }), _) => {
                let DesiredSet { ids, mut objects, .. } =
                    set_of(cx, None, context.objects(render).await?.rendered).await?;
                objects.retain(|desired| desired.id.is_resource());
                Foreseen { origin, label, ids, children: objects }
            }
            (None, Some(known)) => Foreseen { origin, ..*known },
            (None, None) => return Ok(Arc::default()),
        };
        state.objects.expect_later(&foreseen.children);
        Ok(state.foreseen.insert(foreseen.into()).ids.clone())
    }

    async fn build(
        &self,
        cx: &Context,
        spec: &HelmReleaseSpec,
        state: &mut State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> Result<(), Failure> {
        let (source, origin) = (source_of(cx)?, Origin::of(cx, spec, artifact).await?);
        // Until Flux has let go, it may still release what is to be adopted.
        let is_final = !cx.is_observing()
            && cx.dependencies_are_met(revision)
            && (state.ledger.entries.live().is_some() || handover::predecessor(cx).await?.is_none());

        let is_registry =
            source.id.kind == HELM_REPOSITORY.kind && charts::is_registry(&source.spec::<HelmRepositorySpec>()?.url);
        let period: Duration =
            spec.chart.as_ref().and_then(|template| template.spec.interval).unwrap_or(spec.interval).into();
        let is_stale = is_registry && state.asked_at.elapsed() >= period;
        let signed =
            spec.chart.as_ref().and_then(|template| Some((&template.spec.chart, template.spec.verify.as_ref()?)));
        state.objects.signed_chart = signed.map(|(name, verify)| {
            let sandbox = self.0.for_source(Some(&source.id), false);
            SignedChart { name: name.clone(), verify: verify.clone(), repository: source.clone(), sandbox }.into()
        });
        // The keys are among its objects.
        let is_same = |old: &Origin| old.spec == origin.spec && (signed.is_none() || old.objects == origin.objects);
        let is_sound =
            state.objects.build().is_some_and(Build::is_conclusive) && state.origin.as_ref().is_some_and(is_same);
        let known = state.latest.as_ref().map(|latest| &latest.label).filter(|_| is_sound);
        let has_new_lookups = state.has_new_lookups(cx).await;
        let is_current = !is_stale
            && !has_new_lookups
            && state.origin.as_ref() == Some(&origin)
            && known.is_some_and(|label| label.is_final || !is_final);
        if !is_current {
            state.asked_at = Instant::now();
        }
        if is_registry {
            cx.has_work_in(period.saturating_sub(state.asked_at.elapsed()));
        }
        if is_current {
            return Ok(());
        }

        let (key, sandbox) = (cx.key(), self.0.for_source(Some(&source.id), cx.is_trusted()));
        let context = RenderContext::of(cx, &key, &sandbox, spec, &source, artifact, revision);
        let context = RenderContext { is_final, has_new_lookups, ..context };
        let values = rendering::values(&cx.resource, spec, origin.objects.clone()).await?;
        let found = match context.render(&values, &state.ledger.entries, known).await {
            Err(failure) if failure.reason == Reason::ArtifactFailed => {
                return Err(cx.damaged_artifact(&artifact.digest, &std::io::Error::other(failure)).await);
            }
            found => found?,
        };
        if let Some(Stored { label, render }) = found {
            let chart = render.chart.clone();
            let helm::Objects { mut rendered, hooks } = context.objects(render).await?;
            let not_carried = Reading::new(cx, self.1, &rendered).await?.apply(&cx.resource, None, &mut rendered);
            state.objects.keep_not_carried(cx, &not_carried, &mut rendered);
            let (latest, more_inputs) = Latest::new(context.discovery, &cx.resource.id, label, chart, hooks).await;
            let checks = checks(spec, latest.label.first_operation);
            let draft =
                Draft { rendered, revision, checks, expressions: &spec.health_check_exprs, more_inputs: &more_inputs };
            state.objects.set_build(Build::new(cx, draft).await);
            state.latest = Some(latest);
        }
        state.origin = Some(origin);
        Ok(())
    }
}
