//! Finds the line of a field in a file.

use granit_parser::{Event, Parser};
use serde_json::Value;

use super::yaml;
use crate::plan::steps;

/// The position of the item that a step names, as in `0`, `web` or `containerPort=80,protocol="TCP"`.
fn position(list: &[Value], step: &str) -> Option<usize> {
    let first_key = step.split(',').next()?;
    let (key, wanted) = first_key.split_once('=').unwrap_or(("name", first_key));
    let has_key = |item: &Value| item[key].to_string().trim_matches('"') == wanted.trim_matches('"');
    step.parse().ok().or_else(|| list.iter().position(has_key))
}

/// The keys and positions that lead to the field, as far as the document has them.
fn route(mut value: &Value, field: &str) -> Vec<String> {
    let (steps, mut route) = (steps(field), Vec::new());
    let mut steps = steps.iter().peekable();
    while let Some(step) = steps.peek() {
        let next = match value {
            Value::Array(list) => match position(list, step) {
                Some(at) => list.get(at).map(|item| (at.to_string(), item)),
                // Go's decoder leaves positions out of a path.
                None => {
                    let Some(at) = list.iter().position(|item| item.get(**step).is_some()) else { break };
                    route.push(at.to_string());
                    value = &list[at];
                    continue;
                }
            },
            _ => value.get(**step).map(|inner| ((**step).to_owned(), inner)),
        };
        let Some((step, inner)) = next else { break };
        route.push(step);
        value = inner;
        steps.next();
    }
    route
}

/// A map or a list that is being read.
struct Open {
    is_map: bool,
    /// Of its keys, values and items so far.
    count: usize,
    /// Its key or position at present.
    step: String,
}

/// The line of a field such as `spec.ports[0].port`, or else of the nearest above it, in the document that begins at `start`.
pub fn line_of(bytes: &[u8], start: usize, field: &str) -> Option<usize> {
    let document = yaml::load(bytes).ok()?.into_iter().find(|document| document.line == start)?;
    let (route, text) = (route(&document.value, field), crate::text::decode(bytes).ok()?);
    let mut parser = Parser::new_from_str_with_options(&text, granit_parser::options! { emit_comments: false });
    let (mut open, mut found) = (Vec::<Open>::new(), None);
    while let Some(Ok((event, span))) = parser.next_event() {
        match event {
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            Event::DocumentEnd { .. } if found.is_some() => break,
            Event::Scalar { .. } | Event::Alias { .. } | Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                let mut is_step = false;
                if let Some(holder) = open.last_mut() {
                    is_step = !holder.is_map || holder.count % 2 == 0;
                    if is_step {
                        let key = event.scalar().filter(|_| holder.is_map).map(|(key, _)| key.to_owned());
                        holder.step = key.unwrap_or_else(|| holder.count.to_string());
                    }
                    holder.count += 1;
                }
                let is_on_route =
                    open.len() <= route.len() && open.iter().zip(&route).all(|(open, step)| open.step == *step);
                if is_step && is_on_route && span.start.line() >= start {
                    found = Some(span.start.line());
                }
                if matches!(event, Event::MappingStart { .. } | Event::SequenceStart { .. }) {
                    open.push(Open {
                        is_map: matches!(event, Event::MappingStart { .. }),
                        count: 0,
                        step: String::new(),
                    });
                }
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_however_the_server_names_it() {
        let file = "spec: {a: 1}\n---\nkind: A\nspec:\n  items:\n  - name: one\n  - name: two\n    port: 80\n  a: 2\n---\nspec: 3\n";
        for (field, line) in [
            ("spec.a", Some(9)),
            ("spec.items[1].port", Some(8)),
            (r#"spec.items[name="two"].port"#, Some(8)),
            ("spec.items.port", Some(8)),
            ("spec.items[0].missing", Some(6)),
            ("other", None),
        ] {
            assert_eq!(line_of(file.as_bytes(), 3, field), line, "{field}");
        }
    }
}
