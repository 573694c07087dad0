use jiff::SignedDuration;
use serde_json::json;

use super::*;

/// Each is `kind|schedule|duration|zone`.
fn parse(windows: &[&str]) -> Result<Windows, String> {
    let window = |text: &&str| {
        let parts: Vec<_> = text.split('|').collect();
        let window = json!({"kind": parts[0], "schedule": parts[1], "duration": parts[2], "timeZone": parts[3]});
        serde_json::from_value(window).unwrap()
    };
    Windows::parse(&windows.iter().map(window).collect::<Vec<_>>())
}

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

#[track_caller]
fn check(windows: &[&str], cases: &[(&str, Option<&str>)]) {
    let windows = parse(windows).unwrap();
    for (now, opens) in cases {
        assert_eq!(windows.closed(at(now)), opens.map(|opens| Closed::Until(at(opens))), "at {now}");
    }
}

#[test]
fn one_to_five_is_monday_to_friday_and_a_window_includes_only_its_start() {
    check(
        &["allow|0 9 * * 1-5|8h|UTC"],
        &[
            ("2026-06-05T09:00Z", None),
            ("2026-06-05T16:59:59.9Z", None),
            ("2026-06-05T17:00Z", Some("2026-06-08T09:00Z")),
            ("2026-06-07T12:00Z", Some("2026-06-08T09:00Z")),
            ("2026-06-08T08:59:59.9Z", Some("2026-06-08T09:00Z")),
        ],
    );
}

#[test]
fn deny_wins_and_an_opening_must_be_inside_an_allow_window() {
    check(&[], &[("2026-12-24T10:00Z", None)]);
    check(
        &["deny|0 0 24 12 *|48h|UTC"],
        &[("2026-12-23T23:59Z", None), ("2026-12-24T00:00Z", Some("2026-12-26T00:00Z"))],
    );
    check(
        &["allow|0 9 * * *|8h|UTC", "deny|0 0 24 12 *|48h|UTC", "deny|0 8 26 12 *|2h|UTC"],
        &[("2026-12-24T10:00Z", Some("2026-12-26T10:00Z")), ("2026-12-23T18:00Z", Some("2026-12-26T10:00Z"))],
    );
}

#[test]
fn a_start_follows_the_wall_clock_and_a_duration_does_not() {
    check(
        &["allow|0 9 * * *|1h|America/New_York"],
        &[("2026-03-07T00:00Z", Some("2026-03-07T14:00Z")), ("2026-03-08T00:00Z", Some("2026-03-08T13:00Z"))],
    );
    check(&["deny|0 22 * * *|8h|Europe/Berlin"], &[("2026-10-25T01:00Z", Some("2026-10-25T04:00Z"))]);
}

#[test]
fn a_skipped_start_comes_when_the_gap_ends() {
    check(
        &["allow|30 2 * * *|20m|Europe/Berlin"],
        &[
            ("2026-03-29T00:59Z", Some("2026-03-29T01:00Z")),
            ("2026-03-29T01:00Z", None),
            ("2026-03-29T01:19Z", None),
            ("2026-03-29T01:20Z", Some("2026-03-30T00:30Z")),
        ],
    );
}

#[test]
fn a_repeated_start_comes_once_unless_it_is_hourly() {
    let (first, second) = ("2026-10-25T00:35Z", "2026-10-25T01:35Z");
    check(&["allow|30 2 * * *|20m|Europe/Berlin"], &[(first, None), (second, Some("2026-10-26T01:30Z"))]);
    check(&["allow|30 * * * *|20m|Europe/Berlin"], &[(first, None), (second, None)]);
}

/// Whether it is open is found by searching back, and when it opens by searching forward.
#[test]
fn it_stays_closed_exactly_until_the_opening_that_it_names() {
    for (zone, change) in [
        ("Europe/Berlin", "2026-03-29T01:00Z"),
        ("Europe/Berlin", "2026-10-25T01:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
        ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
        ("America/Santiago", "2026-04-05T03:00Z"),
        ("America/Santiago", "2026-09-06T04:00Z"),
    ] {
        for schedule in ["15 2 * * *", "45 1-3 * * *", "0 0 * * 0", "30 23 * * *", "*/30 * * * *", "*/30 2 * * *"] {
            for kind in ["allow", "deny"] {
                let windows = parse(&[&format!("{kind}|{schedule}|20m|{zone}")]).unwrap();
                let mut promised = None;
                for now in (-36..36).map(|step| at(change) + SignedDuration::from_mins(5 * step)) {
                    let closed = windows.closed(now);
                    if let Some(opening) = promised {
                        let expected = (now < opening).then_some(Closed::Until(opening));
                        assert_eq!(closed, expected, "{kind} {schedule} in {zone} at {now}");
                    }
                    promised = closed.map(Closed::look_again_at);
                }
            }
        }
    }
}

#[test]
fn a_freeze_without_end_is_closed_and_looked_at_again() {
    let now = at("2026-06-05T09:00:30Z");
    let closed = parse(&["deny|* * * * *|1h|UTC"]).unwrap().closed(now);
    assert!(matches!(closed, Some(Closed::Beyond(later)) if later > now), "{closed:?}");
}

#[test]
fn what_cannot_work_is_refused_by_field() {
    for (window, complaint) in [
        ("allow|0 0 30 2 *|1h|UTC", "spec.windows[1].schedule: \"0 0 30 2 *\" never fires"),
        ("allow|0 0 9 * * *|1h|UTC", "spec.windows[1].schedule: \"0 0 9 * * *\" is not a schedule"),
        ("deny|61 * * * *|1h|UTC", "is not a schedule"),
        ("deny|0 9 * * *|1h|Mars/Olympus", "spec.windows[1].timeZone"),
    ] {
        let error = parse(&["allow|0 0 29 2 *|1h|UTC", window]).err().unwrap();
        assert!(error.contains(complaint), "{error}");
    }
}
