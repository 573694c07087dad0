//! Which of a repository's files make up a module.
//!
//! tofu gets the module's directory, and whatever its strings reach with `..`. That same set is what a commit is compared
//! by, and what is stored for a teardown.

mod mention;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use sha2::{Digest, Sha256};

use self::mention::{Mention, mentions};
use super::{
    Error,
    hcl::{Lead, Outline, Piece, is_configuration},
};
use crate::{
    api::names::API_VERSION,
    source::{
        File, Tree,
        paths::{find, in_directory, resolve, resolve_through},
    },
};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES: usize = 20_000;
const LARGEST_CONFIGURATION: u64 = 8 << 20;

pub struct Module {
    pub tree: Arc<dyn Tree>,
    /// The root module's directory, without links.
    pub directory: String,
    /// Sorted by path.
    pub files: Vec<File>,
    /// Their paths, without links.
    pub var_files: Vec<String>,
    pub has_backend: bool,
    pub structured_variables: BTreeSet<String>,
    /// A file in the JSON syntax that refers to the workspace.
    pub json_with_workspace: Option<String>,
    /// The text that `init` acts on.
    pub requirements: String,
    pub files_digest: [u8; 32],
    /// Of the configuration and variable files, and of the files that their strings name.
    pub configuration_digest: [u8; 32],
}

pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

struct Walk<'a> {
    tree: &'a dyn Tree,
    root: String,
    files: BTreeMap<&'a str, &'a File>,
    named: BTreeMap<&'a str, &'a File>,
    taken: BTreeSet<String>,
}

impl Module {
    /// `values` are the strings that the module is given, any of which may be a path.
    pub fn collect(tree: Arc<dyn Tree>, path: &str, var_files: &[String], values: &[&str]) -> Result<Self, Error> {
        let fault =
            |path: &str, cause: &str| Error::Module(format!("{}: {cause}", if path.is_empty() { "." } else { path }));
        let root = resolve(&*tree, path).map_err(Error::Source)?;
        let root = root.ok_or_else(|| fault(path, "the path leads outside the repository"))?;
        let (files, named, taken) = Default::default();
        let mut walk = Walk { tree: &*tree, root: root.clone(), files, named, taken };
        for (name, cause) in [
            ("main.tf.tpl", "templates for configuration files are not supported"),
            ("terraform.tfstate", "a state in Git would not be used; move it to the cluster or a backend"),
        ] {
            if find(&*tree, &join(&root, name)).is_some_and(|file| file.size > 0) {
                return Err(fault(&join(&root, name), cause));
            }
        }
        if in_directory(&*tree, &root).is_empty() {
            return Err(fault(path, "the directory does not exist in this revision, or is ignored"));
        }
        if !walk.children(&root).any(|file| is_configuration(&file.path)) {
            return Err(fault(path, "the directory has no .tf or .tofu file"));
        }

        let (mut has_backend, mut structured_variables, mut json_with_workspace) = (false, BTreeSet::new(), None);
        let mut requirements = BTreeSet::new();
        let (mut ahead, mut seen) = (vec![root.clone()], BTreeSet::from([root.clone()]));
        while let Some(directory) = ahead.pop() {
            walk.include(&directory)?;
            for file in walk.children(&directory).filter(|file| is_configuration(&file.path)).collect::<Vec<_>>() {
                let outline = walk.read(&directory, &file.path)?.ok_or_else(|| fault(&file.path, BROKEN_LINK))?;
                for source in outline.sources.iter().filter(|source| source.starts_with('.')) {
                    let called = resolve(&*tree, &join(&directory, source)).map_err(Error::Source)?;
                    ahead.extend(called.filter(|called| seen.insert(called.clone())));
                }
                if outline.names_workspace && file.path.ends_with(".json") {
                    json_with_workspace = Some(file.path.clone());
                }
                if directory == root {
                    has_backend |= outline.has_backend;
                    structured_variables.extend(outline.structured);
                }
                requirements.extend(outline.requirements);
            }
        }
        let is_loaded = |file: &&File| {
            let name = file.path.rsplit('/').next().unwrap_or_default().trim_end_matches(".json");
            name == "terraform.tfvars" || name.ends_with(".auto.tfvars") || name == LOCK_FILE
        };
        for file in walk.children(&root).filter(is_loaded).collect::<Vec<_>>() {
            walk.read(&root, &file.path)?.ok_or_else(|| fault(&file.path, BROKEN_LINK))?;
        }
        let mut resolved = Vec::new();
        for path in var_files {
            walk.read(&root, path)?
                .ok_or_else(|| fault(path, "spec.tfVarsFiles names it, but the repository has no such file"))?;
            resolved.extend(resolve(&*tree, path).map_err(Error::Source)?);
        }
        for value in values {
            walk.follow(&root, &Piece { lead: Lead::Nothing, text: (*value).to_owned(), is_open: false })?;
        }
        let lock = resolve(&*tree, &join(&root, LOCK_FILE)).map_err(Error::Source)?;
        requirements.extend(lock.and_then(|path| find(&*tree, &path)).map(|file| file.hash.clone()));

        if walk.files.len() > MOST_FILES || walk.files.values().map(|file| file.size).sum::<u64>() > MOST_BYTES {
            let cause = format!(
                "the module and what it refers to are above 64 MiB or {MOST_FILES} files; leave files out with the \
                 source's spec.ignore"
            );
            return Err(fault(path, &cause));
        }
        Ok(Self {
            files_digest: digest(&*tree, &walk.files)?,
            configuration_digest: digest(&*tree, &walk.named)?,
            files: walk.files.into_values().cloned().collect(),
            requirements: Vec::from_iter(requirements).join("\n"),
            directory: root,
            var_files: resolved,
            has_backend,
            structured_variables,
            json_with_workspace,
            tree,
        })
    }
}

const BROKEN_LINK: &str = "the link does not lead to a file in the repository";

fn digest(tree: &dyn Tree, files: &BTreeMap<&str, &File>) -> Result<[u8; 32], Error> {
    let mut all = Sha256::new();
    for file in files.values() {
        let hash = match &*file.hash {
            // The files of a working copy come without one.
            "" => hex::encode(Sha256::digest(tree.read(file).map_err(Error::Source)?)),
            hash => hash.to_owned(),
        };
        all.update(format!("{}\0{hash}\0{}\0{}\0", file.path, file.link, file.executable));
    }
    Ok(all.finalize().into())
}

impl<'a> Walk<'a> {
    fn children(&self, directory: &str) -> impl Iterator<Item = &'a File> + use<'a> {
        let skip = join(directory, "").len();
        in_directory(self.tree, directory).iter().filter(move |file| !file.path[skip..].contains('/'))
    }

    /// Takes in what is at `path`, and all that links there lead to. Returns the path without links.
    fn include(&mut self, path: &str) -> Result<Option<String>, Error> {
        let (mut ahead, mut first) = (vec![path.to_owned()], None);
        while let Some(path) = ahead.pop() {
            let mut links = Vec::new();
            let resolved = resolve_through(self.tree, &path, &mut links).map_err(Error::Source)?;
            first.get_or_insert_with(|| resolved.clone());
            let Some(resolved) = resolved else { continue };
            self.files.extend(links.into_iter().map(|link| (&*link.path, link)));
            if !self.taken.insert(resolved.clone()) {
                continue;
            }
            for file in find(self.tree, &resolved).into_iter().chain(in_directory(self.tree, &resolved)) {
                if file.link {
                    ahead.push(file.path.clone());
                } else {
                    self.files.insert(&file.path, file);
                }
            }
        }
        Ok(first.flatten())
    }

    /// Takes in a configuration or variable file of the module in `directory`, and what its strings refer to.
    fn read(&mut self, directory: &str, path: &str) -> Result<Option<Outline>, Error> {
        let Some(file) = self.include(path)?.and_then(|path| find(self.tree, &path)) else { return Ok(None) };
        if file.size > LARGEST_CONFIGURATION {
            return Err(Error::Module(format!("{path}: the file is above the limit of 8 MiB")));
        }
        self.named.insert(&file.path, file);
        let outline = Outline::of(path, &self.tree.read(file).map_err(Error::Source)?);
        if outline.climbs {
            self.include("")?;
        }
        outline.pieces.iter().try_for_each(|piece| self.follow(directory, piece))?;
        Ok(Some(outline))
    }

    fn follow(&mut self, directory: &str, piece: &Piece) -> Result<(), Error> {
        for mention in mentions(piece) {
            let Mention::Path { path, may_be_directory } = mention else {
                self.include("")?;
                continue;
            };
            // A relative path starts at the root module, unless `path.module` is put before it.
            for base in BTreeSet::from([directory.to_owned(), self.root.clone()]) {
                let path = join(&base, path);
                let exists = |path: &String| find(self.tree, path).is_some() || may_be_directory;
                if resolve(self.tree, &path).map_err(Error::Source)?.as_ref().is_some_and(exists)
                    && let Some(found) = self.include(&path)?
                {
                    self.name(&found)?;
                }
            }
        }
        Ok(())
    }

    fn name(&mut self, path: &str) -> Result<(), Error> {
        self.named.extend(find(self.tree, path).map(|file| (&*file.path, file)));
        for file in in_directory(self.tree, path) {
            if self.named.contains_key(&*file.path) || file.path.ends_with(".md") {
                continue;
            }
            // The commit that approves a plan must not change that plan.
            let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| file.path.ends_with(end))
                && String::from_utf8_lossy(&self.tree.read(file).map_err(Error::Source)?).contains(API_VERSION);
            self.named.extend((!is_manifest).then_some((&*file.path, file)));
        }
        Ok(())
    }
}
