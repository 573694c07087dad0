//! Lets the inventory stand in for a render, so that neither a restart nor another app's commit runs kustomize or sops.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Inventory;
use crate::plan::DigestKey;
use crate::render::{Fingerprint, Manifest};

/// Says that a render of these inputs gave these manifests. Both digests are keyed, as both cover secret values.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Seal {
    inputs: String,
    manifests: String,
}

impl Seal {
    pub fn of(key: &DigestKey, inputs: &Fingerprint, manifests: &[Arc<Manifest>]) -> Self {
        let mut sorted = Vec::from_iter(manifests);
        sorted.sort_unstable_by_key(|manifest| manifest.digest);
        let mut hash = Sha256::new();
        for manifest in sorted {
            hash.update(manifest.digest);
            hash.update(serde_json::to_vec(&(manifest.origin(), &manifest.secrets)).unwrap_or_default());
        }
        Self { inputs: key.digest([&inputs.digest[..]]), manifests: key.digest([&hash.finalize()[..]]) }
    }
}

impl Inventory {
    pub fn set_render(&mut self, seal: Option<Seal>) {
        self.unsaved |= self.render != seal;
        self.render = seal;
    }

    /// What a render of these inputs would give, if the inventory has exactly that.
    pub fn recall_render(&self, key: &DigestKey, inputs: &Fingerprint) -> Option<(Vec<Arc<Manifest>>, Seal)> {
        let seal = self.render.as_ref().filter(|seal| seal.inputs == key.digest([&inputs.digest[..]]))?;
        let manifests = Vec::from_iter(self.kept().map(|(_, manifest)| manifest.clone()));
        (Seal::of(key, inputs, &manifests) == *seal).then(|| (manifests, seal.clone()))
    }
}
