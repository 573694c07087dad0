//! Finds what would go with a Namespace or CRD although no resource has applied it.

use serde_json::Value;

use super::Session;
use super::inventory::Inventory;
use crate::api::ObjectId;
use crate::cluster::{ApiError, Route, concurrently, is_spared, items, owner_of, text};
use crate::ownership::Candidate;
use kube::api::ListParams;

/// Of each kind. A kind with more is named as not listed in full.
const MOST_READ: u32 = 500;

#[derive(Default)]
pub struct Contents {
    pub objects: Vec<ObjectId>,
    /// One of them that is marked as never to be deleted.
    pub spared: Option<ObjectId>,
    /// The kinds that could not be listed, or not to the end.
    pub unlisted: Vec<String>,
}

/// A kind whose objects the container may hold.
struct Collection {
    api_version: String,
    kind: String,
    path: String,
}

/// Whether Kubernetes makes it by itself, or deletes it with another object.
fn is_incidental(id: &ObjectId, object: &Value) -> bool {
    items(&object["metadata"]["ownerReferences"]).next().is_some()
        || !object["metadata"]["deletionTimestamp"].is_null()
        || id.is("", "ServiceAccount") && id.name == "default"
        || id.is("", "ConfigMap") && id.name == "kube-root-ca.crt"
}

/// Whether the objects of a kind from discovery are stored, and are worth a reader's time.
fn is_worth_listing(resource: &Value) -> bool {
    let can = |verb: &str| items(&resource["verbs"]).any(|known| known == verb);
    resource["namespaced"] == true
        && can("list")
        && can("delete")
        && !["Event", "Endpoints", "Lease"].contains(&text(resource, "/kind"))
}

impl Session<'_> {
    pub(super) async fn contents(&self, container: &Candidate, live: &Value, inventory: &Inventory) -> Contents {
        let mut contents = Contents::default();
        let collections = if container.id.is_crd() {
            Vec::from_iter(defined_by(live))
        } else {
            self.collections_in(&container.id.name, &mut contents.unlisted).await
        };
        let client = &self.cluster.client;
        let pages = concurrently(client, collections, |collection| async move {
            (client.page(&collection.path, &ListParams::default().limit(MOST_READ)).await, collection)
        });
        for (page, Collection { api_version, kind, .. }) in pages.await {
            if page.as_ref().map_or(true, |page| !text(page, "/metadata/continue").is_empty()) {
                contents.unlisted.push(kind.clone());
            }
            for object in items(&page.unwrap_or_default()["items"]) {
                let (namespace, name) = (text(object, "/metadata/namespace"), text(object, "/metadata/name"));
                let id = ObjectId::new(crate::api::group_of(&api_version), &kind, namespace, name);
                let is_recorded = inventory.manifest(&id).is_some()
                    || owner_of(object).is_some_and(|owner| self.neighbours.ownership().has(&owner, &id));
                if is_recorded || is_incidental(&id, object) {
                    continue;
                }
                if is_spared(object) {
                    contents.spared = Some(id.clone());
                }
                contents.objects.push(id);
            }
        }
        contents.objects.sort();
        contents.unlisted.sort();
        contents
    }

    async fn collections_in(&self, namespace: &str, unlisted: &mut Vec<String>) -> Vec<Collection> {
        let client = &self.cluster.client;
        let groups: Result<Value, ApiError> = client.read("/apis").await;
        let groups = groups.inspect_err(|_| unlisted.push("the kinds of every API group".into())).unwrap_or_default();
        let versions = items(&groups["groups"]).map(|group| text(group, "/preferredVersion/groupVersion"));
        let versions: Vec<_> = versions.chain(["v1"]).map(str::to_owned).collect();
        let lists =
            concurrently(
                client,
                versions,
                |version| async move { (client.read(&Route::base(&version)).await, version) },
            );
        let mut collections = Vec::new();
        for (list, api_version) in lists.await {
            let list = list.inspect_err(|_| unlisted.push(format!("the kinds of {api_version}"))).unwrap_or_default();
            for resource in items(&list["resources"]).filter(|resource| is_worth_listing(resource)) {
                let path = format!("{}/namespaces/{namespace}/{}", Route::base(&api_version), text(resource, "/name"));
                collections.push(Collection {
                    api_version: api_version.clone(),
                    kind: text(resource, "/kind").into(),
                    path,
                });
            }
        }
        collections
    }
}

fn defined_by(crd: &Value) -> Option<Collection> {
    let version = items(&crd["spec"]["versions"]).find(|version| version["served"] == true)?;
    let api_version = format!("{}/{}", text(crd, "/spec/group"), text(version, "/name"));
    let path = format!("{}/{}", Route::base(&api_version), text(crd, "/spec/names/plural"));
    Some(Collection { api_version, kind: text(crd, "/spec/names/kind").into(), path })
}
