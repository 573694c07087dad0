//! What follows a failed hook or failed health: another try, a way back, or nothing.

use std::time::Duration;

use jiff::Timestamp;

use super::State;
use super::ledger::{Failures, Operation};
use super::steps::Due;
use crate::api::{ActionStrategyName, HelmReleaseSpec, Reason, Remedy};
use crate::engine::{Context, Failure, Retry};

#[derive(Debug, PartialEq)]
enum Next {
    TryAgain(Duration),
    Undo(Remedy),
    Stop,
}

fn next(spec: &HelmReleaseSpec, operation: Operation, failures: i64) -> Next {
    let (action, is_install) = (operation.action(spec), operation == Operation::Install);
    let (remediation, rolls_back) = (&action.remediation, spec.rollback.on_failure && !is_install);
    match action.strategy.as_ref().filter(|strategy| strategy.name == ActionStrategyName::RetryOnFailure) {
        _ if operation == Operation::Delete => Next::TryAgain(spec.retry_interval.into()),
        _ if operation == Operation::Rollback => Next::Stop,
        Some(strategy) if !rolls_back => Next::TryAgain(strategy.retry_interval.into()),
        _ if failures <= remediation.retries || remediation.retries < 0 && !rolls_back => {
            Next::TryAgain(spec.retry_interval.into())
        }
        _ if rolls_back => Next::Undo(Remedy::Rollback),
        _ if !remediation.remediate_last_failure.unwrap_or(!is_install && remediation.retries > 0) => Next::Stop,
        _ if is_install => Next::Undo(Remedy::Uninstall),
        _ => Next::Undo(remediation.strategy.unwrap_or(Remedy::Rollback)),
    }
}

fn time_left(failures: &Failures, pause: Duration) -> Option<Duration> {
    Duration::try_from((failures.last_at + pause).duration_since(Timestamp::now())).ok()
}

impl State {
    fn failures_of(&self, key: &str) -> Option<&Failures> {
        self.ledger.entries.failures.as_ref().filter(|failures| failures.key == key)
    }

    /// It is stored with the ledger's next edit.
    pub(super) fn count_failure(&mut self, key: String, of_hook: Option<String>) {
        let count = self.failures_of(&key).map_or(0, |failures| failures.count) + 1;
        self.ledger.entries.failures = Some(Failures { key, count, last_at: Timestamp::now(), of_hook });
    }

    /// Fails while the operation's hooks may not be tried again.
    pub(super) fn check_turn(&self, spec: &HelmReleaseSpec, due: &Due) -> Result<(), Failure> {
        let is_under_way = self.ledger.entries.run_of(&due.key).is_some_and(|run| run.attempt.is_some());
        let failures = self.failures_of(&due.key).filter(|_| due.has_hooks() && !is_under_way);
        let Some((failures, message)) = failures.and_then(|failures| Some((failures, failures.of_hook.clone()?)))
        else {
            return Ok(());
        };
        match next(spec, due.operation, failures.count) {
            Next::TryAgain(pause) => time_left(failures, pause).map_or(Ok(()), |left| {
                Err(Failure { reason: Reason::HookFailed, message, retry: Retry::NotBefore(left) })
            }),
            Next::Undo(_) | Next::Stop => Err(Failure::permanent(Reason::HookFailed, message)),
        }
    }

    pub(super) async fn remediate(&mut self, cx: &Context, spec: &HelmReleaseSpec, failure: Failure) -> Failure {
        let is_hook = failure.reason == Reason::HookFailed;
        if !is_hook && (failure.reason != Reason::HealthCheckFailed || self.objects.is_proven()) {
            return failure;
        }
        let (operation, key) = self.operation(spec);
        // Health is watched, and fails again at every change; only so often is that another try.
        let is_another = |failures: &Failures| matches!(next(spec, operation, failures.count), Next::TryAgain(pause) if time_left(failures, pause).is_none());
        if !is_hook && self.failures_of(&key).is_none_or(is_another) {
            self.count_failure(key.clone(), None);
            if let Err(error) = self.ledger.edit(&cx.records, |_| {}).await {
                return error.into();
            }
        }
        let stopped = Failure { retry: if is_hook { Retry::Permanent } else { failure.retry }, ..failure.clone() };
        match next(spec, operation, self.failures_of(&key).map_or(1, |failures| failures.count)) {
            Next::TryAgain(pause) if is_hook && failure.retry == Retry::Later => {
                Failure { retry: Retry::After(pause), ..failure }
            }
            Next::TryAgain(_) => failure,
            Next::Undo(remedy) => self.objects.give_up(cx, stopped, remedy == Remedy::Uninstall).await,
            Next::Stop => stopped,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Next::*;
    use super::Operation::*;
    use super::*;

    #[test]
    fn tries_are_used_up_before_anything_is_undone() {
        let again = |seconds| TryAgain(Duration::from_secs(seconds));
        for (spec, operation, failures, expected) in [
            (json!({}), Install, 1, Stop),
            (json!({}), Upgrade, 1, Stop),
            (json!({}), Delete, 9, again(15)),
            (json!({"install": {"remediation": {"retries": 3}}}), Install, 3, again(15)),
            (json!({"install": {"remediation": {"retries": 3}}}), Install, 4, Stop),
            (json!({"install": {"remediation": {"retries": -1}}}), Install, 99, again(15)),
            (json!({"install": {"remediation": {"remediateLastFailure": true}}}), Install, 1, Undo(Remedy::Uninstall)),
            (json!({"install": {"strategy": {"name": "RetryOnFailure"}}}), Install, 99, again(300)),
            (json!({"upgrade": {"remediation": {"retries": 1}}}), Upgrade, 2, Undo(Remedy::Rollback)),
            (json!({"upgrade": {"remediation": {"retries": 1, "remediateLastFailure": false}}}), Upgrade, 2, Stop),
            (
                json!({"upgrade": {"remediation": {"retries": 1, "strategy": "uninstall"}}}),
                Upgrade,
                2,
                Undo(Remedy::Uninstall),
            ),
            (json!({"rollback": {"onFailure": true}}), Upgrade, 1, Undo(Remedy::Rollback)),
            (json!({"rollback": {"onFailure": true}}), Install, 1, Stop),
            (json!({"rollback": {"onFailure": true}}), Rollback, 1, Stop),
        ] {
            assert_eq!(next(&serde_json::from_value(spec.clone()).unwrap(), operation, failures), expected, "{spec}");
        }
    }
}
