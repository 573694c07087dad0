//! Finds a release that Helm installed under the same name.

use k8s_openapi::api::core::v1::Secret;

use super::State;
use super::context::RenderContext;
use super::ledger::{Entries, Ledger, Operation};
use super::rendering::{self, Stored};
use crate::api::names::annotation;
use crate::api::{ObjectId, Reason, Release};
use crate::cluster::{ApiError, Route, Store, StoreError, text};
use crate::engine::{Context, Failure};
use crate::process::blocking;
use crate::render::helm::Record;
use kube::api::ListParams;

const DEPLOYED: &str = "owner=helm,status=deployed";

/// Whether a release has been upgraded since it was taken over, so that Helm's record is behind.
pub async fn has_moved_on_from_helm(store: &Store, uid: &str) -> Result<bool, StoreError> {
    Ok(Ledger::load(store, uid).await?.entries.live().is_some_and(|release| release.operation != Operation::Adopt))
}

impl State {
    /// Forgets what it has released, so that the next render begins from Helm's record.
    pub(super) async fn start_over(&mut self, cx: &Context) -> Result<(), StoreError> {
        self.objects.inventory.distrust();
        self.objects.inventory.save(&cx.records).await?;
        let (mut slot, _) = cx.records.load::<Vec<Stored>>(rendering::DOCUMENT, &cx.resource.uid).await?;
        cx.records.save(&mut slot, Vec::<Stored>::new()).await?;
        self.ledger.edit(&cx.records, |ledger| *ledger = Entries::default()).await?;
        (self.latest, self.origin) = (None, None);
        cx.run_again();
        Ok(())
    }
}

impl RenderContext<'_> {
    /// Helm's record of it, if some of its objects still exist: a record outlives a teardown by moorline.
    pub(super) async fn helm_record(&self, release: &Release) -> Result<Option<Record>, Failure> {
        let unreadable = |error: ApiError| {
            Failure::transient(Reason::PlanFailed, format!("could not look for a release that Helm installed: {error}"))
        };
        let mut places = self
            .spec
            .storage_namespace
            .as_ref()
            .map_or(vec![&release.namespace, &self.resource.id.namespace], |named| vec![named]);
        // Flux keeps it beside the resource.
        places.retain(|place| {
            !self.spec.is_like_flux() || self.spec.storage_namespace.is_some() || **place == self.resource.id.namespace
        });
        places.dedup();
        for namespace in places {
            if self.is_unknown_to_helm(namespace, release).await {
                continue;
            }
            let params = ListParams::default().labels(&format!("{DEPLOYED},name={}", release.name));
            let secrets = match self.client.list_with(&Route::of::<Secret>().collection(namespace), &params).await {
                // Helm could not have kept a release there under this account either. Flux must have.
                Err(error)
                    if error.code() == Some(403) && self.client.account().is_some() && !self.spec.is_like_flux() =>
                {
                    continue;
                }
                listed => listed.map_err(unreadable)?,
            };
            let newest =
                secrets.into_iter().max_by_key(|secret| text(secret, "/metadata/labels/version").parse::<u64>().ok());
            let Some(secret) = newest else { continue };
            let name = text(&secret, "/metadata/name").to_owned();
            let damaged = || {
                Failure::transient(
                    Reason::PlanFailed,
                    format!("Helm's record in Secret/{namespace}/{name} cannot be read"),
                )
            };
            let record = blocking(move || Record::read(&secret)).await.ok_or_else(damaged)?;
            if record.namespace() == release.namespace && self.is_alive(&record, release).await.map_err(unreadable)? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// By a list that all releases share. One from Flux has to look after Flux has let go, and so does not use it.
    async fn is_unknown_to_helm(&self, namespace: &str, release: &Release) -> bool {
        if self.spec.is_like_flux() {
            return false;
        }
        let path = format!("{}?labelSelector={DEPLOYED}", Route::of::<Secret>().collection(namespace));
        let Ok(records) = self.recent_replies().list_metadata(self.client, &path).await else { return false };
        !records.iter().filter_map(|record| record.labels.as_ref()?.get("name")).any(|name| *name == release.name)
    }

    async fn is_alive(&self, record: &Record, release: &Release) -> Result<bool, ApiError> {
        for object in record.objects().iter().filter(|object| !crate::cluster::is_spared(object)) {
            let id = ObjectId::of(object);
            let Some(route) = self.discovery.route_in_any_version(text(object, "/apiVersion"), &id.kind).await? else {
                continue;
            };
            let namespace = if id.namespace.is_empty() { &release.namespace } else { &id.namespace };
            let live = self.client.get(&route.object(namespace, &id.name)).await?.unwrap_or_default();
            if live["metadata"]["annotations"][annotation::HELM_RELEASE_NAME] == release.name {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
