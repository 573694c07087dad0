//! Getting objects into the cluster.

use crate::support::{manifests::*, *};

#[test]
fn a_first_sync_passes_through_creating_and_kubectl_can_wait_for_it() {
    let w = World::new();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("b", "2")]});
    w.repo.write("app/a.yml", config_map("a", "1")).write("app/deep/b.JSON", list).write("app/values.yaml", "x: 1");
    let revision = w.deploy("app", json!({}));
    w.kubectl("wait --for=condition=Ready ks/app --timeout=60s").ok();

    let status = &w.applied("ks/app", &revision)["status"];
    let history: Vec<_> = status["history"].as_array().unwrap().iter().map(|entry| &entry["lifecycle"]).collect();
    assert_eq!(history, ["Active", "Creating", "Pending"]);
    assert_eq!((&status["state"], &status["plan"]["summary"]), (&json!("Succeeded"), &json!("2 to create")));
    assert_eq!([w.value("a"), w.value("b")], ["1", "2"]);
    assert_has(w.event("PlanApplied"), &format!("create ConfigMap/{}/a", w.ns));
    assert_has(w.event("FileSkipped"), "app/values.yaml");
}

#[test]
fn definitions_and_their_users_converge_in_one_plan() {
    let w = World::new();
    let (group, ns) = (format!("{}.example", w.ns), format!("{}-new", w.ns));
    let pod =
        |name, spec| object("v1", "Pod", name, json!({"spec": with(json!({"containers": containers("i")}), spec)}));
    let widget = |spec| placed(object(&format!("{group}/v1"), "Widget", "w", json!({"spec": spec})), &ns);
    w.repo.write("app/1.yaml", widget(json!({"a": "1"})));
    w.repo.write("app/2.yaml", placed(pod("default-account", json!({})), &ns));
    w.repo.write("app/3.yaml", pod("own-account", json!({"serviceAccountName": "runner"})));
    w.repo.write("app/4.yaml", object("v1", "ServiceAccount", "runner", json!({})));
    w.repo.write("app/5.yaml", namespace(&ns)).write("app/6.yaml", widget_crd(&group, &["v1"], &["a"]));
    let revision = w.deploy("app", json!({"approvePlan": "manual"}));
    assert_eq!(w.wait("ks/app", "AwaitingApproval")["status"]["plan"]["summary"], "6 to create");
    w.approve("ks/app");
    assert!(!w.applied("ks/app", &revision)["status"]["history"].to_string().contains("Error"));
    assert!(w.exists(&format!("pods/{ns}/default-account")) && w.exists("pods/own-account"));

    // A new field, and its first use.
    w.repo.write("app/1.yaml", widget(json!({"b": "2"}))).write("app/6.yaml", widget_crd(&group, &["v1"], &["a", "b"]));
    let revision = w.push();
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    assert_eq!(w.get(&format!("/apis/{group}/v1/namespaces/{ns}/widgets/w"))["spec"], json!({"b": "2"}));
}

#[test]
fn one_invalid_object_stops_the_plan_before_its_first_write() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.repo.write("app/z.yaml", with(deployment("z", "i"), json!({"spec": {"replicsa": 2}})));
    w.deploy("app", json!({}));
    let failed = w.wait("ks/app", "PlanFailed");
    assert_has(failed.message(), "app/z.yaml:1");
    assert_has(failed.message(), "replicsa");
    assert_eq!((failed.standing(), w.exists("cm/a")), (["Error", "RetryInterval"], false));
}

#[test]
fn force_replaces_only_with_a_valid_object() {
    let w = World::new();
    let service = |spec| object("v1", "Service", "web", json!({"spec": spec}));
    w.repo.write("app/web.yaml", service(json!({"ports": [{"port": 80}]}))).write("app/job.yaml", job("job", "v1"));
    w.synced("app", json!({}));
    let (service_uid, job_uid) = (w.get("services/web").uid(), w.get("jobs/job").uid());

    w.repo.write("app/job.yaml", job("job", "v2"));
    let revision = w.push();
    assert_has(w.attempted("ks/app", &revision, "PlanFailed").message(), "immutable");
    w.patch("ks/app", json!({"spec": {"force": true}}));
    w.applied("ks/app", &revision);
    assert_ne!(w.get("jobs/job").uid(), job_uid);
    assert_eq!(w.get("jobs/job")["spec"]["template"]["spec"]["containers"][0]["image"], "v2");

    // No ports, and then no ports together with a change that is immutable.
    for spec in [json!({"selector": {"a": "b"}}), json!({"clusterIP": "10.96.200.200"})] {
        w.repo.write("app/web.yaml", service(spec));
        assert_has(w.attempted("ks/app", &w.push(), "PlanFailed").message(), "spec.ports");
        assert_eq!(w.get("services/web").uid(), service_uid);
    }
}

#[test]
fn replacing_a_claim_is_guarded_and_one_approval_covers_both_halves() {
    let w = World::new();
    let forced = |mode| {
        annotated(with(claim("data"), json!({"spec": {"accessModes": [mode]}})), "moorline.dev/force", "enabled")
    };
    w.repo.write("app/data.yaml", forced("ReadWriteOnce"));
    w.synced("app", json!({}));
    let before = w.until("pvc/data", |claim| claim["status"]["phase"] == "Bound").uid();
    w.patch("pvc/data", json!({"metadata": {"finalizers": ["test.example/hold"]}}));
    w.repo.write("app/data.yaml", forced("ReadWriteMany"));
    let revision = w.push();
    assert_has(w.wait("ks/app", "AwaitingApproval").message(), "1 to replace");
    w.approve("ks/app");
    w.until("ks/app", |ks| ks.message().contains("to be deleted"));
    w.patch("pvc/data", json!({"metadata": {"finalizers": null}}));
    w.applied("ks/app", &revision);
    assert_ne!(w.get("pvc/data").uid(), before);
}

#[test]
fn a_key_removed_from_string_data_leaves_the_secret() {
    let w = World::new();
    w.repo.write("app/s.yaml", secret("s", json!({"a": "x", "b": "y"})));
    w.synced("app", json!({}));
    w.repo.write("app/s.yaml", secret("s", json!({"a": "x"})));
    w.applied("ks/app", &w.push());
    assert_eq!(w.get("secret/s")["data"], json!({"a": "eA=="}));
}

#[test]
fn adopting_is_a_listed_change_that_keeps_the_object() {
    let w = World::new();
    w.repo.write("app/web.yaml", deployment("web", "v1"));
    w.kubectl(&format!("apply -f {}/app/web.yaml", w.repo.url())).ok();
    let before = w.get("deploy/web");
    let revision = w.deploy("app", json!({"approvePlan": "manual"}));
    w.wait("ks/app", "AwaitingApproval");
    let plan = w.moorline("diff ks/app").ok();
    assert_has(&plan, "adopts an existing object");
    assert!(!plan.contains(" spec."), "the defaults that kubectl owns are no change: {plan}");
    w.approve("ks/app");
    w.applied("ks/app", &revision);
    let after = w.get("deploy/web");
    assert_eq!((after.uid(), &after["spec"]), (before.uid(), &before["spec"]));
}

#[test]
fn an_object_that_appears_or_changes_during_the_apply_is_not_overwritten() {
    for existing in [false, true] {
        let w = World::new();
        let ns = format!("{}-new", w.ns);
        // Until the Pod's account comes, its stage waits, and so does the later one with the binding.
        let pod = json!({"spec": {"serviceAccountName": "late", "containers": containers("i")}});
        let policy = |name| {
            let spec = json!({"policyName": name, "validationActions": ["Audit"]});
            object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", &ns, json!({"spec": spec}))
        };
        let collection = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
        let path = format!("{collection}/{ns}");
        if existing {
            w.api.send("POST", collection, &policy("before")).unwrap();
        }
        w.repo.write("app/ns.yaml", namespace(&ns)).write("app/pod.yaml", placed(object("v1", "Pod", "p", pod), &ns));
        w.repo.write("app/policy.yaml", policy("git"));
        w.deploy("app", json!({"approvePlan": "manual"}));
        let approved = w.approve("ks/app");
        w.until(&format!("ns/{ns}"), Value::is_object);
        if existing {
            w.patch(&path, policy("meanwhile"));
        } else {
            w.api.send("POST", collection, &policy("meanwhile")).unwrap();
        }
        w.api
            .send(
                "POST",
                &w.path(&format!("serviceaccounts/{ns}/")),
                &object("v1", "ServiceAccount", "late", json!({})),
            )
            .unwrap();
        assert_ne!(w.wait("ks/app", "AwaitingApproval").pending(), approved);
        assert_eq!(w.get(&path)["spec"]["policyName"], "meanwhile");
    }
}

#[test]
fn annotations_on_a_manifest_change_how_it_is_applied() {
    let w = World::new();
    let once = |value| annotated(config_map("once", value), "moorline.dev/ssa", "IfNotPresent");
    w.repo.write("app/once.yaml", once("1"));
    w.repo.write("app/merge.yaml", annotated(config_map("merge", "1"), "moorline.dev/ssa", "Merge"));
    w.repo.write("app/never.yaml", annotated(config_map("never", "1"), "moorline.dev/reconcile", "disabled"));
    w.synced("app", json!({}));
    w.kubectl(r#"patch cm merge -p {"data":{"mine":"kept"}}"#).ok();
    w.repo.write("app/once.yaml", once("2"));
    w.applied("ks/app", &w.push());
    w.reconcile("ks/app");
    assert_eq!([w.value("once"), w.value("never")], ["1", ""]);
    assert_eq!(w.get("cm/merge")["data"]["mine"], "kept");
}

#[test]
fn target_namespace_moves_namespaced_objects_only() {
    let w = World::new();
    let target = format!("{}-target", w.ns);
    w.create(namespace(&target));
    w.repo.write("app/a.yaml", placed(config_map("a", "1"), "elsewhere"));
    w.repo.write("app/role.yaml", object("rbac.authorization.k8s.io/v1", "ClusterRole", &w.ns, json!({})));
    w.synced("app", json!({"targetNamespace": target}));
    assert_eq!(w.value(&format!("{target}/a")), "1");
    assert!(w.exists(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{}", w.ns)));
}

#[test]
fn an_aggregated_api_that_is_down_stops_no_other_group_and_loses_no_object() {
    // While it is down, no namespace can be deleted, so no other test may have this control plane.
    let w = World::pristine();
    w.start(&[]);
    w.add_source();
    let widget = |name| object("down.example/v1", "Widget", name, json!({}));
    w.repo.write("crd/crd.yaml", widget_crd("down.example", &["v1"], &[]));
    w.synced("crd", json!({}));
    w.repo.write("app/kept.yaml", widget("kept")).write("app/dropped.yaml", widget("dropped"));
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));

    let (service, widgets) = (
        "/apis/apiregistration.k8s.io/v1/apiservices/v1.down.example",
        format!("/apis/down.example/v1/namespaces/{}/widgets", w.ns),
    );
    let unmanaged = json!({"labels": {"kube-aggregator.kubernetes.io/automanaged": null}});
    let nowhere = json!({"insecureSkipTLSVerify": true, "service": {"name": "none", "namespace": w.ns, "port": 443}});
    w.patch(service, json!({"metadata": unmanaged, "spec": nowhere}));
    eventually(|| matches!(w.api.send("GET", &widgets, &Value::Null), Err((503, _))));
    w.repo.write("app/a.yaml", config_map("a", "2")).remove("app/dropped.yaml");
    let revision = w.push();
    assert_has(w.attempted("ks/app", &revision, "ApplyFailed").message(), "unavailable");
    assert_eq!(w.value("a"), "2");

    w.patch(service, json!({"spec": {"service": null, "insecureSkipTLSVerify": null}}));
    eventually(|| w.api.send("GET", &widgets, &Value::Null).is_ok());
    w.reconcile("ks/app");
    w.applied("ks/app", &revision);
    assert!(w.exists(&format!("{widgets}/kept")) && !w.exists(&format!("{widgets}/dropped")));
}
