//! Carries out a plan, and records what came of it.

use std::collections::HashSet;
use std::sync::Arc;

use super::failures::failure;
use super::plan_cache::Lasts;
use super::planning::cache_key;
use super::record::{Apply, SNAPSHOT_DOCUMENT};
use super::{Run, State, Turn, Work, log};
use crate::api::{ApprovalMode, ObjectId, Reason};
use crate::engine::{Aim, Failure, Progress};
use crate::plan::plural;
use crate::process::blocking;
use crate::terraform::{Error, Facts, Job, Session};

impl Turn<'_> {
    pub(super) async fn apply(
        &mut self,
        work: &Work,
        may_apply: bool,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        let run = work.run.lock().take();
        // Meanwhile another resource may take the state.
        if self.cx.resource.mode() == ApprovalMode::Disable && self.state.book.record.place.take().is_some() {
            self.state.book.save(&self.cx.records).await?;
        }
        let is_destroyed = match run {
            Some(run) if may_apply => {
                let is_destroyed = work.aim == Aim::Teardown || run.session.job().options.destroy;
                if let void @ Progress::Outdated(_) = self.carry_out(work, run.session).await? {
                    return Ok(void);
                }
                made.extend(work.changes.iter().map(|change| change.object.clone()));
                // The plan is done whatever becomes of the outputs; the next reconcile says what is wrong with them.
                let published = self.publish_outputs(is_destroyed).await;
                return Ok(if published.is_ok() {
                    Progress::Done
                } else {
                    Progress::Checkpoint("writing the outputs")
                });
            }
            Some(Run { session, facts, is_routine }) => {
                if !(is_routine && work.changes.is_empty()) {
                    log::save(self.cx, &session).await;
                }
                self.state.book.record.failures = None;
                self.state.book.record.chosen_versions.clone_from(&facts.chosen_versions);
                if work.changes.is_empty() {
                    self.keep_snapshot(session.job()).await?;
                    self.settle(work.aim, session.job(), facts, Lasts::Interval).await?;
                }
                self.state.book.save(&self.cx.records).await?;
                self.is_destroyed(work.aim)
            }
            None => self.is_destroyed(work.aim),
        };
        let published = self.publish_outputs(is_destroyed).await;
        // What is wrong with the outputs may be just what the held plan puts right.
        if work.changes.is_empty() && work.aim != Aim::LastApplied {
            published.map(|()| Progress::Done)
        } else {
            Ok(Progress::Done)
        }
    }

    fn is_destroyed(&self, aim: Aim) -> bool {
        let record = &self.state.book.record;
        let is_meant = self.spec.destroy || aim == Aim::Teardown && self.spec.destroy_resources_on_deletion;
        is_meant && record.settled.is_some() && record.outputs.is_empty()
    }

    async fn carry_out(&mut self, work: &Work, mut session: Session) -> Result<Progress, Failure> {
        let (job, store) = (session.job().clone(), &self.cx.records);
        // First, so that whatever it makes can be destroyed, and its death is known for one.
        self.keep_snapshot(&job).await?;
        self.state.plan_cache.clear();
        self.state.is_recovered = false;
        let (apply, attempt) = (
            Apply::begin(&job, self.runner, self.site().lock_timeout).await,
            self.attempt(work.aim, &job.digests.inputs),
        );
        let record = &mut self.state.book.record;
        record.settled.take_if(|settled| *settled != job.digests || work.aim == Aim::Teardown);
        record.secrets.absorb(job.secrets());
        let doubt = record.doubt.take();
        // From now on, so that a retry does not replace the new object too.
        let replaced = record.replaced.clone();
        record.replaced = work.replacement.clone().or(replaced.clone());
        record.applying = Some(apply);
        self.state.book.save(store).await?;

        let (result, facts) = log::follow(self.cx, Some(session.live_log()), Box::pin(session.apply())).await;
        let rescued = self.runner.rescued_state(&self.cx.resource.id).await.map_err(failure)?;
        if let Some(file) = &rescued {
            self.back_up_rescue(file).await;
        }
        let release = async { if rescued.is_some() { Ok(()) } else { session.release().await } };
        let (released, ()) = tokio::join!(release, log::save(self.cx, &session));
        let record = &mut self.state.book.record;
        let apply = record.applying.take();
        self.state.is_recovered = rescued.is_none() && released.is_ok();
        if let (Err(Error::Died(_, how)), Some(apply)) = (&result, apply) {
            record.note_death(apply, format!("the last apply was cut short: {how}"));
        }
        match (result, facts) {
            (Ok(()), Ok(facts)) => {
                let is_repair = work.changes.iter().any(|change| change.drift);
                self.settle(work.aim, &job, facts, if is_repair { Lasts::RetryInterval } else { Lasts::Interval })
                    .await?;
                released.map(|()| Progress::Done).map_err(failure)
            }
            // Nothing was written, and someone else is at work: what was approved may no longer be what would happen.
            (Err(error @ (Error::Stale | Error::Locked(_))), _) => {
                (record.doubt, record.replaced) = (doubt, replaced);
                record.note_lock(Some(&error));
                self.state.book.save(store).await?;
                Ok(Progress::Outdated("the state or its lock".into()))
            }
            (Err(error), _) if rescued.is_some() => {
                self.state.book.save(store).await?;
                Err(Failure::at_once(Reason::StateNotSaved, error))
            }
            (Err(error), facts) => {
                if let Ok(facts) = facts {
                    self.state.book.record.inventory = facts.inventory;
                }
                Err(self.set_back(attempt, error).await)
            }
            (Ok(()), Err(error)) => Err(self.set_back(attempt, error).await),
        }
    }

    async fn settle(&mut self, aim: Aim, job: &Job, facts: Facts, lasts: Lasts) -> Result<(), Failure> {
        if aim == Aim::Teardown && facts.inventory.total > 0 {
            let left = plural(facts.inventory.total as usize, "resource");
            self.cx.warn(Reason::LeftInPlace, &format!("its state still has {left}, outside spec.targets"));
        }
        self.state.setback = None;
        let State { book, plan_cache, .. } = &mut *self.state;
        if book.record.settled.as_ref() != Some(&job.digests) {
            plan_cache.clear();
        }
        book.record.settle(job, facts);
        book.save(&self.cx.records).await?;
        let key = cache_key(aim, &job.digests.inputs);
        plan_cache.note(&key, Vec::new(), lasts);
        plan_cache.recall(&key, &self.cx.resource.common, false).inspect(|(_, left)| self.cx.has_work_in(*left));
        Ok(())
    }

    async fn keep_snapshot(&mut self, job: &Arc<Job>) -> Result<(), Failure> {
        let (is_read_only, record) = (self.is_read_only(), &mut self.state.book.record);
        if record.stored.as_ref() != Some(&job.digests.inputs) {
            let shared = job.clone();
            let snapshot = blocking(move || shared.snapshot()).await.map_err(|error| failure(Error::Source(error)))?;
            self.cx.records.overwrite(SNAPSHOT_DOCUMENT, &self.cx.resource.uid, snapshot).await?;
            record.stored = Some(job.digests.inputs.clone());
        }
        record.place = job.options.backend.place().filter(|_| !is_read_only).cloned();
        Ok(())
    }
}
