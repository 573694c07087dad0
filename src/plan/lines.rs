//! The parts of two texts that differ.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

const PATIENCE: Duration = Duration::from_millis(200);
/// In characters. Longer values are narrowed to what differs, with this much around it.
const LONGEST_WHOLE: usize = 100;
const AROUND: usize = 25;

#[derive(Debug, PartialEq)]
pub enum Line {
    /// Stands for lines that are the same.
    Gap,
    Same(String),
    Removed(String),
    Added(String),
}

/// With `context` lines around each difference.
pub fn changed_lines(old: &str, new: &str, context: usize) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let ends_differ = !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(context).iter().enumerate() {
        if index > 0 {
            lines.push(Line::Gap);
        }
        for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let text = match line.value().strip_suffix('\n') {
                Some(text) => text.to_owned(),
                None if ends_differ => format!("{} (no newline at the end)", line.value()),
                None => line.value().to_owned(),
            };
            lines.push(match line.tag() {
                ChangeTag::Equal => Line::Same(text),
                ChangeTag::Delete => Line::Removed(text),
                ChangeTag::Insert => Line::Added(text),
            });
        }
    }
    lines
}

/// Long texts without most of what they have in common at either end.
pub fn narrowed(old: &str, new: &str) -> [String; 2] {
    let sides = [old, new].map(|text| Vec::from_iter(text.chars()));
    let [a, b] = &sides;
    if a.len().max(b.len()) <= LONGEST_WHOLE || a == b {
        return [old, new].map(str::to_owned);
    }
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end = a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (start, end) = (start.saturating_sub(AROUND), end.saturating_sub(AROUND));
    let mark = |cut: usize| if cut > 0 { "…" } else { "" };
    sides.map(|side| format!("{}{}{}", mark(start), String::from_iter(&side[start..side.len() - end]), mark(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_only_the_last_newline_shows() {
        let expected = [Line::Removed("a (no newline at the end)".into()), Line::Added("a".into())];
        assert_eq!(changed_lines("a", "a\n", 2), expected);
    }

    #[test]
    fn a_long_line_is_narrowed_to_what_differs() {
        let [old, new] = ["1", "22"].map(|middle| format!("{0}{middle}{0}", "é".repeat(30_000)));
        let around = "é".repeat(AROUND);
        assert_eq!(narrowed(&old, &new), ["1", "22"].map(|middle| format!("…{around}{middle}{around}…")));
    }
}
