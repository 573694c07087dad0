//! Keeps the values that a chart has generated when it is rendered again without an upgrade.
//!
//! What differs between two renders of the same inputs is random. For those values, the earlier render's stand.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Render;
use super::objects::documents;
use crate::render::RenderError;

/// A shorter word may be in two random strings by chance.
const SHORTEST_WORD: usize = 4;

/// By template, and by position within that. A name may be random.
fn by_place(text: &str) -> Result<Vec<(Place, Value)>, RenderError> {
    let mut counts = HashMap::<Arc<str>, usize>::new();
    let place = |(source, object): (Arc<str>, Value)| {
        let count = counts.entry(source.clone()).or_default();
        *count += 1;
        ((source, *count), object)
    };
    Ok(documents(text)?.into_iter().filter(|(_, object)| !object.is_null()).map(place).collect())
}

type Place = (Arc<str>, usize);

impl Render {
    /// This render, with the generated values of `earlier`. `twin` is another render of this one's inputs. `None` if
    /// that is no different from `earlier`.
    pub fn keeping_generated(self, twin: &Self, earlier: &Self) -> Result<Option<Self>, RenderError> {
        let (mut objects, old) = (by_place(&self.text)?, by_place(&earlier.text)?);
        let twins: HashMap<_, _> = by_place(&twin.text)?.into_iter().collect();
        let olds: HashMap<_, _> = old.iter().map(|(place, object)| (place, object)).collect();
        for (place, object) in &mut objects {
            if let (Some(twin), Some(old)) = (twins.get(place), olds.get(place)) {
                keep(object, twin, old);
            }
        }
        if objects == old {
            return Ok(None);
        }
        let text = objects.iter().map(|((source, _), object)| format!("---\n# Source: {source}\n{object}\n")).collect();
        Ok(Some(Self { text, secrets: [self.secrets.as_slice(), &earlier.secrets].concat(), ..self }))
    }
}

fn keep(new: &mut Value, twin: &Value, old: &Value) {
    match new {
        _ if new == twin || old.is_null() => {}
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| keep(value, &twin[key], &old[key])),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| keep(item, &twin[index], &old[index]))
        }
        _ if has_same_fixed_part(new, twin, old) => *new = old.clone(),
        _ => {}
    }
}

/// A file may hold a generated password beside settings, and those may have changed.
fn has_same_fixed_part(new: &Value, twin: &Value, old: &Value) -> bool {
    let [new, twin, old] = [new, twin, old].map(|value| {
        let text = value.as_str().unwrap_or_default();
        let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        decoded.unwrap_or_else(|| text.to_owned())
    });
    // Two certificates have lines in common by chance.
    if new.contains("-----BEGIN") {
        return true;
    }
    let parts = |text: &str| -> HashSet<String> {
        if text.trim().contains('\n') {
            return text.lines().map(str::to_owned).collect();
        }
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() >= SHORTEST_WORD)
            .map(str::to_owned)
            .collect()
    };
    (&parts(&new) & &parts(&twin)).is_subset(&parts(&old))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_random_is_taken_from_the_earlier_render() {
        let render = |random: &str, level: &str| json!({"password": random, "level": level, "file": format!("pw={random}\nlevel={level}"), "url": [format!("user:{random}@host")]});
        let mut new = render("aaaaaaa", "debug");
        keep(&mut new, &render("bbbbbbb", "debug"), &render("earlier", "info"));
        let file = "pw=aaaaaaa\nlevel=debug";
        assert_eq!(new, json!({"password": "earlier", "level": "debug", "file": file, "url": ["user:earlier@host"]}));
    }
}
