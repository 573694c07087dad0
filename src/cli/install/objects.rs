//! The objects of one installation, in the order in which they can be applied.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings_file::{DEFAULT_GRACE, SettingsFile};
use crate::api::crd::{KINDS, KindInfo};
use crate::api::names::HOME_NAMESPACE;

/// Of the account and its role, which all shards share, and of the default installation's objects.
pub const NAME: &str = "moorline";
pub const APP_LABEL: &str = "app.kubernetes.io/name";
/// Its value is the object's name, and for a Pod that of its Deployment.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

const PORT: u16 = 9797;
/// The Service leaves it out, since that may be exposed for webhooks.
const METRICS_PORT: u16 = 9798;
/// The Dockerfile's.
const USER: u32 = 65532;
const DATA_DIR: &str = "/var/lib/moorline";
const SETTINGS_DIR: &str = "/etc/moorline/settings";
const SETTINGS_KEY: &str = "settings.yaml";
/// Beyond tofu's grace: the daemon drains for 30 s more, and then gives up its lease.
const TIME_TO_STOP: Duration = Duration::from_secs(60);

/// The name of an installation, and of the Lease that its daemons hold.
pub fn instance_of(shard: Option<&str>) -> String {
    shard.map_or_else(|| NAME.to_owned(), |shard| format!("{NAME}-shard-{shard}"))
}

pub fn is_instance(name: &str) -> bool {
    name == NAME || name.starts_with(&instance_of(Some("")))
}

pub struct Installation {
    pub name: String,
    pub image: String,
    pub replicas: u16,
    /// For `moorline run`.
    pub arguments: Vec<String>,
    pub settings: Option<SettingsFile>,
}

fn labels(instance: &str) -> Value {
    json!({APP_LABEL: NAME, INSTANCE_LABEL: instance})
}

fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["metadata"] = json!({"name": name, "labels": labels(name)});
    if !kind.starts_with("Cluster") {
        body["metadata"]["namespace"] = HOME_NAMESPACE.into();
    }
    (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
    body
}

fn namespace() -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME_NAMESPACE, "labels": labels}})
}

/// The daemon applies whatever Git holds, roles included, and impersonates service accounts.
fn access() -> [Value; 3] {
    const GROUP: &str = "rbac.authorization.k8s.io";
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
        {"nonResourceURLs": ["*"], "verbs": ["*"]},
    ]);
    let binding = json!({
        "roleRef": {"apiGroup": GROUP, "kind": "ClusterRole", "name": NAME},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": HOME_NAMESPACE}],
    });
    [
        object("v1", "ServiceAccount", NAME, json!({})),
        object(&format!("{GROUP}/v1"), "ClusterRole", NAME, json!({"rules": rules})),
        object(&format!("{GROUP}/v1"), "ClusterRoleBinding", NAME, binding),
    ]
}

impl Installation {
    pub fn objects(&self) -> Vec<Value> {
        let (name, selector) = (&self.name, labels(&self.name));
        let settings = self.settings.as_ref().map(|file| json!({"data": {SETTINGS_KEY: file.text}}));
        let deployment = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": selector},
            "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
            "template": self.pod(),
        });
        let service = json!({"selector": selector, "ports": [{"name": "http", "port": PORT, "targetPort": "http"}]});
        // `minAvailable: 1` would block the drain of a node that has the only replica.
        let budget = json!({"selector": {"matchLabels": selector}, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});

        let mut objects = vec![namespace()];
        objects.extend(KINDS.map(KindInfo::definition));
        objects.extend(access());
        objects.extend(settings.map(|body| object("v1", "ConfigMap", name, body)));
        objects.push(object("apps/v1", "Deployment", name, json!({"spec": deployment})));
        objects.push(object("v1", "Service", name, json!({"spec": service})));
        objects.push(object("policy/v1", "PodDisruptionBudget", name, json!({"spec": budget})));
        objects
    }

    fn pod(&self) -> Value {
        let mut metadata = json!({"labels": labels(&self.name)});
        let mut variables = vec![
            ("MOORLINE_LISTEN", format!("0.0.0.0:{PORT}")),
            ("MOORLINE_METRICS_LISTEN", format!("0.0.0.0:{METRICS_PORT}")),
            ("MOORLINE_DATA_DIR", DATA_DIR.into()),
        ];
        let mut volumes = vec![
            (DATA_DIR, json!({"name": "data", "emptyDir": {}})),
            ("/tmp", json!({"name": "tmp", "emptyDir": {}})),
            (
                "/etc/moorline/tokens",
                json!({"name": "tokens", "secret": {"secretName": format!("{NAME}-tokens"), "optional": true}}),
            ),
        ];
        let has_tls = self.settings.as_ref().is_some_and(|file| file.has_tls);
        if has_tls {
            volumes
                .push(("/etc/moorline/tls", json!({"name": "tls", "secret": {"secretName": format!("{NAME}-tls")}})));
        }
        if let Some(file) = &self.settings {
            // The daemon reads the file once, so a change to it must replace the Pods.
            metadata["annotations"] = json!({"moorline.dev/settings-digest": hex::encode(Sha256::digest(&file.text))});
            variables.push(("MOORLINE_CONFIG", format!("{SETTINGS_DIR}/{SETTINGS_KEY}")));
            volumes.push((SETTINGS_DIR, json!({"name": "settings", "configMap": {"name": self.name}})));
        }
        // The kubelet would put a variable's value in place of `$(NAME)`.
        let arguments = ["run".to_owned()].into_iter().chain(self.arguments.iter().map(|word| word.replace('$', "$$")));
        let scheme = if has_tls { "HTTPS" } else { "HTTP" };
        let probe = |path| json!({"httpGet": {"path": path, "port": "http", "scheme": scheme}, "timeoutSeconds": 5});
        let container = json!({
            "name": NAME,
            "image": self.image,
            "args": Value::from_iter(arguments),
            "env": Value::from_iter(variables.iter().map(|(name, value)| json!({"name": name, "value": value}))),
            "ports": [{"name": "http", "containerPort": PORT}, {"name": "metrics", "containerPort": METRICS_PORT}],
            "livenessProbe": probe("/healthz"),
            "readinessProbe": probe("/readyz"),
            "resources": {"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"memory": "4Gi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": Value::from_iter(volumes.iter().map(|(path, volume)| json!({"name": volume["name"], "mountPath": path}))),
        });
        let grace = self.settings.as_ref().map_or(DEFAULT_GRACE, |file| file.grace);
        let spec = json!({
            "serviceAccountName": NAME,
            "containers": [container],
            // The Service's name would give the Pod variables that begin with MOORLINE_, as its settings do.
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
            "terminationGracePeriodSeconds": grace.saturating_add(TIME_TO_STOP).as_secs(),
            "topologySpreadConstraints": [{
                "labelSelector": {"matchLabels": labels(&self.name)},
                "matchLabelKeys": ["pod-template-hash"],
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
            }],
            "volumes": Value::from_iter(volumes.into_iter().map(|(_, volume)| volume)),
        });
        json!({"metadata": metadata, "spec": spec})
    }
}
