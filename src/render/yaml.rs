//! Reads YAML and JSON into the values that kubectl would send, but refuses a key given twice.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::scalar;

const DEEPEST: usize = 100;
/// What anchors and aliases may copy in one file, counted as bytes of memory.
const ALIAS_BUDGET: usize = 64 << 20;
const NODE_COST: usize = 64;

pub struct Document {
    pub value: Value,
    pub line: usize,
    /// The line of each key and item down to two levels, such as `data/password` or `items/3`.
    pub lines: HashMap<String, usize>,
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

/// The documents of a file, without the empty ones.
pub fn load(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let text = decode(bytes)?;
    parse(&text).map_err(|error| {
        // For a tab, the parser names the line on which the value before it began.
        let indented = |line: &str| line.trim_start_matches(' ').starts_with('\t');
        let tab = text
            .lines()
            .skip(error.line.saturating_sub(1))
            .position(indented)
            .filter(|_| error.cause.contains(" tab") || error.cause.starts_with("tab"));
        tab.map_or(Error { line: error.line, cause: error.cause }, |ahead| Error {
            line: error.line + ahead,
            cause: "a tab is used to indent; YAML needs spaces".into(),
        })
    })
}

fn parse(text: &str) -> Result<Vec<Document>, Error> {
    let options = granit_parser::options! { emit_comments: false };
    let mut loader = Loader {
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        budget: ALIAS_BUDGET,
        lines: HashMap::new(),
    };
    let mut documents = Vec::new();
    while let Some(next) = loader.parser.next_event() {
        if matches!(next?.0, Event::DocumentStart { .. }) {
            let (event, line) = loader.next()?;
            let value = loader.node(event, line, 0, "")?;
            let lines = std::mem::take(&mut loader.lines);
            loader.anchors.clear();
            if !value.is_null() {
                documents.push(Document { value, line, lines });
            }
        }
    }
    Ok(documents)
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes[2..].as_chunks::<2>();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        text.ok().filter(|_| odd.is_empty()).map_or_else(|| error(1, "the file is not valid UTF-16"), |t| Ok(t.into()))
    };
    let line_at = |offset: usize| 1 + bytes[..offset].iter().filter(|byte| **byte == b'\n').count();
    match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => match (str::from_utf8(bytes), bytes.iter().position(|byte| *byte == 0)) {
            // The parser would take a NUL for the end of the file, and what follows would be pruned.
            (_, Some(offset)) => error(line_at(offset), "the file holds a NUL byte; save it as UTF-8"),
            (Ok(text), None) => Ok(text.trim_start_matches('\u{feff}').into()),
            (Err(bad), None) => error(line_at(bad.valid_up_to()), "the file is not valid UTF-8; save it as UTF-8"),
        },
    }
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    budget: usize,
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
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                typed(&value, style, tag.as_deref()).or_else(|cause| error(line, cause))?
            }
            Event::SequenceStart { .. } => self.sequence(depth, path)?,
            Event::MappingStart { .. } => self.mapping(depth, path)?,
            Event::Alias { anchor_id, .. } => {
                let Some(value) = self.anchors.get(&anchor_id) else { return error(line, "an anchor holds itself") };
                charge(&mut self.budget, value, depth, line)?;
                value.clone()
            }
            _ => return error(line, "expected a value"),
        };
        if let Some(anchor) = anchor {
            charge(&mut self.budget, &value, depth, line)?;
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
            } else if map.contains_key(&key) && !merged.remove(&key) {
                return error(line, format!("the key {key:?} is given twice"));
            } else {
                map.insert(key, value);
            }
        }
    }
}

fn charge(budget: &mut usize, value: &Value, depth: usize, line: usize) -> Result<(), Error> {
    let own = NODE_COST + value.as_str().map_or(0, str::len);
    let keys: usize = value.as_object().into_iter().flat_map(Map::keys).map(String::len).sum();
    match budget.checked_sub(own + keys) {
        _ if depth > DEEPEST => return error(line, format!("nested more than {DEEPEST} levels deep")),
        Some(left) => *budget = left,
        None => return error(line, "aliases expand to more than the limit of 64 MiB"),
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
            return decoded.map(|bytes| String::from_utf8_lossy(&bytes).into()).or(Err("!!binary needs base64"));
        }
        _ => return Ok(text.into()),
    };
    Some(scalar::plain(text)?).filter(fits).ok_or("the value does not fit its tag")
}
