//! An operation's steps: definitions, the hooks before, the objects, their health, and the hooks after.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::ledger::{Attempt, Entries, Operation, Release, Run};
use super::{State, checks};
use crate::api::{HelmReleaseSpec, ObjectId, Reason};
use crate::cluster::Cluster;
use crate::engine::{Context, Failure, Progress};
use crate::gate::Permit;
use crate::kinds::objects;
use crate::kinds::objects::sync::{Cause, Desired, DesiredSet, Fault, Hook, HookState, Inventory, Kept};
use crate::plan::{Action, Change, Guard, Masker, Timing};

/// An operation that is not complete.
pub struct Due {
    /// The same for as long as it is the same operation.
    pub key: String,
    pub operation: Operation,
    /// What it leads to; nothing for an uninstall.
    pub release: Option<Release>,
    /// The hooks that are left, before and after the objects.
    pub pre: Vec<Hook>,
    pub post: Vec<Hook>,
    /// Their events, such as `pre-install`.
    events: [String; 2],
    /// The hooks that have run for the last release.
    ran_last: Vec<Desired>,
    ignores_test_failures: bool,
}

pub struct Work {
    pub objects: objects::Work,
    pub due: Option<Due>,
    /// Those of the hooks before, of the objects, and of the hooks after.
    pub changes: Vec<Change>,
    pub masker: Masker,
}

fn fault(reason: Reason, hook: &Hook, cause: Cause, masker: &Masker) -> Failure {
    Failure::transient(
        reason,
        format!("the hook {}", Fault::new(&hook.desired.id, Some(hook.desired.manifest.place()), cause, masker)),
    )
}

impl Due {
    pub fn new(
        spec: &HelmReleaseSpec,
        ledger: &Entries,
        operation: Operation,
        release: Option<Release>,
        hooks: &[Hook],
    ) -> Self {
        let key = format!("{operation:?} {}", release.as_ref().map_or("", |release| &release.inputs));
        let event = operation.event(spec).unwrap_or_default();
        // A change to an unfinished install meets live objects, as an upgrade does, and still owes the hooks after an install.
        let begun = ledger.begun.as_ref().zip(release.as_ref());
        let begun = begun.filter(|(old, new)| operation == Operation::Install && old.identity == new.identity);
        let first = match begun {
            Some((old, new)) if old.inputs == new.inputs => "",
            Some(_) => Operation::Upgrade.event(spec).unwrap_or_default(),
            None => event,
        };
        let events = [format!("pre-{first}"), format!("post-{event}")];
        let [mut pre, mut post] = events.each_ref().map(|event| Hook::of_event(hooks, event));
        if spec.runs_tests() && matches!(operation, Operation::Install | Operation::Upgrade) {
            // The second is Helm 2's name.
            for test in ["test", "test-success"].into_iter().flat_map(|event| Hook::of_event(hooks, event)) {
                let is_wanted = spec.test.as_ref().is_some_and(|wanted| wanted.runs(&test.desired.id.name));
                post.extend((is_wanted && post.iter().all(|hook| hook.desired.id != test.desired.id)).then_some(test));
            }
        }
        let ran = match begun {
            Some((old, new)) if old.inputs == new.inputs => old.ran.clone(),
            _ => pre.iter().chain(&post).map(|hook| Kept::of(&hook.desired)).collect(),
        };
        let release = release.map(|release| Release { ran, ..release });
        let ran_last = ledger.completed.iter().flat_map(|last| &last.ran).map(Kept::desired).collect();
        pre.retain(|_| !ledger.run_of(&key).is_some_and(|run| run.is_past_pre_hooks));
        let by_default = spec.test.as_ref().is_some_and(|test| test.ignore_failures);
        let ignores_test_failures = operation.action(spec).remediation.ignore_test_failures.unwrap_or(by_default);
        Self { key, operation, release, pre, post, events, ran_last, ignores_test_failures }
    }

    pub fn without_hooks(self) -> Self {
        Self { pre: Vec::new(), post: Vec::new(), ..self }
    }

    /// What the hooks before the objects will make.
    pub fn prepared(&self) -> impl Iterator<Item = Desired> {
        self.pre.iter().map(|hook| hook.desired.clone())
    }

    pub fn has_hooks(&self) -> bool {
        !self.pre.is_empty() || !self.post.is_empty()
    }

    pub fn hooks_before(&self) -> usize {
        self.pre.len()
    }

    pub fn masker(&self, set: &DesiredSet, inventory: &Inventory) -> Result<Masker, Failure> {
        let hooks = DesiredSet::new(self.pre.iter().chain(&self.post).map(|hook| hook.desired.clone()).collect());
        let ran_last = DesiredSet::new(self.ran_last.clone());
        let secrets =
            self.has_hooks().then(|| [set, &hooks, &ran_last].into_iter().flat_map(|set| set.secrets(inventory)));
        Masker::new(secrets.into_iter().flatten()).map_err(|error| Failure::transient(Reason::PlanFailed, error))
    }

    /// Puts the hooks around the objects' changes. An event's hooks are listed until all of them are done, since a failure
    /// starts them all again.
    pub async fn changes(
        &self,
        cluster: &Cluster,
        ledger: &Entries,
        objects: &[Change],
        masker: &Masker,
        guards: bool,
    ) -> Result<Vec<Change>, Failure> {
        let run = ledger.run_of(&self.key);
        let mark = run.and_then(|run| run.attempt.as_ref()).map(|attempt| attempt.mark.as_str());
        let mut changes = Vec::new();
        for (event, hooks) in self.events.iter().zip([&self.pre, &self.post]) {
            for hook in hooks {
                let refused = |cause| fault(Reason::PlanFailed, hook, cause, masker);
                if run.is_none() {
                    hook.validate(cluster).await.map_err(refused)?;
                }
                let change = hook.change(cluster, event, &self.key, mark, masker).await.map_err(refused)?;
                let last = self.ran_last.iter().find(|last| last.id == hook.desired.id);
                let since_last_run = last.map(|last| hook.differences(last, masker));
                changes.push(Change { guard: change.guard.filter(|_| guards), since_last_run, ..change });
            }
        }
        changes.splice(self.pre.len()..self.pre.len(), objects.iter().cloned());
        // Hooks and what they prepare go together. Only a prune can wait apart.
        let is_apart =
            |change: &Change| change.drift || change.action == Action::Delete && self.operation != Operation::Delete;
        if self.has_hooks() && changes.iter().any(|change| change.guard.is_some() && !is_apart(change)) {
            changes
                .iter_mut()
                .filter(|change| !change.drift)
                .for_each(|change| change.guard = change.guard.or(Some(Guard::Related)));
        }
        Ok(changes)
    }
}

impl State {
    pub async fn apply(
        &mut self,
        cx: &Context,
        work: &Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        let Some(due) = &work.due else { return self.objects.apply(cx, &work.objects, permit, made).await };
        let can_wait = |change: &Change| {
            change.drift || change.action == Action::Delete && due.has_hooks() && due.release.is_some()
        };
        let of_objects = || work.objects.changes().iter().enumerate();
        let is_refused = |change: &Change| change.timing == Timing::Now && !permit.allows(change) && !can_wait(change);
        if work.changes.iter().any(is_refused) {
            let unhooked = of_objects().filter(|(index, change)| {
                due.pre.is_empty() || change.drift || work.objects.planned.is_scaffolding(*index)
            });
            let permit = permit.narrowed(unhooked.map(|(_, change)| change));
            return self.objects.apply(cx, &work.objects, &permit, made).await;
        }
        if !due.pre.is_empty() {
            let groundwork = of_objects().filter(|(index, _)| work.objects.planned.is_groundwork(*index));
            let groundwork: Vec<_> = groundwork.map(|(_, change)| change).collect();
            if groundwork.iter().any(|change| permit.allows(change)) {
                let permit = permit.narrowed(groundwork.into_iter());
                if let stopped @ Progress::Outdated(_) = self.objects.apply(cx, &work.objects, &permit, made).await? {
                    return Ok(stopped);
                }
            }
            // A hook may have changed anything, so the rest is planned again.
            let waiting = self.run_hooks(cx, work, due, true, made).await?;
            return Ok(waiting.map_or(
                Progress::Checkpoint("the hooks that come first have run; planning the rest"),
                Progress::Running,
            ));
        }
        let progress = self.objects.apply(cx, &work.objects, permit, made).await;
        let is_half_way = if matches!(progress, Ok(Progress::Done)) { !due.post.is_empty() } else { !made.is_empty() };
        let inputs = |release: &Option<Release>| release.as_ref().map(|release| release.inputs.clone());
        if due.operation == Operation::Install
            && is_half_way
            && inputs(&self.ledger.entries.begun) != inputs(&due.release)
        {
            self.ledger.edit(&cx.records, |ledger| ledger.begun.clone_from(&due.release)).await?;
        }
        let progress = progress?;
        if progress != Progress::Done {
            return Ok(progress);
        }
        if !due.post.is_empty() {
            if self.ledger.entries.run_of(&due.key).is_none_or(|run| run.attempt.is_none()) && due.release.is_some() {
                cx.follow_health();
                if let Some(unhealthy) = self.objects.unhealthy(cx, checks(&cx.resource.spec()?, due.operation)).await?
                {
                    return Ok(Progress::Waiting(Reason::HealthCheckFailed, unhealthy));
                }
            }
            if let Some(waiting) = self.run_hooks(cx, work, due, false, made).await? {
                return Ok(Progress::Running(waiting));
            }
        }
        let is_wanted = |inputs: &str| self.objects.past_inputs().any(|past| past == inputs);
        self.ledger.edit(&cx.records, |ledger| ledger.complete(due.release.clone(), is_wanted)).await?;
        Ok(Progress::Done)
    }

    /// Goes as far as it can without waiting. Returns what it waits for, until all have succeeded.
    async fn run_hooks(
        &mut self,
        cx: &Context,
        work: &Work,
        due: &Due,
        is_pre: bool,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Option<String>, Failure> {
        let (cluster, hooks) = (&cx.cluster, if is_pre { &due.pre } else { &due.post });
        let (owner, timeout) = (&cx.resource.id, cx.resource.common.timeout);
        let begun = self
            .ledger
            .entries
            .run_of(&due.key)
            .filter(|run| run.is_past_pre_hooks != is_pre)
            .and_then(|run| run.attempt.clone());
        let mut attempt = begun.clone().unwrap_or_else(|| Attempt {
            mark: hex::encode(rand::random::<[u8; 8]>()),
            succeeded: 0,
            has_made_next: false,
        });
        if begun.is_none() {
            self.note(cx, due, !is_pre, Some(&attempt)).await?;
        }
        while let Some(hook) = hooks.get(attempt.succeeded) {
            let (id, refused) = (&hook.desired.id, |cause| fault(Reason::ApplyFailed, hook, cause, &work.masker));
            let occasion = hook.occasion(&due.events[usize::from(!is_pre)]);
            let name = format!("the {occasion} hook {id}");
            let state = match hook.advance(cluster, owner, &attempt.mark, attempt.has_made_next, timeout).await {
                // Its Namespace is going, and must not wait for ever for a hook that cannot be made in it.
                Err(Cause::Api(error))
                    if due.release.is_none() && (error.is_missing_object() || error.says("being terminated")) =>
                {
                    HookState::Succeeded
                }
                Ok(HookState::Failed(why)) if occasion == "test" && due.ignores_test_failures => {
                    cx.warn(Reason::TestFailed, &format!("{name} failed: {}", work.masker.scrub(&why)));
                    HookState::Succeeded
                }
                state => state.map_err(refused)?,
            };
            let (until, waiting) = match state {
                HookState::Succeeded => {
                    (attempt.succeeded, attempt.has_made_next) = (attempt.succeeded + 1, false);
                    self.note(cx, due, !is_pre, Some(&attempt)).await?;
                    made.insert(id.clone());
                    continue;
                }
                HookState::Failed(why) => {
                    let failure =
                        Failure::transient(Reason::HookFailed, format!("{name} failed: {}", work.masker.scrub(&why)));
                    // On record before anything is deleted, or a restart would run it again uncounted.
                    self.count_failure(due.key.clone(), Some(failure.message.clone()));
                    self.note(cx, due, !is_pre, None).await?;
                    for (index, hook) in hooks.iter().enumerate().take(attempt.succeeded + 1).rev() {
                        let _ = hook.tidy(cluster, &attempt.mark, index < attempt.succeeded).await;
                    }
                    return Err(failure);
                }
                HookState::Clearing(until) => (until, format!("waiting for an earlier run of {name} to end")),
                HookState::Running(until) => {
                    if !std::mem::replace(&mut attempt.has_made_next, true) {
                        self.note(cx, due, !is_pre, Some(&attempt)).await?;
                    }
                    (Some(until), format!("waiting for {name}"))
                }
            };
            cx.follow_targets(&*hook.route(cluster).await.map_err(refused)?, &id.namespace, Some(&id.name));
            until.inspect(|until| {
                cx.has_work_in(Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default())
            });
            return Ok(Some(waiting));
        }
        for hook in hooks.iter().rev() {
            hook.tidy(cluster, &attempt.mark, true)
                .await
                .map_err(|cause| fault(Reason::ApplyFailed, hook, cause, &work.masker))?;
        }
        if is_pre {
            self.note(cx, due, true, None).await?;
        }
        Ok(None)
    }

    async fn note(
        &mut self,
        cx: &Context,
        due: &Due,
        is_past_pre_hooks: bool,
        attempt: Option<&Attempt>,
    ) -> Result<(), Failure> {
        let run = Run { key: due.key.clone(), is_past_pre_hooks, attempt: attempt.cloned() };
        Ok(self.ledger.edit(&cx.records, |ledger| ledger.run = Some(run)).await?)
    }
}
