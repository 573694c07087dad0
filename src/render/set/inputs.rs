//! A ResourceSet's inputs, as far as its spec and its source's files give them.

use std::collections::{BTreeSet, HashSet};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::api::{FileInputs, InputsFrom, ResourceSetSpec};
use crate::git_host::PullRequest;
use crate::render::read_document;
use crate::source::Tree;
use crate::source::paths::{find, plain, resolve};

pub const MOST_INPUTS: usize = 10_000;
const LARGEST_FILE: u64 = 1 << 20;
/// Between the keys of a pair.
pub const TIMES: &str = " × ";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Input {
    /// What tells it from the others: its name, its path, or `#` and a request's number.
    pub key: String,
    pub values: Map<String, Value>,
    /// More values, which anyone who opens a pull request chooses.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub text: Map<String, Value>,
    /// The pull request that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// Why its values could not be read.
    #[serde(skip)]
    pub error: Option<String>,
}

impl Input {
    pub fn of_request(request: &PullRequest) -> Self {
        let PullRequest { number, head, title, branch, author, labels, .. } = request;
        Self::numbered(
            *number,
            head,
            json!({"title": title, "branch": branch, "author": author.name, "labels": labels}),
        )
    }

    /// No host gives a request the number 0.
    pub fn of_imagined_request(labels: &[String]) -> Self {
        Self::numbered(
            0,
            &"0".repeat(40),
            json!({"title": "none", "branch": "none", "author": "none", "labels": labels}),
        )
    }

    fn numbered(number: u64, sha: &str, text: Value) -> Self {
        let map = |value: Value| value.as_object().cloned().unwrap_or_default();
        Self {
            key: format!("#{number}"),
            values: map(json!({"name": format!("pr-{number}"), "number": number, "sha": sha})),
            text: map(text),
            request: Some(number),
            error: None,
        }
    }

    /// `None` if there is no text.
    pub(super) fn with_text(&self) -> Option<Value> {
        let mut all = Some(self.values.clone()).filter(|_| !self.text.is_empty())?;
        for (key, text) in &self.text {
            match (all.get_mut(key), text) {
                (Some(Value::Object(second)), Value::Object(text)) => second.extend(text.clone()),
                _ => _ = all.insert(key.clone(), text.clone()),
            }
        }
        Some(all.into())
    }

    fn times(&self, key: &str, second: &Self) -> Self {
        let mut pair = self.clone();
        pair.key = format!("{}{TIMES}{}", self.key, second.key);
        pair.request = self.request.or(second.request);
        pair.error = pair.error.or(second.error.clone());
        if pair.values.insert(key.to_owned(), second.values.clone().into()).is_some() || self.text.contains_key(key) {
            pair.error = Some(format!("it has the key {key}, which spec.multiplyBy.as names too"));
        }
        pair.text.extend((!second.text.is_empty()).then(|| (key.to_owned(), second.text.clone().into())));
        pair
    }
}

/// The inputs that only the cluster or the Git host knows.
pub type Live<'a> = &'a dyn Fn(&InputsFrom) -> Result<Vec<Input>, String>;

/// Blocks. An error begins with the field that it is about. It is never a shorter list.
pub fn list(spec: &ResourceSetSpec, tree: Option<&dyn Tree>, live: Live) -> Result<Vec<Input>, String> {
    let first = one_list("spec", &spec.inputs, &spec.inputs_from, tree, live)?;
    let Some(by) = &spec.multiply_by else { return Ok(first) };
    let second = one_list("spec.multiplyBy", &by.inputs, &by.inputs_from, tree, live)?;
    if first.len() * second.len() > MOST_INPUTS {
        return Err(format!(
            "spec.multiplyBy gives {} × {} inputs, and the limit is {MOST_INPUTS}",
            first.len(),
            second.len()
        ));
    }
    Ok(first.iter().flat_map(|one| second.iter().map(|other| one.times(&by.key, other))).collect())
}

fn one_list(
    field: &str,
    written: &[Map<String, Value>],
    providers: &[InputsFrom],
    tree: Option<&dyn Tree>,
    live: Live,
) -> Result<Vec<Input>, String> {
    let mut all = Vec::new();
    for (index, values) in written.iter().enumerate() {
        let key = match values.get("name") {
            Some(Value::String(name)) if !name.is_empty() => name.clone(),
            Some(Value::Number(number)) => number.to_string(),
            _ => return Err(format!("{field}.inputs[{index}] needs a name")),
        };
        all.push(Input { key, values: values.clone(), ..Input::default() });
    }
    for (index, provider) in providers.iter().enumerate() {
        let tree = || tree.ok_or("needs spec.sourceRef");
        let InputsFrom { directories: folders, files: documents, kube_configs, pull_requests } = provider;
        let found = match (folders, documents, kube_configs, pull_requests) {
            (Some(wanted), None, None, None) => tree().map_err(Into::into).and_then(|tree| directories(tree, wanted)),
            (None, Some(wanted), None, None) => tree().map_err(Into::into).and_then(|tree| files(tree, wanted)),
            (None, None, Some(wanted), None) if wanted.match_labels.is_empty() => Err("needs a label".into()),
            (None, None, Some(_), None) => live(provider),
            (None, None, None, Some(_)) => tree().map_err(Into::into).and_then(|_| live(provider)),
            _ => Err("needs exactly one of directories, files, kubeConfigs and pullRequests".into()),
        };
        all.extend(found.map_err(|why| format!("{field}.inputsFrom[{index}] {why}"))?);
    }
    if all.len() > MOST_INPUTS {
        return Err(format!("{field} has {} inputs, and the limit is {MOST_INPUTS}", all.len()));
    }
    let mut keys = HashSet::new();
    match all.iter().find(|input| !keys.insert(&input.key)) {
        Some(twin) => Err(format!("{field}.inputs has {} twice", twin.key)),
        None => Ok(all),
    }
}

/// The paths that match. As in a shell, a wildcard leaves out what begins with a dot.
fn matching<'a>(paths: impl Iterator<Item = &'a str>, wanted: &FileInputs) -> Result<BTreeSet<&'a str>, String> {
    let compile = |pattern: &String| -> Result<GlobMatcher, String> {
        let glob = GlobBuilder::new(&plain(pattern)).literal_separator(true).build();
        Ok(glob.map_err(|error| format!("has a bad pattern: {error}"))?.compile_matcher())
    };
    let (pattern, excluded) =
        (compile(&wanted.path)?, wanted.exclude.iter().map(compile).collect::<Result<Vec<_>, _>>()?);
    let is_hidden = |path: &str| {
        path.split('/').any(|name| name.starts_with('.') && !wanted.path.split('/').any(|own| own == name))
    };
    let is_excluded = |path: &str| {
        let mut line = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
        line.any(|path| excluded.iter().any(|glob| glob.is_match(path)))
    };
    Ok(paths.filter(|path| pattern.is_match(path) && !is_hidden(path) && !is_excluded(path)).collect())
}

fn at_path(path: &str, name: &str) -> Input {
    let values = Map::from_iter([("name".to_owned(), name.into()), ("path".to_owned(), path.into())]);
    Input { key: path.to_owned(), values, ..Input::default() }
}

pub(super) fn directories(tree: &dyn Tree, wanted: &FileInputs) -> Result<Vec<Input>, String> {
    let mut all = BTreeSet::new();
    for file in tree.files() {
        all.extend(file.path.match_indices('/').map(|(at, _)| &file.path[..at]));
        let target = if file.link { resolve(tree, &file.path).map_err(|error| error.to_string())? } else { None };
        all.extend(target.filter(|target| find(tree, target).is_none()).map(|_| file.path.as_str()));
    }
    let input = |path: &str| at_path(path, path.rsplit('/').next().unwrap_or(path));
    Ok(matching(all.into_iter(), wanted)?.into_iter().map(input).collect())
}

pub(super) fn files(tree: &dyn Tree, wanted: &FileInputs) -> Result<Vec<Input>, String> {
    // `clusters/*/config.yaml` is named by its directory.
    let is_by_directory = !wanted.path.rsplit('/').next().unwrap_or_default().contains(['*', '?', '[', '{']);
    let mut all = Vec::new();
    for path in matching(tree.files().iter().map(|file| file.path.as_str()), wanted)? {
        let mut names = path.rsplit('/');
        let (file, directory) = (names.next().unwrap_or(path), names.next());
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        let mut input = at_path(path, directory.filter(|_| is_by_directory).unwrap_or(stem));
        match values_in(tree, path).map_err(|error| format!("could not read {path}: {error}"))? {
            Ok(values) => input.values.extend(values),
            Err(why) => input.error = Some(why),
        }
        all.push(input);
    }
    Ok(all)
}

fn values_in(tree: &dyn Tree, path: &str) -> std::io::Result<Result<Map<String, Value>, String>> {
    let file = resolve(tree, path)?.and_then(|target| find(tree, &target));
    let Some(file) = file.filter(|file| file.size <= LARGEST_FILE) else {
        return Ok(Err("it is above the limit of 1 MiB, or a link to no file".into()));
    };
    Ok(match read_document(&tree.read(file)?) {
        Ok(None) => Ok(Map::new()),
        Ok(Some(Value::Object(values))) => Ok(values),
        Ok(Some(_)) => Err("it must hold a map".into()),
        Err(why) => Err(why),
    })
}
