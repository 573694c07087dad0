//! Asks a cluster what an account may do, where the answer cannot come from simply trying.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::{ApiError, Cluster, Route};
use crate::api::group_of;

/// How long a right that was revoked may still be believed.
const BELIEVED: Duration = Duration::from_secs(10);

/// With an empty namespace or name, for all of them.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Right {
    pub verb: &'static str,
    pub group: String,
    pub resource: String,
    pub subresource: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Right {
    pub fn to(verb: &'static str, route: &Route, namespace: &str) -> Self {
        let (group, resource) = (group_of(&route.api_version).to_owned(), route.plural.clone());
        Self { verb, group, resource, namespace: namespace.to_owned(), ..Self::default() }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }
}

/// An account, if any, and a right of it.
type Grant = (Option<Arc<str>>, Right);

/// When each was last confirmed. A refusal is not kept: the grant may be in the commit that is being applied.
#[derive(Default)]
pub struct Reviews(Mutex<HashMap<Grant, Instant>>);

impl Cluster {
    /// Whether it acts with anything but the daemon's own rights.
    pub fn is_bound(&self) -> bool {
        self.client.account().is_some() || !self.is_home()
    }

    pub async fn may(&self, right: Right) -> Result<bool, ApiError> {
        let grant = (self.client.account().cloned(), right);
        if !self.is_bound() || self.reviews.0.lock().get(&grant).is_some_and(|at| at.elapsed() < BELIEVED) {
            return Ok(true);
        }
        let asked = Instant::now();
        let is_allowed = self.client.review(json!(grant.1)).await?;
        let mut confirmed = self.reviews.0.lock();
        confirmed.retain(|_, at| at.elapsed() < BELIEVED);
        confirmed.extend(is_allowed.then_some((grant, asked)));
        Ok(is_allowed)
    }
}
