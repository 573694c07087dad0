//! What the model is told about a resource: the facts of its spec, and the claims that it publishes after rendering.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{GatePolicy, ObjectId, WaitingFor};
use crate::cluster::{HOME, UNKNOWN};

/// What the API server says of a resource. Every daemon knows this of every resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: ObjectId,
    pub uid: String,
    pub generation: i64,
    pub shard: Option<String>,
    /// Who its labels say applied it.
    pub parent: Option<ObjectId>,
    pub source: Option<ObjectId>,
    pub depends_on: Vec<ObjectId>,
    pub gate: GatePolicy,
    /// The Secret with its Terraform state.
    pub state: Option<String>,
    pub applies_objects: bool,
    /// A source, Receiver or Notifier. Its parent deletes it after the other children, whose teardown may need it.
    pub is_support: bool,
    /// Its objects go to another cluster.
    pub is_remote: bool,
    /// It reads no source, so only its parent changes what it makes.
    pub has_only_spec: bool,
    /// The silence of a resource that is not trusted holds up fewer deletes.
    pub trust: Trust,
    /// It acts as an account, whoever vouches for it.
    pub has_account: bool,
    pub is_ready: bool,
    pub is_deleted: bool,
    /// Without its finalizer, it cannot have applied anything.
    pub has_finalizer: bool,
    pub waiting_for: Vec<WaitingFor>,
    /// For a source: the digest of its artifact.
    pub artifact: Option<String>,
    /// For a source: those that it is made of.
    pub upstreams: Vec<ObjectId>,
    /// For a source: resources in other namespaces may be allowed to read it.
    pub is_shared: bool,
    /// For a source: all its readers get the same revision, so that one change can move an object between them.
    pub is_atomic: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    /// The operator trusts all in its namespace.
    Given,
    /// Only if its parent vouches for the spec with this digest.
    IfVouched(String),
    None,
}

/// What a resource has and wants, as of its last attempt to render.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claims {
    /// The objects in its render. If that failed, also all that it has.
    pub wants: Arc<HashSet<ObjectId>>,
    /// Those in its render that its account is not known to be allowed to write. They block no one else's write.
    pub wishes: HashSet<ObjectId>,
    /// Those that it will want once a later version has come to it. They block no one else's write either.
    pub foreseen: HashSet<ObjectId>,
    /// That version will come by itself, unlike after a rollback. So its own prunes mind it too.
    pub is_catching_up: bool,
    /// The children that are new at a later version or in a later wave, or may then want other objects.
    pub later: Vec<LaterChild>,
    /// Those that it has and no longer wants.
    pub retired: HashSet<ObjectId>,
    pub unrendered: Unrendered,
    /// Its present spec has not been applied in full since another was applied.
    pub is_new_spec: bool,
    /// The children that its prune will delete.
    pub drops: HashSet<ObjectId>,
    /// The children that its teardown would delete.
    pub takes_along: HashSet<ObjectId>,
    /// The objects with data that its teardown would delete.
    pub data: Vec<ObjectId>,
    /// Its teardown would wait for a person, or its owner has turned the guard off.
    pub needs_no_guard: bool,
    /// The children to which it has, or may have, an unapplied change.
    pub unsettled: HashSet<ObjectId>,
    /// Those of them that may want other objects after that change.
    pub pending: Vec<PendingChild>,
    /// The children that get the daemon's rights through it, each with the digest of the spec that it has applied.
    pub vouchers: BTreeSet<(ObjectId, String)>,
    /// The resources whose health it waits for.
    pub awaits: Vec<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PendingChild {
    pub id: ObjectId,
    pub source: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct LaterChild {
    pub id: ObjectId,
    /// The only one that its objects go into, if there is such.
    pub namespace: Option<String>,
}

impl LaterChild {
    pub(super) fn may_want(&self, object: &ObjectId) -> bool {
        object.namespace.is_empty() || self.namespace.as_ref().is_none_or(|namespace| *namespace == object.namespace)
    }
}

/// What a resource may want beyond what it has rendered.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Unrendered {
    #[default]
    Nothing,
    /// Whatever these texts name. They are plain manifests that could not be read.
    Files(Vec<Arc<str>>),
    Anything,
}

impl Unrendered {
    /// Whether one of the files has all these words.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        let Self::Files(texts) = self else { return false };
        texts.iter().any(|text| words.iter().all(|word| has_word(text, word)))
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_alphanumeric() || c == '-';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_inner) && !text[at + word.len()..].starts_with(is_inner))
}

/// Claims, with what they were made from.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Published {
    pub uid: String,
    pub generation: i64,
    pub basis: Basis,
    /// The cluster that the objects are in.
    pub place: Arc<str>,
    pub claims: Claims,
}

impl Published {
    pub(super) fn may_be_at(&self, place: &str) -> bool {
        &*self.place == place || &*self.place == UNKNOWN && place != HOME
    }
}

/// What a resource got from its source.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    /// With its digest.
    Artifact(String),
    NoArtifact,
    /// The source does not admit it.
    Denied,
}
