//! What a person's checkout says of itself. All of it blocks.

use std::collections::BTreeSet;
use std::path::Path;

use git2::{DiffOptions, Oid, Repository};

use super::Address;

pub struct Checkout(Repository);

fn commit_of(revision: &str) -> Option<Oid> {
    revision.rsplit_once("sha1:")?.1.parse().ok()
}

/// The same however the repository is reached.
fn identity(url: &str) -> Option<String> {
    match Address::parse(url).ok()? {
        Address::Local(path) => Some(path.canonicalize().ok()?.display().to_string()),
        remote => {
            Some(remote.page()?.split_once("://")?.1.trim_end_matches('/').trim_end_matches(".git").to_lowercase())
        }
    }
}

impl Checkout {
    pub fn open(top: &Path) -> Option<Self> {
        Repository::open(top).ok().map(Self)
    }

    /// Whether it is the repository at `url`, or a clone of that.
    pub fn is_of(&self, url: &str) -> bool {
        let mut urls = Vec::from_iter(self.0.workdir().map(|top| top.display().to_string()));
        urls.extend(self.remotes());
        identity(url).is_some_and(|wanted| urls.iter().any(|own| identity(own).as_ref() == Some(&wanted)))
    }

    /// The URLs of its remotes.
    pub fn remotes(&self) -> Vec<String> {
        let mut urls = Vec::new();
        if let Ok(config) = self.0.config()
            && let Ok(entries) = config.entries(Some(r"^remote\..*\.url$"))
        {
            let _ = entries.for_each(|entry| urls.push(String::from_utf8_lossy(entry.value_bytes()).into_owned()));
        }
        urls
    }

    pub fn has(&self, revision: &str) -> bool {
        commit_of(revision).is_some_and(|id| self.0.find_commit(id).is_ok())
    }

    /// Whether what is checked out comes after the revision, or is that.
    pub fn includes(&self, revision: &str) -> bool {
        let Some((id, head)) = commit_of(revision).zip(self.0.refname_to_id("HEAD").ok()) else { return false };
        id == head || self.0.graph_descendant_of(head, id).unwrap_or(false)
    }

    /// The paths in which the files on disk differ from the revision. `None` if that cannot be told.
    pub fn changed_since(&self, revision: &str) -> Option<BTreeSet<String>> {
        let tree = self.0.find_commit(commit_of(revision)?).ok()?.tree().ok()?;
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true);
        let diff = self.0.diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options)).ok()?;
        // Which files of a submodule differ is not in it.
        if diff.deltas().any(|delta| delta.new_file().mode() == git2::FileMode::Commit) {
            return None;
        }
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(String::from_utf8_lossy));
        Some(paths.map(String::from).collect())
    }
}
