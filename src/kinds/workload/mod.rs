//! The driver for `ManagedWorkload`.

mod acting;
mod learning;
mod manual;
mod neighbours;
mod observing;
mod removing;
mod report;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

pub use self::learning::DOCUMENT as FORECAST_DOCUMENT;
use self::learning::Learner;
pub use self::manual::{Bidding, bid, in_order_of_sleep};
use self::removing::Doomed;
use crate::api::crd::{KindInfo, MANAGED_WORKLOAD};
use crate::api::names::label;
use crate::api::workload::{ManagedWorkloadSpec, Phase, WorkloadKind, WorkloadRef};
use crate::api::{ObjectId, Reason, Requeue, Status, Why};
use crate::cluster::{ApiError, Right};
use crate::engine::{Aim, Context, Driver, Failure, Intent, Planned, Progress, Resource, Stance, SteppingDriver};
use crate::gate::Permit;
use crate::kinds::handover;
use crate::kinds::workload_policy::Departures;
use crate::plan::Change;
use crate::workload::prometheus::Prometheus;
use crate::workload::scaling::route_of;
use crate::workload::{Happening, Rules, Target, Verdict, decide};

pub struct Workloads {
    pub prometheus: Option<Prometheus>,
    pub departures: Arc<Departures>,
}

pub struct State {
    learner: Learner,
    watched_since: Timestamp,
    /// What this reconcile has decided.
    turn: Option<Turn>,
    /// Why it could not.
    trouble: Option<Failure>,
    generation: i64,
    /// The kept claims that people were told of.
    spared: HashSet<String>,
}

struct Turn {
    rules: Rules,
    /// The target as the server gave it; null if it does not exist.
    live: Value,
    target: Option<Target>,
    verdict: Verdict,
}

fn id_of(cx: &Context, target: &WorkloadRef) -> ObjectId {
    target.id(&cx.resource.id.namespace)
}

fn refused(step: String) -> impl FnOnce(ApiError) -> Failure {
    move |error| {
        let message = format!("could not {step}: {error}");
        if error.is_conflict() {
            Failure::at_once(Reason::ApplyFailed, message)
        } else {
            Failure::transient(Reason::ApplyFailed, message)
        }
    }
}

fn tell(cx: &Context, happening: &Happening) {
    let Happening { reason, message, is_warning } = happening;
    if *is_warning { cx.warn(*reason, message) } else { cx.event(*reason, message) }
}

/// All claimants rank each other alike, so exactly one goes on.
fn check_duplicates(cx: &Context, target: &WorkloadRef) -> Result<(), Failure> {
    let rank = |one: &Resource| {
        (one.status.workload.holds.is_empty(), one.status.workload.phase.is_none(), one.created_at, one.id.clone())
    };
    let is_ahead = |other: &Arc<Resource>| other.id != cx.resource.id && rank(other) < rank(&cx.resource);
    let ahead = cx.resources_with_target(&id_of(cx, target)).into_iter().find(is_ahead);
    match ahead.and_then(|other| cx.lookup(&other.id)) {
        Some(other) => Err(Failure::transient(
            Reason::DuplicateTarget,
            format!("{} manages {} already", other.id, id_of(cx, target)),
        )),
        None => Ok(()),
    }
}

/// A hold is published before the write that it is for, and takes the target out of Git's hands even if that fails.
async fn check_rights(cx: &Context, target: &WorkloadRef) -> Result<(), Failure> {
    let id = id_of(cx, target);
    let subresource = if target.kind == WorkloadKind::CronJob { "" } else { "scale" };
    let right = Right { subresource, ..Right::to("patch", &route_of(target.kind), &id.namespace).named(&id.name) };
    match cx.home.may(right).await.map_err(refused(format!("ask whether it may scale {id}")))? {
        true => Ok(()),
        false => Err(Failure::transient(Reason::AccessDenied, format!("its service account may not scale {id}"))),
    }
}

impl Workloads {
    async fn turn(&self, cx: &Context, spec: &ManagedWorkloadSpec, state: &mut State) -> Result<Turn, Failure> {
        let mut rules = Rules::new(spec.clone()).map_err(Failure::invalid_spec)?;
        (rules.wake_until, rules.sleep_until) = (cx.resource.wake_until(), cx.resource.sleep_until());
        rules.is_dry |= cx.is_observing();
        cx.policy()?;
        check_duplicates(cx, &spec.target)?;
        let (live, mut seen) = self.observe(cx, spec).await?;
        rules.is_dry |= live["metadata"]["labels"][label::HYBERNATE_IGNORE] == "true";
        if !rules.is_dry {
            check_rights(cx, &spec.target).await?;
        }
        let (now, stored) = (Timestamp::now(), &cx.resource.status.workload);
        seen.watched_since = state.watched_since;
        seen.neighbours = neighbours::of(cx, &rules, now).await;
        // It goes on without an order, since what is paused must still be resumed.
        let cycle = cx.check_depends_on().err();
        seen.neighbours.wakes_after.take_if(|_| cycle.is_some());
        let lesson = state.learner.update(cx, self.prometheus.as_ref(), &rules, &seen, now).await?;
        (seen.outlook, seen.idle_share) = (lesson.outlook, lesson.idle_share);
        let mut verdict = decide(&rules, stored, &seen, now);
        verdict.status.prediction = lesson.standing;
        verdict.happenings.extend(lesson.happenings);
        verdict.degraded = verdict.degraded.or(lesson.trouble.map(|why| (Reason::SignalMissing, why)));
        verdict.degraded = verdict.degraded.or(cycle.map(|failure| (failure.reason, failure.message)));
        verdict.degraded = verdict.degraded.or(rules.flaw().map(|flaw| (Reason::InvalidSpec, flaw.to_owned())));
        let turn = Turn { rules, live, target: seen.target, verdict };
        // Asking takes requests, and between transitions the answer changes nothing.
        let is_routine = state.turn.is_some() && state.generation == cx.resource.generation;
        let moves = turn.would_write() || turn.verdict.removal.is_some();
        if !turn.rules.is_dry && (moves || !is_routine) {
            handover::check_predecessor(cx).await?;
        }
        Ok(turn)
    }
}

impl SteppingDriver for Workloads {
    async fn consider(&self, cx: &Context, spec: &ManagedWorkloadSpec, state: &mut State) -> Result<Intent, Failure> {
        let turn = self.turn(cx, spec, state).await;
        (state.turn, state.trouble, state.generation) = (None, turn.as_ref().err().cloned(), cx.resource.generation);
        let turn = state.turn.insert(turn?);
        let Verdict { status, deadline, removal, awaits, degraded, .. } = &turn.verdict;
        let stance = report::stance(&id_of(cx, &spec.target), &turn.verdict);
        let is_settled = matches!(stance, Stance::Steady(_)) && removal.is_none() && degraded.is_none();
        // Its target is watched, so without signals there is nothing to look at.
        let rests = is_settled && !turn.rules.reads_signals() && status.destroy.is_none();
        if let Some(other) = awaits {
            cx.wait_for(if status.phase == Some(Phase::Resuming) { Why::Dependency } else { Why::Dependent }, other);
        }
        // Also while a plan waits, since activity may return first.
        let until =
            |deadline: Timestamp| Duration::try_from(deadline.duration_since(Timestamp::now())).unwrap_or_default();
        let waits = deadline.map(until).into_iter().chain((!rests).then(|| spec.interval.into()));
        waits.for_each(|wait| cx.has_work_in(wait));
        let stored = &cx.resource.status.workload;
        let uid =
            status.destroy.as_ref().map(|destroy| &destroy.uid).or(turn.target.as_ref().map(|target| &target.uid));
        Ok(Intent {
            acts: turn.would_write(),
            goes_on: (status.phase, &status.pause) != (stored.phase, &stored.pause),
            inputs: uid.cloned().unwrap_or_default(),
            plans: removal.is_some(),
            requeue: if rests { Requeue::Manual } else { Requeue::Interval },
            stance,
        })
    }

    async fn act(&self, cx: &Context, state: &mut State) -> Result<(), Failure> {
        let Some(turn) = &mut state.turn else { return Ok(()) };
        turn.verdict.happenings.drain(..).for_each(|happening| tell(cx, &happening));
        let acted = turn.act(cx).await;
        // Only a removal still needs it, and a thousand take much memory.
        if turn.verdict.removal.is_none() {
            turn.live = Value::Null;
        }
        acted
    }

    fn has_started(status: &Status) -> bool {
        status.workload.phase.is_some()
    }

    /// Time in which no one looks is not idle time.
    fn note_suspension(status: &mut Status) {
        status.workload.idle_since = None;
    }

    async fn let_go(&self, cx: &Context) -> Result<bool, Failure> {
        self.departures.note(&cx.resource);
        match acting::restore(cx).await {
            // The target goes with it, and the account may have gone already.
            Err(_) if cx.is_namespace_terminating().await.unwrap_or(false) => Ok(true),
            result => result,
        }
    }
}

impl Driver for Workloads {
    const KIND: &'static KindInfo = &MANAGED_WORKLOAD;
    const WORKERS: usize = 32;
    type Spec = ManagedWorkloadSpec;
    type State = State;
    type Work = Doomed;

    async fn load(&self, cx: &Context) -> Result<State, Failure> {
        Ok(State {
            learner: Learner::load(cx).await?,
            watched_since: Timestamp::now(),
            turn: None,
            trouble: None,
            generation: 0,
            spared: HashSet::new(),
        })
    }

    async fn plan(
        &self,
        cx: &Context,
        _: &ManagedWorkloadSpec,
        state: &mut State,
        _: Aim,
    ) -> Result<Planned<Doomed>, Failure> {
        let Some(turn) = &mut state.turn else { return Ok(Planned::Ready(Doomed::default())) };
        turn.doomed(cx, &mut state.spared).await.map(Planned::Ready)
    }

    fn changes(work: &Doomed) -> &[Change] {
        &work.changes
    }

    fn is_scaffolding(_: &Doomed, _: usize) -> bool {
        false
    }

    async fn apply(
        &self,
        cx: &Context,
        state: &mut State,
        work: &Doomed,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        match state.turn.as_mut().filter(|_| permit.allows_all(Self::changes(work))) {
            Some(turn) => turn.remove(cx, work, made).await,
            None => Ok(Progress::Done),
        }
    }

    fn describe(_: &ManagedWorkloadSpec, state: &State, status: &mut Status) {
        report::describe(state, status);
    }
}
