//! Scaling, and sharing a target with an autoscaler.

use super::*;

#[test]
fn it_scales_to_demand_if_its_guards_hold() {
    let world = managing(json!({"scalePolicy": {"maxReplicas": 6, "down": {"guard": [{"promQL": "vector(1)"}]}}}));
    world.report_usage(3, "130m", "0");
    world.reconcile("mw/web");
    assert_has(world.event("Scaling"), "scaling from 3 to 5: it uses 390m of CPU");
    let scale = &world.phase("Running")["status"]["scale"];
    assert_eq!(json!([scale["previousReplicas"], scale["currentReplicas"], world.replicas()]), json!([3, 5, 5]));

    // The daemon has no Prometheus, so the guard cannot hold.
    world.report_usage(5, "20m", "0");
    world.reconcile("mw/web");
    assert!(world.condition("Degraded").contains("no --prometheus-url") && world.replicas() == 5);
    world.patch("mw/web", json!({"spec": {"conflictAction": "enforce", "scalePolicy": {"down": {"guard": null}}}}));
    eventually(|| world.replicas() == 2);
    world.phase("Running");
    scale_by_hand(&world, 4);
    assert_has(world.event("ReplicasChanged"), "from 2 to 4; that is undone");
    eventually(|| world.replicas() == 2);
}

#[test]
fn beside_an_autoscaler_only_the_moves_to_and_from_zero_are_ours() {
    let world = World::new();
    let autoscaler = json!({"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "minReplicas": 4, "maxReplicas": 6}});
    world
        .repo
        .write("app/web.yaml", web("app:1", 2))
        .write("app/hpa.yaml", object("autoscaling/v2", "HorizontalPodAutoscaler", "web", autoscaler));
    world.synced("app", json!({}));
    eventually(|| world.replicas() == 4);
    world.create(managed("web", json!({"scalePolicy": {"maxReplicas": 9, "overrideReplicas": 9}})));
    world.phase("Running");
    assert!(world.reconcile("mw/web")["status"]["holds"].is_null());
    let writes = world.requests_during(|| {
        for state in ["Paused", "Running"] {
            world.desire(json!(state));
            world.phase(state);
        }
        world.reconcile("ks/app");
    });
    assert_eq!(
        (
            writes.iter().filter(|request| request.writes() && request.uri.contains("/deployments/")).count(),
            world.replicas()
        ),
        (2, json!(4))
    );
}

/// KEDA itself does not run here: the test has its CRD, and looks for the annotation that it documents.
#[test]
fn keda_is_paused_with_its_target() {
    let world = managing(json!({}));
    let path = world.define("keda.sh", "v1alpha1", "ScaledObject", "scaledobjects");
    world
        .api
        .send(
            "POST",
            &path,
            &object("keda.sh/v1alpha1", "ScaledObject", "s", json!({"spec": {"scaleTargetRef": {"name": "web"}}})),
        )
        .unwrap();
    let annotation =
        || world.get(&format!("{path}/s"))["metadata"]["annotations"]["autoscaling.keda.sh/paused-replicas"].clone();
    world.patch("mw/web", json!({"spec": {"scalePolicy": {"maxReplicas": 9, "overrideReplicas": 9}}}));
    for (state, expected) in [("Paused", json!("0")), ("Running", Value::Null)] {
        world.reconcile("mw/web");
        world.desire(json!(state));
        world.phase(state);
        assert_eq!(annotation(), expected);
    }
    assert_eq!(world.replicas(), 3);
}
