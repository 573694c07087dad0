//! Brings moorline's resources to rest, and removes them without a teardown.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::is_deleted;
use crate::api::ObjectId;
use crate::api::crd::{KINDS, KindInfo, Role};
use crate::api::names::{FINALIZER, GROUP, label};
use crate::cli::Result;
use crate::cli::install::instance_of;
use crate::cli::locate::path_of;
use crate::cluster::{ApiError, Client, Patch, Route, items};
use crate::engine::Resource;

type Listed = std::result::Result<Vec<Value>, ApiError>;

/// None if the cluster does not have the kind.
async fn of_kind(client: &Client, kind: &KindInfo) -> Listed {
    match client.list(&Route::moorline(kind).collection("")).await {
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        listed => listed,
    }
}

pub async fn all(client: &Client) -> Listed {
    Ok(futures::future::try_join_all(KINDS.map(|kind| of_kind(client, kind))).await?.concat())
}

pub fn read(objects: &[Value]) -> Vec<Resource> {
    objects.iter().map(Resource::read).collect()
}

fn gated_kinds() -> impl Iterator<Item = &'static KindInfo> {
    KINDS.into_iter().filter(|kind| kind.role == Role::Gated)
}

fn definition_of(kind: &KindInfo) -> String {
    Route::of::<CustomResourceDefinition>().object("", &format!("{}.{GROUP}", kind.plural))
}

/// Whether one of the daemons that hold these Leases looks after it.
fn is_served(object: &Value, leases: &[String]) -> bool {
    leases.contains(&instance_of(object["metadata"]["labels"][label::SHARD].as_str()))
}

/// One that has changed or gone since it was read is left to the next round.
async fn patch(client: &Client, object: &Value, patch: Value) -> Result<()> {
    let id = ObjectId::of(object);
    match client.patch(&path_of(&id)?, Patch::Merge, &patch).await {
        Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(format!("could not change {id}: {error}").into()),
        _ => Ok(()),
    }
}

/// Returns those on which a reconcile may still be under way. A daemon reports the suspension when that has ended.
pub async fn suspend(client: &Client, leases: &[String]) -> Result<Vec<String>> {
    let mut busy = Vec::new();
    for kind in gated_kinds() {
        for object in of_kind(client, kind).await?.iter().filter(|object| !is_deleted(object)) {
            let resource = Resource::read(object);
            if !resource.common.suspend {
                patch(client, object, json!({"spec": {"suspend": true}})).await?;
            }
            if !resource.common.suspend || !resource.is_observed() && is_served(object, leases) {
                busy.push(resource.id.to_string());
            }
        }
    }
    Ok(busy)
}

/// Those that someone has deleted, and whose daemon would not simply let them go.
pub async fn in_teardown(client: &Client, leases: &[String]) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for kind in gated_kinds() {
        if client.get(&definition_of(kind)).await?.is_some_and(|crd| !is_deleted(&crd)) {
            let objects = of_kind(client, kind).await?;
            let ending = objects.iter().filter(|object| is_deleted(object) && is_served(object, leases));
            found.extend(ending.map(|object| ObjectId::of(object).to_string()));
        }
    }
    Ok(found)
}

/// Deletes the CRDs, and never a resource: a daemon tears nothing down for a kind that is going. Returns what is left.
pub async fn remove(client: &Client) -> Result<Vec<String>> {
    let mut left = Vec::new();
    // Those that apply others go first.
    for kind in gated_kinds().chain(KINDS.into_iter().filter(|kind| kind.role != Role::Gated)) {
        let Some(crd) = client.get(&definition_of(kind)).await? else { continue };
        if !is_deleted(&crd) {
            client.delete(&definition_of(kind), json!({"uid": crd["metadata"]["uid"]})).await?;
        }
        let objects = of_kind(client, kind).await?;
        left.extend(objects.is_empty().then(|| format!("the CRD for {}", kind.kind)));
        for object in &objects {
            let metadata = &object["metadata"];
            let (own, others): (Vec<_>, Vec<_>) = items(&metadata["finalizers"]).partition(|name| *name == FINALIZER);
            // Until it is deleted, a daemon would put the finalizer back.
            if is_deleted(object) && !own.is_empty() {
                let metadata = json!({"resourceVersion": metadata["resourceVersion"], "finalizers": others});
                patch(client, object, json!({"metadata": metadata})).await?;
            }
            let held = others.first().map(|name| format!(" (held by the finalizer {name})")).unwrap_or_default();
            left.push(format!("{}{held}", ObjectId::of(object)));
        }
    }
    Ok(left)
}
