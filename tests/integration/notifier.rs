//! Notifiers. Gitea's commit statuses are in `push_hooks`.

use std::time::Duration;

use crate::support::{
    http::{request, signature},
    manifests::*,
    services::Service,
    stand_in::{Answer, OK, StandIn},
    *,
};

/// Its path at the stand-in is its name.
fn add(w: &World, service: &StandIn, name: &str, spec: Value) {
    let keys = json!({"address": format!("{}/{name}/hidden-path", service.url), "token": TOKEN});
    let trust = json!({"ca.crt": (!service.authority.is_empty()).then_some(&service.authority)});
    w.create(secret(name, with(keys, trust)));
    w.create(notifier(name, with(json!({"type": "generic", "secretRef": {"name": name}}), spec)));
    w.until(&format!("Notifier/{name}"), |notifier| {
        !notifier.reason().is_empty() && notifier.reason() != "Progressing"
    });
}

/// The events about `app` that went to one generic Notifier.
fn events(service: &StandIn, name: &str) -> Vec<String> {
    let ours =
        service.received().into_iter().filter(|r| r.path.starts_with(&format!("/{name}/")) && r.body["name"] == "app");
    ours.map(|request| request.body["event"].as_str().unwrap().to_owned()).collect()
}

fn commit(w: &World, file: &str, content: impl std::fmt::Display, reason: &str) {
    w.repo.write(file, content);
    w.attempted("ks/app", &w.push(), reason);
}

#[test]
fn each_event_is_told_once_and_only_to_those_who_asked() {
    let (w, service) = (World::gated(), StandIn::start());
    add(&w, &service, "all", json!({"cluster": "prod"}));
    add(&w, &service, "errors", json!({"severity": "error", "resources": [{"kind": "Kustomization", "name": "*"}]}));
    add(&w, &service, "others", json!({"resources": [{"kind": "*", "name": "other"}]}));
    add(&w, &service, "paused", json!({"suspend": true}));

    w.repo.write("app/s.yaml", secret("s", json!({"password": "hunter2-hunter2"})));
    let plan = w.propose("hunter2-hunter2");
    let waiting = service.wait("/all", "planWaiting");
    assert_eq!(waiting.headers["x-signature"], signature(TOKEN, &waiting.text));
    assert_eq!(
        json!([waiting.body["plan"], waiting.body["summary"], waiting.body["cluster"]]),
        json!([plan, "1 to update, 1 to create", "prod"])
    );
    assert_eq!(waiting.body["commit"], json!({"author": "test", "subject": "change"}));
    commit(&w, "README.md", "unrelated", "AwaitingApproval");
    let command = waiting.body["commands"][1].as_str().unwrap();
    w.moorline(command.strip_prefix("moorline ").unwrap()).ok();
    assert_has(service.wait("/all", "applied").body["approvedBy"].as_str().unwrap(), "\"admin\" (claimed)");

    w.patch("ks/app", json!({"spec": {"approvePlan": "auto"}}));
    w.wait("ks/app", "Succeeded");
    w.patch("cm/a", json!({"data": {"value": "by hand"}}));
    assert_has(service.wait("/all", r#""event":"drift""#).text, "undid drift");
    commit(&w, "app/bad.yaml", "a: [", "BuildFailed");
    commit(&w, "README.md", "still unrelated", "BuildFailed");
    service.wait("/all", "app/bad.yaml");
    service.wait("/errors", "app/bad.yaml");
    w.restart_on_empty_disk();
    w.reconcile("ks/app");
    commit(&w, "app/bad.yaml", "", "Succeeded");
    service.wait("/all", "recovered");
    service.wait("/errors", "recovered");

    assert_eq!(events(&service, "all"), ["planWaiting", "applied", "drift", "failed", "recovered"]);
    assert_eq!(events(&service, "errors"), ["failed", "recovered"]);
    assert_eq!([events(&service, "others"), events(&service, "paused")].concat(), [""; 0]);
    assert!(service.received().iter().all(|request| !request.text.contains("hunter2")));
}

#[test]
fn a_new_chat_hears_of_the_plan_that_waits_and_a_commit_message_stays_text() {
    let w = World::gated();
    let service = StandIn::start_with_tls(w.directory.path());
    w.repo.write("app/a.yaml", config_map("a", "2")).git("commit --quiet --all --message=<!channel>@everyone```*loud*");
    w.reconcile("gitrepo/repo");
    let plan = w.wait("ks/app", "AwaitingApproval").pending();
    for (kind, text) in [
        ("slack", "/blocks/1/text/text"),
        ("discord", "/embeds/0/description"),
        ("teams", "/attachments/0/content/body/3/inlines/0/text"),
    ] {
        add(&w, &service, kind, json!({"type": kind}));
        let message =
            service.wait(&format!("/{kind}"), &format!("moorline approve kustomization/app -n {} {plan}", w.ns));
        assert_has(message.body.pointer(text).unwrap().as_str().unwrap(), "everyone");
        assert_has(&message.text, "1 to update");
        assert_has(&message.text, "(data.value)");
        assert!(!message.text.contains("@everyone") && !message.text.contains("<!channel>"), "{}", message.text);
    }
    assert_eq!(service.received().len(), 3);
}

#[test]
fn a_failed_delivery_is_retried_as_asked_and_a_refused_one_is_shown() {
    let (w, service) = (World::gated(), StandIn::start());
    add(&w, &service, "hook", json!({}));
    service.answer(&[Answer::Reply("500 Oops", ""), Answer::Reply("429 Slow down\nRetry-After: 3", ""), OK]);
    w.propose("2");
    w.approve("ks/app");
    service.wait("/hook", "applied");
    let tries = service.received();
    assert_eq!(events(&service, "hook"), ["planWaiting", "planWaiting", "planWaiting", "applied"]);
    assert_eq!(tries[0].body["id"], tries[2].body["id"]);
    assert!(
        tries[1].at - tries[0].at >= Duration::from_millis(500) && tries[2].at - tries[1].at >= Duration::from_secs(3)
    );

    service.answer(&[Answer::Reply("404 Not Found", "hidden-reply"), OK]);
    w.propose("3");
    let failed = w.until("Notifier/hook", |notifier| notifier.message().contains("404"));
    assert_eq!(failed.reason(), "DeliveryFailed");
    w.approve("ks/app");
    w.wait("Notifier/hook", "Succeeded");
    assert_eq!(events(&service, "hook")[4..], ["planWaiting", "applied"]);
    assert!(!format!("{failed}{}{}", w.log(), w.get("events")).contains("hidden-"));
}

#[test]
fn a_notifier_that_is_mended_or_resumed_tells_what_it_missed() {
    let (w, service) = (World::gated(), StandIn::start());
    add(&w, &service, "typo", json!({}));
    service.answer(&[Answer::Reply("404 Not Found", ""), OK]);
    let plan = w.propose("2");
    w.wait("Notifier/typo", "DeliveryFailed");
    w.patch("secret/typo", json!({"stringData": {"address": format!("{}/mended/", service.url)}}));
    service.wait("/mended", &plan);

    w.moorline("suspend ntf/typo --for 1h").ok();
    w.until("Notifier/typo", |notifier| notifier["status"].to_string().contains("Suspended"));
    let next = w.propose("3");
    w.moorline("resume ntf/typo").ok();
    service.wait("/mended", &next);
    assert_eq!(events(&service, "mended"), ["planWaiting"; 2]);
}

#[test]
fn a_held_plan_is_told_after_a_failure_drift_whenever_it_returns_and_a_teardown_as_one() {
    let (w, service) = (World::new(), StandIn::start());
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/data.yaml", claim("data"));
    w.synced("app", json!({"driftDetection": {"mode": "warn"}}));
    add(&w, &service, "hook", json!({}));
    for _ in 0..2 {
        w.patch("cm/a", json!({"data": {"value": "hand"}}));
        w.wait("ks/app", "DriftDetected");
        w.patch("cm/a", json!({"data": {"value": "1"}}));
        w.wait("ks/app", "Succeeded");
    }
    let lift = w.refuse("UPDATE", "configmaps", "true");
    w.repo.remove("app/data.yaml");
    commit(&w, "app/a.yaml", config_map("a", "2"), "ApplyFailed");
    lift();
    w.reconcile("ks/app");
    commit(&w, "app/a.yaml", config_map("a", "3"), "AwaitingApproval");

    w.patch("ks/app", json!({"spec": {"approvePlan": "manual"}}));
    w.delete("ks/app");
    let plan = service.wait("/hook", r#""teardown":true"#).body["plan"].take();
    w.moorline(&format!("reject ks/app {} --comment=keep", plan.as_str().unwrap())).ok();
    let rejected = service.wait("/hook", "planRejected").body;
    assert_has(rejected["title"].as_str().unwrap(), "teardown plan-");
    assert_eq!(
        json!([rejected["decisions"][0]["channel"], rejected["decisions"][0]["identity"]]),
        json!(["cli", "admin"])
    );
    let told = ["drift", "drift", "failed", "applied", "planWaiting", "applied", "planWaiting", "planRejected"];
    assert_eq!(events(&service, "hook"), told);
}

#[test]
fn a_dead_endpoint_delays_no_reconcile_no_other_notifier_and_no_shutdown() {
    let (w, dead, alive) = (World::new(), StandIn::start(), StandIn::start());
    dead.answer(&[Answer::Silence]);
    add(&w, &dead, "dead", json!({"timeout": "1h"}));
    add(&w, &alive, "alive", json!({}));
    w.repo.write("app/a.yaml", config_map("a", "0"));
    w.synced("app", json!({}));
    dead.wait("/dead", "applied");
    (1..=3).for_each(|value| commit(&w, "app/a.yaml", config_map("a", &value.to_string()), "Succeeded"));
    until(|| events(&alive, "alive"), |events| *events == ["applied"; 4]);
    assert_eq!((dead.received().len(), w.take_daemon().unwrap().terminate()), (1, Some(0)));
}

#[test]
fn github_and_gitlab_get_a_status_for_each_commit() {
    let (w, service) = (World::gated(), StandIn::start());
    w.create(secret("host", json!({"token": TOKEN})));
    for kind in ["github", "gitlab"] {
        let address = format!("{}/team/infra.git", service.url);
        w.create(notifier(
            kind,
            json!({"type": kind, "address": address, "secretRef": {"name": "host"}, "cluster": "prod"}),
        ));
    }
    let both = |states: [&str; 2]| {
        let commit = w.repo.git("rev-parse HEAD");
        let wait =
            |path: &str, state| service.wait(&format!("{path}/statuses/{commit}"), &format!(r#""state":"{state}""#));
        [wait("/api/v3/repos/team/infra", states[0]), wait("/api/v4/projects/team%2Finfra", states[1])]
    };
    let [github, gitlab] = both(["success"; 2]);
    assert_eq!(
        (&*github.headers["authorization"], &*gitlab.headers["private-token"]),
        (&*format!("Bearer {TOKEN}"), TOKEN)
    );
    assert_eq!(github.body["context"], format!("moorline/prod/Kustomization/{}/app", w.ns));
    let plan = w.propose("2");
    both(["pending"; 2]);
    commit(&w, "README.md", "unrelated", "AwaitingApproval");
    both(["pending"; 2]);
    w.annotate("ks/app", "reject", &plan);
    both(["failure", "failed"]);
    commit(&w, "app/a.yaml", config_map("a", "1"), "Succeeded");
    both(["success"; 2]);
    commit(&w, "README.md", "nothing to apply", "Succeeded");
    both(["success"; 2]);
}

#[test]
fn a_real_alertmanager_fires_and_resolves() {
    let w = World::gated();
    let Some(manager) = Service::alertmanager(w.directory.path()) else { return missing("Alertmanager") };
    let alerts = || request(&manager.address, "GET /api/v2/alerts", &[], "").unwrap().json(200);
    let firing = |names: &[&str]| {
        let read = || {
            alerts().as_array().unwrap().iter().map(|alert| alert["labels"]["alertname"].clone()).collect::<Vec<_>>()
        };
        until(read, |firing| firing == names);
    };
    let plan = w.propose("2");
    w.create(notifier(
        "alerts",
        json!({"type": "alertmanager", "address": format!("http://{}", manager.address), "interval": "1s"}),
    ));
    firing(&["MoorlinePlanWaiting"]);
    let first = alerts()[0].take();
    assert_has(first["annotations"]["summary"].as_str().unwrap(), &plan);
    assert_eq!(
        until(|| alerts()[0].take(), |renewed| renewed["endsAt"] != first["endsAt"])["startsAt"],
        first["startsAt"]
    );
    commit(&w, "app/a.yaml", "a: [", "BuildFailed");
    firing(&["MoorlineFailed"]);
    commit(&w, "app/a.yaml", config_map("a", "1"), "Succeeded");
    firing(&[]);
}

#[test]
fn only_a_notifier_in_the_daemon_s_namespace_hears_of_others_and_none_speaks_while_observing() {
    let (w, service) = (World::gated(), StandIn::start());
    let everything = json!([{"kind": "*", "name": "*", "namespace": "*"}]);
    add(&w, &service, "nosy", json!({"resources": everything}));
    w.wait("Notifier/nosy", "AccessDenied");
    for (name, resources) in [("central", everything), ("local", Value::Null)] {
        let spec = json!({"type": "generic", "address": format!("{}/{name}/", service.url), "resources": resources});
        w.create(placed(notifier(name, spec), HOME));
    }
    w.propose("2");
    service.wait("/central", "planWaiting");
    w.start(&["--observe"]);
    w.wait("ks/app", "DriftDetected");
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    assert_eq!(["central", "local", "nosy"].map(|name| events(&service, name).len()), [1, 0, 0]);
}

#[test]
fn a_notifier_says_what_it_lacks_without_quoting_its_address() {
    let w = World::new();
    w.create(secret("bad", json!({"address": "hooks.invalid/hidden-path"})));
    for (index, (spec, reason, cause)) in [
        (json!({"type": "slack"}), "InvalidSpec", "set spec.address"),
        (json!({"type": "slack", "secretRef": {"name": "bad"}}), "InvalidSpec", "the Secret's address is not a URL"),
        (json!({"type": "slack", "secretRef": {"name": "none"}}), "AuthenticationFailed", "does not exist"),
        (json!({"type": "github", "address": "http://127.0.0.1/a"}), "InvalidSpec", "the repository's web address"),
        (json!({"type": "github", "address": "http://127.0.0.1/a/b"}), "AuthenticationFailed", "token is missing"),
    ]
    .into_iter()
    .enumerate()
    {
        w.create(notifier(&format!("n{index}"), spec));
        assert_has(w.wait(&format!("Notifier/n{index}"), reason).message(), cause);
    }
    assert!(!w.log().contains("hidden-path"));
}
