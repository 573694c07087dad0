//! The renders that a rollback can go back to. They are stored in the inventory, as their difference from it, and so cost no
//! write of their own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Desired;
use crate::api::ObjectId;
use crate::render::Manifest;

#[derive(Deserialize, Serialize)]
pub struct Past<S> {
    /// The last render that was healthy, and the one before it.
    pub healthy: Option<S>,
    pub before: Option<S>,
    #[serde(rename = "retreat")]
    pub rollback: Option<ActiveRollback>,
    /// The last request for a rollback that was acted on.
    pub request: Option<String>,
}

pub struct HealthyRender {
    pub inputs: String,
    pub revision: String,
    pub objects: Vec<Desired>,
}

/// `healthy` stands in for the latest render.
#[derive(Clone, Deserialize, Serialize)]
pub struct ActiveRollback {
    /// The inputs that were given up. It ends when they change.
    pub from: String,
    pub why: String,
    /// Nothing stands in, and the objects go.
    pub uninstalls: bool,
}

impl<S> Default for Past<S> {
    fn default() -> Self {
        Self { healthy: None, before: None, rollback: None, request: None }
    }
}

impl<S> Past<S> {
    pub(super) fn map<T>(&self, convert: impl Fn(&S) -> T) -> Past<T> {
        let [healthy, before] = [&self.healthy, &self.before].map(|render| render.as_ref().map(&convert));
        Past { healthy, before, rollback: self.rollback.clone(), request: self.request.clone() }
    }
}

/// A manifest as it is stored outside an inventory's entries.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    id: ObjectId,
    api_version: String,
    manifest: Arc<RawValue>,
    secrets: Vec<String>,
    place: (Arc<str>, usize),
}

impl Kept {
    pub fn of(Desired { id, manifest }: &Desired) -> Self {
        Self {
            id: id.clone(),
            api_version: manifest.api_version.clone(),
            manifest: manifest.json.clone(),
            secrets: manifest.secrets.clone(),
            place: manifest.origin(),
        }
    }

    pub fn desired(&self) -> Desired {
        let Self { id, api_version, manifest, secrets, place } = self.clone();
        Desired { manifest: Arc::new(Manifest::stored(id.clone(), api_version, manifest, secrets).at(place)), id }
    }
}

impl Past<HealthyRender> {
    /// Enough to tell two apart.
    pub fn outline(&self) -> [Option<&str>; 3] {
        let [healthy, before] =
            [&self.healthy, &self.before].map(|render| render.as_ref().map(|render| &*render.inputs));
        [healthy, before, self.rollback.as_ref().map(|rollback| &*rollback.from)]
    }
}
