//! Plans as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde_json::Value;

use super::{Action, Change, FieldChange, Line, OUTPUTS, UNKNOWN, changed_lines, narrowed};
use crate::api::ObjectId;

/// Such as `1 to delete, 2 to update`. As in tofu's, outputs are no resources and data sources are not counted.
pub fn summary<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    let (mut counts, mut outputs) = (BTreeMap::new(), BTreeSet::new());
    for change in changes {
        if change.object == ObjectId::address(OUTPUTS, OUTPUTS) {
            outputs.extend(change.fields.iter().filter_map(|field| field.path.split(['.', '[', '(']).next()));
        } else if change.action != Action::Read {
            for action in [change.action].into_iter().chain(change.imports.then_some(Action::Import)) {
                *counts.entry(action).or_insert(0) += 1;
            }
        }
    }
    let mut parts: Vec<_> = counts.iter().map(|(action, count)| format!("{count} to {action}")).collect();
    if !outputs.is_empty() {
        parts.push(format!("{} to change", plural(outputs.len(), "output")));
    }
    if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") }
}

/// The first few items, and how many more there are.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(5).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}

/// With eight digits of its hash.
pub fn short_revision(revision: &str) -> &str {
    revision.rfind(':').and_then(|colon| revision.get(..colon + 9)).unwrap_or(revision)
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Cuts the middle out of a text above `limit` bytes: an API server's error ends with its cause.
pub fn truncate(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - (limit / 3).saturating_sub(5));
    format!("{} … {}", &text[..head], &text[tail..])
}

/// Escapes what could move a terminal's cursor, reorder text or forge a line.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

impl Change {
    /// One line, such as `update Deployment/web/app (spec.replicas)`.
    pub fn headline(&self) -> String {
        match self.action {
            Action::Update if self.shown_fields().next().is_some() => {
                format!("update {} ({})", self.object, list(self.shown_fields().map(|field| &field.path), ", "))
            }
            action => format!("{action} {}", self.object),
        }
    }

    /// The sign of a line of a change's text, and its column. A line of context has none.
    pub fn sign_of(line: &str) -> Option<(usize, char)> {
        let (column, sign) = line.char_indices().find(|(_, c)| *c != ' ')?;
        ([0, 4, 8].contains(&column) && "+-~!".contains(sign)).then_some((column, sign))
    }

    /// Its heading, and then its warnings and fields. With `narrows`, long values show only the part that differs.
    pub fn lines(&self, narrows: bool) -> Vec<String> {
        let sign = match self.action {
            Action::Delete | Action::Forget => "-",
            Action::Replace | Action::Run => "!",
            Action::Update | Action::Move | Action::Read => "~",
            Action::Create | Action::Import => "+",
        };
        let mut heading = match &self.renames {
            Some(rename) => format!("! rename {} to {}", rename.from, self.object.name),
            None => format!("{sign} {} {}", self.action, self.object),
        };
        let remarks = [self.drift.then(|| "drift".to_owned()), self.guard.map(|g| g.to_string()), self.note.clone()];
        heading.extend(remarks.into_iter().flatten().map(|remark| format!(" [{remark}]")));

        let mut lines = vec![heading];
        lines.extend(self.warnings.iter().map(|warning| format!("    ! warning: {warning}")));
        let (unknown, known): (Vec<_>, Vec<_>) = self.fields.iter().partition(|field| self.is_unknown(field));
        lines.extend(known.into_iter().flat_map(|field| field.lines(narrows)));
        if !unknown.is_empty() {
            let paths = Vec::from_iter(unknown.iter().map(|field| &*field.path)).join(", ");
            lines.push(format!("    {} {paths}: {UNKNOWN}", if self.action == Action::Create { '+' } else { '~' }));
        }
        lines.iter().map(|line| printable(line)).collect()
    }

    /// Whether it is a new field of a module's resource, whose value tofu cannot tell yet.
    pub fn is_unknown(&self, field: &FieldChange) -> bool {
        self.object.is_address() && field.before.is_none() && field.after.as_ref().is_some_and(|value| value == UNKNOWN)
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lines(false).iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl FieldChange {
    /// Indented, and not yet [`printable`].
    pub(super) fn lines(&self, narrows: bool) -> Vec<String> {
        let Self { path, before, after } = self;
        let sign = match (before, after) {
            (Some(_), Some(_)) => '~',
            (Some(_), None) => '-',
            (None, _) => '+',
        };
        let below = |heading: String, old, new| [heading].into_iter().chain(text_lines(old, new, narrows)).collect();
        if let (Some(old), true) = (before, after.as_ref().is_some_and(|new| new == UNKNOWN)) {
            return match old.as_str().filter(|text| text.contains('\n')) {
                Some(text) => below(format!("    ~ {path}: {UNKNOWN}, in place of"), text, ""),
                None => vec![format!("    ~ {path}: {old} -> {UNKNOWN}")],
            };
        }
        let sides = [before, after].map(|side| side.as_ref().map_or(Some(""), Value::as_str));
        if let [Some(old), Some(new)] = sides
            && (old.contains('\n') || new.contains('\n'))
        {
            return below(format!("    {sign} {path}:"), old, new);
        }
        let mut values: Vec<_> = [before, after].into_iter().flatten().map(Value::to_string).collect();
        if let ([old, new], true) = (&values[..], narrows) {
            values = narrowed(old, new).into();
        }
        vec![format!("    {sign} {path}: {}", values.join(" -> "))]
    }
}

fn text_lines(old: &str, new: &str, narrows: bool) -> Vec<String> {
    let mut lines = changed_lines(old, new, 2);
    for index in (1..lines.len()).filter(|_| narrows) {
        if let [Line::Removed(old), Line::Added(new)] = &mut lines[index - 1..=index] {
            [*old, *new] = narrowed(old, new);
        }
    }
    let written = |line| match line {
        Line::Gap => "          …".to_owned(),
        Line::Same(text) => format!("          {text}"),
        Line::Removed(text) => format!("        - {text}"),
        Line::Added(text) => format!("        + {text}"),
    };
    lines.into_iter().map(written).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;

    #[test]
    fn shows_fields_and_lines_and_escapes_terminal_codes() {
        let field = |path: &str, before, after| FieldChange { path: path.into(), before, after };
        let change = Change {
            drift: true,
            fields: Arc::new([
                field("data.a", Some(json!("1")), Some(json!("2"))),
                field("data.b", Some(json!("x\ny\n")), Some(json!("x\n\u{1b}[2Jz\n"))),
            ]),
            ..Change::new(ObjectId::new("", "ConfigMap", "web", "app"), Action::Update, [0; 32])
        };
        let expected = [
            "~ update ConfigMap/web/app [drift]",
            r#"    ~ data.a: "1" -> "2""#,
            "    ~ data.b:",
            "          x",
            "        - y",
            r"        + \u{1b}[2Jz",
        ];
        assert_eq!(change.lines(true), expected);
    }

    #[test]
    fn truncation_keeps_both_ends_within_the_limit() {
        let cut = truncate(&format!("start{}end", "é".repeat(500)), 100);
        assert!(cut.starts_with("start") && cut.ends_with("end") && cut.len() <= 100, "{cut}");
    }
}
