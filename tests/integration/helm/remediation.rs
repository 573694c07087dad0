//! What follows a release that fails.

use super::*;

/// The Job of each value fails if that is `bad`.
fn chart(w: &World) {
    let outcome = "{{ if eq (toString .Values.value) `bad` }}failed{{ else }}fine{{ end }}";
    w.chart("1.0.0")
        .template("login", RANDOM)
        .template("job", simulated(job("check-{{ .Values.value | default `first` }}", "app"), outcome));
}

#[test]
fn a_failed_upgrade_goes_back_to_the_very_objects_and_runs_the_rollback_hooks() {
    let w = World::new();
    chart(&w);
    w.template("undo", hook(job("undo", "app"), "post-rollback", 0, ""))
        .template("migrate", hook(job("migrate", "app"), "pre-upgrade", 0, ""));
    w.released(json!({"rollback": {"onFailure": true}}));
    let password = w.key("login", "password");
    w.set_value("bad");
    assert_has(w.wait("hr/app", "RolledBack").message(), "not healthy: Job/");
    assert_eq!((w.value("app"), w.key("login", "password")), ("1.0.0".into(), password));
    assert!(w.exists("jobs/undo") && w.exists("jobs/check-first") && !w.exists("jobs/check-bad"));

    let afterwards = writes(&w, || {
        w.restart_on_empty_disk();
        assert_eq!(w.reconcile("hr/app").reason(), "RolledBack");
    });
    assert_eq!(afterwards, [""; 0]);
    w.set_value("good");
    w.wait("hr/app", "Succeeded");
    w.moorline("rollback hr/app").ok();
    w.wait("hr/app", "RolledBack");
    assert_eq!(w.value("app"), "1.0.0");
}

#[test]
fn retries_bring_a_rollback_as_in_flux_also_for_a_failed_hook() {
    let w = World::new();
    w.chart("1.0.0").template("verify", hook(simulated(job("verify", "app"), "failed"), "post-upgrade", 0, ""));
    w.released(json!({"retryInterval": "100ms", "upgrade": {"remediation": {"retries": 1}}}));
    let done = writes(&w, || {
        w.set_value("2");
        assert_has(w.wait("hr/app", "RolledBack").message(), "the post-upgrade hook Job/");
    });
    assert_eq!(done, ["patch app", "patch verify", "delete verify", "patch verify", "patch app"]);
    assert_eq!(w.value("app"), "1.0.0");
}

#[test]
fn an_uninstall_after_a_failure_waits_for_the_prune_guard() {
    let w = World::new();
    chart(&w);
    w.release(json!({"values": {"value": "bad"}, "install": {"remediation": {"remediateLastFailure": true}}}));
    assert_eq!(w.wait("hr/app", "AwaitingApproval")["status"]["plan"]["summary"], "3 to delete");
    w.approve("hr/app");
    assert_has(w.wait("hr/app", "RolledBack").message(), "uninstalled, until the inputs change");
    assert!(!w.exists("cm/app"));
    w.patch("hr/app", json!({"spec": {"install": {"disableWaitForJobs": true}}}));
    w.wait("hr/app", "RolledBack");
    w.moorline("rollback hr/app --cancel").ok();
    w.wait("hr/app", "Succeeded");
}
