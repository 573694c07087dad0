//! The driver for `OCIRepository`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::last_artifact::LastArtifact;
use super::registry_access::{SecretReader, verifier};
use crate::api::crd::{KindInfo, OCI_REPOSITORY};
use crate::api::{Artifact, LayerOperation, OciRef, OciRepositorySpec, OciVerification, Reason};
use crate::engine::{Context, Failure, SourceDriver};
use crate::process::{Sandbox, blocking};
use crate::source::oci::{Found, Registry};
use crate::source::tarball::{self, Member};
use crate::source::{FetchError, leave_out_ignored};

pub struct OciRepositories(pub Arc<Sandbox>);

impl SourceDriver for OciRepositories {
    const KIND: &'static KindInfo = &OCI_REPOSITORY;
    const WORKERS: usize = 64;
    type Spec = OciRepositorySpec;
    type State = LastArtifact;

    async fn fetch(
        &self,
        cx: &Context,
        spec: &OciRepositorySpec,
        last: &mut LastArtifact,
    ) -> Result<Artifact, Failure> {
        let result = self.pull(cx, spec, &spec.reference.clone().unwrap_or_default(), None, last).await;
        let (Err(failure), Some(verify)) = (&result, &spec.verify) else { return result };
        if self.withdraw_unless_trusted(cx, spec, verify, last).await {
            return Err(failure.clone().unverified());
        }
        result
    }

    /// It is verified like any other: it may be missing because it was withdrawn.
    async fn fetch_again(&self, cx: &Context, spec: &OciRepositorySpec, revision: &str) -> Result<String, Failure> {
        let artifact = self.pull(cx, spec, &pinned(revision), Some(revision), &mut LastArtifact::default()).await?;
        Ok(artifact.digest)
    }
}

fn pinned(revision: &str) -> OciRef {
    OciRef { digest: revision.rsplit('@').next().map(str::to_owned), ..OciRef::default() }
}

impl OciRepositories {
    /// `revision` is what to call it, if not what the reference is found to be.
    async fn pull(
        &self,
        cx: &Context,
        spec: &OciRepositorySpec,
        reference: &OciRef,
        revision: Option<&str>,
        last: &mut LastArtifact,
    ) -> Result<Artifact, Failure> {
        let reader = SecretReader { identities: &cx.identities(), cx: Some(cx), namespace: &cx.resource.id.namespace };
        let fetch = async {
            let (registry, found) =
                find(&reader, &self.0.for_source(Some(&cx.resource.id), false), spec, reference).await?;
            let revision = revision.map_or_else(|| found.revision(), str::to_owned);
            last.or_make(cx, revision, layer_files(&registry, &found, spec)).await
        };
        in_time(spec, fetch).await
    }

    /// A failing source keeps its last artifact only if that passes under the present keys. Returns whether the status
    /// names one that is not to be had.
    async fn withdraw_unless_trusted(
        &self,
        cx: &Context,
        spec: &OciRepositorySpec,
        verify: &OciVerification,
        last: &LastArtifact,
    ) -> bool {
        let Some(Artifact { revision, digest, .. }) = &cx.resource.status.artifact else { return false };
        // Its file may be gone while its readers still have it open.
        if matches!(cx.artifacts().open(&cx.resource.uid, digest).await, Ok(None)) {
            return cx.resource.status.reason() == Reason::VerificationFailed;
        }
        let reader = SecretReader { identities: &cx.identities(), cx: Some(cx), namespace: &cx.resource.id.namespace };
        let (sandbox, pinned) = (self.0.for_source(Some(&cx.resource.id), false), pinned(revision));
        let has_passed = match reader.read(verify.secrets()).await {
            Ok(inputs) => verifier(verify, &inputs, &sandbox, spec.timeout.into())
                .is_ok_and(|verifier| verifier.has_passed(&spec.url, pinned.digest.as_deref().unwrap_or_default())),
            // Keys that cannot be read at present say nothing.
            Err(_) => last.at_hand(cx).await.is_some(),
        };
        if has_passed {
            return false;
        }
        let Err(why) = in_time(spec, find(&reader, &sandbox, spec, &pinned)).await else { return false };
        cx.artifacts().discard(&cx.resource.uid, digest).await;
        cx.warn(Reason::VerificationFailed, &format!("withdrew the artifact of {revision}: {why}"));
        true
    }
}

/// What it finds is verified, if the spec asks for that.
async fn find(
    reader: &SecretReader<'_>,
    sandbox: &Arc<Sandbox>,
    spec: &OciRepositorySpec,
    reference: &OciRef,
) -> Result<(Registry, Found), Failure> {
    let verifier = match &spec.verify {
        Some(verify) => Some(reader.verifier(verify, sandbox, spec.timeout.into()).await?),
        None => None,
    };
    let access = reader.access(&spec.login, &spec.url, spec.service_account_name.as_deref()).await?;
    let registry = Registry::open(&spec.url, &access).await?;
    let found = registry.find(reference).await?;
    if let Some(verifier) = verifier {
        verifier.verify(&registry, &found).await?;
    }
    Ok((registry, found))
}

/// Makes no artifact. Returns the revision and its files.
pub async fn pull_files(
    reader: &SecretReader<'_>,
    sandbox: &Arc<Sandbox>,
    spec: &OciRepositorySpec,
) -> Result<(String, BTreeMap<String, Member>), Failure> {
    let fetch = async {
        let (registry, found) = find(reader, sandbox, spec, &spec.reference.clone().unwrap_or_default()).await?;
        Ok((found.revision(), layer_files(&registry, &found, spec).await?))
    };
    in_time(spec, fetch).await
}

async fn in_time<T>(spec: &OciRepositorySpec, fetch: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| {
        Failure::transient(Reason::FetchFailed, format!("the pull took longer than spec.timeout, {}", spec.timeout))
    };
    tokio::time::timeout(spec.timeout.into(), fetch).await.map_err(late)?
}

async fn layer_files(
    registry: &Registry,
    found: &Found,
    spec: &OciRepositorySpec,
) -> Result<BTreeMap<String, Member>, FetchError> {
    let (selector, ignore) = (spec.layer_selector.clone().unwrap_or_default(), spec.ignore.clone().unwrap_or_default());
    let layer = registry.layer(found, selector.media_type.as_deref()).await?;
    blocking(move || {
        let mut members = tarball::unpack(&layer).map_err(|why| FetchError::Failed(format!("the layer: {why}")))?;
        if selector.operation == LayerOperation::Extract {
            leave_out_ignored(&mut members, &ignore).map_err(|error| FetchError::Failed(error.to_string()))?;
        }
        Ok(members)
    })
    .await
}
