//! Kustomizations that apply moorline resources, themselves included.

use crate::support::{manifests::*, *};

/// `parent` applies `child`, which has applied ConfigMap `a` with the value 1.
fn family() -> World {
    let w = World::new();
    w.repo.write("parent/child.yaml", kustomization("child", json!({}))).write("child/a.yaml", config_map("a", "1"));
    w.repo.write("parent/p.yaml", config_map("p", "1"));
    w.applied("ks/child", &w.deploy("parent", json!({})));
    w
}

fn commit_child(w: &World, approve_plan: Value, value: &str) -> String {
    w.repo.write("parent/child.yaml", kustomization("child", json!({"approvePlan": approve_plan})));
    w.repo.write("child/a.yaml", config_map("a", value));
    w.push()
}

#[test]
fn a_commit_meets_the_gate_it_sets_and_a_commit_can_approve() {
    let w = family();
    let plan = w.attempted("ks/child", &commit_child(&w, json!("manual"), "2"), "AwaitingApproval").pending();
    assert_eq!(w.value("a"), "1");

    let child = w.applied("ks/child", &commit_child(&w, json!(plan), "2"));
    assert_eq!((&*w.value("a"), &child["status"]["history"][1]["channel"]), ("2", &json!("commit")));
    assert_has(child["status"]["history"][1]["by"].as_str().unwrap(), "\"test\" (claimed) through commit ");

    // Deleting the spent id would mean `auto`.
    let revision = commit_child(&w, Value::Null, "3");
    assert_has(w.attempted("ks/parent", &revision, "AwaitingApproval").message(), "loosens a gate");
    assert_has(w.reconcile("ks/child").message(), "has an unapplied change");
    assert_eq!((&*w.value("a"), &w.get("ks/child")["spec"]["approvePlan"]), ("2", &json!(plan)));
    assert_has(w.moorline("why ks/child").ok(), "moorline approve kustomization/parent");
    w.approve("ks/parent");
    w.wait_value("a", "3");
}

#[test]
fn under_a_gated_parent_a_commit_approves_nothing() {
    let w = family();
    let plan = w.attempted("ks/child", &commit_child(&w, json!("manual"), "2"), "AwaitingApproval").pending();
    w.patch("ks/parent", json!({"spec": {"approvePlan": "manual"}}));
    w.attempted("ks/parent", &commit_child(&w, json!(plan), "2"), "AwaitingApproval");
    w.reconcile("ks/child");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn a_suspended_or_broken_parent_holds_a_child_only_if_the_child_may_have_changed() {
    let w = family();
    w.repo.write("parent/p.yaml", "{ broken");
    w.repo.write("child/a.yaml", config_map("a", "2"));
    w.applied("ks/child", &w.push());
    w.attempted("ks/parent", &commit_child(&w, json!("manual"), "3"), "BuildFailed");
    assert_eq!((w.reconcile("ks/child").reason(), &*w.value("a")), ("DependencyNotReady", "2"));

    w.patch("ks/parent", json!({"spec": {"suspend": true}}));
    w.repo.write("parent/p.yaml", config_map("p", "1")).write("parent/child.yaml", kustomization("child", json!({})));
    w.applied("ks/child", &w.push());
    commit_child(&w, json!("manual"), "4");
    assert_eq!((w.reconcile("ks/child").reason(), &*w.value("a")), ("DependencyNotReady", "3"));
}

#[test]
fn what_people_set_on_a_child_is_not_drift() {
    let w = family();
    w.repo.write("parent/child.yaml", kustomization("child", json!({"suspend": false})));
    w.applied("ks/parent", &w.push());
    w.kubectl("annotate ks/child moorline.dev/approve=plan-0123456789ab moorline.dev/requested-at=now").ok();
    w.moorline("suspend ks/child").ok();
    w.reconcile("ks/parent");
    let child = w.get("ks/child");
    assert_eq!(
        (&child["spec"]["suspend"], &child["metadata"]["annotations"]["moorline.dev/requested-at"]),
        (&json!(true), &json!("now"))
    );

    // Once Git changes its own value, that counts.
    w.moorline("resume ks/child").ok();
    w.repo.write("parent/child.yaml", kustomization("child", json!({"suspend": true})));
    w.applied("ks/parent", &w.push());
    assert_eq!(w.get("ks/child")["spec"]["suspend"], true);
    assert!(!w.log().contains("DriftCorrected"));
}

#[test]
fn an_object_moves_to_a_newly_declared_child_and_survives_a_rename() {
    let w = family();
    w.repo.write("child/data.yaml", claim("data"));
    w.applied("ks/child", &w.push());
    w.patch("ks/parent", json!({"spec": {"approvePlan": "manual"}}));
    let uids = || [w.get("pvc/data").uid(), w.get("cm/a").uid()];
    let before = uids();

    w.repo
        .write("parent/new.yaml", kustomization("new", json!({})))
        .write("child/stays.yaml", config_map("stays", "1"));
    w.repo.remove("child/a.yaml").write("new/a.yaml", config_map("a", "1"));
    let revision = w.push();
    w.until("ks/child", |child| child.message().contains("pruning waits for"));
    w.approve("ks/parent");
    w.applied("ks/new", &revision);
    w.applied("ks/child", &revision);
    assert_eq!(uids(), before);

    w.repo.write("parent/child.yaml", kustomization("renamed", json!({"path": "child"})));
    let revision = w.push();
    w.approve("ks/parent");
    w.wait_gone("ks/child");
    w.applied("ks/renamed", &revision);
    assert_eq!(uids(), before);
}

#[test]
fn a_resource_that_applies_itself_meets_its_new_gate_and_cannot_approve_by_commit() {
    let w = World::new();
    let own = |approve_plan: &str| kustomization("app", json!({"approvePlan": approve_plan, "wait": true}));
    w.repo
        .write("app/self.yaml", own("auto"))
        .write("app/a.yaml", config_map("a", "1"))
        .write("app/data.yaml", claim("data"));
    w.synced("app", json!({}));

    w.repo.remove("app/data.yaml");
    let held = w.attempted("ks/app", &w.push(), "AwaitingApproval").pending();
    w.repo.write("app/self.yaml", annotated(own(&held), "moorline.dev/approve", &held));
    let revision = w.push();
    w.until("ks/app", |ks| ks["spec"]["approvePlan"] == held);
    assert_eq!(w.reconcile("ks/app").reason(), "AwaitingApproval");
    assert!(w.get("pvc/data")["metadata"]["deletionTimestamp"].is_null());
    w.approve("ks/app");
    w.applied("ks/app", &revision);

    w.repo.write("app/self.yaml", own("auto"));
    let revision = w.push();
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    w.repo.write("app/self.yaml", own("manual")).write("app/a.yaml", config_map("a", "2"));
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert_eq!((&*w.value("a"), &w.get("ks/app")["spec"]["approvePlan"]), ("1", &json!("manual")));
}

#[test]
fn a_resource_never_prunes_itself_its_source_or_their_namespace() {
    let w = World::new();
    let spec = json!({"pruneGuard": false});
    w.repo.write("app/own/self.yaml", kustomization("app", spec.clone())).write("app/own/ns.yaml", namespace(&w.ns));
    w.repo
        .write("app/own/source.yaml", git_repository("repo", w.repo.url(), json!({})))
        .write("app/a.yaml", config_map("a", "1"));
    w.synced("app", spec);
    w.repo.remove("app").write("app/README.md", "");
    w.applied("ks/app", &w.push());
    assert!(!w.exists("cm/a"));
    for kept in ["ks/app", "gitrepo/repo", &format!("ns/{}", w.ns)] {
        let live = w.get(kept);
        assert!(live.is_object() && live["metadata"]["deletionTimestamp"].is_null(), "{kept}");
    }
}

#[test]
fn waiting_for_a_childs_health_is_an_edge_of_a_cycle() {
    let w = World::new();
    w.repo.write("parent/child.yaml", kustomization("child", json!({"dependsOn": [{"name": "parent"}]})));
    w.repo.write("child/a.yaml", config_map("a", "1"));
    w.deploy("parent", json!({"wait": true}));
    let path = format!("Kustomization/{0}/parent -> Kustomization/{0}/child -> Kustomization/{0}/parent", w.ns);
    assert_has(w.wait("ks/parent", "DependencyCycle").message(), &path);
    w.wait("ks/child", "DependencyCycle");

    w.repo.write("parent/child.yaml", kustomization("child", json!({})));
    w.applied("ks/parent", &w.push());
    assert_eq!(w.value("a"), "1");
}

/// `parent` applies `child`, which has applied ConfigMap `a` and a claim named `data`.
fn family_with_data() -> World {
    let w = family();
    w.repo.write("child/data.yaml", claim("data"));
    w.applied("ks/child", &w.push());
    w
}

#[test]
fn a_child_is_not_pruned_unasked_if_its_teardown_would_delete_data() {
    let w = family_with_data();
    let uid = w.get("pvc/data").uid();
    // A rename loses nothing, and so does not wait.
    w.repo.write("parent/child.yaml", kustomization("renamed", json!({"path": "child"})));
    let revision = w.push();
    w.applied("ks/renamed", &revision);
    assert!(!w.applied("ks/parent", &revision).to_string().contains("AwaitingApproval") && !w.exists("ks/child"));
    assert!(!w.log().contains("OwnershipConflict"));

    w.repo.write("parent/child.yaml", kustomization("other", json!({}))).write("other/o.yaml", config_map("o", "1"));
    assert_has(w.attempted("ks/parent", &w.push(), "AwaitingApproval").message(), "takes its data");
    w.start(&[]);
    assert_eq!(w.reconcile("ks/parent").reason(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/parent").ok(), "its teardown deletes PersistentVolumeClaim");
    let live = w.get("pvc/data");
    assert!(live.uid() == uid && live["metadata"]["deletionTimestamp"].is_null());
    w.approve("ks/parent");
    w.wait_gone("pvc/data");
}

#[test]
fn a_grandchild_s_data_is_guarded_too_but_a_child_without_data_just_goes() {
    let w = family_with_data();
    w.repo.write("top/parent.yaml", kustomization("parent", json!({}))).write("top/t.yaml", config_map("t", "1"));
    w.synced("top", json!({}));
    w.repo.remove("top/parent.yaml");
    w.attempted("ks/top", &w.push(), "AwaitingApproval");
    w.repo.remove("child/data.yaml");
    w.repo.write("top/parent.yaml", kustomization("parent", json!({})));
    w.push();
    w.approve("ks/child");
    w.wait_gone("pvc/data");
    w.repo.remove("top/parent.yaml");
    w.applied("ks/top", &w.push());
    assert!(!w.exists("cm/a"));
}

#[test]
fn a_rename_does_not_take_objects_past_their_gate() {
    for (old, file) in [
        (json!({}), config_map("a", "2").to_string()),
        (json!({"prune": false}), config_map("a", "2").to_string()),
        (json!({}), format!("{} }}", config_map("a", "2"))),
    ] {
        let w = family();
        w.repo.write("parent/child.yaml", kustomization("child", with(json!({"approvePlan": "manual"}), old)));
        w.applied("ks/child", &w.push());
        w.repo.write("parent/child.yaml", kustomization("renamed", json!({"path": "child", "pruneGuard": false})));
        w.repo.write("child/a.yaml", file);
        assert_has(w.attempted("ks/parent", &w.push(), "AwaitingApproval").message(), "loosens a gate");
        w.repo.write("child/a.yaml", config_map("a", "2"));
        let revision = w.push();
        w.attempted("ks/renamed", &revision, "AwaitingApproval");
        assert_eq!(w.value("a"), "1");
        w.approve("ks/parent");
        w.applied("ks/renamed", &revision);
        w.wait_gone("ks/child");
        assert_eq!(w.value("a"), "2");
    }
}

#[test]
fn a_rename_is_judged_alike_if_the_child_has_a_source_of_its_own() {
    let w = family_with_data();
    w.create(git_repository("inner", w.repo.url(), json!({})));
    let child = |name, gate| {
        let spec = json!({"sourceRef": {"name": "inner"}, "path": "child", "approvePlan": gate});
        w.repo.write("parent/child.yaml", kustomization(name, spec));
        w.push()
    };
    w.applied("ks/parent", &child("child", "auto"));
    w.applied("ks/parent", &child("second", "auto"));
    w.wait("ks/second", "Succeeded");
    w.applied("ks/parent", &child("second", "manual"));
    assert_has(w.attempted("ks/parent", &child("third", "auto"), "AwaitingApproval").message(), "loosens a gate");
    w.wait("ks/third", "AwaitingApproval");
    assert_eq!(w.get("pvc/data")["metadata"]["labels"]["moorline.dev/owner-name"], "second");
}

#[test]
fn a_rename_that_keeps_the_gate_waits_only_for_the_new_child_s_approval() {
    let w = family();
    w.applied("ks/child", &commit_child(&w, json!("manual"), "1"));
    let renamed = |name, gate| {
        let spec = json!({"path": "child", "approvePlan": gate, "dependsOn": [{"name": "parent"}]});
        w.repo.write("parent/child.yaml", kustomization(name, spec)).write("child/a.yaml", config_map("a", name));
        w.push()
    };
    w.attempted("ks/second", &renamed("second", "manual"), "AwaitingApproval");
    assert_has(w.until("ks/child", |child| child.message().contains("take its objects over")).message(), "/second");
    w.attempted("ks/parent", &renamed("third", "auto"), "AwaitingApproval");
    assert_eq!(w.value("a"), "1");
    w.approve("ks/parent");
    w.wait_value("a", "third");
    ["ks/child", "ks/second"].iter().for_each(|old| w.wait_gone(old));
}

#[test]
fn a_parent_takes_over_the_objects_of_a_child_that_it_drops() {
    let w = family_with_data();
    let uid = w.get("pvc/data").uid();
    w.repo.remove("parent/child.yaml").remove("child").write("parent/data.yaml", claim("data"));
    w.applied("ks/parent", &w.push());
    assert!(!w.exists("ks/child") && !w.exists("cm/a"));
    assert_eq!(
        (w.get("pvc/data").uid(), w.get("pvc/data")["metadata"]["deletionTimestamp"].take()),
        (uid, Value::Null)
    );
}

#[test]
fn why_follows_a_parent_to_the_teardown_that_it_waits_for() {
    let w = family();
    w.applied("ks/child", &commit_child(&w, json!("manual"), "1"));
    w.repo.remove("parent/child.yaml");
    w.push();
    w.wait("ks/child", "AwaitingApproval");
    w.until("ks/parent", |parent| parent.message().contains("to be deleted"));
    assert_has(w.moorline("why ks/parent").ok(), "moorline approve kustomization/child");
}

#[test]
fn without_its_guard_an_auto_parent_loosens_a_child_s_gate() {
    let w = family();
    w.applied("ks/child", &commit_child(&w, json!("manual"), "1"));
    w.patch("ks/parent", json!({"spec": {"pruneGuard": false, "approvePlan": "safe"}}));
    let revision = commit_child(&w, Value::Null, "2");
    w.attempted("ks/parent", &revision, "AwaitingApproval");
    w.patch("ks/parent", json!({"spec": {"approvePlan": "auto"}}));
    w.applied("ks/child", &revision);
}

#[test]
fn marking_a_resource_as_observing_gets_no_child_past_its_gate() {
    let w = World::new();
    w.repo.write("parent/child.yaml", kustomization("child", json!({})));
    w.push();
    w.create(annotated(kustomization("parent", json!({"approvePlan": "manual"})), "moorline.dev/observe-only", "true"));
    w.wait("ks/parent", "DriftDetected");
    assert!(!w.exists("ks/child"));
}
