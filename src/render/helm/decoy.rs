//! Finds what a chart makes of secret values, without having to recognise them.
//!
//! A chart may cut, encode or quote a value in any way, and so may YAML. So it is rendered a second time with decoys in
//! place of those values. Whatever differs between the two renders is secret.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Chart, Values};
use crate::api::ObjectId;
use crate::plan::{MASK, SHORTEST_INSIDE_TEXT};
use crate::render::secrets::leaves;

/// No mask could hide a shorter value.
const SHORTEST: usize = 3;

/// Each with the template that it came from.
type Objects = [(Arc<str>, Value)];

#[derive(Clone, Copy, PartialEq)]
pub enum Disguise {
    /// Letters and digits only, and as many.
    Plain,
    /// With the same punctuation, for a chart that takes the value apart.
    Shaped,
}

pub struct Decoys<'a> {
    values: &'a Value,
    /// The longest first, since one may hold another.
    secrets: Vec<&'a str>,
    chart: String,
}

impl<'a> Decoys<'a> {
    /// `None` if the values hold nothing secret.
    pub fn new(values: &'a Values, chart: &Chart) -> Option<Self> {
        if values.secrets.is_empty() {
            return None;
        }
        let chart = chart.text();
        // A word of the chart's own, such as `ClusterIP`, is a setting. With a decoy for it the chart would fail.
        let is_secret = |text: &&str| text.trim().len() >= SHORTEST && !chart.contains(text.trim());
        let mut secrets: Vec<_> = values.secrets.iter().map(String::as_str).filter(is_secret).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let decoys = Self { values: &values.merged, secrets, chart };
        (decoys.values(Disguise::Plain) != values.merged).then_some(decoys)
    }

    pub fn values(&self, disguise: Disguise) -> Value {
        let mut values = self.values.clone();
        self.replace(&mut values, disguise);
        values
    }

    fn replace(&self, value: &mut Value, disguise: Disguise) {
        match value {
            Value::Object(map) => {
                let is_exempt = |key: &str, value: &Value| value.is_string() && is_for_a_name(key);
                let others = map.iter_mut().filter(|(key, value)| !is_exempt(key, value));
                others.for_each(|(_, value)| self.replace(value, disguise));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace(item, disguise)),
            Value::String(text) => {
                for secret in &self.secrets {
                    if text == secret || secret.len() >= SHORTEST_INSIDE_TEXT && text.contains(secret) {
                        *text = text.replace(secret, &decoy(secret, disguise));
                    }
                }
            }
            Value::Number(number) if self.secrets.contains(&&*number.to_string()) => {
                *value = decoy(&number.to_string(), Disguise::Shaped).parse().unwrap_or_default();
            }
            _ => {}
        }
    }

    /// The texts in `real` that must be masked. Without a render of decoys, that is all that the chart does not explain.
    pub fn tainted(&self, real: &Objects, decoy: Option<(&Objects, Disguise)>) -> Vec<String> {
        let mut public = Vec::new();
        match decoy {
            Some((objects, _)) => objects.iter().for_each(|(_, object)| texts(object, &mut public)),
            None => texts(&self.values(Disguise::Plain), &mut public),
        }
        let mut taint = Taint {
            lines: public.iter().flat_map(|text| text.lines()).map(str::trim).collect(),
            words: if decoy.is_some() { HashSet::new() } else { words(&self.chart).collect() },
            found: BTreeSet::new(),
        };
        // Beside a shaped decoy, what two lines have in common may be the secret's punctuation.
        let twins = decoy.filter(|(objects, disguise)| *disguise == Disguise::Plain && objects.len() == real.len());
        for (index, (_, object)) in real.iter().enumerate() {
            let twin = twins.map_or(&Value::Null, |(objects, _)| &objects[index].1);
            for (field, value) in object.as_object().into_iter().flatten() {
                // A Secret's values are masked anyway.
                if object["kind"] == "Secret" && ["data", "stringData"].contains(&field.as_str()) {
                    value.as_object().into_iter().flat_map(|data| data.keys()).for_each(|key| taint.text(key, ""));
                } else {
                    taint.value(value, &twin[field]);
                }
            }
        }
        Vec::from_iter(taint.found)
    }

    /// The template of an object whose name has a secret in it as it is.
    pub fn spells_out_a_name<'b>(&self, real: &'b Objects) -> Option<&'b Arc<str>> {
        let mut unreplaced = Vec::new();
        leaves(&self.values(Disguise::Plain), &mut unreplaced);
        let is_secret =
            |text: &&&str| text.len() >= SHORTEST_INSIDE_TEXT && !unreplaced.iter().any(|own| own == **text);
        let secrets: Vec<_> =
            self.secrets.iter().filter(is_secret).map(|secret| secret.trim().to_lowercase()).collect();
        let has_one = |id: String| secrets.iter().any(|secret| id.contains(secret));
        real.iter().find(|(_, object)| has_one(ObjectId::of(object).to_string().to_lowercase())).map(|(file, _)| file)
    }

    /// What may be shown of Helm's complaint, given that about the decoys if there was one.
    pub fn complaint(&self, real: &str, decoy: Option<&str>, chart: &Chart) -> String {
        let public: HashSet<_> = decoy.unwrap_or_default().split_whitespace().collect();
        let mut shown: Vec<_> =
            real.split_whitespace().map(|word| if public.contains(word) { word } else { MASK }).collect();
        shown.dedup_by(|a, b| *a == MASK && *b == MASK);
        if !public.is_empty() && shown.iter().filter(|word| **word != MASK).count() * 2 >= public.len() {
            return shown.join(" ");
        }
        let is_place = |word: &&str| match word.split(':').next().unwrap_or_default() {
            pointer if pointer.starts_with('/') => self.values.pointer(word).is_some(),
            file => {
                let line = &word[file.len()..];
                file.split_once('/').is_some_and(|(_, path)| chart.has_template(path))
                    && line.len() < 12
                    && line.chars().all(|c| c == ':' || c.is_ascii_digit())
            }
        };
        let words =
            real.split(|c: char| c.is_whitespace() || "\"'()".contains(c)).map(|word| word.trim_end_matches(':'));
        let places: BTreeSet<_> = words.filter(is_place).collect();
        let at = if places.is_empty() { String::new() } else { format!(" at {}", Vec::from_iter(places).join(", ")) };
        format!(
            "a value from a Secret makes it fail{at}. Its message is withheld, since it may quote the value. \
             Does that fit the chart's schema, and does the chart quote it?"
        )
    }
}

/// The objects of `real` that have another name in `decoy`.
pub fn renamed<'a>(real: &'a Objects, decoy: &Objects) -> Vec<&'a (Arc<str>, Value)> {
    let [ours, theirs] =
        [real, decoy].map(|all| HashSet::<_>::from_iter(all.iter().map(|(_, object)| ObjectId::of(object))));
    let stand_ins = decoy.iter().filter(|(_, object)| !ours.contains(&ObjectId::of(object)));
    let files: HashSet<_> = stand_ins.map(|(file, _)| file).collect();
    real.iter().filter(|(file, object)| files.contains(file) && !theirs.contains(&ObjectId::of(object))).collect()
}

/// Whole files of values are kept in Secrets, and these are in them to name objects.
fn is_for_a_name(key: &str) -> bool {
    ["name", "namespace"].contains(&key)
        || ["Name", "Namespace", "nameOverride", "namespaceOverride"].iter().any(|end| key.ends_with(end))
        || key.starts_with("existing")
}

/// It differs in every letter and digit, and a hexadecimal one stays that.
fn decoy(secret: &str, disguise: Disguise) -> String {
    if disguise == Disguise::Shaped
        && secret.len() >= 8
        && let Some(inner) = BASE64_STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok())
    {
        return BASE64_STANDARD.encode(decoy(&inner, disguise));
    }
    let other = |c: char| match c {
        '9' => '1',
        'f' => 'a',
        'F' => 'A',
        'z' => 'g',
        'Z' => 'G',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if disguise == Disguise::Shaped && c.is_ascii() => c,
        _ => 'x',
    };
    secret.chars().map(other).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The keys, strings and numbers at or below `value`.
fn texts(value: &Value, into: &mut Vec<String>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, item)| {
            into.push(key.clone());
            texts(item, into);
        }),
        Value::Array(items) => items.iter().for_each(|item| texts(item, into)),
        leaf => leaves(leaf, into),
    }
}

struct Taint<'a> {
    /// What is known not to be secret.
    lines: HashSet<&'a str>,
    words: HashSet<&'a str>,
    found: BTreeSet<String>,
}

impl Taint<'_> {
    fn value(&mut self, value: &Value, twin: &Value) {
        match value {
            _ if value == twin => {}
            Value::Object(map) => map.iter().for_each(|(key, item)| {
                self.text(key, "");
                self.value(item, &twin[key]);
            }),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| self.value(item, &twin[index])),
            Value::String(text) => self.text(text, twin.as_str().unwrap_or_default()),
            Value::Number(number) => self.text(&number.to_string(), ""),
            Value::Bool(_) | Value::Null => {}
        }
    }

    fn text(&mut self, text: &str, twin: &str) {
        let mut twins = twin.lines().chain(std::iter::repeat(""));
        for line in text.lines().map(str::trim) {
            let twin = twins.next().unwrap_or_default().trim();
            let is_explained = words(line).next().is_some() && words(line).all(|word| self.words.contains(word));
            if line.is_empty() || self.lines.contains(line) || is_explained {
                continue;
            }
            // A short text is found only where it is the whole value.
            let parts = [differing_part(line, twin), line];
            self.found
                .insert(parts.into_iter().find(|part| part.len() >= SHORTEST_INSIDE_TEXT).unwrap_or(text).to_owned());
        }
    }
}

/// `line` without the whole words that it begins and ends with as `twin` does.
fn differing_part<'a>(line: &'a str, twin: &str) -> &'a str {
    let common = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = line[..common(&mut line.chars(), &mut twin.chars())].trim_end_matches(char::is_alphanumeric).len();
    let (rest, twin) = (&line[start..], &twin[start..]);
    let same_end = &rest[rest.len() - common(&mut rest.chars().rev(), &mut twin.chars().rev())..];
    &rest[..rest.len() - same_end.trim_start_matches(char::is_alphanumeric).len()]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(merged: Value) -> Values {
        let mut secrets = Vec::new();
        leaves(&merged, &mut secrets);
        Values { merged, secrets, integers: Vec::new() }
    }

    fn chart() -> Chart {
        Chart { files: [("templates/a.yaml".to_owned(), b"type: ClusterIP".to_vec())].into(), wants: Vec::new() }
    }

    #[test]
    fn settings_and_names_get_no_decoy() {
        let given = values(json!({"type": "ClusterIP", "fullnameOverride": "shop", "password": "z9 #é", "pin": 4790}));
        let decoys = Decoys::new(&given, &chart()).unwrap();
        let with =
            |password| json!({"type": "ClusterIP", "fullnameOverride": "shop", "password": password, "pin": 5811});
        assert_eq!([Disguise::Plain, Disguise::Shaped].map(|how| decoys.values(how)), [with("g1xxx"), with("g1 #x")]);
        assert!(Decoys::new(&values(json!({"type": "ClusterIP"})), &chart()).is_none());
    }

    #[test]
    fn only_what_differs_is_tainted() {
        let given = values(json!({"password": "hunter22"}));
        let decoys = Decoys::new(&given, &chart()).unwrap();
        let render = |text: &str| {
            let data = json!({"url": format!("db://app:{text}@db/shop"), "file": format!("a=1\npin={}\n", &text[..2]), text: "ClusterIP"});
            [(Arc::from("a.yaml"), json!({"data": data}))]
        };
        assert_eq!(
            decoys.tainted(&render("22retnuh"), Some((&render("33sfuovi"), Disguise::Plain))),
            ["22retnuh", "pin=22"]
        );
        assert_eq!(
            decoys.tainted(&render("22retnuh"), None),
            ["22retnuh", "a=1\npin=22\n", "db://app:22retnuh@db/shop", "file", "pin=22", "url"]
        );
    }

    #[test]
    fn a_complaint_has_only_words_that_do_not_depend_on_a_secret() {
        let given = values(json!({"password": "it's mine"}));
        let shown = |real, decoy| Decoys::new(&given, &chart()).unwrap().complaint(real, decoy, &chart());
        assert_eq!(
            shown(r"at '/password': 'it\'s mine' is short", Some("at '/password': 'juxt' is short")),
            "at '/password': *** is short"
        );
        let withheld = shown("YAML parse error on app/templates/a.yaml: unknown anchor 'mine' at '/password'", None);
        assert!(
            withheld.contains("fail at /password, app/templates/a.yaml.") && !withheld.contains("mine"),
            "{withheld}"
        );
    }
}
