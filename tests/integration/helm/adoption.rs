//! Releases that a real `helm install` made.

use super::*;

fn installed() -> World {
    let w = World::new();
    let web = with(
        deployment("web", "app:1"),
        json!({"spec": {"minReadySeconds": 0, "template": annotated(json!({}), "token", "{{ randAlphaNum 8 }}")}}),
    );
    w.chart("1.0.0")
        .template("login", RANDOM)
        .template("web", web)
        .template("extra", with(config_map("extra", "1"), json!({"data": {"old": "1"}})));
    w.template("first", hook(job("first", "app"), "post-install", 0, "hook-succeeded"))
        .template("again", hook(job("again", "app"), "pre-upgrade", 0, ""));
    w.helm("install app chart --set value=set").ok();
    w
}

#[test]
fn the_same_chart_and_values_are_taken_over_with_no_rollout_no_hook_and_no_new_password() {
    let w = installed();
    let state = || {
        json!([
            w.get("deploy/web").uid(),
            w.get("deploy/web")["spec"],
            w.get("secret/login").uid(),
            w.key("login", "password")
        ])
    };
    let before = state();
    let done = writes(&w, || drop(w.released(json!({"approvePlan": "safe", "values": {"value": "set"}}))));
    assert_eq!((state(), done), (before, vec!["patch app".to_owned()]));
    assert_has(w.event("ReleaseAdopted"), "as it is");

    // Helm's share in a field does not keep it.
    w.patch("hr/app", json!({"spec": {"approvePlan": "auto"}}));
    w.applied("hr/app", &w.template("extra", config_map("extra", "1")).push());
    assert_eq!((&w.get("cm/extra")["data"], w.exists("jobs/again")), (&json!({"value": "1"}), true));

    // Helm's record outlives the teardown, and must not pass for a release.
    w.delete("hr/app");
    w.wait_gone("hr/app");
    let done = writes(&w, || drop(w.released(json!({"values": {"value": "set"}}))));
    assert!(done.contains(&"patch first".to_owned()), "{done:?}");
}

#[test]
fn other_values_make_it_an_upgrade_in_place() {
    let w = installed();
    let uid = w.get("deploy/web").uid();
    w.repo.remove("chart/templates/extra.yaml");
    let done = writes(&w, || drop(w.released(json!({}))));
    assert_eq!((done, w.get("deploy/web").uid()), (vec!["patch again".to_owned(), "patch app".to_owned()], uid));
    assert_has(w.event("ReleaseAdopted"), &format!("ConfigMap/{}/extra, which will be left in place", w.ns));
    assert!(w.exists("cm/extra"));
}

#[test]
fn other_defaults_or_files_make_it_an_upgrade_too() {
    for (path, content, value) in [("chart/values.yaml", "value: new", "new old"), ("chart/text", "new", "old new")] {
        let w = World::new();
        w.chart("1.0.0").template("main", config_map("app", "{{ .Values.value }} {{ .Files.Get `text` | trim }}"));
        w.repo.write("chart/values.yaml", "value: old").write("chart/text", "old");
        w.repo.write("chart/charts/below/Chart.yaml", json!({"apiVersion": "v2", "name": "below", "version": "1.0.0"}));
        w.helm("install app chart").ok();
        w.repo.write(path, content);
        w.released(json!({}));
        assert_eq!(w.value("app"), value);
    }
}
