use super::*;
use crate::source::Range;

const SOAK: Duration = Duration::from_mins(10);

pub(super) fn minute(minute: i64) -> Timestamp {
    Timestamp::from_second(minute * 60).unwrap()
}

pub(super) fn version(number: i64) -> Version {
    Version { revision: format!("main@sha1:{number}"), fetched_at: Some(minute(number)) }
}

/// Each word is `MINUTE:EVENT`. An event is a version's digit, its content's letter, and `+`, `-` or `!` for healthy,
/// waiting or failed. `?` says that the health is not known.
fn stage(events: &str) -> Vec<Soak> {
    let mut soaks = Vec::new();
    for (time, event) in events.split(' ').filter_map(|word| word.split_once(':')) {
        let now = minute(time.parse().unwrap());
        let health = match &event[event.len() - 1..] {
            "+" => Health::Healthy,
            "-" => Health::Waiting,
            "!" => Health::Failed,
            _ => {
                pause(&mut soaks, now);
                continue;
            }
        };
        note(&mut soaks, &event[1..2], &version(event[..1].parse().unwrap()), health, &[SOAK], now);
    }
    soaks
}

fn stages(all: &[Vec<Soak>]) -> Stages<'_> {
    Stages { soaks: all.iter().map(Vec::as_slice).collect(), soak: SOAK }
}

#[test]
fn a_version_passes_by_the_health_of_its_own_content() {
    for (case, events, passed) in [
        ("soaked", "0:1a+ 10:1a+", Some(1)),
        ("not long enough", "0:1a+ 9:1a+", None),
        ("silent since", "0:1a+", None),
        ("the old content's health", "0:1a+ 10:1a+ 11:2b- 30:2b-", Some(1)),
        ("the new content's health", "0:1a+ 5:2b+ 12:2b+", None),
        ("an unrelated commit during it", "0:1a+ 5:2a+ 10:2a+", Some(2)),
        ("an unrelated commit after it", "0:1a+ 10:1a+ 11:2a+", Some(2)),
        ("a break", "0:1a+ 5:1a- 6:1a+ 15:1a+", None),
        ("a whole soak after a break", "0:1a+ 5:1a- 6:1a+ 16:1a+", Some(1)),
        ("a later failure", "0:1a+ 10:1a+ 20:1a!", None),
        ("a later failure with other values", "0:1a+ 10:1a+ 20:1b!", None),
        ("the failure of the next", "0:1a+ 10:1a+ 20:2b!", Some(1)),
        ("a revert", "0:1a+ 10:1a+ 11:2b+ 21:2b+ 22:3a+", None),
        ("unreachable for most of it", "0:1a+ 2:? 20:1a+ 27:1a+", None),
        ("the rest after a pause", "0:1a+ 2:? 20:1a+ 28:1a+", Some(1)),
        ("unreachable afterwards", "0:1a+ 10:1a+ 11:?", Some(1)),
    ] {
        assert_eq!(stages(&[stage(events)]).newest_passed(|_| true), passed.map(version).as_ref(), "{case}");
    }
}

#[test]
fn it_must_pass_every_stage_and_one_that_a_stage_skipped_has_not() {
    let both = [stage("0:1a+ 10:1a+ 11:3a+"), stage("0:1x+ 10:1x+ 11:2y+ 21:2y+")];
    assert_eq!(stages(&both).newest_passed(|_| true), Some(&version(1)));
    assert_eq!(stages(&both).obstacle(&version(2)), Some((0, Obstacle::NotApplied)));
}

#[test]
fn a_stage_holds_only_after_a_whole_soak_in_which_nothing_passed() {
    let busy = "0:1a+ 4:2b+ 8:3c+";
    for (case, all, now, held) in [
        ("early", vec![busy], 9, None),
        ("starved", vec![busy], 10, Some(3)),
        ("not healthy yet", vec!["0:1a+ 8:2b-"], 10, Some(2)),
        ("passed", vec!["0:1a+ 8:2b+ 18:2b+"], 18, None),
        ("failed", vec!["0:1a+ 8:2b!"], 10, None),
        ("for too long", vec![busy], 29, None),
        ("the other is ahead", vec![busy, "0:1a+ 9:4d+"], 10, Some(4)),
        ("the other is unreachable", vec![busy, "0:1a+ 1:?"], 10, None),
    ] {
        let all = Vec::from_iter(all.into_iter().map(stage));
        let hold = stages(&all).hold(&all[0], Duration::from_mins(1), minute(now));
        assert_eq!(hold.map(|hold| hold.version), held.map(version), "{case}");
    }
}

#[test]
fn it_goes_back_only_when_asked() {
    let (all, [one, two, three]) = ([stage("0:2a+ 10:2a+")], [1, 2, 3].map(version));
    let stages = stages(&all);
    let after = |current| Situation { stages: Some(&stages), current, ..Situation::default() };
    for (situation, expected) in [
        (after(None), &two),
        (after(Some(&one)), &two),
        (after(Some(&three)), &three),
        (Situation { promoted: Some(&three), ..after(Some(&one)) }, &three),
        (Situation { promoted: Some(&one), ..after(Some(&two)) }, &two),
        (Situation { hold: Some(&one), ..after(Some(&one)) }, &one),
        (Situation { hold: Some(&two), current: Some(&one), ..Situation::default() }, &two),
        (Situation { turn: Some(Turn::NotYet), current: Some(&one), ..Situation::default() }, &one),
    ] {
        assert_eq!(situation.target(), Target::Version(expected.clone()));
    }
}

#[test]
fn a_chart_is_promoted_by_its_version_and_within_its_range() {
    let chart = |text: &str| Version { revision: text.into(), fetched_at: None };
    let mut soaks = Vec::new();
    for name in ["1.9.0", "2.0.0", "1.10.0"] {
        note(&mut soaks, name, &chart(name), Health::Healthy, &[Duration::ZERO], minute(0));
    }
    let stages = Stages { soaks: vec![&soaks], soak: Duration::ZERO };
    for (range, current, expected) in
        [("1.x", "1.2.0", "1.10.0"), ("*", "2.1.0", "2.1.0"), ("1.9.0", "2.0.0", "1.9.0"), ("3.x", "2.0.0", "2.0.0")]
    {
        let (range, current) = (Range::parse(range).unwrap(), chart(current));
        let situation =
            Situation { stages: Some(&stages), range: Some(&range), current: Some(&current), ..Situation::default() };
        assert_eq!(situation.target(), Target::Version(chart(expected)));
    }
}

#[test]
fn a_tag_and_a_hash_name_the_same_revision() {
    let revision = "v1.2.0@sha1:0123456789abcdef";
    for word in [revision, "v1.2.0", "sha1:0123456789abcdef", "0123456"] {
        assert!(is_named_by(revision, word), "{word}");
    }
    for word in ["", "012345", "1234567", "v1.2"] {
        assert!(!is_named_by(revision, word), "{word}");
    }
    let named = |revision: &str| Version { revision: revision.into(), fetched_at: None };
    assert!(named(revision).is(&named("sha1:0123456789abcdef")));
}
