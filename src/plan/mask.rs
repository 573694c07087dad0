//! Keeps secret values out of everything that people read.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, BuildError};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Difference, FieldChange};
use crate::api::ObjectId;
use crate::api::names::annotation;
use percent_encoding::percent_decode_str;

pub const MASK: &str = "***";
/// A shorter value, such as `1` or `true`, is found inside so much else that masking it there would reveal it.
pub const SHORTEST_INSIDE_TEXT: usize = 6;
/// From this length a copy is masked where it is a whole value, or is quoted.
const SHORTEST_WHOLE: usize = 3;
/// The automaton takes tens of bytes for each byte of a pattern, so longer ones are searched for one by one.
const LONGEST_IN_AUTOMATON: usize = 4096;
/// kubectl keeps a copy of the whole object here.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The decoded values of a Secret.
pub fn secret_values(secret: &Value) -> impl Iterator<Item = Vec<u8>> + '_ {
    let data = secret["data"].as_object().into_iter().flatten();
    // kustomize breaks long ones into lines.
    data.filter_map(|(_, value)| BASE64_STANDARD.decode(value.as_str()?.replace(['\r', '\n'], "")).ok())
}

#[derive(Default)]
pub struct Masker {
    inside_text: Option<AhoCorasick>,
    long: Vec<String>,
    whole: BTreeSet<String>,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = Vec<u8>>) -> Result<Self, BuildError> {
        let (mut patterns, mut whole) = (BTreeSet::new(), BTreeSet::new());
        let with_parts = |secret: Vec<u8>| {
            let parts = credentials_in(&String::from_utf8_lossy(&secret));
            parts.into_iter().map(String::into_bytes).chain([secret])
        };
        for secret in secrets.into_iter().flat_map(with_parts) {
            let forms = Self::whole_forms(&secret);
            if String::from_utf8_lossy(&secret).trim().len() >= SHORTEST_INSIDE_TEXT {
                patterns.extend(forms);
            } else {
                patterns.extend(forms.iter().map(|form| format!("\"{form}\"")));
                whole.extend(forms);
            }
        }
        let (long, short): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|text| text.len() > LONGEST_IN_AUTOMATON);
        let inside_text = if short.is_empty() { None } else { Some(AhoCorasick::new(short)?) };
        Ok(Self { inside_text, long, whole })
    }

    /// The ways in which a secret, or the password in it, may be written.
    pub fn forms(secret: &[u8]) -> Vec<String> {
        let parts = credentials_in(&String::from_utf8_lossy(secret));
        parts.iter().map(String::as_bytes).chain([secret]).flat_map(Self::whole_forms).collect()
    }

    fn whole_forms(secret: &[u8]) -> Vec<String> {
        let text = String::from_utf8_lossy(secret);
        let text = text.trim();
        if text.len() < SHORTEST_WHOLE {
            return Vec::new();
        }
        let mut forms = vec![text.to_owned(), BASE64_STANDARD.encode(secret), BASE64_STANDARD.encode(text)];
        if text.len() >= SHORTEST_INSIDE_TEXT {
            let quoted = Value::from(text).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            // Go's encoder, which the API server quotes values with, also escapes these three.
            forms.push(escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"));
            forms.push(escaped.to_owned());
            forms.extend(base64_inside_longer_text(text.as_bytes()));
        }
        forms
    }

    pub fn scrub(&self, text: &str) -> String {
        // Overlapping matches count too: one secret may begin inside another.
        let found = self.inside_text.iter().flat_map(|patterns| patterns.find_overlapping_iter(text));
        let mut spans: Vec<_> = found.map(|found| (found.start(), found.end())).collect();
        for long in self.long.iter().filter(|long| long.len() <= text.len()) {
            spans.extend(text.match_indices(long).map(|(start, _)| (start, start + long.len())));
        }
        spans.sort_unstable();
        let (mut clean, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                clean.push_str(&text[done..start]);
                clean.push_str(MASK);
            }
            done = done.max(end);
        }
        clean + &text[done..]
    }

    pub fn field(&self, object: &ObjectId, difference: Difference) -> FieldChange {
        let Difference { path, before, after } = difference;
        let secret_data = object.is_secret() && !["metadata", "type", "immutable"].iter().any(|p| path.starts_with(p));
        let hidden = secret_data || path.contains(LAST_APPLIED) || path.contains(annotation::SECRETS_AT);
        let show = |value: Value| if hidden { Value::from(MASK) } else { self.value(value) };
        let (mut before, after) = (before.map(show), after.map(show));
        if let (Some(Value::String(old)), Some(Value::String(new))) = (&mut before, &after) {
            *old = without_former_secret(old, new);
        }
        FieldChange { before, after, path: self.scrub(&path) }
    }

    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) if self.whole.contains(&text) => MASK.into(),
            Value::String(text) => self.scrub(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => map.into_iter().map(|(key, item)| (self.scrub(&key), self.value(item))).collect(),
            Value::Number(number) if self.value(number.to_string().into()) != number.to_string() => MASK.into(),
            other => other,
        }
    }
}

/// Where a secret is put in, what it replaces is most likely its earlier value, which may never have been known here.
fn without_former_secret(old: &str, new: &str) -> String {
    if !new.contains(MASK) || old.contains(MASK) || old.is_empty() {
        return old.to_owned();
    }
    let kept: BTreeSet<_> = new.split('\n').collect();
    Vec::from_iter(old.split('\n').map(|line| if kept.contains(line) { line } else { MASK })).join("\n")
}

/// The passwords in a URL, a connection string or `user:password`. Modules and charts cut these out.
fn credentials_in(secret: &str) -> Vec<String> {
    let secret = secret.trim();
    if secret.len() > LONGEST_IN_AUTOMATON || secret.contains('\n') {
        return Vec::new();
    }
    let after_scheme = secret.split_once("://").map(|(_, rest)| rest);
    let login = match (after_scheme.unwrap_or(secret).rsplit_once('@'), after_scheme) {
        // A token may stand in place of the user.
        (Some((login, _)), Some(_)) if !login.contains(':') => Some(login).filter(|token| token.len() >= 16),
        (Some((login, _)), _) => login.split_once(':').map(|(_, password)| password),
        // Not `host:port`, and not a sentence.
        (None, None) => secret.split_once(':').map(|(_, password)| password).filter(|password| {
            password.len() >= SHORTEST_INSIDE_TEXT && !secret.contains([' ', '"', '/']) && !password.contains(':')
        }),
        (None, Some(_)) => None,
    };
    let is_credential = |name: &str| {
        ["pass", "pwd", "secret", "token", "key", "sig"].iter().any(|word| name.to_lowercase().contains(word))
    };
    let pairs = secret.split([';', '&', '?', ' ']).filter_map(|pair| pair.split_once('='));
    let values = pairs.filter(|(name, _)| is_credential(name)).map(|(_, value)| value.trim_matches(['"', '\'']));
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    login.into_iter().chain(values).flat_map(|part| [part.to_owned(), decoded(part)]).collect()
}

/// How `secret` shows in the base64 of a longer text, such as `user:password`, at each of the three alignments.
fn base64_inside_longer_text(secret: &[u8]) -> impl Iterator<Item = String> {
    (0..3)
        .map(|skip| &secret[skip..])
        .map(|tail| BASE64_STANDARD.encode(&tail[..tail.len() / 3 * 3]))
        .filter(|form| form.len() >= 8)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masker(secrets: &[&str]) -> Masker {
        Masker::new(secrets.iter().map(|secret| secret.as_bytes().to_vec())).unwrap()
    }

    #[test]
    fn scrubs_literal_escaped_and_base64_copies() {
        let masker = masker(&["hunter\"2<x\n"]);
        let text = format!(r#"a hunter"2<x b hunter\"2\u003cx c {} d"#, BASE64_STANDARD.encode("hunter\"2<x\n"));
        assert_eq!(masker.scrub(&text), "a *** b *** c *** d");
    }

    #[test]
    fn scrubs_a_secret_inside_longer_base64() {
        for user in ["a", "ab", "abc"] {
            let header = BASE64_STANDARD.encode(format!("{user}:correct-horse-battery"));
            assert!(masker(&["correct-horse-battery"]).scrub(&header).len() < 18, "{user}");
        }
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(masker(&["abcdefgh", "efghijkl"]).scrub("<abcdefghijkl>"), "<***>");
    }

    #[test]
    fn a_long_secret_is_scrubbed_too() {
        let secret = "0123456789".repeat(1000);
        assert_eq!(masker(&[&secret]).scrub(&format!("<{secret}>")), "<***>");
    }

    #[test]
    fn a_short_secret_is_masked_only_where_it_is_the_whole_value() {
        let difference = Difference { path: "data.x".into(), before: Some(json!("pin")), after: Some(json!("spin")) };
        let field = masker(&["pin"]).field(&ObjectId::new("", "ConfigMap", "a", "b"), difference);
        assert_eq!((field.before, field.after), (Some(json!("***")), Some(json!("spin"))));
    }

    #[test]
    fn what_a_secret_replaces_is_masked_too() {
        let (before, after) = (Some(json!("a=1\npw=unknown")), Some(json!("a=1\npw=hunter22")));
        let difference = Difference { path: "data.x".into(), before, after };
        let field = masker(&["hunter22"]).field(&ObjectId::new("", "ConfigMap", "a", "b"), difference);
        assert_eq!((field.before, field.after), (Some(json!("a=1\n***")), Some(json!("a=1\npw=***"))));
    }

    #[test]
    fn secret_data_is_hidden_even_if_unknown() {
        let difference = Difference { path: "data.key".into(), before: Some(json!("eA==")), after: None };
        let field = Masker::default().field(&ObjectId::new("", "Secret", "a", "b"), difference);
        assert_eq!((field.before, field.after), (Some(json!("***")), None));
    }

    #[test]
    fn a_password_that_is_cut_out_of_a_secret_is_masked() {
        for (secret, text, shown) in [
            (
                "postgres://app:s3cr%2Ft-pw@db.internal/shop",
                "app s3cr%2Ft-pw s3cr/t-pw db.internal",
                "app *** *** db.internal",
            ),
            ("app:hunter22@tcp(db:3306)/shop", "hunter22", "***"),
            ("Server=db.internal;Password=hunter22;", "db.internal hunter22", "db.internal ***"),
            ("https://store.internal/blob?sv=2024-01&sig=abcdef12", "2024-01 abcdef12", "2024-01 ***"),
            ("admin:hunter22", "hunter22", "***"),
            ("db.internal:5432", "\"5432\"", "\"5432\""),
        ] {
            assert_eq!(Masker::new([secret.into()]).unwrap().scrub(text), shown);
        }
    }
}
