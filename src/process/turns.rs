//! Bounds how many programs run at once, without letting those that hang keep the others out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// After this long a run moves to a slow place, if one is free.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Turns {
    quick: Semaphore,
    slow: Semaphore,
    /// One group, such as a source or a host, never has more places than its share.
    groups: Mutex<BTreeMap<String, Arc<Semaphore>>>,
    share: usize,
}

impl Turns {
    pub const fn new(quick: usize, slow: usize) -> Self {
        let groups = Mutex::new(BTreeMap::new());
        Self { quick: Semaphore::const_new(quick), slow: Semaphore::const_new(slow), groups, share: quick }
    }

    /// By default a group's share is the number of quick places.
    pub fn with_share(self, share: usize) -> Self {
        Self { share, ..self }
    }

    pub async fn run<T>(&self, group: &str, work: impl Future<Output = T>) -> T {
        let share = {
            let mut groups = self.groups.lock();
            groups.retain(|_, share| Arc::strong_count(share) > 1);
            groups.entry(group.to_owned()).or_insert_with(|| Semaphore::new(self.share).into()).clone()
        };
        let _own = share.acquire().await;
        let quick = self.quick.acquire().await;
        let step_aside = async {
            tokio::time::sleep(PATIENCE).await;
            let _slow = self.slow.acquire().await;
            drop(quick);
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = step_aside => never,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn runs_that_hang_hold_up_their_own_group_and_others_only_briefly() {
        static TURNS: Turns = Turns::new(2, 2);
        for _ in 0..5 {
            tokio::spawn(TURNS.run("hung", sleep(Duration::from_mins(5))));
        }
        tokio::task::yield_now().await;
        let began = Instant::now();
        assert_eq!(TURNS.run("other", async { began.elapsed() }).await, PATIENCE);
        assert!(TURNS.run("hung", async { began.elapsed() }).await >= Duration::from_mins(5));
    }
}
