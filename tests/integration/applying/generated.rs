//! Seeded manifests of common kinds, in several editions that have most of their choices in common.

use sha2::{Digest, Sha256};

use crate::support::{manifests::*, *};

pub struct Dice {
    pub seed: u64,
    /// 0 is the first. Each later one makes a third of the choices anew.
    pub edition: u8,
}

impl Dice {
    pub fn roll(&self, label: &str, sides: usize) -> usize {
        let hash = |edition: u8| Sha256::digest(format!("{} {label} {edition}", self.seed));
        let edition = if hash(self.edition)[0] % 3 == 0 { self.edition } else { 0 };
        usize::from(hash(edition)[1]) % sides
    }

    /// One of a list. A null leaves the field out.
    fn pick(&self, label: &str, options: Value) -> Value {
        options[self.roll(label, options.as_array().unwrap().len())].clone()
    }

    /// Some of the named items, each in one of its forms.
    fn named(&self, label: &str, names: &[&str], forms: impl Fn(u16) -> Value) -> Value {
        let item = |(index, name): (u16, &&str)| {
            let form = self.pick(&format!("{label} {name}"), forms(index));
            form.is_object().then(|| with(json!({"name": name}), form))
        };
        (0..).zip(names).filter_map(item).collect()
    }

    fn map(&self, label: &str, values: Value) -> Value {
        let entry = |key: &str| (key.to_owned(), self.pick(&format!("{label} {key}"), values.clone()));
        ["a", "b", "example.com.c"].into_iter().map(entry).collect()
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().filter(|(_, item)| !item.is_null()).map(|(key, item)| (key, without_nulls(item))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn container(dice: &Dice, name: &str) -> Value {
    let pick = |label: &str, options| dice.pick(&format!("{name} {label}"), options);
    let from_field = json!({"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let from_secret = json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let env = |_| json!([null, {"value": "1"}, {"value": "2"}, from_field, from_secret, {}]);
    let ports = |n: u16| json!([null, {"containerPort": 80 + n}, {"containerPort": 90 + n}, {"containerPort": 80 + n, "protocol": "UDP"}]);
    json!({
        "name": name,
        "image": pick("image", json!(["app:1", "app:2", "app:latest", "app"])),
        "imagePullPolicy": pick("pull", json!([null, null, "Never"])),
        "args": pick("args", json!([null, [], ["a"], ["a", "b"]])),
        "env": dice.named(&format!("{name} env"), &["A", "B", "C"], env),
        "ports": dice.named(&format!("{name} ports"), &["http", "admin"], ports),
        "resources": pick("resources", json!([null, {}, {"limits": {}}, {"limits": {"cpu": "1000m"}}, {"requests": {"memory": "1Gi"}}])),
        "livenessProbe": pick("probe", json!([null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 5}, {"exec": {"command": ["true"]}}])),
        "securityContext": pick("security", json!([null, {}, {"runAsUser": 1}, {"capabilities": {"drop": ["ALL"]}}])),
        "volumeMounts": pick("mounts", json!([null, [{"name": "data", "mountPath": "/a"}], [{"name": "data", "mountPath": "/b", "readOnly": true}]])),
    })
}

fn template(dice: &Dice, restart_policy: Value) -> Value {
    let names = dice.pick("containers", json!([["app"], ["app", "side"], ["side", "app"]]));
    let sources = json!([{}, {"emptyDir": {}}, {"emptyDir": {"sizeLimit": "1Gi"}}, {"configMap": {"name": "c"}}, {"secret": {"secretName": "s"}}]);
    json!({
        "metadata": {"labels": {"app": "a"}, "annotations": dice.map("pod annotations", json!([null, "1", "2"]))},
        "spec": {
            "containers": Value::from_iter(names.as_array().unwrap().iter().map(|name| container(dice, name.as_str().unwrap()))),
            "volumes": dice.named("volumes", &["data"], |_| sources.clone()),
            "serviceAccountName": dice.pick("account", json!([null, "one", "two"])),
            "nodeSelector": dice.pick("nodes", json!([null, {}, {"a": "1"}, {"b": "2"}])),
            "tolerations": dice.pick("tolerations", json!([null, [{"operator": "Exists"}], [{"key": "k", "value": "v"}]])),
            "terminationGracePeriodSeconds": dice.pick("grace", json!([null, 30, 5])),
            "securityContext": dice.pick("pod security", json!([null, {}, {"fsGroup": 1}])),
            "restartPolicy": restart_policy,
        },
    })
}

fn workload(dice: &Dice, more: Value) -> Value {
    json!({"spec": with(json!({"selector": {"matchLabels": {"app": "a"}}, "template": template(dice, Value::Null)}), more)})
}

fn service(dice: &Dice) -> Value {
    let forms = |n: u16| json!([{"port": 80 + n}, {"port": 90 + n}, {"port": 80 + n, "targetPort": "web"}, {"port": 80 + n, "protocol": "UDP"}]);
    let names = [&["http"][..], &["http", "admin"], &["admin", "http"]][dice.roll("port names", 3)];
    let spec = json!({
        "ports": dice.named("ports", names, forms),
        "selector": dice.pick("selector", json!([null, {"a": "1"}, {"b": "2"}])),
        "sessionAffinity": dice.pick("affinity", json!([null, "None", "ClientIP"])),
    });
    let kinds = json!([{}, {"type": "ClusterIP"}, {"type": "NodePort"}, {"type": "LoadBalancer"}, {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}, {"clusterIP": "None"}]);
    json!({"spec": with(spec, dice.pick("type", kinds))})
}

/// A keyed list, a set, a union with a default, and values of any shape.
pub fn gadget_crd(group: &str) -> Value {
    let text = json!({"type": "string"});
    let item = json!({"type": "object", "required": ["name"], "properties": {"name": text, "size": {"type": "integer", "default": 1}}});
    let spec = json!({
        "parts": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "tags": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "limits": {"type": "object", "additionalProperties": text},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "auth": {
            "type": "object",
            "properties": {"token": text, "login": {"type": "object", "properties": {"user": {"type": "string", "default": "admin"}}}},
            "x-kubernetes-validations": [{"rule": "!(has(self.token) && has(self.login))"}],
        },
    });
    let mut crd = widget_crd(group, &["v1"], &[]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] = spec;
    crd
}

/// The manifest, and the name of its collection.
pub fn manifest(dice: &Dice, group: &str) -> (Value, &'static str) {
    let (pick, custom) = (|label, options| dice.pick(label, options), format!("{group}/v1"));
    let peers = || json!([null, [], [{}], [{"ports": [{"port": 53}]}]]);
    let backend = |port: Value| json!({"service": {"name": "a", "port": port}});
    let (api_version, kind, plural, body) = match dice.seed % 12 {
        0 => (
            "v1",
            "ConfigMap",
            "configmaps",
            json!({"data": with(json!({"k": "v"}), dice.map("data", json!([null, "1", ""])))}),
        ),
        1 => {
            let data = with(json!({"k": "dg=="}), dice.map("data", json!([null, "MQ==", "Mg=="])));
            (
                "v1",
                "Secret",
                "secrets",
                json!({"type": pick("type", json!([null, "Opaque", "example.com/own"])), "data": data}),
            )
        }
        2 | 3 => ("v1", "Service", "services", service(dice)),
        4 | 5 => {
            let strategies =
                json!([null, {}, {"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}]);
            let more = json!({"replicas": 0, "strategy": pick("strategy", strategies), "revisionHistoryLimit": pick("history", json!([null, 0, 1]))});
            ("apps/v1", "Deployment", "deployments", workload(dice, more))
        }
        6 => {
            let strategies =
                json!([null, {"type": "OnDelete"}, {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}]);
            let more = json!({"replicas": 0, "updateStrategy": pick("strategy", strategies), "podManagementPolicy": pick("order", json!([null, null, "Parallel"]))});
            ("apps/v1", "StatefulSet", "statefulsets", workload(dice, more))
        }
        7 => {
            let job = json!({"spec": {"template": template(dice, json!("Never")), "backoffLimit": pick("tries", json!([null, 1]))}});
            let spec = json!({"schedule": "@daily", "suspend": true, "concurrencyPolicy": pick("policy", json!([null, "Forbid"])), "jobTemplate": job});
            ("batch/v1", "CronJob", "cronjobs", json!({"spec": spec}))
        }
        8 => {
            let spec = json!({"podSelector": pick("pods", json!([{}, {"matchLabels": {"a": "1"}}])), "ingress": pick("in", peers()), "egress": pick("out", peers()), "policyTypes": pick("types", json!([null, null, ["Egress"]]))});
            ("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", json!({"spec": spec}))
        }
        9 => {
            let backends = json!([backend(json!({"number": 80})), backend(json!({"name": "http"})), {"resource": {"kind": "Bucket", "name": "b"}}]);
            let spec = json!({"defaultBackend": pick("backend", backends), "rules": pick("rules", json!([null, [{"host": "a.test"}]]))});
            ("networking.k8s.io/v1", "Ingress", "ingresses", json!({"spec": spec}))
        }
        _ => {
            let spec = json!({
                "parts": pick("has parts", json!([null, dice.named("parts", &["a", "b"], |_| json!([null, {}, {"size": 2}]))])),
                "tags": pick("tags", json!([null, [], ["a"], ["b", "a"]])),
                "limits": pick("has limits", json!([null, dice.map("limits", json!([null, null, "1"]))])),
                "values": pick("has values", json!([null, dice.map("values", json!([null, {}, {"x": {}}, {"x": {"y": 1}}, [], [1], "text"]))])),
                "auth": pick("auth", json!([null, {}, {"token": "t"}, {"login": {}}, {"login": {"user": "u"}}])),
            });
            (&*custom, "Widget", "widgets", json!({"spec": spec}))
        }
    };
    let labels = with(json!({"suite": "generated"}), dice.map("labels", json!([null, "1", "2"])));
    let metadata =
        json!({"metadata": {"labels": labels, "annotations": dice.map("annotations", json!([null, null, "1"]))}});
    (without_nulls(with(object(api_version, kind, &format!("o{}", dice.seed), metadata), body)), plural)
}
