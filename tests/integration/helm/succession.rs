//! What counts as the same release, and as installed.

use super::*;

/// Its password is new only at an install.
fn world() -> World {
    let w = World::new();
    let password = "{{ if .Release.IsInstall }}{{ randAlphaNum 20 | b64enc }}\
                    {{ else }}{{ (lookup `v1` `Secret` .Release.Namespace `login`).data.password }}{{ end }}";
    w.chart("1.0.0").template("login", object("v1", "Secret", "login", json!({"data": {"password": password}})));
    for event in ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete"] {
        w.template(event, hook(job(event, "app"), event, 0, ""));
    }
    w
}

fn hooks(w: &World, work: impl FnOnce()) -> Vec<String> {
    let made = writes(w, work).into_iter().filter_map(|write| Some(write.strip_prefix("patch ")?.to_owned()));
    made.filter(|name| name != "app").collect()
}

#[test]
fn renaming_the_resource_runs_no_hook_and_keeps_the_render() {
    let w = world();
    let commit = |name: &str| {
        w.repo.write("parent/release.yaml", release(name, json!({"releaseName": "app"})));
        w.push()
    };
    w.repo.write("parent/other.yaml", config_map("other", "1"));
    let revision = commit("old");
    w.create(kustomization("parent", json!({})));
    w.applied("hr/old", &revision);
    let before = (w.get("secret/login").uid(), w.key("login", "password"));
    let ran = hooks(&w, || {
        let revision = commit("new");
        w.wait_gone("hr/old");
        w.applied("hr/new", &revision);
    });
    assert_eq!((ran, (w.get("secret/login").uid(), w.key("login", "password"))), (vec![], before));
    let ran = hooks(&w, || {
        w.delete("ks/parent");
        w.wait_gone("hr/new");
    });
    assert_eq!(ran, ["pre-delete"]);
}

#[test]
fn an_unfinished_install_is_not_begun_anew_and_has_its_delete_hooks() {
    for is_corrected in [true, false] {
        let w = world();
        w.template("web", simulated(deployment("web", "app"), "{{ .Values.value | default `pending` }}"));
        w.release(json!({}));
        w.until("hr/app", |hr| hr.message().contains("waiting for Deployment/"));
        let password = w.key("login", "password");
        let ran = hooks(&w, || {
            if is_corrected {
                w.set_value("running");
                w.wait("hr/app", "Succeeded");
                assert_eq!(w.key("login", "password"), password);
            } else {
                w.delete("hr/app");
                w.wait_gone("hr/app");
            }
        });
        assert_eq!(ran, if is_corrected { vec!["pre-upgrade", "post-install"] } else { vec!["pre-delete"] });
    }
}

#[test]
fn another_name_is_an_install() {
    let w = world();
    w.released(json!({}));
    let ran = hooks(&w, || {
        w.patch("hr/app", json!({"spec": {"releaseName": "other"}}));
        w.wait("hr/app", "Succeeded");
    });
    assert_eq!((ran, w.exists("cm/app")), (vec!["pre-install".to_owned(), "post-install".to_owned()], false));
}

#[test]
fn the_teardown_waits_for_an_heir_that_cannot_render_and_an_unfinished_install_goes_on() {
    let w = world();
    w.template("web", simulated(deployment("web", "app"), "pending")).release(json!({}));
    let waits = |name: &str| w.until(name, |hr| hr.message().contains("waiting for Deployment/"));
    waits("hr/app");
    let before = (w.get("secret/login").uid(), w.key("login", "password"));
    let ran = hooks(&w, || {
        w.create(release("new", json!({"releaseName": "app", "valuesFrom": [{"kind": "ConfigMap", "name": "late"}]})));
        w.wait("hr/new", "InputNotFound");
        w.delete("hr/app");
        w.until("hr/app", |hr| hr.message().contains("names the same release"));
        w.create(object("v1", "ConfigMap", "late", json!({"data": {"values.yaml": "{}"}})));
        w.wait_gone("hr/app");
        waits("hr/new");
    });
    assert_eq!((ran, (w.get("secret/login").uid(), w.key("login", "password"))), (vec![], before));
}

#[test]
fn a_former_duplicate_does_not_run_the_delete_hooks_of_the_release_that_it_named() {
    let w = world();
    w.released(json!({}));
    let ran = hooks(&w, || {
        w.create(release("twin", json!({"releaseName": "app"})));
        w.wait("hr/twin", "OwnershipConflict");
        w.patch("hr/twin", json!({"spec": {"releaseName": "twin"}}));
        // The chart's Secret has one name in every release.
        w.wait("hr/twin", "OwnershipConflict");
        w.delete("hr/twin");
        w.wait_gone("hr/twin");
    });
    assert_eq!((ran, w.exists("cm/app")), (vec![], true));
}

#[test]
fn after_an_uninstall_an_earlier_render_is_installed_anew() {
    let w = world();
    w.template(
        "check",
        simulated(job("check-{{ .Values.value }}", "app"), "{{ ternary `failed` `succeeded` (eq .Values.value `3`) }}"),
    );
    let remediation = json!({"strategy": "uninstall", "remediateLastFailure": true});
    w.released(json!({"values": {"value": "1"}, "pruneGuard": false, "upgrade": {"remediation": remediation}}));
    let set = |value: &str, reason: &str| {
        w.set_value(value);
        w.wait("hr/app", reason);
    };
    set("2", "Succeeded");
    set("3", "RolledBack");
    assert_eq!(hooks(&w, || set("2", "Succeeded")), ["pre-install", "check-2", "post-install"]);
}
