//! The writes that pass no gate: replicas, KEDA's pause, and bringing a destroyed workload back.

use serde_json::{Value, json};

use super::{Turn, id_of, refused};
use crate::api::names::{label, manager};
use crate::api::workload::{PauseStatus, Phase, WorkloadRef};
use crate::api::{ApprovalMode, Reason};
use crate::cluster::{Client, owner_of};
use crate::engine::{Context, Failure};
use crate::workload::Act;
use crate::workload::scaling::{Scaler, replicas_of, route_of};

/// The target as it was just before it was deleted.
pub const COPY_DOCUMENT: &str = "workload";

pub fn writer(cx: &Context) -> Client {
    cx.home.client.managing_as(manager::WORKLOAD)
}

fn scaler<'a>(cx: &'a Context, target: &'a WorkloadRef) -> Scaler<'a> {
    Scaler { client: writer(cx), namespace: &cx.resource.id.namespace, target }
}

impl Turn {
    fn pause_with_keda(&self) -> Option<&PauseStatus> {
        self.verdict.status.pause.as_ref().filter(|pause| pause.scaled_object.is_some())
    }

    pub(super) fn would_write(&self) -> bool {
        match self.verdict.act {
            Some(Act::Scale(replicas)) => replicas_of(&self.live) != replicas || self.pause_with_keda().is_some(),
            Some(Act::Recreate) => true,
            None => false,
        }
    }

    pub(super) async fn act(&self, cx: &Context) -> Result<(), Failure> {
        let target = &self.rules.spec.target;
        match self.verdict.act {
            None => Ok(()),
            Some(Act::Recreate) => recreate(cx, target).await,
            Some(Act::Scale(replicas)) => {
                let (scaler, id) = (scaler(cx, target), id_of(cx, target));
                if let Some(pause) = self.pause_with_keda() {
                    let is_pausing = matches!(self.verdict.status.phase, Some(Phase::Pausing | Phase::Paused));
                    let annotated = scaler.pause_keda(pause, is_pausing).await;
                    annotated.map_err(refused(format!("annotate the ScaledObject of {id}")))?;
                }
                scaler.scale(&self.live, replicas).await.map_err(refused(format!("scale {id} to {replicas}")))
            }
        }
    }
}

async fn recreate(cx: &Context, target: &WorkloadRef) -> Result<(), Failure> {
    let id = id_of(cx, target);
    let (_, copy) = cx.records.load::<Value>(COPY_DOCUMENT, &cx.resource.uid).await?;
    // With the pin gone, whoever applies it creates it, as Git has it now.
    let owner = copy.as_ref().and_then(owner_of);
    owner.iter().for_each(|owner| cx.follow_claims(owner));
    let is_declared = {
        let ownership = cx.ownership();
        owner.is_some_and(|owner| ownership.is_silent(&owner))
            || ownership.is_wanted(&cx.resource.id, &cx.cluster.place, &id)
    };
    if is_declared {
        return Ok(());
    }
    let mut copy = copy
        .ok_or_else(|| Failure::transient(Reason::TargetNotFound, format!("no copy of {id} was saved; create it")))?;
    let mut old = copy["metadata"].take();
    if let Some(labels) = old["labels"].as_object_mut() {
        labels.retain(|key, _| ![label::OWNER_KIND, label::OWNER_NAMESPACE, label::OWNER_NAME].contains(&&**key));
    }
    copy["metadata"] = json!({"name": target.name, "labels": old["labels"], "annotations": old["annotations"]});
    copy["status"].take();
    writer(cx)
        .create(&route_of(target.kind).collection(&id.namespace), &copy)
        .await
        .map(drop)
        .map_err(refused(format!("create {id}")))
}

/// Whether the target is gone, and did not come from Git.
async fn is_only_copy(cx: &Context, target: &WorkloadRef) -> Result<bool, Failure> {
    let (id, (_, copy)) = (id_of(cx, target), cx.records.load::<Value>(COPY_DOCUMENT, &cx.resource.uid).await?);
    if copy.is_none_or(|copy| owner_of(&copy).is_some())
        || cx.is_namespace_terminating().await.map_err(refused("read its Namespace".into()))?
    {
        return Ok(false);
    }
    let live = cx.home.client.get(&route_of(target.kind).object(&id.namespace, &id.name)).await;
    Ok(live.map_err(refused(format!("read {id}")))?.is_none())
}

/// Gives a paused target its replicas back, and creates a destroyed one that would otherwise be lost. Returns false if the daemon may not write.
pub async fn restore(cx: &Context) -> Result<bool, Failure> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        target: WorkloadRef,
        dry_run: bool,
    }
    let status = &cx.resource.status.workload;
    let is_destroyed = matches!(status.phase, Some(Phase::Destroying | Phase::Destroyed));
    if status.pause.is_none() && !is_destroyed {
        return Ok(true);
    }
    // Whatever else may be wrong with the spec.
    let Spec { target, dry_run } = cx.resource.spec()?;
    if is_destroyed && !dry_run && is_only_copy(cx, &target).await? {
        if cx.is_observing() {
            return Ok(false);
        }
        recreate(cx, &target).await?;
        cx.event(Reason::Resumed, &format!("created {} again, since no other copy of it exists", id_of(cx, &target)));
    }
    let Some(pause) = &status.pause else { return Ok(true) };
    let id = id_of(cx, &target);
    if dry_run || cx.resource.mode() == ApprovalMode::Disable {
        cx.warn(Reason::DryRun, &format!("[dry-run] would give {id} its {} replicas back", pause.previous_replicas));
        return Ok(true);
    }
    if cx.is_observing() {
        return Ok(false);
    }
    if scaler(cx, &target).give_back(pause).await.map_err(refused(format!("give {id} its replicas back")))? {
        cx.event(Reason::Resumed, &format!("gave {id} its {} replicas back", pause.previous_replicas));
    }
    Ok(true)
}
