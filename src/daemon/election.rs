//! Leader election on a Lease.
//!
//! No two clocks are compared. A leader writes for two thirds of the duration after it *sent* a renewal, and a candidate
//! takes over a whole duration after it last *saw* the Lease change.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::api::names::HOME_NAMESPACE;
use crate::api::names::lease_name;
use crate::cluster::{ApiError, Client, Patch, Route, text};
use crate::process::{blocking, identity};
use crate::server::Probe;
use crate::term::{Moment, Term};

/// Lets a daemon that is restarted on the same machine lead at once.
const PROCESS_ANNOTATION: &str = "moorline.dev/process";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not use Lease {HOME_NAMESPACE}/{0}: {1}")]
    Api(String, ApiError),
    #[error("another moorline, {1}, holds Lease {HOME_NAMESPACE}/{0}; --once cannot run beside it")]
    Taken(String, String),
    #[error("Lease {HOME_NAMESPACE}/{0} is no longer this daemon's, so it has stopped; start it again to stand by")]
    Deposed(String),
}

pub struct Election {
    /// Its own, so that a renewal never queues behind an apply.
    client: Client,
    name: String,
    identity: String,
    duration: Duration,
    term: Arc<Term>,
    probe: Arc<Probe>,
}

/// Another's claim, as it last changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    holder: String,
    renewed: String,
    lapses: Instant,
}

/// The claim that is in the way at `now`, given the one that was. `lease` is null if there is none.
fn obstacle(lease: &Value, earlier: Option<Sighting>, now: Instant) -> Option<Sighting> {
    let (holder, renewed) = (text(lease, "/spec/holderIdentity"), text(lease, "/spec/renewTime"));
    let lasts = Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default());
    match earlier {
        // Its holder has yet to learn that it was deleted.
        earlier if lease.is_null() => earlier.filter(|seen| now < seen.lapses),
        _ if holder.is_empty() => None,
        Some(seen) if seen.holder == holder && seen.renewed == renewed => Some(seen).filter(|seen| now < seen.lapses),
        _ => Some(Sighting { holder: holder.to_owned(), renewed: renewed.to_owned(), lapses: now + lasts }),
    }
}

fn stamp() -> String {
    format!("{:.6}", Timestamp::now())
}

impl Election {
    pub fn new(client: Client, shard: Option<&str>, duration: Duration, term: Arc<Term>, probe: Arc<Probe>) -> Self {
        let name = lease_name(shard);
        let identity = format!("{}_{}", identity::host(), hex::encode(rand::random::<[u8; 6]>()));
        Self { client, name, identity, duration, term, probe }
    }

    fn path(&self) -> String {
        Route::of::<Lease>().object(HOME_NAMESPACE, &self.name)
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let reply = timeout(self.duration / 2, request).await.unwrap_or(Err(ApiError::TimedOut));
        self.probe.note(reply.as_ref().err(), self.duration);
        reply
    }

    /// Returns the claim that is in the way, or `None` once this daemon leads.
    pub async fn attempt(&self, earlier: Option<Sighting>) -> Result<Option<Sighting>, Error> {
        let failed = |error| Error::Api(self.name.clone(), error);
        loop {
            let lease = self.in_time(self.client.get(&self.path())).await.map_err(failed)?.unwrap_or_default();
            let mark = lease["metadata"]["annotations"][PROCESS_ANNOTATION].as_str().unwrap_or_default().to_owned();
            let is_free =
                lease["spec"]["holderIdentity"] == self.identity || blocking(move || identity::has_ended(&mark)).await;
            if let Some(claim) = obstacle(&lease, earlier.clone(), Instant::now()).filter(|_| !is_free) {
                return Ok(Some(claim));
            }
            match self.take(&lease).await {
                Err(error) if error.is_conflict() => {}
                taken => return taken.map(|()| None).map_err(failed),
            }
        }
    }

    /// Fails if the Lease is no longer `lease`.
    async fn take(&self, lease: &Value) -> Result<(), ApiError> {
        let (mark, sent) = (blocking(identity::own_mark).await, Moment::now());
        let taken = json!({
            "metadata": {
                "name": self.name,
                "resourceVersion": lease["metadata"]["resourceVersion"],
                "annotations": {PROCESS_ANNOTATION: mark},
            },
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u32,
                "acquireTime": stamp(),
                "renewTime": stamp(),
                "leaseTransitions": lease["spec"]["leaseTransitions"].as_u64().map_or(0, |count| count + 1),
            },
        });
        if lease.is_null() {
            self.in_time(self.client.create(&Route::of::<Lease>().collection(HOME_NAMESPACE), &taken)).await?;
        } else {
            self.in_time(self.client.patch(&self.path(), Patch::Merge, &taken)).await?;
        }
        self.extend_from(sent);
        Ok(())
    }

    fn extend_from(&self, sent: Moment) {
        self.term.extend(sent.plus(self.duration * 2 / 3));
    }

    /// Returns once this daemon leads. With `once`, fails as soon as the leader shows that it lives.
    pub async fn wait(&self, mut claim: Sighting, once: bool) -> Result<(), Error> {
        info!("standing by: {} holds Lease {HOME_NAMESPACE}/{}", claim.holder, self.name);
        let mut is_failing = false;
        loop {
            sleep(self.duration / 15).await;
            match self.attempt(Some(claim.clone())).await {
                Ok(None) => return Ok(()),
                Ok(Some(now)) if once && now != claim => return Err(Error::Taken(self.name.clone(), now.holder)),
                Ok(Some(now)) => (claim, is_failing) = (now, false),
                Err(error) if once => return Err(error),
                Err(error) if !std::mem::replace(&mut is_failing, true) => warn!("{error}"),
                Err(_) => {}
            }
        }
    }

    /// Changes one field of the spec, if this daemon is still the holder.
    async fn set_as_holder(&self, field: &str, value: &str) -> Result<Value, ApiError> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": format!("/spec/{field}"), "value": value},
        ]);
        self.in_time(self.client.patch(&self.path(), Patch::Json, &patch)).await
    }

    /// Returns whether it is still this daemon's.
    async fn renew(&self) -> Result<bool, ApiError> {
        let sent = Moment::now();
        let Err(refusal) = self.set_as_holder("renewTime", &stamp()).await else {
            self.extend_from(sent);
            return Ok(true);
        };
        match self.in_time(self.client.get(&self.path())).await? {
            Some(lease) if lease["spec"]["holderIdentity"] == self.identity => Err(refusal),
            None if self.term.holds() => self.take(&Value::Null).await.map(|()| true),
            _ => Ok(false),
        }
    }

    /// Renews it until another has taken it. A term that lapses begins again if no one has led meanwhile, so an
    /// outage of the API server ends no daemon.
    pub async fn keep(&self) -> Error {
        info!("leading, as {} on Lease {HOME_NAMESPACE}/{}", self.identity, self.name);
        let mut is_failing = false;
        loop {
            sleep(self.duration / if is_failing { 15 } else { 5 }).await;
            match self.renew().await {
                Ok(true) => is_failing = false,
                Ok(false) => break,
                Err(error) if !std::mem::replace(&mut is_failing, true) => {
                    warn!("{}", Error::Api(self.name.clone(), error));
                }
                Err(_) => {}
            }
        }
        self.term.end();
        Error::Deposed(self.name.clone())
    }

    /// So that a successor need not wait. If that fails, the Lease runs out by itself.
    pub async fn resign(&self) {
        if self.term.holds() {
            self.term.end();
            let _ = timeout(Duration::from_secs(1), self.set_as_holder("holderIdentity", "")).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_lasts_its_own_duration_from_when_it_was_seen_to_change() {
        let lease = |holder: &str, at: &str| json!({"spec": {"holderIdentity": holder, "renewTime": at, "leaseDurationSeconds": 15}});
        let start = Instant::now();
        let after = |seconds| start + Duration::from_secs(seconds);
        let seen = obstacle(&lease("a", "1970"), None, start);
        assert!(seen.is_some(), "what its own clock says does not count");
        let is_free = |lease: &Value, seconds| obstacle(lease, seen.clone(), after(seconds)).is_none();
        assert_eq!([14, 15].map(|seconds| is_free(&lease("a", "1970"), seconds)), [false, true]);
        assert_eq!([14, 15].map(|seconds| is_free(&Value::Null, seconds)), [false, true]);
        assert!(!is_free(&lease("a", "1971"), 99) && !is_free(&lease("b", "1970"), 99));
        assert!(is_free(&lease("", "1970"), 0));
        assert_eq!(obstacle(&Value::Null, None, start), None);
    }
}
