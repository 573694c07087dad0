//! Limits on how often a thing may happen, for each of many callers.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::problem::Problem;

const MOST_KEYS: usize = 10_000;

/// Allows `BURST` at once, and `PER_SECOND` for ever.
pub struct Limiter<K, const PER_SECOND: u32, const BURST: u32> {
    /// When each key's allowance will be whole again.
    rested_at: Mutex<HashMap<K, Instant>>,
}

impl<K, const PER_SECOND: u32, const BURST: u32> Default for Limiter<K, PER_SECOND, BURST> {
    fn default() -> Self {
        Self { rested_at: Mutex::default() }
    }
}

impl<K: Eq + Hash, const PER_SECOND: u32, const BURST: u32> Limiter<K, PER_SECOND, BURST> {
    const COST: Duration = Duration::from_nanos(1_000_000_000 / PER_SECOND as u64);

    /// `what` is in the plural.
    pub fn check(&self, key: &K, what: &str) -> Result<(), Problem> {
        Self::judge(self.rested_at.lock().get(key), what)
    }

    pub fn spend(&self, key: K, what: &str) -> Result<(), Problem> {
        let (mut all, now) = (self.rested_at.lock(), Instant::now());
        Self::judge(all.get(&key), what)?;
        if all.len() >= MOST_KEYS {
            all.clear();
        }
        let rested_at = all.entry(key).or_insert(now);
        *rested_at = now.max(*rested_at) + Self::COST;
        Ok(())
    }

    pub fn knows(&self, key: &K) -> bool {
        self.rested_at.lock().contains_key(key)
    }

    pub fn forget(&self, key: &K) {
        self.rested_at.lock().remove(key);
    }

    fn judge(rested_at: Option<&Instant>, what: &str) -> Result<(), Problem> {
        if rested_at.is_none_or(|at| *at <= Instant::now() + Self::COST * (BURST - 1)) {
            return Ok(());
        }
        let detail = format!("too many {what}; the limit is {BURST} at once and {PER_SECOND} a second");
        Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_and_then_the_rate_for_each_key_apart() {
        let limiter = Limiter::<u8, 2, 5>::default();
        let passed = |key| (0..100).filter(|_| limiter.spend(key, "").is_ok()).count();
        assert_eq!([passed(1), passed(1), passed(2)], [5, 0, 5]);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(passed(1), 2);
        tokio::time::advance(Duration::from_hours(1)).await;
        assert_eq!(passed(1), 5);
    }
}
