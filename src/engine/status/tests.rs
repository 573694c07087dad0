use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::Failure;

fn occasion(generation: i64) -> Occasion {
    Occasion {
        now: Timestamp::UNIX_EPOCH,
        generation,
        deleted_at: None,
        revision: Some("r".into()),
        commit: None,
        plan: None,
    }
}

/// The statuses that the engine would write for one outcome.
fn report(status: &mut Status, outcome: &Outcome, occasion: &Occasion) -> Vec<Status> {
    let mut written = Vec::new();
    if needs_working_state(status, outcome, occasion) {
        advance(status, &Outcome::progressing(""), occasion);
        written.push(status.clone());
    }
    if matches!(outcome, Outcome::Succeeded { .. }) {
        status.last_applied_revision.clone_from(&occasion.revision);
    }
    advance(status, outcome, occasion);
    written.push(status.clone());
    written
}

fn succeeded() -> Outcome {
    Outcome::Succeeded { message: String::new(), requeue: crate::api::Requeue::Interval }
}

fn outcomes() -> impl Strategy<Value = Outcome> {
    prop::sample::select(vec![
        succeeded(),
        Outcome::progressing(""),
        Outcome::Blocked { reason: Reason::DependencyNotReady, message: String::new() },
        Outcome::Gated { reason: Reason::AwaitingApproval, message: String::new(), until: None },
        Outcome::Drifted(String::new()),
        Outcome::Failed(Failure::transient(Reason::ApplyFailed, "")),
        Outcome::Failed(Failure::invalid_spec("")),
        Outcome::Failed(Failure::access_denied("")),
        Outcome::Suspended { until: None },
    ])
}

fn may_follow(from: Lifecycle, to: Lifecycle, was_active: bool) -> bool {
    use Lifecycle::*;
    match (from, to) {
        (Pending, Creating) | (Creating | Updating, Active | Error) | (Active, Updating) | (_, Deleting) => true,
        (Error, Creating) => !was_active,
        (Error, Updating) => was_active,
        _ => from == to,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_lifecycle_keeps_to_its_table(passes in prop::collection::vec((outcomes(), any::<bool>()), 1..80), deleted_from in 0..160usize) {
        let (mut status, mut generation, mut was_active) = (Status::default(), 1, false);
        for (index, (outcome, spec_changed)) in passes.into_iter().enumerate() {
            generation += i64::from(spec_changed);
            let deleted_at = (index >= deleted_from).then_some(Timestamp::UNIX_EPOCH);
            let mut from = status.lifecycle;
            for written in report(&mut status, &outcome, &Occasion { deleted_at, ..occasion(generation) }) {
                prop_assert!(may_follow(from, written.lifecycle, was_active), "{from:?} to {:?}", written.lifecycle);
                from = written.lifecycle;
                was_active |= from == Lifecycle::Active;
                prop_assert_eq!(written.state == State::Succeeded, from == Lifecycle::Active);
                prop_assert_eq!(written.state == State::Failed, from == Lifecycle::Error);
                prop_assert_eq!(written.deleted_at.is_some(), from == Lifecycle::Deleting);
                prop_assert_eq!(written.history[0].lifecycle, from);
                prop_assert!(written.history.len() <= 32);
                prop_assert!(written.history.windows(2).all(|pair| pair[0].lifecycle != pair[1].lifecycle));
                let ready = written.ready().unwrap().status == ConditionStatus::True;
                prop_assert!(from == Lifecycle::Deleting || ready == (from == Lifecycle::Active));
                prop_assert!(written.condition(condition::STALLED).and(written.condition(condition::RECONCILING)).is_none());
            }
        }
    }
}

#[test]
fn a_repeated_failure_is_counted_and_pushes_nothing_out() {
    let mut status = Status::default();
    for generation in 1..30 {
        report(&mut status, &succeeded(), &occasion(generation));
    }
    let failed = Outcome::Failed(Failure::transient(Reason::ApplyFailed, ""));
    report(&mut status, &failed, &occasion(30));
    let before = status.history.clone();
    for _ in 0..99 {
        report(&mut status, &failed, &occasion(30));
    }
    assert_eq!((status.history[0].occurrences, &status.history[1..]), (Some(100), &before[1..]));
}

#[test]
fn a_routine_success_changes_nothing() {
    let mut status = Status::default();
    report(&mut status, &succeeded(), &occasion(1));
    let before = status.clone();
    report(&mut status, &succeeded(), &Occasion { now: Timestamp::MAX, ..occasion(1) });
    assert_eq!(status, before);
}
