//! The fields of one change.

use maud::{Markup, html};
use serde_json::Value;

use super::frame::text;
use crate::plan::{Change, FieldChange, Line, MASK, UNKNOWN, changed_lines, narrowed};

const CONTEXT: usize = 3;

pub fn fields(change: &Change) -> Markup {
    let (unknown, known): (Vec<_>, Vec<_>) = change.fields.iter().partition(|field| change.is_unknown(field));
    table(known, &Vec::from_iter(unknown.iter().map(|field| field.path.as_str())))
}

/// `unknown` are the paths of the fields that tofu cannot tell yet.
pub fn table<'a>(fields: impl IntoIterator<Item = &'a FieldChange>, unknown: &[&str]) -> Markup {
    html! {
        table.diff {
            @for field in fields { tr { th scope="row" { (text(&field.path)) } td { (values(field)) } } }
            @if !unknown.is_empty() { tr { th scope="row" { (text(&unknown.join(", "))) } td { div.line.same { (UNKNOWN) } } } }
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
            (Some(old), Some(new)) => (pair(old, new)),
            (Some(old), None) => del.line { (text(old)) },
            (None, new) => ins.line { (text(new.as_deref().unwrap_or_default())) },
        }
    }
}

/// Long values show the part that differs, and all of themselves at a click.
fn pair(old: &str, new: &str) -> Markup {
    let both = |old, new| html! { del.line { (marked(old, new)) } ins.line { (marked(new, old)) } };
    let [short_old, short_new] = narrowed(old, new);
    html! {
        (both(&short_old, &short_new))
        @if short_old != old { details.more { summary { "Show in full" } (both(old, new)) } }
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
    let lines = changed_lines(old, new, CONTEXT);
    html! {
        @for run in lines.chunk_by(|a, b| matches!((a, b), (Line::Removed(_), Line::Added(_)))) {
            @match run {
                [Line::Removed(old), Line::Added(new)] => (pair(old, new)),
                [Line::Same(line)] => div.line.same { (text(line)) },
                [Line::Removed(line)] => del.line { (text(line)) },
                [Line::Added(line)] => ins.line { (text(line)) },
                _ => div.line.gap { "⋯" },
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
