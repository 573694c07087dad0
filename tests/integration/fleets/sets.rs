//! A ResourceSet's inputs and objects.

use super::*;

fn maps(spec: Value) -> Value {
    resource_set("all", with(json!({"resources": [config_map(NAME, "${{ inputs.value }}")]}), spec))
}

#[test]
fn one_input_that_fails_keeps_its_objects_and_stops_no_other() {
    let w = World::without_daemon();
    w.start(&[]);
    let inputs = |values: &[(&str, Value)]| {
        let input = |(name, value): &(&str, Value)| with(json!({"name": name}), json!({"value": value}));
        json!({"inputs": Value::from_iter(values.iter().map(input))})
    };
    w.create(maps(inputs(&[("a", "1".into()), ("b", "1".into()), ("c", "1".into()), ("d", "1".into())])));
    w.wait("rset/all", "Succeeded");
    let requests = w.requests_during(|| {
        w.patch(
            "rset/all",
            json!({"spec": inputs(&[("a", "2".into()), ("b", "1".into()), ("c", "1".into()), ("d", "1".into())])}),
        );
        w.wait("rset/all", "Succeeded");
    });
    let of_maps = Vec::from_iter(requests.iter().filter(|request| request.uri.contains("/configmaps/")));
    assert!(
        !of_maps.is_empty() && of_maps.iter().all(|request| request.uri.contains("/configmaps/a")),
        "{requests:#?}"
    );

    // The expression fails for b, and the server refuses c's number.
    w.patch("rset/all", json!({"spec": inputs(&[("a", "3".into()), ("b", Value::Null), ("c", 3.into())])}));
    let set = says(&w, "rset/all", "input c: ConfigMap/");
    assert_has(set.message(), "input b: spec.resources[0].data.value: No such key: value");
    w.start(&[]);
    w.patch("cm/b", json!({"data": {"value": "by hand"}}));
    w.wait_value("b", "1");
    assert_eq!(["a", "b", "c", "d"].map(|name| w.value(name)), ["3", "1", "1", ""]);

    // For all that is known, e is c under a new name.
    w.patch("rset/all", json!({"spec": inputs(&[("a", "4".into()), ("b", "1".into()), ("e", Value::Null)])}));
    w.wait_value("a", "4");
    w.reconcile("rset/all");
    assert!(w.exists("cm/c"));
    w.patch("rset/all", json!({"spec": inputs(&[("a", "5".into()), ("b", "1".into()), ("e", 5.into())])}));
    w.wait_value("a", "5");
    w.reconcile("rset/all");
    assert!(w.exists("cm/c"));

    w.patch("rset/all", json!({"spec": {"inputs": null}}));
    assert_has(w.wait("rset/all", "AwaitingApproval").message(), "prunes all or most objects");
    w.approve("rset/all");
    w.wait_gone("cm/a");
}

#[test]
fn a_list_that_fails_is_never_a_shorter_one_and_the_last_good_outlasts_a_restart() {
    let w = World::without_daemon();
    w.start(&[]);
    let cluster = |name: &str, tier: &str| {
        with(
            secret(name, json!({"value": "test-only-kubeconfig"})),
            json!({"metadata": {"labels": {"fleet": "shop", "tier": tier}}}),
        )
    };
    ["eu", "us"].into_iter().for_each(|name| _ = w.create(cluster(name, "gold")));
    w.create(secret("unrelated", json!({})));
    w.kubectl("create role lister --verb=list --resource=secrets").ok();
    w.kubectl("create role writer --verb=* --resource=configmaps").ok();
    for role in ["lister", "writer"] {
        w.kubectl(&format!("create rolebinding {role} --role={role} --serviceaccount={}:fleet", w.ns)).ok();
    }
    let template = |value: &str| json!({"resources": [config_map(NAME, value)]});
    let from = json!({"inputsFrom": [{"kubeConfigs": {"matchLabels": {"fleet": "shop"}}}], "serviceAccountName": "fleet", "retryInterval": "500ms"});
    w.create(resource_set("all", with(from, template("${{ inputs.labels.tier }}"))));
    w.wait_value("us", "gold");
    w.patch("rset/all", json!({"spec": {"retryInterval": "1h"}}));
    w.create(cluster("ap", "silver"));
    w.wait_value("ap", "silver");
    w.delete("secret/us");
    w.wait_gone("cm/us");

    w.kubectl("delete role lister").ok();
    until(|| w.reconcile("rset/all"), |set| set.reason() == "InputsFailed");
    w.start(&[]);
    w.patch("rset/all", json!({"spec": template("new")}));
    ["eu", "ap"].into_iter().for_each(|name| w.wait_value(name, "new"));
    assert_has(w.wait("rset/all", "InputsFailed").message(), "the last good inputs stay");
    assert!(!w.exists("cm/unrelated") && !w.all_that_is_told("rset/all").contains("test-only-kubeconfig"));
}

#[test]
fn directories_and_files_are_multiplied_and_check_render_and_preview_see_through() {
    let w = World::new();
    let child = json!({
        "path": "${{ inputs.path }}",
        "postBuild": {"substitute": {"site": "${{ inputs.site.name }}", "size": "${{ string(inputs.site.size) }}"}},
    });
    let spec = json!({
        "inputsFrom": [{"directories": {"path": "apps/*", "exclude": ["apps/draft"]}}],
        "multiplyBy": {"as": "site", "inputsFrom": [{"files": {"path": "sites/*.yaml"}}]},
        "resources": [kustomization("${{ inputs.name }}-${{ inputs.site.name }}", child)],
    });
    w.repo.write("root/set.yaml", resource_set("all", with(of_repo(), spec)));
    w.repo.write("root/repo.yaml", git_repository("repo", w.repo.url(), json!({})));
    w.repo
        .write("sites/eu.yaml", "size: 1")
        .write("sites/us.yaml", "\u{feff}size: 2\r")
        .write("apps/draft/README.md", "");
    w.repo.write("apps/web/map.yaml", config_map("web-${site}", "size ${size}"));
    w.synced("root", json!({"wait": true, "postBuild": {"substitute": {"unused": "1"}}}));
    ["web-eu", "web-us"].into_iter().zip(["size 1", "size 2"]).for_each(|(name, value)| w.wait_value(name, value));
    assert_has(w.repo.moorline("render root").ok(), "name: web-us");
    let checked = w.repo.moorline("check .");
    assert!(!checked.stderr.contains("sites/") && checked.code == Some(0), "{checked:?}");
    let stray = json!({"inputs": [{"name": "a"}], "inputsFrom": [{"files": {"path": "site/*.yaml"}}], "resources": [config_map("stray", "${{ inputs.size }}")]});
    w.repo.write("root/stray.yaml", serde_saphyr::to_string(&resource_set("stray", with(of_repo(), stray))).unwrap());
    let line = std::fs::read_to_string(w.repo.0.join("root/stray.yaml"))
        .unwrap()
        .lines()
        .position(|it| it.contains("inputs.size"));
    let told = w.repo.moorline("check .").error();
    assert_has(&told, "site/*.yaml matches nothing");
    assert_has(&told, &format!("root/stray.yaml:{}: input a: spec.resources[0].data.value", line.unwrap() + 1));
    w.repo.remove("root/stray.yaml");

    w.repo.write("sites/us.yaml", "size: 3").write("apps/db/map.yaml", config_map("db-${site}", "new"));
    let preview = w.moorline(&format!("preview --from {}", w.repo.url())).stdout;
    for words in [r#""size 2" -> "size 3""#, &format!("create ConfigMap/{}/db-eu", w.ns)] {
        assert_has(&preview, words);
    }
    w.repo.write("sites/eu.yaml", "size: [").write("apps/db/broken.yaml", "kind: ConfigMap\nmetadata: {}");
    let problems = w.repo.moorline("check .").error();
    ["root/set.yaml:1: input apps/web × sites/eu.yaml: line", "apps/db/broken.yaml"]
        .into_iter()
        .for_each(|words| assert_has(&problems, words));

    w.repo.remove("apps/db/broken.yaml");
    w.push();
    w.wait_value("web-us", "size 3");
    w.wait_value("db-us", "new");
    w.wait("rset/all", "BuildFailed");
    assert!(w.exists("ks/web-eu") && !w.exists("ks/db-eu"));
}

#[test]
fn a_commit_to_the_template_and_to_the_files_reaches_a_child_together() {
    let w = World::new();
    let set = |mode: &str| {
        let child = kustomization(NAME, json!({"approvePlan": mode}));
        resource_set("all", json!({"inputs": [{"name": "app"}], "resources": [child], "approvePlan": "manual"}))
    };
    w.repo.write("root/set.yaml", set("auto")).write("app/a.yaml", config_map("a", "1"));
    w.synced("root", json!({}));
    w.approve("rset/all");
    w.wait_value("a", "1");
    w.repo.write("root/set.yaml", set("manual")).write("app/a.yaml", config_map("a", "2"));
    w.push();
    w.patch("ks/app", json!({"spec": {"retryInterval": "100ms"}}));
    says(&w, "ks/app", "its parent ResourceSet/");
    w.patch("ks/app", json!({"spec": {"retryInterval": "1h"}}));
    until(|| w.moorline("diff rset/all").ok(), |plan| plan.contains("manual") && !plan.contains("retryInterval"));
    w.approve("rset/all");
    w.wait("ks/app", "AwaitingApproval");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn an_object_that_may_have_moved_into_an_input_that_fails_stays() {
    let w = World::without_daemon();
    w.start(&[]);
    let inputs = |a: &str, b: Value| json!({"inputs": [{"name": "a", "map": a}, {"name": "b", "map": b}, {"name": "c", "map": "c"}]});
    w.create(resource_set(
        "all",
        with(inputs("moving", "b".into()), json!({"resources": [config_map("${{ inputs.map }}", "1")]})),
    ));
    w.wait("rset/all", "Succeeded");
    let uid = w.get("cm/moving").uid();
    w.patch("rset/all", json!({"spec": inputs("a", Value::Null)}));
    w.wait_value("a", "1");
    w.wait("rset/all", "BuildFailed");
    w.patch("rset/all", json!({"spec": inputs("a", "moving".into())}));
    w.wait_gone("cm/b");
    assert_eq!(w.get("cm/moving").uid(), uid);
}
