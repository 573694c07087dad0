//! `dependsOn`.

use crate::support::{manifests::*, *};

#[test]
fn a_dependent_waits_for_the_same_revision_but_still_repairs() {
    let w = World::new();
    for name in ["base", "middle", "app"] {
        w.repo.write(&format!("{name}/c.yaml"), config_map(name, "1"));
    }
    w.deploy("app", json!({"dependsOn": [{"name": "middle"}]}));
    w.deploy("middle", json!({"dependsOn": [{"name": "base"}]}));
    let waiting = w.wait("ks/app", "DependencyNotReady");
    assert_eq!((waiting.standing(), w.exists("cm/app")), (["Pending", "RetryInterval"], false));
    let revision = w.deploy("base", json!({"approvePlan": "manual"}));
    w.approve("ks/base");
    w.applied("ks/app", &revision);

    // `middle` has nothing new, and must hold `app` back all the same.
    w.repo.write("base/c.yaml", config_map("base", "2")).write("app/c.yaml", config_map("app", "2"));
    let revision = w.push();
    w.wait("ks/app", "DependencyNotReady");
    w.wait("ks/middle", "DependencyNotReady");
    w.wait("ks/base", "AwaitingApproval");
    assert_has(w.moorline("why ks/app").ok(), "moorline approve kustomization/base");
    w.restart_on_empty_disk();
    w.patch("cm/app", json!({"data": {"value": "hand"}}));
    w.wait_value("app", "1");

    w.approve("ks/base");
    w.applied("ks/app", &revision);
    assert_eq!(w.value("app"), "2");
}

#[test]
fn any_kind_may_wait_for_any_kind() {
    let w = World::new();
    w.repo.write("first/a.yaml", config_map("a", "1")).write("last/b.yaml", config_map("b", "1"));
    let revision = w.deploy("last", json!({"dependsOn": [{"kind": "GitRepository", "name": "second"}]}));
    w.create(git_repository(
        "second",
        w.repo.url(),
        json!({"dependsOn": [{"kind": "Kustomization", "name": "first"}]}),
    ));
    assert_has(w.wait("gitrepo/second", "DependencyNotReady").message(), "first does not exist");
    w.wait("ks/last", "DependencyNotReady");
    w.create(kustomization("first", json!({})));
    w.applied("ks/last", &revision);
}

#[test]
fn a_commit_that_concerns_no_one_leaves_every_history_alone() {
    let w = World::new();
    w.repo.write("base/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("base", json!({}));
    let before = w.synced("app", json!({"dependsOn": [{"name": "base"}]}));
    w.repo.write("README.md", "Other words.");
    assert_eq!(w.applied("ks/app", &w.push())["status"]["history"], before["status"]["history"]);
}
