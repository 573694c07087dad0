//! One render by Helm, with the cluster as the release will find it.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::context::RenderContext;
use super::lookups::Lookups;
use crate::api::{Allowance, Reason, Release};
use crate::cluster::{Relay, Route, items, text};
use crate::engine::{Failure, Retry};
use crate::kinds::subject::Unplanned;
use crate::process::blocking;
use crate::render::helm::{Chart, Render, Shaping, Template, Values};
use crate::render::{ErrorKind, RenderError};

/// How Helm is to see the release.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub is_upgrade: bool,
    pub revision: u64,
    pub skips_schema: bool,
}

impl RenderContext<'_> {
    pub(super) async fn run_helm(
        &self,
        chart: &Chart,
        values: &Values,
        occasion: Occasion,
    ) -> Result<(Render, Lookups), Failure> {
        let mut result = self.run_with(chart, values, occasion, Vec::new()).await;
        // Helm installs `crds/` before it renders, so a template may ask for those kinds.
        if Shaping::of(&self.resource.id, self.spec).installs_crds(occasion.is_upgrade) {
            let upcoming = self.upcoming_kinds(chart, result.as_ref().ok().map(|(render, _)| render)).await;
            if !upcoming.is_empty() {
                result = self.run_with(chart, values, occasion, upcoming).await;
            }
        }
        result.inspect_err(|failure| self.await_new_kinds(failure))
    }

    /// The chart's own CRDs that it may ask about, and that the cluster does not have yet.
    async fn upcoming_kinds(&self, chart: &Chart, render: Option<&Render>) -> Vec<Value> {
        let (chart, render) = (chart.clone(), render.cloned());
        let asked_about = blocking(move || {
            let templates = chart.text();
            if !templates.contains("APIVersions") {
                return Vec::new();
            }
            let mut definitions = render.map_or_else(|| chart.definitions(), |render| render.definitions());
            definitions.retain(|crd| crd["spec"]["group"].as_str().is_some_and(|group| templates.contains(group)));
            definitions
        });
        let mut upcoming = Vec::new();
        for crd in asked_about.await {
            let version = items(&crd["spec"]["versions"]).find(|version| version["served"] == true);
            let api_version = format!("{}/{}", text(&crd, "/spec/group"), version.map_or("", |one| text(one, "/name")));
            if matches!(self.discovery.route(&api_version, text(&crd, "/spec/names/kind")).await, Ok(None)) {
                upcoming.push(crd);
            }
        }
        upcoming
    }

    async fn run_with(
        &self,
        chart: &Chart,
        values: &Values,
        occasion: Occasion,
        upcoming: Vec<Value>,
    ) -> Result<(Render, Lookups), Failure> {
        let allows_lookups = self.previewing.is_none_or(|previewing| previewing.access.allows(Allowance::Lookups));
        let relay = Relay::start(self.client.clone(), self.recent_replies(), upcoming, allows_lookups).await;
        let relay = relay
            .map_err(|error| Failure::at_once(Reason::HelperFailed, format!("could not listen for helm: {error}")))?;
        let (chart, values, release) = (chart.clone(), values.clone(), Release::of(&self.resource.id, self.spec));
        let (sandbox, deadline) = (self.sandbox.clone(), self.spec.timeout.into());
        let (owner, key) = (self.resource.id.clone(), self.key.clone());
        let run = move || {
            let Occasion { is_upgrade, revision, skips_schema } = occasion;
            let (chart, values, release, server) = (&chart, &values, &release, Some(relay.address.as_str()));
            let template = Template { chart, values, release, is_upgrade, revision, skips_schema, server, deadline };
            let rendered = template.render(&sandbox, || relay.relayed().secrets);
            let relayed = relay.relayed();
            if relayed.has_refused_lookup {
                return Err(Failure::access_denied(Unplanned::not_allowed(Allowance::Lookups, "look objects up")));
            }
            let floor = if relayed.may_differ_later { ErrorKind::Circumstances } else { ErrorKind::Files };
            let render = rendered
                .map_err(|error| Failure::from(RenderError { error_kind: error.error_kind.max(floor), ..error }))?;
            Ok((render, Lookups::of(&relayed.lookups, &owner, &key)))
        };
        blocking(run).await
    }

    /// A chart may refuse to render until the cluster has a kind that it needs.
    fn await_new_kinds(&self, failure: &Failure) {
        if let Some(cx) = self.cx.filter(|_| failure.retry == Retry::Permanent) {
            cx.follow_targets(&Route::of::<CustomResourceDefinition>(), "", None);
        }
    }
}
