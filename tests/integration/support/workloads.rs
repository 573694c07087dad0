//! ManagedWorkloads, their targets, and a stand-in for metrics-server: a CRD that serves `metrics.k8s.io`.

use super::{
    Value, World, eventually, json,
    manifests::{deployment, object, with},
};

pub fn managed(name: &str, spec: Value) -> Value {
    let base = json!({"target": {"name": name}, "interval": "1h", "retryInterval": "1h"});
    object("moorline.dev/v1", "ManagedWorkload", name, json!({"spec": with(base, spec)}))
}

pub fn policy(name: &str, spec: Value) -> Value {
    object("moorline.dev/v1", "WorkloadPolicy", name, json!({"spec": with(json!({"mode": "auto-manage"}), spec)}))
}

pub fn web(image: &str, replicas: u32) -> Value {
    sized("web", image, replicas)
}

/// Each Pod requests 100m of CPU and 100Mi of memory.
pub fn sized(name: &str, image: &str, replicas: u32) -> Value {
    let container =
        json!({"name": "app", "image": image, "resources": {"requests": {"cpu": "100m", "memory": "100Mi"}}});
    with(
        deployment(name, image),
        json!({"spec": {"replicas": replicas, "template": {"spec": {"containers": [container]}}}}),
    )
}

pub fn mounting(workload: Value, claims: &[&str]) -> Value {
    let volumes: Value =
        claims.iter().map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).collect();
    with(workload, json!({"spec": {"template": {"spec": {"volumes": volumes}}}}))
}

impl World {
    /// Installs a namespaced kind that takes any fields, unless the control plane has it already.
    pub fn define(&self, group: &str, version: &str, kind: &str, plural: &str) -> String {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let crd = json!({
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, test only"}},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]},
        });
        let _ = self.api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd);
        let path = format!("/apis/{group}/{version}/namespaces/{}/{plural}", self.ns);
        eventually(|| self.api.send("GET", &path, &Value::Null).is_ok());
        path
    }

    /// Says what each Pod of `web` uses.
    pub fn report_usage(&self, pods: u32, cpu: &str, memory: &str) {
        let path = self.define("metrics.k8s.io", "v1beta1", "PodMetrics", "pods");
        for name in (0..pods).map(|index| format!("web-{index}")) {
            let usage = json!({"timestamp": jiff::Timestamp::now(), "containers": [{"name": "app", "usage": {"cpu": cpu, "memory": memory}}]});
            let metrics = with(
                object("metrics.k8s.io/v1beta1", "PodMetrics", &name, usage),
                json!({"metadata": {"labels": {"app": "web"}}}),
            );
            self.api
                .send("PATCH", &format!("{path}/{name}"), &metrics)
                .or_else(|_| self.api.send("POST", &path, &metrics))
                .unwrap();
        }
    }

    /// Waits until the ManagedWorkload `web` is in this phase at its present spec.
    #[track_caller]
    pub fn phase(&self, phase: &str) -> Value {
        self.until("mw/web", |mw| {
            mw["status"]["phase"] == phase && mw["status"]["observedGeneration"] == mw["metadata"]["generation"]
        })
    }

    pub fn desire(&self, state: Value) {
        self.patch("mw/web", json!({"spec": {"desiredState": state}}));
    }

    pub fn replicas(&self) -> Value {
        self.get("deploy/web")["spec"]["replicas"].clone()
    }

    /// The status and message of one of its conditions.
    pub fn condition(&self, kind: &str) -> String {
        let conditions = self.get("mw/web")["status"]["conditions"].clone();
        let found = conditions.as_array().into_iter().flatten().find(|condition| condition["type"] == kind);
        found
            .map(|found| format!("{}: {}", found["status"].as_str().unwrap(), found["message"].as_str().unwrap()))
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_condition(&self, kind: &str, part: &str) {
        super::until(|| self.condition(kind), |said| said.contains(part));
    }
}
