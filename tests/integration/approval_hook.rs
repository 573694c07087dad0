//! Receivers of type `approval`.

use std::thread;

use crate::support::{http::*, manifests::*, stand_in::StandIn, *};

fn with_hook() -> World {
    let w = World::gated();
    w.receiver("chat", json!({"type": "approval", "resources": [{"kind": "Kustomization", "name": "app"}]}));
    w
}

fn body(plan: &str, decision: &str, approver: &str) -> Value {
    json!({"kind": "Kustomization", "name": "app", "plan": plan, "decision": decision, "approver": approver, "comment": "ok\nthen"})
}

fn decide(w: &World, plan: &str, decision: &str, approver: &str) -> Reply {
    w.signed_hook("chat", &body(plan, decision, approver).to_string())
}

#[test]
fn an_approval_applies_the_plan_is_recorded_as_claimed_and_may_be_repeated() {
    let w = with_hook();
    let plan = w.propose("2");
    assert_eq!(decide(&w, &plan, "approve", "ann").json(202)["plan"], plan);
    w.wait("ks/app", "Succeeded");
    assert_eq!(w.value("a"), "2");
    let entry = w.last_decision();
    assert_eq!(json!([entry["channel"], entry["identity"], entry["verified"]]), json!(["webhook", "ann", false]));
    let sentence = format!(r#"{plan} was approved by "ann" (claimed) through webhook Receiver/chat: "ok\nthen""#);
    assert_eq!(entry["message"], sentence);
    until(|| w.get("events").to_string(), |events| events.contains(&json!(sentence).to_string()));

    decide(&w, &plan, "approve", "bob").json(202);
    let before = w.until("ks/app", |app| app["status"]["history"][0]["identity"] == "bob");
    decide(&w, &plan, "approve", "ann").json(202);
    assert_has(decide(&w, &plan, "reject", "ann").problem(409), "no plan waits");
    assert_eq!(w.get("ks/app")["metadata"]["resourceVersion"], before["metadata"]["resourceVersion"]);

    let next = w.propose("3");
    assert_has(decide(&w, &plan, "approve", "ann").problem(409), &next);
    decide(&w, &next[..10], "approve", "ann").problem(409);
    assert_eq!((w.reconcile("ks/app").pending(), w.value("a")), (next, "2".into()));
}

#[test]
fn the_curl_line_in_the_readme_works() {
    let w = with_hook();
    let plan = w.propose("2");
    let blocks = include_str!("../../README.md").split("```").filter_map(|block| block.strip_prefix("sh"));
    let script = blocks.into_iter().find(|block| block.contains("X-Signature")).unwrap();
    let script =
        script.replace("127.0.0.1:9797", &w.address()).replace("moorline-system/approvals", &format!("{}/chat", w.ns));
    let script = script.replace("plan-6fd8f3aaf53e", &plan).replace("\"root\"", "\"app\"");
    assert_has(run(command("sh").env("TOKEN", TOKEN).args(["-ec", &script])).ok(), &plan);
    w.wait_value("a", "2");
}

#[test]
fn the_page_on_approvals_leads_from_a_manual_gate_to_a_chat_message_to_an_apply() {
    let (w, slack) = (World::new(), StandIn::start());
    let page =
        include_str!("../../docs/approvals.md").replace("platform", &w.ns).replace("127.0.0.1:9797", &w.address());
    let blocks: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("sh")).collect();
    let follow = |script: &str| run(w.command("sh").env("SLACK_WEBHOOK_URL", &slack.url).args(["-ec", script])).ok();
    w.repo.write("shop/a.yaml", config_map("a", "1"));
    w.synced("shop", json!({}));
    follow(&blocks[..2].concat());
    w.repo.write("shop/a.yaml", config_map("a", "2"));
    let plan = w.attempted("ks/shop", &w.push(), "AwaitingApproval").pending();
    slack.wait("/", &format!("moorline approve kustomization/shop -n {} {plan}", w.ns));

    follow(&blocks[2..].concat().replace("plan-6fd8f3aaf53e", &plan));
    w.wait_value("a", "2");
    assert_has(slack.wait("/", &format!("applied {plan}")).text, "(claimed) through webhook Receiver/approvals");
}

#[test]
fn a_202_survives_the_daemon_and_a_failed_write_is_no_202() {
    let w = with_hook();
    let plan = w.propose("2");
    w.moorline("suspend ks/app").ok();
    let lift = w.refuse("UPDATE", "kustomizations", "true");
    assert_has(decide(&w, &plan, "approve", "ann").problem(503), "send it again");
    lift();
    decide(&w, &plan, "approve", "ann").json(202);
    w.restart_on_empty_disk();
    assert_eq!(w.value("a"), "1");
    w.moorline("resume ks/app").ok();
    w.wait_value("a", "2");
    assert_eq!(w.last_decision()["identity"], "ann");
}

/// With the id of the plan, which ann has approved.
fn approved_in_a_closed_window() -> (World, String) {
    let w = with_hook();
    let plan = w.propose("2");
    w.patch("ks/app", json!({"spec": {"windows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h"}]}}));
    decide(&w, &plan, "approve", "ann").json(202);
    w.wait("ks/app", "WindowClosed");
    (w, plan)
}

#[test]
fn a_replay_does_not_undo_a_later_decision() {
    let (w, plan) = approved_in_a_closed_window();
    decide(&w, &plan, "reject", "bob").json(202);
    assert_has(w.wait("ks/app", "PlanRejected").message(), "\"bob\" (claimed)");
    assert_has(decide(&w, &plan, "approve", "ann").problem(409), "overruled");
    w.patch("ks/app", json!({"spec": {"windows": null}}));
    assert_eq!((w.reconcile("ks/app").reason(), &*w.value("a")), ("PlanRejected", "1"));
    decide(&w, &plan, "approve", "bob").json(202);
    w.wait_value("a", "2");
}

#[test]
fn a_replay_is_known_even_if_no_pass_ran_in_between() {
    let w = with_hook();
    let plan = w.propose("2");
    w.moorline("suspend ks/app").ok();
    for approver in ["ann", "bob"] {
        decide(&w, &plan, "approve", approver).json(202);
    }
    w.moorline(&format!("reject ks/app {plan}")).ok();
    for approver in ["ann", "bob"] {
        assert_has(decide(&w, &plan, "approve", approver).problem(409), "overruled");
    }
    w.moorline("resume ks/app").ok();
    w.wait("ks/app", "PlanRejected");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn a_withdrawn_approval_is_recorded_and_its_name_does_not_stick() {
    let (w, plan) = approved_in_a_closed_window();
    w.kubectl("annotate ks/app moorline.dev/approve-").ok();
    w.wait("ks/app", "AwaitingApproval");
    assert_eq!(w.last_decision()["reason"], "DecisionWithdrawn");
    w.kubectl(&format!("annotate ks/app moorline.dev/approve={plan}")).ok();
    w.patch("ks/app", json!({"spec": {"windows": null}}));
    w.wait_value("a", "2");
    assert_eq!(w.last_decision()["by"], "annotation (kubectl-annotate)");
}

#[test]
fn whatever_is_refused_changes_nothing() {
    let w = with_hook();
    w.create(kustomization("other", json!({"approvePlan": "manual"})));
    w.receiver("push", json!({"type": "generic-hmac", "resources": [{"kind": "GitRepository", "name": "none"}]}));
    w.receiver("all", json!({"type": "approval", "resources": [{"kind": "Kustomization", "name": "*"}]}));
    let good = body(&w.propose("2"), "approve", "ann");
    let (text, before) = (good.to_string(), w.get("ks/app"));
    let edited = |edit| with(good.clone(), edit).to_string();

    let wrong = w.hook("chat", &[("X-Signature", &signature("wrong", &text))], &text);
    let others = [
        w.hook("chat", &[], &text),
        w.hook("chat", &[("X-Signature", "sha256=")], &text),
        w.hook("chat", &[("X-Signature", &signature(TOKEN, "another body"))], &text),
        w.hook("chat", &[("X-Gitlab-Token", TOKEN)], &text),
        w.signed_hook("unknown", &text),
        w.http("POST /hooks/elsewhere/chat", &[("X-Signature", &signature(TOKEN, &text))], &text),
    ];
    for other in others {
        assert_eq!((other.problem(401), other.headers.len()), (wrong.problem(401), wrong.headers.len()));
    }
    assert_has(w.signed_hook("chat", &edited(json!({"name": "other"}))).problem(403), "not among the resources");
    w.signed_hook("chat", &edited(json!({"kind": "GitRepository"}))).problem(403);
    w.signed_hook("all", &edited(json!({"name": "../app"}))).problem(409);
    for (malformed, cause) in [
        (edited(json!({"decision": "maybe"})), "decision: unknown variant"),
        (edited(json!({"plan": null})), "missing field `plan`"),
        (edited(json!({"namespace": "other"})), "unknown field `namespace`"),
        (edited(json!({"approver": " "})), "approver"),
        (edited(json!({"comment": "c".repeat(5000)})), "4096"),
        (format!("{text} {text}"), "trailing characters"),
        ("[]".into(), "JSON object"),
    ] {
        assert_has(w.signed_hook("chat", &malformed).problem(400), cause);
    }
    assert_has(w.signed_hook("chat", &edited(json!({"comment": "c".repeat(1 << 20)}))).problem(413), "1 MiB");
    assert_eq!(w.signed_hook("push", &text).json(202), json!({"requested": []}));
    w.patch("Receiver/chat", json!({"spec": {"suspend": true}}));
    until(|| w.signed_hook("chat", "{}").code, |code| *code == 403);
    w.annotate("Receiver/all", "observe-only", "true");
    until(|| w.signed_hook("all", "{}").code, |code| *code == 403);
    assert_eq!(w.get("ks/app"), before);
    assert!(!w.log().contains(TOKEN));
}

#[test]
fn a_token_follows_its_secret_and_a_receiver_says_what_it_lacks() {
    let w = with_hook();
    w.patch("secret/hook", json!({"stringData": {"token": "rotated"}}));
    until(|| w.signed_hook("chat", "{}").code, |code| *code == 401);
    w.hook("chat", &[("X-Signature", &signature("rotated", "{}"))], "{}").problem(400);
    w.patch("secret/hook", json!({"stringData": {"token": ""}}));
    assert_has(w.wait("Receiver/chat", "AuthenticationFailed").message(), "no key named token, or it is empty");
    for token in ["", "rotated"] {
        w.hook("chat", &[("X-Signature", &signature(token, "{}"))], "{}").problem(401);
    }
    w.patch("Receiver/chat", json!({"spec": {"resources": [{"kind": "Deployment", "name": "*"}]}}));
    assert_has(w.wait("Receiver/chat", "InvalidSpec").message(), "spec.resources[0].kind");
    let wider = json!({"spec": {"resourceFilter": "false"}});
    assert_has(w.api.send("PATCH", &w.path("Receiver/chat"), &wider).unwrap_err().1, "resourceFilter");
}

#[test]
fn two_approvals_racing_a_commit_never_apply_the_wrong_plan() {
    let w = with_hook();
    let account = w.account("approver", "get,patch");
    let (address, token, ns) = (w.address(), account.token.clone(), w.ns.clone());
    for round in 0..10 {
        let (approved, unapproved) = (format!("approved-{round}"), format!("unapproved-{round}"));
        let plan = w.propose(&approved);
        let since = w.get("cm")["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
        w.repo.write("app/a.yaml", config_map("a", &unapproved));
        let revision = w.repo.commit();
        let text = body(&plan, "approve", "ann").to_string();
        let by_hook = (format!("POST /hooks/{ns}/chat"), ("X-Signature", signature(TOKEN, &text)), text);
        let by_api = (
            format!("POST /api/v1/namespaces/{ns}/kustomizations/app/approve"),
            ("Authorization", format!("Bearer {token}")),
            json!({"plan": plan}).to_string(),
        );
        thread::scope(|scope| {
            for (line, (header, value), body) in [&by_hook, &by_api] {
                scope.spawn(|| {
                    // Not a wait for anything: it moves the approvals across the fetch and the pass that follows.
                    thread::sleep(std::time::Duration::from_millis(round * round * 3));
                    let reply = request(&address, line, &[(header, value)], body).unwrap();
                    assert!([202, 409].contains(&reply.code), "{reply:?}");
                });
            }
            w.reconcile("gitrepo/repo");
        });
        assert_ne!(w.attempted("ks/app", &revision, "AwaitingApproval").pending(), plan);
        w.reconcile("ks/app");
        let end = format!("end-{round}");
        w.create(config_map(&end, ""));
        let writes = w.api.replay(&w.path("cm"), &since, |event| event["object"]["metadata"]["name"] == end);
        assert!(
            writes.len() <= 1 && writes.iter().all(|event| event["object"]["data"]["value"] == approved),
            "{writes:#?}"
        );
    }
}
