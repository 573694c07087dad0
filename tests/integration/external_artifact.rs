//! Sources that have only some of a repository's files.

use crate::support::{charts::release, manifests::*, *};

fn artifact(name: &str, copy: Value) -> Value {
    let sources = json!([{"alias": "git", "kind": "GitRepository", "name": "repo"}]);
    object(
        "moorline.dev/v1",
        "ExternalArtifact",
        name,
        json!({"spec": {"sources": sources, "copy": copy, "retryInterval": "1h"}}),
    )
}

#[test]
fn it_has_a_new_revision_only_when_its_files_change_and_the_same_on_a_new_disk() {
    let w = World::new();
    w.repo.write("teams/shop/a.yaml", config_map("a", "1"));
    w.create(artifact("shop", json!([{"from": "@git/teams/shop/**", "to": "@artifact/app/"}])));
    assert_has(w.wait("ea/shop", "BuildFailed").message(), "spec.copy[0]: @git/teams/shop/** matches no file");
    w.deploy("app", json!({"sourceRef": {"kind": "ExternalArtifact", "name": "shop"}}));
    let revision = || w.reconcile("ea/shop")["status"]["artifact"]["revision"].as_str().unwrap().to_owned();
    w.wait_value("a", "1");
    let first = revision();

    w.repo.write("teams/other/b.yaml", config_map("b", "1"));
    w.push();
    w.restart_on_empty_disk();
    assert_eq!((revision(), w.exists("cm/b")), (first.clone(), false));

    w.repo.write("teams/shop/a.yaml", config_map("a", "2"));
    let preview = w.moorline(&format!("preview ks/app --from {}", w.repo.url()));
    assert_has(preview.stdout, r#""1" -> "2""#);
    w.repo.commit();
    w.moorline("reconcile ks/app").ok();
    assert_eq!(w.value("a"), "2");
    assert_ne!(revision(), first);

    // With its directory gone it keeps what it has, and nothing is pruned.
    w.repo.remove("teams/shop");
    w.push();
    w.wait("ea/shop", "BuildFailed");
    assert_eq!((w.reconcile("ks/app").reason(), w.value("a")), ("Succeeded", "2".into()));
}

#[test]
fn a_chart_is_unpacked_and_given_other_defaults() {
    let w = World::new();
    std::fs::copy(w.package("1.0.0"), w.repo.0.join("app.tgz")).unwrap();
    w.repo.write("prod.yaml", "value: merged");
    w.push();
    let unpack = json!({"from": "@git/*.tgz", "to": "@artifact/", "strategy": "Extract"});
    w.create(artifact(
        "app",
        json!([unpack, {"from": "@git/prod.yaml", "to": "@artifact/app/values.yaml", "strategy": "Merge"}]),
    ));
    w.create(release("app", json!({"chart": null, "chartRef": {"kind": "ExternalArtifact", "name": "app"}})));
    w.wait_value("app", "merged");
}

#[test]
fn a_sparse_checkout_has_only_its_directories() {
    let w = World::new();
    w.repo.write("app/in/a.yaml", config_map("a", "1")).write("app/inner/b.yaml", config_map("b", "1"));
    w.patch("gitrepo/repo", json!({"spec": {"sparseCheckout": ["./app/in/"]}}));
    w.synced("app", json!({}));
    assert_eq!([w.value("a"), w.value("b")], ["1", ""]);
}
