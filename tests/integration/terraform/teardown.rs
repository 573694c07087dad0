//! Destroying, and not destroying.

use super::*;

#[test]
fn a_destroy_runs_from_what_was_stored_when_module_and_inputs_go_in_one_commit() {
    let world = World::new();
    let farewell = format!(
        "resource \"terraform_data\" \"b\" {{\n provisioner \"local-exec\" {{\n when = destroy\n command = \"echo $WORD $TOKEN >{}\"\n }}\n}}\n",
        world.outside("farewell")
    );
    let spec = json!({
        "destroyResourcesOnDeletion": true,
        "varsFrom": [{"kind": "ConfigMap", "name": "in"}],
        "env": [{"name": "WORD", "value": "bye"}],
        "envFrom": [{"configMapRef": {"name": "in"}}, {"secretRef": {"name": "access"}}],
        "writeOutputsToSecret": {"name": "out"},
    });
    world.create(secret("access", json!({"TOKEN": "expired-token"})));
    world.repo.write(
        "m/main.tf",
        format!(
            "variable \"value\" {{}}\nmodule \"c\" {{\n source = \"../shared\"\n}}\n{farewell}{}",
            world.local_file("a", "var.value")
        ),
    );
    world
        .repo
        .write("shared/main.tf", datum("c", "1"))
        .write("app/in.yaml", config_map("in", "1"))
        .write("app/m.yaml", terraform("m", spec));
    world.repo.write("app/stays.yaml", config_map("stays", "1"));
    world.synced("app", json!({}));
    world.wait("tf/m", "Succeeded");
    assert!(world.read_outside("a") == "1" && world.exists("secret/out"));

    world.take_daemon();
    world.repo.remove("m").remove("shared").remove("app/in.yaml").remove("app/m.yaml");
    world.delete("cm/in");
    world.patch("secret/access", json!({"stringData": {"TOKEN": "renewed-token"}}));
    let revision = world.repo.commit();
    world.restart_on_empty_disk();
    world.applied("ks/app", &revision);
    assert!(!world.exists("tf/m") && !world.exists("secret/out") && world.in_state("m").is_empty());
    assert_eq!([world.read_outside("a"), world.read_outside("farewell")], ["", "bye renewed-token\n"]);
    eventually(|| std::fs::read_dir(world.file("data/cache/terraform/modules")).unwrap().count() == 0);
}

#[test]
fn a_teardown_passes_the_gate_and_by_default_destroys_nothing() {
    let world = World::new();
    let out = |name: &str| json!({"name": name});
    world.settled("kept", &datum("a", "1"), json!({"writeOutputsToSecret": out("kept")}));
    world.settled(
        "gated",
        &datum("a", "1"),
        json!({"writeOutputsToSecret": out("gated"), "destroyResourcesOnDeletion": true}),
    );
    world.patch("tf/gated", json!({"spec": {"approvePlan": "manual"}}));
    ["tf/kept", "tf/gated"].into_iter().for_each(|what| world.delete(what));
    let plan = world.new_plan("tf/gated", "");
    assert_has(world.moorline("diff tf/gated").ok(), "- delete terraform_data.a");
    world.annotate("tf/gated", "reject", &plan);
    for name in ["kept", "gated"] {
        world.wait_gone(&format!("tf/{name}"));
        assert_eq!((world.in_state(name).len(), world.key(name, "a")), (1, "1".into()));
    }
}

#[test]
fn destroy_is_a_plan_like_any_other_and_a_lost_state_is_no_teardown() {
    let world = World::new();
    let spec =
        json!({"approvePlan": "safe", "writeOutputsToSecret": {"name": "out"}, "destroyResourcesOnDeletion": true});
    world.settled("m", &datum("a", "1"), spec);
    world.patch("tf/m", json!({"spec": {"destroy": true}}));
    world.new_plan("tf/m", "");
    assert_eq!(world.key("out", "a"), "1");
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert!(world.in_state("m").is_empty() && !world.exists("secret/out"));

    world.patch("tf/m", json!({"spec": {"destroy": false}}));
    world.wait("tf/m", "Succeeded");
    world.delete("secret/tfstate-default-m");
    world.patch("tf/m", json!({"spec": {"destroy": true}}));
    assert_has(world.wait("tf/m", "StateUnusable").message(), "nothing can be destroyed");
    world.delete("tf/m");
    world.until("tf/m", |tf| tf.standing()[0] == "Deleting" && tf.reason() == "StateUnusable");
    world.patch("tf/m", json!({"spec": {"destroyResourcesOnDeletion": false}}));
    world.wait_gone("tf/m");
}

#[test]
fn an_edited_dependency_strands_no_finalizer() {
    let world = World::new();
    world.settled("base", "locals {}", json!({}));
    world.settled("app", "locals {}", json!({"dependsOn": [{"name": "base"}]}));
    world.delete("tf/base");
    world.wait("tf/base", "DeletionBlocked");
    world.patch("tf/app", json!({"spec": {"dependsOn": []}}));
    world.delete("tf/app");
    ["tf/base", "tf/app"].into_iter().for_each(|what| world.wait_gone(what));
}
