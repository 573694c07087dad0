//! The commands, as a user types them.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use crate::support::{manifests::*, *};

fn once(w: &World, args: &[&str]) -> Ran {
    run(w.command(MOORLINE).args(["run", "--once", "--repo", w.repo.url()]).args(args))
}

fn root(w: &World) -> Value {
    w.get(&format!("ks/{HOME}/root"))
}

#[test]
fn once_exits_by_what_it_found_and_a_restart_keeps_the_gate() {
    let w = World::without_daemon();
    w.repo.write("app/web.yaml", placed(deployment("web", "v1"), &w.ns)).commit();
    let waiting = once(&w, &["--path", "app", "--approve", "manual"]);
    assert_eq!((waiting.code, w.exists("deploy/web")), (Some(2), false));
    assert_has(waiting.stderr, "about to change the cluster at https://127.0.0.1:");
    assert_has(waiting.stdout, &root(&w).pending());

    run(w.command(MOORLINE).args(["approve", "ks/root", &root(&w).pending()])).ok();
    once(&w, &["--path", "app"]).ok();
    assert!(w.exists("deploy/web"));
    assert_eq!([&root(&w)["spec"]["path"], &root(&w)["spec"]["approvePlan"]], ["app", "manual"]);

    w.repo.write("app/web.yaml", "{ broken").commit();
    let failed = once(&w, &["--path", "app"]);
    assert_eq!(failed.code, Some(1));
    assert_has(failed.stdout, "app/web.yaml:");
    assert_has(once(&w, &["--no-such-flag"]).error(), "--no-such-flag");
}

#[test]
fn once_git_defines_root_git_wins() {
    let w = World::without_daemon();
    let own = kustomization("root", json!({"sourceRef": {"name": "root"}, "path": "cluster"}));
    w.repo.write("cluster/root.yaml", own).write("other/a.yaml", placed(config_map("a", "1"), &w.ns)).commit();
    once(&w, &["--path", "cluster"]).ok();
    let again = once(&w, &["--path", "other"]);
    assert_has(&again.stderr, "Git defines Kustomization/root");
    again.ok();
    assert_eq!((&root(&w)["spec"]["path"], w.exists("cm/a")), (&json!("cluster"), false));

    w.repo.remove("cluster/root.yaml").write("cluster/README.md", "").commit();
    once(&w, &[]).ok();
    once(&w, &["--path", "other"]).ok();
    assert!(w.exists("cm/a"), "the flags count again once Git has let go");
}

#[test]
fn observe_plans_the_whole_tree_and_writes_only_its_own_resources() {
    let w = World::without_daemon();
    let new = format!("{}-new", w.ns);
    let child = |name, spec| kustomization(name, with(json!({"sourceRef": {"name": "root"}}), spec));
    w.create(config_map("existing", "theirs"));
    w.repo.write("cluster/base.yaml", child("base", json!({})));
    w.repo.write("cluster/app.yaml", child("app", json!({"dependsOn": [{"name": "base"}]})));
    w.repo.write("base/ns.yaml", namespace(&new)).write("app/a.yaml", placed(config_map("a", "1"), &new));
    w.repo.write("app/existing.yaml", placed(config_map("existing", "git"), &w.ns)).commit();
    let requests = w.requests_during(|| {
        assert_eq!(once(&w, &["--path", "cluster", "--approve", "manual", "--observe"]).code, Some(2))
    });
    let own = |uri: &str| uri.contains("moorline.dev") || uri.contains(HOME) || uri.starts_with("/api/v1/namespaces?");
    assert!(requests.iter().all(|request| !request.writes() || own(&request.uri)), "{requests:#?}");
    let plan = w.moorline(&format!("diff ks/app -n {HOME}")).ok();
    assert_has(&plan, r#""theirs" -> "git""#);
    assert_has(&plan, &format!("create ConfigMap/{new}/a"));

    // The children were made past the root's gate, so without --observe they still write nothing until that opens.
    assert_eq!(once(&w, &["--path", "cluster"]).code, Some(2));
    assert_eq!((&*w.value("existing"), w.exists(&format!("ns/{new}"))), ("theirs", false));
    assert_has(w.moorline(&format!("diff ks/root -n {HOME}")).ok(), "it starts to apply, under approvePlan \"auto\"");
    assert_has(w.moorline(&format!("why ks/app -n {HOME}")).ok(), "moorline why kustomization/root");
    w.annotate(&format!("ks/{HOME}/root"), "approve", &root(&w).pending());
    once(&w, &["--path", "cluster"]).ok();
    assert_eq!([w.value("existing"), w.value(&format!("{new}/a"))], ["git", "1"]);
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let w = World::without_daemon();
    for name in ["file", "variable", "flag"] {
        w.repo.write(&format!("{name}/README.md"), "");
    }
    w.repo.commit();
    let file = w.file("settings.yaml");
    fs::write(&file, format!("repo: {}\npath: file\nonce: true\nlogFormat: json\n", w.repo.url())).unwrap();
    let mut command = w.command(MOORLINE);
    let log = run(command.args(["run", "--config"]).arg(&file)).stderr;
    assert!(
        log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line["message"].is_string())),
        "{log}"
    );
    assert_eq!(root(&w)["spec"]["path"], "file");
    run(command.env("MOORLINE_PATH", "variable")).ok();
    assert_eq!(root(&w)["spec"]["path"], "variable");
    run(command.args(["--path", "flag"])).ok();
    assert_eq!(root(&w)["spec"]["path"], "flag");

    fs::write(&file, "obsreve: true\n").unwrap();
    assert_has(run(&mut command).error(), "obsreve");
}

#[test]
fn get_why_and_reconcile() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    let table = w.moorline("get").ok();
    assert!(table.contains("gitrepository/repo") && table.contains("kustomization/app"), "{table}");
    assert!(!w.moorline("get kustomizations -A").ok().contains("gitrepository"));
    let object: Value = serde_json::from_str(&w.moorline("get Kustomization/app -o json").ok()).unwrap();
    assert_eq!(object.reason(), "Succeeded");
    assert_has(w.moorline("get gitrepo -o yaml").ok(), "kind: List");
    assert_has(w.moorline("why ks/app -A").ok(), "within about 1h (interval)");
    assert_has(w.kubectl("get moorline").ok(), "kustomization.moorline.dev/app");
    assert_has(w.moorline("why ks/none").error(), "there is no Kustomization/none");
    assert_has(w.moorline("get pods").error(), "is not a kind");
    assert_has(w.moorline("get --context none").error(), "none");

    let revision = w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    assert_has(w.moorline("reconcile ks/app").ok(), &revision);
    assert_eq!(w.value("a"), "2");
    w.repo.write("app/a.yaml", "{ broken").commit();
    assert_has(w.moorline("reconcile ks/app").error(), "BuildFailed");
}

#[test]
fn suspend_starts_nothing_new_until_resume_or_its_time_is_up() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.moorline("suspend ks/app").ok();
    w.until("ks/app", |ks| ks.standing() == ["Active", "Manual"]);
    let passes = w.passes("app");
    w.delete("cm/a");
    eventually(|| w.passes("app") > passes + 1 || w.push().is_empty());
    assert!(!w.exists("cm/a"));
    assert_has(w.moorline("why ks/app").ok(), "moorline resume");
    w.moorline("resume ks/app").ok();
    w.wait_value("a", "1");

    w.moorline("suspend ks/app --for 2s").ok();
    w.repo.write("app/a.yaml", config_map("a", "2"));
    w.applied("ks/app", &w.push());
    let until = w.get("ks/app")["metadata"]["annotations"]["moorline.dev/suspend-until"].clone();
    assert!(jiff::Timestamp::now() >= until.as_str().unwrap().parse().unwrap());
}

#[test]
fn probes_answer_and_sigterm_lets_an_apply_finish() {
    let w = World::new();
    let log = w.log();
    let address = log.split("listening on ").nth(1).unwrap().lines().next().unwrap();
    for path in ["/healthz", "/readyz"] {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert_has(reply, "200 OK");
    }
    assert_has(run(w.command(MOORLINE).arg("run")).error(), "another moorline is using the data directory");

    let many: Vec<_> = (0..300).map(|index| config_map(&format!("c{index}"), "1").to_string()).collect();
    w.repo.write("app/many.yaml", many.join("\n---\n"));
    w.deploy("app", json!({}));
    w.wait_value("c0", "1");
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    assert_eq!((w.get("ks/app").reason(), &*w.value("c99")), ("Succeeded", "1"));
}

#[test]
fn render_needs_no_cluster_and_names_every_problem() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo/shop");
    let list: Value =
        serde_json::from_str(&run(command(MOORLINE).args(["render", example, "-o", "json"])).ok()).unwrap();
    let kinds: Vec<_> = list["items"].as_array().unwrap().iter().map(|item| &item["kind"]).collect();
    assert_eq!([&list["apiVersion"], &list["kind"]], ["v1", "List"]);
    assert_eq!(kinds, ["ConfigMap", "Deployment", "Service"]);

    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.yaml"), "kind: X\nmetadata: {name: a}\n").unwrap();
    fs::write(directory.path().join("b.yaml"), "a: 1\n\tb: 2\n").unwrap();
    let error = run(command(MOORLINE).arg("render").arg(directory.path())).error();
    assert!(error.contains("a.yaml:1: apiVersion is missing") && error.contains("b.yaml:2: "), "{error}");
    assert_has(run(command(MOORLINE).arg("get")).error(), "no cluster to talk to");
}
