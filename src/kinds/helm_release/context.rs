//! What rendering a release needs.

use parking_lot::Mutex;

use super::shown::ShownRender;
use crate::api::HelmReleaseSpec;
use crate::cloud::Identities;
use crate::cluster::{Client, Discovery, Recent, Store};
use crate::engine::{Context, Resource};
use crate::kinds::subject::Access;
use crate::plan::DigestKey;
use crate::process::Sandbox;
use crate::source::{Artifact, Tree};
use std::sync::Arc;
use std::time::Instant;

/// What a preview has in place of a reconcile's context.
pub struct Previewing<'a> {
    pub access: &'a Access,
    pub source_identities: &'a Identities,
    /// Gets the new render, if that is worth keeping until the merge.
    pub render: Mutex<Option<ShownRender>>,
}

/// What rendering needs, in the daemon or for a preview.
pub struct RenderContext<'a> {
    /// With one, what is read wakes the resource when it changes, and a new render is stored.
    pub cx: Option<&'a Context>,
    pub previewing: Option<&'a Previewing<'a>>,
    /// For the cluster that the release is in.
    pub client: &'a Client,
    /// For the one that the resource is in.
    pub home: &'a Client,
    pub identities: Identities,
    pub discovery: &'a Discovery,
    pub store: &'a Store,
    pub key: &'a DigestKey,
    pub sandbox: &'a Arc<Sandbox>,
    pub resource: &'a Resource,
    pub spec: &'a HelmReleaseSpec,
    pub source: &'a Resource,
    pub tree: Arc<dyn Tree>,
    /// The source's.
    pub revision: &'a str,
    /// The cluster is as the release will find it. Before that, a render only tells what it would claim.
    pub is_final: bool,
    /// What the chart has looked up has changed since it was last rendered.
    pub has_new_lookups: bool,
}

impl<'a> RenderContext<'a> {
    /// In the daemon, for a render that is not final.
    pub fn of(
        cx: &'a Context,
        key: &'a DigestKey,
        sandbox: &'a Arc<Sandbox>,
        spec: &'a HelmReleaseSpec,
        source: &'a Resource,
        artifact: &Arc<Artifact>,
        revision: &'a str,
    ) -> Self {
        Self {
            cx: Some(cx),
            previewing: None,
            client: &cx.cluster.client,
            home: &cx.home.client,
            identities: cx.identities(),
            discovery: &cx.cluster.discovery,
            store: &cx.records,
            key,
            sandbox,
            resource: &cx.resource,
            spec,
            source,
            tree: artifact.clone(),
            revision,
            is_final: false,
            has_new_lookups: false,
        }
    }

    pub fn recent_replies(&self) -> Recent {
        self.cx.map_or_else(|| self.discovery.replies_since(Instant::now()), Context::recent_replies)
    }
}
