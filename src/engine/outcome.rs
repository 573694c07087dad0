//! How a reconcile ended, and from that alone, when the next one runs.

use std::time::Duration;

use jiff::Timestamp;

use super::{Failure, Retry};
use crate::api::{Common, Reason, Requeue};

const SHORTEST_BACK_OFF: Duration = Duration::from_millis(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Work is under way, or its effect is awaited.
    Progressing {
        reason: Reason,
        message: String,
    },
    Succeeded {
        message: String,
        requeue: Requeue,
    },
    /// Another resource is in the way.
    Blocked {
        reason: Reason,
        message: String,
    },
    /// A plan waits for a person or a window, or was rejected.
    Gated {
        reason: Reason,
        message: String,
        /// When a window opens, if that would let anything through.
        until: Option<Timestamp>,
    },
    /// A difference is reported and will not be corrected.
    Drifted(String),
    Failed(Failure),
    Suspended {
        until: Option<Timestamp>,
    },
    /// A neighbour is a moment behind. The status stays as it is, and the neighbour will wake this resource.
    Deferred,
    /// The resource changed during the reconcile, which starts over.
    Superseded,
    /// It is deleted, and moorline is done with it.
    Released,
}

impl Outcome {
    pub fn progressing(message: impl Into<String>) -> Self {
        Self::Progressing { reason: Reason::Progressing, message: message.into() }
    }

    /// For metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Succeeded { .. } | Self::Released => "succeeded",
            Self::Failed(_) => "failed",
            Self::Gated { .. } => "gated",
            Self::Drifted(_) => "drifted",
            Self::Suspended { .. } => "suspended",
            Self::Progressing { .. } | Self::Blocked { .. } | Self::Deferred | Self::Superseded => "waiting",
        }
    }

    pub fn requeue(&self) -> Requeue {
        match self {
            Self::Failed(Failure { retry: Retry::AtOnce, .. }) | Self::Superseded => Requeue::Immediate,
            Self::Failed(Failure { retry: Retry::Later | Retry::After(_) | Retry::NotBefore(_), .. })
            | Self::Progressing { .. }
            | Self::Blocked { .. }
            | Self::Drifted(_)
            | Self::Deferred => Requeue::RetryInterval,
            Self::Succeeded { requeue, .. } => *requeue,
            Self::Suspended { until: Some(_) } | Self::Gated { until: Some(_), .. } => Requeue::Interval,
            Self::Failed(Failure { retry: Retry::OnChange | Retry::Permanent, .. })
            | Self::Gated { until: None, .. }
            | Self::Suspended { until: None }
            | Self::Released => Requeue::Manual,
        }
    }

    /// How long until the next reconcile. `failures` counts the `Immediate` outcomes just before this one, and `jitter`
    /// is from -1 to 1.
    pub fn timer(&self, spec: &Common, failures: u32, jitter: f64, now: Timestamp) -> Option<Duration> {
        if let Self::Suspended { until: Some(until) } | Self::Gated { until: Some(until), .. } = self {
            return Some(Duration::try_from(until.duration_since(now)).unwrap_or_default());
        }
        if let Self::Failed(Failure { retry: Retry::After(wait) | Retry::NotBefore(wait), .. }) = self {
            return Some(*wait);
        }
        match self.requeue() {
            Requeue::Immediate => Some((SHORTEST_BACK_OFF * (1 << failures.min(16))).min(LONGEST_BACK_OFF)),
            Requeue::RetryInterval => Some(spec.retry_interval),
            Requeue::Interval => Some(spec.interval.mul_f64(1.0 + jitter * 0.05)),
            Requeue::Manual => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::ObjectId;

    fn millis(outcome: &Outcome, failures: u32, jitter: f64) -> Option<u128> {
        let spec =
            Common::read(&ObjectId::resource("K", "a", "b"), &json!({"interval": "100s", "retryInterval": "7s"}));
        outcome.timer(&spec, failures, jitter, Timestamp::UNIX_EPOCH).map(|timer| timer.as_millis())
    }

    #[test]
    fn each_outcome_sets_its_timer() {
        let message = String::new;
        for (outcome, expected) in [
            (Outcome::Failed(Failure::at_once(Reason::Other, "")), Some(10)),
            (Outcome::Failed(Failure::transient(Reason::Other, "")), Some(7000)),
            (Outcome::Blocked { reason: Reason::Other, message: message() }, Some(7000)),
            (Outcome::Drifted(message()), Some(7000)),
            (Outcome::Succeeded { message: message(), requeue: Requeue::RetryInterval }, Some(7000)),
            (Outcome::Succeeded { message: message(), requeue: Requeue::Interval }, Some(100_000)),
            (Outcome::Suspended { until: Timestamp::from_second(42).ok() }, Some(42_000)),
            (Outcome::Suspended { until: None }, None),
            (Outcome::Gated { reason: Reason::Other, message: message(), until: None }, None),
            (
                Outcome::Gated { reason: Reason::Other, message: message(), until: Timestamp::from_second(9).ok() },
                Some(9000),
            ),
            (Outcome::Failed(Failure::access_denied("")), None),
            (Outcome::Failed(Failure::invalid_spec("")), None),
        ] {
            assert_eq!(millis(&outcome, 0, 0.0), expected, "{outcome:?}");
        }
    }

    #[test]
    fn back_off_doubles_up_to_a_cap_and_jitter_is_five_percent() {
        let failed = Outcome::Failed(Failure::at_once(Reason::Other, ""));
        assert_eq!([1, 5, 12, u32::MAX].map(|n| millis(&failed, n, 0.0).unwrap()), [20, 320, 30_000, 30_000]);
        let succeeded = Outcome::Succeeded { message: String::new(), requeue: Requeue::Interval };
        assert_eq!([-1.0, 1.0].map(|jitter| millis(&succeeded, 0, jitter).unwrap()), [95_000, 105_000]);
    }
}
