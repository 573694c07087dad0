//! What work costs in requests, counted by the API server.

use std::{fs, io::Write};

use crate::support::{
    git_servers::HttpGit,
    manifests::*,
    proxy::{Proxy, Watches},
    *,
};

fn with_secret() -> Value {
    json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "settings"}]}})
}

fn rotate(w: &World, word: &str) {
    w.patch("secret/settings", json!({"stringData": {"word": word}}));
}

fn with_many(spec: Value) -> World {
    let w = World::new();
    w.create(secret("settings", json!({"word": "first"})));
    for index in 0..100 {
        w.repo.write(&format!("app/c{index}.yaml"), config_map(&format!("c{index}"), "1"));
    }
    w.synced("app", spec);
    w
}

#[test]
fn an_interval_with_nothing_changed_costs_no_request() {
    let w = with_many(with(json!({"interval": "100ms", "wait": true}), with_secret()));
    w.create(secret("login", json!({"username": "a", "password": "b"})));
    w.patch("gitrepo/repo", json!({"spec": {"interval": "100ms", "secretRef": {"name": "login"}}}));
    w.wait("gitrepo/repo", "Succeeded");
    // A Secret is read until its watch has begun.
    let intervals = || {
        w.wait_passes_of("GitRepository", "repo", 3);
        w.wait_passes("app", 5);
    };
    until(|| w.requests_during(intervals), Vec::is_empty);

    w.repo.write("app/word.yaml", config_map("word", "${word}"));
    w.applied("ks/app", &w.push());
    rotate(&w, "second");
    w.wait_value("word", "second");
}

#[test]
fn a_commit_to_one_object_costs_a_handful_of_requests() {
    let w = with_many(json!({}));
    w.event("PlanApplied");
    w.repo.write("app/c7.yaml", config_map("c7", "2"));
    let requests = w.requests_during(|| {
        let revision = w.push();
        until(|| w.get("events").to_string(), |events| events.contains(&format!("applied {revision}")));
    });
    assert_eq!(w.value("c7"), "2");
    assert_eq!(requests.iter().filter(|request| request.uri.contains("/configmaps")).count(), 3, "{requests:#?}");
    assert!(requests.len() <= 12, "{requests:#?}");
}

#[test]
fn a_restart_on_an_empty_disk_writes_nothing_and_reads_no_object() {
    let w = with_many(json!({"interval": "100ms"}));
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    std::fs::remove_dir_all(w.file("data")).unwrap();
    let requests =
        w.requests_during(|| drop(run(w.command(MOORLINE).args(["run", "--once", "--allow-local-repos"])).ok()));
    let is_needless = |uri: &str| uri.contains("/configmaps/") || uri.contains("/secrets/plan-");
    assert!(requests.iter().all(|request| !request.writes() && !is_needless(&request.uri)), "{requests:#?}");
}

#[test]
fn a_large_inventory_is_amended_and_reads_back_whole() {
    let w = World::new();
    let noise = || hex::encode(Vec::from_iter(rand::random_iter::<u8>().take(8000)));
    let write = |index: usize| w.repo.write(&format!("app/c{index}.yaml"), config_map(&format!("c{index}"), &noise()));
    (0..40).for_each(|index| _ = write(index));
    w.synced("app", json!({"prune": true}));
    let head = format!("secret/{HOME}/inventory-{}", w.get("ks/app").uid());
    let parts = || w.get(&head)["metadata"]["annotations"]["moorline.dev/parts"].as_str().unwrap().to_owned();
    let first = parts();
    assert_ne!(first, "");

    // Amendments add up, across restarts too: a change, a new object and a delete.
    for (changed, added, removed) in [(0, 40, 1), (2, 41, 40)] {
        w.restart_on_empty_disk();
        write(changed);
        write(added).remove(&format!("app/c{removed}.yaml"));
        w.applied("ks/app", &w.push());
        w.wait_gone(&format!("cm/c{removed}"));
        assert_eq!(parts(), first);
    }
    w.moorline("suspend gitrepo/repo").ok();
    w.until("gitrepo/repo", |repo| repo["status"]["audit"]["controls"]["suspend"] == "true");
    w.restart_on_empty_disk();
    let requests = w.requests_during(|| drop(w.reconcile("ks/app")));
    assert!(!requests.iter().any(|request| request.writes() && request.uri.contains("/secrets")), "{requests:#?}");
    w.moorline("resume gitrepo/repo").ok();

    (10..30).for_each(|index| _ = write(index));
    w.repo.remove("app/c41.yaml");
    w.applied("ks/app", &w.push());
    w.wait_gone("cm/c41");
    assert_ne!(parts(), first);
    w.wait_gone(&format!("secret/{HOME}/{first}"));
}

#[test]
fn nothing_is_written_from_a_secret_whose_rotation_the_watch_has_missed() {
    let w = World::without_daemon();
    let proxy = Proxy::start(&w.kubeconfig(), w.file("proxied"));
    w.start_as(w.command(MOORLINE).env("KUBECONFIG", &proxy.kubeconfig).args(["run", "--allow-local-repos"]));
    w.create(git_repository("repo", w.repo.url(), json!({"interval": "100ms"})));
    w.create(secret("settings", json!({"word": "first"})));
    w.repo.write("app/a.yaml", config_map("a", "${word}"));
    w.synced("app", with(json!({"interval": "100ms"}), with_secret()));
    until(|| w.requests_during(|| w.wait_passes("app", 3)), Vec::is_empty);

    proxy.spoil_watches(Watches::Mute);
    rotate(&w, "second");
    w.applied("ks/app", &w.repo.write("app/b.yaml", config_map("b", "${word}")).commit());
    let is_for_b = |call: &&proxy::Call| call.uri.contains("/configmaps/b");
    let written = Vec::from_iter(proxy.accepted.lock().iter().filter(is_for_b).map(|call| call.body["data"].clone()));
    assert_eq!((written, w.value("a")), (vec![json!({"value": "second"})], "second".into()));
}

#[test]
fn a_commit_to_one_of_many_apps_costs_each_other_one_status_write() {
    let (w, names) = (World::new(), Vec::from_iter((0..20).map(|index| format!("app{index}"))));
    w.create(secret("settings", json!({"word": "first"})));
    for name in &names {
        w.repo.write(&format!("{name}/web.yaml"), deployment(name, "web:1"));
        w.repo.write(&format!("{name}/map.yaml"), config_map(name, "${word}"));
    }
    let all_apply = |revision: &str| names.iter().for_each(|name| _ = w.applied(&format!("ks/{name}"), revision));
    let first = w.push();
    names.iter().for_each(|name| _ = w.create(kustomization(name, with(json!({"wait": true}), with_secret()))));
    all_apply(&first);
    // Each has then seen its Deployment's last status.
    all_apply(&w.push());

    w.repo.write("app7/map.yaml", config_map("app7", "new"));
    let mut requests = w.requests_during(|| all_apply(&w.push()));
    for name in names.iter().filter(|name| *name != "app7") {
        let own = requests.extract_if(.., |request| request.uri.contains(&format!("/kustomizations/{name}/")));
        assert_eq!(own.count(), 1, "{name}");
    }
    // Events are sent late, and may be those of the first sync.
    requests.retain(|request| !request.uri.contains("/events"));
    assert!(requests.len() <= 12 && w.value("app7") == "new", "{requests:#?}");
}

#[test]
fn a_first_sync_costs_a_fixed_number_of_requests_beside_those_for_its_objects() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let revision = w.chart("1.0.0").push();
    let count = |create: Value, what: &str| {
        let mut requests = w.requests_during(|| {
            w.create(create);
            w.applied(what, &revision);
        });
        // An opening status is written only if the plan is slow, and other tests may have left Flux's CRDs.
        let is_discovery = |uri: &str| !uri.contains("/namespaces/") || uri.contains("fluxcd.io");
        requests.retain(|one| !is_discovery(&one.uri) && !["/status", "/events"].iter().any(|it| one.uri.contains(it)));
        requests
    };
    // The finalizer, a dry run and an apply, the audit entry, and the inventory before and after.
    let requests = count(kustomization("app", json!({})), "ks/app");
    assert_eq!(requests.len(), 6, "{requests:#?}");
    // Also the search for Helm's record, the render and the release.
    let requests = count(charts::release("quick", json!({"install": {"disableWait": true}})), "hr/quick");
    assert_eq!(requests.len(), 9, "{requests:#?}");
    // And with a wait, its health in the inventory.
    let requests = count(charts::release("other", json!({})), "hr/other");
    assert_eq!(requests.len(), 10, "{requests:#?}");
}

#[test]
fn a_restart_runs_kustomize_only_for_what_may_give_other_objects() {
    let w = World::without_daemon();
    let remote = Repo::init(w.file("served/base.git"));
    remote.write("a.yaml", config_map("remote", "1")).write("kustomization.yaml", "resources: [a.yaml]").commit();
    let server = HttpGit::start(&w.file("served"), false, &[]);
    w.repo.write("app/a.yaml", config_map("a", "${word}")).write("app/kustomization.yaml", "resources: [a.yaml]");
    w.repo.write("far/kustomization.yaml", json!({"resources": [format!("{}/base.git?ref=main", server.base)]}));
    w.create(secret("settings", json!({"word": "first"})));
    w.start(&[]);
    w.add_source();
    w.synced("app", with_secret());
    let restart = |meanwhile: &dyn Fn()| {
        assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
        fs::remove_dir_all(w.file("data")).unwrap();
        meanwhile();
        let path = format!("{}:{}", w.file("bin").display(), std::env::var("PATH").unwrap());
        let runs = w.runs_of("kustomize");
        w.start_as(w.command(MOORLINE).env("PATH", path).args(["run", "--allow-local-repos", "--allow-remote-bases"]));
        // A commit to another app must not make up for the run that was spared.
        w.applied("ks/app", &w.push());
        w.runs_of("kustomize") - runs
    };

    let runs = restart(&|| drop(w.patch("cm/a", json!({"data": {"value": "by hand"}}))));
    assert_eq!((runs, &*w.value("a")), (0, "first"));
    assert_eq!((restart(&|| rotate(&w, "second")), &*w.value("a")), (1, "second"));
    assert_eq!(
        (restart(&|| _ = w.repo.write("app/a.yaml", config_map("a", "third")).commit()), &*w.value("a")),
        (1, "third")
    );
    let upgrade = || {
        fs::create_dir(w.file("bin")).unwrap();
        let real = run(command("sh").args(["-c", "command -v kustomize"])).ok();
        fs::copy(real.trim(), w.file("bin/kustomize")).unwrap();
        fs::OpenOptions::new().append(true).open(w.file("bin/kustomize")).unwrap().write_all(b"another build").unwrap();
    };
    assert_eq!([restart(&upgrade), restart(&|| ())], [1, 0]);

    w.synced("far", json!({}));
    restart(&|| drop(remote.write("a.yaml", config_map("remote", "2")).commit()));
    w.wait_value("remote", "2");
}

#[test]
fn a_commit_to_a_large_tree_writes_only_what_changed_and_gives_the_same_artifact() {
    let w = World::new();
    w.repo.write("large.txt", "x".repeat(2 << 20)).write("app/a.yaml", config_map("a", "1"));
    w.repo
        .write("app/b.yaml", config_map("b", "1"))
        .write("docs/one/a.md", "a")
        .write("docs/two", "b")
        .write("docs.md", "");
    let base = w.synced("app", json!({}))["status"]["lastAppliedRevision"].as_str().unwrap().to_owned();
    w.create(git_repository("whole", w.repo.url(), json!({})));
    let edits: [&dyn Fn(&Repo); 6] = [
        &|repo| _ = repo.write("app/a.yaml", config_map("a", "2")).write("app/empty.txt", ""),
        &|repo| _ = repo.remove("docs").write("docs/one", "now a file").write("docs/two/b.md", "now a directory"),
        &|repo| _ = repo.write("docs/.sourceignore", "*.md").link("app/link", "../docs/one"),
        &|repo| _ = repo.remove("docs").remove("app/link"),
        &|repo| _ = run(command("chmod").arg("+x").arg(repo.0.join("app/b.yaml"))).ok(),
        &|repo| _ = repo.git(&format!("reset --quiet --hard {}", base.rsplit(':').next().unwrap())),
    ];
    for (round, edit) in edits.into_iter().enumerate() {
        edit(&w.repo);
        w.applied("ks/app", &w.push());
        // Other rules make it write the whole tree, and this one leaves nothing out.
        w.patch("gitrepo/whole", json!({"spec": {"ignore": format!("absent-{round}")}}));
        let [layered, whole] = ["gitrepo/repo", "gitrepo/whole"].map(|source| w.reconcile(source));
        let facts = |source: &Value| ["digest", "size"].map(|fact| source["status"]["artifact"][fact].clone());
        assert_eq!(facts(&layered), facts(&whole), "round {round}");
        let name = format!("{}.artifact", &facts(&layered)[0].as_str().unwrap()["sha256:".len()..]);
        let found = run(command("find").arg(w.file("data")).args(["-name", &name, "-size", "-5k"])).ok();
        assert_has(found, &layered.uid());
        assert_eq!([w.value("a"), w.value("b")], [if round < 5 { "2" } else { "1" }, "1"]);
    }
}
