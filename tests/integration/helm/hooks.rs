//! Hooks: listed, gated, in order, and once.

use super::*;

#[test]
fn hooks_run_in_order_once_for_each_event_and_never_for_drift() {
    let w = World::new();
    w.chart("1.0.0").template("a", hook(job("migrate", "app"), "pre-install,pre-upgrade", 5, ""));
    w.template("b", hook(object("v1", "ServiceAccount", "runner", json!({})), "pre-install", -1, "hook-succeeded"));
    w.template("c", hook(job("announce", "app"), "post-install", 0, "hook-succeeded"));
    w.template("d", hook(job("backup", "app"), "pre-delete", 0, ""))
        .template("e", hook(job("sweep", "app"), "post-delete", 0, ""));
    let install = writes(&w, || drop(w.released(json!({}))));
    assert_eq!(
        install,
        ["patch runner", "patch migrate", "delete runner", "patch app", "patch announce", "delete announce"]
    );

    let repair = writes(&w, || {
        w.patch("cm/app", json!({"data": {"value": "drift"}}));
        w.wait_value("app", "1.0.0");
        w.restart_on_empty_disk();
        w.reconcile("hr/app");
    });
    assert_eq!(repair, ["patch app"]);
    let upgrade = writes(&w, || {
        w.set_value("2");
        w.wait("hr/app", "Succeeded");
    });
    assert_eq!(upgrade, ["delete migrate", "patch migrate", "patch app"]);

    // The teardown needs neither the chart nor its source.
    w.delete("gitrepo/repo");
    w.wait_gone("gitrepo/repo");
    w.restart_on_empty_disk();
    let teardown = writes(&w, || {
        w.delete("hr/app");
        w.wait_gone("hr/app");
    });
    assert_eq!(teardown, ["patch backup", "delete app", "patch sweep"]);
}

#[test]
fn safe_waits_for_hooks_and_one_approval_lasts_through_a_restart_in_the_middle() {
    let w = World::new();
    let migrate = with(simulated(job("migrate", "app"), "pending"), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    w.chart("1.0.0")
        .template("a", hook(migrate, "pre-install,post-install", 0, ""))
        .template("web", simulated(deployment("web", "app"), "pending"));
    w.release(json!({"approvePlan": "safe"}));
    assert_eq!(w.wait("hr/app", "AwaitingApproval")["status"]["plan"]["summary"], "2 to create, 2 to run");
    assert_has(w.moorline("diff hr/app").ok(), "/migrate [pre-install hook, weight 0]");
    assert!(!w.exists("jobs/migrate"));
    w.approve("hr/app");
    let says = |words: &'static str| w.until("hr/app", |hr| hr.message().contains(words));
    says("waiting for the pre-install hook");

    w.take_daemon();
    let first = w.get("jobs/migrate").uid();
    finish(&w, "migrate", "Succeeded");
    w.until("jobs/migrate", |job| job["status"]["completionTime"].is_string());
    assert!(!w.exists("cm/app"));
    w.restart_on_empty_disk();
    says("waiting for Deployment/");
    w.wait_gone("jobs/migrate");
    let pods = until(|| w.api.list(&format!("{}?labelSelector=app=web", w.path("pods"))), |pods| !pods.is_empty());
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    w.patch(
        &format!("{}/{}/status", w.path("pods"), pods[0]["metadata"]["name"].as_str().unwrap()),
        json!({"status": ready}),
    );
    says("waiting for the post-install hook");
    assert_ne!(w.get("jobs/migrate").uid(), first);
    finish(&w, "migrate", "Succeeded");
    w.wait("hr/app", "Succeeded");
    let applies = Vec::from_iter(w.audit("hr/app").into_iter().filter(|entry| entry["event"] == "apply"));
    let outcomes = Vec::from_iter(applies.iter().map(|entry| &entry["outcome"]["event"]));
    assert_eq!(outcomes, ["unfinished", "applied"], "one for each daemon");
}

#[test]
fn a_hook_is_compared_with_its_last_run_and_going_back_is_an_upgrade() {
    let w = World::new();
    w.chart("1.0.0").template("a", hook(job("migrate", "app:{{ .Values.value }}"), "pre-install,pre-upgrade", 0, ""));
    w.template("c", hook(job("announce", "app"), "post-install", 0, ""));
    w.template("b", config_map("occasion", "{{ .Release.IsUpgrade }}"));
    w.released(json!({"values": {"value": "1"}}));
    w.patch("hr/app", json!({"spec": {"approvePlan": "manual", "values": {"value": "2"}}}));
    w.wait("hr/app", "AwaitingApproval");
    assert_has(w.moorline("diff hr/app").ok(), "app:1 -> 2 in Job/");
    w.approve("hr/app");
    w.wait("hr/app", "Succeeded");
    w.patch("hr/app", json!({"spec": {"approvePlan": "auto", "values": {"value": "1"}}}));
    w.wait("hr/app", "Succeeded");
    assert_eq!(w.value("occasion"), "true");
}

#[test]
fn a_failed_hook_stops_the_release_and_runs_again_only_as_often_as_asked() {
    let w = World::new();
    w.chart("1.0.0").template("a", hook(simulated(job("migrate", "app"), "failed"), "pre-install", 0, "hook-failed"));
    let stalled = |hr: &Value| hr.reason() == "HookFailed" && hr.is_stalled();
    let tries = writes(&w, || {
        w.release(json!({"retryInterval": "100ms", "install": {"remediation": {"retries": 1}}}));
        assert_has(w.until("hr/app", stalled).message(), "the pre-install hook Job/");
        w.restart_on_empty_disk();
        w.repo.write("README.md", "unrelated");
        let revision = w.push();
        w.until("hr/app", |hr| stalled(hr) && hr["status"]["lastAttemptedRevision"] == revision);
    });
    assert_eq!(tries, ["patch migrate", "delete migrate", "patch migrate", "delete migrate"]);
    let asked = writes(&w, || {
        w.reconcile("hr/app");
        w.until("hr/app", stalled);
    });
    assert_eq!(asked, tries);
    w.patch("hr/app", json!({"spec": {"install": {"disableHooks": true}}}));
    w.wait_value("app", "1.0.0");
}

#[test]
fn a_hook_deletes_nothing_that_is_no_hook_and_no_data_unasked() {
    let w = World::new();
    let theirs = w.create(config_map("settings", "theirs")).uid();
    w.chart("1.0.0").template("a", hook(config_map("settings", "hook"), "pre-install", 0, "")).release(json!({}));
    assert_has(w.wait("hr/app", "HookFailed").message(), "an object of its name exists, and is no hook");
    assert_eq!(w.get("cm/settings").uid(), theirs);

    w.applied("hr/app", &w.template("a", hook(claim("data"), "pre-install,pre-upgrade", 0, "")).push());
    let data = w.get("pvc/data").uid();
    w.set_value("2");
    assert_has(w.wait("hr/app", "AwaitingApproval").message(), "takes its data or contents with it");
    assert_eq!((w.get("pvc/data").uid(), w.value("app")), (data, "1.0.0".into()));
}

#[test]
fn a_hook_has_a_deadline_and_does_not_hold_up_a_namespace_that_is_deleted() {
    let w = World::new();
    w.chart("1.0.0")
        .template("a", hook(simulated(job("migrate", "app"), "pending"), "pre-upgrade,pre-delete", 0, ""))
        .released(json!({}));
    w.patch("hr/app", json!({"spec": {"timeout": "4s", "values": {"value": "2"}}}));
    assert_has(w.wait("hr/app", "HookFailed").message(), "has not ended within spec.timeout, 4s");
    assert_eq!(w.value("app"), "1.0.0");
    w.delete(&format!("ns/{}", w.ns));
    w.wait_gone("hr/app");
}

#[test]
fn drift_is_repaired_behind_a_failed_hook() {
    let w = World::new();
    w.chart("1.0.0").template("a", hook(simulated(job("migrate", "app"), "failed"), "pre-upgrade", 0, ""));
    w.released(json!({}));
    w.set_value("2");
    w.wait("hr/app", "HookFailed");
    w.delete("cm/app");
    w.wait_value("app", "1.0.0");
    w.wait("hr/app", "HookFailed");
}

#[test]
fn a_hook_may_make_what_objects_need_and_may_have_been_an_object() {
    let w = World::new();
    let (made, account) = (format!("{}-made", w.ns), object("v1", "ServiceAccount", "runner", json!({})));
    w.chart("1.0.0").template("namespace", hook(namespace(&made), "pre-install", 0, ""));
    w.template("inside", placed(config_map("inside", "1"), &made)).template("account", &account).released(json!({}));
    let uid = w.get("serviceaccounts/runner").uid();
    w.applied("hr/app", &w.template("account", hook(account, "pre-upgrade", 0, "")).push());
    assert_eq!((w.exists(&format!("cm/{made}/inside")), w.get("serviceaccounts/runner").uid()), (true, uid));
}

#[test]
fn tests_run_last_if_they_are_enabled_and_fail_the_release() {
    let w = World::new();
    w.chart("1.0.0").template("after", hook(job("after", "app"), "post-install", 5, ""));
    w.template("check", hook(job("check", "app"), "test", 0, ""));
    let done = writes(&w, || drop(w.released(json!({"test": {"enable": true}}))));
    assert_eq!(done, ["patch app", "patch after", "patch check"]);

    w.template("check", hook(simulated(job("check", "app"), "failed"), "test", 0, ""));
    assert_has(w.attempted("hr/app", &w.push(), "HookFailed").message(), "the test hook Job/");
}
