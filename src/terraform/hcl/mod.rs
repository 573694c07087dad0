//! The little that moorline must know of a configuration before tofu has run.

mod lex;
mod references;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

use self::lex::{Kind, Token, items};
use self::references::entries;
pub use self::references::{Arguments, Blocks, PROVIDERS};
use crate::text;

const WORKSPACE: [&str; 2] = ["terraform.workspace", "tofu.workspace"];
const DIRECTORIES: [&str; 3] = ["path.module", "path.root", "path.cwd"];
const STRUCTURES: [&str; 5] = ["list", "map", "object", "set", "tuple"];

/// What stands before a piece of text in its string.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lead {
    Nothing,
    /// Such as `${path.module}`.
    Directory,
    Computed,
}

/// Literal text that may hold paths.
#[derive(Debug, PartialEq)]
pub struct Piece {
    pub lead: Lead,
    pub text: String,
    /// An interpolation follows.
    pub is_open: bool,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub has_backend: bool,
    /// The variables whose type is a collection or an object.
    pub structured: BTreeSet<String>,
    /// Those of the type `any`.
    pub untyped: BTreeSet<String>,
    /// The `source` of each module call.
    pub sources: Vec<String>,
    /// The parts that `init` acts on.
    pub requirements: BTreeSet<String>,
    pub pieces: Vec<Piece>,
    /// It takes a path apart, so it could reach any file.
    pub climbs: bool,
    /// A module's source is worked out by tofu.
    pub computes_source: bool,
    /// The variables that are sensitive or ephemeral.
    pub sensitive: BTreeSet<String>,
    /// By variable: the strings of its default or, in a variable file, of its value.
    pub literals: Vec<(String, String)>,
    pub names_workspace: bool,
}

pub fn is_configuration(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    !name.starts_with('.') && [".tf", ".tofu"].iter().any(|end| name.trim_end_matches(".json").ends_with(end))
}

/// With the workspace's name in place of each reference to it.
pub fn with_workspace(source: &str, workspace: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for token in lex::file(source).iter().filter(|token| token.kind == Kind::Word && WORKSPACE.contains(&token.text)) {
        // A condition must refer to something, so the reference stays.
        result +=
            &format!(r#"{}({} == "" ? "{workspace}" : "{workspace}")"#, &source[done..token.span.start], token.text);
        done = token.span.end;
    }
    result + &source[done..]
}

/// Every string in a value, keys too.
pub fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(map) => map.iter().flat_map(|(key, item)| [vec![&**key], strings_in(item)].concat()).collect(),
        _ => Vec::new(),
    }
}

impl Outline {
    pub fn of(path: &str, content: &[u8]) -> Self {
        let mut outline = Self::default();
        // tofu reports malformed text itself.
        let source = text::decode_lossy(content);
        if path.ends_with(".json") {
            outline.read_json(&serde_json::from_str(&source).unwrap_or_default());
        } else {
            let tokens = lex::file(&source);
            outline.read_expressions(&tokens);
            items(&tokens, 0).for_each(|block| outline.read_block(&source, block));
        }
        outline
    }

    fn read_block(&mut self, source: &str, block: &[Token]) {
        let text = |tokens: &[Token]| source[tokens[0].span.start..tokens[tokens.len() - 1].span.end].to_owned();
        if block.get(1).is_some_and(|token| token.kind == Kind::Sign) {
            return self.note_literals(block[0].text, block);
        }
        let Some(open) = block.iter().position(|token| token.kind == Kind::Open) else { return };
        let label = block.get(1).map_or("", |token| token.text);
        let body = block[open + 1..].split(|token| token.depth == 0).next().unwrap_or_default();
        for item in items(body, 1) {
            let value = item.get(2).map_or("", |token| token.text);
            match (block[0].text, item[0].text) {
                ("terraform", name) => {
                    self.has_backend |= ["backend", "cloud"].contains(&name);
                    self.requirements.insert(text(item));
                }
                ("module", name @ ("source" | "version")) => {
                    self.sources.extend((name == "source").then(|| value.to_owned()));
                    self.computes_source |= name == "source" && (item.len() != 3 || item[2].kind == Kind::Word);
                    self.requirements.insert(format!("{label} {}", text(item)));
                }
                ("variable", "sensitive" | "ephemeral") if value != "false" => {
                    self.sensitive.extend([label.to_owned()])
                }
                ("variable", "default") => self.note_literals(label, item),
                ("variable", "type") if STRUCTURES.contains(&value) => self.structured.extend([label.to_owned()]),
                ("variable", "type") if value == "any" => self.untyped.extend([label.to_owned()]),
                _ => {}
            }
        }
        if ["resource", "data", "ephemeral", "provider"].contains(&block[0].text) {
            self.requirements.extend(label.split('_').next().map(str::to_owned));
        }
    }

    fn note_literals(&mut self, variable: &str, tokens: &[Token]) {
        for token in tokens.iter().filter(|token| matches!(token.kind, Kind::Text { .. })) {
            let text = serde_json::from_str(&format!("\"{}\"", token.text)).unwrap_or_else(|_| token.text.to_owned());
            self.literals.push((variable.to_owned(), text));
        }
    }

    fn read_expressions(&mut self, tokens: &[Token]) {
        let has = |word: &str| tokens.iter().any(|token| token.kind == Kind::Word && token.text == word);
        self.climbs |=
            has("dirname") || has("path.cwd") && ["regex", "replace", "split", "trimsuffix"].into_iter().any(has);
        self.names_workspace |= WORKSPACE.into_iter().any(has);
        let is_directory = |token: &Token| token.kind == Kind::Word && DIRECTORIES.contains(&token.text);
        for (index, token) in tokens.iter().enumerate() {
            let Kind::Text { interpolation_follows } = token.kind else {
                // Handed to a function or a module, which may read anything there.
                if is_directory(token) && (index == 0 || tokens[index - 1].text != "${") {
                    self.pieces.push(Piece { lead: Lead::Directory, text: String::new(), is_open: false });
                }
                continue;
            };
            let lead = match &tokens[..index] {
                [.., last] if last.kind != Kind::Close || last.span.end != token.span.start => Lead::Nothing,
                [.., open, word, _] if open.text == "${" && is_directory(word) => Lead::Directory,
                [] => Lead::Nothing,
                _ => Lead::Computed,
            };
            self.pieces.push(Piece { lead, text: token.text.to_owned(), is_open: interpolation_follows });
        }
    }

    fn read_json(&mut self, file: &Value) {
        strings_in(file).into_iter().for_each(|text| self.read_expressions(&lex::template(text)));
        self.requirements.insert(file.to_string());
        let literals = |name: &str, value| {
            strings_in(value).into_iter().map(|text| (name.to_owned(), text.to_owned())).collect::<Vec<_>>()
        };
        for (kind, blocks) in entries(file) {
            self.literals.extend(literals(kind, blocks));
            for (label, block) in entries(blocks) {
                let field = |name| entries(block).into_iter().find(|(key, _)| *key == name)?.1.as_str();
                let is_structure = |text: &str| STRUCTURES.iter().any(|name| text.starts_with(name));
                if kind == "variable" {
                    self.literals.extend(literals(label, &block["default"]));
                    self.sensitive
                        .extend((block["sensitive"] == true || block["ephemeral"] == true).then(|| label.to_owned()));
                }
                self.computes_source |= kind == "module" && field("source").is_some_and(|source| source.contains("${"));
                match kind {
                    "terraform" => self.has_backend |= label == "backend" || label == "cloud",
                    "module" => self.sources.extend(field("source").map(str::to_owned)),
                    "variable" if field("type") == Some("any") => self.untyped.extend([label.to_owned()]),
                    "variable" if field("type").is_some_and(is_structure) => self.structured.extend([label.to_owned()]),
                    _ => {}
                }
            }
        }
    }
}
