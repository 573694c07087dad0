//! The kinds of Flux, tofu-controller and Hybernate that have a counterpart here, and the names that they write.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ObjectId;
use super::crd::{self, KindInfo};
use super::names::annotation;

pub const SOURCE: &str = "source.toolkit.fluxcd.io";
pub const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io";
pub const HELM: &str = "helm.toolkit.fluxcd.io";
pub const NOTIFICATION: &str = "notification.toolkit.fluxcd.io";
pub const HYBERNATE: &str = "hybernate.io";
pub const IMAGE: &str = "image.toolkit.fluxcd.io";
/// Flux's namespace, and the name of the GitRepository and the Kustomization that it starts from.
pub const FLUX_SYSTEM: &str = "flux-system";
/// The field managers with which Flux applies.
pub const APPLIERS: [&str; 2] = ["kustomize-controller", "helm-controller"];

pub struct Peer {
    pub group: &'static str,
    /// The one to ask a cluster for first.
    pub version: &'static str,
    pub kind: &'static str,
    pub counterpart: &'static KindInfo,
}

const fn alike(group: &'static str, version: &'static str, counterpart: &'static KindInfo) -> Peer {
    Peer { group, version, kind: counterpart.kind, counterpart }
}

pub const GIT_REPOSITORY: Peer = alike(SOURCE, "v1", &crd::GIT_REPOSITORY);
pub const OCI_REPOSITORY: Peer = alike(SOURCE, "v1", &crd::OCI_REPOSITORY);
pub const KUSTOMIZATION: Peer = alike(KUSTOMIZE, "v1", &crd::KUSTOMIZATION);
pub const HELM_RELEASE: Peer = alike(HELM, "v2", &crd::HELM_RELEASE);
pub const ALERT: Peer = Peer { kind: "Alert", ..alike(NOTIFICATION, "v1beta3", &crd::NOTIFIER) };
pub const PROVIDER: Peer = Peer { kind: "Provider", ..ALERT };
pub const GENERATOR: Peer =
    Peer { kind: "ArtifactGenerator", ..alike("source.extensions.fluxcd.io", "v1beta1", &crd::EXTERNAL_ARTIFACT) };

pub const PEERS: [&Peer; 12] = [
    &GIT_REPOSITORY,
    &OCI_REPOSITORY,
    &alike(SOURCE, "v1", &crd::HELM_REPOSITORY),
    &GENERATOR,
    &KUSTOMIZATION,
    &HELM_RELEASE,
    &alike(NOTIFICATION, "v1", &crd::RECEIVER),
    &ALERT,
    &PROVIDER,
    &alike("infra.contrib.fluxcd.io", "v1alpha2", &crd::TERRAFORM),
    &alike(HYBERNATE, "v1alpha1", &crd::MANAGED_WORKLOAD),
    &alike(HYBERNATE, "v1alpha1", &crd::WORKLOAD_POLICY),
];

pub fn peer(group: &str, kind: &str) -> Option<&'static Peer> {
    PEERS.into_iter().find(|peer| peer.group == group && peer.kind == kind)
}

/// The one that is named like this kind, here or there.
pub fn peer_named(kind: &str) -> Option<&'static Peer> {
    PEERS.into_iter().find(|peer| peer.kind == kind)
}

/// The Flux resources that a live object's labels name.
pub fn flux_owners(live: &Value) -> Vec<ObjectId> {
    let named = |kind: &Peer| {
        let [namespace, name] = kind.owner_labels().map(|label| live["metadata"]["labels"][label].as_str());
        Some(ObjectId::new(kind.group, kind.kind, namespace?, name?))
    };
    [&KUSTOMIZATION, &HELM_RELEASE].into_iter().filter_map(named).collect()
}

/// Whether one of the peers' resources is live and writes nothing.
pub fn is_at_rest(live: &Value) -> bool {
    ["suspend", "planOnly", "dryRun"].iter().any(|switch| live["spec"][switch] == true)
}

/// What `moorline handover` has done with one of the peers' resources. Suspending it by hand, as for a hotfix, hands over nothing.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handover {
    /// It has suspended it.
    Suspended,
    /// It was suspended already.
    Accepted,
    GivenBack,
}

impl Handover {
    pub fn of(live: &Value) -> Option<Self> {
        Self::deserialize(&live["metadata"]["annotations"][annotation::HANDED_OVER]).ok()
    }
}

/// An entry of a Flux Kustomization's `status.inventory`, with its `apiVersion`.
pub fn inventory_entry(entry: &Value) -> Option<(ObjectId, String)> {
    let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let name = if group == "rbac.authorization.k8s.io" { name.replace("__", ":") } else { name.to_owned() };
    let api_version = format!("{group}/{}", entry["v"].as_str()?).trim_start_matches('/').to_owned();
    Some((ObjectId::new(group, kind, namespace, &name), api_version))
}

/// The moorline resource that takes the place of a peer's, or the other way round.
pub fn counterpart(id: &ObjectId) -> Option<ObjectId> {
    if id.is_resource() {
        Some(ObjectId::new(peer_named(&id.kind)?.group, &id.kind, &id.namespace, &id.name))
    } else {
        Some(ObjectId::resource(peer(&id.group, &id.kind)?.counterpart.kind, &id.namespace, &id.name))
    }
}

impl Peer {
    /// Whether its fields are known in this version. A later one may give them other meanings.
    pub fn knows(&self, api_version: &str) -> bool {
        let older: &[&str] = match self.group {
            HELM => &["v2beta1", "v2beta2"],
            SOURCE | KUSTOMIZE | NOTIFICATION => &["v1beta1", "v1beta2"],
            _ if self.kind == crd::TERRAFORM.kind => &["v1alpha1"],
            _ => &[],
        };
        api_version.split_once('/').is_some_and(|(_, version)| version == self.version || older.contains(&version))
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
    }

    /// The labels that name the resource of this kind which applied an object: its namespace, and its name.
    pub fn owner_labels(&self) -> [String; 2] {
        ["namespace", "name"].map(|part| format!("{}/{part}", self.group))
    }
}
