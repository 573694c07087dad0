//! What a request may not do before it is merged.

use super::stand_in::poll;
use super::*;
use crate::sops::{age_key, decrypting, encrypt};
use crate::support::charts::release;
use crate::support::modules::{datum, terraform};

#[test]
fn forks_and_authors_without_write_access_are_planned_only_by_setting() {
    let (w, host) = reviewed_app(json!({}));
    let fork = host.open_as(&w, |request| request.is_fork = true, set("a", "2"));
    let foreign = host.open_as(&w, |request| request.author = "eve", set("a", "3"));
    for words in ["#1 is not planned: it is from a fork", "#2 is not planned: its author may not write"] {
        eventually(|| w.log().contains(words));
    }
    assert!(host.api.received().iter().all(|request| request.text.is_empty()));

    w.patch("gitrepo/repo", json!({"spec": {"pullRequests": {"forks": true, "authors": ["Eve"]}}}));
    [fork, foreign].into_iter().for_each(|number| _ = host.comment(number, "1 to update"));
}

#[test]
fn modules_lookups_sops_and_other_secrets_take_the_live_resources_leave() {
    let (w, (identity, recipient)) = (World::new(), age_key());
    let host = HostStandIn::start(&w, "github", json!({}));
    w.create(secret("keys", json!({"a.agekey": identity})));
    w.create(secret("vault", json!({"value": "never-in-a-comment"})));
    encrypt(&w, "sealed/s.yaml", secret("s", json!({"password": "never-in-a-comment"})), &[&recipient]);
    w.chart("1.0.0").repo.write("module/main.tf", datum("a", "1")).write("plain/p.yaml", config_map("p", "1"));
    let children = |repo: &Repo, more: Value| {
        repo.write("root/sealed.yaml", kustomization("sealed", decrypting(more.clone())));
        repo.write("root/chart.yaml", release("chart", more.clone()));
        repo.write("root/module.yaml", terraform("module", more.clone()));
        repo.write("root/plain.yaml", kustomization("plain", more));
    };
    children(&w.repo, json!({}));
    w.synced("root", json!({"wait": true}));

    let all = json!({"allowInPullRequests": ["modules", "lookups", "sops", "secrets"]});
    let number = host.open(&w, |repo| {
        // It cannot allow itself anything.
        children(repo, all.clone());
        let reading = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "vault"}]}});
        repo.write("root/plain.yaml", kustomization("plain", with(all.clone(), reading)));
        repo.write("plain/p.yaml", config_map("p", "${value}")).write("sealed/new.yaml", config_map("new", "1"));
        repo.write("module/main.tf", datum("a", "2"));
        repo.write("chart/values.yaml", "{value: x}");
        repo.write(
            "chart/templates/look.yaml",
            config_map("look", "{{ (lookup `v1` `Namespace` `` `default`).metadata.name }}"),
        );
    });
    let plans = w.runs("plan");
    let comment = host.comment(number, "4 resources not planned");
    for allowance in ["modules", "lookups", "sops", "secrets"] {
        assert_has(&comment, &format!("add {allowance} to spec.allowInPullRequests"));
    }
    host.status(number, "success");
    assert_eq!((w.runs("plan"), w.runs_of("sops")), (plans, 1));

    children(&w.repo, all.clone());
    w.repo.write("root/plain.yaml", kustomization("plain", json!({})));
    w.applied("ks/root", &w.push());
    w.patch("ks/root", json!({"spec": {"suspend": true}}));
    w.until("ks/root", |root| root.to_string().contains("suspended until"));
    w.patch("ks/plain", json!({"spec": all}));
    poll(&w);
    let comment = host.comment(number, "in 5 resources\n");
    assert!(
        comment.contains("terraform_data.a") && comment.contains("\"default\"") && !comment.contains("never-in"),
        "{comment}"
    );
    assert_eq!(w.lock_holder("module"), Value::Null);
}

#[test]
fn a_request_is_planned_as_the_live_account_whatever_it_names() {
    let w = World::new();
    let host = HostStandIn::start(&w, "github", json!({}));
    for (name, rights) in [("tenant", "configmaps,*.moorline.dev"), ("mighty", "configmaps,deployments")] {
        w.kubectl(&format!("create serviceaccount {name}")).ok();
        w.kubectl(&format!("create role {name} --verb=* --resource={rights}")).ok();
        w.kubectl(&format!("create rolebinding {name} --role={name} --serviceaccount={}:{name}", w.ns)).ok();
    }
    w.repo.write("root/a.yaml", config_map("a", "1"));
    w.synced("root", json!({"serviceAccountName": "tenant"}));
    let elsewhere = Repo::init(w.file("elsewhere"));
    elsewhere.write("private/p.yaml", config_map("private", "of-another-team")).commit();
    w.create(git_repository("elsewhere", elsewhere.url(), json!({})));
    w.create(kustomization("private", json!({"sourceRef": {"name": "elsewhere"}})));
    w.wait_value("private", "of-another-team");

    let number = host.open(&w, |repo| {
        repo.write("root/child.yaml", kustomization("child", json!({"serviceAccountName": "mighty"})));
        repo.write("child/web.yaml", deployment("web", "web:1"));
        repo.write("root/private.yaml", kustomization("private", json!({"path": "child"})));
        repo.write(
            "root/charts.yaml",
            object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": {"url": "http://127.0.0.1:1/new"}})),
        );
        let chart = json!({"chart": "app", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
        repo.write("root/fetched.yaml", release("fetched", json!({"chart": {"spec": chart}})));
        repo.write(
            "root/far.yaml",
            kustomization("far", json!({"path": "child", "kubeConfig": {"secretRef": {"name": "host"}}})),
        );
    });
    let comment = host.comment(number, "1 resource failed; 3 resources not planned");
    assert_has(&comment, "add sources to spec.allowInPullRequests");
    assert_has(&comment, &format!("system:serviceaccount:{}:tenant", w.ns));
    assert_has(&comment, "it exists, and is not applied from this repository");
    assert_has(&comment, "it names a kubeConfig that the live resource does not have");
    assert!(!comment.contains("of-another-team"));
    host.status(number, "failure");
}
