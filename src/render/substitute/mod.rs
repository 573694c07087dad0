//! Variables in manifests, with Flux's syntax.
//!
//! Flux substitutes in YAML text and parses that again. Here each string is expanded by itself and then typed as that
//! would type it, so a value can never add a field beside its own, or an object.

mod expand;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use self::expand::Expander;
pub use self::variables::Variables;
use super::secrets::leaves;
use super::{scalar, yaml};
use crate::api::ObjectId;
use crate::api::is_built_in;
use crate::api::names::{GROUP, annotation};
use crate::plan::{SHORTEST_INSIDE_TEXT, child_path};

/// They are in every message about the object.
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

#[derive(Debug, Default)]
pub struct Filled {
    /// The secret values that went into the object.
    pub secrets: Vec<String>,
    pub unset: BTreeSet<String>,
}

impl Variables {
    /// The error is a field's path and what is wrong there.
    pub fn fill(&self, object: &mut Value) -> Result<Filled, String> {
        let metadata = &object["metadata"];
        let is_off = |key: &&str| ["annotations", "labels"].iter().any(|map| metadata[map][key] == "disabled");
        if [annotation::SUBSTITUTE, "kustomize.toolkit.fluxcd.io/substitute"].iter().any(is_off) {
            return Ok(Filled::default());
        }
        let id = ObjectId::of(object);
        // Their descriptions are about variables.
        if id.is_crd() && id.name.ends_with(".toolkit.fluxcd.io") {
            return Ok(Filled::default());
        }
        let holds_text = object["apiVersion"] == "v1" && (object["kind"] == "ConfigMap" || object["kind"] == "Secret");
        let mut filler = Filler {
            expander: Expander { variables: self, secrets: Vec::new(), unset: BTreeSet::new() },
            holds_text,
            id,
        };
        filler.walk(object, "")?;
        let Expander { mut secrets, unset, .. } = filler.expander;
        secrets.sort_unstable();
        secrets.dedup();
        Ok(Filled { secrets, unset })
    }
}

struct Filler<'a> {
    expander: Expander<'a>,
    holds_text: bool,
    id: ObjectId,
}

impl Filler<'_> {
    fn expand(&mut self, text: &str, path: &str) -> Result<String, String> {
        let known = self.expander.secrets.len();
        let expanded = match self.expander.expand(text) {
            Err(expand::Error::Undefined(_)) if self.expander.variables.is_partial => text.to_owned(),
            expanded => expanded.map_err(|why| format!("{path}: {why}"))?,
        };
        if self.expander.secrets.len() > known && IDENTITY.contains(&path) && !self.expander.variables.is_like_flux() {
            return Err(format!("{path}: a value from a Secret cannot go here, where it could not be masked"));
        }
        Ok(expanded)
    }

    /// The value of what was a plain scalar at `path`.
    fn typed(&self, text: String, path: &str) -> Value {
        let only_text = takes_only_text(path) || self.holds_text && path != "immutable";
        if !self.expander.variables.is_like_flux() {
            return retype(text, only_text);
        }
        // Only where Flux's result would be refused is it kept from becoming a number.
        let group = &self.id.group;
        let is_resource = (group == GROUP || group.ends_with("fluxcd.io")) && !path.starts_with("spec.values");
        let only_text = only_text && (path.starts_with("metadata") || is_built_in(group) || is_resource);
        let parsed = yaml::load(format!("value: {text}").as_bytes()).ok().and_then(|mut documents| documents.pop());
        match parsed.map(|mut document| document.value["value"].take()) {
            Some(value) if value.is_string() || !only_text => value,
            _ => text.into(),
        }
    }

    fn walk(&mut self, value: &mut Value, path: &str) -> Result<(), String> {
        match value {
            Value::String(text)
                if text.contains("${") || text.contains("$$") && self.expander.variables.is_like_flux() =>
            {
                let known = self.expander.secrets.len();
                let expanded = self.expand(text, path)?;
                *value = if is_plain(text) { self.typed(expanded, path) } else { expanded.into() };
                // A short secret is found only as a whole value, and one that has changed its type is not found at all.
                let result = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let secrets = &mut self.expander.secrets;
                if secrets[known..].iter().any(|secret| secret.len() < SHORTEST_INSIDE_TEXT || !result.contains(secret))
                {
                    secrets.push(result);
                    leaves(value, secrets);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.walk(item, &format!("{path}[{index}]"))?;
                }
            }
            Value::Object(map) => {
                let mut filled = Map::new();
                for (key, mut item) in std::mem::take(map) {
                    // A slip in a Secret's syntax turns a value into a key.
                    let place = if self.holds_text && key.contains(['$', ':', ' ']) {
                        path.to_owned()
                    } else {
                        child_path(path, &key)
                    };
                    self.walk(&mut item, &place)?;
                    let known = self.expander.secrets.len();
                    let key = self.expand(&key, &place)?;
                    if self.expander.secrets.len() > known {
                        return Err(format!("{place}: a value from a Secret cannot go into a key"));
                    }
                    if filled.insert(key, item).is_some() {
                        return Err(format!("{place}: the key is there twice after substitution"));
                    }
                }
                *map = filled;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether Kubernetes, or by convention a chart, takes nothing else at this place. As a number, `2.10` would be 2.1.
fn takes_only_text(path: &str) -> bool {
    static PLACES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let maps =
            "labels|annotations|matchLabels|nodeSelector|podLabels|podAnnotations|commonLabels|commonAnnotations";
        let entry = r#"(\.[\w-]+|\[".*"\])"#;
        let in_container = r"(image|(args|command)\[\d+\]|env\[\d+\]\.value)";
        let places = [
            "^metadata.*".to_owned(),
            format!(r"\.({maps}){entry}"),
            format!(r"^spec\.(selector|postBuild\.substitute){entry}"),
            format!(r"[cC]ontainers\[\d+\]\.{in_container}"),
            r"\.matchExpressions\[\d+\]\.values\[\d+\]".to_owned(),
            r"\.tolerations\[\d+\]\.value".to_owned(),
            r"^spec\.(chart\.spec\.version|ref\.(branch|tag|semver|commit)|images\[\d+\]\.newTag)".to_owned(),
        ];
        Regex::new(&format!("({})$", places.join("|"))).ok()
    });
    PLACES.as_ref().is_some_and(|places| places.is_match(path))
}

/// Whether a YAML writer would leave it without quotes.
fn is_plain(text: &str) -> bool {
    !text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        && !text.ends_with([' ', ':'])
        && !["\n", ": ", " #"].iter().any(|special| text.contains(special))
}

fn retype(text: String, only_text: bool) -> Value {
    let quoted = ['"', '\'']
        .iter()
        .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote).filter(|inner| !inner.contains(*quote)));
    match quoted {
        Some(inner) => inner.into(),
        None if only_text => text.into(),
        None => scalar::plain(&text).unwrap_or(Value::String(text)),
    }
}
