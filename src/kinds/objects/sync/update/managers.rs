//! Tells people and earlier appliers from controllers, and hands their fields to moorline.

use serde_json::{Map, Value, json};

use super::leftovers::is_empty;
use super::owners::{Key, Owners, Role, entries};
use crate::api::is_built_in;
use crate::api::names::{label, manager};
use crate::api::{group_of, peers};
use crate::cluster::{items, text};
use crate::kinds::objects::sync::pointer::{escape, is_within, remove};

pub fn is_ours(entry: &Value) -> bool {
    entry["manager"] == manager::APPLIER
}

/// kubectl, and the tools that moorline takes over from by name.
pub fn is_known_applier(entry: &Value, is_release: bool) -> bool {
    let name = text(entry, "/manager");
    let is_by_hand = name.starts_with("kubectl") && name != "kubectl-rollout";
    // Once Git defines what the daemon's flags created, Git wins. And nothing is applied while Flux manages an object.
    let is_named = name == manager::BOOTSTRAP || peers::APPLIERS.contains(&name) || is_release && name == "helm";
    (is_by_hand || is_named) && entry["subresource"].is_null()
}

/// The latest manager that loses a field on the way to `expected`, in words. The server notes no one for a field that was removed.
pub fn last_edit(live: &Value, expected: &Value) -> Option<String> {
    let stays = |entry: &Value| {
        entries(expected).any(|after| after["manager"] == entry["manager"] && after["fieldsV1"] == entry["fieldsV1"])
    };
    let edits = entries(live).filter(|entry| !is_ours(entry) && entry["subresource"] != "status" && !stays(entry));
    let last = edits.max_by_key(|entry| text(entry, "/time"))?;
    // The server notes no time for a change of scale.
    let time = last["time"].as_str().map(|time| format!(" at {time}")).unwrap_or_default();
    Some(format!("changed by {}{time}", text(last, "/manager")))
}

/// A manager that has set most of what Git declares, and so has most likely applied the object until now.
pub struct Predecessor<'a> {
    pub name: &'a str,
    /// How many of its fields Git declares.
    pub shared: usize,
}

/// None once moorline has applied the object, or if an operator has made it.
pub fn predecessors<'a>(live: &'a Value, sent: &Value, is_release: bool) -> Vec<Predecessor<'a>> {
    let has_controller = items(&live["metadata"]["ownerReferences"]).any(|owner| owner["controller"] == true);
    if has_controller || entries(live).any(is_ours) {
        return Vec::new();
    }
    let mut declared = sent.clone();
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/resourceVersion"];
    identity.iter().for_each(|pointer| remove(&mut declared, pointer));
    for name in [label::OWNER_KIND, label::OWNER_NAMESPACE, label::OWNER_NAME] {
        remove(&mut declared, &format!("/metadata/labels/{}", escape(name)));
    }
    let predecessor = |entry: &'a Value| {
        let name = text(entry, "/manager");
        if is_known_applier(entry, is_release) || name.starts_with(manager::APPLIER) || !entry["subresource"].is_null()
        {
            return None;
        }
        let mut count = Count::default();
        count.add(&declared, Some(&Owners::of([entry], |_| Role::Former)));
        (count.owned > 0 && count.owned >= count.unowned).then_some(Predecessor { name, shared: count.owned })
    };
    entries(live).filter_map(predecessor).collect()
}

/// Of a manifest's fields.
#[derive(Default)]
struct Count {
    owned: usize,
    unowned: usize,
}

impl Count {
    fn add(&mut self, declared: &Value, owners: Option<&Owners>) {
        match (declared, owners) {
            (_, Some(owners)) if owners.is_atomic() => self.owned += 1,
            (Value::Object(fields), _) => {
                fields.iter().for_each(|(name, value)| self.add(value, owners.and_then(|owners| owners.field(name))));
            }
            (Value::Array(list), Some(owners)) => list.iter().for_each(|item| self.add(item, owners.item(item))),
            (Value::Null, _) => {}
            _ => self.unowned += 1,
        }
    }
}

/// The `managedFields` for an update. What Git declares of the appliers' fields becomes moorline's, as after an apply.
pub fn handed_over(live: &Value, sent: &Value, keep: &[String], role: impl Fn(&Value) -> Role) -> Value {
    let version = text(sent, "/apiVersion");
    let is_kept = |pointer: &str| keep.iter().any(|kept| is_within(pointer, kept) || is_within(kept, pointer));
    // With no entry at all, the server would keep the old ones.
    let mut ours = json!({"f:metadata": {"f:labels": {format!("f:{}", label::OWNER_NAME): {}}}});
    let mut rewritten = Vec::new();
    for entry in entries(live) {
        let (role, mut entry) = (role(entry), entry.clone());
        if role != Role::Controller {
            let part = |wanted: &dyn Fn(&str, bool) -> bool| select(&entry["fieldsV1"], "", live, Some(sent), wanted);
            // Who has set an approval, for one, is read from here.
            let stays_theirs = |pointer: &str| role == Role::Former && is_kept(pointer);
            let declared = part(&|pointer, is_declared| is_declared && !stays_theirs(pointer));
            declared.iter().for_each(|declared| unite(&mut ours, declared));
            let Some(rest) = part(&|pointer, _| stays_theirs(pointer)) else { continue };
            entry["fieldsV1"] = rest;
        }
        // The server reads the object in each entry's version, and fails on a field that this does not have.
        if !is_built_in(group_of(version)) {
            entry["apiVersion"] = version.into();
        }
        rewritten.push(entry);
    }
    rewritten.push(json!({
        "manager": manager::APPLIER,
        "operation": "Apply",
        "apiVersion": version,
        "fieldsType": "FieldsV1",
        "fieldsV1": ours,
    }));
    Value::Array(rewritten)
}

/// Takes the fields that `target` lacks out of a field set. One that the server then defaults to the same value would keep its manager.
pub fn disown_removed(set: &mut Value, live: &Value, target: &Value) {
    let Some(steps) = set.as_object_mut() else { return };
    steps.retain(|step, below| {
        let [before, after] = [live, target].map(|side| match step.strip_prefix("f:") {
            Some(name) => side.get(name),
            None => Key::parse(step)?.find(Some(side)),
        });
        let (Some(before), Some(after)) = (before, after) else { return before.is_none() };
        let had_members = !is_empty(below);
        disown_removed(below, before, after);
        !had_members || !is_empty(below)
    });
}

/// The members of a field set that are wanted, given each one's pointer and whether Git declares it.
fn select(
    set: &Value,
    pointer: &str,
    live: &Value,
    sent: Option<&Value>,
    wanted: &dyn Fn(&str, bool) -> bool,
) -> Option<Value> {
    let steps = set.as_object()?;
    if steps.is_empty() || sent.is_some_and(is_empty) && wanted(pointer, true) {
        return wanted(pointer, sent.is_some()).then(|| json!({}));
    }
    let part = |(step, below): (&String, &Value)| {
        let selected = if let Some(name) = step.strip_prefix("f:") {
            let pointer = format!("{pointer}/{}", escape(name));
            select(below, &pointer, live.get(name)?, sent.and_then(|sent| sent.get(name)), wanted)?
        } else {
            let key = Key::parse(step)?;
            let (index, item) = items(live).enumerate().find(|(_, item)| key.matches(item))?;
            let mut selected = select(below, &format!("{pointer}/{index}"), item, key.find(sent), wanted)?;
            if below.get(".").is_some() {
                selected["."] = json!({});
            }
            selected
        };
        Some((step.clone(), selected))
    };
    let selected: Map<_, _> = steps.iter().filter_map(part).collect();
    (!selected.is_empty()).then_some(selected.into())
}

fn unite(set: &mut Value, other: &Value) {
    for (step, below) in other.as_object().into_iter().flatten() {
        if set[step].is_null() {
            set[step] = json!({});
        }
        unite(&mut set[step], below);
    }
}
