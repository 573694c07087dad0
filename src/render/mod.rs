//! Files to objects.

mod manifest;
mod paths;
mod retarget;
mod scalar;
mod substitute;
mod yaml;

use std::{collections::HashMap, fmt, io, sync::Arc};

pub use manifest::Manifest;
pub use substitute::Variables;

use crate::source::{File, Tree};

const LARGEST_FILE: u64 = 64 << 20;
const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Something wrong, or worth a notice, at a place in the source. It never quotes a value from the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl Problem {
    fn in_file(file: &str, cause: impl Into<String>) -> Self {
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

/// With any problem nothing may be applied; `manifests` then holds what the sound files gave.
#[derive(Clone, Default)]
pub struct Rendered {
    pub manifests: Vec<Arc<Manifest>>,
    pub problems: Vec<Problem>,
    /// Files that are not manifests.
    pub skipped: Vec<Problem>,
    /// The text of the files with problems: all that is known of the objects in them.
    pub unread: Vec<Arc<str>>,
}

/// Remembers each file's result, so that a commit costs only the files it changed.
#[derive(Default)]
pub struct Renderer {
    by_path: HashMap<String, (String, Rendered)>,
    variables: Option<Variables>,
}

impl Renderer {
    /// With `None`, nothing is substituted. Returns whether that differs from before.
    pub fn substitute(&mut self, variables: Option<Variables>) -> bool {
        let differs = self.variables != variables;
        if differs {
            *self = Self { by_path: HashMap::new(), variables };
        }
        differs
    }

    /// Reads every manifest at or below `path`. Fails only if the tree itself cannot be read.
    pub fn render(&mut self, tree: &dyn Tree, path: &str, target_namespace: Option<&str>) -> io::Result<Rendered> {
        let mut all = Rendered::default();
        let mut previous = std::mem::take(&mut self.by_path);
        let files = match paths::below(tree, path)? {
            Ok(files) => files,
            Err(problem) => return Ok(Rendered { problems: vec![problem], ..all }),
        };
        for file in files {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            if KUSTOMIZATION_FILES.contains(&name) {
                let cause = "kustomize is not supported yet; point the path at a directory of plain manifests";
                all.problems.push(Problem::in_file(&file.path, cause));
                continue;
            }
            let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
            if !matches!(extension.as_deref(), Some("yaml" | "yml" | "json")) {
                if file.link && paths::leads_to_directory(tree, file)? {
                    all.skipped.push(Problem::in_file(&file.path, "a link to a directory is not followed"));
                }
                continue;
            }
            let content = match paths::follow(tree, file)? {
                Ok(content) => content,
                Err(problem) => {
                    all.problems.push(problem);
                    continue;
                }
            };
            let one = match previous.remove(&file.path) {
                Some((hash, one)) if hash == content.hash => one,
                _ => read_file(tree, &file.path, content, self.variables.as_ref())?,
            };
            all.manifests.extend_from_slice(&one.manifests);
            all.problems.extend_from_slice(&one.problems);
            all.skipped.extend_from_slice(&one.skipped);
            all.unread.extend_from_slice(&one.unread);
            self.by_path.insert(file.path.clone(), (content.hash.clone(), one));
        }
        if let Some(namespace) = target_namespace {
            retarget::references(&mut all.manifests, namespace);
        }
        Ok(all)
    }
}

fn read_file(tree: &dyn Tree, path: &str, content: &File, variables: Option<&Variables>) -> io::Result<Rendered> {
    let mut one = Rendered::default();
    if content.size > LARGEST_FILE {
        one.problems.push(Problem::in_file(path, "the file is above the limit of 64 MiB"));
        return Ok(one);
    }
    let bytes = tree.read(content)?;
    match yaml::load(&bytes) {
        Err(error) => one.problems.push(Problem { file: path.to_owned(), line: Some(error.line), cause: error.cause }),
        Ok(all) if !all.is_empty() && !all.iter().any(|document| manifest::resembles_one(&document.value)) => {
            one.skipped.push(Problem::in_file(path, "not a Kubernetes manifest"));
        }
        Ok(documents) => {
            let file: Arc<str> = path.into();
            documents.into_iter().for_each(|document| manifest::collect(&file, document, variables, &mut one));
        }
    }
    if !one.problems.is_empty() {
        // Without the zero bytes, names in UTF-16 read the same.
        one.unread.push(String::from_utf8_lossy(&bytes).replace('\0', "").into());
    }
    Ok(one)
}

/// UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, String> {
    yaml::decode(bytes).map_err(|error| format!("line {}: {}", error.line, error.cause))
}

/// Reads a file that holds at most one document, such as the settings.
pub fn read_document(bytes: &[u8]) -> Result<Option<serde_json::Value>, String> {
    let mut documents = yaml::load(bytes).map_err(|error| format!("line {}: {}", error.line, error.cause))?;
    match documents.get(1) {
        Some(second) => Err(format!("line {}: only one document is allowed", second.line)),
        None => Ok(documents.pop().map(|document| document.value)),
    }
}

/// The objects that are defined more than once. `ids` gives each manifest's identity in the cluster.
pub fn duplicates<'a>(objects: impl IntoIterator<Item = (&'a crate::plan::ObjectId, &'a Manifest)>) -> Vec<Problem> {
    let mut first = HashMap::new();
    let repeated = objects.into_iter().filter_map(|(id, manifest)| {
        let earlier: &Manifest = first.insert(id, manifest)?;
        Some(manifest.problem(format!("{id} is already defined at {}", earlier.place())))
    });
    repeated.collect()
}

#[cfg(test)]
mod tests;
