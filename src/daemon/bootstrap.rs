//! What the daemon puts into a cluster before it starts: its namespace, its CRDs, and the two resources named `root`.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::Namespace, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::Error;
use crate::{
    api::{
        crd::{GIT_REPOSITORY, KINDS, KUSTOMIZATION, KindInfo},
        names::{API_VERSION, HOME_NAMESPACE, manager},
    },
    cluster::{ApiError, Client, Patch, Route, Store, owner_of, sync::Inventory, text},
    plan::ObjectId,
};

const ROOT: &str = "root";
const SCHEMA_DIGEST: &str = "moorline.dev/schema-digest";
const SERVED_POLL: Duration = Duration::from_millis(25);
const SERVED_POLLS: usize = 1200;

/// What the flags say about `root`. What they do not name is left as it is.
pub struct Root {
    pub url: String,
    pub branch: Option<String>,
    pub path: Option<String>,
    pub secret: Option<String>,
    pub approve: Option<String>,
}

fn failed(step: String) -> impl FnOnce(ApiError) -> Error {
    |source| Error::Bootstrap { step, source }
}

pub async fn install(client: &Client) -> Result<(), Error> {
    ensure_namespace(client).await.map_err(failed(format!("create Namespace/{HOME_NAMESPACE}")))?;
    let installs = KINDS.map(|kind| async move {
        install_kind(client, kind).await.map_err(failed(format!("install the CRD for {}", kind.kind)))
    });
    futures::future::try_join_all(installs).await.map(drop)
}

async fn ensure_namespace(client: &Client) -> Result<(), ApiError> {
    let route = Route::of::<Namespace>();
    if client.get(&route.object("", HOME_NAMESPACE)).await?.is_none() {
        client.create(&route.collection(""), &json!({"metadata": {"name": HOME_NAMESPACE}})).await?;
    }
    Ok(())
}

async fn install_kind(client: &Client, kind: &KindInfo) -> Result<(), ApiError> {
    let mut crd = kind.definition();
    let digest = hex::encode(Sha256::digest(crd.to_string()));
    let path = Route::of::<CustomResourceDefinition>().object("", text(&crd, "/metadata/name"));
    if client.get(&path).await?.is_none_or(|live| live["metadata"]["annotations"][SCHEMA_DIGEST] != digest) {
        crd["metadata"]["annotations"] = json!({SCHEMA_DIGEST: digest});
        client.apply(&path, &crd).await?;
        info!("installed the CRD for {}", kind.kind);
    }
    let probe = format!("{}?limit=1", Route::moorline(kind).collection(HOME_NAMESPACE));
    for _ in 0..SERVED_POLLS {
        match client.read(&probe).await {
            Err(error) if error.code() == Some(404) => tokio::time::sleep(SERVED_POLL).await,
            other => return other.map(drop),
        }
    }
    client.read(&probe).await.map(drop)
}

pub async fn seed(client: &Client, root: &Root) -> Result<(), Error> {
    let mut source = json!({"url": root.url});
    if let Some(branch) = &root.branch {
        // Any of the others would take precedence over the branch.
        source["ref"] = json!({"branch": branch, "tag": null, "semver": null, "name": null, "commit": null});
    }
    if let Some(secret) = &root.secret {
        source["secretRef"] = json!({"name": secret});
    }
    let mut sync = json!({"sourceRef": {"kind": GIT_REPOSITORY.kind, "name": ROOT}});
    if let Some(path) = &root.path {
        sync["path"] = path.as_str().into();
    }
    if let Some(mode) = &root.approve {
        sync["approvePlan"] = mode.as_str().into();
    }
    let client = client.managing_as(manager::BOOTSTRAP);
    for (kind, spec) in [(&GIT_REPOSITORY, source), (&KUSTOMIZATION, sync)] {
        set_spec(&client, kind, spec).await.map_err(failed(format!("set up {}/{ROOT}", kind.kind)))?;
    }
    Ok(())
}

async fn set_spec(client: &Client, kind: &KindInfo, spec: Value) -> Result<(), ApiError> {
    let route = Route::moorline(kind);
    let path = route.object(HOME_NAMESPACE, ROOT);
    match client.get(&path).await? {
        None => {
            let object =
                json!({"apiVersion": API_VERSION, "kind": kind.kind, "metadata": {"name": ROOT}, "spec": spec});
            client.create(&route.collection(HOME_NAMESPACE), &object).await?;
        }
        Some(live) if has_all(&live["spec"], &spec) => {}
        Some(live) if is_from_git(client, &live).await? => {
            warn!("Git defines {}/{ROOT}, so the flags that differ from it are ignored", kind.kind);
        }
        Some(_) => drop(client.patch(&path, Patch::Merge, &json!({"spec": spec})).await?),
    }
    Ok(())
}

/// The labels of a parent stay after Git has dropped the resource, so the parent's inventory decides.
async fn is_from_git(client: &Client, live: &Value) -> Result<bool, ApiError> {
    let Some(path) = owner_of(live).as_ref().and_then(Route::of_resource) else { return Ok(false) };
    let Some(parent) = client.get(&path).await? else { return Ok(false) };
    let inventory = Inventory::load(&Store::new(client.clone()), text(&parent, "/metadata/uid")).await;
    Ok(inventory.map_or(true, |inventory| inventory.manifest(&ObjectId::of(live)).is_some()))
}

fn has_all(live: &Value, wanted: &Value) -> bool {
    wanted.as_object().map_or(live == wanted, |fields| fields.iter().all(|(name, value)| has_all(&live[name], value)))
}
