//! What tofu finds on disk: the module's files, and what moorline adds to them.

use std::collections::BTreeMap;
use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::hcl::{self, is_configuration};
use super::module::{LOCK_FILE, join};
use super::{Backend, Job};
use crate::source::paths::{find, resolve};

/// tofu loads such files by name, so this comes after the module's own and before the copies of `tfVarsFiles`.
const VARIABLES_FILE: &str = "zzz-moorline--spec.auto.tfvars.json";
pub const RESCUE_FILE: &str = "errored.tfstate";

pub enum Entry {
    File { content: Vec<u8>, executable: bool },
    Link(String),
    Secret(Vec<u8>),
}

pub struct Layout {
    /// By path from the top of the repository. The lock file is not among them: it stays as `init` has left it.
    pub tree: BTreeMap<String, Entry>,
    pub home: BTreeMap<String, Vec<u8>>,
    pub lock_file: Option<Vec<u8>>,
}

/// As a file that tofu loads by itself, in every command, and after all others.
pub fn var_file_copy(index: usize, path: &str) -> String {
    format!("zzz-moorline-{index:02}.auto.tfvars{}", if path.ends_with(".json") { ".json" } else { "" })
}

pub fn with_workspace(content: Vec<u8>, workspace: &str) -> Vec<u8> {
    String::from_utf8(content).map_or_else(|not| not.into_bytes(), |text| hcl::with_workspace(&text, workspace).into())
}

impl Layout {
    /// Blocks.
    pub fn of(job: &Job) -> io::Result<Self> {
        let (module, mut tree) = (&job.module, BTreeMap::new());
        let read = |path: &str| {
            resolve(&*module.tree, path)?
                .and_then(|path| find(&*module.tree, &path))
                .map(|file| module.tree.read(file))
                .transpose()
        };
        for file in &module.files {
            let (content, executable) = (module.tree.read(file)?, file.executable);
            let is_native = is_configuration(&file.path) && !file.path.ends_with(".json");
            let entry = match job.options.written_workspace() {
                _ if file.link => Entry::Link(String::from_utf8_lossy(&content).into_owned()),
                Some(workspace) if is_native => Entry::File { content: with_workspace(content, workspace), executable },
                _ => Entry::File { content, executable },
            };
            tree.insert(file.path.clone(), entry);
        }
        let [lock_file, rescue] = [LOCK_FILE, RESCUE_FILE].map(|name| join(&module.directory, name));
        tree.retain(|path, _| *path != lock_file && *path != rescue);

        let mut add = |name: &str, entry| tree.insert(join(&module.directory, name), entry);
        let plain = |content| Entry::File { content, executable: false };
        let decode = |content: &String| BASE64_STANDARD.decode(content).map_err(io::Error::other);
        if let Some((name, block)) = backend_file(job) {
            add(name, plain(format!("terraform {{\n{block}\n}}\n").into()));
        }
        if !job.given.variables.is_empty() {
            add(VARIABLES_FILE, Entry::Secret(json!(job.given.variables).to_string().into()));
        }
        for (index, path) in module.var_files.iter().enumerate() {
            add(&var_file_copy(index, path), plain(read(path)?.ok_or(io::ErrorKind::NotFound)?));
        }
        for (path, content) in &job.given.module_files {
            add(path, Entry::Secret(decode(content)?));
        }
        let home = job.given.credentials.home_files.iter().map(|(path, content)| Ok((path.clone(), decode(content)?)));
        Ok(Self { home: home.collect::<io::Result<_>>()?, lock_file: read(&lock_file)?, tree })
    }
}

fn backend_file(job: &Job) -> Option<(&'static str, &str)> {
    const HTTP: &str = r#"backend "http" {}"#;
    const OVERRIDE: &str = "zzz_moorline_override.tf";
    match &job.options.backend {
        // Should the module have a backend after all, tofu refuses two; an override would displace it without a word.
        Backend::Cluster { .. } if !job.module.has_backend => Some(("moorline_backend.tf", HTTP)),
        Backend::Cluster { .. } => Some((OVERRIDE, HTTP)),
        Backend::Custom(custom) => Some((OVERRIDE, custom)),
        Backend::Module { .. } => None,
    }
}
