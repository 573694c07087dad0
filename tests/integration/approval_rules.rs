//! `spec.approval`. The variants of who counts are in the unit tests of `gate/tally`.

use crate::support::{manifests::*, stand_in::StandIn, *};

fn people<'a, const N: usize>(w: &'a World, names: [&str; N]) -> [Account<'a>; N] {
    names.map(|name| w.account(name, "get,patch"))
}

fn set_rule(w: &World, rule: Value) {
    w.patch("ks/app", json!({"spec": {"approval": rule}}));
    w.until("ks/app", |app| app.reason() == "Succeeded" && app["status"]["gate"].is_object());
}

#[track_caller]
fn wait_count(w: &World, what: &str, count: &str) -> Value {
    w.until(what, |resource| resource.reason() == "AwaitingApproval" && resource.message().contains(count))
}

#[test]
fn it_takes_two_of_the_right_people_and_says_so_everywhere() {
    let (w, chat) = (World::gated(), StandIn::start());
    let [ann, bob, eve] = people(&w, ["ann", "bob", "eve"]);
    w.receiver("chat", json!({"type": "approval", "resources": [{"kind": "Kustomization", "name": "app"}]}));
    w.create(notifier("slack", json!({"type": "slack", "address": chat.url})));
    set_rule(
        &w,
        json!({"count": 2, "approvers": [{"user": ann.user}, {"user": bob.user}, {"receiver": "chat"}], "repairDrift": true}),
    );
    let plan = w.propose("2");
    assert_has(w.get("ks/app").message(), "it has 0 of 2 approvals");

    w.annotate("ks/app", "approve", &plan);
    assert_has(
        bob.moorline(&format!("approve ks/app {plan}")).ok(),
        "It does not count: the name is not verified; use the pages",
    );
    for account in [&eve, &ann, &ann] {
        account.decide("approve", "app", &plan).json(202);
    }
    w.annotate("ks/app", "approve", "plan-0123456789ab");
    w.restart_on_empty_disk();
    let count = format!("1 of 2 approvals, by {}; {}, Receiver/chat could still approve", ann.user, bob.user);
    wait_count(&w, "ks/app", &count);
    chat.wait("/", &count);
    for command in ["why", "diff"] {
        let said = w.moorline(&format!("{command} ks/app")).ok();
        assert_has(&said, &count);
        assert_has(
            &said,
            &format!("{} (verified) through the API (does not count: not among the approvers)", eve.user),
        );
    }
    assert_eq!(w.value("a"), "1");

    let body = json!({"kind": "Kustomization", "name": "app", "plan": plan, "decision": "approve", "approver": "cy"});
    w.signed_hook("chat", &body.to_string()).json(202);
    w.wait_value("a", "2");
    let applied = w.audit("ks/app").pop().unwrap();
    assert_eq!(
        json!([applied["alsoBy"][0]["name"], applied["by"]["name"], applied["alsoBy"][1]]),
        json!([ann.user, "cy", null])
    );

    // Drift is undone beside a plan that waits, which keeps its id.
    w.repo.write("app/b.yaml", config_map("b", "1"));
    let waiting = w.attempted("ks/app", &w.push(), "AwaitingApproval").pending();
    w.patch("cm/a", json!({"data": {"value": "hand"}}));
    w.wait_value("a", "2");
    assert_eq!((w.reconcile("ks/app").pending(), w.exists("cm/b")), (waiting, false));
}

#[test]
fn an_author_does_not_count_and_an_unknown_one_is_not_taken_for_a_stranger() {
    let w = World::gated();
    let [ann, bob, cy] = people(&w, ["ann", "bob", "cy"]);
    let known = json!([{"user": ann.user, "aliases": ["ann@home.invalid"]}, {"user": bob.user, "aliases": ["Bob@home.invalid"]}]);
    set_rule(&w, json!({"excludeAuthors": true, "emailDomains": ["moorline.invalid"], "people": known}));
    let propose = |value: &str, email: &str, trailer: &str| {
        w.repo.write("app/a.yaml", config_map("a", value));
        w.repo.git(&format!("-c author.email={email} commit --quiet --all --message=change --trailer={trailer}"));
        w.attempted("ks/app", &w.push(), "AwaitingApproval").pending()
    };

    let plan = propose("2", "ann@home.invalid", "Co-authored-by:Bob<bob@home.invalid>");
    [&ann, &bob].iter().for_each(|account| drop(account.decide("approve", "app", &plan).json(202)));
    let discounted = |app: &Value| app["status"]["decisions"].to_string().matches("they have written a commit").count();
    assert_has(w.until("ks/app", |app| discounted(app) == 2).message(), "0 of 1 approval");
    cy.decide("approve", "app", &plan).json(202);
    w.wait_value("a", "2");

    let plan = propose("3", "who@else.invalid", "Ticket:1");
    cy.decide("approve", "app", &plan).json(202);
    wait_count(&w, "ks/app", "1 of 2 approvals (one more, since the author <who@else.invalid> is not in");
    ann.decide("approve", "app", &plan).json(202);
    w.wait_value("a", "3");
}

#[test]
fn no_edit_rename_or_deletion_gets_around_a_rule() {
    let w = World::new();
    let [ann, bob] = people(&w, ["ann", "bob"]);
    // Checks that one approval is not enough, and then gives the second.
    let pass = |name: &str, is_untouched: &dyn Fn() -> bool| {
        let what = format!("ks/{name}");
        let plan = wait_count(&w, &what, "0 of 2").pending();
        ann.decide("approve", name, &plan).json(202);
        wait_count(&w, &what, "1 of 2");
        assert!(is_untouched());
        bob.decide("approve", name, &plan).json(202);
        w.until(&what, |resource| resource.pending() != plan);
    };
    let strict = json!({"path": "app", "approvePlan": "manual", "approval": {"count": 2}});
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", strict.clone());
    pass("app", &|| !w.exists("cm/a"));
    w.wait("ks/app", "Succeeded");

    w.take_daemon();
    w.patch("ks/app", json!({"spec": {"approvePlan": "auto", "approval": null}}));
    w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    w.restart_on_empty_disk();
    assert_has(wait_count(&w, "ks/app", "0 of 2").message(), "loosens a gate");
    assert_has(w.moorline("diff ks/app").ok(), r#"approvePlan: "manual" -> "auto""#);
    pass("app", &|| w.value("a") == "1");
    w.wait_value("a", "2");
    assert_has(
        w.audit("ks/app").iter().find(|entry| entry["event"] == "gate").unwrap().to_string(),
        "-> approvePlan: auto",
    );

    // The heir of a deleted resource takes its objects over under that one's rule.
    w.patch("ks/app", json!({"spec": strict}));
    w.until("ks/app", |app| app["status"]["gate"].is_object());
    w.repo.write("app/a.yaml", config_map("a", "3"));
    w.push();
    w.create(kustomization("heir", json!({"path": "app", "pruneGuard": false})));
    w.wait("ks/heir", "OwnershipConflict");
    w.delete("ks/app");
    pass("heir", &|| w.value("a") == "2");
    w.wait_value("a", "3");
    until(|| w.moorline("diff ks/app").ok(), |plan| plan.contains("its rule ends"));
    pass("app", &|| w.exists("ks/app"));
    w.wait_gone("ks/app");

    // A teardown needs the approvals under `auto` too, and as many rejections to be given up.
    w.patch("ks/heir", json!({"spec": {"approval": {"count": 2}}}));
    w.until("ks/heir", |heir| heir["status"]["gate"].is_object());
    w.delete("ks/heir");
    let plan = wait_count(&w, "ks/heir", "0 of 2").pending();
    ann.decide("reject", "heir", &plan).json(202);
    w.wait("ks/heir", "PlanRejected");
    assert_eq!(w.reconcile("ks/heir").pending(), plan);
    bob.decide("reject", "heir", &plan).json(202);
    w.wait_gone("ks/heir");
    assert_eq!(w.value("a"), "3");
}

#[test]
fn a_commit_that_relaxes_a_child_s_rule_passes_that_rule() {
    let w = World::new();
    let [ann, bob] = people(&w, ["ann", "bob"]);
    let write = |count: u8| {
        w.repo
            .write("top/app.yaml", kustomization("app", json!({"approvePlan": "manual", "approval": {"count": count}})))
    };
    write(2).write("app/a.yaml", config_map("a", "1"));
    w.synced("top", json!({"pruneGuard": false}));
    let first = wait_count(&w, "ks/app", "0 of 2").pending();
    write(1);
    w.applied("ks/top", &w.push());
    let plan = wait_count(&w, "ks/app", "loosens a gate").pending();
    assert_has(ann.decide("approve", "app", &first).problem(409), &plan);
    [&ann, &bob].iter().for_each(|account| drop(account.decide("approve", "app", &plan).json(202)));
    wait_count(&w, "ks/app", "0 of 1");
    assert!(!w.exists("cm/a"));
}

fn commit_as(w: &World, email: &str) -> String {
    w.repo.git(&format!("-c author.email={email} commit --quiet --all --message=change"));
    w.push()
}

#[test]
fn whoever_has_written_a_spec_or_an_input_since_the_last_apply_is_an_author() {
    let w = World::new();
    let [zoe] = people(&w, ["zoe"]);
    let child = |prefix: &str| {
        let rule = json!({"excludeAuthors": true, "emailDomains": ["moorline.invalid"]});
        let from = json!({"substitute": {"p": prefix}, "substituteFrom": [{"kind": "ConfigMap", "name": "input"}]});
        kustomization("child", json!({"path": "child", "approvePlan": "manual", "approval": rule, "postBuild": from}))
    };
    w.repo.write("app/child.yaml", child("a")).write("app/input.yaml", config_map("input", "1"));
    w.repo.write("child/out.yaml", config_map("out", "${p}${value}"));
    w.deploy("app", json!({}));
    zoe.decide("approve", "child", &wait_count(&w, "ks/child", "0 of 1").pending()).json(202);
    w.wait("ks/child", "Succeeded");

    let excludes =
        |name: &str| w.until("ks/child", |child| child.message().contains(&format!("{name}@moorline.invalid")));
    w.repo.write("app/input.yaml", config_map("input", "2"));
    commit_as(&w, "ann@moorline.invalid");
    excludes("ann");
    w.repo.write("app/child.yaml", child("b"));
    commit_as(&w, "bob@moorline.invalid");
    excludes("bob");
    w.restart_on_empty_disk();
    w.repo.write("app/child.yaml", child("c"));
    commit_as(&w, "cy@moorline.invalid");
    assert_has(excludes("cy").message(), "but not ann@moorline.invalid, bob@moorline.invalid, cy@");
}

#[test]
fn who_has_committed_the_end_of_a_workload_is_an_author() {
    let w = World::new();
    let gate =
        json!({"approvePlan": "manual", "approval": {"excludeAuthors": true, "emailDomains": ["moorline.invalid"]}});
    let desire = |state: &str| workloads::managed("web", with(gate.clone(), json!({"desiredState": state})));
    w.repo.write("app/web.yaml", workloads::web("app:1", 1)).write("app/managed.yaml", desire("Running"));
    w.synced("app", json!({"pruneGuard": false}));
    w.wait("mw/web", "Succeeded");
    w.repo.write("app/managed.yaml", desire("Destroyed"));
    commit_as(&w, "ann@moorline.invalid");
    assert_has(wait_count(&w, "mw/web", "0 of 1").message(), "but not ann@moorline.invalid");
}
