//! What a failure is called, and when it is tried again.

use std::time::Duration;

use tokio::time::Instant;

use super::Turn;
use super::record::Failures;
use crate::api::{Reason, RetryStrategy, TerraformSpec};
use crate::engine::{Aim, Failure, Retry};
use crate::plan::{plural, truncate};
use crate::terraform::{Error, Step};

const LONGEST_MESSAGE: usize = 2000;

pub struct Setback {
    attempt: String,
    failure: Failure,
    until: Instant,
}

pub fn failure(error: Error) -> Failure {
    let step = |step: &Step| match step {
        Step::Init => Reason::InitFailed,
        Step::Plan => Reason::PlanFailed,
        Step::Apply => Reason::ApplyFailed,
        Step::State => Reason::StateUnusable,
    };
    match &error {
        Error::Spec(_) => Failure::invalid_spec(error),
        Error::Module(_) => Failure::permanent(Reason::BuildFailed, error),
        Error::Identity(_) => Failure::transient(Reason::AuthenticationFailed, error),
        Error::Input(_) => Failure::transient(Reason::InputNotFound, error),
        Error::Source(_) => Failure::at_once(Reason::ArtifactFailed, error),
        Error::Disk(_) | Error::Process(_) => Failure::at_once(Reason::HelperFailed, error),
        Error::Unconfined(_) => Failure::permanent(Reason::HelperFailed, error),
        Error::Stopped(at) => Failure::at_once(step(at), error),
        Error::Failed(at, _) | Error::Died(at, _) => Failure::transient(step(at), error),
        Error::TimedOut(..) => Failure::transient(Reason::TimedOut, error),
        Error::Locked(_) => Failure::transient(Reason::StateLocked, error),
        Error::State(_) | Error::Stale => Failure::transient(Reason::StateUnusable, error),
    }
}

/// The wait after `count` failures in a row; `None` if there is to be no further try.
fn back_off(spec: &TerraformSpec, count: u32) -> Option<Duration> {
    let retries = spec.remediation.as_ref().and_then(|remediation| remediation.retries);
    if retries.is_some_and(|retries| (0..count.into()).contains(&retries)) {
        return None;
    }
    let (first, longest) = (Duration::from(spec.retry_interval), Duration::from(spec.max_retry_interval));
    Some(match spec.retry_strategy {
        RetryStrategy::StaticInterval => first,
        RetryStrategy::ExponentialBackoff => first.saturating_mul(1 << count.saturating_sub(1).min(31)).min(longest),
    })
}

fn limit_reached(failures: &Failures) -> Failure {
    let message = format!("gave up after {}: {}", plural(failures.count as usize, "attempt"), failures.last);
    Failure::permanent(Reason::RetryLimitReached, message)
}

impl Turn<'_> {
    /// Names what is being tried. A change to any of it is tried at once.
    pub(super) fn attempt(&self, aim: Aim, inputs: &str) -> String {
        let resource = &self.cx.resource;
        let (is_teardown, unlock) = (aim == Aim::Teardown, resource.lock_to_release().unwrap_or_default());
        format!("{inputs} {is_teardown} {} {unlock}", resource.generation)
    }

    pub(super) fn check_back_off(&self, attempt: &str) -> Result<(), Failure> {
        let failures = self.state.book.record.failures.as_ref().filter(|failures| failures.attempt == attempt);
        if let Some(failures) = failures.filter(|failures| back_off(self.spec, failures.count).is_none()) {
            return Err(limit_reached(failures));
        }
        match &self.state.setback {
            Some(Setback { attempt: last, failure, until }) if last == attempt && *until > Instant::now() => {
                Err(Failure { retry: Retry::NotBefore(*until - Instant::now()), ..failure.clone() })
            }
            _ => Ok(()),
        }
    }

    /// Counts a failure, and stores the record.
    pub(super) async fn set_back(&mut self, attempt: String, error: Error) -> Failure {
        let record = &mut self.state.book.record;
        record.note_lock(Some(&error));
        let mut failure = failure(error);
        if failure.retry == Retry::Later {
            let before = record.failures.take().filter(|failures| failures.attempt == attempt);
            let count = before.map_or(1, |failures| failures.count.saturating_add(1));
            let last = truncate(&failure.message, LONGEST_MESSAGE);
            let failures = record.failures.insert(Failures { attempt: attempt.clone(), count, last });
            match back_off(self.spec, count) {
                Some(wait) => {
                    failure.retry = Retry::After(wait);
                    self.state.setback =
                        Some(Setback { attempt, failure: failure.clone(), until: Instant::now() + wait });
                }
                None => failure = limit_reached(failures),
            }
        }
        self.state.book.save(&self.cx.records).await.map_or_else(Failure::from, |()| failure)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_cap_and_ends_at_the_limit() {
        let waits = |mut spec: serde_json::Value| {
            spec["sourceRef"] = json!({"kind": "GitRepository", "name": "repo"});
            let spec = serde_json::from_value(spec).unwrap();
            [1, 2, 3, u32::MAX].map(|count| back_off(&spec, count).map(|wait| wait.as_secs()))
        };
        let doubling = json!({"retryStrategy": "ExponentialBackoff", "maxRetryInterval": "100s"});
        assert_eq!(waits(doubling), [15, 30, 60, 100].map(Some));
        assert_eq!(waits(json!({"remediation": {"retries": -1}})), [Some(15); 4]);
        assert_eq!(waits(json!({"remediation": {"retries": 2}})), [Some(15), Some(15), None, None]);
        assert_eq!(waits(json!({"remediation": {"retries": 0}})), [None; 4]);
    }
}
