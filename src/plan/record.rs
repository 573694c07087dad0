//! A plan as it is stored while it waits or is being applied.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Change, Commits, DigestKey, Guard, Pledge};

/// `plan-` and 12 random hexadecimal digits. Being random, an id never comes back.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct PlanId(String);

impl PlanId {
    pub fn random() -> Self {
        Self(format!("plan-{}", hex::encode(rand::random::<[u8; 6]>())))
    }

    /// Whether it has the form of one.
    pub fn is_one(text: &str) -> bool {
        text.strip_prefix("plan-").is_some_and(|digits| digits.len() == 12 && hex::decode(digits).is_ok())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Sync,
    Teardown,
    /// A difference that is shown and can never be approved.
    Report,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub id: PlanId,
    pub purpose: Purpose,
    /// Keyed digest of the resource's UID, the purpose and the unmasked changes.
    pub digest: String,
    /// The cluster that it is for, unless that is the daemon's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub place: String,
    /// Keyed digest of the desired state that the plan was made from.
    pub inputs: String,
    /// It was approved and may be partly applied; `changes` is then what was last known to remain.
    pub started: bool,
    pub changes: Vec<Change>,
    /// Where reviews count: the [`Change::seal`] of each change, to compare with what a pull request has shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seals: Vec<String>,
    /// Once it is started: keyed digests of the names and values of the [`Pledge`]s that were approved.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pledges: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tofu: Option<Arc<TofuPlan>>,
    /// The revision that it was first made at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[serde(default, skip_serializing_if = "Commits::is_empty")]
    pub commits: Commits,
}

/// A module's plan as tofu itself shows it, masked.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct TofuPlan {
    /// It costs a run of tofu, so a plan that cannot wait has none.
    pub text: Option<String>,
    pub json: String,
}

impl TofuPlan {
    pub fn raw_json(&self) -> Option<&RawValue> {
        serde_json::from_str(&self.json).ok()
    }
}

impl Pledge {
    fn sealed(&self, key: &DigestKey) -> (String, String) {
        let seal = |bytes: &[u8]| key.digest([bytes])[..24].to_owned();
        (seal(self.name.as_bytes()), seal(&self.digest))
    }
}

impl Plan {
    pub fn new(id: PlanId, purpose: Purpose, digest: String, inputs: &str, changes: &[&Change]) -> Self {
        let changes = changes.iter().copied().cloned().collect();
        let (place, inputs) = (String::new(), inputs.to_owned());
        Self {
            id,
            purpose,
            digest,
            place,
            inputs,
            started: false,
            changes,
            seals: Vec::new(),
            pledges: BTreeMap::new(),
            tofu: None,
            revision: None,
            commits: Commits::default(),
        }
    }

    /// The same plan once it is approved, and `remaining` is left of it.
    pub fn begun(&self, key: &DigestKey, inputs: &str, remaining: &[&Change]) -> Self {
        let mut pledges = self.pledges.clone();
        pledges.extend(remaining.iter().flat_map(|change| &change.pledges).map(|pledge| pledge.sealed(key)));
        let changes = remaining.iter().copied().cloned().collect();
        Self { started: true, inputs: inputs.to_owned(), changes, seals: Vec::new(), pledges, ..self.clone() }
    }

    pub fn digest_of(key: &DigestKey, uid: &str, purpose: Purpose, changes: &[&Change]) -> String {
        let mut digests: Vec<&[u8]> = changes.iter().map(|change| change.digest.as_slice()).collect();
        digests.sort_unstable();
        let purpose: &[u8] = match purpose {
            Purpose::Sync => b"sync",
            Purpose::Teardown => b"teardown",
            Purpose::Report => b"report",
        };
        key.digest([uid.as_bytes(), purpose].into_iter().chain(digests))
    }

    /// Whether it may still be the plan for these inputs.
    pub fn is_about(&self, inputs: &str) -> bool {
        self.inputs == inputs || !self.started && self.inputs.split('/').next() == inputs.split('/').next()
    }

    /// Whether the approval of this started plan extends to `remaining`.
    pub fn covers_retry(&self, key: &DigestKey, purpose: Purpose, inputs: &str, remaining: &[&Change]) -> bool {
        if !self.started || self.purpose != purpose || self.inputs != inputs {
            return false;
        }
        let approved: HashMap<_, _> = self.changes.iter().map(|change| (&change.object, change)).collect();
        // A change that has turned into drift was made, and the object has been edited since.
        let covers = |was: &Change, now: &Change| {
            was.action == now.action && (was.drift || !now.drift) && now.guard != Some(Guard::StateInDoubt)
        };
        let holds = |pledge: &Pledge| {
            let (name, value) = pledge.sealed(key);
            self.pledges.get(&name).map_or(!pledge.is_required, |approved| *approved == value)
        };
        let is_covered = |now: &Change| approved.get(&now.object).is_some_and(|was| covers(was, now));
        remaining.iter().all(|now| is_covered(now) && now.pledges.iter().all(holds))
    }
}
