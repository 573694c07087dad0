//! Reads YAML and JSON into the values that kubectl would send, but refuses a key given twice.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::scalar;
use crate::text;

const DEEPEST: usize = 100;
/// The budgets count bytes of memory, which may be a hundred times those of the text.
const FILE_BUDGET: usize = 256 << 20;
/// For what kustomize or helm has made of many files.
const OUTPUT_BUDGET: usize = 1 << 30;
/// What the anchors and aliases of one file, or of all files of one render, may copy.
pub const ALIAS_BUDGET: usize = 64 << 20;
pub const TOO_MANY_COPIES: &str = "aliases expand to more than the limit of 64 MiB";
const NODE_COST: usize = 64;
/// A map takes room for eleven entries at least.
const MAP_COST: usize = 640;

#[derive(Clone)]
pub struct Document {
    pub value: Value,
    pub line: usize,
    /// The line of each key and item down to two levels, such as `data/password` or `items/3`.
    pub lines: HashMap<String, usize>,
    /// The memory that its anchors and aliases have copied.
    pub copied: usize,
}

impl Document {
    pub fn at(line: usize, value: Value) -> Self {
        Self { value, line, lines: HashMap::new(), copied: 0 }
    }
}

/// Never quotes a value, which may be a secret.
#[derive(Debug)]
pub struct Error {
    pub line: usize,
    pub cause: String,
}

fn error<T>(line: usize, cause: impl Into<String>) -> Result<T, Error> {
    Err(Error { line, cause: cause.into() })
}

impl From<ScanError> for Error {
    fn from(error: ScanError) -> Self {
        let cause = match error.kind() {
            ErrorKind::UnexpectedCharacter { .. } => "a value begins with a character that needs quotes".to_owned(),
            _ => error.info(),
        };
        Self { line: error.marker().line(), cause }
    }
}

impl From<text::Error> for Error {
    fn from(error: text::Error) -> Self {
        Self { line: error.line(), cause: format!("the file {error}; save it as UTF-8") }
    }
}

/// The program whose reading of an output counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Helm,
    Kustomize,
}

#[derive(Clone, Copy)]
struct Rules {
    /// Of a key that is given twice, the last counts.
    is_lenient: bool,
    /// `yes`, `on` and their like are no booleans.
    words_are_text: bool,
    budget: usize,
}

const STRICT: Rules = Rules { is_lenient: false, words_are_text: false, budget: FILE_BUDGET };
const OUTPUT: Rules = Rules { is_lenient: true, words_are_text: false, budget: OUTPUT_BUDGET };

/// The documents of a file, without the empty ones.
pub fn load(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    load_as(bytes, STRICT)
}

/// As Helm reads: of a key that is given twice, the last counts. Published charts have those.
pub fn load_leniently(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    load_as(bytes, Rules { is_lenient: true, ..STRICT })
}

/// What a program has rendered.
pub fn load_output(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    load_as(bytes, OUTPUT)
}

/// The same, one at a time: a parsed document takes ten times the memory of its text.
pub fn stream_output(bytes: &[u8], reader: Reader, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    stream(bytes, Rules { words_are_text: reader == Reader::Kustomize, ..OUTPUT }, take)
}

fn load_as(bytes: &[u8], rules: Rules) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    stream(bytes, rules, &mut |document| documents.push(document))?;
    Ok(documents)
}

fn stream(bytes: &[u8], rules: Rules, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    let text = text::decode(bytes)?;
    parse(&text, rules, take).map_err(|error| blame_white_space(&text, &error).unwrap_or(error))
}

/// The parser does not name these causes, which an editor does not show, and is off by a line or more for them.
fn blame_white_space(text: &str, error: &Error) -> Option<Error> {
    let from = |line: usize| (1..).zip(text.lines()).skip(line.saturating_sub(1));
    let (line, cause) = if error.cause.contains(" tab") || error.cause.starts_with("tab") {
        let indented = from(error.line).find(|(_, text)| text.trim_start_matches(' ').starts_with('\t'));
        (indented?.0, "a tab is used to indent; YAML needs spaces")
    } else {
        let is_odd = |text: &str| text.contains(":\u{a0}") || text.trim_start_matches(' ').starts_with('\u{a0}');
        let odd = from(error.line.saturating_sub(1)).take(2).find(|(_, text)| is_odd(text));
        (odd?.0, "a no-break space stands where YAML needs a plain one")
    };
    Some(Error { line, cause: cause.into() })
}

fn parse(text: &str, rules: Rules, take: &mut dyn FnMut(Document)) -> Result<(), Error> {
    let Rules { is_lenient, words_are_text, budget } = rules;
    let options = granit_parser::options! { emit_comments: false };
    let mut loader = Loader {
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        budget,
        used: 0,
        alias_budget: ALIAS_BUDGET,
        is_lenient,
        words_are_text,
        lines: HashMap::new(),
    };
    while let Some(next) = loader.parser.next_event() {
        if matches!(next?.0, Event::DocumentStart { .. }) {
            let ((event, line), alias_budget) = (loader.next()?, loader.alias_budget);
            let value = loader.node(event, line, 0, "")?;
            let lines = std::mem::take(&mut loader.lines);
            loader.anchors.clear();
            if !value.is_null() {
                take(Document { value, line, lines, copied: alias_budget - loader.alias_budget });
            }
        }
    }
    Ok(())
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    budget: usize,
    used: usize,
    alias_budget: usize,
    is_lenient: bool,
    words_are_text: bool,
    lines: HashMap<String, usize>,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Error> {
        let (event, span) = self.parser.next_event().map_or_else(|| error(1, "the file ends too soon"), |e| Ok(e?))?;
        Ok((event, span.start.line()))
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize, path: &str) -> Result<Value, Error> {
        if depth > DEEPEST {
            return error(line, format!("nested more than {DEEPEST} levels deep"));
        }
        // The top two levels also have their lines noted.
        self.used += NODE_COST * if depth <= 2 { 2 } else { 1 };
        self.used += event.scalar().map_or(0, |(text, _)| text.len());
        self.used += if matches!(event, Event::MappingStart { .. }) { MAP_COST } else { 0 };
        if self.used > self.budget {
            return error(line, format!("reading it takes more than the limit of {} MiB of memory", self.budget >> 20));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_word = !["true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word));
                match typed(&value, style, tag.as_deref()).or_else(|cause| error(line, cause))? {
                    Value::Bool(_) if self.words_are_text && is_word && tag.is_none() => Value::from(&*value),
                    typed => typed,
                }
            }
            Event::SequenceStart { .. } => self.sequence(depth, path)?,
            Event::MappingStart { .. } => self.mapping(depth, path)?,
            Event::Alias { anchor_id, .. } => {
                let Some(value) = self.anchors.get(&anchor_id) else { return error(line, "an anchor holds itself") };
                charge(&mut self.alias_budget, value, depth, line)?;
                value.clone()
            }
            _ => return error(line, "expected a value"),
        };
        if let Some(anchor) = anchor {
            charge(&mut self.alias_budget, &value, depth, line)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    /// Notes the line of a key or item, and returns its path while that is still of use.
    fn enter(&mut self, depth: usize, path: &str, step: &dyn std::fmt::Display, line: usize) -> String {
        let path = match depth {
            0 => step.to_string(),
            1 => format!("{path}/{step}"),
            _ => return String::new(),
        };
        self.lines.insert(path.clone(), line);
        path
    }

    fn sequence(&mut self, depth: usize, path: &str) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok(Value::Array(items));
            }
            let path = self.enter(depth, path, &items.len(), line);
            items.push(self.node(event, line, depth + 1, &path)?);
        }
    }

    fn mapping(&mut self, depth: usize, path: &str) -> Result<Value, Error> {
        let mut map = Map::new();
        let mut merged = HashSet::new();
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Value::Object(map));
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, line, depth + 1, "")? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return error(line, "a key must be a string or a number; is this an unrendered template?"),
            };
            let path = self.enter(depth, path, &key, line);
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth + 1, &path)?;
            if merges {
                // As in kubectl, a merge overrides the keys before it, and the first of a list wins.
                let sources = if let Value::Array(list) = value { list } else { vec![value] };
                for source in sources.into_iter().rev() {
                    let Value::Object(source) = source else { return error(line, "<< needs a map or a list of maps") };
                    merged.extend(source.keys().filter(|key| !map.contains_key(*key)).cloned());
                    map.extend(source);
                }
            } else if !self.is_lenient && map.contains_key(&key) && !merged.remove(&key) {
                return error(line, format!("the key {key:?} is given twice"));
            } else {
                map.insert(key, value);
            }
        }
    }
}

fn charge(budget: &mut usize, value: &Value, depth: usize, line: usize) -> Result<(), Error> {
    let own = NODE_COST + value.as_str().map_or(0, str::len) + if value.is_object() { MAP_COST } else { 0 };
    let keys: usize = value.as_object().into_iter().flat_map(Map::keys).map(String::len).sum();
    match budget.checked_sub(own + keys) {
        _ if depth > DEEPEST => return error(line, format!("nested more than {DEEPEST} levels deep")),
        Some(left) => *budget = left,
        None => return error(line, TOO_MANY_COPIES),
    }
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| charge(budget, item, depth + 1, line)),
        Value::Object(map) => map.values().try_for_each(|item| charge(budget, item, depth + 1, line)),
        _ => Ok(()),
    }
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    let Some(tag) = tag else {
        return if matches!(style, ScalarStyle::Plain { .. }) { scalar::plain(text) } else { Ok(text.into()) };
    };
    let fits = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int" | "float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        Some("binary") => {
            let decoded = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            let bytes = decoded.or(Err("!!binary needs base64"))?;
            return String::from_utf8(bytes)
                .map(Value::from)
                .or(Err("!!binary must hold UTF-8 text; other bytes go in base64, without the tag"));
        }
        _ => return Ok(text.into()),
    };
    Some(scalar::plain(text)?).filter(fits).ok_or("the value does not fit its tag")
}
