//! A module's outputs in a Secret, in tofu-controller's format.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template::as_text;
use crate::api::OutputsSecret;
use crate::api::names::annotation;
use crate::plan::list;

/// An output that is no string is JSON, and has its type beside it under this suffix.
pub const TYPE_SUFFIX: &str = "__type";
/// Its value is the resource's name. An owner reference would have the Secret deleted past the gate.
const OWNER_ANNOTATION: &str = "moorline.dev/outputs-of";

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Output {
    pub value: Value,
    #[serde(rename = "type")]
    pub kind: Value,
    /// It is not sensitive, and holds no secret. Format 1 does not say.
    #[serde(default, rename = "isPublic")]
    pub is_public: bool,
}

pub type Outputs = BTreeMap<String, Output>;

/// The name of the `Terraform` whose outputs a Secret holds, be it moorline's or tofu-controller's.
pub fn owner_of(secret: &Value) -> Option<&str> {
    let metadata = &secret["metadata"];
    let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
    metadata["annotations"][OWNER_ANNOTATION]
        .as_str()
        .or_else(|| owners.find(|owner| owner["kind"] == "Terraform")?["name"].as_str())
}

/// The Secret as it should be. `live` is null if there is none.
pub fn secret(wanted: &OutputsSecret, outputs: &Outputs, owner: &str, live: &Value) -> Result<Value, String> {
    let (mut data, mut public) = (BTreeMap::new(), Vec::new());
    for entry in wanted.outputs.iter().chain(outputs.keys().filter(|_| wanted.outputs.is_empty())) {
        let (name, key) = entry.split_once(':').unwrap_or((entry, entry));
        let Some(Output { value, kind, is_public }) = outputs.get(name) else {
            let known = if outputs.is_empty() { "none".into() } else { list(outputs.keys(), ", ") };
            return Err(format!(
                "spec.writeOutputsToSecret names the output {name:?}, but the module has {known}; a null one counts as none"
            ));
        };
        public.extend(is_public.then_some(key));
        data.insert(key.to_owned(), BASE64_STANDARD.encode(as_text(value)));
        data.extend(
            (!value.is_string()).then(|| (format!("{key}{TYPE_SUFFIX}"), BASE64_STANDARD.encode(kind.to_string()))),
        );
    }
    let mut secret = live.clone();
    let metadata = &mut secret["metadata"];
    metadata["name"] = wanted.name.as_str().into();
    for (field, entries) in [("labels", &wanted.labels), ("annotations", &wanted.annotations)] {
        entries.iter().for_each(|(key, value)| metadata[field][key] = value.as_str().into());
    }
    metadata["annotations"][OWNER_ANNOTATION] = owner.into();
    metadata["annotations"][annotation::NOT_SECRET] = public.join(",").into();
    if let Some(owners) = metadata.get_mut("ownerReferences").and_then(Value::as_array_mut) {
        owners.retain(|owner| owner["kind"] != "Terraform");
    }
    if !data.is_empty() || live.get("data").is_some() {
        secret["data"] = json!(data);
    }
    Ok(secret)
}
