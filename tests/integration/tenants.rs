//! `serviceAccountName` and `--default-service-account`.

use std::fs;

use crate::support::{charts::*, manifests::*, modules::*, workloads::*, *};

const ALL: &str = "get,list,watch,create,update,patch,delete";

/// The account `team`, with these verbs on these resources in the test's namespace.
fn grant(w: &World, role: &str, verbs: &str, resources: &str) {
    if !w.exists("serviceaccounts/team") {
        w.kubectl("create serviceaccount team").ok();
    }
    w.kubectl(&format!("create role {role} --verb={verbs} --resource={resources}")).ok();
    w.kubectl(&format!("create rolebinding {role} --role={role} --serviceaccount={}:team", w.ns)).ok();
    until_team(w, "yes", verbs.split(',').next().unwrap(), resources.split(',').next().unwrap());
}

fn until_team(w: &World, answer: &str, verb: &str, resource: &str) {
    let resource = resource.replace('/', " --subresource=");
    eventually(|| {
        w.kubectl(&format!("auth can-i {verb} {resource} --as=system:serviceaccount:{}:team", w.ns))
            .stdout
            .starts_with(answer)
    });
}

fn as_team(spec: Value) -> Value {
    with(json!({"serviceAccountName": "team"}), spec)
}

/// Another namespace, with a Secret and a ConfigMap named `private`.
fn neighbour(w: &World) -> String {
    let other = format!("{}-other", w.ns);
    w.create(namespace(&other));
    w.create(placed(secret("private", json!({"key": "not-for-the-team"})), &other));
    w.create(placed(config_map("private", "not-for-the-team"), &other));
    other
}

fn assert_forbidden(resource: &Value) {
    assert_has(resource.message(), ":team\" cannot");
}

#[test]
fn writes_diffs_inputs_health_checks_and_deletes_are_the_account_s() {
    let w = World::new();
    let other = neighbour(&w);
    grant(&w, "maps", "get,create,patch", "configmaps");
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("app", as_team(json!({})));

    w.repo.write("app/p.yaml", placed(config_map("private", "mine"), &other));
    assert_forbidden(&w.attempted("ks/app", &w.push(), "PlanFailed"));
    w.repo.remove("app/p.yaml").remove("app/b.yaml");
    assert_forbidden(&w.attempted("ks/app", &w.push(), "PruneFailed"));
    w.repo.write("app/b.yaml", config_map("b", "1"));
    w.applied("ks/app", &w.push());

    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "private", "namespace": other});
    w.patch("ks/app", json!({"spec": {"healthChecks": [check], "timeout": "1s"}}));
    assert_forbidden(&w.wait("ks/app", "HealthCheckFailed"));
    w.create(secret("vars", json!({"key": "not-for-the-team"})));
    w.patch(
        "ks/app",
        json!({"spec": {"healthChecks": null, "postBuild": {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}}}),
    );
    assert_forbidden(&w.wait("ks/app", "InputNotFound"));
    assert!(!w.all_that_is_told("ks/app").contains("not-for-the-team"));
    assert_eq!(w.get(&format!("cm/{other}/private"))["data"]["value"], "not-for-the-team");
}

#[test]
fn what_the_daemon_s_watches_know_is_not_used_for_an_account_that_may_not_read_it() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({"interval": "200ms", "retryInterval": "200ms"}));
    w.patch("ks/app", json!({"spec": as_team(json!({}))}));
    assert_forbidden(&w.wait("ks/app", "PlanFailed"));

    grant(&w, "maps", ALL, "configmaps");
    w.wait("ks/app", "Succeeded");
    let requests = w.requests_during(|| w.wait_passes("app", 3));
    assert!(!requests.iter().any(|request| request.uri.contains("configmaps")), "{requests:#?}");
    w.kubectl("delete rolebinding maps").ok();
    assert_forbidden(&w.wait("ks/app", "PlanFailed"));
}

#[test]
fn a_chart_looks_up_only_what_the_account_may_read_and_inherits_nothing_from_another() {
    let w = World::new();
    let other = neighbour(&w);
    grant(&w, "maps", ALL, "configmaps");
    let lookup = format!(r#"{{{{ (lookup "v1" "ConfigMap" "{other}" "private").data.value }}}}"#);
    w.chart("1.0.0").template(
        "loot",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: loot\ndata:\n  value: {lookup}"),
    );
    w.release(as_team(json!({})));
    assert_forbidden(&w.wait("hr/app", "BuildFailed"));
    assert!(!w.exists("cm/loot"));

    // The same release, under the daemon's rights, has a stored render with what it looked up.
    w.delete("hr/app");
    w.wait_gone("hr/app");
    w.released(json!({}));
    assert_eq!(w.value("loot"), "not-for-the-team");
    w.create(release("twin", as_team(json!({"releaseName": "app"}))));
    assert_forbidden(&w.wait("hr/twin", "BuildFailed"));
}

#[test]
fn the_default_account_binds_every_kind() {
    let w = World::without_daemon();
    w.start(&["--default-service-account", "team"]);
    w.add_source();
    w.create(secret("keys", json!({"token": "not-for-the-team"})));
    w.create(web("app:1", 2));
    w.repo.write("app/a.yaml", config_map("a", "1")).write("m/main.tf", datum("a", "1"));
    w.deploy("app", json!({}));
    let keys = json!({"name": "keys"});
    w.create(git_repository("loot", w.repo.url(), json!({"secretRef": keys})));
    w.create(notifier("loot", json!({"type": "generic", "secretRef": keys})));
    let pushes =
        json!({"type": "generic-hmac", "secretRef": keys, "resources": [{"kind": "GitRepository", "name": "repo"}]});
    w.create(object("moorline.dev/v1", "Receiver", "loot", json!({"spec": pushes})));
    for kind in ["OCIRepository", "HelmRepository"] {
        w.create(object(
            "moorline.dev/v1",
            kind,
            "loot",
            json!({"spec": {"url": "oci://127.0.0.1:1/none", "secretRef": keys}}),
        ));
    }
    w.create(terraform("m", json!({})));
    w.create(managed("web", json!({"desiredState": "Paused"})));
    for what in "ks/app gitrepo/loot Notifier/loot Receiver/loot ocirepo/loot helmrepo/loot tf/m mw/web".split(' ') {
        assert_forbidden(&w.until(what, |resource| resource.standing()[0] == "Error"));
    }

    // To read a workload is not enough to take it out of Git's hands.
    grant(&w, "read", "get,list", "deployments,horizontalpodautoscalers");
    let refused = w.reconcile("mw/web");
    assert_eq!((refused.reason(), &refused["status"]["holds"], w.replicas()), ("AccessDenied", &Value::Null, json!(2)));
    grant(&w, "scale", "patch", "deployments/scale");
    w.reconcile("mw/web");
    w.phase("Paused");
    grant(&w, "state", ALL, "secrets,leases");
    w.reconcile("tf/m");
    w.wait("tf/m", "Succeeded");
}

#[test]
fn a_child_acts_as_its_parent_or_as_someone_whom_that_may_impersonate() {
    let w = World::new();
    let other = neighbour(&w);
    grant(&w, "children", ALL, "kustomizations.moorline.dev");
    w.repo.write("child/p.yaml", placed(config_map("private", "mine"), &other));
    w.repo.write("top/child.yaml", kustomization("child", json!({})));
    w.synced("top", as_team(json!({})));
    assert_forbidden(&w.wait("ks/child", "PlanFailed"));

    w.repo.write("top/child.yaml", kustomization("child", json!({"serviceAccountName": "boss"})));
    assert_has(w.attempted("ks/top", &w.push(), "AccessDenied").message(), "/boss, which team may not impersonate");
    assert_eq!(w.get("ks/child")["spec"]["serviceAccountName"], "team");
    grant(&w, "become", "impersonate", "serviceaccounts");
    assert_eq!(w.reconcile("ks/top").reason(), "Succeeded");

    w.repo.write("top/far.yaml", placed(kustomization("far", json!({})), &other));
    assert_has(w.attempted("ks/top", &w.push(), "AccessDenied").message(), "would act as the daemon");
    w.chart("1.0.0").template("hook", hook(kustomization("hook", json!({})), "post-install", 0, ""));
    w.release(as_team(json!({})));
    assert_has(w.wait("hr/app", "AccessDenied").message(), "would act as the daemon");
}

#[test]
fn a_tenant_neither_blocks_nor_learns_of_others_by_naming_what_is_theirs() {
    let w = World::new();
    let other = neighbour(&w);
    w.repo.write("thief/x.yaml", placed(config_map("x", "mine"), &other)).write("app/x.yaml", config_map("x", "1"));
    w.repo.write("app/y.yaml", config_map("y", "1"));
    w.deploy("thief", as_team(json!({})));
    w.wait("ks/thief", "PlanFailed");
    w.create(placed(git_repository("repo", w.repo.url(), json!({})), &other));
    w.create(placed(kustomization("app", json!({})), &other));
    let (app, source, x) = (format!("ks/{other}/app"), format!("gitrepo/{other}/repo"), format!("cm/{other}/x"));
    w.wait(&app, "Succeeded");
    assert_forbidden(&w.reconcile("ks/thief"));
    w.repo.remove("app/x.yaml").commit();
    w.reconcile(&source);
    w.wait_gone(&x);

    w.patch("ks/thief", json!({"spec": {"dependsOn": [{"name": "app", "namespace": other}]}}));
    assert_has(w.wait("ks/thief", "AccessDenied").message(), "needs the verb get");
    w.delete(&app);
    w.wait_gone(&app);
}

#[test]
fn a_tenant_s_namespace_can_be_deleted() {
    let w = World::new();
    grant(&w, "maps", "get,create,patch", "configmaps");
    // It outlasts the account, so the teardown cannot find that nothing is left to do.
    let lasting = with(config_map("a", "1"), json!({"metadata": {"finalizers": ["test.moorline.dev/hold"]}}));
    w.repo.write("app/a.yaml", lasting);
    w.synced("app", as_team(json!({})));
    w.kubectl("delete rolebinding maps").ok();
    until_team(&w, "no", "get", "configmaps");
    w.delete("ks/app");
    assert_forbidden(&w.until("ks/app", |ks| ks.message().contains("cannot")));
    w.delete(&format!("ns/{}", w.ns));
    w.wait_gone("ks/app");
}

#[test]
fn what_the_operator_lends_reaches_its_program_after_a_rotation_and_no_tenant() {
    let w = World::without_daemon();
    let identity = run(&mut command("age-keygen")).ok();
    let recipient = identity.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
    // As the kubelet mounts a token: a link, whose target is replaced.
    let (link, mount) = (w.file("token"), |name: &str, content: &str| {
        fs::write(w.file(name), content).unwrap();
        let _ = fs::remove_file(w.file("token"));
        std::os::unix::fs::symlink(w.file(name), w.file("token")).unwrap();
    });
    let start = |more: &[&str]| {
        let mut daemon = w.command(MOORLINE);
        daemon
            .args(["run", "--allow-local-repos", "--sops-allow-env", "SOPS_AGE_*", "--terraform-allow-env", "ROLE"])
            .args(more);
        daemon.arg("--sops-allow-read").arg(&link).arg("--terraform-allow-read").arg(&link);
        w.start_as(daemon.env("SOPS_AGE_KEY_FILE", &link).env("ROLE", "lent").env("UNLISTED", "leaked"));
    };
    mount("first", "");
    start(&[]);
    mount("second", &identity);
    w.add_source();
    grant(&w, "all", ALL, "secrets,leases");

    for name in ["own", "tenant"] {
        let file = format!("{name}/s.yaml");
        let mut sops = command("sops");
        sops.current_dir(&w.repo.write(&file, secret(name, json!({"key": "opened"}))).0);
        run(sops.args(["encrypt", "--in-place", "--encrypted-regex=^stringData$", "--age", recipient, &file])).ok();
        let report = format!("echo \"[$ROLE$UNLISTED$SOPS_AGE_KEY_FILE] $(grep -c AGE-SECRET {})\"", link.display());
        w.repo.write(&format!("{name}/main.tf"), shell("a", "", &report));
    }
    let (decrypting, revision) = (json!({"decryption": {"provider": "sops"}}), w.push());
    w.create(kustomization("own", decrypting.clone()));
    w.create(kustomization("tenant", as_team(decrypting)));
    w.create(terraform("own", json!({})));
    w.create(terraform("tenant", as_team(json!({}))));
    ["ks/own", "tf/own", "tf/tenant"].iter().for_each(|what| drop(w.applied(what, &revision)));
    assert_eq!(w.key("own", "key"), "opened");
    assert_has(w.wait("ks/tenant", "DecryptionFailed").message(), "--sops-allow-env");
    assert_has(w.moorline("logs tf/own").ok(), "[lent] 1");
    let log = w.moorline("logs tf/tenant").ok();
    assert!(log.contains("[]") && log.contains("Permission denied"), "{log}");

    start(&["--trusted-namespace", &w.ns]);
    w.applied("ks/tenant", &revision);
}

#[test]
fn a_child_s_account_is_judged_as_it_will_be_and_a_stranger_holds_up_no_prune() {
    let w = World::new();
    let source = json!({"kind": "GitRepository", "name": "repo", "namespace": w.ns});
    let unserved = json!({"metadata": {"labels": {"moorline.dev/shard": "none"}}});
    w.create(placed(with(kustomization("squat", json!({"sourceRef": source})), unserved), &neighbour(&w)));
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("app", json!({}));
    w.repo.remove("app/b.yaml");
    w.applied("ks/app", &w.push());

    grant(&w, "children", ALL, "kustomizations.moorline.dev");
    w.create(kustomization("infra", json!({"serviceAccountName": "boss", "suspend": true})));
    w.repo.write("top/infra.yaml", kustomization("infra", json!({"path": "mine"})));
    w.deploy("top", as_team(json!({"ignore": [{"paths": ["/spec/serviceAccountName"]}]})));
    assert_has(w.wait("ks/top", "AccessDenied").message(), "/boss");
    assert_eq!(w.get("ks/infra")["spec"]["path"], "infra");
}
