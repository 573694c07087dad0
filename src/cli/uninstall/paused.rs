//! Gives a paused workload its replicas back, as the daemon does when a ManagedWorkload is deleted.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use serde::Deserialize;
use serde_json::json;

use crate::api::names::manager;
use crate::api::workload::{PauseStatus, WorkloadKind, WorkloadRef};
use crate::cli::Result;
use crate::cli::output::say;
use crate::cluster::{ApiError, Client, Patch, Route};
use crate::engine::Resource;
use crate::plan::printable;

const KEDA_PAUSE: &str = "autoscaling.keda.sh/paused-replicas";

/// Whatever else may be wrong with the spec.
#[derive(Deserialize)]
struct Spec {
    target: WorkloadRef,
}

pub async fn restore(client: &Client, resource: &Resource) -> Result<()> {
    let Some(pause) = &resource.status.workload.pause else { return Ok(()) };
    let failed = |why: &dyn std::fmt::Display| format!("could not resume the target of {}: {why}", resource.id);
    let Spec { target } = resource.spec().map_err(|error| failed(&error))?;
    let resumed = resume(&client.managing_as(manager::WORKLOAD), &resource.id.namespace, &target, pause).await;
    if resumed.map_err(|error| failed(&error))? {
        say(printable(&format!("Scaled the target of {} to {}.", resource.id, pause.previous_replicas)));
    }
    Ok(())
}

/// Returns false if it is gone, or someone has scaled it since.
async fn resume(
    client: &Client,
    namespace: &str,
    target: &WorkloadRef,
    pause: &PauseStatus,
) -> std::result::Result<bool, ApiError> {
    if let Some(name) = &pause.scaled_object {
        let path = format!("/apis/keda.sh/v1alpha1/namespaces/{namespace}/scaledobjects/{name}");
        match client.patch(&path, Patch::Merge, &json!({"metadata": {"annotations": {KEDA_PAUSE: null}}})).await {
            Err(error) if error.code() != Some(404) => return Err(error),
            _ => {}
        }
    }
    let route = match target.kind {
        WorkloadKind::Deployment => Route::of::<Deployment>(),
        WorkloadKind::StatefulSet => Route::of::<StatefulSet>(),
    };
    let path = route.object(namespace, &target.name);
    let Some(live) = client.get(&path).await?.filter(|live| live["spec"]["replicas"] == 0) else { return Ok(false) };
    let scale = json!({"metadata": {"uid": live["metadata"]["uid"]}, "spec": {"replicas": pause.previous_replicas}});
    client.patch(&format!("{path}/scale"), Patch::Merge, &scale).await.map(|_| true)
}
