//! Finds the chart that a spec names, and what it depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::RenderContext;
use crate::api::crd::HELM_REPOSITORY;
use crate::api::{ChartSpec, HelmRepositorySpec, OciVerification, Reason, ReconcileStrategy};
use crate::cluster::{Route, Slot, Store, StoreError};
use crate::engine::{Failure, Resource};
use crate::kinds::helm_repository::{chart_repository, listing_of};
use crate::kinds::registry_access::SecretReader;
use crate::process::blocking;
use crate::render::helm::{Chart, ChartError, Want};
use crate::source::charts::{Offer, Repository};
use crate::source::paths::find;
use crate::source::{Access, Tree};

pub const DOCUMENT: &str = "chart";

#[derive(Deserialize, Serialize)]
struct KeptChart {
    identity: String,
    files: BTreeMap<String, String>,
}

/// A chart to render.
pub struct Obtained {
    pub chart: Chart,
    /// What to store once it has rendered. One that does not render can be mended without a new version.
    to_keep: Option<(Slot, KeptChart)>,
}

impl Obtained {
    pub async fn keep(self, store: &Store) -> Result<(), StoreError> {
        let Some((mut slot, kept)) = self.to_keep else { return Ok(()) };
        store.save(&mut slot, kept).await
    }
}

pub enum Located {
    AtHand { chart: Chart, identity: String },
    Published(Box<(Repository, Offer)>),
}

impl Located {
    /// It changes whenever the chart is another.
    pub fn identity(&self) -> &str {
        match self {
            Self::AtHand { identity, .. } => identity,
            Self::Published(published) => &published.1.identity,
        }
    }
}

fn failure(error: ChartError) -> Failure {
    match error {
        ChartError::Tree(error) => {
            Failure::at_once(Reason::ArtifactFailed, format!("could not read the source's artifact: {error}"))
        }
        ChartError::Chart(cause) => Failure::permanent(Reason::BuildFailed, cause),
    }
}

/// Blocks. A chart that is among a source's files, with its identity.
pub fn read(tree: &dyn Tree, named: Option<&ChartSpec>) -> Result<(Chart, String), ChartError> {
    let Some(named) = named else { return Chart::of_whole(tree).map(|chart| (chart.clone(), chart.digest())) };
    let mut chart = Chart::at(tree, &named.chart)?;
    chart.take_values_files(named, Some(tree).filter(|_| !named.chart.ends_with(".tgz")))?;
    let identity = match named.reconcile_strategy {
        ReconcileStrategy::Revision => chart.digest(),
        ReconcileStrategy::ChartVersion => chart.about().map(|about| format!("{} {}", about.name, about.version))?,
    };
    Ok((chart, identity))
}

impl RenderContext<'_> {
    fn named(&self) -> Option<&ChartSpec> {
        self.spec.chart.as_ref().map(|template| &template.spec)
    }

    /// What Flux puts after a `+` in the chart's version. For `valuesFiles` it counts the changes to its own spec, from 1.
    fn version_metadata(&self) -> Option<String> {
        let hash = self.revision.rsplit(':').next().and_then(|hash| hash.get(..12));
        let Some(named) = self.named() else { return hash.filter(|_| self.spec.is_like_flux()).map(str::to_owned) };
        let is_by_revision =
            named.reconcile_strategy == ReconcileStrategy::Revision && self.source.id.kind != HELM_REPOSITORY.kind;
        let parts = hash.filter(|_| is_by_revision).into_iter().chain((!named.values_files.is_empty()).then_some("1"));
        Some(Vec::from_iter(parts).join(".")).filter(|metadata| self.spec.is_like_flux() && !metadata.is_empty())
    }

    /// Under `ChartVersion`, a chart in Git stays as it was when its version was first seen.
    pub(super) async fn obtain(&self, located: Located) -> Result<Obtained, Failure> {
        let by_version = self.named().filter(|named| named.reconcile_strategy == ReconcileStrategy::ChartVersion);
        let (Some(named), Located::AtHand { identity, .. }) = (by_version, &located) else {
            return Ok(Obtained { chart: self.fetch(located).await?, to_keep: None });
        };
        let identity = json!([identity, self.source.id, named.chart, named.values_files]).to_string();
        let (slot, kept) = self.store.load::<KeptChart>(DOCUMENT, &self.resource.uid).await?;
        if let Some(chart) = kept.filter(|kept| kept.identity == identity).and_then(|kept| Chart::decoded(kept.files)) {
            return Ok(Obtained { chart, to_keep: None });
        }
        let chart = self.fetch(located).await?;
        Ok(Obtained { to_keep: Some((slot, KeptChart { identity, files: chart.encoded() })), chart })
    }

    pub(super) async fn locate(&self) -> Result<Located, Failure> {
        let (tree, named): (Arc<dyn Tree>, _) = (self.tree.clone(), self.named().cloned());
        let Some(named) = named.clone().filter(|_| self.source.id.kind == HELM_REPOSITORY.kind) else {
            if self.verification().is_some() {
                let advice = "spec.chart.spec.verify needs a HelmRepository; for another source, set verify on that";
                return Err(Failure::invalid_spec(advice));
            }
            let (chart, identity) = blocking(move || read(&*tree, named.as_ref())).await.map_err(failure)?;
            return Ok(Located::AtHand { chart, identity: identity + &self.version_metadata().unwrap_or_default() });
        };
        let repository = self.repository(self.source).await?;
        let file = listing_of(&named.chart);
        let listings = blocking(move || find(&*tree, &file).map(|file| tree.read(file)).transpose()).await;
        let listings =
            listings.map_err(|error| failure(error.into()))?.and_then(|text| serde_json::from_slice(&text).ok());
        // A change often names a version that is newer than the index at hand.
        let listings = self.previewing.is_none().then(|| listings.unwrap_or_default());
        let offer = repository.offer(&named.chart, &named.version, listings).await?;
        self.verify(&offer).await?;
        Ok(Located::Published((repository, offer).into()))
    }

    /// Its credentials are its own, and are read as its account.
    async fn repository(&self, source: &Resource) -> Result<Repository, Failure> {
        let identities = match (self.cx, self.previewing) {
            (Some(cx), _) => cx.source_identities(source),
            (_, Some(previewing)) if source.id == self.source.id => previewing.source_identities.clone(),
            _ => self.identities.clone(),
        };
        let reader = SecretReader { identities: &identities, cx: self.cx, namespace: &source.id.namespace };
        chart_repository(&reader, &source.spec()?).await
    }

    pub(super) fn verification(&self) -> Option<&OciVerification> {
        self.named()?.verify.as_ref()
    }

    async fn verify(&self, offer: &Offer) -> Result<(), Failure> {
        let Some(verify) = self.verification() else { return Ok(()) };
        let reader = SecretReader { identities: &self.identities, cx: self.cx, namespace: &self.resource.id.namespace };
        let verifier = reader.verifier(verify, self.sandbox, self.spec.timeout.into()).await?;
        Ok(offer.verify(&verifier).await?)
    }

    /// With all that it takes to render it.
    async fn fetch(&self, located: Located) -> Result<Chart, Failure> {
        let mut chart = match located {
            Located::AtHand { chart, .. } => chart,
            Located::Published(published) => {
                let (archive, named) = (published.0.download(&published.1).await?, self.named().cloned());
                let unpack = move || {
                    let mut chart = Chart::from_archive(&archive)?;
                    named.map_or(Ok(()), |named| chart.take_values_files(&named, None)).map(|()| chart)
                };
                blocking(unpack).await.map_err(failure)?
            }
        };
        for want in std::mem::take(&mut chart.wants) {
            if self.verification().is_some() {
                let message = format!("the dependency {} is not packaged in the chart, so it is not signed", want.name);
                return Err(Failure::permanent(Reason::VerificationFailed, message));
            }
            let about =
                |failure: Failure| Failure { message: format!("the dependency {}: {failure}", want.name), ..failure };
            let archive = self.download(&want).await.map_err(about)?;
            chart.supply(want, archive);
        }
        if let Some(metadata) = self.version_metadata() {
            chart.mark_version(&metadata).map_err(|why| failure(why.into()))?;
        }
        Ok(chart)
    }

    /// A HelmRepository with the same URL, in the release's namespace, lends its credentials.
    async fn download(&self, want: &Want) -> Result<Vec<u8>, Failure> {
        let namespace = &self.resource.id.namespace;
        let all = match self.cx {
            Some(cx) => cx.resources_of(&HELM_REPOSITORY),
            None => {
                let listed = self.home.list(&Route::moorline(&HELM_REPOSITORY).collection(namespace)).await;
                listed.unwrap_or_default().iter().map(|one| Arc::new(Resource::read(one))).collect()
            }
        };
        let has_url =
            |spec: HelmRepositorySpec| spec.url.trim_end_matches('/') == want.repository.trim_end_matches('/');
        let repository = match all.iter().find(|one| one.id.namespace == *namespace && one.spec().is_ok_and(has_url)) {
            Some(lender) => self.repository(lender).await?,
            None => Repository {
                url: want.repository.clone(),
                access: Access::default(),
                timeout: self.spec.timeout.into(),
            },
        };
        Ok(repository.download(&repository.offer(&want.name, &want.version, None).await?).await?)
    }
}
