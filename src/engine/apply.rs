//! Plan, gate, apply: the same three steps for new desired state, drift repair and teardown.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::outcome::Outcome;
use super::policy::Review;
use super::reconcile::{Memory, Reconcile};
use super::report::{Unreported, headlines};
use super::{Aim, Context, Driver, Failure, PLAN_DOCUMENT, Planned, Progress, Recall};
use crate::api::{ApprovalMode, DriftMode, GoDuration, Lifecycle, Reason};
use crate::cluster::Slot;
use crate::gate::promotion::Health;
use crate::gate::{self, Authors, Case, Closure, Judgement, Keep, Tally, Treatment, Verdict, Windows, guard};
use crate::plan::{Change, Plan, PlanId, Purpose, TofuPlan, summary};
use crate::source::Artifact;
use std::borrow::Cow;

/// The inputs of a plan that only repairs drift while new desired state is held back.
const LAST_APPLIED: &str = "last-applied";
/// Worth no status write of its own.
const QUICK_PLAN: Duration = Duration::from_secs(1);

/// What is kept in memory between reconciles. All of it can be loaded again.
pub struct Cached<D: Driver> {
    pub state: D::State,
    pub(super) plan: Option<Box<Plan>>,
    slot: Slot,
    unreported: Unreported,
    /// The artifacts that it may need after its source has moved on.
    pub(super) artifacts: Vec<Arc<Artifact>>,
}

impl<D: Driver> Cached<D> {
    pub async fn recall(driver: &D, cx: &Context, memory: &mut Memory) -> Result<Box<Self>, Failure> {
        if let Some(cached) = memory.take().and_then(|cached| cached.downcast().ok()) {
            return Ok(cached);
        }
        let plan = cx.records.load_unless(cx.has_no_plan(), PLAN_DOCUMENT, &cx.resource.uid);
        let (state, plan) = tokio::join!(driver.load(cx), plan);
        let (slot, plan) = plan?;
        Ok(Box::new(Self { state: state?, plan, slot, unreported: Unreported::default(), artifacts: Vec::new() }))
    }

    pub(super) async fn store(&mut self, reconcile: &Reconcile, keep: Keep) -> Result<(), Failure> {
        let (store, Self { plan, slot, .. }) = (&reconcile.cx.records, self);
        match keep {
            Keep::Stored => {}
            Keep::New(new) => {
                let place = reconcile.cx.cluster.place.to_string();
                let (revision, commits) = match plan.take().filter(|old| old.id == new.id) {
                    Some(old) => (old.revision, old.commits),
                    None => (reconcile.revision.clone(), reconcile.cx.commits_of(new.changes.iter())),
                };
                store.save(slot, plan.insert(Plan { place, revision, commits, ..new }.into()).clone()).await?;
            }
            Keep::Nothing => {
                *plan = None;
                store.remove(slot).await?;
            }
        }
        Ok(())
    }

    /// After a write that failed or was cut short, only the store knows what it holds.
    pub fn put_back<T>(self: Box<Self>, memory: &mut Memory, result: &Result<T, Failure>) {
        match result {
            Err(Failure { reason: Reason::StorageFailed, .. }) => {}
            Err(Failure { reason: Reason::TimedOut, .. }) if !D::KEEPS_TIME => {}
            _ => *memory = Some(self),
        }
    }
}

pub enum Applied {
    InSync,
    /// All that may be written is, and a difference remains. The text describes it.
    Differs(String),
    Rejected(Outcome),
    Stopped(Outcome),
}

impl Applied {
    /// A teardown that is rejected is given up for good, so that takes as many people as an approval.
    pub(super) fn rejected(outcome: Outcome, aim: Aim, tally: &Tally) -> Self {
        if aim != Aim::Teardown || tally.is_rejected_by_all { Self::Rejected(outcome) } else { Self::Stopped(outcome) }
    }
}

pub struct Run<'a, D: Driver> {
    pub driver: &'a D,
    pub reconcile: &'a mut Reconcile,
    pub spec: &'a D::Spec,
    pub windows: Windows,
    pub cached: &'a mut Cached<D>,
}

pub async fn within<D: Driver, T>(
    timeout: Duration,
    reason: Reason,
    step: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    if D::KEEPS_TIME {
        return work.await;
    }
    let late = |_| Failure::transient(reason, format!("{step} took longer than spec.timeout, {}", GoDuration(timeout)));
    tokio::time::timeout(timeout, work).await.map_err(late)?
}

impl<D: Driver> Run<'_, D> {
    /// Undoes drift while new desired state is held back. `latest` is the digest of that state, if it is known.
    pub async fn repair(&mut self, latest: Option<&str>) -> Result<Applied, Failure> {
        // A plan for the held state must outlast the hold, or every unrelated commit could change its id.
        // What the guard holds under `auto` is a plan apart, which most changes to that state leave as it is.
        let is_auto = self.reconcile.cx.resource.mode() == ApprovalMode::Auto;
        let is_apart = |plan: &Plan| is_auto && !plan.started && plan.changes.iter().all(|c| c.guard.is_some());
        let stands = |plan: &Plan| {
            plan.inputs != LAST_APPLIED && (latest.is_none_or(|latest| plan.is_about(latest)) || is_apart(plan))
        };
        self.step(Aim::LastApplied, LAST_APPLIED, self.cached.plan.as_deref().is_some_and(stands)).await
    }

    pub async fn apply(&mut self, aim: Aim, inputs: &str) -> Result<Applied, Failure> {
        self.step(aim, inputs, false).await
    }

    async fn step(&mut self, aim: Aim, inputs: &str, leave_stored_plan: bool) -> Result<Applied, Failure> {
        let resource = self.reconcile.cx.resource.clone();
        self.reconcile.note_authors();
        let blocked = if aim == Aim::Teardown { Reason::DeletionBlocked } else { Reason::DependencyNotReady };
        if aim != Aim::Teardown
            && let Some(outcome) = self.cached.loosen_gate(self.reconcile).await?
        {
            return Ok(Applied::Stopped(outcome));
        }
        if let Some(rejected) = self.rejected_retry(aim, inputs) {
            return Ok(rejected);
        }
        let Some(planned) = self.plan(aim).await else { return Ok(Applied::Stopped(Outcome::Superseded)) };
        let work = match planned? {
            Planned::Ready(work) => work,
            Planned::NotYet(why) => return Ok(Applied::Stopped(self.reconcile.block(blocked, why, true))),
            Planned::Blocked(why) => return Ok(Applied::Stopped(self.reconcile.block(blocked, why, false))),
        };
        let mut changes = Cow::Borrowed(D::changes(&work));
        let recall = D::recall(&self.cached.state, &work);
        if recall == Recall::Lost || recall == Recall::Blank && resource.awaits_records() {
            guard::mark_unrecorded(changes.to_mut());
            if let Err(unwritten) = self.reconcile.set_records_awaited(true).await {
                return Ok(Applied::Stopped(unwritten.into_outcome()));
            }
        }
        let changes = &*changes;
        if let Some(suspended) = self.reconcile.suspension(Timestamp::now()).filter(|_| !changes.is_empty()) {
            return Ok(Applied::Stopped(suspended));
        }
        // The same changes to another cluster are not what was approved.
        if self.cached.plan.as_deref().is_some_and(|plan| *plan.place != *self.reconcile.cx.cluster.place) {
            self.cached.store(self.reconcile, Keep::Nothing).await?;
            self.reconcile.show_plan(None, Verdict::Clear);
        }
        let stored = self.cached.plan.as_deref().filter(|_| !leave_stored_plan);
        if let Some(plan) = stored {
            self.reconcile.note_decisions(Some(plan.id.as_str()));
        }
        let closure = if changes.is_empty() { Closure::default() } else { self.reconcile.cx.closure(&self.windows) };
        let (Judgement { verdict, permit, keep, tally }, difference) =
            self.consult_gate((&work, changes), aim, inputs, stored, &closure);
        let permitted: Vec<_> = changes.iter().filter(|change| permit.allows(change)).collect();
        let tofu = D::tofu_plan(&work);

        if !permitted.is_empty() && D::forget(&mut self.cached.state, &work) {
            return Box::pin(self.step(aim, inputs, leave_stored_plan)).await;
        }

        let approved = verdict.lets_through();
        // What the policy check has refused keeps its id while it is asked about again.
        let is_asked_again =
            |plan: &Plan| plan.purpose == Purpose::Report && plan.digest == self.report_digest(&permitted);
        let id =
            stored.filter(|plan| approved || is_asked_again(plan)).map_or_else(PlanId::random, |plan| plan.id.clone());
        match (stored, &keep) {
            (Some(old), Keep::New(new)) if old.id != new.id => {
                let was_approved = self.reconcile.status.approved_by(old.id.as_str()).is_some();
                if verdict == Verdict::Awaiting && was_approved {
                    self.reconcile.tell_of_void_approval(old, new);
                }
            }
            (Some(plan), _) if verdict != Verdict::Clear => self.reconcile.note_tally(plan.id.as_str(), &tally),
            _ => {}
        }
        if !permitted.is_empty() {
            if let Err(refusal) = self.consult_policy(&id, aim, &permitted, tofu).await {
                if !leave_stored_plan {
                    let shelved = self.shelved(id, verdict, keep, inputs, &permitted);
                    self.cached.store(self.reconcile, with_tofu(shelved, tofu)).await?;
                    self.reconcile.show_plan(self.cached.plan.as_deref(), verdict);
                }
                return Err(refusal);
            }
            if permitted.iter().any(|change| guard::has_effect(change))
                && let Err(unwritten) = self.reconcile.set_records_awaited(false).await
            {
                return Ok(Applied::Stopped(unwritten.into_outcome()));
            }
            if aim == Aim::Latest && permitted.iter().any(|change| !change.drift) {
                if self.reconcile.has_lost_promotion() {
                    return Ok(Applied::Stopped(Outcome::Superseded));
                }
                self.reconcile.note_live(inputs, Health::Waiting);
            }
            if approved && aim == Aim::Teardown {
                // Its end has passed its rule.
                self.reconcile.status.gate = None;
            }
            self.reconcile.announce(&id, &permitted, verdict);
            self.reconcile.audit_apply(&id, &permitted, approved);
            self.reconcile.cx.note_writes(&permitted);
            if let Err(unwritten) = self.reconcile.fence().await {
                return Ok(Applied::Stopped(unwritten.into_outcome()));
            }
        }
        if !leave_stored_plan {
            self.cached.store(self.reconcile, with_tofu(keep, tofu)).await?;
            self.reconcile.show_plan(self.cached.plan.as_deref(), verdict);
        }

        let mut made = HashSet::new();
        let applying = self.driver.apply(&self.reconcile.cx, &mut self.cached.state, &work, &permit, &mut made);
        let progress = within::<D, _>(resource.common.timeout, Reason::TimedOut, "applying", applying).await;
        self.cached.unreported.add(&id, permitted.iter().copied().filter(|change| made.contains(&change.object)));
        self.reconcile.audit_outcome(&made, &progress, permitted.is_empty());
        let progress = progress?;
        let void = matches!(progress, Progress::Outdated(_));
        if !permitted.is_empty() && !void {
            self.reconcile.show_applied(&id, &permitted);
        }
        if progress == Progress::Done {
            self.reconcile.report_applied(std::mem::take(&mut self.cached.unreported));
        }
        // The approval still covers the deletes that wait.
        let is_complete = progress == Progress::Done && self.reconcile.cx.waits.lock().of_deletes().is_none();
        if approved && (void || is_complete) {
            self.cached.store(self.reconcile, Keep::Nothing).await?;
            self.reconcile.status.plan.iter_mut().for_each(|plan| plan.started = None);
        }
        let held = self.cached.plan.as_deref().filter(|_| !leave_stored_plan);
        let gated = held.and_then(|plan| self.reconcile.gated(plan, verdict, &tally, &closure));
        let again = |message: String| {
            self.reconcile.cx.run_again();
            Ok(Applied::Stopped(Outcome::progressing(message)))
        };

        match (progress, gated) {
            (Progress::Checkpoint(why), _) => again(why.into()),
            (Progress::Outdated(what), _) => {
                again(format!("{what} changed while the plan was applied; planning again"))
            }
            (_, Some(outcome)) if verdict == Verdict::Rejected => Ok(Applied::rejected(outcome, aim, &tally)),
            (_, Some(outcome)) => Ok(Applied::Stopped(outcome)),
            (Progress::Waiting(reason, what), None) => self.wait(reason, inputs, what).map(Applied::Stopped),
            (Progress::Running(what), None) => Ok(Applied::Stopped(Outcome::progressing(what))),
            (Progress::Done, None) => Ok(difference.map_or(Applied::InSync, Applied::Differs)),
        }
    }

    /// `None` if the plan that waits was approved meanwhile, which this reconcile cannot act on.
    async fn plan(&mut self, aim: Aim) -> Option<Result<Planned<D::Work>, Failure>> {
        let (cx, done) = (self.reconcile.cx.clone(), CancellationToken::new());
        let planning = self.driver.plan(&cx, self.spec, &mut self.cached.state, aim);
        let planning = async {
            let _done = done.clone().drop_guard();
            within::<D, _>(cx.resource.common.timeout, Reason::TimedOut, "planning", planning).await
        };
        let telling = async {
            let is_unannounced = aim == Aim::Latest && self.reconcile.status.lifecycle == Lifecycle::Pending;
            if is_unannounced && tokio::time::timeout(QUICK_PLAN, done.cancelled()).await.is_err() {
                // The next write meets the same obstacle, and reports it.
                let _ = self.reconcile.announce_new_spec().await;
            }
            match self.cached.plan.as_deref().filter(|_| D::KEEPS_TIME && aim != Aim::LastApplied) {
                Some(plan) => self.reconcile.tell_of_approval(plan, &self.windows, &done).await,
                None => false,
            }
        };
        let (planned, is_late) = tokio::join!(planning, telling);
        (!is_late).then_some(planned)
    }

    /// A costly plan that has failed half-way is not made again only to find that it was rejected.
    fn rejected_retry(&mut self, aim: Aim, inputs: &str) -> Option<Applied> {
        let is_it = |plan: &&Plan| plan.started && plan.purpose == purpose(aim) && plan.inputs == inputs;
        let plan =
            self.cached.plan.as_deref().filter(|_| D::KEEPS_TIME && !self.reconcile.cx.is_requested()).filter(is_it)?;
        let Reconcile { cx, decisions, .. } = &*self.reconcile;
        let rules = Vec::from_iter(&cx.resource.common.gate.approval);
        let tally = Tally::of(decisions, plan.id.as_str(), &rules, &self.reconcile.authors(Some(plan), &plan.changes));
        let outcome = self.reconcile.gated(plan, Verdict::Rejected, &tally, &Closure::default())?;
        Some(Applied::rejected(outcome, aim, &tally))
    }

    /// Also returns a description of what is only reported.
    fn consult_gate(
        &self,
        (work, changes): (&D::Work, &[Change]),
        aim: Aim,
        inputs: &str,
        stored: Option<&Plan>,
        closure: &Closure,
    ) -> (Judgement, Option<String>) {
        let cx = &self.reconcile.cx;
        let resource = &cx.resource;
        let treatment = |(index, change): (usize, &Change)| match cx.is_observing() {
            // Only on the operator's word: anyone who may edit a resource can mark it as observing.
            true if cx.engine.settings.observe && cx.cluster.is_home() && D::is_scaffolding(work, index) => {
                Treatment::Exempt
            }
            true => Treatment::ReportOnly,
            false if change.drift && resource.common.drift != DriftMode::Enabled => Treatment::ReportOnly,
            false => Treatment::Gated,
        };

        let rule = resource.common.gate.approval.as_ref();
        // A rule must not end unless those whom it names agree.
        let least = if rule.is_some() && aim == Aim::Teardown { ApprovalMode::Manual } else { ApprovalMode::Auto };
        let has_rule = rule.is_some() || changes.iter().any(|change| change.rule.is_some());
        let case = Case {
            mode: resource.mode().max(least),
            rule,
            authors: &if has_rule { self.reconcile.authors(stored, changes) } else { Authors::default() },
            is_divisible: D::KIND.applies_objects,
            purpose: purpose(aim),
            changes,
            treatments: &changes.iter().enumerate().map(treatment).collect::<Vec<_>>(),
            inputs,
            stored,
            decisions: &self.reconcile.decisions,
            closure,
            key: &cx.engine.key,
            uid: &resource.uid,
            new_id: PlanId::random(),
        };
        let reported = case.reported();
        let difference = (!reported.is_empty()).then(|| {
            format!(
                "live state differs from Git and is left as it is: {}: {}",
                summary(reported.clone()),
                headlines(&reported)
            )
        });
        (gate::decide(&case), difference)
    }

    /// Fails unless the operator's policy, if there is one, allows these writes.
    async fn consult_policy(
        &self,
        id: &PlanId,
        aim: Aim,
        changes: &[&Change],
        tofu: Option<&Arc<TofuPlan>>,
    ) -> Result<(), Failure> {
        let Reconcile { cx, status, revision, .. } = &*self.reconcile;
        let Some(policy) = cx.engine.policy.as_ref().filter(|_| !cx.is_observing()) else { return Ok(()) };
        let review = Review {
            resource: &cx.resource.id,
            revision: revision.as_deref(),
            plan: id,
            purpose: purpose(aim),
            summary: summary(changes.iter().copied()),
            changes,
            tofu: tofu.and_then(|plan| plan.raw_json()),
            approval: status.approvals(id.as_str()).next(),
            approvals: status.approvals(id.as_str()).collect(),
        };
        Ok(policy.review(&review).await?)
    }

    /// What to store in place of `keep` when nothing is written after all, so that people can read what was refused.
    fn shelved(&self, id: PlanId, verdict: Verdict, keep: Keep, inputs: &str, refused: &[&Change]) -> Keep {
        let digest = self.report_digest(refused);
        match verdict {
            Verdict::Approved | Verdict::Resumed => Keep::Stored,
            Verdict::Clear if self.cached.plan.as_deref().is_some_and(|plan| plan.digest == digest) => Keep::Stored,
            Verdict::Clear => Keep::New(Plan::new(id, Purpose::Report, digest, inputs, refused)),
            Verdict::Awaiting | Verdict::Closed | Verdict::Rejected => keep,
        }
    }

    fn report_digest(&self, changes: &[&Change]) -> String {
        let cx = &self.reconcile.cx;
        Plan::digest_of(&cx.engine.key, &cx.resource.uid, Purpose::Report, changes)
    }

    /// Waits for `what`, without a worker, for up to `spec.timeout`.
    pub fn wait(&mut self, reason: Reason, inputs: &str, what: String) -> Result<Outcome, Failure> {
        let resource = &self.reconcile.cx.resource;
        let timeout = resource.common.timeout;
        if self.reconcile.clocks.has_run_out(format!("{reason} {inputs} {}", resource.generation), timeout) {
            return Err(Failure::transient(reason, format!("after {}, still {what}", GoDuration(timeout))));
        }
        Ok(Outcome::progressing(what))
    }
}

fn with_tofu(keep: Keep, tofu: Option<&Arc<TofuPlan>>) -> Keep {
    match keep {
        Keep::New(plan) => Keep::New(Plan { tofu: tofu.cloned(), ..plan }),
        other => other,
    }
}

fn purpose(aim: Aim) -> Purpose {
    if aim == Aim::Teardown { Purpose::Teardown } else { Purpose::Sync }
}
