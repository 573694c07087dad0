//! The values that must not be shown, and the forms that tofu and its providers give them.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::hash::{MessageDigest, hash};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use super::hcl::strings_in;
use super::{Error, Step};
use crate::plan::Masker;

/// Shorter lines and quoted parts of a secret are its syntax more often than its substance.
const SHORTEST_PART: usize = 8;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        self.0.extend((!secret.trim().is_empty()).then(|| secret.to_owned()));
    }

    /// Every string and number in it.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `marks` has the shape of `value`, with `true` where it is sensitive.
    pub fn add_marked(&mut self, value: &Value, marks: &Value) {
        match marks {
            Value::Bool(true) => self.add_value(value),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, mark)| self.add_marked(&value[index], mark))
            }
            Value::Object(map) => map.iter().for_each(|(key, mark)| self.add_marked(&value[key], mark)),
            _ => {}
        }
    }

    /// The hashes of the strings in `value` that have a secret in them, since one would confirm a guess.
    pub fn add_hashes(&mut self, value: &Value, masker: &Masker) {
        let telling = strings_in(value).into_iter().filter(|text| masker.value((*text).into()) != *text);
        self.0.extend(telling.flat_map(hashes));
    }

    /// For values that a module may decode and use in parts.
    pub fn add_json_leaves(&mut self) {
        self.clone().0.iter().for_each(|secret| self.add_value(&structure(secret)));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Those that a JSON text still holds, in any form.
    pub fn left_in(&self, json: &str) -> Self {
        let is_left = |secret: &&String| masker(forms(secret)).map_or(true, |masker| masker.scrub(json) != json);
        Self(self.0.iter().filter(is_left).cloned().collect())
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|secret| !other.0.contains(secret));
        self
    }

    /// `suspects` are masked only as they are.
    pub fn masker(&self, suspects: &Self) -> Result<Masker, Error> {
        masker(self.0.iter().flat_map(|secret| forms(secret)).chain(suspects.0.iter().cloned()).collect())
    }
}

fn masker(forms: Vec<String>) -> Result<Masker, Error> {
    Masker::new(forms.into_iter().map(String::into_bytes))
        .map_err(|error| Error::Failed(Step::Plan, format!("its secrets could not be masked: {error}")))
}

/// A module takes a secret apart or encodes it, and a provider publishes hashes of a file's content.
fn forms(secret: &str) -> Vec<String> {
    let mut leaves = Secrets::default();
    let mut ahead = vec![structure(secret)];
    // A credential's file also names its type, its project and its endpoints, which a plan is unreadable without.
    while let Some(value) = ahead.pop() {
        match value {
            Value::Array(items) => ahead.extend(items),
            Value::Object(map) => map
                .into_iter()
                .for_each(|(key, item)| if sounds_secret(&key) { leaves.add_value(&item) } else { ahead.push(item) }),
            _ => {}
        }
    }
    let (escaped, in_url) =
        (Value::from(secret).to_string(), form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>());
    // As the key in an address.
    leaves.add(&escaped[1..escaped.len() - 1].replace("${", "$${").replace("%{", "%%{"));
    let escaped = escaped[1..escaped.len() - 1].replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    let in_url = in_url.replace("%7E", "~").replace('*', "%2A");
    leaves.0.extend(
        [escaped, in_url.replace('+', "%20"), in_url, secret.to_uppercase(), secret.to_lowercase()]
            .into_iter()
            .filter(|form| form.len() >= SHORTEST_PART),
    );
    let lines = secret.lines().map(str::trim);
    let values = lines.clone().filter_map(|line| line.split_once(['=', ':']).filter(|(key, _)| sounds_secret(key)));
    let values = values.map(|(_, value)| value.trim_matches([' ', '"', '\'', ',']));
    let parts = lines.chain(values.filter(|_| secret.trim().contains('\n'))).filter(|part| part.len() >= SHORTEST_PART);
    parts.chain([secret]).map(str::to_owned).chain(leaves.0).chain(hashes(secret)).collect()
}

fn structure(secret: &str) -> Value {
    serde_json::from_str(secret).ok().filter(|value: &Value| value.is_object() || value.is_array()).unwrap_or_default()
}

pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cert", "credential", "key", "pass", "private", "pw", "secret", "token"]
        .iter()
        .any(|word| name.contains(word))
        && !name.ends_with("_uri")
        && !name.ends_with("_url")
}

fn hashes(text: &str) -> impl Iterator<Item = String> {
    let kinds = [MessageDigest::md5(), MessageDigest::sha1(), MessageDigest::sha256(), MessageDigest::sha512()];
    let hashes = kinds.into_iter().filter_map(|kind| hash(kind, text.as_bytes()).ok());
    hashes.flat_map(|hash| [hex::encode(hash), BASE64_STANDARD.encode(hash)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_and_hashes_of_a_secret_are_masked() {
        let mut secrets = Secrets::default();
        for secret in [
            r#"{"type": "service_account", "password": "inside-json"}"#,
            "Tr0ub&3/x y",
            "[default]\nkey = on-a-line\n",
            "abc",
        ] {
            secrets.add(secret);
        }
        let text = "service_account, Tr0ub%263%2Fx+y, TR0UB&3/X Y, inside-json, on-a-line, id=a9993e364706816aba3e25717850c26c9cd0d89d";
        assert_eq!(
            secrets.masker(&Secrets::default()).unwrap().scrub(text),
            "service_account, ***, ***, ***, ***, id=***"
        );
        assert_eq!(secrets.left_in(r#"{"a": "x inside-json"}"#).0.len(), 1);
    }
}
