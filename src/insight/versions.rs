//! What runs where, and what is on its way.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{message_of, word_for};
use crate::api::Why;
use crate::api::crd::{Role, kind_info};
use crate::cluster::{Store, StoreError};
use crate::engine::Resource;
use crate::kinds::objects::sync::{DesiredSet, Inventory};
use crate::plan::Masker;
use crate::process::blocking;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub resource: String,
    pub state: String,
    pub revision: Option<String>,
    pub chart: Option<String>,
    /// `None` if they could not be read.
    pub images: Option<BTreeSet<String>>,
    pub next: Option<String>,
    pub waits_for: Option<String>,
}

pub fn has_versions(resource: &Resource) -> bool {
    resource.common.source.is_some() && kind_info(&resource.id.kind).is_some_and(|kind| kind.role == Role::Gated)
}

impl Row {
    pub fn new(resource: &Resource, images: Option<BTreeSet<String>>) -> Self {
        let status = &resource.status;
        // What is not healthy runs all the same.
        let is_live = status.waiting_for.iter().any(|wait| wait.why == Why::Health);
        let running =
            status.last_attempted_revision.as_ref().filter(|_| is_live).or(status.last_applied_revision.as_ref());
        // What its own gate or a failure holds comes before what is still to be promoted.
        let tried = status.last_attempted_revision.as_ref().filter(|tried| Some(*tried) != running);
        let (next, waits_for) = match (tried, status.next_version()) {
            (None, Some(next)) if status.revision().is_none() || resource.is_usable() => {
                (Some(&next.revision), Some(&*next.message))
            }
            _ => (tried, (!resource.is_ready()).then(|| message_of(resource))),
        };
        Self {
            resource: resource.id.to_string(),
            state: word_for(resource),
            revision: running.cloned(),
            chart: status.chart.as_ref().map(|chart| format!("{}@{}", chart.name, chart.version)),
            images,
            next: next.cloned(),
            waits_for: waits_for.map(str::to_owned),
        }
    }
}

/// Those of the containers that it has applied.
pub async fn images(store: &Store, resource: &Resource) -> Result<BTreeSet<String>, StoreError> {
    if !kind_info(&resource.id.kind).is_some_and(|kind| kind.applies_objects) {
        return Ok(BTreeSet::new());
    }
    let inventory = Inventory::load(store, &resource.uid).await?;
    let found = blocking(move || {
        let Ok(masker) = Masker::new(DesiredSet::default().secrets(&inventory)) else { return BTreeSet::new() };
        let mut found = Vec::new();
        for desired in inventory.last_applied().objects {
            if desired.manifest.mentions("\"image\"") && !desired.id.is_resource() && !desired.id.is_crd() {
                collect_images(&desired.manifest.value()["spec"], &mut found);
            }
        }
        found.iter().map(|image| masker.scrub(image)).collect()
    });
    Ok(found.await)
}

fn collect_images(value: &Value, found: &mut Vec<String>) {
    found.extend(value["image"].as_str().map(str::to_owned));
    let inner =
        value.as_object().into_iter().flat_map(|map| map.values()).chain(value.as_array().into_iter().flatten());
    inner.for_each(|inner| collect_images(inner, found));
}
