//! Keeps a chart's random values from a pull request to its merge, so that both have the same plan.
//!
//! The release is rendered anew all the same. Only what is random in that is taken from the render that was shown, and only
//! if that was of the very same chart and values.

use crate::api::ObjectId;
use crate::cluster::{Catalog, Store, StoreError};
use crate::plan::DigestKey;
use crate::render::helm::{Chart, Render};

/// A render, with the name of the document to store it as.
pub struct ShownRender {
    pub document: String,
    pub render: Render,
}

/// `inputs` is the digest of the values and of the chart's identity, which may be no more than its version.
pub fn document(key: &DigestKey, release: &ObjectId, inputs: &str, chart: &Chart, is_upgrade: bool) -> String {
    let parts = [&release.to_string(), inputs, &chart.digest(), &is_upgrade.to_string()];
    format!("shown-{}", &key.digest(parts.map(str::as_bytes))[..24])
}

pub async fn load(catalog: &Catalog, store: &Store, document: &str) -> Result<Option<Render>, StoreError> {
    let Some(owner) = catalog.owner_of(document) else { return Ok(None) };
    Ok(store.load(document, &owner).await?.1)
}
