//! What `install` has made for the daemons, and the Leases that they hold.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::api::names::HOME_NAMESPACE;
use crate::cli::Result;
use crate::cli::install::{APP_LABEL, INSTANCE_LABEL, NAME, is_instance};
use crate::cluster::{Client, Route, text};

fn name_of(object: &Value) -> &str {
    text(object, "/metadata/name")
}

async fn labelled(client: &Client, route: &Route) -> Result<Vec<Value>> {
    let ours = ListParams::default().labels(&format!("{APP_LABEL}={NAME}"));
    let mut found = client.list_with(&route.collection(HOME_NAMESPACE), &ours).await?;
    found.retain(|object| object["metadata"]["labels"][INSTANCE_LABEL].as_str().is_some_and(is_instance));
    Ok(found)
}

/// Labels alone prove little: a kustomization may put them on all that it has.
async fn delete_own(client: &Client, route: &Route, objects: &[Value]) -> Result<()> {
    for object in objects.iter().filter(|object| is_instance(name_of(object))) {
        let path = route.object(HOME_NAMESPACE, name_of(object));
        client.delete(&path, json!({"uid": object["metadata"]["uid"]})).await?;
    }
    Ok(())
}

async fn leases(client: &Client) -> Result<Vec<Value>> {
    Ok(client.list(&Route::of::<Lease>().collection(HOME_NAMESPACE)).await?)
}

/// Each Lease's version, and since when it has been seen. This machine's clock need not agree with a daemon's.
#[derive(Default)]
pub struct Leaders(HashMap<(String, String), Instant>);

impl Leaders {
    /// The Leases that a daemon may still hold, be it in a Pod or not.
    pub async fn now(&mut self, client: &Client) -> Result<Vec<String>> {
        let is_held = |lease: &&Value| {
            let term = Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default());
            let version = (name_of(lease).to_owned(), text(lease, "/metadata/resourceVersion").to_owned());
            !text(lease, "/spec/holderIdentity").is_empty()
                && self.0.entry(version).or_insert_with(Instant::now).elapsed() < term
        };
        let leases = leases(client).await?;
        Ok(leases.iter().filter(is_held).map(name_of).filter(|name| is_instance(name)).map(str::to_owned).collect())
    }
}

pub async fn pods(client: &Client) -> Result<Vec<String>> {
    let pods = labelled(client, &Route::of::<Pod>()).await?;
    let is_daemon = |pod: &&Value| pod["spec"]["serviceAccountName"] == NAME;
    Ok(pods.iter().filter(is_daemon).map(|pod| format!("Pod/{HOME_NAMESPACE}/{}", name_of(pod))).collect())
}

pub async fn stop(client: &Client) -> Result<()> {
    let route = Route::of::<Deployment>();
    delete_own(client, &route, &labelled(client, &route).await?).await
}

pub async fn remove_the_rest(client: &Client) -> Result<()> {
    delete_own(client, &Route::of::<Lease>(), &leases(client).await?).await?;
    crate::daemon::address::withdraw(client).await?;
    for route in [
        Route::of::<PodDisruptionBudget>(),
        Route::of::<Service>(),
        Route::of::<ConfigMap>(),
        Route::of::<ServiceAccount>(),
        Route::of::<ClusterRoleBinding>(),
        Route::of::<ClusterRole>(),
    ] {
        delete_own(client, &route, &labelled(client, &route).await?).await?;
    }
    Ok(())
}
