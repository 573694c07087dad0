//! Gathers what bears on a resource's version, has the rules of promotion choose one, and gets its files.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::course::{Course, stages_of};
use super::fetch::TICK;
use super::prerequisites::{Blocker, fail_on_cycle};
use super::{Context, Failure, Package, RenderingDriver, Resource};
use crate::api::crd::{KindInfo, kind_info};
use crate::api::{Lifecycle, NextVersion, ObjectId, PromotionStatus, Reason, Version, VersionRequest, Why};
use crate::gate::promotion::{Obstacle, Situation, Stages, Target, Turn, is_named_by};
use crate::ownership::cycle;
use crate::plan::short_revision;
use crate::source::{Artifact, Range, compare_versions};

/// The source, and what the resource takes from it.
pub struct Feed<'a> {
    pub source: Arc<Resource>,
    /// The source's present one.
    pub artifact: Arc<Artifact>,
    /// `None` for a published chart.
    pub latest: Option<Version>,
    pub package: Option<Package<'a>>,
}

pub enum Choice {
    /// Whatever the source has.
    Latest,
    Version(Version, Arc<Artifact>),
    Blocked(Blocker),
}

pub struct Chooser<'a> {
    pub cx: &'a Context,
    pub feed: &'a Feed<'a>,
    pub status: &'a mut PromotionStatus,
    pub course: &'a mut Course,
    /// The artifacts that stay open until the next reconcile.
    pub kept: &'a mut Vec<Arc<Artifact>>,
}

impl Chooser<'_> {
    pub async fn choose<D: RenderingDriver>(
        &mut self,
        followers: &[Arc<Resource>],
        leader: Option<&Resource>,
    ) -> Result<Choice, Failure> {
        let (cx, feed) = (self.cx, self.feed);
        let resource = &cx.resource;
        let can_stay = feed.package.is_some() || kind_info(&feed.source.id.kind).is_some_and(KindInfo::has_history);
        if !can_stay && (!resource.common.stages.is_empty() || resource.rollback_to().is_some()) {
            let message = "cannot give an earlier revision, which promotion and a rollback to one need";
            return Err(Failure::invalid_spec(format!("{} {message}", feed.source.id)));
        }
        self.seed_current();
        self.status.next = None;
        if let Some(version) = self.rollback(leader.is_some() || !resource.common.stages.is_empty()).await? {
            let (name, args) = (short_revision(&version.revision), resource.id.cli_args());
            self.course.rolled_back = Some(format!("rolled back to {name}, until `moorline rollback {args} --cancel`"));
            let artifact = self.open(&version).await?;
            *self.kept = vec![artifact.clone()];
            return Ok(Choice::Version(version, artifact));
        }

        let found = self.checked_stages::<D>()?;
        let stages = Some(stages_of(&found, resource.common.soak())).filter(|_| !found.is_empty());
        let range = feed.package.as_ref().map(|package| Range::parse(package.range)).transpose();
        let range = range.map_err(|why| Failure::invalid_spec(format!("spec.chart.spec.version: {why}")))?;
        self.note_promote_request(stages.as_ref(), leader, range.as_ref());
        let hold = cx.hold(followers, &self.status.soaks).filter(|_| can_stay);
        let (current, promoted) = (self.status.current.clone(), self.status.promoted.clone().and_then(|it| it.version));
        let situation = Situation {
            latest: feed.latest.as_ref(),
            current: current.as_ref(),
            stages: stages.as_ref(),
            range: range.as_ref(),
            turn: leader.map(|leader| match &leader.status.rollout {
                Some(rollout) if !rollout.held.contains(&resource.id.to_string()) => Turn::To(&rollout.version),
                _ => Turn::NotYet,
            }),
            hold: hold.as_ref().map(|(_, hold)| &hold.version),
            promoted: promoted.as_ref(),
        };
        let target = match situation.target() {
            Target::Latest => {
                *self.kept = vec![feed.artifact.clone()];
                feed.latest.iter().for_each(|latest| cx.engine.earlier.keep(&feed.source, latest, &feed.artifact));
                return Ok(Choice::Latest);
            }
            Target::Version(version) => Some(version),
            Target::Nothing => None,
        };
        self.course.is_holding = hold.is_some();
        let next = self.next(&situation, target.as_ref());
        let wait = next.as_ref().and_then(|next| stages.as_ref()?.obstacle(next));
        let message = match (&hold, wait, leader) {
            (Some((follower, hold)), ..) => {
                format!("{} must first finish its soak for {follower}", short_revision(&hold.version.revision))
            }
            (_, Some((index, obstacle)), _) => {
                let stage = &resource.common.stages[index];
                cx.wait_for(Why::Promotion, stage);
                describe(stage, found[index].as_deref(), &obstacle)
            }
            (.., Some(leader)) => format!("it waits for its turn in {}", leader.id),
            _ => "no version in its range has passed its stages".to_owned(),
        };
        self.status.next = next.map(|next| NextVersion { revision: next.revision, message: message.clone() });
        let Some(target) = target else {
            let awaited = leader.map(|leader| &leader.id).into_iter().chain(&resource.common.stages);
            awaited.for_each(|id| cx.wait_for(Why::Promotion, id));
            let what = self.status.next.as_ref().map(|next| format!("{}: ", short_revision(&next.revision)));
            let message = format!("nothing is promoted yet; {}{message}", what.unwrap_or_default());
            return Ok(Choice::Blocked(Blocker::new(Reason::AwaitingPromotion, leader.is_some(), message)));
        };
        let is_its_own = |known: &Option<Version>| known.as_ref().is_some_and(|known| known.is(&target));
        self.course.rests_on_stages = stages.is_some() && !is_its_own(&current) && !is_its_own(&promoted);
        Ok(self.open_or_stay(target).await)
    }

    /// What it applied before anything steered it is taken for the newest but the latest, so that it cannot go back.
    fn seed_current(&mut self) {
        let Some(revision) = self.cx.resource.status.last_applied_revision.clone() else { return };
        let fetched_at = self.feed.latest.as_ref().and_then(|latest| {
            let before = if latest.revision == revision { Duration::ZERO } else { TICK / 2 };
            Some(latest.fetched_at? - before)
        });
        self.status.current.get_or_insert(Version { revision, fetched_at });
    }

    /// The version that a person has rolled it back to. For one that `waits_its_turn`, that is no way to go ahead.
    async fn rollback(&mut self, waits_its_turn: bool) -> Result<Option<Version>, Failure> {
        let resource = &self.cx.resource;
        let Some((request, word)) = resource.rollback_to() else { return Ok(None) };
        if let Some(known) = self.status.rolled_back.as_ref().filter(|known| known.request == request) {
            return Ok(known.version.clone());
        }
        let newest = if waits_its_turn { self.status.current.as_ref() } else { self.feed.latest.as_ref() };
        let newest = newest.map(|version| version.revision.clone());
        let is_ahead = match &newest {
            Some(newest) => self.feed.package.is_some() && compare_versions(word, newest).is_gt(),
            None => waits_its_turn,
        };
        if is_ahead {
            let message = format!("{word} is ahead of what it has applied; `moorline promote` skips the wait");
            return Err(Failure::permanent(Reason::RefNotFound, message));
        }
        let version = if self.feed.package.is_some() {
            Version { revision: word.to_owned(), fetched_at: None }
        } else {
            let mut applied = (resource.status.history.iter())
                .filter(|entry| !waits_its_turn || entry.lifecycle == Lifecycle::Active)
                .filter_map(|entry| entry.revision.as_ref());
            let revision = match applied.find(|revision| is_named_by(revision, word)) {
                Some(revision) => revision.clone(),
                None => {
                    let found = self.cx.find_earlier(&self.feed.source, &newest.unwrap_or_default(), word).await;
                    found.map_err(|mut failure| {
                        if waits_its_turn && failure.reason == Reason::RefNotFound {
                            failure.message += "; for one that is ahead of what it has applied, use `moorline promote`";
                        }
                        failure
                    })?
                }
            };
            Version { revision, fetched_at: Some(Timestamp::UNIX_EPOCH) }
        };
        self.status.rolled_back = Some(VersionRequest { request: request.to_owned(), version: Some(version.clone()) });
        Ok(Some(version))
    }

    fn note_promote_request(&mut self, stages: Option<&Stages>, leader: Option<&Resource>, range: Option<&Range>) {
        let Some((request, word)) = self.cx.resource.promote_request() else {
            self.status.promoted = None;
            return;
        };
        if self.status.promoted.as_ref().is_some_and(|known| known.request == request) {
            return;
        }
        let rolling = leader.and_then(|leader| leader.status.rollout.as_ref()).map(|rollout| &rollout.version);
        let mut known = self.feed.latest.iter().chain(rolling).chain(stages.into_iter().flat_map(Stages::versions));
        let version = match range {
            Some(range) => range.admits(word).then(|| Version { revision: word.to_owned(), fetched_at: None }),
            None => known.find(|version| is_named_by(&version.revision, word)).cloned(),
        };
        if version.is_none() {
            let message = format!("{word} is not promoted: it is not the latest, in a stage's record or in the range");
            self.cx.warn(Reason::PromotionImpossible, &message);
        }
        self.status.promoted = Some(VersionRequest { request: request.to_owned(), version });
    }

    /// Fails unless they get the same versions as this resource, and can do so before it.
    fn checked_stages<D: RenderingDriver>(&self) -> Result<Vec<Option<Arc<Resource>>>, Failure> {
        let (cx, feed) = (self.cx, self.feed);
        let (own, named) = (&cx.resource.id, &cx.resource.common.stages);
        if named.is_empty() {
            return Ok(Vec::new());
        }
        cx.overreach.clone().map_or(Ok(()), Err)?;
        let edges = |id: &ObjectId| {
            cx.lookup(id).map(|one| [&one.common.stages[..], &one.common.depends_on].concat()).unwrap_or_default()
        };
        fail_on_cycle(cycle(own, named, &edges))?;
        let address = |source: &Resource| {
            let spec: Value = source.spec().unwrap_or_default();
            (source.id.kind.clone(), spec["url"].clone(), spec["ref"].clone())
        };
        let found = cx.stages();
        for stage in found.iter().flatten() {
            let source = stage.common.source.as_ref().and_then(|id| cx.lookup(id));
            if source.is_some_and(|source| source.id != feed.source.id && address(&source) != address(&feed.source)) {
                let message = format!("spec.promotion: {} must read the same URL and ref as this resource", stage.id);
                return Err(Failure::invalid_spec(message));
            }
            let Some(package) = &feed.package else { continue };
            if !stage.spec().is_ok_and(|spec| D::package(&spec).is_some_and(|theirs| theirs.name == package.name)) {
                let message = format!("spec.promotion: {} must have the chart {} too", stage.id, package.name);
                return Err(Failure::invalid_spec(message));
            }
        }
        Ok(found)
    }

    /// What would come after `target`.
    fn next(&self, situation: &Situation, target: Option<&Version>) -> Option<Version> {
        let running = situation.stages.and_then(Stages::newest_running);
        running.into_iter().chain(situation.latest).find(|version| situation.is_ahead(version, target)).cloned()
    }

    async fn open(&self, version: &Version) -> Result<Arc<Artifact>, Failure> {
        let Feed { source, artifact, latest, .. } = self.feed;
        match latest {
            Some(latest) if !latest.is(version) => return self.cx.earlier_artifact(source, version).await,
            Some(latest) => self.cx.engine.earlier.keep(source, latest, artifact),
            None => {}
        }
        Ok(artifact.clone())
    }

    /// A version that has passed may be gone after a force-push. It then stays where it is, until a later one passes.
    async fn open_or_stay(&mut self, target: Version) -> Choice {
        let current = self.status.current.clone().filter(|current| !current.is(&target));
        let before = std::mem::take(self.kept);
        let mut refusal = String::new();
        for version in [target].into_iter().chain(current.clone()) {
            match self.open(&version).await {
                Ok(artifact) => {
                    // It comes back to the present one if the new one is withdrawn.
                    self.kept.extend(before.into_iter().rev().take(usize::from(current.is_some())));
                    self.kept.insert(0, artifact.clone());
                    return Choice::Version(version, artifact);
                }
                Err(failure) => {
                    self.cx.has_work_in(self.cx.resource.common.retry_interval);
                    self.course.rests_on_stages = false;
                    refusal = format!("{} cannot be fetched: {failure}", short_revision(&version.revision));
                    let message = format!("it cannot be fetched: {failure}");
                    self.status.next = Some(NextVersion { revision: version.revision, message });
                }
            }
        }
        Choice::Blocked(Blocker::new(Reason::ArtifactNotReady, false, refusal))
    }
}

fn describe(id: &ObjectId, stage: Option<&Resource>, obstacle: &Obstacle) -> String {
    let Some(stage) = stage else { return format!("{id} does not exist") };
    match obstacle {
        _ if stage.status.rollback.as_ref().is_some_and(|rollback| rollback.active) => format!("{id} is rolled back"),
        Obstacle::NotApplied => format!("{id} has not applied it"),
        Obstacle::Replaced => format!("{id} has moved on from it"),
        Obstacle::Failed => format!("it has failed in {id}"),
        Obstacle::Unhealthy => format!("it is not healthy in {id}"),
        Obstacle::Paused => format!("its soak in {id} is paused, as the health there is not known"),
        Obstacle::SoaksUntil(time) => format!("it soaks in {id} until {time:.0}"),
    }
}
