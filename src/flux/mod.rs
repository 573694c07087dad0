//! The resources of Flux, tofu-controller and Hybernate, as moorline's own. All of it is pure, and works on what was rendered
//! or, for `migrate`, on files.

mod controllers;
mod notifications;
pub mod patches;
mod reshape;
mod rules;
pub mod start;
mod translate;

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde_json::Value;

pub use self::{
    notifications::{RENAMED, provider_of},
    translate::{Remark, Translation, concerns, is_kept, translate},
};
use crate::{
    api::{
        names::annotation,
        peers::{GIT_REPOSITORY, IMAGE, NOTIFICATION, PROVIDER},
    },
    cluster::text,
    plan::ObjectId,
    render::{Manifest, Problem},
};

pub const AUTOMATION: &str = "ImageUpdateAutomation";

/// How the peers' resources are read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// As any other object.
    #[default]
    Own,
    /// As moorline's own.
    Flux,
}

impl Dialect {
    pub fn of(flux: Option<bool>) -> Self {
        if flux == Some(true) { Self::Flux } else { Self::Own }
    }
}

/// A remark on a resource, with where that is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    pub resource: ObjectId,
    pub remark: Remark,
}

impl Finding {
    pub fn about(manifest: &Manifest, remark: Remark) -> Self {
        let (file, line) = manifest.origin();
        Self { file: file.to_string(), line, resource: manifest.id.clone(), remark }
    }

    /// Nothing is deployed wrongly for want of a notification or a webhook.
    pub fn stops_the_rest(&self) -> bool {
        self.resource.group != NOTIFICATION
    }

    pub fn as_problem(&self) -> Problem {
        let cause = format!("{} is not carried: {}", self.resource, self.remark);
        Problem { file: self.file.clone(), line: Some(self.line).filter(|line| *line > 0), cause }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.text)
    }
}

/// The GitRepository that an ImageUpdateAutomation in `namespace` pushes to.
pub fn automated_source(automation: &Value, namespace: &str) -> Option<ObjectId> {
    let source = &automation["spec"]["sourceRef"];
    let namespace = source["namespace"].as_str().unwrap_or(namespace);
    Some(ObjectId::new(GIT_REPOSITORY.group, GIT_REPOSITORY.kind, namespace, source["name"].as_str()?))
}

/// With the annotation that keeps it Flux's.
pub fn mark_as_kept(object: &mut Value) {
    object["metadata"]["annotations"][annotation::FLUX] = "keep".into();
}

/// Translates a rendered set, in which Flux's own controllers are never managed. `namespace_of` says where a manifest goes, and
/// `automated` are the GitRepositories that image automation elsewhere reads. Returns what is not carried.
pub fn adapt(
    manifests: &mut Vec<Arc<Manifest>>,
    dialect: Dialect,
    namespace_of: impl Fn(&Manifest) -> String,
    automated: &BTreeSet<ObjectId>,
) -> Vec<Finding> {
    for manifest in manifests.iter_mut().filter(|manifest| controllers::is_part_of_flux(manifest)) {
        *manifest = controllers::stand_in(manifest);
    }
    if dialect == Dialect::Own {
        return Vec::new();
    }
    let automations = manifests.iter().filter(|manifest| manifest.id.is(IMAGE, AUTOMATION));
    let mut automated = automated.clone();
    automated.extend(automations.filter_map(|manifest| automated_source(&manifest.value(), &namespace_of(manifest))));

    let theirs = manifests.extract_if(.., |manifest| concerns(&manifest.id));
    let theirs: Vec<_> = theirs.map(|manifest| (manifest.value(), manifest)).collect();
    let provider_for = |(object, alert): &(Value, Arc<Manifest>)| {
        let id = ObjectId::new(PROVIDER.group, PROVIDER.kind, &namespace_of(alert), provider_of(object)?);
        theirs.iter().find(|(_, other)| other.id.in_namespace(&namespace_of(other)) == id)
    };
    let serving_flux: Vec<_> = theirs.iter().filter(|(object, _)| is_kept(object)).filter_map(provider_for).collect();

    let mut findings = Vec::new();
    for one @ (object, manifest) in &theirs {
        if is_kept(object) || serving_flux.iter().any(|(_, provider)| Arc::ptr_eq(provider, manifest)) {
            manifests.push(manifest.edited(mark_as_kept));
            continue;
        }
        let provider = provider_for(one);
        let Translation { objects, gaps, .. } = translate(object, provider.map(|(provider, _)| provider));
        let gaps: Vec<_> = gaps.into_iter().map(|gap| Finding::about(manifest, gap)).collect();
        if gaps.first().is_none_or(Finding::stops_the_rest) {
            let named = objects.into_iter().filter(|own| !text(own, "/metadata/name").is_empty());
            manifests.extend(named.map(|own| manifest.replaced(&own, provider.map(|(_, provider)| &**provider))));
        }
        let placed = manifest.id.in_namespace(&namespace_of(manifest));
        let has_copy = || theirs.iter().any(|(other, copy)| copy.id == manifest.id && is_kept(other));
        manifests.extend((automated.contains(&placed) && !has_copy()).then(|| manifest.edited(mark_as_kept)));
        findings.extend(gaps);
    }
    findings
}
