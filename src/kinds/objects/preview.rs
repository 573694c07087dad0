//! The plan that a working copy would cause. It is made by the daemon's own planner, with the caller's rights.

use std::collections::HashMap;
use std::sync::Arc;

use super::Rules;
use crate::api::crd::{KindInfo, MANAGED_WORKLOAD};
use crate::api::workload::Pin;
use crate::api::{DriftMode, ObjectId};
use crate::cluster::{Client, Cluster, Route, Store};
use crate::engine::{Aim, Resource};
use crate::kinds::objects::sync::{DesiredSet, Goal, Inventory, Neighbours, Session};
use crate::kinds::objects::working_copy::Error;
use crate::ownership::{Basis, Claims, Published, Snapshot, Trust};
use crate::plan::Change;
use parking_lot::{RwLock, RwLockReadGuard};

/// What the other Kustomizations on the same source would want, and what ManagedWorkloads pin, as far as the caller may
/// list them. What a child's teardown would delete is missing: that would take the right to read its inventory.
struct Peers {
    ownership: RwLock<Snapshot>,
    pins: HashMap<ObjectId, Pin>,
}

impl Neighbours for Peers {
    fn ownership(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.ownership.read()
    }

    fn pin(&self, object: &ObjectId) -> Option<Pin> {
        self.pins.get(object).copied()
    }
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
    let mut ownership = Snapshot::default();
    for (resource, set) in peers.iter().map(|(peer, set)| (peer, set)).chain([(resource, set)]) {
        let (uid, generation, place) = (resource.uid.clone(), resource.generation, cluster.place.clone());
        let claims = Claims { wants: set.ids.clone(), ..Claims::default() };
        ownership.admit(resource.member(Trust::Given, false));
        ownership
            .publish(&resource.id, Arc::new(Published { uid, generation, basis: Basis::NoArtifact, place, claims }));
    }
    let mut workloads = resources(home, &MANAGED_WORKLOAD, &resource.id.namespace).await;
    workloads.retain(|_| cluster.is_home());
    let store = Store::new(home.clone());
    let session = Session {
        cluster,
        store: &store,
        neighbours: &Peers { ownership: ownership.into(), pins: workloads.iter().flat_map(Resource::pins).collect() },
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
