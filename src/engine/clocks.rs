//! The timing that one resource carries from pass to pass.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// More repairs than this within `FIGHT_WINDOW` mean that another controller keeps undoing them.
const FIGHT_REPAIRS: usize = 30;
const FIGHT_WINDOW: Duration = Duration::from_mins(1);
const FIGHT_PAUSE: Duration = Duration::from_secs(2);

/// What a resource remembers about time. After a restart the clocks start again.
#[derive(Default)]
pub struct Clocks {
    /// What is being waited for, and until when.
    wait: Option<(String, Instant)>,
    pub deferred_since: Option<Instant>,
    /// Since when a neighbour has been behind.
    pub behind_since: Option<Instant>,
    repairs: VecDeque<Instant>,
}

impl Clocks {
    /// Whether the wait for `what` has lasted `timeout`. Waiting for something else starts the clock again.
    pub fn has_run_out(&mut self, what: String, timeout: Duration) -> bool {
        let running = self.wait.take().filter(|(current, _)| *current == what);
        self.wait.insert(running.unwrap_or_else(|| (what, Instant::now() + timeout))).1 <= Instant::now()
    }

    pub fn stop_waiting(&mut self) {
        self.wait = None;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.wait.as_ref().map(|(_, deadline)| *deadline)
    }

    pub fn note_repair(&mut self) {
        self.repairs.truncate(FIGHT_REPAIRS - 1);
        self.repairs.push_front(Instant::now());
    }

    pub fn repaired_within(&self, span: Duration) -> bool {
        self.repairs.front().is_some_and(|last| last.elapsed() < span)
    }

    /// No reconcile should start before this, or a fight would run as fast as the API server can answer.
    pub fn calm_until(&self) -> Option<Instant> {
        let fighting = self.repairs.get(FIGHT_REPAIRS - 1).is_some_and(|first| first.elapsed() < FIGHT_WINDOW);
        self.repairs.front().filter(|_| fighting).map(|last| *last + FIGHT_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_runs_out_unless_its_subject_changes() {
        let (mut clocks, minute) = (Clocks::default(), Duration::from_mins(1));
        assert!(!clocks.has_run_out("a".into(), minute));
        advance(minute).await;
        assert!(clocks.has_run_out("a".into(), minute));
        assert!(!clocks.has_run_out("b".into(), minute));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_fight_slows_repairs() {
        let mut clocks = Clocks::default();
        for _ in 0..FIGHT_REPAIRS {
            assert_eq!(clocks.calm_until(), None);
            clocks.note_repair();
        }
        assert_eq!(clocks.calm_until(), Some(Instant::now() + FIGHT_PAUSE));
        advance(FIGHT_WINDOW).await;
        assert_eq!(clocks.calm_until(), None);
    }
}
