//! `flux-system`, the source and the Kustomization that a Flux cluster starts from.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Remark;
use super::translate::translate;
use crate::api::crd::KUSTOMIZATION;
use crate::api::peers::FLUX_SYSTEM;
use crate::api::{ApprovalMode, ObjectId};
use crate::cluster::text;
use crate::render::Manifest;

/// moorline's resource of this kind that is named so.
pub fn flux_system(kind: &str) -> ObjectId {
    ObjectId::resource(kind, FLUX_SYSTEM, FLUX_SYSTEM)
}

/// The spec for the counterpart of a live resource. That one is suspended to make way for it.
pub fn imported(live: &Value) -> Result<Value, Vec<Remark>> {
    let mut bare = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "spec": live["spec"]});
    super::reshape::take(&mut bare["spec"], "suspend");
    let mut translation = translate(&bare, None);
    let spec = translation.objects.pop().map(|mut own| own["spec"].take());
    spec.filter(|_| translation.gaps.is_empty()).ok_or(translation.gaps)
}

fn is_same_path(one: &Value, other: &Value) -> bool {
    let parts = |spec| text(spec, "/path").split('/').filter(|part| !["", "."].contains(part));
    parts(one).eq(parts(other))
}

/// A bootstrapped directory holds a Kustomization that applies that very directory, with its own keys and patches. Where `root`
/// applies the directory too, the two divide it: `root` has that Kustomization, its source and their Namespace.
///
/// Takes `root`'s share out of `manifests` and returns it, with `root`'s gate on the Kustomization unless that has its own.
pub fn roots_share(manifests: &mut Vec<Arc<Manifest>>, root: &Value) -> Option<Vec<Arc<Manifest>>> {
    let id = flux_system(KUSTOMIZATION.kind);
    let spec = manifests.iter().find(|manifest| manifest.id == id)?.value()["spec"].take();
    if !is_same_path(&spec, root) || !spec["kubeConfig"].is_null() {
        return None;
    }
    let source = &spec["sourceRef"];
    let source = ObjectId::resource(
        text(source, "/kind"),
        source["namespace"].as_str().unwrap_or(FLUX_SYSTEM),
        text(source, "/name"),
    );
    let is_roots = |one: &ObjectId| [&id, &source].contains(&one) || one.is_namespace() && one.name == FLUX_SYSTEM;
    let gate = [
        ("approvePlan", json!(ApprovalMode::of(KUSTOMIZATION.kind, root).to_string())),
        ("windows", root["windows"].clone()),
        ("approval", root["approval"].clone()),
    ];
    let gated = |manifest: Arc<Manifest>| {
        if manifest.id != id {
            return manifest;
        }
        manifest.edited(|object| {
            for (field, value) in &gate {
                if spec[field].is_null() && !value.is_null() {
                    object["spec"][field] = value.clone();
                }
            }
        })
    };
    Some(manifests.extract_if(.., |manifest| is_roots(&manifest.id)).map(gated).collect())
}
