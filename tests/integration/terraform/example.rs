//! `examples/terraform`, and a user who has no cluster.

use std::{fs, path::Path};

use super::*;

#[test]
fn outputs_flow_down_the_chain_which_is_torn_down_in_reverse() {
    let world = World::pristine();
    world.repo.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/terraform"));
    world.repo.write("cluster/stays.yaml", config_map("stays", "1")).commit();
    let mut daemon = world.command(MOORLINE);
    daemon.args(["run", "--repo", world.repo.url(), "--path", "cluster", "--terraform-allow-env", "TF_VAR_directory"]);
    world.start_as(daemon.env("TF_VAR_directory", world.outside("")));
    let [root, network, database, orders] =
        [("gitrepo", "root"), ("tf", "network"), ("tf", "database"), ("ks", "orders")]
            .map(|(kind, name)| format!("{kind}/{HOME}/{name}"));
    let push = || {
        world.repo.commit();
        world.reconcile(&root);
    };
    let url = || world.key("default/orders-database", "url");

    world.wait(&database, "AwaitingApproval");
    world.wait(&orders, "DependencyNotReady");
    world.approve(&database);
    world.wait(&orders, "Succeeded");
    let [domain, password] = [("network", "domain"), ("database", "password")]
        .map(|(of, key)| world.key(&format!("{HOME}/{of}-outputs"), key));
    assert_eq!(url(), format!("postgres://admin:{password}@db.{domain}/orders"));

    fs::remove_file(world.outside("database.conf")).unwrap();
    world.wait(&database, "AwaitingApproval");
    assert_has(world.moorline(&format!("diff tf/database -n {HOME}")).ok(), "create local_file.database [drift]");
    world.approve(&database);
    eventually(|| world.read_outside("database.conf").contains(&domain));

    world.repo.write("modules/network/main.tf", "output \"domain\" {\n value = \"moved.internal\"\n}");
    push();
    world.approve(&database);
    eventually(|| url().ends_with("@db.moved.internal/orders"));

    world.repo.remove("cluster/chain.yaml");
    push();
    world.until(&database, |tf| tf.standing()[0] == "Deleting" && tf.reason() == "AwaitingApproval");
    assert!(!world.exists(&orders) && url().is_empty());
    assert_eq!(world.get(&network).reason(), "DeletionBlocked");
    world.approve(&database);
    world.wait_gone(&network);
    assert!(!world.exists(&database) && !Path::new(&world.outside("database.conf")).exists());
}

#[test]
fn a_changed_output_wakes_its_readers_without_a_commit() {
    let world = World::new();
    let source = format!("variable \"a\" {{}}\n{}", datum("a", "var.a"));
    let set = |value| json!({"vars": [{"name": "a", "value": value}], "writeOutputsToSecret": {"name": "first"}});
    world.repo.write("app/a.yaml", config_map("a", "${a}"));
    world.settled("m", &source, set("one"));
    world.create(terraform("second", json!({"path": "m", "varsFrom": [{"kind": "Secret", "name": "first"}], "writeOutputsToSecret": {"name": "second"}})));
    world
        .create(kustomization("app", json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "second"}]}})));
    world.wait_value("a", "one");
    world.patch("tf/m", json!({"spec": set("two")}));
    world.wait_value("a", "two");
}

#[test]
fn local_manages_a_module_across_restarts_and_its_control_plane_outlives_tofu() {
    let world = World::without_daemon();
    let source = world.local_file("a", "\"kept\"") + &shell("b", "local_file.a", &world.door());
    let module = terraform("m", json!({"sourceRef": {"name": "root"}, "path": "."}));
    world.repo.write("main.tf", source).write("m.yaml", module).commit();
    let local = || {
        let mut command = world.command(MOORLINE);
        command.env_remove("KUBECONFIG").args(["run", "--local", "--repo", world.repo.url()]);
        command
    };
    world.start_as(&mut local());
    world.at_door();
    assert_eq!(world.take_daemon().unwrap().terminate(), Some(0));
    assert!(!world.file(&format!("data/state/terraform/{HOME}/m/errored.tfstate")).exists());

    let made = fs::metadata(world.outside("a")).unwrap().modified().unwrap();
    world.open_door();
    fs::remove_dir_all(world.file("data/cache")).unwrap();
    assert_has(run(local().arg("--once")).ok(), "terraform/m");
    assert_eq!(fs::metadata(world.outside("a")).unwrap().modified().unwrap(), made);
    fs::remove_file(world.outside("a")).unwrap();
    run(local().arg("--once")).ok();
    assert_eq!(world.read_outside("a"), "kept");
}
