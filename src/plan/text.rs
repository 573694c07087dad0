//! Plans as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Action, Change, FieldChange, OUTPUTS, UNKNOWN};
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
            Action::Update => {
                format!("update {} ({})", self.object, list(self.fields.iter().map(|field| &field.path), ", "))
            }
            action => format!("{action} {}", self.object),
        }
    }

    /// The sign of a line of a change's text, and its column. A line of context has none.
    pub fn sign_of(line: &str) -> Option<(usize, char)> {
        let (column, sign) = line.char_indices().find(|(_, c)| *c != ' ')?;
        ([0, 4, 8].contains(&column) && "+-~!".contains(sign)).then_some((column, sign))
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.action {
            Action::Delete | Action::Forget => "-",
            Action::Replace | Action::Run => "!",
            Action::Update | Action::Move | Action::Read => "~",
            Action::Create | Action::Import => "+",
        };
        let mut heading = format!("{sign} {} {}", self.action, self.object);
        let remarks = [self.drift.then(|| "drift".to_owned()), self.guard.map(|g| g.to_string()), self.note.clone()];
        for remark in remarks.into_iter().flatten() {
            write!(heading, " [{remark}]")?;
        }
        writeln!(f, "{}", printable(&heading))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "    ! warning: {}", printable(warning)))?;
        let is_unknown = |field: &&FieldChange| {
            self.object.is_address()
                && field.before.is_none()
                && field.after.as_ref().is_some_and(|value| value == UNKNOWN)
        };
        let (unknown, known): (Vec<_>, Vec<_>) = self.fields.iter().partition(is_unknown);
        let paths: Vec<_> = unknown.iter().map(|field| &*field.path).collect();
        let sign = if self.action == Action::Create { '+' } else { '~' };
        let unknown = (!paths.is_empty()).then(|| format!("{sign} {}: {UNKNOWN}", paths.join(", ")));
        known
            .into_iter()
            .flat_map(field_lines)
            .chain(unknown)
            .try_for_each(|line| writeln!(f, "    {}", printable(&line)))
    }
}

fn field_lines(field: &FieldChange) -> Vec<String> {
    let FieldChange { path, before, after } = field;
    let sign = match (before, after) {
        (Some(_), Some(_)) => '~',
        (Some(_), None) => '-',
        (None, _) => '+',
    };
    if let (Some(old), true) = (before, after.as_ref().is_some_and(|new| new == UNKNOWN)) {
        let old = old.as_str().filter(|text| text.contains('\n')).ok_or(old);
        return match old {
            Ok(text) => [format!("~ {path}: {UNKNOWN}, in place of")].into_iter().chain(text_lines(text, "")).collect(),
            Err(value) => vec![format!("~ {path}: {value} -> {UNKNOWN}")],
        };
    }
    let sides = [before, after].map(|side| side.as_ref().map_or(Some(""), Value::as_str));
    if let [Some(old), Some(new)] = sides
        && (old.contains('\n') || new.contains('\n'))
    {
        return [format!("{sign} {path}:")].into_iter().chain(text_lines(old, new)).collect();
    }
    let values: Vec<_> = [before, after].into_iter().flatten().map(Value::to_string).collect();
    vec![format!("{sign} {path}: {}", values.join(" -> "))]
}

fn text_lines(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::from_lines(old, new);
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        if index > 0 {
            lines.push("      …".to_owned());
        }
        for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let sign = match line.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            lines.push(format!("    {sign} {}", line.value().trim_end_matches('\n')));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shows_fields_and_lines_and_escapes_terminal_codes() {
        let field = |path: &str, before, after| FieldChange { path: path.into(), before, after };
        let change = Change {
            drift: true,
            fields: vec![
                field("data.a", Some(json!("1")), Some(json!("2"))),
                field("data.b", Some(json!("x\ny\n")), Some(json!("x\n\u{1b}[2Jz\n"))),
            ],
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
        assert_eq!(change.to_string().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn truncation_keeps_both_ends_within_the_limit() {
        let cut = truncate(&format!("start{}end", "é".repeat(500)), 100);
        assert!(cut.starts_with("start") && cut.ends_with("end") && cut.len() <= 100, "{cut}");
    }
}
