//! The parts of the status that only a `Terraform` has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A lock on the state that is in the way.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LockStatus {
    /// Its id, for `moorline unlock`.
    pub pending: String,
}

/// The resources in the state.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Inventory {
    /// The first 1,000.
    #[serde(default)]
    pub entries: Vec<InventoryEntry>,
    /// How many there are.
    pub total: u32,
}

/// One resource in the state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InventoryEntry {
    /// Its name, with its module and its index if it has them.
    #[serde(rename = "n")]
    pub name: String,
    /// Its type.
    #[serde(rename = "t")]
    pub kind: String,
    /// Its ARN if it has one, else its id.
    pub id: String,
}
