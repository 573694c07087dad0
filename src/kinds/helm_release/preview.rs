//! A HelmRelease's plan for a change that is not committed.

use std::collections::BTreeSet;

use super::context::{Previewing, RenderContext};
use super::latest::Latest;
use super::ledger::{Entries, Ledger, Operation};
use super::rendering::{self, Stored};
use super::rules;
use super::shown::ShownRender;
use super::steps::Due;
use crate::api::{HelmReleaseSpec, InputKind};
use crate::engine::{Failure, Resource};
use crate::kinds::objects::sync::{DesiredSet, Hook};
use crate::kinds::objects::{Objects, Peers, Preview};
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::ownership::Claims;
use crate::render::{Problem, helm};

/// The operation that the change would cause.
pub struct Release {
    ledger: Entries,
    /// `None` if there would be none.
    due: Option<Due>,
    /// To be stored, so that the render after the merge has the same generated values.
    pub render: Option<ShownRender>,
}

pub fn references(resource: &Resource) -> Result<BTreeSet<(InputKind, String)>, Failure> {
    Ok(rendering::references(&resource.spec()?))
}

pub fn claims(resource: &Resource, objects: &Objects) -> Result<Claims, Failure> {
    Ok(objects.proposed_claims(resource, rules(&resource.spec()?, Operation::Upgrade)))
}

async fn ledger(Subject { resource, live, access }: &Subject) -> Result<Entries, Unplanned> {
    Ok(if live.is_some() { Ledger::load(&access.store, &resource.uid).await?.entries } else { Entries::default() })
}

impl Release {
    /// Also returns what was left out.
    pub async fn render(
        subject: &Subject,
        material: &Material,
        objects: &mut Objects,
    ) -> Result<(Self, Vec<Problem>), Unplanned> {
        let Subject { resource, access, .. } = subject;
        let (spec, ledger) = (&resource.spec::<HelmReleaseSpec>()?, ledger(subject).await?);
        let key = &match &access.key {
            Some(key) => key.clone(),
            None => access.store.key_of(rendering::DOCUMENT, &resource.uid).await?,
        };
        let previewing =
            Previewing { access, source_identities: &material.source_identities, render: Default::default() };
        let context = RenderContext {
            cx: None,
            previewing: Some(&previewing),
            client: &access.cluster.client,
            home: &access.home.client,
            identities: access.identities.clone(),
            discovery: &access.cluster.discovery,
            store: &access.store,
            key,
            sandbox: &access.sandbox,
            resource,
            spec,
            source: &material.source,
            tree: material.tree.clone(),
            revision: &material.revision,
            is_final: true,
            has_new_lookups: false,
        };
        let values = rendering::values(resource, spec, material.inputs.clone()).await?;
        let found = context.render(&values, &ledger, None).await?;
        let Stored { label, render } = found.ok_or_else(|| Unplanned::failed("the chart was not rendered"))?;
        let chart = render.chart.clone();
        let helm::Objects { rendered, hooks } = context.objects(render).await?;
        let skipped = objects.propose(subject, None, rendered).await?;

        let (latest, more_inputs) = Latest::new(context.discovery, &resource.id, label, chart, hooks).await;
        let digest = objects.desired().map(|(set, _)| set.digest).unwrap_or_default();
        let inputs = key.digest([digest.as_slice(), &more_inputs]);
        let due = (!ledger.is_at(&inputs)).then(|| latest.due(spec, &ledger, &inputs));
        let render = previewing.render.lock().take();
        Ok((Self { ledger, due, render }, skipped))
    }

    pub async fn uninstall(subject: &Subject) -> Result<Self, Unplanned> {
        let (spec, ledger) = (subject.resource.spec()?, ledger(subject).await?);
        let hooks = ledger.live().map(|live| Vec::from_iter(live.hooks.iter().map(|kept| Hook::new(kept.desired()))));
        let due = hooks.map(|hooks| Due::new(&spec, &ledger, Operation::Delete, None, &hooks));
        Ok(Self { ledger, due, render: None })
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    pub async fn plan(&self, subject: &Subject, objects: &mut Objects, peers: &Peers) -> Result<Preview, Unplanned> {
        let spec: HelmReleaseSpec = subject.resource.spec()?;
        let mut rules = rules(&spec, self.due.as_ref().map_or(Operation::Upgrade, |due| due.operation));
        rules.prepared.extend(self.due.iter().flat_map(Due::prepared));
        let mut preview = objects.preview(subject, rules, peers).await?;
        if let Some(due) = &self.due {
            let masker =
                due.masker(objects.desired().map_or(&DesiredSet::default(), |(set, _)| set), &objects.inventory)?;
            let cluster = &subject.access.cluster;
            preview.changes = due.changes(cluster, &self.ledger, &preview.changes, &masker, spec.prune_guard).await?;
        }
        Ok(preview)
    }
}
