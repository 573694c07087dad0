//! The step from what one resource has rendered to its translated children. The daemon takes it for each live resource, and
//! the graph of a repository for each that it finds in the files.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::references::{self, may_need_sources, needed_by_flux, provider_named_by};
use super::translate::{concerns, is_kept, mark_as_kept, translate};
use super::{Dialect, Finding, Findings, Remark, Translation, controllers, lockdown, version};
use crate::api::crd::KUSTOMIZATION;
use crate::api::names::{GROUP, HOME_NAMESPACE, ROOT};
use crate::api::{Common, Compatibility, ObjectId};
use crate::cluster::text;
use crate::render::{Manifest, default_namespace};

/// The resource that applies some manifests, as far as they inherit from it.
pub struct Parent {
    id: ObjectId,
    target_namespace: Option<String>,
    compatibility: Option<Compatibility>,
    /// It applies to another cluster, which may well be Flux's.
    pub is_remote: bool,
}

impl Parent {
    pub fn new(id: &ObjectId, common: &Common, target_namespace: Option<&str>) -> Self {
        Self {
            id: id.clone(),
            target_namespace: target_namespace.map(str::to_owned),
            compatibility: common.compatibility,
            is_remote: common.kube_config.is_some(),
        }
    }

    /// For files that no known resource applies.
    pub fn root() -> Self {
        let id = ObjectId::resource(KUSTOMIZATION.kind, HOME_NAMESPACE, ROOT);
        Self { id, target_namespace: None, compatibility: None, is_remote: false }
    }

    /// `id` in the namespace that it gets as a namespaced object of `group`.
    pub fn place(&self, id: &ObjectId, group: &str) -> ObjectId {
        match &self.target_namespace {
            Some(target) => id.in_namespace(target),
            None if id.namespace.is_empty() => id.in_namespace(default_namespace(&self.id, group)),
            None => id.clone(),
        }
    }
}

/// One of the peers' resources, among those that are translated together.
pub struct Member<'a> {
    pub object: &'a Value,
    /// For an Alert, the index of its Provider.
    pub provider: Option<usize>,
    pub is_kept: bool,
}

/// Gives `None` for each that stays Flux's alone: one that is kept, or the Provider of such an Alert.
pub fn translate_together(members: &[Member], compatibility: Compatibility) -> Vec<Option<Translation>> {
    let serving_flux: HashSet<_> = members.iter().filter(|one| one.is_kept).filter_map(|one| one.provider).collect();
    let translated = |(index, member): (usize, &Member)| {
        if member.is_kept || serving_flux.contains(&index) {
            return None;
        }
        let mut translation = translate(member.object, member.provider.map(|index| members[index].object));
        translation.objects.iter_mut().for_each(|own| version::pass_on(compatibility, own));
        Some(translation)
    };
    members.iter().enumerate().map(translated).collect()
}

/// Translates what `parent` has rendered. Flux's own controllers are never managed, in either dialect.
///
/// `automated` are the GitRepositories that image automation elsewhere reads.
pub fn translate_children(
    parent: &Parent,
    dialect: Dialect,
    automated: &BTreeSet<ObjectId>,
    manifests: &mut Vec<Arc<Manifest>>,
) -> Findings {
    let mut findings = Findings::default();
    if parent.is_remote {
        return findings;
    }
    let installed = manifests.iter().find(|one| version::tells(&one.id)).map(|one| version::of(&one.value()));
    let compatibility = installed.or(parent.compatibility).unwrap_or(Compatibility::Flux);
    for manifest in manifests.iter().filter(|_| dialect == Dialect::Flux) {
        findings.notes.extend(notes_on(manifest).into_iter().map(|note| Finding::about(manifest, note)));
    }
    for manifest in manifests.iter_mut().filter(|manifest| controllers::is_part_of_flux(manifest)) {
        *manifest = controllers::stand_in(manifest);
    }
    if dialect == Dialect::Own {
        return findings;
    }
    let mut needed = automated.clone();
    for reader in manifests.iter().filter(|manifest| may_need_sources(&manifest.id)) {
        needed.extend(needed_by_flux(&reader.value(), &parent.place(&reader.id, GROUP).namespace));
    }

    let theirs: Vec<_> = manifests.extract_if(.., |manifest| concerns(&manifest.id)).collect();
    let objects: Vec<_> = theirs.iter().map(|manifest| manifest.value()).collect();
    let ids: Vec<_> = theirs.iter().map(|manifest| parent.place(&manifest.id, GROUP)).collect();
    let mut members = Vec::new();
    for (object, id) in objects.iter().zip(&ids) {
        let provider =
            provider_named_by(object, &id.namespace).and_then(|named| ids.iter().position(|id| *id == named));
        members.push(Member { object, provider, is_kept: is_kept(object) });
    }
    for (index, translation) in translate_together(&members, compatibility).into_iter().enumerate() {
        let manifest = &theirs[index];
        let Some(Translation { objects, gaps, notes }) = translation else {
            manifests.push(manifest.edited(mark_as_kept));
            continue;
        };
        let gaps: Vec<_> = gaps.into_iter().map(|gap| Finding::about(manifest, gap)).collect();
        if gaps.first().is_none_or(Finding::stops_the_rest) {
            let provider = members[index].provider.map(|provider| &*theirs[provider]);
            let named = objects.iter().filter(|own| !text(own, "/metadata/name").is_empty());
            manifests.extend(named.map(|own| manifest.replaced(own, provider)));
        }
        let has_copy = || theirs.iter().zip(&members).any(|(copy, member)| copy.id == manifest.id && member.is_kept);
        if needed.contains(&ids[index]) && !has_copy() {
            manifests.push(manifest.edited(mark_as_kept));
        }
        findings.gaps.extend(gaps);
        findings.notes.extend(notes.into_iter().map(|note| Finding::about(manifest, note)));
    }
    Findings { seen: ids, ..findings }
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
