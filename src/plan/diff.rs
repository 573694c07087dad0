//! The field-by-field difference between two objects.

use std::collections::{BTreeSet, HashSet};

use super::child_path;
use serde::Serialize;
use serde_json::Value;

/// One field that differs, unmasked.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub fn diff(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    walk("", Some(before), Some(after), &mut found);
    found
}

fn walk(path: &str, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Difference>) {
    if before == after {
        return;
    }
    let is_map = |side: Option<&Value>| side.is_none_or(Value::is_object);
    if is_map(before) && is_map(after) {
        let keys: BTreeSet<&String> =
            [before, after].into_iter().flatten().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        if !keys.is_empty() {
            for key in keys {
                walk(&child_path(path, key), before.and_then(|v| v.get(key)), after.and_then(|v| v.get(key)), found);
            }
            return;
        }
    }
    if let (Some(old), Some(new)) = (named_items(before), named_items(after))
        && old.len() + new.len() > 0
    {
        return walk_named(path, &old, &new, found);
    }
    found.push(Difference { path: path.to_owned(), before: before.cloned(), after: after.cloned() });
}

type Named<'a> = [(&'a str, &'a Value)];

/// Matches list items by name, so that an item which others add or remove does not shift every path after it.
fn walk_named(path: &str, old: &Named, new: &Named, found: &mut Vec<Difference>) {
    fn find<'a>(items: &Named<'a>, name: &str) -> Option<&'a Value> {
        items.iter().find(|(other, _)| *other == name).map(|(_, item)| *item)
    }
    let shared_order = |of: &Named, with: &Named| -> Value {
        of.iter().map(|(name, _)| *name).filter(|name| find(with, name).is_some()).collect()
    };
    let (old_order, new_order) = (shared_order(old, new), shared_order(new, old));
    if old_order != new_order {
        found.push(Difference { path: format!("{path} (order)"), before: Some(old_order), after: Some(new_order) });
    }
    let added = new.iter().filter(|(name, _)| find(old, name).is_none());
    for (name, _) in old.iter().chain(added) {
        walk(&format!("{path}[{name}]"), find(old, name), find(new, name), found);
    }
}

/// The items of a list in which each has a name of its own. An absent list is an empty one.
fn named_items(list: Option<&Value>) -> Option<Vec<(&str, &Value)>> {
    let Some(list) = list else { return Some(Vec::new()) };
    let mut seen = HashSet::new();
    list.as_array()?
        .iter()
        .map(|item| item.get("name")?.as_str().filter(|name| seen.insert(*name)).map(|name| (name, item)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        diff(&before, &after).into_iter().map(|difference| difference.path).collect()
    }

    #[test]
    fn names_each_changed_leaf() {
        let found = paths(json!({"a": {"b": 1, "c.d": 2}, "same": 1}), json!({"a": {"b": 2}, "e": {}, "same": 1}));
        assert_eq!(found, ["a.b", r#"a["c.d"]"#, "e"]);
    }

    #[test]
    fn an_inserted_item_does_not_shift_the_others() {
        let before = json!({"env": [{"name": "B", "value": "1"}]});
        let after = json!({"env": [{"name": "A"}, {"name": "B", "value": "1"}]});
        assert_eq!(paths(before, after), ["env[A].name"]);
    }

    #[test]
    fn a_change_of_order_is_a_change() {
        let found = paths(json!({"l": [{"name": "a"}, {"name": "b"}]}), json!({"l": [{"name": "b"}, {"name": "a"}]}));
        assert_eq!(found, ["l (order)"]);
    }

    #[test]
    fn lists_with_repeated_names_are_compared_whole() {
        let before = json!({"l": [{"name": "a", "v": 1}, {"name": "a", "v": 2}]});
        let after = json!({"l": [{"name": "a", "v": 1}, {"name": "a", "v": 3}]});
        assert_eq!(paths(before, after), ["l"]);
    }
}
