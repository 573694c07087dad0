//! A stage's record of what it has run, and for how long that was healthy.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::{Delay, Soak, Version};

/// Stages do not see each commit at the same moment, so they need a few versions to find one in common.
const MOST_VERSIONS: usize = 8;
/// Whether they have passed or not: someone may promote one by hand.
const MOST_RECENT: usize = 6;
/// For each length of soak.
const MOST_PASSED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Healthy,
    /// It is being applied, or is not healthy at present.
    Waiting,
    Failed,
}

impl Soak {
    pub(crate) fn has_lasted(&self, soak: Duration) -> bool {
        self.healthy_for.is_some_and(|time| time.0 >= soak)
    }

    fn withdraw(&mut self) {
        (self.healthy_since, self.healthy_for, self.paused_at) = (None, None, None);
    }
}

/// Notes that the render `content` of `version` is live, and how it fares. `wanted` are the soaks that others ask of the
/// stage. Returns how long it is until the next of those is over.
pub fn note(
    soaks: &mut Vec<Soak>,
    content: &str,
    version: &Version,
    health: Health,
    wanted: &[Duration],
    now: Timestamp,
) -> Option<Duration> {
    if soaks.last().is_none_or(|last| last.content != content) {
        // Going back to an earlier render reverts all that came after it.
        let reverted = soaks.iter().position(|soak| soak.content == content).unwrap_or(soaks.len());
        soaks[reverted..].iter_mut().for_each(Soak::withdraw);
        soaks.push(Soak {
            content: content.to_owned(),
            versions: Vec::new(),
            applied_at: now,
            healthy_since: None,
            healthy_for: None,
            paused_at: None,
            failed: false,
        });
        forget_old(soaks, wanted);
    }
    let last = soaks.last_mut()?;
    if last.versions.last() != Some(version) {
        last.versions.retain(|known| !known.is(version));
        last.versions.push(version.clone());
        last.versions.drain(..last.versions.len().saturating_sub(MOST_VERSIONS));
    }
    if health != Health::Healthy {
        last.withdraw();
        last.failed |= health == Health::Failed;
        // Its values or its spec may have changed since the same version passed.
        let earlier = soaks.iter_mut().rev().skip(1).filter(|_| health == Health::Failed);
        earlier.for_each(|soak| soak.versions.retain(|known| !known.is(version)));
        return None;
    }
    let unseen = last.paused_at.take().map(|at| now.duration_since(at)).unwrap_or_default();
    let since = last.healthy_since.and_then(|since| since.checked_add(unseen).ok()).unwrap_or(now);
    let healthy_for = Duration::try_from(now.duration_since(since)).unwrap_or_default();
    (last.healthy_since, last.failed) = (Some(since), false);
    // Only the end of a soak is worth a status write.
    let longest_over = wanted.iter().copied().filter(|soak| *soak <= healthy_for).max().unwrap_or_default();
    if !last.has_lasted(longest_over) {
        last.healthy_for = Some(Delay(longest_over));
    }
    wanted.iter().filter(|soak| !last.has_lasted(**soak)).map(|soak| soak.saturating_sub(healthy_for)).min()
}

/// Time in which its health is not known neither counts nor breaks the soak.
pub fn pause(soaks: &mut [Soak], now: Timestamp) {
    if let Some(last) = soaks.last_mut().filter(|last| last.healthy_since.is_some()) {
        last.paused_at.get_or_insert(now);
    }
}

/// Keeps the latest renders, the latest that have passed, and the first after those, which says since when none has.
fn forget_old(soaks: &mut Vec<Soak>, wanted: &[Duration]) {
    let mut kept = Vec::from_iter(soaks.len().saturating_sub(MOST_RECENT)..soaks.len());
    for soak in wanted {
        let passed = (0..soaks.len()).rev().filter(|index| soaks[*index].has_lasted(*soak)).take(MOST_PASSED);
        let passed = Vec::from_iter(passed);
        kept.push(passed.first().map_or(0, |newest| newest + 1));
        kept.extend(passed);
    }
    let all = std::mem::take(soaks).into_iter().enumerate();
    soaks.extend(all.filter(|(index, _)| kept.contains(index)).map(|(_, soak)| soak));
}
