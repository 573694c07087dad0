//! Finds where kinds are served, one group version at a time, so that a broken API affects only its own kinds.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{ApiError, Client, Route, text};
use crate::api::group_of;

pub struct Discovery {
    client: Client,
    /// Only what was found is kept: a kind that is missing now may be installed at any moment.
    routes: Mutex<HashMap<String, Vec<Arc<Route>>>>,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self { client, routes: Mutex::default() }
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
        if let Some(route) = self.route(api_version, kind).await? {
            return Ok(Some(route));
        }
        let group = group_of(api_version);
        if group.is_empty() {
            return Ok(None);
        }
        let listing = self.read(Route::base(&format!("{group}/")).trim_end_matches('/')).await?.unwrap_or_default();
        for version in listing["versions"].as_array().into_iter().flatten() {
            if let Some(route) = self.route(text(version, "/groupVersion"), kind).await? {
                return Ok(Some(route));
            }
        }
        Ok(None)
    }

    /// To be called when a route turns out to lead nowhere.
    pub fn forget(&self, api_version: &str) {
        self.routes.lock().remove(api_version);
    }

    async fn read(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.client.read(path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}

fn routes_in(api_version: &str, list: &Value) -> Vec<Arc<Route>> {
    let resources = || list["resources"].as_array().into_iter().flatten();
    let route = |resource: &Value| {
        let plural = text(resource, "/name");
        Arc::new(Route {
            api_version: api_version.to_owned(),
            kind: text(resource, "/kind").to_owned(),
            plural: plural.to_owned(),
            namespaced: resource["namespaced"] == true,
            has_status: resources().any(|other| text(other, "/name").strip_suffix("/status") == Some(plural)),
        })
    };
    resources().filter(|resource| !text(resource, "/name").contains('/')).map(route).collect()
}

/// Whether kube-apiserver itself serves the group. Some CRDs, such as the Gateway API's, end in `k8s.io` too.
pub fn is_built_in(group: &str) -> bool {
    const NAMED: [&str; 13] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| NAMED.contains(&name))
}
