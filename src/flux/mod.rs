//! The resources of Flux, tofu-controller and Hybernate, as moorline's own. All of it is pure, and works on what was rendered
//! or, for `migrate`, on files.

mod controllers;
mod fields;
pub mod lockdown;
mod notifications;
pub mod patches;
mod references;
mod reshape;
mod rules;
pub mod start;
mod translate;
mod translation;
pub mod version;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::notifications::{RENAMED, provider_of};
pub use self::references::{AUTOMATION, may_need_sources, needed_by_flux, source_of};
pub use self::translate::{concerns, is_kept, translate};
pub use self::translation::{Remark, Translation};
use crate::api::names::annotation;
use crate::api::peers::{NOTIFICATION, PROVIDER};
use crate::api::{Compatibility, ObjectId};
use crate::cluster::text;
use crate::render::{Manifest, Problem};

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
        if self.resource.name.is_empty() {
            self.placed(self.remark.to_string())
        } else {
            self.placed(format!("{} is not carried: {}", self.resource, self.remark))
        }
    }

    pub fn as_notice(&self) -> Problem {
        self.placed(format!("{}: {}", self.resource, self.remark.text))
    }

    fn placed(&self, cause: String) -> Problem {
        Problem { file: self.file.clone(), line: Some(self.line).filter(|line| *line > 0), cause }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.text)
    }
}

/// What there is to say about a rendered set.
#[derive(Clone, Default)]
pub struct Findings {
    /// What is not carried.
    pub gaps: Vec<Finding>,
    /// What is done differently.
    pub notes: Vec<Finding>,
    /// All of the peers' resources, each in its namespace.
    pub seen: Vec<ObjectId>,
}

impl Findings {
    pub fn add(&mut self, more: &Self) {
        self.gaps.extend_from_slice(&more.gaps);
        self.notes.extend_from_slice(&more.notes);
    }

    pub fn retain(&mut self, keep: impl Fn(&Finding) -> bool) {
        self.gaps.retain(&keep);
        self.notes.retain(&keep);
    }
}

/// About an object that is not translated, and matters to those that are.
fn notes_on(manifest: &Manifest) -> Vec<Remark> {
    let locks = lockdown::of_manifest(manifest);
    if !locks.is_empty() {
        return locks.iter().map(lockdown::Lock::remark).collect();
    }
    let makes_some =
        manifest.id.is(references::OPERATOR, references::RESOURCE_SET) && manifest.mentions("toolkit.fluxcd.io");
    let text =
        "what the Flux Operator makes of it stays Flux's; commit those resources in its place, or keep Flux running";
    Vec::from_iter(makes_some.then(|| Remark { field: "spec".into(), text: text.into() }))
}

/// With the annotation that keeps it Flux's.
pub fn mark_as_kept(object: &mut Value) {
    object["metadata"]["annotations"][annotation::FLUX] = "keep".into();
}

/// What a translation depends on, beside the manifests.
pub struct Setting<'a> {
    pub dialect: Dialect,
    /// The GitRepositories that image automation elsewhere reads.
    pub automated: &'a BTreeSet<ObjectId>,
    /// That of the resource which applies the manifests.
    pub inherited: Option<Compatibility>,
}

/// Translates a rendered set, in which Flux's own controllers are never managed. `namespace_of` says where a manifest goes.
pub fn adapt(
    manifests: &mut Vec<Arc<Manifest>>,
    setting: &Setting,
    namespace_of: impl Fn(&Manifest) -> String,
) -> Findings {
    let Setting { dialect, automated, inherited } = *setting;
    let installed =
        manifests.iter().find(|manifest| version::tells(&manifest.id)).map(|manifest| version::of(&manifest.value()));
    let compatibility = installed.or(inherited).unwrap_or(Compatibility::Flux);
    let mut findings = Findings::default();
    for manifest in manifests.iter().filter(|_| dialect == Dialect::Flux) {
        findings.notes.extend(notes_on(manifest).into_iter().map(|note| Finding::about(manifest, note)));
    }
    for manifest in manifests.iter_mut().filter(|manifest| controllers::is_part_of_flux(manifest)) {
        *manifest = controllers::stand_in(manifest);
    }
    if dialect == Dialect::Own {
        return findings;
    }
    let readers = manifests.iter().filter(|manifest| may_need_sources(&manifest.id));
    let mut needed = automated.clone();
    needed.extend(readers.flat_map(|manifest| needed_by_flux(&manifest.value(), &namespace_of(manifest))));

    let theirs = manifests.extract_if(.., |manifest| concerns(&manifest.id));
    let theirs: Vec<_> = theirs.map(|manifest| (manifest.value(), manifest)).collect();
    findings.seen.extend(theirs.iter().map(|(_, manifest)| manifest.id.in_namespace(&namespace_of(manifest))));
    let provider_for = |(object, alert): &(Value, Arc<Manifest>)| {
        let id = ObjectId::new(PROVIDER.group, PROVIDER.kind, &namespace_of(alert), provider_of(object)?);
        theirs.iter().find(|(_, other)| other.id.in_namespace(&namespace_of(other)) == id)
    };
    let serving_flux: Vec<_> = theirs.iter().filter(|(object, _)| is_kept(object)).filter_map(provider_for).collect();

    for one @ (object, manifest) in &theirs {
        if is_kept(object) || serving_flux.iter().any(|(_, provider)| Arc::ptr_eq(provider, manifest)) {
            manifests.push(manifest.edited(mark_as_kept));
            continue;
        }
        let provider = provider_for(one);
        let Translation { mut objects, gaps, notes } = translate(object, provider.map(|(provider, _)| provider));
        objects.iter_mut().for_each(|own| version::pass_on(compatibility, own));
        let gaps: Vec<_> = gaps.into_iter().map(|gap| Finding::about(manifest, gap)).collect();
        if gaps.first().is_none_or(Finding::stops_the_rest) {
            let named = objects.into_iter().filter(|own| !text(own, "/metadata/name").is_empty());
            manifests.extend(named.map(|own| manifest.replaced(&own, provider.map(|(_, provider)| &**provider))));
        }
        let placed = manifest.id.in_namespace(&namespace_of(manifest));
        let has_copy = || theirs.iter().any(|(other, copy)| copy.id == manifest.id && is_kept(other));
        manifests.extend((needed.contains(&placed) && !has_copy()).then(|| manifest.edited(mark_as_kept)));
        findings.gaps.extend(gaps);
        findings.notes.extend(notes.into_iter().map(|note| Finding::about(manifest, note)));
    }
    findings
}
