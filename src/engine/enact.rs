//! Plan, gate, apply: the same three steps for new desired state, drift repair and teardown.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Aim, Context, Driver, Failure, Planned, Progress,
    driver::Memory,
    gate::{self, Case, Decision, Keep, Ruling, Treatment, Verdict},
    graph,
    holds::Hold,
    outcome::Outcome,
    pass::Pass,
};
use crate::{
    api::{
        DriftMode, GoDuration, Lifecycle, PlanStatus,
        names::{annotation, manager, reason},
    },
    cluster::Slot,
    plan::{Change, Plan, PlanId, Purpose, list, summary},
};

pub const PLAN_DOCUMENT: &str = "plan";
/// The inputs of a plan that only repairs drift while new desired state is held back.
const LAST_APPLIED: &str = "last-applied";

/// What is kept in memory between passes. All of it can be loaded again.
pub struct Kept<D: Driver> {
    pub state: D::State,
    plan: Option<Plan>,
    slot: Slot,
}

impl<D: Driver> Kept<D> {
    pub async fn load(driver: &D, cx: &Context) -> Result<Self, Failure> {
        let (state, plan) = tokio::join!(driver.load(cx), cx.engine.store.load(PLAN_DOCUMENT, &cx.resource.uid));
        let (slot, plan) = plan?;
        Ok(Self { state: state?, plan, slot })
    }

    /// After a write that failed or was cut short, only the store knows what it holds.
    pub fn put_back<T>(self: Box<Self>, memory: &mut Memory, result: &Result<T, Failure>) {
        if !matches!(result, Err(Failure { reason: reason::STORAGE_FAILED | reason::TIMED_OUT, .. })) {
            *memory = Some(self);
        }
    }
}

pub enum Enacted {
    InSync,
    /// All that may be written is, and a difference remains. The text describes it.
    Differs(String),
    Rejected(Outcome),
    Stopped(Outcome),
}

pub struct Run<'a, D: Driver> {
    pub driver: &'a D,
    pub pass: &'a mut Pass,
    pub spec: &'a D::Spec,
    pub kept: &'a mut Kept<D>,
}

pub async fn within<T>(
    timeout: Duration,
    reason: &'static str,
    step: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late = |_| Failure::transient(reason, format!("{step} took longer than spec.timeout, {}", GoDuration(timeout)));
    tokio::time::timeout(timeout, work).await.map_err(late)?
}

impl<D: Driver> Run<'_, D> {
    /// Undoes drift while new desired state is held back. `latest` is the digest of that state, if it is known.
    pub async fn repair(&mut self, latest: Option<&str>) -> Result<Enacted, Failure> {
        // A plan for the held state must outlast the hold, or every unrelated commit could change its id.
        let stands = |plan: &Plan| plan.inputs != LAST_APPLIED && latest.is_none_or(|latest| latest == plan.inputs);
        self.step(Aim::LastApplied, LAST_APPLIED, self.kept.plan.as_ref().is_some_and(stands)).await
    }

    pub async fn enact(&mut self, aim: Aim, inputs: &str) -> Result<Enacted, Failure> {
        self.step(aim, inputs, false).await
    }

    async fn step(&mut self, aim: Aim, inputs: &str, leave_stored_plan: bool) -> Result<Enacted, Failure> {
        let resource = self.pass.cx.resource.clone();
        let planning = self.driver.plan(&self.pass.cx, self.spec, &mut self.kept.state, aim);
        let work = match within(resource.common.timeout, reason::TIMED_OUT, "planning", planning).await? {
            Planned::Ready(work) => work,
            Planned::NotYet(why) => return Ok(Enacted::Stopped(Hold::for_neighbour(why).into_outcome(self.pass))),
        };
        let changes = D::changes(&work);
        if let Some(suspended) = self.pass.suspension(Timestamp::now()).filter(|_| !changes.is_empty()) {
            return Ok(Enacted::Stopped(suspended));
        }
        let (Decision { verdict, allowed, keep }, difference) =
            self.consult_gate(&work, aim, inputs, leave_stored_plan);
        let permitted: Vec<_> = changes.iter().zip(&allowed).filter(|(_, ok)| **ok).map(|(change, _)| change).collect();

        let approved = matches!(verdict, Verdict::Approved { .. } | Verdict::Resumed);
        let id = self.kept.plan.as_ref().filter(|_| approved).map_or_else(PlanId::random, |plan| plan.id.clone());
        if !permitted.is_empty() {
            self.announce(&id, &permitted, &verdict);
            if let Err(unwritten) = self.pass.fence().await {
                return Ok(Enacted::Stopped(unwritten.into_outcome()));
            }
        }
        if !leave_stored_plan {
            self.store(keep).await?;
            self.show_plan();
        }

        let applying = self.driver.apply(&self.pass.cx, &mut self.kept.state, &work, &allowed);
        let progress = within(resource.common.timeout, reason::TIMED_OUT, "applying", applying).await?;
        let void = matches!(progress, Progress::Outdated(_));
        if !permitted.is_empty() && !void {
            self.celebrate(&id, &permitted, &progress);
        }
        if approved && (void || progress == Progress::Done) {
            self.store(Keep::Nothing).await?;
        }
        let again = |message: String| {
            self.pass.cx.run_again();
            Ok(Enacted::Stopped(Outcome::progressing(message)))
        };
        let gated = if leave_stored_plan { None } else { self.gated(&verdict) };
        match (progress, gated) {
            (Progress::Checkpoint, _) => again("its own spec changed; planning the rest under that".into()),
            (Progress::Outdated(what), _) => {
                again(format!("{what} changed while the plan was applied; planning again"))
            }
            (_, Some(outcome)) => Ok(self.note_rejection(verdict, outcome)),
            (Progress::Waiting(what), None) => self.wait(reason::PRUNE_FAILED, inputs, what).map(Enacted::Stopped),
            (Progress::Done, None) => Ok(difference.map_or(Enacted::InSync, Enacted::Differs)),
        }
    }

    /// Also returns a description of what is only reported.
    fn consult_gate(&self, work: &D::Work, aim: Aim, inputs: &str, ignore_stored: bool) -> (Decision, Option<String>) {
        let cx = &self.pass.cx;
        let (resource, changes) = (&cx.resource, D::changes(work));
        let treatment = |(index, change): (usize, &Change)| match cx.is_observing() {
            true if D::is_scaffolding(work, index) => Treatment::Exempt,
            true => Treatment::ReportOnly,
            false if change.drift && resource.common.drift != DriftMode::Enabled => Treatment::ReportOnly,
            false => Treatment::Gated,
        };
        let (approvals, rejection) = rulings(cx);
        let case = Case {
            mode: resource.mode(),
            purpose: if aim == Aim::Teardown { Purpose::Teardown } else { Purpose::Sync },
            changes,
            treatments: &changes.iter().enumerate().map(treatment).collect::<Vec<_>>(),
            inputs,
            stored: self.kept.plan.as_ref().filter(|_| !ignore_stored),
            approvals: &approvals,
            rejection: rejection.as_ref(),
            key: &cx.engine.key,
            uid: &resource.uid,
            new_id: PlanId::random(),
        };
        let reported = case.reported();
        let difference = (!reported.is_empty()).then(|| {
            format!(
                "the cluster differs from Git and is left as it is: {}: {}",
                summary(reported.clone()),
                headlines(&reported)
            )
        });
        (gate::decide(&case), difference)
    }

    /// Puts into the status what is about to be written, and on whose word.
    fn announce(&mut self, id: &PlanId, changes: &[&Change], verdict: &Verdict) {
        let pass = &mut *self.pass;
        pass.plan = Some(id.to_string());
        let is_retry = pass.status.lifecycle == Lifecycle::Error
            && pass.status.history.first().is_some_and(|failure| failure.revision == pass.revision);
        // A retry that fails in the same way must not push anything out of the history.
        if !is_retry || matches!(verdict, Verdict::Approved { .. }) {
            let reason = if changes.iter().all(|c| c.drift) { reason::DRIFT_DETECTED } else { reason::PROGRESSING };
            let message = format!("applying {id}: {}", headlines(changes));
            pass.advance(&Outcome::Progressing { reason, message });
        }
        if let Verdict::Approved { by } = verdict {
            pass.record_ruling(reason::PLAN_APPROVED, &format!("{id} was approved by {by}"), by.clone());
            pass.status.plan.get_or_insert_default().pending = None;
        }
    }

    fn celebrate(&mut self, id: &PlanId, changes: &[&Change], progress: &Progress) {
        let pass = &mut *self.pass;
        let plan = pass.status.plan.get_or_insert_default();
        if plan.pending.is_none() && plan.last_applied.as_deref() != Some(id.as_str()) {
            plan.summary = Some(summary(changes.iter().copied()));
        }
        plan.last_applied = Some(id.to_string());
        if *progress != Progress::Done {
            return;
        }
        let (repairs, others): (Vec<&Change>, Vec<_>) = changes.iter().partition(|change| change.drift);
        if !others.is_empty() {
            pass.clocks.stop_waiting();
            pass.cx.notice(reason::PLAN_APPLIED, &format!("applied {id}: {}", headlines(&others)));
        }
        if !repairs.is_empty() {
            pass.clocks.note_repair();
            let advice =
                format!("To keep such an edit, commit it, or annotate the object {}=disabled", annotation::RECONCILE);
            pass.cx.notice(reason::DRIFT_CORRECTED, &format!("undid drift: {}. {advice}", headlines(&repairs)));
        }
    }

    async fn store(&mut self, keep: Keep) -> Result<(), Failure> {
        let (store, Kept { plan, slot, .. }) = (&self.pass.cx.engine.store, &mut *self.kept);
        match keep {
            Keep::Stored => {}
            Keep::New(new) => store.save(slot, plan.insert(new).clone()).await?,
            Keep::Nothing => {
                *plan = None;
                store.remove(slot).await?;
            }
        }
        Ok(())
    }

    /// Makes `status.plan` agree with the store.
    fn show_plan(&mut self) {
        let shown = self.pass.status.plan.get_or_insert_default();
        let standing = self.kept.plan.as_ref().filter(|plan| !plan.started);
        let withdrawn = shown.pending.is_some() || self.pass.cx.resource.status.reason() == reason::DRIFT_DETECTED;
        shown.pending = standing.filter(|plan| plan.purpose != Purpose::Report).map(|plan| plan.id.to_string());
        if standing.is_some() || withdrawn {
            shown.summary = standing.map(|plan| summary(&plan.changes));
        }
        self.pass.status.plan.take_if(|shown| *shown == PlanStatus::default());
    }

    fn gated(&self, verdict: &Verdict) -> Option<Outcome> {
        let (plan, args) = (self.kept.plan.as_ref()?, self.pass.cx.resource.id.cli_args());
        let what = format!("{} ({})", plan.id, summary(&plan.changes));
        let (reason, message) = match verdict {
            Verdict::Awaiting => {
                let guard = plan.changes.iter().find_map(|c| Some(format!(" because {} {}", c.object, c.guard?)));
                let how = format!("see `moorline diff {args}`");
                (reason::AWAITING_APPROVAL, format!("{what} waits for approval{}; {how}", guard.unwrap_or_default()))
            }
            Verdict::Rejected { by } => (reason::PLAN_REJECTED, format!("{what} was rejected by {by}")),
            _ => return None,
        };
        Some(Outcome::Gated { reason, message })
    }

    fn note_rejection(&mut self, verdict: Verdict, outcome: Outcome) -> Enacted {
        self.pass.plan = self.kept.plan.as_ref().map(|plan| plan.id.to_string());
        let (Verdict::Rejected { by }, Outcome::Gated { message, .. }) = (verdict, &outcome) else {
            return Enacted::Stopped(outcome);
        };
        self.pass.advance(&outcome);
        self.pass.record_ruling(reason::PLAN_REJECTED, message, by);
        Enacted::Rejected(outcome)
    }

    /// Waits for `what`, without a worker, for up to `spec.timeout`.
    pub fn wait(&mut self, reason: &'static str, inputs: &str, what: String) -> Result<Outcome, Failure> {
        let resource = &self.pass.cx.resource;
        let timeout = resource.common.timeout;
        if self.pass.clocks.has_run_out(format!("{reason} {inputs} {}", resource.generation), timeout) {
            return Err(Failure::transient(reason, format!("after {}, still {what}", GoDuration(timeout))));
        }
        Ok(Outcome::progressing(what))
    }
}

fn headlines(changes: &[&Change]) -> String {
    list(changes.iter().map(|change| change.headline()), ", ")
}

/// The approvals and the rejection that stand on a resource.
fn rulings(cx: &Context) -> (Vec<Ruling>, Option<Ruling>) {
    let resource = &cx.resource;
    // If it applies itself, whoever may commit could approve their own change.
    let applies_itself =
        graph::ancestors(resource, &|id| cx.engine.registry.get(id)).iter().any(|a| a.id == resource.id);
    let annotated = |key| {
        let found = resource.annotation(key).filter(|found| !applies_itself || found.set_by != manager::APPLIER)?;
        let by = match found.set_by.as_str() {
            manager::APPLIER => "commit".to_owned(),
            manager::CLI => "the moorline command".to_owned(),
            other => format!("annotation ({other})"),
        };
        Some(Ruling { plan: found.value.clone(), by })
    };
    let by = if resource.parent.is_some() { "commit" } else { "spec.approvePlan" };
    let in_spec = (!applies_itself).then(|| Ruling { plan: resource.common.approve_plan.clone(), by: by.to_owned() });
    (annotated(annotation::APPROVE).into_iter().chain(in_spec).collect(), annotated(annotation::REJECT))
}
