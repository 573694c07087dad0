use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

use super::*;
use crate::api::{Channel, ObjectId};
use crate::gate::{Decider, TokenHolder, ledger};
use crate::plan::{Action, Guard};

/// A cluster of numbered objects with one value each, and a resource that keeps it.
struct Model {
    mode: ApprovalMode,
    git: BTreeMap<u8, u8>,
    applied: BTreeMap<u8, u8>,
    live: BTreeMap<u8, u8>,
    stored: Option<Plan>,
    rule: Option<Rule>,
    /// All that was ever decided, as it is stored. Nothing else of a decision outlasts a pass, so each pass is a restart.
    ledger: Vec<String>,
    /// The same, for the checks.
    votes: Vec<Vote>,
    closed: bool,
    /// With whether it lets drift be repaired.
    freeze: Option<bool>,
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
    Approve(usize, Voter),
    /// An approval of the newest, by someone who has seen its rejections.
    Overrule(Voter),
    Reject(Voter),
    Override(usize, Voter),
    Window(bool),
    Freeze(Option<bool>),
    SetRule(Option<Rule>),
    SetMode(ApprovalMode),
    /// A pass that fails, or is killed, after this many writes.
    Pass(usize),
}

#[derive(Clone, Copy, Debug)]
struct Rule {
    count: usize,
    /// Only persons 0 and 1, and the Receiver.
    is_named: bool,
    excludes_author: bool,
    repairs_drift: bool,
}

#[derive(Clone, Copy, Debug)]
struct Voter {
    person: u8,
    channel: Channel,
    /// For the channels whose names only the approval policy verifies.
    has_policy: bool,
}

struct Vote {
    voter: Voter,
    decision: Decision,
}

const PRECIOUS: u8 = 0;
const AUTHOR: u8 = 1;
const ANN: Voter = Voter { person: 0, channel: Channel::Api, has_policy: false };
const KEY: [u8; 64] = [7; 64];

impl Rule {
    fn spec(self) -> Approval {
        let approvers = if self.is_named {
            serde_json::json!([{"group": "sre"}, {"receiver": "chat"}])
        } else {
            serde_json::json!([])
        };
        let spec = serde_json::json!({
            "count": self.count, "approvers": approvers, "excludeAuthors": self.excludes_author,
            "repairDrift": self.repairs_drift, "emailDomains": ["x.example"],
        });
        serde_json::from_value(spec).unwrap()
    }

    /// A number for each voter who counts.
    fn admit(self, voter: Voter) -> Option<u8> {
        match voter.channel {
            _ if self.excludes_author && voter.person == AUTHOR => None,
            Channel::Webhook => Some(9),
            _ => (voter.is_verified() && (!self.is_named || voter.person < 2)).then_some(voter.person),
        }
    }
}

impl Voter {
    fn is_verified(self) -> bool {
        self.channel == Channel::Api || self.has_policy && [Channel::Cli, Channel::Annotation].contains(&self.channel)
    }

    fn decider(self) -> Decider {
        let prefix = if self.channel == Channel::Api { "oidc:" } else { "" };
        Decider {
            identity: Some(format!("{prefix}{}@x.example", self.person)),
            verified: self.is_verified(),
            groups: vec![if self.person < 2 { "sre" } else { "dev" }.into()],
            receiver: (self.channel == Channel::Webhook)
                .then(|| TokenHolder { name: "chat".into(), token: "t".into() }),
            ..Decider::unnamed(self.channel, "test")
        }
    }
}

impl Model {
    fn new(mode: ApprovalMode) -> Self {
        let (git, applied, live) = Default::default();
        let (shown, granted, used_ids) = Default::default();
        let (stored, rule, ledger, votes, closed, freeze) = Default::default();
        Self { mode, git, applied, live, stored, rule, ledger, votes, closed, freeze, shown, granted, used_ids }
    }

    fn on_stored(&self, verb: Verb) -> impl Iterator<Item = &Vote> {
        let id = self.stored.as_ref().map(|plan| plan.id.as_str());
        self.votes.iter().filter(move |vote| vote.decision.verb == verb && Some(&*vote.decision.plan) == id)
    }

    fn is_free(&self, change: &Change, all: &[Change]) -> bool {
        let is_repair = change.drift && self.rule.is_some_and(|rule| rule.repairs_drift);
        match self.mode {
            ApprovalMode::Auto => change.guard.is_none(),
            ApprovalMode::Safe => is_repair || !all.iter().any(|change| change.action.destroys()),
            ApprovalMode::Manual => is_repair,
            ApprovalMode::Disable => panic!("wrote under disable"),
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
            let digest = Sha256::digest(format!("{key} {wanted:?} {live:?}")).into();
            Some(Change {
                drift: wanted.is_some() && self.applied.get(&key) == wanted,
                guard: (action == Action::Delete && key == PRECIOUS).then_some(Guard::HoldsData),
                ..Change::new(ObjectId::new("", "K", "", &key.to_string()), action, digest)
            })
        };
        (0..4).filter_map(change).collect()
    }

    fn pass(&mut self, writes: usize) -> Verdict {
        let (changes, inputs) = (self.changes(), format!("{:?}", self.git));
        let frozen = |repairs_drift| Frozen {
            id: ObjectId::resource("Freeze", "", ""),
            reason: String::new(),
            until: None,
            repairs_drift,
        };
        let closure = Closure {
            window: self.closed.then_some(Closed::Until(jiff::Timestamp::MAX)),
            freezes: Vec::from_iter(self.freeze.map(frozen)),
        };
        let Judgement { verdict, permit, keep, .. } = decide(&Case {
            mode: self.mode,
            rule: self.rule.map(Rule::spec).as_ref(),
            authors: &Authors { emails: [format!("{AUTHOR}@x.example")].into(), has_unknown: false },
            is_divisible: true,
            purpose: Purpose::Sync,
            changes: &changes,
            treatments: &vec![Treatment::Gated; changes.len()],
            inputs: &inputs,
            stored: self.stored.as_ref(),
            decisions: &Vec::from_iter(ledger::lines(&self.ledger.join("\n")).map(|line| line.decision)),
            closure: &closure,
            key: &DigestKey::new(&KEY),
            uid: "uid",
            new_id: PlanId::random(),
        });
        let is_stopped = |change: &Change| self.closed || self.freeze.is_some_and(|repairs| !(repairs && change.drift));
        if changes.iter().any(|change| permit.allows(change) && is_stopped(change)) {
            assert!(self.on_stored(Verb::Override).any(|vote| self.rule.is_none() || vote.voter.is_verified()));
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
        let permitted: Vec<_> = changes.iter().filter(|change| permit.allows(change)).collect();
        for change in permitted.iter().take(writes) {
            let free = self.is_free(change, &changes);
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
        let seen = &self.stored.as_ref().unwrap().changes;
        let approvals = || self.on_stored(Verb::Approve);
        let is_approved = match self.rule {
            Some(rule) => {
                HashSet::<_>::from_iter(approvals().filter_map(|vote| rule.admit(vote.voter))).len() >= rule.count
            }
            None => approvals().next().is_some(),
        };
        assert!(is_approved || seen.iter().all(|change| self.is_free(change, changes)));
        for rejection in self.on_stored(Verb::Reject) {
            let may_lift = |voter: Voter| {
                let is_own = voter.person == rejection.voter.person
                    || [voter.channel, rejection.voter.channel] == [Channel::Webhook; 2];
                is_own || self.rule.is_none_or(|rule| rule.admit(voter).is_some())
            };
            assert!(
                approvals().any(|vote| vote.decision.lifts.contains(&rejection.decision.id()) && may_lift(vote.voter))
            );
        }
        let seen = self.shown.last().filter(|plan| plan.id.as_str() == id).expect("a superseded plan was applied");
        assert_eq!(seen.purpose, Purpose::Sync);
        assert!(seen.changes.iter().all(|shown| changes.iter().any(|change| change.digest == shown.digest)));
        self.granted = seen.changes.iter().map(|c| (c.object.clone(), c.action, inputs.to_owned())).collect();
        assert!(self.used_ids.insert(id), "an id was used twice");
    }

    fn vote(&mut self, verb: Verb, age: usize, voter: Voter, overrules: bool) {
        let Some(plan) = self.shown.iter().rev().nth(age) else { return };
        let lifts = self.on_stored(Verb::Reject).filter(|_| overrules).map(|vote| vote.decision.id()).collect();
        let decision =
            Decision { lifts, ..Decision::new(verb, plan.id.as_str(), voter.decider(), &self.votes.len().to_string()) };
        self.ledger.extend(ledger::sealed(&decision, &DigestKey::new(&KEY), "uid"));
        self.votes.push(Vote { voter, decision });
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Commit(key, Some(value)) => drop(self.git.insert(key, value)),
            Step::Commit(key, None) => drop(self.git.remove(&key)),
            Step::Drift(key, Some(value)) => drop(self.live.entry(key).and_modify(|live| *live = value)),
            Step::Drift(key, None) => drop(self.live.remove(&key)),
            Step::Approve(age, voter) => self.vote(Verb::Approve, age, voter, false),
            Step::Overrule(voter) => self.vote(Verb::Approve, 0, voter, true),
            Step::Override(age, voter) => self.vote(Verb::Override, age, voter, false),
            Step::Reject(voter) => self.vote(Verb::Reject, 0, voter, false),
            Step::Window(closed) => self.closed = closed,
            Step::Freeze(freeze) => self.freeze = freeze,
            Step::SetRule(rule) => self.rule = rule,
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

fn rules() -> impl Strategy<Value = Option<Rule>> {
    let rule = |(count, [is_named, excludes_author, repairs_drift]): (usize, [bool; 3])| Rule {
        count,
        is_named,
        excludes_author,
        repairs_drift,
    };
    prop::option::weighted(0.7, (1..3usize, any::<[bool; 3]>()).prop_map(rule))
}

fn voters() -> impl Strategy<Value = Voter> {
    use Channel::*;
    let channels = prop::sample::select(vec![Api, Api, Cli, Annotation, Webhook, Commit, Spec]);
    (0..4u8, channels, any::<bool>()).prop_map(|(person, channel, has_policy)| Voter { person, channel, has_policy })
}

fn steps() -> impl Strategy<Value = Step> {
    let value = || prop::option::weighted(0.7, 0..2u8);
    prop_oneof![
        3 => (0..4u8, value()).prop_map(|(key, value)| Step::Commit(key, value)),
        2 => (0..4u8, value()).prop_map(|(key, value)| Step::Drift(key, value)),
        9 => voters().prop_map(|voter| Step::Approve(0, voter)),
        1 => (1..4usize, voters()).prop_map(|(age, voter)| Step::Approve(age, voter)),
        1 => voters().prop_map(Step::Reject),
        2 => voters().prop_map(Step::Overrule),
        2 => (0..2usize, voters()).prop_map(|(age, voter)| Step::Override(age, voter)),
        1 => prop::bool::weighted(0.3).prop_map(Step::Window),
        2 => prop::option::weighted(0.4, any::<bool>()).prop_map(Step::Freeze),
        1 => rules().prop_map(Step::SetRule),
        1 => modes().prop_map(Step::SetMode),
        8 => (0..5usize).prop_map(Step::Pass),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_unapproved_is_written_and_approval_converges(mode in modes(), rule in rules(), steps in prop::collection::vec(steps(), 0..80)) {
        let mut model = Model { rule, ..Model::new(mode) };
        steps.into_iter().for_each(|step| model.take(step));
        (model.mode, model.closed, model.freeze) = (ApprovalMode::Manual, false, None);
        let bot = Voter { channel: Channel::Webhook, ..ANN };
        for _ in 0..2 {
            [Step::Pass(9), Step::Overrule(ANN), Step::Overrule(bot), Step::Pass(9)].into_iter().for_each(|step| model.take(step));
        }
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
    for step in
        [Step::Commit(1, Some(0)), Step::Pass(9), Step::Commit(1, Some(1)), Step::Pass(9), Step::Approve(2, ANN)]
    {
        model.take(step);
    }
    assert_eq!((model.pass(9), model.shown.len()), (Verdict::Awaiting, 3));
}

#[test]
fn a_retry_is_covered_only_for_what_remains_under_the_same_inputs() {
    let after = |step| {
        let mut model = waiting_model();
        [Step::Approve(0, ANN), Step::Pass(1), step].into_iter().for_each(|step| model.take(step));
        model.pass(9)
    };
    assert_eq!(after(Step::Pass(0)), Verdict::Resumed);
    assert_eq!(after(Step::Commit(2, Some(0))), Verdict::Awaiting);
    assert_eq!(after(Step::Drift(1, None)), Verdict::Awaiting);
    assert_eq!(after(Step::Reject(ANN)), Verdict::Rejected);
    assert_eq!(after(Step::Window(true)), Verdict::Closed);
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
    assert_eq!(after(Step::Approve(0, ANN)), (Verdict::Approved, vec![1]));
    assert_eq!(after(Step::Reject(ANN)), (Verdict::Rejected, vec![PRECIOUS]));
    assert_eq!(after(Step::Override(0, ANN)), (Verdict::Awaiting, vec![PRECIOUS, 1]));
}

#[test]
fn a_freeze_and_a_rule_may_each_let_a_repair_through_beside_a_plan_that_waits() {
    let live_after = |freeze, repairs_drift| {
        let mut model = waiting_model();
        let rule = Rule { count: 1, is_named: false, excludes_author: false, repairs_drift };
        let before = [Step::Approve(0, ANN), Step::Pass(9), Step::SetRule(Some(rule)), Step::Freeze(freeze)];
        let steps = [Step::Commit(1, Some(0)), Step::Drift(2, Some(0)), Step::Pass(9)];
        before.into_iter().chain(steps).for_each(|step| model.take(step));
        Vec::from_iter(model.live.into_values())
    };
    for (freeze, repairs_drift, expected) in
        [(None, true, [1, 1]), (Some(true), true, [1, 1]), (Some(false), true, [1, 0]), (Some(true), false, [1, 0])]
    {
        assert_eq!(live_after(freeze, repairs_drift), expected, "{freeze:?} {repairs_drift}");
    }
}
