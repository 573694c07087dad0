//! Rendering, and what a release shares with a Kustomization.

use sha2::{Digest, Sha256};

use super::*;

#[test]
fn a_random_password_is_neither_drift_nor_rotated_and_a_waiting_plan_keeps_its_id() {
    let w = World::new();
    w.chart("1.0.0").template("login", RANDOM).release(json!({"approvePlan": "manual"}));
    let plan = w.wait("hr/app", "AwaitingApproval").pending();
    w.restart_on_empty_disk();
    assert_eq!(w.reconcile("hr/app").pending(), plan);
    w.approve("hr/app");
    assert_eq!(w.wait("hr/app", "Succeeded")["status"]["chart"], json!({"name": "app", "version": "1.0.0"}));
    let password = w.key("login", "password");

    w.restart_on_empty_disk();
    w.repo.write("README.md", "unrelated");
    w.applied("hr/app", &w.push());
    w.set_value("proposed");
    w.wait("hr/app", "AwaitingApproval");
    w.patch("hr/app", json!({"spec": {"values": null}}));
    w.wait("hr/app", "Succeeded");
    w.patch("hr/app", json!({"spec": {"approvePlan": "auto", "commonMetadata": {"labels": {"team": "shop"}}}}));
    w.wait("hr/app", "Succeeded");
    w.delete("secret/login");
    eventually(|| w.exists("secret/login"));
    assert_eq!((w.reconcile("hr/app").reason(), w.key("login", "password")), ("Succeeded", password));
}

#[test]
fn values_come_in_order_wake_it_and_stay_masked() {
    let w = World::new();
    w.chart("1.0.0").repo.write("chart/values.yaml", "a: default\nb: default").write("production.yaml", "b: file");
    w.template(
        "main",
        config_map("app", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.db.password }}"),
    );
    w.template(
        "strict",
        "{{ if eq .Values.db.password `wrong-password` }}{{ fail (print `bad: ` .Values.db.password) }}{{ end }}",
    );
    w.create(object("v1", "ConfigMap", "values", json!({"data": {"values.yaml": "c: map\nd: map"}})));
    let from = json!([
        {"kind": "ConfigMap", "name": "values"},
        {"kind": "ConfigMap", "name": "absent", "optional": true},
        {"kind": "Secret", "name": "db", "valuesKey": "password", "targetPath": "db.password"},
    ]);
    let files = json!({"spec": {"valuesFiles": ["chart/values.yaml", "production.yaml"]}});
    w.release(json!({"approvePlan": "manual", "chart": files, "values": {"d": "inline"}, "valuesFrom": from}));
    w.wait("hr/app", "InputNotFound");
    w.create(secret("db", json!({"password": "wrong-password"})));
    assert_has(w.wait("hr/app", "BuildFailed").message(), "app/templates/strict.yaml:1:");
    w.patch("secret/db", json!({"stringData": {"password": "correct-horse"}}));
    w.wait("hr/app", "AwaitingApproval");
    let told = w.all_that_is_told("hr/app");
    assert!(
        told.contains("default file map inline ***")
            && !told.contains("correct-horse")
            && !told.contains("wrong-password"),
        "{told}"
    );
    w.approve("hr/app");
    w.wait_value("app", "default file map inline correct-horse");
}

#[test]
fn a_chart_sees_the_cluster_but_not_the_daemons_records_and_what_it_reads_is_masked() {
    let w = World::new();
    w.create(secret("theirs", json!({"password": "correct-horse"})));
    let seen = "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `moorline.dev/v1/Kustomization` }} \
                {{ .Release.IsInstall }} {{ (lookup `v1` `Secret` .Release.Namespace `theirs`).data.password | b64dec }} \
                {{ len (lookup `v1` `Secret` `moorline-system` ``).items }} {{ empty (lookup `v1` `ConfigMap` `default` `absent`) }}";
    w.chart("1.0.0").template("main", config_map("app", seen)).release(json!({"approvePlan": "manual"}));
    w.wait("hr/app", "AwaitingApproval");
    assert!(!w.all_that_is_told("hr/app").contains("correct-horse"));
    w.approve("hr/app");
    w.wait_value("app", "34 true true correct-horse 0 true");
    w.template("key", "{{ lookup `v1` `Secret` `moorline-system` `moorline-digest-key` | toJson | fail }}");
    assert_has(w.attempted("hr/app", &w.push(), "BuildFailed").message(), "may not read moorline's own records");
}

#[test]
fn definitions_and_a_namespace_are_made_first_shared_and_never_deleted() {
    let w = World::new();
    let (group, target) = (format!("{}.test", w.ns), format!("{}-made", w.ns));
    let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group}");
    w.chart("1.0.0").repo.write("chart/crds/widget.yaml", widget_crd(&group, &["v1"], &["a"]));
    w.template("widget", object(&format!("{group}/v1"), "Widget", "{{ .Release.Name }}", json!({"spec": {"a": "1"}})));
    w.template("hook", hook(job("{{ .Release.Name }}", "app"), "pre-install", 0, ""));
    w.template("kept", annotated(config_map("{{ .Release.Name }}-kept", "1"), "helm.sh/resource-policy", "keep"));
    let (revision, spec) = (w.push(), json!({"targetNamespace": target, "install": {"createNamespace": true}}));
    ["one", "two"]
        .iter()
        .for_each(|name| drop(w.create(release(name, with(spec.clone(), json!({"releaseName": name}))))));
    ["hr/one", "hr/two"].iter().for_each(|name| drop(w.applied(name, &revision)));
    let widget = |name: &str| format!("/apis/{group}/v1/namespaces/{target}/widgets/{name}");
    assert!(w.exists(&widget("one")) && w.exists(&widget("two")));

    let has_new_field = || w.get(&crd).to_string().contains("later");
    w.repo.write("chart/crds/widget.yaml", widget_crd(&group, &["v1"], &["a", "later"]));
    w.applied("hr/one", &w.push());
    assert!(!has_new_field());
    w.patch("hr/one", json!({"spec": {"upgrade": {"crds": "CreateReplace"}}}));
    eventually(has_new_field);
    for name in ["one", "two"] {
        w.delete(&format!("hr/{name}"));
        w.wait_gone(&format!("hr/{name}"));
        assert!(
            !w.exists(&widget(name))
                && !w.exists(&format!("cm/{target}/{name}"))
                && w.exists(&format!("cm/{target}/{name}-kept"))
        );
    }
    assert!(w.exists(&crd) && w.get(&format!("ns/{target}"))["status"]["phase"] == "Active");
}

#[test]
fn post_renderers_run_in_order_and_a_preview_shows_the_next_release() {
    let w = World::new();
    let web = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  labels: {a: first, a: twice}\nspec: ";
    w.chart("1.0.0").template("web", format!("{web}{}", deployment("web", "app:1")["spec"]));
    w.template("test", hook(job("test", "app"), "test", 0, ""))
        .template("hook", hook(job("migrate", "app:1"), "pre-upgrade", 0, ""));
    let patch = |value: &str| json!([{"patch": config_map("app", value).to_string()}]);
    let renderers = json!([{"kustomize": {"patches": patch("first")}}, {"kustomize": {"patches": patch("second"), "images": [{"name": "app", "newTag": "2"}]}}]);
    w.released(json!({"postRenderers": renderers}));
    let web = w.get("deploy/web");
    assert_eq!(
        json!([web["metadata"]["labels"]["a"], web["spec"]["template"]["spec"]["containers"][0]["image"]]),
        json!(["twice", "app:2"])
    );
    assert_eq!(
        (w.value("app"), w.exists("jobs/test"), &web["status"]["readyReplicas"]),
        ("second".into(), false, &json!(1))
    );

    let preview = || w.moorline(&format!("preview hr/app --from {}", w.repo.url()));
    preview().ok();
    w.repo.remove("chart/templates/web.yaml");
    let shown = preview().stdout;
    assert!(
        ["! run Job/", "pre-upgrade hook", "app:2", "- delete Deployment/"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
    w.applied("hr/app", &w.push());
    assert!(!w.exists("deploy/web"));
}

#[test]
fn it_is_rendered_for_the_cluster_as_its_dependencies_leave_it() {
    let w = World::new();
    let group = format!("{}.test", w.ns);
    w.chart("1.0.0")
        .template("main", config_map("app", &format!("{{{{ .Capabilities.APIVersions.Has `{group}/v1` }}}}")));
    w.repo.write("kinds/widget.yaml", widget_crd(&group, &["v1"], &[]));
    w.release(json!({"dependsOn": [{"kind": "Kustomization", "name": "kinds"}]}));
    w.wait("hr/app", "DependencyNotReady");
    w.create(kustomization("kinds", json!({})));
    w.wait("hr/app", "Succeeded");
    assert_eq!(w.value("app"), "true");
}

#[test]
fn a_paused_workload_is_in_sync_and_a_chart_version_can_be_what_counts() {
    let w = World::new();
    w.chart("1.0.0").template("web", workloads::web("app:1", 2));
    w.released(json!({"chart": {"spec": {"reconcileStrategy": "ChartVersion"}}}));
    w.create(workloads::managed("web", json!({"desiredState": "Paused"})));
    w.phase("Paused");
    w.template("web", workloads::web("app:2", 2));
    w.applied("hr/app", &w.push());
    let image = || w.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!(image(), "app:1");
    w.applied("hr/app", &w.chart("1.0.1").push());
    assert_eq!((image(), w.replicas()), (json!("app:2"), json!(0)));
}

#[test]
fn a_broken_chart_is_named_and_changes_nothing() {
    let w = World::new();
    w.chart("1.0.0").released(json!({}));
    for (template, cause) in [
        ("{{ if }}", "parse error at (app/templates/bad.yaml:1)"),
        ("a: [", "app/templates/bad.yaml"),
        ("apiVersion: v1\nknid: ConfigMap\nmetadata: {name: a}", "app/templates/bad.yaml: kind is missing"),
        ("{{ repeat 3000000000 `x` | len }}", "2 GiB of memory"),
    ] {
        w.template("bad", template);
        let failed = w.attempted("hr/app", &w.push(), "BuildFailed");
        assert_has(failed.message(), cause);
        assert!(failed.is_stalled() && w.value("app") == "1.0.0");
    }
    w.repo.remove("chart/templates/bad.yaml").link("chart/files/host", "/etc/hostname");
    assert_has(w.attempted("hr/app", &w.push(), "BuildFailed").message(), "chart/files/host: the link does not lead");
    let refused = |spec| w.api.send("POST", &w.path("hr"), &release("other", spec)).unwrap_err().1;
    assert_has(refused(json!({"chart": null})), "exactly one of chart and chartRef");
    assert_has(refused(json!({"upgrade": {"preserveValues": true}})), "spec.upgrade.preserveValues");
}

#[test]
fn a_secret_is_masked_after_the_usual_template_functions() {
    let w = World::new();
    let values = json!({"key": "BEGIN\nfirst-hidden-line\nsecond-hidden-line", "url": "p@ss/hidden&", "quote": "it's: hidden", "pin": 48_151_623});
    w.create(secret("values", json!({"values.yaml": values.to_string()})));
    let data = "data:\n  all: |{{ toYaml .Values | nindent 4 }}\n  url: db://{{ urlquery .Values.url }}\n  pin: is {{ .Values.pin }}";
    w.chart("1.0.0").template("main", format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: app}}\n{data}"));
    w.release(json!({"approvePlan": "manual", "valuesFrom": [{"kind": "Secret", "name": "values"}]}));
    w.wait("hr/app", "AwaitingApproval");
    let told = w.all_that_is_told("hr/app");
    assert!(told.contains("db://***") && !told.contains("hidden") && !told.contains("8151623"), "{told}");
}

#[test]
fn the_checksum_of_a_secret_is_masked_since_it_would_let_a_reader_guess_the_secret() {
    let w = World::new();
    let annotations = r#"annotations: {checksum/login: {{ sha256sum "swordfish" | quote }} }"#;
    w.chart("1.0.0")
        .template("login", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: swordfish}")
        .template("main", format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n  {annotations}"));
    w.release(json!({"approvePlan": "manual"}));
    w.wait("hr/app", "AwaitingApproval");
    let (told, checksum) = (w.all_that_is_told("hr/app"), hex::encode(Sha256::digest("swordfish")));
    assert!(told.contains("checksum/login") && !told.contains(&checksum), "{told}");
}
