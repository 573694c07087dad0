//! From `tofu show -json` to changes.

mod fields;
mod item;
mod native;
#[cfg(test)]
mod tests;
mod uses;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::item::{Item, address};
pub use self::native::masked_text;
use self::uses::Uses;
use super::configuration::Configuration;
use super::hcl::strings_in;
use super::transcript::Warning;
use super::{Error, Secrets, Step};
use crate::cluster::{items, text};
use crate::plan::{Action, Change, Masker, OUTPUTS, Pledge, truncate};

const MOST_WARNINGS: usize = 50;
const LONGEST_WARNING: usize = 1000;

pub struct Proposal {
    pub changes: Vec<Change>,
    /// tofu's, failed checks among them. Each is also on a change, if there is one.
    pub warnings: Vec<String>,
    /// The plan in tofu's JSON, masked, if it has changes.
    pub json: Option<String>,
    /// Something that it changes was changed outside tofu.
    pub undoes_drift: bool,
    /// Every change is to a value that tofu leaves open until the apply, and nothing else explains them: that is what
    /// `timestamp()` and its like do, on every plan.
    pub always_differs: bool,
    /// By address, a digest of what each data source gave.
    pub data: BTreeMap<String, String>,
    /// The data sources that its changes may rest on.
    pub data_used: BTreeSet<String>,
}

/// A plan, not masked.
pub struct Draft {
    plan: Value,
    items: Vec<Item>,
    data: BTreeMap<String, String>,
    /// Of what bears on every change, and is neither in Git nor in the plan.
    surroundings: Value,
}

/// What is known beside the plan.
pub struct Background<'a> {
    /// By address, what each data source gave the last apply.
    pub stored_data: &'a HashMap<String, Value>,
    pub configuration: &'a Configuration,
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// A token that is new at each read is left out.
fn data_digest(source: &Value) -> String {
    let is_state = source["type"] == "terraform_remote_state";
    let values = entries(&source["values"]).filter(|(name, _)| is_state || source["sensitive_values"][name] != true);
    hex::encode(Sha256::digest(json!(values.collect::<BTreeMap<_, _>>()).to_string()))
}

/// The resources and data sources of the refreshed state.
fn known(plan: &Value) -> Vec<&Value> {
    let (mut modules, mut known) = (vec![&plan["prior_state"]["values"]["root_module"]], Vec::new());
    while let Some(module) = modules.pop() {
        known.extend(items(&module["resources"]));
        modules.extend(items(&module["child_modules"]));
    }
    known
}

fn note_sensitive(plan: &Value, secrets: &mut Secrets) {
    for (name, variable) in entries(&plan["configuration"]["root_module"]["variables"]) {
        secrets.add_marked(&plan["variables"][name]["value"], &variable["sensitive"]);
    }
    let mut modules = vec![&plan["configuration"]["root_module"]];
    while let Some(module) = modules.pop() {
        for (_, call) in entries(&module["module_calls"]) {
            for (name, variable) in entries(&call["module"]["variables"]) {
                secrets.add_marked(&call["expressions"][name]["constant_value"], &variable["sensitive"]);
            }
            modules.push(&call["module"]);
        }
    }
    let resources = items(&plan["resource_changes"]).chain(items(&plan["resource_drift"])).map(|one| &one["change"]);
    for change in resources.chain(entries(&plan["output_changes"]).map(|(_, change)| change)) {
        secrets.add_marked(&change["before"], &change["before_sensitive"]);
        secrets.add_marked(&change["after"], &change["after_sensitive"]);
    }
    known(plan).iter().for_each(|one| secrets.add_marked(&one["values"], &one["sensitive_values"]));
}

impl Draft {
    /// Adds the values that it marks as sensitive to `secrets`.
    pub fn read(json: &[u8], background: &Background, secrets: &mut Secrets) -> Result<Self, Error> {
        let plan =
            serde_json::from_slice::<Value>(json).ok().filter(|plan| text(plan, "/format_version").starts_with("1."));
        let plan = plan.ok_or_else(|| Error::Failed(Step::Plan, "`show -json` printed no plan of format 1".into()))?;
        note_sensitive(&plan, secrets);

        let now = text(&plan, "/timestamp");
        let drift: HashMap<_, _> = items(&plan["resource_drift"]).map(|one| (address(one), &one["change"])).collect();
        let item = |one: &Value| {
            if one["change"]["actions"] != json!(["read"]) {
                return Item::of_resource(one, drift.get(&address(one)).copied(), now);
            }
            // A check's own data source is read after every apply, and goes into nothing.
            let is_for_check = one["action_reason"] == "read_because_check_nested_block";
            (!is_for_check).then(|| Item::of_read(one, background.stored_data.get(&address(one)), now))
        };
        let mut all: Vec<_> = items(&plan["resource_changes"]).filter_map(item).collect();
        all.extend(items(&plan["action_invocations"]).map(|one| Item::of_invocation(one, now)));
        all.extend(Item::of_outputs(&plan["output_changes"], now));
        if all.iter().all(|item| item.action == Action::Read) {
            all.clear();
        }

        let mut sources = known(&plan);
        sources.retain(|one| one["mode"] == "data");
        let mut uses = Uses::new(background.configuration, &plan, &sources);
        all.iter_mut().for_each(|item| item.find_uses(&mut uses));
        let mut providers = uses.of_providers();
        providers.retain(|name, _| uses::is_data_source(name));
        let surroundings = json!([background.configuration.fetched, providers]);
        let data = sources.iter().map(|source| (address(source), data_digest(source))).collect();
        Ok(Self { plan, items: all, data, surroundings })
    }

    /// Where a new value is secret the old one was too, though nothing may say so any more.
    pub fn suspects(&self, masker: &Masker) -> Secrets {
        let mut suspects = Secrets::default();
        let lines = |value| {
            strings_in(value)
                .into_iter()
                .flat_map(str::lines)
                .map(|line| (line, masker.value(line.into())))
                .collect::<Vec<_>>()
        };
        for field in self.items.iter().flat_map(|item| &item.fields) {
            let (old, new) = (lines(&field.before), lines(&field.after));
            let kept: HashSet<_> = old.iter().map(|(line, _)| line).collect();
            if field.is_sensitive || field.after.is_number() && masker.value(field.after.clone()) != field.after {
                suspects.add_value(&field.before);
            } else if new.iter().any(|(line, shown)| shown != line && !kept.contains(line)) {
                let harmless: HashSet<_> = new.iter().map(|(_, shown)| shown).collect();
                old.iter().filter(|(_, shown)| !harmless.contains(shown)).for_each(|(line, _)| suspects.add(line));
            }
            [&field.before, &field.after].iter().for_each(|value| suspects.add_hashes(value, masker));
        }
        suspects
    }

    /// `configuration` goes into each change's digest: a provisioner's command, for one, is in no plan.
    pub fn propose(self, configuration: &str, warnings: &[Warning], masker: &Masker) -> Proposal {
        let Self { plan, mut items, data, surroundings } = self;
        items.sort_by_key(|item| (item.kind == OUTPUTS, item.action));
        let mut shown = Vec::new();
        for Warning { address, text } in warnings.iter().take(MOST_WARNINGS) {
            let text = truncate(&Vec::from_iter(masker.scrub(text).split_whitespace()).join(" "), LONGEST_WARNING);
            if shown.contains(&text) {
                continue;
            }
            match items.iter_mut().find(|item| item.address == *address) {
                Some(item) => item.warnings.push(text.clone()),
                None => items
                    .iter_mut()
                    .take(1)
                    .for_each(|first| first.warnings.push(format!("about the whole module: {text}"))),
            }
            shown.push(text);
        }
        let digest = Sha256::digest(json!([configuration, surroundings]).to_string()).into();
        let common = Pledge { name: "the module".into(), digest, is_required: false };
        Proposal {
            warnings: shown,
            json: (!items.is_empty()).then(|| native::masked_json(plan, masker)),
            undoes_drift: items.iter().any(|item| item.drift.is_some()),
            always_differs: !items.is_empty() && items.iter().all(|item| item.is_restless && item.drift.is_none()),
            data_used: data.keys().filter(|source| items.iter().any(|item| item.may_use(source))).cloned().collect(),
            data,
            changes: items.into_iter().map(|item| item.into_change(&common, masker)).collect(),
        }
    }
}
