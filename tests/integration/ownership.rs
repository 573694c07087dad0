//! What waits for what between resources. The rules' variants are tables in `src/ownership/`.

use crate::support::{charts::*, manifests::*, *};

/// Each entry of `status.waitingFor`, as `WHY NAME`.
fn waits(resource: &Value) -> Vec<String> {
    let entries = resource["status"]["waitingFor"].as_array().into_iter().flatten();
    entries.map(|wait| format!("{} {}", wait["why"].as_str().unwrap(), wait["name"].as_str().unwrap())).collect()
}

fn is_intact(w: &World, what: &str, uid: &str) -> bool {
    let live = w.get(what);
    live.is_object() && live.uid() == uid && live["metadata"]["deletionTimestamp"].is_null()
}

#[test]
fn a_prune_that_waits_for_a_new_child_does_not_hold_up_that_child_s_parent() {
    let w = World::new();
    w.repo.write("infra/keep.yaml", config_map("keep", "1")).write("infra/old.yaml", config_map("old", "1"));
    w.repo.write("apps/a.yaml", config_map("a", "1"));
    w.synced("infra", json!({}));
    w.synced("apps", json!({"dependsOn": [{"name": "infra"}]}));

    w.repo.remove("infra/old.yaml").write("apps/web.yaml", kustomization("web", json!({})));
    w.repo.write("web/w.yaml", config_map("w", "1"));
    let revision = w.push();
    for name in ["apps", "web", "infra"] {
        assert_eq!(waits(&w.applied(&format!("ks/{name}"), &revision)), [""; 0]);
    }
    assert!(w.exists("cm/w") && !w.exists("cm/old"));
}

#[test]
fn a_parent_is_renamed_and_gets_a_child_in_one_commit() {
    let w = World::new();
    w.repo.write("root/apps.yaml", kustomization("old", json!({"path": "apps"})));
    w.repo.write("apps/one.yaml", kustomization("one", json!({}))).write("one/data.yaml", claim("data"));
    w.applied("ks/one", &w.deploy("root", json!({})));
    let uids = [w.get("ks/one").uid(), w.get("pvc/data").uid()];

    w.repo.write("root/apps.yaml", kustomization("new", json!({"path": "apps"})));
    w.repo.write("apps/two.yaml", kustomization("two", json!({}))).write("two/t.yaml", config_map("t", "1"));
    // Or the guard would hold the delete of all that `root` has.
    w.patch("ks/root", json!({"spec": {"pruneGuard": false}}));
    let revision = w.push();
    for name in ["new", "one", "two", "root"] {
        w.applied(&format!("ks/{name}"), &revision);
    }
    assert!(!w.exists("ks/old") && is_intact(&w, "ks/one", &uids[0]) && is_intact(&w, "pvc/data", &uids[1]));
}

#[test]
fn a_namespace_outlives_its_owner_while_a_resource_on_another_source_has_a_volume_in_it() {
    let w = World::new();
    let shared = format!("{}-shared", w.ns);
    w.repo.write("base/ns.yaml", namespace(&shared)).write("app/data.yaml", placed(claim("data"), &shared));
    w.synced("base", json!({}));
    w.create(git_repository("other", w.repo.url(), json!({})));
    w.create(kustomization("app", json!({"sourceRef": {"name": "other"}})));
    w.wait("ks/app", "Succeeded");
    let uid = w.get(&format!("ns/{shared}")).uid();

    w.take_daemon();
    w.delete("ks/base");
    w.restart_on_empty_disk();
    w.wait_gone("ks/base");
    assert!(is_intact(&w, &format!("ns/{shared}"), &uid));
    assert_has(w.event("LeftInPlace"), "it holds PersistentVolumeClaim");
}

#[test]
fn an_object_that_moves_into_a_broken_chart_waits_until_that_is_mended() {
    let w = World::new();
    w.repo.write("root/a.yaml", config_map("a", "1")).write("root/app.yaml", config_map("app", "1"));
    w.create(git_repository("charts", w.repo.url(), json!({})));
    w.synced("root", json!({}));
    let uid = w.get("cm/app").uid();

    w.chart("1.0.0").template("check", r#"{{ $_ := required "name a value" .Values.value }}"#);
    let chart = json!({"spec": {"sourceRef": {"name": "charts"}}});
    w.repo.write("root/app.yaml", release("app", json!({"chart": chart}))).write("root/a.yaml", config_map("a", "2"));
    w.push();
    w.reconcile("gitrepo/charts");
    let root = w.until("ks/root", |root| root.message().contains("cannot render"));
    assert_eq!((root.reason(), waits(&root), &*w.value("a")), ("PruneWaiting", vec!["Prune app".to_owned()], "2"));
    assert_has(w.moorline("why ks/root").ok(), "name a value");
    assert!(is_intact(&w, "cm/app", &uid));

    w.repo.write("root/app.yaml", release("app", json!({"chart": chart, "values": {"value": "3"}})));
    w.applied("ks/root", &w.push());
    w.wait_value("app", "3");
    assert!(is_intact(&w, "cm/app", &uid));
}

#[test]
fn a_rename_with_a_misspelt_path_waits_until_that_is_mended() {
    let w = World::new();
    w.repo.write("root/r.yaml", config_map("r", "1")).write("app/a.yaml", config_map("a", "1"));
    let commit = |name, path| {
        w.repo.write("root/app.yaml", kustomization(name, json!({"path": path})));
        w.push()
    };
    let revision = commit("old", "app");
    w.create(kustomization("root", json!({})));
    w.applied("ks/old", &revision);
    let uid = w.get("cm/a").uid();

    commit("new", "ap");
    w.until("ks/root", |root| root.message().contains("/new, which cannot render"));
    assert!(w.exists("ks/old") && is_intact(&w, "cm/a", &uid));
    let revision = commit("new", "app");
    w.applied("ks/new", &revision);
    w.applied("ks/root", &revision);
    assert!(!w.exists("ks/old") && is_intact(&w, "cm/a", &uid));
}

#[test]
fn a_volume_that_two_children_declare_is_guarded_when_both_are_removed() {
    let w = World::new();
    for name in ["r1", "r2", "r3"] {
        w.repo.write(&format!("root/{name}.yaml"), config_map(name, "1"));
    }
    w.repo.write("root/a.yaml", kustomization("a", json!({}))).write("a/data.yaml", claim("data"));
    w.applied("ks/a", &w.deploy("root", json!({})));
    w.repo.write("root/b.yaml", kustomization("b", json!({}))).write("b/data.yaml", claim("data"));
    w.attempted("ks/b", &w.push(), "OwnershipConflict");
    let uid = w.get("pvc/data").uid();

    w.repo.remove("root/a.yaml").remove("root/b.yaml");
    w.attempted("ks/root", &w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/root").ok(), "its teardown deletes PersistentVolumeClaim");
    assert!(is_intact(&w, "pvc/data", &uid));
}

#[test]
fn a_namespace_stays_for_a_declared_volume_and_a_plan_names_whatever_else_would_go() {
    let w = World::new();
    let [used, other] = ["used", "other"].map(|name| format!("{}-{name}", w.ns));
    w.repo.write("app/used.yaml", namespace(&used)).write("app/data.yaml", placed(claim("data"), &used));
    w.repo.write("app/other.yaml", namespace(&other)).write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    let uid = w.get(&format!("ns/{used}")).uid();
    w.repo.remove("app/used.yaml");
    w.applied("ks/app", &w.push());
    assert!(is_intact(&w, &format!("ns/{used}"), &uid));

    w.create(placed(claim("by-hand"), &other));
    w.repo.remove("app/other.yaml");
    let plan = w.attempted("ks/app", &w.push(), "AwaitingApproval").pending();
    let shown = w.moorline("diff ks/app").ok();
    assert_has(&shown, "1 other object would go with it");
    assert_has(&shown, &format!("PersistentVolumeClaim/{other}/by-hand"));

    // The approval is for what was shown.
    w.create(placed(config_map("late", "1"), &other));
    w.annotate("ks/app", "approve", &plan);
    w.new_plan("ks/app", &plan);
    w.create(annotated(placed(config_map("kept", "1"), &other), "moorline.dev/prune", "disabled"));
    assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
    assert!(w.get(&format!("ns/{other}"))["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_hook_s_volume_is_guarded_when_its_delete_policy_changes() {
    let w = World::new();
    w.chart("1.0.0").template("data", hook(claim("data"), "pre-install", 0, ""));
    w.released(json!({}));
    let uid = w.get("pvc/data").uid();
    w.chart("1.1.0").template("data", hook(claim("data"), "pre-install,pre-upgrade", 0, "hook-succeeded"));
    assert_has(w.attempted("hr/app", &w.push(), "AwaitingApproval").message(), "takes its data");
    assert!(is_intact(&w, "pvc/data", &uid));
}

#[test]
fn a_misspelt_shard_holds_up_only_the_prune() {
    let w = World::new();
    for name in ["a", "b", "old"] {
        w.repo.write(&format!("root/{name}.yaml"), config_map(name, "1"));
    }
    w.repo.write("lost/l.yaml", config_map("l", "1"));
    w.synced("root", json!({}));
    w.create(with(kustomization("lost", json!({})), json!({"metadata": {"labels": {"moorline.dev/shard": "nrth"}}})));

    w.repo.write("root/a.yaml", config_map("a", "2")).remove("root/old.yaml");
    let root = w.attempted("ks/root", &w.push(), "PruneWaiting");
    assert_eq!((waits(&root), &*w.value("a"), w.exists("cm/old")), (vec!["Prune lost".to_owned()], "2", true));
    assert_has(w.moorline("why ks/root").ok(), "--shard nrth");
    w.patch("cm/b", json!({"data": {"value": "by hand"}}));
    w.wait_value("b", "1");

    w.patch("ks/lost", json!({"metadata": {"labels": null}}));
    w.wait("ks/root", "Succeeded");
    assert!(!w.exists("cm/old"));
}

#[test]
fn parents_whose_children_depend_on_each_other_s_parent_are_torn_down() {
    let w = World::new();
    for (parent, other) in [("p", "q"), ("q", "p")] {
        let child = kustomization(&format!("{parent}-child"), json!({"dependsOn": [{"name": other}]}));
        w.repo.write(&format!("{parent}/child.yaml"), child);
        w.repo.write(&format!("{parent}-child/a.yaml"), config_map(parent, "1"));
    }
    w.synced("p", json!({}));
    w.synced("q", json!({}));
    ["p", "q"].iter().for_each(|name| w.wait_value(name, "1"));

    w.delete("ks/p");
    assert_eq!(waits(&w.wait("ks/p", "DeletionBlocked")), ["Dependent q-child"]);
    w.delete("ks/q");
    ["ks/p", "ks/q", "cm/p", "cm/q"].iter().for_each(|what| w.wait_gone(what));
}

#[test]
fn a_parent_that_depends_on_the_child_that_it_must_change_is_reported_as_a_cycle() {
    let w = World::new();
    w.repo.write("parent/child.yaml", kustomization("child", json!({}))).write("child/a.yaml", config_map("a", "1"));
    w.applied("ks/child", &w.deploy("parent", json!({})));
    w.patch("ks/parent", json!({"spec": {"dependsOn": [{"name": "child"}]}}));
    w.patch("ks/parent", json!({"spec": {"retryInterval": "200ms"}}));
    w.repo.write("parent/child.yaml", kustomization("child", json!({"prune": false})));
    w.push();
    let path = format!("Kustomization/{0}/child -> Kustomization/{0}/parent -> Kustomization/{0}/child", w.ns);
    assert_has(w.wait("ks/child", "DependencyCycle").message(), &path);
    w.patch("ks/parent", json!({"spec": {"dependsOn": null}}));
    w.wait("ks/child", "Succeeded");
}

#[test]
fn a_spec_that_comes_back_half_way_minds_its_parent_s_source_again() {
    let w = World::new();
    let child =
        |path: &str| kustomization("child", json!({"path": path, "pruneGuard": false, "sourceRef": {"name": "other"}}));
    let waits_with = |kept: &str| {
        w.until("ks/child", |child| child.reason() == "PruneWaiting" && child.message().contains("cannot render"));
        assert_eq!((w.reconcile("ks/child").reason(), w.exists(kept)), ("PruneWaiting", true));
    };
    w.repo.write("one/a.yaml", config_map("first", "1")).write("two/a.yaml", config_map("second", "1"));
    w.repo.write("root/child.yaml", child("one")).write("heir/stays.yaml", config_map("stays", "1"));
    w.repo.write("root/heir.yaml", kustomization("heir", json!({})));
    w.synced("root", json!({}));
    w.create(git_repository("other", w.repo.url(), json!({})));
    w.wait("ks/child", "Succeeded");
    w.wait("ks/heir", "Succeeded");

    w.repo.write("root/child.yaml", child("two")).write("heir/a.yaml", "kind: ConfigMap\nmetadata:\n\tname: first");
    w.applied("ks/root", &w.push());
    w.wait_value("second", "1");
    waits_with("cm/first");
    w.repo.write("root/child.yaml", child("one")).write("heir/a.yaml", "kind: ConfigMap\nmetadata:\n\tname: second");
    w.applied("ks/root", &w.push());
    waits_with("cm/second");
}
