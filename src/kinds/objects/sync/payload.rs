//! What is sent to the server for a manifest: Git's fields, less those that are someone else's to set.

use serde_json::{Value, json};

use super::Desired;
use super::comparable::comparable;
use super::pointer::{escape, remove};
use super::update::owners_of_spec_field;
use crate::api::ObjectId;
use crate::api::names::{annotation, label, manager};
use crate::cluster::{FLUX_MARKS, marked, text};
use crate::plan::{Difference, diff};

/// `disabled` on an object of a chart: it is applied when it changes, and not looked at otherwise.
pub const FLUX_DRIFT: &str = "helm.toolkit.fluxcd.io/driftDetection";

/// On a ManagedWorkload. Set by hand, it stands until it is removed.
const DESIRED_STATE: &str = "/spec/desiredState";

pub fn is_observe_only(object: &Value) -> bool {
    marked(object, annotation::OBSERVE_ONLY, "true")
}

fn annotation_pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", escape(key))
}

/// The manifest with its namespace.
pub fn placed(desired: &Desired) -> Value {
    let mut object = desired.manifest.value();
    match desired.id.namespace.as_str() {
        "" => remove(&mut object, "/metadata/namespace"),
        namespace => object["metadata"]["namespace"] = namespace.into(),
    }
    // The aggregation controller fills these in; an empty list in Git is only a placeholder.
    if desired.id.is("rbac.authorization.k8s.io", "ClusterRole") && object["aggregationRule"].is_object() {
        remove(&mut object, "/rules");
    }
    object
}

pub fn labelled(mut object: Value, owner: &ObjectId) -> Value {
    let labels = &mut object["metadata"]["labels"];
    labels[label::OWNER_KIND] = owner.kind.as_str().into();
    labels[label::OWNER_NAMESPACE] = owner.namespace.as_str().into();
    labels[label::OWNER_NAME] = owner.name.as_str().into();
    object
}

/// Yields to `live` wherever a difference is not drift. `previous` is the manifest that was applied last.
pub fn defer_to_live(id: &ObjectId, object: &mut Value, live: &Value, previous: &Value, ignored: &[&str]) {
    let mut theirs: Vec<String> = ignored.iter().map(|path| (*path).to_owned()).collect();
    if id.is_resource() {
        // What a person set stands until Git changes its own value.
        let by_cli = owners_of_spec_field(live, "suspend").any(|entry| entry["manager"] == manager::CLI);
        let controls = annotation::CONTROLS.map(annotation_pointer).into_iter();
        let controls = controls.chain(by_cli.then(|| "/spec/suspend".to_owned()));
        theirs.extend(controls.filter(|pointer| object.pointer(pointer) == previous.pointer(pointer)));
        if !is_observe_only(live) {
            remove(object, &annotation_pointer(annotation::OBSERVE_ONLY));
        }
    }
    for pointer in theirs {
        match (object.pointer_mut(&pointer), live.pointer(&pointer)) {
            (Some(ours), Some(value)) => *ours = value.clone(),
            (Some(_), None) => remove(object, &pointer),
            (None, _) => {}
        }
    }
}

/// Pointers to the fields that are not drift when they are added by hand.
pub fn free_to_edit(id: &ObjectId, object: &Value, previous: &Value, ignored: &[&str]) -> Vec<String> {
    let switches =
        [annotation::PRUNE, annotation::RECONCILE, annotation::HELM_RESOURCE_POLICY, FLUX_MARKS[0].1, FLUX_MARKS[1].1];
    let annotations = annotation::CONTROLS.into_iter().chain(switches).map(annotation_pointer);
    let labels = switches.map(|key| format!("/metadata/labels/{}", escape(key)));
    let mut fields = vec!["/status", "/spec/replicas", "/metadata/finalizers", "/metadata/ownerReferences"];
    // Git declares it for someone else to fill.
    let has_no_data = |manifest: &Value| manifest.get("data").is_none() && manifest.get("binaryData").is_none();
    if (id.is_secret() || id.is("", "ConfigMap")) && has_no_data(object) && has_no_data(previous) {
        fields.extend(["/data", "/binaryData"]);
    }
    if id.is_resource() && [object, previous].iter().all(|manifest| manifest.pointer(DESIRED_STATE).is_none()) {
        fields.push(DESIRED_STATE);
    }
    annotations.chain(labels).chain(fields.iter().chain(ignored).map(|path| (*path).to_owned())).collect()
}

/// What a webhook makes of an ignored field is no difference either.
pub fn hide_ignored(expected: &mut Value, live: &Value, ignored: &[&str]) {
    for pointer in ignored {
        if let (Some(expected), Some(live)) = (expected.pointer_mut(pointer), live.pointer(pointer)) {
            live.clone_into(expected);
        }
    }
}

/// Its fields, as a plan shows an object that is created.
pub fn as_new(object: &Value) -> Vec<Difference> {
    let (mut content, mut schemas) = (content(object), Vec::new());
    // Field by field, the paths of a schema would be many times its size.
    let versions = content.pointer_mut("/spec/versions").and_then(Value::as_array_mut);
    for version in versions.filter(|_| ObjectId::of(object).is_crd()).into_iter().flatten() {
        let path = format!("spec.versions[{}].schema", text(version, "/name"));
        let schema = version.as_object_mut().and_then(|version| version.remove("schema"));
        schemas.extend(schema.map(|schema| Difference { path, before: None, after: Some(schema) }));
    }
    diff(&json!({}), &content).into_iter().chain(schemas).collect()
}

/// Without what names it.
pub fn content(object: &Value) -> Value {
    let mut shown = comparable(object.clone());
    for field in ["/kind", "/metadata/name", "/metadata/namespace"] {
        remove(&mut shown, field);
    }
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
    }
    shown
}
