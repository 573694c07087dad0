//! Reads the files that kustomize is to get: decrypted, and checked here, where a line can be named and no value is quoted.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::closure::Use;
use crate::render::manifest::list_items;
use crate::render::sops::{Opened, Sealed};
use crate::render::yaml::{self, Document};
use crate::render::{Job, Problem, Rendered, secrets};
use crate::source::File;

/// Where objects are written, to tell where a built one came from.
#[derive(Default)]
pub struct Origins(HashMap<String, Vec<(String, Arc<str>, usize)>>);

impl Origins {
    pub fn add(&mut self, object: &Value, file: &Arc<str>, line: usize) {
        if let (Some(kind), Some(name)) = (object["kind"].as_str(), object["metadata"]["name"].as_str()) {
            self.0.entry(kind.to_owned()).or_default().push((name.to_owned(), file.clone(), line));
        }
    }

    /// The one object of its kind with the longest name that is part of its name.
    pub fn of(&self, built: &Value) -> Option<(Arc<str>, usize)> {
        let name = built["metadata"]["name"].as_str()?;
        let fitting: Vec<_> =
            self.0.get(built["kind"].as_str()?)?.iter().filter(|(stem, ..)| name.contains(stem)).collect();
        let longest = fitting.iter().map(|(stem, ..)| stem.len()).max()?;
        let mut best = fitting.into_iter().filter(|(stem, ..)| stem.len() == longest);
        best.next().filter(|_| best.next().is_none()).map(|(_, file, line)| (file.clone(), *line))
    }
}

/// Decrypted files, by the hash of the encrypted ones.
pub type OpenedFiles = HashMap<[u8; 32], Opened>;

#[derive(Default)]
pub struct Inputs {
    pub contents: Vec<(String, Vec<u8>)>,
    pub origins: Origins,
    /// To be masked wherever they land.
    pub decrypted: Vec<String>,
    /// To be masked in what kustomize says.
    pub secrets: Vec<String>,
    pub opened: OpenedFiles,
    pub findings: Rendered,
}

impl Inputs {
    pub fn read(&mut self, job: &Job, file: &File, uses: &BTreeSet<Use>, known: &mut OpenedFiles) -> io::Result<()> {
        let (path, mut bytes, problems) = (file.path.as_str(), job.tree.read(file)?, self.findings.problems.len());
        let (is_data, is_yaml) = (uses.first() <= Some(&Use::SecretData), uses.last() >= Some(&Use::Yaml));
        let mut lines = None;
        if let Some(sealed) = Sealed::recognise(path, &bytes) {
            let hash = Sha256::digest(&bytes).into();
            match known.remove(&hash).map_or_else(|| sealed.open(job.keys, job.sandbox, job.deadline), Ok) {
                Ok(opened) => {
                    bytes.clone_from(&opened.bytes);
                    self.decrypted.extend_from_slice(&opened.secrets);
                    self.decrypted.extend(is_data.then(|| String::from_utf8_lossy(&bytes).into_owned()));
                    self.opened.insert(hash, opened);
                    lines = Some(Vec::from_iter(sealed.documents.iter().map(|document| document.line)));
                }
                Err(error) => self.findings.fail(path, error),
            }
        }
        if uses.contains(&Use::SecretData) {
            let text = String::from_utf8_lossy(&bytes);
            self.secrets.extend(text.lines().filter_map(|line| Some(line.split_once('=')?.1.to_owned())));
            self.secrets.push(text.into_owned());
        }
        if is_yaml && self.findings.copied <= yaml::ALIAS_BUDGET {
            match yaml::load(&bytes) {
                Ok(documents) => self.check(path, documents, lines, uses.contains(&Use::Objects)),
                Err(error) => self.findings.problems.push(Problem::of_syntax(path, error)),
            }
        }
        let is_sound = self.findings.problems.len() == problems;
        if let Some(text) = crate::text::decode(&bytes).ok().filter(|_| is_sound && !is_data) {
            // kustomize tells documents apart by bytes.
            bytes = text.replace("\r\n", "\n").into_bytes();
        }
        self.contents.push((path.to_owned(), bytes));
        Ok(())
    }

    /// `lines` are where the documents begin, if the file in Git is not the one that was parsed.
    fn check(&mut self, path: &str, documents: Vec<Document>, lines: Option<Vec<usize>>, are_objects: bool) {
        let file: Arc<str> = path.into();
        for (index, Document { value, line, copied, .. }) in documents.into_iter().enumerate() {
            self.findings.copied += copied;
            if self.findings.has_copied_too_much(path) {
                return;
            }
            let line = lines.as_ref().map_or(line, |lines| lines.get(index).copied().unwrap_or(1));
            let mut pending = vec![value];
            while let Some(mut object) = pending.pop() {
                if let Some(items) = list_items(&mut object) {
                    pending.extend(items);
                    continue;
                }
                secrets::of_secret(&object, &mut self.secrets);
                if are_objects {
                    self.origins.add(&object, &file, line);
                    let missing = ["kind", "apiVersion", "metadata/name"]
                        .into_iter()
                        .find(|field| object.pointer(&format!("/{field}")).is_none_or(Value::is_null));
                    let cause = missing.map(|field| format!("{} is missing", field.replace('/', ".")));
                    self.findings.problems.extend(cause.map(|cause| Problem {
                        file: path.to_owned(),
                        line: Some(line),
                        cause,
                    }));
                }
            }
        }
    }
}
