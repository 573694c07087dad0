//! Whether tofu is to plan, from which files, and what its changes mean.

use std::sync::Arc;

use parking_lot::Mutex;

use super::failures::failure;
use super::record::{Doubt, Record, SNAPSHOT_DOCUMENT};
use super::{PlanText, Run, Turn, Work, log, replacement};
use crate::api::crd::TERRAFORM;
use crate::api::{ApprovalMode, DriftMode, Reason};
use crate::cluster::StoreError;
use crate::engine::{Activity, Aim, Failure, Planned, Resource};
use crate::plan::{Change, Guard, TofuPlan, list, plural};
use crate::process::blocking;
use crate::terraform::{self, Digests, Error, Facts, Job, Place, Proposal, Session, Snapshot};

#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// The module or its inputs have changed.
    New,
    Drift,
    /// The same is planned after every apply.
    AlwaysDiffers,
    /// They may make again what exists already. The text says why.
    Doubtful(String),
}

pub fn meaning(record: &Record, now: &Digests, proposal: &Proposal, facts: &Facts) -> Meaning {
    let had = record.inventory.total;
    let has_changed =
        |source: &String| record.data.get(source).is_some_and(|then| Some(then) != proposal.data.get(source));
    let emptied = (had > 0 && facts.inventory.total == 0)
        .then(|| format!("the state is empty, though it had {}", plural(had as usize, "resource")));
    match (
        record.doubt.as_ref().map(|doubt| doubt.why.clone()).or(emptied),
        record.settled.as_ref().filter(|then| then.configuration == now.configuration),
    ) {
        (Some(why), _) => Meaning::Doubtful(why),
        // `timestamp()` makes all of a string unknown, and so hides what else has changed in it.
        (None, Some(_)) if proposal.always_differs && proposal.data_used.iter().any(has_changed) => Meaning::New,
        (None, Some(_)) if proposal.always_differs => Meaning::AlwaysDiffers,
        (None, Some(then)) if then.files == now.files || proposal.undoes_drift => Meaning::Drift,
        (None, _) => Meaning::New,
    }
}

/// The changes that go to the gate. tofu applies all or none, so all are marked alike.
pub fn marked(mut changes: Vec<Change>, meaning: &Meaning, drift: DriftMode) -> Vec<Change> {
    match meaning {
        Meaning::New => {}
        Meaning::Drift if drift != DriftMode::Disabled => changes.iter_mut().for_each(|change| change.drift = true),
        Meaning::Drift | Meaning::AlwaysDiffers => changes.clear(),
        Meaning::Doubtful(why) => {
            changes.iter_mut().for_each(|change| change.guard = Some(Guard::StateInDoubt));
            if let Some(first) = changes.first_mut() {
                first.note = Some(list(first.note.iter().chain([why]), "; "));
            }
        }
    }
    changes
}

impl Turn<'_> {
    pub(super) async fn plan(&mut self, aim: Aim) -> Result<Planned<Work>, Failure> {
        if !self.recover().await? {
            return Ok(stopping());
        }
        let (cx, spec) = (self.cx, self.spec);
        let nothing = || Work {
            changes: Vec::new(),
            tofu: None,
            replacement: None,
            aim,
            run: Mutex::new(None),
            spec: spec.clone(),
        };
        let Some(inputs) = self.subject(aim)? else { return Ok(Planned::Ready(nothing())) };
        let replacement = self.replacement(aim).await?;
        let key_under =
            |replacement: &Option<String>| cache_key(aim, &inputs) + replacement.as_deref().unwrap_or_default();
        let key = key_under(&replacement);
        let is_gated = cx.resource.status.pending_plan().is_some();
        if let Some((changes, left)) = self.state.plan_cache.recall(&key, &cx.resource.common, is_gated) {
            if changes.is_empty() {
                cx.has_work_in(left);
            }
            let (changes, tofu) = (changes.to_vec(), self.state.plan_cache.tofu_plan(&key));
            return Ok(Planned::Ready(Work { changes, tofu, replacement, ..nothing() }));
        }

        let attempt = self.attempt(aim, &inputs);
        self.check_back_off(&attempt)?;
        let job = match self.state.latest.clone().filter(|job| aim != Aim::Teardown && job.digests.inputs == inputs) {
            Some(job) => job,
            None => self.last_applied().await?,
        };
        // The daemon died after it had stored a newer module, which no repair may apply.
        if aim == Aim::LastApplied && job.digests.inputs != inputs {
            return Ok(Planned::Ready(nothing()));
        }
        self.clear_way(&job).await?;
        let is_routine = cx.resource.is_ready()
            && !cx.is_requested()
            && replacement.is_none()
            && self.state.book.record.settled.as_ref() == Some(&job.digests);
        let addresses = replacement::addresses(replacement.as_deref());
        let (mut session, proposal, facts) = match self.run_plan(&job, aim, &addresses, is_routine).await {
            Ok(planned) => planned,
            Err(Error::Stopped(_)) => return Ok(stopping()),
            Err(error) => return Err(self.set_back(attempt, error).await),
        };
        let replacement = self.check_replacement(replacement, &proposal.changes).await?;
        let meaning = self.judge(aim, &job, &proposal, &facts, replacement.is_some())?;
        let changes = marked(proposal.changes, &meaning, cx.resource.common.drift);
        let mut tofu = None;
        // A clean plan is believed only once it is stored as settled.
        if let Some(json) = proposal.json.filter(|_| !changes.is_empty()) {
            let text = if cx.may_hold(&changes) { self.plan_text(&mut session, &changes).await } else { None };
            // `show` does not repeat them.
            let text = text.map(|text| {
                proposal.warnings.iter().fold(text, |text, warning| format!("{text}\n\nWarning: {warning}"))
            });
            tofu = Some(Arc::new(TofuPlan { text, json }));
            self.state.plan_cache.note_changes(&key_under(&replacement), changes.clone(), tofu.clone());
        } else {
            self.state.last_text = None;
            self.tell_new_warnings(proposal.warnings);
        }
        self.state.is_healthy = false;
        let run = Mutex::new(Some(Run { session, facts, is_routine }));
        Ok(Planned::Ready(Work { changes, tofu, replacement, run, ..nothing() }))
    }

    /// With a large provider that takes tofu some seconds, so the plan that follows an approval does not ask again.
    async fn plan_text(&mut self, session: &mut Session, changes: &[Change]) -> Option<String> {
        let digests: Vec<_> = changes.iter().map(|change| change.digest).collect();
        if self.state.last_text.as_ref().is_none_or(|last| last.digests != digests) {
            self.state.last_text = session.plan_text().await.ok().map(|text| PlanText { digests, text });
        }
        Some(self.state.last_text.as_ref()?.text.clone())
    }

    /// There is no plan to show them in, and a `check` may fail at any time.
    fn tell_new_warnings(&mut self, warnings: Vec<String>) {
        let new: Vec<_> = warnings.iter().filter(|warning| !self.state.warnings.contains(warning)).collect();
        if !new.is_empty() {
            self.cx.warn(Reason::ModuleWarning, &list(new, "; "));
        }
        self.state.warnings = warnings;
    }

    /// The inputs to plan for; `None` if there is nothing to do.
    fn subject(&self, aim: Aim) -> Result<Option<String>, Failure> {
        let (record, own) = (&self.state.book.record, &self.cx.resource);
        let sharer = |secret: &str, must_write: bool| {
            let shares = |other: &Resource| {
                other.has_state(&own.id.namespace, secret) && !(must_write && other.mode() == ApprovalMode::Disable)
            };
            self.cx.first_other(&TERRAFORM, shares)
        };
        let held = record.place.as_ref().map(Place::secret);
        // Whoever has written a state keeps it.
        let conflict = || {
            let wanted =
                own.common.state.as_ref().filter(|wanted| !self.is_read_only() && held.as_ref() != Some(wanted))?;
            Some(format!("{} and {} both keep their state in Secret {wanted}", sharer(wanted, true)?, own.id))
        };
        match aim {
            Aim::Latest => match conflict() {
                Some(message) => Err(Failure::transient(Reason::OwnershipConflict, message)),
                None => Ok(self.state.latest.as_ref().map(|job| job.digests.inputs.clone())),
            },
            Aim::LastApplied => {
                Ok(record.settled.as_ref().filter(|_| conflict().is_none()).map(|settled| settled.inputs.clone()))
            }
            Aim::Teardown if !self.spec.destroy_resources_on_deletion => Ok(None),
            Aim::Teardown => {
                let why = match held.as_ref().or(own.common.state.as_ref()).and_then(|secret| sharer(secret, false)) {
                    Some(heir) => format!("{heir} has the same state"),
                    None if record.stored.is_none() => "the module was never applied".to_owned(),
                    None => return Ok(record.stored.clone()),
                };
                self.cx.event(Reason::LeftInPlace, &format!("destroyed nothing: {why}"));
                Ok(None)
            }
        }
    }

    pub(super) async fn last_applied(&self) -> Result<Arc<Job>, Failure> {
        let resource = &self.cx.resource;
        let (_, snapshot) = self.cx.records.load::<Snapshot>(SNAPSHOT_DOCUMENT, &resource.uid).await?;
        let snapshot = snapshot.ok_or_else(|| StoreError::Damaged(format!("{SNAPSHOT_DOCUMENT}-{}", resource.uid)))?;
        let objects = self.cx.read_inputs(terraform::references(self.spec)).await?;
        let (spec, owner, key) = (self.spec.clone(), resource.id.clone(), self.cx.key());
        blocking(move || snapshot.restore(&spec, &owner.namespace, &objects, &key)).await.map(Arc::new).map_err(failure)
    }

    async fn run_plan(
        &mut self,
        job: &Arc<Job>,
        aim: Aim,
        replace: &[String],
        is_routine: bool,
    ) -> Result<(Session, Proposal, Facts), Error> {
        self.cx.set_activity(Activity::Queued);
        let mut session = Session::open(self.runner, self.site(), job).await?;
        self.cx.set_activity(Activity::Planning);
        let record = &self.state.book.record;
        // Only by asking for it does one learn who holds the lock of a module's own backend.
        let locking = !self.is_read_only() && (record.dead.is_some() || record.blocking_lock.is_some());
        let live_log = (!is_routine).then(|| session.live_log());
        let mut planned =
            log::follow(self.cx, live_log, Box::pin(session.plan(aim == Aim::Teardown, locking, replace))).await;
        if self.release_if_allowed(&mut session, planned.as_ref().err()).await? {
            planned = session.plan(aim == Aim::Teardown, locking, replace).await;
        }
        match planned {
            Ok((proposal, facts)) => {
                let record = &mut self.state.book.record;
                record.blocking_lock = None;
                record.dead.take_if(|_| locking);
                Ok((session, proposal, facts))
            }
            Err(error) => {
                log::save(self.cx, &session).await;
                Err(error)
            }
        }
    }

    fn judge(
        &mut self,
        aim: Aim,
        job: &Job,
        proposal: &Proposal,
        facts: &Facts,
        is_requested: bool,
    ) -> Result<Meaning, Failure> {
        let record = &mut self.state.book.record;
        let meaning = meaning(record, &job.digests, proposal, facts);
        if let (Meaning::Doubtful(why), true) = (&meaning, proposal.changes.is_empty()) {
            // A plan that does nothing asks no one, and must not make a lost state look settled.
            record.doubt.get_or_insert_with(|| Doubt { why: why.clone(), configuration: None });
        }
        let is_lost = !facts.exists && record.inventory.total > 0 && (aim == Aim::Teardown || job.options.destroy);
        match (aim, meaning) {
            (_, Meaning::Doubtful(why)) if is_lost => Err(Failure::transient(
                Reason::StateUnusable,
                format!("nothing can be destroyed: {why}. Restore the state, or turn off what asks for that"),
            )),
            (Aim::Teardown, Meaning::Doubtful(why)) => {
                self.cx.warn(Reason::LeftInPlace, &format!("the teardown may miss something: {why}"));
                Ok(Meaning::Doubtful(why))
            }
            (Aim::Teardown, _) => Ok(Meaning::New),
            (_, Meaning::Drift | Meaning::AlwaysDiffers) if is_requested => Ok(Meaning::New),
            (_, Meaning::AlwaysDiffers) if !std::mem::replace(&mut record.always_differs, true) => {
                let changes = list(proposal.changes.iter().map(Change::headline), ", ");
                let message = format!(
                    "tofu plans this after every apply, so it is not drift, and is applied only with other changes: {changes}"
                );
                self.cx.event(Reason::AlwaysDiffers, &message);
                Ok(Meaning::AlwaysDiffers)
            }
            (_, meaning) => Ok(meaning),
        }
    }
}

pub fn cache_key(aim: Aim, inputs: &str) -> String {
    if aim == Aim::Teardown { format!("teardown {inputs}") } else { inputs.to_owned() }
}

fn stopping() -> Planned<Work> {
    Planned::NotYet("moorline is stopping, or its Lease has lapsed".into())
}
