//! Going back to the last healthy render, for a Kustomization. `helm/` has a HelmRelease's part.

use crate::support::{manifests::*, *};

/// Returns the revision, at which a Job decides about its health.
fn commit(w: &World, value: &str, outcome: &str) -> String {
    w.repo
        .write("app/a.yaml", config_map("a", value))
        .write("app/job.yaml", simulated(job(&format!("job-{value}"), "app"), outcome));
    w.push()
}

#[test]
fn failed_health_goes_back_through_the_gate_and_holds_until_the_inputs_change() {
    let w = World::new();
    let good = commit(&w, "1", "succeeded");
    w.create(kustomization("app", json!({"wait": true, "rollback": {"onFailure": true}})));
    w.applied("ks/app", &good);
    w.create(config_map("was-there", "theirs"));
    w.patch("ks/app", json!({"spec": {"approvePlan": "manual"}}));
    w.repo.write("app/adopted.yaml", config_map("was-there", "ours"));
    let bad = commit(&w, "2", "failed");
    let forward = w.approve("ks/app");
    let back = w.new_plan("ks/app", &forward);
    assert_has(w.moorline("diff ks/app").ok(), &format!("/a [rollback to {good}]"));
    assert_eq!(w.value("a"), "2");

    w.restart_on_empty_disk();
    w.annotate("ks/app", "approve", &back);
    let rolled = w.attempted("ks/app", &bad, "RolledBack");
    assert_has(
        rolled.message(),
        &format!("rolled back to {good}, until the inputs change: {bad} failed: not healthy: Job/"),
    );
    assert_eq!((&rolled["status"]["lastAppliedRevision"], rolled.standing()), (&json!(good), ["Error", "Manual"]));
    assert_eq!((w.value("a"), w.exists("jobs/job-2"), w.value("was-there")), ("1".into(), false, "ours".into()));

    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    w.repo.write("README.md", "unrelated");
    w.attempted("ks/app", &w.push(), "RolledBack");
    w.patch("cm/a", json!({"data": {"value": "drift"}}));
    w.wait_value("a", "1");
    w.applied("ks/app", &commit(&w, "3", "succeeded"));
    assert_eq!(w.value("a"), "3");
}

#[test]
fn nothing_goes_back_without_the_setting_or_a_healthy_past() {
    let w = World::new();
    let first = commit(&w, "1", "failed");
    w.create(kustomization("app", json!({"wait": true, "rollback": {"onFailure": true}})));
    w.attempted("ks/app", &first, "HealthCheckFailed");
    assert_has(w.moorline("rollback ks/app").error(), "no earlier render that was healthy");
    w.patch("ks/app", json!({"spec": {"rollback": null}}));
    let good = commit(&w, "2", "succeeded");
    w.applied("ks/app", &good);
    w.attempted("ks/app", &commit(&w, "3", "failed"), "HealthCheckFailed");
    assert_eq!((w.reconcile("ks/app").reason(), w.value("a")), ("HealthCheckFailed", "3".into()));
    assert_has(w.moorline("rollback ks/app").ok(), &good);
    w.wait_value("a", "2");
}

#[test]
fn by_hand_a_healthy_render_gives_way_to_the_one_before_until_that_is_cancelled() {
    let w = World::new();
    w.repo
        .write("app/a.yaml", config_map("a", "1"))
        .write("app/login.yaml", secret("login", json!({"password": "first-password"})));
    w.repo.write("app/moves.yaml", config_map("moves", "1")).write("other/b.yaml", config_map("b", "1"));
    let first = w.synced("app", json!({}))["status"]["lastAppliedRevision"].clone();
    w.create(kustomization("other", json!({})));
    w.repo
        .write("app/a.yaml", config_map("a", "2"))
        .write("app/login.yaml", secret("login", json!({"password": "second-password"})));
    w.repo.remove("app/moves.yaml").write("other/moves.yaml", config_map("moves", "2"));
    let second = w.push();
    w.applied("ks/other", &second);
    assert_eq!(w.applied("ks/app", &second)["status"]["rollback"], json!({"revision": first, "active": false}));

    w.restart_on_empty_disk();
    w.moorline("rollback ks/app").ok();
    w.wait("ks/app", "RolledBack");
    assert_eq!([w.value("a"), w.key("login", "password"), w.value("moves")], ["1", "first-password", "2"]);
    assert_has(w.moorline("rollback ks/app").error(), "rolled back already");
    assert_has(w.moorline("why ks/app").ok(), "--cancel");
    w.moorline("rollback ks/app --cancel").ok();
    w.applied("ks/app", &second);
    assert_eq!(w.value("a"), "2");
    assert_has(w.moorline("rollback gitrepo/repo").error(), "cannot be rolled back");
}

#[test]
fn a_child_does_not_run_ahead_under_the_gate_that_a_rollback_gave_back() {
    let w = World::new();
    w.repo.write("top/child.yaml", kustomization("app", json!({}))).write("app/a.yaml", config_map("a", "1"));
    w.repo.write("top/b.yaml", config_map("b", "1"));
    w.synced("top", json!({"pruneGuard": false}));
    w.wait_value("a", "1");
    w.repo
        .write("top/child.yaml", kustomization("app", json!({"approvePlan": "manual"})))
        .write("app/a.yaml", config_map("a", "2"));
    w.applied("ks/top", &w.push());
    w.wait("ks/app", "AwaitingApproval");
    w.moorline("rollback ks/top").ok();
    w.wait("ks/top", "RolledBack");
    assert_eq!(w.wait("ks/app", "DependencyNotReady")["spec"]["approvePlan"], "auto");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn protection_that_the_failed_commit_gave_stays() {
    let w = World::new();
    w.repo.write("app/x.yaml", config_map("x", "1"));
    let good = commit(&w, "1", "succeeded");
    w.create(kustomization("app", json!({"wait": true, "rollback": {"onFailure": true}})));
    w.applied("ks/app", &good);
    w.repo.write(
        "app/x.yaml",
        with(config_map("x", "2"), json!({"metadata": {"labels": {"moorline.dev/prune": "Disabled"}}})),
    );
    w.attempted("ks/app", &commit(&w, "2", "failed"), "RolledBack");
    w.repo.remove("app/x.yaml");
    w.applied("ks/app", &commit(&w, "3", "succeeded"));
    assert_eq!(w.value("x"), "1");
}

#[test]
fn a_child_whose_gate_is_taken_back_does_not_apply_the_files_that_came_with_it() {
    let w = World::new();
    let commit = |value: &str, gate: &str| {
        w.repo.write("parent/app.yaml", kustomization("app", json!({"approvePlan": gate})));
        w.repo.write("app/a.yaml", config_map("a", value));
        w.push()
    };
    commit("1", "auto");
    w.create(kustomization("parent", json!({})));
    w.wait_value("a", "1");
    w.applied("ks/parent", &commit("unapproved", "manual"));
    w.wait("ks/app", "AwaitingApproval");
    w.patch("ks/parent", json!({"spec": {"pruneGuard": false}}));
    w.moorline("rollback ks/parent").ok();
    w.wait("ks/parent", "RolledBack");
    assert_eq!((w.reconcile("ks/app").reason(), w.value("a")), ("DependencyNotReady", "1".into()));
}
