//! Suggestions and savings, in the commands, the metrics and the pages.

use super::*;
use crate::support::browser::Browser;

#[test]
fn suggestions_become_savings_and_what_has_no_requests_is_named() {
    let w = World::without_daemon();
    w.start(&[]);
    w.create(web("app:1", 3));
    w.create(deployment("bare", "app:1"));
    w.report_usage(3, "2m", "90Mi");
    // 300m of CPU cost 1 a second, and 2,628,000 a month. It sleeps for half of each day.
    let rates = json!({"rates": {"cpuPerHour": 12_000, "memoryPerHour": 0}});
    let hour = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).hour();
    let schedule =
        json!({"sleep": format!("0 {} * * *", (hour + 6) % 24), "wake": format!("0 {} * * *", (hour + 18) % 24)});
    w.create(policy("nights", json!({"mode": "suggest", "template": {"costTracking": rates, "schedule": schedule}})));
    assert_has(
        w.wait("wp/nights", "Succeeded").message(),
        "1 idle, 0 oversized, 2628000.00 a month to save, 1314000.00 of it by its template; 1 without requests",
    );
    assert_has(w.moorline("why wp/nights").ok(), "at most 6m of 300m CPU and 270Mi of 300Mi since 20");
    assert!(!w.exists("mw/deployment-web"));

    let total = || {
        serde_json::from_str::<Value>(&w.moorline("savings --month -o json").ok()).unwrap()["totals"]
            .as_array()
            .unwrap()
            .last()
            .cloned()
            .unwrap_or_default()
    };
    w.patch("wp/nights", json!({"spec": {"mode": "auto-manage", "template": {"dryRun": true}}}));
    w.wait("mw/deployment-web", "Succeeded");
    let dry =
        until(total, |total| total["perMonthIfEnabled"] == 1_314_000.0 && total["withoutRequests"][0].is_string());
    assert_eq!((&dry["saved"], &dry["perMonth"]), (&json!(0.0), &json!(0.0)));
    assert_has(w.moorline("savings").ok(), &format!("for lack of a CPU or memory request: Deployment/{}/bare", w.ns));

    w.patch("wp/nights", json!({"spec": {"template": {"dryRun": false}}}));
    until(total, |total| total["perMonth"] == 1_314_000.0);
    assert_has(w.moorline("savings --by namespace -o csv").ok(), &format!(",{},,0.00,", w.ns));
    assert_has(w.moorline("savings --month 2027-13").error(), "such as 2027-01");

    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let account = w.account("owner", "get,list,patch");
    browser.sign_in(&account, &format!("/resources/{}/workloadpolicies/nights", w.ns));
    browser.click("#sleep");
    until(total, |total| total["saved"].as_f64() > Some(0.0));
    assert_eq!(w.replicas(), 0);
    assert_has(w.http("GET /metrics", &[], "").text, "moorline_workload_without_requests{");
    browser.open("/savings");
    browser.wait_text("#workloads", "1314000.00");
    browser.wait_text("#without-requests", "/bare");
    browser.open(&format!("/resources/{}/managedworkloads/deployment-web", w.ns));
    browser.wait_text(".why", "put to sleep by hand; it wakes at");
    browser.click("#wake");
    w.until("deploy/web", |web| web["spec"]["replicas"] == 3);
    browser.assert_no_errors(&[401]);
}
