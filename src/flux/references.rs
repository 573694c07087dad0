//! What the peers' resources name: their sources, and an Alert's Provider.

use serde_json::Value;

use super::notifications::provider_of;
use super::translate::is_kept;
use crate::api::ObjectId;
use crate::api::peers::{GIT_REPOSITORY, IMAGE, PROVIDER, SOURCE};
use crate::cluster::items;

pub const AUTOMATION: &str = "ImageUpdateAutomation";
/// The Flux Operator's group.
pub const OPERATOR: &str = "fluxcd.controlplane.io";
/// The operator makes Flux's resources of it in the cluster, where they are not translated.
pub const RESOURCE_SET: &str = "ResourceSet";

/// The field that names the source of a resource in `namespace`, and that source.
pub fn source_of(object: &Value, namespace: &str) -> Option<(&'static str, ObjectId)> {
    ["spec.sourceRef", "spec.chartRef", "spec.chart.spec.sourceRef"].into_iter().find_map(|field| {
        let source = field.split('.').fold(object, |parent, name| &parent[name]);
        let kind = source["kind"].as_str().unwrap_or(GIT_REPOSITORY.kind);
        let namespace = source["namespace"].as_str().unwrap_or(namespace);
        Some((field, ObjectId::new(SOURCE, kind, namespace, source["name"].as_str()?)))
    })
}

/// If this is an Alert in `namespace`.
pub fn provider_named_by(object: &Value, namespace: &str) -> Option<ObjectId> {
    Some(ObjectId::new(PROVIDER.group, PROVIDER.kind, namespace, provider_of(object)?))
}

/// Whether Flux may go on with objects of this kind, and read a source for them.
pub fn may_need_sources(id: &ObjectId) -> bool {
    id.is(IMAGE, AUTOMATION) || id.is(OPERATOR, RESOURCE_SET) || super::concerns(id)
}

/// The sources that Flux goes on reading for an object in `namespace`. They must be Flux's as well as moorline's.
pub fn needed_by_flux(object: &Value, namespace: &str) -> Vec<ObjectId> {
    let id = ObjectId::of(object);
    let source = |reader: &Value, namespace| source_of(reader, namespace).map(|(_, source)| source);
    if id.is(OPERATOR, RESOURCE_SET) {
        let made = items(&object["spec"]["resources"]);
        return made
            .filter_map(|one| source(one, one["metadata"]["namespace"].as_str().unwrap_or(namespace)))
            .collect();
    }
    let stays = id.is(IMAGE, AUTOMATION) || super::concerns(&id) && is_kept(object);
    Vec::from_iter(source(object, namespace).filter(|_| stays))
}
