//! The desired state at one revision, and what it declares to its neighbours.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Checks, Objects, Rules};
use crate::api::crd::kind_info;
use crate::api::names::{GROUP, annotation};
use crate::api::{ApprovalMode, HealthCheckExpr, ObjectId, group_of};
use crate::cluster::Discovery;
use crate::cluster::health::Expressions;
use crate::engine::{Common, Context, Declaration, Failure, Resource, Retry};
use crate::kinds::objects::sync::{Desired, DesiredSet, Inventory};
use crate::plan::list;
use crate::process::blocking;
use crate::render::{self, Manifest, Problem, RenderError, Rendered, Unread};

/// Fields of a child that have no bearing on which objects it claims.
const BESIDE_CLAIMS: [&str; 8] =
    ["approvePlan", "windows", "pruneGuard", "suspend", "interval", "retryInterval", "timeout", "driftDetection"];

#[derive(Default)]
pub struct Build {
    /// If the build failed, only what the sound files gave.
    pub set: DesiredSet,
    pub inputs: String,
    pub revision: String,
    pub failure: Option<Failure>,
    pub expressions: Expressions,
    awaits: Vec<ObjectId>,
    unread: Vec<Unread>,
}

/// What a build is made of.
pub struct Draft<'a> {
    pub rendered: Rendered,
    pub revision: &'a str,
    pub checks: Checks<'a>,
    pub expressions: &'a [HealthCheckExpr],
    /// What makes it other desired state, beside its objects.
    pub more_inputs: &'a [u8],
}

impl Build {
    pub fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    /// Whether making it again from the same could give anything else.
    pub fn is_conclusive(&self) -> bool {
        !self.set.guessed && self.failure.as_ref().is_none_or(|failure| failure.retry == Retry::Permanent)
    }

    pub async fn new(cx: &Context, Draft { rendered, revision, checks, expressions, more_inputs }: Draft<'_>) -> Self {
        let Rendered { manifests, mut problems, error_kind, mut unread, .. } = rendered;
        let (discovery, owner, rules) = (&cx.cluster.discovery, &cx.resource.id, expressions.to_vec());
        let set =
            resolve(discovery, &cx.resource, checks.target_namespace, cx.is_observing(), manifests, &mut problems)
                .await;
        problems.extend(super::reading::forgotten_flag(cx, &set));
        // Whether these have a namespace may have been guessed, so their claims may miss the objects that are meant.
        let unplaced =
            set.objects.iter().map(|desired| &desired.id).filter(|id| set.guessed && id.namespace.is_empty());
        unread.extend(unplaced.map(|id| Unread::Stem { kind: id.kind.clone(), name: id.name.clone() }));
        let (expressions, failure) = match blocking(move || Expressions::compile(&rules)).await {
            Ok(expressions) if problems.is_empty() => (expressions, None),
            Ok(expressions) => (expressions, Some(RenderError { error_kind, cause: list(problems, "; ") }.into())),
            Err(message) => (Expressions::default(), Some(Failure::invalid_spec(message))),
        };
        let named = checks.named.iter().filter(|check| group_of(&check.api_version) == GROUP);
        let children =
            set.objects.iter().map(|desired| desired.id.clone()).filter(|id| checks.wait && id.is_resource());
        Self {
            inputs: cx.engine.key.digest([set.digest.as_slice(), more_inputs]),
            awaits: named
                .map(|check| checks.subject(cx, check))
                .chain(children)
                .filter(|id| id != owner && cx.cluster.is_home())
                .collect(),
            revision: revision.to_owned(),
            set,
            failure,
            expressions,
            unread,
        }
    }
}

/// The objects that `owner` would apply. Those defined twice are added to `problems`.
pub async fn resolve(
    discovery: &Discovery,
    owner: &Resource,
    target_namespace: Option<&str>,
    observing: bool,
    manifests: Vec<Arc<Manifest>>,
    problems: &mut Vec<Problem>,
) -> DesiredSet {
    let manifests =
        manifests.into_iter().map(|manifest| adjusted(owner, target_namespace, observing, manifest)).collect();
    let set = DesiredSet::resolve(discovery, manifests, &owner.id, target_namespace).await;
    problems.extend(render::duplicates(set.objects.iter().map(|desired| (&desired.id, &*desired.manifest))));
    set
}

/// What moorline changes in the manifest of one of its own resources.
fn adjusted(
    parent: &Resource,
    target_namespace: Option<&str>,
    observing: bool,
    manifest: Arc<Manifest>,
) -> Arc<Manifest> {
    let (id, owner) = (&manifest.id, &parent.id);
    let is_near = [&owner.namespace, ""].contains(&target_namespace.unwrap_or(&id.namespace));
    let account = parent.common.service_account.as_deref().filter(|_| is_near);
    let is_owner =
        id.is(GROUP, &owner.kind) && id.name == owner.name && [&owner.namespace, ""].contains(&&*id.namespace);
    if parent.common.kube_config.is_some() || !(is_owner || id.is_resource() && (observing || account.is_some())) {
        return manifest;
    }
    manifest.edited(|object| {
        if observing {
            object["metadata"]["annotations"][annotation::OBSERVE_ONLY] = "true".into();
        }
        if let (Some(account), Some(Value::Object(spec))) = (account, object.get_mut("spec")) {
            spec.entry("serviceAccountName").or_insert(account.into());
        }
        // For a resource that applies itself, a commit approves nothing.
        if let Some(Value::Object(annotations)) = object["metadata"].get_mut("annotations").filter(|_| is_owner) {
            annotations.remove(annotation::APPROVE);
            annotations.remove(annotation::OVERRIDE_WINDOW);
        }
    })
}

impl Objects {
    /// `rules` are `None` if the spec cannot be read.
    pub fn declare(&self, cx: &Context, rules: Option<Rules>, rendered: bool) -> Declaration {
        let (nothing, build, inventory) =
            (DesiredSet::default(), self.build.as_ref().filter(|_| rendered), &self.inventory);
        let latest = build.map_or(&nothing, |build| &build.set);
        // During a rollback both count: a child must not run ahead of the gate that the latest gives it.
        let sets = || [latest].into_iter().chain(&self.fallback);
        let is_release = rules.as_ref().is_some_and(|rules| rules.is_release);
        let wanted = sets().flat_map(|set| &set.objects).filter(|desired| !(is_release && desired.is_common_ground()));
        let claims = match build {
            Some(Build { failure: None, .. }) if self.fallback.is_none() && !is_release => latest.ids.clone(),
            Some(Build { failure: None, .. }) => Arc::new(wanted.map(|desired| desired.id.clone()).collect()),
            // Without a whole render, whatever is not seen to be unchanged may have changed, and nothing is given up.
            _ => Arc::new(wanted.map(|desired| &desired.id).chain(inventory.ids()).cloned().collect()),
        };
        let retired = inventory.ids().filter(|id| !claims.contains(id)).cloned().collect();
        let wishes: HashSet<_> = self.wishes.intersection(&claims).cloned().collect();
        let claims = if wishes.is_empty() { claims } else { Arc::new(&*claims - &wishes) };
        let is_child = |id: &&ObjectId| cx.cluster.is_home() && id.is_resource() && **id != cx.resource.id;
        let changed: Vec<_> = sets()
            .flat_map(|set| &set.objects)
            .filter(|child| is_child(&&child.id) && !inventory.records(child))
            .collect();
        let removed = inventory.ids().filter(is_child).filter(|id| sets().any(|set| !set.ids.contains(id)));
        let goes_unasked =
            rules.is_some_and(|rules| rules.mode == ApprovalMode::Auto && rules.prune_guard && rules.teardown_deletes);
        let stakes = goes_unasked.then(|| inventory.stakes());
        Declaration {
            retired,
            wishes,
            claims,
            unsettled: changed.iter().map(|child| &child.id).chain(removed).cloned().collect(),
            // What a rollback has given up will not be applied, so no prune need wait for it.
            stirs: (changed.iter().filter(|child| self.fallback.is_none() && !self.wishes.contains(&child.id)))
                .filter_map(|child| {
                    stirred_source(child, inventory).filter(|source| cx.may_read(&child.id.namespace, source))
                })
                .collect::<HashSet<_>>(),
            awaits: build.map(|build| build.awaits.clone()).unwrap_or_default(),
            stakes: stakes.into_iter().flatten().filter(|id| **id != cx.resource.id).cloned().collect(),
            unread: build.map(|build| build.unread.clone()).unwrap_or_default(),
        }
    }
}

/// The source of a child that is new, or whose change may make it claim other objects.
fn stirred_source(child: &Desired, inventory: &Inventory) -> Option<ObjectId> {
    let bearing = |manifest: &Manifest| {
        let mut spec = manifest.value().get_mut("spec").map(Value::take).unwrap_or_default();
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, _| !BESIDE_CLAIMS.contains(&&**name)));
        spec
    };
    kind_info(&child.id.kind).filter(|info| info.applies_objects)?;
    let spec = bearing(&child.manifest);
    let applied = inventory.manifest(&child.id).filter(|_| inventory.is_applied(&child.id));
    Common::read(&child.id, &spec).source.filter(|_| applied.is_none_or(|applied| bearing(applied) != spec))
}
