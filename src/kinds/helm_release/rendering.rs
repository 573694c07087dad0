//! From a spec to a render. A render is stored, and Helm runs again only for other inputs, lookups included.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::charts::Located;
use super::context::RenderContext;
use super::helm_run::Occasion;
use super::ledger::{Entries, Operation};
use super::lookups::Lookups;
use super::shown::{self, ShownRender};
use crate::api::{HelmReleaseSpec, InputKind, ObjectId, Reason, Release};
use crate::cluster::{Inputs, text};
use crate::engine::{Context, Failure, Resource};
use crate::plan::list;
use crate::process::blocking;
use crate::render::helm::{Chart, Objects, Record, Render, Shaping, Source, Values};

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
    /// The digest of later inputs that this render was found to stand for. It then takes the place of `key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inputs: Option<String>,
    /// See [`Chart::generator_digest`]. Format 1 has none.
    #[serde(default)]
    generators: Option<String>,
    #[serde(default)]
    pub lookups: Lookups,
    /// The objects in Helm's record that this render lacks, each with its `apiVersion`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<(ObjectId, String)>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Stored {
    pub label: Label,
    pub render: Render,
}

pub fn references(spec: &HelmReleaseSpec) -> BTreeSet<(InputKind, String)> {
    let keys = spec.chart.iter().flat_map(|template| &template.spec.verify).flat_map(|verify| verify.secrets());
    let keys = keys.map(|name| (InputKind::Secret, name.to_owned()));
    spec.values_from.iter().map(|from| (from.kind, from.name.clone())).chain(keys).collect()
}

pub async fn values(resource: &Resource, spec: &HelmReleaseSpec, objects: Inputs) -> Result<Values, Failure> {
    let inherited = resource.secrets();
    let (inline, entries, is_like_flux) = (spec.values.clone(), spec.values_from.clone(), spec.is_like_flux());
    blocking(move || {
        let mut sources = Vec::new();
        for from in &entries {
            // Only the object may be missing: a key that is misspelt would silently change the release.
            if !objects.keys(from.kind, &from.name, from.optional)?.is_empty() || !from.optional {
                sources.extend(
                    objects.key(from.kind, &from.name, &from.values_key, from.optional && is_like_flux)?.map(
                        |content| Source {
                            from,
                            content,
                            is_secret: objects.is_secret(from.kind, &from.name, &from.values_key),
                        },
                    ),
                );
            }
        }
        let values = if is_like_flux { Values::like_flux(&inline, &sources) } else { Values::new(&inline, &sources) };
        let mut values = values.map_err(|why| Failure::permanent(Reason::BuildFailed, why))?;
        values.secrets.extend(inherited);
        Ok(values)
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
            Some(key) => {
                label.inputs.as_ref().unwrap_or(&label.key) == key
                    && (label.is_final || !self.is_final || released == Some(&label.key))
            }
            // A registry that is down must not stop drift from being repaired.
            None => {
                // A stored render does not say who signed its chart.
                let is_trusted = self.verification().is_none() || known.is_some_and(|known| known.key == label.key);
                is_trusted
                    && label.recipe == recipe
                    && located.as_ref().is_err_and(|failure| failure.reason == Reason::FetchFailed)
            }
        };
        if let (Err(failure), Some(cx)) = (&located, self.cx) {
            cx.warn(failure.reason, &failure.message);
        }
        let has_new_lookups = self.has_new_lookups && located.is_ok();
        if known.is_some_and(fits) && !has_new_lookups {
            return Ok(None);
        }
        let is_new = self.cx.is_some_and(Context::is_new) && released.is_none();
        let (mut slot, all) = self.store.load_unless::<Vec<Stored>>(is_new, DOCUMENT, &self.resource.uid).await?;
        let mut all = all.unwrap_or_default();
        // Only the one that was given up is still of use: its digest is what keeps it uninstalled.
        if ledger.was_uninstalled && released.is_none() {
            all.drain(..all.len().saturating_sub(1));
        }
        // To go back to the inputs of an earlier release is an upgrade, and is rendered as one.
        all.drain(..all.iter().position(|stored| Some(&stored.label.key) == released).unwrap_or(0));
        let fitting = all.iter().rposition(|stored| fits(&stored.label));
        if let Some(index) = fitting.filter(|_| !has_new_lookups) {
            return Ok(Some(all.swap_remove(index)));
        }
        let unverified = |failure: Failure| match failure.reason {
            Reason::FetchFailed if self.verification().is_some() => {
                let message = format!("its chart cannot be verified: {failure}");
                Failure { reason: Reason::VerificationFailed, message, ..failure }
            }
            _ => failure,
        };
        let (located, key) = (located.map_err(unverified)?, key.unwrap_or_default());
        let is_at_hand = matches!(located, Located::AtHand { .. });
        let obtained = self.obtain(located).await?;
        let chart = &obtained.chart;
        let generators = self.key.digest([chart.generator_digest().as_bytes()]);
        // Only the files of a chart in Git change without a new version.
        let is_same_release = |Stored { label, render }: &&Stored| {
            is_at_hand
                && label.recipe == recipe
                && label.baked.is_none()
                && (label.is_final || released == Some(&label.key))
                && label
                    .generators
                    .as_ref()
                    .map_or(chart.about().is_ok_and(|about| about == render.chart), |old| *old == generators)
        };
        let earlier = fitting.map(|index| &all[index]).or(all.last().filter(is_same_release));
        let label = Label {
            key,
            recipe: recipe.clone(),
            is_final: self.is_final,
            identity: Release::of(&self.resource.id, self.spec),
            first_operation: Operation::Install,
            baked: None,
            inputs: None,
            generators: Some(generators.clone()),
            lookups: Lookups::default(),
            left: Vec::new(),
        };
        let latest = all.iter().map(|stored| stored.render.revision).max().unwrap_or(1);
        let make = || async {
            match earlier.filter(|_| !ledger.was_uninstalled) {
                Some(earlier) => self.render_again(chart, values, ledger, label.clone(), earlier).await,
                None => self.render_anew(chart, values, ledger, label.clone(), latest).await,
            }
        };
        let mut stored = Box::pin(make()).await?;
        if self.resource.common.gate.counts_reviews() {
            let document = shown::document(self.key, &self.resource.id, &label.key, chart, stored.render.is_upgrade);
            if let Some(shown) = self.shown(&document).await?.filter(|shown| !shown.has_text_of(&stored.render)) {
                let (fresh, twin) = (stored.render, Box::pin(make()).await?.render);
                stored.render = blocking(move || fresh.keeping_shown(&twin, shown)).await?;
            }
            if let Some(previewing) = self.previewing {
                *previewing.render.lock() = Some(ShownRender { document, render: stored.render.clone() });
            }
        }
        if stored.label.first_operation == Operation::Adopt && earlier.is_none() && !self.spec.post_renderers.is_empty()
        {
            stored.label.baked = Some(post_renderers);
        }
        if self.cx.is_some() {
            if self.is_final {
                obtained.keep(self.store).await?;
            }
            all.retain(|other| Some(&other.label.key) == released && other.label.key != stored.label.key);
            all.push(stored.clone());
            self.store.save(&mut slot, all).await?;
        }
        Ok(Some(stored))
    }

    async fn shown(&self, document: &str) -> Result<Option<Render>, Failure> {
        let of_preview = self.previewing.and_then(|previewing| previewing.access.catalog.as_deref());
        let Some(catalog) = self.cx.map(Context::catalog).or(of_preview) else { return Ok(None) };
        Ok(shown::load(catalog, self.store, document).await?)
    }

    /// For the same release, after a change to its files or to what it looks up. What it has generated stays.
    async fn render_again(
        &self,
        chart: &Chart,
        values: &Values,
        ledger: &Entries,
        label: Label,
        earlier: &Stored,
    ) -> Result<Stored, Failure> {
        let (first_operation, old) = (earlier.label.first_operation, &earlier.render);
        let skips_schema = first_operation.action(self.spec).disable_schema_validation;
        let mut occasion = Occasion { is_upgrade: old.is_upgrade, revision: old.revision, skips_schema };
        let (mut changed, mut lookups) = self.render_beside(chart, values, occasion, old).await?;
        let is_released = ledger.live().is_some_and(|live| live.render == earlier.label.key);
        if changed.is_some() && is_released {
            (occasion.is_upgrade, occasion.revision) = (true, old.revision + 1);
            (changed, lookups) = self.render_beside(chart, values, occasion, old).await?;
        }
        let Some(render) = changed else {
            let label =
                Label { inputs: Some(label.key), generators: label.generators, lookups, ..earlier.label.clone() };
            return Ok(Stored { label, render: old.clone() });
        };
        // The same chart and values now give another render, which needs a name of its own.
        let key = self.key.digest([
            label.key.as_bytes(),
            earlier.label.key.as_bytes(),
            json!(lookups).to_string().as_bytes(),
        ]);
        let is_final = label.is_final || earlier.label.is_final;
        Ok(Stored {
            label: Label { key, inputs: Some(label.key.clone()), is_final, first_operation, lookups, ..label },
            render,
        })
    }

    /// A render with the generated values of `earlier`, unless that is no different.
    async fn render_beside(
        &self,
        chart: &Chart,
        values: &Values,
        occasion: Occasion,
        earlier: &Render,
    ) -> Result<(Option<Render>, Lookups), Failure> {
        let run = || self.run_helm(chart, values, occasion);
        let ((render, lookups), (twin, _)) = tokio::try_join!(run(), run())?;
        let earlier = earlier.clone();
        Ok((blocking(move || render.keeping_generated(&twin, &earlier)).await?, lookups))
    }

    /// `latest` is the highest revision that it has rendered.
    async fn render_anew(
        &self,
        chart: &Chart,
        values: &Values,
        ledger: &Entries,
        label: Label,
        latest: u64,
    ) -> Result<Stored, Failure> {
        let release = Release::of(&self.resource.id, self.spec);
        let is_installed = ledger.is_installed(&release);
        let is_live = is_installed || ledger.live().is_some_and(|live| live.identity == release);
        let record = if is_live { None } else { self.helm_record(&release).await? };
        let has_values_files = self.spec.chart.as_ref().is_some_and(|template| !template.spec.values_files.is_empty());
        let as_it_was = record.as_ref().and_then(|record| record.render_of(chart, values, has_values_files));
        let operation = match (&as_it_was, is_installed || record.is_some()) {
            (Some(_), _) => Operation::Adopt,
            (None, true) => Operation::Upgrade,
            (None, false) => Operation::Install,
        };
        // Helm's record is of after its post-renderer, so it serves only if running that again changes nothing.
        let (shaping, sandbox) = (Shaping::of(&self.resource.id, self.spec), self.sandbox.clone());
        let before = if is_live { latest } else { record.as_ref().map_or(0, Record::revision) };
        let occasion = Occasion {
            is_upgrade: is_live || operation != Operation::Install,
            revision: before + 1,
            skips_schema: operation.action(self.spec).disable_schema_validation,
        };
        let (render, lookups) =
            match blocking(move || as_it_was.filter(|render| shaping.is_baked_into(render, &sandbox))).await {
                Some(render) if values.secrets.is_empty() => (render, Lookups::default()),
                // Only a render of our own tells what the chart makes of secret values.
                Some(render) => {
                    (render.with_secrets_of(self.run_helm(chart, values, occasion).await?.0), Lookups::default())
                }
                None => self.run_helm(chart, values, occasion).await?,
            };
        let Some(record) = record else {
            return Ok(Stored { label: Label { first_operation: operation, lookups, ..label }, render });
        };
        let (wanted, recorded, render) = blocking(move || (render.ids(), record.objects(), render)).await;
        let placed = |object: &Value| {
            let id = ObjectId::of(object);
            let id = if id.namespace.is_empty() { id.in_namespace(&release.namespace) } else { id };
            (id, text(object, "/apiVersion").to_owned())
        };
        let left: Vec<_> =
            recorded.iter().map(placed).filter(|(id, _)| !wanted.contains(&id.in_namespace(""))).collect();
        if let Some(cx) = self.cx {
            let names = list(left.iter().map(|(id, _)| id), ", ");
            let left = (!left.is_empty() && !self.spec.is_like_flux())
                .then(|| format!("; the chart no longer has {names}, which will be left in place"));
            let how = if operation == Operation::Adopt { "as it is" } else { "by an upgrade" };
            cx.event(
                Reason::ReleaseAdopted,
                &format!("taking over the release that Helm installed, {how}{}", left.unwrap_or_default()),
            );
        }
        Ok(Stored { label: Label { first_operation: operation, lookups, left, ..label }, render })
    }

    pub async fn objects(&self, render: Render) -> Result<Objects, Failure> {
        let (shaping, sandbox) = (Shaping::of(&self.resource.id, self.spec), self.sandbox.clone());
        Ok(blocking(move || shaping.objects(&render, &sandbox)).await?)
    }
}
