//! Masks tofu's own JSON and text.

use serde_json::{Value, json};

use crate::plan::{MASK, Masker};

/// The value and its marks, wherever they stand side by side.
const MARKED: [(&str, &str); 5] = [
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
    ("values", "sensitive_values"),
    ("value", "sensitive"),
    ("config_values", "config_sensitive"),
];

pub fn masked_json(mut plan: Value, masker: &Masker) -> String {
    let declared = plan["configuration"]["root_module"]["variables"].clone();
    for (name, _) in declared.as_object().into_iter().flatten().filter(|(_, variable)| variable["sensitive"] == true) {
        if let Some(variable) = plan.get_mut("variables").and_then(|variables| variables.get_mut(name)) {
            *variable = json!({"value": MASK});
        }
    }
    hide_sensitive(&mut plan);
    masker.value(plan).to_string()
}

fn hide_sensitive(node: &mut Value) {
    // What a data source has read is in no plan of ours, and a remote state's secrets are not marked in it.
    if node["mode"] == "data" && node["values"].is_object() {
        node["values"] = json!({});
    }
    for (value, marks) in MARKED.into_iter().chain([("default", "sensitive")]) {
        if let Some(marks) = node.get(marks).cloned()
            && let Some(value) = node.get_mut(value)
        {
            hide(value, &marks);
        }
    }
    match node {
        Value::Array(items) => items.iter_mut().for_each(hide_sensitive),
        Value::Object(map) => map.values_mut().for_each(hide_sensitive),
        _ => {}
    }
}

fn hide(value: &mut Value, marks: &Value) {
    match value {
        Value::Null => {}
        _ if *marks == true => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| hide(item, &marks[index])),
        Value::Object(map) => map.iter_mut().for_each(|(key, item)| hide(item, &marks[key])),
        _ => {}
    }
}

/// tofu hides what it knows to be sensitive. A short secret is found only in quotes, which a number does not have.
pub fn masked_text(text: &str, masker: &Masker) -> String {
    let word = |word: &str| {
        let bare = word.trim_end_matches([',', '\n', ' ']);
        let is_secret = bare.parse::<f64>().is_ok() && masker.value(bare.into()) != bare;
        if is_secret { word.replacen(bare, MASK, 1) } else { word.to_owned() }
    };
    // It escapes these in a string.
    let text = masker.scrub(&masker.scrub(text).replace("$${", "${").replace("%%{", "%{"));
    text.split_inclusive([' ', '\n']).map(word).collect()
}
