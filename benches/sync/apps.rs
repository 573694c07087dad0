//! Many small apps on one source. Each has four objects.

use std::{fs, time::Duration};

use serde_json::{Value, json};

use super::{
    report::{Samples, median},
    rig::run,
    tool::{HOME, Site, Tool, source},
    workload,
};

const REPEATS: usize = 3;

fn names(count: usize) -> Vec<String> {
    (0..count).map(|app| format!("app-{app}")).collect()
}

fn kustomization(name: &str) -> Value {
    json!({"sourceRef": source(), "path": name, "prune": true})
}

/// Returns the objects.
fn write(site: &Site, count: usize) -> Vec<Value> {
    let objects = workload::objects("apps", 4 * count);
    workload::write(&site.repository, &objects);
    objects
}

async fn first_sync(site: &Site, case: &str, kind: &str, count: usize, spec: fn(&str) -> Value, samples: &mut Samples) {
    let (mark, figure) = (site.rig.audit_mark(), |what: &str| site.tool.figure(&format!("{case} {what}")));
    samples.add(figure("sync"), site.sync(kind, &names(count), spec).await);
    samples.add(figure("requests"), site.rig.requests_since(mark).await.len() as f64 / count as f64);
    samples.add(figure("memory"), site.footprint.peak());
}

pub async fn compare(samples: &mut Samples) {
    for tool in Tool::all() {
        let site = Site::start(&tool).await;
        let objects = write(&site, 200);
        first_sync(&site, "plain", "Kustomization", 200, kustomization, samples).await;
        samples.add(tool.figure("plain commit"), site.change(&objects[100 * 4 + 1]).await);
        drop(site);

        let site = Site::start(&tool).await;
        write(&site, 200);
        names(200).iter().for_each(|name| workload::kustomize(&site.repository.join(name)));
        let before = site.processes[0].cpu_seconds();
        first_sync(&site, "kustomize", "Kustomization", 200, kustomization, samples).await;
        if tool == Tool::Moorline {
            samples.add("kustomize cpu", site.processes[0].cpu_seconds() - before);
            restart(site, samples).await;
        } else {
            drop(site);
        }

        let site = Site::start(&tool).await;
        workload::write_chart(&site.repository.join("chart"));
        let release = |name: &str| {
            let chart = json!({"spec": {"chart": "chart", "sourceRef": source()}});
            json!({"chart": chart, "releaseName": name, "targetNamespace": "apps", "install": {"disableWait": true}})
        };
        first_sync(&site, "chart", "HelmRelease", 100, release, samples).await;
    }
}

async fn restart(mut site: Site, samples: &mut Samples) {
    site.processes.clear();
    fs::remove_dir_all(site.rig.directory().join("data")).unwrap();
    let mark = site.rig.audit_mark();
    let daemon = site.rig.daemon().await;
    // Each reads its inventory.
    while site.rig.requests_since(mark).await.len() < 200 {}
    tokio::time::sleep(Duration::from_secs(2)).await;
    samples.add("kustomize restart cpu", daemon.cpu_seconds());
}

/// A commit to one of 100 apps that use `wait` and a Secret.
pub async fn waiting(samples: &mut Samples) {
    let site = Site::start(&Tool::Moorline).await;
    // Without a kube-controller-manager a Deployment is never healthy.
    let objects = Vec::from_iter(workload::objects("apps", 400).into_iter().filter(|it| it["kind"] != "Deployment"));
    workload::write(&site.repository, &objects);
    let secret = json!({"metadata": {"name": "settings"}, "stringData": {"word": "one"}});
    site.rig.send("POST", &format!("/api/v1/namespaces/{HOME}/secrets"), "application/json", &secret).await.unwrap();
    let spec = |name: &str| {
        let variables = json!({"substituteFrom": [{"kind": "Secret", "name": "settings"}]});
        json!({"sourceRef": source(), "path": name, "wait": true, "postBuild": variables})
    };
    site.sync("Kustomization", &names(100), spec).await;
    site.rig.requests_since(site.rig.audit_mark()).await;
    let mark = site.rig.audit_mark();
    site.change(&objects[50 * 3 + 1]).await;
    let requests = site.rig.requests_since(mark).await;
    let is_of_another = |uri: &str| uri.contains("/kustomizations/") && !uri.contains("/app-50/");
    let ahead = requests.iter().take_while(|one| !(one.writes() && one.uri.contains("/configmaps/")));
    let notes = requests.iter().filter(|one| is_of_another(&one.uri)).count();
    samples.add("waiting writes", notes as f64);
    samples.add("waiting writes ahead", ahead.filter(|one| is_of_another(&one.uri)).count() as f64);
    samples.add("waiting requests", (requests.len() - notes) as f64);
}

pub async fn huge(samples: &mut Samples) {
    for (case, count) in [("hundred", 100), ("huge", 10_000)] {
        let site = Site::start(&Tool::Moorline).await;
        let objects = write(&site, count);
        first_sync(&site, case, "Kustomization", count, kustomization, samples).await;
        let mut times = Vec::new();
        for _ in 0..REPEATS {
            times.push(site.change(&objects[rand::random_range(0..count) * 4 + 1]).await);
            tokio::time::sleep(Duration::from_secs(2)).await;
            site.rig.requests_since(site.rig.audit_mark()).await;
        }
        tokio::time::sleep(Duration::from_secs(6)).await;
        samples.add(format!("{case} commit"), median(&times));
        samples.add(format!("{case} peak"), site.footprint.peak());
        samples.add(format!("{case} settled"), site.footprint.now());
    }
}

/// A commit to a repository of 50,000 files of 2 kB, which has one app.
pub async fn large_tree(samples: &mut Samples) {
    let site = Site::start(&Tool::Moorline).await;
    let objects = write(&site, 1);
    for index in 0..50_000 {
        let directory = site.repository.join(format!("other/{}", index / 100));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("{index}.txt")), format!("{index:>19}\n").repeat(100)).unwrap();
    }
    site.sync("Kustomization", &names(1), kustomization).await;
    let (data, mark) = (site.rig.directory().join("data"), site.rig.directory().join("mark"));
    let (mut times, mut sizes) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        site.rig.requests_since(site.rig.audit_mark()).await;
        run(site.rig.command("touch").arg(&mark));
        times.push(site.change(&objects[1]).await);
        let mut find = site.rig.command("find");
        let written =
            find.arg(&data).args(["-type", "f", "-newer"]).arg(&mark).args(["-printf", "%s\n"]).output().unwrap();
        sizes.push(
            String::from_utf8_lossy(&written.stdout).lines().map(|size| size.parse::<f64>().unwrap()).sum::<f64>(),
        );
    }
    samples.add("tree commit", median(&times));
    samples.add("tree written", median(&sizes) / 1000.0);
}
