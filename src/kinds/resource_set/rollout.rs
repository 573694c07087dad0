//! Finds out how far each input has got with a change, and holds back those whose turn has not come.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::expansion::{Expansion, Member};
use crate::api::crd::{KindInfo, kind_info};
use crate::api::{Lifecycle, ObjectId, Reason, ResourceSetSpec, Rollout, RolloutStatus, Version, Why};
use crate::engine::{Context, Resource, Shortfall};
use crate::gate::waves::{self, Progress, Step};
use crate::kinds::objects::sync::Inventory;
use crate::kinds::objects::{Checks, Objects};
use crate::plan::{plural, short_revision, truncate};
use crate::render::set::input_of;

/// What it remembers of the objects that are no resources, and so keep no record of their own.
#[derive(Default)]
pub struct Watch {
    pub is_active: bool,
    /// By input: whether they are healthy, and since when. After a restart their soak begins anew.
    since: HashMap<String, (bool, Instant)>,
}

#[derive(Default)]
pub struct Turn {
    /// The inputs that keep their objects as they were applied.
    pub staying: BTreeSet<String>,
    pub status: Option<Box<RolloutStatus>>,
    pub shortfall: Option<Shortfall>,
}

/// How an input stands.
#[derive(Clone)]
pub struct Standing {
    pub progress: Progress,
    /// With what it says of itself.
    pub cause: Option<(ObjectId, String)>,
}

impl Standing {
    fn of(progress: Progress, id: &ObjectId, words: impl Into<String>) -> Self {
        Self { progress, cause: Some((id.clone(), words.into())) }
    }
}

const SOAKED: Standing = Standing { progress: Progress::Soaked, cause: None };
const BEHIND: Standing = Standing { progress: Progress::Behind, cause: None };

/// The inputs that have an object which they no longer make.
fn dropping<'a>(expansion: &Expansion, inventory: &'a Inventory) -> HashSet<&'a str> {
    let dropped = inventory.kept().filter(|(id, _)| !expansion.ids.contains(id));
    dropped.filter_map(|(_, manifest)| input_of(manifest.file())).collect()
}

/// The inputs that are gone, while a new one has failed: it may be one of them under another name.
fn maybe_renamed(expansion: &Expansion, refused: &BTreeMap<String, String>, inventory: &Inventory) -> Vec<String> {
    let mut broken = expansion.members.iter().filter(|one| one.has_failed(refused) && one.request.is_none()).peekable();
    if broken.peek().is_none() {
        return Vec::new();
    }
    let mut applied: HashSet<_> = inventory.files().filter_map(input_of).collect();
    if broken.all(|member| applied.contains(&*member.key)) {
        return Vec::new();
    }
    expansion.members.iter().for_each(|member| _ = applied.remove(&*member.key));
    applied.into_iter().map(str::to_owned).collect()
}

impl Watch {
    pub async fn turn(
        &mut self,
        cx: &Context,
        spec: &ResourceSetSpec,
        expansion: &Expansion,
        refused: &BTreeMap<String, String>,
        objects: &mut Objects,
    ) -> Turn {
        let has_failed = |member: &Member| member.has_failed(refused);
        let failed = expansion.members.iter().filter(|member| has_failed(member)).map(|member| member.key.clone());
        let mut turn = Turn { staying: failed.collect(), ..Turn::default() };
        turn.staying.extend(maybe_renamed(expansion, refused, &objects.inventory));
        let latest = cx.position().version.filter(|_| cx.resource.leads_children());
        let content = cx.key().digest([&expansion.digest[..]])[..16].to_owned();
        let status = |version: &Version, held| {
            Box::new(RolloutStatus { version: version.clone(), content: content.clone(), held })
        };
        let Some(rollout) = spec.rollout.as_ref().filter(|_| !cx.is_observing()) else {
            (self.is_active, turn.status) = (false, latest.map(|version| status(&version, BTreeSet::new())));
            return turn;
        };
        self.is_active = true;
        let own = self.of_own_objects(cx, rollout, expansion, objects).await;
        let dropping = dropping(expansion, &objects.inventory);
        let members = Vec::from_iter(expansion.members.iter());
        let survey = |version: Option<&Version>, held: Option<&BTreeSet<String>>| {
            let standing = |(member, own): (&&Member, &Standing)| {
                let is_applied = member.objects.iter().all(|desired| objects.inventory.records(desired));
                if has_failed(member) {
                    Standing { progress: Progress::Failed, cause: None }
                } else if !is_applied || dropping.contains(&*member.key) {
                    BEHIND
                } else {
                    worst(
                        children(member).map(|id| of_child(cx, id, version, held, rollout.soak.0)).chain([own.clone()]),
                    )
                }
            };
            let standings = Vec::from_iter(members.iter().zip(&own).map(standing));
            let waves = members
                .iter()
                .zip(&standings)
                .map(|(member, it)| waves::Member { wave: member.wave, progress: it.progress });
            (waves::step(&Vec::from_iter(waves), rollout), standings)
        };

        // A revision goes all the way before the next sets out, or frequent commits would starve the last wave.
        let before = cx.resource.status.rollout.as_deref().filter(|before| {
            before.content == content && latest.as_ref().is_some_and(|latest| !before.version.is_after(latest))
        });
        let going_on = before.map(|before| (&before.version, survey(Some(&before.version), Some(&before.held))));
        let going_on = going_on.filter(|(version, (step, standings))| {
            let is_moving =
                |index: usize| !matches!(standings[index].progress, Progress::Failed | Progress::Unreachable);
            latest.as_ref() == Some(version) || step.awaited.is_some_and(is_moving)
        });
        let (version, (step, standings)) = match going_on {
            Some((version, found)) => (Some(version), found),
            None => (latest.as_ref(), survey(latest.as_ref(), None)),
        };

        let mut held = BTreeSet::new();
        let released = HashSet::<usize>::from_iter(step.released.iter().copied());
        for (index, member) in members.iter().enumerate() {
            if has_failed(member) || standings[index].progress == Progress::Behind && !released.contains(&index) {
                turn.staying.insert(member.key.clone());
                held.extend(children(member).map(ObjectId::to_string));
            }
        }
        turn.status = version.map(|version| status(version, held));
        turn.shortfall = shortfall(cx, &members, &standings, &step, version);
        turn
    }

    /// One for each input.
    async fn of_own_objects(
        &mut self,
        cx: &Context,
        rollout: &Rollout,
        expansion: &Expansion,
        objects: &mut Objects,
    ) -> Vec<Standing> {
        cx.follow_health();
        let verdict = objects.unhealthy(cx, Checks { wait: true, skips_resources: true, ..Checks::default() }).await;
        // Before the first build nothing was looked at.
        let is_known = objects.build().is_some_and(|build| build.failure.is_none());
        if !is_known {
            cx.run_again();
        }
        let (unwell, timeout) = (HashSet::<&ObjectId>::from_iter(&objects.unwell), cx.resource.common.timeout);
        let mut known = std::mem::take(&mut self.since);
        let standing = |member: &Member| {
            let own = Vec::from_iter(member.objects.iter().filter(|desired| !desired.id.is_resource()));
            let Some(first) = own.first() else { return SOAKED };
            if !is_known || !own.iter().all(|desired| objects.inventory.records(desired)) {
                return Standing::of(Progress::Changing, &first.id, "it is being applied");
            }
            let sick = own.iter().find(|desired| unwell.contains(&desired.id));
            let since = known.remove(&member.key).filter(|(was_healthy, _)| *was_healthy == sick.is_none());
            let (_, since) =
                *self.since.entry(member.key.clone()).or_insert(since.unwrap_or((sick.is_none(), Instant::now())));
            let left = if sick.is_some() { timeout } else { rollout.soak.0 }.checked_sub(since.elapsed());
            left.inspect(|left| cx.has_work_in(*left));
            match sick {
                Some(sick) if left.is_none() || verdict.is_err() => {
                    Standing::of(Progress::Failed, &sick.id, "it is not healthy")
                }
                Some(sick) => Standing::of(Progress::Changing, &sick.id, "it is not healthy yet"),
                None if left.is_some() => Standing::of(Progress::Soaking, &first.id, "it soaks"),
                None => SOAKED,
            }
        };
        expansion.members.iter().map(standing).collect()
    }
}

pub fn children(member: &Member) -> impl Iterator<Item = &ObjectId> {
    member.objects.iter().map(|desired| &desired.id).filter(|id| id.is_resource())
}

pub fn worst(all: impl Iterator<Item = Standing>) -> Standing {
    all.max_by_key(|standing| standing.progress).unwrap_or(SOAKED)
}

/// Without `held`, the version has just set out and no one has been given it.
pub fn of_child(
    cx: &Context,
    id: &ObjectId,
    version: Option<&Version>,
    held: Option<&BTreeSet<String>>,
    soak: Duration,
) -> Standing {
    let Some(child) = cx.lookup(id) else { return Standing::of(Progress::Changing, id, "it is being created") };
    let (status, now) = (&child.status, Timestamp::now());
    let version = version.filter(|_| child.is_led_by(&cx.resource));
    let is_promoted = |current: &Version| {
        status.promotion.iter().filter_map(|it| it.promoted.as_ref()?.version.as_ref()).any(|one| one.is(current))
    };
    let has_version = version.is_none_or(|version| {
        status
            .current_version()
            .is_some_and(|current| current.is(version) || current.is_after(version) && is_promoted(current))
    });
    if !has_version && held.is_none_or(|held| held.contains(&id.to_string())) {
        return BEHIND;
    }
    let says =
        |progress| Standing::of(progress, id, format!("{}: {}", status.reason_text(), truncate(status.message(), 300)));
    let is_late = || {
        let since = status.ready().map_or(now, |ready| ready.last_transition_time);
        let left = child.common.timeout.checked_sub(now.duration_since(since).unsigned_abs());
        left.inspect(|left| cx.has_work_in(*left)).is_none()
    };
    let has_tried = version.is_none_or(|version| status.last_attempted_revision.as_ref() == Some(&version.revision));
    match status.reason() {
        _ if child.is_suspended(now) => Standing::of(Progress::Unreachable, id, "it is suspended"),
        _ if !child.is_observed() => Standing::of(Progress::Changing, id, "it has yet to look at its new spec"),
        Reason::ClusterUnreachable => says(Progress::Unreachable),
        Reason::RolledBack => says(Progress::Failed),
        Reason::Progressing => says(Progress::Changing),
        Reason::PlanRejected if has_tried => says(Progress::Failed),
        reason if reason.is_gated() || reason == Reason::AwaitingPromotion => says(Progress::Changing),
        _ if status.lifecycle == Lifecycle::Error && has_tried => says(Progress::Failed),
        _ if !child.is_usable() => says(if is_late() { Progress::Failed } else { Progress::Changing }),
        _ if !has_version || is_behind_its_source(cx, &child) => {
            Standing::of(Progress::Changing, id, "it has yet to apply the revision")
        }
        _ if child.common.source.is_none() || soak.is_zero() => SOAKED,
        _ => match status.soaks().last() {
            Some(last) if last.has_lasted(soak) => SOAKED,
            last => {
                let until = last.and_then(|last| last.healthy_since?.checked_add(soak).ok());
                Standing::of(
                    Progress::Soaking,
                    id,
                    until.map_or("it soaks".into(), |time| format!("it soaks until {time:.0}")),
                )
            }
        },
    }
}

fn is_behind_its_source(cx: &Context, child: &Resource) -> bool {
    let source = child.common.source.as_ref().filter(|id| kind_info(&id.kind).is_some_and(KindInfo::is_atomic));
    let is_ahead = |source: Arc<Resource>| source.status.revision() != child.status.revision();
    child.status.next_version().is_none() && source.and_then(|id| cx.lookup(id)).is_some_and(is_ahead)
}

fn shortfall(
    cx: &Context,
    members: &[&Member],
    standings: &[Standing],
    step: &Step,
    version: Option<&Version>,
) -> Option<Shortfall> {
    let unreachable = standings.iter().position(|standing| standing.progress == Progress::Unreachable);
    let index = step.awaited.or(unreachable)?;
    let (member, Standing { progress, cause }) = (members[index], &standings[index]);
    cause.iter().for_each(|(id, _)| cx.wait_for(Why::Health, id));
    let cause = cause.as_ref().map(|(id, words)| format!(", where {id} says: {words}")).unwrap_or_default();
    let done = standings.iter().filter(|standing| standing.progress <= Progress::Soaking).count();
    let what = version.map_or("the change", |version| short_revision(&version.revision));
    let (reason, verb) =
        if *progress == Progress::Failed { (Reason::RolloutStopped, "stopped") } else { (Reason::RollingOut, "waits") };
    let (inputs, wave) = (plural(members.len(), "input"), member.wave + 1);
    Some(Shortfall::Waits(
        reason,
        format!("{done} of {inputs} have {what}; wave {wave} {verb} at {}{cause}", member.key),
    ))
}
