//! An approval rule guards a state, whichever resource writes it.

use std::sync::Arc;

use crate::api::crd::TERRAFORM;
use crate::engine::Context;
use crate::plan::{Change, Guard};

/// Puts the changes under the rule of another resource that has this one's state, or had it and is not yet rid of its rule.
pub fn hold(cx: &Context, changes: &mut [Change]) {
    let own = &cx.resource;
    if changes.is_empty() || own.common.state.is_none() {
        return;
    }
    let others = cx.resources_of(&TERRAFORM).into_iter();
    let guardians = others.filter(|other| {
        other.id != own.id
            && other.id.namespace == own.id.namespace
            && other.common.gate.state == own.common.state
            && own.common.gate.is_looser_than(&other.common.gate)
    });
    let Some(guardian) = guardians.min_by_key(|other| other.id.clone()) else { return };
    cx.follow_claims(&guardian.id);
    let rule = guardian.common.gate.approval.as_ref().map(|rule| Arc::new(rule.without_reviews()));
    for change in changes.iter_mut() {
        (change.guard, change.rule) = (Some(Guard::LoosensGate), rule.clone());
    }
    let why = format!("its state is under the rule of {}", guardian.id);
    changes[0].note = Some(changes[0].note.take().map_or(why.clone(), |note| format!("{note}; {why}")));
}
