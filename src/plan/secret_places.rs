//! Says where in a child's spec its parent has put secret values, so that the child masks them too.
//!
//! The text is a JSON list of `[pointer, start, end]`. It tells nothing to someone who can read the spec anyway.

use serde_json::Value;

use super::{Masker, SHORTEST_INSIDE_TEXT};

type Place = (String, usize, usize);

fn text_of(leaf: &Value) -> Option<String> {
    leaf.as_str().map(str::to_owned).or_else(|| leaf.as_number().map(ToString::to_string))
}

/// `None` if there are none.
pub fn write(spec: &Value, secrets: &[String]) -> Option<String> {
    let forms: Vec<_> = secrets.iter().flat_map(|secret| Masker::forms(secret.as_bytes())).collect();
    let (mut ahead, mut places) = (vec![(String::new(), spec)], Vec::<Place>::new());
    while let Some((pointer, value)) = ahead.pop() {
        let below = |step: &str| format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(map) => ahead.extend(map.iter().map(|(key, item)| (below(key), item))),
            Value::Array(items) => {
                ahead.extend(items.iter().enumerate().map(|(index, item)| (below(&index.to_string()), item)))
            }
            leaf => {
                let text = text_of(leaf).unwrap_or_default();
                for form in forms.iter().filter(|form| form.len() >= SHORTEST_INSIDE_TEXT || **form == text) {
                    places.extend(text.find(form).map(|start| (pointer.clone(), start, start + form.len())));
                }
            }
        }
    }
    places.sort();
    places.dedup();
    serde_json::to_string(&places).ok().filter(|_| !places.is_empty())
}

pub fn read(spec: &Value, places: &str) -> Vec<String> {
    let places: Vec<Place> = serde_json::from_str(places).unwrap_or_default();
    let secret = |(pointer, start, end): Place| {
        let text = text_of(spec.pointer(&pointer)?)?;
        // After an edit by hand, the whole value counts.
        Some(text.get(start..end).unwrap_or(&text).to_owned())
    };
    places.into_iter().filter_map(secret).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_found_again_wherever_they_were_put() {
        let spec = json!({"values": {"a/b": ["user:hunter22@db"], "pin": 4711, "port": "47110"}});
        let places = write(&spec, &["hunter22".into(), "4711".into()]).unwrap();
        assert!(!places.contains("hunter22"));
        assert_eq!(read(&spec, &places), ["hunter22", "4711"]);
        assert_eq!(write(&spec, &["elsewhere".into()]), None);
    }
}
