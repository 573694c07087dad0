//! A release's values: `valuesFrom` in order, then `values`, then the entries with a `targetPath`.

use serde_json::{Map, Value, json};

use super::set_value::{self, LONGEST_NUMBER};
use crate::api::ValuesFrom;
use crate::render::secrets::leaves;
use crate::render::yaml;

const HIGHEST_INDEX: usize = 65_535;

#[derive(Clone)]
pub struct Values {
    pub merged: Value,
    /// Those that came from Secrets.
    pub secrets: Vec<String>,
    /// Long whole numbers, as `PATH=NUMBER`. Only by `--set` does Helm take them for integers.
    pub integers: Vec<String>,
}

/// An entry of `valuesFrom` that exists.
pub struct Source<'a> {
    pub from: &'a ValuesFrom,
    pub content: &'a [u8],
    pub is_secret: bool,
}

impl<'a> Source<'a> {
    fn place(&self) -> String {
        format!("the key {} of {:?} {}", self.from.values_key, self.from.kind, self.from.name)
    }

    fn target(&self) -> Option<&'a str> {
        self.from.target_path.as_deref().filter(|path| !path.is_empty())
    }

    fn text(&self) -> Result<&'a str, String> {
        str::from_utf8(self.content).map_err(|_| format!("{} is not UTF-8", self.place()))
    }
}

fn set(values: &mut Value, path: &str, value: Value) -> Result<(), String> {
    *slot(values, path).ok_or_else(|| format!("the targetPath {path:?} is not like a.b[0].c"))? = value;
    Ok(())
}

/// Maps are merged, and all else is replaced. A null stays, since it removes the chart's default.
pub fn merge(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value))
        }
        (base, top) => *base = top,
    }
}

impl Values {
    /// No error quotes the content of a source.
    pub fn new(inline: &Map<String, Value>, sources: &[Source]) -> Result<Self, String> {
        let mut values = Self::empty();
        for source in sources.iter().filter(|source| source.target().is_none()) {
            values.merge_file(source)?;
        }
        merge(&mut values.merged, Value::Object(inline.clone()));
        for source in sources {
            let Some(path) = source.target() else { continue };
            let value = if source.from.literal { source.text()?.into() } else { typed(source.text()?) };
            values.note(source.is_secret, &value);
            set(&mut values.merged, path, value)?;
        }
        Ok(values)
    }

    /// Flux takes the entries in order, reads a single value as `--set` does, and lays `inline` over all.
    pub fn like_flux(inline: &Map<String, Value>, sources: &[Source]) -> Result<Self, String> {
        let (mut values, mut inline, mut integers) = (Self::empty(), Value::Object(inline.clone()), Vec::new());
        for source in sources {
            let Some(path) = source.target() else {
                values.merge_file(source)?;
                continue;
            };
            let text = source.text()?;
            let value = if source.from.literal { Some(text.into()) } else { set_value::parse(text, source.is_secret) };
            let value = value
                .ok_or_else(|| format!("{} has a comma; put a backslash before it, or set literal", source.place()))?;
            values.note(source.is_secret, &value);
            if set_value::reaches_into(&inline, &values.merged, path) {
                set(&mut inline, path, value.clone())?;
            }
            merge(&mut values.merged, inline.clone());
            integers.extend(value.as_i64().filter(|_| text.len() > LONGEST_NUMBER).map(|number| (path, number)));
            set(&mut values.merged, path, value)?;
        }
        merge(&mut values.merged, inline);
        integers.retain(|(path, number)| slot(&mut values.merged.clone(), path).is_some_and(|value| value == number));
        values.integers = integers.iter().map(|(path, number)| format!("{path}={number}")).collect();
        Ok(values)
    }

    fn empty() -> Self {
        Self { merged: json!({}), secrets: Vec::new(), integers: Vec::new() }
    }

    fn merge_file(&mut self, source: &Source) -> Result<(), String> {
        let documents = yaml::load_leniently(source.content);
        for document in
            documents.map_err(|error| format!("{}, line {}: {}", source.place(), error.line, error.cause))?
        {
            if !document.value.is_object() {
                return Err(format!("{} is not a map of values; a single value needs a targetPath", source.place()));
            }
            self.note(source.is_secret, &document.value);
            merge(&mut self.merged, document.value);
        }
        Ok(())
    }

    fn note(&mut self, is_secret: bool, value: &Value) {
        if is_secret {
            leaves(value, &mut self.secrets);
        }
    }
}

/// As `--set` types it, but a comma or a brace is only text: a value can never set another.
fn typed(text: &str) -> Value {
    let quoted = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
    let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text && text.len() <= LONGEST_NUMBER);
    match (quoted, number, &*text.to_ascii_lowercase()) {
        (Some(inner), ..) => inner.into(),
        (_, Some(number), _) => number.into(),
        (.., "true") => true.into(),
        (.., "false") => false.into(),
        (.., "null") => Value::Null,
        _ => text.into(),
    }
}

/// Makes the way to `path`, in which a backslash takes the next character as it is.
fn slot<'a>(mut at: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let mut chars = path.chars().peekable();
    loop {
        let mut key = String::new();
        while let Some(c) = chars.next_if(|c| !".[".contains(*c)) {
            key.push(if c == '\\' { chars.next()? } else { c });
        }
        if !at.is_object() {
            *at = json!({});
        }
        at = at.as_object_mut().filter(|_| !key.is_empty())?.entry(key).or_insert(Value::Null);
        while chars.next_if_eq(&'[').is_some() {
            let digits: String = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
            let index: usize =
                chars.next_if_eq(&']').and(digits.parse().ok()).filter(|index| *index <= HIGHEST_INDEX)?;
            if !at.is_array() {
                *at = json!([]);
            }
            let items = at.as_array_mut()?;
            items.resize(items.len().max(index + 1), Value::Null);
            at = &mut items[index];
        }
        match chars.next() {
            None => return Some(at),
            Some('.') => {}
            Some(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn from(kind: &str, path: Option<&str>) -> ValuesFrom {
        serde_json::from_value(json!({"kind": kind, "name": "v", "targetPath": path})).unwrap()
    }

    #[test]
    fn later_beats_earlier_and_a_target_path_beats_all() {
        let entries = [
            from("Secret", Some(r"a.l[1].x\.y")),
            from("ConfigMap", None),
            from("Secret", None),
            from("ConfigMap", Some("n")),
        ];
        let contents = ["p,q={r}", "a: {b: 1, c: 1, d: 1}", "a: {c: hunter2, d: 2}", "12"];
        let source = |(from, content)| Source { from, content, is_secret: from.kind == crate::api::InputKind::Secret };
        let sources: Vec<_> = entries.iter().zip(contents.map(str::as_bytes)).map(source).collect();
        let values = Values::new(json!({"a": {"d": null}, "n": 1}).as_object().unwrap(), &sources).unwrap();
        assert_eq!(
            values.merged,
            json!({"a": {"b": 1, "c": "hunter2", "d": null, "l": [null, {"x.y": "p,q={r}"}]}, "n": 12})
        );
        assert_eq!(values.secrets, ["hunter2", "2", "p,q={r}"]);
        assert_eq!(["007", "'1'", "12345678"].map(typed), ["007", "1", "12345678"].map(Value::from));
    }

    #[test]
    fn under_flux_inline_values_beat_a_target_path_unless_flux_writes_into_them() {
        let inline = json!({"tag": "inline", "a": {"b": "inline"}, "c": {"d": "inline"}, "l": [{"x": "inline"}]});
        let entries = ["a.b", "tag", "c.d", "l[0].x", "size"].map(|path| from("ConfigMap", Some(path)));
        let sources = entries.each_ref().map(|from| Source { from, content: b"1048576", is_secret: false });
        let values = Values::like_flux(inline.as_object().unwrap(), &sources).unwrap();
        let n = 1_048_576;
        assert_eq!(
            values.merged,
            json!({"tag": "inline", "a": {"b": n}, "c": {"d": "inline"}, "l": [{"x": n}], "size": n})
        );
        assert_eq!(values.integers, ["a.b=1048576", "l[0].x=1048576", "size=1048576"]);
    }

    proptest! {
        #[test]
        fn a_path_is_refused_or_leads_to_one_place(path in r"[ab.\[\]01\\é]{0,12}") {
            let mut values = json!({"a": [{"b": 1}]});
            if let Some(place) = slot(&mut values, &path) {
                *place = "here".into();
                prop_assert_eq!(slot(&mut values, &path).cloned(), Some("here".into()));
            }
        }
    }
}
