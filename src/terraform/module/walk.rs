//! Gathers a module's files by following its strings.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::join;
use super::mention::{Mention, computes_file_name, mentions};
use crate::api::names::API_VERSION;
use crate::source::paths::{find, in_directory, resolve, resolve_through};
use crate::source::{File, Missing, Tree};
use crate::terraform::Error;
use crate::terraform::hcl::{Lead, Outline, Piece, is_configuration};
use crate::text;

const LARGEST_CONFIGURATION: u64 = 8 << 20;
const DATA_FILES: [&str; 5] = [".yaml", ".yml", ".json", ".csv", ".txt"];

/// How surely the module uses a file.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    /// It is there.
    Possible,
    /// A string names its directory.
    Likely,
    /// It is configuration, or a string names it.
    Certain,
}

pub struct Walk<'a> {
    tree: &'a dyn Tree,
    root: String,
    files: BTreeMap<&'a str, (&'a File, Use)>,
    taken: BTreeSet<(String, u8)>,
    /// The data files whose words have been followed.
    followed: BTreeSet<&'a str>,
    /// It reads a file whose name only tofu can work out.
    may_read_any: bool,
    /// By variable, from defaults and variable files.
    pub literals: Vec<(String, String)>,
}

impl<'a> Walk<'a> {
    pub fn new(tree: &'a dyn Tree, root: &str) -> Self {
        Self {
            tree,
            root: root.to_owned(),
            files: BTreeMap::new(),
            taken: BTreeSet::new(),
            followed: BTreeSet::new(),
            may_read_any: false,
            literals: Vec::new(),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &'a File> {
        self.files.values().map(|(file, _)| *file)
    }

    pub fn children(&self, directory: &str) -> Vec<&'a File> {
        let skip = join(directory, "").len();
        in_directory(self.tree, directory).iter().filter(|file| !file.path[skip..].contains('/')).collect()
    }

    pub fn enter(&mut self, directory: &str) -> Result<(), Error> {
        self.include(directory, Use::Possible).map(drop)
    }

    /// Takes in what is at `path`, and all that links there lead to. Returns the file, if it is one.
    fn include(&mut self, path: &str, certainty: Use) -> Result<Option<&'a File>, Error> {
        let (mut ahead, mut first) = (vec![path.to_owned()], None);
        while let Some(path) = ahead.pop() {
            let mut links = Vec::new();
            let resolved = resolve_through(self.tree, &path, &mut links).map_err(Error::Source)?;
            if certainty > Use::Possible
                && let Some((path, missing)) = Missing::on_the_way(self.tree, &path).map_err(Error::Source)?
            {
                return Err(Error::Module(format!("{path}: {missing}")));
            }
            let one = resolved.as_ref().and_then(|path| find(self.tree, path));
            first.get_or_insert(one);
            let Some(resolved) = resolved else { continue };
            let is_new = self.taken.insert((resolved.clone(), certainty as u8));
            let (below, plain): (Vec<_>, Vec<_>) =
                in_directory(self.tree, &resolved).iter().filter(|_| is_new).partition(|file| file.link);
            ahead.extend(below.into_iter().map(|link| link.path.clone()));
            for file in links.into_iter().chain(one).chain(plain) {
                let known = &mut self.files.entry(&file.path).or_insert((file, certainty)).1;
                *known = if certainty > *known { certainty } else { *known };
            }
        }
        Ok(first.flatten())
    }

    /// Takes in a configuration or variable file of the module in `directory`, and what its strings refer to.
    pub fn read(&mut self, directory: &str, path: &str) -> Result<Option<Outline>, Error> {
        let Some(file) = self.include(path, Use::Certain)? else { return Ok(None) };
        if file.size > LARGEST_CONFIGURATION {
            return Err(Error::Module(format!("{path}: the file is above the limit of 8 MiB")));
        }
        let content = self.tree.read(file).map_err(Error::Source)?;
        let mut outline = Outline::of(path, &content);
        self.may_read_any |= computes_file_name(&text::decode_lossy(&content));
        if outline.climbs || outline.computes_source {
            self.include("", if outline.computes_source { Use::Likely } else { Use::Possible })?;
        }
        if directory == self.root {
            self.literals.append(&mut outline.literals);
        }
        outline.pieces.iter().try_for_each(|piece| self.follow(directory, piece))?;
        Ok(Some(outline))
    }

    pub fn follow(&mut self, directory: &str, piece: &Piece) -> Result<(), Error> {
        for mention in mentions(piece) {
            let Mention::Path { path, may_be_directory } = mention else {
                self.enter("")?;
                continue;
            };
            // A relative path starts at the root module, unless `path.module` is put before it.
            for base in BTreeSet::from([directory.to_owned(), self.root.clone()]) {
                if let Some(data) = self.take(&join(&base, path), may_be_directory)? {
                    self.follow_data(directory, data)?;
                }
            }
        }
        Ok(())
    }

    /// Takes in what a string names. Returns the file, if it is one.
    fn take(&mut self, path: &str, may_be_directory: bool) -> Result<Option<&'a File>, Error> {
        let resolved = resolve(self.tree, path).map_err(Error::Source)?;
        let is_file = resolved.is_some_and(|path| find(self.tree, &path).is_some())
            || Missing::on_the_way(self.tree, path)
                .map_err(Error::Source)?
                .is_some_and(|(_, missing)| missing == Missing::Lfs);
        if is_file || may_be_directory {
            self.include(path, if is_file { Use::Certain } else { Use::Likely })
        } else {
            Ok(None)
        }
    }

    /// A module may read paths from a data file, as with `yamldecode`. Without those, `fileset` would find nothing.
    fn follow_data(&mut self, directory: &str, file: &'a File) -> Result<(), Error> {
        let mut ahead = vec![file];
        while let Some(file) = ahead.pop() {
            let is_data = DATA_FILES.iter().any(|end| file.path.ends_with(end)) && file.size <= LARGEST_CONFIGURATION;
            if !is_data || !self.followed.insert(&file.path) {
                continue;
            }
            let content = self.tree.read(file).map_err(Error::Source)?;
            let piece = Piece { lead: Lead::Nothing, text: text::decode_lossy(&content).into_owned(), is_open: false };
            let own = file.path.rsplit_once('/').map_or("", |(own, _)| own);
            for mention in mentions(&piece) {
                // All else is in the module's directory, and so is there already.
                let Mention::Path { path, may_be_directory: true } = mention else { continue };
                for base in
                    BTreeSet::from([directory, own, &self.root.clone()]).into_iter().filter(|_| path.contains("../"))
                {
                    ahead.extend(self.take(&join(base, path), true)?);
                }
            }
        }
        Ok(())
    }

    /// Of all the files, and of those that may bear on what the module does.
    pub fn digests(&self) -> Result<[[u8; 32]; 2], Error> {
        let (mut all, mut bearing) = (Sha256::new(), Sha256::new());
        for (file, certainty) in self.files.values() {
            let content = || self.tree.read(file).map_err(Error::Source);
            let hash = match &*file.hash {
                // The files of a working copy come without one.
                "" => hex::encode(Sha256::digest(content()?)),
                hash => hash.to_owned(),
            };
            let is_beside = match certainty {
                Use::Certain => false,
                _ if file.path.ends_with(".md") => !self.may_read_any,
                // Another module's.
                Use::Possible if is_configuration(&file.path) => true,
                _ if [".yaml", ".yml", ".json"].iter().any(|end| file.path.ends_with(end)) => {
                    let text = String::from_utf8_lossy(&content()?).into_owned();
                    // In any case the commit that approves a plan must not change that plan.
                    text.contains(API_VERSION)
                        || *certainty == Use::Possible
                            && !self.may_read_any
                            && text.contains("apiVersion")
                            && text.contains("kind")
                }
                _ => false,
            };
            let line = format!("{}\0{hash}\0{}\0{}\0", file.path, file.link, file.executable);
            all.update(&line);
            bearing.update(if is_beside { "" } else { &line });
        }
        Ok([all.finalize().into(), bearing.finalize().into()])
    }
}
