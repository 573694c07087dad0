//! The whole way, on a real Gitea with a protected branch.

use std::time::Duration;

use super::*;
use crate::support::charts::release;
use crate::support::http::{Reply, free_port, request};
use crate::support::modules::{datum, terraform};
use crate::support::services::Gitea;

const REPOSITORY: &str = "repos/shop/infra";

/// ann proposes and bob reviews. The daemon is `team`.
struct Shop {
    w: World,
    gitea: Gitea,
    port: u16,
}

impl Shop {
    fn start() -> Self {
        let (w, port) = (World::without_daemon(), free_port());
        let gitea = Gitea::start(w.directory.path());
        w.start_at(port, &[]);
        gitea.api("POST", "orgs", json!({"username": "shop", "visibility": "private"}));
        gitea.api("POST", "orgs/shop/repos", json!({"name": "infra", "private": true, "default_branch": "main"}));
        let team = json!({"name": "sre", "permission": "write", "includes_all_repositories": true, "units": ["repo.code", "repo.pulls", "repo.issues"]});
        let team = gitea.api("POST", "orgs/shop/teams", team)["id"].clone();
        let shop = Self { w, gitea, port };
        for name in ["ann", "bob"] {
            let user = json!({"username": name, "email": format!("{name}@moorline.invalid"), "password": "test-only-1", "must_change_password": false});
            shop.gitea.api("POST", "admin/users", user);
            assert_eq!(shop.call("team", &format!("PUT teams/{team}/members/{name}"), Value::Null).code, 204);
        }
        let hook = json!({"url": format!("http://127.0.0.1:{port}/hooks/{}/host", shop.w.ns), "content_type": "json", "secret": TOKEN});
        let hook = json!({"type": "gitea", "active": true, "events": ["push", "pull_request"], "config": hook});
        shop.gitea.api("POST", &format!("{REPOSITORY}/hooks"), hook);
        shop.w.repo.git(&format!(
            "remote add origin http://team:{}@{}/shop/infra.git",
            shop.gitea.token, shop.gitea.service.address
        ));
        shop
    }

    fn call(&self, user: &str, line: &str, body: Value) -> Reply {
        let token = format!("token {}", self.gitea.token);
        let headers = [("Authorization", &*token), ("Sudo", user), ("Content-Type", "application/json")];
        request(&self.gitea.service.address, &line.replacen(' ', " /api/v1/", 1), &headers, &body.to_string()).unwrap()
    }

    fn publish(&self, version: &str) {
        let mut curl = command("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "-X",
            "POST",
            "--user",
            &format!("team:{}", self.gitea.token),
            "--upload-file",
        ]);
        run(curl.arg(self.w.package(version)).arg(format!("{}/api/charts", self.charts()))).ok();
    }

    fn charts(&self) -> String {
        format!("http://{}/api/packages/shop/helm", self.gitea.service.address)
    }

    fn push_main(&self) -> String {
        let revision = self.w.repo.commit();
        self.w.repo.git("push --quiet origin main");
        revision
    }

    /// Returns its number, once its comment has these words.
    fn propose(&self, branch: &str, words: &str, edit: impl Fn(&Repo)) -> u64 {
        let repo = &self.w.repo;
        repo.git("fetch --quiet origin");
        repo.git(&format!("checkout --quiet -b {branch} origin/main"));
        edit(repo);
        repo.commit();
        repo.git(&format!("push --quiet origin {branch}"));
        let wanted = json!({"head": branch, "base": "main", "title": "A change"});
        let opened =
            until(|| self.call("ann", &format!("POST {REPOSITORY}/pulls"), wanted.clone()), |reply| reply.code == 201);
        let number = opened.json(201)["number"].as_u64().unwrap();
        self.comment(number, words);
        number
    }

    #[track_caller]
    fn comment(&self, number: u64, words: &str) -> String {
        let read = || self.gitea.api("GET", &format!("{REPOSITORY}/issues/{number}/comments"), Value::Null);
        let all = until(read, |all| all[0]["body"].as_str().is_some_and(|text| text.contains(words)));
        assert!(all.as_array().unwrap().iter().filter(|one| one["user"]["login"] == "team").count() == 1, "{all}");
        all[0]["body"].as_str().unwrap().to_owned()
    }

    fn try_merge(&self, number: u64, style: &str) -> Reply {
        self.call("ann", &format!("POST {REPOSITORY}/pulls/{number}/merge"), json!({"Do": style}))
    }

    fn approve(&self, number: u64) {
        // Gitea counts in seconds, and a review of the same second may have come before the comment.
        std::thread::sleep(Duration::from_secs(1));
        self.call(
            "bob",
            &format!("POST {REPOSITORY}/pulls/{number}/reviews"),
            json!({"event": "APPROVED", "body": "Fine."}),
        )
        .json(200);
    }

    fn merge(&self, number: u64, style: &str) {
        until(|| self.try_merge(number, style), |reply| reply.code == 200);
    }
}

#[test]
fn a_kustomization_a_charts_upgrade_and_a_module_go_from_a_review_to_the_cluster() {
    let shop = Shop::start();
    let w = &shop.w;
    w.template("password", secret("password", json!({"password": "{{ randAlphaNum 24 }}"})));
    ["1.0.0", "1.1.0"].into_iter().for_each(|version| shop.publish(version));
    let children = |repo: &Repo, mode: &str, version: &str| {
        let gate = with(reviewed(json!({"approvers": [{"group": "gitea:shop/sre"}]})), json!({"approvePlan": mode}));
        let chart = json!({"chart": {"spec": {"chart": "app", "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}});
        repo.write("root/app.yaml", kustomization("app", gate.clone()));
        repo.write("root/db.yaml", release("db", with(gate.clone(), chart)));
        repo.write("root/network.yaml", terraform("network", with(gate, json!({"allowInPullRequests": ["modules"]}))));
    };
    children(&w.repo, "auto", "1.0.0");
    w.repo
        .remove("chart")
        .write("app/a.yaml", config_map("a", "1"))
        .write("network/main.tf", datum("cidr", "\"10.0.0.0/16\""));
    let revision = shop.push_main();

    w.create(secret("login", json!({"username": "team", "password": shop.gitea.token, "token": shop.gitea.token})));
    let login = json!({"secretRef": {"name": "login"}});
    let settings = json!({"pullRequests": with(login.clone(), json!({"provider": "gitea", "cluster": "test"}))});
    w.create(git_repository(
        "repo",
        &format!("http://{}/shop/infra.git", shop.gitea.service.address),
        with(login.clone(), settings),
    ));
    w.create(object(
        "moorline.dev/v1",
        "HelmRepository",
        "charts",
        json!({"spec": with(login, json!({"url": shop.charts()}))}),
    ));
    w.receiver("host", json!({"type": "gitea", "resources": [{"kind": "GitRepository", "name": "repo"}]}));
    w.create(kustomization("root", json!({"wait": true})));
    w.applied("ks/root", &revision);
    children(&w.repo, "manual", "1.0.0");
    w.applied("ks/root", &shop.push_main());
    let protection = json!({"rule_name": "main", "required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["moorline/plan/test"]});
    shop.gitea.api("POST", &format!("{REPOSITORY}/branch_protections"), protection);

    let number = shop.propose("value", r#"data.value: "1" -> "2""#, set("a", "2"));
    assert_eq!(shop.try_merge(number, "merge").code, 405);
    shop.approve(number);
    shop.merge(number, "merge");
    w.wait_value("a", "2");
    shop.comment(number, "/app` | applied and healthy");
    assert_has(w.moorline("audit ks/app").ok(), "gitea:bob (verified) through pull request #1");

    let password = w.key("password", "password");
    let number = shop.propose("upgrade", r#"data.value: "1.0.0" -> "1.1.0""#, |repo| children(repo, "manual", "1.1.0"));
    shop.approve(number);
    shop.merge(number, "squash");
    assert!(!shop.comment(number, "/db` | applied and healthy").contains(&w.key("password", "password")));
    assert!(w.value("db") == "1.1.0" && w.key("password", "password") != password);

    let number =
        shop.propose("wider", "10.0.0.0/8", |repo| _ = repo.write("network/main.tf", datum("cidr", "\"10.0.0.0/8\"")));
    shop.approve(number);
    // The daemon is killed once the merge has a plan, and loses its disk.
    let lift = w.refuse(
        "UPDATE",
        "terraforms",
        "has(object.metadata.annotations) && 'moorline.dev/approve' in object.metadata.annotations",
    );
    shop.merge(number, "rebase");
    w.until("gitrepo/repo", |source| source.message().contains("could not record a review"));
    w.take_daemon();
    lift();
    eventually(|| std::fs::remove_dir_all(w.file("data")).is_ok());
    w.start_at(shop.port, &[]);
    shop.comment(number, "/network` | applied and healthy");
    assert_eq!(w.wait("tf/network", "Succeeded")["status"]["decisions"][0]["verified"], true);
}

#[test]
fn a_preview_comes_with_a_label_follows_the_pushes_and_goes_with_its_namespace() {
    let shop = Shop::start();
    let w = &shop.w;
    w.repo.write("app/a.yaml", config_map("a", "main")).write("app/data.yaml", claim("data"));
    shop.push_main();
    w.create(secret("login", json!({"username": "team", "password": shop.gitea.token, "token": shop.gitea.token})));
    let (url, login) =
        (format!("http://{}/shop/infra.git", shop.gitea.service.address), json!({"secretRef": {"name": "login"}}));
    let settings = json!({"pullRequests": with(login.clone(), json!({"provider": "gitea"}))});
    w.create(git_repository("repo", &url, with(login.clone(), settings)));
    w.receiver("host", json!({"type": "gitea", "resources": [{"kind": "GitRepository", "name": "repo"}]}));
    let (name, home) = ("${{ inputs.name }}", format!("{}-${{{{ inputs.name }}}}", w.ns));
    let account = json!({"kind": "ServiceAccount", "name": "previews", "namespace": w.ns});
    let rights = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"}, "subjects": [account]});
    let child = json!({"sourceRef": {"name": name}, "path": "app", "targetNamespace": home, "serviceAccountName": "previews", "retryInterval": "200ms"});
    let spec = json!({
        "sourceRef": {"kind": "GitRepository", "name": "repo"},
        "inputsFrom": [{"pullRequests": {"labels": ["preview"], "url": "https://${{ inputs.name }}.example.com"}}],
        "resources": [
            namespace(&home),
            placed(object("rbac.authorization.k8s.io/v1", "RoleBinding", "previews", rights), &home),
            git_repository(name, &url, with(login, json!({"ref": {"commit": "${{ inputs.sha }}"}}))),
            kustomization(name, child),
        ],
    });
    w.create(resource_set("previews", spec));
    w.wait("rset/previews", "Succeeded");

    w.repo.git("checkout --quiet -b topic");
    let push = |value: &'static str| {
        set("a", value)(&w.repo);
        let revision = w.repo.commit();
        w.repo.git("push --quiet origin topic");
        revision.rsplit(':').next().unwrap()[..8].to_owned()
    };
    let first = push("1");
    let label = shop.gitea.api("POST", &format!("{REPOSITORY}/labels"), json!({"name": "preview", "color": "#00aabb"}))
        ["id"]
        .take();
    let wanted = json!({"head": "topic", "base": "main", "title": "A change"});
    until(|| shop.call("ann", &format!("POST {REPOSITORY}/pulls"), wanted.clone()), |reply| reply.code == 201);
    shop.call("ann", &format!("POST {REPOSITORY}/issues/1/labels"), json!({"labels": [label]})).json(200);
    let (value, namespace) =
        (|| w.get(&format!("cm/{}-pr-1/a", w.ns))["data"]["value"].clone(), format!("ns/{}-pr-1", w.ns));
    shop.comment(1, &format!("of {first} by `ResourceSet/{}/previews`:\n\n- ready: <https://pr-1.example.com/>", w.ns));
    assert_eq!(value(), "1");
    let second = push("2");
    shop.comment(1, &format!("of {second} by `ResourceSet/{}/previews`:\n\n- ready", w.ns));
    assert_eq!(value(), "2");

    shop.call("ann", &format!("PATCH {REPOSITORY}/pulls/1"), json!({"state": "closed"})).json(201);
    shop.comment(1, "removed");
    assert!(!w.exists(&namespace) && !w.exists("ks/pr-1") && !w.exists("gitrepo/pr-1"));
    w.wait("rset/previews", "Succeeded");
}
