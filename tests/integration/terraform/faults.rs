//! Deaths, deadlines and failures.

use std::{fs, path::Path};

use rustix::process::{Signal, kill_process, test_kill_process};

use super::*;

/// `a` is made, `b` waits at the door, and `c` comes after it.
fn three_steps(world: &World) -> String {
    datum("a", "1") + &shell("b", "terraform_data.a", &world.door()) + &shell("c", "terraform_data.b", "true")
}

#[test]
fn tofu_outlives_a_killed_daemon_and_its_state_is_rescued() {
    let world = World::new();
    let revision = world.module("m", &three_steps(&world), json!({}));
    let tofu = world.at_door();
    world.take_daemon();
    assert!(world.lock_holder("m").is_string());

    // The next daemon waits for it.
    world.start(&[]);
    world.reconcile("gitrepo/repo");
    assert!(test_kill_process(tofu).is_ok() && world.lock_holder("m").is_string());
    world.open_door();
    world.applied("tf/m", &revision);
    world.event("StateRecovered");
    assert_eq!((world.in_state("m"), world.lock_holder("m")), (["a", "b", "c"].map(String::from).into(), Value::Null));
    assert_eq!(world.runs("apply"), 0, "the first daemon saw no end, and the second had nothing to apply");
}

#[test]
fn after_a_death_in_mid_apply_even_auto_and_an_approved_plan_wait() {
    let world = World::new();
    world.module("m", &three_steps(&world), json!({"retryInterval": "200ms"}));
    kill_process(world.at_door(), Signal::KILL).unwrap();
    let first = world.new_plan("tf/m", "");
    assert_has(world.event("ApplyFailed"), "SIGKILL");
    assert_has(world.moorline("diff tf/m").ok(), "[rests on a state that may be behind] [the last apply was cut short");
    assert_eq!(world.lock_holder("m"), Value::Null);

    // As when a Pod is killed: the daemon and tofu go at once, and the disk with them.
    world.annotate("tf/m", "approve", &first);
    let tofu = world.at_door();
    world.take_daemon();
    kill_process(tofu, Signal::KILL).unwrap();
    world.open_door();
    world.restart_on_empty_disk();
    world.new_plan("tf/m", &first);
    assert_has(world.event("LockReleased"), "an apply of its own");
    assert_eq!((world.lock_holder("m"), world.runs("apply")), (Value::Null, 1));
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
}

#[test]
fn a_deadline_and_sigterm_interrupt_tofu_once_and_its_state_is_saved() {
    let world = World::new();
    world.module("m", &three_steps(&world), json!({}));
    world.at_door();
    assert_eq!(world.take_daemon().unwrap().terminate(), Some(0));
    // A second interrupt would have lost `b`.
    assert_eq!((world.in_state("m"), world.lock_holder("m")), (vec!["a".into(), "b".into()], Value::Null));
    assert_has(world.get("tf/m").message(), "apply was interrupted because moorline is stopping");

    world.patch("tf/m", json!({"spec": {"timeout": "5s"}}));
    world.start(&[]);
    let late = world.until("tf/m", |tf| tf.reason() == "TimedOut" && tf.message().starts_with("apply"));
    assert_has(late.message(), "took longer than spec.timeout, 5s");
    world.open_door();
    world.patch("tf/m", json!({"spec": {"timeout": "1h"}}));
    world.wait("tf/m", "Succeeded");
}

#[test]
fn a_tofu_that_hangs_is_killed_with_all_that_it_started() {
    let world = World::without_daemon();
    world.start(&["--terraform-grace", "500ms"]);
    world.add_source();
    let command = format!("sleep 600 & echo $! >{}; {}", world.outside("sleeper"), world.door());
    world.module("m", &shell("a", "", &command), json!({"timeout": "8s"}));
    kill_process(world.at_door(), Signal::STOP).unwrap();
    assert_has(world.wait("tf/m", "ApplyFailed").message(), "was killed 500ms after an interrupt");
    let stat = Path::new("/proc").join(world.read_outside("sleeper").trim()).join("stat");
    eventually(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
    assert_eq!(world.reconcile("tf/m").reason(), "AwaitingApproval");
}

#[test]
fn a_state_that_cannot_be_saved_is_kept_and_stalls_the_module_until_it_is_pushed() {
    let world = World::new();
    world.settled("m", &datum("a", "1"), json!({}));
    let lift = world.refuse("UPDATE", "secrets", "true");
    world.commit_module("m", &(datum("a", "1") + &datum("b", "1")));
    let stalled = world.until("tf/m", |tf| tf.reason() == "StateNotSaved" && tf.is_stalled());
    let file = world.file(&format!("data/state/terraform/{}/m/errored.tfstate", world.ns));
    assert_has(stalled.message(), "injected fault");
    assert_has(stalled.message(), file.to_str().unwrap());
    assert!(file.is_file() && world.lock_holder("m").is_string());

    let plans = world.runs("plan");
    // As when the Pod is replaced.
    world.restart_on_empty_disk();
    assert_eq!((world.reconcile("tf/m").reason(), world.runs("plan")), ("StateNotSaved", plans));
    lift();
    world.reconcile("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_eq!(
        (world.in_state("m").len(), world.runs("apply"), file.exists(), world.lock_holder("m")),
        (2, 2, false, Value::Null)
    );
}

#[test]
fn retries_end_at_their_limit_and_a_commit_elsewhere_is_no_retry() {
    let world = World::new();
    let spec = json!({"retryInterval": "100ms", "retryStrategy": "ExponentialBackoff", "remediation": {"retries": 2}});
    world.module("m", &shell("a", "", "echo out of luck; false"), spec);
    let stalled = world.wait("tf/m", "RetryLimitReached");
    assert!(stalled.is_stalled());
    assert_has(stalled.message(), "gave up after 3 attempts: apply failed: main.tf:");
    assert_has(world.moorline("logs tf/m").ok(), "(local-exec): out of luck");
    world.start(&[]);
    world.attempted("tf/m", &world.push(), "RetryLimitReached");
    assert_eq!(world.runs("apply"), 3);

    world.patch("tf/m", json!({"spec": {"retryInterval": "1h"}}));
    assert_eq!(world.wait("tf/m", "ApplyFailed").standing(), ["Error", "RetryInterval"]);
    world.attempted("tf/m", &world.push(), "ApplyFailed");
    assert_eq!(world.runs("apply"), 4);
}

#[test]
fn a_broken_module_names_the_place_and_the_fixing_commit_recovers() {
    let world = World::new();
    world.settled("m", &datum("a", "1"), json!({}));
    for (source, reason, cause) in [
        ("\n\nresource \"terraform_data\" \"a\" {", "BuildFailed", "in m/: main.tf:3: Unclosed configuration block"),
        ("terraform {\n required_version = \">= 1\"\n}\nresource {", "BuildFailed", "main.tf:4"),
        (&datum("a", "local.typo"), "BuildFailed", "main.tf:2: Reference to undeclared local value"),
        ("variable \"needed\" {}", "PlanFailed", "No value for required variable"),
        ("resource \"absent_thing\" \"a\" {}", "InitFailed", "hashicorp/absent"),
        ("terraform {\n backend \"local\" {}\n}", "InvalidSpec", "there is also a state in Secret/"),
    ] {
        assert_has(world.attempted("tf/m", &world.commit_module("m", source), reason).message(), cause);
    }
    world.repo.remove("m/main.tf").write("m/README.md", "");
    assert_has(
        world.attempted("tf/m", &world.push(), "BuildFailed").message(),
        "m: the directory has no .tf or .tofu file",
    );
    world.applied("tf/m", &world.commit_module("m", &datum("a", "1")));
    assert_eq!(world.runs("apply"), 1);
}

#[test]
fn a_revert_does_not_end_the_doubt_after_a_death() {
    let world = World::new();
    world.settled("m", "locals {}", json!({}));
    let risky = shell("a", "", &world.door());
    world.commit_module("m", &risky);
    kill_process(world.at_door(), Signal::KILL).unwrap();
    world.applied("tf/m", &world.commit_module("m", "locals {}"));
    world.attempted("tf/m", &world.commit_module("m", &risky), "AwaitingApproval");
}
