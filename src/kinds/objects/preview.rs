//! The plan that a working copy would cause. It is made by the daemon's own planner, with the caller's rights.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::Rules;
use crate::api::crd::{KindInfo, MANAGED_WORKLOAD};
use crate::api::workload::Pin;
use crate::api::{DriftMode, ObjectId};
use crate::cluster::{Client, Cluster, Route, Store};
use crate::engine::{Aim, Resource};
use crate::kinds::objects::sync::{DesiredSet, Goal, Inventory, Neighbours, Rival, Session};
use crate::kinds::preview::Error;
use crate::plan::{Change, Guard};

/// What the other Kustomizations on the same source would claim, and what ManagedWorkloads hold, as far as
/// the caller may list them.
struct Peers(HashMap<ObjectId, Peer>, HashMap<ObjectId, Pin>);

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

    fn hold(&self, object: &ObjectId) -> Option<Pin> {
        self.1.get(object).copied()
    }

    fn resource_written(&self, _: &Value) {}
}

/// Those that the caller may list.
pub async fn resources(client: &Client, kind: &KindInfo, namespace: &str) -> Vec<Resource> {
    let list = async |namespace| client.list(&Route::moorline(kind).collection(namespace)).await;
    let found = match list("").await {
        Ok(all) => all,
        Err(_) => list(namespace).await.unwrap_or_default(),
    };
    found.iter().map(Resource::read).collect()
}

/// `peers` are the other resources on its source, with what they would claim.
pub async fn changes(
    cluster: &Cluster,
    home: &Client,
    resource: &Resource,
    rules: &Rules<'_>,
    set: &DesiredSet,
    peers: Vec<(Resource, DesiredSet)>,
) -> Result<Vec<Change>, Error> {
    let peer = |(peer, set): (Resource, DesiredSet)| {
        (peer.id.clone(), Peer { claims: set.ids, is_stricter: peer.is_stricter_than(resource) })
    };
    let mut workloads = resources(home, &MANAGED_WORKLOAD, &resource.id.namespace).await;
    workloads.retain(|_| cluster.is_home());
    let store = Store::new(home.clone());
    let session = Session {
        cluster,
        store: &store,
        neighbours: &Peers(peers.into_iter().map(peer).collect(), workloads.iter().flat_map(Resource::holds).collect()),
        options: &rules.options(Aim::Latest)?,
        owner: &resource.id,
        source: resource.common.source.as_ref(),
        observing: false,
        distrust_caches: false,
    };
    let mut inventory = Inventory::load(&store, &resource.uid).await?;
    inventory.move_to(&cluster.place);
    let work = session.plan(Goal::Sync, set, &mut inventory).await?;
    let mut changes = work.into_changes()?;
    changes.retain(|change| !change.drift || rules.drift == DriftMode::Enabled);
    Ok(changes)
}
