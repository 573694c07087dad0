//! fluxcd/flux2-kustomize-helm-example, from the directory that `MOORLINE_CORPUS` names. Its three charts are stand-ins.

use std::{
    fs,
    io::{BufReader, Write},
    path::{Path, PathBuf},
};

use super::*;
use crate::support::{http, registry::Registry};

/// A chart with a Deployment and these kinds.
fn package(w: &World, name: &str, version: &str, kinds: &[(&str, &str, &str)]) -> PathBuf {
    let chart = Repo::init(w.file(&format!("chart-{name}")));
    chart.write("Chart.yaml", json!({"apiVersion": "v2", "name": name, "version": version}));
    chart.write("templates/main.yaml", deployment(name, "app:1"));
    for (group, kind, scope) in kinds {
        let plural = format!("{}es", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
        let crd = object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            &format!("{plural}.{group}"),
            json!({"spec": spec}),
        );
        chart.write(
            &format!("crds/{plural}.yaml"),
            annotated(crd, "api-approved.kubernetes.io", "unapproved, test only"),
        );
    }
    w.helm(&format!("package {} --destination {}", chart.url(), w.file("charts").display())).ok();
    w.file(&format!("charts/{name}-{version}.tgz"))
}

fn serve_files(directory: PathBuf) -> String {
    let port = http::listen(move |stream| {
        let mut stream = BufReader::new(stream);
        let content = fs::read(directory.join(http::read_head(&mut stream)?.0[1].trim_start_matches('/')))?;
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", content.len())?;
        stream.get_mut().write_all(&content)
    });
    format!("http://127.0.0.1:{port}")
}

#[test]
fn it_carries_over_whole_and_its_staging_cluster_converges_before_and_after_it_is_rewritten() {
    let Some(corpus) = std::env::var_os("MOORLINE_CORPUS") else { return skip("MOORLINE_CORPUS is not set") };
    let w = World::pristine();
    let Some(registry) = Registry::open_to_all(&w) else { return missing("docker-registry") };
    w.repo.copy_in(&Path::new(&corpus).join("flux-example"));
    let report: Value = serde_json::from_str(&w.repo.moorline("migrate . --dry-run -o json").ok()).unwrap();
    assert_eq!([&report["carried"], &report["notCarried"]], [&json!(14), &json!([])]);
    w.repo.moorline("check --flux").ok();

    let gateways = [
        ("gateway.networking.k8s.io", "Gateway", "Namespaced"),
        ("gateway.networking.k8s.io", "GatewayClass", "Cluster"),
    ];
    registry.push_chart(&w, &package(&w, "cert-manager", "1.20.0", &[("cert-manager.io", "ClusterIssuer", "Cluster")]));
    registry.push_chart(&w, &package(&w, "gateway-helm", "1.8.0", &gateways));
    package(&w, "podinfo", "6.0.0", &[]);
    w.helm(&format!("repo index {}", w.file("charts").display())).ok();
    let charts = registry.spec("charts")["url"].as_str().unwrap().to_owned();
    for (file, old, new) in [
        ("infrastructure/controllers/cert-manager.yaml", "oci://quay.io/jetstack/charts", &charts),
        ("infrastructure/controllers/envoy-gateway.yaml", "oci://docker.io/envoyproxy", &charts),
        ("apps/base/podinfo/repository.yaml", "https://stefanprodan.github.io/podinfo", &serve_files(w.file("charts"))),
    ] {
        let text = fs::read_to_string(w.repo.0.join(file)).unwrap();
        assert_has(&text, old);
        w.repo.write(file, text.replace(old, new));
    }
    w.repo.commit();

    let once = |flux: &str| {
        let mut daemon = w.command(MOORLINE);
        daemon.args(["run", "--once", flux, "--repo", w.repo.url(), "--path", "clusters/staging"]);
        run(daemon.env("SSL_CERT_FILE", w.file("tls.crt"))).ok();
    };
    once("--flux");
    assert_eq!(w.get("hr/podinfo/podinfo")["spec"]["values"]["httpRoute"]["hostnames"], json!(["podinfo.staging"]));
    assert_eq!(w.get("deploy/podinfo/podinfo")["status"]["readyReplicas"], 1);
    assert_has(
        w.get("/apis/cert-manager.io/v1/clusterissueres/letsencrypt")["spec"]["acme"]["server"].to_string(),
        "staging",
    );

    w.repo.moorline("migrate . --handed-over").ok();
    w.repo.moorline("check").ok();
    w.repo.commit();
    let requests = w.requests_during(|| once("--flux=false"));
    let applied = requests.iter().filter(|request| request.writes() && request.uri.contains("force=true"));
    assert_eq!(Vec::from_iter(applied.map(|request| &request.uri)), [""; 0]);
}
