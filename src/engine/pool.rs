//! The workers of one kind, and who gets them first.
//!
//! A commit wakes every resource on its source, and all but a few have nothing to do but note the revision in their status. Those
//! writes are *chores*: they hold no worker, and wait for the passes that may have real work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

const CHORES_AT_ONCE: usize = 8;
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

pub struct Pool {
    size: usize,
    workers: Arc<Semaphore>,
    chores: Arc<Semaphore>,
}

pub struct Worker {
    pool: Arc<Pool>,
    is_for_chore: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self { size, workers: Semaphore::new(size).into(), chores: Semaphore::new(CHORES_AT_ONCE).into() }
    }

    pub async fn worker(self: Arc<Self>) -> Worker {
        Worker { _permit: self.workers.clone().acquire_owned().await.ok(), is_for_chore: false, pool: self }
    }

    /// Returns when it is time for a chore.
    pub async fn worker_for_chore(self: Arc<Self>) -> Worker {
        let deadline = Instant::now() + LONGEST_DELAY;
        let permit = self.chores.clone().acquire_owned().await.ok();
        while self.workers.available_permits() < self.size && Instant::now() < deadline {
            sleep(POLL).await;
        }
        Worker { _permit: permit, is_for_chore: true, pool: self }
    }
}

impl Worker {
    /// Whether a chore must wait, since others wait for a worker or for their own chores.
    pub fn must_make_way(&self) -> bool {
        !self.is_for_chore && (self.pool.workers.available_permits() == 0 || self.pool.chores.available_permits() == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_chore_waits_for_the_passes_behind_it_but_not_for_ever() {
        for (work, waited) in [(100, 100), (60_000, 2000)] {
            let (pool, began) = (Arc::new(Pool::new(1)), Instant::now());
            let (first, behind) = (pool.clone().worker().await, pool.clone());
            tokio::spawn(async move {
                let _worker = behind.worker().await;
                sleep(Duration::from_millis(work)).await;
            });
            tokio::task::yield_now().await;
            assert!(first.must_make_way());
            drop(first);
            assert!(!pool.worker_for_chore().await.must_make_way());
            assert!((waited..=waited + 10).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
        }
    }
}
