//! Finds the secret values in what is rendered, so that they can be masked wherever they land.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::plan::{Masker, truncate};

/// The strings and numbers at or below `value`.
pub fn leaves(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::String(text) => into.push(text.clone()),
        Value::Number(number) => into.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| leaves(item, into)),
        Value::Object(map) => map.values().for_each(|item| leaves(item, into)),
        Value::Bool(_) | Value::Null => {}
    }
}

/// A Secret's values, as they are written and decoded.
pub fn of_secret(object: &Value, into: &mut Vec<String>) {
    if object["kind"] == "Secret" {
        let start = into.len();
        leaves(&object["data"], into);
        let decoded =
            into[start..].iter().filter_map(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
        into.extend(Vec::from_iter(decoded));
        leaves(&object["stringData"], into);
    }
}

/// Those of `secrets` that `object` has a copy of. A Secret is masked as a whole, so it needs none.
pub fn within(object: &Value, secrets: &[String]) -> Vec<String> {
    if secrets.is_empty() || object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        return Vec::new();
    }
    let mut texts = Vec::new();
    leaves(object, &mut texts);
    among(&[texts.join("\n"), object.to_string()].concat(), secrets)
}

/// Those of `secrets` that are in `text`, in any form that a mask would find.
pub fn among(text: &str, secrets: &[String]) -> Vec<String> {
    let is_there = |secret: &&String| Masker::forms(secret.as_bytes()).iter().any(|form| text.contains(form));
    let mut found: Vec<_> = secrets.iter().filter(is_there).cloned().collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// A program's complaint, on one line. It may have indented a secret anew, so each line of one counts by itself.
pub fn scrubbed(complaint: &str, secrets: &[String]) -> String {
    let lines = secrets.iter().filter(|secret| secret.contains('\n')).flat_map(|secret| secret.lines());
    let all = secrets.iter().map(String::as_str).chain(lines).map(|text| text.as_bytes().to_vec());
    let clean = Masker::new(all).map_or_else(|_| "(it cannot be shown)".to_owned(), |masker| masker.scrub(complaint));
    truncate(&clean.split_whitespace().collect::<Vec<_>>().join(" "), 1200)
}
