//! A HelmRelease's plan for a working copy that has its chart.

use super::context::RenderContext;
use super::latest::Latest;
use super::ledger::Ledger;
use super::rendering::{self, Stored};
use super::rules;
use crate::api::HelmReleaseSpec;
use crate::cluster::{Cluster, Inputs, Store};
use crate::engine::{Failure, Resource};
use crate::kinds::objects::sync::Inventory;
use crate::kinds::objects::working_copy::{Error, Preview, WorkingCopy};
use crate::kinds::objects::{preview, resolve};
use crate::render::{Rendered, helm};

pub async fn preview(
    cluster: &Cluster,
    resource: &Resource,
    source: &Resource,
    copy: &WorkingCopy,
) -> Result<Preview, Error> {
    let (spec, Cluster { client, discovery, .. }) = (&resource.spec::<HelmReleaseSpec>()?, cluster);
    let store = &Store::new(copy.home.clone());
    let (key, ledger) = (
        &store.key_of(super::rendering::DOCUMENT, &resource.uid).await?,
        Ledger::load(store, &resource.uid).await?.entries,
    );
    let (sandbox, tree) = (&copy.sandbox, copy.tree.clone());
    let context = RenderContext {
        cx: None,
        client,
        home: &copy.home,
        discovery,
        store,
        key,
        sandbox,
        resource,
        spec,
        source,
        tree,
        revision: source.status.artifact.as_ref().map_or("", |artifact| &artifact.revision),
        is_final: true,
        has_new_lookups: false,
    };
    let objects =
        Inputs::read(&copy.home, &resource.id.namespace, rendering::references(spec)).await.map_err(Failure::from)?;
    let found = context.render(&rendering::values(resource, spec, objects).await?, &ledger, None).await?;
    let Stored { label, render } = found.ok_or_else(|| Error::NoPlans(resource.id.kind.clone()))?;
    let chart = render.chart.clone();
    let helm::Objects { mut rendered, hooks } = context.objects(render).await?;
    let skipped = copy.read(resource, None, &mut rendered).await;
    let Rendered { manifests, mut problems, .. } = rendered;
    let set = resolve(discovery, resource, None, false, manifests, &mut problems).await;
    if !problems.is_empty() {
        return Err(Error::Build(problems));
    }
    let (latest, more_inputs) = Latest::new(discovery, &resource.id, label, chart, hooks).await;
    let inputs = key.digest([set.digest.as_slice(), &more_inputs]);
    let due = latest.due(spec, &ledger, &inputs);
    let (is_due, mut rules) = (!ledger.is_at(&inputs), rules(spec, due.operation));
    rules.prepared.extend(due.prepared().filter(|_| is_due));
    let mut changes = preview::changes(cluster, &copy.home, resource, &rules, &set, Vec::new()).await?;
    if is_due {
        let masker = due.masker(&set, &Inventory::load(store, &resource.uid).await?)?;
        changes = due.changes(cluster, &ledger, &changes, &masker, spec.prune_guard).await?;
    }
    Ok(Preview { changes, skipped })
}
