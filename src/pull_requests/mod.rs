//! Plans pull requests, comments on them, and turns the reviews of a merged one into approvals.
//!
//! Each source has one task that polls, and each of its requests one that follows it. They run beside the engine, and
//! write nothing to the cluster but their own records and decisions.

mod comment;
mod desk;
mod follower;
mod merged;
mod open;
mod outcome;
mod planning;
mod polling;
mod record;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use url::Url;

use self::desk::Desk;
pub use self::planning::Workshop;
pub use self::record::Page;
use crate::api::ObjectId;
use crate::engine::Engine;
use crate::kinds::{Listing, Subscriber, Subscription};

pub struct PullRequests {
    engine: OnceLock<Weak<Engine>>,
    workshop: Arc<Workshop>,
    external_url: Option<Url>,
    /// By the source's UID.
    desks: Arc<Mutex<HashMap<String, Arc<Desk>>>>,
    readers: Arc<polling::Readers>,
}

impl PullRequests {
    pub fn new(workshop: Workshop, external_url: Option<Url>) -> Self {
        Self {
            engine: OnceLock::new(),
            workshop: workshop.into(),
            external_url,
            desks: Arc::default(),
            readers: Arc::default(),
        }
    }

    /// Until then nothing is planned.
    pub fn attach(&self, engine: &Arc<Engine>) {
        let _ = self.engine.set(Arc::downgrade(engine));
    }
}

impl Subscriber for PullRequests {
    fn renew(&self, subscription: Subscription) -> Option<String> {
        let (engine, uid, mut desks) =
            (self.engine.get()?.upgrade()?, subscription.source.uid.clone(), self.desks.lock());
        if let Some(desk) = desks.get(&uid) {
            desk.subscription.send_replace(subscription.into());
            return desk.failure();
        }
        let desk = Arc::new(Desk::new(engine, self.workshop.clone(), self.external_url.clone(), subscription));
        desks.insert(uid.clone(), desk.clone());
        let (desks, readers) = (self.desks.clone(), self.readers.clone());
        tokio::spawn(async move {
            polling::run(&desk, &readers).await;
            desks.lock().remove(&uid);
            // It may have been resumed meanwhile.
            desk.engine.wake(&desk.latest().source.id);
        });
        None
    }

    fn listing(&self, source_uid: &str, reader: &ObjectId) -> Option<Result<Arc<Listing>, String>> {
        self.readers.lock().entry(source_uid.to_owned()).or_default().insert(reader.clone());
        self.desks.lock().get(source_uid)?.listing.lock().clone()
    }
}
