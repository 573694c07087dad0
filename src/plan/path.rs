//! The paths of fields, such as `spec.containers[web].env` or `metadata.labels["example.com/team"]`.

pub fn child_path(path: &str, key: &str) -> String {
    let plain = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    match (plain, path) {
        (true, "") => key.to_owned(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{key:?}]"),
    }
}

/// Its keys, and the names or positions of its items, without quotes. A document in a string is a step, such as `(json)`.
pub fn steps(mut path: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let split = if let Some(quoted) = path.strip_prefix("[\"") {
            quoted.split_once("\"]")
        } else if let Some(item) = path.strip_prefix('[') {
            item.split_once(']')
        } else {
            let next = path.char_indices().skip(1).find(|(_, c)| ".[(".contains(*c));
            next.map(|(at, _)| path.split_at(at))
        };
        let (step, rest) = split.unwrap_or((path, ""));
        steps.push(step);
        path = rest.strip_prefix('.').unwrap_or(rest);
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_apart_again() {
        assert_eq!(steps("spec.containers[a.b].args[0]"), ["spec", "containers", "a.b", "args", "0"]);
        assert_eq!(steps(r#"data["é.yaml"](yaml).x(json)[1]"#), ["data", "é.yaml", "(yaml)", "x", "(json)", "1"]);
        assert_eq!(steps("a[b"), ["a", "[b"]);
    }
}
