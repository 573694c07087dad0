//! A preview from a command: the caller's rights, and a working copy on the caller's disk.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::estate::{Estate, Files, Proposal};
use crate::api::crd::{EXTERNAL_ARTIFACT, GIT_REPOSITORY, HELM_REPOSITORY, KINDS};
use crate::api::{Allowance, ObjectId};
use crate::cloud::{Clouds, Identities, Standing};
use crate::cluster::{Client, Cluster, Inputs, Remote, Route, Store, text};
use crate::engine::{Failure, Resource, connection_in, kube_config_input};
use crate::flux::Dialect;
use crate::kinds::subject::{Access, Unplanned};
use crate::ownership::Snapshot;
use crate::plan::{list, short_revision};
use crate::process::{Sandbox, blocking};
use crate::source::git::Checkout;
use crate::source::{Directory, Tree};
use crate::terraform::Runner;

pub struct Caller {
    home: Cluster,
    /// For tokens, of which a dry run gives none.
    client: Client,
    clouds: Arc<Clouds>,
    sandbox: Arc<Sandbox>,
    runner: Arc<Runner>,
    dialect: Dialect,
    resources: Vec<Arc<Resource>>,
}

/// A working copy, as the sources that it is of would hold it.
pub struct WorkingCopy {
    pub proposal: Proposal,
    pub warnings: BTreeSet<String>,
}

fn revision(source: &Resource) -> &str {
    source.status.revision().unwrap_or_default()
}

impl Caller {
    /// It sees the resources that it may list, everywhere or else in these namespaces.
    pub async fn new(
        client: &Client,
        namespaces: &[String],
        sandbox: Arc<Sandbox>,
        runner: Arc<Runner>,
        dialect: Dialect,
        clouds: Arc<Clouds>,
    ) -> Self {
        let list = async |kind| {
            let collection = |namespace: &str| Route::moorline(kind).collection(namespace);
            if let Ok(all) = client.list(&collection("")).await {
                return all;
            }
            let mut found = Vec::new();
            for namespace in namespaces {
                found.extend(client.list(&collection(namespace)).await.unwrap_or_default());
            }
            found
        };
        let listed = futures::future::join_all(KINDS.map(list)).await;
        let resources = listed.iter().flatten().map(|object| Arc::new(Resource::read(object))).collect();
        Self {
            home: Cluster::unwatched(client.dry_run()),
            client: client.clone(),
            clouds,
            sandbox,
            runner,
            dialect,
            resources,
        }
    }

    /// It may have the right to get what it may not list.
    async fn find(&mut self, id: &ObjectId) -> Result<Arc<Resource>, Unplanned> {
        if let Some(known) = self.resources.iter().find(|known| known.id == *id) {
            return Ok(known.clone());
        }
        let found = self.home.client.read(&Route::of_resource(id).unwrap_or_default()).await;
        let found = Arc::new(Resource::read(
            &found.map_err(|error| Unplanned::failed(format!("could not read {id}: {error}")))?,
        ));
        self.resources.push(found.clone());
        Ok(found)
    }

    /// `from` is the top of a working copy of the resource's source, or the directory in it that the resource applies.
    pub async fn copy_for(&mut self, id: &ObjectId, from: &Path) -> Result<WorkingCopy, Unplanned> {
        let resource = self.find(id).await?;
        let source =
            resource.common.source.as_ref().ok_or_else(|| Unplanned::failed(format!("a {} has no plans", id.kind)))?;
        if source.kind == HELM_REPOSITORY.kind {
            let why =
                format!("its chart is in {source}, and not in a working copy; run preview without naming a resource");
            return Err(Unplanned::failed(why));
        }
        let mut source = self.find(source).await?;
        if source.id.kind == EXTERNAL_ARTIFACT.kind {
            let [only] = &source.common.upstreams[..] else {
                return Err(Unplanned::failed(format!(
                    "{} is made of several sources, and a working copy is of one",
                    source.id
                )));
            };
            source = self.find(&only.clone()).await?;
        }
        let (spec, from): (Value, _) = (resource.spec()?, from.to_owned());
        blocking(move || {
            let inside = spec["chart"]["spec"]["chart"].as_str().unwrap_or(text(&spec, "/path"));
            WorkingCopy::of(&Directory::top(&from, inside).map_err(|error| unreadable(&from, &error))?, &[source])
        })
        .await
    }

    /// Without a `source`, it is of the GitRepositories that the checkout is a clone of.
    pub async fn copy_of(&mut self, source: Option<&ObjectId>, from: &Path) -> Result<WorkingCopy, Unplanned> {
        let named = match source {
            Some(source) => Some(self.find(source).await?),
            None => None,
        };
        let (resources, from) = (self.resources.clone(), from.to_owned());
        blocking(move || {
            let top = Directory::top_of(&from).map_err(|error| unreadable(&from, &error))?;
            let sources = named.map_or_else(|| sources_of(&top, resources), |named| Ok(vec![named]))?;
            WorkingCopy::of(&top, &sources)
        })
        .await
    }

    async fn access_as(&self, live: &Resource) -> Result<Access, Failure> {
        let standing = Standing {
            namespace: live.id.namespace.clone(),
            account: None,
            client: self.client.clone(),
            daemon: self.client.clone(),
            is_trusted: true,
        };
        let (identities, mut cluster) = (Identities { clouds: self.clouds.clone(), standing }, self.home.clone());
        if let Some(named) = &live.common.kube_config {
            let inputs =
                Inputs::read(&self.home.client, &live.id.namespace, [kube_config_input(named)?].into()).await?;
            let connection = connection_in(&inputs, named, &identities).await?;
            let remote = Remote::unwatched(connection, self.home.client.concurrency()).await;
            let remote = remote.map_err(|why| Failure::invalid_spec(format!("its kubeconfig is refused: {why}")))?;
            cluster = remote.read_only().acting_as(&live.id.namespace, live.common.service_account.as_deref());
        }
        Ok(Access {
            home: self.home.clone(),
            cluster,
            store: Store::new(self.home.client.clone()),
            key: None,
            catalog: None,
            sandbox: self.sandbox.clone(),
            runner: self.runner.clone(),
            dialect: self.dialect,
            is_trusted: true,
            identities,
            allowed: Allowance::ALL.into(),
        })
    }
}

fn unreadable(path: &Path, error: &std::io::Error) -> Unplanned {
    Unplanned::failed(format!("could not read {}: {error}", path.display()))
}

/// Blocks.
fn sources_of(top: &Path, mut resources: Vec<Arc<Resource>>) -> Result<Vec<Arc<Resource>>, Unplanned> {
    let checkout = Checkout::open(top);
    let is_its_source = |source: &Resource| {
        let spec: Value = source.spec().unwrap_or_default();
        checkout.as_ref().is_some_and(|checkout| checkout.is_of(text(&spec, "/url")) || checkout.has(revision(source)))
    };
    resources.retain(|one| one.id.kind == GIT_REPOSITORY.kind && is_its_source(one));
    let branches = BTreeSet::from_iter(resources.iter().map(|source| revision(source).split('@').next()));
    let which = match branches.len() {
        1 => return Ok(resources),
        0 => "no GitRepository that you may list is known to follow it".to_owned(),
        _ => format!("{} follow different branches of it", list(resources.iter().map(|source| &source.id), ", ")),
    };
    Err(Unplanned::failed(format!("{}: {which}; name its source with --source", top.display())))
}

impl WorkingCopy {
    /// Blocks.
    fn of(top: &Path, sources: &[Arc<Resource>]) -> Result<Self, Unplanned> {
        let (checkout, mut copy) = (Checkout::open(top), Self { proposal: Proposal::new(), warnings: BTreeSet::new() });
        for source in sources {
            let tree = Directory::as_source(top, &source.spec()?).map_err(|error| unreadable(top, &error))?;
            let revision = revision(source);
            let checkout = checkout.as_ref().filter(|_| source.id.kind == GIT_REPOSITORY.kind && !revision.is_empty());
            if checkout.is_some_and(|checkout| !checkout.includes(revision)) {
                let live = short_revision(revision);
                copy.warnings.insert(format!(
                    "the working copy lacks {live}, which is live, so the plan undoes that; merge it first"
                ));
            }
            let changed = checkout.and_then(|checkout| checkout.changed_since(revision)).map(Arc::new);
            copy.proposal
                .insert(source.id.clone(), Files { tree: Arc::new(tree), revision: revision.to_owned(), changed });
        }
        Ok(copy)
    }
}

impl Estate for Caller {
    fn resources(&self) -> Vec<Arc<Resource>> {
        self.resources.clone()
    }

    fn access<'a>(&'a self, live: &'a Arc<Resource>) -> BoxFuture<'a, Result<Access, Failure>> {
        Box::pin(self.access_as(live))
    }

    fn artifact<'a>(&'a self, _: &'a Resource) -> BoxFuture<'a, Option<Arc<dyn Tree>>> {
        Box::pin(async { None })
    }

    /// The caller has the files already.
    fn admits<'a>(&'a self, _: &'a Resource, _: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { true })
    }

    fn ownership(&self) -> Option<Snapshot> {
        None
    }
}
