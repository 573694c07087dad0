//! Equal numbers of ServiceAccounts, 1 kB ConfigMaps, headless Services and Deployments without replicas.

use std::{fs, path::Path};

use serde_json::{Value, json};

pub fn objects(namespace: &str, count: usize) -> Vec<Value> {
    let object = |index: usize| {
        let name = format!("app-{}", index / 4);
        let labels = json!({"app": name});
        let mut object = match index % 4 {
            0 => json!({"apiVersion": "v1", "kind": "ServiceAccount"}),
            1 => {
                let value = hex::encode((0..500).map(|_| rand::random()).collect::<Vec<u8>>());
                json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"value": value}})
            }
            2 => {
                let spec = json!({"clusterIP": "None", "selector": labels, "ports": [{"port": 80}]});
                json!({"apiVersion": "v1", "kind": "Service", "spec": spec})
            }
            _ => {
                let pod =
                    json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
                let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})
            }
        };
        object["metadata"] = json!({"name": name, "namespace": namespace});
        object
    };
    (0..count).map(object).collect()
}

fn parts(object: &Value) -> [&str; 4] {
    ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
        .map(|at| object.pointer(at).unwrap().as_str().unwrap())
}

pub fn path(object: &Value) -> String {
    let [version, kind, namespace, name] = parts(object);
    let base = if version == "v1" { "api" } else { "apis" };
    format!("/{base}/{version}/namespaces/{namespace}/{}s/{name}", kind.to_lowercase())
}

/// One YAML file for each object, and one directory for each four.
pub fn write(directory: &Path, objects: &[Value]) {
    for object in objects {
        let [_, kind, _, name] = parts(object);
        fs::create_dir_all(directory.join(name)).unwrap();
        fs::write(directory.join(format!("{name}/{kind}.yaml")), serde_saphyr::to_string(object).unwrap()).unwrap();
    }
}

/// Adds a kustomization file to an app's directory.
pub fn kustomize(directory: &Path) {
    let files = ["ServiceAccount.yaml", "ConfigMap.yaml", "Service.yaml", "Deployment.yaml"];
    let fields = json!({"resources": files, "labels": [{"pairs": {"team": "shop"}}]});
    fs::write(directory.join("kustomization.yaml"), fields.to_string()).unwrap();
}

/// One app, named like the release.
pub fn write_chart(directory: &Path) {
    fs::create_dir_all(directory.join("templates")).unwrap();
    fs::write(directory.join("Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n").unwrap();
    for object in objects("apps", 4) {
        let text = serde_saphyr::to_string(&object).unwrap().replace("app-0", "{{ .Release.Name }}");
        fs::write(directory.join(format!("templates/{}.yaml", parts(&object)[1])), text).unwrap();
    }
}
