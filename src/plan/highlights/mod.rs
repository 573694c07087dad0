//! What matters most in a plan. It is read from the masked changes, and so can tell nothing that they do not.

mod crd;
mod exposure;
mod images;
mod rights;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

pub(super) use self::crd::is_schema;
use super::{Action, Change, FieldChange, Guard, by_parts, steps};
use crate::api::ObjectId;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    #[strum(to_string = "Data at risk")]
    Data,
    Deleted,
    Replaced,
    #[strum(to_string = "More rights")]
    Rights,
    #[strum(to_string = "More exposure")]
    Exposure,
    Images,
    Restarts,
    Hooks,
    #[strum(to_string = "CRDs")]
    Crds,
    Warnings,
}

/// One fact, with all the objects that it holds for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Highlight {
    pub topic: Topic,
    /// Empty if the topic says it all.
    pub what: String,
    pub objects: Vec<ObjectId>,
}

impl Highlight {
    /// With each object as `name` writes it.
    pub fn text(&self, name: impl Fn(&ObjectId) -> String) -> String {
        let objects = Vec::from_iter(self.objects.iter().map(name)).join(", ");
        match self.topic {
            _ if self.what.is_empty() => objects,
            Topic::Images => format!("{} in {objects}", self.what),
            // The fact must not be lost if a long list is cut.
            _ if self.objects.len() > 3 => format!("{}: {objects}", self.what),
            _ => format!("{objects}: {}", self.what),
        }
    }
}

impl fmt::Display for Highlight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(ObjectId::to_string))
    }
}

/// A field that changes, with its path taken apart.
struct Part<'a> {
    steps: Vec<&'a str>,
    before: &'a Value,
    after: &'a Value,
}

impl<'a> Part<'a> {
    fn of(field: &'a FieldChange) -> Self {
        let [before, after] = [&field.before, &field.after].map(|side| side.as_ref().unwrap_or(&Value::Null));
        Self { steps: steps(&field.path), before, after }
    }

    /// Its steps, without the position in a list that it may end with.
    fn keys(&self) -> &[&'a str] {
        match self.steps.split_last() {
            Some((last, keys)) if last.parse::<usize>().is_ok() => keys,
            _ => &self.steps,
        }
    }

    fn is_in_string(&self) -> bool {
        self.steps.iter().any(|step| ["(json)", "(yaml)"].contains(step))
    }

    /// The new value, or the new items of a list.
    fn gained(&self) -> Vec<String> {
        let all = |side: &'a Value| side.as_array().map_or(std::slice::from_ref(side), Vec::as_slice);
        let new = all(self.after).iter().filter(|item| !item.is_null() && !all(self.before).contains(item));
        new.map(plain).collect()
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn highlights<'a>(changes: impl IntoIterator<Item = &'a Change, IntoIter: Clone>) -> Vec<Highlight> {
    let changes = changes.into_iter();
    let renamed = changes.clone().filter_map(|change| Some((&change.renames.as_ref()?.from, &change.object)));
    let renamed: HashMap<_, _> = renamed.collect();
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        let mut facts = of_action(change, renamed.get(&change.object).copied());
        facts.extend(match &change.since_last_run {
            Some(fields) => of_fields(&Change { action: Action::Update, ..change.with_fields(fields.clone()) }),
            None => of_fields(change),
        });
        facts.sort();
        facts.dedup();
        for fact in facts {
            let objects = all.entry(fact).or_default();
            // A hook may run for two events.
            if change.action != Action::Run || !objects.contains(&change.object) {
                objects.push(change.object.clone());
            }
        }
    }
    let mut all = Vec::from_iter(all.into_iter().map(|((topic, what), objects)| Highlight { topic, what, objects }));
    all.sort_by_key(|one| (one.topic, one.topic == Topic::Hooks && !one.what.starts_with("pre-")));
    all
}

fn of_action(change: &Change, new_name: Option<&ObjectId>) -> Vec<(Topic, String)> {
    let note = || change.note.clone().unwrap_or_default();
    let mut facts = Vec::from_iter(change.warnings.iter().map(|warning| (Topic::Warnings, warning.clone())));
    match change.action {
        Action::Delete => {
            facts.push((Topic::Deleted, new_name.map(|id| format!("renamed to {}", id.name)).unwrap_or_default()))
        }
        Action::Replace => facts.push((Topic::Replaced, String::new())),
        Action::Run => facts.push((Topic::Hooks, note().split(',').next().unwrap_or_default().to_owned())),
        _ => {}
    }
    if change.guard == Some(Guard::HoldsData) || change.action.destroys() && change.object.contains_data() {
        facts.push((Topic::Data, note()));
    }
    if change.guard == Some(Guard::LoosensGate) {
        facts.push((Topic::Rights, Guard::LoosensGate.to_string()));
    }
    facts
}

fn of_fields(change: &Change) -> Vec<(Topic, String)> {
    let about = |topic| move |what| (topic, what);
    if change.object.is_address() || change.action == Action::Delete {
        return Vec::new();
    }
    if change.object.is_crd() {
        return crd::meaning(change).into_iter().map(about(Topic::Crds)).collect();
    }
    let fields: Vec<_> = change.fields.iter().cloned().flat_map(by_parts).collect();
    let parts: Vec<_> = fields.iter().map(Part::of).collect();
    let mut facts = Vec::from_iter(images::changed(&parts).into_iter().map(about(Topic::Images)));
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_in_string()).collect();
    facts.extend(rights::grown(change, &parts).into_iter().map(about(Topic::Rights)));
    facts.extend(exposure::grown(change, &parts).into_iter().map(about(Topic::Exposure)));

    let has_pods = ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|kind| change.object.is("apps", kind));
    let has_new_pods = match change.action {
        Action::Update => parts.iter().any(|part| part.steps.starts_with(&["spec", "template"])),
        action => action == Action::Replace,
    };
    if has_pods && has_new_pods {
        facts.push((Topic::Restarts, String::new()));
    }
    let has_new_image = parts.iter().any(|part| matches!(part.steps[..], ["spec", "image" | "imageName"]));
    if change.action == Action::Update && has_new_image {
        facts.push((Topic::Restarts, "by its operator".into()));
    }
    facts
}
