//! Recognises files that SOPS encrypted, and has the real `sops` open them.

mod keyring;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::paths::split;
use super::{ErrorKind, RenderError, secrets, yaml};
use crate::api::names::annotation;
use crate::plan::{secret_values, truncate};
use crate::process::{Program, Sandbox};
use crate::text;

const SOPS: Program = Program { name: "sops", package: "go-sops" };
const MARK: &str = "ENC[AES256_GCM,data:";
/// Valid as text and as base64.
const PLACEHOLDER: &str = "c2VhbGVk";

#[derive(Clone, Default, PartialEq, serde::Serialize)]
pub enum Keys {
    /// Encrypted files are refused.
    #[default]
    None,
    /// The keys of the Secret in `spec.decryption`, and the service account whose identity the sandbox grants.
    Given { secret: BTreeMap<String, Vec<u8>>, account: Option<String> },
    /// They are in a cluster that is not at hand. Encrypted values read as placeholders.
    Elsewhere,
    /// There are keys, and they are not for these files.
    Withheld,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
    Binary,
}

pub struct Sealed {
    format: Format,
    text: String,
    pub documents: Vec<yaml::Document>,
}

#[derive(Clone)]
pub struct Opened {
    pub bytes: Vec<u8>,
    /// The values that were encrypted.
    pub secrets: Vec<String>,
}

/// An object for an operator that decrypts it in the cluster.
fn stays_sealed(object: &Value) -> bool {
    let annotations = &object["metadata"]["annotations"];
    let is_off = |key: &&str| annotations[key].as_str().is_some_and(|value| value.eq_ignore_ascii_case("disabled"));
    [annotation::DECRYPT, "kustomize.toolkit.fluxcd.io/decrypt"].iter().any(is_off)
}

pub fn holds_ciphertext(object: &Value) -> bool {
    fn has_token(text: &str) -> bool {
        let tokens = text.split(MARK).skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        tokens.into_iter().any(|token| token.contains(",iv:") && token.contains(",tag:"))
    }
    fn any(value: &Value) -> bool {
        match value {
            Value::String(text) => has_token(text),
            Value::Array(items) => items.iter().any(any),
            Value::Object(map) => map.values().any(any),
            _ => false,
        }
    }
    let in_data = || secret_values(object).any(|value| has_token(&String::from_utf8_lossy(&value)));
    (any(object) || object["kind"] == "Secret" && in_data()) && !stays_sealed(object)
}

impl Sealed {
    /// By content, since such files are named in many ways.
    pub fn recognise(path: &str, bytes: &[u8]) -> Option<Self> {
        let text = text::decode(bytes).ok().filter(|text| text.contains(MARK))?.replace("\r\n", "\n");
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        let (mut documents, mut format) = (Vec::new(), Format::Ini);
        if has_line("sops_mac=ENC[") {
            format = Format::Dotenv;
        } else if !(has_line("[sops]") && has_line("mac ")) {
            documents = yaml::load(text.as_bytes()).ok()?;
            let sealed =
                documents.iter().map(|document| &document.value).find(|value| value["sops"]["mac"].is_string());
            let fields = sealed.filter(|object| !stays_sealed(object))?.as_object()?;
            let is_named_json = split(path).1.split('.').skip(1).any(|extension| extension == "json");
            let is_wrapped = fields.len() == 2 && fields.get("data").is_some_and(Value::is_string) && !is_named_json;
            format = if !text.trim_start().starts_with('{') {
                Format::Yaml
            } else if is_wrapped {
                Format::Binary
            } else {
                Format::Json
            };
        }
        Some(Self { format, text, documents })
    }

    /// Whether what is inside could be a manifest, for all that can be seen.
    pub fn hides_its_shape(&self) -> bool {
        self.format == Format::Binary
    }

    pub fn open(&self, keys: &Keys, sandbox: &Sandbox, deadline: Duration) -> Result<Opened, RenderError> {
        let keys = match keys {
            Keys::None => {
                return Err(RenderError::in_files(
                    "the file is encrypted with SOPS, and there is no spec.decryption with a key",
                ));
            }
            Keys::Withheld => {
                return Err(RenderError {
                    error_kind: ErrorKind::Keys,
                    cause: "the file is encrypted with SOPS".into(),
                });
            }
            Keys::Elsewhere => return Ok(Opened { bytes: self.outline().into(), secrets: Vec::new() }),
            Keys::Given { secret, .. } => secret,
        };
        let dir = sandbox.directory(deadline)?;
        let granted = dir.take_grant().map_err(|cause| RenderError { error_kind: ErrorKind::Keys, cause })?;
        let mut lent = sandbox.passed_variables(SOPS);
        lent.extend(granted.variables.iter().map(|(name, value)| (name.into(), value.into())));
        let (variables, network) = keyring::lay_out(keys, &lent, &dir)?;
        let format = match self.format {
            Format::Yaml => "yaml",
            Format::Json => "json",
            Format::Dotenv => "dotenv",
            Format::Ini => "ini",
            Format::Binary => "binary",
        };
        dir.put("sealed", &self.text)?;
        dir.put("settings.yaml", "{}")?;
        let output = dir.run(SOPS, network, b"", |command| {
            command.args([
                "--config",
                "settings.yaml",
                "decrypt",
                "--input-type",
                format,
                "--output-type",
                format,
                "sealed",
            ]);
            command.envs(lent).envs(variables);
        })?;
        match output.status.code() {
            Some(0) => Ok(Opened { secrets: self.secrets_in(&output.stdout), bytes: output.stdout }),
            Some(128) => Err(RenderError {
                error_kind: ErrorKind::Keys,
                cause: self.lacks_key(&output.stderr, keys, granted.secrets),
            }),
            // Its own words have a hash of the plain text, or a line of the file.
            Some(51) => Err(RenderError::in_files(
                "the file was changed after it was encrypted; make the change with `sops edit`",
            )),
            code => Err(RenderError::in_files(format!(
                "sops cannot open the file (exit code {}); was it edited or merged without sops?",
                code.unwrap_or(-1)
            ))),
        }
    }

    fn lacks_key(&self, complaint: &[u8], keys: &BTreeMap<String, Vec<u8>>, tokens: Vec<String>) -> String {
        let complaint = String::from_utf8_lossy(complaint);
        let tried = complaint
            .lines()
            .filter_map(|line| line.trim().strip_suffix(": FAILED"))
            .filter(|name| !name.starts_with("Group"));
        let mut cause = format!(
            "no key in spec.decryption opens the file, which is for {}",
            truncate(&Vec::from_iter(tried).join(", "), 400)
        );
        if !tokens.is_empty() || keys.keys().any(|name| name.starts_with("sops.")) {
            let said = complaint.lines().filter_map(|line| line.trim_start_matches([' ', '-']).strip_prefix("| "));
            // It breaks lines at spaces, which no token has.
            let hidden = [keyring::secrets_in(keys), tokens].concat();
            cause += &format!(": {}", secrets::scrubbed(&Vec::from_iter(said).join(" "), &hidden));
        }
        cause
    }

    fn secrets_in(&self, plain: &[u8]) -> Vec<String> {
        let (mut found, text) = (Vec::new(), String::from_utf8_lossy(plain));
        match self.format {
            Format::Dotenv | Format::Ini => {
                found.extend(text.lines().filter_map(|line| Some(line.split_once('=')?.1.trim().to_owned())));
            }
            Format::Binary => found.push(text.into_owned()),
            Format::Yaml | Format::Json => {
                for (sealed, mut open) in self.documents.iter().zip(yaml::load(plain).unwrap_or_default()) {
                    // What names the object is in every message about it.
                    if open.value["kind"].is_string() && open.value["metadata"].is_object() {
                        let names = ["/apiVersion", "/kind", "/type", "/metadata/name", "/metadata/namespace"];
                        names.iter().for_each(|name| drop(open.value.pointer_mut(name).map(Value::take)));
                    }
                    encrypted_leaves(&sealed.value, &open.value, &mut found);
                }
            }
        }
        found
    }

    /// The file with placeholders. An object whose very kind is encrypted is left out.
    fn outline(&self) -> String {
        if self.format == Format::Dotenv {
            let names = self.text.lines().filter(|line| !line.starts_with("sops_") && !line.starts_with('#'));
            return names.filter_map(|line| Some(format!("{}={PLACEHOLDER}\n", line.split_once('=')?.0))).collect();
        }
        let is_sealed = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(MARK));
        let known = self
            .documents
            .iter()
            .filter(|document| self.format != Format::Binary && !is_sealed(&document.value["kind"]));
        let outlines = known.map(|document| {
            let mut value = document.value.clone();
            value.as_object_mut().map(|fields| fields.remove("sops"));
            put_placeholders(&mut value);
            format!("---\n{value}\n")
        });
        outlines.collect()
    }
}

/// SOPS makes a list item of a comment.
fn is_comment(item: &Value) -> bool {
    item.as_str().is_some_and(|text| text.starts_with(MARK) && text.ends_with("type:comment]"))
}

fn encrypted_leaves(sealed: &Value, open: &Value, into: &mut Vec<String>) {
    match sealed {
        Value::String(text) if text.starts_with(MARK) => secrets::leaves(open, into),
        Value::Array(items) => {
            let items = items.iter().filter(|item| !is_comment(item)).enumerate();
            items.for_each(|(index, item)| encrypted_leaves(item, &open[index], into));
        }
        Value::Object(map) => map.iter().for_each(|(key, item)| encrypted_leaves(item, &open[key], into)),
        _ => {}
    }
}

fn put_placeholders(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with(MARK) => {
            *value = match text.rsplit("type:").next() {
                Some("int]" | "float]") => 1.into(),
                Some("bool]") => false.into(),
                _ => PLACEHOLDER.into(),
            };
        }
        Value::Array(items) => {
            items.retain(|item| !is_comment(item));
            items.iter_mut().for_each(put_placeholders);
        }
        Value::Object(map) => map.values_mut().for_each(put_placeholders),
        _ => {}
    }
}
