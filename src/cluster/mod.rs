//! Objects to cluster: talking to the API server, watching it, and keeping a set of objects applied.

mod client;
mod discovery;
pub mod health;
mod inputs;
pub mod parts;
mod relay;
mod store;
pub mod sync;
mod watch;

use std::collections::BTreeMap;

pub use client::{ApiError, Client, Patch, Route};
pub use discovery::Discovery;
pub use inputs::{InputError, Inputs, keys_of};
pub use relay::Relay;
use serde_json::Value;
pub use store::{Slot, Store, StoreError};
pub use watch::{Metadata, Touch, Watches, follow};

use crate::{api::names::label, plan::ObjectId};

pub struct Cluster {
    pub client: Client,
    pub discovery: Discovery,
    pub watches: Watches,
}

impl Cluster {
    /// `notify` is told the owner of each managed object that changes.
    pub fn new(client: Client, notify: impl Fn(&ObjectId, Touch) + Send + Sync + 'static) -> Self {
        Self { discovery: Discovery::new(client.clone()), watches: Watches::new(client.clone(), notify), client }
    }

    /// For a single plan: it needs no right to list or watch, and reads every object.
    pub fn unwatched(client: Client) -> Self {
        Self { discovery: Discovery::new(client.clone()), watches: Watches::none(), client }
    }
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items of a list, or none.
pub fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn owner_from<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<ObjectId> {
    Some(ObjectId::resource(get(label::OWNER_KIND)?, get(label::OWNER_NAMESPACE)?, get(label::OWNER_NAME)?))
}

/// The resource that applied a live object.
pub fn owner_of(object: &Value) -> Option<ObjectId> {
    owner_from(|key| object["metadata"]["labels"][key].as_str())
}

fn owner_in(labels: &BTreeMap<String, String>) -> Option<ObjectId> {
    owner_from(|key| labels.get(key).map(String::as_str))
}

/// Whether resource version `a` is older than `b`. If either is no number, it is taken not to be.
pub fn is_older(a: &str, b: &str) -> bool {
    matches!((a.parse::<u128>(), b.parse::<u128>()), (Ok(a), Ok(b)) if a < b)
}
