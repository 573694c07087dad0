//! Changes that a plain server-side apply refuses, or gets wrong in silence.

use crate::support::{charts::release, manifests::*, *};

fn with_env(names: &[&str]) -> Value {
    let env = Vec::from_iter(names.iter().map(|name| json!({"name": name, "value": "1"})));
    with(
        deployment("web", ""),
        json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "i:1", "env": env}]}}}}),
    )
}

fn env_of(deployment: &Value) -> Vec<&str> {
    let env = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
    env.iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn values_that_are_emptied_stay_a_map() {
    let w = World::new();
    w.chart("1.0.0");
    for values in [json!({"limits": {"cpu": "large"}}), json!({"limits": {}}), json!({"a": 1}), json!({})] {
        w.repo.write("app/release.yaml", release("app", json!({"values": values, "suspend": true})));
        let revision = if w.exists("ks/app") { w.push() } else { w.deploy("app", json!({})) };
        w.applied("ks/app", &revision);
        assert_eq!(w.get("hr/app")["spec"]["values"], values);
    }
}

#[test]
fn another_appliers_fields_go_and_a_controllers_stay() {
    let w = World::new();
    let made_by = |path: &str, object: Value| {
        w.api.send("POST", &format!("{}?fieldManager=argocd-controller", w.path(path)), &object).unwrap()
    };
    made_by("deploy", with_env(&["A", "B", "OLD"]));
    w.kubectl("set env deploy/web INJECTED=1 --field-manager=injector").ok();
    w.patch(&format!("{}/scale", w.path("deploy/web")), json!({"spec": {"replicas": 0}}));
    // Git only adds a key to this one.
    made_by("cm", config_map("shared", "theirs"));
    w.repo.write("app/shared.yaml", object("v1", "ConfigMap", "shared", json!({"data": {"more": "ours"}})));
    w.repo.write("app/web.yaml", with_env(&["A", "B"]));
    w.synced("app", json!({}));
    assert_eq!(env_of(&w.get("deploy/web")), ["A", "B", "INJECTED"]);
    assert_eq!(w.get("cm/shared")["data"], json!({"value": "theirs", "more": "ours"}));

    w.repo.write("app/web.yaml", with_env(&["A"]));
    w.applied("ks/app", &w.push());
    let live = w.get("deploy/web");
    assert_eq!((env_of(&live), &live["spec"]["replicas"]), (vec!["A", "INJECTED"], &json!(0)));

    // Keys of another tool's ConfigMap are not removed unasked.
    made_by("cm", with(config_map("auth", "1"), json!({"data": {"users": "admin"}})));
    w.repo.write("app/auth.yaml", config_map("auth", "1"));
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/app").ok(), "it loses the keys users, which argocd-controller has set");
}

#[test]
fn a_port_stays_one_port_whoever_changes_its_number() {
    let w = World::new();
    let service =
        |port: u16| object("v1", "Service", "web", json!({"spec": {"ports": [{"name": "http", "port": port}]}}));
    let ports = || {
        Vec::from_iter(w.get("services/web")["spec"]["ports"].as_array().unwrap().iter().map(|one| one["port"].clone()))
    };
    w.api.send("POST", &w.path("services"), &service(80)).unwrap();
    w.repo.write("app/web.yaml", service(81));
    w.synced("app", json!({}));
    assert_eq!(ports(), [81]);
    w.patch("services/web", service(82));
    until(ports, |ports| *ports == [81]);
}

#[test]
fn a_new_api_version_with_a_new_default_trips_no_change() {
    let w = World::new();
    let group = format!("{}.example", w.ns);
    let widget =
        |version: &str, a: &str| object(&format!("{group}/{version}"), "Widget", "w", json!({"spec": {"a": a}}));
    let mut crd = widget_crd(&group, &["v1"], &["a"]);
    w.repo.write("app/crd.yaml", &crd).write("app/w.yaml", widget("v1", "1"));
    w.synced("app", json!({}));
    let path = |version: &str| format!("/apis/{group}/{version}/namespaces/{}/widgets/w", w.ns);
    w.patch(&path("v1"), json!({"metadata": {"labels": {"operator": "seen"}}}));

    crd = widget_crd(&group, &["v2", "v1"], &["a"]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["b"] =
        json!({"type": "string", "default": "new"});
    w.repo.write("app/crd.yaml", crd);
    for a in ["1", "2", "3"] {
        w.repo.write("app/w.yaml", widget("v2", a));
        w.applied("ks/app", &w.push());
        assert_eq!(w.get(&path("v2"))["spec"], json!({"a": a, "b": "new"}));
    }
    assert_eq!(w.get(&path("v2"))["metadata"]["labels"]["operator"], "seen");
}

#[test]
fn force_replaces_for_any_field_that_cannot_change_but_not_for_a_policy() {
    let w = World::new();
    let write = |policy: &str, value: u8| {
        let storage = json!({"provisioner": "example.com/none", "reclaimPolicy": policy});
        w.repo.write("app/storage.yaml", object("storage.k8s.io/v1", "StorageClass", &w.ns, storage));
        w.repo.write(
            "app/priority.yaml",
            object("scheduling.k8s.io/v1", "PriorityClass", &w.ns, json!({"value": value})),
        );
    };
    write("Delete", 1);
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({"force": true}));
    write("Retain", 2);
    w.applied("ks/app", &w.push());
    assert_eq!(w.get(&format!("/apis/storage.k8s.io/v1/storageclasses/{}", w.ns))["reclaimPolicy"], "Retain");
    assert_eq!(w.get(&format!("/apis/scheduling.k8s.io/v1/priorityclasses/{}", w.ns))["value"], 2);

    let (uid, lift) = (w.get("cm/a").uid(), w.refuse_even_dry_runs("UPDATE", "configmaps"));
    w.repo.write("app/a.yaml", config_map("a", "2"));
    assert_has(w.attempted("ks/app", &w.push(), "PlanFailed").message(), "injected fault");
    assert_eq!(w.get("cm/a").uid(), uid);
    lift();
}

#[test]
fn an_ordinary_commit_costs_one_read_one_dry_run_and_one_write_even_after_a_take_over() {
    let w = World::new();
    w.create(with_env(&["A", "OLD"]));
    w.repo.write("app/web.yaml", with(with_env(&["A"]), json!({"spec": {"replicas": 0}})));
    w.synced("app", json!({}));
    w.until("deploy/web", |live| live["status"]["observedGeneration"] == live["metadata"]["generation"]);
    w.repo.write("app/web.yaml", with(with_env(&["B"]), json!({"spec": {"replicas": 0}})));
    let requests = w.requests_during(|| drop(w.applied("ks/app", &w.push())));
    let own: Vec<_> = requests.iter().filter(|one| one.uri.contains("/deployments/")).collect();
    // Its controller's changes to an annotation have it looked at again, before and after.
    let write = own.iter().position(|one| one.writes()).unwrap();
    assert_eq!(Vec::from_iter(own[write - 2..=write].iter().map(|one| &*one.verb)), ["get", "patch", "patch"]);
    assert!(own.iter().all(|one| one.verb != "update") && !own[write + 1..].iter().any(|one| one.writes()), "{own:?}");
}

#[test]
fn a_hotfix_that_git_has_moved_away_from_is_told_everywhere() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    w.kubectl("annotate cm a moorline.dev/reconcile=disabled").ok();
    assert!(w.reconcile("ks/app")["status"]["skipped"].is_null(), "it does not differ yet");
    w.repo.write("app/a.yaml", config_map("a", "2"));
    let (ks, named) = (w.applied("ks/app", &w.push()), format!("ConfigMap/{}/a", w.ns));
    assert_eq!(ks["status"]["skipped"], json!([named]));
    assert_has(w.moorline("get ks").ok(), "Succeeded (1 skipped)");
    let why = w.moorline("why ks/app").ok();
    assert_has(&why, &format!("skipped, and different from Git: {named}"));
    assert_has(&why, "remove moorline.dev/reconcile=disabled");
    assert_has(w.http("GET /metrics", &[], "").text, "moorline_resource_skipped_objects{");

    w.patch("cm/a", json!({"data": {"value": "2"}}));
    w.until("ks/app", |ks| ks["status"]["skipped"].is_null() && !ks.message().contains("skipped"));
}

#[test]
fn the_servers_warnings_are_in_the_plan_and_a_pod_that_never_starts_is_named() {
    let w = World::new();
    w.patch(
        &format!("ns/{}", w.ns),
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}),
    );
    w.repo.write("app/web.yaml", simulated(deployment("web", "i:1"), "pending"));
    w.deploy("app", json!({"approvePlan": "manual", "wait": true, "timeout": "5s"}));
    w.wait("ks/app", "AwaitingApproval");
    assert_has(w.moorline("diff ks/app").ok(), "! warning: would violate PodSecurity \"restricted:latest\"");
    w.approve("ks/app");
    assert_has(w.event("AppliedWithWarning"), "PodSecurity");

    // In the kubelet's place.
    let pod = until(|| w.api.list(&w.path("pods")), |pods| !pods.is_empty())[0]["metadata"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    let state = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}});
    let container =
        json!({"name": "app", "image": "i:1", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    w.patch(
        &format!("{}/status", w.path(&format!("pods/{pod}"))),
        json!({"status": {"containerStatuses": [container]}}),
    );
    w.wait("ks/app", "HealthCheckFailed");
    assert_has(w.reconcile("ks/app").message(), &format!("{pod}: container app is in ImagePullBackOff: no such tag"));
    assert!(!w.moorline("why ks/app").ok().contains("commit a fix"));
}

#[test]
fn what_a_controller_puts_into_an_empty_field_stays_and_a_last_key_goes_after_a_take_over() {
    let w = World::new();
    let (rbac, role) =
        ("rbac.authorization.k8s.io/v1", format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{}", w.ns));
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    w.repo.write(
        "app/role.yaml",
        object(
            rbac,
            "ClusterRole",
            &w.ns,
            json!({"aggregationRule": {"clusterRoleSelectors": [selector]}, "rules": []}),
        ),
    );
    w.repo.write("app/account.yaml", object("v1", "ServiceAccount", "a", json!({"imagePullSecrets": []})));
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], \
                 resources: {requests: {storage: 1Gi}}, storageClassName: null, volumeName: ''}}";
    w.repo.write("app/claim.yaml", claim).write("app/map.yaml", config_map("a", "1"));
    let map = w.repo.0.join("app/map.yaml");
    w.kubectl(&format!("apply --server-side --field-manager=another-applier -f {}", map.display())).ok();
    w.synced("app", json!({}));
    let fill =
        |path: &str, patch: Value| w.api.send("PATCH", &format!("{path}?fieldManager=a-controller"), &patch).unwrap();
    let account = format!("/api/v1/namespaces/{}/serviceaccounts/a", w.ns);
    fill(&account, json!({"imagePullSecrets": [{"name": "pull"}]}));
    fill(&format!("/api/v1/namespaces/{}/persistentvolumeclaims/a", w.ns), json!({"spec": {"storageClassName": "s"}}));
    fill(&role, json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}));

    w.repo.write("app/map.yaml", object("v1", "ConfigMap", "a", json!({})));
    w.applied("ks/app", &w.push());
    assert_eq!(w.reconcile("ks/app").reason(), "Succeeded");
    assert_eq!(
        (&w.get(&account)["imagePullSecrets"][0]["name"], &w.get("cm/a")["data"]),
        (&json!("pull"), &Value::Null)
    );
    assert!(!w.log().contains("undid drift"), "{}", w.log());
}
