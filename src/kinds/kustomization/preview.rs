//! A Kustomization's plan for a working copy.

use super::{inputs, rules};
use crate::api::KustomizationSpec;
use crate::api::crd::KUSTOMIZATION;
use crate::cluster::{Cluster, Inputs};
use crate::engine::{Failure, Resource};
use crate::kinds::objects::sync::DesiredSet;
use crate::kinds::objects::working_copy::{Error, Preview, WorkingCopy};
use crate::kinds::objects::{preview, resolve};
use crate::process::blocking;
use crate::render::{Problem, Recipe, Rendered, Renderer};

/// Also returns the files that were skipped.
async fn build(
    cluster: &Cluster,
    copy: &WorkingCopy,
    resource: &Resource,
) -> Result<(DesiredSet, Vec<Problem>), Error> {
    let spec: KustomizationSpec = resource.spec()?;
    let objects = Inputs::read(&copy.home, &resource.id.namespace, inputs::references(&spec)).await;
    let (variables, keys) = objects.and_then(|objects| inputs::resolve(&spec, &objects)).map_err(Failure::from)?;
    let (mut renderer, recipe, WorkingCopy { tree, sandbox, .. }) =
        (Renderer::default(), Recipe::of(&spec), copy.clone());
    renderer.supply(variables, keys);
    let rendered = blocking(move || renderer.render(&*tree, &recipe, &sandbox)).await;
    let mut rendered = rendered.map_err(|error| Error::Files(copy.top.clone(), error))?;
    let not_carried = copy.read(resource, spec.target_namespace.as_deref(), &mut rendered).await;
    let Rendered { manifests, mut problems, mut skipped, .. } = rendered;
    skipped.extend(not_carried);
    let set =
        resolve(&cluster.discovery, resource, spec.target_namespace.as_deref(), false, manifests, &mut problems).await;
    if problems.is_empty() { Ok((set, skipped)) } else { Err(Error::Build(problems)) }
}

pub async fn preview(cluster: &Cluster, resource: &Resource, copy: &WorkingCopy) -> Result<Preview, Error> {
    let (set, skipped) = build(cluster, copy, resource).await?;
    let mut peers = Vec::new();
    for peer in preview::resources(&copy.home, &KUSTOMIZATION, &resource.id.namespace).await {
        if peer.id != resource.id
            && peer.common.source == resource.common.source
            && peer.common.kube_config == resource.common.kube_config
            && peer.deleted_at.is_none()
            && let Ok((set, _)) = build(cluster, copy, &peer).await
        {
            peers.push((peer, set));
        }
    }
    Ok(Preview {
        changes: preview::changes(cluster, &copy.home, resource, &rules(&resource.spec()?), &set, peers).await?,
        skipped,
    })
}
