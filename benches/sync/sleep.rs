//! A thousand workloads go to sleep under one policy.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    cases::{IN_FLIGHT, warm_plane},
    report::Samples,
    rig::Rig,
    workload,
};

const COUNT: usize = 1000;
const NAMESPACE: &str = "estate";
/// Enough for the policy to cover them all, and then for more than a ManagedWorkload's default interval.
const LEAD: Duration = Duration::from_secs(110);
const LEAST_QUIET: Duration = Duration::from_secs(63);

/// No controller runs, so its status says that it is settled at any generation.
async fn create(rig: &Rig, mut deployment: Value) {
    let path = workload::path(&deployment);
    deployment["spec"]["replicas"] = 1.into();
    let uri = format!("{path}?fieldManager=floor");
    rig.send("PATCH", &uri, "application/apply-patch+yaml", &deployment).await.unwrap();
    rig.patch(&format!("{path}/status"), json!({"status": {"observedGeneration": 1000}})).await;
}

/// What it returns ends when each object has been seen as `is_done`.
async fn all(rig: &Rig, collection: &str, is_done: fn(&Value) -> bool) -> impl Future<Output = ()> + use<> {
    let mut done = HashSet::new();
    let is_last = move |one: &Value| {
        done.extend(is_done(one).then(|| one["metadata"]["name"].to_string()));
        done.len() == COUNT
    };
    rig.watch(collection, "", is_last).await
}

pub async fn measure(samples: &mut Samples) {
    let rig = warm_plane().await;
    rig.create_namespace(NAMESPACE).await;
    let deployments = workload::objects(NAMESPACE, 4 * COUNT).into_iter().filter(|one| one["kind"] == "Deployment");
    futures::stream::iter(deployments).for_each_concurrent(IN_FLIGHT, |one| create(&rig, one)).await;
    let daemon = rig.daemon().await;

    let due = Timestamp::from_second(((Timestamp::now() + LEAD).as_second() / 60 + 1) * 60).unwrap();
    let cron = |time: Timestamp| time.strftime("%M %H * * *").to_string();
    let schedule = json!({"sleep": cron(due), "wake": cron(due + Duration::from_hours(12))});
    let namespaces = json!({"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}});
    let spec = json!({"mode": "auto-manage", "namespaceSelector": namespaces, "template": {"schedule": schedule}});
    let policy = format!("{}/workloadpolicies/nights", super::ROOT);
    let managed = format!("/apis/moorline.dev/v1/namespaces/{NAMESPACE}/managedworkloads");
    let (covered, started) = (all(&rig, &managed, |one| one["status"]["lifecycle"] == "Active").await, Instant::now());
    tokio::join!(rig.create(&policy, "WorkloadPolicy", spec), covered);
    samples.add("covering", started.elapsed().as_secs_f64());

    rig.requests_since(rig.audit_mark()).await;
    let left =
        |before: u64| Duration::try_from(due.duration_since(Timestamp::now())).unwrap() - Duration::from_secs(before);
    let (mark, quiet) = (rig.audit_mark(), left(5));
    assert!(quiet >= LEAST_QUIET, "covering them has left only {quiet:?}");
    tokio::time::sleep(quiet).await;
    let requests = rig.requests_since(mark).await;
    samples.add("resting requests", requests.iter().filter(|one| !one.uri.contains("watch=true")).count() as f64);

    let asleep =
        all(&rig, &format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments"), |one| one["spec"]["replicas"] == 0)
            .await;
    let mark = rig.audit_mark();
    asleep.await;
    samples.add("sleep", Timestamp::now().duration_since(due).as_secs_f64());
    samples.add("sleep requests", rig.requests_since(mark).await.len() as f64);
    samples.add("sleep memory", daemon.peak_mebibytes());
}
