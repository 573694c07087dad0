//! `wait`, `healthChecks` and `healthCheckExprs`.

use crate::support::{manifests::*, *};

#[test]
fn wait_holds_readiness_and_a_new_commit_supersedes_the_wait() {
    let w = World::new();
    w.repo.write("app/web.yaml", simulated(deployment("web", "v1"), "pending")).write("app/data.yaml", claim("data"));
    w.deploy("app", json!({"wait": true}));
    let waiting = w.until("ks/app", |ks| ks.message().contains("readyReplicas is 0 of 1"));
    assert_eq!((waiting.standing()[0], &waiting.ready()["status"]), ("Creating", &json!("Unknown")));
    w.repo.write("app/web.yaml", deployment("web", "v2"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.get("deploy/web")["status"]["updatedReplicas"], 1);
    assert_eq!(w.get("pvc/data")["status"]["phase"], "Bound");
}

#[test]
fn health_fails_at_the_timeout_and_recovers_by_watch() {
    let w = World::new();
    let pod = object("v1", "Pod", "p", json!({"spec": {"containers": containers("i")}}));
    w.until("serviceaccounts/default", Value::is_object);
    w.repo.write("app/p.yaml", annotated(pod, "simulator.moorline.dev/outcome", "pending"));
    let revision = w.deploy("app", json!({"wait": true, "timeout": "3s"}));
    let failed = w.wait("ks/app", "HealthCheckFailed");
    assert_has(failed.message(), &format!("after 3s, still waiting for Pod/{}/p", w.ns));
    assert!(failed.standing() == ["Error", "RetryInterval"] && failed["status"]["lastAppliedRevision"].is_null());
    let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    w.patch(&format!("{}/status", w.path("pods/p")), running);
    w.applied("ks/app", &revision);
}

#[test]
fn a_failed_job_fails_without_waiting_for_the_timeout() {
    let w = World::new();
    w.repo.write("app/job.yaml", simulated(job("migrate", "v1"), "failed"));
    w.deploy("app", json!({"wait": true, "timeout": "1h"}));
    assert_has(w.wait("ks/app", "HealthCheckFailed").message(), "backoff limit");
}

#[test]
fn a_health_check_may_name_an_object_that_someone_else_makes() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let revision = w.deploy("app", json!({"healthChecks": [{"kind": "Deployment", "name": "theirs"}]}));
    w.until("ks/app", |ks| ks.message().contains("theirs (it does not exist)"));
    w.create(deployment("theirs", "v1"));
    w.applied("ks/app", &revision);
}

#[test]
fn expressions_judge_a_custom_kind() {
    let w = World::new();
    let (group, version) = (format!("{}.example", w.ns), format!("{}.example/v1", w.ns));
    w.repo
        .write("app/crd.yaml", widget_crd(&group, &["v1"], &[]))
        .write("app/w.yaml", object(&version, "Widget", "w", json!({})));
    let rule = json!({"apiVersion": version, "kind": "Widget", "failed": "status.phase == 'Broken'", "current": "status.phase == 'Up'"});
    let revision = w.deploy("app", json!({"wait": true, "healthCheckExprs": [rule]}));
    w.until("ks/app", |ks| ks.message().contains("waiting for Widget"));
    let widget = format!("/apis/{version}/namespaces/{}/widgets/w", w.ns);
    w.patch(&widget, json!({"status": {"phase": "Broken"}}));
    w.wait("ks/app", "HealthCheckFailed");
    w.patch(&widget, json!({"status": {"phase": "Up"}}));
    w.applied("ks/app", &revision);
}

#[test]
fn waiting_holds_no_worker() {
    let w = World::new();
    w.repo.write("empty/README.md", "").write("app/a.yaml", config_map("a", "1"));
    w.push();
    let never = json!({"path": "empty", "healthChecks": [{"kind": "Deployment", "name": "never"}]});
    for index in 0..20 {
        w.create(kustomization(&format!("stuck-{index}"), never.clone()));
    }
    w.until("ks/stuck-19", |ks| ks.message().contains("waiting for"));
    w.synced("app", json!({}));
    assert_eq!(w.value("a"), "1");
}
