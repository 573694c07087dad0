//! What tofu last said, and for how long that is believed. A commit or a neighbour wakes a module far more often than it
//! is worth a plan.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::{Common, DriftMode};
use crate::plan::{Change, TofuPlan};

/// Between the first checks of settled modules after a start. It divides no common interval.
const STAGGER: Duration = Duration::from_millis(9700);
/// New desired state and, while that is held back, the last applied.
const MOST_SIGHTS: usize = 2;

#[derive(Clone, Copy)]
pub enum Lasts {
    Interval,
    /// Drift was just corrected.
    RetryInterval,
    /// The place in the queue after a start.
    Turn(u32),
}

struct Sight {
    inputs: String,
    changes: Vec<Change>,
    tofu: Option<Arc<TofuPlan>>,
    at: Instant,
    lasts: Lasts,
}

#[derive(Default)]
pub struct PlanCache(Vec<Sight>);

impl PlanCache {
    pub fn resume(&mut self, inputs: &str, turn: u32) {
        self.note(inputs, Vec::new(), Lasts::Turn(turn));
    }

    pub fn note(&mut self, inputs: &str, changes: Vec<Change>, lasts: Lasts) {
        self.0.retain(|sight| sight.inputs != inputs);
        self.0.insert(0, Sight { inputs: inputs.to_owned(), changes, tofu: None, at: Instant::now(), lasts });
        self.0.truncate(MOST_SIGHTS);
    }

    pub fn note_changes(&mut self, inputs: &str, changes: Vec<Change>, tofu: Option<Arc<TofuPlan>>) {
        self.note(inputs, changes, Lasts::Interval);
        self.0[0].tofu = tofu;
    }

    pub fn tofu_plan(&self, inputs: &str) -> Option<Arc<TofuPlan>> {
        self.0.iter().find(|sight| sight.inputs == inputs)?.tofu.clone()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn forget_changes(&mut self) {
        self.0.retain(|sight| sight.changes.is_empty());
    }

    /// The changes for these inputs and for how much longer they hold, unless it is time for a plan. `is_gated` says that
    /// they wait for a person or a window.
    pub fn recall(&self, inputs: &str, spec: &Common, is_gated: bool) -> Option<(&[Change], Duration)> {
        let sight = self.0.iter().find(|sight| sight.inputs == inputs)?;
        let life = match sight.lasts {
            _ if spec.drift == DriftMode::Disabled && sight.changes.is_empty() => Duration::MAX,
            _ if !is_gated && sight.changes.iter().any(|change| change.drift) => spec.retry_interval,
            Lasts::Interval => spec.interval,
            Lasts::RetryInterval => spec.retry_interval.min(spec.interval),
            Lasts::Turn(turn) => {
                let millis = (STAGGER * turn.saturating_add(1)).as_millis() % spec.interval.as_millis().max(1);
                Duration::from_millis(millis.try_into().unwrap_or_default())
            }
        };
        life.checked_sub(sight.at.elapsed()).filter(|left| !left.is_zero()).map(|left| (&*sight.changes, left))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;

    use super::*;
    use crate::api::ObjectId;

    fn spec(fields: serde_json::Value) -> Common {
        Common::read(&ObjectId::resource("Terraform", "a", "b"), &fields)
    }

    #[tokio::test(start_paused = true)]
    async fn first_checks_after_a_start_are_spread_over_the_interval() {
        let wait = |turn| {
            let mut plan_cache = PlanCache::default();
            plan_cache.resume("inputs", turn);
            plan_cache.recall("inputs", &spec(json!({})), false).unwrap().1
        };
        let mut waits: Vec<_> = (0..100).map(wait).collect();
        waits.sort();
        assert!(waits[99] < Duration::from_mins(10));
        assert!(waits.windows(3).all(|three| three[2] - three[0] > Duration::from_secs(9)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_clean_plan_holds_for_the_interval_or_if_drift_is_not_looked_for_for_ever() {
        let mut plan_cache = PlanCache::default();
        plan_cache.note("inputs", Vec::new(), Lasts::Interval);
        advance(Duration::from_mins(9)).await;
        assert_eq!(plan_cache.recall("inputs", &spec(json!({})), false).unwrap().1, Duration::from_mins(1));
        assert!(plan_cache.recall("other", &spec(json!({})), false).is_none());
        advance(Duration::from_mins(1)).await;
        assert!(plan_cache.recall("inputs", &spec(json!({})), false).is_none());
        assert!(plan_cache.recall("inputs", &spec(json!({"disableDriftDetection": true})), false).is_some());
    }
}
