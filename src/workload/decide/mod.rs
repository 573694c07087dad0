//! The phases. A decision is a pure function of the spec, the stored status, what was seen and the time, and makes at most
//! one transition. What it asks to have done follows from the status that it leaves, which is stored first; so after a
//! crash at any point the next decision asks for the same.

mod destroyed;
mod paused;
mod running;
#[cfg(test)]
mod tests;
mod upcoming;

use std::time::Duration;

pub use destroyed::{begin_claim_removal, begin_destroying};
use jiff::Timestamp;

use super::forecast::{Forecast, hour_of};
use super::{Rules, Target, Usage, cost, expected};
use crate::api::workload::{
    ConflictAction, DesiredState, Hold, PauseReason, Phase, Prediction, Resources, WorkloadStatus,
};
use crate::api::{ObjectId, Reason};

/// How long `defer` leaves a person's change alone, at least.
const DEFERENCE: Duration = Duration::from_hours(1);

/// The texts never hold a reading, which would have the status written at every look.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Signal {
    #[default]
    Holds,
    Fails(String),
    Missing(String),
}

/// CPU, in thousandths of a core; `None` where the forecast abstains.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outlook {
    /// What is usual now, or within `prediction.lead`.
    pub usual: Option<f64>,
    /// What is expected in this hour and the next, whichever is more.
    pub expected: Option<f64>,
}

impl Outlook {
    pub fn of(forecast: &Forecast, rules: &Rules, now: Timestamp) -> Self {
        let Prediction { confidence, lead, .. } = rules.spec.prediction;
        let (hour, soon) = (hour_of(now, &rules.zone), hour_of(now + lead.0, &rules.zone));
        Self {
            usual: (hour..=soon.min(hour + 168)).filter_map(|hour| forecast.usual(hour, confidence)).reduce(f64::max),
            expected: [hour, hour + 1]
                .into_iter()
                .filter_map(|hour| forecast.expected(hour, confidence))
                .reduce(f64::max),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub target: Option<Target>,
    /// `None` if it was not needed.
    pub usage: Option<Result<Usage, String>>,
    /// One for each query.
    pub idle: Vec<Signal>,
    pub up_guard: Vec<Signal>,
    pub down_guard: Vec<Signal>,
    pub outlook: Outlook,
    /// The size of a destroyed workload's claims that still exist.
    pub storage_left: i64,
    /// Since when this daemon has been looking.
    pub watched_since: Timestamp,
    pub neighbours: Neighbours,
    /// See [`expected::idle_share`].
    pub idle_share: Option<f64>,
}

/// Of the ManagedWorkloads that `dependsOn` joins it with, the first of each sort.
#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    /// A dependent that runs, or is about to.
    pub needed_by: Option<ObjectId>,
    /// A dependent that is on its way to sleep.
    pub sleeps_after: Option<ObjectId>,
    /// A dependency that does not run yet.
    pub wakes_after: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Scale(i32),
    Recreate,
}

/// What needs a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Target,
    Claims,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Happening {
    pub reason: Reason,
    pub message: String,
    pub is_warning: bool,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub status: WorkloadStatus,
    pub act: Option<Act>,
    /// With why.
    pub removal: Option<(Removal, String)>,
    pub happenings: Vec<Happening>,
    /// A reason, and a message.
    pub degraded: Option<(Reason, String)>,
    /// Why it is not idle, if its signals were read.
    pub busy: Option<String>,
    /// When the passing of time alone may change the decision.
    pub deadline: Option<Timestamp>,
    /// What keeps it running or paused, beyond the usual.
    pub cause: Option<String>,
    /// The neighbour whose turn comes first.
    pub awaits: Option<ObjectId>,
}

/// What beats the idle policy.
#[derive(Clone, Copy, PartialEq)]
enum Wish<'a> {
    Run(RunReason<'a>),
    Pause(PauseReason),
    Destroy,
    None,
}

#[derive(Clone, Copy, PartialEq)]
enum RunReason<'a> {
    DesiredState,
    Woken,
    NeededBy(&'a ObjectId),
}

impl std::fmt::Display for RunReason<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::DesiredState => write!(out, "desiredState is Running"),
            Self::Woken => write!(out, "it was woken by hand"),
            Self::NeededBy(id) => write!(out, "{id} needs it"),
        }
    }
}

struct Decision<'a> {
    rules: &'a Rules,
    seen: &'a Seen,
    now: Timestamp,
    wish: Wish<'a>,
    verdict: Verdict,
}

pub fn decide(rules: &Rules, status: &WorkloadStatus, seen: &Seen, now: Timestamp) -> Verdict {
    let mut decision = Decision::new(rules, status, seen, now);
    match (status.phase, &seen.target) {
        (None, _) => decision.verdict.status.phase = Some(Phase::Creating),
        (Some(Phase::Destroying), target) => decision.destroying(target.as_ref()),
        (Some(Phase::Destroyed), target) => decision.destroyed(target.as_ref()),
        (Some(Phase::Resuming), None) if status.destroy.is_some() => decision.await_return(),
        (_, None) => decision.target_missing(),
        (Some(Phase::Creating), Some(_)) => {
            decision.enter(Phase::Running, Reason::Managed, "it is managed from now on".into())
        }
        (Some(Phase::Running | Phase::Idle | Phase::Scaling), Some(target)) => decision.running(target),
        (Some(Phase::Pausing | Phase::Paused), Some(target)) => decision.paused(target),
        (Some(Phase::Resuming), Some(target)) => decision.resuming(target),
    }
    let (mut verdict, wish) = (decision.verdict, decision.wish);
    if let (Some(Act::Scale(replicas)), Some(target)) = (verdict.act, &seen.target)
        && replicas < target.replicas
        && target.scaling_loses_claims
    {
        (verdict.act, verdict.degraded) = (None, Some((Reason::ClaimsAtRisk, paused::SCALING_LOSES_CLAIMS.into())));
    }
    verdict.status.dry_run = None;
    verdict.status.guarded &= matches!(verdict.removal, Some((Removal::Target, _)));
    if rules.is_dry {
        verdict = rehearsed(verdict, status);
    }
    upcoming::note(&mut verdict, rules, wish, now);
    complete(&mut verdict.status, rules, seen, now);
    verdict
}

/// Takes back a decision that would write, and says once what it was.
fn rehearsed(mut verdict: Verdict, before: &WorkloadStatus) -> Verdict {
    let begins = verdict.status.phase != before.phase && verdict.status.last_acted_at != before.last_acted_at;
    let would = match (verdict.removal.take(), verdict.act.take(), verdict.status.phase) {
        (Some((Removal::Target, why)), ..) => format!("destroy it: {why}"),
        (Some((Removal::Claims, why)), ..) => format!("delete its claims: {why}"),
        (_, _, Some(Phase::Pausing)) if begins => "pause it".into(),
        (_, _, Some(Phase::Resuming)) if begins => "resume it".into(),
        (_, Some(Act::Scale(replicas)), _) => format!("scale it to {replicas}"),
        (_, Some(Act::Recreate), _) => "create it again".into(),
        _ => return verdict,
    };
    let message = format!("[dry-run] would {would}");
    verdict.happenings = Vec::from_iter((before.dry_run.as_ref() != Some(&would)).then_some(Happening {
        reason: Reason::DryRun,
        message,
        is_warning: false,
    }));
    let idle_since = if begins { before.idle_since } else { verdict.status.idle_since };
    Verdict { status: WorkloadStatus { dry_run: Some(would), idle_since, ..before.clone() }, ..verdict }
}

/// Fills in what follows from the rest of the status.
fn complete(status: &mut WorkloadStatus, rules: &Rules, seen: &Seen, now: Timestamp) {
    publish_holds(status, rules);
    let used =
        seen.target.as_ref().map_or(Resources { storage_bytes: seen.storage_left, ..Resources::default() }, |target| {
            target.resources(target.replicas)
        });
    // One that someone else has deleted is no saving of ours.
    let paused = status.pause.as_ref().filter(|_| seen.target.is_some()).map(|pause| pause.resources);
    let before = status.destroy.as_ref().map(|destroy| destroy.resources).or(paused).unwrap_or(used);
    let freed = Resources {
        replicas: (before.replicas - used.replicas).max(0),
        cpu_millis: (before.cpu_millis - used.cpu_millis).max(0),
        memory_bytes: (before.memory_bytes - used.memory_bytes).max(0),
        storage_bytes: (before.storage_bytes - used.storage_bytes).max(0),
    };
    // Without a forecast, only one that nothing will resume is expected to stay idle.
    let stays_idle = status.is_idle() && rules.spec.idle_policy.as_ref().is_some_and(|policy| !policy.auto_resume);
    let idle_share = seen.idle_share.unwrap_or(f64::from(u8::from(stays_idle)));
    let share = expected::share_paused(rules, status, idle_share, expected::coming_weeks(now));
    cost::update(&mut status.cost, rules.prices, &cost::Standing { used, freed, idle_share, share }, now);
}

fn publish_holds(status: &mut WorkloadStatus, rules: &Rules) {
    let target = &rules.spec.target;
    let hold = |replicas| Hold { kind: format!("{:?}", target.kind), name: target.name.clone(), replicas };
    status.holds = match status.phase {
        Some(Phase::Pausing | Phase::Paused) => vec![hold(Some(0))],
        Some(Phase::Destroying | Phase::Destroyed) => {
            let deleted = status.destroy.iter().flat_map(|destroy| &destroy.claims).filter(|claim| claim.deleted);
            let absent = deleted.map(|claim| Hold {
                kind: "PersistentVolumeClaim".into(),
                name: claim.name.clone(),
                replicas: None,
            });
            [hold(None)].into_iter().chain(absent).collect()
        }
        Some(Phase::Resuming) if status.destroy.is_some() => Vec::new(),
        Some(Phase::Resuming) => status.pause.iter().map(|pause| hold(Some(pause.previous_replicas))).collect(),
        _ => status.scale.iter().map(|scale| hold(Some(scale.current_replicas))).collect(),
    };
    let replicas = status.holds.first().and_then(|hold| hold.replicas).or(Some(0));
    let scaled_object = status.pause.as_ref().and_then(|pause| pause.scaled_object.clone());
    status.holds.extend(scaled_object.map(|name| Hold { kind: "ScaledObject".into(), name, replicas }));
}

impl<'a> Decision<'a> {
    fn new(rules: &'a Rules, status: &WorkloadStatus, seen: &'a Seen, now: Timestamp) -> Self {
        let mut status = status.clone();
        status.deferred_until.take_if(|until| *until <= now);
        let [wake_until, sleep_until] =
            [rules.wake_until, rules.sleep_until].map(|until| until.filter(|until| *until > now));
        let wish = match rules.spec.desired_state {
            Some(DesiredState::Running) => Wish::Run(RunReason::DesiredState),
            Some(DesiredState::Paused) => Wish::Pause(PauseReason::DesiredState),
            Some(DesiredState::Destroyed) => Wish::Destroy,
            None if wake_until.is_some() => Wish::Run(RunReason::Woken),
            None if sleep_until.is_some() => Wish::Pause(PauseReason::Manual),
            None if let Some(id) = &seen.neighbours.needed_by => Wish::Run(RunReason::NeededBy(id)),
            None if rules.is_asleep(now) && status.deferred_until.is_none() => Wish::Pause(PauseReason::Schedule),
            None => Wish::None,
        };
        let next_time = rules.timetable.as_ref().and_then(|timetable| timetable.next_time(now));
        let deadline =
            [wake_until, sleep_until.filter(|until| *until < Timestamp::MAX), status.deferred_until, next_time]
                .into_iter()
                .flatten()
                .min();
        Self { rules, seen, now, wish, verdict: Verdict { status, deadline, ..Verdict::default() } }
    }

    fn phase(&self) -> Phase {
        self.verdict.status.phase.unwrap_or_default()
    }

    fn enter(&mut self, phase: Phase, reason: Reason, message: String) {
        let status = &mut self.verdict.status;
        (status.phase, status.last_transition_time, status.outside_replicas) = (Some(phase), Some(self.now), None);
        status.idle_since.take_if(|_| phase != Phase::Idle);
        if matches!(phase, Phase::Pausing | Phase::Resuming | Phase::Scaling | Phase::Destroying) {
            status.last_acted_at = Some(self.now);
        }
        self.verdict.happenings.push(Happening { reason, message, is_warning: false });
    }

    fn warn(&mut self, reason: Reason, message: String) {
        self.verdict.happenings.push(Happening { reason, message, is_warning: true });
    }

    /// Whether `time` has come. If not, the next decision is made then.
    fn is_due(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.verdict.deadline = Some(self.verdict.deadline.map_or(time, |other| other.min(time)));
        }
        time <= self.now
    }

    fn target_missing(&mut self) {
        let target = &self.rules.spec.target;
        self.verdict.status.idle_since = None;
        self.verdict.degraded =
            Some((Reason::TargetNotFound, format!("{:?} {} does not exist", target.kind, target.name)));
        if self.phase() == Phase::Idle {
            self.enter(Phase::Running, Reason::IdleEnded, "it is gone, so it is no longer known to be idle".into());
        }
    }

    /// Someone else has set `found` replicas. Returns what is to be done about that.
    fn conflict(&mut self, expected: i32, found: i32) -> ConflictAction {
        let action = match self.rules.spec.conflict_action {
            ConflictAction::Defer
                if matches!(self.wish, Wish::Pause(PauseReason::DesiredState | PauseReason::Manual)) =>
            {
                ConflictAction::Warn
            }
            action => action,
        };
        if self.verdict.status.outside_replicas.replace(found) != Some(found) {
            let outcome = match action {
                ConflictAction::Warn => "that is left as it is",
                ConflictAction::Enforce => "that is undone",
                ConflictAction::Defer => "that is accepted",
            };
            self.warn(
                Reason::ReplicasChanged,
                format!("someone else has changed its replicas from {expected} to {found}; {outcome}"),
            );
        }
        match action {
            ConflictAction::Warn => {}
            ConflictAction::Enforce => self.verdict.act = Some(Act::Scale(expected)),
            ConflictAction::Defer => {
                let morning = self.rules.timetable.as_ref().and_then(|timetable| timetable.wake_from(self.now));
                self.verdict.status.deferred_until = morning.max(Some(self.now + DEFERENCE));
            }
        }
        action
    }

    /// The most CPU that counts as idle for this many replicas.
    fn idle_cpu(&self, target: &Target, replicas: i32) -> f64 {
        let percent = self.rules.spec.idle_policy.as_ref().map_or(0, |policy| policy.cpu_idle_threshold);
        target.requests.cpu * f64::from(replicas) * f64::from(percent) / 100.0
    }

    /// Notes the first signal that is missing, and returns why they do not all hold.
    fn objection<'s>(&mut self, signals: impl Iterator<Item = &'s Signal>) -> Option<String> {
        let mut first = None;
        for signal in signals {
            if let Signal::Missing(why) = signal {
                self.verdict.degraded.get_or_insert_with(|| (Reason::SignalMissing, why.clone()));
            }
            if let Signal::Missing(why) | Signal::Fails(why) = signal {
                first.get_or_insert_with(|| why.clone());
            }
        }
        first
    }
}
