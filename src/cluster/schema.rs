//! Holds a moorline resource to its schema, as the API server would.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use super::{items, text};
use crate::api::crd::{KINDS, KindInfo, LONGEST_NAME};
use crate::plan::list;

pub const MISSING: &str = "is missing";

/// The path of a field, and what is wrong with it.
pub type Violation = (String, String);

/// Each is made when it is first needed.
static SCHEMAS: LazyLock<HashMap<&str, OnceLock<Value>>> =
    LazyLock::new(|| KINDS.map(|info| (info.kind, OnceLock::new())).into());

fn schema_of(info: &KindInfo) -> &'static Value {
    SCHEMAS[info.kind].get_or_init(|| info.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take())
}

pub fn violations(info: &KindInfo, object: &Value) -> Vec<Violation> {
    let (mut without_metadata, mut found) = (object.clone(), Vec::new());
    without_metadata
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| !["apiVersion", "kind", "metadata"].contains(&&**name)));
    walk(schema_of(info), &without_metadata, "", &mut found);
    if text(object, "/metadata/name").len() > LONGEST_NAME {
        found.push(("metadata.name".into(), format!("may have at most {LONGEST_NAME} characters")));
    }
    found
}

fn compiled(pattern: &str) -> Option<Arc<Regex>> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Option<Arc<Regex>>>>> = LazyLock::new(Mutex::default);
    KNOWN.lock().entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok().map(Arc::new)).clone()
}

fn walk(schema: &Value, value: &Value, path: &str, found: &mut Vec<Violation>) {
    let mut refuse = |cause: String| found.push((path.to_owned(), cause));
    let (fits, expected) = match text(schema, "/type") {
        // It is filled in from the cluster.
        _ if value.is_null() || value.as_str().is_some_and(|text| text.contains("${")) => return,
        "string" => (value.is_string(), "text; put it in quotes"),
        "boolean" => (value.is_boolean(), "true or false"),
        "integer" => (value.is_i64(), "a whole number"),
        "number" => (value.is_number(), "a number"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => (true, ""),
    };
    let size = value
        .as_str()
        .map(|text| text.chars().count())
        .or(value.as_array().map(Vec::len))
        .map(|size| size as f64)
        .or(value.as_f64());
    let bound = |names: [&str; 3]| names.iter().find_map(|name| schema[name].as_f64());
    let (least, most) = (bound(["minLength", "minItems", "minimum"]), bound(["maxLength", "maxItems", "maximum"]));
    let choices = schema["enum"].as_array().filter(|choices| !choices.contains(value));
    let pattern = schema["pattern"].as_str().and_then(compiled);
    let what = if value.is_number() { "be" } else { "have a length of" };
    match (choices, pattern.zip(value.as_str())) {
        (Some(_), _) if text(schema, "/description").starts_with("Not supported") => {
            return refuse("is not supported".into());
        }
        _ if !fits => return refuse(format!("must be {expected}")),
        (Some(choices), _) => {
            refuse(format!("must be one of {}", list(choices.iter().filter_map(Value::as_str), ", ")))
        }
        (_, Some((pattern, text))) if !pattern.is_match(text) => {
            refuse(format!("must match {pattern}: {}", self::text(schema, "/description").replace('\n', " ")))
        }
        _ if size.zip(least).is_some_and(|(size, least)| size < least) => {
            refuse(format!("must {what} at least {}", least.unwrap_or_default()))
        }
        _ if size.zip(most).is_some_and(|(size, most)| size > most) => {
            refuse(format!("must {what} at most {}", most.unwrap_or_default()))
        }
        _ => {}
    }
    let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    items(value).enumerate().for_each(|(index, item)| walk(&schema["items"], item, &format!("{path}[{index}]"), found));
    let required = items(&schema["required"]).filter_map(Value::as_str);
    found.extend(required.filter(|name| value[name].is_null()).map(|name| (child(name), MISSING.to_owned())));
    for (name, item) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(inner) => walk(inner, item, &child(name), found),
            None if schema["x-kubernetes-preserve-unknown-fields"] == true || schema.is_null() => {}
            None => {
                let known = Vec::from_iter(
                    schema["properties"].as_object().into_iter().flatten().map(|(known, _)| known.as_str()),
                );
                let near = similar::get_close_matches(name.as_str(), &known, 1, 0.75);
                found.push((
                    child(name),
                    format!(
                        "is not a field{}",
                        near.first().map(|near| format!("; is it {near}?")).unwrap_or_default()
                    ),
                ));
            }
        }
    }
}
