//! Fields that moorline has because Flux has them, and what happens to those that it lacks.

use std::sync::atomic::Ordering;

use super::*;
use crate::support::{charts::hook, git_servers::*, registry::Registry, stand_in::StandIn, workloads::web};

fn of_repo(name: &str, path: &str, spec: Value) -> Value {
    theirs(
        "Kustomization",
        name,
        with(json!({"sourceRef": {"kind": "GitRepository", "name": "repo"}, "path": path, "prune": true}), spec),
    )
}

#[test]
fn a_repository_includes_another_and_is_fetched_through_its_proxy() {
    let w = World::new();
    let remote = HttpGit::start(w.directory.path(), true, &[]);
    let (address, connections) = proxy();
    Repo::init(w.file("outer")).write("app/own.yaml", config_map("own", "1")).commit();
    w.repo.write("shared/a.yaml", config_map("a", "1")).write("other.yaml", config_map("other", "1"));
    w.push();
    w.create(secret("proxy", json!({"address": address})));
    w.create(secret("trust", json!({"ca.crt": remote.authority})));
    let include = json!([{"repository": {"name": "repo"}, "fromPath": "./shared", "toPath": "app/shared"}]);
    let spec = json!({"include": include, "proxySecretRef": {"name": "proxy"}, "secretRef": {"name": "trust"}});
    w.create(git_repository("outer", &format!("{}/outer", remote.base), spec));
    w.create(kustomization("app", json!({"sourceRef": {"name": "outer"}})));
    w.wait("ks/app", "Succeeded");
    assert_eq!([w.value("own"), w.value("a"), w.value("other")], ["1", "1", ""]);
    assert!(connections.load(Ordering::SeqCst) > 0);

    w.repo.write("shared/a.yaml", config_map("a", "2"));
    w.push();
    w.wait_value("a", "2");
}

#[test]
fn an_artifact_is_pulled_through_its_proxy() {
    let w = reading_flux();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    registry.push_directory("team/app:latest", &w.repo.write("bundle/a.yaml", config_map("a", "1")).0.join("bundle"));
    let (address, tunnels) = proxy();
    let spec = with(registry.spec("team/app"), json!({"proxySecretRef": {"name": "proxy"}, "retryInterval": null}));
    w.repo.write("top/source.yaml", theirs("OCIRepository", "app", spec));
    w.repo.write("top/app.yaml", of_repo("app", ".", json!({"sourceRef": {"kind": "OCIRepository", "name": "app"}})));
    w.deploy("top", json!({}));
    // Without the Secret it does not go round the proxy.
    assert_has(w.wait("ocirepo/app", "AuthenticationFailed").message(), "proxy");
    w.create(secret("proxy", json!({"address": address})));
    w.wait_value("a", "1");
    assert!(tunnels.load(Ordering::SeqCst) > 0);
}

#[test]
fn an_alert_is_sent_through_its_provider_s_proxy() {
    let w = reading_flux();
    let (service, (address, tunnels)) = (StandIn::start_with_tls(&w.file("outside")), proxy());
    w.create(secret("proxy", json!({"address": address})));
    w.create(secret("hook", json!({"address": format!("{}/hook", service.url), "ca.crt": service.authority})));
    let provider = json!({"type": "generic", "secretRef": {"name": "hook"}, "proxySecretRef": {"name": "proxy"}});
    let alert = json!({"providerRef": {"name": "p"}, "eventSources": [{"kind": "Kustomization", "name": "shop"}]});
    w.repo.write("top/provider.yaml", theirs("Provider", "p", provider));
    w.repo.write("top/alert.yaml", theirs("Alert", "a", alert));
    w.repo.write("top/shop.yaml", of_repo("shop", "missing", json!({})));
    w.synced("top", json!({}));
    service.wait("/hook", "shop");
    assert!(tunnels.load(Ordering::SeqCst) > 0);
}

#[test]
fn a_hybernate_workload_without_an_expire_action_is_destroyed_only_once_approved() {
    let w = reading_flux();
    w.create(web("app:1", 2));
    w.until("deploy/web", |web| web["status"]["readyReplicas"] == 2);
    w.report_usage(2, "0", "0");
    let idle = json!({"action": "pause", "gracePeriod": "0s"});
    let target = json!({"kind": "Deployment", "name": "web"});
    let spec = json!({"target": target, "idlePolicy": idle, "pause": {"expireAfter": "1s"}});
    w.repo.write("top/web.yaml", theirs("ManagedWorkload", "web", spec));
    w.deploy("top", json!({}));
    assert_eq!(w.wait("mw/web", "AwaitingApproval")["status"]["plan"]["summary"], "1 to delete");
    assert_eq!((w.reconcile("mw/web").reason(), w.replicas()), ("AwaitingApproval", json!(0)));
    w.approve("mw/web");
    w.phase("Destroyed");
    assert!(!w.exists("deploy/web"));
}

#[test]
fn a_dependency_is_ready_when_its_expression_says_so() {
    let w = World::new();
    w.repo.write("db/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("db", json!({}));
    let expression = "dep.metadata.labels.stage == 'open' && dep.status.observedGeneration == dep.metadata.generation";
    w.deploy("app", json!({"dependsOn": [{"name": "db", "readyExpr": expression}]}));
    assert_has(w.wait("ks/app", "DependencyNotReady").message(), "readyExpr");
    w.patch("ks/db", json!({"metadata": {"labels": {"stage": "open"}}}));
    w.wait_value("b", "1");
}

#[test]
fn tests_are_filtered_or_may_fail_and_another_s_object_is_not_taken() {
    let w = World::new();
    let test = |name, outcome| hook(simulated(job(name, "app"), outcome), "test", 0, "");
    w.chart("1.0.0").template("a", test("failing", "failed")).template("b", test("left-out", "failed"));
    w.create(config_map("app", "by hand"));
    let tests = json!({"enable": true, "ignoreFailures": true, "filters": [{"name": "left-out", "exclude": true}]});
    w.release(json!({"test": tests, "install": {"disableTakeOwnership": true}}));
    assert_has(w.wait("hr/app", "PlanFailed").message(), "disableTakeOwnership");

    w.delete("cm/app");
    w.reconcile("hr/app");
    w.wait("hr/app", "Succeeded");
    assert_has(w.event("TestFailed"), "failing");
    assert!(!w.exists("job/left-out"));
}

#[test]
fn an_alert_goes_by_labels_with_its_headers_and_outlasts_a_field_that_is_not_carried() {
    let w = World::without_daemon();
    let service = StandIn::start();
    w.start(&["--flux"]);
    w.add_source();
    w.create(secret("hook", json!({"address": format!("{}/hook", service.url), "headers": "X-Team: shop", "username": "u", "password": "p"})));
    let sources = json!([{"kind": "Kustomization", "name": "*", "matchLabels": {"team": "shop"}}]);
    let alert = theirs("Alert", "a", json!({"providerRef": {"name": "p"}, "eventSources": sources}));
    w.repo
        .write("top/provider.yaml", theirs("Provider", "p", json!({"type": "generic", "secretRef": {"name": "hook"}})));
    w.repo.write("top/alert.yaml", &alert);
    w.synced("top", json!({}));
    let uid = w.wait("Notifier/a", "Succeeded").uid();

    w.repo.write("top/alert.yaml", with(alert, json!({"spec": {"inclusionList": ["x"]}})));
    w.repo.write(
        "top/shop.yaml",
        with(of_repo("shop", "missing", json!({})), json!({"metadata": {"labels": {"team": "shop"}}})),
    );
    w.repo.write("top/other.yaml", of_repo("other", "missing", json!({})));
    let top = w.applied("ks/top", &w.push());
    assert_has(top["status"]["notCarried"][0].as_str().unwrap(), "spec.inclusionList");
    w.wait("ks/other", "BuildFailed");
    let received = service.wait("/hook", "shop");
    assert_eq!(
        (&*received.headers["x-team"], &*received.headers["authorization"], w.get("Notifier/a").uid()),
        ("shop", "Basic dTpw", uid)
    );
    assert!(service.received().iter().all(|one| !one.text.contains("other")));
}

#[test]
fn bounds_on_tenants_that_only_git_has_stop_the_build() {
    let w = World::without_daemon();
    w.start(&["--flux"]);
    w.add_source();
    let instance = json!({"spec": {"cluster": {"multitenant": true}}});
    w.repo.write("top/flux.yaml", object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", instance));
    w.repo.write("top/tenant.yaml", of_repo("tenant", "top", json!({})));
    w.deploy("top", json!({}));
    assert_has(w.wait("ks/top", "BuildFailed").message(), "give moorline --default-service-account=default");
    assert!(!w.exists("ks/tenant"));
}

fn cluster(version: &str) -> (tempfile::TempDir, Repo) {
    let (directory, repo) = Repo::scratch();
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/version": version}}});
    repo.write("cluster/flux.yaml", placed(with(deployment("kustomize-controller", "flux"), labels), FLUX));
    repo.write("cluster/sync.yaml", applying(FLUX, "./cluster", json!({})));
    (directory, repo)
}

#[test]
fn check_passes_what_that_version_of_flux_passes() {
    for (version, passes) in [("v2.8.8", true), ("v2.9.0", false)] {
        let (_directory, repo) = cluster(version);
        repo.write("cluster/apps.yaml", applying("apps", "./apps", json!({"postBuild": {"substitute": {"a": "1"}}})));
        repo.write("apps/kustomization.yaml", "resources:\n- map.yaml\n# - retired\n")
            .write("apps/map.yaml", config_map("a", "${unset}"));
        repo.write("apps/retired/kustomization.yaml", "resources: [app.yaml]");
        repo.write("apps/retired/app.yaml", applying("retired", "./gone", json!({"dependsOn": [{"name": "gone"}]})));
        repo.write("apps/unused-patch.yaml", theirs("HelmRelease", "a", json!({"upgrade": {"preserveValues": true}})));
        let checked = repo.moorline("check --flux");
        assert_eq!(checked.code == Some(0), passes, "{checked:?}");
        assert_has(&checked.stderr, "apps/map.yaml:1: ");
    }
}

#[test]
fn check_refuses_a_source_across_namespaces_as_the_daemon_does() {
    let (_directory, repo) = Repo::scratch();
    repo.write("top/source.yaml", placed(git_repository("repo", "https://git.example/other", json!({})), "one"));
    repo.write("top/app.yaml", placed(kustomization("app", json!({"sourceRef": {"namespace": "one"}})), "two"))
        .write("app/a.yaml", config_map("a", "1"));
    assert_has(repo.moorline("check").error(), "needs spec.accessFrom");
    repo.moorline("check --allow-cross-namespace-refs").ok();
}

#[test]
fn migrate_waits_for_the_hand_over_and_refuses_to_bring_back_what_a_patch_deletes() {
    let (_directory, repo) = cluster("v2.9.0");
    repo.write("cluster/apps.yaml", applying("apps", "./apps", json!({})));
    let chart = json!({"chart": {"spec": {"chart": "a", "sourceRef": {"kind": "HelmRepository", "name": "a"}}}});
    repo.write("apps/release.yaml", theirs("HelmRelease", "a", chart)).write("apps/map.yaml", config_map("a", "1"));
    let target = json!({"group": ".*fluxcd.io", "version": "v2|v2beta2", "kind": "HelmRelease"});
    let patch =
        json!({"target": target, "patch": "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"});
    repo.write("apps/kustomization.yaml", json!({"resources": ["release.yaml", "map.yaml"], "patches": [patch]}));
    assert_has(repo.moorline("migrate .").error(), "--handed-over");
    let refused = repo.moorline("migrate . --handed-over");
    assert_eq!(refused.code, Some(1));
    assert_has(refused.stdout, "it is left out now, and would be applied");
}
