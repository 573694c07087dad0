//! From `tofu show -json` to changes.

mod fields;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::fields::{Field, fields};
use super::hcl::strings_in;
use super::{Error, Secrets, Step};
use crate::api::ObjectId;
use crate::cluster::{items, text};
use crate::plan::{Action, Change, Masker, Timing, list};
use std::collections::{BTreeMap, BTreeSet};

const OUTPUTS: &str = "outputs";

pub struct Proposal {
    pub changes: Vec<Change>,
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
    items: Vec<Item>,
    data: BTreeMap<String, String>,
    data_used: BTreeSet<String>,
}

struct Item {
    kind: String,
    address: String,
    action: Action,
    notes: Vec<String>,
    fields: Vec<Field>,
    /// The id of the object that is there.
    id: Value,
    is_drift: bool,
    is_restless: bool,
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn address(resource: &Value) -> String {
    let deposed = resource["deposed"].as_str().map(|key| format!(" (deposed {key})"));
    format!("{}{}", text(resource, "/address"), deposed.unwrap_or_default())
}

/// Types and names are in Git; only an instance's key can be secret.
fn shown_address(address: &str, masker: &Masker) -> String {
    address
        .find('[')
        .map_or_else(|| address.to_owned(), |key| format!("{}{}", &address[..key], masker.scrub(&address[key..])))
}

/// A token that is new at each read is left out.
fn data_digest(source: &Value) -> String {
    let is_state = source["type"] == "terraform_remote_state";
    let values = entries(&source["values"]).filter(|(name, _)| is_state || source["sensitive_values"][name] != true);
    hex::encode(Sha256::digest(json!(values.collect::<BTreeMap<_, _>>()).to_string()))
}

/// As `depends_on` has it: without the keys of instances.
fn unkeyed(address: &str) -> String {
    address.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect()
}

impl Draft {
    /// Adds the values that it marks as sensitive to `secrets`.
    pub fn read(json: &[u8], secrets: &mut Secrets) -> Result<Self, Error> {
        let plan =
            serde_json::from_slice::<Value>(json).ok().filter(|plan| text(plan, "/format_version").starts_with("1."));
        let plan = plan.ok_or_else(|| Error::Failed(Step::Plan, "`show -json` printed no plan of format 1".into()))?;
        for (name, variable) in entries(&plan["configuration"]["root_module"]["variables"]) {
            secrets.add_marked(&plan["variables"][name]["value"], &variable["sensitive"]);
        }
        let resources =
            items(&plan["resource_changes"]).chain(items(&plan["resource_drift"])).map(|one| &one["change"]);
        for change in resources.chain(entries(&plan["output_changes"]).map(|(_, change)| change)) {
            secrets.add_marked(&change["before"], &change["before_sensitive"]);
            secrets.add_marked(&change["after"], &change["after_sensitive"]);
        }
        let mut modules = vec![&plan["prior_state"]["values"]["root_module"]];
        let mut known = Vec::new();
        while let Some(module) = modules.pop() {
            known.extend(items(&module["resources"]));
            items(&module["resources"]).for_each(|one| secrets.add_marked(&one["values"], &one["sensitive_values"]));
            modules.extend(items(&module["child_modules"]));
        }

        let now = text(&plan, "/timestamp");
        let drift: HashMap<_, _> = items(&plan["resource_drift"]).map(|one| (address(one), &one["change"])).collect();
        let resources =
            items(&plan["resource_changes"]).filter_map(|one| Item::of(one, drift.get(&address(one)).copied(), now));
        let items: Vec<_> = resources.chain(Item::outputs(&plan["output_changes"], now)).collect();
        let sources = known.iter().filter(|one| one["mode"] == "data");
        let data: BTreeMap<_, _> = sources.map(|source| (address(source), data_digest(source))).collect();
        let data_used =
            data.keys().filter(|source| items.iter().any(|item| item.may_use(source, &known))).cloned().collect();
        Ok(Self { items, data, data_used })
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
    pub fn propose(self, configuration: &str, masker: &Masker) -> Proposal {
        let Self { mut items, data, data_used } = self;
        items.sort_by_key(|item| (item.kind == OUTPUTS, item.action));
        Proposal {
            undoes_drift: items.iter().any(|item| item.is_drift),
            always_differs: !items.is_empty() && items.iter().all(|item| item.is_restless && !item.is_drift),
            data,
            data_used,
            changes: items.into_iter().map(|item| item.into_change(configuration, masker)).collect(),
        }
    }
}

impl Item {
    fn of(resource: &Value, drift: Option<&Value>, now: &str) -> Option<Self> {
        let change = &resource["change"];
        let actions: Vec<_> = items(&change["actions"]).filter_map(Value::as_str).collect();
        let mut notes = Vec::new();
        notes.extend(resource["previous_address"].as_str().map(|from| format!("moved from {from}")));
        notes.extend(change.get("importing").map(|what| format!("imports {}", what.get("id").unwrap_or(what))));
        notes.extend(actions.contains(&"forget").then(|| "leaves the state, and is not destroyed".to_owned()));
        let action = match actions[..] {
            ["no-op"] if notes.is_empty() => return None,
            ["read" | "open"] => return None,
            ["no-op" | "update" | "forget"] => Action::Update,
            ["create"] => Action::Create,
            ["delete"] => Action::Delete,
            // Also whatever a later tofu may add, so that `safe` holds it.
            _ => Action::Replace,
        };
        let is_plain = notes.is_empty();
        let fields = if actions == ["forget"] { Vec::new() } else { fields("", change, now) };

        let causes: Vec<_> = items(&change["replace_paths"]).map(|path| text(path, "/0")).collect();
        let is_tainted = resource["action_reason"] == "replace_because_tainted";
        notes.extend((!causes.is_empty()).then(|| format!("forced by {}", list(&causes, ", "))));
        notes.extend(is_tainted.then(|| "tainted".to_owned()));
        let is_drift = drift.is_some_and(|drift| {
            let has_moved =
                |field: &Field| !field.is_open && drift["before"][&field.attribute] != drift["after"][&field.attribute];
            drift["after"].is_null() || fields.iter().any(has_moved)
        });
        notes.extend(drift.filter(|_| is_drift).map(|drift| {
            format!("{} outside tofu", if drift["after"].is_null() { "gone or changed" } else { "changed" })
        }));
        let is_restless = match action {
            Action::Update => is_plain && fields.iter().all(|field| field.is_open),
            Action::Replace => {
                is_plain
                    && !is_tainted
                    && fields
                        .iter()
                        .all(|field| field.is_open || field.is_unset() && !causes.contains(&&*field.attribute))
            }
            Action::Create | Action::Delete | Action::Run => false,
        };
        let (kind, id) = (text(resource, "/type").to_owned(), change["before"]["id"].clone());
        Some(Self { kind, address: address(resource), action, notes, fields, id, is_drift, is_restless })
    }

    /// Whether it may rest on the data source at `source`. The state does not say that of outputs.
    fn may_use(&self, source: &str, known: &[&Value]) -> bool {
        if self.kind == OUTPUTS {
            return source.contains("data.terraform_remote_state.");
        }
        let (own, source) = (known.iter().find(|one| address(one) == self.address), unkeyed(source));
        own.is_some_and(|own| items(&own["depends_on"]).any(|dependency| *dependency == source))
    }

    /// They are one change, and it destroys nothing.
    fn outputs(changes: &Value, now: &str) -> Option<Self> {
        let changed: Vec<_> = entries(changes).filter(|(_, change)| change["actions"] != json!(["no-op"])).collect();
        let fields: Vec<_> = changed.iter().flat_map(|(name, change)| fields(name, change, now)).collect();
        fields.first()?;
        Some(Self {
            kind: OUTPUTS.into(),
            address: OUTPUTS.into(),
            action: Action::Update,
            notes: Vec::new(),
            is_restless: fields.iter().all(|field| field.is_open),
            fields,
            id: Value::Null,
            is_drift: false,
        })
    }

    fn into_change(self, configuration: &str, masker: &Masker) -> Change {
        // What is only there, and is not to be set, may change without making it another plan.
        let set = self.fields.iter().filter(|_| self.action != Action::Delete).map(Field::essence).collect::<Vec<_>>();
        let notes: Vec<_> = self.notes.iter().filter(|note| !note.ends_with("outside tofu")).collect();
        let essence = json!([configuration, self.address, self.action, notes, self.id, set]);
        Change {
            warnings: Vec::new(),
            object: ObjectId::address(&self.kind, &shown_address(&self.address, masker)),
            action: self.action,
            drift: false,
            guard: None,
            note: (!self.notes.is_empty()).then(|| masker.scrub(&self.notes.join("; "))),
            fields: self.fields.into_iter().map(|field| field.shown(masker)).collect(),
            digest: Sha256::digest(essence.to_string()).into(),
            timing: Timing::Now,
        }
    }
}
