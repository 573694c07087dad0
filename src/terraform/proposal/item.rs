//! One change of a plan, before it is masked.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fields::{Field, fields};
use super::uses::{Uses, Values, is_data_source, unkeyed};
use crate::api::ObjectId;
use crate::cluster::{items, text};
use crate::plan::{Action, Change, Masker, OUTPUTS, Pledge, list, without_empty};

const NOT_SET: &str = "(not set)";

pub struct Item {
    pub kind: String,
    pub address: String,
    pub action: Action,
    imports: bool,
    notes: Vec<String>,
    pub fields: Vec<Field>,
    /// The id of the object that is there.
    id: Value,
    /// What has happened to it outside tofu, if the change undoes that.
    pub drift: Option<&'static str>,
    pub is_restless: bool,
    /// What goes into its unknown values and its provisioners.
    hidden: Values,
    /// What goes into any of its new values.
    used: Values,
    pub warnings: Vec<String>,
}

pub fn address(resource: &Value) -> String {
    let deposed = resource["deposed"].as_str().map(|key| format!(" (deposed {key})"));
    format!("{}{}", text(resource, "/address"), deposed.unwrap_or_default())
}

/// Types and names are in Git; only an instance's key can be secret.
fn shown_address(address: &str, masker: &Masker) -> String {
    address
        .find('[')
        .map_or_else(|| address.to_owned(), |key| format!("{}{}", &address[..key], masker.scrub(&address[key..])))
}

/// A refresh also writes empty values, and JSON, in other ways.
fn has_moved(before: &Value, after: &Value) -> bool {
    let parsed = |value: &Value| value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    without_empty(before) != without_empty(after) && parsed(before).is_none_or(|before| Some(before) != parsed(after))
}

impl Item {
    fn new(kind: &str, address: String, action: Action, fields: Vec<Field>) -> Self {
        Self {
            kind: kind.to_owned(),
            address,
            action,
            imports: false,
            notes: Vec::new(),
            fields,
            id: Value::Null,
            drift: None,
            is_restless: false,
            hidden: Values::new(),
            used: Values::new(),
            warnings: Vec::new(),
        }
    }

    pub fn of_resource(resource: &Value, drift: Option<&Value>, now: &str) -> Option<Self> {
        let change = &resource["change"];
        let actions: Vec<_> = items(&change["actions"]).filter_map(Value::as_str).collect();
        let (moved_from, import) = (resource["previous_address"].as_str(), change.get("importing"));
        let action = match actions[..] {
            ["no-op"] if import.is_some() => Action::Import,
            ["no-op"] if moved_from.is_some() => Action::Move,
            ["no-op" | "open"] => return None,
            ["update"] => Action::Update,
            ["forget"] => Action::Forget,
            ["create"] => Action::Create,
            ["delete"] => Action::Delete,
            // Also whatever a later tofu may add, so that `safe` holds it.
            _ => Action::Replace,
        };
        let fields = match action {
            Action::Forget => fields(
                "",
                &json!({"before": {"id": change["before"]["id"]}, "before_sensitive": change["before_sensitive"]}),
                now,
            ),
            Action::Import => {
                fields("", &json!({"after": change["after"], "after_sensitive": change["after_sensitive"]}), now)
            }
            _ => fields("", change, now),
        };
        let mut item = Self::new(text(resource, "/type"), address(resource), action, fields);
        (item.imports, item.id) = (import.is_some() && action != Action::Import, change["before"]["id"].clone());
        item.notes.extend(moved_from.map(|from| format!("moved from {from}")));
        item.notes.extend(import.map(|what| format!("imports {}", what.get("id").unwrap_or(what))));
        item.notes.extend(actions.contains(&"forget").then(|| "leaves the state, and is not destroyed".to_owned()));
        item.notes.extend(match resource["action_reason"].as_str() {
            Some("replace_because_tainted") => Some("tainted".to_owned()),
            Some("replace_by_request") => Some("as requested".to_owned()),
            _ => None,
        });
        let is_plain = item.notes.is_empty();
        item.notes.extend(
            (action == Action::Update && item.fields.is_empty()).then(|| "only what is sensitive changes".to_owned()),
        );
        item.notes.extend(match resource["action_reason"].as_str() {
            Some("delete_because_count_index") => Some("its index is beyond count".to_owned()),
            Some("delete_because_each_key") => Some("its key is not in for_each".to_owned()),
            Some("delete_because_wrong_repetition") => Some("count or for_each was added or removed".to_owned()),
            _ => None,
        });
        let causes: Vec<_> = items(&change["replace_paths"]).map(|path| text(path, "/0")).collect();
        item.notes.extend((!causes.is_empty()).then(|| format!("forced by {}", causes.join(", "))));
        item.notes
            .extend((resource["action_reason"] == "replace_by_triggers").then(|| "by replace_triggered_by".to_owned()));
        item.notes.extend((actions == ["create", "delete"]).then(|| "the new one is created first".to_owned()));

        item.drift = drift.and_then(|drift| {
            let [before, after] = [&drift["before"], &drift["after"]];
            let is_undone =
                |field: &Field| !field.is_open && has_moved(&before[&field.attribute], &after[&field.attribute]);
            match action {
                Action::Create if after.is_null() => Some("gone or changed outside tofu"),
                Action::Update | Action::Replace if item.fields.iter().any(is_undone) => Some("changed outside tofu"),
                _ => None,
            }
        });
        let is_noise =
            |field: &Field| action == Action::Replace && field.is_unset() && !causes.contains(&&*field.attribute);
        item.is_restless = is_plain
            && matches!(action, Action::Update | Action::Replace)
            && item.fields.iter().all(|field| field.is_open || is_noise(field));
        Some(item)
    }

    /// A data source that is read during the apply. `before` is what it gave the last time, which the plan does not say.
    pub fn of_read(resource: &Value, before: Option<&Value>, now: &str) -> Self {
        let mut change = resource["change"].clone();
        change["before"] = before.cloned().unwrap_or_default();
        let mut fields = fields("", &change, now);
        fields.retain(|field| !field.is_void());
        let mut item = Self::new(text(resource, "/type"), address(resource), Action::Read, fields);
        // What the module says comes first. What it leaves out, the provider may fill in as it did before.
        item.fields.sort_by_key(|field| (field.is_unknown, field.after.is_null()));
        for unset in item.fields.iter_mut().filter(|field| !field.is_unknown && field.after.is_null()) {
            unset.after = NOT_SET.into();
        }
        // What is set counts, and not how it differs from a state that the apply will rewrite.
        item.id = json!(change["after"].to_string().replace(now, ""));
        item.is_restless = item.fields.iter().all(|field| field.is_open || field.after == NOT_SET);
        item
    }

    /// What a provider does beside changing resources, such as calling a function.
    pub fn of_invocation(invocation: &Value, now: &str) -> Self {
        let [after, unknown, sensitive] =
            ["values", "unknown", "sensitive"].map(|part| &invocation[format!("config_{part}")]);
        let fields = fields("", &json!({"after": after, "after_unknown": unknown, "after_sensitive": sensitive}), now);
        let mut item = Self::new(text(invocation, "/type"), address(invocation), Action::Run, fields);
        let trigger = &invocation["lifecycle_action_trigger"];
        let by = trigger["triggering_resource_address"].as_str();
        item.notes.extend(by.map(|by| format!("on {} of {by}", text(trigger, "/action_trigger_event"))));
        item
    }

    /// They are one change, and it destroys nothing.
    pub fn of_outputs(changes: &Value, now: &str) -> Option<Self> {
        let changed = changes.as_object()?.iter().filter(|(_, change)| change["actions"] != json!(["no-op"]));
        let fields: Vec<_> = changed.flat_map(|(name, change)| fields(name, change, now)).collect();
        fields.first()?;
        let is_restless = fields.iter().all(|field| field.is_open);
        Some(Self { is_restless, ..Self::new(OUTPUTS, OUTPUTS.into(), Action::Update, fields) })
    }

    pub fn find_uses(&mut self, uses: &mut Uses) {
        let attributes = |is: fn(&Field) -> bool| {
            BTreeSet::from_iter(self.fields.iter().filter(|field| is(field)).map(|field| &*field.attribute))
        };
        let (unknown, set) = (attributes(|field| field.is_unknown), attributes(|_| true));
        if self.kind == OUTPUTS {
            let mut of = |names: BTreeSet<&str>| {
                let declared = names.into_iter().filter(|name| {
                    self.fields
                        .iter()
                        .any(|field| field.attribute == *name && (field.is_unknown || !field.after.is_null()))
                });
                Values::from_iter(
                    declared.flat_map(|name| uses.of(&format!("output.{name}"), |argument| argument == "value")),
                )
            };
            (self.hidden, self.used) = (of(unknown), of(set));
        } else if !matches!(self.action, Action::Delete | Action::Forget | Action::Import | Action::Move) {
            let is_created = matches!(self.action, Action::Create | Action::Replace);
            // A write-only argument is in no plan either.
            let is_unseen =
                |name: &str| name.ends_with("_wo") || is_created && ["provisioner", "connection"].contains(&name);
            self.hidden = uses.of(&self.address, |name| unknown.contains(name) || is_unseen(name));
            self.used = uses.of(&self.address, |name| set.contains(name) || is_unseen(name));
        }
    }

    /// Whether it may rest on the data source at `source`.
    pub fn may_use(&self, source: &str) -> bool {
        let source = unkeyed(source);
        self.used
            .keys()
            .any(|used| used.strip_prefix(&source).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    }

    fn pledges(&self) -> Vec<Pledge> {
        let pledge = |name: String, digest, is_required| Pledge { name, digest, is_required };
        let read = self.used.iter().filter(|(name, _)| is_data_source(name));
        let read = read.map(|(name, digest)| pledge(name.clone(), *digest, false));
        if self.action == Action::Delete {
            return vec![pledge(self.address.clone(), Sha256::digest(self.id.to_string()).into(), false)];
        }
        let known = self.fields.iter().filter(|field| field.after != NOT_SET).filter_map(Field::known);
        let known = known.map(|(path, value)| {
            pledge(format!("{} {path}", self.address), Sha256::digest(value.to_string()).into(), false)
        });
        let touched = self.fields.iter().filter(|field| self.action == Action::Update && !field.is_open);
        let touched = touched.map(|field| &field.attribute).collect::<BTreeSet<_>>();
        let open = self.fields.iter().map(|field| &field.attribute).collect::<BTreeSet<_>>();
        let attributes = open
            .into_iter()
            .map(|name| pledge(format!("{} sets {name}", self.address), [0; 32], touched.contains(name)));
        read.chain(known).chain(attributes).collect()
    }

    /// `common` is what all changes of the plan rest on, such as the module's files.
    pub fn into_change(mut self, common: &Pledge, masker: &Masker) -> Change {
        // What is only there, and is not to be set, may change without making it another plan.
        let is_set = !matches!(self.action, Action::Delete | Action::Import | Action::Read);
        let set: Vec<_> = self.fields.iter().filter(|_| is_set).map(Field::essence).collect();
        let essence = json!([common.digest, self.address, self.action, self.notes, self.id, set, self.hidden]);
        let pledges = [self.pledges(), vec![common.clone()]].concat();
        self.notes.extend(self.drift.map(str::to_owned));
        let sources: Vec<_> = self.hidden.keys().filter(|name| is_data_source(name)).collect();
        self.notes.extend((!sources.is_empty()).then(|| format!("also rests on {}", list(sources, ", "))));
        // Providers write "" for null, and back, in the parts of a value that stay.
        if self.action == Action::Update && !self.fields.iter().all(Field::is_void) && self.kind != OUTPUTS {
            self.fields.retain(|field| field.is_sensitive || !field.is_void() || !field.is_in_list());
        }
        let object = ObjectId::address(&self.kind, &shown_address(&self.address, masker));
        Change {
            note: (!self.notes.is_empty()).then(|| masker.scrub(&self.notes.join("; "))),
            fields: self.fields.into_iter().flat_map(|field| field.shown(masker)).collect(),
            warnings: self.warnings,
            imports: self.imports,
            pledges,
            ..Change::new(object, self.action, Sha256::digest(essence.to_string()).into())
        }
    }
}
