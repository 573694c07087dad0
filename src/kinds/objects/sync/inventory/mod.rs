//! The record of what a resource has applied. Nothing else authorises a delete.

mod seal;
mod stored;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::seal::Seal;
use super::{Desired, DesiredSet, HealthyRender, Past};
use crate::api::{Commit, ObjectId};
use crate::cluster::{Slot, UNKNOWN};
use crate::render::Manifest;
use crate::source::git::Authorship;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Standing {
    /// About to be created or adopted. It may or may not have been.
    Intended,
    Applied,
    /// Ours, but an annotation keeps its manifest from being applied.
    Skipped,
    /// About to be deleted and created again.
    Replacing,
    /// No longer in the source.
    Retired,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub standing: Standing,
    pub manifest: Arc<Manifest>,
    pub uid: Option<String>,
    /// Of the live object, when it was last found equal to `manifest`.
    pub fingerprint: Option<u64>,
    /// It arrived while deletes were outstanding. The prune guard leaves it out of its count, or the creates that go
    /// ahead would make a mass prune look small.
    pub newcomer: bool,
    /// Its delete was held as part of a mass prune, and stays held however few of that are left.
    pub held: bool,
    /// It was there before, so a rollback does not delete it.
    pub adopted: bool,
    /// At which its manifest last changed.
    pub revision: Arc<str>,
    /// One of which changed it then.
    pub commits: Vec<Arc<Commit>>,
}

impl Entry {
    pub fn records(&self, desired: &Desired) -> bool {
        self.manifest.digest == desired.manifest.digest
            && matches!(self.standing, Standing::Applied | Standing::Skipped)
    }
}

/// Boxed, since a map has room for eleven from the start, and most apps have fewer objects.
type Entries = BTreeMap<ObjectId, Box<Entry>>;

pub struct Inventory {
    pub(super) entries: Entries,
    /// Keyed digest of the desired state that was last applied in full.
    inputs: String,
    /// Digest of the spec that was last applied in full, deletes included.
    spec: String,
    /// Of the render that was last applied in full.
    render: Option<Seal>,
    /// What, besides the manifests, the fingerprints were verified under.
    settings: String,
    /// Something has changed that is worth a write. A new fingerprint is not: losing it costs only a dry run.
    pub(super) unsaved: bool,
    past: Past<HealthyRender>,
    /// The cluster that the objects are in.
    place: String,
    /// The revision that is being applied.
    pub revision: Arc<str>,
    pub authorship: Arc<Authorship>,
    /// Common ground that was found to exist, and is someone else's.
    pub(super) others: HashSet<ObjectId>,
    slot: Slot,
    /// A hash of each entry in the stored document, without its amendment. Empty unless it can be amended.
    base: Vec<u64>,
}

impl Inventory {
    /// In another cluster nothing has been applied. The entries stay, since it may be the same one by another address.
    pub fn move_to(&mut self, place: &str) {
        if place != self.place && place != UNKNOWN {
            place.clone_into(&mut self.place);
            self.inputs.clear();
            for entry in self.entries.values_mut().filter(|entry| entry.standing != Standing::Retired) {
                (entry.standing, entry.uid, entry.fingerprint) = (Standing::Intended, None, None);
            }
        }
    }

    /// Whether it has ever written or read the object.
    pub fn has_had(&self, id: &ObjectId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.uid.is_some())
    }

    /// Whether nothing was ever applied.
    pub fn is_blank(&self) -> bool {
        self.entries.is_empty() && self.inputs.is_empty()
    }

    pub fn into_past(self) -> Past<HealthyRender> {
        self.past
    }

    pub fn inputs(&self) -> &str {
        &self.inputs
    }

    pub fn set_inputs(&mut self, inputs: &str) {
        self.unsaved |= self.inputs != inputs;
        inputs.clone_into(&mut self.inputs);
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    pub fn spec(&self) -> &str {
        &self.spec
    }

    pub fn set_spec(&mut self, digest: String) {
        self.unsaved |= self.spec != digest;
        self.spec = digest;
    }

    pub fn past(&self) -> &Past<HealthyRender> {
        &self.past
    }

    pub fn edit_past(&mut self) -> &mut Past<HealthyRender> {
        self.unsaved = true;
        &mut self.past
    }

    /// The objects that it took over, as they were applied.
    pub fn adopted(&self) -> impl Iterator<Item = Desired> {
        let adopted = self.entries.iter().filter(|(_, entry)| entry.adopted && entry.standing == Standing::Applied);
        adopted.map(|(id, entry)| Desired { id: id.clone(), manifest: entry.manifest.clone() })
    }

    pub fn is_adopted(&self, id: &ObjectId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.adopted)
    }

    /// All that it has not dropped, as it was last written or was about to be.
    pub fn kept(&self) -> impl Iterator<Item = (&ObjectId, &Arc<Manifest>)> {
        let kept = self.entries.iter().filter(|(_, entry)| entry.standing != Standing::Retired);
        kept.map(|(id, entry)| (id, &entry.manifest))
    }

    /// Other settings may find a difference where the old ones found none.
    pub(super) fn verify_under(&mut self, settings: &str) {
        if self.settings != settings {
            settings.clone_into(&mut self.settings);
            self.entries.values_mut().for_each(|entry| entry.fingerprint = None);
        }
    }

    pub(super) fn entry(&self, id: &ObjectId) -> Option<&Entry> {
        self.entries.get(id).map(Box::as_ref)
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.entries.keys()
    }

    pub fn manifest(&self, id: &ObjectId) -> Option<&Manifest> {
        self.entries.get(id).map(|entry| &*entry.manifest)
    }

    /// The revision at which the object's manifest last changed.
    pub fn revision_of(&self, id: &ObjectId) -> Option<&str> {
        self.entries.get(id).map(|entry| &*entry.revision).filter(|revision| !revision.is_empty())
    }

    /// The commits, one of which last changed the object's manifest.
    pub fn commits_of(&self, id: &ObjectId) -> &[Arc<Commit>] {
        self.entries.get(id).map_or(&[], |entry| &entry.commits)
    }

    /// The files that its manifests came from.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.entries.values().map(|entry| entry.manifest.file())
    }

    /// Whether there is nothing left to apply of this manifest.
    pub fn records(&self, desired: &Desired) -> bool {
        self.entries.get(&desired.id).is_some_and(|entry| entry.records(desired))
    }

    pub fn is_applied(&self, id: &ObjectId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.standing == Standing::Applied)
    }

    pub fn is_retired(&self, id: &ObjectId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.standing == Standing::Retired)
    }

    pub fn last_applied(&self) -> DesiredSet {
        let applied = self.entries.iter().filter(|(_, entry)| entry.standing == Standing::Applied);
        DesiredSet::new(
            applied.map(|(id, entry)| Desired { id: id.clone(), manifest: entry.manifest.clone() }).collect(),
        )
    }

    /// Notes how things stand with an object that is already in the inventory.
    pub(super) fn update(&mut self, desired: &Desired, standing: Standing, live: Option<(&str, u64)>) {
        let Some(entry) = self.entries.get_mut(&desired.id) else { return };
        let uid = live.map(|(uid, _)| uid.to_owned()).or_else(|| entry.uid.clone());
        self.unsaved |=
            entry.standing != standing || entry.uid != uid || entry.manifest.digest != desired.manifest.digest;
        let fingerprint = live.map(|(_, fingerprint)| fingerprint);
        let is_same = entry.manifest.digest == desired.manifest.digest && entry.standing != Standing::Intended;
        if !is_same {
            (entry.revision, entry.commits) = (self.revision.clone(), self.authorship.of_file(desired.manifest.file()));
        }
        (entry.standing, entry.manifest, entry.held) = (standing, desired.manifest.clone(), false);
        (entry.uid, entry.fingerprint) = (uid, fingerprint);
    }

    pub(super) fn intend(&mut self, desired: &Desired, newcomer: bool, adopted: bool) {
        if !self.entries.contains_key(&desired.id) {
            let manifest = desired.manifest.clone();
            let entry = Entry {
                standing: Standing::Intended,
                manifest,
                uid: None,
                fingerprint: None,
                newcomer,
                held: false,
                adopted,
                revision: self.revision.clone(),
                commits: Vec::new(),
            };
            self.entries.insert(desired.id.clone(), entry.into());
            self.unsaved = true;
        }
    }

    /// Takes in an object that another tool has applied, to be pruned.
    pub(super) fn inherit(&mut self, manifest: Manifest, uid: &str) {
        let desired = Desired { id: manifest.id.clone(), manifest: Arc::new(manifest) };
        self.intend(&desired, false, false);
        if let Some(entry) = self.entries.get_mut(&desired.id) {
            (entry.standing, entry.uid) = (Standing::Retired, Some(uid.to_owned()));
        }
    }

    /// Someone else has applied the objects since, so each is to be compared again.
    pub fn distrust(&mut self) {
        for entry in self.entries.values_mut().filter(|entry| entry.standing == Standing::Applied) {
            (entry.standing, entry.fingerprint, self.unsaved) = (Standing::Intended, None, true);
        }
    }

    pub(super) fn set_standing(&mut self, id: &ObjectId, standing: Standing) {
        if let Some(entry) = self.entries.get_mut(id) {
            self.unsaved |= std::mem::replace(&mut entry.standing, standing) != standing;
        }
    }

    pub(super) fn forget(&mut self, id: &ObjectId) {
        self.unsaved |= self.entries.remove(id).is_some();
    }

    pub(super) fn keep_guarded(&mut self, id: &ObjectId) {
        if let Some(entry) = self.entries.get_mut(id) {
            self.unsaved |= !std::mem::replace(&mut entry.held, true);
        }
    }

    pub(super) fn settle_newcomers(&mut self) {
        for entry in self.entries.values_mut() {
            self.unsaved |= std::mem::take(&mut entry.newcomer);
        }
    }
}
