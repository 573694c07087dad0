//! The name by which Helm knows a release.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::HelmReleaseSpec;
use crate::api::ObjectId;

const LONGEST_NAME: usize = 53;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Release {
    pub name: String,
    pub namespace: String,
}

impl Release {
    pub fn of(owner: &ObjectId, spec: &HelmReleaseSpec) -> Self {
        Self::named(owner, spec.release_name.as_deref(), spec.target_namespace.as_deref())
    }

    /// As Flux names it.
    pub fn named(owner: &ObjectId, release_name: Option<&str>, target_namespace: Option<&str>) -> Self {
        let mut name = match (release_name, target_namespace) {
            (Some(name), _) => name.to_owned(),
            (None, Some(target)) => format!("{target}-{}", owner.name),
            (None, None) => owner.name.clone(),
        };
        if name.len() > LONGEST_NAME {
            name = format!("{}-{}", &name[..name.floor_char_boundary(40)], hex::encode(&Sha256::digest(&name)[..6]));
        }
        Self { name, namespace: target_namespace.unwrap_or(&owner.namespace).to_owned() }
    }
}
