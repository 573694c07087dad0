//! The prune guard: which changes must wait for a person even under `auto`.

use serde_json::Value;

use super::Inventory;
use crate::{
    api::crd::approve_plan,
    cluster::text,
    plan::{Action, Change, Guard, ObjectId},
};

pub(super) fn holds_data(id: &ObjectId) -> bool {
    id.is_namespace() || id.is_crd() || id.is("", "PersistentVolume") || id.is("", "PersistentVolumeClaim")
}

fn is_mass_prune(deleted: usize, of: usize) -> bool {
    deleted > 0 && (deleted >= of || of >= 10 && deleted * 2 > of)
}

/// Whether going from `before` to `after` lets a moorline resource write with less oversight.
pub fn loosens_gate(before: &Value, after: &Value) -> bool {
    let strictness = |resource: &Value| match approve_plan(text(resource, "/kind"), &resource["spec"]) {
        "auto" => 0,
        "safe" => 1,
        "disable" => 3,
        _ => 2,
    };
    strictness(after) < strictness(before)
        || before["spec"]["pruneGuard"] == true && after["spec"]["pruneGuard"] == false
        || opens_windows(before, after)
}

/// Windows are compared as they are written, so an edit to one counts even if it narrows it.
fn opens_windows(before: &Value, after: &Value) -> bool {
    fn windows<'a>(resource: &'a Value, kind: &str) -> Vec<&'a Value> {
        let all = resource["spec"]["windows"].as_array().into_iter().flatten();
        all.filter(|window| window["kind"] == kind).collect()
    }
    let within = |some: &[&Value], all: &[&Value]| some.iter().all(|window| all.contains(window));
    let (allowed, allows) = (windows(before, "allow"), windows(after, "allow"));
    !within(&windows(before, "deny"), &windows(after, "deny"))
        || !allowed.is_empty() && (allows.is_empty() || !within(&allows, &allowed))
}

/// Marks the deletes and replacements that must wait. `staying` are retired objects that will not be deleted, and
/// `objection` says what speaks against deleting a child.
pub fn mark(
    changes: &mut [Change],
    inventory: &Inventory,
    staying: &[ObjectId],
    objection: impl Fn(&ObjectId) -> Option<(Guard, String)>,
) {
    for child in changes.iter_mut().filter(|change| change.action.destroys() && change.object.is_resource()) {
        if let Some((guard, note)) = objection(&child.object) {
            (child.guard, child.note) = (Some(guard), Some(note));
        }
    }
    let established = |id: &ObjectId| inventory.entries.get(id).is_some_and(|entry| !entry.newcomer);
    let deleted: Vec<_> = changes.iter().filter(|c| c.action == Action::Delete).map(|c| c.object.clone()).collect();
    let count = |ids: &[ObjectId]| ids.iter().filter(|id| established(id)).count();
    let all_established = inventory.entries.values().filter(|entry| !entry.newcomer).count();
    let mass = is_mass_prune(deleted.len(), inventory.entries.len().saturating_sub(staying.len()))
        || is_mass_prune(count(&deleted), all_established.saturating_sub(count(staying)))
        || deleted.iter().any(|id| inventory.entries.get(id).is_some_and(|entry| entry.held));
    // The deletes are held together, so that a reviewer sees a whole removal and rejecting it loses nothing.
    let any_data =
        deleted.iter().any(holds_data) || changes.iter().any(|c| c.action == Action::Delete && c.guard.is_some());
    for change in changes {
        change.guard = match change.action {
            Action::Delete | Action::Replace if holds_data(&change.object) => Some(Guard::HoldsData),
            Action::Delete if change.guard.is_some() => change.guard,
            Action::Delete if mass => Some(Guard::MassPrune),
            Action::Delete if any_data => Some(Guard::Related),
            _ => change.guard,
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mass_prune_is_everything_or_more_than_half_of_ten() {
        let cases = [(0, 0), (1, 1), (8, 9), (5, 10), (6, 10)];
        assert_eq!(cases.map(|(deleted, of)| is_mass_prune(deleted, of)), [false, true, false, false, true]);
    }

    #[test]
    fn only_a_step_towards_less_oversight_loosens() {
        let loosens = |before, after| {
            loosens_gate(&json!({"spec": {"approvePlan": before}}), &json!({"spec": {"approvePlan": after}}))
        };
        for (before, after) in [("plan-0123456789ab", "auto"), ("", "safe"), ("safe", "auto"), ("disable", "manual")] {
            assert!(loosens(before, after) && !loosens(after, before), "{before} {after}");
        }
        assert!(!loosens("manual", "plan-0123456789ab"));
        let module = |spec| json!({"kind": "Terraform", "spec": spec});
        assert!(loosens_gate(&module(json!({})), &module(json!({"force": true}))));
        assert!(loosens_gate(&module(json!({"planOnly": true, "force": true})), &module(json!({}))));
        assert!(!loosens_gate(&module(json!({})), &module(json!({"planOnly": true, "force": true}))));
        assert!(loosens_gate(&json!({"spec": {"pruneGuard": true}}), &json!({"spec": {"pruneGuard": false}})));
    }

    #[test]
    fn only_a_change_that_may_open_a_window_loosens() {
        let with = |names: &str| {
            let kind = |name: char| if name.is_uppercase() { "deny" } else { "allow" };
            json!({"spec": {"windows": names.chars().map(|n| json!({"kind": kind(n), "schedule": n})).collect::<Value>()}})
        };
        for (tight, loose) in [("D", ""), ("DE", "D"), ("a", ""), ("a", "ab"), ("aD", "a")] {
            assert!(loosens_gate(&with(tight), &with(loose)), "{tight} {loose}");
            assert!(!loosens_gate(&with(loose), &with(tight)), "{loose} {tight}");
        }
        assert!(loosens_gate(&with("a"), &with("b")));
    }
}
