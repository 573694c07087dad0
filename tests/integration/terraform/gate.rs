//! Approving a module's plans.

use super::*;

#[test]
fn a_plan_waits_by_default_and_a_changed_variable_makes_a_new_one() {
    let world = World::new();
    let source = format!("variable \"text\" {{}}\n{}", world.local_file("a", "var.text"));
    let revision = world.module("m", &source, json!({"approvePlan": null, "vars": [{"name": "text", "value": "one"}]}));
    let first = world.new_plan("tf/m", "");
    let diff = world.moorline("diff tf/m").ok();
    for part in ["1 to create", "+ create local_file.a", r#"+ content: "one""#] {
        assert_has(&diff, part);
    }
    assert!(world.read_outside("a").is_empty() && !world.exists("secret/tfstate-default-m"));
    world.moorline(&format!("approve tf/m {first}")).ok();
    assert_eq!(world.applied("tf/m", &revision)["status"]["plan"]["lastApplied"], first);
    assert_eq!((world.read_outside("a"), world.lock_holder("m")), ("one".into(), Value::Null));
    assert_has(world.moorline("logs terraform/m").ok(), "Apply complete! Resources: 1 added");

    world.patch("tf/m", json!({"spec": {"vars": [{"name": "text", "value": "two"}]}}));
    world.new_plan("tf/m", &first);
    assert_has(world.moorline("diff tf/m").ok(), "! replace local_file.a [forced by content]");
    assert_eq!((world.read_outside("a"), world.runs("init"), world.runs("apply")), ("one".into(), 1, 1));
}

#[test]
fn the_id_outlasts_unrelated_commits_a_restart_and_the_commit_that_approves_it() {
    let world = World::new();
    let child = |gate: &str| terraform("m", json!({"approvePlan": gate, "path": "app"}));
    world
        .repo
        .write("app/main.tf", datum("a", "\"${path.module}/${timestamp()} ${plantimestamp()}\""))
        .write("app/m.yaml", child("manual"));
    world.synced("app", json!({}));
    let plan = world.new_plan("tf/m", "");

    let plans = world.runs("plan");
    world.repo.write("elsewhere.txt", "1");
    assert_eq!(world.attempted("tf/m", &world.push(), "AwaitingApproval").pending(), plan);
    assert_eq!(world.runs("plan"), plans);
    world.repo.write("app/README.md", "1");
    assert_eq!(world.attempted("tf/m", &world.push(), "AwaitingApproval").pending(), plan);
    world.restart_on_empty_disk();
    assert_eq!(world.reconcile("tf/m").pending(), plan);

    world.repo.write("app/m.yaml", child(&plan));
    assert_eq!(world.applied("tf/m", &world.push())["status"]["plan"]["lastApplied"], plan);
}

#[test]
fn an_approval_does_not_cover_another_script_or_what_has_changed_outside() {
    let world = World::new();
    let script = |word: &str| format!("#!/bin/sh\necho {word} >{}", world.outside("ran"));
    world.repo.write("m/run.sh", script("reviewed"));
    std::fs::set_permissions(world.repo.0.join("m/run.sh"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    std::fs::write(world.outside("live"), "1").unwrap();
    let source = shell("a", "", "./run.sh") + &datum("b", &format!("file(\"{}\")", world.outside("live")));
    world.module("m", &source, json!({"approvePlan": "manual"}));
    let first = world.new_plan("tf/m", "");

    world.repo.write("m/run.sh", script("other"));
    world.push();
    let second = world.new_plan("tf/m", &first);
    // Nothing tells the daemon of this.
    std::fs::write(world.outside("live"), "2").unwrap();
    world.annotate("tf/m", "approve", &second);
    world.new_plan("tf/m", &second);
    assert_eq!(world.runs("apply"), 0);
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_eq!(world.read_outside("ran"), "other\n");
}

#[test]
fn safe_holds_destroys_and_replacements_only() {
    let world = World::new();
    world.settled("m", &(datum("a", "1") + &datum("b", "1")), json!({"approvePlan": "safe"}));
    world.applied("tf/m", &world.commit_module("m", &(datum("a", "2") + "resource \"terraform_data\" \"b\" {}")));
    let replaced = "resource \"terraform_data\" \"b\" { triggers_replace = 1 }";
    for (source, summary) in [(datum("a", "2") + replaced, "1 to replace"), (datum("a", "2"), "1 to delete")] {
        let held = world.attempted("tf/m", &world.commit_module("m", &source), "AwaitingApproval");
        assert_eq!(held["status"]["plan"]["summary"], summary);
    }
    assert_eq!((world.in_state("m"), world.runs("apply")), (vec!["a".into(), "b".into()], 2));
}

#[test]
fn force_is_auto_but_never_beats_plan_only_or_a_parents_guard() {
    let world = World::new();
    let child = |plan_only| {
        terraform(
            "m",
            json!({"approvePlan": null, "force": true, "planOnly": plan_only, "writeOutputsToSecret": {"name": "out"}}),
        )
    };
    world.repo.write("m/main.tf", datum("a", "1")).write("app/m.yaml", child(true));
    world.synced("app", json!({}));
    assert_has(world.wait("tf/m", "DriftDetected").message(), "create terraform_data.a");
    assert!(!world.exists("secret/tfstate-default-m") && !world.exists("lease/lock-tfstate-default-m"));

    world.repo.write("app/m.yaml", child(false));
    assert_has(world.attempted("ks/app", &world.push(), "AwaitingApproval").message(), "loosens a gate");
    world.approve("ks/app");
    world.wait("tf/m", "Succeeded");
    assert_eq!(world.key("out", "a"), "1");
}

#[test]
fn an_approval_covers_the_retry_of_what_remains_but_not_a_tainted_resource() {
    let world = World::new();
    let guard = |name: &str| {
        format!(
            "resource \"local_file\" \"{name}\" {{\n filename = \"{}/{name}\"\n content = terraform_data.a.id\n}}\n",
            world.outside("blocked")
        )
    };
    std::fs::write(world.outside("blocked"), "a file where a directory is wanted").unwrap();
    world.module(
        "m",
        &(datum("a", "1") + &guard("b") + &shell("c", "local_file.b", "false")),
        json!({"approvePlan": "manual"}),
    );
    let plan = world.approve("tf/m");
    world.wait("tf/m", "ApplyFailed");
    assert_eq!(world.in_state("m"), ["a"]);

    std::fs::remove_file(world.outside("blocked")).unwrap();
    world.reconcile("tf/m");
    world.until("tf/m", |tf| tf.message().contains("local-exec provisioner error"));
    assert_eq!(world.in_state("m"), ["b", "a", "c"]);
    world.reconcile("tf/m");
    world.new_plan("tf/m", &plan);
    assert_has(world.moorline("diff tf/m").ok(), "! replace terraform_data.c [tainted]");
}

#[test]
fn observing_plans_and_writes_nothing() {
    let world = World::without_daemon();
    world.start(&["--observe"]);
    world.add_source();
    world.module("m", &datum("a", "1"), json!({"writeOutputsToSecret": {"name": "out"}}));
    world.wait("tf/m", "DriftDetected");
    assert_has(world.moorline("diff tf/m").ok(), "+ create terraform_data.a");
    assert_eq!(world.api.list(&world.path("secret")).len() + world.api.list(&world.path("lease")).len(), 0);
}

#[test]
fn a_preview_shows_the_working_copy_masked_and_writes_nothing() {
    let world = World::new();
    world.create(secret("in", json!({"password": "top-secret-value"})));
    let source = |input: &str| format!("variable \"password\" {{}}\n{}", datum("a", input));
    world.settled(
        "m",
        &source("\"old\""),
        json!({"approvePlan": "safe", "varsFrom": [{"kind": "Secret", "name": "in"}]}),
    );
    let preview = || world.moorline(&format!("preview tf/m --from {}", world.repo.url()));
    assert_has(preview().ok(), "no changes");

    world.repo.write("m/main.tf", source("\"new ${var.password}\""));
    world.take_daemon();
    let requests = world.requests_during(|| {
        let shown = preview();
        assert_eq!(shown.code, Some(2), "{shown:?}");
        assert_has(&shown.stdout, r#"-> "new ***""#);
        assert_has(&shown.stdout, "would be applied without approval");
    });
    assert!(!requests.is_empty() && !requests.iter().any(|request| request.writes()), "{requests:?}");
    world.repo.write("m/main.tf", "resource {");
    assert_has(preview().error(), "main.tf:1");
}

#[test]
fn a_webhook_approves_a_plan_and_a_closed_window_holds_it() {
    let world = World::new();
    world.receiver("approvals", json!({"type": "approval", "resources": [{"kind": "Terraform", "name": "m"}]}));
    let never = json!([{"kind": "deny", "schedule": "* * * * *", "duration": "1h"}]);
    world.module("m", &datum("a", "1"), json!({"approvePlan": "manual", "windows": never}));
    let plan = world.new_plan("tf/m", "");
    let body = json!({"kind": "Terraform", "name": "m", "plan": plan, "decision": "approve", "approver": "on-call"});
    world.signed_hook("approvals", &body.to_string()).json(202);
    world.wait("tf/m", "WindowClosed");
    assert_eq!((world.runs("plan"), world.runs("apply")), (1, 0));
    world.patch("tf/m", json!({"spec": {"windows": null}}));
    assert_eq!(world.wait("tf/m", "Succeeded")["status"]["plan"]["lastApplied"], plan);
    assert_eq!(world.runs("plan"), 2);
}
