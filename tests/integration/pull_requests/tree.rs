//! `moorline preview` without a resource.

use super::*;
use crate::support::charts::release;
use crate::support::modules::{datum, terraform};
use crate::support::registry::Registry;

fn preview(w: &World, more: &str) -> Ran {
    w.moorline(format!("preview --from {} {more}", w.repo.url()).trim())
}

/// By name.
fn previewed(w: &World, code: i32) -> Value {
    let ran = preview(w, "-o json");
    assert_eq!(ran.code, Some(code), "{}{}", ran.stdout, ran.stderr);
    let all: Value = ran.stdout.parse().unwrap();
    let named = |one: &Value| (one["resource"].as_str().unwrap().rsplit('/').next().unwrap().to_owned(), one.clone());
    Value::Object(all["resources"].as_array().unwrap().iter().map(named).collect())
}

#[test]
fn it_plans_children_new_and_removed_resources_and_says_what_it_cannot() {
    let w = World::new();
    let filled =
        json!({"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}, "approvePlan": "safe"});
    w.repo
        .write("root/settings.yaml", config_map("settings", "1"))
        .write("root/app.yaml", kustomization("app", filled));
    w.repo.write("app/a.yaml", config_map("a", "is ${value}")).write("app/moves.yaml", config_map("moves", "1"));
    w.repo.write("root/old.yaml", kustomization("old", json!({}))).write("old/volume.yaml", claim("volume"));
    w.repo.write("root/idle.yaml", kustomization("idle", json!({}))).write("idle/i.yaml", config_map("i", "1"));
    let revision = w.deploy("root", json!({}));
    ["app", "old", "idle"].into_iter().for_each(|name| _ = w.applied(&format!("ks/{name}"), &revision));
    assert_eq!(preview(&w, "").ok(), "Preview: no changes\n");

    let fresh = format!("{}-fresh", w.ns);
    w.repo
        .write("root/settings.yaml", config_map("settings", "2"))
        .remove("root/old.yaml")
        .remove("old")
        .remove("app/moves.yaml");
    w.repo.write("root/namespace.yaml", namespace(&fresh)).write("root/new.yaml", kustomization("new", json!({})));
    w.repo.write("new/moves.yaml", config_map("moves", "1")).write("new/n.yaml", placed(config_map("n", "1"), &fresh));
    let outputs = json!({"approvePlan": "manual", "writeOutputsToSecret": {"name": "outputs"}});
    w.repo.write("root/network.yaml", terraform("network", outputs)).write("network/main.tf", datum("id", "1"));
    let reading = json!({"varsFrom": [{"kind": "Secret", "name": "outputs"}]});
    w.repo.write("root/db.yaml", terraform("db", reading)).write("db/main.tf", datum("db", "1"));
    let mut all = Value::Null;
    let requests = w.requests_during(|| all = previewed(&w, 2));
    assert!(!requests.iter().any(|request| request.writes()), "{requests:#?}");

    let summaries =
        Vec::from_iter(all.as_object().unwrap().iter().map(|(name, one)| format!("{name}: {}", one["summary"])));
    let expected = [
        r#"app: "1 to update""#,
        "db: null",
        r#"network: "1 to create, 1 output to change""#,
        r#"new: "1 to update, 1 to create""#,
        r#"old: "1 to delete""#,
        r#"root: "1 to delete, 1 to update, 4 to create""#,
    ];
    assert_eq!(summaries, expected);
    assert_eq!(all["app"]["changes"][0]["fields"][0]["after"], "is 2");
    assert_has(all["db"]["notPlanned"].as_str().unwrap(), "it needs the outputs of Terraform/");
    assert_eq!(
        (&all["old"]["standing"], &all["root"]["changes"][0]["guard"]),
        (&json!("removed"), &json!("holdsData"))
    );
    let held = "would be applied, but for what the prune guard holds for approval";
    assert_has(preview(&w, "").stdout, held);
    assert_has(w.moorline(&format!("preview ks/root --from {}", w.repo.url())).stdout, held);

    // It is the plan that the commit then causes.
    w.attempted("ks/root", &w.push(), "AwaitingApproval");
    w.new_plan("tf/network", "");
    let planned: Value = w.moorline("diff tf/network -o json").ok().parse().unwrap();
    assert_eq!(planned["changes"], all["network"]["changes"]);

    w.repo.git("checkout --quiet --detach HEAD~1");
    w.repo.write("app/a.yaml", "a: [");
    let ran = preview(&w, "");
    assert!(ran.code == Some(1) && ran.stdout.contains("app/a.yaml:"), "{}", ran.stdout);
    assert_has(ran.stderr, "the working copy lacks main@sha1:");
    assert_has(w.moorline(&format!("preview --from {}", w.file("outside").display())).error(), "--source");
}

#[test]
fn a_new_tag_of_a_chart_in_a_registry_is_planned_down_to_its_objects() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return };
    ["1.0.0", "1.1.0"].into_iter().for_each(|version| registry.push_chart(&w, &w.package(version)));
    let source = |tag: &str| {
        let spec =
            with(registry.spec("charts/app"), json!({"ref": {"tag": tag}, "layerSelector": {"operation": "copy"}}));
        object("moorline.dev/v1", "OCIRepository", "chart", json!({"spec": spec}))
    };
    let mut app = release("app", json!({"chartRef": {"kind": "OCIRepository", "name": "chart"}}));
    app["spec"].as_object_mut().unwrap().remove("chart");
    w.repo.write("root/source.yaml", source("1.0.0")).write("root/app.yaml", app);
    w.synced("root", json!({"wait": true}));

    w.repo.write("root/source.yaml", source("1.1.0"));
    let field = &previewed(&w, 2)["app"]["changes"][0]["fields"][0];
    assert_eq!([&field["before"], &field["after"]], ["1.0.0", "1.1.0"]);
}
