//! What a resource waits for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ObjectId;

/// An object or a resource that must change before this resource can go on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WaitingFor {
    /// What is expected of it.
    pub why: Why,
    /// Its API group. Empty for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// What a resource expects of what it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub enum Why {
    /// The source must have an artifact.
    Source,
    /// The parent must apply its change to this resource.
    Parent,
    /// The dependency must be ready.
    Dependency,
    /// A version must pass its soak there, or that ResourceSet must give this resource its turn.
    Promotion,
    /// It must render, and so say whether it gives up an object that this resource wants.
    Takeover,
    /// It must be gone, so that it can be created again.
    Recreate,
    /// It must be healthy.
    Health,
    /// It must say whether it wants an object that this resource would delete.
    Prune,
    /// It must remove what it has in a Namespace or CRD that this resource deletes.
    Contents,
    /// It was deleted, and must be gone.
    Deletion,
    /// It must take over an object that this resource has dropped.
    HandOver,
    /// It depends on this resource, and must be gone before the teardown.
    Dependent,
}

impl WaitingFor {
    pub(crate) fn new(why: Why, id: &ObjectId) -> Self {
        let (group, kind) = (id.group.clone(), id.kind.clone());
        Self { why, group, kind, namespace: id.namespace.clone(), name: id.name.clone() }
    }

    pub(crate) fn id(&self) -> ObjectId {
        ObjectId::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}
