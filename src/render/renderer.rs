//! Renders a path of a tree, and remembers enough that a commit costs only what it changed.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::kustomize::{self, Built, Overlay, Root, Runs};
use super::manifest::{self, Filling};
use super::sops::Sealed;
use super::survey::{Survey, survey};
use super::yaml::{self, Document};
use super::{ErrorKind, Job, Keys, LARGEST_FILE, Problem, Reads, Rendered, TOO_LARGE, Unread, Variables, retarget};
use crate::api::{CommonMetadata, KustomizationSpec};
use crate::process::Sandbox;
use crate::source::paths::find;
use crate::source::{File, Tree};

const DEFAULT_DEADLINE: Duration = Duration::from_mins(5);
/// So few are soon parsed again, and thousands of small apps would each keep them.
const FEW_FILES: usize = 16;

/// What to render, and how.
#[derive(Clone, Serialize)]
pub struct Recipe {
    path: String,
    target_namespace: Option<String>,
    overlay: Overlay,
    metadata: Option<CommonMetadata>,
    /// A directory without a kustomization file is built as Flux builds it.
    is_like_flux: bool,
    /// For each run of a program.
    pub(super) deadline: Duration,
}

impl Recipe {
    pub fn plain(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            target_namespace: None,
            overlay: Overlay::default(),
            metadata: None,
            is_like_flux: false,
            deadline: DEFAULT_DEADLINE,
        }
    }

    pub fn of(spec: &KustomizationSpec) -> Self {
        Self {
            path: spec.path.clone(),
            target_namespace: spec.target_namespace.clone(),
            overlay: Overlay::of(spec),
            metadata: spec.common_metadata.clone(),
            is_like_flux: spec.compatibility.is_some(),
            deadline: spec.timeout.into(),
        }
    }

    /// Blocks, but runs no program.
    pub fn reads(&self, tree: &dyn Tree) -> io::Result<Reads> {
        let Survey { top, is_kustomized, files, kustomized, findings } = survey(tree, &self.path, self.is_like_flux)?;
        let mut reads = Reads { has_problems: !findings.problems.is_empty(), ..Reads::default() };
        for (path, content) in files {
            reads.files.push(path.to_owned());
            reads.files.extend((content.path != path).then(|| content.path.clone()));
        }
        let resources = Some(kustomized.as_slice()).filter(|_| !is_kustomized);
        if is_kustomized || !kustomized.is_empty() || !self.overlay.is_empty() {
            let root = Root { directory: &top, overlay: &self.overlay, namespace: None, resources };
            kustomize::add_reads(tree, &root, &mut reads)?;
        }
        reads.needs_kustomize =
            is_kustomized || !kustomized.is_empty() || !self.overlay.is_empty() || self.is_like_flux;
        reads.roots = [top.as_str()].into_iter().chain(kustomized).map(str::to_owned).collect();
        Ok(reads)
    }
}

/// All that a render rests on. The same digest gives the same manifests.
pub struct Fingerprint {
    /// Not for storing as it is: it covers secret values.
    pub digest: [u8; 32],
    files: Vec<String>,
}

#[derive(Default)]
pub struct Renderer {
    /// With the hash of the content.
    by_file: HashMap<String, (String, Rendered)>,
    by_directory: HashMap<String, Built>,
    variables: Option<Variables>,
    keys: Keys,
    /// The other files that the last render rests on.
    uncached: Vec<String>,
    runs: Option<Arc<Runs>>,
}

impl Renderer {
    /// It runs kustomize only on files that no other with these `runs` has given it.
    pub fn sharing(runs: Arc<Runs>) -> Self {
        Self { runs: Some(runs), ..Self::default() }
    }

    /// Blocks, but runs no program. `None` if the files at hand do not decide the render, as with a remote base.
    pub fn fingerprint(&self, tree: &dyn Tree, recipe: &Recipe, is_trusted: bool) -> io::Result<Option<Fingerprint>> {
        let Reads { files, roots, is_remote, has_problems, needs_kustomize } = recipe.reads(tree)?;
        if is_remote || has_problems {
            return Ok(None);
        }
        let (program, variables) = (needs_kustomize.then(kustomize::version), self.variables.as_ref());
        let settings = (env!("CARGO_PKG_VERSION"), program, recipe, roots, variables, &self.keys, is_trusted);
        let mut hash = Sha256::new_with_prefix(serde_json::to_vec(&settings)?);
        for path in &files {
            // A working copy's files have no hashes.
            let Some(file) = find(tree, path).filter(|file| !file.hash.is_empty()) else { return Ok(None) };
            [path.as_bytes(), &[0, file.link.into()], file.hash.as_bytes()].iter().for_each(|part| hash.update(part));
        }
        Ok(Some(Fingerprint { digest: hash.finalize().into(), files }))
    }

    /// Notes that the manifests for this fingerprint were at hand.
    pub fn stand_for(&mut self, fingerprint: Fingerprint) {
        let known: HashSet<_> = self.files().collect();
        let more = Vec::from_iter(fingerprint.files.into_iter().filter(|file| !known.contains(file.as_str())));
        self.uncached.extend(more);
    }

    /// With no variables, nothing is substituted. Returns whether anything differs from before.
    pub fn supply(&mut self, variables: Option<Variables>, keys: Keys) -> bool {
        let differs = self.variables != variables || self.keys != keys;
        if differs {
            self.by_file.clear();
            let is_reusable = self.keys == keys;
            self.by_directory.retain(|_, built| is_reusable && built.forget_filling());
            (self.variables, self.keys) = (variables, keys);
        }
        differs
    }

    /// The files that the last render read.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.by_file
            .keys()
            .chain(&self.uncached)
            .map(String::as_str)
            .chain(self.by_directory.values().flat_map(Built::files))
    }

    /// Blocks. Fails only if the tree itself cannot be read.
    pub fn render(&mut self, tree: &dyn Tree, recipe: &Recipe, sandbox: &Sandbox) -> io::Result<Rendered> {
        self.uncached = Vec::new();
        let (variables, runs) = (self.variables.as_ref(), self.runs.as_deref());
        let job = Job { tree, sandbox, deadline: recipe.deadline, variables, keys: &self.keys, runs };
        let (mut old_files, mut old_builds) =
            (std::mem::take(&mut self.by_file), std::mem::take(&mut self.by_directory));
        let Survey { top, is_kustomized, files, kustomized, findings: mut all } =
            survey(tree, &recipe.path, recipe.is_like_flux)?;
        let namespace = recipe.target_namespace.as_deref();
        let mut build = |root: Root, all: &mut Rendered| {
            let built = kustomize::build(&job, &root, old_builds.remove(root.directory))?;
            all.add(built.rendered());
            self.by_directory.insert(root.directory.to_owned(), built);
            io::Result::Ok(())
        };
        let root = Root { directory: &top, overlay: &recipe.overlay, namespace, resources: None };

        if is_kustomized {
            build(root, &mut all)?;
        } else if (recipe.is_like_flux || !recipe.overlay.is_empty()) && all.problems.is_empty() {
            let mut resources = kustomized;
            for (path, content) in files {
                if is_manifest(tree, path, content)? {
                    resources.push(path);
                } else {
                    all.skipped.push(not_a_manifest(path));
                }
            }
            if !resources.is_empty() || !recipe.overlay.is_empty() {
                build(Root { resources: Some(&resources), ..root }, &mut all)?;
            }
        } else {
            for directory in kustomized {
                build(Root { directory, overlay: &Overlay::default(), ..root }, &mut all)?;
            }
            for (path, content) in files {
                let one = match old_files.remove(path) {
                    Some((hash, one)) if hash == content.hash && one.error_kind == ErrorKind::Files => one,
                    _ => read_file(&job, path, content)?,
                };
                all.add(&one);
                self.by_file.insert(path.to_owned(), (content.hash.clone(), one));
                if all.has_copied_too_much(path) {
                    break;
                }
            }
            if self.by_file.len() <= FEW_FILES && self.keys == Keys::None {
                self.uncached = std::mem::take(&mut self.by_file).into_keys().collect();
            }
            if let Some(namespace) = namespace {
                retarget::references(&mut all.manifests, namespace);
            }
        }
        if let Some(metadata) = &recipe.metadata {
            for one in &mut all.manifests {
                *one = one.edited(|object| manifest::add_metadata(object, metadata));
            }
        }
        Ok(all)
    }
}

fn not_a_manifest(path: &str) -> Problem {
    Problem::in_file(path, "not a Kubernetes manifest")
}

fn is_something_else(documents: &[Document]) -> bool {
    !documents.is_empty() && !documents.iter().any(|document| manifest::resembles_one(&document.value))
}

/// One that cannot be read counts, so that it is reported.
fn is_manifest(tree: &dyn Tree, path: &str, content: &File) -> io::Result<bool> {
    if content.size > LARGEST_FILE {
        return Ok(true);
    }
    let bytes = tree.read(content)?;
    if manifest::is_plainly_none(&bytes) {
        return Ok(false);
    }
    let is_hidden = Sealed::recognise(path, &bytes).is_some_and(|sealed| sealed.hides_its_shape());
    Ok(is_hidden || !yaml::load(&bytes).is_ok_and(|documents| is_something_else(&documents)))
}

fn read_file(job: &Job, path: &str, content: &File) -> io::Result<Rendered> {
    let mut one = Rendered::default();
    if content.size > LARGEST_FILE {
        one.problems.push(Problem::in_file(path, TOO_LARGE));
        return Ok(one);
    }
    let bytes = job.tree.read(content)?;
    if manifest::is_plainly_none(&bytes) {
        one.skipped.push(not_a_manifest(path));
        return Ok(one);
    }
    let (mut documents, mut secrets) = (yaml::load(&bytes), Vec::new());
    let is_sealed = |sealed: &Sealed| sealed.hides_its_shape() || !is_something_else(&sealed.documents);
    if let Some(sealed) = Sealed::recognise(path, &bytes).filter(is_sealed) {
        documents = match sealed.open(job.keys, job.sandbox, job.deadline) {
            Ok(opened) => {
                secrets = opened.secrets;
                // Lines are those of the file in Git.
                let line = |index: usize| sealed.documents.get(index).map_or(1, |document| document.line);
                let placed = |(index, document): (usize, Document)| Document::at(line(index), document.value);
                yaml::load(&opened.bytes).map(|all| all.into_iter().enumerate().map(placed).collect())
            }
            Err(error) => {
                one.fail(path, error);
                Ok(Vec::new())
            }
        };
    }
    match documents {
        Err(error) => one.problems.push(Problem::of_syntax(path, error)),
        Ok(documents) if is_something_else(&documents) => one.skipped.push(not_a_manifest(path)),
        Ok(documents) => {
            let (file, filling): (Arc<str>, _) = (path.into(), Filling { variables: job.variables, secrets: &secrets });
            documents.into_iter().for_each(|document| manifest::collect(&file, document, filling, &mut one));
        }
    }
    if !one.problems.is_empty() {
        let text = crate::text::searchable(&bytes);
        let hides_names =
            one.error_kind != ErrorKind::Files || !secrets.is_empty() || job.variables.is_some() && text.contains("${");
        if !hides_names {
            one.unread.push(Unread { file: path.to_owned(), text: text.into() });
        }
    }
    Ok(one)
}
