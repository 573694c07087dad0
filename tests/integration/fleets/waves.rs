//! `spec.rollout`.

use super::*;

const SITES: [&str; 4] = ["canary", "eu", "us", "ap"];

/// Each site's Kustomization applies `app` with its name as `site`, and `size` from the template.
fn fleet(rollout: Value, child: Value) -> Value {
    let child = with(json!({"path": "app", "postBuild": {"substitute": {"site": NAME, "size": "s"}}}), child);
    let rollout = with(json!({"waves": [{"match": "inputs.name == 'canary'"}]}), rollout);
    let inputs = Value::from_iter(SITES.map(|name| json!({"name": name})));
    resource_set(
        "all",
        with(of_repo(), json!({"inputs": inputs, "rollout": rollout, "resources": [kustomization(NAME, child)]})),
    )
}

fn push(w: &World, value: &str) -> String {
    w.repo.write("app/map.yaml", config_map("${site}", &format!("v{value}-${{size}}")));
    w.push()
}

fn values(w: &World) -> String {
    SITES.map(|name| w.value(name)).join(" ")
}

#[test]
fn a_commit_and_a_template_go_wave_by_wave_and_stop_at_a_failure() {
    let w = World::new();
    w.repo.write("app/web.yaml", deployment("web-${site}", "web:1"));
    let first = push(&w, "1");
    w.create(fleet(json!({"atOnce": 1}), json!({"timeout": "1h"})));
    w.applied("rset/all", &first);
    assert_eq!(values(&w), "v1-s v1-s v1-s v1-s");

    // The old revision's health lets no one through.
    w.repo.write("app/extra.yaml", simulated(deployment("extra-${site}", "web:1"), "pending"));
    push(&w, "2");
    says(&w, "rset/all", "wave 1 waits at canary, where Kustomization/");
    w.until("deploy/extra-canary", Value::is_object);
    w.start(&[]);
    assert_has(w.reconcile("ks/eu").message(), "it waits for its turn in ResourceSet/");
    assert_eq!(values(&w), "v2-s v1-s v1-s v1-s");

    let mut spec = fleet(json!({"atOnce": 1, "soak": "1h"}), json!({"timeout": "1s"}))["spec"].take();
    w.patch("rset/all", json!({"spec": spec}));
    assert_has(w.wait("rset/all", "RolloutStopped").message(), "stopped at canary");
    assert_eq!(w.get("ks/eu")["spec"]["timeout"], "1h");

    // The fix starts from the first wave, and soaks there.
    w.repo.remove("app/extra.yaml");
    let third = push(&w, "3");
    spec["resources"][0]["spec"]["timeout"] = "1m".into();
    spec["resources"][0]["spec"]["postBuild"]["substitute"]["size"] = "l".into();
    w.patch("rset/all", json!({"spec": spec}));
    until(
        || (w.value("canary"), w.get("rset/all")),
        |(value, set)| value == "v3-l" && set.message().contains("it soaks until"),
    );
    assert_eq!(values(&w), "v3-l v1-s v1-s v1-s");

    // A commit in the middle waits until this one is through.
    let fourth = push(&w, "4");
    assert_eq!(w.reconcile("rset/all")["status"]["rollout"]["version"]["revision"], third);
    w.patch("rset/all", json!({"spec": {"rollout": {"soak": "200ms"}}}));
    until(|| values(&w), |all| all == "v4-l v4-l v4-l v4-l");
    w.applied("rset/all", &fourth);
    let history = w.get("ks/ap")["status"]["history"].to_string();
    assert!(history.contains(&third) && !w.exists("deploy/extra-eu"), "{history}");
}

#[test]
fn plans_that_are_alike_are_shown_once_and_approved_together_within_the_limit() {
    let w = World::new();
    let mut set = fleet(
        json!({"waves": null, "atOnce": 2, "maxUnreachable": 1}),
        json!({"approvePlan": "manual", "targetNamespace": format!("{}-{NAME}", w.ns)}),
    );
    set["spec"]["resources"].as_array_mut().unwrap().push(namespace(&format!("{}-{NAME}", w.ns)));
    w.repo.write("app/map.yaml", config_map("same", "1"));
    let revision = w.push();
    w.create(set);
    let plans = ["ks/canary", "ks/eu"].map(|what| w.new_plan(what, ""));
    assert!(!w.exists("ks/us"));
    let shown = w.moorline("diff --all").ok();
    assert_eq!(shown.matches("+ create ConfigMap/").count(), 1, "{shown}");
    assert_has(&shown, &format!("{} for Kustomization/{1}/eu, in {1}-eu", plans[1], w.ns));
    w.moorline(&format!("approve {}", plans.join(" "))).ok();

    // One that is suspended is neither healthy nor failed.
    w.new_plan("ks/us", "");
    w.moorline("suspend ks/us").ok();
    w.approve("ks/ap");
    assert_has(says(&w, "rset/all", "3 of 4 inputs have").message(), "it is suspended");
    w.moorline("resume ks/us").ok();
    w.approve("ks/us");
    w.applied("rset/all", &revision);
}

#[test]
fn a_sets_own_workloads_go_by_waves_too() {
    let w = World::without_daemon();
    w.start(&[]);
    let spec = |workload: Value| json!({"inputs": [{"name": "a"}, {"name": "b"}], "rollout": {"atOnce": 1}, "resources": [workload]});
    w.create(resource_set("all", spec(deployment(NAME, "web:1"))));
    w.wait("rset/all", "Succeeded");
    w.patch("rset/all", json!({"spec": spec(simulated(deployment(NAME, "web:2"), "pending"))}));
    says(&w, "rset/all", "it is not healthy yet");
    w.patch("rset/all", json!({"spec": {"timeout": "1s"}}));
    w.wait("rset/all", "RolloutStopped");
    let image =
        |name: &str| w.get(&format!("deploy/{name}"))["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    assert_eq!([image("a"), image("b")], ["web:2", "web:1"]);
    w.patch("rset/all", json!({"spec": with(spec(deployment(NAME, "web:3")), json!({"timeout": "1m"}))}));
    w.wait("rset/all", "Succeeded");
    assert_eq!(image("b"), "web:3");
}

#[test]
fn an_object_that_moves_into_a_new_input_waits_for_that_wave() {
    let w = World::new();
    w.repo
        .write("apps/canary/a.yaml", config_map("a", "1"))
        .write("apps/canary/moving.yaml", config_map("moving", "1"));
    let first = w.push();
    let spec = json!({
        "inputsFrom": [{"directories": {"path": "apps/*"}}],
        "rollout": {"waves": [{"match": "inputs.name == 'canary'"}], "soak": "1h"},
        "resources": [kustomization(NAME, json!({"path": "${{ inputs.path }}"}))],
    });
    w.create(resource_set("all", with(of_repo(), spec)));
    w.applied("ks/canary", &first);
    let uid = w.get("cm/moving").uid();

    w.repo.remove("apps/canary/moving.yaml").write("apps/new/moving.yaml", config_map("moving", "1"));
    let second = w.push();
    says(&w, "ks/canary", &format!("to apply Kustomization/{}/new", w.ns));
    w.patch("rset/all", json!({"spec": {"rollout": {"soak": "0s"}}}));
    w.applied("ks/new", &second);
    w.applied("ks/canary", &second);
    assert_eq!(w.get("cm/moving").uid(), uid);
}
