//! Variables in manifests, with Flux's syntax.
//!
//! Flux substitutes in YAML text and parses that again. Here each string is expanded by itself and then typed as that
//! would type it, so a value can change a scalar's type but can never add a field or an object.

mod expand;
#[cfg(test)]
mod tests;
mod variables;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use self::expand::Expander;
pub use self::variables::Variables;
use super::scalar;
use crate::api::names::annotation;
use crate::plan::{SHORTEST_INSIDE_TEXT, child_path};

/// They are in every message about the object.
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

impl Variables {
    /// Returns the secret values that went into the object. The error is a field's path and what is wrong there.
    pub fn fill(&self, object: &mut Value) -> Result<Vec<String>, String> {
        let metadata = &object["metadata"];
        let is_off = |key: &&str| ["annotations", "labels"].iter().any(|map| metadata[map][key] == "disabled");
        if [annotation::SUBSTITUTE, "kustomize.toolkit.fluxcd.io/substitute"].iter().any(is_off) {
            return Ok(Vec::new());
        }
        let holds_text = object["apiVersion"] == "v1" && (object["kind"] == "ConfigMap" || object["kind"] == "Secret");
        let mut filler = Filler { expander: Expander { variables: self, secrets: Vec::new() }, holds_text };
        filler.walk(object, "")?;
        let mut secrets = filler.expander.secrets;
        secrets.sort_unstable();
        secrets.dedup();
        Ok(secrets)
    }
}

struct Filler<'a> {
    expander: Expander<'a>,
    holds_text: bool,
}

impl Filler<'_> {
    fn expand(&mut self, text: &str, path: &str) -> Result<String, String> {
        let known = self.expander.secrets.len();
        let expanded = match self.expander.expand(text) {
            Err(expand::Error::Undefined(_)) if self.expander.variables.is_partial => text.to_owned(),
            expanded => expanded.map_err(|why| format!("{path}: {why}"))?,
        };
        if self.expander.secrets.len() > known && IDENTITY.contains(&path) {
            return Err(format!("{path}: a value from a Secret cannot go here, where it could not be masked"));
        }
        Ok(expanded)
    }

    fn walk(&mut self, value: &mut Value, path: &str) -> Result<(), String> {
        match value {
            Value::String(text) if text.contains("${") => {
                let known = self.expander.secrets.len();
                let expanded = self.expand(text, path)?;
                let only_text = takes_only_text(path) || self.holds_text && path != "immutable";
                *value = if is_plain(text) { retype(expanded, only_text) } else { expanded.into() };
                // A short secret is found only as a whole value, and one that has changed its type is not found at all.
                let result = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let secrets = &mut self.expander.secrets;
                if secrets[known..].iter().any(|secret| secret.len() < SHORTEST_INSIDE_TEXT || !result.contains(secret))
                {
                    secrets.push(result);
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
