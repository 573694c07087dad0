//! A module's state: what it says, and how it is kept in the cluster.

mod facts;
mod lock;
mod server;
mod store;

pub use facts::Facts;
pub use lock::Lock;
use serde::{Deserialize, Serialize};
pub use server::Server;
pub use store::StateStore;

use crate::api::{ObjectId, TerraformSpec};

/// Which state, in the resource's namespace. The names are those of tofu's `kubernetes` backend.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Place {
    workspace: String,
    suffix: String,
}

impl Place {
    pub fn of(spec: &TerraformSpec, owner: &ObjectId) -> Self {
        let suffix = spec.backend_config.as_ref().and_then(|config| config.secret_suffix.as_ref());
        Self { workspace: spec.workspace.clone(), suffix: suffix.unwrap_or(&owner.name).clone() }
    }

    pub fn secret(&self) -> String {
        format!("tfstate-{}-{}", self.workspace, self.suffix)
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.secret())
    }

    pub(super) fn is_valid(&self) -> bool {
        self.workspace.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
    }
}
