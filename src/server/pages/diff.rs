//! The fields of one change.

use std::time::Duration;

use maud::{Markup, html};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::frame::text;
use crate::plan::{Change, FieldChange, MASK, UNKNOWN};

const CONTEXT: usize = 3;
const PATIENCE: Duration = Duration::from_millis(200);

pub fn fields(change: &Change) -> Markup {
    let is_unknown = |field: &&FieldChange| {
        change.object.is_address()
            && field.before.is_none()
            && field.after.as_ref().is_some_and(|value| value == UNKNOWN)
    };
    let (unknown, known): (Vec<_>, Vec<_>) = change.fields.iter().partition(is_unknown);
    html! {
        table.diff {
            @for field in known { tr { th scope="row" { (text(&field.path)) } td { (values(field)) } } }
            @if !unknown.is_empty() {
                tr { th scope="row" { (text(&Vec::from_iter(unknown.iter().map(|field| field.path.as_str())).join(", "))) } td { div.line.same { (UNKNOWN) } } }
            }
        }
    }
}

/// A string keeps its quotes, so that `"1"` differs from `1` and a space at its end shows.
fn written(value: &Value) -> String {
    match value {
        Value::String(word) if [MASK, UNKNOWN].contains(&word.as_str()) => word.clone(),
        other => other.to_string(),
    }
}

fn values(FieldChange { before, after, .. }: &FieldChange) -> Markup {
    if let [Some(old), Some(new)] = [before, after].map(|side| side.as_ref().map_or(Some(""), Value::as_str))
        && (old.contains('\n') || new.contains('\n'))
        && old != new
    {
        return lines(old, new);
    }
    let [old, new] = [before, after].map(|side| side.as_ref().map(written));
    html! {
        @match (&old, &new) {
            (Some(old), Some(new)) if old == new => { del.line { (text(old)) } ins.line { (text(new)) } small { "A masked part differs." } }
            (Some(old), Some(new)) => { del.line { (marked(old, new)) } ins.line { (marked(new, old)) } }
            (Some(old), None) => del.line { (text(old)) },
            (None, new) => ins.line { (text(new.as_deref().unwrap_or_default())) },
        }
    }
}

/// Marks the words between what it has in common with `other` at either end.
fn marked(own: &str, other: &str) -> Markup {
    let shared = |own: &mut dyn Iterator<Item = char>, other: &mut dyn Iterator<Item = char>| -> usize {
        own.zip(other).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    };
    let start = own[..shared(&mut own.chars(), &mut other.chars())].trim_end_matches(char::is_alphanumeric).len();
    let end = own.len() - shared(&mut own[start..].chars().rev(), &mut other[start..].chars().rev());
    let end = own.len() - own[end..].trim_start_matches(char::is_alphanumeric).len();
    html! { (text(&own[..start])) mark { (text(&own[start..end])) } (text(&own[end..])) }
}

fn lines(old: &str, new: &str) -> Markup {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    html! {
        @for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
            @if index > 0 || group.first().is_some_and(|first| first.old_range().start > 0) { div.line.gap { "⋯" } }
            @for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
                @let content = text(line.value().trim_end_matches('\n'));
                @match line.tag() {
                    ChangeTag::Equal => div.line.same { (content) },
                    ChangeTag::Delete => del.line { (content) },
                    ChangeTag::Insert => ins.line { (content) },
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_are_marked_and_text_stays_text() {
        for (own, other, expected) in [
            ("nginx:1.28-é", "nginx:1.27-é", "nginx:1.<mark>28</mark>-é"),
            ("a a", "a", "<mark>a a</mark>"),
            ("a", "a b", "<mark>a</mark>"),
            ("<b>\u{202e}", "", r"<mark>&lt;b&gt;\u{202e}</mark>"),
        ] {
            assert_eq!(marked(own, other).into_string(), expected);
        }
    }
}
