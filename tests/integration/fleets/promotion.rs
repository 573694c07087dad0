//! `spec.promotion`, `promote`, `versions` and `rollback --to`.

use super::*;
use crate::support::{charts::release, git_servers::HttpGit, modules::*, registry::Registry};

fn after(stage: &str, soak: &str) -> Value {
    json!({"promotion": {"after": [{"name": stage}], "soak": soak}})
}

/// Both environments get this value, each in a ConfigMap of its own name.
fn write(w: &World, value: &str) {
    for name in ["staging", "production"] {
        w.repo.write(&format!("{name}/map.yaml"), config_map(name, value));
    }
}

fn push(w: &World, value: &str) -> String {
    write(w, value);
    w.push()
}

/// Both have applied the value 1. Then production gets this spec.
fn two_stages(w: &World, spec: Value) -> String {
    write(w, "1");
    let revision = w.deploy("staging", json!({}));
    w.create(kustomization("production", after("staging", "0s")));
    w.applied("ks/production", &revision);
    w.patch("ks/production", json!({"spec": spec}));
    w.applied("ks/production", &revision);
    revision
}

fn soaking_since(w: &World) -> Value {
    let soaks = w.get("ks/staging")["status"]["promotion"]["soaks"].take();
    soaks.as_array().unwrap().last().unwrap()["healthySince"].clone()
}

#[test]
fn production_takes_what_has_soaked_and_not_the_head_even_after_a_restart_on_an_empty_disk() {
    let w = World::new();
    let first = two_stages(&w, after("staging", "1h"));
    w.repo.write("staging/web.yaml", deployment("web", "registry.example/web:2"));
    let second = push(&w, "2");
    assert_eq!(says(&w, "ks/production", "it soaks in Kustomization/").reason(), "Succeeded");
    let since = soaking_since(&w);

    let listed = w.moorline("versions").ok();
    let row = |name: &str| listed.lines().find(|line| line.contains(&format!("/{name} "))).unwrap().to_owned();
    assert!(row("production").contains(&first[..18]) && row("production").contains(&second[..18]), "{listed}");
    assert_has(listed.lines().last().unwrap(), "web:2");
    assert_has(w.moorline("why ks/production").ok(), "moorline promote");

    // Neither an unrelated commit nor a restart starts the soak again, and drift is repaired from the old revision.
    w.repo.write("README.md", "More.");
    let third = w.push();
    w.applied("ks/staging", &third);
    w.restart_on_empty_disk();
    w.patch("cm/production", json!({"data": {"value": "by hand"}}));
    w.wait_value("production", "1");
    w.reconcile("ks/staging");
    assert_eq!(soaking_since(&w), since);
    w.applied("ks/production", &first);

    w.patch("ks/production", json!({"spec": after("staging", "1s")}));
    w.applied("ks/production", &third);
    // A commit to production's files alone has nothing to soak.
    w.patch("ks/production", json!({"spec": after("staging", "1500ms")}));
    w.repo.write("production/map.yaml", config_map("production", "own"));
    w.applied("ks/production", &w.push());
    assert_eq!((w.value("production"), soaking_since(&w)), ("own".into(), since));
}

#[test]
fn old_health_promotes_nothing_and_a_later_failure_or_rollback_withdraws_the_plan() {
    let w = World::new();
    w.repo.write("staging/web.yaml", deployment("web", "web:1"));
    let first = two_stages(&w, json!({"approvePlan": "manual"}));
    w.repo.write("staging/web.yaml", simulated(deployment("web", "web:2"), "pending"));
    push(&w, "2");
    says(&w, "ks/production", "it is not healthy in");
    assert_eq!(w.reconcile("ks/production").pending(), "");
    // What is not healthy runs all the same, and is named however far upstream it is.
    w.repo.write("last/map.yaml", config_map("last", "1"));
    let latest = w.deploy("last", after("production", "0s"));
    w.until("ks/staging", |ks| {
        ks["status"]["lastAttemptedRevision"] == latest && ks["status"]["waitingFor"].is_array()
    });
    let listed: Value = serde_json::from_str(&w.moorline("versions -o json").ok()).unwrap();
    assert_eq!((&listed[2]["revision"], &listed[2]["images"]), (&json!(latest), &json!(["web:2"])), "{listed}");
    until(|| w.moorline("why ks/last").ok(), |why| why.contains(&format!("Deployment/{}/web", w.ns)));
    w.delete("ks/last");
    w.wait_gone("ks/last");

    w.repo.write("staging/web.yaml", deployment("web", "web:3"));
    push(&w, "3");
    let plan = w.new_plan("ks/production", "");
    assert_has(w.moorline("diff ks/production").ok(), r#""1" -> "3""#);
    // Its Pods go bad, and no commit says so.
    w.patch(
        "deploy/web",
        json!({"spec": {"template": annotated(json!({}), "simulator.moorline.dev/outcome", "pending")}}),
    );
    assert_eq!(says(&w, "ks/production", "it is not healthy in").pending(), "");
    w.annotate("ks/production", "approve", &plan);
    assert_eq!(w.reconcile("ks/production")["status"]["lastAppliedRevision"], first);

    w.repo.remove("staging/web.yaml");
    push(&w, "4");
    w.new_plan("ks/production", &plan);
    w.moorline(&format!("rollback ks/staging --to {}", &hash(&first)[..8])).ok();
    assert_eq!(says(&w, "ks/production", "is rolled back").pending(), "");
    assert_eq!(w.value("production"), "1");
}

#[test]
fn commits_that_come_faster_than_the_soak_do_not_starve_production() {
    let w = World::new();
    two_stages(&w, after("staging", "3s"));
    let mut count = 1;
    // Each commit changes staging.
    eventually(|| {
        count += 1;
        push(&w, &count.to_string());
        w.value("production") != "1"
    });
    let promoted = w.get("ks/production")["status"]["promotion"]["current"]["revision"].take();
    let soaks = w.get("ks/staging")["status"]["promotion"]["soaks"].take();
    let is_it = |soak: &&Value| soak["versions"].as_array().unwrap().iter().any(|one| one["revision"] == promoted);
    assert_eq!(soaks.as_array().unwrap().iter().find(is_it).unwrap()["healthyFor"], "3s", "{soaks:#}");
    w.wait_value("production", &count.to_string());
}

#[test]
fn a_person_skips_the_wait_or_goes_back_and_automation_undoes_neither() {
    let w = World::new();
    write(&w, "0");
    let oldest = w.repo.commit();
    w.repo.git("checkout --quiet -b topic");
    write(&w, "unreviewed");
    let aside = w.repo.commit();
    w.repo.git("checkout --quiet main");
    two_stages(&w, after("staging", "1h"));
    assert_has(w.moorline("promote ks/production").error(), "no version waits");

    let second = push(&w, "2");
    says(&w, "ks/production", "it soaks in");
    let ahead = w.moorline(&format!("rollback ks/production --to {}", hash(&second))).error();
    assert_has(ahead, "no one commit in the history");
    says(&w, "ks/production", "it soaks in");
    assert_has(w.moorline("promote ks/production --revision 1234567").error(), "is not the source's latest");
    assert_has(w.moorline("promote ks/production --comment INC-1").ok(), "Promoted main@");
    w.applied("ks/production", &second);
    assert_has(w.moorline("audit ks/production").ok(), "without its wait: \"INC-1\"");

    assert_has(
        w.moorline(&format!("rollback ks/production --to {}", hash(&aside))).error(),
        "no one commit in the history",
    );
    w.patch("ks/production", json!({"spec": with(after("staging", "0s"), json!({"approvePlan": "manual"}))}));
    w.applied("ks/production", &second);
    assert_has(
        w.moorline(&format!("rollback ks/production --to {}", &hash(&oldest)[..7])).ok(),
        "may wait for approval",
    );
    w.approve("ks/production");
    w.wait("ks/production", "RolledBack");
    w.patch("ks/production", json!({"spec": {"approvePlan": "auto"}}));
    let third = push(&w, "3");
    w.applied("ks/staging", &third);
    assert_eq!((w.reconcile("ks/production").reason(), &*w.value("production")), ("RolledBack", "0"));
    w.moorline("rollback ks/production --cancel").ok();
    assert_eq!(w.applied("ks/production", &third)["status"]["rollback"]["active"], false);
}

#[test]
fn it_holds_across_shards_and_a_force_push_and_what_it_will_want_is_not_pruned() {
    let w = World::without_daemon();
    w.start(&[]);
    let _b = w.replica("b", &["--shard", "b"]);
    let server = HttpGit::start(w.directory.path(), false, &[]);
    w.create(git_repository("repo", &format!("{}/repo", server.base), json!({})));
    w.repo.write("other/moving.yaml", config_map("moving", "1")).write("other/stays.yaml", config_map("stays", "1"));
    let first = two_stages(&w, after("staging", "1h"));
    w.create(kustomization("other", json!({})));
    let uid = w.until("cm/moving", Value::is_object).uid();

    // Production's revision leaves the branch, and its new shard has never had it.
    w.repo.git("mv other/moving.yaml production/");
    write(&w, "2");
    w.repo.git("commit --quiet --all --amend --message=again");
    w.repo.git("reflog expire --expire=now --all");
    w.repo.git("gc --quiet --prune=now");
    let second = w.push();
    assert_has(w.wait("ks/other", "PruneWaiting").message(), "at a version that has yet to come to it");
    w.patch("ks/production", json!({"metadata": {"labels": {"moorline.dev/shard": "b"}}}));
    says(&w, "ks/production", &format!("{} cannot be fetched", &first[..18]));
    w.patch("cm/production", json!({"data": {"value": "by hand"}}));
    w.wait_value("production", "1");

    w.patch("ks/production", json!({"spec": after("staging", "100ms")}));
    w.applied("ks/production", &second);
    w.applied("ks/other", &second);
    assert_eq!(w.get("cm/moving").uid(), uid);
}

#[test]
fn a_dependency_a_parent_and_a_cycle_make_no_one_wait_in_silence() {
    let w = World::new();
    write(&w, "1");
    w.repo.write("base/map.yaml", config_map("base", "1"));
    let production =
        |soak| kustomization("production", with(after("staging", soak), json!({"dependsOn": [{"name": "base"}]})));
    for name in ["staging", "base"] {
        w.repo.write(&format!("root/{name}.yaml"), kustomization(name, json!({})));
    }
    w.repo.write("root/production.yaml", production("0s"));
    w.synced("root", json!({"wait": true}));
    w.repo.write("root/production.yaml", production("1h"));
    let second = push(&w, "2");
    w.applied("ks/root", &second);
    w.repo.write("base/map.yaml", config_map("base", "3"));
    w.applied("ks/root", &push(&w, "3"));
    w.wait_value("staging", "3");
    // Its dependency is ahead of what it is given.
    w.moorline(&format!("promote ks/production --revision {}", hash(&second))).ok();
    w.applied("ks/production", &second);

    w.repo.write("root/production.yaml", production("0s"));
    w.push();
    assert_has(w.wait("ks/root", "AwaitingApproval").message(), "loosens a gate");
    w.create(kustomization("a", with(after("b", "0s"), json!({"path": "none"}))));
    assert_has(w.wait("ks/a", "AwaitingPromotion").message(), "/b does not exist");
    w.create(kustomization("b", with(after("a", "0s"), json!({"path": "none"}))));
    w.wait("ks/a", "DependencyCycle");
}

#[test]
fn a_charts_range_and_a_module_are_promoted_too() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    registry.push_chart(&w, &w.package("1.0.0"));
    let charts = with(registry.spec("charts"), json!({"type": "oci"}));
    w.create(object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": charts})));
    let chart = json!({"chart": {"spec": {"chart": "app", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}});
    w.create(release("staging", chart.clone()));
    w.create(release("production", with(chart, after("staging", "0s"))));
    w.repo.write("module/main.tf", datum("a", "1"));
    let first = w.push();
    w.create(terraform("staging", json!({"path": "module"})));
    w.create(terraform("production", with(json!({"path": "module"}), after("staging", "0s"))));
    w.applied("hr/production", "1.0.0");
    w.applied("tf/production", &first);

    for what in ["hr/production", "tf/production"] {
        w.patch(what, json!({"spec": after("staging", "1h")}));
    }
    registry.push_chart(&w, &w.package("1.1.0"));
    w.reconcile("helmrepo/charts");
    w.repo.write("module/main.tf", datum("a", "2"));
    let second = w.push();
    says(&w, "hr/production", "applied 1.0.0; next is 1.1.0: it soaks in HelmRelease/");
    says(&w, "tf/production", &format!("applied {first}; next is {}: it soaks in Terraform/", &second[..18]));
    assert_has(w.moorline("rollback hr/production --to 1.1.0").error(), "is ahead of what it has applied");
    says(&w, "hr/production", "it soaks in");
    assert_eq!(w.value("production"), "1.0.0");

    for (what, new, old) in [("hr/production", "1.1.0", "1.0.0"), ("tf/production", &*second, &*first)] {
        w.patch(what, json!({"spec": after("staging", "100ms")}));
        w.applied(what, new);
        w.moorline(&format!("rollback {what} --to {old}")).ok();
        assert_eq!(w.wait(what, "RolledBack")["status"]["lastAppliedRevision"], old);
    }
    assert_eq!(w.value("production"), "1.0.0");
}

#[test]
fn an_object_that_moves_into_a_child_whose_new_path_is_not_promoted_yet_stays() {
    let w = World::new();
    w.repo.write("other/moving.yaml", config_map("moving", "1")).write("other/stays.yaml", config_map("stays", "1"));
    w.repo
        .write("child/own.yaml", config_map("own", "1"))
        .write("production/child.yaml", kustomization("child", json!({})));
    let first = two_stages(&w, after("staging", "1h"));
    w.create(kustomization("other", json!({})));
    ["ks/other", "ks/child"].iter().for_each(|what| _ = w.applied(what, &first));
    let uid = w.get("cm/moving").uid();

    w.repo.remove("other/moving.yaml").write("next/moving.yaml", config_map("moving", "1"));
    w.repo.write("next/own.yaml", config_map("own", "1"));
    w.repo.write("production/child.yaml", kustomization("child", json!({"path": "next"})));
    let second = push(&w, "2");
    says(&w, "ks/other", &format!("to apply Kustomization/{}/child", w.ns));
    w.patch("ks/production", json!({"spec": after("staging", "0s")}));
    w.applied("ks/other", &second);
    w.until("cm/moving", |map| map["metadata"]["labels"].to_string().contains("child"));
    assert_eq!(w.get("cm/moving").uid(), uid);
}
