//! From a YAML document to checked, normalised objects.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionNames;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::substitute::Filled;
use super::yaml::Document;
use super::{Problem, Rendered, Variables, secrets, sops};
use crate::api::crd::kind_info;
use crate::api::{CommonMetadata, ObjectId};
use regex::bytes::Regex;
use std::sync::{LazyLock, OnceLock};

/// The server sets these. They are in manifests that were exported from a cluster.
const SERVER_METADATA: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

const LARGEST_OBJECT: usize = 3 << 20;

const METADATA: [&str; 9] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];
const SECRET_FIELDS: [&str; 8] =
    ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData", "status"];

/// One object. It is kept as JSON text, a tenth of the size of a parsed tree.
#[derive(Debug)]
pub struct Manifest {
    /// As written: the namespace may be missing, or given for a cluster-scoped kind.
    pub id: ObjectId,
    pub api_version: String,
    pub json: Arc<RawValue>,
    pub digest: [u8; 32],
    /// The secret values that went into it: substituted, decrypted, or given to a chart.
    pub secrets: Vec<String>,
    file: Arc<str>,
    line: usize,
    essence: OnceLock<Option<Box<str>>>,
}

/// What a CRD's spec says of its kind.
#[derive(Deserialize)]
pub struct DefinedKind {
    pub group: String,
    pub names: CustomResourceDefinitionNames,
    #[serde(default)]
    pub scope: String,
}

impl Manifest {
    pub(super) fn new(object: &Value, secrets: Vec<String>, file: Arc<str>, line: usize) -> Self {
        let json: Arc<RawValue> = serde_json::value::to_raw_value(object).unwrap_or_default().into();
        Self {
            id: ObjectId::of(object),
            api_version: object["apiVersion"].as_str().unwrap_or_default().to_owned(),
            digest: Sha256::digest(json.get()).into(),
            json,
            secrets,
            file,
            line,
            essence: OnceLock::new(),
        }
    }

    /// An object that was stored when it was applied.
    pub fn stored(id: ObjectId, api_version: String, json: Arc<RawValue>, secrets: Vec<String>) -> Self {
        Self {
            id,
            api_version,
            digest: Sha256::digest(json.get()).into(),
            json,
            secrets,
            file: "".into(),
            line: 0,
            essence: OnceLock::new(),
        }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    /// The object with only its `metadata`. It spares building the tree of the rest.
    pub fn head(&self) -> Value {
        #[derive(Default, Deserialize)]
        struct Head {
            metadata: Value,
        }
        let Head { metadata } = serde_json::from_str(self.json.get()).unwrap_or_default();
        Map::from_iter([("metadata".to_owned(), metadata)]).into()
    }

    /// For a CRD. It spares building the tree of its schema.
    pub fn defined_kind(&self) -> Option<DefinedKind> {
        #[derive(Deserialize)]
        struct Definition {
            spec: DefinedKind,
        }
        let definition = self.id.is_crd().then(|| serde_json::from_str::<Definition>(self.json.get()))?;
        Some(definition.ok()?.spec)
    }

    /// For a moorline resource: see [`crate::api::crd::KindInfo::essence`].
    pub fn essence(&self) -> Option<&str> {
        self.essence.get_or_init(|| Some(kind_info(&self.id.kind)?.essence(&self.value()["spec"])?.into())).as_deref()
    }

    /// Notes which of `secrets` it holds.
    pub fn with_secrets(self: Arc<Self>, secrets: &[String]) -> Arc<Self> {
        if secrets.is_empty() {
            return self;
        }
        let object = self.value();
        let all = [self.secrets.clone(), secrets::within(&object, secrets)].concat();
        Arc::new(Self::new(&object, all, self.file.clone(), self.line))
    }

    /// A cheap test, to spare parsing a large object.
    pub fn mentions(&self, text: &str) -> bool {
        self.json.get().contains(text)
    }

    pub fn edited(&self, edit: impl FnOnce(&mut Value)) -> Arc<Self> {
        let mut object = self.value();
        edit(&mut object);
        Arc::new(Self::new(&object, self.secrets.clone(), self.file.clone(), self.line))
    }

    /// Another object from the same place. What is secret in this one, or in `also_from`, may be in it.
    pub fn replaced(&self, object: &Value, also_from: Option<&Self>) -> Arc<Self> {
        let secrets = [Some(self), also_from].into_iter().flatten().flat_map(|manifest| manifest.secrets.clone());
        Arc::new(Self::new(object, secrets.collect(), self.file.clone(), self.line))
    }

    /// The same object, said to be from another file.
    pub fn moved(&self, file: &str) -> Arc<Self> {
        Arc::new(Self::new(&self.value(), self.secrets.clone(), file.into(), self.line))
    }

    /// File and line, for storing.
    pub fn origin(&self) -> (Arc<str>, usize) {
        (self.file.clone(), self.line)
    }

    pub fn at(self, (file, line): (Arc<str>, usize)) -> Self {
        Self { file, line, ..self }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn place(&self) -> String {
        match (&*self.file, self.line) {
            ("", _) => "as last applied".to_owned(),
            (file, 0) => file.to_owned(),
            (file, line) => format!("{file}:{line}"),
        }
    }

    pub fn problem(&self, cause: String) -> Problem {
        Problem { file: self.file.to_string(), line: Some(self.line).filter(|line| *line > 0), cause }
    }
}

pub fn add_metadata(object: &mut Value, CommonMetadata { labels, annotations, .. }: &CommonMetadata) {
    for (map, entries) in [("labels", labels), ("annotations", annotations)] {
        entries.iter().for_each(|(key, value)| object["metadata"][map][key] = value.as_str().into());
    }
}

/// Whether this was meant as a manifest, however misspelt. Skipping one would prune its object.
pub fn resembles_one(value: &Value) -> bool {
    if let Some(items) = value.as_array() {
        return items.iter().any(resembles_one);
    }
    let keys = || value.as_object().into_iter().flat_map(Map::keys);
    let count = |names: &[&str]| keys().filter(|key| names.iter().any(|name| key.eq_ignore_ascii_case(name))).count();
    let header = count(&["apiVersion", "kind", "metadata"]);
    header >= 2 || header == 1 && count(&["spec", "data", "stringData", "items", "rules", "subjects"]) > 0
}

/// Whether a large file can be passed over unread. Parsed, it would take many times its size in memory.
pub fn is_plainly_none(bytes: &[u8]) -> bool {
    static HEADER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?i-u)\bapiVersion["']?\s*:|ENC\[AES256"#).ok());
    // Text in UTF-16 has zeros between its letters.
    bytes.len() > LARGEST_OBJECT && !bytes.contains(&0) && HEADER.as_ref().is_some_and(|header| !header.is_match(bytes))
}

/// What goes into the objects of a file.
#[derive(Clone, Copy, Default)]
pub struct Filling<'a> {
    pub variables: Option<&'a Variables>,
    /// Values that may be in them already.
    pub secrets: &'a [String],
}

/// Adds the document's objects, or what is wrong with them, to `into`. Line 0 is no line.
pub fn collect(file: &Arc<str>, document: Document, Filling { variables, secrets }: Filling, into: &mut Rendered) {
    let Document { value, line, lines, copied } = document;
    into.copied += copied;
    let mut pending = vec![(value, line, true)];
    while let Some((mut object, line, top)) = pending.pop() {
        let line_of = |path: &str| lines.get(path).copied().filter(|_| top).unwrap_or(line);
        if let Some(items) = list_items(&mut object) {
            let numbered = items.into_iter().enumerate().rev();
            pending.extend(numbered.map(|(index, item)| (item, line_of(&format!("items/{index}")), false)));
            continue;
        }
        let inside = secrets::within(&object, secrets);
        let filled = variables.map_or(Ok(Filled::default()), |variables| variables.fill(&mut object));
        let filled = filled.map_err(|cause| Fault { path: String::new(), cause });
        match filled.and_then(|filled| normalise(&mut object).map(|()| filled)) {
            Ok(filled) => {
                let manifest = Manifest::new(&object, [inside, filled.secrets].concat(), file.clone(), line);
                let warning = |name| manifest.problem(format!("the variable {name} has no value, and is left empty"));
                into.warnings.extend(filled.unset.iter().map(warning));
                if manifest.json.get().len() > LARGEST_OBJECT {
                    into.problems.push(manifest.problem("the object is above the API server's limit of 3 MiB".into()));
                } else {
                    into.manifests.push(Arc::new(manifest));
                }
            }
            Err(Fault { path, cause }) => {
                into.problems.push(Problem {
                    file: file.to_string(),
                    line: Some(line_of(&path)).filter(|line| *line > 0),
                    cause,
                });
            }
        }
    }
}

pub fn list_items(object: &mut Value) -> Option<Vec<Value>> {
    let item_kind = object.get("kind")?.as_str()?.strip_suffix("List")?.to_owned();
    let api_version = object.get("apiVersion").cloned().unwrap_or_default();
    let mut items = match object.get_mut("items")? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    // The items of a typed list, such as RoleList, may leave their type out.
    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !item_kind.is_empty()) {
        item.entry("kind").or_insert_with(|| item_kind.as_str().into());
        item.entry("apiVersion").or_insert_with(|| api_version.clone());
    }
    Some(items)
}

struct Fault {
    path: String,
    cause: String,
}

fn fault<T>(path: &str, cause: &str) -> Result<T, Fault> {
    Err(Fault { path: path.to_owned(), cause: format!("{} {cause}", path.replacen('/', ".", 1)).trim().to_owned() })
}

fn normalise(object: &mut Value) -> Result<(), Fault> {
    if !object.is_object() {
        return fault("", "a manifest must be a map with apiVersion, kind and metadata");
    }
    if object["apiVersion"].as_str().is_some_and(|version| version.starts_with("kustomize.config.k8s.io/")) {
        return fault("apiVersion", "is kustomize's, whose file must be named kustomization.yaml");
    }
    for path in ["apiVersion", "kind", "metadata/name", "metadata/namespace"] {
        match object.pointer(&format!("/{path}")) {
            None | Some(Value::Null) if path == "metadata/namespace" => {}
            Some(Value::String(text)) if text.is_empty() && path == "metadata/namespace" => {}
            None | Some(Value::Null) => return fault(path, "is missing"),
            Some(Value::String(text)) if !fits_a_url(text, usize::from(path == "apiVersion")) => {
                return fault(path, "is empty or is not a valid name");
            }
            Some(Value::String(_)) => {}
            Some(_) => return fault(path, "must be a string; put it in quotes"),
        }
    }
    for path in ["metadata/labels", "metadata/annotations"] {
        strings(object, path)?;
    }
    if sops::holds_ciphertext(object) {
        return fault("", "it holds a value that SOPS encrypted, in a file that sops cannot open as a whole");
    }
    let id = ObjectId::of(object);
    if id.is_secret() {
        fold_string_data(object)?;
    } else if !id.group.contains('.') && (id.kind.eq_ignore_ascii_case("Secret") || object.get("stringData").is_some())
    {
        // As any other kind, its values would not be masked.
        return fault("kind", "must be Secret, in apiVersion v1, for what looks like one");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, value| !value.is_null() && !SERVER_METADATA.contains(&key.as_str()));
    }
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    Ok(())
}

fn fits_a_url(text: &str, slashes: usize) -> bool {
    let sound = |part: &str| !["", ".", ".."].contains(&part) && !part.contains(|c: char| c == '%' || c.is_control());
    text.matches('/').count() <= slashes && text.split('/').all(sound)
}

/// The entries of a map of strings. Checked here because the server's own error would quote the value.
fn strings<'a>(object: &'a Value, path: &str) -> Result<Vec<(&'a String, &'a str)>, Fault> {
    let map = match object.pointer(&format!("/{path}")) {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(Value::Object(map)) => map,
        Some(_) => return fault(path, "must be a map"),
    };
    let entry = |(key, value): (&'a String, &'a Value)| match value {
        Value::String(text) => Ok((key, text.as_str())),
        Value::Null => Ok((key, "")),
        _ if path.contains('/') => fault(path, &format!("has a value for {key:?} that is not a string; quote it")),
        _ => fault(&format!("{path}/{key}"), "must be a string; put it in quotes"),
    };
    map.iter().map(entry).collect()
}

/// A slip in the syntax turns a value into a key, which the server's refusal would quote.
fn check_secret_keys(secret: &Value) -> Result<(), Fault> {
    let is_data_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let stray =
        |map: &Value, is_known: &dyn Fn(&str) -> bool| map.as_object()?.keys().find(|key| !is_known(key)).cloned();
    let refuse = |path: String, cause: String| Err(Fault { path, cause });
    if let Some(key) = stray(secret, &|key| SECRET_FIELDS.contains(&key)) {
        return refuse(key, "a Secret has no such field; is it indented too little?".into());
    }
    if let Some(key) = stray(&secret["metadata"], &|key| METADATA.contains(&key) || SERVER_METADATA.contains(&key)) {
        return refuse(format!("metadata/{key}"), "metadata has no such field".into());
    }
    for map in ["data", "stringData"] {
        if let Some(key) = stray(&secret[map], &is_data_key) {
            let cause =
                format!("a key in {map} may hold only letters, digits and -._; is a space missing after a colon?");
            return refuse(format!("{map}/{key}"), cause);
        }
    }
    Ok(())
}

/// The server tracks no ownership through `stringData`: a dropped key would stay and an edit would go unseen.
fn fold_string_data(secret: &mut Value) -> Result<(), Fault> {
    check_secret_keys(secret)?;
    let mut data = Map::new();
    for (key, encoded) in strings(secret, "data")? {
        let encoded = encoded.replace(['\r', '\n'], "");
        if BASE64_STANDARD.decode(&encoded).is_err() {
            return fault(&format!("data/{key}"), "is not base64; plain text belongs under stringData");
        }
        data.insert(key.clone(), encoded.into());
    }
    for (key, text) in strings(secret, "stringData")? {
        data.insert(key.clone(), BASE64_STANDARD.encode(text).into());
    }
    if let Some(fields) = secret.as_object_mut() {
        fields.remove("stringData");
        fields.remove("data");
        fields.extend((!data.is_empty()).then(|| ("data".to_owned(), Value::Object(data))));
    }
    Ok(())
}
