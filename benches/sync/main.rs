//! Measures the release binary against a real control plane, beside kubectl and a bare client. Run `scripts/bench`;
//! an argument sets the number of objects, and with 0 only the module is measured.

#![expect(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod module;
mod rig;
mod workload;

use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::{Value, json};

use self::rig::{Rig, run};

const RUNS: usize = 5;
const IN_FLIGHT: usize = 16;
const ROOT: &str = "/apis/moorline.dev/v1/namespaces/moorline-system";

#[derive(Default)]
struct Samples {
    floor: Vec<f64>,
    kubectl: Vec<f64>,
    first_sync: Vec<f64>,
    first_sync_requests: Vec<f64>,
    commit: Vec<f64>,
    commit_requests: Vec<f64>,
    repair: Vec<f64>,
    peak_memory: Vec<f64>,
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

#[tokio::main]
async fn main() {
    let count = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1000);
    let rig = Rig::start().await;
    if count > 0 {
        objects(&rig, count).await;
    }
    module::compare(&rig).await;
}

async fn objects(rig: &Rig, count: usize) {
    let mut samples = Samples::default();
    // Interleaved, so that a control plane that slows down as it fills does so for all three.
    for round in 0..RUNS {
        samples.floor.push(floor(rig, &format!("floor-{round}"), count).await);
        samples.kubectl.push(kubectl(rig, &format!("kubectl-{round}"), count).await);
        moorline(rig, &format!("moorline-{round}"), count, &mut samples).await;
    }

    let floor = median(&samples.floor);
    println!("{count} objects; medians of {RUNS} runs\n");
    println!("| Case | Time | In F | Requests |\n|---|---|---|---|");
    for (case, times, requests) in [
        ("F: a bare client applies them, 16 in flight", &samples.floor, None),
        ("`kubectl apply --server-side --validate=false`", &samples.kubectl, None),
        ("moorline, first sync, validation included", &samples.first_sync, Some(&samples.first_sync_requests)),
        ("moorline, a commit to one object, until it is live", &samples.commit, Some(&samples.commit_requests)),
        ("moorline, a hand edit, until it is repaired", &samples.repair, None),
    ] {
        let requests = requests.map(|counts| median(counts).to_string()).unwrap_or_default();
        println!("| {case} | {:.0} ms | {:.2} | {requests} |", median(times) * 1000.0, median(times) / floor);
    }
    println!("\nThe daemon's peak resident size: {:.0} MiB", median(&samples.peak_memory));
}

async fn floor(rig: &Rig, namespace: &str, count: usize) -> f64 {
    rig.create_namespace(namespace).await;
    let objects = workload::objects(namespace, count);
    let started = Instant::now();
    let applies = futures::stream::iter(&objects).for_each_concurrent(IN_FLIGHT, async |object| {
        let uri = format!("{}?fieldManager=floor&force=true", workload::path(object));
        rig.send("PATCH", &uri, "application/apply-patch+yaml", object).await.unwrap();
    });
    applies.await;
    started.elapsed().as_secs_f64()
}

async fn kubectl(rig: &Rig, namespace: &str, count: usize) -> f64 {
    rig.create_namespace(namespace).await;
    let directory = rig.directory().join(namespace);
    workload::write(&directory, &workload::objects(namespace, count));
    let started = Instant::now();
    run(rig.command("kubectl").args(["apply", "--server-side", "--validate=false", "-Rf"]).arg(directory));
    started.elapsed().as_secs_f64()
}

/// The first sync is timed from the creation of the GitRepository, so it includes the fetch.
async fn moorline(rig: &Rig, namespace: &str, count: usize, samples: &mut Samples) {
    rig.create_namespace(namespace).await;
    let repository = rig.directory().join(namespace);
    let mut objects = workload::objects(namespace, count);
    workload::write(&repository, &objects);
    rig.commit(&repository);
    let daemon = rig.daemon().await;
    let [source, sync] = ["gitrepositories", "kustomizations"].map(|plural| format!("{ROOT}/{plural}/{namespace}"));
    let is_active = |resource: &Value| resource["status"]["lifecycle"] == "Active";

    let (mark, started) = (rig.audit_mark(), Instant::now());
    rig.create(&source, "GitRepository", json!({"url": repository, "interval": "1h"})).await;
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": namespace}, "deletionPolicy": "Orphan"});
    rig.create(&sync, "Kustomization", spec).await;
    rig.until(&sync, Duration::from_millis(20), is_active).await;
    samples.first_sync.push(started.elapsed().as_secs_f64());
    samples.first_sync_requests.push(rig.requests_since(mark).await);

    let changed = objects.iter_mut().find(|object| object["kind"] == "ConfigMap").unwrap();
    changed["data"]["value"] = "new".into();
    workload::write(&repository, std::slice::from_ref(changed));
    rig.commit(&repository);
    let (path, is_new) = (workload::path(changed), |live: &Value| live["data"]["value"] == "new");
    let (mark, started) = (rig.audit_mark(), Instant::now());
    rig.patch(&source, json!({"metadata": {"annotations": {"moorline.dev/requested-at": "now"}}})).await;
    rig.until(&path, Duration::from_millis(2), is_new).await;
    samples.commit.push(started.elapsed().as_secs_f64());
    samples.commit_requests.push(rig.requests_since(mark).await);

    let started = Instant::now();
    rig.patch(&path, json!({"data": {"value": "by hand"}})).await;
    rig.until(&path, Duration::from_millis(2), is_new).await;
    samples.repair.push(started.elapsed().as_secs_f64());
    samples.peak_memory.push(daemon.peak_mebibytes());

    for path in [&sync, &source] {
        rig.send("DELETE", path, "application/json", &json!({})).await.unwrap();
        rig.until(path, Duration::from_millis(20), Value::is_null).await;
    }
}
