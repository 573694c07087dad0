//! One planned write to one object.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::inventory::{Entry, Standing};
use super::request::Request;
use super::{Desired, Pin, payload};
use crate::api::ObjectId;
use crate::plan::{Action, Difference};
use serde_json::value::RawValue;

/// The object that a write was planned against.
pub struct Live {
    pub uid: String,
    pub version: String,
    pub owner: Option<ObjectId>,
    /// Another resource has applied it, and there is no record of which values were secret.
    pub may_hold_secrets: bool,
    pub flux_owners: Vec<ObjectId>,
    pub observe_only: bool,
    /// Who last wrote a field that the write takes back, and when.
    pub edit: Option<String>,
    pub secrets: Vec<Vec<u8>>,
    /// The differences that the write itself makes, without what admission adds to them. Stored plans have a digest of this.
    pub effect: Box<RawValue>,
}

/// How far the server has checked a write.
#[derive(Clone, PartialEq)]
pub enum Validation {
    Done,
    /// It needs an earlier change of the same plan.
    Later,
    /// The webhook of this name does not answer. The same plan may mend it, so the write is made last.
    Intercepted(String),
}

pub struct Write {
    pub action: Action,
    pub live: Option<Live>,
    /// For an update. Anything else sends the manifest.
    pub request: Option<Request>,
    pub differences: Vec<Difference>,
    /// The managers whose fields it takes over, and removes unless Git declares them.
    pub predecessors: Vec<String>,
    pub warnings: Vec<String>,
    pub loosens_gate: bool,
    /// The data that it destroys.
    pub loses: Option<String>,
    /// For a moorline resource that exists, the `serviceAccountName` that it will have, which may not be the manifest's.
    pub account: Option<String>,
    /// For a resource that has only observed so far, the `approvePlan` that it will act under.
    pub ends_observing: Option<String>,
    pub validation: Validation,
    /// A replacement whose old object is deleted, and not yet gone.
    pub awaits_removal: bool,
    pub pin: Option<Pin>,
}

impl Write {
    pub(super) fn create(object: &Value, entry: Option<&Entry>, validation: Validation) -> Self {
        // The second half of a replacement is still that replacement, and its approval covers it.
        let replacing = entry.is_some_and(|entry| entry.standing == Standing::Replacing);
        Self {
            action: if replacing { Action::Replace } else { Action::Create },
            live: None,
            request: None,
            differences: payload::as_new(object),
            predecessors: Vec::new(),
            warnings: Vec::new(),
            loosens_gate: false,
            loses: None,
            account: None,
            ends_observing: None,
            validation,
            awaits_removal: false,
            pin: None,
        }
    }

    pub fn is_validated(&self) -> bool {
        self.validation == Validation::Done
    }

    /// The same for as long as the write would do the same. A dry run's UIDs and addresses play no part.
    pub fn digest(&self, desired: &Desired) -> [u8; 32] {
        let exact = self.action == Action::Update && self.is_validated();
        let manifest = (!exact).then_some(desired.manifest.digest);
        let replaced = self.live.as_ref().filter(|_| self.action == Action::Replace).map(|live| &live.uid);
        let effect = self.live.as_ref().map(|live| &live.effect);
        let parts = (&desired.id, self.action, manifest, replaced, effect);
        Sha256::digest(serde_json::to_vec(&parts).unwrap_or_default()).into()
    }
}
