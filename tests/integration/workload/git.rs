//! One writer: Git never undoes what a ManagedWorkload has done.

use super::*;

fn from_git(spec: Value) -> World {
    let world = World::new();
    world.repo.write("app/web.yaml", web("app:1", 3)).write("app/mw.yaml", managed("web", json!({})));
    world.synced("app", spec);
    world
}

fn assert_no_plan(world: &World, last: &Value) {
    let ks = world.reconcile("ks/app");
    assert_eq!((ks.reason(), &ks["status"]["plan"]), ("Succeeded", &last["status"]["plan"]));
}

#[test]
fn a_paused_target_is_in_sync_and_its_other_fields_follow_git() {
    let world = from_git(json!({"wait": true}));
    let synced = world.get("ks/app");
    world.annotate("mw/web", "wake-until", "2000-01-01T00:00:00Z");
    world.patch("mw/web", json!({"spec": {"schedule": {"sleep": "* * * * *", "wake": "0 0 29 2 *"}}}));
    world.phase("Paused");
    assert_no_plan(&world, &synced);
    assert_has(world.moorline(&format!("preview ks/app --from {}", world.repo.url())).ok(), "no changes");

    world.repo.write("app/web.yaml", web("app:2", 4));
    world.applied("ks/app", &world.push());
    let live = world.get("deploy/web");
    assert_eq!(
        (&live["spec"]["replicas"], &live["spec"]["template"]["spec"]["containers"][0]["image"]),
        (&json!(0), &json!("app:2"))
    );
    world.delete("deploy/web");
    assert_eq!(
        world.until("deploy/web", |web| web.is_object() && web.uid() != live.uid())["metadata"]["generation"],
        1
    );
    assert_eq!(world.replicas(), 0);

    // The saved count comes back, and then Git's new one.
    world.moorline("wake web").ok();
    eventually(|| world.replicas() == 4);
}

#[test]
fn a_destroyed_target_is_not_made_again_until_it_is_to_run() {
    let world = from_git(
        json!({"wait": true, "driftDetection": {"mode": "warn"}, "healthChecks": [{"kind": "Deployment", "name": "web"}]}),
    );
    let synced = world.get("ks/app");
    world.desire(json!("Destroyed"));
    world.phase("Destroyed");
    assert_no_plan(&world, &synced);
    world.restart_on_empty_disk();
    world.repo.write("app/web.yaml", web("app:2", 2));
    world.applied("ks/app", &world.push());
    world.desire(Value::Null);
    assert!(world.reconcile("mw/web")["status"]["phase"] == "Destroyed" && !world.exists("deploy/web"));

    world.desire(json!("Running"));
    world.phase("Running");
    let spec = &world.get("deploy/web")["spec"];
    assert_eq!((&spec["replicas"], &spec["template"]["spec"]["containers"][0]["image"]), (&json!(2), &json!("app:2")));
}

#[test]
fn no_race_lets_git_undo_a_pause() {
    let world = from_git(json!({}));
    let writes = world.requests_during(|| {
        for round in 0..8 {
            world.annotate("ks/app", "requested-at", &round.to_string());
            world.desire(json!(["Paused", "Running"][round % 2]));
            world.phase(["Paused", "Running"][round % 2]);
        }
        world.reconcile("ks/app");
    });
    let to_target: Vec<_> =
        writes.iter().filter(|request| request.writes() && request.uri.contains("/deployments/")).collect();
    assert!(
        to_target.len() == 8
            && to_target.iter().all(|request| request.uri.contains("/scale?fieldManager=moorline-workload")),
        "{to_target:?}"
    );
}

#[test]
fn a_scaled_target_is_in_sync_until_the_policy_goes() {
    let world = from_git(json!({}));
    let synced = world.get("ks/app");
    world.patch("mw/web", json!({"spec": {"scalePolicy": {"maxReplicas": 9, "overrideReplicas": 5}}}));
    assert_has(world.event("Scaled"), "its 5 replicas are ready");
    assert_no_plan(&world, &synced);
    world.patch("mw/web", json!({"spec": {"scalePolicy": null}}));
    eventually(|| world.replicas() == 3);
}

#[test]
fn a_state_that_is_set_by_hand_stands_and_so_does_keda_s_own_pause_afterwards() {
    let world = World::new();
    let path = world.define("keda.sh", "v1alpha1", "ScaledObject", "scaledobjects");
    let (key, spec) = ("autoscaling.keda.sh/paused-replicas", json!({"spec": {"scaleTargetRef": {"name": "web"}}}));
    world.repo.write("app/s.yaml", annotated(object("keda.sh/v1alpha1", "ScaledObject", "s", spec), key, "2"));
    world.repo.write("app/web.yaml", web("app:1", 2)).write("app/mw.yaml", managed("web", json!({})));
    let synced = world.synced("app", json!({"wait": true}));
    for (state, phase, count) in
        [(r#""Paused""#, "Paused", "0"), ("null", "Running", "2"), (r#""Destroyed""#, "Destroyed", "2")]
    {
        world.kubectl(&format!(r#"patch mw/web --type=merge -p {{"spec":{{"desiredState":{state}}}}}"#)).ok();
        world.phase(phase);
        world.wait("mw/web", "Succeeded");
        assert_no_plan(&world, &synced);
        assert_eq!(world.get(&format!("{path}/s"))["metadata"]["annotations"][key], count);
    }
    assert_has(world.moorline("why mw/web").ok(), "desiredState: Destroyed stands until it is removed");
}
