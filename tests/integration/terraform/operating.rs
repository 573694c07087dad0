//! Following, stopping and steering a module's runs.

use std::fs;

use super::*;
use crate::support::git_servers::*;

#[test]
fn an_approved_plan_says_so_at_once_and_its_run_can_be_followed() {
    let world = World::without_daemon();
    world.start(&["--terraform-concurrency", "1"]);
    world.add_source();
    world.module("m", &shell("a", "", &format!("echo half-way; {}", world.door())), json!({"approvePlan": "manual"}));
    let plan = world.new_plan("tf/m", "");
    let ahead = world.door().replace("/door", "/first-door");
    world.module("ahead", &shell("a", "", &ahead), json!({}));
    world.at_door();

    world.annotate("tf/m", "approve", &plan);
    world.until("tf/m", |tf| tf.message() == format!("{plan} is approved, and is queued"));
    fs::write(world.outside("first-door"), "").unwrap();
    world.at_door();
    assert_has(world.wait("tf/m", "Progressing").message(), "applying");

    let (mut follow, log) = (world.command(MOORLINE), world.file("followed"));
    follow.args(["logs", "tf/m", "-f", "-n", &world.ns]).stdout(fs::File::create(&log).unwrap());
    let follower = Daemon::of(&mut follow, &log);
    follower.wait_log("terraform_data.a: Creating...");
    world.open_door();
    follower.wait_log("Apply complete!");
    assert_eq!(["Creating...", "(local-exec): half-way"].map(|line| follower.log().matches(line).count()), [1, 1]);
    assert_eq!(follower.exit_code(), Some(0));
}

#[test]
fn rejecting_ends_the_retries_and_a_deleted_resource_offers_no_stale_plan() {
    let world = World::new();
    fs::write(world.outside("blocked"), "a file where a directory is wanted").unwrap();
    let failing = world.local_file("blocked/a", "1").replace("\"blocked/a\" {", "\"a\" {");
    let spec = json!({"approvePlan": "manual", "retryInterval": "1s", "destroyResourcesOnDeletion": true});
    world.module("m", &(datum("b", "1") + &failing), spec);
    let plan = world.approve("tf/m");
    world.wait("tf/m", "ApplyFailed");
    world.moorline(&format!("reject tf/m {plan}")).ok();
    world.wait("tf/m", "PlanRejected");
    fs::remove_file(world.outside("blocked")).unwrap();
    assert_eq!(world.reconcile("tf/m").reason(), "PlanRejected");
    assert_eq!(world.read_outside("blocked/a"), "");

    world.commit_module("m", &datum("b", "2"));
    let stale = world.new_plan("tf/m", &plan);
    let version = world.get("tf/m")["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    world.delete("tf/m");
    world.new_plan("tf/m", &stale);
    assert_has(world.moorline("diff tf/m").ok(), "- delete terraform_data.b");
    let seen = world.api.replay(&world.path("tf"), &version, |event| {
        event["object"].reason() == "AwaitingApproval" && event["object"].pending() != stale
    });
    assert_ne!(
        seen.last().unwrap()["object"].reason(),
        "AwaitingApproval",
        "it was offered while tofu planned the destroy"
    );
}

#[test]
fn a_replacement_that_is_asked_for_passes_the_gate_once() {
    let world = World::new();
    let source = "resource \"terraform_data\" \"a\" { for_each = toset([\"x\", \"y\"]) }\n";
    world.settled("m", source, json!({"approvePlan": "safe"}));
    world.moorline("replace tf/m terraform_data.typo").ok();
    assert_has(world.event("NothingToReplace"), "terraform_data.typo");

    world.moorline(r#"replace tf/m terraform_data.a["x"]"#).ok();
    world.new_plan("tf/m", "");
    assert_has(world.moorline("diff tf/m").ok(), r#"! replace terraform_data.a["x"] [as requested]"#);
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_eq!((world.reconcile("tf/m").reason(), world.runs("apply")), ("Succeeded", 2));
}

#[test]
fn a_module_picks_its_program() {
    let Some(terraform) = cloud_tool("bin/terraform") else { return };
    let world = World::without_daemon();
    world.start(&["--terraform-other-program", terraform.to_str().unwrap()]);
    world.add_source();
    world.module("m", &datum("a", "1"), json!({"version": "0.12.x", "approvePlan": "manual"}));
    assert_has(world.wait("tf/m", "InvalidSpec").message(), "the daemon has tofu 1.11.5, terraform 1.9.8");
    world.patch("tf/m", json!({"spec": {"version": "terraform 1.9.x"}}));
    world.new_plan("tf/m", "");
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_has(world.moorline("logs tf/m").ok(), "Terraform 1.9.8");
}

#[test]
fn a_private_module_comes_over_ssh_and_its_branch_is_followed() {
    let world = World::new();
    let key = ssh_key(&world.file("key"), "");
    let Some(sshd) = Sshd::start(&world.file(""), &world.file("key")) else { return skip("sshd cannot run here") };
    let shared = Repo::init(world.file("shared"));
    shared.write("main.tf", datum("a", "\"first\"")).commit();
    world.create(secret("ssh", json!({"id_ed25519": key, "known_hosts": sshd.known_hosts})));
    let file = |key: &str| json!({"secretRef": {"name": "ssh", "key": key}, "location": "home", "path": format!(".ssh/{key}")});
    let source = format!(
        "module \"shared\" {{ source = \"git::{}{}?ref=main\" }}\noutput \"a\" {{ value = module.shared.a }}\n",
        sshd.base,
        shared.url()
    );
    let spec = json!({"fileMappings": [file("id_ed25519"), file("known_hosts")], "writeOutputsToSecret": {"name": "out"}, "interval": "1s"});
    world.settled("m", &source, spec);
    assert_eq!(world.key("out", "a"), "first");

    shared.write("main.tf", datum("a", "\"second\"")).commit();
    eventually(|| world.key("out", "a") == "second");
}

#[test]
fn a_run_waits_until_there_is_memory_for_it() {
    let w = World::without_daemon();
    w.start(&["--terraform-memory", "128Mi"]);
    w.add_source();
    w.repo.write("second/main.tf", datum("a", "1"));
    w.module("first", &shell("a", "", &w.door()), json!({}));
    w.at_door();
    let plans = w.runs("plan");
    w.create(terraform("second", json!({})));
    w.wait("tf/second", "Progressing");
    // Alone, such a module is planned in less time than these take.
    (0..10).for_each(|_| drop(w.reconcile("gitrepo/repo")));
    assert_eq!((w.runs("plan"), w.get("tf/second").reason()), (plans, "Progressing"));
    w.open_door();
    w.wait("tf/second", "Succeeded");
}
