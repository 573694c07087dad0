//! The kinds that exist, and their definitions as installed in a cluster.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{GitRepository, Kustomization, Notifier, Receiver};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Fetches files for others.
    Source,
    /// Changes something, and so has plans and a gate.
    Gated,
    /// Connects moorline to another system.
    Integration,
}

pub struct KindInfo {
    pub kind: &'static str,
    pub plural: &'static str,
    pub short_name: &'static str,
    pub role: Role,
    generate: fn() -> Value,
    /// Fields that peers have and moorline lacks. The API server drops an unknown field with no more than a warning
    /// unless the client asks for strictness, so these are declared in order to be refused for every client.
    /// `list.field` is a field of a list's items.
    refused: &'static [&'static str],
}

pub const GIT_REPOSITORY: KindInfo = KindInfo {
    kind: "GitRepository",
    plural: "gitrepositories",
    short_name: "gitrepo",
    role: Role::Source,
    generate: || json!(GitRepository::crd()),
    refused: &["include", "provider", "proxySecretRef", "serviceAccountName", "sparseCheckout", "verify"],
};

pub const KUSTOMIZATION: KindInfo = KindInfo {
    kind: "Kustomization",
    plural: "kustomizations",
    short_name: "ks",
    role: Role::Gated,
    generate: || json!(Kustomization::crd()),
    refused: &[
        "buildMetadata",
        "commonMetadata",
        "components",
        "decryption",
        "ignoreMissingComponents",
        "images",
        "kubeConfig",
        "namePrefix",
        "nameSuffix",
        "patches",
        "postBuild",
        "rollback",
        "serviceAccountName",
    ],
};

pub const RECEIVER: KindInfo = KindInfo {
    kind: "Receiver",
    plural: "receivers",
    short_name: "rcv",
    role: Role::Integration,
    generate: || json!(Receiver::crd()),
    refused: &["oidcProviders", "resourceFilter", "resources.matchLabels", "resources.namespace"],
};

pub const NOTIFIER: KindInfo = KindInfo {
    kind: "Notifier",
    plural: "notifiers",
    short_name: "ntf",
    role: Role::Integration,
    generate: || json!(Notifier::crd()),
    refused: &[
        "certSecretRef",
        "channel",
        "commitStatusExpr",
        "eventMetadata",
        "eventSeverity",
        "eventSources",
        "exclusionList",
        "inclusionList",
        "proxy",
        "proxySecretRef",
        "resources.matchLabels",
        "serviceAccountName",
        "username",
    ],
};

pub const KINDS: [&KindInfo; 4] = [&GIT_REPOSITORY, &KUSTOMIZATION, &RECEIVER, &NOTIFIER];

pub fn kind_info(kind: &str) -> Option<&'static KindInfo> {
    KINDS.into_iter().find(|info| info.kind == kind)
}

impl KindInfo {
    pub fn definition(&self) -> Value {
        let mut crd = (self.generate)();
        let version = &mut crd["spec"]["versions"][0];
        version["additionalPrinterColumns"] = self.columns();

        let schema = &mut version["schema"]["openAPIV3Schema"];
        schema["x-kubernetes-validations"] = json!([{
            "rule": "self.metadata.name.size() <= 63",
            "message": "the name may have at most 63 characters, because it is used as a label value",
        }]);
        for field in self.refused {
            let fields = &mut schema["properties"]["spec"]["properties"];
            let place = match field.split_once('.') {
                Some((list, field)) => &mut fields[list]["items"]["properties"][field],
                None => &mut fields[field],
            };
            *place = json!({
                "description": "Not supported. Setting it is refused.",
                "x-kubernetes-preserve-unknown-fields": true,
                "enum": ["(not supported by this version of moorline)"],
            });
        }

        let status = &mut schema["properties"]["status"];
        // A resource that nothing has looked at yet must not pass for healthy.
        status["default"] = json!({"observedGeneration": -1, "lifecycle": "Pending", "state": "Pending"});
        let foreign: &[&str] = match self.role {
            Role::Source => &["plan", "lastAppliedRevision", "lastAttemptedRevision"],
            Role::Gated => &["artifact"],
            Role::Integration => &["artifact", "plan", "lastAppliedRevision", "lastAttemptedRevision"],
        };
        if let Some(fields) = status["properties"].as_object_mut() {
            fields.retain(|name, _| !foreign.contains(&name.as_str()));
        }
        crd
    }

    pub fn refuses(&self, field: &str) -> bool {
        self.refused.contains(&field)
    }

    fn columns(&self) -> Value {
        let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
        let ready = |field: &str| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
        let mut columns = vec![
            column("Lifecycle", ".status.lifecycle"),
            column("Ready", &ready("status")),
            column("Reason", &ready("reason")),
        ];
        columns.extend(match self.role {
            Role::Source => vec![column("Revision", ".status.artifact.revision")],
            Role::Gated => {
                vec![column("Revision", ".status.lastAppliedRevision"), column("Plan", ".status.plan.pending")]
            }
            Role::Integration => vec![column("Type", ".spec.type")],
        });
        columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
        Value::Array(columns)
    }
}
