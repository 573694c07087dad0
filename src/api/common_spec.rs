//! The part of a spec that the engine needs, whatever the kind.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::crd::{EXTERNAL_ARTIFACT, GIT_REPOSITORY, HELM_RELEASE, KUSTOMIZATION, RESOURCE_SET, TERRAFORM};
use super::workload::WorkloadRef;
use super::{
    AccessFrom, ApprovalMode, Compatibility, Delay, Dependency, DriftMode, GatePolicy, GoDuration, KubeConfig,
    ObjectId, Release, SourceRef, state_secret,
};

/// The spec fields that mean the same on every kind. Reading them never fails, so that a resource with a bad spec
/// can still be told so, and deleted.
#[derive(Clone, Debug)]
pub struct Common {
    pub interval: Duration,
    pub retry_interval: Duration,
    pub timeout: Duration,
    pub suspend: bool,
    pub source: Option<ObjectId>,
    /// For a source, those that it is made of.
    pub upstreams: Vec<ObjectId>,
    pub depends_on: Vec<ObjectId>,
    /// For each of `depends_on`, its `readyExpr`.
    pub ready_exprs: Vec<Option<String>>,
    /// The resources that `promotion.after` names.
    pub stages: Vec<ObjectId>,
    /// If it takes changes through its children in waves: the soak between those.
    pub wave_soak: Option<Duration>,
    pub compatibility: Option<Compatibility>,
    pub gate: GatePolicy,
    /// The plan that `spec.approvePlan` names.
    pub approved_plan: Option<String>,
    pub drift: DriftMode,
    /// The Secret with its Terraform state. Whoever else names that has all that the state holds.
    pub state: Option<String>,
    pub service_account: Option<String>,
    pub kube_config: Option<KubeConfig>,
    pub access_from: Option<AccessFrom>,
    /// For a source: where its pull requests are, or would be.
    pub repository: Option<String>,
    /// The workload that it manages.
    pub target: Option<WorkloadRef>,
    pub release: Option<Box<Release>>,
}

impl Common {
    pub fn read(id: &ObjectId, spec: &Value) -> Self {
        let duration = |name, seconds| field(&spec[name]).unwrap_or(GoDuration::seconds(seconds)).into();
        let dependencies: Vec<Dependency> = field(&spec["dependsOn"]).unwrap_or_default();
        let gate = GatePolicy::of(&id.kind, spec);
        let mut common = Self {
            interval: duration("interval", 600),
            retry_interval: duration("retryInterval", 15),
            timeout: duration("timeout", 300),
            suspend: spec["suspend"] == true,
            source: source(id, &spec["sourceRef"]),
            upstreams: Vec::new(),
            ready_exprs: dependencies.iter().map(|on| on.ready_expr.clone().filter(|expr| !expr.is_empty())).collect(),
            stages: stages(id, &gate),
            wave_soak: spec["rollout"]
                .as_object()
                .map(|_| field::<Delay>(&spec["rollout"]["soak"]).unwrap_or_default().0),
            compatibility: field(&spec["compatibility"]),
            depends_on: dependencies.into_iter().map(|on| reference(id, on.kind, on.namespace, &on.name)).collect(),
            approved_plan: field(&spec["approvePlan"]).filter(|_| gate.mode == ApprovalMode::Manual),
            gate,
            drift: field(&spec["driftDetection"]["mode"]).unwrap_or_default(),
            state: None,
            service_account: field(&spec["serviceAccountName"]),
            kube_config: field(&spec["kubeConfig"]),
            access_from: field(&spec["accessFrom"]),
            repository: None,
            target: field(&spec["target"]),
            release: None,
        };
        common.read_peers_spelling(id, spec);
        common
    }

    pub fn soak(&self) -> Duration {
        self.gate.promotion.as_ref().map_or(Duration::ZERO, |promotion| promotion.soak.0)
    }

    /// Puts a gate in force in place of the spec's, which is returned.
    pub fn replace_gate(&mut self, id: &ObjectId, gate: GatePolicy) -> GatePolicy {
        self.stages = stages(id, &gate);
        std::mem::replace(&mut self.gate, gate)
    }

    /// Some kinds have the field names of a peer, which says the same in another way.
    fn read_peers_spelling(&mut self, id: &ObjectId, spec: &Value) {
        if id.kind == HELM_RELEASE.kind {
            self.source = source(id, &spec["chartRef"]).or_else(|| source(id, &spec["chart"]["spec"]["sourceRef"]));
            let release = Release::named(id, spec["releaseName"].as_str(), spec["targetNamespace"].as_str());
            self.release = Some(release.into());
            for action in ["install", "upgrade", "rollback", "uninstall", "test"] {
                let timeout = field::<GoDuration>(&spec[action]["timeout"]).map(Duration::from);
                self.timeout = self.timeout.max(timeout.unwrap_or_default());
            }
        } else if id.kind == TERRAFORM.kind {
            self.state = state_secret(&id.name, spec);
            self.gate.state = self.state.clone().filter(|_| self.gate.approval.is_some());
            if spec["disableDriftDetection"] == true {
                self.drift = DriftMode::Disabled;
            }
        } else if id.kind == GIT_REPOSITORY.kind {
            let names =
                spec["include"].as_array().into_iter().flatten().filter_map(|one| one["repository"]["name"].as_str());
            self.upstreams = names.map(|name| reference(id, None, None, name)).collect();
            self.repository = spec["pullRequests"]["address"].as_str().or(spec["url"].as_str()).map(without_login);
        } else if id.kind == EXTERNAL_ARTIFACT.kind {
            let sources = spec["sources"].as_array().into_iter().flatten();
            self.upstreams = sources.filter_map(|written| source(id, written)).collect();
        }
    }
}

fn field<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn stages(id: &ObjectId, gate: &GatePolicy) -> Vec<ObjectId> {
    let usual = if id.kind == RESOURCE_SET.kind { KUSTOMIZATION.kind } else { &id.kind };
    let named = gate.promotion.iter().flat_map(|promotion| promotion.after.clone());
    named.map(|stage| reference(id, stage.kind.or(Some(usual.into())), stage.namespace, &stage.name)).collect()
}

/// A user name in a URL is often a token.
fn without_login(address: &str) -> String {
    let Ok(mut url) = url::Url::parse(address) else { return address.to_owned() };
    let _ = url.set_username("").and_then(|()| url.set_password(None));
    url.into()
}

/// The source that a reference in the spec of `from` names.
fn source(from: &ObjectId, written: &Value) -> Option<ObjectId> {
    field(written).map(|to: SourceRef| reference(from, Some(to.kind), to.namespace, &to.name))
}

fn reference(from: &ObjectId, kind: Option<String>, namespace: Option<String>, name: &str) -> ObjectId {
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    ObjectId::resource(kind.as_ref().unwrap_or(&from.kind), namespace.as_ref().unwrap_or(&from.namespace), name)
}
