//! Kubernetes Events, and the log lines that mirror them. Sending one never delays a reconcile.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use serde_json::json;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::TaskTracker;
use tracing::{debug, info, warn};

use super::Resource;
use crate::api::names::API_VERSION;
use crate::api::{ObjectId, Reason};
use crate::cluster::{Client, Route};
use crate::plan::{printable, truncate};

const MOST_QUEUED: usize = 10_000;
const MOST_IN_FLIGHT: usize = 2;
const LONGEST_DELAY: Duration = Duration::from_secs(15);
const LONGEST_MESSAGE: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Normal,
    Warning,
}

pub struct Events {
    client: Client,
    queued: TaskTracker,
    in_flight: Arc<Semaphore>,
    /// It has a receiver for each reconcile that waits for a worker.
    backlog: watch::Sender<()>,
}

impl Events {
    pub fn new(client: Client) -> Self {
        let in_flight = Arc::new(Semaphore::new(MOST_IN_FLIGHT));
        Self { client, queued: TaskTracker::new(), in_flight, backlog: watch::Sender::default() }
    }

    /// While reconciles wait for a worker, events leave the API server to them, for up to [`LONGEST_DELAY`].
    pub async fn delayed_during<T>(&self, wait: impl Future<Output = T>) -> T {
        let _waiting = self.backlog.subscribe();
        wait.await
    }

    pub fn send(&self, about: &Resource, severity: Severity, reason: Reason, message: &str) {
        let (id, reason) = (about.id.clone(), reason.as_str());
        match severity {
            Severity::Normal => info!(resource = %id, reason, "{}", printable(message)),
            Severity::Warning => warn!(resource = %id, reason, "{}", printable(message)),
        }
        if self.queued.len() >= MOST_QUEUED {
            return;
        }
        let (now, uid, reason) = (Timestamp::now(), about.uid.clone(), reason.to_owned());
        let message = truncate(message, LONGEST_MESSAGE);
        // Made when its turn comes: thousands may wait, and a JSON tree is large.
        let event = move |id: &ObjectId| {
            json!({
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"name": format!("{}.{:x}", id.name, now.as_nanosecond())},
                "involvedObject": {
                    "apiVersion": API_VERSION, "kind": id.kind, "namespace": id.namespace, "name": id.name, "uid": uid,
                },
                "type": if severity == Severity::Normal { "Normal" } else { "Warning" },
                "reason": reason,
                "message": message,
                "source": {"component": "moorline"},
                "reportingComponent": "moorline",
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            })
        };
        let (client, in_flight, backlog) = (self.client.clone(), self.in_flight.clone(), self.backlog.clone());
        self.queued.spawn(async move {
            let _ = tokio::time::timeout(LONGEST_DELAY, backlog.closed()).await;
            let _permit = in_flight.acquire().await;
            let collection = Route::of::<Event>().collection(&id.namespace);
            if let Err(error) = Box::pin(client.brief().create(&collection, &event(&id))).await {
                debug!(resource = %id, %error, "could not record an event");
            }
        });
    }

    pub async fn flush(&self) {
        self.queued.close();
        self.queued.wait().await;
    }
}
