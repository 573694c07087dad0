//! The kinds that exist, and their definitions as installed in a cluster.

use kube::CustomResourceExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::names::annotation;
use super::workload::{ManagedWorkload, WorkloadPolicy};
use super::{
    ExternalArtifact, Freeze, GitRepository, HelmRelease, HelmRepository, Kustomization, Notifier, OciRepository,
    Receiver, ResourceSet, Terraform,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raised when an earlier moorline would misread a status, or lose something by writing it.
pub const STATUS_FORMAT: u32 = 1;
/// A resource's name is used as a label value.
pub const LONGEST_NAME: usize = 63;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Fetches files for others.
    Source,
    /// Changes something, and so has plans and a gate.
    Gated,
    /// Connects moorline to another system.
    Integration,
    /// Keeps others from applying their plans.
    Freeze,
    /// Makes other resources, and changes nothing else.
    Policy,
}

pub struct KindInfo {
    pub kind: &'static str,
    pub plural: &'static str,
    pub short_name: &'static str,
    pub role: Role,
    /// It applies Kubernetes objects, so that what another resource drops may be about to become its own.
    pub applies_objects: bool,
    /// The fields of the status that not every kind has.
    status: &'static [&'static str],
    generate: fn() -> Value,
    with_defaults: fn(&Value) -> Option<Value>,
    /// Fields that peers have and moorline lacks. The API server drops an unknown field with no more than a warning
    /// unless the client asks for strictness, so these are declared in order to be refused for every client.
    /// `a.b` is a field of the object `a`, or of the items of the list `a`.
    refused: &'static [&'static str],
}

pub const GIT_REPOSITORY: KindInfo = KindInfo {
    kind: "GitRepository",
    plural: "gitrepositories",
    short_name: "gitrepo",
    role: Role::Source,
    applies_objects: false,
    status: &["artifact"],
    generate: || json!(GitRepository::crd()),
    with_defaults: with_defaults::<super::GitRepositorySpec>,
    refused: &[],
};

pub const OCI_REPOSITORY: KindInfo = KindInfo {
    kind: "OCIRepository",
    plural: "ocirepositories",
    short_name: "ocirepo",
    role: Role::Source,
    applies_objects: false,
    status: &["artifact"],
    generate: || json!(OciRepository::crd()),
    with_defaults: with_defaults::<super::OciRepositorySpec>,
    refused: &[],
};

pub const HELM_REPOSITORY: KindInfo = KindInfo {
    kind: "HelmRepository",
    plural: "helmrepositories",
    short_name: "helmrepo",
    role: Role::Source,
    applies_objects: false,
    status: &["artifact"],
    generate: || json!(HelmRepository::crd()),
    with_defaults: with_defaults::<super::HelmRepositorySpec>,
    refused: &[],
};

pub const EXTERNAL_ARTIFACT: KindInfo = KindInfo {
    kind: "ExternalArtifact",
    plural: "externalartifacts",
    short_name: "ea",
    role: Role::Source,
    applies_objects: false,
    status: &["artifact"],
    generate: || json!(ExternalArtifact::crd()),
    with_defaults: with_defaults::<super::ExternalArtifactSpec>,
    refused: &[],
};

pub const KUSTOMIZATION: KindInfo = KindInfo {
    kind: "Kustomization",
    plural: "kustomizations",
    short_name: "ks",
    role: Role::Gated,
    applies_objects: true,
    status: &[
        "plan",
        "decisions",
        "gate",
        "lastAppliedRevision",
        "lastAttemptedRevision",
        "rollback",
        "promotion",
        "skipped",
        "takeOver",
        "notCarried",
        "translated",
    ],
    generate: || json!(Kustomization::crd()),
    with_defaults: with_defaults::<super::KustomizationSpec>,
    refused: &[],
};

pub const HELM_RELEASE: KindInfo = KindInfo {
    kind: "HelmRelease",
    plural: "helmreleases",
    short_name: "hr",
    role: Role::Gated,
    applies_objects: true,
    status: &[
        "plan",
        "decisions",
        "gate",
        "lastAppliedRevision",
        "lastAttemptedRevision",
        "rollback",
        "promotion",
        "chart",
        "skipped",
        "takeOver",
        "notCarried",
        "translated",
    ],
    generate: || json!(HelmRelease::crd()),
    with_defaults: with_defaults::<super::HelmReleaseSpec>,
    refused: &[
        "chart.metadata",
        "install.disableOpenAPIValidation",
        "install.replace",
        "install.serverSideApply",
        "install.skipCRDs",
        "maxHistory",
        "persistentClient",
        "postRenderStrategy",
        "rollback.cleanupOnFail",
        "rollback.recreate",
        "rollback.serverSideApply",
        "uninstall.deletionPropagation",
        "uninstall.disableWait",
        "uninstall.keepHistory",
        "upgrade.cleanupOnFail",
        "upgrade.disableOpenAPIValidation",
        "upgrade.preserveValues",
        "upgrade.serverSideApply",
        "waitStrategy",
    ],
};

pub const RESOURCE_SET: KindInfo = KindInfo {
    kind: "ResourceSet",
    plural: "resourcesets",
    short_name: "rset",
    role: Role::Gated,
    applies_objects: true,
    status: &[
        "plan",
        "decisions",
        "gate",
        "lastAppliedRevision",
        "lastAttemptedRevision",
        "rollback",
        "promotion",
        "rollout",
        "skipped",
        "takeOver",
    ],
    generate: || json!(ResourceSet::crd()),
    with_defaults: with_defaults::<super::ResourceSetSpec>,
    refused: &["commonMetadata", "inputStrategy", "kubeConfig", "resourcesTemplate", "steps"],
};

pub const TERRAFORM: KindInfo = KindInfo {
    kind: super::names::TERRAFORM_KIND,
    plural: "terraforms",
    short_name: "tf",
    role: Role::Gated,
    applies_objects: false,
    status: &[
        "plan",
        "decisions",
        "gate",
        "lastAppliedRevision",
        "lastAttemptedRevision",
        "rollback",
        "promotion",
        "availableOutputs",
        "lock",
        "inventory",
    ],
    generate: || json!(Terraform::crd()),
    with_defaults: with_defaults::<super::TerraformSpec>,
    refused: &[
        "alwaysCleanupRunnerPod",
        "backendConfig.configPath",
        "branchPlanner",
        "breakTheGlass",
        "cloud",
        "enterprise",
        "plan",
        "refreshBeforeApply",
        "runnerPodTemplate.metadata",
        "runnerPodTemplate.spec.affinity",
        "runnerPodTemplate.spec.hostAliases",
        "runnerPodTemplate.spec.image",
        "runnerPodTemplate.spec.initContainers",
        "runnerPodTemplate.spec.nodeSelector",
        "runnerPodTemplate.spec.priorityClassName",
        "runnerPodTemplate.spec.resources",
        "runnerPodTemplate.spec.securityContext",
        "runnerPodTemplate.spec.tolerations",
        "runnerPodTemplate.spec.volumeMounts",
        "runnerPodTemplate.spec.volumes",
        "runnerTerminationGracePeriodSeconds",
        "storeReadablePlan",
        "upgradeOnInit",
        "webhooks",
    ],
};

pub const MANAGED_WORKLOAD: KindInfo = KindInfo {
    kind: "ManagedWorkload",
    plural: "managedworkloads",
    short_name: "mw",
    role: Role::Gated,
    applies_objects: false,
    status: &[
        "plan",
        "decisions",
        "gate",
        "phase",
        "lastTransitionTime",
        "lastActedAt",
        "holds",
        "idleSince",
        "deferredUntil",
        "sleepsAt",
        "wakesAt",
        "destroysAt",
        "guarded",
        "outsideReplicas",
        "dryRun",
        "pause",
        "scale",
        "destroy",
        "prediction",
        "cost",
    ],
    generate: || json!(ManagedWorkload::crd()),
    with_defaults: with_defaults::<super::workload::ManagedWorkloadSpec>,
    refused: &[],
};

pub const WORKLOAD_POLICY: KindInfo = KindInfo {
    kind: super::names::POLICY_KIND,
    plural: "workloadpolicies",
    short_name: "wp",
    role: Role::Policy,
    applies_objects: false,
    status: &["workloads", "leftOut", "warnings", "suggestions", "formerSavings"],
    generate: || json!(WorkloadPolicy::crd()),
    with_defaults: with_defaults::<super::workload::WorkloadPolicySpec>,
    refused: &["template.serviceAccountName", "template.target"],
};

pub const RECEIVER: KindInfo = KindInfo {
    kind: "Receiver",
    plural: "receivers",
    short_name: "rcv",
    role: Role::Integration,
    applies_objects: false,
    status: &[],
    generate: || json!(Receiver::crd()),
    with_defaults: with_defaults::<super::ReceiverSpec>,
    refused: &["oidcProviders", "resourceFilter"],
};

pub const NOTIFIER: KindInfo = KindInfo {
    kind: "Notifier",
    plural: "notifiers",
    short_name: "ntf",
    role: Role::Integration,
    applies_objects: false,
    status: &[],
    generate: || json!(Notifier::crd()),
    with_defaults: with_defaults::<super::NotifierSpec>,
    refused: &[
        "certSecretRef",
        "commitStatusExpr",
        "eventMetadata",
        "eventSeverity",
        "eventSources",
        "inclusionList",
        "proxy",
        "username",
    ],
};

pub const FREEZE: KindInfo = KindInfo {
    kind: "Freeze",
    plural: "freezes",
    short_name: "frz",
    role: Role::Freeze,
    applies_objects: false,
    status: &[],
    generate: || json!(Freeze::crd()),
    with_defaults: with_defaults::<super::FreezeSpec>,
    refused: &[],
};

pub const KINDS: [&KindInfo; 13] = [
    &GIT_REPOSITORY,
    &OCI_REPOSITORY,
    &HELM_REPOSITORY,
    &EXTERNAL_ARTIFACT,
    &KUSTOMIZATION,
    &HELM_RELEASE,
    &RESOURCE_SET,
    &TERRAFORM,
    &MANAGED_WORKLOAD,
    &WORKLOAD_POLICY,
    &RECEIVER,
    &NOTIFIER,
    &FREEZE,
];

pub fn kind_info(kind: &str) -> Option<&'static KindInfo> {
    KINDS.into_iter().find(|info| info.kind == kind)
}

/// `None` unless it is one of moorline's resources.
pub fn role_of(id: &super::ObjectId) -> Option<Role> {
    kind_info(&id.kind).filter(|_| id.is_resource()).map(|info| info.role)
}

fn with_defaults<Spec: DeserializeOwned + Serialize>(spec: &Value) -> Option<Value> {
    serde_json::to_value(Spec::deserialize(spec).ok()?).ok()
}

impl KindInfo {
    /// `None` if the spec cannot be read.
    pub fn filled_in(&self, spec: &Value) -> Option<Value> {
        (self.with_defaults)(spec)
    }

    /// A digest of what a spec has the resource do. It is the same for a manifest and for what the server makes of it,
    /// and leaves out what people switch on a live resource.
    pub fn essence(&self, spec: &Value) -> Option<String> {
        let mut spec = self.filled_in(spec)?;
        let switches = ["suspend", "approvePlan", "desiredState", "interval", "retryInterval"];
        spec.as_object_mut()?.retain(|field, _| !switches.contains(&field.as_str()));
        spec.sort_all_objects();
        Some(hex::encode(Sha256::digest(spec.to_string())))
    }

    /// For a source: whether all its readers get the same revision. Those of a chart repository each have their own.
    pub fn is_atomic(&self) -> bool {
        self.kind != HELM_REPOSITORY.kind
    }

    /// For a source: whether it can fetch an earlier revision.
    pub fn has_history(&self) -> bool {
        [GIT_REPOSITORY.kind, OCI_REPOSITORY.kind].contains(&self.kind)
    }

    /// Whether it can give its children their revisions.
    pub fn has_rollouts(&self) -> bool {
        self.status.contains(&"rollout")
    }

    /// The one in [`Self::definition`], which takes too long to make at every start.
    pub fn schema_digest(&self) -> Option<&'static str> {
        let mut all = KINDS.iter().zip(include_str!("schema_digests.txt").lines());
        all.find(|(info, _)| info.kind == self.kind).map(|(_, digest)| digest)
    }

    pub fn definition(&self) -> Value {
        let mut crd = (self.generate)();
        let version = &mut crd["spec"]["versions"][0];
        version["additionalPrinterColumns"] = self.columns();

        let schema = &mut version["schema"]["openAPIV3Schema"];
        // Not as a CEL rule, which the server would evaluate at every write of the status.
        let name = json!({"type": "string", "maxLength": LONGEST_NAME, "description": "It is used as a label value."});
        schema["properties"]["metadata"] = json!({"type": "object", "properties": {"name": name}});
        for field in self.refused {
            let place = field.split('.').fold(&mut schema["properties"]["spec"], |parent, name| {
                let object = if parent.get("items").is_some() { &mut parent["items"] } else { parent };
                &mut object["properties"][name]
            });
            *place = json!({
                "description": "Not supported. Setting it is refused.",
                "x-kubernetes-preserve-unknown-fields": true,
                "enum": ["(not supported by this version of moorline)"],
            });
        }

        let status = &mut schema["properties"]["status"];
        // A resource that nothing has looked at yet must not pass for healthy.
        status["default"] = json!({"observedGeneration": -1, "lifecycle": "Pending", "state": "Pending"});
        // It has one writer. Tracking who owns each of its fields would cost the server a fifth of every write.
        status["x-kubernetes-map-type"] = "atomic".into();
        let is_foreign = |name: &str| !self.status.contains(&name) && KINDS.iter().any(|k| k.status.contains(&name));
        if let Some(fields) = status["properties"].as_object_mut() {
            fields.retain(|name, _| !is_foreign(name));
            let about =
                "The version of this status's format. A moorline that does not know it leaves the resource alone.";
            fields.insert("format".into(), json!({"type": "integer", "description": about}));
        }
        crd["metadata"]["annotations"] = json!({
            annotation::FORMAT: STATUS_FORMAT.to_string(),
            annotation::VERSION: env!("CARGO_PKG_VERSION"),
            annotation::SCHEMA_DIGEST: hex::encode(Sha256::digest(crd.to_string())),
        });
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
            Role::Gated if self.kind == MANAGED_WORKLOAD.kind => {
                vec![
                    column("Target", ".spec.target.name"),
                    column("Phase", ".status.phase"),
                    column("Plan", ".status.plan.pending"),
                ]
            }
            Role::Gated => {
                vec![column("Revision", ".status.lastAppliedRevision"), column("Plan", ".status.plan.pending")]
            }
            Role::Integration => vec![column("Type", ".spec.type")],
            Role::Policy => vec![
                column("Mode", ".spec.mode"),
                json!({"name": "Workloads", "type": "integer", "jsonPath": ".status.workloads"}),
            ],
            Role::Freeze => vec![column("Until", ".spec.until"), column("Why", ".spec.reason")],
        });
        columns.extend((self.kind == HELM_RELEASE.kind).then(|| column("Chart", ".status.chart.version")));
        columns.push(json!({"name": "Suspended", "type": "boolean", "jsonPath": ".spec.suspend"}));
        columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
        columns.push(json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}));
        Value::Array(columns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_digests_are_those_of_the_definitions() {
        for kind in KINDS {
            let made = kind.definition()["metadata"]["annotations"][annotation::SCHEMA_DIGEST].take();
            assert_eq!(kind.schema_digest(), made.as_str(), "{}'s is stale; run scripts/generate", kind.kind);
        }
    }
}
