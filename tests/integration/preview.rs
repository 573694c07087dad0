//! `moorline preview`.

use std::fs;

use crate::support::{manifests::*, *};

fn preview(w: &World, more: &str) -> Ran {
    w.moorline(format!("preview ks/app --from {} {more}", w.repo.url()).trim())
}

fn changed(ran: Ran) -> String {
    assert_eq!(ran.code, Some(2), "{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

#[test]
fn it_shows_the_plan_that_the_commit_then_causes_and_writes_nothing() {
    let w = World::gated();
    w.repo.write("app/old.yaml", config_map("old", "1")).write("app/web.yaml", deployment("web", "web:1"));
    w.push();
    w.approve("ks/app");
    w.patch("gitrepo/repo", json!({"spec": {"ignore": "*.draft.yaml"}}));
    w.applied("ks/app", &w.push());
    assert_eq!(preview(&w, "").ok(), format!("Preview of Kustomization/{}/app: no changes\n", w.ns));

    w.repo.remove("app/old.yaml").write("app/web.yaml", deployment("web", "web:2"));
    w.repo
        .write("app/s.yaml", secret("s", json!({"password": "hunter2-hunter2"})))
        .write("app/a.yaml", config_map("a", "hunter2-hunter2"));
    w.repo.write(".gitignore", "*.local.yaml").write("app/x.local.yaml", "a: [").write("app/x.draft.yaml", "a: [");
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    let mut outputs = Vec::new();
    let requests = w.requests_during(|| {
        outputs.extend(["", "--color always", "-o markdown", "-o json"].map(|more| changed(preview(&w, more))))
    });
    assert!(
        requests.iter().any(|r| r.uri.contains("dryRun=All")) && !requests.iter().any(|r| r.writes()),
        "{requests:#?}"
    );
    assert!(outputs.iter().all(|output| !output.contains("hunter2")));
    assert_has(&outputs[0], "1 to delete, 2 to update, 1 to create");
    assert!(outputs[0].ends_with("Once committed, this would wait for approval.\n") && !outputs[0].contains('\u{1b}'));
    assert_has(&outputs[1], "\u{1b}[1;31m- delete ConfigMap/");
    assert_has(&outputs[2], "\n- delete ConfigMap/");
    assert_eq!(changed(w.moorline(&format!("preview ks/app --from {}/app", w.repo.url()))), outputs[0]);

    w.start(&[]);
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    let [previewed, planned] =
        [&outputs[3], &w.moorline("diff ks/app -o json").ok()].map(|text| text.parse::<Value>().unwrap());
    assert_eq!((&previewed["changes"], &previewed["needsApproval"]), (&planned["changes"], &json!(true)));
}

#[test]
fn an_object_that_moves_is_no_delete_and_bad_input_exits_1() {
    let w = World::gated();
    w.repo.write("other/b.yaml", config_map("b", "1"));
    w.synced("other", json!({}));
    w.repo.remove("app/a.yaml").write("app/README", "").write("other/a.yaml", config_map("a", "1"));
    preview(&w, "").ok();
    w.repo.write("app/b.yaml", config_map("b", "1"));
    assert_has(preview(&w, "").error(), "define it; remove it from one");
    w.repo.write("app/b.yaml", "a: 1\na: 2");
    assert_has(preview(&w, "").error(), "app/b.yaml:2");
    w.repo.write("app/b.yaml", with(deployment("web", "web:1"), json!({"spec": {"replicas": -1}})));
    assert_has(preview(&w, "").error(), "spec.replicas");
    w.repo.remove("app");
    assert_has(preview(&w, "").error(), "app");
    assert_has(w.moorline("preview ks/app --from /nonexistent").error(), "/nonexistent");
    assert_has(w.moorline("preview gitrepo/repo --from .").error(), "has no plans");
}

#[test]
fn the_example_account_can_preview_and_cannot_write() {
    let w = World::gated();
    w.repo.write("app/a.yaml", config_map("a", "2")).write("app/web.yaml", deployment("web", "web:1"));
    let args = format!("preview ks/app --from {}", w.repo.url());
    assert_has(w.account("viewer", "get").moorline(&args).error(), "forbidden");

    let access = include_str!("../../examples/preview/access.yaml");
    fs::write(w.file("access.yaml"), access.replace("shop", &w.ns).replace("UID", &w.get("ks/app").uid())).unwrap();
    let manage = |verb| run(w.command("kubectl").args([verb, "-f"]).arg(w.file("access.yaml"))).ok();
    manage("apply");
    let account = w.sign_in("preview");
    assert_has(changed(until(|| account.moorline(&args), |ran| ran.code != Some(1))), "1 to update, 1 to create");
    until(|| account.kubectl("annotate --overwrite cm/a probe=1").stderr, |said| said.contains("only make dry runs"));
    manage("delete");
}
