//! What moorline reads from a state.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::api::{Inventory, InventoryEntry};
use crate::cluster::{items, text};
use crate::plan::{Masker, truncate};
use crate::terraform::Secrets;
use crate::terraform::outputs::Output;

const MOST_ENTRIES: usize = 1000;
const LONGEST_ENTRY_FIELD: usize = 256;

#[derive(Default)]
pub struct Facts {
    /// False if there is no state at all, which is not the same as one that holds nothing.
    pub exists: bool,
    pub outputs: BTreeMap<String, Output>,
    pub inventory: Inventory,
    /// Values that were rotated out, and that the state still holds.
    pub old_secrets: Secrets,
    /// By address, a digest of what each data source gave the last plan.
    pub data: BTreeMap<String, String>,
    /// The lock file that `init` has made, if Git has none.
    pub chosen_versions: Option<String>,
    pub(in crate::terraform) sensitive: Secrets,
    /// By address, what each data source gave the last apply, until it is masked.
    pub(in crate::terraform) stored_data: HashMap<String, Value>,
    /// The attributes of every resource, until it is masked.
    pub(in crate::terraform) attributes: Value,
}

impl Facts {
    /// `None` if it is encrypted, or is no state. The inventory is not masked yet.
    pub fn read(json: &[u8]) -> Option<Self> {
        let mut state = serde_json::from_slice::<Value>(json).ok().filter(|state| state["version"] == 4)?;
        let mut facts = Self { exists: true, ..Self::default() };
        for (name, output) in state["outputs"].as_object().into_iter().flatten() {
            facts.sensitive.add_marked(&output["value"], &output["sensitive"]);
            facts.outputs.insert(
                name.clone(),
                Output {
                    value: output["value"].clone(),
                    kind: output["type"].clone(),
                    is_public: output["sensitive"] != true,
                },
            );
        }
        for resource in items(&state["resources"]) {
            for instance in items(&resource["instances"]) {
                let attributes = &instance["attributes"];
                for path in items(&instance["sensitive_attributes"]) {
                    facts.sensitive.add_value(at(attributes, path));
                }
                if resource["mode"] == "managed" {
                    facts.inventory.total += 1;
                    facts.inventory.entries.push(entry(resource, instance));
                // A remote state's secrets are not marked.
                } else if resource["type"] != "terraform_remote_state" {
                    let (module, index) = module_and_index(resource, instance);
                    let address =
                        format!("{module}data.{}.{}{index}", text(resource, "/type"), text(resource, "/name"));
                    facts.stored_data.insert(address, attributes.clone());
                }
            }
        }
        facts.inventory.entries.truncate(MOST_ENTRIES);
        facts.attributes = state["resources"].take();
        Some(facts)
    }

    pub(in crate::terraform) fn mask(&mut self, masker: &Masker) {
        self.attributes.take();
        self.stored_data.clear();
        for output in self.outputs.values_mut() {
            output.is_public &= masker.value(output.value.clone()) == output.value;
        }
        for field in self.inventory.entries.iter_mut().flat_map(|entry| [&mut entry.name, &mut entry.id]) {
            *field = truncate(masker.value(field.as_str().into()).as_str().unwrap_or_default(), LONGEST_ENTRY_FIELD);
        }
    }
}

/// What stands before and after the type and name in an instance's address.
fn module_and_index(resource: &Value, instance: &Value) -> (String, String) {
    let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
    let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
    (module, index)
}

fn entry(resource: &Value, instance: &Value) -> InventoryEntry {
    let (module, index) = module_and_index(resource, instance);
    let id = ["arn", "id"].iter().find_map(|name| instance["attributes"][name].as_str());
    InventoryEntry {
        name: format!("{module}{}{index}", text(resource, "/name")),
        kind: text(resource, "/type").to_owned(),
        id: id.unwrap_or_default().to_owned(),
    }
}

/// As far along `path` as it leads.
fn at<'a>(attributes: &'a Value, path: &Value) -> &'a Value {
    // A value of no fixed type, and the key of an index, are stored beside their type.
    fn bare(value: &Value) -> &Value {
        value.get("value").filter(|_| value.get("type").is_some()).unwrap_or(value)
    }
    let step = |value: &'a Value, step: &Value| {
        let next = match bare(&step["value"]) {
            Value::String(key) => value.get(key),
            index => index.as_u64().and_then(|index| value.get(usize::try_from(index).ok()?)),
        };
        next.map(bare).ok_or(value)
    };
    items(path)
        .try_fold(attributes, step)
        .unwrap_or_else(|reached| if reached == attributes { &Value::Null } else { reached })
}
