//! Reads what a decision needs, and no more.

use jiff::Timestamp;
use k8s_openapi::api::autoscaling::v1::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::Value;
use url::form_urlencoded;

use super::{Workloads, id_of, refused};
use crate::api::workload::{KEDA_PAUSE, ManagedWorkloadSpec, Phase, Query, WorkloadRef};
use crate::cluster::{Route, text};
use crate::engine::{Context, Failure};
use crate::workload::scaling::{route_of, scaled_objects};
use crate::workload::{ScaledObject, Seen, Signal, Target, Usage, claims, selector_of};

/// None if the cluster does not have the kind.
pub async fn list(cx: &Context, path: &str) -> Result<Vec<Value>, Failure> {
    match cx.home.client.list(path).await {
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        listed => listed.map_err(refused(format!("list {}", path.rsplit('/').next().unwrap_or_default()))),
    }
}

fn scales(autoscaler: &Value, target: &WorkloadRef) -> bool {
    let to = &autoscaler["spec"]["scaleTargetRef"];
    to["name"] == target.name && to["kind"].as_str().unwrap_or("Deployment") == route_of(target.kind).kind
}

async fn scaled_object_of(cx: &Context, target: &WorkloadRef) -> Result<Option<Value>, Failure> {
    // An account is forbidden to list a kind even where the cluster does not have it.
    let route = cx.home.discovery.route_as_of("keda.sh/v1alpha1", "ScaledObject", cx.fresh_since()).await;
    if route.map_err(refused("look for KEDA".to_owned()))?.is_none() {
        return Ok(None);
    }
    Ok(list(cx, &scaled_objects(&cx.resource.id.namespace)).await?.into_iter().find(|one| scales(one, target)))
}

impl Workloads {
    /// Also returns the target as the server gave it.
    pub(super) async fn observe(&self, cx: &Context, spec: &ManagedWorkloadSpec) -> Result<(Value, Seen), Failure> {
        let (namespace, status) = (&cx.resource.id.namespace, &cx.resource.status.workload);
        let live = cx.read_object(&route_of(spec.target.kind), namespace, &spec.target.name).await;
        let live = live.map_err(refused(format!("read {}", id_of(cx, &spec.target))))?.unwrap_or_default();
        let recorded: Vec<_> = status.destroy.iter().flat_map(|destroy| &destroy.claims).collect();
        let all_claims = if claims::has_any(&live) || !recorded.is_empty() {
            list(cx, &Route::of::<PersistentVolumeClaim>().collection(namespace)).await?
        } else {
            Vec::new()
        };
        let left = all_claims.iter().filter(|claim| recorded.iter().any(|known| claim["metadata"]["uid"] == known.uid));
        let mut seen = Seen { storage_left: left.map(claims::size).sum(), ..Seen::default() };
        if live.is_null() {
            return Ok((live, seen));
        }

        let mut target = Target::read(&live, &all_claims);
        let is_running = matches!(status.phase, Some(Phase::Running | Phase::Idle | Phase::Scaling | Phase::Resuming));
        if is_running {
            let keda = scaled_object_of(cx, &spec.target).await?;
            let hpas = Route::of::<HorizontalPodAutoscaler>().collection(namespace);
            target.is_autoscaled = keda.is_some()
                || spec.scale_policy.is_some() && list(cx, &hpas).await?.iter().any(|one| scales(one, &spec.target));
            target.scaled_object = keda.map(|one| ScaledObject {
                name: text(&one, "/metadata/name").to_owned(),
                paused_replicas: one["metadata"]["annotations"][KEDA_PAUSE].as_str().map(str::to_owned),
            });
        }
        if is_running && target.replicas > 0 && (spec.idle_policy.is_some() || spec.scale_policy.is_some()) {
            seen.usage = Some(usage(cx, &live, &target).await);
        }
        let idle = spec
            .idle_policy
            .as_ref()
            .filter(|policy| spec.desired_state.is_none() && (is_running || policy.auto_resume));
        let scale = spec.scale_policy.as_ref().filter(|_| is_running && !target.is_autoscaled);
        (seen.idle, seen.up_guard, seen.down_guard) = tokio::join!(
            self.ask(idle.map(|policy| &*policy.signals)),
            self.ask(scale.map(|policy| &*policy.up.guard)),
            self.ask(scale.map(|policy| &*policy.down.guard)),
        );
        Ok((live, Seen { target: Some(target), ..seen }))
    }

    async fn ask(&self, queries: Option<&[Query]>) -> Vec<Signal> {
        let queries = queries.unwrap_or_default().iter();
        match &self.prometheus {
            Some(prometheus) => futures::future::join_all(queries.map(|query| prometheus.holds(&query.prom_ql))).await,
            None => queries
                .map(|_| Signal::Missing("it has a query, and the daemon has no --prometheus-url".into()))
                .collect(),
        }
    }
}

async fn usage(cx: &Context, live: &Value, target: &Target) -> Result<Usage, String> {
    let query =
        form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", &selector_of(live)).finish();
    let path = format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods?{query}", cx.resource.id.namespace);
    match cx.home.client.list(&path).await {
        Ok(metrics) => target.usage(&metrics, Timestamp::now()),
        Err(error) if error.code() == Some(404) => {
            Err("the cluster has no metrics.k8s.io; install metrics-server".into())
        }
        Err(error) => Err(format!("metrics.k8s.io could not be read: {error}")),
    }
}
