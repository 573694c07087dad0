//! `postBuild`.

use crate::support::{manifests::*, *};

#[test]
fn values_are_typed_masked_and_followed() {
    let world = World::new();
    let web = with(deployment("web", "app:${tag}"), json!({"spec": {"replicas": "${replicas:=2}"}}));
    world.repo.write("app/web.yaml", web).write("app/url.yaml", config_map("url", "db://app:${password}@db"));
    let from = json!([{"kind": "Secret", "name": "db"}, {"kind": "ConfigMap", "name": "absent", "optional": true}]);
    world.deploy(
        "app",
        json!({"approvePlan": "manual", "postBuild": {"substitute": {"tag": "1"}, "substituteFrom": from}}),
    );
    assert_has(world.wait("ks/app", "InputNotFound").message(), "/db does not exist");

    world.create(secret("db", json!({"password": "first-password", "tag": "beaten"})));
    let first = world.approve("ks/app");
    world.wait_value("url", "db://app:first-password@db");
    world.wait("ks/app", "Succeeded");
    let spec = &world.get("deploy/web")["spec"];
    assert_eq!((&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]), (&json!(2), &json!("app:1")));

    // The old value is known only from what is stored.
    world.take_daemon();
    world.patch("secret/db", json!({"stringData": {"password": "second-password"}}));
    world.restart_on_empty_disk();
    world.new_plan("ks/app", &first);
    assert_has(world.moorline("diff ks/app").ok(), r#"data.value: "db://app:***@db" -> "db://app:***@db""#);
    let preview = world.moorline(&format!("preview ks/app --from {}", world.repo.url()));
    assert_has(preview.stdout, r#""db://app:***@db" -> "db://app:***@db""#);
}

#[test]
fn a_variable_without_a_value_applies_and_prunes_nothing() {
    let world = World::new();
    world.repo.write("app/a.yaml", config_map("a", "${known} $${kept}"));
    world.synced("app", json!({"postBuild": {"substitute": {"known": "1"}}}));
    assert_eq!(world.value("a"), "1 ${kept}");
    world.repo.write("app/a.yaml", config_map("a", "${typo}"));
    let failed = world.attempted("ks/app", &world.push(), "BuildFailed");
    assert_has(failed.message(), "app/a.yaml:1: data.value: the variable typo has no value");
    assert_eq!(world.value("a"), "1 ${kept}");
}

#[test]
fn a_value_stays_masked_when_another_resource_takes_its_object_over() {
    let world = World::new();
    world.create(secret("db", json!({"password": "first-password"})));
    for name in ["moved", "orphaned"] {
        world.repo.write(&format!("old/{name}.yaml"), config_map(name, "db://${password}@db"));
    }
    world.repo.write("new/other.yaml", config_map("other", "1"));
    let from = json!({"substituteFrom": [{"kind": "Secret", "name": "db"}]});
    world.synced("old", json!({"postBuild": from, "deletionPolicy": "Orphan"}));
    world.synced("new", json!({}));
    world.patch("ks/new", json!({"spec": {"approvePlan": "manual"}}));

    world.repo.remove("old/moved.yaml").write("new/moved.yaml", config_map("moved", "plain"));
    let expected = r#""db://***@db" -> "plain""#;
    assert_has(world.moorline(&format!("preview --from {} --source repo", world.repo.url())).stdout, expected);
    world.attempted("ks/new", &world.push(), "AwaitingApproval");
    assert_has(world.moorline("diff ks/new").ok(), expected);
    world.approve("ks/new");
    world.wait_value("moved", "plain");

    world.delete("ks/old");
    world.wait_gone("ks/old");
    world.repo.write("new/orphaned.yaml", config_map("orphaned", "plain"));
    world.attempted("ks/new", &world.push(), "AwaitingApproval");
    assert_has(world.moorline("diff ks/new").ok(), r#""***" -> "plain""#);
}
