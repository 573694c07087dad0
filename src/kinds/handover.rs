//! Keeps out of the way of Flux, tofu-controller and Hybernate for as long as they manage the same things.

use std::collections::BTreeSet;

use crate::api::peers::{FLUX_SYSTEM, Handover, KUSTOMIZATION, counterpart, inventory_entry, is_at_rest, peer};
use crate::api::{ApprovalMode, ObjectId, Reason};
use crate::cluster::{ApiError, Cluster, items};
use crate::engine::{Context, Failure};

/// Whose rights a peer's resource is read with.
#[derive(Clone, Copy)]
enum Reader {
    Account,
    /// Only for the resource's namesake.
    Daemon,
}

/// Whether a peer's resource exists and has not been handed over. If so, a change to it wakes this one.
async fn is_active(cx: &Context, cluster: &Cluster, id: &ObjectId, reader: Reader) -> Result<bool, Failure> {
    let Some(api_version) = peer(&id.group, &id.kind).map(|peer| peer.api_version()) else { return Ok(false) };
    let look = async || -> Result<bool, ApiError> {
        let Some(route) = cluster.discovery.route_as_of(&api_version, &id.kind, cx.fresh_since()).await? else {
            return Ok(false);
        };
        let live = match reader {
            Reader::Account => cluster.client.get(&route.object(&id.namespace, &id.name)).await,
            Reader::Daemon => cx.read_namesake(&route).await,
        };
        // Its CRD may be gone since it was found.
        let live = live.inspect_err(|_| cluster.discovery.forget(&route.api_version))?;
        let is_active = live.is_some_and(|live| match Handover::of(&live) {
            Some(Handover::Suspended | Handover::Accepted) => !is_at_rest(&live),
            Some(Handover::GivenBack) => true,
            // What has been taken over goes on, and what still has Flux's labels waits for the command.
            None => !is_at_rest(&live) || matches!(reader, Reader::Account),
        });
        match (is_active, cluster.is_home()) {
            (true, true) => cx.follow_objects(&route, &id.namespace, Some(&id.name)),
            (true, false) => cx.follow_targets(&route, &id.namespace, Some(&id.name)),
            (false, _) => {}
        }
        Ok(is_active)
    };
    let unknown = |error| {
        let message = format!("could not tell whether {id} of {} is suspended: {error}", id.group);
        Failure::transient(Reason::OwnershipConflict, message)
    };
    match look().await {
        Err(_) => look().await.map_err(unknown),
        known => known.map_err(unknown),
    }
}

/// Of the Flux resources that objects' labels name, those that still manage them. Flux may run there, or here.
pub async fn active_among(cx: &Context, flux_owners: BTreeSet<ObjectId>) -> Result<Vec<ObjectId>, Failure> {
    let mut active = Vec::new();
    for flux_owner in flux_owners {
        let is_here = !cx.cluster.is_home() && is_active(cx, &cx.home, &flux_owner, Reader::Account).await?;
        if is_here || is_active(cx, &cx.cluster, &flux_owner, Reader::Account).await? {
            active.push(flux_owner);
        }
    }
    Ok(active)
}

/// The peer's resource of the same kind, namespace and name, if that still writes. Every tenant has to ask this, and few may
/// read the peers' kinds, so it is read with the daemon's rights.
pub async fn predecessor(cx: &Context) -> Result<Option<ObjectId>, Failure> {
    let Some(other) = counterpart(&cx.resource.id) else { return Ok(None) };
    Ok(is_active(cx, &cx.home, &other, Reader::Daemon).await?.then_some(other))
}

/// What Flux's Kustomization of the same name has applied, each with its `apiVersion`.
pub async fn predecessors_inventory(cx: &Context) -> Result<Vec<(ObjectId, String)>, Failure> {
    let read = async {
        match cx.home.discovery.route_in_any_version(&KUSTOMIZATION.api_version(), KUSTOMIZATION.kind).await? {
            Some(route) => cx.read_namesake(&route).await,
            None => Ok(None),
        }
    };
    let unknown = |error| Failure::transient(Reason::PlanFailed, format!("could not read Flux's inventory: {error}"));
    let live = read.await.map_err(unknown)?.unwrap_or_default();
    Ok(items(&live["status"]["inventory"]["entries"]).filter_map(inventory_entry).collect())
}

/// To be called before anything is written for a resource.
pub async fn check_predecessor(cx: &Context) -> Result<(), Failure> {
    if cx.is_observing() || cx.resource.mode() == ApprovalMode::Disable {
        return Ok(());
    }
    predecessor(cx).await?.map_or(Ok(()), |other| {
        let message =
            format!("{other} of {} does the same; this one starts once that is handed over or gone", other.group);
        Err(Failure::transient(Reason::OwnershipConflict, message))
    })
}

/// Why a resource that is deleted must leave all that it has made, if it must.
pub async fn reason_to_leave(cx: &Context) -> Result<Option<String>, Failure> {
    if let Some(other) = predecessor(cx).await? {
        return Ok(Some(format!("{other} of {} manages it again", other.group)));
    }
    if cx.resource.id.namespace != FLUX_SYSTEM {
        return Ok(None);
    }
    // `flux uninstall` deletes it, and means no harm to the workloads.
    let is_terminating = cx
        .is_namespace_terminating()
        .await
        .map_err(|error| Failure::at_once(Reason::PruneFailed, format!("could not read its Namespace: {error}")))?;
    Ok(is_terminating.then(|| format!("Namespace/{FLUX_SYSTEM} is being deleted")))
}
