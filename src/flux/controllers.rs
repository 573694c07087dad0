//! Flux itself. Applied, it would come back as drift after it was uninstalled.

use std::sync::Arc;

use serde_json::json;

use crate::api::names::annotation;
use crate::api::peers::FLUX_SYSTEM;
use crate::cluster::{items, marked, text};
use crate::render::Manifest;

/// What an installation consists of. Dashboards, monitors and Secrets have the same label, and are the user's.
const KINDS: [&str; 11] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "Deployment",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "Service",
    "ServiceAccount",
];
const CONTROLLERS: [&str; 7] = [
    "helm-controller",
    "image-automation-controller",
    "image-reflector-controller",
    "kustomize-controller",
    "notification-controller",
    "source-controller",
    "source-watcher",
];

pub fn is_part_of_flux(manifest: &Manifest) -> bool {
    let id = &manifest.id;
    let is_instance = id.is(super::references::OPERATOR, "FluxInstance");
    if !(is_instance || KINDS.contains(&&*id.kind) && manifest.mentions("flux")) {
        return false;
    }
    let object = manifest.value();
    let runs_a_controller = items(&object["spec"]["template"]["spec"]["containers"])
        .any(|container| CONTROLLERS.iter().any(|name| text(container, "/image").contains(&format!("fluxcd/{name}"))));
    let is_it = is_instance
        || runs_a_controller
        || object["metadata"]["labels"]["app.kubernetes.io/part-of"] == "flux"
        || id.is_crd() && id.name.ends_with(".toolkit.fluxcd.io")
        || id.kind == "Deployment" && id.namespace == FLUX_SYSTEM && CONTROLLERS.contains(&&*id.name);
    is_it && !marked(&object, annotation::FLUX, "keep")
}

/// What stands in the set for a part of Flux. Left out, an object that was applied before would be pruned.
pub fn stand_in(manifest: &Manifest) -> Arc<Manifest> {
    let id = &manifest.id;
    let marks = if id.is_namespace() {
        // moorline's resources live in it too.
        json!({annotation::SSA: "IfNotPresent", annotation::PRUNE: "disabled"})
    } else {
        json!({annotation::RECONCILE: "disabled"})
    };
    manifest.edited(|object| {
        let metadata = json!({"name": id.name, "namespace": id.namespace, "annotations": marks});
        *object = json!({"apiVersion": manifest.api_version, "kind": id.kind, "metadata": metadata});
    })
}
