//! Tells the engine what a plan waits for, and how much that holds up.

use parking_lot::RwLockReadGuard;
use serde_json::Value;

use super::Rules;
use super::sync::{Applied, Goal, Neighbours, Work};
use crate::api::workload::Pin;
use crate::api::{ApprovalMode, ObjectId, Reason, Why};
use crate::engine::{Context, Planned, Progress};
use crate::ownership::{Doubt, Snapshot};
use crate::plan::list;

impl Neighbours for Context {
    fn ownership(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.ownership()
    }

    fn follow(&self, other: &ObjectId) {
        self.follow_claims(other);
    }

    fn pin(&self, object: &ObjectId) -> Option<Pin> {
        self.pin(object)
    }

    fn teardown_approval(&self, uid: &str) -> Option<String> {
        Some(self.teardown_approval(uid))
    }

    fn note_written(&self, resource: &Value) {
        self.note_written(resource);
    }
}

/// Notes all that the plan waits for. Returns why none of it is to be shown or applied yet, if so.
pub fn put_off<W>(cx: &Context, work: &Work, goal: Goal, rules: &Rules) -> Option<Planned<W>> {
    let waits = &work.waits;
    for doubt in &waits.doubts {
        cx.follow_claims(doubt.resource());
        cx.deletes_wait_for(Why::Prune, doubt.resource(), doubt.to_string());
    }
    for (occupant, container) in &waits.occupants {
        cx.follow_claims(occupant);
        cx.deletes_wait_for(Why::Contents, occupant, format!("{occupant} to remove what it has in {container}"));
    }
    for heir in &waits.heirs {
        cx.follow_claims(heir);
        cx.wait_for(Why::HandOver, heir);
    }
    work.undecided.iter().for_each(|owner| cx.wait_for(Why::Takeover, owner));

    // A release is all or nothing.
    if !work.undecided.is_empty() && (rules.is_release || cx.is_within_grace()) {
        return Some(Planned::NotYet(awaited_owners(work)));
    }
    // A short wait spares a person two plans for one commit, and everyone a status that flickers.
    let is_brief = |doubt: &Doubt| match doubt {
        Doubt::NotRendered(_) => true,
        Doubt::NewChild { .. } => rules.mode != ApprovalMode::Auto,
        Doubt::CannotRender(_) | Doubt::Forbidden(_) | Doubt::Later(_) => false,
    };
    let why = || format!("waiting for {}", list(&waits.doubts, "; "));
    if waits.doubts.iter().any(is_brief) && cx.is_within_grace() {
        Some(Planned::NotYet(why()))
    } else if goal == Goal::Teardown && !waits.doubts.is_empty() {
        Some(Planned::Blocked(why()))
    } else {
        None
    }
}

fn awaited_owners(work: &Work) -> String {
    format!("waiting for {} to render, as it may still want the same objects", list(&work.undecided, ", "))
}

/// How far the engine may take the resource after this apply.
pub fn progress(cx: &Context, work: &Work, applied: Applied) -> Progress {
    let is_teardown = cx.resource.deleted_at.is_some();
    let until_gone = |why: Why, mut objects: Vec<ObjectId>| {
        objects.sort();
        objects.iter().for_each(|id| cx.wait_for(why, id));
        Progress::Waiting(Reason::PruneFailed, format!("waiting for {} to be deleted", list(objects, ", ")))
    };
    match applied {
        // A child's teardown may wait for a resource that in turn depends on this one.
        Applied::Deleting(children)
            if !is_teardown && cx.cluster.is_home() && children.iter().all(ObjectId::is_resource) =>
        {
            for child in &children {
                cx.follow_claims(child);
                cx.deletes_wait_for(Why::Deletion, child, format!("{child} to be deleted"));
            }
            Progress::Done
        }
        Applied::Deleting(objects) => until_gone(Why::Deletion, objects),
        Applied::Lingering(objects) => until_gone(Why::Recreate, objects),
        Applied::Partly(why) => Progress::Checkpoint(why),
        Applied::Outdated(object) => Progress::Outdated(object.to_string()),
        Applied::Done if !work.undecided.is_empty() => {
            Progress::Waiting(Reason::OwnershipConflict, awaited_owners(work))
        }
        Applied::Done if is_teardown && work.waits.hold_up_deletes() => {
            let occupants = list(work.waits.occupants.keys(), ", ");
            Progress::Waiting(
                Reason::PruneFailed,
                format!("waiting for {occupants} to empty what this teardown deletes"),
            )
        }
        // No time limit, as the heir's plan may wait for a person.
        Applied::Done if is_teardown && !work.waits.heirs.is_empty() => {
            Progress::Running(format!("waiting for {} to take its objects over", list(&work.waits.heirs, ", ")))
        }
        Applied::Done => Progress::Done,
    }
}
