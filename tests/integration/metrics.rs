//! `/metrics`, and the alerts and dashboard that read it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::support::{http::request, manifests::*, services::Service, workloads::*, *};

fn monitoring(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("config/monitoring").join(file)
}

fn has_promtool() -> bool {
    command("promtool").arg("--version").output().is_ok()
}

fn scrape(w: &World) -> String {
    let reply = w.http("GET /metrics", &[], "");
    assert_eq!(reply.code, 200, "{}", reply.text);
    reply.text
}

/// The values of the series that match: a name without its prefix, then any `label=value`, separated by spaces.
fn values(w: &World, selector: &str) -> Vec<f64> {
    let mut words = selector.split(' ');
    let start = format!("moorline_{}{{", words.next().unwrap());
    let wanted: Vec<String> = words.map(|pair| format!("{}\"", pair.replace('=', "=\""))).collect();
    let value_of = |line: &str| -> Option<f64> {
        let (labels, value) = line.strip_prefix(start.as_str())?.split_once("} ")?;
        wanted.iter().all(|pair| labels.split(',').any(|label| label == pair.as_str())).then(|| value.parse().unwrap())
    };
    scrape(w).lines().filter_map(value_of).collect()
}

/// Waits until one series matches, and has this value.
#[track_caller]
fn wait_metric(w: &World, selector: &str, value: f64) {
    until(|| (selector, values(w, selector)), |(_, found)| *found == [value]);
}

fn deliver(w: &World, value: &str) {
    w.repo.write("app/a.yaml", config_map("a", value));
    w.applied("ks/app", &w.push());
}

/// `app` has had a commit and a repair, `gated` waits, `broken` fails, `watched` has drifted, and `web` is paused.
fn eventful() -> World {
    let w = World::new();
    for (directory, name) in [("app", "a"), ("gated", "g"), ("watched", "w")] {
        w.repo.write(&format!("{directory}/{name}.yaml"), config_map(name, "1"));
    }
    w.synced("app", json!({}));
    deliver(&w, "2");
    w.patch("cm/a", json!({"data": {"value": "hand"}}));
    w.wait_value("a", "2");

    w.create(kustomization("gated", json!({"approvePlan": "manual"})));
    w.create(kustomization("broken", json!({})));
    w.create(kustomization("watched", json!({"driftDetection": {"mode": "warn"}})));
    w.create(web("app:1", 3));
    w.create(managed("web", json!({"desiredState": "Paused"})));
    w.wait("ks/gated", "AwaitingApproval");
    w.wait("ks/broken", "BuildFailed");
    w.wait("ks/watched", "Succeeded");
    w.patch("cm/w", json!({"data": {"value": "hand"}}));
    w.wait("ks/watched", "DriftDetected");
    w.phase("Paused");
    w
}

#[test]
fn each_alert_fires_when_it_should_and_not_in_a_near_miss() {
    if !has_promtool() {
        return missing("promtool");
    }
    run(command("promtool").args(["check", "rules"]).arg(monitoring("alerts.yaml"))).ok();
    run(command("promtool").args(["test", "rules"]).arg(monitoring("alerts.test.yaml"))).ok();
    let [rules, cases] = ["alerts.yaml", "alerts.test.yaml"].map(|file| fs::read_to_string(monitoring(file)).unwrap());
    for name in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert_has(&cases, &format!("alertname=\"{name}\""));
    }
}

#[test]
fn metrics_say_what_happened_and_go_with_their_resource() {
    let w = eventful();
    for (selector, value) in [
        (&*format!("resource_state kind=Kustomization resource_namespace={} name=app state=ready", w.ns), 1.0),
        ("resource_state name=gated state=approval reason=AwaitingApproval", 1.0),
        ("resource_state name=broken state=failed lifecycle=Error reason=BuildFailed", 1.0),
        ("resource_ready name=app", 1.0),
        ("resource_ready name=broken", 0.0),
        ("resource_drifted name=watched", 1.0),
        ("drift_corrections_total name=app", 1.0),
        ("drift_corrections_total name=watched", 0.0),
        // Neither a first sync nor a repair is a delivery.
        ("commit_to_applied_seconds_count kind=Kustomization", 1.0),
        ("queue_depth kind=Kustomization", 0.0),
        ("workload_phase name=web phase=Paused", 1.0),
        ("workload_estimated_monthly_savings name=web", 7.64),
        ("workload_freed_cpu_cores name=web", 0.3),
        ("workload_freed_memory_bytes name=web", 300.0 * 1024.0 * 1024.0),
    ] {
        wait_metric(&w, selector, value);
    }
    for selector in [
        "pending_plan_age_seconds name=gated reason=AwaitingApproval",
        "reconciles_total kind=Kustomization result=succeeded",
        "reconciles_total kind=Kustomization result=failed",
        "reconciles_total kind=Kustomization result=gated",
        "reconcile_duration_seconds_sum kind=Kustomization",
        "commit_to_applied_seconds_sum kind=Kustomization",
        "fetch_duration_seconds_sum kind=GitRepository result=succeeded",
        "api_requests_total method=PATCH code=201 dry_run=true",
        "api_request_duration_seconds_sum method=PATCH",
    ] {
        until(|| (selector, values(&w, selector)), |(_, found)| found.len() == 1 && found[0] > 0.0);
    }
    for name in ["resource_drifted", "pending_plan_age_seconds", "workload_phase"] {
        assert_eq!(values(&w, name).len(), 1, "{name}");
    }

    if has_promtool() {
        // It reads the older format, in which a counter's HELP and TYPE name it with `_total`.
        let mut text = scrape(&w);
        for counter in ["reconciles", "drift_corrections", "api_requests"] {
            text = text.replace(&format!(" moorline_{counter} "), &format!(" moorline_{counter}_total "));
        }
        fs::write(w.file("metrics"), text).unwrap();
        run(command("promtool").args(["check", "metrics"]).stdin(fs::File::open(w.file("metrics")).unwrap())).ok();
    } else {
        missing("promtool");
    }

    w.approve("ks/gated");
    until(|| values(&w, "pending_plan_age_seconds"), |ages| ages.is_empty());
    for what in ["ks/app", "ks/broken", "mw/web"] {
        w.delete(what);
    }
    until(
        || scrape(&w),
        |text| !["app", "broken", "web"].iter().any(|name| text.contains(&format!("name=\"{name}\""))),
    );
    wait_metric(&w, "resource_ready name=gated", 1.0);
}

#[test]
fn a_real_prometheus_answers_every_query_of_the_dashboard_and_the_alerts() {
    let w = eventful();
    let rules = monitoring("alerts.yaml");
    let Some(prometheus) = Service::scraping_prometheus(w.directory.path(), &w.address(), &rules) else {
        return missing("prometheus");
    };
    let get = |path: &str| -> Value {
        request(&prometheus.address, &format!("GET /api/v1/{path}"), &[], "").unwrap().json(200)["data"].take()
    };
    let ask = |query: &str| -> Vec<Value> {
        let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        get(&format!("query?query={query}"))["result"].as_array().unwrap().clone()
    };
    // A quantile is NaN unless something happens between two scrapes.
    until(|| ask("moorline_commit_to_applied_seconds_count"), |samples| !samples.is_empty());
    deliver(&w, "3");

    let dashboard: Value = serde_json::from_str(&fs::read_to_string(monitoring("dashboard.json")).unwrap()).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "5m");
            let query = query.replace("$instance", &w.address()).replace("$namespace", &w.ns);
            until(|| (&query, ask(&query)), |(_, samples)| samples.iter().any(|sample| sample["value"][1] != "NaN"));
        }
    }

    let read_rules = || -> Vec<Value> { get("rules")["groups"][0]["rules"].as_array().cloned().unwrap_or_default() };
    until(read_rules, |rules| !rules.is_empty() && rules.iter().all(|rule| rule["health"] == "ok"));
    // These have begun to count. A young plan and a paused workload are no cause.
    let expected = ["MoorlineDriftStanding watched", "MoorlineResourceFailing broken"].map(str::to_owned);
    let expected = BTreeSet::from(expected);
    let describe = |alert: &Value| -> String {
        ["alertname", "name"].map(|label| alert["metric"][label].as_str().unwrap_or_default()).join(" ")
    };
    until(|| ask("ALERTS").iter().map(describe).collect::<BTreeSet<String>>(), |alerts| *alerts == expected);
}
