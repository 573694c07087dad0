//! Deleting resources.

use crate::support::{manifests::*, *};

#[test]
fn deletion_policy_decides_what_goes() {
    let w = World::new();
    let cases = [
        ("mirror", json!({}), false),
        ("mirror-off", json!({"prune": false}), true),
        ("delete", json!({"prune": false, "deletionPolicy": "Delete"}), false),
        ("wait", json!({"deletionPolicy": "WaitForTermination"}), false),
        ("orphan", json!({"deletionPolicy": "Orphan"}), true),
    ];
    for (name, spec, stays) in cases {
        w.repo.write(&format!("{name}/c.yaml"), config_map(name, "1"));
        let uid = w.synced(name, spec).uid();
        w.delete(&format!("ks/{name}"));
        w.wait_gone(&format!("ks/{name}"));
        assert_eq!(w.exists(&format!("cm/{name}")), stays, "{name}");
        w.wait_gone(&format!("secret/{HOME}/inventory-{uid}"));
    }
}

#[test]
fn teardown_passes_the_gate_and_needs_no_source() {
    let w = World::new();
    for name in ["approved", "rejected"] {
        w.repo.write(&format!("{name}/c.yaml"), config_map(name, "1"));
        w.synced(name, json!({"approvePlan": "safe"}));
    }
    w.delete("gitrepo/repo");
    w.wait_gone("gitrepo/repo");
    w.restart_on_empty_disk();
    for (name, verb) in [("approved", "approve"), ("rejected", "reject")] {
        let what = format!("ks/{name}");
        w.delete(&what);
        let waiting = w.wait(&what, "AwaitingApproval");
        assert!(waiting.standing() == ["Deleting", "Manual"] && waiting["status"]["deletedAt"].is_string());
        assert_has(w.moorline(&format!("diff {what}")).ok(), &format!("- delete ConfigMap/{}/{name}", w.ns));
        w.moorline(&format!("{verb} {what} {}", waiting.pending())).ok();
        w.wait_gone(&what);
    }
    assert_eq!([w.value("approved"), w.value("rejected")], ["", "1"]);
    assert_has(w.event("PlanRejected"), "rejected by \"admin\" (claimed)");
}

#[test]
fn children_go_in_reverse_then_sources_then_the_parents_own_objects() {
    let w = World::new();
    let inner = |spec| with(json!({"sourceRef": {"name": "inner"}}), spec);
    w.repo.write("parent/own.yaml", config_map("own", "1"));
    w.repo.write("parent/source.yaml", git_repository("inner", w.repo.url(), json!({})));
    w.repo.write("parent/base.yaml", kustomization("base", inner(json!({"dependsOn": [{"name": "parent"}]}))));
    w.repo.write(
        "parent/app.yaml",
        kustomization("app", inner(json!({"dependsOn": [{"name": "base"}], "approvePlan": "safe"}))),
    );
    w.repo.write("base/c.yaml", config_map("base", "1")).write("app/c.yaml", config_map("app", "1"));
    w.applied("ks/app", &w.deploy("parent", json!({})));

    w.delete("ks/parent");
    w.wait("ks/base", "DeletionBlocked");
    w.wait("ks/app", "AwaitingApproval");
    w.reconcile("ks/parent");
    assert_eq!(["own", "base", "app"].map(|name| w.value(name)), ["1"; 3]);
    assert!(w.get("gitrepo/inner")["metadata"]["deletionTimestamp"].is_null());
    w.approve("ks/app");
    w.wait_gone("ks/parent");
    assert!(["cm/own", "cm/base", "cm/app", "gitrepo/inner"].iter().all(|what| !w.exists(what)));
}

#[test]
fn a_cycle_does_not_block_deletion() {
    let w = World::new();
    w.deploy("a", json!({"path": "", "dependsOn": [{"name": "b"}]}));
    w.deploy("b", json!({"path": "", "dependsOn": [{"name": "a"}]}));
    w.wait("ks/a", "DependencyCycle");
    w.delete("ks/a");
    w.wait_gone("ks/a");
    w.wait("ks/b", "DependencyNotReady");
}

#[test]
fn a_suspended_resource_tears_nothing_down_until_it_is_resumed() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.moorline("suspend ks/app").ok();
    w.delete("ks/app");
    assert_eq!(w.wait("ks/app", "Suspended").standing(), ["Deleting", "Manual"]);
    assert!(w.exists("cm/a"));
    w.moorline("resume ks/app").ok();
    w.wait_gone("ks/app");
    assert!(!w.exists("cm/a"));
}

#[test]
fn deleting_the_crd_leaves_the_workloads() {
    let w = World::pristine();
    w.start(&[]);
    w.add_source();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kustomizations.moorline.dev";
    w.delete(crd);
    w.wait_gone(crd);
    assert!(w.exists("cm/a"));
}

#[test]
fn a_teardown_keeps_an_object_until_its_heir_has_taken_it() {
    let w = World::new();
    w.repo.write("old/a.yaml", config_map("a", "1")).write("old/b.yaml", config_map("b", "1"));
    w.synced("old", json!({}));
    w.repo.write("new/a.yaml", config_map("a", "2")).write("new/c.yaml", config_map("c", "1"));
    w.deploy("new", json!({"approvePlan": "manual"}));
    w.wait("ks/new", "OwnershipConflict");
    w.delete("ks/old");
    w.wait_gone("cm/b");
    w.until("ks/old", |old| old.message().contains("/new to take its objects over"));

    // The heir never takes it, so it is still the teardown's to delete.
    w.repo.remove("new/a.yaml");
    w.push();
    w.wait_gone("ks/old");
    assert!(!w.exists("cm/a"));
}
