//! Reads the spec of a resource in a file as the daemon would get it from the API server.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn spec_of<T: DeserializeOwned>(object: &Value) -> Option<T> {
    typed(&object["spec"]).ok()
}

pub fn typed<T: DeserializeOwned>(spec: &Value) -> Result<T, String> {
    let mut spec = spec.clone();
    drop_nulls(&mut spec);
    serde_path_to_error::deserialize(spec).map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))
}

/// As the API server does.
fn drop_nulls(value: &mut Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
        fields.iter_mut().filter(|(name, _)| *name != "values").for_each(|(_, value)| drop_nulls(value));
    }
}
