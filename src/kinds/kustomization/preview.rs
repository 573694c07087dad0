//! The plan that a working copy would cause. It is made by the daemon's own planner, with the caller's rights.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{build::resolve, options};
use crate::{
    api::{DriftMode, KustomizationSpec, crd::KUSTOMIZATION},
    cluster::{
        ApiError, Client, Cluster, Route, Store, StoreError,
        sync::{self, DesiredSet, Goal, IgnoreRules, Inventory, Neighbours, Rival, Session},
        text,
    },
    engine::{Failure, Resource},
    plan::{Change, Guard, ObjectId},
    process::blocking,
    render::{self, Problem, Renderer},
    source::Directory,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a {0} has no plans")]
    NoPlans(String),
    #[error(transparent)]
    Spec(#[from] Failure),
    #[error("could not read {0}: {1}")]
    Source(ObjectId, ApiError),
    #[error("could not read {0}: {1}")]
    Files(PathBuf, io::Error),
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Build(Vec<Problem>),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Plan(#[from] sync::Error),
}

pub struct Preview {
    pub changes: Vec<Change>,
    pub skipped: Vec<Problem>,
}

/// What the other Kustomizations on the same source would claim, as far as the caller may list them.
struct Peers(HashMap<ObjectId, Peer>);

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
        let KustomizationSpec { path, target_namespace, .. } = resource.spec()?;
        let (top, ignore, target) = (self.top.clone(), self.ignore.clone(), target_namespace.clone());
        let read =
            move || Renderer::default().render(&Directory::as_source(&top, &path, &ignore)?, &path, target.as_deref());
        let rendered = blocking(read).await.map_err(|error| Error::Files(self.top.clone(), error))?;
        let render::Rendered { manifests, mut problems, skipped, .. } = rendered;
        let (discovery, target) = (&self.cluster.discovery, target_namespace.as_deref());
        let set = resolve(discovery, &resource.id, target, false, manifests, &mut problems).await;
        if problems.is_empty() { Ok((set, skipped)) } else { Err(Error::Build(problems)) }
    }

    async fn peers(&self, resource: &Resource) -> Peers {
        let list =
            async |namespace| self.cluster.client.list(&Route::moorline(&KUSTOMIZATION).collection(namespace)).await;
        let all = match list("").await {
            Ok(all) => all,
            Err(_) => list(&resource.id.namespace).await.unwrap_or_default(),
        };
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
        Peers(claims)
    }
}

/// `from` is the top of the working copy, or the directory in it that the resource applies.
pub async fn preview(client: Client, resource: &Resource, from: &Path) -> Result<Preview, Error> {
    let source = resource.common.source.as_ref().filter(|_| resource.id.kind == KUSTOMIZATION.kind);
    let source = source.ok_or_else(|| Error::NoPlans(resource.id.kind.clone()))?;
    let spec: KustomizationSpec = resource.spec()?;
    let options = options(&spec, IgnoreRules::compile(&spec.ignore).map_err(Failure::invalid_spec)?);
    let live_source = client.get(&Route::of_resource(source).unwrap_or_default()).await;
    let live_source = live_source.map_err(|error| Error::Source(source.clone(), error))?.unwrap_or_default();

    let (store, cluster) = (Store::new(client.clone()), Cluster::unwatched(client.dry_run()));
    let top = Directory::top(from, &spec.path).map_err(|error| Error::Files(from.to_owned(), error))?;
    let copy = WorkingCopy { cluster: &cluster, top, ignore: text(&live_source, "/spec/ignore").to_owned() };
    let (set, skipped) = copy.build(resource).await?;
    let session = Session {
        cluster: &cluster,
        store: &store,
        neighbours: &copy.peers(resource).await,
        options: &options,
        owner: &resource.id,
        source: Some(source),
        observing: false,
        distrust_caches: false,
    };
    let work = session.plan(Goal::Sync, &set, &mut Inventory::load(&store, &resource.uid).await?).await?;
    let mut changes = work.into_changes()?;
    changes.retain(|change| !change.drift || spec.drift_detection.mode == DriftMode::Enabled);
    Ok(Preview { changes, skipped })
}
