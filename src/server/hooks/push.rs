//! Asks for a reconcile after a push. A burst becomes one request at its start, and one after its last push.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::api::ObjectId;
use crate::cluster::{ApiError, Client};
use crate::engine::{Engine, request_reconcile};

/// The least time between two requests to one resource.
const GAP: Duration = Duration::from_millis(500);

/// When the latest request to each resource was made, or is going to be.
#[derive(Default)]
pub struct Pacer(Mutex<HashMap<ObjectId, Instant>>);

#[derive(Debug, PartialEq)]
enum Turn {
    Now,
    At(Instant),
    /// A request that has yet to be made covers this push too.
    Covered,
}

impl Pacer {
    fn turn(&self, id: &ObjectId) -> Turn {
        let (mut latest, now) = (self.0.lock(), Instant::now());
        latest.retain(|_, at| *at + GAP > now);
        match latest.get(id).copied() {
            Some(at) if at > now => Turn::Covered,
            Some(at) => Turn::At(*latest.entry(id.clone()).insert_entry(at + GAP).get()),
            None => {
                latest.insert(id.clone(), now);
                Turn::Now
            }
        }
    }

    /// A request that is put off is lost if the daemon dies first; but a daemon that starts fetches everything.
    pub async fn request(&self, engine: &Arc<Engine>, client: &Client, id: &ObjectId) -> Result<(), ApiError> {
        match self.turn(id) {
            Turn::Now => drop(request_reconcile(client, id).await?),
            Turn::At(later) => {
                let (engine, client, id) = (engine.clone(), client.clone(), id.clone());
                tokio::spawn(async move {
                    sleep_until(later).await;
                    if request_reconcile(&client, &id).await.is_err() {
                        engine.wake(&id);
                    }
                });
            }
            Turn::Covered => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn every_push_is_followed_by_a_request_and_requests_keep_their_distance() {
        let (pacer, id, start) = (Pacer::default(), ObjectId::resource("K", "a", "b"), Instant::now());
        let mut requests = Vec::new();
        for pause in [0, 10, 10, 470, 20, 10, 2000] {
            tokio::time::advance(Duration::from_millis(pause)).await;
            match pacer.turn(&id) {
                Turn::Now => requests.push(Instant::now()),
                Turn::At(later) => requests.push(later),
                Turn::Covered => {}
            }
            assert!(requests.last() >= Some(&Instant::now()));
        }
        assert_eq!(requests.iter().map(|at| (*at - start).as_millis()).collect::<Vec<_>>(), [0, 500, 1000, 2520]);
    }
}
