//! Finds where kinds are served, one group version at a time, so that a broken API affects only its own kinds.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::replies::{Recent, Replies};
use super::{ApiError, Client, Route};
use crate::api::group_of;

pub struct Discovery {
    client: Client,
    /// Only what was found is kept: a kind that is missing now may be installed at any moment.
    routes: Mutex<HashMap<String, Vec<Arc<Route>>>>,
    /// For each path that has been missing, when the last request that found it so began.
    missing: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Instant>>>>,
    /// Kept while anyone has a use for them.
    replies: Mutex<Weak<Replies>>,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self { client, routes: Mutex::default(), missing: Mutex::default(), replies: Mutex::default() }
    }

    pub fn replies_since(&self, since: Instant) -> Recent {
        let mut shared = self.replies.lock();
        let replies = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&replies);
        Recent { replies, since }
    }

    /// As [`Self::route_in_any_version`], but it takes the word of a request that began after `since` and found no such group.
    pub async fn route_as_of(
        &self,
        api_version: &str,
        kind: &str,
        since: Instant,
    ) -> Result<Option<Arc<Route>>, ApiError> {
        let missing = self.missing.lock().get(&group_path(api_version)).cloned();
        if let Some(began) = missing
            && *began.lock().await > since
        {
            return Ok(None);
        }
        self.route_in_any_version(api_version, kind).await
    }

    /// `None` if the server says that it does not serve the kind in this version.
    pub async fn route(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Route>>, ApiError> {
        let find = |routes: &Vec<Arc<Route>>| routes.iter().find(|route| route.kind == kind).cloned();
        if let Some(route) = self.routes.lock().get(api_version).and_then(find) {
            return Ok(Some(route));
        }
        let Some(list) = self.read(&Route::base(api_version)).await? else { return Ok(None) };
        let routes = routes_in(api_version, &list);
        let found = find(&routes);
        self.routes.lock().insert(api_version.to_owned(), routes);
        Ok(found)
    }

    /// As [`Self::route`], falling back on any other version of the group. `None` means that no such object can exist.
    pub async fn route_in_any_version(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Route>>, ApiError> {
        let (group, path) = (group_of(api_version), &group_path(api_version));
        // A group that was missing most likely still is, and then one request settles it.
        let was_missing = self.missing.lock().contains_key(path) && !self.routes.lock().contains_key(api_version);
        if was_missing && self.read::<APIGroup>(path).await?.is_none() {
            return Ok(None);
        }
        if let Some(route) = self.route(api_version, kind).await? {
            return Ok(Some(route));
        }
        if group.is_empty() {
            return Ok(None);
        }
        let Some(group) = self.read::<APIGroup>(path).await? else { return Ok(None) };
        for version in &group.versions {
            if let Some(route) = self.route(&version.group_version, kind).await? {
                return Ok(Some(route));
            }
        }
        Ok(None)
    }

    /// To be called when a route turns out to lead nowhere.
    pub fn forget(&self, api_version: &str) {
        self.routes.lock().remove(api_version);
    }

    /// Those who ask for a missing path at once share one request, which begins after they have asked.
    async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        let unreadable = |error| ApiError::Unreachable(format!("the reply from {path} is malformed: {error}"));
        let (asked, known) = (Instant::now(), self.missing.lock().get(path).cloned());
        let mut last = match &known {
            Some(known) => Some(known.lock().await),
            None => None,
        };
        if last.as_ref().is_some_and(|began| **began > asked) {
            return Ok(None);
        }
        let began = Instant::now();
        match self.client.read(path).await {
            Err(error) if error.code() == Some(404) => {
                match &mut last {
                    Some(last) => **last = began,
                    None => _ = self.missing.lock().insert(path.to_owned(), Arc::new(began.into())),
                }
                Ok(None)
            }
            reply => {
                self.missing.lock().remove(path);
                serde_json::from_value(reply?).map(Some).map_err(unreadable)
            }
        }
    }
}

fn group_path(api_version: &str) -> String {
    Route::base(&format!("{}/", group_of(api_version))).trim_end_matches('/').to_owned()
}

fn routes_in(api_version: &str, list: &APIResourceList) -> Vec<Arc<Route>> {
    let route = |resource: &APIResource| {
        Arc::new(Route {
            api_version: api_version.to_owned(),
            kind: resource.kind.clone(),
            plural: resource.name.clone(),
            namespaced: resource.namespaced,
            is_watchable: resource.verbs.iter().any(|verb| verb == "watch"),
            has_status: list.resources.iter().any(|other| other.name.strip_suffix("/status") == Some(&resource.name)),
        })
    };
    list.resources.iter().filter(|resource| !resource.name.contains('/')).map(route).collect()
}
