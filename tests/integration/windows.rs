//! Windows. Their arithmetic is tested with a clock that is passed in, beside the code.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::support::{manifests::*, *};

/// A window of `kind` that begins at the start of the minute that `time` is in.
fn window(kind: &str, time: Timestamp, duration: &str) -> Value {
    let local = time.to_zoned(TimeZone::get("Asia/Kolkata").unwrap());
    let schedule = format!("{} {} * * *", local.minute(), local.hour());
    json!({"kind": kind, "schedule": schedule, "duration": duration, "timeZone": "Asia/Kolkata"})
}

fn minute_of(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() / 60 * 60).unwrap()
}

fn set_windows(w: &World, windows: Value) {
    w.patch("ks/app", json!({"spec": {"windows": windows}}));
}

#[test]
fn an_approved_plan_waits_and_the_timer_applies_it_at_the_opening() {
    let w = World::gated();
    let plan = w.propose("2");
    let opening = minute_of(Timestamp::now() + SignedDuration::from_hours(3));
    set_windows(&w, json!([window("allow", opening, "1h")]));
    assert_has(w.moorline(&format!("approve ks/app {plan}")).ok(), &format!("the next window opens at {opening}"));
    let waiting = w.wait("ks/app", "WindowClosed");
    assert_eq!((waiting.standing(), waiting.pending()), (["Updating", "Interval"], plan.clone()));
    assert_eq!(w.last_decision()["plan"], plan);
    let why = w.moorline("why ks/app").ok();
    assert_has(&why, &format!("closed; the next window opens at {opening}, within "));
    assert_has(&why, "--override-window");
    w.restart_on_empty_disk();
    assert_eq!((w.reconcile("ks/app").pending(), w.value("a")), (plan.clone(), "1".into()));

    let start = minute_of(Timestamp::now());
    let seconds = Timestamp::now().duration_since(start).as_secs() + 3;
    set_windows(&w, json!([window("deny", start, &format!("{seconds}s"))]));
    w.wait_value("a", "2");
    assert!(Timestamp::now() >= start + SignedDuration::from_secs(seconds));
    let history = w.wait("ks/app", "Succeeded")["status"]["history"].take();
    assert_eq!(
        history.as_array().unwrap().iter().filter(|entry| entry["plan"] == plan && entry["by"].is_string()).count(),
        1
    );
}

#[test]
fn a_closed_window_holds_commits_repairs_and_teardown_and_an_override_covers_one_plan() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    set_windows(&w, json!([window("deny", Timestamp::now(), "5h"), window("allow", Timestamp::now(), "23h")]));
    w.wait("ks/app", "Succeeded");

    w.repo.write("app/a.yaml", config_map("a", "2"));
    let plan = w.attempted("ks/app", &w.push(), "WindowClosed").pending();
    assert_has(w.moorline("diff ks/app").ok(), "waits for a window");
    w.annotate("ks/app", "override-window", "plan-000000000000");
    assert_eq!((w.reconcile("ks/app").reason(), &*w.value("a")), ("WindowClosed", "1"));
    w.moorline(&format!("approve ks/app {plan} --override-window --comment=outage")).ok();
    w.wait("ks/app", "Succeeded");
    let expected = format!(
        r#"{plan} was let through a closed window by "admin" (claimed) through the moorline command: "outage""#
    );
    assert_eq!(
        (&w.last_decision()["message"], w.event("WindowOverridden"), &*w.value("a")),
        (&json!(expected), expected.clone(), "2")
    );

    w.patch("cm/a", json!({"data": {"value": "by hand"}}));
    let repair = w.wait("ks/app", "WindowClosed").pending();
    assert_eq!(w.value("a"), "by hand");
    let operator = w.account("operator", "get,patch");
    operator.call("POST kustomizations/app/approve", json!({"plan": repair, "overrideWindow": true})).json(202);
    w.wait("ks/app", "Succeeded");
    assert_eq!(
        (&w.last_decision()["reason"], &w.last_decision()["verified"]),
        (&json!("WindowOverridden"), &json!(true))
    );

    w.delete("ks/app");
    w.wait("ks/app", "WindowClosed");
    assert_eq!(w.value("a"), "2");
    set_windows(&w, Value::Null);
    w.wait_gone("cm/a");
}

#[test]
fn an_override_is_no_approval() {
    let w = World::gated();
    set_windows(&w, json!([window("deny", Timestamp::now(), "5h")]));
    w.annotate("ks/app", "override-window", &w.propose("2"));
    let waiting = w.reconcile("ks/app");
    assert_eq!((waiting.reason(), waiting.standing()[1], &*w.value("a")), ("AwaitingApproval", "Manual", "1"));
}

#[test]
fn a_window_that_cannot_work_is_an_invalid_spec_and_writes_nothing() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.deploy("app", json!({"windows": [{"kind": "deny", "schedule": "0 0 31 4 *", "duration": "1h"}]}));
    let stalled = w.wait("ks/app", "InvalidSpec");
    assert_eq!(
        (stalled.message(), stalled.is_stalled()),
        ("spec.windows[0].schedule: \"0 0 31 4 *\" never fires", true)
    );
    set_windows(&w, json!([{"kind": "deny", "schedule": "0 0 1 1 *", "duration": "0s"}]));
    assert_has(w.wait("ks/app", "InvalidSpec").message(), "spec.windows[0].duration");
    assert!(!w.exists("cm/a"));
}

#[test]
fn a_commit_that_opens_a_child_s_window_meets_the_parent_s_guard() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.repo.write("top/app.yaml", kustomization("app", json!({"windows": [window("deny", Timestamp::now(), "5h")]})));
    w.synced("top", json!({}));
    w.wait("ks/app", "WindowClosed");
    w.repo.write("top/app.yaml", kustomization("app", json!({})));
    assert_has(w.attempted("ks/top", &w.push(), "AwaitingApproval").message(), "loosens a gate");
    assert!(!w.exists("cm/a"));
    w.approve("ks/top");
    w.wait_value("a", "1");
}
