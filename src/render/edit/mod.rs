//! Changes what a YAML file says and as little else as it can. No comment is lost: that of a part which goes stays in its place.
//!
//! It makes one small edit at a time and reads the result again, so what it returns is known to say what was asked for.

mod outline;

use std::ops::Range;

use granit_parser::ScalarStyle;
use serde_json::{Map, Value, json};

use self::outline::{Child, Node, Outline, Shape, line_end, line_start};
use super::{scalar, yaml};
use crate::text::BOM;

const MOST_EDITS: usize = 2000;

type Edit = (Range<usize>, String);

/// The documents of a text, without the empty ones, each with its line.
pub fn documents(text: &str) -> Result<Vec<(usize, Value)>, String> {
    let all = yaml::load(text.as_bytes()).map_err(|error| format!("line {}: {}", error.line, error.cause))?;
    Ok(all.into_iter().map(|document| (document.line, document.value)).collect())
}

/// Has the document at `index` become `wanted`: none, one, or that and more after it. `renames` are keys that keep their place
/// under another name. `None` if the way it is written is beyond this.
pub fn rewrite(text: &str, index: usize, wanted: &[Value], renames: &[(&str, &str)]) -> Option<String> {
    let body = text.trim_start_matches(BOM);
    let has_crlf = body.contains("\r\n");
    let mut now = body.replace("\r\n", "\n");
    let mut expected = Vec::from_iter(documents(&now).ok()?.into_iter().map(|(_, value)| value));
    expected.splice(index..=index, wanted.iter().cloned());

    for _ in 0..MOST_EDITS {
        let values = Vec::from_iter(documents(&now).ok()?.into_iter().map(|(_, value)| value));
        if values == expected {
            let mark = &text[..text.len() - body.len()];
            return Some(format!("{mark}{}", if has_crlf { now.replace('\n', "\r\n") } else { now }));
        }
        let outline = Outline::of(&now)?;
        let (root, value) = (outline.documents.get(index)?, values.get(index)?);
        let editor = Editor { text: &now, outline: &outline, root: (root, value), renames };
        let (range, replacement) = match wanted.split_first() {
            _ if values.len() > expected.len() => editor.remove_document()?,
            Some((first, _)) if first != value => editor.towards(root, None, value, first)?,
            Some((_, more)) if values.len() < expected.len() => editor.add_documents(more)?,
            _ => return None,
        };
        now.replace_range(range, &replacement);
    }
    None
}

struct Editor<'a> {
    text: &'a str,
    outline: &'a Outline,
    root: (&'a Node, &'a Value),
    renames: &'a [(&'a str, &'a str)],
}

fn block(value: &Value, column: usize) -> Option<String> {
    let text = serde_saphyr::to_string(value).ok()?;
    let indent = |(index, line): (usize, &str)| {
        format!("{:1$}{line}", "", if index == 0 || line.is_empty() { 0 } else { column })
    };
    Some(Vec::from_iter(text.lines().enumerate().map(indent)).join("\n"))
}

/// On one line, and without quotes where `style` had none and none are needed.
fn inline(value: &Value, style: Option<ScalarStyle>) -> String {
    let is_word = |text: &str| {
        text.starts_with(char::is_alphanumeric)
            && text.chars().all(|c| c.is_alphanumeric() || "./-_".contains(c))
            && scalar::plain(text).is_ok_and(|read| read.is_string())
    };
    match (value.as_str(), style) {
        (Some(text), Some(ScalarStyle::Plain { .. })) if is_word(text) => text.to_owned(),
        (Some(text), Some(ScalarStyle::SingleQuoted { .. })) if !text.contains(['\'', '\n']) => format!("'{text}'"),
        _ => value.to_string(),
    }
}

/// Whether two items of a list are the same one, before and after a change.
fn are_akin(old: &Value, new: &Value) -> bool {
    old == new || old.is_object() && ["kind", "name", "alias", "path", "op"].iter().all(|key| old[key] == new[key])
}

impl Editor<'_> {
    fn column(&self, at: usize) -> usize {
        at - line_start(self.text, at)
    }

    /// The comments in `range`, each followed by a new line that begins at `column`.
    fn comments(&self, range: &Range<usize>, column: usize) -> String {
        let inside = self.outline.comments.iter().filter(|comment| range.contains(&comment.start));
        inside.map(|comment| format!("{}\n{:column$}", self.text[comment.clone()].trim_end(), "")).collect()
    }

    fn document_extent(&self) -> Option<Range<usize>> {
        let root = self.root.0;
        match &root.shape {
            Shape::Collection { is_flow: false, children } => {
                Some(children.first()?.head(self.text)..children.last()?.extent(self.text).end)
            }
            _ => Some(root.span.start..line_end(self.text, root.span.end)),
        }
    }

    fn remove_document(&self) -> Option<Edit> {
        let range = self.document_extent()?;
        let comments = self.comments(&range, 0);
        Some((range.start..self.text.len().min(range.end + 1), comments))
    }

    fn add_documents(&self, more: &[Value]) -> Option<Edit> {
        let end = self.document_extent()?.end;
        let texts = more.iter().map(|value| Some(format!("\n---\n{}", block(value, 0)?)));
        Some((end..end, texts.collect::<Option<_>>()?))
    }

    /// The next edit to `node`, which says `now`. `slot` is its place, if that is in a block collection.
    fn towards(&self, node: &Node, slot: Option<&Child>, now: &Value, wanted: &Value) -> Option<Edit> {
        match (&node.shape, now, wanted) {
            (Shape::Collection { is_flow, children }, Value::Object(now), Value::Object(wanted))
                if !wanted.is_empty() && !children.is_empty() =>
            {
                self.map_towards(children, *is_flow, now, wanted)
            }
            (Shape::Collection { is_flow, children }, Value::Array(now), Value::Array(wanted))
                if !wanted.is_empty() && !children.is_empty() =>
            {
                self.list_towards(children, *is_flow, now, wanted)
            }
            _ => self.unalias(node).or_else(|| self.replace(node, slot, wanted)),
        }
    }

    fn map_towards(
        &self,
        children: &[Child],
        is_flow: bool,
        now: &Map<String, Value>,
        wanted: &Map<String, Value>,
    ) -> Option<Edit> {
        let position = |name: &str| children.iter().position(|child| child.is_named(name));
        let is_new = |name: &str| wanted.contains_key(name) && !now.contains_key(name);
        if let Some((old, new)) =
            self.renames.iter().find(|(old, new)| position(old).is_some() && !wanted.contains_key(*old) && is_new(new))
        {
            let (_, key) = children[position(old)?].key.as_ref()?;
            return Some((key.clone(), self.text[key.clone()].replace(old, new)));
        }
        // One that a merge key brought is overridden like a new one.
        if let Some((name, value)) = wanted.iter().find(|(name, value)| now.get(*name) != Some(value)) {
            return match position(name).map(|index| &children[index]) {
                Some(child) => self.towards(&child.node, Some(child).filter(|_| !is_flow), &now[name], value),
                None => self.append(children.last()?, is_flow, &json!({name: value})),
            };
        }
        self.remove(children, position(now.keys().find(|name| !wanted.contains_key(*name))?)?, is_flow)
    }

    fn list_towards(&self, children: &[Child], is_flow: bool, now: &[Value], wanted: &[Value]) -> Option<Edit> {
        if now.len() > wanted.len() {
            let stranger = now.iter().zip(wanted).position(|(old, new)| !are_akin(old, new));
            return self.remove(children, stranger.unwrap_or(wanted.len()), is_flow);
        }
        match now.iter().zip(wanted).position(|(old, new)| old != new) {
            Some(at) => {
                self.towards(&children[at].node, Some(&children[at]).filter(|_| !is_flow), &now[at], &wanted[at])
            }
            None => self.append(children.last()?, is_flow, &json!([wanted[now.len()]])),
        }
    }

    /// `one` is a map or a list with one child.
    fn append(&self, last: &Child, is_flow: bool, one: &Value) -> Option<Edit> {
        if is_flow {
            let (end, text) = (last.node.span.end, one.to_string());
            return Some((end..end, format!(", {}", text[1..text.len() - 1].replacen("\":", "\": ", 1))));
        }
        let Range { start, end } = last.extent(self.text);
        let column = self.column(start);
        // To kustomize, a block that ends the file without a line break has none, and would gain one.
        if end == self.text.len() && last.key.is_some() && last.node.ends_in_block() {
            return Some((start..start, format!("{}\n{:column$}", block(one, column)?, "")));
        }
        Some((end..end, format!("\n{:column$}{}", "", block(one, column)?)))
    }

    /// There is at least one more.
    fn remove(&self, children: &[Child], index: usize, is_flow: bool) -> Option<Edit> {
        let (child, next) = (&children[index], children.get(index + 1));
        if let Some(edit) = self.unalias(&child.node) {
            return Some(edit);
        }
        if is_flow {
            let start = |child: &Child| child.key.as_ref().map_or(child.node.span.start, |(_, key)| key.start);
            let range = match next {
                Some(next) => start(child)..start(next),
                None => children.get(index.checked_sub(1)?)?.node.span.end..child.node.span.end,
            };
            let comments = self.comments(&range, self.column(start(child)));
            return Some((range, if comments.is_empty() { comments } else { format!(" {comments}") }));
        }
        let range = child.extent(self.text);
        let (start, column) = (line_start(self.text, range.start), self.column(range.start));
        if !self.text[start..range.start].trim().is_empty() {
            // It shares its line with a dash, which the next one takes.
            let range = range.start..next?.head(self.text);
            return Some((range.clone(), self.comments(&range, column)));
        }
        let comments = self.comments(&range, column);
        Some(match comments.trim_end() {
            // A block before it keeps its last line break.
            "" if range.end == self.text.len() && index > 0 && children[index - 1].node.ends_in_block() => {
                (start..range.end, String::new())
            }
            "" if start > 0 => (start - 1..range.end, String::new()),
            "" => (0..self.text.len().min(range.end + 1), String::new()),
            comments => (range, comments.to_owned()),
        })
    }

    fn replace(&self, node: &Node, slot: Option<&Child>, wanted: &Value) -> Option<Edit> {
        let style = if let Shape::Scalar(style) = node.shape { Some(style) } else { None };
        let is_block = matches!(style, Some(ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }))
            || matches!(node.shape, Shape::Collection { is_flow: false, .. });
        let is_filled_now = wanted.as_object().is_some_and(|map| !map.is_empty()) && style.is_some();
        let Some(slot) = slot.filter(|_| is_block || is_filled_now || node.span.is_empty()) else {
            return (self.comments(&node.span, 0).is_empty() && !is_block)
                .then(|| (node.span.clone(), inline(wanted, style)));
        };
        let range = slot.extent(self.text);
        let (column, header_end) = (self.column(range.start), line_end(self.text, range.start));
        let first_line = self
            .text
            .get(header_end + 1..range.end)
            .and_then(|lines| lines.lines().find(|line| !line.trim().is_empty()));
        if let (Some(ScalarStyle::Literal { .. }), Some(text), Some(first)) = (style, wanted.as_str(), first_line) {
            let depth = first.len() - first.trim_start().len();
            let lines =
                text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("\n{:depth$}{line}", "") });
            let lines: String = lines.collect();
            // If the lines are right already, the header is not.
            if lines != self.text[header_end..range.end] {
                return Some((header_end..range.end, lines));
            }
        }
        let one = slot.key.as_ref().map_or_else(|| json!([wanted]), |(name, _)| json!({name: wanted}));
        Some((range.clone(), self.comments(&range, column) + &block(&one, column)?))
    }

    /// Writes out an alias of an anchor within `going`, if there is one.
    fn unalias(&self, going: &Node) -> Option<Edit> {
        fn find(node: &Node, value: &Value, going: &Node) -> Option<Edit> {
            match node.shape {
                _ if std::ptr::eq(node, going) => None,
                Shape::Alias(anchor) if going.defines(anchor) => {
                    (!value.is_null()).then(|| (node.span.clone(), value.to_string()))
                }
                _ => node.children().iter().enumerate().find_map(|(index, child)| {
                    find(&child.node, child.key.as_ref().map_or(&value[index], |(name, _)| &value[name]), going)
                }),
            }
        }
        find(self.root.0, self.root.1, going)
    }
}

#[cfg(test)]
mod tests;
