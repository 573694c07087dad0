//! Keeps within a Git host's rates.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::GitHost;

/// Below GitHub's 80 and 500, which the same account may be spending elsewhere too.
const GITHUB_WRITES: [(usize, Duration); 2] = [(60, Duration::from_mins(1)), (400, Duration::from_hours(1))];
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

pub struct Pace {
    limits: &'static [(usize, Duration)],
    /// The oldest first.
    writes: VecDeque<Instant>,
    paused_until: Option<Instant>,
}

impl Pace {
    pub fn of(host: GitHost) -> Self {
        let limits = if host == GitHost::Github { GITHUB_WRITES.as_slice() } else { &[] };
        Self { limits, writes: VecDeque::new(), paused_until: None }
    }

    /// Counts a request, or says how long it must wait.
    pub fn admit(&mut self, is_write: bool) -> Result<(), Duration> {
        let now = Instant::now();
        let frees_at =
            |(most, period): &(usize, Duration)| Some(self.writes[self.writes.len().checked_sub(*most)?] + *period);
        let until = self.limits.iter().filter(|_| is_write).filter_map(frees_at).chain(self.paused_until).max();
        if let Some(until) = until.filter(|until| *until > now) {
            return Err(until - now);
        }
        self.writes.extend(is_write.then_some(now));
        let kept = self.limits.iter().map(|(most, _)| *most).max().unwrap_or(0);
        self.writes.drain(..self.writes.len().saturating_sub(kept));
        Ok(())
    }

    /// The host has asked for it. Returns how long it will be.
    pub fn pause(&mut self, asked: Duration) -> Duration {
        let pause = asked.clamp(Duration::from_secs(1), LONGEST_PAUSE);
        self.paused_until = Some(Instant::now() + pause);
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn writes_stay_within_both_of_githubs_limits_and_a_pause_stops_all() {
        let (mut pace, began, mut times) = (Pace::of(GitHost::Github), Instant::now(), Vec::new());
        while times.len() < 900 {
            match pace.admit(true) {
                Ok(()) => times.push(began.elapsed().as_secs()),
                Err(wait) => {
                    assert_eq!(pace.admit(false), Ok(()));
                    tokio::time::advance(wait).await;
                }
            }
        }
        assert_eq!([times[59], times[60], times[399], times[400], times[800]], [0, 60, 360, 3600, 7200]);
        pace.pause(Duration::from_secs(7));
        assert_eq!(pace.admit(false), Err(Duration::from_secs(7)));
    }
}
