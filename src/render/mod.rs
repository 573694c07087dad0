//! Files to objects.

mod compose;
pub mod edit;
pub mod helm;
mod kustomize;
mod lines;
mod manifest;
mod paths;
mod renderer;
mod retarget;
mod scalar;
mod secrets;
pub mod set;
mod sops;
mod substitute;
mod survey;
mod yaml;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::lines::line_of;
pub use compose::{ComposeError, Composition, compose};
pub use kustomize::Runs;
pub use manifest::Manifest;
pub use paths::is_kustomization;
pub use renderer::{Fingerprint, Recipe, Renderer};
pub use sops::Keys;
pub use substitute::Variables;
pub use survey::units;

use crate::api::ObjectId;
use crate::api::names::HOME_NAMESPACE;
use crate::process::{self, Sandbox};
use crate::source::Tree;

const LARGEST_FILE: u64 = 64 << 20;
const TOO_LARGE: &str = "the file is above the limit of 64 MiB";

/// Something wrong, or worth a notice, at a place in the source. It never quotes a value from the file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl Problem {
    fn of_syntax(file: &str, error: yaml::Error) -> Self {
        Self { file: file.to_owned(), line: Some(error.line), cause: error.cause }
    }

    pub fn in_file(file: &str, cause: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, cause: cause.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

/// What the problems come from, and so whether trying again may help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    #[default]
    Files,
    /// A slow machine, or a server.
    Circumstances,
    Keys,
    /// It could not be started.
    Program,
}

/// A plain manifest that could not be read. The objects that it would give are named in its text.
#[derive(Clone)]
pub struct Unread {
    file: String,
    text: Arc<str>,
}

/// With any problem nothing may be applied; `manifests` then holds what the sound files gave.
#[derive(Clone, Default)]
pub struct Rendered {
    pub manifests: Vec<Arc<Manifest>>,
    pub problems: Vec<Problem>,
    pub error_kind: ErrorKind,
    /// Files that are not manifests.
    pub skipped: Vec<Problem>,
    /// Variables without a value, which were left empty.
    pub warnings: Vec<Problem>,
    /// The paths that a ResourceSet has taken as inputs.
    pub inputs: Vec<String>,
    pub unread: Vec<Unread>,
    /// The memory that the aliases in its files have copied.
    pub copied: usize,
}

impl Rendered {
    /// The texts that name every object which is missing from `manifests`. `None` if any object may be missing.
    pub fn unread_texts(&self) -> Option<Vec<Arc<str>>> {
        let is_known = |problem: &Problem| self.unread.iter().any(|unread| unread.file == problem.file);
        self.problems.iter().all(is_known).then(|| self.unread.iter().map(|unread| unread.text.clone()).collect())
    }

    fn add(&mut self, other: &Self) {
        self.manifests.extend_from_slice(&other.manifests);
        self.problems.extend_from_slice(&other.problems);
        self.skipped.extend_from_slice(&other.skipped);
        self.warnings.extend_from_slice(&other.warnings);
        self.unread.extend_from_slice(&other.unread);
        self.error_kind = self.error_kind.max(other.error_kind);
        self.copied += other.copied;
    }

    /// Says so at `file`, after which no more is to be read.
    fn has_copied_too_much(&mut self, file: &str) -> bool {
        let is_over = self.copied > yaml::ALIAS_BUDGET;
        if is_over {
            self.problems.push(Problem::in_file(file, format!("with the files before it, {}", yaml::TOO_MANY_COPIES)));
            // What the files after it define is not known.
            self.unread.clear();
        }
        is_over
    }

    fn fail(&mut self, file: &str, RenderError { error_kind, cause }: RenderError) {
        self.problems.push(Problem::in_file(file, cause));
        self.error_kind = self.error_kind.max(error_kind);
    }
}

/// What a render would read.
#[derive(Default)]
pub struct Reads {
    pub files: Vec<String>,
    /// The directory that it is of, and those below it that kustomize builds.
    pub roots: Vec<String>,
    pub needs_kustomize: bool,
    pub is_remote: bool,
    /// It would fail, and so may need more.
    pub has_problems: bool,
}

/// What the parts of one render share.
struct Job<'a> {
    tree: &'a dyn Tree,
    sandbox: &'a Sandbox,
    deadline: Duration,
    variables: Option<&'a Variables>,
    keys: &'a Keys,
    runs: Option<&'a Runs>,
}

/// Why a program gave no result.
#[derive(Clone, Debug)]
pub struct RenderError {
    pub error_kind: ErrorKind,
    pub cause: String,
}

impl RenderError {
    fn in_files(cause: impl Into<String>) -> Self {
        Self { error_kind: ErrorKind::Files, cause: cause.into() }
    }
}

impl From<process::Error> for RenderError {
    fn from(error: process::Error) -> Self {
        match error {
            process::Error::Limit(..) => Self::in_files(error.to_string()),
            process::Error::Deadline(_) => Self {
                error_kind: ErrorKind::Circumstances,
                cause: format!("rendering gave {error}, which is spec.timeout"),
            },
            _ => Self { error_kind: ErrorKind::Program, cause: error.to_string() },
        }
    }
}

/// Reads a file that holds at most one document, such as the settings.
pub fn read_document(bytes: &[u8]) -> Result<Option<serde_json::Value>, String> {
    let mut documents = yaml::load(bytes).map_err(|error| format!("line {}: {}", error.line, error.cause))?;
    match documents.get(1) {
        Some(second) => Err(format!("line {}: only one document is allowed", second.line)),
        None => Ok(documents.pop().map(|document| document.value)),
    }
}

/// For an object of `group` that names none: its owner's. But workloads do not belong in the daemon's, so there it is kubectl's default.
pub fn default_namespace<'a>(owner: &'a ObjectId, group: &str) -> &'a str {
    if owner.namespace == HOME_NAMESPACE && group != owner.group { "default" } else { &owner.namespace }
}

/// The objects that are defined more than once. `ids` gives each manifest's identity in the cluster.
pub fn duplicates<'a>(objects: impl IntoIterator<Item = (&'a ObjectId, &'a Manifest)>) -> Vec<Problem> {
    let mut first = HashMap::new();
    let repeated = objects.into_iter().filter_map(|(id, manifest)| {
        let earlier: &Manifest = first.insert(id, manifest)?;
        Some(manifest.problem(format!("{id} is already defined at {}", earlier.place())))
    });
    repeated.collect()
}

#[cfg(test)]
mod tests;
