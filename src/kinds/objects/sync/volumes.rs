//! Finds the volumes that the garbage collector would delete with an object, such as an operator's database.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::Value;

use super::Session;
use crate::api::ObjectId;
use crate::api::is_built_in;
use crate::cluster::{ApiError, Route, items, text};

/// Owners of owners, and so on.
const DEEPEST: usize = 4;

impl Session<'_> {
    /// By UID, a claim that each owner in the namespaces of `going` has, directly or not. What the account may not read is left out.
    pub(super) async fn volume_owners(&self, going: Vec<&ObjectId>) -> Result<HashMap<String, ObjectId>, ApiError> {
        let may_own =
            going.into_iter().filter(|id| id.is("apps", "StatefulSet") || !is_built_in(&id.group) && !id.is_resource());
        let mut owners = HashMap::new();
        for namespace in may_own.map(|id| &id.namespace).collect::<HashSet<_>>() {
            let claims = self.cluster.client.list(&Route::of::<PersistentVolumeClaim>().collection(namespace)).await;
            for claim in unless_forbidden(claims)? {
                let (namespace, name) = (text(&claim, "/metadata/namespace"), text(&claim, "/metadata/name"));
                self.add_owners(&claim, &ObjectId::new("", "PersistentVolumeClaim", namespace, name), &mut owners)
                    .await?;
            }
        }
        Ok(owners)
    }

    async fn add_owners(
        &self,
        claim: &Value,
        id: &ObjectId,
        owners: &mut HashMap<String, ObjectId>,
    ) -> Result<(), ApiError> {
        let references = |object: &Value| items(&object["metadata"]["ownerReferences"]).cloned().collect::<Vec<_>>();
        // A Pod's own claim is as short-lived as the Pod.
        let mut level: Vec<_> = references(claim).into_iter().filter(|owner| owner["kind"] != "Pod").collect();
        for _ in 0..DEEPEST {
            for owner in std::mem::take(&mut level) {
                if owners.insert(text(&owner, "/uid").to_owned(), id.clone()).is_some() {
                    continue;
                }
                let route =
                    self.cluster.discovery.route_in_any_version(text(&owner, "/apiVersion"), text(&owner, "/kind"));
                let Some(route) = route.await? else { continue };
                let live = self.cluster.client.get(&route.object(&id.namespace, text(&owner, "/name"))).await;
                level.extend(unless_forbidden(live)?.iter().flat_map(references));
            }
        }
        Ok(())
    }
}

fn unless_forbidden<T: Default>(reply: Result<T, ApiError>) -> Result<T, ApiError> {
    match reply {
        Err(error) if error.code() == Some(403) => Ok(T::default()),
        reply => reply,
    }
}
