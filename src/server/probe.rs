//! `/healthz` and `/readyz`. The requests for the Lease, which every replica makes every few seconds, tell whether it can work.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cluster::ApiError;

#[derive(Default)]
pub struct Probe(Mutex<Option<Trouble>>);

struct Trouble {
    /// It is not reported before then.
    counts_from: Instant,
    cause: String,
    /// A restart would not help.
    is_outage: bool,
}

impl Probe {
    /// Takes in how a request has ended. Failures count once they have lasted for `patience`.
    pub fn note(&self, error: Option<&ApiError>, patience: Duration) {
        let mut trouble = self.0.lock();
        let counts_from = trouble.as_ref().map_or_else(|| Instant::now() + patience, |known| known.counts_from);
        *trouble = error.filter(|error| !error.is_conflict()).map(|error| Trouble {
            counts_from,
            cause: format!("it cannot use its Lease: {error}"),
            is_outage: error.code().is_none_or(|code| code == 429 || code >= 500),
        });
    }

    /// Why the daemon cannot work, if it cannot.
    pub fn unready(&self) -> Option<String> {
        self.trouble(|_| true)
    }

    /// The same, if a restart may mend it.
    pub fn unhealthy(&self) -> Option<String> {
        // Without descriptors, the API server seems to be down.
        let spare = std::io::pipe().err().map(|error| format!("it cannot open a file: {error}"));
        spare.or_else(|| self.trouble(|trouble| !trouble.is_outage))
    }

    fn trouble(&self, counts: impl Fn(&Trouble) -> bool) -> Option<String> {
        let trouble = self.0.lock();
        let lasting = trouble.as_ref().filter(|trouble| trouble.counts_from <= Instant::now() && counts(trouble));
        lasting.map(|trouble| trouble.cause.clone())
    }
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_lasting_trouble_counts_and_an_outage_asks_for_no_restart() {
        let (probe, patience) = (Probe::default(), Duration::from_secs(15));
        let answers = || [probe.unready().is_some(), probe.unhealthy().is_some()];
        probe.note(Some(&ApiError::TimedOut), patience);
        assert_eq!(answers(), [false, false]);
        tokio::time::advance(patience).await;
        assert_eq!(answers(), [true, false]);
        probe.note(Some(&ApiError::Refused(Status::failure("Unauthorized", "").with_code(401).boxed())), patience);
        assert_eq!(answers(), [true, true]);
        probe.note(None, patience);
        assert_eq!(answers(), [false, false]);
    }
}
