//! The commands that explain: `tree`, `trace`, `history`, `get --watch`, and `approve` when it asks.

use std::fs;

use crate::support::{manifests::*, *};

#[test]
fn an_object_is_traced_to_its_file_and_to_the_commit_that_changed_it() {
    let w = World::new();
    w.repo.write("parent/app.yaml", kustomization("app", json!({}))).write("app/web.yaml", deployment("web", "app"));
    let first = w.deploy("parent", json!({}));
    w.applied("ks/app", &first);
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let second = w.push();
    w.applied("ks/app", &second);
    let json = |args: &str| serde_json::from_str::<Value>(&w.moorline(&format!("{args} -o json")).ok()).unwrap();

    let pods = until(|| w.api.list(&w.path("pods")), |pods| !pods.is_empty());
    let pod = json(&format!("trace po/{}", pods[0]["metadata"]["name"].as_str().unwrap()));
    assert_eq!(
        json!([pod["ownedBy"][1], pod["file"], pod["changedAt"]]),
        json!([format!("Deployment/{}/web", w.ns), "app/web.yaml:1", first])
    );
    assert_has(w.moorline("trace configmap/a").ok(), &second);
    w.create(config_map("theirs", "1"));
    assert_has(w.moorline("trace cm/theirs").error(), "was not applied by moorline");
    assert_has(w.moorline("trace nonsense/a").error(), "kubectl api-resources");

    let tree = json("tree ks/parent");
    assert_eq!([&tree["children"][0]["name"], &tree["children"][0]["children"][1]["name"]], ["app", "web"]);
    assert_has(w.moorline("tree").ok(), &format!("    └── Deployment/{}/web", w.ns));
    assert_eq!(json("history ks/app"), w.get("ks/app")["status"]["history"]);
    assert_has(w.moorline("history ks/app").ok(), "Succeeded");
    let columns = w.kubectl("get moorline -A").ok();
    ["READY", "REVISION", "kustomization.moorline.dev/app"].iter().for_each(|part| assert_has(&columns, part));
}

#[test]
fn a_watch_shows_each_change_and_approve_asks_before_it_decides() {
    let w = World::gated();
    let mut watch = w.command(MOORLINE);
    watch.args(["get", "ks", "--watch", "-n", &w.ns]).stdout(fs::File::create(w.file("watch")).unwrap());
    let _watch = Daemon::of(&mut watch, &w.file("watch"));
    let shows = |words: &str| until(|| fs::read_to_string(w.file("watch")).unwrap(), |text| text.contains(words));
    shows("Succeeded");
    let plan = w.propose("2");
    assert!(!shows(&plan).contains('\x1b'));

    let answer = |text: &str| {
        fs::write(w.file("answer"), text).unwrap();
        run(w
            .command(MOORLINE)
            .args(["approve", "ks/app", "-n", &w.ns])
            .stdin(fs::File::open(w.file("answer")).unwrap()))
    };
    assert_has(answer("\n").error(), "nothing was decided");
    assert_has(
        answer("").error(),
        &format!("a script names the plan: moorline approve kustomization/app -n {} {plan}", w.ns),
    );
    assert_eq!(w.reconcile("ks/app").pending(), plan);
    assert_has(answer("y\n").ok(), r#""1" -> "2""#);
    w.wait_value("a", "2");
    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    w.delete("ks/app");
    shows("Deleted");
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let help = |args: &[&str]| run(command(MOORLINE).args(args)).ok();
    let (top, script) = (help(&["--help"]), help(&["completions", "bash"]));
    let listed = top.split("Commands:").nth(1).unwrap().split("Options:").next().unwrap().lines();
    let names: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.len() > 20, "{names:?}");
    for name in names {
        assert_has(help(&[name, "--help"]).split("Example").nth(1).unwrap(), &format!("moorline {name}"));
        assert_has(&script, name);
    }
}

#[test]
fn colour_needs_a_terminal_and_yields_to_no_color() {
    let w = World::gated();
    w.propose("2");
    for args in ["get", "diff ks/app"] {
        let is_coloured = |no_color: &str| {
            let mut terminal = w.command("script");
            terminal.env("TERM", "xterm").env("NO_COLOR", no_color);
            run(terminal.args(["-qec", &format!("'{MOORLINE}' {args} -n {}", w.ns), "/dev/null"])).ok().contains('\x1b')
        };
        assert_eq!(
            [is_coloured(""), is_coloured("1"), w.moorline(args).stdout.contains('\x1b')],
            [true, false, false],
            "{args}"
        );
    }
}

#[test]
fn a_secret_that_a_health_check_quotes_is_masked() {
    let w = World::new();
    w.create(secret("vars", json!({"password": "correct-horse"})));
    w.repo.write("app/a.yaml", config_map("a", "${password}"));
    // An error quotes only what the expression spells out.
    let expression = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "data['correct-horse'] > 0"});
    w.synced("app", json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}, "healthCheckExprs": [expression]}));
    let tree = w.moorline("tree ks/app -o json").ok();
    assert!(tree.contains("***") && !tree.contains("correct-horse"), "{tree}");
}
