//! A directory on disk, read as a checkout of it would be.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use git2::Repository;
use serde::Deserialize;
use serde_json::Value;

use super::filter::{Filter, IGNORE_FILE};
use super::git::Checkout;
use super::{File, Tree};

pub struct Directory {
    /// The top of the Git working copy if there is one, since ignore rules and links are relative to that.
    root: PathBuf,
    files: Vec<File>,
    /// Where the files and directories are whose names are not UTF-8. In the tree they are named as in an artifact.
    renamed: HashMap<String, PathBuf>,
}

impl Directory {
    fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), files: Vec::new(), renamed: HashMap::new() }
    }

    fn on_disk(&self, path: &str) -> PathBuf {
        self.renamed.get(path.trim_end_matches('/')).cloned().unwrap_or_else(|| self.root.join(path))
    }

    /// Also returns where `path` lies within the tree. Without a checkout, the tree is the least that holds `path` and
    /// `bases`, the other directories that it needs.
    pub fn open(path: &Path, bases: &[PathBuf]) -> io::Result<(Self, String)> {
        let path = path.canonicalize()?;
        let nearest = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let checkout = checkout_of(nearest);
        let root =
            checkout.or_else(|| nearest.ancestors().find(|above| bases.iter().all(|base| base.starts_with(above))));
        let root = root.unwrap_or(nearest);
        let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
        let (mut tree, filter) = (Self::at(root), Filter::new("").map_err(io::Error::other)?);
        let named = bases.iter().map(PathBuf::as_path).chain([nearest]).filter(|named| named.starts_with(root));
        named.into_iter().try_for_each(|named| tree.walk("", &filter, Some(&relative(named)), None))?;
        // Links, generators and resources may lead anywhere in a checkout.
        if let Some(repository) = checkout.and_then(|top| Repository::open(top).ok()) {
            tree.walk("", &filter, None, Some(&repository))?;
        }
        tree.files.sort_by(|a, b| a.path.cmp(&b.path));
        tree.files.dedup_by(|a, b| a.path == b.path);
        Ok((tree, relative(&path)))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The URLs of the checkout's remotes.
    pub fn remotes(&self) -> Vec<String> {
        Checkout::open(&self.root).map(|checkout| checkout.remotes()).unwrap_or_default()
    }

    /// The top of a working copy, given that, its directory `inside`, or any directory of a Git checkout.
    pub fn top(path: &Path, inside: &str) -> io::Result<PathBuf> {
        let (path, inside) = (path.canonicalize()?, plain(inside));
        let depth = if path.ends_with(&inside) && !path.join(&inside).exists() { inside.iter().count() } else { 0 };
        let given = path.ancestors().nth(depth).filter(|top| top.join(&inside).exists());
        Ok(given.or_else(|| checkout_of(&path)).unwrap_or(&path).to_owned())
    }

    /// The top of the Git checkout that `path` is in, or else `path` itself.
    pub fn top_of(path: &Path) -> io::Result<PathBuf> {
        let path = path.canonicalize()?;
        Ok(checkout_of(&path).unwrap_or(&path).to_owned())
    }

    /// What a source with this spec would hold, if all that Git does not ignore were committed.
    pub fn as_source(top: &Path, spec: &Value) -> io::Result<Self> {
        let filter = Filter::new(spec["ignore"].as_str().unwrap_or_default()).map_err(io::Error::other)?;
        let filter = filter.within(&Vec::deserialize(&spec["sparseCheckout"]).unwrap_or_default());
        let (mut tree, repository) = (Self::at(top), Repository::open(top).ok());
        tree.walk("", &filter, None, repository.as_ref())?;
        if let Some(repository) = repository {
            let index = repository.index().map_err(io::Error::other)?;
            let is_tracked = |file: &File| index.get_path(Path::new(&file.path), 0).is_some();
            tree.files.retain(|file| is_tracked(file) || !repository.is_path_ignored(&file.path).unwrap_or(false));
        }
        tree.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(tree)
    }

    /// With a repository, a directory that Git ignores and has nothing of is not entered.
    fn walk(
        &mut self,
        directory: &str,
        filter: &Filter,
        only: Option<&str>,
        repository: Option<&Repository>,
    ) -> io::Result<()> {
        let here = self.on_disk(directory);
        let own_rules = fs::read(here.join(IGNORE_FILE)).ok().map(|rules| filter.with(directory, &rules));
        let own_rules = own_rules.transpose().map_err(io::Error::other)?;
        let filter = own_rules.as_ref().unwrap_or(filter);
        for entry in fs::read_dir(here)? {
            let entry = entry?;
            let path = format!("{directory}{}", entry.file_name().to_string_lossy());
            let on_the_way = |only: &str| Path::new(only).starts_with(&path) || Path::new(&path).starts_with(only);
            if entry.file_name() == ".git" || !only.is_none_or(on_the_way) {
                continue;
            }
            if entry.path() != self.root.join(&path) {
                self.renamed.insert(path.clone(), entry.path());
            }
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                let below = format!("{path}/");
                let is_tracked =
                    |repository: &Repository| repository.index().is_ok_and(|index| index.find_prefix(&below).is_ok());
                if !repository.is_some_and(|git| git.is_path_ignored(&below).unwrap_or(false) && !is_tracked(git)) {
                    self.walk(&below, filter, only, repository)?;
                }
            } else if (metadata.is_file() || metadata.is_symlink()) && !filter.excludes(&path, false) {
                let (link, executable) =
                    (metadata.is_symlink(), metadata.is_file() && metadata.permissions().mode() & 0o100 != 0);
                self.files.push(File { path, size: metadata.len(), link, executable, ..File::default() });
            }
        }
        Ok(())
    }
}

fn checkout_of(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|above| above.join(".git").exists())
}

/// Without a leading slash, `.` or `..`.
fn plain(path: &str) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

impl Tree for Directory {
    fn files(&self) -> &[File] {
        &self.files
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let path = self.on_disk(&file.path);
        if file.link { Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes()) } else { fs::read(path) }
    }
}
