use serde_json::json;

use super::*;
use crate::plan::{Masker, diff};

fn told(kind: &str, before: Value, after: Value) -> Vec<String> {
    let (group, kind) = kind.rsplit_once('/').unwrap_or(("", kind));
    let id = ObjectId::new(group, kind, "", "a");
    let action = if before.is_null() { Action::Create } else { Action::Update };
    let differences = diff(&if before.is_null() { json!({}) } else { before }, &after);
    let fields = differences.into_iter().map(|field| Masker::default().field(&id, field)).collect();
    let change = Change { fields, ..Change::new(id, action, [0; 32]) };
    highlights([&change]).into_iter().map(|one| format!("{}: {}", one.topic, one.what)).collect()
}

#[test]
fn only_rights_that_no_old_rule_covers_are_named() {
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let named = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["tls"]});
    let secrets = rule("", &["secrets"], &["get"]);
    for (before, after, expected) in [
        (json!([rule("", &["pods"], &["*"])]), json!([rule("", &["pods"], &["get"])]), None),
        (
            json!([rule("", &["a", "b"], &["get"])]),
            json!([rule("", &["b"], &["get"]), rule("", &["a"], &["get"])]),
            None,
        ),
        (json!([secrets]), json!([named]), None),
        (json!([named]), json!([secrets]), Some("may get secrets")),
        (json!([]), json!([named]), Some("may get secrets[tls]")),
        (json!([secrets]), json!([rule("*", &["*"], &["*"])]), Some("may * *.*")),
        (
            json!([secrets]),
            json!([secrets, rule("apps", &["x", "y"], &["get", "list"])]),
            Some("may get/list {x, y}.apps"),
        ),
        (json!([]), json!([{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]), Some("may get /metrics")),
    ] {
        let told = told("rbac.authorization.k8s.io/ClusterRole", json!({"rules": before}), json!({"rules": after}));
        assert_eq!(told, Vec::from_iter(expected.map(|what| format!("More rights: {what}"))));
    }
}

#[test]
fn each_fact_is_found() {
    let pod = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    let container = |mut fields: Value| {
        fields["name"] = "web".into();
        pod(json!({"containers": [fields]}))
    };
    let spec = |spec: Value| json!({"spec": spec});
    let binding = |names: &[&str]| json!({"roleRef": {"name": "admin"}, "subjects": Value::from_iter(names.iter().map(|name| json!({"name": name, "kind": "User"})))});
    let cases: &[(&str, Value, Value, &[&str])] = &[
        (
            "apps/Deployment",
            container(json!({"image": "a:1"})),
            container(json!({"image": "a:2"})),
            &["Images: a:1 -> 2", "Restarts: "],
        ),
        ("apps/Deployment", spec(json!({"replicas": 1})), spec(json!({"replicas": 2})), &[]),
        (
            "Pod",
            container(json!({"args": ["-v", "--side=r.example/s:1"]})),
            container(json!({"args": ["-v", "--side=r.example/s:2"]})),
            &["Images: r.example/s:1 -> 2"],
        ),
        (
            "Pod",
            container(json!({})),
            container(json!({"securityContext": {"privileged": true, "capabilities": {"add": ["NET_ADMIN"]}}})),
            &["More rights: adds the capability NET_ADMIN", "More rights: sets privileged"],
        ),
        ("Pod", container(json!({"securityContext": {"privileged": true}})), container(json!({})), &[]),
        (
            "Pod",
            container(json!({})),
            container(json!({"ports": [{"hostPort": 80}]})),
            &["More exposure: opens port 80 of the node"],
        ),
        (
            "Pod",
            pod(json!({})),
            pod(json!({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]})),
            &["More rights: mounts / of the node"],
        ),
        (
            "ConfigMap",
            json!({"data": {"a": "x: 1\nprivileged: false"}}),
            json!({"data": {"a": "x: 1\nprivileged: true"}}),
            &[],
        ),
        (
            "rbac.authorization.k8s.io/RoleBinding",
            Value::Null,
            binding(&["ann"]),
            &["More rights: gives the role admin to ann"],
        ),
        (
            "rbac.authorization.k8s.io/RoleBinding",
            binding(&["ann"]),
            binding(&["ann", "ann", "bob"]),
            &["More rights: gives its role to bob"],
        ),
        ("rbac.authorization.k8s.io/RoleBinding", binding(&["ann", "bob"]), binding(&["ann"]), &[]),
        ("Service", Value::Null, spec(json!({"ports": [{"port": 80}]})), &["More exposure: new"]),
        (
            "Service",
            spec(json!({"type": "ClusterIP"})),
            spec(json!({"type": "LoadBalancer"})),
            &["More exposure: is reached from outside, as a LoadBalancer"],
        ),
        (
            "Service",
            spec(json!({"loadBalancerSourceRanges": ["10.0.0.0/8"]})),
            spec(json!({})),
            &["More exposure: admits every address"],
        ),
        (
            "networking.k8s.io/Ingress",
            Value::Null,
            spec(json!({"rules": [{"host": "a.test"}]})),
            &["More exposure: serves a.test"],
        ),
    ];
    for (kind, before, after, expected) in cases {
        assert_eq!(told(kind, before.clone(), after.clone()), *expected, "{after}");
    }
}

#[test]
fn a_schema_is_folded_into_what_it_means() {
    let version = |name: &str, storage: bool, spec: &Value| json!({"name": name, "storage": storage, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let text = json!({"type": "string", "description": "Words."});
    let nested = json!({"type": "object", "required": ["inner"], "properties": {"inner": text}});
    let old = json!({"properties": {"gone": nested, "size": text, "type": text}});
    let new = json!({"required": ["size"], "properties": {"fresh": nested, "size": {"type": "integer"}, "type": {"type": "string"}}});
    let crd = |versions: Value| json!({"spec": {"versions": versions}});
    let told = told(
        "apiextensions.k8s.io/CustomResourceDefinition",
        crd(json!([version("v0", false, &old), version("v1", true, &old)])),
        crd(json!([version("v1", false, &new), version("v2", true, &new)])),
    );
    let expected = "CRDs: removes v0; adds v2; stores v2; retypes spec.size; requires spec.size; removes spec.gone; adds spec.fresh";
    assert_eq!(told, [expected]);
}

#[test]
fn a_crd_is_named_whatever_changes_in_its_schema() {
    let crd = |field: Value| {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": {"level": field}}}}});
        json!({"spec": {"versions": [{"name": "v1", "schema": schema}]}})
    };
    for (old, new, expected) in [
        (json!({"default": "30s"}), json!({"default": "1s"}), "changes the default of spec.level"),
        (json!({"default": {"a": 1}}), json!({"default": {"a": 2}}), "changes the default of spec.level"),
        (json!({"enum": ["debug", "info"]}), json!({"enum": ["info"]}), "allows fewer values in spec.level"),
        (json!({"type": "string"}), json!({"type": "string", "enum": ["info"]}), "allows fewer values in spec.level"),
        (json!({"enum": ["info"]}), json!({"enum": ["debug", "info"]}), "changes the validation of spec.level"),
        (json!({"maximum": 9}), json!({"maximum": 3}), "changes the validation of spec.level"),
        (json!({"required": ["a", "b"]}), json!({"required": ["a"]}), "changes the validation of spec.level"),
        (json!({"description": "a"}), json!({"description": "b"}), "changes only descriptions in its schema"),
        (
            json!({"type": "object"}),
            json!({"type": "object", "properties": {"new": {"type": "string", "default": "a", "enum": ["a"]}}}),
            "adds spec.level.new",
        ),
    ] {
        let told = told("apiextensions.k8s.io/CustomResourceDefinition", crd(old), crd(new));
        assert_eq!(told, [format!("CRDs: {expected}")]);
    }
}
