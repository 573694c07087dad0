//! `spec.kubeConfig`, with a second control plane.

use rustix::process::Signal;

use crate::support::{charts::*, far::Far, git_servers::hung, manifests::*, *};

fn via(secret: &str, spec: Value) -> Value {
    with(json!({"kubeConfig": {"secretRef": {"name": secret}}}), spec)
}

fn kubeconfig(cluster: Value, user: Value) -> Value {
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": with(json!({"server": "https://127.0.0.1:1"}), cluster)}],
        "users": [{"name": "u", "user": user}],
    });
    json!({"value": config.to_string()})
}

#[test]
fn the_same_files_go_to_two_clusters_with_drift_health_prune_and_teardown_in_each() {
    let w = World::new();
    let far = Far::start(&w, "far");
    w.create(config_map("vars", "1"));
    let substituted =
        json!({"path": "app", "wait": true, "postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}});
    w.repo.write("app/a.yaml", config_map("a", "v${value}")).write("app/b.yaml", config_map("b", "1"));
    w.repo.write("app/web.yaml", deployment("web", "app:1"));
    w.synced("app", substituted.clone());
    w.synced("far", via("far", substituted));
    assert_eq!(far.get(&w, "deploy/web")["status"]["readyReplicas"], 1);
    far.api.send("PATCH", &w.path("cm/a"), &json!({"data": {"value": "drift"}})).unwrap();
    far.wait_value(&w, "a", "v1");

    w.repo.remove("app/b.yaml");
    assert_has(w.moorline(&format!("preview ks/far --from {}", w.repo.url())).stdout, "delete ConfigMap");
    let revision = w.push();
    ["ks/app", "ks/far"].iter().for_each(|what| drop(w.applied(what, &revision)));
    assert!(!w.exists("cm/b") && far.get(&w, "cm/b").is_null());

    // A chart reads that cluster, and its hooks run there.
    far.api.send("POST", &w.path("cm"), &config_map("where", "far")).unwrap();
    let lookup = r#"{{ (lookup "v1" "ConfigMap" .Release.Namespace "where").data.value }}"#;
    w.chart("1.0.0").template("job", hook(job("migrate", "app:1"), "pre-install", 0, ""));
    w.template("seen", format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: seen\ndata:\n  value: {lookup}"));
    w.released(via("far", json!({})));
    far.wait_value(&w, "seen", "far");
    assert!(far.get(&w, "jobs/migrate").is_object() && !w.exists("jobs/migrate") && !w.exists("cm/seen"));

    // Two that name one object there are in conflict, and an account is that cluster's.
    w.create(kustomization("twin", via("far", json!({"path": "app"}))));
    w.wait("ks/twin", "OwnershipConflict");
    w.kubectl(&format!("create rolebinding team --clusterrole=admin --serviceaccount={}:team", w.ns)).ok();
    w.patch("ks/twin", json!({"spec": {"serviceAccountName": "team", "retryInterval": "100ms"}}));
    w.until("ks/twin", |ks| ks.reason() == "PlanFailed" && ks.message().contains(":team\" cannot"));

    w.delete("ks/twin");
    w.wait_gone("ks/twin");
    w.delete("ks/far");
    w.wait_gone("ks/far");
    assert!(far.get(&w, "cm/a").is_null() && w.exists("cm/a"));
}

#[test]
fn an_approval_is_for_one_cluster_and_a_cluster_that_freezes_is_reported_and_caught_up_with() {
    let w = World::new();
    let far = Far::start(&w, "far");
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", json!({"approvePlan": "manual"}));
    let plan = w.wait("ks/app", "AwaitingApproval").pending();
    w.patch("ks/app", annotated(json!({"spec": via("far", json!({}))}), "moorline.dev/approve", &plan));
    w.new_plan("ks/app", &plan);
    assert!(far.get(&w, "cm/a").is_null() && !w.exists("cm/a"));
    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    far.wait_value(&w, "a", "1");

    far.signal_api_server(Signal::STOP);
    assert_has(w.wait("ks/app", "ClusterUnreachable").message(), "was silent");
    w.repo.write("app/a.yaml", config_map("a", "2"));
    let revision = w.push();
    far.signal_api_server(Signal::CONT);
    w.applied("ks/app", &revision);

    // Its resources are that cluster's own business.
    w.repo.write("app/child.yaml", kustomization("child", json!({})));
    let _theirs = Daemon::start(
        w.command(MOORLINE).env("KUBECONFIG", &far.kubeconfig).args(["run", "--data-dir"]).arg(w.file("theirs")),
        &w.file("theirs.log"),
    );
    w.applied("ks/app", &w.push());
    assert!(far.get(&w, "ks/child").is_object() && !w.exists("ks/child"));
    assert!(!w.log().contains(&format!("resource=Kustomization/{}/child ", w.ns)), "{}", w.log());
}

#[test]
fn a_silent_cluster_slows_no_other() {
    let (w, (address, _)) = (World::new(), hung());
    let server = format!("https://{}", address.split('/').nth(2).unwrap());
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("app", json!({}));
    // More than there are workers, and on the same source.
    for index in 0..20 {
        w.create(kustomization(&format!("far-{index}"), via("silent", json!({"path": "app"}))));
    }
    w.wait("ks/far-19", "InputNotFound");
    w.repo.remove("app/b.yaml");
    w.create(secret("silent", kubeconfig(json!({"server": server}), json!({"token": "t"}))));
    w.applied("ks/app", &w.push());
    assert!(!w.exists("cm/b"));
    assert!(!w.log().contains("ClusterUnreachable"), "it was done before any of them had given up");
    w.wait("ks/far-19", "ClusterUnreachable");
}

#[test]
fn a_kubeconfig_that_runs_a_program_or_reads_a_file_is_refused() {
    let w = World::new();
    let (proof, own) = (w.file("ran"), w.kubeconfig());
    w.create(secret("far", json!({"other": ""})));
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", via("far", json!({})));
    assert_has(w.wait("ks/app", "InputNotFound").message(), "has no key \"value\"");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [proof]});
    for (cluster, user, said) in [
        (json!({}), json!({"exec": exec}), "has exec, which would run a program"),
        (json!({}), json!({"auth-provider": {"name": "gcp"}}), "has auth-provider"),
        (json!({}), json!({"tokenFile": own}), "has tokenFile, which would read a file"),
        (json!({}), json!({"client-key": own}), "has client-key"),
        (json!({"certificate-authority": own}), json!({}), "has certificate-authority"),
        (
            json!({}),
            json!({"client-certificate-data": "aHVzaC1odXNo", "client-key-data": "aHVzaC1odXNo"}),
            "cannot be used",
        ),
    ] {
        w.patch("secret/far", json!({"stringData": kubeconfig(cluster, user)}));
        assert!(w.until("ks/app", |ks| ks.message().contains(said)).is_stalled());
    }
    assert!(!proof.exists() && !w.exists("cm/a") && !w.all_that_is_told("ks/app").contains("aHVzaC1odXNo"));
    // It has applied nothing, so its teardown needs no cluster.
    w.delete("ks/app");
    w.wait_gone("ks/app");
}
