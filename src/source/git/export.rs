//! Copies a commit's files, and its submodules', into an artifact.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::PathBuf;

use git2::{ObjectType, Oid, Repository, Tree, TreeEntry};

use super::remote::{Origin, pinned};
use super::{Address, Credentials, Error};
use crate::source::Missing;
use crate::source::artifact::Writer;
use crate::source::filter::{BadPattern, Filter, IGNORE_FILE};
use git2::FileMode;

/// Counts directories, through submodules too.
const DEEPEST: usize = 100;

impl From<BadPattern> for Error {
    fn from(error: BadPattern) -> Self {
        Self::Failed(error.to_string())
    }
}

pub struct Export {
    pub writer: Writer,
    pub submodules: bool,
    pub clones_used: HashSet<PathBuf>,
}

/// One repository in the walk.
struct Checkout<'a> {
    origin: &'a Origin<'a>,
    repository: &'a Repository,
    root: &'a Tree<'a>,
    /// Where its root lies in the artifact; empty or ending with a slash.
    prefix: &'a str,
}

impl Export {
    pub fn commit(
        &mut self,
        origin: &Origin,
        repository: &Repository,
        commit: Oid,
        prefix: &str,
        filter: &Filter,
    ) -> Result<(), Error> {
        self.tree(origin, repository, &repository.find_commit(commit)?.tree()?, prefix, filter)
    }

    pub fn tree(
        &mut self,
        origin: &Origin,
        repository: &Repository,
        root: &Tree,
        prefix: &str,
        filter: &Filter,
    ) -> Result<(), Error> {
        self.clones_used.insert(origin.clone_path());
        self.directory(&Checkout { origin, repository, root, prefix }, root, None, prefix, filter)
    }

    /// Only what differs from the tree `old`.
    pub fn changes(
        &mut self,
        origin: &Origin,
        repository: &Repository,
        [old, root]: [&Tree; 2],
        filter: &Filter,
    ) -> Result<(), Error> {
        self.clones_used.insert(origin.clone_path());
        self.directory(&Checkout { origin, repository, root, prefix: "" }, root, Some(old), "", filter)
    }

    fn directory(
        &mut self,
        checkout: &Checkout,
        tree: &Tree,
        mut old: Option<&Tree>,
        directory: &str,
        filter: &Filter,
    ) -> Result<(), Error> {
        if directory.matches('/').count() > DEEPEST {
            return Err(Error::Failed(format!("{directory} is more than {DEEPEST} directories deep")));
        }
        let repository = checkout.repository;
        let rules = tree.get_name(IGNORE_FILE).and_then(|entry| repository.find_blob(entry.id()).ok());
        let own_filter = rules.map(|rules| filter.with(directory, rules.content())).transpose()?;
        let filter = own_filter.as_ref().unwrap_or(filter);
        let path_of = |entry: &TreeEntry| format!("{directory}{}", String::from_utf8_lossy(entry.name_bytes()));
        let rules_of = |tree: &Tree| tree.get_name(IGNORE_FILE).map(|entry| entry.id());
        if old.take_if(|old| rules_of(old) != rules_of(tree)).is_some() {
            self.writer.remove(directory);
        }
        let mut before: HashMap<_, _> =
            old.into_iter().flatten().map(|entry| (entry.name_bytes().to_vec(), entry)).collect();
        for entry in tree {
            let earlier = before.remove(entry.name_bytes());
            if earlier.as_ref().is_some_and(|it| (it.id(), it.filemode()) == (entry.id(), entry.filemode())) {
                continue;
            }
            let (path, is_tree) = (path_of(&entry), |entry: &TreeEntry| entry.kind() == Some(ObjectType::Tree));
            let old_tree = earlier.as_ref().filter(|it| is_tree(it) && is_tree(&entry));
            let old_tree = old_tree.map(|it| repository.find_tree(it.id())).transpose()?;
            if earlier.is_some() && old_tree.is_none() {
                self.writer.remove(&path);
            }
            match entry.kind() {
                Some(ObjectType::Tree) => {
                    self.directory(
                        checkout,
                        &repository.find_tree(entry.id())?,
                        old_tree.as_ref(),
                        &format!("{path}/"),
                        filter,
                    )?;
                }
                Some(ObjectType::Blob) if !filter.excludes(&path, false) => {
                    let blob = repository.find_blob(entry.id())?;
                    if Missing::is_lfs_pointer(blob.content()) {
                        self.writer.add(path, Missing::Lfs.target(), FileMode::Link.into())?;
                    } else {
                        self.writer.add(path, blob.content(), entry.filemode())?;
                    }
                }
                Some(ObjectType::Commit) if self.submodules && !filter.excludes(&path, true) => {
                    self.submodule(checkout, &path, entry.id(), filter)
                        .map_err(|error| error.map_text(|text| format!("submodule {path}: {text}")))?;
                }
                Some(ObjectType::Commit) if !filter.excludes(&path, true) => {
                    self.writer.add(path, Missing::Submodule.target(), FileMode::Link.into())?;
                }
                _ => {}
            }
        }
        before.values().for_each(|gone| self.writer.remove(&path_of(gone)));
        Ok(())
    }

    fn submodule(&mut self, parent: &Checkout, path: &str, commit: Oid, filter: &Filter) -> Result<(), Error> {
        let address = parent.origin.address.join(&submodule_url(parent, &path[parent.prefix.len()..])?)?;
        if matches!(address, Address::Local(_)) && !matches!(parent.origin.address, Address::Local(_)) {
            return Err(Error::Failed("a remote repository may not name a path on the daemon's disk".into()));
        }
        let credentials = match parent.origin.credentials {
            Credentials::Secret(_) | Credentials::Basic(_) if !parent.origin.address.same_server(&address) => {
                &Credentials::None
            }
            credentials => credentials,
        };
        let origin = Origin { address: &address, credentials, clones: parent.origin.clones, depth: 1 };
        let (repository, _) = origin.obtain(|_| Ok(pinned(commit)))?;
        self.commit(&origin, &repository, commit, &format!("{path}/"), filter)
    }
}

fn submodule_url(parent: &Checkout, path: &str) -> Result<String, Error> {
    let unlisted = || Error::Failed("it is not listed in .gitmodules".into());
    let entry = parent.root.get_name(".gitmodules").ok_or_else(unlisted)?;
    let blob = parent.repository.find_blob(entry.id())?;
    // libgit2 reads configuration only from a file, and would follow its includes to the daemon's disk.
    let text = String::from_utf8_lossy(blob.content());
    if text.to_ascii_lowercase().contains("[include") {
        return Err(Error::Failed(".gitmodules may not include other files".into()));
    }
    let mut file = tempfile::NamedTempFile::new_in(parent.origin.clones)?;
    file.write_all(text.as_bytes())?;
    let config = git2::Config::open(file.path())?;
    let mut paths = config.entries(Some(r"^submodule\..*\.path$"))?;
    while let Some(entry) = paths.next() {
        let entry = entry?;
        if entry.has_value() && entry.value_bytes() == path.as_bytes() {
            return Ok(config.get_string(&format!("{}.url", entry.name()?.trim_end_matches(".path")))?);
        }
    }
    Err(unlisted())
}
