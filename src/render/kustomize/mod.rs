//! Builds with the real `kustomize`.

mod closure;
mod inputs;
mod overlay;
mod runs;

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use self::closure::{Closure, Walk, cleaned};
use self::inputs::{Inputs, OpenedFiles, Origins};
pub use self::overlay::Overlay;
pub use self::runs::Runs;
use super::manifest::{self, Filling};
use super::paths::join;
use super::yaml::{self, Document};
use super::{ErrorKind, Job, Problem, Reads, RenderError, Rendered, secrets};
use crate::process::{Confinement, Network, Program, Sandbox, SandboxDir, program_digest};
use crate::source::paths::{in_directory, resolve};
use crate::source::{File, Tree};

const KUSTOMIZE: Program = Program { name: "kustomize", package: "kustomize" };
/// The checkout's place in the sandbox.
const TOP: &str = "source";
const FILE: &str = "kustomization.yaml";

/// Where kustomize quotes whole patches, settings, objects and lines as bytes, which may be a Secret's.
static QUOTATIONS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?s) with config: `.*`| from \[patch: ".*"\]| ?\[\d+( \d+)+\]|map\[(string|interface \{\})\]interface \{\}\{.*\}"#).ok()
});

#[derive(Clone, Copy)]
pub struct Root<'a> {
    pub directory: &'a str,
    pub overlay: &'a Overlay,
    pub namespace: Option<&'a str>,
    /// For a directory without a kustomization file: the files and directories to make one of.
    pub resources: Option<&'a [&'a str]>,
}

/// A build, kept for as long as nothing that it read changes.
#[derive(Default)]
pub struct Built {
    /// `None` if it is not to be reused.
    digest: Option<[u8; 32]>,
    files: Vec<String>,
    opened: OpenedFiles,
    /// Kept only if there are variables, which may change by themselves.
    output: Option<Output>,
    rendered: Option<Rendered>,
}

struct Output {
    text: Vec<u8>,
    file: Arc<str>,
    origins: Origins,
    decrypted: Vec<String>,
}

impl Built {
    pub fn rendered(&self) -> &Rendered {
        static NOTHING: LazyLock<Rendered> = LazyLock::new(Rendered::default);
        self.rendered.as_ref().unwrap_or(&NOTHING)
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// For when the variables have changed. Returns whether it is still of use.
    pub fn forget_filling(&mut self) -> bool {
        self.rendered = None;
        self.output.is_some()
    }
}

impl Output {
    fn fill(&self, job: &Job) -> Rendered {
        let mut rendered = Rendered::default();
        match yaml::load_output(&self.text) {
            Err(error) => rendered
                .problems
                .push(Problem::in_file(&self.file, format!("in what kustomize built: {}", error.cause))),
            Ok(documents) => {
                let filling = Filling { variables: job.variables, secrets: &self.decrypted };
                for Document { value, .. } in documents {
                    let (file, line) = self.origins.of(&value).unwrap_or((self.file.clone(), 0));
                    manifest::collect(&file, Document::at(line, value), filling, &mut rendered);
                }
            }
        }
        rendered
    }
}

/// Blocks. `None` if kustomize is not installed.
pub fn version() -> Option<[u8; 32]> {
    program_digest(KUSTOMIZE.name)
}

pub fn build(job: &Job, root: &Root, previous: Option<Built>) -> io::Result<Built> {
    let mut previous = previous.unwrap_or_default();
    let (closure, file, edited) = explore(job.tree, job.sandbox.allows_remote_bases, root)?;
    let mut hash = Sha256::new_with_prefix(version().unwrap_or_default());
    let all = closure.files.values().map(|(file, _)| file).chain(closure.links.values());
    all.clone().for_each(|file| hash.update(json!([file.path, file.hash]).to_string()));
    hash.update(edited.as_deref().unwrap_or_default());
    let digest = closure.problems.is_empty().then(|| hash.finalize().into());
    if digest.is_some() && digest == previous.digest {
        previous.rendered = previous.rendered.or_else(|| previous.output.as_ref().map(|output| output.fill(job)));
        return Ok(previous);
    }

    let files = all.map(|file| file.path.clone()).collect();
    let mut inputs = Inputs { secrets: closure.literals.clone(), ..Inputs::default() };
    for (file, uses) in closure.files.values() {
        inputs.read(job, file, uses, &mut previous.opened)?;
    }
    let Inputs { mut contents, origins, decrypted, secrets, opened, findings: mut rendered } = inputs;
    rendered.problems.extend_from_slice(&closure.problems);
    rendered.problems.sort();
    rendered.problems.dedup();
    contents.extend(edited.map(|text| (file.clone(), text.into_bytes())));
    let links = closure.links.values().filter(|link| contents.iter().all(|(path, _)| *path != link.path));
    let link = |link: &&File| Ok((join(TOP, &link.path), String::from_utf8_lossy(&job.tree.read(link)?).into_owned()));
    let links: Vec<_> = links.map(link).collect::<io::Result<_>>()?;

    let mut output = None;
    if rendered.problems.is_empty() {
        let network = if closure.is_remote { Network::Allowed } else { Network::Denied };
        let make = || {
            let dir = job.sandbox.directory(job.deadline)?;
            contents.iter().try_for_each(|(path, content)| dir.put(&join(TOP, path), content))?;
            dir.link(&links)?;
            run(&dir, root.directory, network, &[secrets.as_slice(), &decrypted].concat())
        };
        let built = job.runs.map_or_else(make, |runs| runs.once(root.directory, &contents, &links, make));
        match built {
            Ok(text) => rendered = output.insert(Output { text, file: file.into(), origins, decrypted }).fill(job),
            Err(error) => rendered.fail(&file, error),
        }
    }
    let (digest, output) =
        (digest.filter(|_| rendered.error_kind == ErrorKind::Files), output.filter(|_| job.variables.is_some()));
    Ok(Built { digest, files, opened, output, rendered: Some(rendered) })
}

/// The files that a build of `directory` would read.
pub fn files_read(tree: &dyn Tree, directory: &str) -> io::Result<Vec<String>> {
    let mut walk = Walk::new(tree, true);
    if let Some((file, document)) = walk.open(directory)? {
        walk.kustomization(directory, file, &document, None)?;
    }
    Ok(walk.closure.files.keys().chain(walk.closure.links.keys()).map(|path| (*path).to_owned()).collect())
}

/// Adds what [`build`] would read.
pub fn add_reads(tree: &dyn Tree, root: &Root, reads: &mut Reads) -> io::Result<()> {
    let (closure, ..) = explore(tree, true, root)?;
    reads.files.extend(closure.files.keys().chain(closure.links.keys()).map(|path| (*path).to_owned()));
    reads.is_remote |= closure.is_remote;
    reads.has_problems |= !closure.problems.is_empty();
    Ok(())
}

/// Also returns the path of the root's file, and its text unless that is as in the tree.
fn explore<'a>(
    tree: &'a dyn Tree,
    allows_remote: bool,
    root: &Root,
) -> io::Result<(Closure<'a>, String, Option<String>)> {
    let mut walk = Walk::new(tree, allows_remote);
    let (file, mut document) = match root.resources {
        Some(resources) => {
            let relative = |path: &&str| format!("./{}", path[root.directory.len()..].trim_start_matches('/'));
            (
                join(root.directory, FILE),
                Document::at(0, json!({"resources": Vec::from_iter(resources.iter().map(relative))})),
            )
        }
        None => match walk.open(root.directory)? {
            Some((file, document)) => (file.to_owned(), document),
            None => return Ok((walk.closure, join(root.directory, FILE), None)),
        },
    };
    let exists = |entry: &str| {
        let path = cleaned(root.directory, entry).and_then(|path| resolve(tree, &path).ok()?);
        entry.contains("://") || path.is_none_or(|path| !in_directory(tree, &path).is_empty())
    };
    if let Some(fields) = document.value.as_object_mut() {
        root.overlay.edit(fields, root.namespace, exists);
    }
    walk.kustomization(root.directory, &file, &document, None)?;
    let is_edited = root.resources.is_some() || root.namespace.is_some() || !root.overlay.is_empty();
    Ok((walk.closure, file, is_edited.then(|| document.value.to_string())))
}

fn run(dir: &SandboxDir, directory: &str, network: Network, secrets: &[String]) -> Result<Vec<u8>, RenderError> {
    let output = dir.run(KUSTOMIZE, network, b"", |command| {
        command.arg("build").arg(dir.path(TOP).join(directory));
        command.env("GIT_ALLOW_PROTOCOL", "http:https").env("GIT_TERMINAL_PROMPT", "0");
        // A transformer's settings can be built, so the walk may not see every path. Then the kernel keeps it in, or it itself.
        if Confinement::is_possible() {
            command.arg("--load-restrictor=LoadRestrictionsNone");
        }
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = dir.relative(&output.stderr, TOP);
    let complaint = complaint.split_once("Error: ").map_or(complaint.as_str(), |(_, rest)| rest);
    let complaint = QUOTATIONS.as_ref().map(|quotations| quotations.replace_all(complaint, "")).unwrap_or_default();
    let error_kind = if network == Network::Allowed { ErrorKind::Circumstances } else { ErrorKind::Files };
    Err(RenderError { error_kind, cause: format!("kustomize: {}", secrets::scrubbed(&complaint, secrets)) })
}

/// Patches objects that are at hand. Each comes with the file that it is from.
pub fn transform(
    sandbox: &Sandbox,
    deadline: Duration,
    objects: Vec<(Arc<str>, Value)>,
    overlay: &Overlay,
    secrets: &[String],
) -> Result<Vec<(Arc<str>, Value)>, RenderError> {
    if objects.is_empty() || overlay.is_empty() {
        return Ok(objects);
    }
    let (mut origins, mut secrets, mut text) = (Origins::default(), secrets.to_vec(), String::new());
    for (file, object) in &objects {
        origins.add(object, file, 0);
        secrets::of_secret(object, &mut secrets);
        text += &format!("---\n{object}\n");
    }
    let mut fields = Map::from_iter([("resources".to_owned(), json!(["objects.yaml"]))]);
    overlay.edit(&mut fields, None, |_| true);
    let dir = sandbox.directory(deadline)?;
    dir.put(&join(TOP, "objects.yaml"), text)?;
    dir.put(&join(TOP, FILE), Value::Object(fields).to_string())?;
    let documents = yaml::load_output(&run(&dir, "", Network::Denied, &secrets)?)
        .map_err(|error| RenderError::in_files(error.cause))?;
    let placed = |Document { value, .. }| {
        (origins.of(&value).map_or_else(|| "spec.postRenderers".into(), |(file, _)| file), value)
    };
    Ok(documents.into_iter().map(placed).collect())
}
