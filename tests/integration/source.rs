//! `GitRepository`, against real Git servers.

use std::{fs, process::Stdio, sync::atomic::Ordering::SeqCst, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{git_servers::*, manifests::*, *};

fn basic() -> String {
    format!("Basic {}", BASE64_STANDARD.encode("robot:open-sesame"))
}

fn revision(source: &Value) -> &str {
    assert_eq!(source.reason(), "Succeeded", "{}", source.message());
    source["status"]["artifact"]["revision"].as_str().unwrap()
}

fn set_secret(w: &World, keys: Value) {
    w.patch("secret/git", json!({"data": null, "stringData": keys}));
}

/// The source `repo` reads the test's repository over HTTP.
fn over_http(spec: Value) -> (World, HttpGit) {
    let w = World::without_daemon();
    w.start(&[]);
    let server = HttpGit::start(w.directory.path(), false, &[]);
    w.create(git_repository("repo", &format!("{}/repo", server.base), spec));
    w.wait("gitrepo/repo", "Succeeded");
    (w, server)
}

#[test]
fn https_with_a_private_authority_a_password_a_token_and_a_proxy() {
    let w = World::without_daemon();
    w.start(&[]);
    let server = HttpGit::start(w.directory.path(), true, &[&basic(), "Bearer t0ken-value"]);
    w.create(git_repository("repo", &format!("{}/repo", server.base), json!({"secretRef": {"name": "git"}})));
    let refused =
        |words: &str| w.until("gitrepo/repo", |s| s.reason() == "AuthenticationFailed" && s.message().contains(words));
    refused("does not exist");

    // Each change to the Secret is noticed without a timer.
    w.create(secret("git", json!({"username": "robot", "password": "open-sesame"})));
    refused("ca.crt");
    set_secret(&w, json!({"username": "robot", "password": "wrong-sesame", "ca.crt": server.authority}));
    refused("refused the Secret's credentials");
    set_secret(&w, json!({"username": "robot", "password": "open-sesame\n", "ca.crt": server.authority}));
    w.wait("gitrepo/repo", "Succeeded");
    set_secret(&w, json!({"bearerToken": "wrong-value", "ca.crt": server.authority}));
    refused("refused the Secret's token");
    set_secret(&w, json!({"bearerToken": "t0ken-value", "ca.crt": server.authority}));
    w.push();

    let (proxy, tunnels) = proxy();
    w.start_as(w.command(MOORLINE).arg("run").env("HTTPS_PROXY", proxy));
    w.push();
    assert!(tunnels.load(SeqCst) > 0 && !w.log().contains("sesame"));
    set_secret(&w, json!({"bearerToken": "t0ken-value"}));
    w.patch("gitrepo/repo", json!({"spec": {"timeout": "1s"}}));
    assert_has(w.until("gitrepo/repo", |source| source.reason().ends_with("Failed")).message(), "behind a proxy");
}

#[test]
fn ssh_enforces_known_hosts_and_takes_a_key_from_a_secret_or_the_agent() {
    let w = World::without_daemon();
    let key = w.file("user-key");
    let identity = ssh_key(&key, "a phrase");
    let Some(sshd) = Sshd::start(w.directory.path(), &key) else {
        return skip("as root, sshd needs a mount namespace, which this machine refuses");
    };
    let url = format!("{}{}", sshd.base, w.repo.url());
    let stranger = ssh_key(&w.file("other-key"), "");
    let wrong_host = format!(
        "{} {}",
        sshd.known_hosts.split(' ').next().unwrap(),
        fs::read_to_string(w.file("other-key.pub")).unwrap()
    );
    let host_key = sshd.known_hosts.split_once(' ').unwrap().1;
    let revoked = format!("{}@revoked * {host_key}", sshd.known_hosts);
    w.start(&[]);
    w.create(secret("git", json!({})));
    w.create(git_repository("repo", &url, json!({"secretRef": {"name": "git"}})));
    for (keys, cause) in [
        (json!({"identity": identity, "password": "a phrase"}), "no key named known_hosts"),
        (
            json!({"identity": identity, "password": "a phrase", "known_hosts": wrong_host}),
            "must hold the server's key",
        ),
        (json!({"identity": identity, "password": "a phrase", "known_hosts": ""}), "must hold the server's key"),
        (json!({"identity": stranger, "known_hosts": sshd.known_hosts}), "refused the Secret's credentials"),
        (json!({"identity": identity, "password": "a phrase", "known_hosts": revoked}), "is revoked in known_hosts"),
        (
            json!({"identity": identity, "known_hosts": format!("@cert-authority * {host_key}")}),
            "@cert-authority is not",
        ),
    ] {
        set_secret(&w, keys);
        let refused = w.reconcile("gitrepo/repo");
        assert_has(refused.message(), cause);
        assert!(refused.reason() == "AuthenticationFailed" && refused["status"]["artifact"].is_null());
    }
    set_secret(&w, json!({"identity": identity, "password": "a phrase", "known_hosts": sshd.known_hosts}));
    w.push();
    set_secret(
        &w,
        json!({"identity": identity, "password": "a phrase", "known_hosts": format!("a bad line\n[127.0.*]:* {host_key}")}),
    );
    w.repo.write("more", "1");
    let latest = w.push();

    // On a workstation, `--repo` uses the user's agent; a resource that names the same URL does not get to.
    let (home, socket) = (w.file("home"), w.file("agent"));
    fs::create_dir_all(home.join(".ssh")).unwrap();
    fs::write(home.join(".ssh/known_hosts"), &sshd.known_hosts).unwrap();
    let mut agent = command("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    run(command("ssh-keygen").args(["-p", "-P", "a phrase", "-N", "", "-f"]).arg(&key)).ok();
    eventually(|| run(command("ssh-add").arg(&key).env("SSH_AUTH_SOCK", &socket)).code == Some(0));
    w.start_as(w.command(MOORLINE).args(["run", "--repo", &url]).env("HOME", home).env("SSH_AUTH_SOCK", socket));
    assert_eq!(revision(&w.wait(&format!("gitrepo/{HOME}/root"), "Succeeded")), latest);
    w.patch("gitrepo/repo", json!({"spec": {"secretRef": null}}));
    w.wait("gitrepo/repo", "AuthenticationFailed");
    agent.kill().unwrap();
    agent.wait().unwrap();
}

#[test]
fn repo_uses_gits_credential_helper_and_the_remotes_default_branch() {
    let w = World::without_daemon();
    w.repo.git("branch --move trunk");
    let server = HttpGit::start(w.directory.path(), false, &[&basic()]);
    fs::write(w.file(".git-credentials"), server.base.replace("://", "://robot:open-sesame@") + "\n").unwrap();
    fs::write(w.file(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    w.start_as(
        w.command(MOORLINE).args(["run", "--repo", &format!("{}/repo", server.base)]).env("HOME", w.directory.path()),
    );
    assert!(revision(&w.wait(&format!("gitrepo/{HOME}/root"), "Succeeded")).starts_with("trunk@sha1:"));
}

#[test]
fn every_kind_of_reference_follows_the_remote() {
    let (w, _server) = over_http(json!({}));
    let head = || w.repo.git("rev-parse HEAD");
    let follow = |reference: Value| {
        w.patch("gitrepo/repo", json!({"spec": {"ref": null}}));
        w.patch("gitrepo/repo", json!({"spec": {"ref": reference}}));
        w.reconcile("gitrepo/repo")
    };
    let mut commits = Vec::new();
    for tag in ["untagged", "v1.0.0", "v1.10.0", "v2.0.0"] {
        w.repo.write("version", tag).commit();
        commits.push(head());
        if tag != "untagged" {
            w.repo.git(&format!("tag --annotate --message=release {tag}"));
        }
    }
    assert_eq!(revision(&follow(json!({"tag": "v1.0.0"}))), format!("v1.0.0@sha1:{}", commits[1]));
    assert_eq!(revision(&follow(json!({"semver": ">=1.0.0 <2.0.0"}))), format!("v1.10.0@sha1:{}", commits[2]));
    assert_eq!(revision(&follow(json!({"commit": commits[0]}))), format!("sha1:{}", commits[0]));
    assert_eq!(revision(&follow(json!({"name": "refs/heads/main"}))), format!("refs/heads/main@sha1:{}", commits[3]));
    assert_eq!(follow(json!({"commit": "0".repeat(39) + "1"})).reason(), "RefNotFound");

    follow(json!({"tag": "v1.0.0"}));
    w.repo.git("tag --force v1.0.0");
    assert_eq!(revision(&w.reconcile("gitrepo/repo")), format!("v1.0.0@sha1:{}", commits[3]));

    w.repo.git("switch --quiet --create topic");
    w.repo.write("app/a.yaml", config_map("a", "1")).commit();
    follow(json!({"branch": "topic"}));
    w.synced("app", json!({}));
    w.repo.git(&format!("reset --quiet --hard {}", commits[0]));
    w.repo.write("app/a.yaml", config_map("a", "forced"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.value("a"), "forced");

    w.repo.git("switch --quiet main");
    w.repo.git("branch --delete --force topic");
    let failed = w.reconcile("gitrepo/repo");
    assert_eq!((failed.reason(), failed.standing()), ("RefNotFound", ["Error", "RetryInterval"]));
    w.until("ks/app", |ks| ks.message().contains("the source is failing"));
}

#[test]
fn a_fetch_costs_what_changed_and_old_artifacts_are_collected() {
    let (w, server) = over_http(json!({}));
    w.repo.write("large", hex::encode((0..500_000).map(|_| rand::random()).collect::<Vec<u8>>()));
    w.push();
    assert!(server.state.sent.swap(0, SeqCst) > 500_000);
    for round in 0..4 {
        w.repo.write("small", round);
        w.push();
    }
    assert!(server.state.sent.load(SeqCst) < 20_000);
    let source = w.get("gitrepo/repo");
    assert_eq!(source["status"]["artifact"]["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap().len(), 64);
    let directory = w.file(&format!("data/cache/sources/{}", source.uid()));
    let names = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.ends_with(".artifact")).count(), 2);

    fs::remove_dir_all(w.file("data/cache")).unwrap();
    assert_eq!(w.reconcile("gitrepo/repo")["status"]["artifact"], source["status"]["artifact"]);
    w.delete("gitrepo/repo");
    eventually(|| !directory.exists());
}

#[test]
fn a_reader_that_misses_an_artifact_has_it_fetched_again() {
    for suspend in [false, true] {
        let (w, _server) = over_http(json!({}));
        w.repo.write("app/a.yaml", config_map("a", "1"));
        let revision = w.push();
        w.patch("gitrepo/repo", json!({"spec": {"suspend": suspend}}));
        w.until("gitrepo/repo", |source| source["status"].to_string().contains("Suspended") == suspend);
        fs::remove_dir_all(w.file("data/cache")).unwrap();
        w.create(kustomization("app", json!({})));
        w.applied("ks/app", &revision);
    }
}

#[test]
fn ignore_rules_and_submodules_decide_what_is_rendered() {
    let (w, _server) = over_http(json!({"ignore": "by-spec.yaml"}));
    let library = Repo::init(w.file("library"));
    library.write("shared.yaml", config_map("shared", "pinned")).commit();
    w.repo.git("submodule --quiet add ../library app/library");
    library.write("shared.yaml", config_map("shared", "newer")).commit();
    w.repo.write("app/.sourceignore", "by-file.yaml").write("app/.github/ci.yml", "{ broken");
    for name in ["kept", "by-spec", "by-file"] {
        w.repo.write(&format!("app/{name}.yaml"), config_map(name, "1"));
    }
    assert_has(w.attempted("ks/app", &w.deploy("app", json!({})), "BuildFailed").message(), "recurseSubmodules");
    w.patch("gitrepo/repo", json!({"spec": {"recurseSubmodules": true}}));
    w.wait("ks/app", "Succeeded");
    assert_eq!(["kept", "by-spec", "by-file", "shared"].map(|name| w.value(name)), ["1", "", "", "pinned"]);

    w.repo.git(&format!("config --file .gitmodules submodule.app/library.url {}", library.url()));
    w.repo.commit();
    assert_has(w.reconcile("gitrepo/repo").message(), "may not name a path on the daemon's disk");
}

#[test]
fn drift_is_repaired_while_the_remote_is_down() {
    let (w, server) = over_http(json!({}));
    w.repo.write("app/a.yaml", config_map("a", "git"));
    w.synced("app", json!({}));
    server.state.down.store(true, SeqCst);
    assert_eq!(w.reconcile("gitrepo/repo").reason(), "FetchFailed");
    w.delete("cm/a");
    w.wait_value("a", "git");

    w.restart_on_empty_disk();
    w.wait("ks/app", "ArtifactNotReady");
    w.delete("cm/a");
    w.wait_value("a", "git");
    server.state.down.store(false, SeqCst);
    w.reconcile("gitrepo/repo");
    w.wait("ks/app", "Succeeded");
}

#[test]
fn a_hung_remote_stalls_no_other_source_and_not_shutdown() {
    let w = World::new();
    let (url, connections) = hung();
    for index in 0..8 {
        w.create(git_repository(&format!("hung-{index}"), &url, json!({"timeout": "1h"})));
    }
    eventually(|| connections.load(SeqCst) == 8);
    w.push();
    w.create(git_repository("impatient", &url, json!({"timeout": "300ms"})));
    assert_has(w.wait("gitrepo/impatient", "FetchFailed").message(), "no result within 300ms");

    // A corrected URL does not wait for the fetch under the old one.
    w.patch("gitrepo/hung-0", json!({"spec": {"url": w.repo.url()}}));
    w.wait("gitrepo/hung-0", "Succeeded");
    w.delete("gitrepo/hung-1");
    w.wait_gone("gitrepo/hung-1");

    let asked = Instant::now();
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    assert!(asked.elapsed().as_secs() < 20, "it waited for its drain limit");
    eventually(|| connections.load(SeqCst) == 0);

    // Nor does a fetch outlive a daemon that is killed.
    w.start(&[]);
    eventually(|| connections.load(SeqCst) == 6);
    w.take_daemon();
    eventually(|| connections.load(SeqCst) == 0);
}

#[test]
fn a_resource_may_not_read_the_daemons_disk_or_carry_a_password() {
    let w = World::without_daemon();
    w.start_as(w.command(MOORLINE).arg("run"));
    w.create(git_repository("path", w.repo.url(), json!({})));
    w.create(git_repository("file", &format!("file://{}", w.repo.url()), json!({})));
    w.create(git_repository("password", "https://robot:open-sesame@127.0.0.1:1/repo", json!({})));
    for name in ["path", "file"] {
        assert_eq!(w.wait(&format!("gitrepo/{name}"), "AccessDenied").standing(), ["Error", "Manual"]);
    }
    assert!(!w.wait("gitrepo/password", "InvalidSpec")["status"].to_string().contains("sesame"));
    assert!(!w.log().contains("sesame"));
}
