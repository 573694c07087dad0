//! Files and specs as people get them wrong, and values that must not leak.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{manifests::*, *};

#[test]
fn one_broken_file_changes_nothing_and_disturbs_no_one() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.repo.write("other/c.yaml", config_map("c", "1"));
    w.synced("app", json!({}));
    w.synced("other", json!({}));
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n";
    for (round, (broken, cause)) in [
        (format!("{head}data:\n  a: b\n c: d"), "app/b.yaml:7: "),
        (format!("{head}data:\n  k: a\n  k: b"), r#"app/b.yaml:7: the key "k" is given twice"#),
        (head.replace("kind", "knid"), "app/b.yaml:1: kind is missing"),
        (head.replace("name: b", "name: a"), "is already defined at app/a.yaml:1"),
    ]
    .into_iter()
    .enumerate()
    {
        w.repo.write("app/a.yaml", config_map("a", "2")).write("app/b.yaml", broken);
        w.repo.write("other/c.yaml", config_map("c", &round.to_string()));
        let revision = w.push();
        let failed = w.attempted("ks/app", &revision, "BuildFailed");
        assert_has(failed.message(), cause);
        assert!(failed.is_stalled() && failed.standing() == ["Error", "Manual"]);
        w.applied("ks/other", &revision);
        assert_eq!([w.value("a"), w.value("b")], ["1", "1"]);
    }
    w.repo.write("app/b.yaml", config_map("b", "2"));
    assert!(!w.applied("ks/app", &w.push()).is_stalled());
    assert_eq!([w.value("a"), w.value("b")], ["2", "2"]);
}

#[test]
fn a_field_that_is_not_implemented_is_refused_by_name() {
    let w = World::new();
    let history = crate::support::charts::release("app", json!({"uninstall": {"keepHistory": true}}));
    assert_has(w.api.send("POST", &w.path("hr"), &history).unwrap_err().1, "spec.uninstall.keepHistory");
    fs::write(w.file("typo.yaml"), kustomization("app", json!({"aprovePlan": "manual"})).to_string()).unwrap();
    assert_has(w.kubectl(&format!("apply -f {}", w.file("typo.yaml").display())).error(), "spec.aprovePlan");
    let prefix = kustomization("app", json!({"approvePlan": "plan-3f"}));
    assert_has(w.api.send("POST", &w.path("ks"), &prefix).unwrap_err().1, "spec.approvePlan");
    let [longest, too_long] = [63, 64].map(|length| kustomization(&"a".repeat(length), json!({"suspend": true})));
    w.create(longest);
    assert_has(w.api.send("POST", &w.path("ks"), &too_long).unwrap_err().1, "metadata.name: Too long");
    assert_has(until(|| w.kubectl("explain ks.spec.pruneGuard").stdout, |text| !text.is_empty()), "more than half");
}

#[test]
fn secret_values_appear_nowhere() {
    const OLD: &str = "first-hunter2-value";
    const NEW: &str = "second-hunter2-value";
    let w = World::new();
    let copy = |value: &str| config_map("copy", &format!("db://u:{value}@h {}", BASE64_STANDARD.encode(value)));
    w.repo.write("app/s.yaml", secret("s", json!({"password": OLD}))).write("app/copy.yaml", copy(OLD));
    w.kubectl(&format!("apply -f {}/app/s.yaml", w.repo.url())).ok();
    w.deploy("app", json!({"approvePlan": "manual"}));
    let mut seen = String::new();
    let mut look = |revision: &str, reason| {
        seen += &w.attempted("ks/app", revision, reason).to_string();
        seen += &["diff ks/app", "diff ks/app -o json", "why ks/app"].map(|args| w.moorline(args).ok()).concat();
    };
    look(&w.push(), "AwaitingApproval");
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");

    w.repo.write("app/s.yaml", secret("s", json!({"password": NEW}))).write("app/copy.yaml", copy(NEW));
    look(&w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/app").ok(), r#"~ data.password: "***" -> "***""#);
    // The API server quotes the value that it refuses.
    w.repo.write("app/copy.yaml", with(copy(NEW), json!({"metadata": {"labels": {"bad": format!("{NEW}!")}}})));
    look(&w.push(), "PlanFailed");
    let head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  password:";
    for value in [" [second-hunter2-value]", " \"second-hunter2-value", " second: hunter2: value", " 8675309000"] {
        w.repo.write("app/s.yaml", format!("{head}{value}"));
        look(&w.push(), "BuildFailed");
    }

    w.event("BuildFailed");
    seen += &(w.get("events").to_string() + &w.log());
    assert_has(&seen, "app/s.yaml:6");
    for leak in ["hunter2".to_owned(), "8675309000".into(), BASE64_STANDARD.encode(OLD), BASE64_STANDARD.encode(NEW)] {
        assert!(!seen.contains(&leak), "{leak} in {seen}");
    }
}
