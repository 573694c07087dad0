//! Installs and upgrades real charts. `MOORLINE_CHARTS` names a directory of them, each with its dependencies.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use futures::StreamExt;
use serde_json::{Value, json};

use super::{
    cases::{IN_FLIGHT, warm_plane},
    report::Samples,
    rig::{MOORLINE, run},
    tool::{Site, Tool, is_ready, source},
};

const NEXT: &str = "999.0.0";

pub async fn compare(directory: &Path, samples: &mut Samples) {
    let entries = fs::read_dir(directory).unwrap();
    let names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    samples.add("real floor", floor(directory, &names).await);
    for tool in Tool::all() {
        let site = Site::start(&tool).await;
        run(site.rig.command("cp").arg("-R").arg(directory).arg(&site.repository));
        let spec = |name: &str| {
            // No kubelet runs anything.
            let (action, chart) =
                (json!({"disableWait": true, "disableHooks": true}), json!({"chart": name, "sourceRef": source()}));
            json!({"chart": {"spec": chart}, "releaseName": name, "targetNamespace": "apps", "install": action, "upgrade": action})
        };
        samples.add(tool.figure("real install"), site.sync("HelmRelease", &names, spec).await);
        site.rig.requests_since(site.rig.audit_mark()).await;

        for file in names.iter().map(|name| site.repository.join(name).join("Chart.yaml")) {
            let text = fs::read_to_string(&file).unwrap();
            let others = text.lines().filter(|line| !line.starts_with("version:")).collect::<Vec<_>>().join("\n");
            fs::write(file, format!("{others}\nversion: {NEXT}\n")).unwrap();
        }
        site.rig.commit(&site.repository);
        let is_upgraded = |release: &Value| {
            let status = &release["status"];
            is_ready(release) && (status["chart"]["version"] == NEXT || status["history"][0]["chartVersion"] == NEXT)
        };
        let (done, started) = (site.watch_all("HelmRelease", &names, is_upgraded).await, Instant::now());
        tokio::join!(site.push(), done);
        samples.add(tool.figure("real upgrade"), started.elapsed().as_secs_f64());
        tokio::time::sleep(Duration::from_secs(20)).await;
        samples.add(tool.figure("real peak"), site.footprint.peak());
        samples.add(tool.figure("real settled"), site.footprint.now());
    }
}

/// The time that a bare client takes to apply what the charts render, until their CRDs are established.
async fn floor(directory: &Path, names: &[String]) -> f64 {
    let (rig, mut writes, mut lists) = (warm_plane().await, Vec::new(), HashMap::new());
    rig.create_namespace("apps").await;
    let rendered = rig.directory().join("rendered");
    for name in names {
        let mut helm = rig.command("helm");
        helm.args(["template", "--include-crds", "--no-hooks", "--namespace=apps", "--output-dir"]).arg(&rendered);
        run(helm.arg(name).arg(directory.join(name)));
    }
    let listed = rig.command(MOORLINE).args(["render", "-o", "json"]).arg(rendered).output().unwrap();
    let mut listed: Value = serde_json::from_slice(&listed.stdout).unwrap();
    for object in serde_json::from_value::<Vec<Value>>(listed["items"].take()).unwrap() {
        let version = object["apiVersion"].as_str().unwrap();
        let base = format!("/{}/{version}", if version == "v1" { "api" } else { "apis" });
        if !lists.contains_key(&base) {
            lists.insert(base.clone(), rig.get(&base).await);
        }
        let mut kinds = lists[&base]["resources"].as_array().unwrap().iter();
        let kind = kinds.find(|kind| kind["kind"] == object["kind"]).unwrap();
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("apps");
        let place = if kind["namespaced"] == true { format!("/namespaces/{namespace}") } else { String::new() };
        let [plural, name] = [&kind["name"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
        writes.push((format!("{base}{place}/{plural}/{name}?fieldManager=floor&force=true"), object));
    }
    let started = Instant::now();
    let applies = futures::stream::iter(&writes).for_each_concurrent(IN_FLIGHT, async |(uri, object)| {
        rig.send("PATCH", uri, "application/apply-patch+yaml", object).await.unwrap();
    });
    applies.await;
    for (uri, _) in writes.iter().filter(|(_, object)| object["kind"] == "CustomResourceDefinition") {
        let is_established = |crd: &Value| crd["status"]["conditions"].to_string().contains("InitialNamesAccepted");
        rig.until(uri.split('?').next().unwrap(), Duration::from_millis(250), is_established).await;
    }
    started.elapsed().as_secs_f64()
}
