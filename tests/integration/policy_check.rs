//! `--policy-url`.

use crate::support::{
    http::signature,
    manifests::*,
    stand_in::{Answer, StandIn},
    *,
};

const YES: Answer = Answer::Reply("200 OK", r#"{"result": {"allowed": true}}"#);
const NO: Answer = Answer::Reply("200 OK", r#"{"allowed": false, "reason": "not on a Friday"}"#);

fn checked() -> (World, StandIn) {
    let (w, policy) = (World::without_daemon(), StandIn::start());
    std::fs::write(w.file("token"), format!("{TOKEN}\n")).unwrap();
    let url = format!("{}/check?key=hidden-key", policy.url);
    w.start(&["--policy-url", &url, "--policy-token-file", w.file("token").to_str().unwrap()]);
    w.add_source();
    (w, policy)
}

#[test]
fn it_gets_the_masked_plan_and_only_its_yes_lets_it_through() {
    let (w, policy) = checked();
    policy.answer(&[NO]);
    w.repo.write("app/a.yaml", config_map("a", "hunter2-hunter2"));
    w.repo.write("app/s.yaml", secret("s", json!({"password": "hunter2-hunter2"})));
    let revision = w.deploy("app", json!({}));
    let refused = w.wait("ks/app", "PolicyRefused");
    assert_eq!(refused.standing(), ["Error", "RetryInterval"]);
    assert_has(refused.message(), "not on a Friday");
    assert_has(w.moorline("diff ks/app").ok(), "+ create Secret/");
    let asked = policy.wait("/check", "");
    assert_eq!(asked.headers["x-signature"], signature(TOKEN, &asked.text));
    let input = &asked.body["input"];
    assert_eq!(
        json!([input["resource"]["name"], input["revision"], input["summary"]]),
        json!(["app", revision, "2 to create"])
    );
    assert_eq!(input["changes"][0]["fields"][0], json!({"path": "data.value", "after": "***"}));
    assert!(!asked.text.contains("hunter2") && !asked.text.contains("aHVudGVy"));

    for (answer, cause) in [
        (Answer::Reply("500 Oops", r#"{"allowed": true}"#), "it replied 500"),
        (Answer::Reply("307 Moved\nLocation: /elsewhere", ""), "it replied 307"),
        (Answer::Reply("200 OK", "{}"), "not JSON with"),
        (Answer::Silence, "timed out"),
    ] {
        policy.answer(&[answer]);
        let failed = w.reconcile("ks/app");
        assert_eq!(failed.reason(), "PolicyCheckFailed");
        assert_has(failed.message(), cause);
    }
    assert!(policy.received().iter().all(|again| again.body["input"]["plan"] == input["plan"]));
    assert!(!w.exists("cm/a") && !w.exists("secret/s") && !w.log().contains("hidden-key"));

    policy.answer(&[YES]);
    assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
    let questions = policy.received().len();
    w.reconcile("ks/app");
    assert_eq!(policy.received().len(), questions);
}

#[test]
fn a_refusal_holds_an_approved_plan_and_a_teardown_but_spends_no_approval() {
    let (w, policy) = checked();
    policy.answer(&[YES]);
    w.add_gated_app();
    policy.answer(&[NO]);
    let plan = w.propose("2");
    w.moorline(&format!("approve ks/app {plan}")).ok();
    assert_eq!((w.wait("ks/app", "PolicyRefused").pending(), w.value("a")), (plan.clone(), "1".into()));
    assert!(w.moorline("diff ks/app").ok().ends_with("not on a Friday\n"));
    let approval = policy.wait("/check", &plan).body["input"]["approval"].take();
    assert_eq!((&approval["identity"], &approval["verified"]), (&json!("admin"), &json!(false)));
    assert_eq!(w.reconcile("ks/app")["status"]["history"][0]["occurrences"], 2);
    policy.answer(&[YES]);
    assert_eq!(w.reconcile("ks/app")["status"]["plan"]["lastApplied"], plan);

    policy.answer(&[NO]);
    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    w.delete("ks/app");
    w.wait("ks/app", "PolicyRefused");
    policy.wait("/check", r#""purpose":"teardown""#);
    assert_eq!(w.value("a"), "2");
    policy.answer(&[YES]);
    w.wait_gone("cm/a");
}

#[test]
fn it_gets_tofus_own_json_of_a_module_masked() {
    let (w, policy) = checked();
    policy.answer(&[NO]);
    let source = "resource \"terraform_data\" \"a\" {\n  input = [\"plain\", sensitive(\"hunter2-hunter2\")]\n}\n";
    w.module("m", source, json!({}));
    w.wait("tf/m", "PolicyRefused");
    let asked = policy.wait("/check", "");
    let change = &asked.body["input"]["tofu"]["resource_changes"][0];
    assert_eq!(json!([change["address"], change["change"]["actions"]]), json!(["terraform_data.a", ["create"]]));
    assert!(change["change"]["after"]["input"][0] == "plain" && !asked.text.contains("hunter2"), "{}", asked.text);
}
