//! The plan that a working copy would cause. It is made by the daemon's own planner, with the caller's rights.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use serde_json::Value;

use super::{build::resolve, options, variables};
use crate::{
    api::{
        DriftMode, KustomizationSpec,
        crd::{KUSTOMIZATION, MANAGED_WORKLOAD},
    },
    cluster::{
        Client, Cluster, Inputs, Route, Store,
        sync::{DesiredSet, Goal, Held, IgnoreRules, Inventory, Neighbours, Rival, Session},
    },
    engine::{Failure, Resource},
    kinds::preview::{Error, Preview},
    plan::{Guard, ObjectId},
    process::blocking,
    render::{self, Problem, Renderer},
    source::Directory,
};

/// What the other Kustomizations on the same source would claim, and what ManagedWorkloads hold, as far as
/// the caller may list them.
struct Peers(HashMap<ObjectId, Peer>, HashMap<ObjectId, Held>);

struct Peer {
    claims: Arc<HashSet<ObjectId>>,
    is_stricter: bool,
}

impl Neighbours for Peers {
    fn rival(&self, object: &ObjectId, live_owner: Option<&ObjectId>) -> Option<Rival> {
        let mut peers = self.0.iter().filter(|(peer, _)| live_owner.is_none_or(|owner| owner == *peer));
        peers.find(|(_, peer)| peer.claims.contains(object)).map(|(peer, _)| Rival::Claims(peer.clone()))
    }

    fn claim_any(&self, _: &dyn Fn(&ObjectId) -> bool) -> bool {
        false
    }

    fn might_claim(&self, _: &ObjectId) -> bool {
        false
    }

    fn is_stricter(&self, other: &ObjectId) -> bool {
        self.0.get(other).is_some_and(|peer| peer.is_stricter)
    }

    /// It would take the right to read the child's inventory.
    fn objection(&self, _: &ObjectId) -> Option<(Guard, String)> {
        None
    }

    fn prune_blocker(&self) -> Option<ObjectId> {
        None
    }

    fn hold(&self, object: &ObjectId) -> Option<Held> {
        self.1.get(object).copied()
    }

    fn resource_written(&self, _: &Value) {}
}

struct WorkingCopy<'a> {
    cluster: &'a Cluster,
    top: PathBuf,
    ignore: String,
}

impl WorkingCopy<'_> {
    /// Also returns the files that were skipped.
    async fn build(&self, resource: &Resource) -> Result<(DesiredSet, Vec<Problem>), Error> {
        let spec: KustomizationSpec = resource.spec()?;
        let objects = Inputs::read(&self.cluster.client, &resource.id.namespace, variables::references(&spec)).await;
        let mut renderer = Renderer::default();
        renderer.substitute(objects.and_then(|objects| variables::resolve(&spec, &objects)).map_err(Failure::from)?);
        let KustomizationSpec { path, target_namespace, .. } = spec;
        let (top, ignore, target) = (self.top.clone(), self.ignore.clone(), target_namespace.clone());
        let read = move || renderer.render(&Directory::as_source(&top, &path, &ignore)?, &path, target.as_deref());
        let rendered = blocking(read).await.map_err(|error| Error::Files(self.top.clone(), error))?;
        let render::Rendered { manifests, mut problems, skipped, .. } = rendered;
        let (discovery, target) = (&self.cluster.discovery, target_namespace.as_deref());
        let set = resolve(discovery, &resource.id, target, false, manifests, &mut problems).await;
        if problems.is_empty() { Ok((set, skipped)) } else { Err(Error::Build(problems)) }
    }

    async fn peers(&self, resource: &Resource) -> Peers {
        let list = async |kind| {
            let list = async |namespace| self.cluster.client.list(&Route::moorline(kind).collection(namespace)).await;
            match list("").await {
                Ok(all) => all,
                Err(_) => list(&resource.id.namespace).await.unwrap_or_default(),
            }
        };
        let (all, workloads) = (list(&KUSTOMIZATION).await, list(&MANAGED_WORKLOAD).await);
        let holds = workloads.iter().flat_map(|one| Vec::from_iter(Resource::read(one).holds())).collect();
        let mut claims = HashMap::new();
        for peer in all.iter().map(Resource::read) {
            if peer.id != resource.id
                && peer.common.source == resource.common.source
                && peer.deleted_at.is_none()
                && let Ok((set, _)) = self.build(&peer).await
            {
                claims.insert(peer.id.clone(), Peer { claims: set.ids, is_stricter: peer.is_stricter_than(resource) });
            }
        }
        Peers(claims, holds)
    }
}

pub async fn preview(client: &Client, resource: &Resource, top: PathBuf, ignore: String) -> Result<Preview, Error> {
    let spec: KustomizationSpec = resource.spec()?;
    let options = options(&spec, IgnoreRules::compile(&spec.ignore).map_err(Failure::invalid_spec)?);
    let (store, cluster) = (Store::new(client.clone()), Cluster::unwatched(client.dry_run()));
    let copy = WorkingCopy { cluster: &cluster, top, ignore };
    let (set, skipped) = copy.build(resource).await?;
    let session = Session {
        cluster: &cluster,
        store: &store,
        neighbours: &copy.peers(resource).await,
        options: &options,
        owner: &resource.id,
        source: resource.common.source.as_ref(),
        observing: false,
        distrust_caches: false,
    };
    let work = session.plan(Goal::Sync, &set, &mut Inventory::load(&store, &resource.uid).await?).await?;
    let mut changes = work.into_changes()?;
    changes.retain(|change| !change.drift || spec.drift_detection.mode == DriftMode::Enabled);
    Ok(Preview { changes, skipped })
}
