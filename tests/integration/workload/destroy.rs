//! Destroying, and volume claims.

use super::*;

fn database(policy: Value) -> Value {
    let spec = json!({"serviceName": "web", "volumeClaimTemplates": [claim("data")], "persistentVolumeClaimRetentionPolicy": policy});
    with(web("db:1", 2), json!({"kind": "StatefulSet", "spec": spec}))
}

#[test]
fn an_idle_workloads_destruction_is_a_plan_which_activity_withdraws() {
    let world = managing(
        json!({"interval": "200ms", "approvePlan": "manual", "idlePolicy": {"action": "destroy", "gracePeriod": "0s"}}),
    );
    world.report_usage(3, "0", "0");
    let first = world.new_plan("mw/web", "");
    assert_has(world.moorline("diff mw/web").ok(), &format!("- delete Deployment/{}/web [it is idle]", world.ns));
    assert_eq!(
        (&world.get("mw/web")["status"]["phase"], world.condition("Idle")),
        (&json!("Idle"), "True: every signal says idle".into())
    );
    world.report_usage(3, "50m", "0");
    world.until("mw/web", |mw| mw["status"]["phase"] == "Running" && mw.pending().is_empty());

    world.annotate("mw/web", "approve", &first);
    world.report_usage(3, "0", "0");
    let second = world.new_plan("mw/web", &first);
    let before = world.get("deploy/web");
    world.approve("mw/web");
    assert_eq!(world.phase("Destroyed")["status"]["plan"]["lastApplied"], second);
    assert!(!world.exists("deploy/web"));

    // Git does not have it, so it comes back from the copy.
    world.restart_on_empty_disk();
    world.desire(json!("Running"));
    world.phase("Running");
    assert_eq!(world.get("deploy/web")["spec"], before["spec"]);
}

#[test]
fn deleting_the_resource_does_not_discard_the_only_copy() {
    let world = managing(json!({"desiredState": "Destroyed"}));
    world.phase("Destroyed");
    world.delete("mw/web");
    world.wait_gone("mw/web");
    assert_eq!(world.replicas(), 3);
}

#[test]
fn an_expired_pause_destroys_and_the_copy_comes_back_with_its_replicas() {
    let asleep = json!({"sleep": "* * * * *", "wake": "0 0 29 2 *"});
    let world = managing(json!({"schedule": asleep, "pause": {"expireAfter": "1s", "expireAction": "Destroy"}}));
    assert_eq!(world.phase("Destroyed")["status"]["cost"]["resourceReduction"]["replicas"], 3);
    assert_has(world.event("Destroying"), "its pause has expired");
    world.moorline("wake web").ok();
    world.phase("Running");
    assert_eq!(world.replicas(), 3);
}

#[test]
fn only_its_own_unused_claims_go_after_a_warning_and_through_the_gate() {
    let world = World::new();
    let labelled = with(claim("labelled"), json!({"metadata": {"labels": {"app.kubernetes.io/name": "web"}}}));
    for claim in [
        claim("own"),
        claim("shared"),
        claim("data-web-backup"),
        labelled,
        annotated(claim("precious"), "moorline.dev/prune", "disabled"),
    ] {
        world.repo.write(&format!("app/{}.yaml", claim["metadata"]["name"].as_str().unwrap()), claim);
    }
    world.repo.write("app/web.yaml", mounting(database(Value::Null), &["own", "shared", "precious"]));
    world.repo.write(
        "app/other.yaml",
        mounting(with(deployment("other", "a"), json!({"spec": {"replicas": 0}})), &["shared"]),
    );
    world.synced("app", json!({}));
    world.until("sts/web", |set| set["status"]["readyReplicas"] == 2);
    let claims = || {
        Vec::from_iter(
            world
                .api
                .list(&world.path("pvc"))
                .iter()
                .map(|claim| claim["metadata"]["name"].as_str().unwrap().to_owned()),
        )
    };
    let all = claims();

    world.create(managed("web", json!({"target": {"kind": "StatefulSet"}, "desiredState": "Destroyed"})));
    world.phase("Destroyed");
    assert!(world.reconcile("mw/web")["status"]["destroy"]["pvcRetentionExpiresAt"].is_null());
    world.patch("mw/web", json!({"spec": {"approvePlan": "safe", "destroy": {"pvcRetention": "1s"}}}));
    assert_has(world.event("PVCRetentionExpiring"), "will be deleted at");
    assert_eq!(world.wait("mw/web", "AwaitingApproval")["status"]["plan"]["summary"], "3 to delete");
    assert_eq!(claims(), all);
    world.approve("mw/web");
    until(claims, |left| left == &["data-web-backup", "labelled", "precious", "shared"]);
    assert_eq!((world.reconcile("ks/app").reason(), claims().len()), ("Succeeded", 4));

    world.desire(json!("Running"));
    world.phase("Running");
    assert_eq!(claims(), all);
}

#[test]
fn it_does_nothing_that_would_have_kubernetes_delete_claims() {
    let world = World::new();
    world.create(database(json!({"whenDeleted": "Delete", "whenScaled": "Delete"})));
    world.until("sts/web", |set| set["status"]["readyReplicas"] == 2);
    world.create(managed("web", json!({"target": {"kind": "StatefulSet"}, "desiredState": "Paused"})));
    assert_has(world.wait("mw/web", "ClaimsAtRisk").message(), "whenScaled");
    world.desire(json!("Destroyed"));
    assert_has(world.wait("mw/web", "ClaimsAtRisk").message(), "whenDeleted");
    assert_eq!(world.get("sts/web")["spec"]["replicas"], 2);
}
