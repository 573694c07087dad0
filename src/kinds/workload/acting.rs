//! The writes that pass no gate: replicas, KEDA's pause, and bringing a destroyed workload back.

use serde_json::{Value, json};

use super::observing::{KEDA_PAUSE, scaled_objects};
use super::{Turn, id_of, refused, route_of};
use crate::api::names::{label, manager};
use crate::api::workload::{Phase, WorkloadRef};
use crate::api::{ApprovalMode, Reason};
use crate::cluster::{Client, Patch, owner_of};
use crate::engine::{Context, Failure};
use crate::workload::Act;

/// The target as it was just before it was deleted.
pub const COPY_DOCUMENT: &str = "workload";

pub fn writer(cx: &Context) -> Client {
    cx.home.client.managing_as(manager::WORKLOAD)
}

impl Turn {
    fn scaled_object(&self) -> Option<&str> {
        self.verdict.status.pause.as_ref()?.scaled_object.as_deref()
    }

    pub(super) fn would_write(&self) -> bool {
        match self.verdict.act {
            Some(Act::Scale(replicas)) => self.live["spec"]["replicas"] != replicas || self.scaled_object().is_some(),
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
                let is_pausing = matches!(self.verdict.status.phase, Some(Phase::Pausing | Phase::Paused));
                pause_keda(cx, self.scaled_object(), is_pausing).await?;
                scale(cx, target, &self.live, replicas).await
            }
        }
    }
}

/// KEDA takes a workload up from zero by itself, unless it is told not to.
async fn pause_keda(cx: &Context, name: Option<&str>, is_paused: bool) -> Result<(), Failure> {
    let Some(name) = name else { return Ok(()) };
    let patch = json!({"metadata": {"annotations": {KEDA_PAUSE: is_paused.then_some("0")}}});
    match writer(cx).patch(&format!("{}/{name}", scaled_objects(&cx.resource.id.namespace)), Patch::Merge, &patch).await
    {
        Err(error) if error.code() != Some(404) => Err(refused(format!("annotate ScaledObject {name}"))(error)),
        _ => Ok(()),
    }
}

async fn scale(cx: &Context, target: &WorkloadRef, live: &Value, replicas: i32) -> Result<(), Failure> {
    if live["spec"]["replicas"] == replicas {
        return Ok(());
    }
    let path = format!("{}/scale", route_of(target).object(&cx.resource.id.namespace, &target.name));
    let patch = json!({"metadata": {"uid": live["metadata"]["uid"]}, "spec": {"replicas": replicas}});
    writer(cx)
        .patch(&path, Patch::Merge, &patch)
        .await
        .map(drop)
        .map_err(refused(format!("scale {} to {replicas}", id_of(cx, target))))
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
        .create(&route_of(target).collection(&id.namespace), &copy)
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
    let live = cx.home.client.get(&route_of(target).object(&id.namespace, &id.name)).await;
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
    pause_keda(cx, pause.scaled_object.as_deref(), false).await?;
    let live = cx.home.client.get(&route_of(&target).object(&id.namespace, &id.name)).await;
    if let Some(live) = live.map_err(refused(format!("read {id}")))?.filter(|live| live["spec"]["replicas"] == 0) {
        scale(cx, &target, &live, pause.previous_replicas).await?;
        cx.event(Reason::Resumed, &format!("gave {id} its {} replicas back", pause.previous_replicas));
    }
    Ok(true)
}
