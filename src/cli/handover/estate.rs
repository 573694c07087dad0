//! The resources of Flux and its relatives in a cluster, and the order in which to stop them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::peers::{self, ALERT, HELM_RELEASE, Handover, KUSTOMIZATION, counterpart, flux_owners};
use crate::api::{ObjectId, crd};
use crate::cluster::{ApiError, Client, Discovery, items, text};

/// The kinds that write something.
const WRITERS: [&str; 6] = [
    KUSTOMIZATION.kind,
    HELM_RELEASE.kind,
    ALERT.kind,
    crd::TERRAFORM.kind,
    crd::MANAGED_WORKLOAD.kind,
    crd::WORKLOAD_POLICY.kind,
];

#[derive(Clone)]
pub struct Theirs {
    pub id: ObjectId,
    pub path: String,
    pub object: Value,
}

impl Theirs {
    pub fn is_at_rest(&self) -> bool {
        peers::is_at_rest(&self.object)
    }

    pub fn handover(&self) -> Option<Handover> {
        Handover::of(&self.object)
    }

    pub fn is_handed_over(&self) -> bool {
        self.is_at_rest() && matches!(self.handover(), Some(Handover::Suspended | Handover::Accepted))
    }

    /// The peers' resources that it has applied.
    pub fn children(&self) -> impl Iterator<Item = ObjectId> {
        let applied = items(&self.object["status"]["inventory"]["entries"]).filter_map(peers::inventory_entry);
        applied.map(|(id, _)| id).filter(|id| peers::peer(&id.group, &id.kind).is_some())
    }

    /// The field of its spec that stops it.
    pub fn switch(&self) -> &'static str {
        if self.id.group == peers::HYBERNATE { "dryRun" } else { "suspend" }
    }

    pub fn successor(&self) -> ObjectId {
        counterpart(&self.id).unwrap_or_else(|| self.id.clone())
    }

    fn parent(&self) -> Option<ObjectId> {
        flux_owners(&self.object).into_iter().find(|owner| *owner != self.id)
    }

    pub fn dependencies(&self) -> impl Iterator<Item = ObjectId> {
        items(&self.object["spec"]["dependsOn"]).map(|on| {
            ObjectId::new(
                &self.id.group,
                &self.id.kind,
                on["namespace"].as_str().unwrap_or(&self.id.namespace),
                text(on, "/name"),
            )
        })
    }
}

pub struct Estate(pub BTreeMap<ObjectId, Theirs>);

impl Estate {
    pub async fn read(client: &Client) -> Result<Self, ApiError> {
        let (discovery, mut all) = (Discovery::new(client.clone()), BTreeMap::new());
        for peer in peers::PEERS.into_iter().filter(|peer| WRITERS.contains(&peer.kind)) {
            let Some(route) = discovery.route_in_any_version(&peer.api_version(), peer.kind).await? else { continue };
            for object in client.list(&route.collection("")).await? {
                let id = ObjectId::new(
                    peer.group,
                    peer.kind,
                    text(&object, "/metadata/namespace"),
                    text(&object, "/metadata/name"),
                );
                all.insert(id.clone(), Theirs { path: route.object(&id.namespace, &id.name), id, object });
            }
        }
        Ok(Self(all))
    }

    /// Itself, and then what applies it, up to the top.
    fn lineage(&self, id: &ObjectId) -> Vec<ObjectId> {
        let mut lineage = vec![id.clone()];
        while let Some(parent) =
            lineage.last().and_then(|last| self.0.get(last)?.parent()).filter(|parent| !lineage.contains(parent))
        {
            lineage.push(parent);
        }
        lineage
    }

    /// `top` with all below it, or everything. Parents come first, so that none makes a new child meanwhile.
    pub fn tree(&self, top: Option<&ObjectId>) -> Vec<&Theirs> {
        let mut chosen: Vec<_> =
            self.0.values().filter(|one| top.is_none_or(|top| self.lineage(&one.id).contains(top))).collect();
        chosen.sort_by_cached_key(|one| self.lineage(&one.id).len());
        chosen
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parents_come_first_and_a_tree_has_only_what_is_below_its_top() {
        let id = |name: &str| ObjectId::new(KUSTOMIZATION.group, KUSTOMIZATION.kind, "ns", name);
        let one = |(name, parent): (&str, &str)| {
            let [namespace_label, name_label] = KUSTOMIZATION.owner_labels();
            let object = json!({"metadata": {"labels": {namespace_label: "ns", name_label: parent}}});
            (id(name), Theirs { id: id(name), path: String::new(), object })
        };
        let estate = Estate([("a", "b"), ("b", "top"), ("c", "top"), ("top", "top")].map(one).into());
        let names =
            |top: Option<&ObjectId>| Vec::from_iter(estate.tree(top).into_iter().map(|one| one.id.name.clone()));
        assert_eq!(names(None), ["top", "b", "c", "a"]);
        assert_eq!(names(Some(&id("b"))), ["b", "a"]);
    }
}
