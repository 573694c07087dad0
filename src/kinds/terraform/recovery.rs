//! Clears up after an apply that did not end well, before anything is planned.

use std::path::Path;

use super::{Turn, failures::failure};
use crate::{
    api::names::reason,
    engine::Failure,
    terraform::{Session, Vault},
};

impl Turn<'_> {
    /// Returns false if the daemon is stopping.
    pub(super) async fn recover(&mut self) -> Result<bool, Failure> {
        if self.state.is_recovered {
            return Ok(true);
        }
        let (engine, resource) = (&self.cx.engine, &self.cx.resource);
        if !self.runner.outwait(&resource.id, self.spec.timeout.into()).await {
            return Ok(false);
        }
        let rescued = self.runner.rescued_state(&resource.id).await.map_err(failure)?;
        let record = &mut self.state.book.record;
        if let Some(apply) = record.applying.take().filter(|_| rescued.is_none()) {
            record.note_death(apply, "moorline was killed during the last apply".into());
        }
        self.state.book.save(&engine.store).await?;
        if let Some(file) = rescued {
            self.state.sights.clear();
            self.push(&file).await?;
        }

        let record = &self.state.book.record;
        if let Some(place) =
            record.place.as_ref().filter(|_| record.settled.is_none() || record.dead.is_some() || !resource.is_ready())
        {
            let vault = Vault::new(&engine.cluster.client, &resource.id, &resource.uid, place, Default::default());
            if let Some(lock) =
                vault.holder().await.map_err(failure)?.filter(|lock| vault.is_own(lock) && !self.is_read_only())
            {
                vault.unlock(&lock.id).await.map_err(failure)?;
                self.tell_released(&lock, "an apply of its own had left it");
            }
        }
        self.state.is_recovered = true;
        Ok(true)
    }

    async fn push(&mut self, file: &Path) -> Result<(), Failure> {
        let stalled = |why: &dyn std::fmt::Display| {
            let message = format!(
                "tofu could not save its state, which is kept in {}. Nothing is planned until that is pushed, and {why}. \
                 `moorline reconcile {}` tries again",
                file.display(),
                self.cx.resource.id.cli_args()
            );
            Failure::permanent(reason::STATE_NOT_SAVED, message)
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
        self.cx.notice(reason::STATE_RECOVERED, "pushed the state that tofu had been unable to save");
        Ok(())
    }
}
