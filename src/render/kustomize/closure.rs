//! Which files kustomize will read. It is given those and no others, and runs again only when one of them changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde_json::Value;

use crate::api::group_of;
use crate::api::names::GROUP;
use crate::render::manifest::list_items;
use crate::render::paths::{join, kustomizations_in};
use crate::render::secrets::leaves;
use crate::render::yaml::{self, Document};
use crate::render::{LARGEST_FILE, Problem, TOO_LARGE};
use crate::source::paths::{find, in_directory, resolve_through};
use crate::source::{File, Tree};

const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// A generator takes it as it is.
    Data,
    SecretData,
    /// Patches and settings.
    Yaml,
    Objects,
}

#[derive(Default)]
pub struct Closure<'a> {
    /// By path without links.
    pub files: BTreeMap<&'a str, (&'a File, BTreeSet<Use>)>,
    pub links: BTreeMap<&'a str, &'a File>,
    /// Secret values that stand in kustomization files.
    pub literals: Vec<String>,
    pub is_remote: bool,
    pub problems: Vec<Problem>,
}

pub struct Walk<'a> {
    pub tree: &'a dyn Tree,
    pub allows_remote: bool,
    pub closure: Closure<'a>,
    /// The directories that are being walked, and those that were, with what for.
    trail: Vec<String>,
    done: BTreeSet<(String, Option<String>)>,
}

/// Where an entry is written.
#[derive(Clone, Copy)]
struct Place<'p> {
    /// What its paths are relative to.
    directory: &'p str,
    file: &'p str,
    line: Option<usize>,
    /// If its objects are the settings of transformers: the directory that their paths are relative to.
    configures: Option<&'p str>,
}

/// kustomize does not mind a field's case.
fn field<'v>(object: &'v Value, name: &str) -> &'v Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

/// A list's items, or a single value as one.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn is_remote(entry: &str) -> bool {
    let first = entry.split('/').next().unwrap_or_default();
    entry.contains("://")
        || entry.starts_with("git::")
        || first.eq_ignore_ascii_case("github.com")
        || first.contains('@') && first.contains(':')
}

/// Go drops `..` with the name before it, even if that is a link. `None` if it leaves the tree.
pub fn cleaned(directory: &str, entry: &str) -> Option<String> {
    let mut parts: Vec<_> = directory.split('/').filter(|part| !part.is_empty()).collect();
    for part in entry.split('/').filter(|part| !["", "."].contains(part)) {
        match part {
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    (!entry.starts_with('/')).then(|| parts.join("/"))
}

impl<'a> Walk<'a> {
    pub fn new(tree: &'a dyn Tree, allows_remote: bool) -> Self {
        Self { tree, allows_remote, closure: Closure::default(), trail: Vec::new(), done: BTreeSet::new() }
    }

    fn refuse(&mut self, at: Place, cause: String) {
        self.closure.problems.push(Problem { file: at.file.to_owned(), line: at.line, cause });
    }

    /// The kustomization file of a directory, with its path as written. `None` if there is a problem.
    pub fn open(&mut self, directory: &str) -> io::Result<Option<(&'a str, Document)>> {
        let found: Vec<_> = kustomizations_in(self.tree, directory).collect();
        let [named, rest @ ..] = &found[..] else { return Ok(None) };
        let at = Place { directory: "", file: &named.path, line: None, configures: None };
        if let Some(second) = rest.first() {
            self.refuse(at, format!("{} is there too; a directory may have only one", second.path));
            return Ok(None);
        }
        let Some(file) = self.file(at, &named.path, Use::Yaml)? else { return Ok(None) };
        let document = match yaml::load(&self.tree.read(file)?) {
            Ok(documents) => documents.into_iter().next().filter(|document| document.value.is_object()),
            Err(error) => {
                self.closure.problems.push(Problem::of_syntax(&named.path, error));
                return Ok(None);
            }
        };
        match document {
            None => self.refuse(at, "it is empty, or is not a map".into()),
            Some(own) if group_of(own.value["apiVersion"].as_str().unwrap_or_default()) == GROUP => {
                self.refuse(at, "this name is kustomize's; give a moorline resource's file another".into());
            }
            Some(document) => return Ok(Some((&named.path, document))),
        }
        Ok(None)
    }

    pub fn kustomization(
        &mut self,
        directory: &str,
        file: &str,
        document: &Document,
        configures: Option<&str>,
    ) -> io::Result<()> {
        self.trail.push(directory.to_owned());
        for (name, value) in document.value.as_object().into_iter().flatten() {
            for (index, item) in each(value).iter().enumerate().filter(|(_, item)| !item.is_null()) {
                let line = document.lines.get(&format!("{name}/{index}")).or(document.lines.get(name)).copied();
                let (at, text) = (Place { directory, file, line, configures }, item.as_str().unwrap_or_default());
                let is_inline = text.contains('\n') || text.starts_with('{');
                let patch = field(item, "patch").as_str().or(is_inline.then_some(text));
                self.closure.literals.extend(patch.filter(|_| item.to_string().contains("Secret")).map(str::to_owned));
                match &*name.to_ascii_lowercase() {
                    "resources" | "bases" | "components" => self.resource(at, text)?,
                    "generators" | "transformers" | "validators" if is_inline => self.settings(at, text.as_bytes())?,
                    "generators" | "transformers" | "validators" => {
                        self.resource(Place { configures: Some(directory), ..at }, text)?
                    }
                    "crds" | "configurations" | "patchesstrategicmerge" => self.paths(at, item, Use::Yaml)?,
                    "patches" | "patchesjson6902" | "replacements" | "openapi" => {
                        self.paths(at, field(item, "path"), Use::Yaml)?
                    }
                    "configmapgenerator" => self.generator(at, item, "ConfigMap")?,
                    "secretgenerator" => self.generator(at, item, "Secret")?,
                    "helmcharts" | "helmchartinflationgenerator" => {
                        self.refuse(at, format!("{name} needs a plugin, and plugins are off; use a HelmRelease"));
                    }
                    _ => {}
                }
            }
        }
        self.trail.pop();
        Ok(())
    }

    /// The entry's path without links, unless it is remote or refused.
    fn locate(&mut self, at: Place, entry: &str) -> io::Result<Option<String>> {
        if is_remote(entry) {
            self.closure.is_remote = true;
            // The entry is not quoted: a URL may have a token in it.
            if entry.to_ascii_lowercase().trim_start_matches("git::").starts_with("file:") {
                self.refuse(at, "a file:// URL leads outside the repository".into());
            } else if !self.allows_remote {
                self.refuse(at, "a remote base or file is allowed only under --allow-remote-bases".into());
            }
            return Ok(None);
        }
        let mut links = Vec::new();
        let path = cleaned(at.directory, entry)
            .map(|path| resolve_through(self.tree, &path, &mut links))
            .transpose()?
            .flatten();
        match path {
            Some(_) => self.closure.links.extend(links.into_iter().map(|link| (link.path.as_str(), link))),
            None => self.refuse(at, format!("{entry:?} leads outside the repository")),
        }
        Ok(path)
    }

    fn file(&mut self, at: Place, entry: &str, purpose: Use) -> io::Result<Option<&'a File>> {
        let Some(path) = self.locate(at, entry)? else { return Ok(None) };
        match find(self.tree, &path) {
            None => self.refuse(
                at,
                format!(
                    "there is no file {entry:?} in this revision, or .sourceignore or a default rule leaves it out"
                ),
            ),
            Some(file) if file.size > LARGEST_FILE => self.closure.problems.push(Problem::in_file(&path, TOO_LARGE)),
            Some(file) => {
                self.closure.files.entry(&file.path).or_insert_with(|| (file, BTreeSet::new())).1.insert(purpose);
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn paths(&mut self, at: Place, entries: &Value, purpose: Use) -> io::Result<()> {
        let is_path = |text: &&str| !text.is_empty() && !text.contains('\n') && !text.starts_with('{');
        each(entries)
            .iter()
            .filter_map(Value::as_str)
            .filter(is_path)
            .try_for_each(|entry| self.file(at, entry, purpose).map(drop))
    }

    fn resource(&mut self, at: Place, entry: &str) -> io::Result<()> {
        let Some(path) = self.locate(at, entry)? else { return Ok(()) };
        if in_directory(self.tree, &path).is_empty() {
            let file = self.file(at, entry, if at.configures.is_some() { Use::Yaml } else { Use::Objects })?;
            if let (Some(file), Some(directory)) = (file, at.configures) {
                self.settings(Place { directory, file: &file.path, line: None, ..at }, &self.tree.read(file)?)?;
            }
        } else if self.trail.contains(&path) || self.trail.len() == DEEPEST {
            self.refuse(at, format!("{entry:?} leads back here, or more than {DEEPEST} bases deep"));
        } else if kustomizations_in(self.tree, &path).next().is_none() {
            self.refuse(at, format!("there is no {}", join(&path, "kustomization.yaml")));
        } else if self.done.insert((path.clone(), at.configures.map(str::to_owned)))
            && let Some((file, document)) = self.open(&path)?
        {
            self.kustomization(&path, file, &document, at.configures)?;
        }
        Ok(())
    }

    /// Those of built-in generators and transformers. What does not parse is reported when the file is read.
    fn settings(&mut self, at: Place, text: &[u8]) -> io::Result<()> {
        let listed = |Document { mut value, .. }| list_items(&mut value).unwrap_or_else(|| vec![value]);
        for value in yaml::load(text).unwrap_or_default().into_iter().flat_map(listed) {
            match value["kind"].as_str().unwrap_or_default() {
                kind if value["apiVersion"] != "builtin" || kind.starts_with("Helm") => {
                    self.refuse(at, format!("{kind} is a plugin, and plugins are off"));
                }
                "ConfigMapGenerator" => self.generator(at, &value, "ConfigMap")?,
                "SecretGenerator" => self.generator(at, &value, "Secret")?,
                _ => {
                    let replacements = each(field(&value, "replacements")).iter().map(|item| field(item, "path"));
                    let named = ["path", "paths", "targetFilePath"].map(|name| field(&value, name));
                    named.into_iter().chain(replacements).try_for_each(|entries| self.paths(at, entries, Use::Yaml))?;
                }
            }
        }
        Ok(())
    }

    fn generator(&mut self, at: Place, generator: &Value, kind: &str) -> io::Result<()> {
        let purpose = if kind == "Secret" { Use::SecretData } else { Use::Data };
        if purpose == Use::SecretData {
            let mut literals = Vec::new();
            leaves(field(generator, "literals"), &mut literals);
            let value =
                |literal: &String| literal.split_once('=').map_or(literal.as_str(), |(_, value)| value).to_owned();
            self.closure.literals.extend(literals.iter().map(value));
        }
        for entry in each(field(generator, "files")).iter().filter_map(Value::as_str) {
            self.file(at, entry.split_once('=').map_or(entry, |(_, path)| path), purpose)?;
        }
        ["envs", "env"].iter().try_for_each(|name| self.paths(at, field(generator, name), purpose))
    }
}
