//! Ready does not stand over a result that is wrong.

use std::fs;

use crate::support::{manifests::*, modules::*, *};

#[test]
fn an_image_is_read_and_a_file_in_lfs_fails_the_build_by_name() {
    let w = World::new();
    w.chart("1.0.0").template("logo", config_map("logo", "{{ .Files.Get `logo.png` | trim }}"));
    w.repo.write("chart/logo.png", "pixels").write("m/logo.png", "pixels");
    w.released(json!({}));
    w.settled("m", &datum("logo", r#"file("logo.png")"#), json!({}));
    assert_eq!(w.value("logo"), "pixels");

    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 6\n", "0".repeat(64));
    w.repo.write("chart/logo.png", &pointer).write("m/logo.png", &pointer);
    let revision = w.push();
    for what in ["hr/app", "tf/m"] {
        assert_has(w.attempted(what, &revision, "BuildFailed").message(), "logo.png: it is in Git LFS");
    }
    assert_eq!(w.value("logo"), "pixels");
}

#[test]
fn without_its_optional_secret_a_variable_gets_its_default_or_is_an_error() {
    let w = World::new();
    w.create(secret("extra", json!({"password": "correct-horse"})));
    w.repo.write("app/a.yaml", config_map("a", "${password}"));
    w.synced("app", json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "extra", "optional": true}]}}));
    w.delete("secret/extra");
    assert_has(w.wait("ks/app", "BuildFailed").message(), "password");
    assert_eq!(w.value("a"), "correct-horse");
    w.repo.write("app/a.yaml", config_map("a", "${password:=none}"));
    w.applied("ks/app", &w.push());
    assert_eq!(w.value("a"), "none");
}

#[test]
fn a_flag_that_is_gone_is_gone() {
    let w = World::without_daemon();
    w.repo.write("a.yaml", placed(config_map("a", "main"), &w.ns)).commit();
    w.repo.git("checkout --quiet -b experiment");
    w.repo.write("a.yaml", placed(config_map("a", "experiment"), &w.ns)).commit();
    w.repo.git("checkout --quiet main");
    let root = format!("ks/{HOME}/root");
    w.start(&["--repo", w.repo.url(), "--observe", "--branch", "experiment"]);
    w.wait(&root, "DriftDetected");
    w.start(&["--repo", w.repo.url()]);
    w.wait(&root, "Succeeded");
    assert!(w.value("a") == "main" && !w.log().contains("applied experiment"));
}

#[test]
fn a_delete_that_waits_for_a_broken_file_says_so_and_follows_later() {
    let w = World::new();
    w.repo.write("a/x.yaml", config_map("x", "1")).write("b/b.yaml", config_map("b", "1"));
    w.synced("a", json!({}));
    w.synced("b", json!({}));
    w.repo.write("b/b.yaml", "kind: ConfigMap\n# unlike x\n{");
    w.attempted("ks/b", &w.push(), "BuildFailed");
    w.delete("ks/a");
    assert_has(w.wait("ks/a", "DeletionBlocked").message(), "/b, which cannot render");
    w.repo.write("b/b.yaml", config_map("b", "1"));
    w.push();
    ["cm/x", "ks/a"].iter().for_each(|what| w.wait_gone(what));
}

#[test]
fn a_remote_state_s_output_is_planned_inside_a_string_that_always_differs() {
    let w = World::new();
    let publish = |value: &str| {
        let state =
            json!({"version": 4, "serial": 1, "lineage": "l", "outputs": {"id": {"value": value, "type": "string"}}});
        fs::write(w.outside("other.tfstate"), state.to_string()).unwrap();
    };
    publish("first");
    let remote = format!(
        "data \"terraform_remote_state\" \"other\" {{\n  backend = \"local\"\n  config = {{ path = \"{}\" }}\n}}\n",
        w.outside("other.tfstate")
    );
    let file = w.local_file("f", r#""${data.terraform_remote_state.other.outputs.id} at ${timestamp()}""#);
    w.settled("m", &(remote + &file), json!({}));
    w.reconcile("tf/m");
    assert_eq!(w.runs("apply"), 1);
    publish("second");
    w.reconcile("tf/m");
    assert_has(w.read_outside("f"), "second at");
}

#[test]
fn a_module_gets_the_spec_s_variables_the_files_that_its_data_names_and_the_same_providers_on_a_new_disk() {
    let w = World::new();
    w.repo.write("m/terraform.auto.tfvars", "name = \"file\"").write("policies/read.json", "{}");
    w.repo.write("m/settings.yaml", "policies: ../policies");
    let found = r#"join(",", fileset(yamldecode(file("settings.yaml")).policies, "*"))"#;
    let source = format!("variable \"name\" {{}}\n{}", w.local_file("f", &format!("\"${{var.name}} ${{{found}}}\"")));
    let uid = w.settled("m", &source, json!({"vars": [{"name": "name", "value": "spec"}]})).uid();
    assert_eq!(w.read_outside("f"), "spec read.json");

    w.restart_on_empty_disk();
    w.reconcile("tf/m");
    assert_has(w.record("record", &uid)["chosenVersions"].as_str().unwrap(), "hashicorp/local");
}

#[test]
fn a_release_s_revision_counts_its_upgrades() {
    let w = World::new();
    w.chart("1.0.0").template("revision", config_map("revision", "{{ .Release.Revision }}"));
    w.repo.write("chart/charts/sub/Chart.yaml", json!({"apiVersion": "v2", "name": "sub", "version": "1.0.0"}));
    w.repo.write("chart/charts/sub/templates/revision.yaml", config_map("sub", "{{ $.Release.Revision }}"));
    w.released(json!({}));
    assert_eq!([w.value("revision"), w.value("sub")], ["1"; 2]);
    for revision in ["2", "3"] {
        w.set_value(revision);
        w.wait("hr/app", "Succeeded");
        assert_eq!([w.value("revision"), w.value("sub")], [revision; 2]);
    }
}

#[test]
fn rollback_on_failure_checks_health_without_being_told_to() {
    let w = World::new();
    w.repo.write("app/web.yaml", deployment("web", "app:1")).write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({"rollback": {"onFailure": true}}));
    w.repo.write("app/job.yaml", simulated(job("migrate", "app"), "failed")).write("app/a.yaml", config_map("a", "2"));
    w.attempted("ks/app", &w.push(), "RolledBack");
    assert_eq!(w.value("a"), "1");
}
