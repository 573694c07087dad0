//! Charts with flaws that Helm puts up with, and passwords that a chart mangles.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::{charts::hook, manifests::*, *};

#[test]
fn what_helms_client_side_apply_takes_is_applied_with_a_warning() {
    let w = World::new();
    let group = format!("{}.example", w.ns);
    let write = |version: &str, env: Value| {
        let containers = json!([{"name": "app", "image": "i:1", "env": env}]);
        w.chart(version).template(
            "web",
            with(deployment("web", ""), json!({"spec": {"template": {"spec": {"containers": containers}}}})),
        );
        let mut widget = object(&format!("{group}/v1"), "Widget", "w", json!({"spec": {"a": version}}));
        widget["spec"]["b"] = Value::Null;
        w.template("widget", widget)
            .template("twice", format!("{}\n---\n{}", config_map("twice", "first"), config_map("twice", version)));
    };
    w.repo.write("crd/crd.yaml", widget_crd(&group, &["v1"], &["a", "b"]));
    w.synced("crd", json!({"wait": true}));
    let env = |values: &[&str]| Value::from_iter(values.iter().map(|value| json!({"name": "PATH", "value": value})));
    for (version, values) in [("1.0.0", &["/a", "$(PATH):/b"][..]), ("2.0.0", &["/c", "/d"]), ("3.0.0", &["/e"])] {
        write(version, env(values));
        let revision = if w.exists("hr/app") { w.push() } else { w.release(json!({"approvePlan": "manual"})) };
        w.attempted("hr/app", &revision, "AwaitingApproval");
        let plan = w.moorline("diff hr/app").ok();
        assert_has(&plan, "warning: it is rendered twice");
        assert_eq!(
            plan.contains("hides previous definition") || plan.contains("duplicate entries"),
            values.len() > 1,
            "{plan}"
        );
        w.approve("hr/app");
        w.applied("hr/app", &revision);
        assert_eq!(w.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["env"], env(values));
        assert_eq!(w.get(&format!("/apis/{group}/v1/namespaces/{}/widgets/w", w.ns))["spec"], json!({"a": version}));
        assert_eq!((w.reconcile("hr/app").reason(), &*w.value("twice")), ("Succeeded", version));
    }
}

#[test]
fn a_chart_sees_its_own_crds_which_are_never_deleted_and_a_hook_may_have_no_name() {
    let w = World::new();
    let group = format!("{}.example", w.ns);
    let crd = widget_crd(&group, &["v1"], &[]);
    w.chart("1.0.0").repo.write("chart/crds/crd.yaml", format!("---\n# Source: other/templates/crd.yaml\n{crd}"));
    w.template("check", format!(r#"{{{{ if not (.Capabilities.APIVersions.Has "{group}/v1/Widget") }}}}{{{{ fail "no CRD" }}}}{{{{ end }}}}"#));
    let unnamed = with(job("", "i"), json!({"metadata": {"name": null, "generateName": "migrate-"}}));
    w.template("hook", hook(unnamed, "pre-install,pre-upgrade", 0, ""));
    w.released(json!({"pruneGuard": false}));
    w.set_value("2");
    w.wait_value("app", "2");
    assert_eq!(w.api.list(&w.path("jobs")).len(), 2);
    w.delete("hr/app");
    w.wait_gone("hr/app");
    let live = w.get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group}"));
    assert!(live.is_object() && live["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn no_generated_password_is_told_whatever_the_chart_makes_of_it() {
    let w = World::new();
    let config = |body: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: uses\ndata:\n  plain: shown\n  {body}\n")
    };
    let uses = [
        config("a: {{ .Values.password }}"),
        config("a: {{ tpl .Values.password . | quote }}"),
        config(
            "a: {{ .Values.password | trunc 12 | b32enc | quote }}\n  b: {{ .Values.password | substr 2 14 | quote }}",
        ),
        config("a: '{{ .Values.password }}'"),
        config("a: {{ fail (.Values.password | title | toJson) }}"),
        config("a: b").replace(
            "name: uses",
            "name: n{{ regexReplaceAll \"[^a-z0-9]\" (lower .Values.password) \"\" | trunc 14 }}",
        ),
    ];
    let shapes = ["*AB", "A'B", "A{{ B }}", "A #B", "A: B", "{A, B}", "A\\\"B", "A\nB"];
    let mut random = StdRng::seed_from_u64(1);
    w.create(secret("values", json!({"password": "to-begin-with"})));
    w.chart("1.0.0");
    let from = json!([{"kind": "Secret", "name": "values", "valuesKey": "password", "targetPath": "password"}]);
    w.release(json!({"approvePlan": "manual", "valuesFrom": from}));
    let mut reasons = Vec::new();
    for (round, shape) in shapes.iter().cycle().take(shapes.len() * 2 + 2).enumerate() {
        let [a, b] =
            [(); 2].map(|()| String::from_iter((0..9).map(|_| char::from(b"ghjkmqvwxz"[random.random_range(0..10)]))));
        w.template("uses", &uses[if round < shapes.len() { 0 } else { round % (uses.len() - 1) + 1 }]);
        let longest = if round == 1 { 5 } else { 99 };
        w.repo.write(
            "chart/values.schema.json",
            json!({"properties": {"password": {"pattern": format!("(?s)^.{{0,{longest}}}$")}}}),
        );
        w.push();
        w.patch("secret/values", json!({"stringData": {"password": shape.replace('A', &a).replace('B', &b)}}));
        reasons.push(w.reconcile("hr/app").reason().to_owned());
        let told = w.all_that_is_told("hr/app").to_lowercase();
        let mut parts = [a, b].into_iter().flat_map(|word| (0..4).map(move |start| word[start..start + 6].to_owned()));
        assert_eq!(parts.find(|part| told.contains(part)), None, "{shape} in round {round}: {told}");
        assert!(reasons[round] != "AwaitingApproval" || told.contains(r#"data.plain: "shown""#), "{told}");
    }
    assert!(
        ["AwaitingApproval", "BuildFailed"].iter().all(|reason| reasons.iter().any(|one| one == reason)),
        "{reasons:?}"
    );
}
