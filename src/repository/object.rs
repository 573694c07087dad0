//! A rendered object, with its place in the cluster.

use std::sync::Arc;

use serde_json::Value;

use crate::api::crd::{HELM_RELEASE, RESOURCE_SET};
use crate::api::names::GROUP;
use crate::api::{Common, ObjectId};
use crate::cluster::text;
use crate::flux::Parent;
use crate::render::Manifest;

#[derive(Clone)]
pub struct Object {
    /// With the namespace that it inherits.
    pub id: ObjectId,
    pub manifest: Arc<Manifest>,
    /// The Kustomization that applies it.
    pub owner: Option<ObjectId>,
}

impl Object {
    pub(super) fn new(manifest: Arc<Manifest>, parent: &Parent, owner: Option<&ObjectId>) -> Self {
        let id = &manifest.id;
        // Without a cluster, a kind's scope is known only by its name.
        let is_global =
            id.is_namespace() || id.is_crd() || id.kind.starts_with("Cluster") || id.kind.ends_with("Class");
        let id = if is_global { id.in_namespace("") } else { parent.place(id, &id.group) };
        Self { id, manifest, owner: owner.cloned() }
    }

    pub(super) fn is_set(&self) -> bool {
        self.id.is(GROUP, RESOURCE_SET.kind)
    }

    pub fn spec(&self) -> Value {
        self.manifest.value()["spec"].take()
    }

    pub fn common(&self) -> Common {
        Common::read(&self.id, &self.spec())
    }

    /// What a resource reads of its source.
    pub fn path(&self) -> String {
        text(&self.spec(), if self.id.kind == HELM_RELEASE.kind { "/chart/spec/chart" } else { "/path" }).to_owned()
    }
}
