//! The commits that a plan comes from.

use serde::{Deserialize, Serialize};

use crate::api::Commit;

/// Those since the last applied revision that touch a resource's inputs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Commits {
    /// Newest first.
    pub listed: Vec<Commit>,
    /// There may be earlier ones.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl Commits {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }
}
