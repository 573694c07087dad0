//! Changes to the cluster that Git did not make.

use crate::support::{manifests::*, *};

fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn edits_and_deletions_are_repaired_by_watch() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "git"));
    w.synced("app", json!({}));
    for edit in [json!({"data": {"value": "hand"}}), json!({"data": {"value": "again"}, "metadata": {"labels": null}})]
    {
        w.patch("cm/a", edit);
        w.wait_value("a", "git");
    }
    w.delete("cm/a");
    w.wait_value("a", "git");
    let event = w.event("DriftCorrected");
    assert_has(&event, "(data.value)");
    assert_has(&event, "moorline.dev/reconcile=disabled");
}

#[test]
fn what_kubectl_adds_is_undone_but_a_restart_and_other_controllers_are_left_alone() {
    let w = World::new();
    w.repo.write("app/web.yaml", deployment("web", "v1"));
    w.synced("app", json!({}));
    w.kubectl("rollout restart deploy/web").ok();
    w.patch("deploy/web", json!({"metadata": {"labels": {"injected": "yes"}}}));
    let mut edit = w.command("kubectl");
    edit.env("KUBE_EDITOR", r"sed -i '/^ *name: app$/a\        env: [{name: DEBUG, value: x}]'");
    assert_has(run(edit.args(["edit", "deploy/web", "-n", &w.ns])).ok(), "edited");
    assert_has(w.event("DriftCorrected"), "env[DEBUG]");

    w.reconcile("ks/app");
    let live = w.get("deploy/web");
    assert!(container(&live)["env"].is_null(), "{live}");
    assert!(live["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
    assert_eq!(live["metadata"]["labels"]["injected"], "yes");
}

#[test]
fn an_edit_that_makes_gits_version_invalid_is_still_undone() {
    let w = World::new();
    let app = json!([{"name": "app", "image": "i", "env": [{"name": "A", "value": "git"}]}]);
    w.repo.write(
        "app/web.yaml",
        with(deployment("web", ""), json!({"spec": {"template": {"spec": {"containers": app}}}})),
    );
    w.synced("app", json!({}));
    let from_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/env/0", "value": from_field}]);
    w.kubectl(&format!("patch deploy web --type=json -p {patch}")).ok();
    w.until("deploy/web", |live| container(live)["env"] == json!([{"name": "A", "value": "git"}]));
}

#[test]
fn an_autoscaler_is_not_fought_and_dropping_replicas_keeps_the_count() {
    let w = World::new();
    let scaled = |name| with(deployment(name, "v1"), json!({"spec": {"replicas": 2}}));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"scaleTargetRef": target, "minReplicas": 5, "maxReplicas": 9}});
    w.repo.write("app/web.yaml", scaled("web")).write("app/plain.yaml", scaled("plain"));
    w.synced("app", json!({}));
    w.repo.write("app/hpa.yaml", object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec));
    w.applied("ks/app", &w.push());
    let by_autoscaler = w.until("deploy/web", |live| live["spec"]["replicas"] == 5);
    w.reconcile("ks/app");
    assert_eq!(w.get("deploy/web")["metadata"]["generation"], by_autoscaler["metadata"]["generation"]);

    w.kubectl("scale deploy/plain --replicas=7").ok();
    w.until("deploy/plain", |live| live["spec"]["replicas"] == 2);

    w.repo.write("app/web.yaml", deployment("web", "v2")).write("app/plain.yaml", deployment("plain", "v2"));
    w.applied("ks/app", &w.push());
    assert_eq!(["web", "plain"].map(|name| w.get(&format!("deploy/{name}"))["spec"]["replicas"].clone()), [5, 2]);

    w.repo.write("app/web.yaml", scaled("web")).remove("app/hpa.yaml");
    w.push();
    w.until("deploy/web", |live| live["spec"]["replicas"] == 2);
}

#[test]
fn another_scaler_s_count_stands_until_git_changes_its_own() {
    let w = World::new();
    let scaled = |count: u8| with(deployment("web", "v1"), json!({"spec": {"replicas": count}}));
    w.repo.write("app/web.yaml", scaled(2));
    w.synced("app", json!({}));
    let scale = |count: u8| {
        w.patch(&format!("{}/scale", w.path("deploy/web")), json!({"spec": {"replicas": count}}));
        w.reconcile("ks/app");
        w.get("deploy/web")["spec"]["replicas"].take()
    };
    assert_eq!(scale(1), 1);
    w.repo.write("app/web.yaml", scaled(3));
    w.applied("ks/app", &w.push());
    assert_eq!(w.get("deploy/web")["spec"]["replicas"], 3);

    // Who scaled to zero is not on record. It is drift, unless an operator's autoscaler may have done it.
    assert_eq!(scale(0), 3);
    let owner =
        json!({"apiVersion": "moorline.dev/v1", "kind": "Kustomization", "name": "app", "uid": w.get("ks/app").uid()});
    let spec =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 9});
    let owned = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        json!({"metadata": {"ownerReferences": [owner]}, "spec": spec}),
    );
    w.api.send("POST", &format!("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers", w.ns), &owned).unwrap();
    assert_eq!(scale(0), 0);
}

#[test]
fn a_burst_of_status_updates_fails_no_plan() {
    let w = World::new();
    w.repo.write("app/job.yaml", with(job("busy", "v1"), json!({"spec": {"suspend": true}})));
    w.synced("app", json!({}));
    w.repo.write("app/job.yaml", annotated(with(job("busy", "v1"), json!({"spec": {"suspend": true}})), "new", "yes"));
    let (api, status) = (w.api.clone(), format!("{}/status", w.path("jobs/busy")));
    let revision = std::thread::scope(|scope| {
        scope.spawn(|| {
            let start = std::time::Instant::now();
            for count in (0..).take_while(|_| start.elapsed().as_secs() < 3) {
                let condition = json!({"type": "Busy", "status": "True", "message": count.to_string()});
                api.send("PATCH", &status, &json!({"status": {"conditions": [condition]}})).unwrap();
            }
        });
        w.push()
    });
    w.applied("ks/app", &revision);
    assert!(!w.log().contains("Failed"), "{}", w.log());
}

#[test]
fn warn_reports_and_disabled_does_not_look_but_both_apply_commits() {
    for (mode, reason) in [("warn", "DriftDetected"), ("disabled", "Succeeded")] {
        let w = World::new();
        w.repo.write("app/a.yaml", config_map("a", "git")).write("app/b.yaml", config_map("b", "1"));
        w.synced("app", json!({"driftDetection": {"mode": mode}}));
        w.patch("cm/a", json!({"data": {"value": "hand"}}));
        w.repo.write("app/b.yaml", config_map("b", "2"));
        let resource = w.attempted("ks/app", &w.push(), reason);
        w.wait_value("b", "2");
        assert_eq!((w.value("a"), resource.pending()), ("hand".into(), String::new()));
        assert_eq!(w.moorline("diff ks/app").ok().contains(r#""hand" -> "git""#), mode == "warn");

        w.patch("ks/app", json!({"spec": {"driftDetection": {"mode": "enabled"}}}));
        w.wait_value("a", "git");
    }
}

#[test]
fn a_hotfix_survives_while_it_is_annotated() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.kubectl("annotate cm a moorline.dev/reconcile=disabled").ok();
    w.patch("cm/a", json!({"data": {"value": "hotfix"}}));
    w.repo.write("app/a.yaml", config_map("a", "2"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.value("a"), "hotfix");
    w.kubectl("annotate cm a moorline.dev/reconcile-").ok();
    w.wait_value("a", "2");
}

#[test]
fn ignored_fields_are_set_once_and_then_left_alone() {
    let w = World::new();
    let three = |name, other| with(config_map(name, "git"), json!({"data": {"other": other}}));
    w.repo.write("app/a.yaml", three("a", "1")).write("app/b.yaml", three("b", "1"));
    w.synced("app", json!({"ignore": [{"paths": ["/data/value", "/data/added"], "target": {"name": "a"}}]}));
    assert_eq!(w.value("a"), "git");
    for name in ["a", "b"] {
        w.kubectl(&format!(r#"patch cm {name} -p {{"data":{{"value":"hand","added":"x"}}}}"#)).ok();
    }
    w.wait_value("b", "git");
    w.repo.write("app/a.yaml", three("a", "2"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.get("cm/a")["data"], json!({"value": "hand", "added": "x", "other": "2"}));

    w.patch("ks/app", json!({"spec": {"ignore": null}}));
    w.wait_value("a", "git");
}

#[test]
fn drift_while_the_daemon_was_down_is_found_at_its_start() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "git")).write("app/b.yaml", config_map("b", "git"));
    w.synced("app", json!({}));
    w.take_daemon();
    w.patch("cm/a", json!({"data": {"value": "hand"}}));
    w.delete("cm/b");
    w.start(&[]);
    w.wait_value("a", "git");
    w.wait_value("b", "git");
}

#[test]
fn a_job_that_expires_is_not_run_again() {
    let w = World::new();
    w.repo.write("app/job.yaml", with(job("once", "v1"), json!({"spec": {"ttlSecondsAfterFinished": 0}})));
    w.synced("app", json!({"wait": true}));
    w.wait_gone("jobs/once");
    assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
    assert!(!w.exists("jobs/once") && !w.log().contains("DriftCorrected"));
}
