//! The driver for `HelmRepository`.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::header::HeaderMap;

use super::last_artifact::LastArtifact;
use super::registry_access::SecretReader;
use crate::api::crd::{HELM_REPOSITORY, KindInfo};
use crate::api::{Artifact, HelmRepositorySpec, HelmRepositoryType, OciVerification, Reason};
use crate::engine::{Context, Failure, Resource, SourceDriver};
use crate::process::{Sandbox, blocking};
use crate::source::charts::{self, IndexFile, Repository};
use crate::source::tarball::Member;
use crate::source::{Access, oci};

pub struct HelmRepositories;

#[derive(Default)]
pub struct State {
    last: LastArtifact,
    /// Those of the index that it was made of.
    conditions: HeaderMap,
}

pub async fn chart_repository(reader: &SecretReader<'_>, spec: &HelmRepositorySpec) -> Result<Repository, Failure> {
    let access = reader.access(&spec.login, &spec.url, spec.service_account_name.as_deref()).await?;
    let access = Access { pass_credentials: spec.pass_credentials, ..access };
    Ok(Repository { url: spec.url.clone(), access, timeout: spec.timeout.into() })
}

/// A release's chart that must be signed.
pub struct SignedChart {
    pub name: String,
    pub verify: OciVerification,
    pub repository: Arc<Resource>,
    pub sandbox: Arc<Sandbox>,
}

impl SignedChart {
    pub async fn verify(&self, cx: &Context, version: &str) -> Result<(), Failure> {
        let source = &self.repository;
        let reader =
            SecretReader { identities: &cx.source_identities(source), cx: Some(cx), namespace: &source.id.namespace };
        let offer = chart_repository(&reader, &source.spec()?).await?.offer(&self.name, version, None).await?;
        let reader = SecretReader { identities: &cx.identities(), cx: Some(cx), namespace: &cx.resource.id.namespace };
        Ok(offer.verify(&reader.verifier(&self.verify, &self.sandbox, cx.resource.common.timeout).await?).await?)
    }
}

/// The file in a HelmRepository's artifact that lists a chart's versions.
pub fn listing_of(chart: &str) -> String {
    format!("{chart}.json")
}

impl SourceDriver for HelmRepositories {
    const KIND: &'static KindInfo = &HELM_REPOSITORY;
    const WORKERS: usize = 16;
    type Spec = HelmRepositorySpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &HelmRepositorySpec, state: &mut State) -> Result<Artifact, Failure> {
        let reader = SecretReader { identities: &cx.identities(), cx: Some(cx), namespace: &cx.resource.id.namespace };
        let repository = chart_repository(&reader, spec).await?;
        if spec.kind.is_some_and(|kind| (kind == HelmRepositoryType::Oci) != repository.is_registry()) {
            return Err(Failure::invalid_spec("spec.type is oci for a URL with oci://, and only for that"));
        }
        // A registry has no index: each release asks for its own chart's tags. A request to this resource has them all ask.
        if repository.is_registry() {
            oci::split_url(&spec.url)?;
            let request = cx.resource.open_request().or(cx.resource.status.last_handled_reconcile_at.as_deref());
            let revision = oci::digest(
                format!("{} {} {}", spec.url, cx.resource.generation, request.unwrap_or_default()).as_bytes(),
            );
            return state.last.or_make(cx, revision, async { Ok(BTreeMap::new()) }).await;
        }
        let known = state.last.at_hand(cx).await.filter(|_| !cx.is_requested());
        let conditions = if known.is_some() { state.conditions.clone() } else { HeaderMap::new() };
        let Some(IndexFile { content: file, conditions }) = repository.index_file(conditions).await? else {
            return known.ok_or_else(|| Failure::transient(Reason::FetchFailed, "the server sent no index"));
        };
        let (revision, file) = blocking(move || (oci::digest(&file), file)).await;
        let files = blocking(move || {
            let member = |listings| Member {
                content: serde_json::to_vec(&charts::listed(listings)).unwrap_or_default(),
                link: false,
                executable: false,
            };
            Ok(charts::parse_index(&file)?
                .into_iter()
                .map(|(name, listings)| (listing_of(&name), member(listings)))
                .collect())
        });
        let artifact = state.last.or_make(cx, revision, files).await?;
        state.conditions = conditions;
        Ok(artifact)
    }

    /// An index can be had again only for as long as it is unchanged.
    async fn fetch_again(&self, cx: &Context, spec: &HelmRepositorySpec, revision: &str) -> Result<String, Failure> {
        let mut state = State::default();
        if charts::is_registry(&spec.url) {
            state
                .last
                .or_make(cx, revision.to_owned(), async { Ok(BTreeMap::new()) })
                .await
                .map(|artifact| artifact.digest)
        } else {
            self.fetch(cx, spec, &mut state).await.map(|artifact| artifact.digest)
        }
    }
}
