//! The gate: which changes may be made now, and what plan waits.

use crate::plan::{Change, DigestKey, Plan, PlanId, Purpose};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Auto,
    Safe,
    Manual,
    Disable,
}

impl From<&str> for Mode {
    fn from(approve_plan: &str) -> Self {
        match approve_plan {
            "auto" => Self::Auto,
            "safe" => Self::Safe,
            "disable" => Self::Disable,
            _ => Self::Manual,
        }
    }
}

/// A person's word on one plan.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub plan: String,
    /// The channel it came through.
    pub by: String,
}

/// What the gate may do with a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    Gated,
    ReportOnly,
    /// It creates a resource that only observes, so it needs no approval.
    Exempt,
}

pub struct Case<'a> {
    pub mode: Mode,
    pub purpose: Purpose,
    pub changes: &'a [Change],
    /// One for each change.
    pub treatments: &'a [Treatment],
    pub inputs: &'a str,
    pub stored: Option<&'a Plan>,
    pub approvals: &'a [Ruling],
    pub rejection: Option<&'a Ruling>,
    pub key: &'a DigestKey,
    pub uid: &'a str,
    /// The id for a new plan, should one be needed.
    pub new_id: PlanId,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Nothing needs approval.
    Clear,
    Approved {
        by: String,
    },
    /// What remains of an approved plan.
    Resumed,
    Awaiting,
    Rejected {
        by: String,
    },
}

#[derive(Debug, PartialEq)]
pub enum Keep {
    Stored,
    New(Plan),
    Nothing,
}

#[derive(Debug)]
pub struct Decision {
    pub verdict: Verdict,
    /// One for each change.
    pub allowed: Vec<bool>,
    /// The plan that must be in the store before anything is written.
    pub keep: Keep,
}

impl Case<'_> {
    fn treatment(&self, index: usize) -> Treatment {
        match self.treatments[index] {
            Treatment::Gated if self.mode == Mode::Disable => Treatment::ReportOnly,
            treatment => treatment,
        }
    }

    fn treated(&self, treatment: Treatment) -> impl Iterator<Item = &Change> {
        self.changes.iter().enumerate().filter(move |(i, _)| self.treatment(*i) == treatment).map(|(_, change)| change)
    }

    pub fn reported(&self) -> Vec<&Change> {
        self.treated(Treatment::ReportOnly).collect()
    }

    /// The stored plan if it is unused and has exactly these changes; else a new one.
    fn plan_for(&self, purpose: Purpose, changes: &[&Change]) -> Result<&Plan, Plan> {
        let digest = Plan::digest_of(self.key, self.uid, purpose, changes);
        self.stored.filter(|stored| !stored.started && stored.digest == digest).ok_or_else(|| Plan {
            id: self.new_id.clone(),
            purpose,
            digest,
            inputs: self.inputs.to_owned(),
            started: false,
            changes: changes.iter().copied().cloned().collect(),
        })
    }
}

pub fn decide(case: &Case) -> Decision {
    let risky = case.treated(Treatment::Gated).any(|change| change.action.destroys() || change.guard.is_some());
    let needs_approval = |change: &Change| match case.mode {
        Mode::Auto => change.guard.is_some(),
        Mode::Safe => risky,
        Mode::Manual | Mode::Disable => true,
    };
    let held: Vec<_> = case.treated(Treatment::Gated).filter(|change| needs_approval(change)).collect();
    let (verdict, keep) = if held.is_empty() { (Verdict::Clear, report(case)) } else { judge(case, &held) };
    let approved = matches!(verdict, Verdict::Approved { .. } | Verdict::Resumed);
    let allowed = case.changes.iter().enumerate().map(|(index, change)| match case.treatment(index) {
        Treatment::Gated => approved || !needs_approval(change),
        Treatment::ReportOnly => false,
        Treatment::Exempt => true,
    });
    Decision { verdict, allowed: allowed.collect(), keep }
}

fn report(case: &Case) -> Keep {
    let reported = case.reported();
    match reported.is_empty() {
        true => Keep::Nothing,
        false => case.plan_for(Purpose::Report, &reported).map_or_else(Keep::New, |_| Keep::Stored),
    }
}

fn judge(case: &Case, held: &[&Change]) -> (Verdict, Keep) {
    let started = case.stored.filter(|stored| stored.covers_retry(case.purpose, case.inputs, held));
    let plan = match started.map_or_else(|| case.plan_for(case.purpose, held), Ok) {
        Ok(plan) => plan,
        Err(new) => return (Verdict::Awaiting, Keep::New(new)),
    };
    let names_it = |ruling: &&Ruling| ruling.plan == plan.id.as_str();
    let begun = || {
        let changes = held.iter().copied().cloned().collect();
        Keep::New(Plan { started: true, inputs: case.inputs.to_owned(), changes, ..plan.clone() })
    };
    if let Some(rejection) = case.rejection.filter(names_it) {
        (Verdict::Rejected { by: rejection.by.clone() }, Keep::Stored)
    } else if plan.started {
        // What is done drops out of the approval, so that it does not cover doing it again.
        (Verdict::Resumed, if held.len() < plan.changes.len() { begun() } else { Keep::Stored })
    } else if let Some(approval) = case.approvals.iter().find(names_it) {
        (Verdict::Approved { by: approval.by.clone() }, begun())
    } else {
        (Verdict::Awaiting, Keep::Stored)
    }
}

#[cfg(test)]
mod tests;
