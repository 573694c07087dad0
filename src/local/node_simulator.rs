//! A stand-in for the kubelet and a volume provisioner, for the demo and the tests. No container ever runs: it marks
//! Pods ready, or finished if they are not to be restarted, and gives each claim a volume.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use kube::core::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use serde_json::{Value, json};
use tracing::debug;

use crate::cluster::{ApiError, Client, Patch, Route, follow, text};

/// On a Pod: `pending` keeps it from starting, and `failed` fails it.
const OUTCOME: &str = "simulator.moorline.dev/outcome";

/// Never returns.
pub async fn run(client: Client) {
    let watch = |route: Route| {
        let client = client.clone();
        async move {
            follow::<DynamicObject>(&client, &route, "", Config::default(), |event| {
                if let Some(Event::Apply(object) | Event::InitApply(object)) = event {
                    tokio::spawn(tend(client.clone(), route.kind == "Pod", json!(object)));
                }
            })
            .await;
        }
    };
    tokio::join!(watch(Route::of::<Pod>()), watch(Route::of::<PersistentVolumeClaim>()));
}

async fn tend(client: Client, is_pod: bool, object: Value) {
    if object["status"]["phase"] == "Pending" && object["metadata"]["deletionTimestamp"].is_null() {
        let result = if is_pod { start_pod(&client, &object).await } else { supply_volume(&client, &object).await };
        if let Err(error) = result {
            debug!(%error, "the node simulator was refused");
        }
    }
}

async fn start_pod(client: &Client, pod: &Value) -> Result<(), ApiError> {
    let status = match pod["metadata"]["annotations"][OUTCOME].as_str() {
        Some("pending") => return Ok(()),
        Some("failed") => json!({"phase": "Failed"}),
        _ if pod["spec"]["restartPolicy"] != "Always" => json!({"phase": "Succeeded"}),
        _ => {
            let ready =
                json!({"type": "Ready", "status": "True", "lastTransitionTime": pod["metadata"]["creationTimestamp"]});
            json!({"phase": "Running", "conditions": [ready]})
        }
    };
    let path = Route::of::<Pod>().object(text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
    client.patch(&format!("{path}/status"), Patch::Merge, &json!({"status": status})).await.map(drop)
}

async fn supply_volume(client: &Client, claim: &Value) -> Result<(), ApiError> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    if !spec["volumeName"].is_null() {
        return Ok(());
    }
    let volume = json!({
        "metadata": {"name": format!("simulated-{}", text(metadata, "/uid"))},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "csi": {"driver": "simulator.moorline.dev", "volumeHandle": metadata["uid"]},
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
        },
    });
    client.create(&Route::of::<PersistentVolume>().collection(""), &volume).await.map(drop)
}
