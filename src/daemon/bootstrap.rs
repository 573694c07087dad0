//! What the daemon puts into a cluster before it starts: its namespace, its CRDs, and the two resources named `root`.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::Error;
use crate::api::ObjectId;
use crate::api::crd::{GIT_REPOSITORY, KINDS, KUSTOMIZATION, KindInfo, STATUS_FORMAT};
use crate::api::names::{API_VERSION, GROUP, HOME_NAMESPACE, ROOT, annotation, label, manager};
use crate::cluster::{ApiError, Client, Patch, Route, Store, owner_of, text};
use crate::kinds::objects::sync::Inventory;
use crate::render::helm::merge;

const SERVED_POLL: Duration = Duration::from_millis(25);
const SERVED_POLLS: usize = 1200;

/// What the flags say about `root`. What they have never named is left as it is.
pub struct Root {
    pub url: String,
    pub branch: Option<String>,
    pub path: Option<String>,
    pub secret: Option<String>,
    pub approve: Option<String>,
    pub service_account: Option<String>,
}

pub(super) fn failed(step: String) -> impl FnOnce(ApiError) -> Error {
    |source| Error::Bootstrap { step, source }
}

pub async fn install(client: &Client) -> Result<(), Error> {
    ensure_namespace(client, HOME_NAMESPACE).await.map_err(failed(format!("create Namespace/{HOME_NAMESPACE}")))?;
    let failed = |kind: &KindInfo| failed(format!("install the CRD for {}", kind.kind));
    // All are read before any is written, so that a newer installation is left whole.
    let read = KINDS.map(|kind| async move {
        let stamps = client.get_metadata(&path_of(kind)).await.map_err(failed(kind))?["annotations"].take();
        let format = stamps[annotation::FORMAT].as_str().map(str::parse::<u32>);
        if format.is_none_or(|format| format.is_ok_and(|format| format <= STATUS_FORMAT)) {
            Ok((kind, stamps))
        } else {
            Err(Error::Newer(kind.kind))
        }
    });
    let installs = try_join_all(read).await?.into_iter();
    let installs = installs.map(async |(kind, stamps)| {
        install_kind(client, kind, &stamps).await.map_err(failed(kind))?;
        until_served(client, kind).await.map_err(failed(kind))
    });
    try_join_all(installs).await.map(drop)
}

fn path_of(kind: &KindInfo) -> String {
    Route::of::<CustomResourceDefinition>().object("", &format!("{}.{GROUP}", kind.plural))
}

pub(super) async fn ensure_namespace(client: &Client, name: &str) -> Result<(), ApiError> {
    let route = Route::of::<Namespace>();
    if client.get(&route.object("", name)).await?.is_none() {
        match client.create(&route.collection(""), &json!({"metadata": {"name": name}})).await {
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// `stamps` are the live CRD's annotations. That of a later version stays: this one's would drop its fields.
async fn install_kind(client: &Client, kind: &KindInfo, stamps: &Value) -> Result<(), ApiError> {
    let version = |text: &str| semver::Version::parse(text).ok();
    if stamps[annotation::VERSION].as_str().and_then(version) > version(env!("CARGO_PKG_VERSION")) {
        warn!("the CRD for {} is a later moorline's; what that has added is ignored", kind.kind);
    } else if stamps[annotation::SCHEMA_DIGEST].as_str() != kind.schema_digest() {
        client.apply(&path_of(kind), &kind.definition()).await?;
        info!("installed the CRD for {}", kind.kind);
    }
    Ok(())
}

async fn until_served(client: &Client, kind: &KindInfo) -> Result<(), ApiError> {
    let collection = Route::moorline(kind).collection(HOME_NAMESPACE);
    let one = ListParams::default().limit(1);
    for _ in 0..SERVED_POLLS {
        match client.page(&collection, &one).await {
            Err(error) if error.code() == Some(404) => tokio::time::sleep(SERVED_POLL).await,
            other => return other.map(drop),
        }
    }
    client.page(&collection, &one).await.map(drop)
}

impl Root {
    /// The fields that are reset when their flag is gone. A gate or an account is not: forgetting a flag must loosen nothing.
    pub(super) fn fields(&self) -> Vec<&'static str> {
        let flags = [("ref", &self.branch), ("path", &self.path), ("secretRef", &self.secret)];
        flags.into_iter().filter(|(_, flag)| flag.is_some()).map(|(field, _)| field).collect()
    }

    pub(super) fn source(&self) -> Value {
        let mut source = json!({"url": self.url});
        if let Some(branch) = &self.branch {
            // Any of the others would take precedence over the branch.
            source["ref"] = json!({"branch": branch, "tag": null, "semver": null, "name": null, "commit": null});
        }
        if let Some(secret) = &self.secret {
            source["secretRef"] = json!({"name": secret});
        }
        source
    }
}

/// Sets up the two resources named `root`. `source` has the fields that the GitRepository takes over from Flux's.
pub(super) async fn seed(seeder: &Seeder<'_>, root: &Root, mut source: Value) -> Result<(), Error> {
    merge(&mut source, root.source());
    let mut sync = json!({"sourceRef": {"kind": GIT_REPOSITORY.kind, "name": ROOT}});
    if let Some(path) = &root.path {
        sync["path"] = path.as_str().into();
    }
    if let Some(mode) = &root.approve {
        sync["approvePlan"] = mode.as_str().into();
    }
    for (kind, mut spec) in [(&GIT_REPOSITORY, source), (&KUSTOMIZATION, sync)] {
        if let Some(account) = &root.service_account {
            spec["serviceAccountName"] = account.as_str().into();
        }
        seeder.set(&ObjectId::resource(kind.kind, HOME_NAMESPACE, ROOT), spec, &root.fields()).await?;
    }
    Ok(())
}

pub(super) struct Seeder<'a> {
    pub client: Client,
    shard: Option<&'a str>,
}

impl<'a> Seeder<'a> {
    pub fn new(client: &Client, shard: Option<&'a str>) -> Self {
        Self { client: client.managing_as(manager::BOOTSTRAP), shard }
    }

    pub async fn exists(&self, id: &ObjectId) -> Result<bool, Error> {
        let live = self.client.get(&Route::of_resource(id).unwrap_or_default()).await;
        Ok(live.map_err(failed(format!("read {id}")))?.is_some())
    }

    /// Creates the resource, or sets these fields unless Git defines it. Those that are `by_flags` go back to their
    /// defaults at a later start without the flag.
    pub async fn set(&self, id: &ObjectId, mut spec: Value, by_flags: &[&str]) -> Result<(), Error> {
        let by_flags: Vec<_> = by_flags.iter().copied().filter(|field| spec.get(field).is_some()).collect();
        let annotations = json!({annotation::FLAGS: by_flags.join(",")});
        let (client, path) = (&self.client, Route::of_resource(id).unwrap_or_default());
        let write = async {
            let Some(live) = client.get(&path).await? else {
                let labels = self.shard.map(|shard| json!({label::SHARD: shard}));
                let metadata = json!({"name": id.name, "labels": labels, "annotations": annotations});
                let object = json!({"apiVersion": API_VERSION, "kind": id.kind, "metadata": metadata, "spec": spec});
                return client.create(path.rsplit_once('/').unwrap_or_default().0, &object).await.map(drop);
            };
            let (is_as_asked, noted) =
                (has_all(&live["spec"], &spec), &live["metadata"]["annotations"][annotation::FLAGS]);
            if is_as_asked && *noted == annotations[annotation::FLAGS] {
                return Ok(());
            }
            if is_from_git(client, &live).await? {
                if !is_as_asked {
                    warn!("Git defines {}/{}, so the flags that differ from it are ignored", id.kind, id.name);
                }
                return Ok(());
            }
            for field in noted.as_str().unwrap_or_default().split(',').filter(|field| !field.is_empty()) {
                if spec.get(field).is_none() {
                    info!("{}/{}: spec.{field} goes back to its default, as its flag is gone", id.kind, id.name);
                    spec[field] = Value::Null;
                }
            }
            let patch = json!({"metadata": {"annotations": annotations}, "spec": spec});
            client.patch(&path, Patch::Merge, &patch).await.map(drop)
        };
        write.await.map_err(failed(format!("set up {}/{}", id.kind, id.name)))
    }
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
