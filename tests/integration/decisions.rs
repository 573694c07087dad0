//! No decision is lost or unseen; several plans are decided together; and a reviewer needs no Secrets.

use crate::support::{http::free_port, manifests::*, modules::*, stand_in::StandIn, *};

#[test]
fn a_rejection_shows_in_any_state_and_only_a_knowing_approval_lifts_it() {
    let (w, chat) = (World::gated(), StandIn::start());
    let [ann, bob] = ["ann", "bob"].map(|name| w.account(name, "get,patch"));
    w.create(notifier("slack", json!({"type": "slack", "address": chat.url})));
    let plan = w.propose("2");
    w.repo.write("app/broken.yaml", "a: [");
    w.attempted("ks/app", &w.push(), "BuildFailed");

    let comment = format!(r#"not "web" {} end"#, "and so on ".repeat(380));
    ann.call("POST kustomizations/app/reject", json!({"plan": plan, "comment": comment})).json(202);
    w.until("ks/app", |app| app["status"]["decisions"][0]["comment"] == comment && app.reason() == "BuildFailed");
    assert_has(w.last_decision()["message"].as_str().unwrap(), &comment);
    assert_has(w.moorline("why ks/app").ok(), &comment);
    assert_has(w.event("PlanRejected"), &ann.user);
    chat.wait("/", "was rejected");
    assert_has(bob.decide("approve", "app", &plan).problem(409), "with overrideRejection");
    assert_has(w.moorline(&format!("approve ks/app {plan}")).error(), "with --override-rejection");
    w.repo.remove("app/broken.yaml");
    assert_eq!(w.attempted("ks/app", &w.push(), "PlanRejected").pending(), plan);

    w.moorline("suspend ks/app").ok();
    bob.call("POST kustomizations/app/approve", json!({"plan": plan, "overrideRejection": true, "comment": "first"}))
        .json(202);
    w.moorline(&format!("approve ks/app {plan} --comment=second")).ok();
    w.until("ks/app", |app| app["status"]["decisions"][2]["comment"] == "second");
    assert_eq!(w.value("a"), "1");
    w.moorline("resume ks/app").ok();
    w.wait_value("a", "2");
    let decided = Vec::from_iter(
        w.audit("ks/app").into_iter().filter(|entry| entry["plan"] == plan).map(|entry| entry["event"].clone()),
    );
    assert_eq!(decided, ["reject", "approve", "approve", "apply"]);
}

#[test]
fn many_resources_are_read_approved_and_steered_together() {
    let w = World::new();
    for (name, team) in [("a", "web"), ("b", "web"), ("c", "db")] {
        w.repo.write(&format!("{name}/c.yaml"), config_map(name, "1"));
        w.deploy(name, json!({"approvePlan": "manual"}));
        w.patch(&format!("ks/{name}"), json!({"metadata": {"labels": {"team": team}}}));
    }
    let [a, b, c] = ["a", "b", "c"].map(|name| w.wait(&format!("ks/{name}"), "AwaitingApproval").pending());
    let shown = w.moorline("diff -l team=web").ok();
    assert!(shown.ends_with(&format!("moorline approve {a} {b} -n {}\n", w.ns)) && !shown.contains(&c), "{shown}");
    assert_has(w.moorline("approve --all").error(), &format!("moorline approve {a} {b} {c}"));
    assert_has(w.moorline(&format!("approve {a} plan-000000000000")).error(), "nothing was decided");
    w.moorline(&format!("approve {a} {b}")).ok();
    ["a", "b"].iter().for_each(|name| w.wait_value(name, "1"));
    assert_eq!(w.reconcile("ks/c").pending(), c);

    assert_eq!(w.moorline("suspend -l team=web --comment=INC-1").ok().lines().count(), 2);
    w.until("ks/a", |a| a["status"]["requeue"] == "Manual");
    assert_has(w.moorline("reconcile --all --comment=look").ok(), "/c: AwaitingApproval");
    assert_has(w.moorline("resume ks --all").ok(), "/c is not suspended");
    w.until("ks/b", |b| b["spec"]["suspend"] == false);
    let messages = Value::from_iter(w.audit("").iter().map(|entry| entry["message"].clone())).to_string();
    assert_has(&messages, r#"suspended: \"INC-1\""#);
    assert_has(&messages, r#"asked for a reconcile: \"look\""#);
}

#[test]
fn whoever_may_read_a_resource_reads_its_plan_objects_and_log_without_secrets() {
    let w = World::gated();
    w.repo
        .write("m/main.tf", datum("id", "1"))
        .write("app/s.yaml", secret("s", json!({"password": "hunter2-hunter2"})));
    w.propose("2");
    w.create(terraform("m", json!({})));
    w.wait("tf/m", "Succeeded");
    let reader = w.account("reader", "get,list");
    w.kubectl("create role maps --verb=get --resource=configmaps").ok();
    w.kubectl(&format!("create rolebinding maps --role=maps --serviceaccount={}:reader", w.ns)).ok();
    reader.wait_until_it_can("get configmaps");
    assert_has(reader.moorline("diff ks/app").error(), "--external-url");

    w.start_at(free_port(), &[]);
    until(|| reader.moorline("diff ks/app").code, |code| *code == Some(0));
    for command in ["diff ks/app --full", "diff --all", "tree ks/app", "trace cm/a", "logs tf/m"] {
        let (theirs, ours) = (reader.moorline(command).ok(), w.moorline(command).ok());
        let timeless =
            |text: &str| Vec::from_iter(text.lines().filter(|line| !line.starts_with("The run ended"))).join("\n");
        assert_eq!(timeless(&theirs), timeless(&ours));
        assert!(!theirs.contains("hunter2"));
    }
    assert_has(reader.moorline("approve ks/app").error(), "a script names the plan");
    assert_eq!(reader.call("GET kustomizations/app/records/plan", Value::Null).json(200)["digest"], "");
    w.account("stranger", "list").call("GET kustomizations/app/records/plan", Value::Null).problem(403);
    w.delete(&format!("cm/{HOME}/moorline-address"));
}
