//! What the kinds that apply Kubernetes objects share: plan, apply, prune, health and rollback.

mod bounds;
mod build;
mod claims;
mod health;
mod preview;
mod reading;
mod rename;
mod rollback;
pub mod sync;
mod waits;

use std::collections::HashSet;

use k8s_openapi::api::core::v1::ResourceQuota;

pub use self::bounds::check_children;
pub use self::build::{Build, Draft, resolve, set_of};
pub use self::health::Checks;
pub use self::preview::{Peers, Preview};
pub use self::reading::Reading;
use self::sync::Shelter;
use crate::api::crd::MANAGED_WORKLOAD;
use crate::api::peers::counterpart;
use crate::api::{ApprovalMode, DriftMode, IgnoreRule, ObjectId, Reason, Status};
use crate::cluster::{ApiError, Route};
use crate::engine::{Aim, Context, Failure, Planned, Progress, Recall};
use crate::gate::Permit;
use crate::kinds::handover;
use crate::kinds::helm_repository::SignedChart;
use crate::kinds::objects::sync::{
    Cause, Desired, DesiredSet, Effects, Goal, IgnoreRules, Inventory, Options, Session,
};
use crate::plan::{Change, Masker, Timing};
use crate::process::blocking;

const MOST_LISTED: usize = 100;
/// Of the faults in one message.
const MOST_NAMED: usize = 5;

/// The part of a spec that says how objects are applied.
pub struct Rules<'a> {
    pub mode: ApprovalMode,
    pub force: bool,
    pub prune: bool,
    pub prune_guard: bool,
    pub drift: DriftMode,
    pub ignore: &'a [IgnoreRule],
    pub teardown_deletes: bool,
    pub is_release: bool,
    /// See [`Options`].
    pub is_like_flux: bool,
    pub refuses_adoption: bool,
    /// For a release: what Helm's record has and the chart no longer, each with its `apiVersion`.
    pub left_by_helm: Vec<(ObjectId, String)>,
    pub prepared: Vec<Desired>,
    /// See [`Options`].
    pub consented: HashSet<ObjectId>,
    /// There is nothing to wait for after an apply.
    pub is_healthy_once_applied: bool,
}

impl Rules<'_> {
    /// For objects that are no release. Nothing is forced or deleted.
    pub fn under(mode: ApprovalMode) -> Self {
        Self {
            mode,
            force: false,
            prune: false,
            prune_guard: true,
            drift: DriftMode::Enabled,
            ignore: &[],
            teardown_deletes: false,
            is_release: false,
            is_like_flux: false,
            refuses_adoption: false,
            left_by_helm: Vec::new(),
            prepared: Vec::new(),
            consented: HashSet::new(),
            is_healthy_once_applied: false,
        }
    }

    fn options(&self, aim: Aim) -> Result<Options, Failure> {
        Ok(Options {
            force: self.force,
            prune: self.prune,
            prune_guard: self.prune_guard,
            is_approved_teardown: false,
            guards_gates: self.prune_guard || self.mode != ApprovalMode::Auto,
            ignore: match aim {
                Aim::Teardown => IgnoreRules::default(),
                _ => IgnoreRules::compile(self.ignore).map_err(Failure::invalid_spec)?,
            },
            detect_drift: self.drift != DriftMode::Disabled,
            is_release: self.is_release,
            is_like_flux: self.is_like_flux,
            refuses_adoption: self.refuses_adoption,
            awaits_own_children: self.mode == ApprovalMode::Auto,
            prepared: self.prepared.clone(),
            consented: self.consented.clone(),
        })
    }
}

pub struct Objects {
    pub inventory: Inventory,
    build: Option<Build>,
    /// What is desired in place of the build, during a rollback.
    fallback: Option<DesiredSet>,
    known_healthy: health::KnownHealthy,
    /// What the last health check waited for.
    pub unwell: Vec<ObjectId>,
    /// The objects that the last plan failed on, each with why.
    pub refused: Vec<(ObjectId, String)>,
    /// See [`sync::Work::diverged`]. `None` until all that is desired has been planned.
    diverged: Option<Vec<ObjectId>>,
    /// `None` until it has rendered.
    not_carried: Option<Vec<String>>,
    /// See [`Status::translated`].
    translated: Vec<String>,
    /// See [`Status::take_over`].
    pub take_over: Option<Vec<String>>,
    wishes: HashSet<ObjectId>,
    /// The children at a version that has yet to come to it, or in a wave that has.
    later_children: Vec<Desired>,
    /// Flux may have a resource of the same name. Asking costs requests, which no one else should pay.
    pub may_have_predecessor: bool,
    /// A rollback must verify the version that it goes back to.
    pub signed_chart: Option<Box<SignedChart>>,
}

pub struct Work {
    pub planned: sync::Work,
    options: Options,
    /// The digest of the desired state, if this plan leads to the latest.
    completes: Option<String>,
    is_healthy_once_applied: bool,
    meets_own_objects: bool,
}

impl Work {
    pub fn changes(&self) -> &[Change] {
        &self.planned.changes
    }
}

fn session<'a>(cx: &'a Context, options: &'a Options) -> Session<'a> {
    Session {
        cluster: &cx.cluster,
        store: &cx.records,
        neighbours: cx,
        options,
        owner: &cx.resource.id,
        source: cx.resource.common.source.as_ref(),
        observing: cx.is_observing(),
        distrust_caches: cx.is_requested(),
    }
}

/// Takes over what Flux has applied and Git no longer has, which would run on with no one to manage it. Returns whether there is any.
async fn inherit(
    cx: &Context,
    options: &Options,
    rules: &Rules<'_>,
    set: &DesiredSet,
    inventory: &mut Inventory,
) -> Result<bool, Failure> {
    let objects =
        if rules.is_release { rules.left_by_helm.clone() } else { handover::predecessors_inventory(cx).await? };
    let inherited = session(cx, options).inherit(&objects, set, inventory).await;
    inherited.map_err(|error| {
        Failure::transient(Reason::PlanFailed, format!("could not read what Flux has applied: {error}"))
    })
}

impl Objects {
    pub async fn load(cx: &Context) -> Result<Self, Failure> {
        let mut inventory = Inventory::load_unless(cx.is_new(), &cx.records, &cx.resource.uid).await?;
        inventory.move_to(&cx.cluster.place);
        Ok(Self::new(inventory))
    }

    fn new(inventory: Inventory) -> Self {
        Self {
            inventory,
            unwell: Vec::new(),
            refused: Vec::new(),
            diverged: None,
            take_over: None,
            not_carried: None,
            translated: Vec::new(),
            wishes: HashSet::new(),
            later_children: Vec::new(),
            may_have_predecessor: false,
            signed_chart: None,
            build: None,
            fallback: None,
            known_healthy: health::KnownHealthy::default(),
        }
    }

    pub fn build(&self) -> Option<&Build> {
        self.build.as_ref()
    }

    pub fn set_build(&mut self, build: Build) {
        self.known_healthy.keep_for(&build.set);
        self.build = Some(build);
    }

    /// The same desired state is that of a later revision too.
    pub fn set_revision(&mut self, revision: &str) {
        self.build.iter_mut().for_each(|build| revision.clone_into(&mut build.revision));
    }

    /// What is desired now, with its digest.
    pub fn desired(&self) -> Option<(&DesiredSet, &str)> {
        match &self.fallback {
            Some(fallback) => Some((fallback, self.fallback_inputs())),
            None => self.build.as_ref().map(|build| (&build.set, build.inputs.as_str())),
        }
    }

    pub async fn plan(&mut self, cx: &Context, rules: &Rules<'_>, aim: Aim) -> Result<Planned<Work>, Failure> {
        self.inventory.authorship = cx.authorship();
        let is_approved_teardown = aim == Aim::Teardown && cx.is_teardown_approved();
        let options = Options { is_approved_teardown, ..rules.options(aim)? };
        let completes = self.desired().filter(|_| aim == Aim::Latest).map(|(_, inputs)| inputs.to_owned());
        let (goal, set) = match (aim, self.fallback.as_ref().or(self.build.as_ref().map(|build| &build.set))) {
            (Aim::Teardown, _) if !rules.teardown_deletes => (Goal::Repair, &DesiredSet::default()),
            (Aim::Teardown, _) => (Goal::Teardown, &DesiredSet::default()),
            (Aim::Latest, Some(set)) => (Goal::Sync, set),
            _ => (Goal::Repair, &self.inventory.last_applied()),
        };
        if goal == Goal::Sync && cx.is_requested() && rules.is_like_flux && rules.drift == DriftMode::Disabled {
            let looked = session(cx, &options).look_for_flux(&mut self.inventory).await;
            looked.map_err(|error| Failure::transient(Reason::PlanFailed, error))?;
        }
        let is_new_child = |child: &&Desired| child.id.is_resource() && !self.inventory.records(child);
        check_children(cx, set.objects.iter().filter(is_new_child).collect()).await?;
        let planned = session(cx, &options).plan(goal, set, &mut self.inventory).await;
        if let Err(sync::Error::Planning(faults)) = &planned {
            self.refused = faults.iter().map(|fault| (fault.object.clone(), fault.cause.to_string())).collect();
        }
        let mut planned = match planned {
            Ok(planned) => planned,
            // A chart's line is not that of its template.
            Err(error) if rules.is_release => return Err(failure(cx, error)),
            Err(error) => return Err(failure(cx, at_fields(cx, set, error).await)),
        };
        if goal == Goal::Sync {
            if rules.prune
                && planned.beyond_take_over().is_some()
                && inherit(cx, &options, rules, set, &mut self.inventory).await?
            {
                let again = session(cx, &options).plan(goal, set, &mut self.inventory).await;
                planned = again.map_err(|error| failure(cx, error))?;
            }
            self.take_over = planned.take_over_headlines().map(|all| all.into_iter().take(MOST_LISTED).collect());
        } else if goal == Goal::Repair {
            planned.leave_what_flux_has_taken();
        }
        if let Some(not_ready) = waits::put_off(cx, &planned, goal, rules) {
            return Ok(not_ready);
        }
        bounds::check_accounts(cx, planned.changed_children().collect()).await?;
        if !cx.is_observing() && rules.mode != ApprovalMode::Disable {
            let asks = self.may_have_predecessor && planned.changes.iter().any(|change| !change.object.is_resource());
            let predecessor = if asks { handover::predecessor(cx).await? } else { None };
            let active = handover::active_among(cx, planned.flux_owners()).await?;
            let predecessor = predecessor.or(counterpart(&cx.resource.id).filter(|namesake| active.contains(namesake)));
            let faults = planned.yield_to(&active, predecessor);
            // A release is all or nothing: its hooks must not run beside Flux's.
            if rules.is_release && !faults.is_empty() {
                return Err(failure(cx, sync::Error::Planning(faults)));
            }
        }
        planned.guard_take_over();
        let changed = planned.changes.iter().map(|change| &change.object).collect();
        if cx.has_missed_pin(&MANAGED_WORKLOAD, changed).await? {
            cx.run_again();
            return Ok(Planned::NotYet("a ManagedWorkload has just pinned an object".into()));
        }
        if goal == Goal::Sync {
            self.label_rollback(&mut planned.changes);
            planned.diverged.sort();
            self.diverged = Some(std::mem::take(&mut planned.diverged));
        }
        let is_healthy_once_applied = rules.is_healthy_once_applied;
        let meets_own_objects = planned.meets_objects_of(&cx.resource.id);
        Ok(Planned::Ready(Work { planned, options, completes, is_healthy_once_applied, meets_own_objects }))
    }

    pub fn recall(&self, work: &Work) -> Recall {
        if !self.inventory.is_blank() {
            Recall::Recorded
        } else if work.meets_own_objects {
            Recall::Lost
        } else {
            Recall::Blank
        }
    }

    pub async fn apply(
        &mut self,
        cx: &Context,
        work: &Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        // If the last spec comes back, it is new again: it may then drop what this one has added.
        if self.inventory.spec() != cx.resource.spec_digest() && work.changes().iter().any(|one| permit.allows(one)) {
            self.inventory.set_spec(String::new());
        }
        let mut effects = Effects { made, has_let_go: false };
        let applied = session(cx, &work.options).apply(&work.planned, permit, &mut self.inventory, &mut effects).await;
        for Shelter { id, of } in work.planned.shelters.iter().filter(|_| effects.has_let_go) {
            cx.event(Reason::LeftInPlace, &format!("did not delete {id}: it holds {of}"));
        }
        for change in work.changes().iter().filter(|change| effects.made.contains(&change.object)) {
            for warning in &change.warnings {
                cx.warn(Reason::AppliedWithWarning, &format!("{}: {warning}", change.object));
            }
        }
        let progress = applied.map(|applied| waits::progress(cx, &work.planned, applied));
        let is_dealt_with = |change: &Change| permit.allows(change) || change.drift || change.timing != Timing::Now;
        if let (Ok(Progress::Done), Some(inputs)) = (&progress, &work.completes)
            && work.changes().iter().all(is_dealt_with)
        {
            self.inventory.set_inputs(inputs);
            self.inventory.set_render(self.build.as_ref().and_then(|build| build.seal.clone()));
            self.take_over = None;
            if effects.has_let_go && work.planned.waits.heirs.is_empty() {
                self.inventory.set_spec(cx.resource.spec_digest());
            }
            if work.is_healthy_once_applied {
                self.note_healthy();
            }
        }
        if !matches!(progress, Err(sync::Error::Store(_))) {
            self.inventory.save(&cx.records).await?;
        }
        progress.map_err(|error| failure(cx, error))
    }

    /// What is not healthy yet, if anything.
    pub async fn unhealthy(&mut self, cx: &Context, checks: Checks<'_>) -> Result<Option<String>, Failure> {
        let Some(build) = &self.build else { return Ok(None) };
        let subject = (self.fallback.as_ref().unwrap_or(&build.set), &build.expressions);
        health::check(cx, checks, subject, &self.inventory, &mut self.known_healthy, &mut self.unwell).await
    }

    /// Adds to a failed health check why Pods do not start. That costs requests, so it is not done while a rollout runs.
    pub async fn explain(&self, cx: &Context, failure: Failure) -> Failure {
        let Some((set, _)) = self.desired().filter(|_| failure.reason == Reason::HealthCheckFailed) else {
            return failure;
        };
        let pods = health::stuck_pods(&cx.cluster, &self.unwell).await;
        match Masker::new(set.secrets(&self.inventory)) {
            Ok(masker) if !pods.is_empty() => {
                Failure { message: format!("{failure}; {}", masker.scrub(&pods.join("; "))), ..failure }
            }
            _ => failure,
        }
    }

    pub fn describe(&self, status: &mut Status) {
        self.describe_rollback(status);
        status.take_over.clone_from(&self.take_over);
        if let Some(not_carried) = &self.not_carried {
            status.not_carried.clone_from(not_carried);
            status.translated.clone_from(&self.translated);
        }
        if let Some(diverged) = &self.diverged {
            status.skipped = diverged.iter().take(MOST_LISTED).map(ObjectId::to_string).collect();
        }
    }

    /// The same, once all is applied. What is healthy then is where a later rollback leads.
    pub async fn health(&mut self, cx: &Context, checks: Checks<'_>) -> Result<Option<String>, Failure> {
        let unhealthy = self.unhealthy(cx, checks).await?;
        if unhealthy.is_none() {
            self.note_healthy();
            self.inventory.save(&cx.records).await?;
        }
        Ok(unhealthy)
    }
}

/// Has each fault name the line of the field that the server has refused, and not that of its object.
async fn at_fields(cx: &Context, set: &DesiredSet, error: sync::Error) -> sync::Error {
    let (sync::Error::Planning(faults), Some(source)) = (&error, &cx.resource.common.source) else { return error };
    let Ok((artifact, _)) = cx.artifact_of(source).await else { return error };
    let (mut faults, objects) = (faults.clone(), set.objects.clone());
    blocking(move || {
        for fault in faults.iter_mut().take(MOST_NAMED) {
            if let Some(desired) = objects.iter().find(|desired| desired.id == fault.object) {
                fault.point_at_field(&desired.manifest, &*artifact);
            }
        }
        sync::Error::Planning(faults)
    })
    .await
}

fn failure(cx: &Context, error: sync::Error) -> Failure {
    let (step, faults) = match &error {
        sync::Error::Planning(faults) => (Reason::PlanFailed, faults.as_slice()),
        sync::Error::Applying(faults) => (Reason::ApplyFailed, faults.as_slice()),
        sync::Error::Pruning(faults) => (Reason::PruneFailed, faults.as_slice()),
        sync::Error::Masking(_) => (Reason::PlanFailed, [].as_slice()),
        sync::Error::Store(_) => (Reason::StorageFailed, [].as_slice()),
    };
    if let sync::Error::Store(error) = error {
        return error.into();
    }
    if faults.iter().any(|fault| matches!(fault.cause, Cause::Contested(..) | Cause::Kept(_))) {
        return Failure::transient(Reason::OwnershipConflict, error);
    }
    let all_are = |is: fn(&ApiError) -> bool| {
        !faults.is_empty() && faults.iter().all(|fault| matches!(&fault.cause, Cause::Api(error) if is(error)))
    };
    if all_are(ApiError::is_timeout) {
        return Failure::transient(Reason::TimedOut, error);
    }
    // The same commit may have mended it, and its Pods are starting.
    if all_are(|error| error.failed_webhook().is_some()) {
        return Failure::at_once(step, error);
    }
    let over_quota: Vec<_> = faults.iter().filter(|fault| fault.cause.exceeds_quota()).collect();
    for fault in &over_quota {
        cx.follow_targets(&Route::of::<ResourceQuota>(), &fault.object.namespace, None);
    }
    if over_quota.is_empty() {
        Failure::transient(step, error)
    } else {
        Failure::permanent(Reason::QuotaExceeded, error)
    }
}
