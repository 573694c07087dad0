//! Shows a change to a list, or to JSON or YAML inside a string, by the parts that differ.
//!
//! It works on values that are masked already, so that a secret which is a whole document is never taken apart.

use std::collections::BTreeSet;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};
use similar::{Algorithm, DiffOp};

use super::{FieldChange, child_path};

const LONGEST_DOCUMENT: usize = 1 << 20;
const DEEPEST: usize = 64;

/// An item of the old list, one of the new list, or the two that are the same item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub old: Option<usize>,
    pub new: Option<usize>,
}

/// Matches the items of two lists, so that one which is added or removed does not shift the rest.
pub fn align(old: &[Value], new: &[Value]) -> Vec<Pair> {
    let keys = |list: &[Value]| Vec::from_iter(list.iter().map(|item| without_empty(item).to_string()));
    let mut pairs = Vec::new();
    for op in similar::capture_diff_slices(Algorithm::Myers, &keys(old), &keys(new)) {
        let (olds, news) = (op.old_range(), op.new_range());
        if matches!(op, DiffOp::Equal { .. }) || olds.len() == news.len() {
            pairs.extend(olds.zip(news).map(|(old, new)| Pair { old: Some(old), new: Some(new) }));
        } else {
            pairs.extend(olds.map(|old| Pair { old: Some(old), new: None }));
            pairs.extend(news.map(|new| Pair { old: None, new: Some(new) }));
        }
    }
    pairs
}

/// With null for all that is empty. Providers write the one for the other.
pub fn without_empty(value: &Value) -> Value {
    let value = match value {
        Value::Object(map) => {
            let entries = map.iter().map(|(key, item)| (key.clone(), without_empty(item)));
            Value::Object(entries.filter(|(_, item)| !item.is_null()).collect())
        }
        Value::Array(items) => items.iter().map(without_empty).collect(),
        other => other.clone(),
    };
    let is_empty = value == "" || value == Value::Array(Vec::new()) || value == Value::Object(Map::new());
    if is_empty { Value::Null } else { value }
}

/// The field itself, if it has no parts that differ.
pub fn by_parts(field: FieldChange) -> Vec<FieldChange> {
    let mut parts = Vec::new();
    split(&field.path, field.before.as_ref(), field.after.as_ref(), 0, &mut parts);
    if parts.is_empty() { vec![field] } else { parts }
}

fn split(path: &str, before: Option<&Value>, after: Option<&Value>, depth: usize, parts: &mut Vec<FieldChange>) {
    let known = parts.len();
    let is_map = |side: Option<&Value>| side.is_none_or(Value::is_object);
    match (before, after) {
        _ if before == after => return,
        _ if depth > DEEPEST => {}
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for Pair { old: from, new: to } in align(old, new) {
                let path = format!("{path}[{}]", to.or(from).unwrap_or_default());
                split(&path, from.map(|index| &old[index]), to.map(|index| &new[index]), depth + 1, parts);
            }
        }
        (Some(Value::Array(list)), None) | (None, Some(Value::Array(list))) if list.iter().any(Value::is_object) => {
            for (index, item) in list.iter().enumerate() {
                split(&format!("{path}[{index}]"), before.and(Some(item)), after.and(Some(item)), depth + 1, parts);
            }
        }
        _ if is_map(before) && is_map(after) => {
            let maps = [before, after].into_iter().flatten().filter_map(Value::as_object);
            for key in maps.flat_map(Map::keys).collect::<BTreeSet<_>>() {
                let [before, after] = [before, after].map(|side| side?.get(key));
                split(&child_path(path, key), before, after, depth + 1, parts);
            }
        }
        _ => {
            if let Some(Documents { format, old, new }) = documents(before, after) {
                split(&format!("{path}({format})"), old.as_ref(), new.as_ref(), depth + 1, parts);
            }
        }
    }
    if parts.len() == known {
        parts.push(FieldChange { path: path.to_owned(), before: before.cloned(), after: after.cloned() });
    }
}

struct Documents {
    format: &'static str,
    old: Option<Value>,
    new: Option<Value>,
}

fn documents(before: Option<&Value>, after: Option<&Value>) -> Option<Documents> {
    let text = |side: Option<&'_ Value>| match side {
        None => Some(None),
        Some(value) => value.as_str().filter(|text| text.len() <= LONGEST_DOCUMENT).map(|text| Some(text.to_owned())),
    };
    let (old, new) = (text(before)?, text(after)?);
    // Parsed, such a number would lose its last digits.
    let has_long_number =
        |text: &String| text.split(|c: char| !c.is_ascii_digit() && c != '.').any(|digits| digits.len() > 17);
    if old.iter().chain(&new).any(has_long_number) {
        return None;
    }
    let json = |text: &Option<String>| match text {
        None => Some(None),
        Some(text) => {
            serde_json::from_str(text).ok().filter(|value: &Value| value.is_object() || value.is_array()).map(Some)
        }
    };
    // A new file of many lines reads best as it is.
    let is_new_file = old.as_ref().xor(new.as_ref()).is_some_and(|text| text.trim().contains('\n'));
    if let (Some(old), Some(new), false) = (json(&old), json(&new), is_new_file) {
        return (old != new).then_some(Documents { format: "json", old, new });
    }
    let (old, new) = (old?, new?);
    let comments =
        |text: &'_ str| Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned())));
    // Compared as structures, a change to a comment would not show.
    if !old.trim().contains('\n') || comments(&old) != comments(&new) {
        return None;
    }
    Some(Documents { format: "yaml", old: Some(yaml_map(&old)?), new: Some(yaml_map(&new)?) })
}

/// One document that is a map, with no anchors, tags or repeated keys. Scalars stay as they are written.
fn yaml_map(text: &str) -> Option<Value> {
    let mut parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    // The collections that are open, and whether each is a map. A map's keys and values take turns.
    let mut open = vec![(false, Vec::<Value>::new())];
    while let Some(event) = parser.next_event() {
        let (event, _) = event.ok().filter(|(event, _)| event.anchor_id().is_none() && event.tag().is_none())?;
        let value = match event {
            Event::Alias { .. } => return None,
            Event::MappingStart { .. } | Event::SequenceStart { .. } if open.len() > DEEPEST => return None,
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                open.push((matches!(event, Event::MappingStart { .. }), Vec::new()));
                continue;
            }
            Event::Scalar { value, style, .. } => {
                let typed =
                    serde_json::from_str::<Value>(&value).ok().filter(|_| matches!(style, ScalarStyle::Plain { .. }));
                typed.filter(|typed| *typed.to_string() == *value).unwrap_or_else(|| value.into_owned().into())
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => match open.pop()? {
                (false, items) => items.into(),
                (true, items) => {
                    let key = |key: &Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                    let map: Map<_, _> = items.chunks_exact(2).map(|pair| (key(&pair[0]), pair[1].clone())).collect();
                    (map.len() * 2 == items.len()).then_some(map)?.into()
                }
            },
            _ => continue,
        };
        open.last_mut()?.1.push(value);
    }
    let [document] = <[Value; 1]>::try_from(open.pop()?.1).ok()?;
    document.is_object().then_some(document)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(before: Value, after: Value) -> Vec<String> {
        let [before, after] = [before, after].map(|side| Some(side).filter(|side| !side.is_null()));
        let line = |FieldChange { path, before, after }| format!("{path}: {} -> {}", json!(before), json!(after));
        by_parts(FieldChange { path: "a".into(), before, after }).into_iter().map(line).collect()
    }

    #[test]
    fn only_the_parts_that_differ_are_shown() {
        for (before, after, expected) in [
            (json!([443, 8080]), json!([22, 443, 8080]), &["a[0]: null -> 22"][..]),
            (json!([{"p": 443, "d": ""}]), json!([{"p": 22}, {"p": 443, "d": ""}]), &["a[0].p: null -> 22"]),
            (json!(r#"{"S":[{"A":"get"}]}"#), json!(r#"{"S":[{"A":"*"}]}"#), &[r#"a(json).S[0].A: "get" -> "*""#]),
            (Value::Null, json!(r#"{"S":[{"A":["x"]}]}"#), &[r#"a(json).S[0].A: null -> ["x"]"#]),
            (json!("x: 1.1\ny:\n  z: 1\n"), json!("x: 1.10\ny: {z: 1}\n"), &[r#"a(yaml).x: 1.1 -> "1.10""#]),
        ] {
            assert_eq!(shown(before, after), expected);
        }
    }

    #[test]
    fn what_a_structure_would_hide_is_shown_as_text() {
        for (before, after) in [
            ("x: 1 # a\ny: 1", "x: 1 # b\ny: 2"),
            ("x: 1\nx: 2", "x: 3\nx: 2"),
            ("x: &a 1\ny: *a", "x: &a 2\ny: *a"),
            ("x: 1\n---\ny: 1", "x: 1\n---\ny: 2"),
            ("***", "***"),
            ("[1, 12345678901234567890123]", "[2, 12345678901234567890124]"),
        ] {
            assert_eq!(shown(before.into(), after.into()), [format!("a: {} -> {}", json!(before), json!(after))]);
        }
    }
}
