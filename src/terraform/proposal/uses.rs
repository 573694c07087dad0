//! The values that go into what a plan leaves unknown. The plan shows nothing of them, and an approval must cover them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cluster::{items, text};
use crate::terraform::configuration::{Configuration, of_argument};
use crate::terraform::secrets::sounds_secret;

/// By the address of an attribute, a digest of its value in all instances.
pub type Values = BTreeMap<String, [u8; 32]>;

struct Instance<'a> {
    /// Its key, or null.
    index: &'a Value,
    values: &'a Value,
    sensitive: &'a Value,
}

pub struct Uses<'a> {
    configuration: &'a Configuration,
    /// By address, without keys.
    instances: BTreeMap<String, Vec<Instance<'a>>>,
    now: &'a str,
    by_argument: HashMap<(String, String), Values>,
}

/// Without the keys of instances.
pub fn unkeyed(address: &str) -> String {
    let (mut plain, mut chars) = (String::new(), address.chars());
    let (mut is_in_key, mut is_quoted) = (false, false);
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '"' => is_quoted = !is_quoted,
            '[' | ']' if !is_quoted => is_in_key = c == '[',
            _ if !is_in_key => plain.push(c),
            _ => {}
        }
    }
    plain
}

pub fn is_data_source(address: &str) -> bool {
    let steps: Vec<_> = address.split('.').collect();
    steps.chunks(2).find(|pair| pair[0] != "module").is_some_and(|pair| pair[0] == "data")
}

impl<'a> Uses<'a> {
    /// `sources` are the data sources that were read.
    pub fn new(configuration: &'a Configuration, plan: &'a Value, sources: &[&'a Value]) -> Self {
        let mut instances = BTreeMap::<_, Vec<_>>::new();
        let read = sources.iter().map(|one| (*one, &one["values"], &one["sensitive_values"]));
        let managed = items(&plan["resource_changes"]).filter(|one| one["mode"] == "managed");
        let managed = managed.map(|one| (one, &one["change"]["after"], &one["change"]["after_sensitive"]));
        for (one, values, sensitive) in read.chain(managed).filter(|(_, values, _)| !values.is_null()) {
            let instance = Instance { index: &one["index"], values, sensitive };
            instances.entry(unkeyed(text(one, "/address"))).or_default().push(instance);
        }
        Self { configuration, instances, now: text(plan, "/timestamp"), by_argument: HashMap::new() }
    }

    /// What those arguments of a block use whose names are `wanted`.
    pub fn of(&mut self, address: &str, wanted: impl Fn(&str) -> bool) -> Values {
        let address = unkeyed(address);
        let Some((prefix, arguments)) = self.configuration.arguments(&address) else {
            // With no way to tell, it may use any.
            return self.values(&self.instances.keys().filter(|key| is_data_source(key)).cloned().collect(), false);
        };
        let mut all = Values::new();
        for name in arguments.keys().filter(|name| wanted(name)) {
            let key = (address.clone(), name.clone());
            if !self.by_argument.contains_key(&key) {
                let values = self.values(&self.configuration.reached(prefix, of_argument(arguments, name, &[])), false);
                self.by_argument.insert(key.clone(), values);
            }
            all.extend(self.by_argument[&key].clone());
        }
        all
    }

    /// Where the providers act. A token that they sign in with may be new each time.
    pub fn of_providers(&self) -> Values {
        self.values(&self.configuration.reached_by_providers(), true)
    }

    fn values(&self, references: &BTreeSet<String>, skips_credentials: bool) -> Values {
        let mut values = Values::new();
        for reference in references {
            let ends = reference.match_indices('.').map(|(end, _)| end).chain([reference.len()]);
            let mut addresses = ends.map(|end| reference.split_at(end));
            let Some((instances, path)) =
                addresses.find_map(|(address, path)| Some((self.instances.get(address)?, path)))
            else {
                // One that was not read to its end stands for all that it may be.
                let meant = self.instances.keys().filter(|address| {
                    is_data_source(address) && address.starts_with(&format!("{}.", reference.trim_end_matches('.')))
                });
                values.extend(self.values(&meant.cloned().collect(), skips_credentials));
                continue;
            };
            let steps: Vec<_> = path.split('.').skip(1).collect();
            let found: Vec<_> = instances
                .iter()
                .map(|instance| json!([instance.index, instance.at(&steps, skips_credentials)]))
                .collect();
            let timeless = if self.now.is_empty() {
                json!(found).to_string()
            } else {
                json!(found).to_string().replace(self.now, "")
            };
            values.insert(reference.clone(), Sha256::digest(timeless).into());
        }
        values
    }
}

impl Instance<'_> {
    /// As far as `steps` lead. A credential is what the provider marks as sensitive, under a name such as `token`.
    fn at(&self, steps: &[&str], skips_credentials: bool) -> Value {
        let (mut value, mut sensitive) = (self.values, self.sensitive);
        let is_skipped = |name: &str, marks: &Value| skips_credentials && marks[name] == true && sounds_secret(name);
        for (depth, step) in steps.iter().skip((!self.index.is_null()).into()).enumerate() {
            match value.get(step) {
                Some(_) if is_skipped(step, sensitive) => return Value::Null,
                Some(inner) => (value, sensitive) = (inner, &sensitive[step]),
                // An attribute that is not known yet.
                None if depth == 0 && !["*", ""].contains(step) => return Value::Null,
                None => break,
            }
        }
        let mut value = value.clone();
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|name, _| !is_skipped(name, sensitive));
        }
        value
    }
}
