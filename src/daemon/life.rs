//! A daemon's life once it is wired: stand by, lead, drain, resign.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::bootstrap::{self, Seeder};
use super::{Election, Error, Root};
use crate::engine::{Engine, Resource};
use crate::notify::Post;
use crate::term::Term;
use crate::terraform::Runner;

/// Together below the 30 s after which Kubernetes kills a Pod. tofu has a grace of its own, before these.
const DRAIN_LIMIT: Duration = Duration::from_secs(25);
const FLUSH_LIMIT: Duration = Duration::from_secs(3);
const REST_POLL: Duration = Duration::from_millis(20);

pub struct Daemon {
    pub engine: Arc<Engine>,
    pub election: Election,
    pub term: Arc<Term>,
    pub runner: Arc<Runner>,
    pub post: Arc<Post>,
    pub root: Option<Root>,
    pub import: Option<super::Import>,
}

impl Daemon {
    /// `open` is called as soon as it can answer requests, whether it leads or not.
    pub async fn live(
        &self,
        once: bool,
        stop: &CancellationToken,
        open: impl FnOnce(),
    ) -> Result<Option<Vec<Arc<Resource>>>, Error> {
        tokio::spawn(super::memory::give_back());
        let mut deposed = None;
        // It goes on during the drain, so that no successor starts beside a tofu that is still ending.
        let tenure = async {
            self.term.held().await;
            tokio::select! {
                error = self.election.keep() => deposed = Some(error),
                () = self.mind_lapses() => {}
            }
            stop.cancel();
            pending().await
        };
        let work = async {
            let result = stop.run_until_cancelled(self.work(once, open)).await.transpose();
            self.drain().await;
            result
        };
        let result = tokio::select! {
            result = work => result,
            never = tenure => never,
        };
        self.election.resign().await;
        info!("stopped");
        deposed.map_or(result, |error| Err(error.into()))
    }

    async fn work(&self, once: bool, open: impl FnOnce()) -> Result<Vec<Arc<Resource>>, Error> {
        match self.election.attempt(None).await? {
            None => self.lead().await.map(|()| open())?,
            Some(claim) => {
                self.engine.stand_by().await;
                open();
                self.election.wait(claim, once).await?;
                self.lead().await?;
            }
        }
        if !once {
            return pending().await;
        }
        while !self.engine.is_at_rest() {
            sleep(REST_POLL).await;
        }
        Ok(self.engine.served())
    }

    async fn lead(&self) -> Result<(), Error> {
        // A shard reads Flux's resources too, and leaves the import to the daemon that has `root`, or has no shard.
        let import = self.import.as_ref().filter(|_| self.root.is_some() || self.engine.shard().is_none());
        let seeder = Seeder::new(&self.engine.cluster.client, self.engine.shard());
        let source = match import {
            Some(import) => import.run(&seeder, self.root.as_ref()).await?,
            None => json!({}),
        };
        if let Some(root) = &self.root {
            bootstrap::seed(&seeder, root, source).await?;
        }
        Ok(self.engine.lead().await?)
    }

    async fn mind_lapses(&self) {
        loop {
            self.term.lapsed().await;
            warn!("the Lease was not renewed in time; nothing is written until it is, and tofu is interrupted");
            self.runner.interrupt();
            self.term.held().await;
            info!("the Lease is renewed, and no other daemon has held it meanwhile");
        }
    }

    async fn drain(&self) {
        if self.runner.is_busy() {
            info!("waiting for tofu, which is interrupted; a second signal leaves it to finish by itself");
        }
        let patience = async {
            self.runner.stop().await;
            sleep(DRAIN_LIMIT).await;
        };
        tokio::select! {
            () = self.engine.drain() => {}
            () = patience => warn!("stopping with work under way; the next start takes it up again"),
        }
        if timeout(FLUSH_LIMIT, self.post.flush()).await.is_err() {
            warn!("stopping with notifications unsent; the next leader sends them");
        }
    }
}
