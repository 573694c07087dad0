//! The daemon is killed in every transitional phase, before its write and after it.

use super::*;

#[test]
fn each_transition_is_stored_before_its_write_and_finished_by_the_next_daemon() {
    let world = managing(json!({}));
    world.phase("Running");
    let scaled = json!({"desiredState": null, "scalePolicy": {"maxReplicas": 9, "overrideReplicas": 5}});
    let [paused, running, destroyed] = ["Paused", "Running", "Destroyed"].map(|state| json!({"desiredState": state}));
    for (spec, during, write, after, replicas) in [
        (&paused, "Pausing", ("UPDATE", "deployments/scale"), "Paused", json!(0)),
        (&running, "Resuming", ("UPDATE", "deployments/scale"), "Running", json!(3)),
        (&scaled, "Scaling", ("UPDATE", "deployments/scale"), "Running", json!(5)),
        (&destroyed, "Destroying", ("DELETE", "deployments"), "Destroyed", Value::Null),
        (&running, "Resuming", ("CREATE", "deployments"), "Running", json!(5)),
    ] {
        let (before, lift) = (world.replicas(), world.refuse(write.0, write.1, "true"));
        world.patch("mw/web", json!({"spec": spec}));
        let stuck = world.wait("mw/web", "ApplyFailed");
        assert_eq!((&stuck["status"]["phase"], world.replicas()), (&json!(during), before));
        world.take_daemon();
        lift();

        // This daemon makes the write, and cannot record the end.
        let lift = world.refuse(
            "UPDATE",
            "managedworkloads/status",
            &format!("has(object.status) && object.status.phase == '{after}'"),
        );
        let refusals = || world.log().matches("could not write its status").count();
        let before = refusals();
        world.start(&[]);
        until(|| world.replicas(), |now| *now == replicas);
        // A step that was refused must leave nothing in the history.
        until(refusals, |now| *now > before + 1);
        world.take_daemon();
        assert_eq!(world.get("mw/web")["status"]["phase"], during);
        lift();
        world.restart_on_empty_disk();
        world.until("mw/web", |mw| mw["status"]["phase"] == after && mw.reason() == "Succeeded");
        assert_eq!(world.replicas(), replicas);
    }
}

#[test]
fn grace_cooldown_and_retention_clocks_outlast_a_restart() {
    let world = World::new();
    world.create(claim("data"));
    world.create(mounting(web("app:1", 3), &["data"]));
    world.report_usage(3, "0", "0");
    let policy = json!({"maxReplicas": 9, "down": {"maxStep": 1, "stabilization": "1h"}});
    world.create(managed(
        "web",
        json!({"idlePolicy": {"gracePeriod": "1h"}, "scalePolicy": policy, "destroy": {"pvcRetention": "1h"}}),
    ));
    let outlasts = |pointer: &str, phase: &str| {
        let before = world.until("mw/web", |mw| {
            mw.reason() == "Succeeded" && mw["status"]["phase"] == phase && mw.pointer(pointer).is_some()
        });
        world.restart_on_empty_disk();
        assert_eq!(
            world.reconcile("mw/web")["status"][pointer.split('/').nth(2).unwrap()],
            before["status"][pointer.split('/').nth(2).unwrap()]
        );
    };
    outlasts("/status/scale/lastDownAt", "Running");
    outlasts("/status/idleSince", "Running");
    assert_eq!(world.replicas(), 2);
    world.desire(json!("Destroyed"));
    outlasts("/status/destroy/warnedAt", "Destroyed");
}
