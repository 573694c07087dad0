//! Timing rules, on an injected clock.

use std::time::Duration;

use jiff::civil::Weekday;
use jiff::{Timestamp, Zoned};
use serde_json::{Value, json};

use super::*;
use crate::api::workload::Claim;
use crate::workload::ScaledObject;

const MINUTE: Duration = Duration::from_mins(1);
const START_UP: Duration = Duration::from_mins(3);

/// A workload whose Pods take a while to start, and the daemon's part in it.
struct Bench {
    rules: Rules,
    status: WorkloadStatus,
    forecast: Forecast,
    now: Timestamp,
    target: Option<Target>,
    ready_at: Timestamp,
    watched_since: Timestamp,
    cpu: f64,
    signal: Option<Signal>,
    neighbours: Neighbours,
    removal: Option<Removal>,
    told: Vec<Reason>,
}

fn rules(mut spec: Value) -> Rules {
    spec["target"] = json!({"name": "web"});
    Rules::new(serde_json::from_value(spec).unwrap()).unwrap()
}

impl Bench {
    fn new(spec: Value, start: &str) -> Self {
        let (now, claims) = (start.parse().unwrap(), vec![Claim::default()]);
        let target =
            Some(Target { replicas: 2, requests: Usage { cpu: 500.0, memory: 1e9 }, claims, ..Target::default() });
        let (status, forecast, told) = Default::default();
        Self {
            rules: rules(spec),
            status,
            forecast,
            now,
            target,
            ready_at: now,
            watched_since: now,
            cpu: 0.0,
            signal: None,
            neighbours: Neighbours::default(),
            removal: None,
            told,
        }
    }

    fn replicas(&self) -> i32 {
        self.target.as_ref().map_or(0, |target| target.replicas)
    }

    fn is_ready(&self) -> bool {
        self.replicas() > 0 && self.now >= self.ready_at
    }

    /// As many decisions as follow one another at one moment.
    fn settle(&mut self) {
        loop {
            let usage = self.is_ready().then_some(Usage { cpu: self.cpu, memory: 0.0 });
            self.forecast.sample(self.now, &self.rules.zone, usage.map(|usage| usage.cpu), 2 * MINUTE);
            let seen = Seen {
                target: self.target.clone().map(|target| Target { is_settled: self.now >= self.ready_at, ..target }),
                usage: usage.map(Ok),
                idle: self.signal.iter().cloned().collect(),
                outlook: Outlook::of(&self.forecast, &self.rules, self.now),
                watched_since: self.watched_since,
                neighbours: self.neighbours.clone(),
                ..Seen::default()
            };
            let verdict = decide(&self.rules, &self.status, &seen, self.now);
            self.told.extend(verdict.happenings.iter().map(|happening| happening.reason));
            let goes_on = (verdict.status.phase, &verdict.status.pause) != (self.status.phase, &self.status.pause);
            (self.status, self.removal) = (verdict.status, verdict.removal.map(|(what, _)| what));
            match (verdict.act, self.removal, &mut self.target) {
                (Some(Act::Scale(replicas)), _, Some(target)) if replicas != target.replicas => {
                    self.ready_at = if replicas > target.replicas { self.now + START_UP } else { self.now };
                    target.replicas = replicas;
                }
                (_, Some(Removal::Target), Some(target)) => {
                    begin_destroying(&mut self.status, &self.rules, target, "", self.now);
                    self.target = None;
                }
                _ if goes_on => {}
                _ => return,
            }
        }
    }

    /// Decides now and after each of these minutes, and returns the phase.
    fn wait(&mut self, minutes: u32) -> Phase {
        self.settle();
        for _ in 0..minutes {
            self.now += MINUTE;
            self.settle();
        }
        self.status.phase.unwrap()
    }
}

const MONDAY: &str = "2026-01-05T00:00Z";

/// Returns the share of idle time that was paused, and the working mornings from the third week with those that found it ready.
fn quarter(seed: u64, holiday: &str) -> (f64, u32, u32) {
    let policy = json!({"gracePeriod": "15m", "autoResume": true});
    let mut bench =
        Bench::new(json!({"idlePolicy": policy, "prediction": {"timeZone": "Europe/Berlin"}}), "2026-01-04T23:00Z");
    let (mut idle, mut paused, mut mornings, mut ready, mut noise) = (0, 0, 0, 0, seed);
    let mut level = 0.0;
    // The clocks go forward on 29 March.
    for minute in 0..13 * 7 * 1440 {
        let wall: Zoned = bench.now.to_zoned(bench.rules.zone.clone());
        let is_workday =
            !matches!(wall.weekday(), Weekday::Saturday | Weekday::Sunday) && wall.date().to_string() != holiday;
        let is_working = is_workday && (9..17).contains(&wall.hour());
        if wall.minute() == 0 {
            noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            level = 0.85 + 0.3 * (noise >> 40) as f64 / f64::from(1 << 24);
        }
        if is_working && (wall.hour(), wall.minute()) == (9, 0) && minute >= 14 * 1440 {
            (mornings, ready) = (mornings + 1, ready + u32::from(bench.is_ready()));
        }
        bench.cpu = level * if is_working { 500.0 } else { 5.0 };
        // Requests at the ingress, which show only once people have arrived.
        bench.signal = Some(if is_working { Signal::Fails("requests".into()) } else { Signal::Holds });
        bench.settle();
        (idle, paused) = (idle + u32::from(!is_working), paused + u32::from(!is_working && bench.replicas() == 0));
        bench.now += MINUTE;
    }
    (f64::from(paused) / f64::from(idle), mornings, ready)
}

#[test]
fn over_a_quarter_of_office_hours_it_is_paused_when_idle_and_ready_in_the_morning() {
    for (seed, holiday) in [(1, "2026-04-03"), (2, "2026-02-16"), (3, "2026-01-14")] {
        let (paused, mornings, ready) = quarter(seed, holiday);
        println!(
            "holiday on {holiday}: {:.1}% of idle time paused; ready on {ready} of {mornings} mornings",
            paused * 100.0
        );
        assert!(paused >= 0.9 && mornings >= 54 && f64::from(ready) >= 0.99 * f64::from(mornings));
    }
}

#[test]
fn any_break_starts_the_grace_period_again() {
    let mut bench = Bench::new(json!({"idlePolicy": {"gracePeriod": "10m"}}), MONDAY);
    for signal in [Signal::Fails(String::new()), Signal::Missing(String::new())] {
        assert_eq!(bench.wait(9), Phase::Running);
        bench.signal = Some(signal);
        bench.wait(0);
        bench.signal = None;
    }
    assert_eq!((bench.wait(9), bench.wait(1)), (Phase::Running, Phase::Paused));
}

#[test]
fn a_schedule_follows_its_zone_and_gives_way_to_a_wake_and_a_deferred_change() {
    let schedule = json!({"sleep": "0 19 * * *", "wake": "0 7 * * *", "timeZone": "Europe/Berlin"});
    let mut bench = Bench::new(json!({"schedule": schedule, "conflictAction": "defer"}), "2026-03-28T17:59Z");
    assert_eq!((bench.wait(0), bench.wait(1)), (Phase::Running, Phase::Paused));
    bench.rules.wake_until = Some(bench.now + 60 * MINUTE);
    assert_eq!((bench.wait(59), bench.wait(1)), (Phase::Running, Phase::Paused));
    // That night is an hour short.
    assert_eq!((bench.wait(10 * 60 - 1), bench.wait(1)), (Phase::Paused, Phase::Resuming));

    assert_eq!(bench.wait(12 * 60), Phase::Paused);
    bench.target.as_mut().unwrap().replicas = 1;
    assert_eq!((bench.wait(24 * 60 - 1), bench.replicas(), bench.wait(1)), (Phase::Running, 1, Phase::Paused));
}

#[test]
fn expiry_waits_for_desired_state_and_then_counts_from_its_removal() {
    let mut bench = Bench::new(
        json!({"desiredState": "Paused", "pause": {"expireAfter": "1h", "expireAction": "destroy"}}),
        MONDAY,
    );
    assert_eq!(bench.wait(300), Phase::Paused);
    bench.rules.spec.desired_state = None;
    assert_eq!((bench.wait(59), bench.wait(1)), (Phase::Paused, Phase::Destroyed));
    assert_eq!((bench.wait(3000), bench.removal), (Phase::Destroyed, None));
}

#[test]
fn the_retention_clock_is_set_once_and_a_late_warning_gets_its_time() {
    let spec = |retention| json!({"desiredState": "Destroyed", "destroy": {"pvcRetention": retention, "pvcRetentionWarning": "1h"}});
    let mut bench = Bench::new(spec("10h"), MONDAY);
    bench.wait(60);
    bench.rules = rules(spec("1h"));
    bench.wait(7 * 60);
    assert_eq!(bench.status.destroy.as_ref().unwrap().pvc_retention_expires_at, "2026-01-05T10:00Z".parse().ok());
    assert!(!bench.told.contains(&Reason::PvcRetentionExpiring));

    // The daemon is down until long after.
    bench.now += 600 * MINUTE;
    bench.wait(59);
    assert!(bench.told.contains(&Reason::PvcRetentionExpiring) && bench.removal.is_none());
    bench.wait(1);
    assert_eq!(bench.removal, Some(Removal::Claims));
    bench.rules.spec.destroy = None;
    assert_eq!((bench.wait(0), bench.removal), (Phase::Destroyed, None));
}

#[test]
fn scaling_keeps_to_its_bounds_steps_and_cooldowns() {
    let policy = json!({"minReplicas": 2, "maxReplicas": 7, "up": {"maxStep": 3, "stabilization": "10m"}, "down": {"maxStep": 4, "stabilization": "30m"}});
    let mut bench = Bench::new(json!({"scalePolicy": policy}), MONDAY);
    let mut after = |cpu, minutes| {
        bench.cpu = cpu;
        bench.wait(minutes);
        bench.replicas()
    };
    assert_eq!([after(800.0, 0), after(9000.0, 9), after(9000.0, 1), after(0.0, 32), after(0.0, 1)], [2, 5, 7, 3, 2]);
}

#[test]
fn expiry_destroys_neither_without_its_signal_nor_right_after_use() {
    let pause = json!({"expireAfter": "1h", "expireAction": "Destroy"});
    let mut bench =
        Bench::new(json!({"idlePolicy": {"gracePeriod": "1m", "autoResume": true}, "pause": pause}), MONDAY);
    assert_eq!(bench.wait(2), Phase::Paused);
    bench.signal = Some(Signal::Missing(String::new()));
    assert_eq!(bench.wait(90), Phase::Paused);
    (bench.signal, bench.target.as_mut().unwrap().replicas) = (None, 3);
    bench.wait(10);
    bench.target.as_mut().unwrap().replicas = 0;
    assert_eq!((bench.wait(59), bench.wait(1)), (Phase::Paused, Phase::Destroyed));
}

#[test]
fn by_default_a_workload_is_paused_only_after_half_an_hour_of_idleness() {
    let mut bench = Bench::new(json!({"idlePolicy": {}}), MONDAY);
    assert_eq!((bench.wait(29), bench.wait(3)), (Phase::Running, Phase::Paused));
}

#[test]
fn a_grace_period_that_no_one_watched_is_not_over() {
    let mut bench = Bench::new(json!({"idlePolicy": {"gracePeriod": "30m"}}), MONDAY);
    bench.wait(1);
    bench.now += 600 * MINUTE;
    bench.watched_since = bench.now;
    assert_eq!((bench.wait(4), bench.wait(1)), (Phase::Running, Phase::Paused));
}

#[test]
fn a_resume_is_not_over_until_keda_is_as_it_was() {
    for before in [None, Some("2")] {
        let mut bench = Bench::new(json!({"desiredState": "Paused"}), MONDAY);
        let annotate = |bench: &mut Bench, count: Option<&str>| {
            let found = ScaledObject { name: "s".into(), paused_replicas: count.map(str::to_owned) };
            bench.target.as_mut().unwrap().scaled_object = Some(found);
        };
        annotate(&mut bench, before);
        bench.wait(0);
        bench.rules.spec.desired_state = None;
        annotate(&mut bench, Some("0"));
        assert_eq!(bench.wait(10), Phase::Resuming);
        annotate(&mut bench, before);
        assert_eq!(bench.wait(0), Phase::Running);
    }
}

fn nights() -> Value {
    json!({"schedule": {"sleep": "0 20 * * *", "wake": "0 7 * * *"}})
}

#[test]
fn a_count_that_was_set_for_the_night_is_not_saved() {
    for (by_hand, in_the_morning) in [(1, 2), (5, 5)] {
        let mut bench = Bench::new(nights(), MONDAY);
        bench.wait(60);
        bench.target.as_mut().unwrap().replicas = by_hand;
        assert_eq!((bench.wait(7 * 60), bench.replicas()), (Phase::Running, in_the_morning));
    }
}

#[test]
fn a_sleep_by_hand_ends_at_its_time_and_no_expiry_acts_under_it() {
    let mut spec = nights();
    spec["pause"] = json!({"expireAfter": "12h", "expireAction": "Destroy"});
    let mut bench = Bench::new(spec, "2026-01-05T08:00Z");
    bench.rules.sleep_until = Some(bench.now + 60 * MINUTE);
    assert_eq!((bench.wait(59), bench.status.wakes_at), (Phase::Paused, bench.rules.sleep_until));
    assert_eq!(bench.wait(1), Phase::Resuming);

    bench.rules.sleep_until = Some(bench.now + 14 * 60 * MINUTE);
    assert_eq!((bench.wait(15 * 60), bench.status.destroys_at), (Phase::Paused, None));
    assert_eq!((bench.wait(8 * 60), bench.replicas()), (Phase::Running, 2));
}

#[test]
fn it_sleeps_after_its_dependents_and_waits_for_a_dependency_only_so_long() {
    let (mut bench, other) = (Bench::new(nights(), MONDAY), Some(ObjectId::resource("ManagedWorkload", "n", "other")));
    let mut with = |neighbours, minutes| {
        bench.neighbours = neighbours;
        (bench.wait(minutes), bench.replicas())
    };
    let nobody = Neighbours::default;
    assert_eq!(with(Neighbours { needed_by: other.clone(), ..nobody() }, 5), (Phase::Running, 2));
    assert_eq!(with(Neighbours { sleeps_after: other.clone(), ..nobody() }, 5), (Phase::Running, 2));
    assert_eq!(with(nobody(), 5), (Phase::Paused, 0));
    assert_eq!(with(Neighbours { sleeps_after: other.clone(), ..nobody() }, 5), (Phase::Paused, 0));
    let both = Neighbours { needed_by: other.clone(), wakes_after: other, ..nobody() };
    assert_eq!(with(both.clone(), 4), (Phase::Resuming, 0));
    assert_eq!(with(both, 1), (Phase::Resuming, 2));
}

#[test]
fn the_forecast_s_savings_are_those_that_follow() {
    let mut bench = Bench::new(json!({"idlePolicy": {"gracePeriod": "30m", "autoResume": true}}), MONDAY);
    let is_working = |time: Timestamp| (9..17).contains(&(time.as_second() / 3600 % 24));
    for hour in hour_of(bench.now, &bench.rules.zone) - 3 * 168..hour_of(bench.now, &bench.rules.zone) {
        bench.forecast.learn(hour, if (9..17).contains(&(hour % 24)) { 500.0 } else { 5.0 });
    }
    let expected = expected::idle_share(&bench.forecast, &bench.rules, 100.0, bench.now).unwrap();
    let mut paused = 0;
    for _ in 0..7 * 1440 {
        bench.cpu = if is_working(bench.now) { 500.0 } else { 5.0 };
        paused += u32::from(bench.wait(1) == Phase::Paused);
    }
    let actual = f64::from(paused) / f64::from(7 * 1440);
    assert!(actual > 0.6 && (expected / actual - 1.0).abs() < 0.02, "{expected} {actual}");
}

#[test]
fn a_step_starts_from_an_outside_change_even_one_made_while_scaling() {
    let mut bench = Bench::new(
        json!({"scalePolicy": {"maxReplicas": 20, "up": {"maxStep": 1, "stabilization": "1m"}, "down": {"maxStep": 1}}}),
        MONDAY,
    );
    bench.cpu = 1200.0;
    assert_eq!((bench.wait(1), bench.replicas()), (Phase::Scaling, 3));
    bench.target.as_mut().unwrap().replicas = 10;
    assert_eq!((bench.wait(5), bench.replicas()), (Phase::Running, 10));
    bench.cpu = 4800.0;
    assert_eq!((bench.wait(0), bench.replicas()), (Phase::Scaling, 11));
}

#[test]
fn it_neither_enforces_claims_away_nor_destroys_what_is_protected() {
    let mut bench = Bench::new(
        json!({"scalePolicy": {"maxReplicas": 9, "overrideReplicas": 3}, "conflictAction": "enforce"}),
        MONDAY,
    );
    bench.wait(5);
    let target = bench.target.as_mut().unwrap();
    (target.replicas, target.scaling_loses_claims, target.is_protected) = (5, true, true);
    assert_eq!((bench.wait(5), bench.replicas()), (Phase::Running, 5));
    bench.rules = rules(json!({"desiredState": "Destroyed"}));
    assert_eq!((bench.wait(5), bench.removal), (Phase::Running, None));
}

#[test]
fn a_slip_in_the_schedule_does_not_keep_it_paused() {
    let mut bench = Bench::new(json!({"desiredState": "Paused"}), MONDAY);
    bench.wait(0);
    bench.rules = rules(json!({"desiredState": "Running", "schedule": {"sleep": "0 25 * * *", "wake": "0 7 * * *"}}));
    assert_eq!(bench.wait(5), Phase::Running);
}
