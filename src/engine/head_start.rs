//! A new revision wakes every reader of its source. Those whose files it changes go first.
//!
//! This decides only the order. Every reader renders, so a wrong guess costs time and nothing else.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;

use super::topics::Topic;
use super::{Context, Engine, Resource};
use crate::api::ObjectId;
use crate::process::blocking;
use crate::source::git::Inputs;
use crate::source::paths::differences;

/// Fewer all get a worker at once.
const FEWEST_READERS: usize = 17;

#[derive(Default)]
pub struct HeadStarts {
    hasher: RandomState,
    /// For each resource, the hashes of the directories that it reads.
    directories: Mutex<HashMap<ObjectId, Box<[u64]>>>,
    /// For each source, who is first for the revision that it is about to publish.
    first: Mutex<HashMap<ObjectId, HashSet<ObjectId>>>,
}

impl HeadStarts {
    pub fn note_reads(&self, reader: &ObjectId, inputs: &Inputs) {
        let of_files = inputs.files.iter().map(|file| file.rsplit_once('/').map_or("", |(directory, _)| directory));
        let whole = inputs.directories.iter().map(|directory| directory.trim_end_matches('/'));
        let hashes: HashSet<_> = of_files.chain(whole).map(|directory| self.hasher.hash_one(directory)).collect();
        self.directories.lock().insert(reader.clone(), hashes.into_iter().collect());
    }

    pub fn knows(&self, reader: &ObjectId) -> bool {
        self.directories.lock().get(reader).is_some_and(|directories| !directories.is_empty())
    }

    pub fn forget(&self, id: &ObjectId) {
        self.directories.lock().remove(id);
        self.first.lock().remove(id);
    }

    fn readers_of(&self, paths: &[String]) -> Vec<ObjectId> {
        let above = paths.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]).chain([""]));
        let changed: HashSet<_> = above.map(|directory| self.hasher.hash_one(directory)).collect();
        let all = self.directories.lock();
        let readers = all.iter().filter(|(_, directories)| directories.iter().any(|one| changed.contains(one)));
        readers.map(|(id, _)| id.clone()).collect()
    }
}

impl Context {
    /// For a source that is about to go from one artifact to the other.
    pub(super) async fn choose_first_readers(&self, old: &str, new: &str) -> Option<()> {
        let (engine, Resource { id, uid, .. }) = (&self.engine, &*self.resource);
        if engine.topics.followers(&Topic::Published(id.clone())).len() < FEWEST_READERS {
            return None;
        }
        let old = engine.artifacts.open(uid, old).await.ok()??;
        let new = engine.artifacts.open(uid, new).await.ok()??;
        let changed = blocking(move || differences(&*old, &*new)).await;
        let (mut ahead, mut first) = (engine.head_starts.readers_of(&changed), HashSet::new());
        // With those that they would wait for.
        while let Some(reader) = ahead.pop() {
            if let Some(resource) = engine.resource(&reader).filter(|_| first.insert(reader)) {
                ahead.extend(resource.parent.iter().chain(&resource.common.depends_on).cloned());
            }
        }
        engine.head_starts.first.lock().insert(id.clone(), first);
        Some(())
    }
}

impl Engine {
    pub(super) fn wake_followers(&self, of: &ObjectId) {
        let (topic, first) = (Topic::Resource(of.clone()), self.head_starts.first.lock().remove(of));
        let Some(first) = first else { return self.topics.fire(&topic) };
        let (first, rest) = self.topics.followers(&topic).into_iter().partition(|id| first.contains(id));
        self.queue.wake_in_turn(first, rest);
    }
}
