//! The images that change.

use std::sync::LazyLock;

use regex::Regex;

use super::{Part, plain};

/// An image with its registry and its tag, by itself or as the value of a flag. Operators are told of images that way.
static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(?:--?[\w.-]+=)?([a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?/[a-z0-9._/-]+[:@][\w.:@-]+)$").ok()
});

fn image_in(part: &Part, value: &serde_json::Value) -> Option<String> {
    let text = value.as_str();
    match part.steps[..] {
        _ if value.is_null() => None,
        [.., "image" | "imageName"] => text.map(str::to_owned),
        [.., "image", key @ ("registry" | "repository" | "tag" | "digest")] | [.., key @ ("newName" | "newTag")] => {
            Some(format!("{key} {}", plain(value)))
        }
        _ => {
            let text = text.filter(|text| text.contains('/') && text.contains(':'))?;
            Some(REFERENCE.as_ref()?.captures(text)?[1].to_owned())
        }
    }
}

pub(super) fn changed(parts: &[Part]) -> Vec<String> {
    let described = |part: &Part| {
        let new = image_in(part, part.after)?;
        Some(match image_in(part, part.before) {
            Some(old) if old == new => return None,
            Some(old) => match (old.rsplit_once(':'), new.rsplit_once(':')) {
                (Some((was, _)), Some((name, tag))) if was == name => format!("{old} -> {tag}"),
                _ => format!("{old} -> {new}"),
            },
            None => format!("{new} (new)"),
        })
    };
    parts.iter().filter_map(described).collect()
}
