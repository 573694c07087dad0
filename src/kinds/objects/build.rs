//! The desired state at one revision.

use std::sync::Arc;

use serde_json::Value;

use super::Checks;
use crate::api::crd::HELM_RELEASE;
use crate::api::names::{GROUP, annotation};
use crate::api::{HealthCheckExpr, ObjectId, group_of};
use crate::cluster::Discovery;
use crate::cluster::health::Expressions;
use crate::engine::{Context, Failure, Resource, Retry};
use crate::kinds::objects::sync::{DesiredSet, Seal};
use crate::ownership::Unrendered;
use crate::plan::{DigestKey, list, secret_places};
use crate::process::blocking;
use crate::render::{self, Manifest, Problem, RenderError, Rendered};

#[derive(Default)]
pub struct Build {
    /// If the build failed, only what the sound files gave.
    pub set: DesiredSet,
    pub inputs: String,
    more_inputs: Vec<u8>,
    pub revision: String,
    pub failure: Option<Failure>,
    pub expressions: Expressions,
    /// Of the render that it was made from, if that may be recalled.
    pub seal: Option<Seal>,
    /// The resources whose health it waits for.
    pub(super) awaits: Vec<ObjectId>,
    pub(super) unrendered: Unrendered,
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
        Self { failure: Some(failure), unrendered: Unrendered::Anything, ..Self::default() }
    }

    pub(super) fn of(set: DesiredSet) -> Self {
        Self { set, ..Self::default() }
    }

    /// For a build that was made without something that it needs, and so may have the wrong objects.
    pub fn fail(&mut self, failure: Failure) {
        (self.failure, self.unrendered) = (Some(failure), Unrendered::Anything);
    }

    pub(super) fn digest_with(&mut self, key: &DigestKey) {
        self.inputs = key.digest([self.set.digest.as_slice(), &self.more_inputs]);
    }

    /// Whether making it again from the same could give anything else.
    pub fn is_conclusive(&self) -> bool {
        !self.set.guessed && self.failure.as_ref().is_none_or(|failure| failure.retry == Retry::Permanent)
    }

    pub async fn new(cx: &Context, Draft { rendered, revision, checks, expressions, more_inputs }: Draft<'_>) -> Self {
        let mut unread = rendered.unread_texts();
        let Rendered { manifests, mut problems, error_kind, .. } = rendered;
        let (discovery, owner, rules) = (&cx.cluster.discovery, &cx.resource.id, expressions.to_vec());
        let set =
            resolve(discovery, &cx.resource, checks.target_namespace, cx.is_observing(), manifests, &mut problems)
                .await;
        problems.extend(super::reading::forgotten_flag(cx, &set));
        // Whether these have a namespace may have been guessed, so their claims may miss the objects that are meant.
        let unplaced =
            set.objects.iter().map(|desired| &desired.id).filter(|id| set.guessed && id.namespace.is_empty());
        if let Some(texts) = &mut unread {
            texts.extend(unplaced.map(|id| Arc::from(format!("{} {}", id.kind, id.name))));
        }
        let (expressions, failure) = match blocking(move || Expressions::compile(&rules)).await {
            Ok(expressions) if problems.is_empty() => (expressions, None),
            Ok(expressions) => (expressions, Some(RenderError { error_kind, cause: list(problems, "; ") }.into())),
            Err(message) => (Expressions::default(), Some(Failure::invalid_spec(message))),
        };
        let named = checks.named.iter().filter(|check| group_of(&check.api_version) == GROUP);
        let children =
            set.objects.iter().map(|desired| desired.id.clone()).filter(|id| checks.wait && id.is_resource());
        Self {
            inputs: cx.key().digest([set.digest.as_slice(), more_inputs]),
            more_inputs: more_inputs.to_vec(),
            awaits: named
                .map(|check| checks.subject(cx, check))
                .chain(children)
                .filter(|id| id != owner && cx.cluster.is_home())
                .collect(),
            revision: revision.to_owned(),
            set,
            failure,
            expressions,
            seal: None,
            unrendered: match unread {
                None => Unrendered::Anything,
                Some(texts) if texts.is_empty() => Unrendered::Nothing,
                Some(texts) => Unrendered::Files(texts),
            },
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
    let inherited = owner.secrets();
    let manifests = manifests.into_iter().map(|manifest| with_secret_places(manifest.with_secrets(&inherited)));
    let manifests = manifests.map(|manifest| adjusted(owner, target_namespace, observing, manifest)).collect();
    let set = DesiredSet::resolve(discovery, manifests, &owner.id, target_namespace).await;
    if owner.id.kind == HELM_RELEASE.kind {
        return set.without_repeats();
    }
    problems.extend(render::duplicates(set.objects.iter().map(|desired| (&desired.id, &*desired.manifest))));
    set
}

/// The objects of a render that is not to be applied. Fails unless it is whole.
pub async fn set_of(
    cx: &Context,
    target_namespace: Option<&str>,
    Rendered { manifests, problems, error_kind, .. }: Rendered,
) -> Result<DesiredSet, Failure> {
    if !problems.is_empty() {
        return Err(RenderError { error_kind, cause: list(problems, "; ") }.into());
    }
    Ok(resolve(&cx.cluster.discovery, &cx.resource, target_namespace, cx.is_observing(), manifests, &mut Vec::new())
        .await)
}

/// Tells a child which parts of its spec are secret.
fn with_secret_places(manifest: Arc<Manifest>) -> Arc<Manifest> {
    if !manifest.id.is_resource() || manifest.secrets.is_empty() {
        return manifest;
    }
    manifest.edited(|object| {
        if let Some(places) = secret_places::write(&object["spec"], &manifest.secrets) {
            object["metadata"]["annotations"][annotation::SECRETS_AT] = places.into();
        }
    })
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
