//! What the engine lends to work that looks at resources from outside their reconciles, such as planning a pull request.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use serde::Deserialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::events::Severity;
use super::{Context, Engine, Failure, Resource};
use crate::api::Reason;
use crate::cloud::Identities;
use crate::cluster::{Catalog, Cluster, Route};
use crate::ownership::Snapshot;
use crate::plan::DigestKey;
use crate::source::Artifact;

/// The clusters as a resource's account sees them. Nothing can be written through these.
pub struct Viewpoint {
    pub home: Cluster,
    pub cluster: Cluster,
    /// That of its records.
    pub key: DigestKey,
    pub is_trusted: bool,
    pub identities: Identities,
}

impl Engine {
    pub async fn viewpoint(self: &Arc<Self>, resource: &Arc<Resource>) -> Result<Viewpoint, Failure> {
        let mut cx = Context::new(self.clone(), resource.clone());
        cx.connect().await;
        cx.check_reach()?;
        Ok(Viewpoint {
            home: cx.home.read_only(),
            cluster: cx.cluster.read_only(),
            key: self.key_of(&self.records.catalog.set(&resource.uid)).await?,
            is_trusted: cx.is_trusted(),
            identities: cx.identities(),
        })
    }

    pub fn snapshot(&self) -> Snapshot {
        self.ownership.read().clone()
    }

    /// Marked whenever any resource changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.registry.changes()
    }

    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.records.catalog
    }

    pub fn documents_of(&self, uid: &str) -> Vec<String> {
        self.records.catalog.set(uid).documents
    }

    /// `None` unless it is on this disk.
    pub async fn artifact(&self, source: &Resource) -> Option<Arc<Artifact>> {
        self.artifacts.open(&source.uid, &source.status.artifact.as_ref()?.digest).await.ok()?
    }

    /// Whether resources of that namespace may read the source.
    pub async fn admits(&self, source: &Resource, namespace: &str) -> bool {
        if source.id.namespace == namespace || self.settings.allow_cross_namespace_refs {
            return true;
        }
        let Some(access) = &source.common.access_from else { return false };
        let found = self.cluster.client.get(&Route::of::<Namespace>().object("", namespace)).await;
        let labels = &found.ok().flatten().unwrap_or_default()["metadata"]["labels"];
        access.admits(&Deserialize::deserialize(labels).unwrap_or_default())
    }

    /// Whether its parent has yet to apply a change to it.
    pub fn awaits_parent(&self, resource: &Resource) -> bool {
        let ownership = self.ownership.read();
        let parent = resource.parent.as_ref().and_then(|parent| ownership.published(parent));
        parent.is_some_and(|parent| parent.claims.unsettled.contains(&resource.id))
    }

    pub fn warn(&self, about: &Resource, reason: Reason, message: &str) {
        self.events.send(about, Severity::Warning, reason, message);
    }

    /// The repositories in which a commit can change the resource: through its source, or through an ancestor's.
    pub(super) fn repositories_of(&self, resource: &Resource) -> Vec<String> {
        let ancestors =
            Vec::from_iter(self.ownership.read().ancestors(&resource.id).iter().map(|one| one.source.clone()));
        let mut ahead = Vec::from_iter(ancestors.into_iter().flatten().chain(resource.common.source.clone()));
        let (mut seen, mut repositories) = (BTreeSet::new(), BTreeSet::new());
        while let Some(id) = ahead.pop() {
            // A list that lacked it would be kept for good.
            let Some(source) = self.resource(&id) else { return Vec::new() };
            if seen.insert(id) {
                repositories.extend(source.common.repository.clone());
                ahead.extend(source.common.upstreams.iter().cloned());
            }
        }
        repositories.into_iter().collect()
    }
}
