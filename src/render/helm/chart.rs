//! A chart's files, from a directory of a tree or from an archive.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::documents::is_in_crds;
use super::values::merge;
use crate::api::{ChartSpec, ChartStatus};
use crate::render::paths::{self, join};
use crate::render::yaml;
use crate::source::paths::{find, resolve};
use crate::source::{Range, Tree, tarball};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

const MOST_BYTES: usize = 256 << 20;
const DEEPEST: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Tree(#[from] io::Error),
    #[error("{0}")]
    Chart(String),
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Chart(cause)
    }
}

#[derive(Clone, Default)]
pub struct Chart {
    pub(super) files: BTreeMap<String, Vec<u8>>,
    /// Dependencies that must be downloaded before it is rendered.
    pub wants: Vec<Want>,
}

#[derive(Clone)]
pub struct Want {
    /// Where its archive goes among the chart's files.
    path: String,
    pub name: String,
    pub version: String,
    pub repository: String,
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn parse(name: &str, bytes: &[u8]) -> Result<Value, String> {
    let documents = yaml::load_leniently(bytes).map_err(|error| format!("{name}:{}: {}", error.line, error.cause))?;
    Ok(documents.into_iter().next().map_or_else(|| json!({}), |document| document.value))
}

impl Chart {
    pub fn from_archive(packed: &[u8]) -> Result<Self, String> {
        let members = tarball::unpack(packed).map_err(|why| format!("the chart's archive: {why}"))?;
        let inner = members.into_iter().filter(|(_, member)| !member.link);
        let files = inner.filter_map(|(path, member)| Some((path.split_once('/')?.1.to_owned(), member.content)));
        let mut chart = Self { files: files.collect(), wants: Vec::new() };
        // It has done its work when the chart was packed.
        chart.files.remove(".helmignore");
        chart.about().map(|_| chart)
    }

    /// The chart that is all of a tree: at its top, or in its one directory.
    pub fn of_whole(tree: &dyn Tree) -> Result<Self, Error> {
        let mut tops = tree.files().iter().filter_map(|file| file.path.strip_suffix("Chart.yaml"));
        let top = tops
            .by_ref()
            .filter(|top| top.is_empty() || top.find('/') == Some(top.len() - 1))
            .min_by_key(|top| top.len());
        let mut chart = Self::at(tree, top.ok_or_else(|| "the artifact has no Chart.yaml".to_owned())?)?;
        chart.files.remove(".helmignore");
        Ok(chart)
    }

    /// `path` is a directory or an archive.
    pub fn at(tree: &dyn Tree, path: &str) -> Result<Self, Error> {
        let mut budget = MOST_BYTES;
        Self::read(tree, path, 0, &mut budget)
    }

    fn read(tree: &dyn Tree, path: &str, depth: usize, budget: &mut usize) -> Result<Self, Error> {
        let top = resolve(tree, path)?.unwrap_or_default();
        if let Some(archive) = find(tree, &top) {
            return Ok(Self::from_archive(&tree.read(archive)?).map_err(|why| format!("{path}: {why}"))?);
        }
        let mut chart = Self::default();
        chart.take_directory(tree, path, "", depth, budget)?;
        let about = chart.about().map_err(|why| format!("{path}: {why}"))?;
        let lock =
            chart.parsed("Chart.lock").or_else(|| chart.parsed("requirements.lock")).transpose()?.unwrap_or_default();
        let listed =
            chart.parsed("requirements.yaml").or_else(|| chart.parsed("Chart.yaml")).transpose()?.unwrap_or_default();
        for dependency in listed["dependencies"].as_array().into_iter().flatten() {
            let [name, version, repository] =
                ["name", "version", "repository"].map(|key| text_of(&dependency[key]).unwrap_or_default());
            let refuse = |why: &str| Err(format!("the dependency {name} of {} {why}", about.name).into());
            let range =
                Range::parse(&version).map_err(|why| format!("the dependency {name} of {}: {why}", about.name))?;
            if chart.has_dependency(&name, &range) || repository.is_empty() {
                continue;
            }
            let slot = format!("charts/dependency-{}", chart.wants.len() + chart.files.len());
            if let Some(relative) = repository.strip_prefix("file://") {
                if relative.starts_with('/') {
                    return refuse("leads outside the repository");
                }
                let Self { files, wants } = Self::read(tree, &join(&top, relative), depth + 1, budget)?;
                chart.files.extend(files.into_iter().map(|(path, content)| (join(&slot, &path), content)));
                chart.wants.extend(wants.into_iter().map(|want| Want { path: join(&slot, &want.path), ..want }));
            } else if repository.contains("://") {
                let locked =
                    lock["dependencies"].as_array().into_iter().flatten().filter(|locked| locked["name"] == name);
                let locked =
                    locked.filter_map(|locked| text_of(&locked["version"])).find(|locked| range.admits(locked));
                chart.wants.push(Want {
                    path: format!("{slot}.tgz"),
                    version: locked.unwrap_or(version),
                    name,
                    repository,
                });
            } else {
                return refuse("names its repository by an alias; write the URL");
            }
        }
        Ok(chart)
    }

    /// Links are followed, as Helm follows them, as long as they stay in the tree.
    fn take_directory(
        &mut self,
        tree: &dyn Tree,
        path: &str,
        into: &str,
        depth: usize,
        budget: &mut usize,
    ) -> Result<(), Error> {
        if depth > DEEPEST {
            return Err(format!("{path}: links or dependencies lead in a circle, or more than {DEEPEST} deep").into());
        }
        let files = paths::below(tree, path)?.map_err(|problem| problem.to_string())?;
        let top = resolve(tree, path)?.unwrap_or_default();
        for file in files {
            let name = join(into, file.path[top.len()..].trim_start_matches('/'));
            if file.link && paths::leads_to_directory(tree, file)? {
                self.take_directory(tree, &file.path, &name, depth + 1, budget)?;
                continue;
            }
            let content = tree.read(paths::follow(tree, file)?.map_err(|problem| problem.to_string())?)?;
            *budget = budget
                .checked_sub(content.len() + 1024)
                .ok_or_else(|| format!("{path}: the chart is above the limit of 256 MiB"))?;
            self.files.insert(name, content);
        }
        Ok(())
    }

    fn parsed(&self, name: &str) -> Option<Result<Value, String>> {
        self.files.get(name).map(|bytes| parse(name, bytes))
    }

    fn has_dependency(&self, name: &str, range: &Range) -> bool {
        let is_archive_of_it = |file: &str| {
            let version = file.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"));
            version.is_some_and(|version| range.admits(version))
        };
        let is_directory_of_it = |file: &str, content: &[u8]| {
            let is_top = file.strip_suffix("/Chart.yaml").is_some_and(|directory| !directory.contains('/'));
            is_top && parse(file, content).is_ok_and(|about| about["name"] == name)
        };
        let mut below = self.files.iter().filter_map(|(path, content)| Some((path.strip_prefix("charts/")?, content)));
        below.any(|(file, content)| is_archive_of_it(file) || is_directory_of_it(file, content))
    }

    pub fn supply(&mut self, want: Want, archive: Vec<u8>) {
        self.files.insert(want.path, archive);
    }

    pub fn about(&self) -> Result<ChartStatus, String> {
        let fields = self.parsed("Chart.yaml").ok_or("there is no Chart.yaml")??;
        let [name, version, app_version] = ["name", "version", "appVersion"].map(|key| text_of(&fields[key]));
        let (name, version) = name.zip(version).ok_or("Chart.yaml needs a name and a version")?;
        Ok(ChartStatus { name, version, app_version })
    }

    /// Puts `metadata` after a `+` in its version.
    pub fn mark_version(&mut self, metadata: &str) -> Result<(), String> {
        let version = self.about()?.version;
        let mut fields = self.parsed("Chart.yaml").ok_or("there is no Chart.yaml")??;
        fields["version"] = format!("{}+{metadata}", version.split('+').next().unwrap_or_default()).into();
        self.files.insert("Chart.yaml".to_owned(), fields.to_string().into_bytes());
        Ok(())
    }

    /// Its files in base64, for storing.
    pub fn encoded(&self) -> BTreeMap<String, String> {
        self.files.iter().map(|(path, content)| (path.clone(), BASE64_STANDARD.encode(content))).collect()
    }

    pub fn decoded(files: BTreeMap<String, String>) -> Option<Self> {
        let files = files.into_iter().map(|(path, content)| Some((path, BASE64_STANDARD.decode(content).ok()?)));
        Some(Self { files: files.collect::<Option<_>>()?, wants: Vec::new() })
    }

    /// Merges `valuesFiles` into the place of `values.yaml`. They are the tree's, or without one the chart's own.
    pub fn take_values_files(&mut self, spec: &ChartSpec, tree: Option<&dyn Tree>) -> Result<(), Error> {
        let mut merged = None;
        for name in &spec.values_files {
            let content = match tree {
                Some(tree) => {
                    resolve(tree, name)?.and_then(|path| find(tree, &path)).map(|file| tree.read(file)).transpose()?
                }
                None => self.files.get(name.trim_start_matches("./")).cloned(),
            };
            match content {
                Some(content) => merge(merged.get_or_insert_with(|| json!({})), parse(name, &content)?),
                None if spec.ignore_missing_values_files => {}
                None => return Err(format!("spec.chart.spec.valuesFiles: there is no {name}").into()),
            }
        }
        self.files.extend(merged.map(|values| ("values.yaml".to_owned(), values.to_string().into_bytes())));
        Ok(())
    }

    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for (path, content) in &self.files {
            hash.update(json!([path, content.len()]).to_string());
            hash.update(content);
        }
        hex::encode(hash.finalize())
    }

    /// Of all that says what its generated values are to be: its version, its defaults, and the lines that generate any.
    pub fn generator_digest(&self) -> String {
        const GENERATORS: [&str; 9] = [
            "randAlpha",
            "randNumeric",
            "randAscii",
            "randBytes",
            "randInt",
            "uuidv4",
            "htpasswd",
            "bcrypt",
            "genPrivateKey",
        ];
        const CERTIFICATES: [&str; 3] = ["genCA", "genSelfSignedCert", "genSignedCert"];
        let mut hash = Sha256::new();
        hash.update(json!([self.about().ok(), self.default_values()]).to_string());
        for (path, content) in &self.files {
            let text = String::from_utf8_lossy(content);
            let is_template = path.contains("templates/");
            // What a certificate is for is worked out in the lines around it.
            let certifies = is_template && CERTIFICATES.iter().any(|name| text.contains(name));
            if certifies || path.ends_with(".tgz") || path.ends_with("/values.yaml") {
                hash.update(content);
            } else if is_template {
                text.lines()
                    .filter(|line| GENERATORS.iter().any(|name| line.contains(name)))
                    .for_each(|line| hash.update(line.trim()));
            }
        }
        self.wants.iter().for_each(|want| hash.update(json!([want.name, want.version]).to_string()));
        hex::encode(hash.finalize())
    }

    /// Its files and those of the archives in it, by the paths that they would have unpacked.
    fn unpacked(&self, depth: usize) -> Vec<(String, Cow<'_, [u8]>)> {
        let mut all = Vec::new();
        for (path, content) in &self.files {
            match path.strip_suffix(".tgz").filter(|_| depth < DEEPEST) {
                Some(directory) if let Ok(inner) = Self::from_archive(content) => {
                    let files = inner.unpacked(depth + 1).into_iter();
                    all.extend(files.map(|(path, content)| (join(directory, &path), content.into_owned().into())));
                }
                _ => all.push((path.clone(), content.into())),
            }
        }
        all
    }

    /// All that is written in it, but for its CRDs.
    pub fn text(&self) -> String {
        let files = self.unpacked(0).into_iter().filter(|(path, _)| !is_in_crds(&format!("chart/{path}")));
        files.map(|(_, content)| String::from_utf8_lossy(&content).into_owned() + "\n").collect()
    }

    /// What is in `crds/`, also in charts below it that may be turned off.
    pub fn definitions(&self) -> Vec<Value> {
        let files = self.unpacked(0).into_iter().filter(|(path, _)| is_in_crds(&format!("chart/{path}")));
        let documents = files.flat_map(|(_, content)| yaml::load_leniently(&content).unwrap_or_default());
        documents.map(|document| document.value).collect()
    }

    /// `path` is as Helm gives it, without the chart's name. An archive below it is there by another name.
    pub(super) fn has_template(&self, path: &str) -> bool {
        let file = path.rfind("templates/").map(|start| &path[start..]);
        file.is_some_and(|file| self.unpacked(0).iter().any(|(own, _)| own.ends_with(file)))
    }

    pub(super) fn default_values(&self) -> Value {
        self.parsed("values.yaml").and_then(Result::ok).unwrap_or_else(|| json!({}))
    }
}
