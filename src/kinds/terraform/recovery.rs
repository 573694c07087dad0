//! Clears up after an apply that did not end well, before anything is planned.

use std::path::Path;

use k8s_openapi::api::coordination::v1::Lease;

use super::Turn;
use super::failures::failure;
use super::record::{Book, Doubt, RESCUE_DOCUMENT, Record};
use crate::api::{GoDuration, Reason};
use crate::cluster::Route;
use crate::engine::{Failure, Retry};
use crate::terraform::{Session, StateStore};
use std::path::PathBuf;

impl Turn<'_> {
    /// Returns false if the daemon is stopping.
    pub(super) async fn recover(&mut self) -> Result<bool, Failure> {
        if self.state.is_recovered {
            return Ok(true);
        }
        let resource = &self.cx.resource;
        if !self.runner.outwait(&resource.id, self.spec.timeout.into()).await {
            return Ok(false);
        }
        self.outwait_other_daemon().await?;
        let rescued = self.rescued_state().await?;
        let record = &mut self.state.book.record;
        if let Some(apply) = record.applying.take().filter(|_| rescued.is_none()) {
            let why = if apply.daemon == self.runner.home {
                "moorline was killed during the last apply, or could not record its end".into()
            } else {
                format!(
                    "the last apply was begun by the daemon at {}, which did not record its end; any state that tofu \
                     could not save is in state/terraform there",
                    apply.daemon
                )
            };
            record.note_death(apply, why);
        }
        self.state.book.save(&self.cx.records).await?;
        if let Some(file) = rescued {
            self.state.plan_cache.clear();
            self.push(&file).await?;
            self.cx.records.delete(RESCUE_DOCUMENT, &resource.uid).await?;
            self.state.book.record.has_rescue = false;
            self.state.book.save(&self.cx.records).await?;
        }

        let record = &self.state.book.record;
        if let Some(place) =
            record.place.as_ref().filter(|_| record.settled.is_none() || record.dead.is_some() || !resource.is_ready())
        {
            let state_store =
                StateStore::new(&self.cx.home.client, &resource.id, &resource.uid, place, Default::default());
            if let Some(lock) = state_store
                .holder()
                .await
                .map_err(failure)?
                .filter(|lock| state_store.is_own(lock) && !self.is_read_only())
            {
                self.state.book.confirm(&self.cx.records).await?;
                state_store.unlock(&lock.id).await.map_err(failure)?;
                self.tell_released(&lock, "an apply of its own had left it");
            }
        }
        self.state.is_recovered = true;
        Ok(true)
    }

    /// The file with the state that tofu could not save, if there is one on this disk or among the records.
    async fn rescued_state(&mut self) -> Result<Option<PathBuf>, Failure> {
        let resource = &self.cx.resource;
        if let Some(file) = self.runner.rescued_state(&resource.id).await.map_err(failure)? {
            self.back_up_rescue(&file).await;
            return Ok(Some(file));
        }
        let record = &mut self.state.book.record;
        if !record.has_rescue && record.applying.is_none() {
            return Ok(None);
        }
        let (_, state) = self.cx.records.load::<String>(RESCUE_DOCUMENT, &resource.uid).await?;
        record.has_rescue = state.is_some();
        let Some(state) = state else { return Ok(None) };
        self.runner.restore_rescue(&resource.id, state).await.map(Some).map_err(failure)
    }

    /// If that fails, the file is still there, and the next reconcile tries again.
    pub(super) async fn back_up_rescue(&mut self, file: &Path) {
        let resource = &self.cx.resource;
        let stored = async {
            let state = tokio::fs::read_to_string(file).await.map_err(|error| error.to_string())?;
            self.cx.records.overwrite(RESCUE_DOCUMENT, &resource.uid, state).await.map_err(|error| error.to_string())
        };
        let record = &mut self.state.book.record;
        match stored.await {
            Ok(()) => record.has_rescue = true,
            Err(why) => {
                record.doubt = Some(Doubt {
                    why: format!("a state that tofu could not save was only at {}", self.runner.home),
                    configuration: None,
                });
                self.cx.warn(Reason::StateNotSaved, &format!("the unsaved state is only in {}: {why}", file.display()));
            }
        }
    }

    /// The tofu of an earlier leader has a grace in which to end and save its state, and needs its lock for that.
    async fn outwait_other_daemon(&mut self) -> Result<(), Failure> {
        let resource = &self.cx.resource;
        let is_elsewhere = |record: &Record| record.applying.clone().filter(|apply| apply.daemon != self.runner.home);
        if is_elsewhere(&self.state.book.record).is_none() {
            return Ok(());
        }
        self.state.book = Book::load(&self.cx.records, &resource.uid).await?;
        let (record, left) = (&self.state.book.record, self.runner.grace().saturating_sub(self.state.loaded.elapsed()));
        let Some(apply) = is_elsewhere(record).filter(|_| !left.is_zero()) else { return Ok(()) };
        if let Some(place) = &record.place {
            let state_store =
                StateStore::new(&self.cx.home.client, &resource.id, &resource.uid, place, Default::default());
            self.cx.follow_objects(&Route::of::<Lease>(), &resource.id.namespace, Some(&place.lease()));
            match state_store.holder().await.map_err(failure)? {
                Some(lock) if resource.lock_to_release() != Some(&lock.id) => {
                    self.state.book.record.blocking_lock = Some(lock.id)
                }
                _ => return Ok(()),
            }
        }
        let message = format!(
            "an apply by the daemon at {} may still be running; it is given --terraform-grace, {}, to end",
            apply.daemon,
            GoDuration(self.runner.grace())
        );
        Err(Failure {
            reason: Reason::StateLocked,
            message,
            retry: Retry::After(left.min(resource.common.retry_interval)),
        })
    }

    async fn push(&mut self, file: &Path) -> Result<(), Failure> {
        let stalled = |why: &dyn std::fmt::Display| {
            let message = format!(
                "tofu could not save its state, which is kept in {}. Nothing is planned until that is pushed, and {why}. \
                 `moorline reconcile {}` tries again",
                file.display(),
                self.cx.resource.id.cli_args()
            );
            Failure::permanent(Reason::StateNotSaved, message)
        };
        let job = match (&self.state.book.record.stored, &self.state.latest) {
            _ if self.is_read_only() => return Err(stalled(&"this resource may write nothing")),
            (Some(_), _) => self.last_applied().await?,
            // The file is of an earlier resource of this name.
            (None, Some(latest)) => latest.clone(),
            (None, None) => return Err(stalled(&"there is no module to push it with")),
        };
        let pushed = async {
            let mut session = Session::open(self.runner, self.site(), &job).await?;
            let mut pushed = session.push_rescued().await;
            if self.release_if_allowed(&mut session, pushed.as_ref().err()).await? {
                pushed = session.push_rescued().await;
            }
            pushed
        };
        let pushed = pushed.await;
        self.state.book.record.note_lock(pushed.as_ref().err());
        pushed.map_err(|error| stalled(&error))?;
        self.cx.event(Reason::StateRecovered, "pushed the state that tofu had been unable to save");
        Ok(())
    }
}
