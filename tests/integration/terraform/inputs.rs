//! Inputs, outputs and health.

use std::net::TcpListener;

use super::*;

#[test]
fn every_kind_of_input_arrives() {
    let world = World::new();
    world.create(secret("s", json!({"key": "from-key", "ids": "[1, 2]", "ids__type": "[]", "file": "mapped", "a.tfrc": "disable_checkpoint = true"})));
    world.create(object("v1", "ConfigMap", "c", json!({"data": {"renamed": "from-map", "TF_VAR_e": "from-env"}})));
    world.repo.write("vars/prod.tfvars", "d = \"from-file\"").write("shared/x.txt", "far");
    let names = ["a", "b", "c", "d", "e", "f", "values"];
    let variables: String = names.iter().map(|name| format!("variable \"{name}\" {{}}\n")).collect();
    let all =
        "[var.a, var.b, var.c, var.d, var.e, var.f, var.values, var.ids, file(\"keys/it\"), file(\"../shared/x.txt\")]";
    let source = format!(
        "{variables}variable \"ids\" {{ type = list(number) }}\n{}{}",
        datum("all", all),
        datum("skipped", "1")
    );
    world.settled("m", &source, json!({
        "vars": [{"name": "a", "value": {"n": 1}}, {"name": "b", "valueFrom": {"secretKeyRef": {"name": "s", "key": "key"}}}, {"name": "d", "value": "beaten"}],
        "varsFrom": [{"kind": "ConfigMap", "name": "c", "varsKeys": ["renamed:c"]}, {"kind": "Secret", "name": "s", "varsKeys": ["ids"]}, {"kind": "Secret", "name": "no", "optional": true}],
        "tfVarsFiles": ["./vars/prod.tfvars"],
        "envFrom": [{"configMapRef": {"name": "c"}}],
        "runnerPodTemplate": {"spec": {"env": [{"name": "TF_VAR_f", "value": "from-pod"}]}},
        "values": {"ids": "${{ .in.ids }}"},
        "readInputsFromSecrets": [{"name": "s", "as": "in"}],
        "fileMappings": [{"secretRef": {"name": "s", "key": "file"}, "location": "workspace", "path": "keys/it"}],
        "cliConfigSecretRef": {"name": "s"},
        "targets": ["terraform_data.all"],
        "parallelism": 1,
        "writeOutputsToSecret": {"name": "out", "outputs": ["all:everything"], "labels": {"a": "b"}},
    }));
    let expected = json!([{"n": 1}, "from-key", "from-map", "from-file", "from-env", "from-pod", {"ids": [1, 2]}, [1, 2], "mapped", "far\n"]);
    assert_eq!(world.key("out", "everything"), expected.to_string());
    assert!(world.key("out", "everything__type").starts_with("[\"tuple\""));
    assert_eq!(
        (world.in_state("m"), &world.get("secret/out")["metadata"]["labels"]["a"]),
        (vec!["all".into()], &json!("b"))
    );
    assert_has(world.moorline("logs tf/m").ok(), "-parallelism=1");

    world.repo.write("shared/x.txt", "changed");
    world.applied("tf/m", &world.push());
    assert_has(world.key("out", "everything"), "changed");
    world.patch(
        "secret/s",
        json!({"stringData": {"a.tfrc": "provider_installation {\n filesystem_mirror {\n path = \"/nowhere\"\n }\n}"}}),
    );
    world.commit_module("m", &(source + "resource \"random_id\" \"a\" { byte_length = 1 }"));
    assert_has(world.wait("tf/m", "InitFailed").message(), "hashicorp/random: cannot search /nowhere");
}

#[test]
fn the_output_secret_is_put_back_and_anothers_is_left_alone() {
    let world = World::new();
    world.create(secret("taken", json!({"a": "theirs"})));
    world.module("m", &datum("a", "\"ours\""), json!({"writeOutputsToSecret": {"name": "taken"}}));
    assert_has(world.wait("tf/m", "OwnershipConflict").message(), "holds something else");
    world.patch("tf/m", json!({"spec": {"writeOutputsToSecret": {"name": "out", "outputs": ["typo"]}}}));
    assert_has(world.wait("tf/m", "InvalidSpec").message(), "names the output \"typo\", but the module has a");
    world.patch("tf/m", json!({"spec": {"writeOutputsToSecret": {"outputs": null}}}));
    world.wait("tf/m", "Succeeded");
    world.delete("secret/out");
    eventually(|| world.key("out", "a") == "ours");
    assert_eq!((world.key("taken", "a"), world.runs("plan")), ("theirs".into(), 1));
}

#[test]
fn it_is_ready_only_once_its_health_checks_pass() {
    let world = World::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let checks = |path: &str| {
        json!([
            {"name": "port", "type": "tcp", "address": "${{ .address }}"},
            {"name": "page", "type": "http", "url": format!("http://{}{path}", world.address())},
        ])
    };
    let source = datum("address", &format!("\"{}\"", listener.local_addr().unwrap()));
    world.module(
        "m",
        &source,
        json!({"healthChecks": checks("/api/v1/namespaces/a/terraforms"), "retryInterval": "100ms"}),
    );
    let waiting = world.until("tf/m", |tf| tf.message().contains("health check"));
    assert_eq!(waiting.message(), "waiting for the health check page (status 401 Unauthorized)");
    world.patch("tf/m", json!({"spec": {"healthChecks": checks("/healthz")}}));
    world.wait("tf/m", "Succeeded");
    assert_eq!(world.runs("plan"), 1);
    world.patch(
        "tf/m",
        json!({"spec": {"timeout": "1s", "healthChecks": [{"name": "port", "type": "tcp", "address": "no-port"}]}}),
    );
    assert_has(world.wait("tf/m", "HealthCheckFailed").message(), "port (");
}

#[test]
fn a_field_that_is_not_implemented_is_refused_by_name() {
    let world = World::new();
    for (spec, name) in [
        (json!({"breakTheGlass": true}), "spec.breakTheGlass"),
        (json!({"backendConfig": {"configPath": "/a"}}), "spec.backendConfig.configPath"),
        (json!({"runnerPodTemplate": {"spec": {"image": "a"}}}), "spec.runnerPodTemplate.spec.image"),
    ] {
        let refusal = world.api.send("POST", &world.path("tf"), &terraform("m", spec)).unwrap_err();
        assert_has(format!("{refusal:?}"), name);
    }
}

#[test]
fn a_module_is_fetched_with_git_and_sees_the_workspace() {
    let world = World::new();
    let library = Repo::init(world.file("library"));
    library.write("main.tf", datum("name", "\"app-${terraform.workspace}\"")).commit();
    let commit = library.git("rev-parse HEAD");
    let server = git_servers::HttpGit::start(world.directory.path(), false, &[]);
    let source = format!(
        "module \"a\" {{\n source = \"git::{}/library?ref={}\"\n}}\n{}",
        server.base,
        commit.trim(),
        datum("a", "module.a.name")
    );
    world.settled("m", &source, json!({"workspace": "blue", "writeOutputsToSecret": {"name": "out"}}));
    assert_eq!(world.key("out", "a"), "app-blue");

    world.applied("tf/m", &world.commit_module("m", &(source.clone() + &datum("b", "1"))));
    assert_eq!(world.runs("init"), 1);
    world.applied("tf/m", &world.commit_module("m", &(source + "resource \"random_id\" \"b\" { byte_length = 1 }")));
    assert_eq!(world.runs("init"), 2);
    std::fs::remove_dir_all(world.file("data/cache/terraform/providers")).unwrap();
    world.applied("tf/m", &world.commit_module("m", "resource \"random_id\" \"b\" { byte_length = 2 }"));
}
