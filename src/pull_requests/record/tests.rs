use super::*;
use crate::plan::{Action, Change, PlanId};

fn id(name: &str) -> ObjectId {
    ObjectId::new("", "ConfigMap", "n", name)
}

/// Each word is an object's letter and a version of its change. In capitals, the change needs no one.
fn shown(words: &str) -> Shown {
    let sealed = |word: &str| {
        let seal = word.to_lowercase();
        Sealed { object: id(&seal[..1]), is_held: seal == word, seal }
    };
    let live = Stamp { uid: "uid".into(), generation: 1, last_applied: None, is_ready: true };
    Shown {
        resource: ObjectId::resource("Kustomization", "n", "app"),
        standing: Standing::Changed,
        live: Some(live),
        place: String::new(),
        changes: words.split_whitespace().map(sealed).collect(),
        spent_on: None,
        examined: None,
        ending: None,
    }
}

/// The version `!` is drift.
fn plan(words: &str) -> Plan {
    let change =
        |word: &str| Change { drift: word.ends_with('!'), ..Change::new(id(&word[..1]), Action::Update, [0; 32]) };
    let changes = Vec::from_iter(words.split_whitespace().map(change));
    let seals = words.split_whitespace().map(str::to_owned).collect();
    Plan { seals, ..Plan::new(PlanId::random(), Purpose::Sync, String::new(), "", &Vec::from_iter(&changes)) }
}

#[test]
fn only_the_plan_that_was_shown_is_the_same() {
    for (was, is, expected) in [
        ("a1 b1", "b1 a1", ""),
        ("a1 B1", "a1", ""),
        ("a1 B1", "a1 b1", ""),
        ("a1 b1", "a1", "no longer changes ConfigMap/n/b"),
        ("a1", "a2", "has other changes, from drift or another commit, to ConfigMap/n/a"),
        ("a1", "a1 b1", "also has changes from another commit to ConfigMap/n/b"),
        ("a1", "a1 b!", "also undoes drift in ConfigMap/n/b"),
        ("a1 B1 C1", "a1 b1", "holds other parts for approval"),
        ("", "a1", "showed no plan for this resource"),
    ] {
        let difference = shown(was).difference_from(&plan(is), "uid");
        assert_eq!(difference.is_none(), expected.is_empty(), "{was} / {is}");
        assert!(difference.unwrap_or_default().ends_with(expected), "{was} / {is}");
    }
    let (was, is) = (shown("a1"), plan("a1"));
    assert!(was.difference_from(&is, "other").is_some());
    for other in [
        Plan { place: "elsewhere".into(), ..is.clone() },
        Plan { purpose: Purpose::Teardown, ..is.clone() },
        Plan { seals: Vec::new(), ..is },
    ] {
        assert!(was.difference_from(&other, "uid").is_some());
    }
}

#[test]
fn a_review_counts_only_for_what_the_comment_showed_at_its_time() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let mut record = Record::default();
    // A rebase at 20 leaves the plan alone, it fails at 30, is another at 40, and is back at 50.
    for (second, words) in [(10, "a1"), (20, "a1"), (30, ""), (40, "a2"), (50, "a1")] {
        record.resources = vec![shown(words)];
        record.note_shown(at(second));
    }
    let counted = [5, 10, 11, 20, 29, 30, 35, 45, 50, 51].map(|second| record.was_showing(&shown("a1"), at(second)));
    assert_eq!(counted, [false, false, true, true, true, false, false, false, false, true]);
    assert!(!record.was_showing(&shown(""), at(35)));
}

#[test]
fn a_record_of_the_first_format_opens_whole() {
    let stored: serde_json::Value =
        serde_json::from_str(include_str!("../../../tests/formats/request-1.json")).unwrap();
    let record = Record::deserialize(&stored).unwrap();
    assert_eq!(serde_json::json!(record), stored);
    assert!(record.was_showing(&record.resources[0], record.merge.as_ref().unwrap().approvals[0].at.unwrap()));
}
