//! What `--flux` puts into a cluster before it starts: the counterparts of the two resources named `flux-system`.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::Error;
use super::bootstrap::{Root, Seeder, ensure_namespace, failed};
use crate::api::crd;
use crate::api::names::HOME_NAMESPACE;
use crate::api::peers::{self, APPLIERS, FLUX_SYSTEM, Peer};
use crate::cluster::{ApiError, Client, Discovery, Route};
use crate::flux::start::{flux_system, imported};
use crate::flux::{lockdown, version};
use crate::plan::list;

/// Where a source's spec names Secrets.
const SECRET_NAMES: [&str; 2] = ["/secretRef/name", "/verify/secretRef/name"];

pub struct Import {
    /// The gate for the imported Kustomization.
    pub approve: Option<String>,
    /// Nothing but moorline's own may be written.
    pub observes: bool,
    /// The flags for bounding tenants that the operator has set, to whichever value.
    pub chosen: Vec<&'static str>,
}

/// The translated spec of the live one.
async fn live(client: &Client, peer: &Peer) -> Result<Option<Value>, Error> {
    let read = async {
        match Discovery::new(client.clone()).route_in_any_version(&peer.api_version(), peer.kind).await? {
            Some(route) => client.get(&route.object(FLUX_SYSTEM, FLUX_SYSTEM)).await,
            None => Ok(None),
        }
    };
    let live = read.await.map_err(failed(format!("read Flux's {}/{FLUX_SYSTEM}", peer.kind)))?;
    live.as_ref().map(imported).transpose().map_err(|gaps| Error::NotCarried(peer.kind, list(gaps, "; ")))
}

/// The Deployments of that name. Flux may be in any namespace.
async fn controllers(client: &Client, name: &str) -> Result<Vec<Value>, Error> {
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    client
        .list_with(&Route::of::<Deployment>().collection(""), &named)
        .await
        .map_err(failed(format!("look for Flux's {name}")))
}

/// Returns the translated spec of Flux's.
async fn import_source(seeder: &Seeder<'_>, peer: &Peer) -> Result<Option<Value>, Error> {
    let (id, source) = (flux_system(peer.kind), live(&seeder.client, peer).await);
    // Once it is imported, what has become of Flux's must not keep the daemon from starting.
    if seeder.exists(&id).await? {
        return Ok(source.ok().flatten());
    }
    let Some(spec) = source? else { return Ok(None) };
    seeder.set(&id, spec.clone(), &[]).await?;
    info!("imported Flux's {id}");
    Ok(Some(spec))
}

/// With `replaces`, also over one that is there.
async fn copy_secret(client: &Client, name: &str, [from, to]: [&str; 2], replaces: bool) -> Result<(), ApiError> {
    let route = Route::of::<Secret>();
    let Some(original) = client.get(&route.object(from, name)).await? else { return Ok(()) };
    let there = client.get(&route.object(to, name)).await?;
    if there.is_none_or(|there| replaces && there["data"] != original["data"]) {
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": original["data"]});
        client.apply(&route.object(to, name), &copy).await?;
        info!("copied Secret/{from}/{name} to {to}");
    }
    Ok(())
}

impl Import {
    /// Flux's flags are not inherited, as they would be lost at the first start after it is gone.
    pub(super) async fn mind_lockdown(&self, client: &Client) -> Result<(), Error> {
        let mut open = BTreeSet::new();
        for name in APPLIERS {
            let locks = controllers(client, name).await?.iter().flat_map(lockdown::locks).collect::<Vec<_>>();
            open.extend(locks.iter().filter(|lock| !self.chosen.contains(&lock.flag)).map(|lock| lock.remark().text));
        }
        if open.is_empty() { Ok(()) } else { Err(Error::Lockdown(Vec::from_iter(open).join(". "))) }
    }

    /// Returns what `root`'s source takes over from Flux's, if they are of the same repository.
    pub(super) async fn run(&self, seeder: &Seeder<'_>, root: Option<&Root>) -> Result<Value, Error> {
        let client = &seeder.client;
        import_source(seeder, &peers::OCI_REPOSITORY).await?;
        let source = import_source(seeder, &peers::GIT_REPOSITORY).await?;
        match (root, source) {
            (None, _) => self.import_kustomization(seeder).await.map(|()| json!({})),
            (Some(root), Some(spec)) if spec["url"] == root.url && root.secret.is_none() => {
                for name in SECRET_NAMES.iter().filter_map(|name| spec.pointer(name)?.as_str()) {
                    let copied = copy_secret(client, name, [FLUX_SYSTEM, HOME_NAMESPACE], true).await;
                    copied.map_err(failed(format!("copy Secret/{FLUX_SYSTEM}/{name}")))?;
                }
                Ok(spec)
            }
            (Some(_), Some(_)) => Ok(json!({})),
            (Some(root), None) => self.stand_in(seeder, root).await.map(|()| json!({})),
        }
    }

    async fn import_kustomization(&self, seeder: &Seeder<'_>) -> Result<(), Error> {
        let id = flux_system(crd::KUSTOMIZATION.kind);
        let mut spec = if seeder.exists(&id).await? {
            json!({})
        } else {
            let Some(mut spec) = live(&seeder.client, &peers::KUSTOMIZATION).await? else {
                warn!("Flux has no {id} to import; pass --repo, or create a Kustomization");
                return Ok(());
            };
            info!("importing Flux's {id}");
            if let Some(controller) = controllers(&seeder.client, APPLIERS[0]).await?.first() {
                spec["compatibility"] = json!(version::of(controller));
            }
            spec
        };
        if let Some(mode) = &self.approve {
            spec["approvePlan"] = mode.as_str().into();
        }
        seeder.set(&id, spec, &[]).await
    }

    /// A repository that was written for Flux names this source, whether Flux is there or not.
    async fn stand_in(&self, seeder: &Seeder<'_>, root: &Root) -> Result<(), Error> {
        let (client, id) = (&seeder.client, flux_system(crd::GIT_REPOSITORY.kind));
        let prepare = async {
            if self.observes {
                return Ok(client.get(&format!("/api/v1/namespaces/{FLUX_SYSTEM}")).await?.is_some());
            }
            ensure_namespace(client, FLUX_SYSTEM).await?;
            if let Some(name) = &root.secret {
                copy_secret(client, name, [HOME_NAMESPACE, FLUX_SYSTEM], false).await?;
            }
            Ok(true)
        };
        if prepare.await.map_err(failed(format!("prepare Namespace/{FLUX_SYSTEM}")))? {
            seeder.set(&id, root.source(), &root.fields()).await
        } else {
            Ok(())
        }
    }
}
