//! A release's name, and what Helm has rendered for it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::documents::{documents, is_in_crds};
use crate::api::{ChartStatus, HelmReleaseSpec, ObjectId};

const LONGEST_NAME: usize = 53;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Release {
    pub name: String,
    pub namespace: String,
}

impl Release {
    /// Named as Flux names it.
    pub fn of(owner: &ObjectId, spec: &HelmReleaseSpec) -> Self {
        let joined = spec
            .target_namespace
            .as_ref()
            .map_or_else(|| owner.name.clone(), |target| format!("{target}-{}", owner.name));
        let name = match spec.release_name.clone().unwrap_or(joined) {
            name if name.len() <= LONGEST_NAME => name,
            name => format!("{}-{}", &name[..name.floor_char_boundary(40)], hex::encode(&Sha256::digest(&name)[..6])),
        };
        Self { name, namespace: spec.target_namespace.clone().unwrap_or_else(|| owner.namespace.clone()) }
    }
}

/// What Helm rendered. Templates may be random or read the cluster, so this is stored.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Render {
    pub chart: ChartStatus,
    pub is_upgrade: bool,
    /// `.Release.Revision`. Format 1 has none.
    #[serde(default = "first_revision")]
    pub revision: u64,
    pub(super) text: String,
    /// Those that are in the text.
    pub(super) secrets: Vec<String>,
}

pub(super) const fn first_revision() -> u64 {
    1
}

impl Render {
    /// The CRDs from `crds/`.
    pub fn definitions(&self) -> Vec<Value> {
        let all = documents(&self.text).unwrap_or_default().into_iter();
        all.filter(|(path, _)| is_in_crds(path)).map(|(_, object)| object).collect()
    }

    /// Has what is secret in `other` masked in this one too.
    pub fn with_secrets_of(mut self, other: Self) -> Self {
        self.secrets.extend(other.secrets);
        self
    }

    /// Without namespaces.
    pub fn ids(&self) -> HashSet<ObjectId> {
        documents(&self.text)
            .unwrap_or_default()
            .iter()
            .map(|(_, object)| ObjectId::of(object).in_namespace(""))
            .collect()
    }
}
