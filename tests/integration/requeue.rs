//! Which timer runs after which outcome, and that a changed input does not wait for it. Failed health, a rejection by
//! the API server, an ownership conflict, a waiting or rejected plan and invalid files are tested with their features.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{manifests::*, *};

fn occurrences(resource: &Value) -> u64 {
    resource["status"]["history"][0]["occurrences"].as_u64().unwrap_or(0)
}

fn with_app() -> World {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w
}

#[test]
fn immediate_when_the_finalizer_cannot_be_added() {
    let w = with_app();
    let lift = w.refuse("UPDATE", "kustomizations", "object.kind == 'Kustomization'");
    let revision = w.deploy("app", json!({}));
    let failed = w.until("ks/app", |ks| occurrences(ks) >= 3);
    assert_eq!((failed.reason(), failed.standing(), w.exists("cm/a")), ("UpdateFailed", ["Error", "Immediate"], false));
    lift();
    w.applied("ks/app", &revision);
}

#[test]
fn immediate_when_the_status_cannot_be_written() {
    let w = with_app();
    let lift = w.refuse("UPDATE", "kustomizations/status", "object.kind == 'Kustomization'");
    let revision = w.deploy("app", json!({}));
    eventually(|| w.log().matches("could not write its status").count() >= 6);
    assert!(!w.exists("cm/a"));
    lift();
    w.applied("ks/app", &revision);
}

#[test]
fn immediate_when_the_artifact_cannot_be_read() {
    let w = with_app();
    let revision = w.push();
    let source = w.patch("gitrepo/repo", json!({"spec": {"suspend": true}}));
    let digest = source["status"]["artifact"]["digest"].as_str().unwrap().trim_start_matches("sha256:");
    let artifact = w.file(&format!("data/cache/sources/{}/{digest}.artifact", source.uid()));
    fs::remove_file(&artifact).unwrap();
    fs::create_dir_all(artifact.join("in-the-way")).unwrap();
    w.create(kustomization("app", json!({})));
    let failed = w.until("ks/app", |ks| occurrences(ks) >= 3);
    assert_eq!((failed.reason(), failed.standing()), ("ArtifactFailed", ["Error", "Immediate"]));

    // A file that is merely damaged is fetched again without help.
    fs::remove_dir_all(&artifact).unwrap();
    fs::write(&artifact, "damaged").unwrap();
    w.patch("gitrepo/repo", json!({"spec": {"suspend": false}}));
    w.applied("ks/app", &revision);
}

#[test]
fn immediate_when_the_helper_cannot_be_started() {
    let w = World::without_daemon();
    let copy = w.file("moorline");
    // Copied by another process: a descriptor open for writing here would leak into other tests' children.
    run(command("cp").arg(MOORLINE).arg(&copy)).ok();
    w.start_as(w.command(&copy).args(["run", "--allow-local-repos"]));
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o644)).unwrap();
    w.create(git_repository("repo", w.repo.url(), json!({})));
    let failed = w.until("gitrepo/repo", |source| occurrences(source) >= 3);
    assert_eq!((failed.reason(), failed.standing()), ("HelperFailed", ["Error", "Immediate"]));
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).unwrap();
    w.wait("gitrepo/repo", "Succeeded");
}

#[test]
fn immediate_when_finalizing_fails() {
    let w = with_app();
    w.synced("app", json!({}));
    let lift = w.refuse("DELETE", "configmaps", "request.name == 'a'");
    w.delete("ks/app");
    assert_eq!(w.wait("ks/app", "PruneFailed").standing(), ["Deleting", "Immediate"]);
    lift();
    w.wait_gone("ks/app");
    assert!(!w.exists("cm/a"));
}

#[test]
fn retry_interval_without_a_source_and_then_without_an_artifact() {
    let w = with_app();
    let revision = w.deploy("app", json!({"sourceRef": {"name": "later"}}));
    assert_eq!(w.wait("ks/app", "SourceNotFound").standing(), ["Pending", "RetryInterval"]);
    w.create(git_repository("later", w.repo.url(), json!({"ref": {"branch": "none"}})));
    assert_eq!(w.wait("ks/app", "ArtifactNotReady").standing(), ["Pending", "RetryInterval"]);
    w.wait("gitrepo/later", "RefNotFound");
    assert_has(w.moorline("why ks/app").ok(), "push the branch or tag");
    w.patch("gitrepo/later", json!({"spec": {"ref": null}}));
    w.applied("ks/app", &revision);
}

#[test]
fn retry_interval_while_a_dependency_is_missing_and_while_a_dependent_remains() {
    let w = with_app();
    w.deploy("app", json!({"dependsOn": [{"name": "base"}]}));
    assert_eq!(w.wait("ks/app", "DependencyNotReady").standing(), ["Pending", "RetryInterval"]);
    w.repo.write("base/b.yaml", config_map("b", "1"));
    w.applied("ks/app", &w.deploy("base", json!({})));

    w.delete("ks/base");
    let blocked = w.wait("ks/base", "DeletionBlocked");
    assert_eq!((blocked.standing(), w.exists("cm/b")), (["Deleting", "RetryInterval"], true));
    w.patch("ks/app", json!({"spec": {"dependsOn": null}}));
    w.wait_gone("ks/base");
}

#[test]
fn retry_interval_after_a_transient_error_which_repeats_without_growing_the_history() {
    let w = with_app();
    let lift = w.refuse("CREATE", "configmaps", "object.metadata.name == 'a'");
    let revision = w.deploy("app", json!({"retryInterval": "100ms"}));
    let failed = w.until("ks/app", |ks| occurrences(ks) >= 5);
    assert_eq!((failed.reason(), failed.standing()), ("ApplyFailed", ["Error", "RetryInterval"]));
    assert_eq!(
        (failed["status"]["history"].as_array().unwrap().len(), &failed["status"]["state"]),
        (3, &json!("Failed"))
    );
    lift();
    assert_eq!(w.applied("ks/app", &revision)["status"]["history"][1]["lifecycle"], "Creating");
}

#[test]
fn interval_after_success_and_retry_interval_just_after_a_repair() {
    let w = with_app();
    assert_eq!(w.synced("app", json!({})).standing(), ["Active", "Interval"]);
    w.delete("cm/a");
    w.until("ks/app", |ks| ks.standing() == ["Active", "RetryInterval"]);
    w.patch("ks/app", json!({"spec": {"retryInterval": "500ms"}}));
    w.until("ks/app", |ks| ks.standing() == ["Active", "Interval"]);

    // The timer alone finds a commit.
    w.patch("gitrepo/repo", json!({"spec": {"interval": "200ms"}}));
    w.wait("gitrepo/repo", "Succeeded");
    w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    w.wait_value("a", "2");
}

#[test]
fn manual_while_access_to_the_source_is_denied() {
    let w = with_app();
    let tenant = format!("{}-tenant", w.ns);
    w.create(namespace(&tenant));
    let revision = w.push();
    w.create(placed(kustomization("app", json!({"sourceRef": {"namespace": w.ns}})), &tenant));
    let app = format!("ks/{tenant}/app");
    assert_eq!(w.wait(&app, "AccessDenied").standing(), ["Error", "Manual"]);
    w.patch("gitrepo/repo", json!({"spec": {"accessFrom": {"namespaceSelectors": [{"matchLabels": {"team": "a"}}]}}}));
    assert_eq!(w.reconcile(&app).reason(), "AccessDenied");
    w.patch(&format!("ns/{tenant}"), json!({"metadata": {"labels": {"team": "a"}}}));
    w.applied(&app, &revision);

    w.patch(&format!("ns/{tenant}"), json!({"metadata": {"labels": {"team": "b"}}}));
    w.wait(&app, "AccessDenied");
    w.start(&["--allow-cross-namespace-refs"]);
    w.applied(&app, &revision);
}

#[test]
fn manual_and_stalled_on_an_invalid_spec_or_a_cycle() {
    let w = with_app();
    w.synced("app", json!({}));
    let bad_rule = json!([{"apiVersion": "v1", "kind": "Pod", "current": "status."}]);
    for (field, value, reason, place) in [
        ("timeout", json!("0s"), "InvalidSpec", "spec.timeout"),
        ("ignore", json!([{"paths": ["spec"]}]), "InvalidSpec", "spec.ignore[0].paths"),
        ("healthCheckExprs", bad_rule, "InvalidSpec", "spec.healthCheckExprs[0].current"),
        ("dependsOn", json!([{"kind": "Pod", "name": "p"}]), "InvalidSpec", "spec.dependsOn[0].kind"),
        ("dependsOn", json!([{"name": "app"}]), "DependencyCycle", "/app -> Kustomization/"),
    ] {
        w.patch("ks/app", json!({"spec": {field: value}}));
        let stalled = w.wait("ks/app", reason);
        assert_has(stalled.message(), place);
        assert!(stalled.is_stalled() && stalled.standing() == ["Error", "Manual"]);
        w.patch("ks/app", json!({"spec": {field: null}}));
        w.wait("ks/app", "Succeeded");
    }
}

#[test]
fn manual_and_stalled_until_the_quota_changes() {
    let w = with_app();
    w.create(object("v1", "ResourceQuota", "q", json!({"spec": {"hard": {"secrets": "0"}}})));
    w.until("resourcequotas/q", |quota| quota["status"]["used"].is_object());
    w.repo.write("app/s.yaml", secret("s", json!({})));
    let revision = w.deploy("app", json!({}));
    let stalled = w.wait("ks/app", "QuotaExceeded");
    assert!(stalled.is_stalled() && stalled.standing() == ["Error", "Manual"]);
    w.patch("resourcequotas/q", json!({"spec": {"hard": {"secrets": "1"}}}));
    w.applied("ks/app", &revision);
}
