//! Finds the objects that a plan deletes and creates again under another name, so that people read only what differs.

use std::collections::HashMap;

use serde_json::Value;

use super::work::Step;
use super::{Inventory, Work, payload};
use crate::api::ObjectId;
use crate::plan::{Action, Difference, Rename, diff};

/// Of old and new objects of one kind and namespace. Each pair is compared.
const MOST_PAIRS: usize = 2500;
/// The length of the hash that kustomize puts after a generated name.
const HASH_LENGTH: usize = 10;

fn stem(id: &ObjectId) -> Option<&str> {
    id.name.rsplit_once('-').filter(|(_, hash)| hash.len() == HASH_LENGTH).map(|(stem, _)| stem)
}

/// What differs, if it is the same object after all.
fn compare((from, old): &(&ObjectId, Value), (to, new): (&ObjectId, &Value)) -> Option<Vec<Difference>> {
    let differences = diff(old, new);
    let is_alike = differences.len() * 2 < payload::as_new(new).len();
    (is_alike || stem(from).is_some() && stem(from) == stem(to)).then_some(differences)
}

pub(super) fn mark(work: &mut Work, inventory: &Inventory) {
    let family = |id: &ObjectId| ObjectId::new(&id.group, &id.kind, &id.namespace, "");
    let (mut deleted, mut created) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (index, step) in work.steps.iter().enumerate() {
        match step {
            Step::Delete(removal) => deleted.entry(family(removal.id())).or_default().push(removal.id()),
            Step::Write(desired, write) if write.action == Action::Create && !deleted.is_empty() => {
                created.entry(family(&desired.id)).or_default().push((index, desired));
            }
            Step::Write(..) => {}
        }
    }
    for (family, created) in created {
        let Some(deleted) = deleted.get(&family).filter(|all| all.len() * created.len() <= MOST_PAIRS) else {
            continue;
        };
        let content = |id: &ObjectId| Some(payload::content(&inventory.manifest(id)?.value()));
        let mut old: Vec<_> = deleted.iter().filter_map(|id| Some((*id, content(id)?))).collect();
        for (index, desired) in created {
            let new = payload::content(&desired.manifest.value());
            let alike = old.iter().enumerate().filter_map(|(at, old)| Some((at, compare(old, (&desired.id, &new))?)));
            if let Some((at, differences)) = alike.min_by_key(|(_, differences)| differences.len()) {
                let fields = differences.into_iter().map(|field| work.masker.field(&desired.id, field)).collect();
                work.changes[index].renames = Some(Rename { from: old.remove(at).0.clone(), fields }.into());
            }
        }
    }
}
