//! Keeps the values that a chart has generated when it is rendered again without an upgrade.
//!
//! What differs between two renders of the same inputs is random. For those values, the earlier render's stand.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Render;
use super::documents::Printed;
use crate::render::RenderError;

/// Two random strings may begin or end alike for fewer bytes than this by chance.
const SHORTEST_FIXED: usize = 3;

const POD_ANNOTATIONS: &str = "/spec/template/metadata/annotations";

fn is_checksum(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// By template, and by position within that. A name may be random.
fn by_place(text: &Printed) -> Result<Vec<(Place, Value)>, RenderError> {
    let mut counts = HashMap::<Arc<str>, usize>::new();
    let place = |(source, object): (Arc<str>, Value)| {
        let count = counts.entry(source.clone()).or_default();
        *count += 1;
        ((source, *count), object)
    };
    Ok(text.documents()?.all().filter(|(_, object)| !object.is_null()).map(place).collect())
}

type Place = (Arc<str>, usize);

impl Render {
    pub fn has_text_of(&self, other: &Self) -> bool {
        self.text.as_str() == other.text.as_str()
    }

    /// This render, with the generated values of another of the same chart and values.
    pub fn keeping_shown(self, twin: &Self, shown: Self) -> Result<Self, RenderError> {
        let (chart, is_upgrade, revision) = (self.chart.clone(), self.is_upgrade, self.revision);
        Ok(self.keeping_generated(twin, &shown)?.unwrap_or(Self { chart, is_upgrade, revision, ..shown }))
    }

    /// This render, with the generated values of `earlier`. `twin` is another render of this one's inputs. `None` if
    /// that is no different from `earlier`.
    pub fn keeping_generated(self, twin: &Self, earlier: &Self) -> Result<Option<Self>, RenderError> {
        let (fresh, old) = (by_place(&self.text)?, by_place(&earlier.text)?);
        let mut objects = fresh.clone();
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
        // A checksum is random if any part of what it covers is, and the rest of that may have changed.
        for ((_, object), (_, fresh)) in objects.iter_mut().zip(&fresh) {
            let Some(annotations) = object.pointer_mut(POD_ANNOTATIONS).and_then(Value::as_object_mut) else {
                continue;
            };
            for (key, value) in annotations.iter_mut().filter(|(_, value)| is_checksum(value)) {
                value.clone_from(&fresh["spec"]["template"]["metadata"]["annotations"][key]);
            }
        }
        let text = objects.iter().map(|((source, _), object)| format!("---\n# Source: {source}\n{object}\n"));
        let text = String::from_iter(text).into();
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
        Value::String(text) => {
            let (twin, old) = (twin.as_str().unwrap_or_default(), old.as_str().unwrap_or_default());
            let decoded = [&**text, twin, old].map(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
            *text = match &decoded {
                [Some(new), Some(twin), Some(old)] => BASE64_STANDARD.encode(keep_in_text(new, twin, old)),
                _ => keep_in_text(text, twin, old),
            };
        }
        _ => *new = old.clone(),
    }
}

/// Words, and each other character by itself.
fn tokens(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let split = pieces.flat_map(|piece| {
        <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric()).len()))
    });
    split.filter(|token| !token.is_empty()).collect()
}

/// A URL or a file may hold a generated password beside settings, and those may have changed. Where the two cannot be
/// told apart, the settings win.
fn keep_in_text(new_text: &str, twin_text: &str, old_text: &str) -> String {
    // Two certificates have parts in common by chance.
    if new_text.starts_with("-----BEGIN") {
        return old_text.to_owned();
    }
    let (new, twin, old) = (tokens(new_text), tokens(twin_text), tokens(old_text));
    let fixed = |common: Vec<&&str>| {
        if common.iter().map(|token| token.len()).sum::<usize>() < SHORTEST_FIXED { 0 } else { common.len() }
    };
    let start = fixed(new.iter().zip(&twin).take_while(|(a, b)| a == b).map(|(a, _)| a).collect());
    let end = fixed(
        new[start..].iter().rev().zip(twin[start..].iter().rev()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect(),
    );
    let (head, middle, tail) = (&new[..start], &new[start..new.len() - end], &new[new.len() - end..]);
    // The fixed words between two random parts.
    let twin_words: HashSet<_> = twin[start..twin.len() - end].iter().collect();
    let inner: Vec<_> = middle.iter().filter(|token| token.len() >= 2 && twin_words.contains(token)).collect();
    let has_inner = |part: &[&str]| inner.iter().all(|word| part.contains(word));
    if old.starts_with(head) && old.ends_with(tail) && has_inner(&old) {
        return old_text.to_owned();
    }
    if new.len() != twin.len() {
        return new_text.to_owned();
    }
    let random = if old.len() == new.len() || old.starts_with(head) {
        old.get(start..start + middle.len())
    } else if old.ends_with(tail) {
        old.len().checked_sub(end + middle.len()).map(|from| &old[from..old.len() - end])
    } else {
        None
    };
    let Some(random) = random else { return new_text.to_owned() };
    let kept = (0..middle.len()).map(|at| if middle[at] == twin[start + at] { middle[at] } else { random[at] });
    head.iter().copied().chain(kept).chain(tail.iter().copied()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_random_is_taken_from_the_earlier_render() {
        for (then, now) in [
            ("{}", "{}"),
            ("postgres://app:{}@db-old/app", "postgres://app:{}@db-new/app"),
            ("postgres://app:{}@db/app", "postgres://app:{}@db.shop.svc/app"),
            ("level=1\npw={}\n", "level=2\nmore=yes\npw={}\n"),
            ("one={}\nlevel=info\ntwo={}", "one={}\nlevel=debug\ntwo={}"),
        ] {
            let render = |template: &str, random: &str| {
                let text = template.replace("{}", random);
                json!({"plain": [text], "data": BASE64_STANDARD.encode(&text), "template": template})
            };
            let mut new = render(now, "aaaaaaa");
            keep(&mut new, &render(now, "bbbbbbb"), &render(then, "earlier"));
            assert_eq!(new, render(now, "earlier"));
        }
        assert_eq!(keep_in_text("+a/b$cd==", "+xyz!w==", "q+r/s=="), "q+r/s==");
    }
}
