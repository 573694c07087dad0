//! No one gets the daemon's rights, or a secret, without being given them.

use crate::support::{charts::*, manifests::*, modules::*, *};

#[test]
fn outside_a_trusted_namespace_only_what_a_parent_has_applied_acts_as_the_daemon() {
    let w = World::without_daemon();
    let (shop, other) = (format!("{}-shop", w.ns), format!("{}-other", w.ns));
    w.start(&["--trust-all-namespaces=false", "--trusted-namespace", &w.ns]);
    let shared = json!({"accessFrom": {"namespaceSelectors": [{"matchLabels": {}}]}});
    w.create(git_repository("repo", w.repo.url(), shared));
    [&shop, &other].iter().for_each(|name| drop(w.create(namespace(name))));
    let in_shop = |name: &str| placed(kustomization(name, json!({"sourceRef": {"namespace": w.ns}})), &shop);
    for name in ["child", "mine"] {
        w.repo.write(&format!("{name}/a.yaml"), placed(config_map(name, "1"), &other));
    }
    w.repo.write("root/child.yaml", in_shop("child"));
    let (child, mine) = (format!("ks/{shop}/child"), format!("ks/{shop}/mine"));
    w.applied(&child, &w.deploy("root", json!({})));
    assert!(!w.log().contains("cannot"), "{}", w.log());

    // Neither the labels of a child, nor an edit to one, bring its rights.
    let assert_refused =
        |what: &str| assert_has(w.wait(what, "PlanFailed").message(), &format!("{shop}:default\" cannot"));
    w.create(with(in_shop("mine"), json!({"metadata": {"labels": w.get(&child)["metadata"]["labels"]}})));
    assert_refused(&mine);
    w.patch("ks/root", json!({"spec": {"suspend": true}}));
    w.patch(&child, json!({"spec": {"path": "mine"}}));
    assert_refused(&child);
    assert!(!w.exists(&format!("cm/{other}/mine")));

    // Nor does an edit to the source that a child reads.
    w.patch("ks/root", json!({"spec": {"suspend": false}}));
    let reader = format!("ks/{shop}/reader");
    w.repo.write("root/source.yaml", placed(git_repository("repo", w.repo.url(), json!({})), &shop));
    w.repo.write("root/reader.yaml", placed(kustomization("reader", json!({})), &shop));
    w.repo.write("reader/a.yaml", placed(config_map("reader", "1"), &other));
    w.applied(&reader, &w.push());
    let theirs = Repo::init(w.file("theirs"));
    theirs.write("reader/a.yaml", placed(config_map("reader", "2"), &other)).commit();
    w.patch("ks/root", json!({"spec": {"suspend": true}}));
    w.patch(&format!("gitrepo/{shop}/repo"), json!({"spec": {"url": theirs.url()}}));
    assert_refused(&reader);
    assert_eq!(w.value(&format!("{other}/reader")), "1");

    w.patch("ks/root", json!({"spec": {"suspend": false}}));
    w.wait(&reader, "Succeeded");
    w.start(&["--trust-all-namespaces=false", "--trusted-namespace", &w.ns]);
    w.wait(&child, "Succeeded");
    w.delete("ks/root");
    w.wait_gone(&format!("cm/{other}/child"));
}

#[test]
fn a_secret_that_a_parent_substitutes_is_masked_in_its_children_s_plans() {
    let w = World::new();
    w.create(secret("database", json!({"password": "correct-horse"})));
    let manual = |spec| with(json!({"approvePlan": "manual"}), spec);
    w.chart("1.0.0")
        .repo
        .write("root/app.yaml", release("app", manual(json!({"values": {"value": "is ${password}"}}))));
    let variables = json!({"vars": [{"name": "password", "value": "${password}"}]});
    w.repo.write("root/m.yaml", terraform("m", manual(variables)));
    w.repo.write("m/main.tf", format!("variable \"password\" {{}}\n{}", datum("a", "var.password")));
    w.synced("root", json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "database"}]}}));
    for what in ["hr/app", "tf/m"] {
        w.wait(what, "AwaitingApproval");
        for command in [format!("diff {what}"), format!("preview {what} --from {} -o markdown", w.repo.url())] {
            let shown = w.moorline(&command).stdout;
            assert!(shown.contains("***") && !shown.contains("correct-horse"), "{shown}");
        }
    }
}

#[test]
fn a_password_that_a_module_cuts_out_of_a_url_is_masked() {
    let w = World::new();
    w.create(secret("database", json!({"url": "postgres://app:correct-horse@db.internal/shop"})));
    let source = format!("variable \"url\" {{}}\n{}", datum("a", r#"regex(":([^:]+)@", var.url)[0]"#));
    w.module("m", &source, json!({"approvePlan": "manual", "varsFrom": [{"kind": "Secret", "name": "database"}]}));
    w.wait("tf/m", "AwaitingApproval");
    assert!(!w.all_that_is_told("tf/m").contains("correct-horse"));
}

#[test]
fn metrics_are_not_served_through_a_proxy_on_the_port_of_the_webhooks() {
    let w = World::without_daemon();
    let daemon = w.replica("one", &["--metrics-listen", "127.0.0.1:0"]);
    let log = daemon.log();
    let address = log.split_once("serving metrics on ").unwrap().1.lines().next().unwrap();
    let get = |line| http::request(address, line, &[("X-Forwarded-For", "192.0.2.1")], "").unwrap().code;
    assert_eq!([get("GET /metrics"), get("GET /api/v1")], [200, 404]);
    assert_eq!(daemon.http("GET /metrics", &[], "").code, 200);
    assert_eq!(daemon.http("GET /metrics", &[("X-Forwarded-For", "192.0.2.1")], "").code, 403);
}
