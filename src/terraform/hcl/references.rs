//! What each argument of a module's blocks refers to. tofu's own JSON leaves out locals and dynamic blocks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::lex::{self, Kind, Token, items};
use crate::text;

/// The address under which all of a module's `provider` blocks stand.
pub const PROVIDERS: &str = "provider";

const LONGEST_NAME: usize = 200;

/// By argument or nested block: references such as `data.a.b.*.id`, in which `*` stands for any index.
///
/// For what a module passes on, `NAME.KEY` is one key of an object that is written out, and `NAME=` an argument that is
/// nothing but a reference.
pub type Arguments = BTreeMap<String, BTreeSet<String>>;

/// By address: `locals`, `output.NAME`, `module.NAME`, `TYPE.NAME`, `data.TYPE.NAME` or [`PROVIDERS`].
#[derive(Default)]
pub struct Blocks(BTreeMap<String, Arguments>);

fn address(kind: &str, labels: &[&str]) -> String {
    match kind {
        "resource" => labels.join("."),
        "locals" | PROVIDERS => kind.to_owned(),
        _ => format!("{kind}.{}", labels.join(".")),
    }
}

impl Blocks {
    pub fn get(&self, address: &str) -> Option<&Arguments> {
        self.0.get(address)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Arguments> {
        self.0.iter().filter(|(address, _)| address.starts_with("output.")).map(|(_, arguments)| arguments)
    }

    /// `is_credential` says by its name which of a provider's arguments to leave out, at any depth.
    pub fn read(&mut self, path: &str, content: &[u8], is_credential: fn(&str) -> bool) {
        let source = text::decode_lossy(content);
        if path.ends_with(".json") {
            let file: Value = serde_json::from_str(&source).unwrap_or_default();
            return entries(&file).into_iter().for_each(|(kind, body)| self.read_json(kind, &[], body, is_credential));
        }
        let tokens = lex::file(&source);
        for block in items(&tokens, 0) {
            let Some(open) = block.iter().position(|token| token.kind == Kind::Open).filter(|open| *open > 0) else {
                continue;
            };
            let labels: Vec<_> = block[1..open].iter().map(|token| token.text).collect();
            let arguments = self.0.entry(address(block[0].text, &labels)).or_default();
            let body = block[open + 1..].split(|token| token.depth == 0).next().unwrap_or_default();
            for item in items(body, 1) {
                let name = item.get(usize::from(item[0].text == "dynamic")).map_or("", |token| token.text);
                if !forget_parts(arguments, name) && ["locals", "module", "output"].contains(&block[0].text) {
                    add_parts(arguments, name, item.get(2..).unwrap_or_default());
                }
                let found = arguments.entry(name.to_owned()).or_default();
                if block[0].text != PROVIDERS {
                    found.extend(references(item));
                } else if !is_credential(name) {
                    let lines = item.split_inclusive(|token| token.kind == Kind::Newline);
                    let others = lines.filter(|line| !line.first().is_some_and(|first| is_credential(first.text)));
                    found.extend(references(&Vec::from_iter(others.flatten().cloned())));
                }
            }
        }
    }

    fn read_json(&mut self, kind: &str, labels: &[&str], body: &Value, is_credential: fn(&str) -> bool) {
        let wanted = match kind {
            "locals" => 0,
            "resource" | "data" | "ephemeral" => 2,
            _ => 1,
        };
        if labels.len() < wanted {
            let inner = entries(body).into_iter();
            return inner
                .for_each(|(label, body)| self.read_json(kind, &[labels, &[label]].concat(), body, is_credential));
        }
        let arguments = self.0.entry(address(kind, labels)).or_default();
        let dynamic =
            entries(body).into_iter().filter(|(name, _)| *name == "dynamic").flat_map(|(_, all)| entries(all));
        for (name, value) in entries(body).into_iter().chain(dynamic) {
            forget_parts(arguments, name);
            let (mut ahead, found) = (vec![(name, value)], arguments.entry(name.to_owned()).or_default());
            while let Some((name, value)) = ahead.pop() {
                match value {
                    _ if kind == PROVIDERS && is_credential(name) => {}
                    Value::String(text) => found.extend(references(&lex::template(text))),
                    Value::Array(items) => ahead.extend(items.iter().map(|item| (name, item))),
                    Value::Object(map) => {
                        found.extend(map.keys().flat_map(|key| references(&lex::template(key))));
                        ahead.extend(map.iter().map(|(name, item)| (name.as_str(), item)));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Returns whether the argument is there already, as in an override file. Then only all of its references count.
fn forget_parts(arguments: &mut Arguments, name: &str) -> bool {
    let is_known = arguments.contains_key(name);
    if is_known {
        arguments.retain(|key, _| !key.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '='])));
    }
    is_known
}

fn add_parts(arguments: &mut Arguments, name: &str, expression: &[Token]) {
    let mut ahead = vec![(name.to_owned(), expression)];
    while let Some((name, expression)) = ahead.pop() {
        match expression {
            [only] if only.kind == Kind::Word && references(expression) == [only.text] => {
                arguments.insert(format!("{name}="), [only.text.to_owned()].into());
            }
            [open, inner @ .., _]
                if open.text == "{"
                    && inner.iter().all(|token| token.depth > open.depth)
                    && name.len() < LONGEST_NAME =>
            {
                let ends = |token: &Token| {
                    token.depth == open.depth + 1
                        && (token.kind == Kind::Newline || token.text == "," && token.kind == Kind::Sign)
                };
                let entries: Vec<_> = inner.split(ends).filter(|entry| !entry.is_empty()).collect();
                let is_plain = |entry: &&[Token]| matches!(entry, [key, sign, _, ..] if key.kind == Kind::Word && sign.kind == Kind::Sign && ["=", ":"].contains(&sign.text));
                let keys: BTreeSet<_> = entries.iter().map(|entry| entry[0].text).collect();
                for entry in entries.iter().filter(|_| keys.len() == entries.len() && entries.iter().all(is_plain)) {
                    let key = format!("{name}.{}", entry[0].text);
                    arguments.insert(key.clone(), references(&entry[2..]).into_iter().collect());
                    ahead.push((key, &entry[2..]));
                }
            }
            _ => {}
        }
    }
}

/// Wherever the JSON syntax has an object of blocks, it also takes a list of such objects.
pub fn entries(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Array(list) => list.iter().flat_map(entries).collect(),
        Value::Object(map) => map.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        _ => Vec::new(),
    }
}

/// A name may have a `-` in it, but after a number that is a minus.
fn operands(word: &str) -> Vec<&str> {
    let (mut operands, mut start) = (Vec::new(), 0);
    for (minus, _) in word.match_indices('-') {
        let step = word[start..minus].rsplit('.').next().unwrap_or_default();
        if !step.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            operands.push(&word[start..minus]);
            start = minus + 1;
        }
    }
    operands.push(&word[start..]);
    operands
}

fn references(tokens: &[Token]) -> Vec<String> {
    let mut found = Vec::new();
    for (start, first) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word) {
        found.extend(operands(first.text).into_iter().map(str::to_owned));
        let Some(reference) = found.last_mut() else { continue };
        // What is inside an index is deeper, and is found in its own turn.
        for token in tokens[start + 1..].iter().filter(|token| token.depth <= first.depth) {
            match (token.kind, token.text) {
                _ if token.depth < first.depth => break,
                (Kind::Open, "[") => *reference += ".*",
                (Kind::Close, "]") | (Kind::Newline, _) => {}
                (Kind::Sign, "*") if reference.ends_with('.') => *reference += "*",
                (Kind::Word, step) if step.starts_with('.') || reference.ends_with('.') => {
                    *reference += operands(step)[0]
                }
                _ => break,
            }
        }
    }
    found.retain(|reference| reference.contains('.') && reference.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_found_however_it_is_spaced() {
        for source in
            ["1000-data.a.b-c.d", "(data.a\n.b-c.d)", "data . a . b-c . d", "x[0]-data.a.b-c.d", "x.y.0-data.a.b-c.d"]
        {
            assert!(references(&lex::file(source)).contains(&"data.a.b-c.d".to_owned()), "{source}");
        }
    }

    #[test]
    fn both_syntaxes_give_the_references_of_each_argument() {
        let native = r#"
            resource "a" "b" {
              x = "${data.c.d[var.i].e} data.not.this"
              dynamic "y" {
                for_each = local.l.*.id
              }
            }
            provider "p" {
              inner {
                host  = data.h.h.url
                token = data.t.t.value
              }
            }"#;
        let json = r#"{
            "resource": {"a": {"b": {"x": "${data.c.d[var.i].e} data.not.this", "dynamic": {"y": {"for_each": "${local.l.*.id}"}}}}},
            "provider": [{"p": {"inner": {"host": "${data.h.h.url}", "token": "${data.t.t.value}"}}}]}"#;
        for (path, source) in [("a.tf", native), ("a.tf.json", json)] {
            let mut blocks = Blocks::default();
            blocks.read(path, source.as_bytes(), |name| name == "token");
            let of =
                |address, name: &str| Vec::from_iter(blocks.get(address).unwrap()[name].iter().map(String::as_str));
            assert_eq!(of("a.b", "x"), ["data.c.d.*.e", "var.i"], "{path}");
            assert_eq!([of("a.b", "y"), of(PROVIDERS, "inner")], [["local.l.*.id"], ["data.h.h.url"]], "{path}");
        }
    }
}
