//! What keeps a resource from new desired state: its source, its parent and its dependencies.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use serde::Deserialize;

use super::context::cannot_deliver;
use super::outcome::Outcome;
use super::reconcile::Reconcile;
use super::topics::Topic;
use super::{Context, Failure, Resource, named_kind};
use crate::api::crd::{KindInfo, kind_info};
use crate::api::{self, Lifecycle, ObjectId, Reason, Why};
use crate::cluster::Route;
use crate::cluster::health::Condition;
use crate::ownership::{self, Basis, ParentWait};
use crate::plan::list;
use crate::source::Artifact;

pub struct Blocker {
    pub reason: Reason,
    pub message: String,
    /// It is expected to lift in a moment, and is not worth a status write unless it does not.
    pub brief: bool,
}

impl Blocker {
    pub fn new(reason: Reason, brief: bool, message: String) -> Self {
        Self { reason, message, brief }
    }

    pub fn into_outcome(self, reconcile: &mut Reconcile) -> Outcome {
        reconcile.block(self.reason, self.message, self.brief)
    }
}

/// What a resource's source has for it.
pub struct Supply {
    pub basis: Basis,
    /// With its revision.
    pub artifact: Option<(Arc<Artifact>, String)>,
    pub blocker: Result<Option<Blocker>, Failure>,
    pub failing: bool,
    /// There is no artifact to be had, and the last one is what the resource has applied.
    pub is_applied: bool,
}

pub async fn supply(cx: &Context, needs_source: bool) -> Supply {
    if cx.resource.common.source.is_none() && !needs_source {
        let artifact = Some((Arc::default(), String::new()));
        return Supply { basis: Basis::NoArtifact, artifact, blocker: Ok(None), failing: false, is_applied: false };
    }
    supply_from(cx, cx.resource.common.source.as_ref()).await
}

async fn supply_from(cx: &Context, source: Option<&ObjectId>) -> Supply {
    let mut supply =
        Supply { basis: Basis::NoArtifact, artifact: None, blocker: Ok(None), failing: false, is_applied: false };
    supply.blocker = fill(cx, source, &mut supply).await;
    if let (Ok(Some(_)), Some(source)) = (&supply.blocker, source) {
        cx.wait_for(Why::Source, source);
    }
    supply
}

/// What keeps a source from the artifacts that it is made of. If one of those was withdrawn, so is its own.
pub async fn upstreams(cx: &Context) -> Result<Option<Blocker>, Failure> {
    let Resource { uid, common, status, .. } = &*cx.resource;
    let mut first = None;
    for id in &common.upstreams {
        let Supply { artifact, blocker, .. } = supply_from(cx, Some(id)).await;
        let is_distrusted = cx.lookup(id).is_some_and(|source| source.status.reason() == Reason::VerificationFailed);
        if let Some(own) = status.artifact.as_ref().filter(|_| artifact.is_none() && is_distrusted) {
            cx.engine.artifacts.discard(uid, &own.digest).await;
        }
        first = first.or(blocker?);
    }
    Ok(first)
}

async fn fill(cx: &Context, source: Option<&ObjectId>, supply: &mut Supply) -> Result<Option<Blocker>, Failure> {
    let id = source.ok_or_else(|| Failure::invalid_spec("spec.sourceRef is missing"))?;
    cx.follow(Topic::Published(id.clone()));
    let Some(source) = cx.lookup(id) else {
        return Ok(Some(Blocker::new(Reason::SourceNotFound, false, format!("{id} does not exist"))));
    };
    let described = source.status.artifact.as_ref();
    check_access(cx, &source).await.inspect_err(|_| supply.basis = Basis::Denied)?;

    supply.failing = source.status.lifecycle == Lifecycle::Error;
    let not_ready = |brief| {
        let why = if supply.failing { source.status.message() } else { "it has not been fetched yet" };
        Ok(Some(Blocker::new(Reason::ArtifactNotReady, brief, format!("{id} has no artifact: {why}"))))
    };
    let Some(described) = described else { return not_ready(false) };
    let artifact = match cx.engine.artifacts.open(&source.uid, &described.digest).await {
        Ok(Some(artifact)) => artifact,
        Ok(None) if cx.engine.serves(&source) => {
            // The cache was emptied. A source that fails is tried again soon as it is.
            if !supply.failing {
                cx.engine.queue.wake(id);
            }
            let blocker = not_ready(!cannot_deliver(&source));
            // An outage of the Git host need not hold up a neighbour's teardown.
            if cannot_deliver(&source) && cx.resource.status.revision() == Some(&described.revision) {
                (supply.basis, supply.is_applied) = (Basis::Artifact(described.digest.clone()), true);
            }
            return blocker;
        }
        Ok(None) => {
            cx.engine.queue.wake(id);
            let message =
                format!("this shard has not fetched {} of {id}; if that lasts, its log says why", described.revision);
            return Ok(Some(Blocker::new(Reason::ArtifactNotReady, true, message)));
        }
        Err(error) => {
            cx.fetch_anew(id, &described.digest).await;
            return Err(unreadable(&error));
        }
    };
    supply.basis = Basis::Artifact(described.digest.clone());
    supply.artifact = Some((artifact, described.revision.clone()));
    // One commit may change both where the source points and what this resource reads there.
    let in_flux = !source.is_observed() || source.status.reason() == Reason::Progressing && source.deleted_at.is_none();
    Ok(in_flux.then(|| Blocker::new(Reason::ArtifactNotReady, true, format!("{id} is being fetched"))))
}

impl Context {
    /// Whether `dependsOn` would let new desired state through at the source's `revision`.
    pub fn dependencies_are_met(&self, revision: &str) -> bool {
        matches!(dependencies(self, Some(revision), true), Ok(None))
    }

    /// Fails if its `dependsOn` leads back to it.
    pub fn check_depends_on(&self) -> Result<(), Failure> {
        let edges = |id: &ObjectId| self.lookup(id).map(|other| other.common.depends_on.clone()).unwrap_or_default();
        let first = if self.overreach.is_none() { &self.resource.common.depends_on[..] } else { &[] };
        fail_on_cycle(ownership::cycle(&self.resource.id, first, &edges))
    }

    /// The present artifact of one of the sources that this one is made of, and what its status says of that.
    pub async fn artifact_of(&self, source: &ObjectId) -> Result<(Arc<Artifact>, api::Artifact), Failure> {
        let Supply { artifact, blocker, .. } = supply_from(self, Some(source)).await;
        let why = blocker?.map_or_else(|| format!("{source} has moved on"), |blocker| blocker.message);
        let described = self.lookup(source).and_then(|source| source.status.artifact.clone());
        let both = artifact.map(|(artifact, _)| artifact).zip(described);
        both.filter(|(artifact, described)| artifact.digest == described.digest)
            .ok_or_else(|| Failure::transient(Reason::ArtifactNotReady, why))
    }

    pub async fn fetch_anew(&self, source: &ObjectId, digest: &str) {
        if let Some(source) = self.lookup(source) {
            self.engine.artifacts.discard(&source.uid, digest).await;
            self.engine.queue.wake(&source.id);
        }
    }

    /// Has the source fetch the artifact again.
    pub async fn damaged_artifact(&self, digest: &str, error: &std::io::Error) -> Failure {
        if let Some(source) = &self.resource.common.source {
            self.fetch_anew(source, digest).await;
        }
        unreadable(error)
    }
}

fn unreadable(error: &std::io::Error) -> Failure {
    Failure::at_once(Reason::ArtifactFailed, format!("could not read the source's artifact: {error}"))
}

async fn check_access(cx: &Context, source: &Resource) -> Result<(), Failure> {
    let namespace = &cx.resource.id.namespace;
    if source.id.namespace == *namespace || cx.engine.settings.allow_cross_namespace_refs {
        return Ok(());
    }
    if let Some(access) = &source.common.access_from {
        // The source's owner decides this, so it is read with the daemon's rights.
        let route = Route::of::<Namespace>();
        let own = cx.read_watched(&cx.engine.cluster.client, &route, "", namespace).await.map_err(|error| {
            Failure::at_once(Reason::ArtifactFailed, format!("could not read Namespace/{namespace}: {error}"))
        })?;
        let labels = &own.unwrap_or_default()["metadata"]["labels"];
        if access.admits(&Deserialize::deserialize(labels).unwrap_or_default()) {
            return Ok(());
        }
    }
    Err(Failure::access_denied(format!(
        "{} does not admit namespace {namespace}; add it to the source's spec.accessFrom",
        source.id
    )))
}

/// What an ancestor must do before this resource may apply the revision.
pub fn parent(cx: &Context, basis: &Basis) -> Result<Option<Blocker>, Failure> {
    let ancestors: Vec<_> = cx.ownership().ancestors(&cx.resource.id).iter().map(|one| one.id.clone()).collect();
    for id in ancestors {
        // Followed before the answer is asked for, so that no change is missed.
        cx.follow(Topic::Published(id.clone()));
        let is_apart = |source: &Option<ObjectId>| source.is_some() && *source != cx.resource.common.source;
        if cx.lookup(&id).is_none_or(|ancestor| is_apart(&ancestor.common.source)) {
            break;
        }
    }
    let Some(wait) = cx.ownership().parent_wait(&cx.resource.id, basis) else { return Ok(None) };
    let (parent, brief, message) = match wait {
        ParentWait::NotRendered(parent) => {
            (parent.clone(), true, format!("its parent {parent} has not rendered this revision"))
        }
        ParentWait::Unapplied { parent, child } => {
            let brief = cx.lookup(&parent).is_some_and(|parent| is_moving(&parent));
            (parent.clone(), brief, format!("its parent {parent} has an unapplied change to {child} at this revision"))
        }
    };
    cx.wait_for(Why::Parent, &parent);
    // A parent applies before it waits for health, so that wait of its own is not in the way.
    let edges = |id: &ObjectId| {
        cx.lookup(id);
        cx.ownership().waiting_edges(id, *id != parent)
    };
    fail_on_cycle(ownership::cycle(&cx.resource.id, std::slice::from_ref(&parent), &edges))?;
    Ok(Some(Blocker::new(Reason::DependencyNotReady, brief, message)))
}

fn is_moving(resource: &Resource) -> bool {
    let stuck = !matches!(
        resource.status.reason(),
        Reason::Other | Reason::Succeeded | Reason::Progressing | Reason::PruneWaiting | Reason::RollingOut
    );
    !stuck && !resource.is_suspended(jiff::Timestamp::now())
}

/// Fails if leaving by one of `first` leads back to this resource. Waiting for a child's health is an edge too.
pub fn check_cycle(cx: &Context, first: &[ObjectId]) -> Result<(), Failure> {
    let edges = |id: &ObjectId| {
        cx.lookup(id);
        cx.follow(Topic::Published(id.clone()));
        cx.ownership().readiness_edges(id)
    };
    fail_on_cycle(ownership::cycle(&cx.resource.id, first, &edges))
}

pub fn fail_on_cycle(path: Option<Vec<ObjectId>>) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    let path: Vec<_> = path.iter().map(ObjectId::to_string).collect();
    Err(Failure::permanent(Reason::DependencyCycle, format!("these wait for each other: {}", path.join(" -> "))))
}

/// How a resource's dependencies stood at one moment.
pub struct Standing(Vec<Option<Arc<Resource>>>);

impl Standing {
    pub fn of(cx: &Context) -> Self {
        Self(cx.resource.common.depends_on.iter().map(|id| cx.engine.registry.get(id)).collect())
    }

    pub fn has_moved(&self, cx: &Context) -> bool {
        self.0.iter().zip(Self::of(cx).0).any(|pair| match pair {
            (Some(then), Some(now)) => !then.looks_the_same(&now),
            (then, now) => then.is_some() != now.is_some(),
        })
    }
}

/// `revision` is the one this resource is about to apply, and `is_new` says whether that changes its desired state.
pub fn dependencies(cx: &Context, revision: Option<&str>, is_new: bool) -> Result<Option<Blocker>, Failure> {
    let resource = &cx.resource;
    let wanted = &resource.common.depends_on;
    for (index, id) in wanted.iter().enumerate() {
        named_kind("dependsOn", index, &id.kind)?;
    }
    cx.overreach.clone().map_or(Ok(()), Err)?;
    check_cycle(cx, wanted)?;
    let settled = resource.is_usable() && !is_new && revision.is_none_or(|at| resource.status.revision() == Some(at));
    if settled || cx.is_observing() {
        return Ok(None);
    }
    let source =
        resource.common.source.as_ref().filter(|source| kind_info(&source.kind).is_some_and(KindInfo::is_atomic));
    let mut brief = resource.is_usable() && !is_new;
    let mut reasons = Vec::new();
    for (index, id) in wanted.iter().enumerate() {
        let dependency = cx.lookup(id);
        let invalid = |why| Failure::invalid_spec(format!("spec.dependsOn[{index}].readyExpr {why}"));
        let expression =
            resource.common.ready_exprs[index].as_deref().map(Condition::compile).transpose().map_err(invalid)?;
        let why = match &dependency {
            None => "does not exist".to_owned(),
            Some(other) if other.deleted_at.is_some() => "is being deleted".to_owned(),
            Some(other) if let Some(expression) = &expression => {
                match expression.holds(&[("self", resource.for_expression()), ("dep", other.for_expression())]) {
                    Some(true) => continue,
                    Some(false) => "is not ready by readyExpr".to_owned(),
                    None => "lacks a field that readyExpr reads, or that gives no boolean".to_owned(),
                }
            }
            Some(other) if !other.is_usable() => "is not ready".to_owned(),
            Some(other) => match revision.filter(|_| source.is_some() && other.common.source.as_ref() == source) {
                Some(_) if cx.is_content_with(other, is_new) => continue,
                Some(revision) if other.status.revision() != Some(revision) => format!("has not applied {revision}"),
                _ => continue,
            },
        };
        brief &= dependency.is_some_and(|other| is_moving(&other));
        cx.wait_for(Why::Dependency, id);
        reasons.push(format!("{id} {why}"));
    }
    Ok((!reasons.is_empty()).then(|| Blocker::new(Reason::DependencyNotReady, brief, list(reasons, "; "))))
}
