//! Which of a repository's files make up a module.
//!
//! tofu gets the module's directory, and whatever its strings reach with `..`. That same set is what a commit is compared
//! by, and what is stored for a teardown.

mod mention;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::walk::Walk;
use super::Error;
use super::hcl::{Lead, Piece, is_configuration};
use crate::source::paths::{find, in_directory, resolve};
use crate::source::{File, Tree};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
const MOST_BYTES: u64 = 64 << 20;
const MOST_FILES: usize = 20_000;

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
    /// Those of the type `any`.
    pub untyped_variables: BTreeSet<String>,
    pub sensitive_variables: BTreeSet<String>,
    /// What the files give those. tofu tells only of a plan that succeeds.
    pub secret_literals: Vec<String>,
    /// A file in the JSON syntax that refers to the workspace.
    pub json_with_workspace: Option<String>,
    /// The text that `init` acts on.
    pub requirements: String,
    pub files_digest: [u8; 32],
    /// Without documents, manifests and other modules that merely lie among them.
    pub configuration_digest: [u8; 32],
}

pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

impl Module {
    /// `values` are the strings that the module is given, any of which may be a path.
    pub fn collect(tree: Arc<dyn Tree>, path: &str, var_files: &[String], values: &[&str]) -> Result<Self, Error> {
        let fault =
            |path: &str, cause: &str| Error::Module(format!("{}: {cause}", if path.is_empty() { "." } else { path }));
        let root = resolve(&*tree, path).map_err(Error::Source)?;
        let root = root.ok_or_else(|| fault(path, "the path leads outside the repository"))?;
        let mut walk = Walk::new(&*tree, &root);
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
        if !walk.children(&root).iter().any(|file| is_configuration(&file.path)) {
            return Err(fault(path, "the directory has no .tf or .tofu file"));
        }

        let (mut has_backend, mut structured_variables, mut json_with_workspace) = (false, BTreeSet::new(), None);
        let (mut requirements, mut sensitive_variables) = (BTreeSet::new(), BTreeSet::new());
        let mut untyped_variables = BTreeSet::new();
        let (mut ahead, mut seen) = (vec![root.clone()], BTreeSet::from([root.clone()]));
        while let Some(directory) = ahead.pop() {
            walk.enter(&directory)?;
            for file in walk.children(&directory).into_iter().filter(|file| is_configuration(&file.path)) {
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
                    untyped_variables.extend(outline.untyped);
                    sensitive_variables.extend(outline.sensitive);
                }
                requirements.extend(outline.requirements);
            }
        }
        let is_loaded = |file: &&File| {
            let name = file.path.rsplit('/').next().unwrap_or_default().trim_end_matches(".json");
            name == "terraform.tfvars" || name.ends_with(".auto.tfvars") || name == LOCK_FILE
        };
        for file in walk.children(&root).into_iter().filter(is_loaded) {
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

        if walk.files().count() > MOST_FILES || walk.files().map(|file| file.size).sum::<u64>() > MOST_BYTES {
            let cause = format!(
                "the module and what it refers to are above 64 MiB or {MOST_FILES} files; leave files out with the \
                 source's spec.ignore"
            );
            return Err(fault(path, &cause));
        }
        let [files_digest, configuration_digest] = walk.digests()?;
        let secret_literals = walk.literals.iter().filter(|(name, _)| sensitive_variables.contains(name));
        Ok(Self {
            files_digest,
            configuration_digest,
            files: walk.files().cloned().collect(),
            secret_literals: secret_literals.map(|(_, text)| text.clone()).collect(),
            sensitive_variables,
            requirements: Vec::from_iter(requirements).join("\n"),
            directory: root,
            var_files: resolved,
            has_backend,
            structured_variables,
            untyped_variables,
            json_with_workspace,
            tree,
        })
    }
}

const BROKEN_LINK: &str = "the link does not lead to a file in the repository";
