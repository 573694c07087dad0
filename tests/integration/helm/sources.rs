//! Charts from Gitea's chart repository and from a real OCI registry.

use super::*;
use crate::support::{
    registry::{PASSWORD, Registry},
    services::Gitea,
};

fn repository(name: &str, spec: Value) -> Value {
    object(
        "moorline.dev/v1",
        "HelmRepository",
        name,
        json!({"spec": with(json!({"interval": "1h", "retryInterval": "1h"}), spec)}),
    )
}

fn published(version: &str) -> Value {
    json!({"chart": {"spec": {"chart": "app", "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}})
}

/// Makes `chart` one that only depends on others.
fn umbrella(w: &World, dependencies: Value) {
    w.repo.remove("chart").write(
        "chart/Chart.yaml",
        json!({"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": dependencies}),
    );
}

#[test]
fn a_range_follows_a_chart_server_whose_credentials_also_serve_dependencies() {
    let w = World::new();
    let gitea = Gitea::start(w.directory.path());
    gitea.api("POST", "orgs", json!({"username": "shop", "visibility": "private"}));
    let url = format!("http://{}/api/packages/shop/helm", gitea.service.address);
    let publish = |version: &str| {
        let mut curl = command("curl");
        curl.args(["-sS", "--fail-with-body", "-X", "POST", "--user", &format!("team:{PASSWORD}"), "--upload-file"]);
        run(curl.arg(w.package(version)).arg(format!("{url}/api/charts"))).ok();
    };
    ["1.0.0", "1.2.0", "2.0.0", "1.9.0-rc.1"].into_iter().for_each(publish);
    w.create(repository("charts", json!({"url": url})));
    w.wait("helmrepo/charts", "AuthenticationFailed");
    w.create(secret("login", json!({"username": "team", "password": PASSWORD})));
    w.patch("helmrepo/charts", json!({"spec": {"secretRef": {"name": "login"}}}));
    w.create(release("app", published("1.x")));
    w.applied("hr/app", "1.2.0");
    w.create(release("next", with(published("*"), json!({"dependsOn": [{"name": "app"}]}))));
    w.applied("hr/next", "2.0.0");

    let runs = w.runs_of("helm");
    publish("1.10.0");
    w.reconcile("helmrepo/charts");
    w.applied("hr/app", "1.10.0");
    assert_eq!((w.value("app"), w.runs_of("helm")), ("1.10.0".into(), runs + 1));
    w.patch("hr/app", json!({"spec": published("3.x")}));
    assert_has(w.wait("hr/app", "RefNotFound").message(), r#"no version of app in the range "3.x""#);

    w.repo
        .write("local/Chart.yaml", json!({"apiVersion": "v2", "name": "local", "version": "0.1.0"}))
        .write("local/templates/a.yaml", config_map("local", "1"));
    umbrella(
        &w,
        json!([{"name": "app", "version": "^1", "repository": url}, {"name": "local", "version": "*", "repository": "file://../local"}]),
    );
    w.repo.write("chart/Chart.lock", json!({"dependencies": [{"name": "app", "version": "1.2.0", "repository": url}]}));
    let revision = w.push();
    w.create(release("all", json!({})));
    w.applied("hr/all", &revision);
    assert_eq!([w.value("all"), w.value("local")], ["1.2.0", "1"]);
}

#[test]
fn charts_come_from_a_registry_and_drift_is_repaired_while_it_is_down() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    ["1.0.0", "1.1.0+build.7", "2.0.0"].iter().for_each(|version| registry.push_chart(&w, &w.package(version)));
    w.create(repository("charts", with(registry.spec("charts"), json!({"type": "oci"}))));
    w.create(release("app", with(published("1.x"), json!({"chart": {"spec": {"interval": "1s"}}}))));
    w.create(release("exact", published("1.0.0")));
    let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"});
    let spec = with(registry.spec("charts/app"), json!({"ref": {"semver": "2.x"}, "layerSelector": layer}));
    w.create(object("moorline.dev/v1", "OCIRepository", "app", json!({"spec": spec})));
    w.create(release("whole", json!({"chart": null, "chartRef": {"kind": "OCIRepository", "name": "app"}})));
    for (name, version) in [("app", "1.1.0+build.7"), ("exact", "1.0.0"), ("whole", "2.0.0")] {
        w.wait_value(name, version);
    }
    registry.push_chart(&w, &w.package("1.2.0"));
    w.applied("hr/app", "1.2.0");
    umbrella(&w, json!([{"name": "app", "version": "~1.0", "repository": registry.spec("charts")["url"]}]));
    w.push();
    w.create(release("all", json!({})));
    w.wait_value("all", "1.0.0");

    drop(registry);
    w.restart_on_empty_disk();
    w.patch("cm/app", json!({"data": {"value": "drift"}}));
    w.wait_value("app", "1.2.0");
    assert_has(w.event("FetchFailed"), "could not pull oci://");
}
