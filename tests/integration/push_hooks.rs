//! Receivers that have sources fetched.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{http::*, manifests::*, services::Gitea, *};

fn source() -> Value {
    json!([{"kind": "GitRepository", "name": "repo"}])
}

fn fetched(w: &World, revision: &str) {
    w.until("gitrepo/repo", |source| source["status"]["artifact"]["revision"] == revision);
}

#[test]
fn each_provider_is_verified_in_its_own_way_and_in_no_other() {
    let w = World::new();
    w.create(secret("signing", json!({"token": format!("whsec_{}", BASE64_STANDARD.encode(TOKEN))})));
    let (body, now) = (r#"{"ref":"refs/heads/main"}"#, jiff::Timestamp::now().as_second().to_string());
    let proofs = |token: &str| {
        let signed = BASE64_STANDARD.encode(mac(token, format!("id.{now}.{body}")));
        [
            ("github", "X-Hub-Signature-256", signature(token, body)),
            ("gitlab", "X-Gitlab-Token", token.to_owned()),
            ("gitlab-signing", "webhook-signature", format!("v1,{signed}")),
            ("gitea", "X-Gitea-Signature", hex::encode(mac(token, body))),
            ("bitbucket", "X-Hub-Signature", signature(token, body)),
            ("generic-hmac", "X-Signature", signature(token, body)),
        ]
    };
    for (name, ..) in proofs(TOKEN) {
        let (kind, secret) = if name == "gitlab-signing" { ("gitlab", "signing") } else { (name, "hook") };
        w.receiver(name, json!({"type": kind, "resources": source(), "secretRef": {"name": secret}}));
        let send = |header, value: &str| {
            w.hook(name, &[(header, value), ("webhook-id", "id"), ("webhook-timestamp", &now)], body)
        };
        let (own, foreign): (Vec<_>, Vec<_>) = proofs(TOKEN).into_iter().partition(|(of, ..)| *of == name);
        for (_, header, value) in foreign.into_iter().chain(proofs("wrong")) {
            send(header, &value).problem(401);
        }
        let revision = w.repo.commit();
        assert_eq!(send(own[0].1, &own[0].2).json(202), json!({"requested": ["GitRepository/repo"]}));
        fetched(&w, &revision);
    }
}

#[test]
fn only_the_listed_events_and_resources_are_acted_on() {
    let w = World::new();
    w.create(git_repository("other", w.repo.url(), json!({})));
    w.wait("gitrepo/other", "Succeeded");
    w.receiver("one", json!({"type": "github", "resources": source(), "events": ["push"]}));
    w.receiver("all", json!({"type": "github", "resources": [{"kind": "GitRepository", "name": "*"}]}));
    let send = |name, event| {
        let headers = [("X-Hub-Signature-256", &*signature(TOKEN, "{}")), ("X-GitHub-Event", event)];
        w.hook(name, &headers, "{}").json(202)["requested"].take()
    };
    assert_eq!(send("one", "ping"), json!([]));
    assert_eq!(send("one", "push"), json!(["GitRepository/repo"]));
    assert!(w.get("gitrepo/other")["metadata"]["annotations"].is_null());
    assert_eq!(send("all", "create"), json!(["GitRepository/other", "GitRepository/repo"]));
}

#[test]
fn a_burst_collapses_into_few_fetches_and_the_last_commit_wins() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "0"));
    w.synced("app", json!({}));
    w.receiver("push", json!({"type": "generic-hmac", "resources": source()}));
    let fetches = || w.log().matches("reconcile ended resource=GitRepository").count();
    let (before, began) = (fetches(), std::time::Instant::now());
    for index in 1..=10 {
        w.repo.write("app/a.yaml", config_map("a", &index.to_string())).commit();
        (0..if index < 10 { 20 } else { 1 }).for_each(|_| drop(w.signed_hook("push", "{}").json(202)));
    }
    // One for each half second, one at each end, and the pass that ended the first sync.
    let allowed = began.elapsed().as_millis() as usize / 500 + 3;
    w.wait_value("a", "10");
    assert!(fetches() - before <= allowed, "{} fetches", fetches() - before);
}

#[test]
fn a_push_to_gitea_is_synced_and_gets_its_commit_status() {
    let w = World::without_daemon();
    w.start(&[]);
    let gitea = Gitea::start(w.directory.path());
    let url = format!("http://{}/team/infra", gitea.service.address);
    gitea.api("POST", "user/repos", json!({"name": "infra", "private": true, "default_branch": "main"}));
    let push = |manifest: &dyn std::fmt::Display| {
        let revision = w.repo.write("app/a.yaml", manifest).commit();
        w.repo.git(&format!("push --quiet {} main", url.replace("//", &format!("//team:{}@", gitea.token))));
        revision.rsplit(':').next().unwrap().to_owned()
    };
    let status = |commit: &str, state: &str| {
        let read = || gitea.api("GET", &format!("repos/team/infra/commits/{commit}/status"), Value::Null);
        until(read, |all| all["statuses"][0]["status"] == state)["statuses"][0].take()
    };
    let first = push(&config_map("a", "1"));
    w.create(secret("gitea", json!({"username": "team", "password": gitea.token, "token": gitea.token})));
    w.create(notifier("status", json!({"type": "gitea", "address": url, "secretRef": {"name": "gitea"}})));
    w.create(git_repository("repo", &url, json!({"secretRef": {"name": "gitea"}, "ref": {"branch": "main"}})));
    w.create(kustomization("app", json!({})));
    assert_eq!(status(&first, "success")["context"], format!("moorline/Kustomization/{}/app", w.ns));

    w.receiver("gitea", json!({"type": "gitea", "resources": source(), "events": ["push"]}));
    let config =
        json!({"url": format!("http://{}/hooks/{}/gitea", w.address(), w.ns), "content_type": "json", "secret": TOKEN});
    gitea.api(
        "POST",
        "repos/team/infra/hooks",
        json!({"type": "gitea", "active": true, "events": ["push"], "config": config}),
    );
    status(&push(&config_map("a", "2")), "success");
    assert_eq!(w.value("a"), "2");
    assert_eq!(status(&push(&"a: ["), "failure")["description"], "failed with BuildFailed");

    w.patch("ks/app", json!({"spec": {"approvePlan": "manual"}}));
    let gated = push(&config_map("a", "3"));
    let description = status(&gated, "pending")["description"].take();
    assert_eq!(description, format!("{} waits for approval: 1 to update", w.approve("ks/app")));
    status(&gated, "success");
}
