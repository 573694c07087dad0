//! The artifacts on disk: one directory for each source, named by its UID. All of it may be deleted at any time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use git2::FileMode;
use tokio::sync::Mutex;

use super::tarball::Member;
use super::{Artifact, artifact};
use crate::process::blocking;

/// The directory, within a source's own, that holds its bare clones.
pub(super) const CLONES: &str = "git";
/// The directory, within a source's own, in which its earlier revisions are fetched.
const EARLIER: &str = "earlier";

pub struct Cache {
    root: PathBuf,
    /// The artifact last opened for each source, shared by all its readers.
    open: Mutex<HashMap<String, Arc<Artifact>>>,
}

impl Cache {
    pub fn new(root: PathBuf) -> Self {
        Self { root, open: Mutex::default() }
    }

    /// What to pass for a source's UID, so that fetching an earlier revision does not get in the way of the latest.
    pub fn key_for_earlier(source_uid: &str) -> String {
        format!("{source_uid}/{EARLIER}")
    }

    pub(super) fn directory(&self, source_uid: &str) -> PathBuf {
        self.root.join(source_uid)
    }

    /// `None` if the artifact is not on this disk.
    pub async fn open(&self, source_uid: &str, digest: &str) -> io::Result<Option<Arc<Artifact>>> {
        let mut open = self.open.lock().await;
        if let Some(artifact) = open.get(source_uid).filter(|artifact| artifact.digest == digest) {
            return Ok(Some(artifact.clone()));
        }
        let (directory, digest) = (self.directory(source_uid), digest.to_owned());
        match blocking(move || Artifact::open(&directory, &digest)).await {
            Ok(artifact) => Ok(Some(open.entry(source_uid.to_owned()).insert_entry(Arc::new(artifact)).get().clone())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn contains(&self, source_uid: &str, digest: &str) -> bool {
        tokio::fs::try_exists(artifact::path_in(&self.directory(source_uid), digest)).await.unwrap_or(false)
    }

    /// Makes an artifact of files that are at hand. `origin` is what they came from. Returns its digest and size.
    pub async fn write(
        &self,
        source_uid: &str,
        origin: String,
        members: BTreeMap<String, Member>,
    ) -> io::Result<(String, u64)> {
        let directory = self.directory(source_uid);
        blocking(move || {
            fs::create_dir_all(&directory)?;
            let mut writer = artifact::Writer::create(&directory)?;
            for (path, Member { content, link, executable }) in members {
                let plain = if executable { FileMode::BlobExecutable } else { FileMode::Blob };
                writer.add(path, &content, if link { FileMode::Link } else { plain }.into())?;
            }
            writer.finish(origin)
        })
        .await
    }

    /// Drops a damaged artifact, so that the next fetch writes it again.
    pub async fn discard(&self, source_uid: &str, digest: &str) {
        let mut open = self.open.lock().await;
        open.remove(source_uid);
        let _ = tokio::fs::remove_file(artifact::path_in(&self.directory(source_uid), digest)).await;
    }

    /// Removes a source's other artifacts, and what a killed fetch left behind.
    pub async fn collect(&self, source_uid: &str, keep: &[&str]) {
        let directory = self.directory(source_uid);
        let digests = Vec::from_iter(keep.iter().map(|digest| (*digest).to_owned()));
        blocking(move || {
            let bases = digests.iter().filter_map(|digest| artifact::base_of(&directory, digest));
            let files = bases.chain(digests.iter().cloned()).map(|digest| artifact::path_in(&directory, &digest));
            remove_all_but(&directory, &files.chain([CLONES, EARLIER].map(|name| directory.join(name))).collect());
        })
        .await;
    }

    /// Removes the directories of all sources but these.
    pub async fn keep_only(&self, source_uids: HashSet<String>) {
        self.open.lock().await.retain(|uid, _| source_uids.contains(uid));
        let (root, keep) = (self.root.clone(), source_uids.iter().map(|uid| self.directory(uid)).collect());
        blocking(move || remove_all_but(&root, &keep)).await;
    }

    pub async fn remove(&self, source_uid: &str) {
        self.open.lock().await.remove(source_uid);
        let _ = tokio::fs::remove_dir_all(self.directory(source_uid)).await;
    }
}

/// Best effort: what cannot be removed now is tried again next time.
pub fn remove_all_but(directory: &Path, keep: &HashSet<PathBuf>) {
    for path in fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if !keep.contains(&path) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}
