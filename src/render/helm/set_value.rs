//! How Flux reads the value for a `targetPath`: by the syntax of Helm's `--set`.

use serde_json::Value;

/// Helm reads a number in a file as a float, and would print a longer one with an exponent.
pub const LONGEST_NUMBER: usize = 6;

/// `None` if a comma in it would begin another setting.
pub fn parse(text: &str, is_secret: bool) -> Option<Value> {
    let is_quoted = ['"', '\''].iter().any(|quote| text.starts_with(*quote) && text.ends_with(*quote));
    let text = if is_quoted { text.trim_matches(['"', '\'']) } else { text };
    let value = |item: String| {
        let number = item.parse::<i64>().ok().filter(|_| item == "0" || !item.starts_with('0'));
        match (number, &*item.to_ascii_lowercase()) {
            _ if is_quoted => item.into(),
            // A long number reaches Helm on its command line, where no secret may be.
            (Some(number), _) if !is_secret || item.len() <= LONGEST_NUMBER => number.into(),
            (_, "true") => true.into(),
            (_, "false") => false.into(),
            (_, "null") => Value::Null,
            _ => Value::from(item),
        }
    };
    if let Some(list) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        return Some(items(list).into_iter().map(value).collect());
    }
    let mut items = items(text).into_iter();
    let first = items.next()?;
    items.all(|rest| rest.is_empty()).then(|| value(first))
}

/// Split at commas. A backslash takes the next character as it is.
fn items(text: &str) -> Vec<String> {
    let (mut items, mut item, mut chars) = (Vec::new(), String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => item.extend(chars.next()),
            ',' => items.push(std::mem::take(&mut item)),
            _ => item.push(c),
        }
    }
    items.push(item);
    items
}

/// Flux's merge shares a list with `inline`, and a map that the values `so_far` lack. What is then set in those is set in
/// `inline` too, and so survives the last merge.
pub fn reaches_into(mut inline: &Value, mut so_far: &Value, path: &str) -> bool {
    let path = path.replace(r"\.", "\0");
    let mut steps = path.split('.').peekable();
    while let Some(step) = steps.next() {
        let (key, index) = step.split_once('[').map_or((step, None), |(key, rest)| (key, rest.split(']').next()));
        let key = key.replace('\0', ".");
        (inline, so_far) = (&inline[&key], &so_far[&key]);
        if let Some(index) = index {
            return index.parse::<usize>().is_ok_and(|index| inline.get(index).is_some());
        }
        if steps.peek().is_some() && inline.is_object() && !so_far.is_object() {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_read_as_set_reads_it() {
        let cases = json!({r"a\,b": "a,b", "{a,1}": ["a", 1], "1048576": 1_048_576, "'1'": "1", "007": "007", "True": true, "": ""});
        for (text, expected) in cases.as_object().unwrap() {
            assert_eq!(parse(text, false).as_ref(), Some(expected), "{text}");
        }
        assert_eq!([parse("a,b=c", false), parse("1048576", true)], [None, Some(json!("1048576"))]);
    }
}
