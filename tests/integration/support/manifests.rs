//! Small manifests. They name no namespace, so they land in that of the resource which applies them.

use super::{Value, json};

/// `base` with `extra` merged in, as by a merge patch.
pub fn with(mut base: Value, extra: Value) -> Value {
    let (Some(fields), Value::Object(extra)) = (base.as_object_mut(), &extra) else { return extra };
    for (key, value) in extra {
        let old = fields.remove(key).unwrap_or_default();
        fields.extend((!value.is_null()).then(|| (key.clone(), with(old, value.clone()))));
    }
    base
}

pub fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), body)
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn placed(object: Value, namespace: &str) -> Value {
    with(object, json!({"metadata": {"namespace": namespace}}))
}

pub fn config_map(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

pub fn secret(name: &str, string_data: Value) -> Value {
    object("v1", "Secret", name, json!({"stringData": string_data}))
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

pub fn containers(image: &str) -> Value {
    json!([{"name": "app", "image": image}])
}

pub fn deployment(name: &str, image: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers(image)}});
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}),
    )
}

pub fn job(name: &str, image: &str) -> Value {
    let template = json!({"spec": {"restartPolicy": "Never", "containers": containers(image)}});
    object("batch/v1", "Job", name, json!({"spec": {"backoffLimit": 0, "template": template}}))
}

/// Tells the node simulator what to do with a workload's Pods: `pending` or `failed`.
pub fn simulated(workload: Value, outcome: &str) -> Value {
    with(workload, json!({"spec": {"template": annotated(json!({}), "simulator.moorline.dev/outcome", outcome)}}))
}

/// Defines `Widget`, with these string fields in its spec.
pub fn widget_crd(group: &str, versions: &[&str], fields: &[&str]) -> Value {
    let fields: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}, "status": open}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": versions.iter().map(version).collect::<Value>()});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), json!({"spec": spec}))
}

/// Reads the directory of its own name. Its timers are too long to matter, so whatever happens was woken by an event.
pub fn kustomization(name: &str, spec: Value) -> Value {
    let base = json!({"sourceRef": {"kind": "GitRepository", "name": "repo"}, "path": name, "interval": "1h", "retryInterval": "1h"});
    object("moorline.dev/v1", "Kustomization", name, json!({"spec": with(base, spec)}))
}

pub fn resource_set(name: &str, spec: Value) -> Value {
    let base = json!({"interval": "1h", "retryInterval": "1h"});
    object("moorline.dev/v1", "ResourceSet", name, json!({"spec": with(base, spec)}))
}

pub fn notifier(name: &str, spec: Value) -> Value {
    object("moorline.dev/v1", "Notifier", name, json!({"spec": with(json!({"retryInterval": "1h"}), spec)}))
}

pub fn git_repository(name: &str, url: &str, spec: Value) -> Value {
    let base = json!({"url": url, "interval": "1h", "retryInterval": "1h"});
    object("moorline.dev/v1", "GitRepository", name, json!({"spec": with(base, spec)}))
}
