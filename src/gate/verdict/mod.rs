//! The gate: which changes may be made now, and what plan waits.

use super::permit::Permit;
use super::{Decision, Decisions, Verb};
use crate::api::ApprovalMode;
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

pub struct Case<'a> {
    pub mode: ApprovalMode,
    pub purpose: Purpose,
    pub changes: &'a [Change],
    /// One for each change.
    pub treatments: &'a [Treatment],
    pub inputs: &'a str,
    pub stored: Option<&'a Plan>,
    pub decisions: &'a Decisions,
    pub window_closed: bool,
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
    /// It needs no further approval, only an open window.
    WindowClosed,
    Rejected,
}

impl Verdict {
    pub fn lets_through(self) -> bool {
        matches!(self, Self::Approved | Self::Resumed)
    }
}

#[derive(Debug, PartialEq)]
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
    /// The decisions that the verdict rests on.
    pub heeded: Vec<Decision>,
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
        let decided = |plan: &Plan| {
            [Verb::Approve, Verb::Reject].iter().any(|verb| self.decisions.get(*verb, plan.id.as_str()).is_some())
        };
        self.stored.is_some_and(decided) && self.plan_for(self.purpose, changes).is_ok()
    }

    /// The stored plan if it is unused and has exactly these changes; else a new one.
    fn plan_for(&self, purpose: Purpose, changes: &[&Change]) -> Result<&Plan, Box<Plan>> {
        let digest = Plan::digest_of(self.key, self.uid, purpose, changes);
        let stored = self.stored.filter(|stored| !stored.started && stored.digest == digest);
        stored.ok_or_else(|| Plan::new(self.new_id.clone(), purpose, digest, self.inputs, changes).into())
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

pub fn decide(case: &Case) -> Judgement {
    let gated: Vec<_> = case.treated(Treatment::Gated).collect();
    let needs_approval = needs_approval(case.mode, gated.iter().copied());
    // A closed window makes all changes one plan, and a decision on that plan outlasts the window.
    let as_one = case.window_closed || case.is_decided(&gated);
    let is_held = |change: &Change| as_one || needs_approval(change);
    let held: Vec<_> = gated.iter().copied().filter(|change| is_held(change)).collect();
    let (verdict, keep, heeded) = if held.is_empty() {
        (Verdict::Clear, report(case), Vec::new())
    } else {
        judge(case, &held, held.iter().any(|change| needs_approval(change)))
    };
    let is_allowed = |index: usize, change: &Change| match case.treatment(index) {
        Treatment::Gated => verdict.lets_through() || !is_held(change),
        Treatment::Exempt => true,
        Treatment::ReportOnly | Treatment::Omitted => false,
    };
    let allowed = case.changes.iter().enumerate();
    let allowed = allowed.filter(|(index, change)| change.timing == Timing::Now && is_allowed(*index, change));
    Judgement { verdict, permit: Permit::new(allowed.map(|(_, change)| change)), keep, heeded }
}

fn report(case: &Case) -> Keep {
    let reported = case.reported();
    if reported.is_empty() {
        Keep::Nothing
    } else {
        case.plan_for(Purpose::Report, &reported).map_or_else(|new| Keep::New(*new), |_| Keep::Stored)
    }
}

fn judge(case: &Case, held: &[&Change], needs_approval: bool) -> (Verdict, Keep, Vec<Decision>) {
    let started = case.stored.filter(|stored| stored.covers_retry(case.key, case.purpose, case.inputs, held));
    let plan = match started.map_or_else(|| case.plan_for(case.purpose, held), Ok) {
        Ok(plan) => plan,
        Err(new) if needs_approval => return (Verdict::Awaiting, Keep::New(*new), Vec::new()),
        Err(new) => return (Verdict::WindowClosed, Keep::New(*new), Vec::new()),
    };
    // A plan that waits outlives other changes to the desired state, and must be known as a plan for that state.
    let unmoved = || {
        if plan.started || plan.inputs == case.inputs {
            Keep::Stored
        } else {
            Keep::New(Plan { inputs: case.inputs.to_owned(), ..plan.clone() })
        }
    };
    let decision = |verb| case.decisions.get(verb, plan.id.as_str()).cloned();
    if let Some(rejection) = decision(Verb::Reject) {
        return (Verdict::Rejected, unmoved(), vec![rejection]);
    }
    let (approval, exception) = (decision(Verb::Approve), decision(Verb::Override).filter(|_| case.window_closed));
    if needs_approval && !plan.started && approval.is_none() {
        return (Verdict::Awaiting, unmoved(), Vec::new());
    }
    let begun = || Keep::New(plan.begun(case.key, case.inputs, held));
    let (verdict, keep) = if case.window_closed && exception.is_none() {
        (Verdict::WindowClosed, unmoved())
    } else if plan.started {
        // What is done drops out of the approval, so that it does not cover doing it again.
        (Verdict::Resumed, if held.len() < plan.changes.len() { begun() } else { Keep::Stored })
    } else {
        (Verdict::Approved, begun())
    };
    (verdict, keep, approval.filter(|_| !plan.started).into_iter().chain(exception).collect())
}

#[cfg(test)]
mod tests;
