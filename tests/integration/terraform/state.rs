//! Where state and lock are, and who else may use them.

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn a_state_that_tofus_kubernetes_backend_wrote_is_adopted_and_stays_readable_to_it() {
    let world = World::new();
    let source = datum(
        "a",
        "\"in-${terraform.workspace}\"\n lifecycle {\n precondition {\n condition = terraform.workspace != \"default\"\n error_message = \"No.\"\n }\n }",
    );
    let tofu = world.tofu_by_hand("old", &source);
    run(&mut tofu("workspace new prod")).ok();
    run(&mut tofu("apply -auto-approve")).ok();

    let spec = json!({"approvePlan": "manual", "workspace": "prod", "backendConfig": {"secretSuffix": "old", "labels": {"team": "a"}},
        "enableInventory": true, "writeOutputsToSecret": {"name": "out"}});
    let adopted = world.settled("m", &source, spec);
    assert_eq!((world.runs("apply"), world.key("out", "a")), (0, "in-prod".into()));
    let entry = &adopted["status"]["inventory"]["entries"][0];
    assert_eq!(
        json!([entry["n"], entry["t"], adopted["status"]["availableOutputs"]]),
        json!(["a", "terraform_data", ["a"]])
    );

    world.commit_module("m", &(source + &datum("b", "2")));
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_eq!(run(&mut tofu("state list")).ok(), "terraform_data.a\nterraform_data.b\n");
    assert_eq!(world.get("secret/tfstate-prod-old")["metadata"]["labels"]["team"], "a");
}

#[test]
fn someone_elses_lock_is_released_only_by_its_id() {
    let world = World::new();
    let source = shell("a", "", &world.door());
    let mut other = world.tofu_by_hand("m", &source)("apply -auto-approve").stdout(Stdio::null()).spawn().unwrap();
    world.at_door();
    kill_process(Pid::from_child(&other), Signal::KILL).unwrap();
    other.wait().unwrap();
    world.open_door();
    let holder = world.lock_holder("m");
    let id = holder.as_str().unwrap();

    world.module("m", &source, json!({"tfstate": {"forceUnlock": "auto", "lockIdentifier": id}}));
    assert_eq!(world.wait("tf/m", "StateLocked")["status"]["lock"]["pending"], id);
    assert_has(world.moorline("why tf/m").ok(), &format!("moorline unlock terraform/m -n {} {id}", world.ns));
    assert_has(world.moorline("unlock tf/m wrong").error(), id);
    world.annotate("tf/m", "unlock", "wrong");
    assert_eq!((world.reconcile("tf/m").reason(), &world.lock_holder("m")), ("StateLocked", &holder));
    world.moorline(&format!("unlock tf/m {id}")).ok();
    assert!(world.wait("tf/m", "Succeeded")["status"]["lock"].is_null());

    // Its holder's own release wakes the module too.
    world.patch("lease/lock-tfstate-default-m", json!({"spec": {"holderIdentity": "another"}}));
    assert_eq!(world.reconcile("tf/m").reason(), "StateLocked");
    world.patch("lease/lock-tfstate-default-m", json!({"spec": {"holderIdentity": null}}));
    world.wait("tf/m", "Succeeded");
}

#[test]
fn a_modules_own_backend_is_used_and_only_our_dead_lock_there_is_released() {
    let world = World::new();
    world.create(secret("access", json!({"config": fs::read_to_string(world.kubeconfig()).unwrap()})));
    world.create(object(
        "v1",
        "ConfigMap",
        "backend",
        json!({"data": {"secret_suffix": "own", "namespace": world.ns}}),
    ));
    let spec = json!({
        "workspace": "blue",
        "retryInterval": "200ms",
        "fileMappings": [{"secretRef": {"name": "access", "key": "config"}, "location": "home", "path": ".kube/config"}],
        "env": [{"name": "KUBE_CONFIG_PATH", "value": "~/.kube/config"}],
        "backendConfigsFrom": [{"kind": "ConfigMap", "name": "backend"}],
        "writeOutputsToSecret": {"name": "out"},
    });
    let source = |input| {
        format!(
            "terraform {{\n backend \"kubernetes\" {{}}\n}}\n{}{}",
            datum("a", input),
            shell("b", "", &world.door())
        )
    };
    world.module("m", &source("terraform.workspace"), spec);
    kill_process(world.at_door(), Signal::KILL).unwrap();
    world.open_door();
    assert_has(world.event("LockReleased"), "an apply of its own had died");
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert!(
        world.key("out", "a") == "blue"
            && world.exists("secret/tfstate-blue-own")
            && !world.exists("secret/tfstate-blue-m")
    );

    let info = json!({"ID": "theirs", "Who": "ann@elsewhere", "Operation": "OperationTypeApply", "Created": jiff::Timestamp::now()});
    let held = json!({"metadata": {"annotations": {"app.terraform.io/lock-info": info.to_string()}}, "spec": {"holderIdentity": "theirs"}});
    world.patch("lease/lock-tfstate-blue-own", held);
    world.commit_module("m", &source("2"));
    let locked = world.until("tf/m", |tf| {
        tf.reason() == "StateLocked" && tf["status"]["history"][0]["occurrences"].as_u64() > Some(1)
    });
    assert_has(locked.message(), "with id theirs by ann@elsewhere");
    world.patch("tf/m", json!({"spec": {"tfstate": {"forceUnlock": "yes", "lockIdentifier": "theirs"}}}));
    eventually(|| world.key("out", "a") == "2");
}

#[test]
fn a_local_backend_must_be_outside_the_cache() {
    let world = World::new();
    let source = format!("terraform {{\n backend \"local\" {{}}\n}}\n{}", datum("a", "1"));
    world.module("m", &source, json!({}));
    assert_has(world.wait("tf/m", "BuildFailed").message(), "may be deleted at any time");
    let custom = format!("backend \"local\" {{\n path = \"{}\"\n}}", world.outside("state"));
    world.patch("tf/m", json!({"spec": {"backendConfig": {"customConfiguration": custom}}}));
    world.wait("tf/m", "Succeeded");
    assert_has(world.read_outside("state"), "terraform_data");
}

#[test]
fn a_state_above_a_mebibyte_is_saved_and_its_parts_go_when_it_shrinks() {
    let world = World::new();
    let noise = |count: u32| {
        format!(
            "resource \"terraform_data\" \"a\" {{\n input = [for i in range({count}) : join(\"\", [for j in range(50) : base64sha512(\"${{i}} ${{j}}\")])]\n}}"
        )
    };
    world.settled("m", &noise(300), json!({}));
    let parts = || world.api.list(&world.path("secret")).len();
    assert!(parts() > 1);
    world.restart_on_empty_disk();
    assert_eq!((world.reconcile("tf/m").reason(), world.runs("apply")), ("Succeeded", 1));
    world.applied("tf/m", &world.commit_module("m", &noise(1)));
    assert_eq!((parts(), world.in_state("m")), (1, vec!["a".into()]));
}

#[test]
fn it_never_starts_from_an_empty_state_without_a_word() {
    let world = World::new();
    world.create(secret("tfstate-default-m", json!({"tfstate": "not gzip"})));
    world.module("m", &datum("a", "1"), json!({}));
    assert_has(world.wait("tf/m", "StateUnusable").message(), "tfstate-default-m has no whole gzipped state");
    world.delete("secret/tfstate-default-m");
    world.reconcile("tf/m");
    world.wait("tf/m", "Succeeded");

    let saved = world.get("secret/tfstate-default-m")["data"].clone();
    world.delete("secret/tfstate-default-m");
    assert_eq!(world.reconcile("tf/m").reason(), "AwaitingApproval");
    assert_has(world.moorline("diff tf/m").ok(), "the state is empty, though it had 1 resource");

    // Put back as HashiCorp's Terraform splits a large one.
    let (head, tail) = saved["tfstate"].as_str().unwrap().split_at(40);
    for (name, part) in [("tfstate-default-m", head), ("tfstate-default-m-part-1", tail)] {
        world.create(object("v1", "Secret", name, json!({"data": {"tfstate": part}})));
    }
    assert_eq!((world.reconcile("tf/m").reason(), world.runs("apply")), ("Succeeded", 1));
}

#[test]
fn a_second_resource_on_the_same_state_is_refused_until_the_first_hands_it_over() {
    let world = World::new();
    world.settled("m", &datum("a", "1"), json!({"destroyResourcesOnDeletion": true}));
    world.create(terraform("renamed", json!({"path": "m", "backendConfig": {"secretSuffix": "m"}})));
    assert_has(
        world.wait("tf/renamed", "OwnershipConflict").message(),
        "both keep their state in Secret tfstate-default-m",
    );
    assert_eq!(world.reconcile("tf/m").reason(), "Succeeded");
    world.delete("tf/m");
    world.wait_gone("tf/m");
    world.wait("tf/renamed", "Succeeded");
    assert_eq!((world.in_state("m").len(), world.runs("apply")), (1, 1));
}

#[test]
fn a_rename_neither_loosens_the_gate_nor_destroys() {
    let world = World::new();
    let child = |name, spec| {
        terraform(
            name,
            with(
                json!({"path": "m", "destroyResourcesOnDeletion": true, "backendConfig": {"secretSuffix": "m"}}),
                spec,
            ),
        )
    };
    world.repo.write("m/main.tf", datum("a", "1")).write("app/stays.yaml", config_map("stays", "1"));
    world.repo.write("app/m.yaml", child("old", json!({"approvePlan": "safe"})));
    world.synced("app", json!({}));
    world.wait("tf/old", "Succeeded");

    world.repo.write("app/m.yaml", child("loose", json!({})));
    assert_has(world.attempted("ks/app", &world.push(), "AwaitingApproval").message(), "loosens a gate");
    world.wait("tf/loose", "OwnershipConflict");
    world.approve("ks/app");
    world.wait("tf/loose", "Succeeded");

    world.repo.write("app/m.yaml", child("looking", json!({"planOnly": true})));
    world.applied("ks/app", &world.push());
    world.wait("tf/looking", "Succeeded");
    assert_eq!((world.exists("tf/loose"), world.in_state("m").len(), world.runs("apply")), (false, 1, 1));

    // Having looked at a state is no title to it.
    world.create(child("owner", json!({})));
    world.wait("tf/owner", "Succeeded");
    world.patch("ks/app", json!({"spec": {"suspend": true}}));
    world.patch("tf/looking", json!({"spec": {"planOnly": false}}));
    world.wait("tf/looking", "OwnershipConflict");
}

#[test]
fn a_rule_guards_the_state_from_a_resource_that_takes_it_over() {
    let world = World::new();
    let ann = world.account("ann", "get,patch");
    let on_state =
        |name, spec| terraform(name, with(json!({"path": "m", "backendConfig": {"secretSuffix": "m"}}), spec));
    let waits =
        |what: &str| world.until(what, |one| one.reason() == "AwaitingApproval" && one.message().contains("0 of 1"));
    world.repo.write("m/main.tf", datum("a", "1")).write("app/stays.yaml", config_map("stays", "1"));
    world.synced("app", json!({}));
    world.create(on_state("old", json!({"approvePlan": "manual", "approval": {}})));
    ann.call("POST terraforms/old/approve", json!({"plan": waits("tf/old").pending()})).json(202);
    world.wait("tf/old", "Succeeded");

    world.patch("tf/old", json!({"spec": {"backendConfig": {"secretSuffix": "other"}}}));
    assert_has(waits("tf/old").message(), "loosens a gate");
    world.repo.write("m/main.tf", datum("a", "2"));
    world.push();
    world.create(on_state("new", json!({})));
    waits("tf/new");
    assert_has(world.moorline("diff tf/new").ok(), "its state is under the rule of Terraform/");

    world.delete("tf/old");
    until(|| world.moorline("diff tf/old").ok(), |plan| plan.contains("its rule ends"));
    let end = waits("tf/old").pending();
    ann.call("POST terraforms/old/reject", json!({"plan": end})).json(202);
    world.wait("tf/old", "PlanRejected");
    assert_eq!((world.reconcile("tf/new").reason(), world.runs("apply")), ("AwaitingApproval", 1));
    ann.call("POST terraforms/old/approve", json!({"plan": end})).json(202);
    world.wait_gone("tf/old");
    world.wait("tf/new", "Succeeded");
}
