//! Which version a resource may apply, given how versions have fared in the stages before it.
//!
//! A stage alone says that a soak is over, in a reconcile that has just seen it healthy. The resource after it never
//! works that out from the clock, so a stage that is silent promotes nothing.

#[cfg(test)]
mod simulation;
mod soaks;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;

pub use self::soaks::{Health, note, pause};
use crate::api::{Soak, Version};
use crate::source::compare_versions;

/// The shortest start of a commit's id that may stand for it.
const SHORTEST_PREFIX: usize = 7;

impl Version {
    pub(crate) fn is_after(&self, other: &Self) -> bool {
        match (self.fetched_at, other.fetched_at) {
            (Some(own), Some(theirs)) => own > theirs,
            _ => compare_versions(&self.revision, &other.revision).is_gt(),
        }
    }
}

fn newest<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Option<&'a Version> {
    versions.into_iter().reduce(|newest, other| if other.is_after(newest) { other } else { newest })
}

/// Whether a person may mean this revision by `word`: the whole of it, its tag, or the start of its hash.
pub fn is_named_by(revision: &str, word: &str) -> bool {
    let (label, id) = revision.rsplit_once('@').unwrap_or(("", revision));
    let hash = id.split_once(':').map_or("", |(_, hash)| hash);
    !word.is_empty() && [revision, label, id].contains(&word) || word.len() >= SHORTEST_PREFIX && hash.starts_with(word)
}

/// The stages before a resource.
pub struct Stages<'a> {
    /// Those of each stage.
    pub soaks: Vec<&'a [Soak]>,
    pub soak: Duration,
}

/// Why a version has not passed a stage.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    NotApplied,
    /// A later one took its place before its soak was over.
    Replaced,
    Failed,
    Unhealthy,
    Paused,
    SoaksUntil(Timestamp),
}

/// A stage's wait for its soak to end.
#[derive(Debug, PartialEq)]
pub struct Hold {
    /// The stage goes no further than this.
    pub version: Version,
    pub until: Timestamp,
}

impl<'a> Stages<'a> {
    pub fn versions(&self) -> impl Iterator<Item = &'a Version> {
        self.soaks.iter().flat_map(|soaks| *soaks).flat_map(|soak| &soak.versions)
    }

    /// The first stage that `version` has not passed, by its index.
    pub fn obstacle(&self, version: &Version) -> Option<(usize, Obstacle)> {
        self.soaks.iter().enumerate().find_map(|(index, soaks)| Some((index, obstacle(soaks, version, self.soak)?)))
    }

    pub fn has_passed(&self, version: &Version) -> bool {
        self.obstacle(version).is_none()
    }

    pub fn newest_passed(&self, is_wanted: impl Fn(&Version) -> bool) -> Option<&'a Version> {
        newest(self.versions().filter(|version| is_wanted(version) && self.has_passed(version)))
    }

    /// The newest that any of them runs now.
    pub fn newest_running(&self) -> Option<&'a Version> {
        newest(self.soaks.iter().filter_map(|soaks| soaks.last()?.versions.last()))
    }

    /// Changes that come faster than the soak would never let one pass. So once none has passed for a whole soak, the
    /// stages stay at one version until it has. `own` is the stage that asks, and `rollout` how long it may take to
    /// become healthy.
    pub fn hold(&self, own: &[Soak], rollout: Duration, now: Timestamp) -> Option<Hold> {
        let is_soaking = |soaks: &&[Soak]| soaks.last().is_some_and(|last| !last.failed && last.paused_at.is_none());
        let version = self.newest_running().filter(|_| !self.soak.is_zero() && self.soaks.iter().all(is_soaking))?;
        let passed = self.newest_passed(|_| true);
        let is_open = |version: &Version| passed.is_none_or(|passed| version.is_after(passed));
        let open = self.soaks.iter().flat_map(|soaks| *soaks).filter(|soak| soak.versions.first().is_some_and(is_open));
        let is_starved = open.map(|soak| soak.applied_at).min()?.checked_add(self.soak).ok()? <= now;
        // A stage whose health keeps breaking must still get its fix.
        let until = own.last()?.applied_at.checked_add(rollout + 2 * self.soak).ok()?;
        (is_starved && is_open(version) && now < until).then(|| Hold { version: version.clone(), until })
    }
}

/// `None` if the version has passed.
pub fn obstacle(soaks: &[Soak], version: &Version, soak: Duration) -> Option<Obstacle> {
    let has_it = |one: &Soak| one.versions.iter().any(|known| known.is(version));
    if soaks.iter().any(|one| has_it(one) && one.has_lasted(soak)) {
        return None;
    }
    let Some(last) = soaks.last().filter(|last| has_it(last)) else {
        return Some(if soaks.iter().any(has_it) { Obstacle::Replaced } else { Obstacle::NotApplied });
    };
    Some(match last.healthy_since {
        None if last.failed => Obstacle::Failed,
        None => Obstacle::Unhealthy,
        Some(_) if last.paused_at.is_some() => Obstacle::Paused,
        Some(since) => Obstacle::SoaksUntil(since.checked_add(soak).unwrap_or(Timestamp::MAX)),
    })
}

/// Whether a ResourceSet lets its resource go on.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    NotYet,
    To(&'a Version),
}

/// All that bears on which version a resource applies.
#[derive(Default)]
pub struct Situation<'a> {
    /// The source's. For a published chart it is not known.
    pub latest: Option<&'a Version>,
    pub current: Option<&'a Version>,
    pub stages: Option<&'a Stages<'a>>,
    /// The chart versions that its spec admits.
    pub range: Option<&'a crate::source::Range>,
    pub turn: Option<Turn<'a>>,
    /// For a stage: see [`Stages::hold`].
    pub hold: Option<&'a Version>,
    /// What a person has promoted.
    pub promoted: Option<&'a Version>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Whatever the source has.
    Latest,
    Version(Version),
    /// It has applied nothing, and may not yet.
    Nothing,
}

impl Situation<'_> {
    pub fn admits(&self, version: &Version) -> bool {
        self.range.is_none_or(|range| range.admits(&version.revision))
    }

    /// A range that no longer has the present version asks to leave it, in whichever direction.
    pub fn is_ahead(&self, version: &Version, of: Option<&Version>) -> bool {
        let is_latest = self.latest.is_some_and(|latest| latest.is(version));
        self.admits(version)
            && of.is_none_or(|of| !of.is(version) && (is_latest || version.is_after(of) || !self.admits(of)))
    }

    pub fn target(&self) -> Target {
        let mut target = match (self.stages, self.turn) {
            (Some(stages), _) => stages.newest_passed(|version| self.is_ahead(version, self.current)).or(self.current),
            (None, Some(Turn::NotYet)) => self.current,
            (None, Some(Turn::To(version))) => Some(version),
            (None, None) if self.hold.is_none() => return Target::Latest,
            (None, None) => self.hold.filter(|version| self.admits(version)).or(self.current),
        };
        if let Some(hold) = self.hold {
            let may_apply = self.stages.is_none_or(|stages| stages.has_passed(hold));
            if self.current.is_some_and(|current| !hold.is_after(current)) {
                target = self.current;
            } else if may_apply && self.admits(hold) && target.is_some_and(|target| target.is_after(hold)) {
                target = Some(hold);
            }
        }
        let target = self.promoted.filter(|version| self.is_ahead(version, target)).or(target);
        target.cloned().map_or(Target::Nothing, Target::Version)
    }
}
