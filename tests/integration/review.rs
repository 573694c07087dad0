//! What a plan tells its reader, and whom it names.

use crate::support::{git_servers::HttpGit, manifests::*, stand_in::StandIn, *};

fn write_release(w: &World, version: &str) {
    let is_new = version == "2";
    let labelled = |object| with(object, json!({"metadata": {"labels": {"chart": version}}}));
    for name in ["a", "b", "c", "d"] {
        w.repo.write(&format!("app/{name}.yaml"), labelled(config_map(name, "1")));
    }
    let rule = |resource: &str| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    let rules = if is_new { json!([rule("secrets"), rule("pods")]) } else { json!([rule("pods")]) };
    w.repo.write("app/role.yaml", object("rbac.authorization.k8s.io/v1", "Role", "web", json!({"rules": rules})));
    w.repo.write("app/web.yaml", labelled(deployment("web", &format!("app:{version}"))));
    let fields = if is_new { ["size", "shape"] } else { ["size", "colour"] };
    w.repo.write("app/crd.yaml", widget_crd(&format!("{}.example", w.ns), &["v1"], &fields));
    w.repo.write(
        "app/moved.yaml",
        secret(&format!("login-{version}"), json!({"user": "someone", "password": "hunter2-hunter2"})),
    );
    let settings = json!({"padding": "x".repeat(60_000), "level": version});
    w.repo.write("app/settings.yaml", config_map("settings", &settings.to_string()));
}

#[test]
fn a_plan_opens_with_what_matters_in_every_form_and_full_folds_nothing() {
    let (w, chat) = (World::new(), StandIn::start());
    write_release(&w, "1");
    w.synced("app", json!({"approvePlan": "safe"}));
    w.create(notifier("chat", json!({"type": "slack", "address": chat.url})));
    write_release(&w, "2");
    w.attempted("ks/app", &w.push(), "AwaitingApproval");

    let show = |flags: &str| w.moorline(format!("diff ks/app {flags}").trim_end()).ok().replace(&w.ns, "ns");
    let (text, full) = (show(""), show("--full"));
    let message = chat.wait("/", "waits for approval").text.replace(&w.ns, "ns").replace("&gt;", ">");
    for form in [&text, &full, &show("-o markdown"), &show("--stat"), &message] {
        for fact in [
            "Secret/ns/login-1: renamed to login-2",
            "Role/ns/web: may get secrets",
            "app:1 -> 2 in Deployment/ns/web",
            "Restarts:",
            "removes spec.colour; adds spec.shape",
        ] {
            assert_has(form, fact);
        }
        assert!(!form.contains("hunter2") && form.len() < 4000, "{form}");
    }
    assert_eq!([text.matches("labels.chart").count(), full.matches("labels.chart").count()], [1, 5]);
    assert_has(&text, r#"~ data.value(json).level: "1" -> "2""#);
    assert_has(&text, "Folded: 5 objects with no other change than those above; 2 changes to the schemas of CRDs.");
    assert!(full.contains("properties.shape") && !text.contains("properties.shape") && !full.contains("Folded"));
    let selected = show("--kind deployment --name we");
    assert!(selected.contains("Showing 1 of 10 changes") && !selected.contains("Role/"), "{selected}");
}

#[test]
fn the_commit_that_is_named_is_the_one_that_made_the_change() {
    let w = World::without_daemon();
    let url = format!("{}/repo", HttpGit::start(w.directory.path(), false, &[]).base);
    w.start(&[]);
    w.create(git_repository("repo", &url, json!({})));
    w.repo.write("app/b.yaml", config_map("b", "1")).write("app/c.yaml", config_map("c", "1"));
    w.add_gated_app();

    let first = w.repo.write("app/a.yaml", config_map("a", "2")).commit_as("Ann");
    w.repo.write("app/b.yaml", config_map("b", "2")).commit_as("Bob");
    w.repo.write("app/README.md", "Fixed.").commit_as("Eve");
    // So that the history comes from a new, shallow clone.
    w.restart_on_empty_disk();
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    let plan = w.moorline("diff ks/app").ok();
    assert_has(&plan, &format!("{} By-Ann (Ann) {url}/commit/{first}", &first[..8]));
    assert!(plan.contains("By-Bob") && !plan.contains("Eve") && !plan.contains("earlier"), "{plan}");

    w.repo.write("app/broken.yaml", "apiVersion: v1\nkind: [");
    w.attempted("ks/app", &w.push(), "BuildFailed");
    assert_has(w.moorline("diff ks/app").ok(), "does not build. This plan was made at main@sha1:");
    w.repo.remove("app/broken.yaml");
    let revision = w.push();
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    for (object, author) in [("a", "Ann"), ("b", "Bob"), ("c", "test")] {
        let trace: Value = serde_json::from_str(&w.moorline(&format!("trace cm/{object} -o json")).ok()).unwrap();
        assert_eq!(Vec::from_iter(trace["commits"].as_array().unwrap().iter().map(|one| &one["author"])), [author]);
    }
    let history = w.moorline("history ks/app").ok();
    assert!(history.contains("(Bob)") && !history.contains("Eve"), "{history}");

    w.kubectl(r#"patch cm/a --field-manager=hotfix-script -p {"data":{"value":"3"}}"#).ok();
    w.wait("ks/app", "AwaitingApproval");
    let drift = w.moorline("diff ks/app").ok();
    assert!(drift.contains("[drift] [changed by hotfix-script at 20") && !drift.contains("Commits"), "{drift}");
}

#[test]
fn a_refused_field_is_named_with_its_own_line() {
    let w = World::new();
    w.repo.write("app/README.md", "");
    w.synced("app", json!({}));
    for (port, cause) in [("prot: 80", "prot"), ("port: 99999", "must be between"), ("port: many", "port")] {
        let service = format!(
            "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  ports:\n    - name: http\n      targetPort: 80\n      {port}"
        );
        w.repo.write("app/web.yaml", service);
        let failed = w.attempted("ks/app", &w.push(), "PlanFailed");
        assert_has(failed.message(), "(app/web.yaml:9): ");
        assert_has(failed.message(), cause);
        assert!(!failed.message().contains("typed patch") && !failed.message().contains("cannot be handled"));
    }
}
