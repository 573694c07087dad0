//! A plan's changes, arranged for the person who reads them. Whatever is folded is counted.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::highlights::is_schema;
use super::{Action, Change, FieldChange, Highlight, by_parts, highlights, plural};
use crate::api::ObjectId;

/// From this many objects on, the same change is said once.
const FEWEST_SHARING: usize = 3;

#[derive(Default)]
pub struct Review {
    pub highlights: Vec<Highlight>,
    pub shared: Vec<Shared>,
    pub entries: Vec<Entry>,
    /// The objects that have no entry, as the highlights and `shared` say all about them.
    without_entry: usize,
    schema_fields: usize,
    repeated_hooks: usize,
}

/// The fields that change alike on all these objects.
pub struct Shared {
    pub objects: Vec<ObjectId>,
    pub fields: Vec<FieldChange>,
}

pub struct Entry {
    /// Its place among the changes.
    pub index: usize,
    /// With its fields by their parts, less those that are folded.
    pub change: Change,
}

fn parts<'a>(object: &ObjectId, fields: impl Iterator<Item = &'a FieldChange>) -> Vec<FieldChange> {
    // A module's are taken apart already.
    if object.is_address() { fields.cloned().collect() } else { fields.cloned().flat_map(by_parts).collect() }
}

fn has_remarks(change: &Change) -> bool {
    change.drift || change.guard.is_some() || change.note.is_some() || !change.warnings.is_empty()
}

impl Entry {
    pub fn whole(index: usize, change: &Change) -> Self {
        let mut change = change.with_fields(parts(&change.object, change.shown_fields()));
        if change.action == Action::Update && change.fields.is_empty() && change.note.is_none() {
            change.note = Some("only the marks that moorline keeps for itself".into());
        }
        Self { index, change }
    }
}

impl Review {
    pub fn full(changes: &[&Change]) -> Self {
        let entries = changes.iter().enumerate().map(|(index, change)| Entry::whole(index, change)).collect();
        Self { highlights: highlights(changes.iter().copied()), entries, ..Self::default() }
    }

    pub fn folded(changes: &[&Change]) -> Self {
        let mut review = Self { highlights: highlights(changes.iter().copied()), ..Self::default() };
        let deleted: HashSet<_> =
            changes.iter().filter(|one| one.action == Action::Delete).map(|one| &one.object).collect();
        let (mut renamed, mut emptied) = (HashSet::new(), HashSet::new());
        for (index, change) in changes.iter().enumerate() {
            let entry = if let Some(rename) = change.renames.as_ref().filter(|rename| deleted.contains(&rename.from)) {
                renamed.insert(&rename.from);
                let fields = parts(&change.object, rename.fields.iter());
                Entry { index, change: Change { renames: Some(rename.clone()), ..change.with_fields(fields) } }
            } else if let Some(fields) = &change.since_last_run {
                review.repeated_hooks += 1;
                Entry { index, change: change.with_fields(parts(&change.object, fields.iter())) }
            } else if change.object.is_crd() && change.fields.iter().any(is_schema) {
                let (schema, rest): (Vec<_>, Vec<_>) = change.shown_fields().partition(|field| is_schema(field));
                review.schema_fields += schema.len();
                emptied.insert(index);
                Entry { index, change: change.with_fields(parts(&change.object, rest.into_iter())) }
            } else {
                Entry::whole(index, change)
            };
            review.entries.push(entry);
        }
        review.entries.retain(|Entry { change, .. }| !renamed.contains(&change.object) || has_remarks(change));
        emptied.extend(review.share());
        let before = review.entries.len();
        review.entries.retain(|Entry { index, change }| {
            !emptied.contains(index) || !change.fields.is_empty() || has_remarks(change)
        });
        review.without_entry = before - review.entries.len();
        review
    }

    /// Moves what many updates have in common to `shared`. Returns the places of the changes that have lost a field.
    fn share(&mut self) -> HashSet<usize> {
        let mut holders = HashMap::<&FieldChange, Vec<usize>>::new();
        for (at, Entry { change, .. }) in self.entries.iter().enumerate() {
            if change.action == Action::Update && !change.object.is_address() {
                change.fields.iter().for_each(|field| holders.entry(field).or_default().push(at));
            }
        }
        let mut groups = BTreeMap::<Vec<usize>, Vec<FieldChange>>::new();
        for (field, holders) in holders.into_iter().filter(|(_, holders)| holders.len() >= FEWEST_SHARING) {
            groups.entry(holders).or_default().push(field.clone());
        }
        let mut touched = HashSet::new();
        for (holders, mut fields) in groups {
            fields.sort_by_cached_key(|field| (field.path.clone(), field.after.is_some()));
            let (moved, mut objects) = (HashSet::<_>::from_iter(&fields), Vec::new());
            for at in holders {
                let Entry { index, change } = &mut self.entries[at];
                change.fields = change.fields.iter().filter(|field| !moved.contains(field)).cloned().collect();
                objects.push(change.object.clone());
                touched.insert(*index);
            }
            self.shared.push(Shared { objects, fields });
        }
        self.shared.sort_by_key(|shared| std::cmp::Reverse(shared.objects.len()));
        touched
    }

    /// What is folded, in words.
    pub fn folds(&self) -> Vec<String> {
        let mut folds = Vec::new();
        if self.without_entry > 0 {
            folds.push(format!("{} with no other change than those above", plural(self.without_entry, "object")));
        }
        if self.schema_fields > 0 {
            folds.push(format!("{} to the schemas of CRDs", plural(self.schema_fields, "change")));
        }
        if self.repeated_hooks > 0 {
            folds.push(format!("what {} had at the last run too", plural(self.repeated_hooks, "hook")));
        }
        folds
    }
}
