//! Collects what one reconcile finds itself waiting for. That becomes `status.waitingFor`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::api::{WaitingFor, Why};
use crate::plan::list;

const MOST_LISTED: usize = 32;
/// How long a whole plan waits for a neighbour to render. After that, all goes ahead that does not depend on it.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Waits {
    /// Each wait that holds up only deletes comes with its description.
    entries: BTreeMap<WaitingFor, Option<String>>,
    /// Since when reconcile after reconcile has found a neighbour behind.
    behind_since: Option<Instant>,
    is_behind: bool,
}

impl Waits {
    pub fn continuing(behind_since: Option<Instant>) -> Self {
        Self { behind_since, ..Self::default() }
    }

    pub fn behind_since(&self) -> Option<Instant> {
        self.behind_since.filter(|_| self.is_behind)
    }

    /// Notes that a neighbour has yet to render. Returns how much longer that is worth waiting for.
    pub fn grace(&mut self) -> Option<Duration> {
        self.is_behind = true;
        GRACE.checked_sub(self.behind_since.get_or_insert_with(Instant::now).elapsed())
    }

    pub fn add(&mut self, wait: WaitingFor, of_deletes: Option<String>) {
        self.entries.insert(wait, of_deletes);
    }

    /// What deletes wait for, if any do.
    pub fn of_deletes(&self) -> Option<String> {
        let described: BTreeSet<_> = self.entries.values().flatten().collect();
        (!described.is_empty()).then(|| list(described, "; "))
    }

    /// A resource that is ready waits for nothing but hand-overs.
    pub fn listed(&self, is_ready: bool) -> Vec<WaitingFor> {
        let open = self.entries.keys().filter(|wait| !is_ready || wait.why == Why::HandOver);
        open.take(MOST_LISTED).cloned().collect()
    }
}
