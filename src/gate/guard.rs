//! The prune guard: which changes must wait for a person even under `auto`.

use std::collections::HashMap;

use crate::api::ObjectId;
use crate::plan::{Action, Change, Guard};

pub fn is_mass_prune(deleted: usize, of: usize) -> bool {
    deleted > 0 && (deleted >= of || of >= 10 && deleted * 2 > of)
}

/// What the guard must know of an object in the inventory.
pub struct Owned {
    /// It came with a revision that was never applied in full. Newcomers must not dilute a mass prune.
    pub is_newcomer: bool,
    /// An earlier plan guarded its delete.
    pub was_guarded: bool,
    /// Git has dropped it, and it will be left in place.
    pub is_left: bool,
    /// How many objects it stands for: itself, and for a child also all below it.
    pub size: usize,
    /// How many of those its delete would remove.
    pub removed: usize,
}

/// Marks the deletes and replacements that must wait for a person. A teardown is meant to delete all, so for that the
/// `inventory` is left empty.
pub fn mark(changes: &mut [Change], inventory: &HashMap<&ObjectId, Owned>) {
    let deletes = || changes.iter().filter(|change| change.action == Action::Delete);
    let deleted: Vec<&Owned> = deletes().filter_map(|change| inventory.get(&change.object)).collect();
    let at_stake: Vec<&Owned> = inventory.values().filter(|owned| !owned.is_left).collect();
    let established = |objects: &[&Owned]| objects.iter().filter(|owned| !owned.is_newcomer).count();
    let is_mass = is_mass_prune(deleted.len(), at_stake.len())
        || is_mass_prune(established(&deleted), established(&at_stake))
        || is_mass_prune(
            deleted.iter().map(|owned| owned.removed).sum(),
            at_stake.iter().map(|owned| owned.size).sum(),
        )
        || deleted.iter().any(|owned| owned.was_guarded);
    // The deletes wait together, so that a reviewer sees a whole removal and rejecting it loses nothing.
    let loses_data = deletes().any(|change| change.object.contains_data() || change.guard.is_some());
    for change in changes {
        change.guard = match change.action {
            Action::Delete | Action::Replace if change.object.contains_data() => Some(Guard::HoldsData),
            Action::Delete if change.guard.is_some() => change.guard,
            Action::Delete if is_mass => Some(Guard::MassPrune),
            Action::Delete if loses_data => Some(Guard::Related),
            _ => change.guard,
        };
    }
}

/// Whether it does more than label an object as the resource's own.
pub fn has_effect(change: &Change) -> bool {
    change.action != Action::Update || !change.fields.is_empty() || change.object.is_address()
}

/// Without its records, a resource would replace generated passwords, run install hooks again and undo a rollback. So
/// all waits for a person, or for the records to be restored.
pub fn mark_unrecorded(changes: &mut [Change]) {
    if changes.iter().any(has_effect) {
        changes.iter_mut().for_each(|change| change.guard = Some(Guard::RecordsMissing));
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_mass_prune_is_everything_or_more_than_half_of_ten() {
        let cases = [(0, 0), (1, 1), (8, 9), (5, 10), (6, 10)];
        assert_eq!(cases.map(|(deleted, of)| is_mass_prune(deleted, of)), [false, true, false, false, true]);
    }
}
