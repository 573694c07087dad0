//! A ResourceSet's plan for a change that is not committed. It shows the end of a rollout, with the inputs that the
//! cluster and the Git host have last given.

use super::expansion::{Expansion, make};
use super::listing::Lists;
use super::rules;
use crate::api::ResourceSetSpec;
use crate::engine::{Failure, Resource};
use crate::kinds::objects::{Objects, Peers, Preview};
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::ownership::Claims;
use crate::plan::list;
use crate::render::{Problem, Rendered};

pub async fn render(subject: &Subject, material: &Material, objects: &mut Objects) -> Result<Vec<Problem>, Unplanned> {
    let Subject { resource, live, access } = subject;
    let (spec, lists) =
        (resource.spec::<ResourceSetSpec>()?, Lists::load(&access.store, resource, live.is_none()).await?);
    let mut of_cluster = spec.providers().filter(|one| one.kube_configs.is_some() || one.pull_requests.is_some());
    if of_cluster.any(|provider| lists.record.list_of(provider, resource.common.source.as_ref()).is_none()) {
        return Err(Unplanned::skipped("it has inputs from the cluster or the Git host that are not listed yet"));
    }
    let made = make(resource, &spec, material.tree.clone(), &lists.record).await?;
    let (expansion, _) = Expansion::new(&access.cluster.discovery, resource, false, made).await;
    let failed = expansion.members.iter().filter_map(|one| Some(format!("input {}: {}", one.key, one.error.as_ref()?)));
    let failed = Vec::from_iter(failed);
    if !failed.is_empty() {
        return Err(Unplanned::failed(list(failed, "\n")));
    }
    let manifests = expansion.manifests(&Default::default(), &Default::default(), &objects.inventory);
    objects.propose(subject, None, Rendered { manifests, ..Rendered::default() }).await
}

pub fn claims(resource: &Resource, objects: &Objects) -> Result<Claims, Failure> {
    Ok(objects.proposed_claims(resource, rules(&resource.spec()?)))
}

pub async fn plan(subject: &Subject, objects: &mut Objects, peers: &Peers) -> Result<Preview, Unplanned> {
    objects.preview(subject, rules(&subject.resource.spec()?), peers).await
}
