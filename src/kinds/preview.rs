//! The plan that a working copy would cause, for any kind that has plans.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::objects::working_copy::{Error, Preview, WorkingCopy};
use crate::api::crd::{HELM_REPOSITORY, KUSTOMIZATION, TERRAFORM};
use crate::api::{ExternalArtifactSpec, InputKind, ObjectId};
use crate::cluster::{Client, Cluster, Inputs, Remote, Route, kubeconfig, text};
use crate::engine::{Failure, Resource};
use crate::flux::Dialect;
use crate::process::{Sandbox, blocking};
use crate::render::compose;
use crate::source::{Directory, Memory, Tree};
use crate::terraform::Runner;

/// `from` is the top of the working copy, or the directory in it that the resource applies.
pub async fn preview(
    client: &Client,
    resource: &Resource,
    from: &Path,
    runner: &Arc<Runner>,
    sandbox: Arc<Sandbox>,
    dialect: Dialect,
) -> Result<Preview, Error> {
    let source = resource.common.source.as_ref().ok_or_else(|| Error::NoPlans(resource.id.kind.clone()))?;
    if source.kind == HELM_REPOSITORY.kind {
        return Err(Error::Published(source.clone()));
    }
    let live_source = read_source(client, source).await?;
    let spec: Value = resource.spec()?;
    let inside = spec["chart"]["spec"]["chart"].as_str().unwrap_or(text(&spec, "/path"));
    let top = Directory::top(from, inside).map_err(|error| Error::Files(from.to_owned(), error))?;
    let tree = files(client, &live_source, top.clone()).await?;
    if resource.id.kind == TERRAFORM.kind {
        let changes = super::terraform::preview::preview(client, resource, tree, runner).await?;
        return Ok(Preview { changes, skipped: Vec::new() });
    }
    let cluster = target(client, resource).await?;
    let copy = WorkingCopy { top, tree, sandbox, dialect, home: client.dry_run() };
    if resource.id.kind == KUSTOMIZATION.kind {
        super::kustomization::preview(&cluster, resource, &copy).await
    } else {
        super::helm_release::preview(&cluster, resource, &Resource::read(&live_source), &copy).await
    }
}

async fn read_source(client: &Client, source: &ObjectId) -> Result<Value, Error> {
    let live = client.get(&Route::of_resource(source).unwrap_or_default()).await;
    Ok(live.map_err(|error| Error::Source(source.clone(), error))?.unwrap_or_default())
}

/// What the source would hold. For an ExternalArtifact, the working copy is of the one source that it copies from.
async fn files(client: &Client, source: &Value, top: PathBuf) -> Result<Arc<dyn Tree>, Error> {
    let described = Resource::read(source);
    let (spec, operations) = match &described.common.upstreams[..] {
        [] => (source["spec"].clone(), None),
        [only] => {
            (read_source(client, only).await?["spec"].take(), Some(described.spec::<ExternalArtifactSpec>()?.copy))
        }
        _ => return Err(Error::Composite(described.id)),
    };
    blocking(move || {
        let tree = Directory::as_source(&top, &spec).map_err(|error| Error::Files(top, error))?;
        Ok(match operations {
            None => Arc::new(tree) as Arc<dyn Tree>,
            Some(operations) => Arc::new(Memory::from(compose(&operations, |_| Some(&tree))?.members)),
        })
    })
    .await
}

async fn target(client: &Client, resource: &Resource) -> Result<Cluster, Failure> {
    let Some(named) = &resource.common.kube_config else { return Ok(Cluster::unwatched(client.dry_run())) };
    let wanted = [(InputKind::Secret, named.secret_ref.name.clone())];
    let inputs = Inputs::read(client, &resource.id.namespace, wanted.into()).await?;
    let remote = Remote::unwatched(kubeconfig::find(&inputs, named)?, client.concurrency()).await;
    let mut remote = remote.map_err(|why| Failure::invalid_spec(format!("its kubeconfig is refused: {why}")))?;
    remote.client = remote.client.dry_run();
    Ok(remote.acting_as(&resource.id.namespace, resource.common.service_account.as_deref()))
}
