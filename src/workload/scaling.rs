//! Sets a workload's replicas. A CronJob counts as having one, or none while it is suspended.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use serde_json::{Value, json};

use crate::api::workload::{KEDA_PAUSE, PauseStatus, WorkloadKind, WorkloadRef};
use crate::cluster::{ApiError, Client, Patch, Route};

pub fn route_of(kind: WorkloadKind) -> Route {
    match kind {
        WorkloadKind::Deployment => Route::of::<Deployment>(),
        WorkloadKind::StatefulSet => Route::of::<StatefulSet>(),
        WorkloadKind::CronJob => Route::of::<CronJob>(),
    }
}

pub fn scaled_objects(namespace: &str) -> String {
    format!("/apis/keda.sh/v1alpha1/namespaces/{namespace}/scaledobjects")
}

/// The items of a list do not say what kind they are.
pub fn is_cron_job(live: &Value) -> bool {
    live["spec"]["jobTemplate"].is_object()
}

pub fn replicas_of(live: &Value) -> i32 {
    if is_cron_job(live) {
        return i32::from(live["spec"]["suspend"] != true);
    }
    live["spec"]["replicas"].as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// One workload, and a client to write it with.
pub struct Scaler<'a> {
    pub client: Client,
    pub namespace: &'a str,
    pub target: &'a WorkloadRef,
}

impl Scaler<'_> {
    fn path(&self) -> String {
        route_of(self.target.kind).object(self.namespace, &self.target.name)
    }

    pub async fn scale(&self, live: &Value, replicas: i32) -> Result<(), ApiError> {
        if replicas_of(live) == replicas {
            return Ok(());
        }
        let (path, spec) = match self.target.kind {
            WorkloadKind::CronJob => (self.path(), json!({"suspend": replicas == 0})),
            _ => (format!("{}/scale", self.path()), json!({"replicas": replicas})),
        };
        let patch = json!({"metadata": {"uid": live["metadata"]["uid"]}, "spec": spec});
        self.client.patch(&path, Patch::Merge, &patch).await.map(drop)
    }

    /// KEDA takes a workload up from zero by itself, unless it is told not to.
    pub async fn pause_keda(&self, pause: &PauseStatus, is_paused: bool) -> Result<(), ApiError> {
        let Some(name) = &pause.scaled_object else { return Ok(()) };
        let count = if is_paused { Some("0") } else { pause.scaled_object_replicas.as_deref() };
        let patch = json!({"metadata": {"annotations": {KEDA_PAUSE: count}}});
        match self.client.patch(&format!("{}/{name}", scaled_objects(self.namespace)), Patch::Merge, &patch).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Ends a pause at once. Returns false if the workload is gone, or has its replicas already.
    pub async fn give_back(&self, pause: &PauseStatus) -> Result<bool, ApiError> {
        self.pause_keda(pause, false).await?;
        let is_short = |live: &Value| !pause.restored && replicas_of(live) < pause.previous_replicas;
        let Some(live) = self.client.get(&self.path()).await?.filter(is_short) else { return Ok(false) };
        self.scale(&live, pause.previous_replicas).await.map(|()| true)
    }
}
