//! `${{ .a.b }}` in the strings of `values` and of health checks.

use serde_json::Value;

/// A string that is one reference takes the type of what it refers to. The error never holds a value.
pub fn fill(template: &Value, scope: &Value) -> Result<Value, String> {
    Ok(match template {
        Value::String(text) => {
            let whole =
                text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}")).filter(|all| !all.contains("}}"));
            whole.map_or_else(|| fill_text(text, scope).map(Value::from), |reference| look_up(reference, scope))?
        }
        Value::Array(items) => items.iter().map(|item| fill(item, scope)).collect::<Result<_, _>>()?,
        Value::Object(map) => {
            map.iter().map(|(key, item)| Ok((key.clone(), fill(item, scope)?))).collect::<Result<_, String>>()?
        }
        other => other.clone(),
    })
}

pub fn fill_text(mut text: &str, scope: &Value) -> Result<String, String> {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once("${{") {
        let (reference, after) = rest.split_once("}}").ok_or("a ${{ is not closed")?;
        result.extend([before, &as_text(&look_up(reference, scope)?)]);
        text = after;
    }
    Ok(result + text)
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn look_up(reference: &str, scope: &Value) -> Result<Value, String> {
    let reference = reference.trim();
    let is_plain = |path: &&str| path.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let (path, filter) =
        reference.split_once('|').map_or((reference, None), |(path, by)| (path.trim(), Some(by.trim())));
    let path = path.strip_prefix('.').filter(is_plain).filter(|_| matches!(filter, None | Some("toJson")));
    let path = path.ok_or_else(|| format!("{reference:?} is not supported; write a reference such as .name.key"))?;
    let found = path.split('.').try_fold(scope, |value, key| value.get(key));
    let found = found.ok_or_else(|| format!(".{path} does not exist"))?;
    Ok(if filter.is_some() { found.to_string().into() } else { found.clone() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_reference_keeps_its_type_and_a_value_is_never_read_again() {
        let scope = json!({"net": {"ids": [1, 2], "name": "\"${{ .net.ids }}"}});
        let template = json!({"a": "${{ .net.ids }}", "b": ["x-${{.net.name}}"], "c": "${{ .net.ids | toJson }}"});
        assert_eq!(fill(&template, &scope), Ok(json!({"a": [1, 2], "b": ["x-\"${{ .net.ids }}"], "c": "[1,2]"})));
        assert_eq!(fill(&json!("${{ .net.typo }}"), &scope), Err(".net.typo does not exist".into()));
        assert!(fill(&json!("${{ .net.name | upper }}"), &scope).unwrap_err().contains("not supported"));
    }
}
