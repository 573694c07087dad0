//! `WorkloadPolicy`, and sleeping and waking by hand.

use super::*;

impl World {
    #[track_caller]
    fn wait_phase(&self, what: &str, phase: &str) -> Value {
        self.until(what, |mw| mw["status"]["phase"] == phase && mw.reason() == "Succeeded")
    }

    #[track_caller]
    fn wait_replicas(&self, what: &str, replicas: u32) {
        self.until(what, |workload| workload["spec"]["replicas"] == replicas);
    }
}

fn labelled(object: Value, labels: Value) -> Value {
    with(object, json!({"metadata": {"labels": labels}}))
}

fn cron_job(name: &str, spec: Value) -> Value {
    let base = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(name, "app:1")["spec"]}});
    object("batch/v1", "CronJob", name, json!({"spec": with(base, spec)}))
}

#[test]
fn a_pause_waits_for_only_one_status_write() {
    let w = managing(json!({}));
    w.wait_condition("Idle", "it has no idle policy");
    let requests = w.requests_during(|| {
        w.desire("Paused".into());
        w.wait_phase("mw/web", "Paused");
    });
    let before_scale = requests.iter().take_while(|request| !request.uri.contains("/scale?"));
    // The other announces the new spec, which a schedule does not need.
    assert_eq!(before_scale.filter(|request| request.uri.contains("/status")).count(), 2, "{requests:#?}");
}

#[test]
fn workloads_come_and_go_and_none_of_it_is_drift() {
    let w = World::new();
    w.repo
        .write("app/web.yaml", web("app:1", 3))
        .write("app/report.yaml", cron_job("report", json!({"suspend": false})));
    w.repo
        .write("app/tidy.yaml", cron_job("tidy", json!({})))
        .write("app/off.yaml", cron_job("off", json!({"suspend": true})));
    w.repo.write("app/policy.yaml", policy("nights", json!({"template": {"schedule": always(), "interval": "100ms"}})));
    w.create(labelled(sized("always-on", "app:1", 1), json!({"moorline.dev/ignore": "true"})));
    let synced = w.synced("app", json!({"wait": true}));
    let suspended =
        || ["report", "tidy", "off"].map(|name| w.get(&format!("cronjob/{name}"))["spec"]["suspend"] == true);
    for name in ["deployment-web", "cronjob-report", "cronjob-tidy", "cronjob-off"] {
        w.wait_phase(&format!("mw/{name}"), "Paused");
    }
    assert_eq!((w.replicas(), suspended(), w.exists("mw/deployment-always-on")), (json!(0), [true; 3], false));
    assert_eq!(w.reconcile("ks/app")["status"]["plan"], synced["status"]["plan"]);
    let why = w.moorline("why mw/deployment-web").ok();
    ["since its schedule says so; it wakes at 20", "WorkloadPolicy/", "moorline wake "]
        .iter()
        .for_each(|part| assert_has(&why, part));

    // The Kustomization and its source have timers of an hour, and the ManagedWorkloads none at all.
    let requests = w.requests_during(|| std::thread::sleep(std::time::Duration::from_secs(1)));
    assert!(requests.iter().all(|request| request.uri.contains("/events")), "{requests:#?}");

    w.create(sized("new", "app:1", 2));
    w.wait_replicas("deploy/new", 0);
    w.kubectl("label deploy/new moorline.dev/ignore=true").ok();
    w.wait_gone("mw/deployment-new");
    assert_eq!(w.get("deploy/new")["spec"]["replicas"], 2);
    w.until("wp/nights", |policy| policy["status"]["formerSavings"][0]["namespace"] == *w.ns);

    // An edit is undone, and a switch stands.
    w.patch("mw/cronjob-tidy", json!({"spec": {"desiredState": "Running", "pause": {"expireAfter": "1s"}}}));
    let edited = w.wait_phase("mw/cronjob-tidy", "Running");
    assert_eq!((&edited["spec"]["pause"], suspended()), (&Value::Null, [true, false, true]));

    w.create(managed("web", json!({})));
    w.wait_gone("mw/deployment-web");
    w.wait_phase("mw/web", "Running");
    assert_eq!(w.replicas(), 3);
    assert_has(w.moorline("why wp/nights").ok(), "/web manages it");

    w.repo.remove("app/policy.yaml");
    let applied = w.applied("ks/app", &w.push());
    assert_eq!((suspended(), w.exists("mw/cronjob-off")), ([false, false, true], false));
    assert_eq!(w.reconcile("ks/app")["status"]["plan"], applied["status"]["plan"]);
}

#[test]
fn a_trusted_policy_lends_its_rights_to_other_namespaces_and_a_tenant_s_does_not() {
    let w = World::without_daemon();
    w.start(&["--trust-all-namespaces=false", "--trusted-namespace", &w.ns]);
    let (tenant, picked) = (format!("{}-tenant", w.ns), json!({"matchLabels": {"estate": w.ns}}));
    let there = |what: &str| what.replace('/', &format!("/{tenant}/"));
    w.create(namespace(&tenant));
    w.create(placed(web("app:1", 3), &tenant));
    w.create(placed(labelled(sized("spared", "app:1", 1), json!({"tier": "core"})), &tenant));
    let others = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["core"]}]});
    let spec = json!({"namespaceSelector": picked, "selector": others, "template": {"schedule": always()}});
    w.create(policy("nights", spec.clone()));
    assert_has(w.wait("wp/nights", "Succeeded").message(), "covers 0 workloads");
    w.kubectl(&format!("label ns/{tenant} estate={}", w.ns)).ok();
    let made = w.wait_phase(&there("mw/deployment-web"), "Paused");

    // Its labels and annotations lend nothing to another spec.
    let marks = json!({"labels": made["metadata"]["labels"], "annotations": made["metadata"]["annotations"]});
    w.moorline("suspend wp/nights").ok();
    w.until(&there("mw/deployment-web"), |mw| mw["spec"]["suspend"] == true);
    w.create(placed(with(managed("spared", json!({"desiredState": "Paused"})), json!({"metadata": marks})), &tenant));
    assert_has(w.wait(&there("mw/spared"), "DependencyNotReady").message(), "is not the one that WorkloadPolicy/");
    w.moorline("resume wp/nights").ok();
    w.wait_gone(&there("mw/spared"));
    assert_eq!(w.get(&there("deploy/spared"))["metadata"]["generation"], 1);

    w.create(placed(policy("greedy", spec), &tenant));
    assert_has(w.wait(&there("wp/greedy"), "AccessDenied").message(), "spec.namespaceSelector needs");
    w.kubectl(&format!("label ns/{tenant} estate-")).ok();
    w.wait_replicas(&there("deploy/web"), 3);
}

#[test]
fn a_policy_that_destroys_all_its_workloads_waits_for_approval() {
    let w = World::without_daemon();
    w.start(&[]);
    ["a", "b", "c"].iter().for_each(|name| _ = w.create(sized(name, "app:1", 1)));
    w.create(policy(
        "old",
        json!({"template": {"schedule": always(), "pause": {"expireAfter": "72h", "expireAction": "Destroy"}}}),
    ));
    w.wait_phase("mw/deployment-a", "Paused");
    w.wait_phase("mw/deployment-b", "Paused");
    w.wait_phase("mw/deployment-c", "Paused");
    assert_has(w.moorline("why mw/deployment-a").ok(), "within 72h; to keep it, `moorline wake");

    w.patch("wp/old", json!({"spec": {"template": {"pause": {"expireAfter": "1s"}}}}));
    w.wait("mw/deployment-b", "AwaitingApproval");
    w.wait("mw/deployment-a", "AwaitingApproval");
    assert_has(w.moorline("diff mw/deployment-a").stdout, "all or most");
    w.wait("mw/deployment-c", "AwaitingApproval");
    let why = w.moorline("why wp/old").ok();
    ["3 AwaitingApproval", "`moorline approve "].iter().for_each(|part| assert_has(&why, part));
    // Sparing one lets no other through.
    w.moorline("wake c").ok();
    w.wait_phase("mw/deployment-c", "Running");
    assert_eq!(w.reconcile("mw/deployment-b").reason(), "AwaitingApproval");
    w.approve("mw/deployment-a");
    w.wait_phase("mw/deployment-a", "Destroyed");
    assert_eq!((w.reconcile("wp/old")["status"]["workloads"].as_u64(), w.exists("deploy/b")), (Some(3), true));

    w.moorline("wake a").ok();
    w.wait_replicas("deploy/a", 1);
}

#[test]
fn a_dependency_wakes_first_and_sleeps_last() {
    let w = World::without_daemon();
    w.start(&[]);
    w.create(sized("db", "app:1", 1));
    w.create(labelled(annotated(web("app:1", 3), "moorline.dev/depends-on", "db"), json!({"team": "shop"})));
    w.create(policy("all", json!({})));
    let (db, service) = ("mw/deployment-db", "mw/deployment-web");
    w.wait_phase(service, "Running");
    let scaled_during = |args: &str, phase: &str| {
        let requests = w.requests_during(|| {
            w.moorline(args).ok();
            [db, service].iter().for_each(|what| _ = w.wait_phase(what, phase));
        });
        let paths = requests.iter().filter_map(|request| request.uri.split('?').next());
        let names = paths.filter_map(|path| path.strip_suffix("/scale")?.rsplit('/').next());
        Vec::from_iter(names).join(" ")
    };
    assert_eq!(scaled_during("sleep --all --comment weekend", "Paused"), "web db");
    assert_has(w.get(db).message(), "since it was put to sleep by hand");
    assert_eq!(scaled_during("wake wp/all --for 1s", "Running"), "db web");

    w.patch("wp/all", json!({"spec": {"template": {"schedule": always()}}}));
    [db, service].iter().for_each(|what| _ = w.wait_phase(what, "Paused"));
    assert_eq!(scaled_during("wake -l team=shop", "Running"), "db web");
    assert_has(w.get(db).message(), "/deployment-web needs it");
    assert_eq!(scaled_during("sleep deploy/web --for 1h", "Paused"), "web db");
    assert_has(w.moorline(&format!("audit {db}")).ok(), "asked to sleep until woken: \"weekend\"");
    assert_has(w.moorline("wake nothing").error(), "no such managed workload");

    w.kubectl("annotate deploy/db moorline.dev/depends-on=web").ok();
    w.wait(service, "DependencyCycle");
    w.moorline("wake web").ok();
    w.wait_replicas("deploy/web", 3);
    // A dry run would resume nothing, so they get their replicas back first.
    w.patch("wp/all", json!({"spec": {"template": {"dryRun": true}}}));
    w.wait_replicas("deploy/db", 1);
    w.until(db, |mw| mw["spec"]["dryRun"] == true);
}
