//! Objects that leave Git, move, or are claimed twice.

use crate::support::{manifests::*, *};

#[test]
fn an_emptied_path_waits_and_a_missing_one_is_an_error() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.repo.remove("app");
    assert_has(w.attempted("ks/app", &w.push(), "BuildFailed").message(), "app: the path does not exist");
    w.repo.write("app/README.md", "Nothing here.");
    let revision = w.push();
    assert_has(w.attempted("ks/app", &revision, "AwaitingApproval").message(), "prunes all or most objects");
    assert!(w.exists("cm/a"));
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    assert!(!w.exists("cm/a"));
}

#[test]
fn a_mass_prune_is_held_as_its_own_plan_while_deploys_go_ahead() {
    let w = World::new();
    for index in 0..10 {
        w.repo.write(
            &format!("app/{}/{index}.yaml", if index < 6 { "old" } else { "rest" }),
            config_map(&format!("c{index}"), "1"),
        );
    }
    w.synced("app", json!({}));
    w.repo.remove("app/old");
    let held = w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert_eq!(held["status"]["plan"]["summary"], "6 to delete");

    // Enough new objects to make six a minority.
    for index in 0..10 {
        w.repo.write(&format!("app/new/{index}.yaml"), config_map(&format!("new{index}"), "1"));
    }
    let revision = w.push();
    w.wait_value("new9", "1");
    w.attempted("ks/app", &revision, "AwaitingApproval");
    w.start(&[]);
    assert_eq!(w.reconcile("ks/app").pending(), held.pending());
    assert!(w.exists("cm/c0"));
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    assert!(!w.exists("cm/c0") && w.exists("cm/c6"));
}

#[test]
fn a_held_prune_keeps_its_id_and_its_rejection_through_other_deploys() {
    let w = World::new();
    w.repo.write("base/b.yaml", config_map("b", "0"));
    w.repo.write("app/a.yaml", config_map("a", "0")).write("app/data.yaml", claim("data"));
    w.synced("base", json!({}));
    w.synced("app", json!({"dependsOn": [{"name": "base"}]}));
    w.repo.remove("app/data.yaml");
    let plan = w.attempted("ks/app", &w.push(), "AwaitingApproval").pending();
    w.annotate("ks/app", "reject", &plan);
    for value in ["1", "2", "3", "4"] {
        w.repo.write("app/a.yaml", config_map("a", value)).write("base/b.yaml", config_map("b", value));
        let revision = w.push();
        w.wait_value("a", value);
        let held =
            w.until("ks/app", |ks| ks["status"]["lastAttemptedRevision"] == revision && ks.standing()[1] == "Manual");
        assert_eq!((held.reason(), held.pending()), ("PlanRejected", plan.clone()));
    }
}

#[test]
fn a_claim_is_guarded_unless_the_guard_is_off() {
    let w = World::new();
    w.repo
        .write("app/a.yaml", config_map("a", "1"))
        .write("app/b.yaml", config_map("b", "1"))
        .write("app/data.yaml", claim("data"));
    w.synced("app", json!({}));
    w.repo.remove("app/b.yaml");
    w.applied("ks/app", &w.push());
    assert!(!w.exists("cm/b"));
    w.repo.remove("app/data.yaml");
    let revision = w.push();
    w.attempted("ks/app", &revision, "AwaitingApproval");
    assert!(w.get("pvc/data")["metadata"]["deletionTimestamp"].is_null());
    w.patch("ks/app", json!({"spec": {"pruneGuard": false}}));
    assert_eq!(w.applied("ks/app", &revision).pending(), "");
    assert!(!w.exists("pvc/data"));
}

#[test]
fn what_a_half_applied_commit_created_is_pruned_by_its_revert() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/old.yaml", config_map("old", "1"));
    w.synced("app", json!({}));
    let _lift = w.refuse("CREATE", "deployments", "object.kind == 'Deployment'");
    w.repo
        .write("app/new.yaml", config_map("new", "1"))
        .write("app/web.yaml", deployment("web", "v1"))
        .remove("app/old.yaml");
    assert_has(w.attempted("ks/app", &w.push(), "ApplyFailed").message(), "injected fault");
    assert!(w.exists("cm/new") && w.exists("cm/old"), "deletes follow a successful apply");

    w.restart_on_empty_disk();
    w.repo.git("revert --no-commit HEAD");
    w.applied("ks/app", &w.push());
    assert!(!w.exists("cm/new") && w.exists("cm/old"));
}

#[test]
fn a_refused_delete_stays_owned_and_is_retried() {
    let w = World::new();
    for name in ["a", "stuck", "free"] {
        w.repo.write(&format!("app/{name}.yaml"), config_map(name, "1"));
    }
    w.synced("app", json!({"retryInterval": "200ms"}));
    let lift = w.refuse("DELETE", "configmaps", "request.name == 'stuck'");
    w.repo.remove("app/stuck.yaml").remove("app/free.yaml");
    let revision = w.push();
    assert_has(w.attempted("ks/app", &revision, "PruneFailed").message(), "stuck");
    assert!(w.exists("cm/stuck") && !w.exists("cm/free"));
    w.start(&[]);
    lift();
    w.applied("ks/app", &revision);
    assert!(!w.exists("cm/stuck"));
}

#[test]
fn what_is_spared_or_no_longer_ours_is_not_deleted() {
    let w = World::new();
    w.repo.write("app/stays.yaml", config_map("stays", "1"));
    w.repo.write("app/gone/git.yaml", annotated(config_map("git", "1"), "moorline.dev/prune", "disabled"));
    for name in ["hand", "remade"] {
        w.repo.write(&format!("app/gone/{name}.yaml"), config_map(name, "1"));
    }
    w.synced("app", json!({}));
    w.kubectl("annotate cm hand moorline.dev/prune=disabled").ok();
    w.reconcile("ks/app");
    // Our labels alone authorise nothing.
    w.create(with(
        config_map("lookalike", "1"),
        json!({"metadata": {"labels": w.get("cm/stays")["metadata"]["labels"]}}),
    ));
    w.patch("ks/app", json!({"spec": {"suspend": true}}));
    w.wait("ks/app", "Succeeded");
    w.delete("cm/remade");
    w.create(config_map("remade", "1"));
    w.repo.remove("app/gone");
    let revision = w.push();
    w.patch("ks/app", json!({"spec": {"suspend": false}}));
    w.applied("ks/app", &revision);
    assert_eq!(["git", "hand", "remade", "lookalike"].map(|name| w.value(name)), ["1"; 4]);

    w.patch("ks/app", json!({"spec": {"prune": false}}));
    w.repo.remove("app").write("app/README.md", "");
    w.applied("ks/app", &w.push());
    assert!(w.exists("cm/stays"));
}

#[test]
fn a_claim_that_moves_keeps_its_uid_whichever_side_goes_first() {
    let w = World::new();
    w.repo
        .write("a/a.yaml", config_map("a", "1"))
        .write("b/b.yaml", config_map("b", "1"))
        .write("a/data.yaml", claim("data"));
    for name in ["a", "b"] {
        w.synced(name, json!({"pruneGuard": false}));
    }
    let uid = w.get("pvc/data").uid();
    for (from, to, late) in [("a", "b", "b"), ("b", "a", "b"), ("a", "b", ""), ("b", "a", "")] {
        let suspend = |on| (!late.is_empty()).then(|| w.patch(&format!("ks/{late}"), json!({"spec": {"suspend": on}})));
        suspend(true);
        w.repo.remove(&format!("{from}/data.yaml")).write(&format!("{to}/data.yaml"), claim("data"));
        let revision = w.push();
        w.applied("ks/a", &revision);
        suspend(false);
        w.applied("ks/b", &revision);
        let live = w.get("pvc/data");
        assert_eq!((live.uid(), &live["metadata"]["labels"]["moorline.dev/owner-name"]), (uid.clone(), &json!(to)));
        assert!(live["metadata"]["deletionTimestamp"].is_null());
    }
}

#[test]
fn a_hand_over_that_never_happens_leaves_no_orphan() {
    let w = World::new();
    w.repo.write("a/a.yaml", config_map("a", "1")).write("a/x.yaml", config_map("x", "1"));
    w.synced("a", json!({}));
    w.repo.write("b/b.yaml", config_map("b", "1"));
    w.deploy("b", json!({"approvePlan": "manual"}));
    w.repo.remove("a/x.yaml").write("b/x.yaml", config_map("x", "1"));
    w.applied("ks/a", &w.push());
    assert!(w.exists("cm/x"));
    w.repo.remove("b/x.yaml");
    w.push();
    w.wait_gone("cm/x");
}

#[test]
fn an_object_claimed_twice_is_a_conflict_and_neither_deletes_it() {
    let w = World::new();
    w.repo.write("a/x.yaml", config_map("x", "a")).write("b/x.yaml", config_map("x", "b"));
    w.synced("a", json!({}));
    w.deploy("b", json!({}));
    let conflict = w.wait("ks/b", "OwnershipConflict");
    assert_has(conflict.message(), &format!("both Kustomization/{0}/a and Kustomization/{0}/b", w.ns));
    assert_eq!(conflict.standing(), ["Error", "RetryInterval"]);
    let before = w.get("cm/x");
    w.restart_on_empty_disk();
    assert_eq!(w.reconcile("ks/b").reason(), "OwnershipConflict");
    w.delete("ks/b");
    w.wait_gone("ks/b");
    assert_eq!(w.get("cm/x"), before);

    w.deploy("b", json!({}));
    w.wait("ks/b", "OwnershipConflict");
    w.delete("ks/a");
    w.wait("ks/b", "Succeeded");
    assert_eq!((w.get("cm/x").uid(), w.value("x")), (before.uid(), "b".into()));
}

#[test]
fn a_changed_api_version_is_the_same_object() {
    let w = World::new();
    let scaler = |version| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"});
        object(version, "HorizontalPodAutoscaler", "h", json!({"spec": {"scaleTargetRef": target, "maxReplicas": 3}}))
    };
    let path = format!("/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers/h", w.ns);
    w.repo.write("app/h.yaml", scaler("autoscaling/v1"));
    w.synced("app", json!({"pruneGuard": false}));
    let uid = w.get(&path).uid();
    w.repo.write("app/h.yaml", scaler("autoscaling/v2"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.get(&path).uid(), uid);
}

#[test]
fn custom_resources_are_gone_before_their_operator_is_deleted() {
    let w = World::new();
    let group = format!("{}.example", w.ns);
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/op/crd.yaml", widget_crd(&group, &["v1"], &[]));
    w.repo.write("app/op/operator.yaml", deployment("operator", "v1"));
    w.repo.write("app/op/w.yaml", object(&format!("{group}/v1"), "Widget", "w", json!({})));
    w.synced("app", json!({}));
    let widget = format!("/apis/{group}/v1/namespaces/{}/widgets/w", w.ns);
    w.patch(&widget, json!({"metadata": {"finalizers": ["test.example/operator"]}}));
    w.repo.remove("app/op");
    let revision = w.push();
    let plan = w.approve("ks/app");
    w.until("ks/app", |ks| ks.message().contains("waiting for Widget"));
    w.start(&[]);
    w.reconcile("ks/app");
    assert!(w.exists("deploy/operator"));

    w.patch(&widget, json!({"metadata": {"finalizers": null}}));
    assert_eq!(w.applied("ks/app", &revision)["status"]["plan"]["lastApplied"], plan);
    assert!(!w.exists("deploy/operator"));
    assert!(!w.exists(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group}")));
}

#[test]
fn a_namespace_that_holds_anothers_objects_is_left_in_place() {
    let w = World::new();
    let shared = format!("{}-shared", w.ns);
    w.repo.write("base/ns.yaml", namespace(&shared)).write("app/a.yaml", placed(config_map("a", "1"), &shared));
    w.synced("base", json!({}));
    w.synced("app", json!({}));
    w.delete("ks/base");
    w.wait_gone("ks/base");
    assert_has(w.event("LeftInPlace"), &shared);
    assert_eq!(w.get(&format!("ns/{shared}"))["status"]["phase"], "Active");
}

#[test]
fn a_move_into_a_file_that_does_not_parse_deletes_nothing_that_the_file_names() {
    let w = World::new();
    for name in ["a", "moved", "dropped"] {
        w.repo.write(&format!("a/{name}.yaml"), config_map(name, "1"));
    }
    w.repo.write("b/b.yaml", config_map("b", "1"));
    w.synced("a", json!({}));
    w.synced("b", json!({}));
    let uid = w.get("cm/moved").uid();
    w.repo
        .remove("a/moved.yaml")
        .remove("a/dropped.yaml")
        .write("b/moved.yaml", format!("{} }}", config_map("moved", "1")));
    w.attempted("ks/a", &w.push(), "PruneWaiting");
    assert!(!w.exists("cm/dropped"));
    w.repo.write("b/moved.yaml", config_map("moved", "2"));
    w.applied("ks/b", &w.push());
    assert_eq!(w.get("cm/moved").uid(), uid);
}

#[test]
fn a_move_to_a_looser_gate_waits() {
    let w = World::new();
    w.repo
        .write("a/a.yaml", config_map("a", "1"))
        .write("a/x.yaml", config_map("x", "1"))
        .write("b/b.yaml", config_map("b", "1"));
    w.synced("a", json!({}));
    w.synced("b", json!({}));
    w.patch("ks/a", json!({"spec": {"approvePlan": "manual"}}));
    w.repo.remove("a/x.yaml").write("b/x.yaml", config_map("x", "2"));
    w.attempted("ks/b", &w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/b").ok(), "whose gate is stricter");
    assert_eq!(w.value("x"), "1");
    w.approve("ks/b");
    w.wait_value("x", "2");
}

#[test]
fn a_plan_that_ends_in_a_wait_is_told_of_once_it_is_complete() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/slow.yaml", config_map("slow", "1"));
    w.synced("app", json!({}));
    w.patch("cm/slow", json!({"metadata": {"finalizers": ["test.example/slow"]}}));
    w.repo.write("app/a.yaml", config_map("a", "2")).remove("app/slow.yaml");
    w.push();
    w.until("ks/app", |ks| ks.message().contains("to be deleted"));
    let plan = w.get("ks/app")["status"]["plan"]["lastApplied"].take();
    w.repo.write("app/b.yaml", config_map("b", "1"));
    w.push();
    w.wait_value("b", "1");
    w.patch("cm/slow", json!({"metadata": {"finalizers": null}}));
    let told = format!(
        "applied {}: delete ConfigMap/{1}/slow, update ConfigMap/{1}/a (data.value)",
        plan.as_str().unwrap(),
        w.ns
    );
    until(|| w.log(), |log| log.contains(&told));
}

#[test]
fn a_hold_in_between_does_not_make_a_mass_prune_look_small() {
    let w = World::new();
    w.repo.write("app/old/1.yaml", config_map("one", "1")).write("app/old/2.yaml", config_map("two", "1"));
    w.synced("app", json!({}));
    w.repo.remove("app/old").write("app/new.yaml", config_map("new", "1"));
    let held = w.attempted("ks/app", &w.push(), "AwaitingApproval");
    w.patch("ks/app", json!({"spec": {"dependsOn": [{"name": "absent"}]}}));
    w.repo.write("app/new.yaml", config_map("new", "2"));
    let revision = w.push();
    w.wait("ks/app", "DependencyNotReady");
    w.patch("ks/app", json!({"spec": {"dependsOn": null}}));
    w.wait_value("new", "2");
    assert_eq!(w.attempted("ks/app", &revision, "AwaitingApproval").pending(), held.pending());
    assert!(w.exists("cm/one") && w.exists("cm/two"));
}

#[test]
fn a_held_prune_stays_held_when_it_shrinks_or_its_resource_is_renamed() {
    let w = World::new();
    for index in 0..10 {
        w.repo.write(
            &format!("app/{}/{index}.yaml", if index < 9 { "old" } else { "rest" }),
            config_map(&format!("c{index}"), "1"),
        );
    }
    w.repo
        .write("parent/child.yaml", kustomization("app", json!({})))
        .write("parent/other.yaml", config_map("other", "1"));
    w.applied("ks/app", &w.deploy("parent", json!({})));
    w.repo.remove("app/old");
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    w.restart_on_empty_disk();
    w.delete("cm/c0");
    assert_eq!(w.reconcile("ks/app")["status"]["plan"]["summary"], "8 to delete");
    w.repo.write("parent/child.yaml", kustomization("renamed", json!({"path": "app"})));
    w.attempted("ks/parent", &w.push(), "AwaitingApproval");
    assert!(w.exists("cm/c1"));
}

#[test]
fn what_is_created_while_an_api_is_missing_does_not_make_a_mass_prune_look_small() {
    let (w, group) = (World::pristine(), "absent.test");
    w.start(&[]);
    w.add_source();
    w.repo.write("app/old.yaml", config_map("old", "1"));
    w.synced("app", json!({}));
    let spec = json!({"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100});
    let service = object("apiregistration.k8s.io/v1", "APIService", &format!("v1.{group}"), json!({"spec": spec}));
    w.repo.remove("app/old.yaml").write("app/new.yaml", config_map("new", "1")).write("app/api/service.yaml", service);
    w.repo.write("app/api/user.yaml", object(&format!("{group}/v1"), "Widget", "a", json!({})));
    w.attempted("ks/app", &w.push(), "ApplyFailed");
    w.repo.remove("app/api");
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert!(w.exists("cm/new") && w.exists("cm/old"));
}
