//! A resource as the API shows it, and as it takes it back.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::ObjectId;
use crate::api::names::{API_VERSION, GROUP};
use crate::engine::Resource;
use crate::server::problem::Problem;

/// The history takes the place of the conditions; what `Ready` says moves up into the status.
pub fn view(mut object: Value) -> Value {
    let status = Resource::read(&object).status;
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        let deleted_at = metadata.get("deletionTimestamp").cloned();
        metadata.extend(deleted_at.map(|at| ("deletedAt".to_owned(), at)));
    }
    if let Some(shown) = object["status"].as_object_mut() {
        shown.remove("history");
        shown.insert("conditions".into(), json!(status.history));
        shown.insert("reason".into(), status.reason_text().into());
        shown.insert("message".into(), status.message().into());
    }
    object
}

/// The body of a PUT. What a GET returns is one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Wanted {
    api_version: Option<String>,
    kind: Option<String>,
    #[serde(default)]
    metadata: Metadata,
    spec: Map<String, Value>,
    #[serde(default, rename = "status")]
    _status: serde::de::IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    resource_version: Option<String>,
    labels: Option<Map<String, Value>>,
    annotations: Option<Map<String, Value>>,
}

impl Wanted {
    pub fn check_names(&self, id: &ObjectId) -> Result<(), Problem> {
        let Self { api_version, kind, metadata, .. } = self;
        for (field, given, expected) in [
            ("apiVersion", api_version, API_VERSION),
            ("kind", kind, &id.kind),
            ("metadata.namespace", &metadata.namespace, &id.namespace),
            ("metadata.name", &metadata.name, &id.name),
        ] {
            if given.as_ref().is_some_and(|given| given != expected) {
                return Err(Problem::bad_request(format!("{field} must be {expected}, as in the path")));
            }
        }
        Ok(())
    }

    pub fn names_a_version(&self) -> bool {
        self.metadata.resource_version.is_some()
    }

    /// Replaces the spec, and the labels and annotations if they are given. moorline's own stay as they are live, so
    /// that a stale copy cannot bring back or wipe out a decision.
    pub fn over(&self, id: &ObjectId, live: Option<Value>) -> Value {
        let is_own = |key: &str| key.split_once('/').is_some_and(|(prefix, _)| prefix == GROUP) && !is_switch(key);
        let mut object = live.unwrap_or_else(|| {
            json!({"apiVersion": API_VERSION, "kind": id.kind, "metadata": {"name": id.name, "namespace": id.namespace}})
        });
        object["spec"] = self.spec.clone().into();
        let metadata = &mut object["metadata"];
        for (field, given) in [("labels", &self.metadata.labels), ("annotations", &self.metadata.annotations)] {
            let Some(given) = given else { continue };
            let own = metadata[field].as_object().into_iter().flatten().filter(|(key, _)| is_own(key));
            let merged = given.iter().filter(|(key, _)| !is_own(key)).chain(own);
            metadata[field] = merged.map(|(key, value)| (key.clone(), value.clone())).collect();
        }
        if let Some(version) = &self.metadata.resource_version {
            metadata["resourceVersion"] = version.as_str().into();
        }
        object
    }
}

/// Those that people put on any object to steer its parent.
fn is_switch(key: &str) -> bool {
    use crate::api::names::annotation::{FORCE, PRUNE, RECONCILE, SSA};
    [FORCE, PRUNE, RECONCILE, SSA].contains(&key)
}
