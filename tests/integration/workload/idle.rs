//! Idleness, pausing and resuming.

use super::*;

#[test]
fn an_idle_workload_is_paused_and_expiry_resumes_it_with_its_replicas() {
    let world = managing(json!({"interval": "200ms", "idlePolicy": {"gracePeriod": "1s", "memoryIdleThreshold": 50}}));
    world.phase("Running");
    world.wait_condition("Degraded", "True: ");
    world.report_usage(2, "0", "0");
    world.wait_condition("Idle", "False: metrics.k8s.io has no recent figures for some of its Pods");
    world.report_usage(3, "11m", "0");
    world.wait_condition("Idle", "more CPU");
    world.report_usage(3, "11m", "51Mi");
    world.report_usage(3, "10m", "51Mi");
    world.wait_condition("Idle", "more memory");
    assert_has(world.moorline("why mw/web").ok(), "False: it uses more memory");
    assert_eq!(
        world
            .requests_during(|| world.wait_passes_of("ManagedWorkload", "web", 3))
            .iter()
            .filter(|r| r.writes())
            .count(),
        0
    );

    world.report_usage(3, "10m", "50Mi");
    let paused = world.phase("Paused");
    assert_eq!((world.replicas(), &paused["status"]["pause"]["previousReplicas"]), (json!(0), &json!(3)));
    let cost = &paused["status"]["cost"];
    assert_eq!(
        (&cost["resourceReduction"]["cpuMillis"], &cost["estimatedMonthlySavings"]),
        (&json!(300), &json!(7.64))
    );
    assert_has(world.condition("Paused") + &world.condition("Degraded"), "True: its phase is PausedFalse");
    assert_has(world.event("IdleDetected") + &world.event("Pausing"), "pausing its 3 replicas: it is idle");
    assert_has(world.moorline("get mw").ok(), "Paused");

    world.report_usage(3, "90m", "0");
    world.patch("mw/web", json!({"spec": {"pause": {"expireAfter": "1s"}}}));
    assert!(world.phase("Running")["status"]["pause"].is_null());
    assert_eq!(world.get("deploy/web")["status"]["readyReplicas"], 3);
    assert_has(world.event("Resuming"), "its pause has expired");
}

#[test]
fn queries_of_a_real_prometheus_decide_and_wake() {
    let world = World::without_daemon();
    let now = jiff::Timestamp::now().as_second();
    let samples = format!("requests{{app=\"quiet\"}} 0 {now}\nrequests{{app=\"busy\"}} 7 {now}\n");
    let Some(prometheus) = services::Service::prometheus(world.directory.path(), &samples) else {
        return missing("prometheus");
    };
    world.start(&["--prometheus-url", &format!("http://{}", prometheus.address)]);
    world.create(web("app:1", 3));
    world.report_usage(3, "0", "0");
    let ask = |query: &str| json!({"idlePolicy": {"autoResume": true, "gracePeriod": "0s", "signals": [{"promQL": query}]}, "pause": {"expireAfter": "1h", "expireAction": "Destroy"}});
    world.create(managed("web", ask("vector(0)")));
    for (query, said, is_degraded) in [
        (r#"requests{app="busy"} == 0"#, "does not hold", false),
        (r#"requests{app="busy"} == bool 0"#, "does not hold", false),
        (r#"requests{app="quiet"}"#, "does not hold", false),
        (r#"requests{app="gone"} == 0"#, "it gives no data", true),
        ("0 / 0", "it gives NaN", true),
        ("sum(", "Prometheus refuses it", true),
    ] {
        world.patch("mw/web", json!({"spec": ask(query)}));
        until(|| world.condition("Idle"), |idle| idle.contains(query) && idle.contains(said));
        assert_eq!(
            (world.condition("Degraded").starts_with("True"), world.replicas()),
            (is_degraded, json!(3)),
            "{query}"
        );
    }
    world.patch("mw/web", json!({"spec": ask(r#"sum(requests{app="quiet"}) == 0"#)}));
    world.phase("Paused");
    world.patch("mw/web", json!({"spec": ask(r#"requests{app="gone"} == 0"#)}));
    assert_eq!(world.reconcile("mw/web")["status"]["phase"], "Paused");
    // The expiry that is pending does not stand in the way.
    world.patch("mw/web", json!({"spec": ask(r#"requests{app="busy"} < 1"#)}));
    world.phase("Running");

    drop(prometheus);
    world.patch("mw/web", json!({"spec": ask("vector(1)")}));
    world.wait_condition("Degraded", "no answer from Prometheus");
    assert_eq!(world.replicas(), 3);
}

#[test]
fn a_schedule_pauses_it_and_a_wake_keeps_it_up_for_a_while() {
    let world = managing(json!({"schedule": {"sleep": "* * * * *", "wake": "0 0 29 2 *", "timeZone": "Asia/Kolkata"}}));
    world.phase("Paused");
    assert_has(world.moorline("wake web --for 1h").ok(), "keeps its target running until");
    world.phase("Running");
    world.moorline("wake mw/web --for 2s").ok();
    world.phase("Paused");
    world.patch("mw/web", json!({"spec": {"schedule": {"wake": "* * * * *"}}}));
    world.phase("Running");
    assert_has(world.wait("mw/web", "InvalidSpec").message(), "would never sleep");
    assert_eq!(world.replicas(), 3);

    world.patch("mw/web", json!({"spec": {"desiredState": "Paused", "schedule": {"timeZone": "Mars/Base"}}}));
    world.until("mw/web", |mw| mw.reason() == "InvalidSpec" && mw.message().contains("spec.schedule.timeZone"));
    assert_has(world.moorline("wake web").error(), "which beats a wake");
}

#[test]
fn desired_state_beats_expiry_and_resuming_waits_for_ready_pods() {
    let world =
        managing(json!({"desiredState": "Paused", "pause": {"expireAfter": "100ms", "expireAction": "Destroy"}}));
    let pause = world.phase("Paused")["status"]["pause"].clone();
    assert_eq!(world.reconcile("mw/web")["status"]["pause"], pause);

    world.patch("deploy/web", simulated(json!({}), "pending"));
    world.desire(json!("Running"));
    world.until("deploy/web", |web| web["status"]["replicas"] == 3);
    assert_eq!(world.reconcile("mw/web")["status"]["phase"], "Resuming");
    world.desire(json!("Paused"));
    assert_eq!(world.phase("Paused")["status"]["pause"]["previousReplicas"], 3);

    // Deleting it gives the replicas back.
    world.delete("mw/web");
    world.wait_gone("mw/web");
    assert_eq!(world.replicas(), 3);
}

#[test]
fn conflict_action_decides_about_an_outside_change() {
    let world = managing(json!({"schedule": {"sleep": "* * * * *", "wake": "0 0 29 2 *"}}));
    world.phase("Paused");
    scale_by_hand(&world, 1);
    assert_has(world.event("ReplicasChanged"), "from 0 to 1; that is left as it is");
    // It is in use, so no expiry destroys it.
    world.patch("mw/web", json!({"spec": {"pause": {"expireAfter": "100ms", "expireAction": "Destroy"}}}));
    world.reconcile("mw/web");
    assert_eq!(
        (world.replicas(), world.condition("Paused")),
        (json!(1), "False: someone else has scaled it up".into())
    );

    world.patch("mw/web", json!({"spec": {"conflictAction": "enforce", "pause": null}}));
    eventually(|| world.replicas() == 0);
    world.patch("mw/web", json!({"spec": {"conflictAction": "defer"}}));
    world.reconcile("mw/web");
    scale_by_hand(&world, 2);
    world.phase("Running");
    assert_eq!((&world.reconcile("mw/web")["status"]["phase"], world.replicas()), (&json!("Running"), json!(2)));
}

#[test]
fn one_of_two_claimants_manages_it_and_a_missing_target_is_awaited() {
    let world = World::without_daemon();
    world.start(&[]);
    world.take_daemon();
    for name in ["web", "web2"] {
        world.create(managed(name, json!({"target": {"name": "web"}, "desiredState": "Paused"})));
    }
    world.start(&[]);
    assert_has(world.wait("mw/web2", "DuplicateTarget").message(), "/web manages Deployment/");
    world.wait("mw/web", "TargetNotFound");
    world.wait_condition("Degraded", "True: Deployment web does not exist");
    world.create(web("app:1", 3));
    world.phase("Paused");
    world.delete("mw/web");
    world.until("mw/web2", |mw| mw["status"]["phase"] == "Paused" && mw["status"]["pause"]["previousReplicas"] == 3);
    assert_has(
        world.kubectl(r#"patch mw/web2 --type=merge -p {"spec":{"target":{"name":"other"}}}"#).error(),
        "cannot be changed",
    );
}

#[test]
fn a_dry_run_writes_nothing_on_any_path() {
    let world = managing(json!({}));
    world.report_usage(3, "0", "0");
    let rehearse = |spec: Value, would: &str| {
        let clean =
            json!({"dryRun": true, "desiredState": null, "idlePolicy": null, "scalePolicy": null, "pause": null});
        let version = world.get("deploy/web")["metadata"]["generation"].clone();
        world.patch("mw/web", json!({"spec": clean}));
        world.until("mw/web", |mw| mw.reason() == "Succeeded");
        world.patch("mw/web", json!({"spec": spec}));
        world.until("mw/web", |mw| {
            mw.reason() == "Succeeded" && mw["status"]["dryRun"].as_str().is_some_and(|said| said.starts_with(would))
        });
        world.reconcile("mw/web");
        assert_eq!(world.get("deploy/web")["metadata"]["generation"], version, "{would}");
    };
    rehearse(json!({"desiredState": "Paused"}), "pause it");
    rehearse(json!({"desiredState": "Destroyed"}), "destroy it");
    rehearse(json!({"idlePolicy": {"action": "destroy", "gracePeriod": "0s"}}), "destroy it: it is idle");
    rehearse(json!({"scalePolicy": {"maxReplicas": 5, "overrideReplicas": 5}}), "scale it to 5");
    assert!(world.get("mw/web")["status"]["holds"].is_null());
    assert_has(world.event("DryRun"), "[dry-run] would pause it");

    world.patch("mw/web", json!({"spec": {"dryRun": false, "desiredState": "Paused", "scalePolicy": null}}));
    world.phase("Paused");
    rehearse(json!({"desiredState": "Running"}), "resume it");
    rehearse(
        json!({"pause": {"expireAfter": "100ms", "expireAction": "Destroy"}}),
        "destroy it: its pause has expired",
    );
    scale_by_hand(&world, 1);
    rehearse(json!({"desiredState": "Paused", "conflictAction": "enforce"}), "scale it to 0");
    scale_by_hand(&world, 0);
    world.delete("mw/web");
    world.wait_gone("mw/web");
    assert_eq!(world.replicas(), 0);
}
