//! How an inventory is stored: whole, or if it is large as a document and an amendment with the entries that have changed.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Entries, Entry, Inventory, Seal, Standing};
use crate::api::{Commit, ObjectId};
use crate::cluster::{Store, StoreError};
use crate::kinds::objects::sync::{Desired, HealthyRender, Kept, Past};
use crate::process::blocking;
use crate::render::Manifest;

#[derive(Default, Deserialize, Serialize)]
struct Stored {
    inputs: String,
    #[serde(default)]
    spec: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    render: Option<Seal>,
    settings: String,
    objects: Vec<StoredEntry>,
    past: Past<Delta>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    place: String,
    /// In an amendment: the positions of the document's entries that are gone, or are among its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    superseded: Vec<usize>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredEntry {
    id: ObjectId,
    api_version: String,
    standing: Standing,
    uid: Option<String>,
    fingerprint: Option<u64>,
    newcomer: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    held: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    adopted: bool,
    revision: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    commits: Vec<Arc<Commit>>,
    /// File and line.
    place: (Arc<str>, usize),
    manifest: Arc<RawValue>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
}

impl StoredEntry {
    fn of(id: &ObjectId, entry: &Entry) -> Self {
        Self {
            id: id.clone(),
            api_version: entry.manifest.api_version.clone(),
            standing: entry.standing,
            uid: entry.uid.clone(),
            fingerprint: entry.fingerprint,
            newcomer: entry.newcomer,
            held: entry.held,
            adopted: entry.adopted,
            revision: entry.revision.clone(),
            commits: entry.commits.clone(),
            place: entry.manifest.origin(),
            manifest: entry.manifest.json.clone(),
            secrets: entry.manifest.secrets.clone(),
        }
    }

    fn restore(self) -> (ObjectId, Box<Entry>) {
        let Self { id, standing, uid, fingerprint, newcomer, held, adopted, revision, commits, .. } = self;
        let manifest = Manifest::stored(id.clone(), self.api_version, self.manifest, self.secrets);
        let manifest = Arc::new(manifest.at(self.place));
        (id, Entry { standing, manifest, uid, fingerprint, newcomer, held, adopted, revision, commits }.into())
    }
}

#[derive(Deserialize, Serialize)]
/// An earlier render, as its difference from the entries.
struct Delta {
    inputs: String,
    revision: String,
    /// The entries that it does not have, or has otherwise.
    without: Vec<ObjectId>,
    with: Vec<Kept>,
}

impl Delta {
    fn between(snapshot: &HealthyRender, entries: &Entries) -> Self {
        let is_recorded = |desired: &&Desired| {
            entries.get(&desired.id).is_some_and(|entry| entry.manifest.digest == desired.manifest.digest)
        };
        let (same, other): (Vec<_>, Vec<_>) = snapshot.objects.iter().partition(is_recorded);
        let same: HashSet<_> = same.into_iter().map(|desired| &desired.id).collect();
        Self {
            inputs: snapshot.inputs.clone(),
            revision: snapshot.revision.clone(),
            without: entries.keys().filter(|id| !same.contains(id)).cloned().collect(),
            with: other.into_iter().map(Kept::of).collect(),
        }
    }

    fn snapshot(&self, entries: &Entries) -> HealthyRender {
        let without: HashSet<_> = self.without.iter().collect();
        let same = entries.iter().filter(|(id, _)| !without.contains(id));
        let same = same.map(|(id, entry)| Desired { id: id.clone(), manifest: entry.manifest.clone() });
        let objects = same.chain(self.with.iter().map(Kept::desired)).collect();
        HealthyRender { inputs: self.inputs.clone(), revision: self.revision.clone(), objects }
    }
}

/// Of all that is stored of an entry.
fn hash(id: &ObjectId, entry: &Entry) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let Entry { standing, manifest, uid, fingerprint, newcomer, held, adopted, revision, commits } = entry;
    let commits = Vec::from_iter(commits.iter().map(|commit| &commit.id));
    let manifest = (&manifest.digest, &manifest.api_version, &manifest.secrets, manifest.origin());
    KEY.hash_one((id, standing, manifest, uid, fingerprint, newcomer, held, adopted, revision, commits))
}

/// Returns the entries, and the hashes of the document's own.
fn merge(document: Vec<StoredEntry>, superseded: &[usize], amended: Vec<StoredEntry>) -> (Entries, Vec<u64>) {
    let (superseded, mut base) = (HashSet::<_>::from_iter(superseded), Vec::new());
    let restored = document.into_iter().map(StoredEntry::restore).inspect(|(id, entry)| base.push(hash(id, entry)));
    let kept = restored.enumerate().filter(|(position, _)| !superseded.contains(position)).map(|(_, entry)| entry);
    (kept.chain(amended.into_iter().map(StoredEntry::restore)).collect(), base)
}

impl Inventory {
    pub const DOCUMENT: &str = "inventory";

    pub async fn load(store: &Store, owner_uid: &str) -> Result<Self, StoreError> {
        Self::load_unless(false, store, owner_uid).await
    }

    pub async fn load_unless(is_new: bool, store: &Store, owner_uid: &str) -> Result<Self, StoreError> {
        let (slot, mut layers) = store.load_layers::<Stored>(is_new, Self::DOCUMENT, owner_uid).await?;
        let mut document = layers.pop().unwrap_or_default();
        let whole = std::mem::take(&mut document.objects);
        let Stored { inputs, spec, render, settings, objects, past, place, superseded } =
            layers.pop().unwrap_or(document);
        let (entries, base, past) = blocking(move || {
            let (entries, base) = merge(whole, &superseded, objects);
            let past = past.map(|delta| delta.snapshot(&entries));
            (entries, base, past)
        })
        .await;
        let base = if slot.is_amendable() { base } else { Vec::new() };
        let (revision, authorship, others) = Default::default();
        Ok(Self {
            entries,
            inputs,
            spec,
            render,
            settings,
            unsaved: false,
            past,
            place,
            revision,
            authorship,
            others,
            slot,
            base,
        })
    }

    pub async fn save(&mut self, store: &Store) -> Result<(), StoreError> {
        if !self.unsaved {
            return Ok(());
        }
        let is_amended = match self.amendment() {
            Some(amendment) => store.amend(&mut self.slot, amendment).await?,
            None => false,
        };
        if !is_amended {
            let whole = self.stored(self.entries.iter(), Vec::new());
            store.save_amendable(&mut self.slot, whole).await?;
            self.base = if self.slot.is_amendable() {
                self.entries.iter().map(|(id, entry)| hash(id, entry)).collect()
            } else {
                Vec::new()
            };
        }
        self.unsaved = false;
        Ok(())
    }

    /// `None` if so much has changed that it is better to start anew.
    fn amendment(&self) -> Option<Stored> {
        if !self.slot.is_amendable() {
            return None;
        }
        let mut unmatched: HashSet<_> = self.base.iter().copied().collect();
        let changed: Vec<_> = self.entries.iter().filter(|(id, entry)| !unmatched.remove(&hash(id, entry))).collect();
        let superseded: Vec<_> = (0..self.base.len()).filter(|at| unmatched.contains(&self.base[*at])).collect();
        (changed.len().max(superseded.len()) <= self.base.len() / 4)
            .then(|| self.stored(changed.into_iter(), superseded))
    }

    fn stored<'a>(
        &self,
        entries: impl Iterator<Item = (&'a ObjectId, &'a Box<Entry>)>,
        superseded: Vec<usize>,
    ) -> Stored {
        Stored {
            inputs: self.inputs.clone(),
            spec: self.spec.clone(),
            render: self.render.clone(),
            settings: self.settings.clone(),
            objects: entries.map(|(id, entry)| StoredEntry::of(id, entry)).collect(),
            past: self.past.map(|snapshot| Delta::between(snapshot, &self.entries)),
            place: self.place.clone(),
            superseded,
        }
    }
}
