//! A plan for a set of objects, and what came of applying it.

use super::contents::Contents;
use super::order::{self, Stage};
use super::write::Write;
use super::{Cause, Desired, Error, Fault};
use crate::api::ObjectId;
use crate::cluster::is_spared;
use crate::ownership::{Candidate, Doubt};
use crate::plan::{Action, Change, FieldChange, Masker, Timing, list, plural};
use serde_json::json;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// Apply the set, and prune what is not in it.
    Sync,
    /// Only undo drift from the set.
    Repair,
    Teardown,
}

pub(super) enum Step {
    Write(Desired, Box<Write>),
    Delete(Box<Removal>),
}

#[derive(Default)]
pub struct Work {
    pub changes: Vec<Change>,
    /// One for each change.
    pub(super) steps: Vec<Step>,
    /// The resources that must render before some wanted objects can be planned.
    pub undecided: BTreeSet<ObjectId>,
    pub waits: Waits,
    /// Objects that `reconcile: disabled` keeps from being what Git says.
    pub diverged: Vec<ObjectId>,
    /// Those among `kept` that were to be deleted.
    pub shelters: Vec<Shelter>,
    /// Objects that could not be planned because their API is down. They fail the apply once the rest is done.
    pub(super) unavailable: Vec<Fault>,
    /// Wanted objects that are going away, and can be created once they are gone.
    pub(super) lingering: Vec<ObjectId>,
    /// Retired objects that are going away.
    pub(super) terminating: Vec<ObjectId>,
    /// Retired objects that stay in the cluster.
    pub(super) kept: Vec<ObjectId>,
    pub(super) masker: Masker,
    /// It looks for no deletes, so it says nothing about those that are held.
    pub(super) is_repair: bool,
    /// Objects have left the set, whether or not their deletes could be planned yet.
    pub(super) retires: bool,
}

impl Work {
    /// Fails if any object could not be planned.
    pub fn into_changes(self) -> Result<Vec<Change>, Error> {
        if self.unavailable.is_empty() { Ok(self.changes) } else { Err(Error::Planning(self.unavailable)) }
    }

    /// Whether it writes an object that is live with this owner's labels, and that a teardown would not have left.
    pub fn meets_objects_of(&self, owner: &ObjectId) -> bool {
        self.steps.iter().any(|step| match step {
            // A resource that applies itself may have been created from an export of itself.
            Step::Write(desired, write) => {
                let Desired { id, manifest } = desired;
                id != owner
                    && write.live.as_ref().is_some_and(|live| live.owner.as_ref() == Some(owner))
                    && !(id.is_namespace() || id.is_crd() || is_spared(&manifest.value()))
            }
            Step::Delete(_) => false,
        })
    }

    /// The moorline resources that it changes, each with the account that it will then act as.
    pub fn changed_children(&self) -> impl Iterator<Item = (&Desired, Option<String>)> {
        self.steps.iter().filter_map(|step| match step {
            Step::Write(desired, write) if desired.id.is_resource() && write.live.is_some() => {
                Some((desired, write.account.clone()))
            }
            _ => None,
        })
    }

    /// Whether the change is to a Namespace or CRD that is never deleted, and that a chart's hooks may need.
    pub fn is_groundwork(&self, index: usize) -> bool {
        matches!(&self.steps[index], Step::Write(desired, _)
            if order::stage(&desired.id) == Stage::Definitions && desired.manifest.mentions(r#""moorline.dev/prune":"disabled""#))
    }

    /// Whether the change only makes, updates or removes a resource that exists to observe.
    pub fn is_scaffolding(&self, index: usize) -> bool {
        self.changes[index].object.is_resource()
            && match &self.steps[index] {
                Step::Write(_, write) => write.live.as_ref().map_or(write.is_validated(), |live| live.observe_only),
                Step::Delete(removal) => removal.observe_only,
            }
    }
}

pub(super) type Failures = Vec<(ObjectId, Option<String>, Cause)>;

pub struct Removal {
    pub candidate: Candidate,
    pub observe_only: bool,
    pub flux_owners: Vec<ObjectId>,
    /// The data that goes with it, if its kind does not say.
    pub(super) loses: Option<String>,
    pub(super) timing: Timing,
    pub(super) contents: Contents,
    pub(super) path: String,
    pub(super) uid: String,
}

impl Removal {
    pub fn id(&self) -> &ObjectId {
        &self.candidate.id
    }

    pub fn change(&self) -> Change {
        let Contents { objects, unlisted, .. } = &self.contents;
        let mut hashed = vec![json!(self.id()), json!(Action::Delete), json!(self.uid)];
        hashed.extend(self.loses.iter().map(|loses| json!(loses)));
        hashed.extend(objects.iter().map(|id| json!(id)));
        let mut notes = Vec::from_iter(self.loses.clone());
        if !objects.is_empty() {
            notes.push(format!("{} would go with it", plural(objects.len(), "other object")));
        }
        if !unlisted.is_empty() {
            notes.push(format!("it may hold more of: {}", list(unlisted, ", ")));
        }
        let field =
            |id: &ObjectId| FieldChange { path: "contents".into(), before: Some(id.to_string().into()), after: None };
        Change {
            note: (!notes.is_empty()).then(|| notes.join("; ")),
            fields: objects.iter().map(field).collect(),
            timing: self.timing,
            ..Change::new(self.id().clone(), Action::Delete, Sha256::digest(json!(hashed).to_string()).into())
        }
    }
}

/// What other resources must do before all retired objects are dealt with.
#[derive(Clone, Default)]
pub struct Waits {
    pub doubts: BTreeSet<Doubt>,
    /// Each resource that must first empty a Namespace or CRD, with that object.
    pub occupants: BTreeMap<ObjectId, ObjectId>,
    /// Those that are to take an object over.
    pub heirs: BTreeSet<ObjectId>,
}

impl Waits {
    pub fn hold_up_deletes(&self) -> bool {
        !self.doubts.is_empty() || !self.occupants.is_empty()
    }
}

/// A retired object that is left in place, since deleting it would delete another.
pub struct Shelter {
    pub id: ObjectId,
    pub of: ObjectId,
}

#[derive(Debug, PartialEq)]
pub enum Applied {
    Done,
    /// These objects were deleted, and are still there.
    Deleting(Vec<ObjectId>),
    /// These wanted objects are going away, and can be created once they are gone.
    Lingering(Vec<ObjectId>),
    /// What was written bears on the rest, which is to be planned again. The text says why.
    Partly(&'static str),
    /// This object is not as it was when the plan was made, and was left alone.
    Outdated(ObjectId),
}

/// What an apply did, however it ended.
pub struct Effects<'a> {
    /// The objects that were written, or whose deletion the server accepted.
    pub made: &'a mut HashSet<ObjectId>,
    /// The retired objects that stay have left the inventory.
    pub has_let_go: bool,
}
