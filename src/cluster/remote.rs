//! Other clusters. Each has its own connections, watches and heartbeat, for as long as any resource uses it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;

use super::{ApiError, Client, Cluster, Connection, Notify};
use crate::api::names::manager;
use crate::process::blocking;
use crate::term::Term;

/// Both the time between two heartbeats, and how long the answer to one may take.
const HEARTBEAT: Duration = Duration::from_secs(5);

type OnChange = dyn Fn(&Arc<str>) + Send + Sync;

pub struct Remote {
    pub cluster: Cluster,
    _closer: DropGuard,
}

pub struct Remotes {
    /// By the digest of the connection, so that only the same credentials share anything.
    open: Mutex<HashMap<[u8; 32], Weak<Remote>>>,
    concurrency: usize,
    term: Arc<Term>,
    notify: Arc<Notify>,
    on_change: Arc<OnChange>,
}

impl Remote {
    /// For a single plan.
    pub async fn unwatched(connection: Connection, concurrency: usize) -> Result<Cluster, String> {
        let place = connection.config.cluster_url.to_string().trim_end_matches('/').into();
        let client = blocking(move || Client::new(connection, manager::ENGINE, concurrency)).await;
        Ok(Cluster { place, ..Cluster::unwatched(client.map_err(|_| "its certificate, key or token cannot be used")?) })
    }
}

impl Remotes {
    /// `on_change` is told the place of a cluster that has gone down or come back.
    pub fn new(concurrency: usize, term: Arc<Term>, notify: Arc<Notify>, on_change: Arc<OnChange>) -> Self {
        Self { open: Mutex::default(), concurrency, term, notify, on_change }
    }

    /// Makes no request. The error says what is wrong with the connection.
    pub async fn open(&self, connection: Connection) -> Result<Arc<Remote>, String> {
        let digest = connection.digest;
        if let Some(remote) = self.open.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(remote);
        }
        let Cluster { client, place, .. } = Remote::unwatched(connection, self.concurrency).await?;
        let mut open = self.open.lock();
        open.retain(|_, remote| remote.strong_count() > 0);
        if let Some(remote) = open.get(&digest).and_then(Weak::upgrade) {
            return Ok(remote);
        }
        let (outage, link) = watch::channel(None);
        let probe = client.with_own_queue().over(watch::channel(None).1);
        let client = client.over(link).within(Some(self.term.clone()));
        let cluster = Cluster { place: place.clone(), ..Cluster::new(client, self.notify.clone()) };
        let closed = cluster.watches.closed.clone();
        tokio::spawn(closed.clone().run_until_cancelled_owned(beat(probe, place, outage, self.on_change.clone())));
        let remote = Arc::new(Remote { cluster, _closer: closed.drop_guard() });
        open.insert(digest, Arc::downgrade(&remote));
        Ok(remote)
    }
}

/// Without it, each request to a cluster that has gone silent would take its whole timeout to fail.
async fn beat(probe: Client, place: Arc<str>, outage: watch::Sender<Option<String>>, on_change: Arc<OnChange>) {
    loop {
        let why = match timeout(HEARTBEAT, probe.relay("/version", "application/json")).await {
            Ok(Err(ApiError::Unreachable(why))) => Some(why),
            Ok(Err(error @ ApiError::TooLarge(_))) => Some(error.to_string()),
            Ok(_) => None,
            Err(_) => Some(format!("it was silent for {} s", HEARTBEAT.as_secs())),
        };
        let is_down = why.is_some();
        if outage.send_replace(why).is_some() != is_down {
            on_change(&place);
        }
        sleep(if is_down { HEARTBEAT / 5 } else { HEARTBEAT }).await;
    }
}
