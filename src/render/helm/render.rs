//! What Helm has rendered for a release.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::documents::Printed;
use crate::api::{ChartStatus, ObjectId};

/// What Helm rendered. Templates may be random or read the cluster, so this is stored.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Render {
    pub chart: ChartStatus,
    pub is_upgrade: bool,
    /// `.Release.Revision`. Format 1 has none.
    #[serde(default = "first_revision")]
    pub revision: u64,
    pub(super) text: Printed,
    /// Those that are in the text.
    pub(super) secrets: Vec<String>,
}

pub(super) const fn first_revision() -> u64 {
    1
}

impl Render {
    /// The CRDs from `crds/`.
    pub fn definitions(&self) -> Vec<Value> {
        self.text.documents().unwrap_or_default().in_crds().map(|(_, object)| object).collect()
    }

    /// Has what is secret in `other` masked in this one too.
    pub fn with_secrets_of(mut self, other: Self) -> Self {
        self.secrets.extend(other.secrets);
        self
    }

    /// Without namespaces.
    pub fn ids(&self) -> HashSet<ObjectId> {
        let documents = self.text.documents().unwrap_or_default();
        documents.all().map(|(_, object)| ObjectId::of(&object).in_namespace("")).collect()
    }
}
