//! One pass over one resource: the finalizer, deletion, and the only code that writes status.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::clocks::Clocks;
use super::course::Course;
use super::events::Severity;
use super::notification::{self, Notification, NotificationKind, Outline};
use super::outcome::Outcome;
use super::status::{self, Occasion};
use super::topics::Topic;
use super::trail::Trail;
use super::waits::Waits;
use super::{Context, Failure, Gone, Resource, Retry};
use crate::api::crd::{KindInfo, Role, STATUS_FORMAT};
use crate::api::names::{FINALIZER, GROUP, annotation, condition};
use crate::api::{Lifecycle, Reason, Status, Why};
use crate::audit::Event;
use crate::cluster::{ApiError, Patch, Route};
use crate::gate::{Decider, Decision, Verdict};
use crate::plan::{list, printable};
use futures::future::BoxFuture;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use std::any::Any;
use tokio::time::Instant;

const MOST_CONFLICTS: usize = 5;

/// What a kind keeps between the reconciles of one resource.
pub type Memory = Option<Box<dyn Any + Send>>;

/// A driver, wrapped in the part of the loop that fits it.
pub trait Reconciler: Send + Sync {
    fn kind(&self) -> &'static KindInfo;
    fn workers(&self) -> usize;
    /// See [`Driver::DOCUMENTS`].
    fn documents(&self) -> &'static [&'static str] {
        &[]
    }
    fn reconcile<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Outcome, Failure>>;
    /// Publishes what a resource that is being deleted still has. Others need that while it waits for its dependents.
    fn declare_leaving<'a>(&'a self, _pass: &'a Reconcile, _memory: &'a mut Memory) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
    /// `None` once the resource may go.
    fn finalize<'a>(
        &'a self,
        reconcile: &'a mut Reconcile,
        memory: &'a mut Memory,
    ) -> BoxFuture<'a, Result<Option<Outcome>, Failure>>;
    /// What this daemon needs to do about a resource that another serves. It writes no status.
    fn stand_by<'a>(&'a self, _cx: &'a Context) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async { Ok(()) })
    }
    /// For a source: see [`super::SourceDriver::fetch_again`].
    fn fetch_again<'a>(&'a self, _cx: &'a Context, _revision: &'a str) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(async { Err(Failure::invalid_spec("spec.sourceRef names no source")) })
    }
    /// For a source: see [`super::SourceDriver::find_earlier`].
    fn find_earlier<'a>(
        &'a self,
        _cx: &'a Context,
        _from: &'a str,
        _word: &'a str,
    ) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(async { Err(Failure::invalid_spec("spec.sourceRef names no source")) })
    }
    fn tidy<'a>(&'a self, _gone: Gone<'a>) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

pub struct Reconcile {
    pub cx: Arc<Context>,
    pub clocks: Clocks,
    pub trail: Trail,
    /// The next status. Facts such as plan and revision are put here, and go out with the next report.
    pub status: Status,
    /// For history entries.
    pub revision: Option<String>,
    pub plan: Option<String>,
    /// The plan that waits, for notifications.
    pub waiting: Option<Outline>,
    /// Those on the resource when this reconcile began.
    pub decisions: Vec<Decision>,
    /// An earlier render stands in for the latest.
    pub is_rolled_back: bool,
    /// `None` unless promotion, waves or a rollback to a revision bear on it.
    pub course: Option<Box<Course>>,
    /// It is deleted only because moorline's CRD is.
    pub is_uninstall: bool,
    /// The resource as the server last gave it.
    stored: Arc<Resource>,
    /// The status before a step of the lifecycle that is not stored yet.
    before_step: Option<Box<Status>>,
}

enum Part {
    Status,
    Metadata,
}

/// Why a write to the resource itself did not happen.
pub enum Unwritten {
    /// It is gone, or is no longer what this reconcile acted on.
    Superseded,
    Failed(Failure),
}

impl From<Failure> for Unwritten {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Unwritten {
    pub fn into_outcome(self) -> Outcome {
        match self {
            Self::Superseded => Outcome::Superseded,
            Self::Failed(failure) => Outcome::Failed(failure),
        }
    }
}

impl Reconcile {
    pub fn new(cx: Context, clocks: Clocks, trail: Trail) -> Self {
        let stored = cx.resource.clone();
        *cx.waits.lock() = Waits::continuing(clocks.behind_since);
        Self {
            status: stored.status.clone(),
            revision: None,
            plan: None,
            waiting: None,
            decisions: Vec::new(),
            is_rolled_back: false,
            course: None,
            is_uninstall: false,
            stored,
            before_step: None,
            cx: cx.into(),
            clocks,
            trail,
        }
    }

    pub async fn run(&mut self, kind: &dyn Reconciler, memory: &mut Memory) -> Outcome {
        let resource = self.cx.resource.clone();
        if self.cx.is_requested() {
            *memory = None;
        }
        self.note_controls();
        if resource.is_gated() {
            if resource.deleted_at.is_none() {
                let mut gate = resource.common.gate.clone();
                if gate.counts_reviews() && gate.reviews_from.is_empty() {
                    gate.reviews_from = self.cx.engine.repositories_of(&resource);
                }
                self.status.gate = gate.approval.is_some().then(|| gate.into());
            }
            self.decisions = match super::decisions::read(&self.cx).await {
                Ok(decisions) => decisions,
                Err(failure) => return Outcome::Failed(failure),
            };
            self.note_decisions(resource.status.decidable_plan());
        }
        if let Some(parent) = self.cx.awaited_voucher() {
            self.cx.wait_for(Why::Parent, &parent);
            let message =
                format!("{parent} has yet to apply this spec or that of its source, and so to give it its rights");
            return self.block(Reason::DependencyNotReady, message, true);
        }
        if let Err(unwritten) = self.prepare(kind, memory).await {
            return unwritten.into_outcome();
        }
        if resource.deleted_at.is_some() {
            self.delete(kind, memory).await.unwrap_or_else(Unwritten::into_outcome)
        } else {
            kind.reconcile(self, memory).await.unwrap_or_else(Outcome::Failed)
        }
    }

    /// A wait that is expected to be `brief` is not worth a status write, unless it lasts after all.
    pub fn block(&mut self, reason: Reason, message: String, brief: bool) -> Outcome {
        let since = *self.clocks.deferred_since.get_or_insert_with(Instant::now);
        let has_written = self.plan.is_some();
        if brief && !has_written && since.elapsed() < self.cx.resource.common.retry_interval {
            return Outcome::Deferred;
        }
        Outcome::Blocked { reason, message }
    }

    /// Sets the finalizer, and brings the resource's records under its present UID.
    async fn prepare(&mut self, kind: &dyn Reconciler, memory: &mut Memory) -> Result<(), Unwritten> {
        let resource = self.cx.resource.clone();
        let has_records = kind.kind().role == Role::Gated;
        if resource.deleted_at.is_none() {
            let uid = resource.recorded_uid.as_ref().or(Some(&resource.uid)).filter(|_| has_records);
            self.set_metadata(true, uid.map(String::as_str)).await?;
        }
        if !has_records || !self.stored.has_finalizer() {
            return Ok(());
        }
        let mut remembered = memory.take();
        if self.cx.open_records().await? {
            remembered = None;
        }
        if let Some(earlier) = self.cx.adoptable(kind.documents()) {
            // First, so that a copy which is cut short is made again.
            self.set_records_awaited(true).await?;
            self.cx.adopt(&earlier).await?;
            // The rest of this reconcile would take the resource for one that has no records.
            return Err(Unwritten::Superseded);
        }
        *memory = remembered;
        Ok(())
    }

    /// See [`Resource::awaits_records`].
    pub async fn set_records_awaited(&mut self, is_awaited: bool) -> Result<(), Unwritten> {
        if self.stored.awaits_records() == is_awaited {
            return Ok(());
        }
        let uid = if is_awaited { "unknown".to_owned() } else { self.stored.uid.clone() };
        self.set_metadata(self.stored.has_finalizer(), Some(&uid)).await
    }

    async fn delete(&mut self, kind: &dyn Reconciler, memory: &mut Memory) -> Result<Outcome, Unwritten> {
        let (engine, resource) = (self.cx.engine.clone(), self.cx.resource.clone());
        if !resource.has_finalizer() {
            return Ok(Outcome::Released);
        }
        if self.status.lifecycle != Lifecycle::Deleting {
            // What waited until now can no longer be applied.
            self.show_plan(None, Verdict::Clear);
            self.report(&Outcome::progressing("deletion was requested")).await?;
        }
        kind.declare_leaving(self, memory).await;
        let dependents = Vec::from_iter(self.cx.dependents().await.iter().map(|other| other.id.clone()));
        if !dependents.is_empty() {
            for id in &dependents {
                self.cx.follow_claims(id);
                self.cx.wait_for(Why::Dependent, id);
            }
            let message = format!("teardown waits until its dependents are gone: {}", list(dependents, ", "));
            return Ok(Outcome::Blocked { reason: Reason::DeletionBlocked, message });
        }
        let has_records = kind.kind().role == Role::Gated;
        self.is_uninstall = has_records && is_being_uninstalled(&self.cx, kind.kind()).await?;
        match kind.finalize(self, memory).await {
            Ok(None) => {}
            Ok(Some(outcome)) => return Ok(outcome),
            Err(failure) if !matches!(failure.retry, Retry::Later | Retry::OnChange) => {
                return Err(Unwritten::Failed(failure));
            }
            Err(failure) => return Err(Unwritten::Failed(Failure { retry: Retry::AtOnce, ..failure })),
        }
        if has_records && !self.is_uninstall {
            self.audit_step(Event::Delete, "its teardown is over, and it is deleted");
            self.fence().await?;
            *memory = None;
            self.cx.purge_records().await?;
        }
        if kind.kind().role == Role::Source && !engine.documents_of(&resource.uid).is_empty() {
            self.cx.purge_records().await?;
        }
        if kind.kind().role == Role::Freeze {
            // So that the audit log has its end.
            self.fence().await?;
        }
        self.set_metadata(false, None).await?;
        self.cx.event(Reason::Deleted, "teardown is complete");
        Ok(Outcome::Released)
    }

    /// Whether all that is left is to note a revision that changed nothing here, and no one waits for that.
    pub fn is_chore(&self, outcome: &Outcome) -> bool {
        let Context { resource, engine, .. } = &*self.cx;
        matches!(outcome, Outcome::Succeeded { .. })
            && resource.is_ready()
            && self.plan.is_none()
            && self.status.last_applied_revision != resource.status.last_applied_revision
            && !self.cx.is_requested()
            && !engine.topics.is_followed(&Topic::Resource(resource.id.clone()))
    }

    /// Stores the outcome. Returns the one that sets the timer, which differs if that fails.
    pub async fn conclude(&mut self, outcome: Outcome) -> Outcome {
        let is_blocked = matches!(outcome, Outcome::Blocked { reason, .. } if reason != Reason::PruneWaiting);
        if outcome != Outcome::Deferred && !is_blocked {
            self.clocks.deferred_since = None;
        }
        if matches!(outcome, Outcome::Deferred | Outcome::Superseded | Outcome::Released) {
            return outcome;
        }
        if !matches!(outcome, Outcome::Suspended { .. })
            && let Some(request) = self.cx.resource.open_request()
        {
            self.status.last_handled_reconcile_at = Some(request.to_owned());
        }
        self.status.waiting_for = self.cx.waits.lock().listed(matches!(outcome, Outcome::Succeeded { .. }));
        match self.report(&outcome).await {
            Ok(()) => outcome,
            Err(Unwritten::Superseded) => Outcome::Superseded,
            Err(Unwritten::Failed(failure)) => {
                warn!(resource = %self.cx.resource.id, "{failure}");
                Outcome::Failed(failure)
            }
        }
    }

    pub fn suspension(&self, now: Timestamp) -> Option<Outcome> {
        let resource = &self.cx.resource;
        let until = resource.suspended_until(now).filter(|_| !resource.common.suspend);
        resource.is_suspended(now).then_some(Outcome::Suspended { until })
    }

    fn occasion(&self) -> Occasion {
        Occasion {
            now: Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
            generation: self.cx.resource.generation,
            deleted_at: self.cx.resource.deleted_at,
            revision: self.revision.clone(),
            commit: self.cx.authorship().commits().listed.into_iter().next().filter(|_| self.revision.is_some()),
            plan: self.plan.clone(),
        }
    }

    /// Moves to `Creating` or `Updating` if the resource is new or its spec changed.
    pub async fn announce_new_spec(&mut self) -> Result<(), Unwritten> {
        if self.stored.is_observed() && self.status.lifecycle != Lifecycle::Pending {
            return Ok(());
        }
        self.report(&Outcome::progressing(format!("reconciling generation {}", self.cx.resource.generation))).await
    }

    pub fn advance(&mut self, outcome: &Outcome) {
        let occasion = self.occasion();
        self.before_step.get_or_insert_with(|| Box::new(self.status.clone()));
        status::advance(&mut self.status, outcome, &occasion);
    }

    pub fn record_decision(&mut self, plan: &str, reason: Reason, message: &str, by: &Decider) {
        let revision = self.status.last_attempted_revision.clone().filter(|_| self.cx.resource.deleted_at.is_none());
        let occasion = Occasion { revision, commit: None, plan: Some(plan.to_owned()), ..self.occasion() };
        status::record(&mut self.status, reason, message, &occasion, Some(by));
    }

    /// Writes the status for `outcome`, unless that would change nothing.
    pub async fn report(&mut self, outcome: &Outcome) -> Result<(), Unwritten> {
        let occasion = self.occasion();
        if status::needs_working_state(&self.status, outcome, &occasion) {
            // The facts of this reconcile belong to its outcome, not to the step before.
            let Status { history, decisions, .. } = self.status.clone();
            let mut working = Status { history, decisions, ..self.stored.status.clone() };
            let message = occasion.revision.as_ref().map_or("reconciling".into(), |at| format!("reconciling {at}"));
            status::advance(&mut working, &Outcome::progressing(message), &occasion);
            self.write_status(&working, false).await?;
            let Status { lifecycle, history, conditions, .. } = working;
            self.status = Status { lifecycle, history, conditions, ..self.status.clone() };
        }
        self.advance(outcome);
        status::inherit(&mut self.status, self.cx.inherited.lock().clone());
        if self.status != self.stored.status || self.has_unstored_entries() {
            self.store_status(false).await?;
        }
        self.before_step = None;
        self.cx.inherited.lock().clear();
        Ok(())
    }

    /// Writes the status, and succeeds only if the spec, annotations and inputs are still those that this reconcile read. This
    /// comes before every write to the cluster, so that a stale cache can never act under an old gate.
    pub async fn fence(&mut self) -> Result<(), Unwritten> {
        if self.cx.has_lost_voucher() || self.cx.has_stale_inputs().await {
            return Err(Unwritten::Superseded);
        }
        self.store_status(true).await
    }

    /// A step that could not be stored has not happened, so the report of that failure goes on from the step before.
    async fn store_status(&mut self, fence: bool) -> Result<(), Unwritten> {
        let written = self.write_status(&self.status.clone(), fence).await;
        if let Some(before) = self.before_step.take().filter(|_| written.is_err()) {
            let Status { lifecycle, state, observed_generation, history, conditions, .. } = *before;
            self.status = Status { lifecycle, state, observed_generation, history, conditions, ..self.status.clone() };
        }
        written
    }

    async fn write_status(&mut self, status: &Status, fence: bool) -> Result<(), Unwritten> {
        let before = self.stored.clone();
        let mut value = json!(status);
        if let Some(latest) = self.store_entries(&before.status, status).await? {
            self.status.audit.get_or_insert_default().latest = Some(latest.clone());
            value["audit"]["latest"] = json!(latest);
        }
        value["format"] = STATUS_FORMAT.into();
        let patch = |current: &Resource| {
            json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": current.version},
                {"op": "add", "path": "/status", "value": value},
            ])
        };
        self.patch(Part::Status, fence, patch).await?;
        self.confirm_entries();
        self.send_events(&before.status, status);
        Ok(())
    }

    /// Sets or removes the finalizer, and sets `moorline.dev/uid` if a value is given.
    async fn set_metadata(&mut self, has_finalizer: bool, uid: Option<&str>) -> Result<(), Unwritten> {
        let has_uid = uid.is_none_or(|uid| self.stored.recorded_uid.as_deref() == Some(uid));
        if self.stored.has_finalizer() == has_finalizer && has_uid {
            return Ok(());
        }
        let patch = |current: &Resource| {
            let others = current.finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
            let finalizers: Vec<_> = others.chain(has_finalizer.then_some(FINALIZER)).collect();
            let mut metadata = json!({"resourceVersion": current.version, "finalizers": finalizers});
            if let Some(uid) = uid {
                metadata["annotations"] = json!({annotation::UID: uid});
            }
            json!({"metadata": metadata})
        };
        self.patch(Part::Metadata, true, patch).await
    }

    async fn patch(&mut self, part: Part, fence: bool, patch: impl Fn(&Resource) -> Value) -> Result<(), Unwritten> {
        let (subresource, kind, what) = match part {
            Part::Status => ("/status", Patch::Json, "status"),
            Part::Metadata => ("", Patch::Merge, "finalizers"),
        };
        let (engine, began) = (self.cx.engine.clone(), self.cx.resource.clone());
        let path = Route::of_resource(&began.id).ok_or(Unwritten::Superseded)?;
        let failed = |error: ApiError| {
            if error.is_missing_object() {
                engine.evict(&began.id, &began.uid);
                return Unwritten::Superseded;
            }
            Unwritten::Failed(Failure::at_once(Reason::UpdateFailed, format!("could not write its {what}: {error}")))
        };
        for _ in 0..MOST_CONFLICTS {
            if fence && !self.stored.has_same_inputs(&began) || self.stored.has_newer_status() {
                break;
            }
            match engine.cluster.client.patch(&format!("{path}{subresource}"), kind, &patch(&self.stored)).await {
                Ok(object) => {
                    self.stored = engine.admit(&object);
                    return Ok(());
                }
                Err(error) if error.is_conflict() => {
                    let current = engine.admit(&engine.cluster.client.read(&path).await.map_err(failed)?);
                    if current.uid != began.uid || current.status != self.stored.status {
                        break;
                    }
                    self.stored = current;
                }
                Err(error) => return Err(failed(error)),
            }
        }
        Err(Unwritten::Superseded)
    }

    /// Sends the events and notifications for what a write of the status changed.
    fn send_events(&self, old: &Status, new: &Status) {
        let send = |severity, reason, message| self.cx.engine.events.send(&self.cx.resource, severity, reason, message);
        let engine = &self.cx.engine;
        let outline = self
            .waiting
            .clone()
            .unwrap_or_else(|| Outline { commits: self.cx.authorship().commits().listed, ..Outline::default() });
        for (kind, repeats) in notification::between(old, new) {
            let notification = engine.notification(&self.cx.resource, new, kind, None, outline.clone());
            engine.listener.hear(Notification { repeats, ..notification });
        }
        for entry in new.decisions_since(old) {
            match entry.reason() {
                // Where it is the reason of `Ready`, it is told of as that.
                Reason::PlanRejected if new.reason() != Reason::PlanRejected => {
                    send(Severity::Normal, Reason::PlanRejected, &entry.message);
                    let told =
                        engine.notification(&self.cx.resource, new, NotificationKind::Rejected, None, outline.clone());
                    engine.listener.hear(Notification {
                        reason: Reason::PlanRejected,
                        message: entry.message.clone(),
                        ..told
                    });
                }
                Reason::PlanApproved => send(Severity::Normal, Reason::PlanApproved, &entry.message),
                Reason::DecisionWithdrawn => send(Severity::Normal, Reason::DecisionWithdrawn, &entry.message),
                Reason::WindowOverridden => send(Severity::Warning, Reason::WindowOverridden, &entry.message),
                _ => {}
            }
        }
        if let (None, Some(now)) = (old.condition(condition::SUSPENDED), new.condition(condition::SUSPENDED)) {
            return send(Severity::Normal, Reason::Suspended, &now.message);
        }
        let notification = (new.reason(), new.pending_plan()) != (old.reason(), old.pending_plan());
        match new.reason() {
            Reason::Progressing => {}
            _ if !notification => {}
            // The event of its first apply has just said so.
            Reason::Succeeded if self.plan.is_some() && !old.has_been_active() && old.lifecycle != Lifecycle::Error => {
                info!(resource = %self.cx.resource.id, reason = Reason::Succeeded.as_str(), "{}", printable(new.message()));
            }
            why if why == Reason::DriftDetected || new.lifecycle == Lifecycle::Error || why.is_failure() => {
                send(Severity::Warning, why, new.message());
            }
            why => send(Severity::Normal, why, new.message()),
        }
    }
}

/// Deleting moorline's CRD deletes every resource of the kind. That asks for moorline to go, not the workloads.
async fn is_being_uninstalled(cx: &Context, kind: &KindInfo) -> Result<bool, Failure> {
    let path = Route::of::<CustomResourceDefinition>().object("", &format!("{}.{GROUP}", kind.plural));
    let crd = cx.engine.cluster.client.read(&path).await;
    let crd = crd.map_err(|error| Failure::at_once(Reason::PruneFailed, format!("could not read its CRD: {error}")))?;
    Ok(!crd["metadata"]["deletionTimestamp"].is_null())
}
