//! Checks on the interval, and what they cost.

use std::fs;

use super::*;

#[test]
fn drift_is_found_on_the_interval_and_passes_the_gate() {
    let world = World::new();
    world.settled("m", &world.local_file("a", "\"kept\""), json!({"interval": "1s"}));
    fs::remove_file(world.outside("a")).unwrap();
    assert_has(world.event("DriftCorrected"), "create local_file.a");
    assert_eq!(world.read_outside("a"), "kept");

    world.patch("tf/m", json!({"spec": {"driftDetection": {"mode": "warn"}}}));
    world.wait("tf/m", "Succeeded");
    fs::write(world.outside("a"), "edited").unwrap();
    world.wait("tf/m", "DriftDetected");
    world.patch("tf/m", json!({"spec": {"approvePlan": "manual", "driftDetection": {"mode": "enabled"}}}));
    let plan = world.new_plan("tf/m", "");
    assert_has(world.moorline("diff tf/m").ok(), "+ create local_file.a [drift] [gone or changed outside tofu]");
    world.restart_on_empty_disk();
    assert_eq!((world.reconcile("tf/m").pending(), world.read_outside("a")), (plan, "edited".into()));
    world.approve("tf/m");
    eventually(|| world.read_outside("a") == "kept");
}

#[test]
fn a_module_that_always_differs_is_not_drift_and_hides_none() {
    let world = World::new();
    let restless = "resource \"null_resource\" \"now\" {\n  triggers = { at = timestamp() }\n}\n";
    let source = format!("{restless}{}{}", datum("after", "null_resource.now.id"), world.local_file("a", "1"));
    let settled = world.settled("m", &source, json!({"interval": "500ms"}));
    assert_has(world.event("AlwaysDiffers"), "replace null_resource.now");
    let plans = world.runs("plan");
    eventually(|| world.runs("plan") > plans + 1);
    assert_eq!((world.runs("apply"), &world.get("tf/m")["status"]), (1, &settled["status"]));

    fs::remove_file(world.outside("a")).unwrap();
    assert_has(world.event("DriftCorrected"), "create local_file.a");
}

#[test]
fn a_routine_check_writes_nothing_and_none_is_made_if_drift_is_not_looked_for() {
    let world = World::new();
    world.settled("m", &datum("a", "1"), json!({"interval": "300ms", "writeOutputsToSecret": {"name": "out"}}));
    let two_more = || {
        let plans = world.runs("plan");
        eventually(|| world.runs("plan") >= plans + 2);
    };
    two_more();
    let requests = world.requests_during(two_more);
    assert!(!requests.iter().any(|request| request.writes()), "{requests:?}");

    world.patch("tf/m", json!({"spec": {"disableDriftDetection": true}}));
    world.wait("tf/m", "Succeeded");
    let (plans, passes) = (world.runs("plan"), || world.log().matches("reconcile ended resource=Terraform").count());
    let before = passes();
    eventually(|| passes() > before + 3);
    assert_eq!(world.runs("plan"), plans);
}

#[test]
fn a_held_module_repairs_from_what_was_last_applied() {
    let world = World::new();
    world.settled("m", &world.local_file("a", "\"applied\""), json!({}));
    world.patch("tf/m", json!({"spec": {"dependsOn": [{"name": "absent"}]}}));
    world.commit_module("m", &world.local_file("a", "\"held back\""));
    world.wait("tf/m", "DependencyNotReady");
    fs::remove_file(world.outside("a")).unwrap();
    world.reconcile("tf/m");
    assert_eq!(world.read_outside("a"), "applied");
}

#[test]
fn a_restart_and_a_commit_with_a_hundred_settled_modules_bring_no_burst_of_plans() {
    let world = World::new();
    let names: Vec<_> = (0..100).map(|index| format!("m{index}")).collect();
    let all_applied =
        |revision: &str| names.iter().for_each(|name| drop(world.applied(&format!("tf/{name}"), revision)));
    let revision = world.commit_module("m", "locals {}");
    names.iter().for_each(|name| drop(world.create(terraform(name, json!({"path": "m"})))));
    all_applied(&revision);
    assert_eq!(world.runs("plan"), 100);

    let restarted = std::time::Instant::now();
    world.restart_on_empty_disk();
    all_applied(&world.push());
    let (plans, seconds) = (world.runs("plan") - 100, restarted.elapsed().as_secs());
    assert!(plans as u64 <= seconds / 9, "{plans} plans in {seconds} s");
}

#[test]
fn busy_modules_hold_up_no_kustomization() {
    let world = World::without_daemon();
    world.start(&["--terraform-concurrency", "1"]);
    world.add_source();
    world.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    world.synced("app", json!({}));
    world.module("slow", &shell("a", "", &world.door()), json!({}));
    world.at_door();
    world.module("queued", &datum("a", "1"), json!({}));
    world.repo.remove("app/b.yaml");
    world.applied("ks/app", &world.push());
    assert_eq!((world.exists("cm/b"), world.runs("init"), world.runs("apply")), (false, 1, 0));
    world.open_door();
    world.wait("tf/queued", "Succeeded");
}

#[test]
fn a_commit_to_any_file_of_the_module_applies_whatever_else_differs() {
    let world = World::new();
    world.repo.write("m/prod.tpl", "one ${at}");
    let source = format!(
        "variable \"e\" {{ default = \"prod\" }}\n{}",
        world.local_file("a", "templatefile(\"${var.e}.tpl\", { at = timestamp() })")
    );
    world.settled("m", &(source + &world.local_file("b", "1")), json!({"disableDriftDetection": true}));
    for word in ["two", "three"] {
        world.repo.write("m/prod.tpl", format!("{word} ${{at}}"));
        world.applied("tf/m", &world.push());
        assert_has(world.read_outside("a"), word);
        fs::remove_file(world.outside("b")).ok();
    }
}
