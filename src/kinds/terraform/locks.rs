//! Which locks on a state may be released: one that a run of our own left behind, and one that a person has named.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use super::Turn;
use super::failures::failure;
use super::record::Apply;
use crate::api::{ForceUnlock, Reason};
use crate::cluster::Route;
use crate::engine::Failure;
use crate::process::{blocking, identity};
use crate::terraform::{Error, Job, Lock, Runner, Session};

/// From the start of an apply until it has asked for the lock, at most.
const TIME_TO_LOCK: Duration = Duration::from_mins(1);

impl Apply {
    pub async fn begin(job: &Job, runner: &Runner, lock_timeout: Duration) -> Self {
        let host = blocking(identity::host).await;
        let began = Timestamp::now();
        let locked_by = began.checked_add(lock_timeout + TIME_TO_LOCK).unwrap_or(began);
        Self { configuration: job.digests.configuration.clone(), host, daemon: runner.home.clone(), began, locked_by }
    }

    /// It is known to have ended by now.
    pub fn ended(self) -> Self {
        Self { locked_by: self.locked_by.min(Timestamp::now()), ..self }
    }

    /// tofu puts no more into a lock than the user, the host and the time.
    fn left(&self, lock: &Lock) -> bool {
        // Some backends keep whole seconds.
        let span = self.began - SignedDuration::from_secs(1)..=self.locked_by;
        lock.operation == "OperationTypeApply"
            && lock.who.ends_with(&format!("@{}", self.host))
            && lock.created.is_some_and(|created| span.contains(&created))
    }
}

impl Turn<'_> {
    fn why_release(&self, lock: &Lock) -> Option<&'static str> {
        let named = self.spec.tfstate.as_ref().filter(|state| state.force_unlock == ForceUnlock::Yes);
        let is_named =
            [named.map(|state| &*state.lock_identifier), self.cx.resource.lock_to_release()].contains(&Some(&lock.id));
        let is_own = self.state.book.record.dead.as_ref().is_some_and(|dead| dead.left(lock));
        let why =
            if is_own { Some("an apply of its own had died with it") } else { is_named.then_some("as was asked") };
        why.filter(|_| !self.is_read_only())
    }

    pub(super) fn tell_released(&self, lock: &Lock, why: &str) {
        self.cx.warn(Reason::LockReleased, &format!("released the lock {lock}: {why}"));
    }

    /// Returns whether `error` was about a lock that is now released.
    pub(super) async fn release_if_allowed(&self, session: &mut Session, error: Option<&Error>) -> Result<bool, Error> {
        let Some(Error::Locked(lock)) = error else { return Ok(false) };
        let Some(why) = self.why_release(lock) else { return Ok(false) };
        session.force_unlock(&lock.id).await?;
        self.tell_released(lock, why);
        Ok(true)
    }

    /// Fails while someone else holds the lock of a state in the cluster. That costs no run of tofu, so it has no back-off.
    pub(super) async fn clear_way(&mut self, job: &Job) -> Result<(), Failure> {
        let (Some(state_store), Some(place)) =
            (self.site().state_store(&job.options.backend), job.options.backend.place())
        else {
            return Ok(());
        };
        self.state.book.record.blocking_lock = None;
        let Some(lock) = state_store.holder().await.map_err(failure)? else { return Ok(()) };
        let own = (state_store.is_own(&lock) && !self.is_read_only()).then_some("an apply of its own had left it");
        if let Some(why) = own.or_else(|| self.why_release(&lock)) {
            // The daemon of a shard that the resource has just left may have begun an apply since.
            self.state.book.confirm(&self.cx.records).await?;
            state_store.unlock(&lock.id).await.map_err(failure)?;
            self.tell_released(&lock, why);
            return Ok(());
        }
        self.cx.follow_objects(&Route::of::<Lease>(), &self.cx.resource.id.namespace, Some(&place.lease()));
        self.state.book.record.blocking_lock = Some(lock.id.clone());
        Err(failure(Error::Locked(lock.into())))
    }
}
