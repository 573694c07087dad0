use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

use super::*;
use crate::api::{Channel, ObjectId};
use crate::gate::Decider;
use crate::plan::{Action, Guard};

/// A cluster of numbered objects with one value each, and a resource that keeps it.
struct Model {
    mode: ApprovalMode,
    git: BTreeMap<u8, u8>,
    applied: BTreeMap<u8, u8>,
    live: BTreeMap<u8, u8>,
    stored: Option<Plan>,
    approval: Option<Decision>,
    rejection: Option<Decision>,
    exception: Option<Decision>,
    closed: bool,
    /// Every plan that was ever shown, as it was shown.
    shown: Vec<Plan>,
    /// What a person agreed to, and the Git state it was begun under. Each entry allows one write.
    granted: HashSet<(ObjectId, Action, String)>,
    used_ids: HashSet<String>,
}

#[derive(Clone, Debug)]
enum Step {
    Commit(u8, Option<u8>),
    Drift(u8, Option<u8>),
    /// Any plan ever shown, counted from the newest.
    Approve(usize),
    Reject,
    Override(usize),
    Window(bool),
    SetMode(ApprovalMode),
    /// A pass that fails, or is killed, after this many writes.
    Pass(usize),
}

const PRECIOUS: u8 = 0;

impl Model {
    fn new(mode: ApprovalMode) -> Self {
        let (git, applied, live) = Default::default();
        let (shown, granted, used_ids) = Default::default();
        let (stored, approval, rejection, exception) = Default::default();
        Self {
            mode,
            git,
            applied,
            live,
            stored,
            approval,
            rejection,
            exception,
            closed: false,
            shown,
            granted,
            used_ids,
        }
    }

    fn changes(&self) -> Vec<Change> {
        let change = |key: u8| {
            let (wanted, live) = (self.git.get(&key), self.live.get(&key));
            let action = match (wanted, live) {
                _ if wanted == live => return None,
                (None, _) => Action::Delete,
                (_, None) => Action::Create,
                _ => Action::Update,
            };
            Some(Change {
                object: ObjectId::new("", "K", "", &key.to_string()),
                action,
                drift: wanted.is_some() && self.applied.get(&key) == wanted,
                guard: (action == Action::Delete && key == PRECIOUS).then_some(Guard::HoldsData),
                note: None,
                fields: Vec::new(),
                warnings: Vec::new(),
                imports: false,
                pledges: Vec::new(),
                digest: Sha256::digest(format!("{key} {wanted:?} {live:?}")).into(),
                timing: Timing::Now,
            })
        };
        (0..4).filter_map(change).collect()
    }

    fn pass(&mut self, writes: usize) -> Verdict {
        let (changes, inputs) = (self.changes(), format!("{:?}", self.git));
        let Judgement { verdict, permit, keep, .. } = decide(&Case {
            mode: self.mode,
            purpose: Purpose::Sync,
            changes: &changes,
            treatments: &vec![Treatment::Gated; changes.len()],
            inputs: &inputs,
            stored: self.stored.as_ref(),
            decisions: &Decisions(
                [&self.approval, &self.rejection, &self.exception].into_iter().flatten().cloned().collect(),
            ),
            window_closed: self.closed,
            key: &DigestKey::new(&[7; 64]),
            uid: "uid",
            new_id: PlanId::random(),
        });
        if self.closed && changes.iter().any(|change| permit.allows(change)) {
            assert_eq!(self.exception.as_ref().unwrap().plan, self.stored.as_ref().unwrap().id.as_str());
        }
        if verdict == Verdict::Approved {
            self.check_approval(&changes, &inputs);
        }
        match keep {
            Keep::Stored => {}
            Keep::Nothing => self.stored = None,
            Keep::New(plan) => {
                self.shown.extend((!plan.started).then(|| plan.clone()));
                self.stored = Some(plan);
            }
        }
        let risky = changes.iter().any(|change| change.action.destroys());
        let permitted: Vec<_> = changes.iter().filter(|change| permit.allows(change)).collect();
        for change in permitted.iter().take(writes) {
            let free = match self.mode {
                ApprovalMode::Auto => change.guard.is_none(),
                ApprovalMode::Safe => !risky,
                ApprovalMode::Manual => false,
                ApprovalMode::Disable => panic!("wrote under disable"),
            };
            let granted = self.granted.contains(&(change.object.clone(), change.action, inputs.clone()));
            assert!(free || granted, "unapproved write: {change:?}");
            let key = change.object.name.parse().unwrap();
            for side in [&mut self.live, &mut self.applied] {
                side.remove(&key);
                side.extend(self.git.get(&key).map(|value| (key, *value)));
            }
        }
        if writes >= permitted.len() && verdict.lets_through() {
            self.stored = None;
            self.granted.clear();
        }
        verdict
    }

    /// The approved id is unused and not rejected, and what was shown under it is exactly what is about to be done.
    fn check_approval(&mut self, changes: &[Change], inputs: &str) {
        let id = self.stored.as_ref().unwrap().id.to_string();
        let names_it = |decision: &Option<Decision>| decision.as_ref().is_some_and(|decision| decision.plan == id);
        let free = !changes.iter().any(needs_approval(self.mode, changes.iter()));
        assert!(names_it(&self.approval) || free && names_it(&self.exception));
        assert!(self.rejection.as_ref().is_none_or(|rejection| rejection.plan != id));
        let seen = self.shown.last().filter(|plan| plan.id.as_str() == id).expect("a superseded plan was applied");
        assert_eq!(seen.purpose, Purpose::Sync);
        assert!(seen.changes.iter().all(|shown| changes.iter().any(|change| change.digest == shown.digest)));
        self.granted = seen.changes.iter().map(|c| (c.object.clone(), c.action, inputs.to_owned())).collect();
        assert!(self.used_ids.insert(id), "an id was used twice");
    }

    fn decision(&self, verb: Verb, age: usize) -> Option<Decision> {
        let plan = self.shown.iter().rev().nth(age)?.id.to_string();
        Some(Decision { verb, plan, by: Decider::unnamed(Channel::Api, "test"), comment: String::new() })
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Commit(key, Some(value)) => drop(self.git.insert(key, value)),
            Step::Commit(key, None) => drop(self.git.remove(&key)),
            Step::Drift(key, Some(value)) => drop(self.live.entry(key).and_modify(|live| *live = value)),
            Step::Drift(key, None) => drop(self.live.remove(&key)),
            Step::Approve(age) => self.approval = self.decision(Verb::Approve, age),
            Step::Override(age) => self.exception = self.decision(Verb::Override, age),
            Step::Window(closed) => self.closed = closed,
            Step::Reject => self.rejection = self.decision(Verb::Reject, 0),
            Step::SetMode(mode) => self.mode = mode,
            Step::Pass(writes) => drop(self.pass(writes)),
        }
    }
}

fn modes() -> impl Strategy<Value = ApprovalMode> {
    prop::sample::select(vec![
        ApprovalMode::Auto,
        ApprovalMode::Safe,
        ApprovalMode::Manual,
        ApprovalMode::Manual,
        ApprovalMode::Disable,
    ])
}

fn steps() -> impl Strategy<Value = Step> {
    let value = || prop::option::weighted(0.7, 0..2u8);
    prop_oneof![
        3 => (0..4u8, value()).prop_map(|(key, value)| Step::Commit(key, value)),
        2 => (0..4u8, value()).prop_map(|(key, value)| Step::Drift(key, value)),
        4 => Just(Step::Approve(0)),
        1 => (1..4usize).prop_map(Step::Approve),
        1 => Just(Step::Reject),
        1 => (0..2usize).prop_map(Step::Override),
        2 => any::<bool>().prop_map(Step::Window),
        1 => modes().prop_map(Step::SetMode),
        8 => (0..5usize).prop_map(Step::Pass),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_unapproved_is_written_and_approval_converges(mode in modes(), steps in prop::collection::vec(steps(), 0..60)) {
        let mut model = Model::new(mode);
        steps.into_iter().for_each(|step| model.take(step));
        (model.mode, model.rejection, model.closed) = (ApprovalMode::Manual, None, false);
        [Step::Pass(9), Step::Approve(0), Step::Pass(9)].into_iter().for_each(|step| model.take(step));
        prop_assert_eq!(model.live, model.git);
    }
}

fn waiting_model() -> Model {
    let mut model = Model::new(ApprovalMode::Manual);
    [Step::Commit(1, Some(1)), Step::Commit(2, Some(1)), Step::Pass(9)].into_iter().for_each(|step| model.take(step));
    model
}

#[test]
fn the_id_holds_while_the_changes_do_and_never_comes_back() {
    let mut model = waiting_model();
    model.pass(9);
    assert_eq!(model.shown.len(), 1);
    for step in [Step::Commit(1, Some(0)), Step::Pass(9), Step::Commit(1, Some(1)), Step::Pass(9), Step::Approve(2)] {
        model.take(step);
    }
    assert_eq!((model.pass(9), model.shown.len()), (Verdict::Awaiting, 3));
}

#[test]
fn a_retry_is_covered_only_for_what_remains_under_the_same_inputs() {
    let after = |step| {
        let mut model = waiting_model();
        [Step::Approve(0), Step::Pass(1), step].into_iter().for_each(|step| model.take(step));
        model.pass(9)
    };
    assert_eq!(after(Step::Pass(0)), Verdict::Resumed);
    assert_eq!(after(Step::Commit(2, Some(0))), Verdict::Awaiting);
    assert_eq!(after(Step::Drift(1, None)), Verdict::Awaiting);
    assert_eq!(after(Step::Reject), Verdict::Rejected);
    assert_eq!(after(Step::Window(true)), Verdict::WindowClosed);
}

#[test]
fn a_decision_made_while_the_window_is_closed_holds_when_it_opens() {
    let after = |decision| {
        let mut model = Model::new(ApprovalMode::Auto);
        let setup = [Step::Commit(PRECIOUS, Some(0)), Step::Pass(9), Step::Window(true), Step::Commit(PRECIOUS, None)];
        let rest = [Step::Commit(1, Some(1)), Step::Pass(9), decision, Step::Pass(9), Step::Window(false)];
        setup.into_iter().chain(rest).for_each(|step| model.take(step));
        (model.pass(9), model.live.into_keys().collect::<Vec<_>>())
    };
    assert_eq!(after(Step::Approve(0)), (Verdict::Approved, vec![1]));
    assert_eq!(after(Step::Reject), (Verdict::Rejected, vec![PRECIOUS]));
    assert_eq!(after(Step::Override(0)), (Verdict::Awaiting, vec![PRECIOUS, 1]));
}
