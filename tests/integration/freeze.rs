//! The kind `Freeze`. When one is in force, and on what, is in the unit tests of `gate/freeze.rs`.

use jiff::{SignedDuration, Timestamp};

use crate::support::{manifests::*, *};

fn freeze(spec: Value) -> Value {
    object("moorline.dev/v1", "Freeze", "sale", json!({"spec": with(json!({"reason": "sale"}), spec)}))
}

#[test]
fn it_holds_parents_children_and_approved_plans_until_the_thaw_and_yields_to_an_override() {
    let w = World::gated();
    w.repo.write("top/child.yaml", kustomization("child", json!({}))).write("child/c.yaml", config_map("c", "1"));
    w.applied("ks/child", &w.deploy("top", json!({})));
    assert_has(w.moorline("freeze -A --reason=INC-1").ok(), "on 3 resources");

    w.repo.write("child/c.yaml", config_map("c", "2"));
    let plan = w.propose("2");
    let held = w.wait("ks/child", "Frozen");
    assert_has(held.message(), &format!("is frozen by Freeze/{HOME}/freeze-"));
    assert_has(w.moorline("why ks/top").ok(), ": INC-1");
    w.moorline(&format!("approve ks/app {plan}")).ok();
    assert_has(w.wait("ks/app", "Frozen").message(), "is approved and is frozen");
    w.restart_on_empty_disk();
    assert_eq!([w.reconcile("ks/app").reason(), &w.value("a"), &w.value("c")], ["Frozen", "1", "1"]);
    let viewer = w.account("viewer", "get,list");
    for page in ["/", "/graph", "/audit", "/plans", &format!("/resources/{}/kustomizations/app/plan", w.ns)] {
        let page = w.http(&format!("GET {page}"), &[("Authorization", &format!("Bearer {}", viewer.token))], "");
        assert_has(page.text, "<strong>Freeze: </strong>resources of yours are frozen");
    }

    w.moorline(&format!("approve ks/child {} --override-window", held.pending())).ok();
    w.wait_value("c", "2");
    w.patch("cm/c", json!({"data": {"value": "hand"}}));
    w.wait("ks/child", "Frozen");
    assert_has(w.moorline("thaw").error(), "no such Freeze is in force");
    w.moorline("thaw -A --comment=over").ok();
    w.wait_value("a", "2");
    w.wait_value("c", "2");
    let entries = w.audit("-A freeze");
    let told = |event: &str| entries.iter().find(|entry| entry["event"] == event).unwrap();
    assert_eq!([&told("freeze")["by"]["name"], &told("thaw")["by"]["name"]], ["admin", "admin"]);
    assert_has(told("thaw")["message"].to_string(), "over");
}

#[test]
fn one_from_git_may_repair_drift_and_ends_by_the_clock_or_by_a_commit() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.repo.write("app/freeze.yaml", freeze(json!({"schedule": "* * * * *", "duration": "1h", "repairDrift": true})));
    w.synced("app", json!({}));
    w.repo.write("app/a.yaml", config_map("a", "2"));
    w.attempted("ks/app", &w.push(), "Frozen");
    w.patch("cm/b", json!({"data": {"value": "hand"}}));
    w.wait_value("b", "1");
    assert_eq!(w.value("a"), "1");
    w.repo.remove("app/freeze.yaml");
    w.applied("ks/app", &w.push());
    w.wait_gone("Freeze/sale");
    assert!(w.audit("freeze/sale").iter().any(|entry| entry["event"] == "thaw"));

    w.create(freeze(json!({})));
    w.repo.write("app/a.yaml", config_map("a", "3"));
    w.attempted("ks/app", &w.push(), "Frozen");
    let until = Timestamp::now() + SignedDuration::from_secs(1);
    w.patch("Freeze/sale", json!({"spec": {"until": until}}));
    w.wait_value("a", "3");
    assert!(Timestamp::now() >= until);
    w.until("Freeze/sale", |freeze| freeze.message() == "it is not in force");
}

#[test]
fn a_tenant_s_covers_only_its_namespace() {
    let w = World::new();
    let other = format!("{}-other", w.ns);
    w.create(namespace(&other));
    w.create(placed(freeze(json!({"namespaces": ["*", w.ns]})), &other));
    assert_has(w.wait(&format!("Freeze/{other}/sale"), "InvalidSpec").message(), "It covers its own namespace");
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.create(placed(git_repository("repo", w.repo.url(), json!({})), &other));
    w.create(placed(kustomization("app", json!({})), &other));
    w.wait(&format!("ks/{other}/app"), "Frozen");
}

#[test]
fn a_label_is_no_way_out_and_one_from_git_comes_back_and_ends_beside_a_teardown() {
    let w = World::new();
    let sale = |reason: &str| freeze(json!({"reason": reason, "matchLabels": {"tier": "web"}}));
    let child = kustomization("child", json!({"path": "child"}));
    w.repo.write("app/child.yaml", with(child.clone(), json!({"metadata": {"labels": {"tier": "web"}}})));
    w.repo.write("child/a.yaml", config_map("a", "1")).write("app/stays.yaml", config_map("stays", "1"));
    w.synced("app", json!({"pruneGuard": false}));
    w.wait("ks/child", "Succeeded");
    w.repo.write("app/freeze.yaml", sale("first"));
    w.applied("ks/app", &w.push());
    w.moorline("thaw").ok();
    w.until("Freeze/sale", |freeze| freeze.message() == "it is not in force");
    w.repo.write("app/freeze.yaml", sale("second"));
    w.push();
    w.until("Freeze/sale", |freeze| freeze.message().contains("second"));

    w.repo.write("app/child.yaml", child).write("child/a.yaml", config_map("a", "2"));
    w.applied("ks/app", &w.push());
    assert_eq!((w.reconcile("ks/child").reason(), &*w.value("a")), ("Frozen", "1"));
    w.repo.remove("app/child.yaml");
    w.push();
    w.until("ks/child", |child| child["metadata"]["deletionTimestamp"].is_string() && child.reason() == "Frozen");
    w.repo.remove("app/freeze.yaml");
    w.push();
    w.wait_gone("ks/child");
}
