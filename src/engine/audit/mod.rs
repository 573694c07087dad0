//! What a reconcile puts into the audit log. Each entry is stored before the status write that comes with it, and so before
//! the write that it describes.

mod controls;

use std::collections::HashSet;

use tracing::warn;

use super::reconcile::Reconcile;
use super::trail::OpenApply;
use super::{Engine, Failure, Progress};
use crate::api::{AuditPosition, HistoryEntry, ObjectId, Reason, Status};
use crate::audit::{self, Actor, Entry, Event};
use crate::plan::{Action, Change, PlanId, list, summary};

impl From<audit::Error> for Failure {
    fn from(error: audit::Error) -> Self {
        Self::at_once(Reason::StorageFailed, error)
    }
}

fn actor(decision: &HistoryEntry) -> Option<Actor> {
    let (name, verified) = (decision.identity.clone(), decision.verified == Some(true));
    Some(Actor { text: decision.by.clone()?, channel: decision.channel, name, verified })
}

impl Engine {
    /// Gives an outcome to each apply that the last leader has left without one.
    pub(super) async fn open_audit_log(&self) {
        let own = self.resources().into_iter().filter(|resource| resource.shard.as_deref() == self.shard());
        let anchors = own.filter_map(|resource| resource.status.audit.as_ref()?.latest.clone()).collect();
        let open = self.audit.open(anchors).await.inspect_err(|error| warn!("{error}"));
        for apply in open.unwrap_or_default() {
            let resource = apply.resource.as_ref().and_then(|id| self.resource(id));
            let applied = resource.and_then(|resource| resource.status.audit.as_ref()?.applied.clone());
            let mut outcome = if applied == Some(apply.position()) {
                Entry::new(Event::Applied, apply.resource.as_ref(), "")
            } else {
                Entry::new(
                    Event::Unfinished,
                    apply.resource.as_ref(),
                    "the daemon stopped; any of the changes may have been made",
                )
            };
            (outcome.of, outcome.plan) = (Some(apply.position()), apply.plan);
            self.audit.defer(outcome);
        }
    }
}

impl Reconcile {
    fn entry(&self, event: Event, message: &str) -> Entry {
        Entry::new(event, Some(&self.cx.resource.id), message)
    }

    /// For a write that is in no plan. It is stored by the fence.
    pub(super) fn audit_step(&mut self, event: Event, message: &str) {
        let entry = self.entry(event, message);
        self.trail.unstored.push(entry);
    }

    /// For changes that are about to be made. It is stored by the fence.
    pub(super) fn audit_apply(&mut self, plan: &PlanId, changes: &[&Change], is_approved: bool) {
        let covers = |open: &OpenApply| {
            open.position.is_some()
                && (!is_approved || open.plan == *plan)
                && changes.iter().all(|change| {
                    open.remaining.get(&change.object) == Some(&change.digest) || open.hooks.contains(&change.digest)
                })
        };
        if self.trail.open.as_deref().is_some_and(covers) {
            return;
        }
        self.close_apply();
        let rollback = self.status.rollback.clone().filter(|rollback| rollback.active);
        let purpose = match changes.iter().all(|change| change.drift) {
            _ if self.cx.resource.deleted_at.is_some() => "teardown: ",
            true => "drift repair: ",
            false if rollback.is_some() => "rollback: ",
            false => "",
        };
        let objects = list(changes.iter().map(|change| &change.object), ", ");
        let mut entry = self.entry(Event::Apply, &format!("{purpose}{}: {objects}", summary(changes.iter().copied())));
        entry.set_changes(changes);
        let approvers = Vec::from_iter(self.status.approvals(plan.as_str()).filter_map(actor));
        entry.by = approvers.first().cloned();
        entry.also_by = approvers.into_iter().skip(1).collect();
        entry.plan = Some(plan.to_string());
        entry.gate = Some(self.cx.resource.common.gate.to_string());
        entry.cluster = Some(self.cx.cluster.place.to_string()).filter(|place| !place.is_empty());
        match rollback {
            Some(rollback) => entry.revision = Some(rollback.revision).filter(|revision| !revision.is_empty()),
            None => {
                entry.revision.clone_from(&self.revision);
                entry.commits = self.cx.commits_of(changes.iter().copied()).listed;
            }
        }
        self.trail.unstored.push(entry);
        let remaining = changes.iter().map(|change| (change.object.clone(), change.digest)).collect();
        let hooks = changes.iter().filter(|change| change.action == Action::Run).map(|change| change.digest).collect();
        self.trail.open =
            Some(OpenApply { position: None, plan: plan.clone(), remaining, hooks, failure: None }.into());
    }

    fn outcome(&self, open: &OpenApply, event: Event, message: &str) -> Option<Entry> {
        let mut entry = self.entry(event, message);
        (entry.of, entry.plan) = (Some(open.position.clone()?), Some(open.plan.to_string()));
        Some(entry)
    }

    /// Ends the open apply, of which some changes will not be made after all.
    fn close_apply(&mut self) {
        let Some(open) = self.trail.open.take().filter(|open| open.failure.is_none()) else { return };
        let mut left: Vec<_> = open.remaining.keys().collect();
        left.sort();
        let message = format!("not made, or left to a later apply: {}", list(left, ", "));
        self.trail.unstored.extend(self.outcome(&open, Event::Unfinished, &message));
    }

    /// To be called after every apply, also one that `was_idle` and had nothing to do.
    pub(super) fn audit_outcome(
        &mut self,
        made: &HashSet<ObjectId>,
        result: &Result<Progress, Failure>,
        was_idle: bool,
    ) {
        let Some(mut open) = self.trail.open.take() else { return };
        open.remaining.retain(|object, _| !made.contains(object));
        match result {
            Ok(progress) if open.remaining.is_empty() && (open.hooks.is_empty() || *progress == Progress::Done) => {
                // It costs no request of its own: the status has it until the next entry takes it along.
                self.outcome(&open, Event::Applied, "").into_iter().for_each(|entry| self.cx.engine.audit.defer(entry));
                self.status.audit.get_or_insert_default().applied = open.position;
                return;
            }
            Err(failure) if !was_idle && open.failure.as_ref() != Some(&failure.message) => {
                self.trail.unstored.extend(self.outcome(&open, Event::Failed, &failure.message));
                open.failure = Some(failure.message.clone());
            }
            _ => {}
        }
        let is_over = matches!(result, Ok(Progress::Done)) && open.failure.is_none();
        self.trail.open = Some(open);
        if is_over {
            self.close_apply();
        }
    }

    pub(super) fn has_unstored_entries(&self) -> bool {
        !self.trail.unstored.is_empty()
    }

    /// Stores the entries for what `new` changes of `old`, and those that wait. Returns the position of the last.
    pub(super) async fn store_entries(&mut self, old: &Status, new: &Status) -> Result<Option<AuditPosition>, Failure> {
        let mut entries = controls::changes(&self.cx, old, new);
        for decision in new.decisions_since(old) {
            let event = match decision.reason() {
                Reason::PlanApproved => Event::Approve,
                Reason::PlanRejected => Event::Reject,
                Reason::WindowOverridden => Event::Override,
                _ => Event::Withdraw,
            };
            let mut entry = self.entry(event, &decision.message);
            (entry.by, entry.plan, entry.revision) =
                (actor(decision), decision.plan.clone(), decision.revision.clone());
            entries.push(entry);
        }
        entries.retain(|entry| !self.trail.unconfirmed.contains(&(entry.event, entry.message.clone())));
        let derived: Vec<_> = entries.iter().map(|entry| (entry.event, entry.message.clone())).collect();
        entries.extend(std::mem::take(&mut self.trail.unstored));
        if entries.is_empty() {
            return Ok(None);
        }
        let is_apply = entries.last().is_some_and(|entry| entry.event == Event::Apply);
        let position = self.cx.engine.audit.append(entries).await?;
        self.trail.unconfirmed.extend(derived);
        if let Some(open) = self.trail.open.as_mut().filter(|_| is_apply) {
            open.position = Some(position.clone());
        }
        Ok(Some(position))
    }

    /// The status is written.
    pub(super) fn confirm_entries(&mut self) {
        self.trail.unconfirmed = Default::default();
    }

    /// Has the next write of the status say how the resource is steered now.
    pub(super) fn note_controls(&mut self) {
        self.status.audit.get_or_insert_default().controls = controls::of(&self.cx.resource);
        // What an earlier reconcile was about to do, it has not done.
        self.trail.unstored.retain(|entry| entry.of.is_some());
    }
}
