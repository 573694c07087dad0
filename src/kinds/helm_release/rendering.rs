//! From a spec to a render. A render is stored, and Helm runs again only for other inputs.

use std::collections::BTreeSet;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::charts::Located;
use super::context::RenderContext;
use super::ledger::{Entries, Operation};
use crate::api::{HelmReleaseSpec, InputKind, ObjectId, Reason};
use crate::cluster::{Inputs, Relay, Route};
use crate::engine::{Failure, Retry};
use crate::plan::list;
use crate::process::blocking;
use crate::render::helm::{Objects, Release, Render, Shaping, Template, Values};
use crate::render::{ErrorKind, RenderError};

pub const DOCUMENT: &str = "render";

/// What is known of a render without its text.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    /// Keyed digest of the chart, the values and the release's name.
    pub key: String,
    /// The same, with what the spec says of the chart in place of the chart.
    recipe: String,
    pub is_final: bool,
    pub identity: Release,
    /// What it is, if nothing has been released before.
    pub first_operation: Operation,
    /// For a render from Helm's record: keyed digest of the post-renderers, whose work it holds already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    baked: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Stored {
    pub label: Label,
    pub render: Render,
}

pub fn references(spec: &HelmReleaseSpec) -> BTreeSet<(InputKind, String)> {
    spec.values_from.iter().map(|from| (from.kind, from.name.clone())).collect()
}

pub async fn values(spec: &HelmReleaseSpec, objects: Inputs) -> Result<Values, Failure> {
    let (inline, entries) = (spec.values.clone(), spec.values_from.clone());
    blocking(move || {
        let mut sources = Vec::new();
        for from in &entries {
            // Only the object may be missing: a key that is misspelt would silently change the release.
            if !objects.keys(from.kind, &from.name, from.optional)?.is_empty() || !from.optional {
                sources.extend(
                    objects.key(from.kind, &from.name, &from.values_key, false)?.map(|content| (from, content)),
                );
            }
        }
        Values::new(&inline, &sources).map_err(|why| Failure::permanent(Reason::BuildFailed, why))
    })
    .await
}

impl RenderContext<'_> {
    fn digest(&self, values: &Values, chart: serde_json::Value) -> String {
        let files = self.spec.chart.as_ref().map(|template| &template.spec.values_files);
        self.key.digest([json!([values.merged, Release::of(&self.resource.id, self.spec), files, chart])
            .to_string()
            .as_bytes()])
    }

    /// `None` if that is still the one with the label `known`.
    pub async fn render(
        &self,
        values: &Values,
        ledger: &Entries,
        known: Option<&Label>,
    ) -> Result<Option<Stored>, Failure> {
        let named = self.spec.chart.as_ref().map(|template| [&template.spec.chart, &template.spec.version]);
        let recipe = self.digest(values, json!([self.source.id, named]));
        let located = self.locate().await;
        let key = located.as_ref().ok().map(|located| self.digest(values, located.identity().into()));
        let released = ledger.live().map(|release| &release.render);
        let post_renderers = self.key.digest([json!(self.spec.post_renderers).to_string().as_bytes()]);
        let fits = |label: &Label| match &key {
            _ if label.baked.as_ref().is_some_and(|baked| *baked != post_renderers) => false,
            Some(key) => label.key == *key && (label.is_final || !self.is_final || released == Some(key)),
            // A registry that is down must not stop drift from being repaired.
            None => {
                label.recipe == recipe && located.as_ref().is_err_and(|failure| failure.reason == Reason::FetchFailed)
            }
        };
        if let (Err(failure), Some(cx)) = (&located, self.cx) {
            cx.warn(failure.reason, &failure.message);
        }
        if known.is_some_and(fits) {
            return Ok(None);
        }
        let (mut slot, all) = self.store.load::<Vec<Stored>>(DOCUMENT, &self.resource.uid).await?;
        let mut all = all.unwrap_or_default();
        // Only the one that was given up is still of use: its digest is what keeps it uninstalled.
        if ledger.was_uninstalled && released.is_none() {
            all.drain(..all.len().saturating_sub(1));
        }
        if let Some(index) = all.iter().rposition(|stored| fits(&stored.label)) {
            return Ok(Some(all.swap_remove(index)));
        }
        let (render, first_operation) = self.render_anew(located?, values, ledger).await?;
        let identity = Release::of(&self.resource.id, self.spec);
        let baked =
            (first_operation == Operation::Adopt && !self.spec.post_renderers.is_empty()).then_some(post_renderers);
        let stored = Stored {
            label: Label {
                key: key.unwrap_or_default(),
                recipe,
                is_final: self.is_final,
                identity,
                first_operation,
                baked,
            },
            render,
        };
        if self.cx.is_some() {
            all.retain(|other| Some(&other.label.key) == released);
            all.push(stored.clone());
            self.store.save(&mut slot, all).await?;
        }
        Ok(Some(stored))
    }

    async fn render_anew(
        &self,
        located: Located,
        values: &Values,
        ledger: &Entries,
    ) -> Result<(Render, Operation), Failure> {
        let (chart, release) = (self.fetch(located).await?, Release::of(&self.resource.id, self.spec));
        let is_installed = ledger.is_installed(&release);
        let is_live = is_installed || ledger.live().is_some_and(|live| live.identity == release);
        let record = if is_live { None } else { self.helm_record(&release).await? };
        let has_values_files = self.spec.chart.as_ref().is_some_and(|template| !template.spec.values_files.is_empty());
        let as_it_was = record.as_ref().and_then(|record| record.render_of(&chart, values, has_values_files));
        let operation = match (&as_it_was, is_installed || record.is_some()) {
            (Some(_), _) => Operation::Adopt,
            (None, true) => Operation::Upgrade,
            (None, false) => Operation::Install,
        };
        // Helm's record is of after its post-renderer, so it serves only if running that again changes nothing.
        let (shaping, sandbox) = (Shaping::of(&self.resource.id, self.spec), self.sandbox.clone());
        let render = match blocking(move || as_it_was.filter(|render| shaping.is_baked_into(render, &sandbox))).await {
            Some(render) => render,
            None => {
                let relay = Relay::start(self.client.clone()).await;
                let relay = relay.map_err(|error| {
                    Failure::at_once(Reason::HelperFailed, format!("could not listen for helm: {error}"))
                })?;
                let (sandbox, values, deadline) = (self.sandbox.clone(), values.clone(), self.spec.timeout.into());
                let (is_upgrade, skips_schema) =
                    (is_live || operation != Operation::Install, operation.action(self.spec).disable_schema_validation);
                let run = move || {
                    let server = Some(relay.address.as_str());
                    let template = Template {
                        chart: &chart,
                        values: &values,
                        release: &release,
                        is_upgrade,
                        skips_schema,
                        server,
                        deadline,
                    };
                    let rendered = template.render(&sandbox, || relay.relayed().secrets);
                    let floor =
                        if relay.relayed().may_differ_later { ErrorKind::Circumstances } else { ErrorKind::Files };
                    rendered.map_err(|error| {
                        Failure::from(RenderError { error_kind: error.error_kind.max(floor), ..error })
                    })
                };
                blocking(run).await.inspect_err(|failure| self.await_new_kinds(failure))?
            }
        };
        if let (Some(record), Some(cx)) = (record, self.cx) {
            let wanted = render.ids();
            let left: Vec<_> =
                record.objects().iter().map(ObjectId::of).filter(|id| !wanted.contains(&id.in_namespace(""))).collect();
            let left = (!left.is_empty())
                .then(|| format!("; the chart no longer has {}, which will be left in place", list(left, ", ")));
            let how = if operation == Operation::Adopt { "as it is" } else { "by an upgrade" };
            cx.event(
                Reason::ReleaseAdopted,
                &format!("taking over the release that Helm installed, {how}{}", left.unwrap_or_default()),
            );
        }
        Ok((render, operation))
    }

    /// A chart may refuse to render until the cluster has a kind that it needs.
    fn await_new_kinds(&self, failure: &Failure) {
        if let Some(cx) = self.cx.filter(|_| failure.retry == Retry::Permanent) {
            cx.follow_targets(&Route::of::<CustomResourceDefinition>(), "", None);
        }
    }

    pub async fn objects(&self, render: Render) -> Result<Objects, Failure> {
        let (shaping, sandbox) = (Shaping::of(&self.resource.id, self.spec), self.sandbox.clone());
        Ok(blocking(move || shaping.objects(&render, &sandbox)).await?)
    }
}
