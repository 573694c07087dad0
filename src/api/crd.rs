//! The kinds that exist, and their definitions as installed in a cluster.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{GitRepository, Kustomization};

pub struct KindInfo {
    pub kind: &'static str,
    pub plural: &'static str,
    pub short_name: &'static str,
    pub is_source: bool,
    generate: fn() -> Value,
    /// Fields that peers have and moorline lacks. The API server drops an unknown field with no more than a warning
    /// unless the client asks for strictness, so these are declared in order to be refused for every client.
    refused: &'static [&'static str],
}

pub const GIT_REPOSITORY: KindInfo = KindInfo {
    kind: "GitRepository",
    plural: "gitrepositories",
    short_name: "gitrepo",
    is_source: true,
    generate: || json!(GitRepository::crd()),
    refused: &["include", "provider", "proxySecretRef", "serviceAccountName", "sparseCheckout", "verify"],
};

pub const KUSTOMIZATION: KindInfo = KindInfo {
    kind: "Kustomization",
    plural: "kustomizations",
    short_name: "ks",
    is_source: false,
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
        "windows",
    ],
};

pub const KINDS: [&KindInfo; 2] = [&GIT_REPOSITORY, &KUSTOMIZATION];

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
            schema["properties"]["spec"]["properties"][field] = json!({
                "description": "Not supported. Setting it is refused.",
                "x-kubernetes-preserve-unknown-fields": true,
                "enum": ["(not supported by this version of moorline)"],
            });
        }

        let status = &mut schema["properties"]["status"];
        // A resource that nothing has looked at yet must not pass for healthy.
        status["default"] = json!({"observedGeneration": -1, "lifecycle": "Pending", "state": "Pending"});
        let foreign: &[&str] =
            if self.is_source { &["plan", "lastAppliedRevision", "lastAttemptedRevision"] } else { &["artifact"] };
        if let Some(fields) = status["properties"].as_object_mut() {
            fields.retain(|name, _| !foreign.contains(&name.as_str()));
        }
        crd
    }

    fn columns(&self) -> Value {
        let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
        let ready = |field: &str| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
        let mut columns = vec![
            column("Lifecycle", ".status.lifecycle"),
            column("Ready", &ready("status")),
            column("Reason", &ready("reason")),
        ];
        if self.is_source {
            columns.push(column("Revision", ".status.artifact.revision"));
        } else {
            columns.push(column("Revision", ".status.lastAppliedRevision"));
            columns.push(column("Plan", ".status.plan.pending"));
        }
        columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
        Value::Array(columns)
    }
}
