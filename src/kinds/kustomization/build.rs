//! A Kustomization's desired state at one revision, and what it declares to its neighbours.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use crate::{
    api::{
        KustomizationSpec,
        crd::kind_info,
        names::{GROUP, annotation, reason},
    },
    cluster::{
        Discovery,
        health::Expressions,
        sync::{Desired, DesiredSet, Inventory},
    },
    engine::{Common, Context, Declaration, Failure},
    plan::{ObjectId, group_of, list},
    process::blocking,
    render::{self, Manifest, Problem, Renderer},
    source::Artifact,
};

/// Fields of a child that have no bearing on which objects it claims.
const BESIDE_CLAIMS: [&str; 8] =
    ["approvePlan", "windows", "pruneGuard", "suspend", "interval", "retryInterval", "timeout", "driftDetection"];

pub struct Build {
    /// If the build failed, only what the sound files gave.
    pub set: DesiredSet,
    pub inputs: String,
    pub failure: Option<Failure>,
    pub expressions: Expressions,
    awaits: Vec<ObjectId>,
    skipped: Vec<Problem>,
    unread: Vec<Arc<str>>,
    /// Artifact digest, generation, and whether it was made for observing.
    made_from: (String, i64, bool),
}

fn origin(cx: &Context, artifact: &Artifact) -> (String, i64, bool) {
    (artifact.digest.clone(), cx.resource.generation, cx.is_observing())
}

impl Build {
    pub fn is_of(&self, cx: &Context, artifact: &Artifact) -> bool {
        !self.set.guessed && self.made_from == origin(cx, artifact)
    }

    pub fn lacks_inputs(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.reason == reason::INPUT_NOT_FOUND)
    }

    pub async fn new(
        cx: &Context,
        spec: &KustomizationSpec,
        artifact: &Arc<Artifact>,
        renderer: &mut Renderer,
        previous: Option<Self>,
    ) -> Result<Self, Failure> {
        let (mut moved, tree) = (std::mem::take(renderer), artifact.clone());
        let (path, target, rules) = (spec.path.clone(), spec.target_namespace.clone(), spec.health_check_exprs.clone());
        let (rendered, moved, expressions) =
            blocking(move || (moved.render(&*tree, &path, target.as_deref()), moved, Expressions::compile(&rules)))
                .await;
        *renderer = moved;
        let render::Rendered { manifests, mut problems, skipped, unread } = match rendered {
            Ok(rendered) => rendered,
            Err(error) => return Err(cx.damaged_artifact(&artifact.digest, &error).await),
        };
        if !skipped.is_empty() && previous.is_none_or(|previous| previous.skipped != skipped) {
            cx.notice(reason::FILE_SKIPPED, &format!("skipped {}", list(&skipped, "; ")));
        }

        let (owner, target) = (&cx.resource.id, spec.target_namespace.as_deref());
        let set =
            resolve(&cx.engine.cluster.discovery, owner, target, cx.is_observing(), manifests, &mut problems).await;
        let (expressions, failure) = match expressions {
            Ok(expressions) if problems.is_empty() => (expressions, None),
            Ok(expressions) => (expressions, Some(Failure::permanent(reason::BUILD_FAILED, list(problems, "; ")))),
            Err(message) => (Expressions::default(), Some(Failure::invalid_spec(message))),
        };
        let named = spec.health_checks.iter().filter(|check| group_of(&check.api_version) == GROUP);
        let named = named.map(|check| super::health::subject(cx, spec, check));
        let children = set.objects.iter().map(|desired| desired.id.clone()).filter(|id| spec.wait && id.is_resource());
        let settings = serde_json::to_vec(&(&spec.ignore, spec.force, spec.prune)).unwrap_or_default();
        Ok(Self {
            inputs: cx.engine.key.digest([set.digest.as_slice(), &settings]),
            awaits: named.chain(children).filter(|id| id != owner).collect(),
            made_from: origin(cx, artifact),
            set,
            failure,
            expressions,
            skipped,
            unread,
        })
    }
}

/// The objects that `owner` would apply. Those defined twice are added to `problems`.
pub async fn resolve(
    discovery: &Discovery,
    owner: &ObjectId,
    target_namespace: Option<&str>,
    observing: bool,
    manifests: Vec<Arc<Manifest>>,
    problems: &mut Vec<Problem>,
) -> DesiredSet {
    let manifests = manifests.into_iter().map(|manifest| adjusted(owner, observing, manifest)).collect();
    let set = DesiredSet::resolve(discovery, manifests, owner, target_namespace).await;
    problems.extend(render::duplicates(set.objects.iter().map(|desired| (&desired.id, &*desired.manifest))));
    set
}

/// What moorline changes in the manifest of one of its own resources.
fn adjusted(owner: &ObjectId, observing: bool, manifest: Arc<Manifest>) -> Arc<Manifest> {
    let id = &manifest.id;
    let is_owner =
        id.is(GROUP, &owner.kind) && id.name == owner.name && [&owner.namespace, ""].contains(&&*id.namespace);
    if !(is_owner || id.is_resource() && observing) {
        return manifest;
    }
    manifest.edited(|object| {
        if observing {
            object["metadata"]["annotations"][annotation::OBSERVE_ONLY] = "true".into();
        }
        // For a resource that applies itself, a commit approves nothing.
        if let Some(Value::Object(annotations)) = object["metadata"].get_mut("annotations").filter(|_| is_owner) {
            annotations.remove(annotation::APPROVE);
            annotations.remove(annotation::OVERRIDE_WINDOW);
        }
    })
}

pub fn declare(cx: &Context, build: Option<&Build>, inventory: &Inventory) -> Declaration {
    let nothing = DesiredSet::default();
    let set = build.map_or(&nothing, |build| &build.set);
    let is_child = |id: &&ObjectId| id.is_resource() && **id != cx.resource.id;
    // Without a whole render, whatever is not seen to be unchanged may have changed, and nothing is given up.
    let claims = match build {
        Some(Build { failure: None, .. }) => set.ids.clone(),
        _ => Arc::new(set.ids.iter().chain(inventory.ids()).cloned().collect()),
    };
    let changed: Vec<_> =
        set.objects.iter().filter(|child| is_child(&&child.id) && !inventory.records(child)).collect();
    let removed = inventory.ids().filter(is_child).filter(|id| !set.ids.contains(id));
    let spec = cx.resource.spec::<KustomizationSpec>();
    let goes_unasked =
        spec.is_ok_and(|spec| spec.approve_plan == "auto" && spec.prune_guard && super::teardown_deletes(&spec));
    let stakes = goes_unasked.then(|| inventory.stakes());
    Declaration {
        retired: inventory.ids().filter(|id| !claims.contains(id)).cloned().collect(),
        claims,
        unsettled: changed.iter().map(|child| &child.id).chain(removed).cloned().collect(),
        stirs: changed.iter().filter_map(|child| stirred_source(child, inventory)).collect::<HashSet<_>>(),
        awaits: build.map(|build| build.awaits.clone()).unwrap_or_default(),
        stakes: stakes.into_iter().flatten().filter(|id| **id != cx.resource.id).cloned().collect(),
        unread: build.map(|build| build.unread.clone()).unwrap_or_default(),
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
