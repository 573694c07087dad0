//! Finds the secret values in what is rendered, so that they can be masked wherever they land.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::plan::{Masker, SHORTEST_INSIDE_TEXT, secret_values, truncate};

/// As by `url.QueryEscape`, which a template's `urlquery` calls.
const ESCAPED_BY_GO: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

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
        leaves(&object["data"], into);
        into.extend(secret_values(object).filter_map(|value| String::from_utf8(value).ok()));
        leaves(&object["stringData"], into);
    }
}

/// `secrets`, and what a template's usual functions make of them: `nindent`, `toYaml`, `urlquery`, `upper`, `lower`, and printing a number.
pub fn as_templated(secrets: &[String]) -> Vec<String> {
    let mut all = BTreeSet::from_iter(secrets.iter().cloned());
    for secret in secrets {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_INSIDE_TEXT);
        all.extend(lines.flat_map(|line| [line.to_owned(), line.replace('\'', "''")]));
        let escaped = utf8_percent_encode(secret, ESCAPED_BY_GO).to_string();
        all.extend([escaped.replace("%20", "+"), escaped]);
        if secret.len() >= SHORTEST_INSIDE_TEXT {
            all.extend([secret.to_uppercase(), secret.to_lowercase()]);
        }
        let number = secret.parse::<f64>().map(|number| format!("{number:e}")).unwrap_or_default();
        all.extend(number.split_once('e').map(|(digits, power)| format!("{digits}e+{power:0>2}")));
    }
    Vec::from_iter(all)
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
