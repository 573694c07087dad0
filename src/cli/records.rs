//! Reads a resource's records: from their Secrets, or for a user who may not read those, from the daemon.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::OnceCell;

use super::Result;
use super::locate::Finder;
use super::oidc_settings::safe_url;
use crate::api::ObjectId;
use crate::api::crd::kind_info;
use crate::api::names::{HOME_NAMESPACE, manager};
use crate::cluster::{Client, Discovery, Store, StoreError};
use crate::daemon::address;
use crate::engine::Resource;
use crate::insight::{Item, Origin, contents, stored_log, stored_plan, versions};
use crate::kinds::Log;
use crate::plan::Plan;

const SERVER: &str = "MOORLINE_SERVER";
const MOST_READS: usize = 1000;

pub struct Records<'a> {
    finder: &'a Finder,
    store: Store,
    /// With its address.
    daemon: OnceCell<(Client, String)>,
}

impl<'a> Records<'a> {
    pub fn new(finder: &'a Finder) -> Self {
        Self { finder, store: Store::new(finder.client.clone()), daemon: OnceCell::new() }
    }

    pub async fn plan(&self, resource: &Resource) -> Result<Option<Plan>> {
        self.read(resource, "plan", stored_plan(&self.store, resource)).await
    }

    pub async fn log(&self, resource: &Resource) -> Result<Option<Log>> {
        self.read(resource, "log", stored_log(&self.store, resource)).await
    }

    pub async fn objects(&self, resource: &Resource, discovery: &Discovery) -> Result<Vec<Item>> {
        self.read(resource, "objects", contents(&self.store, &self.finder.client, discovery, resource, MOST_READS))
            .await
    }

    pub async fn images(&self, resource: &Resource) -> Result<BTreeSet<String>> {
        self.read(resource, "images", versions::images(&self.store, resource)).await
    }

    pub async fn origin(&self, resource: &Resource, object: &ObjectId) -> Result<Origin> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("object", &json!(object).to_string())
            .finish();
        self.read(resource, &format!("origin?{query}"), Origin::of(&self.store, resource, object)).await
    }

    async fn read<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        record: &str,
        from_secrets: impl Future<Output = std::result::Result<T, StoreError>>,
    ) -> Result<T> {
        if !self.daemon.initialized() {
            match from_secrets.await {
                Err(StoreError::Api(error)) if error.source.code() == Some(403) => {}
                other => return Ok(other?),
            }
        }
        let (daemon, url) = self.daemon.get_or_try_init(|| self.connect()).await?;
        let (kind, namespace, name) = (&resource.id.kind, &resource.id.namespace, &resource.id.name);
        let failed = |why: String| format!("the daemon at {url}: {why}");
        let plural = kind_info(kind).map_or("", |info| info.plural);
        let reply = daemon.read(&format!("/api/v1/namespaces/{namespace}/{plural}/{name}/records/{record}")).await;
        let reply = reply.map_err(|error| failed(error.to_string()))?;
        Ok(serde_json::from_value(reply)
            .map_err(|_| failed("its reply cannot be read; use its version of moorline".into()))?)
    }

    async fn connect(&self) -> Result<(Client, String)> {
        let cannot = |why: &str| format!("this is kept in Secrets in {HOME_NAMESPACE}, which you may not read. {why}");
        let url = match std::env::var(SERVER).ok().filter(|url| !url.is_empty()) {
            Some(url) => url,
            None => address::find(&self.finder.client).await.ok_or_else(|| {
                cannot(&format!(
                    "The daemon can tell you: have it run with --external-url, or set {SERVER} to its address"
                ))
            })?,
        };
        let uri = safe_url("the daemon's address", &url)?.as_str().parse()?;
        let client = self.finder.target.client_of_daemon(uri, manager::CLI).await.ok_or_else(|| {
            cannot(&format!("The daemon takes only tokens, and your kubeconfig has none; use its pages at {url}"))
        })?;
        Ok((client?, url))
    }
}
