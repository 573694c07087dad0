//! A directory on disk, read as a checkout of it would be.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use git2::Repository;

use super::{
    File, Tree,
    filter::{Filter, IGNORE_FILE},
};

pub struct Directory {
    /// The top of the Git working copy if there is one, since ignore rules and links are relative to that.
    root: PathBuf,
    files: Vec<File>,
}

impl Directory {
    /// Also returns where `path` lies within the tree.
    pub fn open(path: &Path) -> io::Result<(Self, String)> {
        let path = path.canonicalize()?;
        let nearest = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
        let root = checkout_of(nearest).unwrap_or(nearest);
        let inside = path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned();
        Ok((Self::list(root, &inside, "", None)?, inside))
    }

    /// The top of a working copy, given that, its directory `inside`, or any directory of a Git checkout.
    pub fn top(path: &Path, inside: &str) -> io::Result<PathBuf> {
        let (path, inside) = (path.canonicalize()?, plain(inside));
        let depth = if path.ends_with(&inside) && !path.join(&inside).exists() { inside.iter().count() } else { 0 };
        let given = path.ancestors().nth(depth).filter(|top| top.join(&inside).exists());
        Ok(given.or_else(|| checkout_of(&path)).unwrap_or(&path).to_owned())
    }

    /// What a source with these `ignore` rules would hold below `inside`, if all that Git does not ignore were committed.
    pub fn as_source(top: &Path, inside: &str, ignore: &str) -> io::Result<Self> {
        let repository = Repository::open(top).ok();
        Self::list(top, &plain(inside).to_string_lossy(), ignore, repository.as_ref())
    }

    fn list(root: &Path, inside: &str, ignore: &str, repository: Option<&Repository>) -> io::Result<Self> {
        let mut tree = Self { root: root.to_owned(), files: Vec::new() };
        let filter = Filter::new(ignore).map_err(io::Error::other)?;
        tree.walk("", &filter, Some(inside))?;
        // A link may lead anywhere in the working copy; only then is the rest worth listing.
        if tree.files.iter().any(|file| file.link) {
            tree.files.clear();
            tree.walk("", &filter, None)?;
        }
        if let Some(repository) = repository {
            let index = repository.index().map_err(io::Error::other)?;
            let is_tracked = |file: &File| index.get_path(Path::new(&file.path), 0).is_some();
            tree.files.retain(|file| is_tracked(file) || !repository.is_path_ignored(&file.path).unwrap_or(false));
        }
        tree.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(tree)
    }

    fn walk(&mut self, directory: &str, filter: &Filter, only: Option<&str>) -> io::Result<()> {
        let here = self.root.join(directory);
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
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                self.walk(&format!("{path}/"), filter, only)?;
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
        let path = self.root.join(&file.path);
        if file.link { Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes()) } else { fs::read(path) }
    }
}
