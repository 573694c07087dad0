//! One change to one object.

use std::fmt;
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::api::names::{annotation, label};
use crate::api::{Approval, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Delete,
    Replace,
    /// It leaves a module's state, and goes on existing.
    Forget,
    Update,
    Create,
    /// It enters a module's state as it is.
    Import,
    /// It gets another address in a module's state.
    Move,
    /// A data source that can only be read during the apply.
    Read,
    /// A chart's hook, or a provider's action.
    Run,
}

impl Action {
    pub fn destroys(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Delete => "delete",
            Self::Replace => "replace",
            Self::Update => "update",
            Self::Create => "create",
            Self::Run => "run",
            Self::Forget => "forget",
            Self::Import => "import",
            Self::Move => "move",
            Self::Read => "read",
        })
    }
}

/// Why `pruneGuard` holds a change back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    MassPrune,
    HoldsData,
    LoosensGate,
    /// It belongs with another change that is held.
    Related,
    /// A module's state may not hold all that exists.
    StateInDoubt,
    /// The resource has applied before, and its records of that are gone.
    RecordsMissing,
    /// It comes with taking objects over from Flux, which should change nothing.
    DiffersFromFlux,
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MassPrune => "prunes all or most objects",
            Self::HoldsData => "takes its data or contents with it",
            Self::LoosensGate => "loosens a gate",
            Self::Related => "goes with a guarded change",
            Self::RecordsMissing => "is planned without the records of what was applied before",
            Self::DiffersFromFlux => "differs from what Flux has left",
            Self::StateInDoubt => "rests on a state that may be behind",
        })
    }
}

/// A change as people may see it: every value in it is already masked.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Change {
    pub object: ObjectId,
    pub action: Action,
    /// It undoes an edit to the live object; the desired state is as it was applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drift: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Shared by its copies, since a new CRD's are megabytes.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub fields: Arc<[FieldChange]>,
    /// What the API server or tofu has to say about it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// It is imported, and changed as well.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imports: bool,
    /// For an object that is created: the one that it was until now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renames: Option<Box<Rename>>,
    /// For a hook that has run for the last release too: how it differs from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since_last_run: Option<Vec<FieldChange>>,
    /// For a RoleBinding or ClusterRoleBinding that is updated: the role that it gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The approval rule of the resource that the object is taken from. The plan must pass that too.
    #[serde(skip)]
    pub rule: Option<Arc<Approval>>,
    /// The file of its manifest.
    #[serde(skip)]
    pub file: Option<Arc<str>>,
    #[serde(skip)]
    pub pledges: Vec<Pledge>,
    /// SHA-256 of the unmasked change. It would let a reader guess secret values, so it is never stored or shown.
    #[serde(skip)]
    pub digest: [u8; 32],
    #[serde(skip)]
    pub timing: Timing,
}

/// An object that the same plan deletes, and how the new one differs from it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Rename {
    pub from: ObjectId,
    pub fields: Vec<FieldChange>,
}

/// A value that a change rests on. An approval covers a retry only while that is the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Pledge {
    pub name: String,
    /// SHA-256 of the unmasked value.
    pub digest: [u8; 32],
    /// A retry that has it is covered only if the approved plan had it too.
    pub is_required: bool,
}

/// Whether a change can be made as soon as it is allowed. Only deletes ever wait for other resources.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Timing {
    #[default]
    Now,
    /// Something else must go first.
    Later,
    /// It may not be needed at all, so no one is asked to approve it yet.
    InDoubt,
}

impl Change {
    pub fn new(object: ObjectId, action: Action, digest: [u8; 32]) -> Self {
        Self {
            object,
            action,
            drift: false,
            guard: None,
            note: None,
            fields: Arc::default(),
            warnings: Vec::new(),
            imports: false,
            renames: None,
            since_last_run: None,
            role: None,
            rule: None,
            file: None,
            pledges: Vec::new(),
            digest,
            timing: Timing::Now,
        }
    }

    /// Stands for its digest where that is to be stored.
    pub fn seal(&self, key: &DigestKey) -> String {
        key.digest([b"change".as_slice(), &self.digest])[..32].to_owned()
    }

    /// Whether it is to a workload or to RBAC. Those get room first where there is little.
    pub fn is_weighty(&self) -> bool {
        ["apps", "batch", "rbac.authorization.k8s.io"].contains(&self.object.group.as_str())
    }

    /// As much as its headline needs.
    pub fn without_values(&self) -> Self {
        let named = self.fields.iter().filter(|_| !matches!(self.action, Action::Create | Action::Run));
        let fields = named.map(|field| FieldChange { path: field.path.clone(), before: None, after: None }).collect();
        Self { note: None, warnings: Vec::new(), ..self.with_fields(fields) }
    }

    /// For people to read.
    pub fn with_fields(&self, fields: Vec<FieldChange>) -> Self {
        let (object, note, warnings) = (self.object.clone(), self.note.clone(), self.warnings.clone());
        Self {
            object,
            note,
            fields: fields.into(),
            warnings,
            renames: None,
            since_last_run: None,
            role: None,
            rule: None,
            file: None,
            pledges: Vec::new(),
            ..*self
        }
    }

    /// Without the marks that moorline puts on an object for itself.
    pub fn shown_fields(&self) -> impl Iterator<Item = &FieldChange> {
        let own = [label::OWNER_KIND, label::OWNER_NAMESPACE, label::OWNER_NAME, annotation::SECRETS_AT];
        self.fields.iter().filter(move |field| {
            let key =
                ["metadata.labels[\"", "metadata.annotations[\""].iter().find_map(|map| field.path.strip_prefix(map));
            !key.and_then(|key| key.strip_suffix("\"]")).is_some_and(|key| own.contains(&key))
        })
    }
}

/// The address under which all changes to a module's outputs stand.
pub const OUTPUTS: &str = "outputs";

/// In place of a new value that tofu cannot tell yet.
pub const UNKNOWN: &str = "(known after apply)";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct FieldChange {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<serde_json::Value>,
}

/// The cluster's secret key for digests that are stored.
#[derive(Clone)]
pub struct DigestKey(Hmac<Sha256>);

impl DigestKey {
    pub fn new(key: &[u8; 64]) -> Self {
        Self(Hmac::new(key.into()))
    }

    /// Names the key without giving it away.
    pub fn fingerprint(&self) -> String {
        self.digest([b"fingerprint".as_slice()])[..16].to_owned()
    }

    pub fn digest<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        hex::encode(mac.finalize().into_bytes())
    }
}
