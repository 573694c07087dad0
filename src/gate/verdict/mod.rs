//! The gate: which changes may be made now, and what plan waits.

use super::permit::Permit;
use super::{Authors, Closed, Decision, Frozen, Tally};
use crate::api::crd::{Role, role_of};
use crate::api::{Approval, ApprovalMode, Verb};
use crate::plan::{Action, Change, DigestKey, Plan, PlanId, Purpose, Timing};

/// What the gate may do with a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    Gated,
    ReportOnly,
    /// It creates a resource that only observes, so it needs no approval.
    Exempt,
    /// It is left out of the plan.
    Omitted,
}

/// What keeps a resource from writing now, whoever has approved.
#[derive(Default)]
pub struct Closure {
    pub window: Option<Closed>,
    pub freezes: Vec<Frozen>,
}

impl Closure {
    /// The first Freeze that stops the change. None stops a change to a Freeze, or no commit could end one.
    pub fn freeze_on(&self, change: &Change) -> Option<&Frozen> {
        let stops = |frozen: &&Frozen| !(frozen.repairs_drift && is_plain_repair(change));
        self.freezes.iter().find(stops).filter(|_| role_of(&change.object) != Some(Role::Freeze))
    }

    pub fn stops(&self, change: &Change) -> bool {
        self.window.is_some() || self.freeze_on(change).is_some()
    }
}

/// Whether it only puts back what was last applied, and loses nothing by that.
fn is_plain_repair(change: &Change) -> bool {
    change.drift && change.guard.is_none() && matches!(change.action, Action::Create | Action::Update)
}

pub struct Case<'a> {
    pub mode: ApprovalMode,
    pub rule: Option<&'a Approval>,
    pub authors: &'a Authors,
    /// Some of the changes can be made without the others.
    pub is_divisible: bool,
    pub purpose: Purpose,
    pub changes: &'a [Change],
    /// One for each change.
    pub treatments: &'a [Treatment],
    pub inputs: &'a str,
    pub stored: Option<&'a Plan>,
    pub decisions: &'a [Decision],
    pub closure: &'a Closure,
    pub key: &'a DigestKey,
    pub uid: &'a str,
    /// The id for a new plan, should one be needed.
    pub new_id: PlanId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Nothing is held.
    Clear,
    Approved,
    /// What remains of an approved plan.
    Resumed,
    Awaiting,
    /// It needs no further approval, only an open window or the end of a freeze.
    Closed,
    Rejected,
}

impl Verdict {
    pub fn lets_through(self) -> bool {
        matches!(self, Self::Approved | Self::Resumed)
    }
}

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there is one for each reconcile")]
pub enum Keep {
    Stored,
    New(Plan),
    Nothing,
}

#[derive(Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub permit: Permit,
    /// The plan that must be in the store before anything is written.
    pub keep: Keep,
    /// Of the plan that is held or let through.
    pub tally: Tally,
}

impl Case<'_> {
    fn treatment(&self, index: usize) -> Treatment {
        let change = &self.changes[index];
        // A plan that has it already keeps it, or every commit that a neighbour is slow to render would change its id.
        let is_planned =
            |plan: &Plan| plan.changes.iter().any(|old| old.object == change.object && old.action == change.action);
        match self.treatments[index] {
            _ if change.timing == Timing::InDoubt && !self.stored.is_some_and(is_planned) => Treatment::Omitted,
            Treatment::Gated if self.mode == ApprovalMode::Disable => Treatment::ReportOnly,
            treatment => treatment,
        }
    }

    fn treated(&self, treatment: Treatment) -> impl Iterator<Item = &Change> {
        self.changes.iter().enumerate().filter(move |(i, _)| self.treatment(*i) == treatment).map(|(_, change)| change)
    }

    pub fn reported(&self) -> Vec<&Change> {
        self.treated(Treatment::ReportOnly).collect()
    }

    /// Whether someone has approved or rejected exactly these changes.
    fn is_decided(&self, changes: &[&Change]) -> bool {
        let is_verdict = |one: &&Decision| one.verb != Verb::Override && !one.is_withdrawn;
        let decided = |plan: &Plan| self.decisions.iter().filter(is_verdict).any(|one| one.plan == plan.id.as_str());
        self.stored.is_some_and(decided) && self.plan_for(self.purpose, changes).is_ok()
    }

    fn tally(&self, plan: &Plan, changes: &[&Change]) -> Tally {
        let mut rules = Vec::from_iter(self.rule);
        for rule in changes.iter().filter_map(|change| change.rule.as_deref()) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Tally::of(self.decisions, plan.id.as_str(), &rules, self.authors)
    }

    /// The stored plan if it is unused and has exactly these changes; else a new one.
    fn plan_for(&self, purpose: Purpose, changes: &[&Change]) -> Result<&Plan, Box<Plan>> {
        let digest = Plan::digest_of(self.key, self.uid, purpose, changes);
        let stored = self.stored.filter(|stored| !stored.started && stored.digest == digest);
        stored.ok_or_else(|| {
            let counts_reviews = self.rule.is_some_and(|rule| rule.pull_requests);
            let seals = changes.iter().filter(|_| counts_reviews).map(|change| change.seal(self.key)).collect();
            Plan { seals, ..Plan::new(self.new_id.clone(), purpose, digest, self.inputs, changes) }.into()
        })
    }
}

/// Which of `changes` need a person, whatever the time.
pub fn needs_approval<'a, I: Iterator<Item = &'a Change>>(
    mode: ApprovalMode,
    mut changes: I,
) -> impl Fn(&Change) -> bool + use<I> {
    let is_risky = |action: Action| action.destroys() || matches!(action, Action::Run | Action::Forget);
    let risky = changes.any(|change| is_risky(change.action) || change.guard.is_some());
    move |change| match mode {
        ApprovalMode::Auto => change.guard.is_some(),
        ApprovalMode::Safe => risky,
        ApprovalMode::Manual | ApprovalMode::Disable => true,
    }
}

/// The same under a rule, which may let repairs through.
pub fn needs_approval_under<'a>(
    mode: ApprovalMode,
    rule: Option<&Approval>,
    is_divisible: bool,
    changes: &'a [&'a Change],
) -> impl Fn(&Change) -> bool + use<'a> {
    // Where the changes are one step, a repair goes ahead only if there is nothing else.
    let splits = is_divisible || changes.iter().all(|change| is_plain_repair(change));
    let frees_repairs = splits && rule.is_some_and(|rule| rule.repair_drift);
    let by_mode = needs_approval(mode, changes.iter().copied());
    move |change| by_mode(change) && !(frees_repairs && is_plain_repair(change))
}

pub fn decide(case: &Case) -> Judgement {
    let gated: Vec<_> = case.treated(Treatment::Gated).collect();
    let needs_approval = needs_approval_under(case.mode, case.rule, case.is_divisible, &gated);
    // What a window or a freeze stops is one plan, and a decision on that plan outlasts them.
    let is_stopped = gated.iter().any(|change| case.closure.stops(change));
    let as_one = is_stopped && !case.is_divisible || case.is_decided(&gated);
    let is_held = |change: &Change| as_one || case.closure.stops(change) || needs_approval(change);
    let held: Vec<_> = gated.iter().copied().filter(|change| is_held(change)).collect();
    let (verdict, keep, tally) = if held.is_empty() {
        (Verdict::Clear, report(case), Tally::default())
    } else {
        judge(case, &held, held.iter().any(|change| needs_approval(change)), is_stopped)
    };
    let is_allowed = |index: usize, change: &Change| match case.treatment(index) {
        Treatment::Gated => verdict.lets_through() || !is_held(change),
        Treatment::Exempt => true,
        Treatment::ReportOnly | Treatment::Omitted => false,
    };
    let allowed = case.changes.iter().enumerate();
    let allowed = allowed.filter(|(index, change)| change.timing == Timing::Now && is_allowed(*index, change));
    Judgement { verdict, permit: Permit::new(allowed.map(|(_, change)| change)), keep, tally }
}

fn report(case: &Case) -> Keep {
    let reported = case.reported();
    if reported.is_empty() {
        Keep::Nothing
    } else {
        case.plan_for(Purpose::Report, &reported).map_or_else(|new| Keep::New(*new), |_| Keep::Stored)
    }
}

fn judge(case: &Case, held: &[&Change], needs_approval: bool, is_stopped: bool) -> (Verdict, Keep, Tally) {
    let started = case.stored.filter(|stored| stored.covers_retry(case.key, case.purpose, case.inputs, held));
    let plan = match started.map_or_else(|| case.plan_for(case.purpose, held), Ok) {
        Ok(plan) => plan,
        Err(new) => {
            let (verdict, tally) =
                (if needs_approval { Verdict::Awaiting } else { Verdict::Closed }, case.tally(&new, held));
            return (verdict, Keep::New(*new), tally);
        }
    };
    // A plan that waits outlives other changes to the desired state, and must be known as a plan for that state.
    let unmoved = || {
        if plan.started || plan.inputs == case.inputs {
            Keep::Stored
        } else {
            Keep::New(Plan { inputs: case.inputs.to_owned(), ..plan.clone() })
        }
    };
    let tally = case.tally(plan, held);
    let begun = || Keep::New(plan.begun(case.key, case.inputs, held));
    let (verdict, keep) = if tally.rejection.is_some() {
        (Verdict::Rejected, unmoved())
    } else if needs_approval && !plan.started && !tally.is_approved {
        (Verdict::Awaiting, unmoved())
    } else if is_stopped && !tally.is_overridden {
        (Verdict::Closed, unmoved())
    } else if plan.started {
        // What is done drops out of the approval, so that it does not cover doing it again.
        (Verdict::Resumed, if held.len() < plan.changes.len() { begun() } else { Keep::Stored })
    } else {
        (Verdict::Approved, begun())
    };
    (verdict, keep, tally)
}

#[cfg(test)]
mod tests;
