//! Objects to cluster: talking to the API server, watching it, and keeping a set of objects applied.

mod api_error;
mod catalog;
mod client;
mod connection;
mod credentials;
mod discovery;
mod exec_plugin;
pub mod health;
mod inputs;
pub mod kubeconfig;
mod marks;
pub mod parts;
mod relay;
mod remote;
mod replies;
mod reply_limit;
mod rights;
mod route;
pub mod schema;
mod store;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use api_error::ApiError;
pub use catalog::{Catalog, RecordSet};
pub use client::{Client, Patch, User};
pub use connection::Connection;
pub use credentials::{Credential, Credentials, Issuer};
pub use discovery::Discovery;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
pub use inputs::{InputError, Inputs, keys_of};
pub use marks::{FLUX_MARKS, SPARING_MARKS, has_mark, is_spared, marked};
pub use relay::Relay;
pub use remote::{Remote, Remotes};
pub use replies::Recent;
pub use rights::Right;
pub use route::Route;
use serde_json::Value;
pub use store::{SECRET_TYPE, Slot, Store, StoreError};
pub use watch::{Metadata, Notify, Touch, Watches, follow};

use crate::api::ObjectId;
use crate::api::names::label;

/// The [`Cluster::place`] of the daemon's own cluster.
pub const HOME: &str = "";
/// That of one whose kubeconfig cannot be read.
pub const UNKNOWN: &str = "?";

/// One cluster, as one identity sees it. Discovery and watches are shared by all identities, so what the watches know
/// may be used only as far as [`Self::may`] allows.
#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub discovery: Arc<Discovery>,
    pub watches: Watches,
    /// Tells it from other clusters: [`HOME`], [`UNKNOWN`], or the address of its API server.
    pub place: Arc<str>,
    reviews: Arc<rights::Reviews>,
}

impl Cluster {
    /// `notify` is told the owner of each managed object that changes.
    pub fn new(client: Client, notify: Arc<Notify>) -> Self {
        Self { watches: Watches::new(client.clone(), notify), ..Self::unwatched(client) }
    }

    /// For a single plan: it needs no right to list or watch, and reads every object.
    pub fn unwatched(client: Client) -> Self {
        let discovery = Arc::new(Discovery::new(client.clone()));
        Self { discovery, watches: Watches::none(), place: HOME.into(), reviews: Arc::default(), client }
    }

    pub fn acting_as(&self, namespace: &str, account: Option<&str>) -> Self {
        let client = account.map_or(self.client.clone(), |account| self.client.acting_as(namespace, account));
        Self { client, ..self.clone() }
    }

    /// Every write is a dry run, and what is read leaves the watches as they are.
    pub fn read_only(&self) -> Self {
        Self { client: self.client.dry_run().with_own_queue(), watches: self.watches.read_only(), ..self.clone() }
    }

    /// Stands in for a cluster that cannot be reached. Every request to it fails.
    pub fn severed(&self, why: &str) -> Self {
        let client = self.client.over(tokio::sync::watch::channel(Some(why.to_owned())).1);
        Self { place: UNKNOWN.into(), ..Self::unwatched(client) }
    }

    pub fn is_home(&self) -> bool {
        &*self.place == HOME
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

/// Runs `work` on all items, a bounded number at a time, and returns the results in no particular order.
pub async fn concurrently<I, T, F: Future<Output = T>>(
    client: &Client,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> F,
) -> Vec<T> {
    let mut items = items.into_iter();
    let mut running: FuturesUnordered<F> = items.by_ref().take(client.concurrency()).map(&work).collect();
    let mut results = Vec::new();
    while let Some(result) = running.next().await {
        results.push(result);
        running.extend(items.next().map(&work));
    }
    results
}
