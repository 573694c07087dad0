//! Keeps the status true while a plan takes minutes: a plan that is approved no longer asks for approval.

use std::collections::{BTreeSet, HashSet};

use tokio_util::sync::CancellationToken;

use super::outcome::Outcome;
use super::reconcile::Reconcile;
use super::{Activity, Context, decisions};
use crate::api::Reason;
use crate::gate::{Tally, Windows};
use crate::plan::{Plan, list};

impl Reconcile {
    /// Until `done`. Returns whether it has told of an approval that came after this reconcile began.
    pub(super) async fn tell_of_approval(&mut self, plan: &Plan, windows: &Windows, done: &CancellationToken) -> bool {
        let (cx, id) = (self.cx.clone(), plan.id.as_str());
        let is_held = self.status.reason().is_gated() || self.status.reason() == Reason::Progressing;
        if self.status.pending_plan() != Some(id) || !is_held {
            return false;
        }
        let (mut activity, mut is_late) = (cx.activity.subscribe(), false);
        while !done.is_cancelled() {
            let Some(now) = cx.engine.registry.get(&cx.resource.id) else { break };
            let has_changed = !now.has_same_inputs(&cx.resource);
            let decisions = decisions::read(&Context::new(cx.engine.clone(), now)).await.unwrap_or_default();
            let rules = Vec::from_iter(&cx.resource.common.gate.approval);
            let tally = Tally::of(&decisions, id, &rules, &self.authors(Some(plan), &plan.changes));
            let closure = cx.closure(windows);
            let is_open = tally.is_overridden || !plan.changes.iter().any(|change| closure.stops(change));
            if tally.is_approved && tally.rejection.is_none() && is_open {
                let doing = match *activity.borrow_and_update() {
                    Activity::Queued => "is queued",
                    Activity::Planning => "is being planned again, to make sure that it is still the same",
                };
                is_late |= self.report(&Outcome::progressing(format!("{id} is approved, and {doing}"))).await.is_ok()
                    && has_changed;
            }
            tokio::select! {
                () = done.cancelled() => {}
                _ = activity.changed() => {}
                () = cx.engine.queue.next_wake(&cx.resource.id) => {}
            }
        }
        is_late
    }

    pub(super) fn tell_of_void_approval(&self, approved: &Plan, new: &Plan) {
        let only_in = |one: &Plan, other: &Plan| {
            let shown: HashSet<_> = other.changes.iter().map(ToString::to_string).collect();
            Vec::from_iter(
                one.changes
                    .iter()
                    .filter(|change| !shown.contains(&change.to_string()))
                    .map(|change| change.object.to_string()),
            )
        };
        let differing = BTreeSet::from_iter([only_in(new, approved), only_in(approved, new)].concat());
        let what = if differing.is_empty() {
            "something that it does not show, such as a secret, a file or what it rests on".to_owned()
        } else {
            list(differing, ", ")
        };
        self.cx.warn(
            Reason::ApprovalVoided,
            &format!("{} was approved, but {} takes its place: they differ in {what}", approved.id, new.id),
        );
    }
}
