//! Plans, and what it takes to get one applied.

use crate::support::{manifests::*, *};

#[test]
fn each_channel_approves_and_is_recorded() {
    let w = World::gated();
    type Approve<'a> = &'a dyn Fn(&str);
    let channels: [(&str, Approve); 3] = [
        ("annotation (kubectl-annotate)", &|plan| {
            drop(w.kubectl(&format!("annotate --overwrite ks/app moorline.dev/approve={plan}")).ok())
        }),
        ("\"admin\" (claimed) through the moorline command", &|plan| {
            drop(w.moorline(&format!("approve ks/app {plan}")).ok())
        }),
        ("spec.approvePlan", &|plan| drop(w.patch("ks/app", json!({"spec": {"approvePlan": plan}})))),
    ];
    for (by, approve) in channels {
        let plan = w.propose(by);
        assert!(plan.len() == 17 && plan.starts_with("plan-") && w.value("a") != by);
        approve(&plan);
        let status = &w.wait("ks/app", "Succeeded")["status"];
        assert_eq!(w.value("a"), by);
        assert_eq!((&status["history"][1]["by"], &status["history"][1]["plan"]), (&json!(by), &json!(plan)));
        assert_eq!(status["plan"], json!({"lastApplied": plan, "summary": "1 to update"}));
    }
    assert_has(w.event("PlanApproved"), "was approved by");
    assert_has(w.event("AwaitingApproval"), "moorline diff");
    assert!(!w.exists(&format!("secret/{HOME}/plan-{}", w.get("ks/app").uid())));
}

#[test]
fn an_empty_approve_plan_waits_and_only_the_whole_id_approves() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", json!({"approvePlan": ""}));
    let waiting = w.wait("ks/app", "AwaitingApproval");
    assert_eq!(waiting.standing(), ["Creating", "Manual"]);
    for wrong in [&waiting.pending()[..12], "*", "auto", "", &waiting.pending().to_uppercase()] {
        w.annotate("ks/app", "approve", wrong);
        assert_eq!(w.reconcile("ks/app").pending(), waiting.pending());
    }
    assert_has(w.moorline("approve ks/app plan-000000000000").error(), &waiting.pending());
    assert!(!w.exists("cm/a"));
}

#[test]
fn the_id_holds_across_all_that_is_unrelated() {
    let w = World::gated();
    w.repo.write("base/b.yaml", config_map("b", "1"));
    w.synced("base", json!({}));
    w.repo.write(
        "app/web.yaml",
        object("v1", "Service", "web", json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}})),
    );
    w.repo.write("app/job.yaml", job("job", "v1"));
    let plan = w.propose("2");
    w.patch("ks/app", json!({"spec": {"dependsOn": [{"name": "base"}]}}));
    w.repo.write("base/b.yaml", config_map("b", "2"));
    assert_eq!(w.attempted("ks/app", &w.push(), "AwaitingApproval").pending(), plan);
    w.patch("cm/a", json!({"metadata": {"labels": {"someone": "else"}}}));
    assert_eq!(w.reconcile("ks/app").pending(), plan);
    w.restart_on_empty_disk();
    w.reconcile("gitrepo/repo");
    assert_eq!(w.reconcile("ks/app").pending(), plan);
    w.annotate("ks/app", "approve", &plan);
    w.wait_value("a", "2");
}

#[test]
fn an_approval_that_meets_other_changes_applies_nothing() {
    let w = World::gated();
    let first = w.propose("A");
    // Commit B lands in the source before the resource sees the approval of A.
    w.patch("ks/app", json!({"spec": {"suspend": true}}));
    w.repo.write("app/a.yaml", config_map("a", "B"));
    let revision = w.push();
    w.patch(
        "ks/app",
        json!({"metadata": {"annotations": {"moorline.dev/approve": first}}, "spec": {"suspend": false}}),
    );
    let second = w.attempted("ks/app", &revision, "AwaitingApproval").pending();
    assert!(second != first && w.value("a") == "1");

    // The same changes again get a new id, although the old approval still stands.
    let third = w.propose("A");
    assert!(third != first && w.value("a") == "1");

    // What would be overwritten is part of what was approved.
    w.take_daemon();
    w.annotate("ks/app", "approve", &third);
    w.patch("cm/a", json!({"data": {"value": "hand"}}));
    w.start(&[]);
    w.until("ks/app", |ks| ks.reason() == "AwaitingApproval" && ks.pending() != third);
    assert_eq!(w.value("a"), "hand");
}

#[test]
fn drift_under_manual_is_a_plan_and_each_repair_needs_its_own_approval() {
    let w = World::gated();
    let mut plans = Vec::new();
    for _ in 0..2 {
        w.kubectl(r#"patch cm a -p {"data":{"value":"hand","extra":"x"}}"#).ok();
        assert_eq!(w.wait("ks/app", "AwaitingApproval").standing(), ["Updating", "Manual"]);
        let before = w.get("cm/a");
        w.reconcile("ks/app");
        assert_eq!(w.get("cm/a"), before, "not even managedFields is written before the gate");
        assert_has(w.moorline("diff ks/app").ok(), r#"- data.extra: "x""#);
        plans.push(w.approve("ks/app"));
        w.wait("ks/app", "Succeeded");
        assert_eq!(w.get("cm/a")["data"], json!({"value": "1"}));
    }
    assert_ne!(plans[0], plans[1]);
}

#[test]
fn a_rejected_plan_stays_unapplied_until_something_else_is_proposed() {
    let w = World::gated();
    let plan = w.propose("2");
    w.moorline(&format!("reject ks/app {plan}")).ok();
    let rejected = w.wait("ks/app", "PlanRejected");
    assert_eq!(
        (rejected.standing(), &rejected["status"]["history"][0]["plan"]),
        (["Updating", "Manual"], &json!(plan))
    );
    w.annotate("ks/app", "approve", &plan);
    assert_eq!((w.reconcile("ks/app").reason(), &*w.value("a")), ("PlanRejected", "1"));
    assert_ne!(w.propose("3"), plan);

    w.repo.write("app/a.yaml", config_map("a", "1"));
    assert_eq!(w.applied("ks/app", &w.push()).pending(), "");
}

#[test]
fn safe_applies_until_something_would_be_deleted() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("app", json!({"approvePlan": "safe"}));
    w.repo.remove("app/b.yaml");
    w.propose("2");
    assert_eq!([w.value("a"), w.value("b")], ["1", "1"]);
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");
    assert_eq!([w.value("a"), w.value("b")], ["2", ""]);
}

#[test]
fn disable_reports_and_never_writes() {
    let w = World::gated();
    let plan = w.propose("2");
    w.patch(
        "ks/app",
        json!({"metadata": {"annotations": {"moorline.dev/approve": plan}}, "spec": {"approvePlan": "disable"}}),
    );
    let reported = w.wait("ks/app", "DriftDetected");
    assert_eq!((reported.standing(), &*reported.pending()), (["Updating", "RetryInterval"], ""));
    assert_has(w.moorline("diff ks/app").ok(), r#""1" -> "2""#);
    w.delete("ks/app");
    w.wait_gone("ks/app");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn after_a_partial_failure_the_approval_covers_a_retry_of_the_same_inputs_only() {
    let w = World::gated();
    for (name, changes_meanwhile) in [("first", false), ("second", true)] {
        let lift = w.refuse("CREATE", "deployments", "object.kind == 'Deployment'");
        w.repo.write(&format!("app/{name}.yaml"), deployment(name, "v1"));
        let plan = w.propose(name);
        w.approve("ks/app");
        w.wait("ks/app", "ApplyFailed");
        assert_eq!(w.value("a"), name);
        if changes_meanwhile {
            w.repo.write(&format!("app/{name}.yaml"), deployment(name, "v2"));
            w.attempted("ks/app", &w.push(), "AwaitingApproval");
        }
        lift();
        w.start(&[]);
        let resource = w.reconcile("ks/app");
        assert_eq!(w.exists(&format!("deploy/{name}")), !changes_meanwhile);
        assert_ne!(resource.pending(), plan);
    }
}

#[test]
fn a_recreated_resource_is_not_approved_by_its_old_id() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", json!({"approvePlan": "manual"}));
    let old = w.wait("ks/app", "AwaitingApproval").pending();
    w.delete("ks/app");
    w.wait_gone("ks/app");
    w.create(annotated(kustomization("app", json!({"approvePlan": old})), "moorline.dev/approve", &old));
    assert_ne!(w.wait("ks/app", "AwaitingApproval").pending(), old);
    assert!(!w.exists("cm/a"));
}

#[test]
fn plans_and_inventories_may_pass_one_mebibyte() {
    let w = World::new();
    for name in ["a", "b", "c", "d"] {
        let noise: Vec<u8> = (0..400_000).map(|_| rand::random()).collect();
        w.repo.write(&format!("app/{name}.yaml"), config_map(name, &hex::encode(noise)));
    }
    let revision = w.deploy("app", json!({"approvePlan": "manual"}));
    let waiting = w.wait("ks/app", "AwaitingApproval");
    let stored = || {
        w.api
            .list(&format!(
                "{}?labelSelector=moorline.dev/state-of={}",
                w.path(&format!("secret/{HOME}/")),
                waiting.uid()
            ))
            .len()
    };
    assert!(stored() > 1 && w.moorline("diff ks/app --full").ok().len() > 3_200_000);
    w.restart_on_empty_disk();
    assert_eq!(w.approve("ks/app"), waiting.pending());
    w.applied("ks/app", &revision);

    w.restart_on_empty_disk();
    w.delete("ks/app");
    w.approve("ks/app");
    w.wait_gone("cm/d");
    until(stored, |count| *count == 0);
}

#[test]
fn state_from_a_newer_release_is_refused_and_left_as_it_is() {
    let w = World::gated();
    let inventory = format!("secret/{HOME}/inventory-{}", w.get("ks/app").uid());
    let newer = w.annotate(&inventory, "format", "2");
    assert_has(w.reconcile("ks/app").message(), "newer moorline");
    assert_eq!(w.get(&inventory), newer);
}
