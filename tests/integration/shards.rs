//! `--shard`. The world's daemon serves what has no label, and a second one the shard `b`.

use rustix::process::Signal;

use crate::support::{charts::release, manifests::*, modules::*, stand_in::StandIn, workloads::*, *};

fn in_b(resource: Value) -> Value {
    with(resource, json!({"metadata": {"labels": {"moorline.dev/shard": "b"}}}))
}

fn sharded() -> (Daemon, World) {
    let w = World::new();
    (w.replica("b", &["--shard", "b"]), w)
}

#[test]
fn each_shard_serves_its_own_and_sources_dependencies_and_notifiers_work_across() {
    let ((b, w), service) = (sharded(), StandIn::start());
    w.create(notifier("all", json!({"type": "generic", "address": format!("{}/all", service.url)})));
    w.wait("Notifier/all", "Succeeded");
    w.repo.write("base/a.yaml", config_map("base", "1")).write("app/a.yaml", config_map("app", "1"));
    w.chart("1.0.0");
    let revision = w.deploy("base", json!({"approvePlan": "manual"}));
    w.create(in_b(kustomization("app", json!({"dependsOn": [{"name": "base"}]}))));
    w.create(release("chart", json!({"dependsOn": [{"kind": "Kustomization", "name": "app"}]})));
    w.wait("ks/app", "DependencyNotReady");
    w.approve("ks/base");
    w.applied("hr/chart", &revision);
    assert_eq!(w.value("app"), "1");
    service.wait("/all", "\"name\":\"app\"");

    let holders = ["moorline", "moorline-shard-b"]
        .map(|name| w.get(&format!("lease/{HOME}/{name}"))["spec"]["holderIdentity"].clone());
    assert!(holders[0] != holders[1] && holders.iter().all(Value::is_string));
    let passed =
        |log: &str, name: &str| log.contains(&format!("reconcile ended resource=Kustomization/{}/{name} ", w.ns));
    assert_eq!([passed(&w.log(), "base"), passed(&w.log(), "app")], [true, false]);
    assert_eq!([passed(&b.log(), "base"), passed(&b.log(), "app")], [false, true]);
}

#[test]
fn a_shard_applies_the_revision_that_the_source_names_even_if_the_remote_has_moved_on() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let revision = w.push();
    w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    w.create(in_b(kustomization("app", json!({}))));
    assert_has(w.moorline("why ks/app").ok(), "--shard b");
    let _b = w.replica("b", &["--shard", "b"]);
    w.applied("ks/app", &revision);
    assert_eq!(w.value("a"), "1");
    w.applied("ks/app", &w.push());
}

#[test]
fn an_object_that_moves_to_another_shard_lives_on_however_late_that_is() {
    let (b, w) = sharded();
    w.repo
        .write("one/x.yaml", config_map("x", "1"))
        .write("one/y.yaml", config_map("y", "1"))
        .write("one/keep.yaml", config_map("keep", "1"));
    w.repo.write("two/z.yaml", config_map("z", "1"));
    w.synced("one", json!({"retryInterval": "100ms"}));
    w.create(in_b(kustomization("two", json!({}))));
    w.wait("ks/two", "Succeeded");
    let uid = w.get("cm/x").uid();

    b.signal(Signal::STOP);
    w.repo.remove("one/x.yaml").remove("one/y.yaml").write("two/x.yaml", config_map("x", "2"));
    let revision = w.push();
    assert_has(w.wait("ks/one", "DependencyNotReady").message(), "two");
    assert!(w.exists("cm/x") && w.exists("cm/y"));
    b.signal(Signal::CONT);
    w.applied("ks/two", &revision);
    w.wait_gone("cm/y");
    assert_eq!((w.get("cm/x").uid(), w.value("x")), (uid, "2".into()));

    w.repo.write("one/z.yaml", config_map("z", "stolen"));
    assert_has(w.attempted("ks/one", &w.push(), "OwnershipConflict").message(), "two");
    assert_eq!(w.value("z"), "1");
}

#[test]
fn a_child_in_another_shard_meets_the_gate_that_the_same_commit_gives_it() {
    let (_b, w) = sharded();
    let child = |gate: &str| in_b(kustomization("child", json!({"approvePlan": gate})));
    w.repo.write("top/child.yaml", child("auto")).write("child/a.yaml", config_map("a", "1"));
    w.synced("top", json!({}));
    w.wait_value("a", "1");
    w.patch("ks/top", json!({"spec": {"approvePlan": "manual"}}));
    w.repo.write("top/child.yaml", child("manual")).write("child/a.yaml", config_map("a", "2"));
    let revision = w.push();
    assert_has(w.wait("ks/child", "DependencyNotReady").message(), "has an unapplied change");
    w.approve("ks/top");
    w.attempted("ks/child", &revision, "AwaitingApproval");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn a_resource_moves_between_shards_with_its_plan_and_its_inventory() {
    let (b, w) = sharded();
    w.add_gated_app();
    let plan = w.propose("2");
    w.patch("ks/app", in_b(json!({})));
    b.wait_log("outcome=Gated");
    w.annotate("ks/app", "approve", &plan);
    w.wait_value("a", "2");
    w.wait("ks/app", "Succeeded");

    w.patch("ks/app", json!({"metadata": {"labels": null}}));
    w.delete("ks/app");
    w.approve("ks/app");
    w.wait_gone("ks/app");
    assert!(!w.exists("cm/a"));
}

#[test]
fn a_pause_by_another_shard_is_not_undone() {
    let (_b, w) = sharded();
    w.repo.write("app/web.yaml", web("app:1", 3));
    let synced = w.synced("app", json!({}));
    w.create(in_b(managed("web", json!({}))));
    for (state, replicas) in [("Paused", 0), ("Running", 3), ("Paused", 0)] {
        w.desire(state.into());
        w.phase(state);
        assert_eq!(
            (&w.reconcile("ks/app")["status"]["plan"], w.replicas()),
            (&synced["status"]["plan"], json!(replicas))
        );
    }
}

#[test]
fn a_module_that_moves_during_an_apply_saves_its_state() {
    let (_b, w) = sharded();
    let revision = w.module("m", &(datum("a", "1") + &shell("b", "terraform_data.a", &w.door())), json!({}));
    let tofu = w.at_door();
    w.patch("tf/m", in_b(json!({})));
    eventually(|| rustix::process::test_kill_process(tofu).is_err() && w.lock_holder("m").is_null());
    assert_eq!(w.in_state("m"), ["a", "b"]);
    w.open_door();
    // The state is in doubt unless the old shard has recorded the end of its apply before the new one looks.
    if w.until("tf/m", |tf| ["AwaitingApproval", "Succeeded"].contains(&tf.reason())).reason() != "Succeeded" {
        w.approve("tf/m");
    }
    w.applied("tf/m", &revision);
    assert_eq!(w.in_state("m"), ["a", "b"]);
}
