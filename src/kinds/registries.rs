//! The drivers for `OCIRepository` and `HelmRepository`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::api::crd::{HELM_REPOSITORY, KindInfo, OCI_REPOSITORY};
use crate::api::{
    Artifact, HelmRepositorySpec, HelmRepositoryType, InputKind, LayerOperation, Login, OciRef, OciRepositorySpec,
    Reason,
};
use crate::cluster::{Client, Inputs, Route};
use crate::engine::{Context, Failure, SourceDriver};
use crate::process::blocking;
use crate::source::charts::{self, Repository};
use crate::source::oci::{self, Registry};
use crate::source::tarball::{self, Member};
use crate::source::{Access, FetchError, leave_out_ignored};

pub struct OciRepositories;
pub struct HelmRepositories;

/// The last artifact made, and the generation of the spec that it was made under.
#[derive(Default)]
pub struct State(Option<(Artifact, i64)>);

/// Reads the Secrets that a source in `namespace` names. With a context, a change to them wakes its resource.
pub async fn access(
    client: &Client,
    cx: Option<&Context>,
    namespace: &str,
    login: &Login,
    url: &str,
) -> Result<Access, Failure> {
    let names =
        [&login.secret_ref, &login.cert_secret_ref].map(|secret| secret.as_ref().map(|secret| secret.name.as_str()));
    let refused = |why: String| Failure::transient(Reason::AuthenticationFailed, why);
    let proxy = login.proxy_secret_ref.as_ref().map(|secret| secret.name.as_str());
    let wanted = names.iter().flatten().chain(&proxy).map(|name| (InputKind::Secret, (*name).to_owned())).collect();
    let is_its_own =
        |cx: &&Context| cx.resource.id.namespace == namespace && cx.home.client.account() == client.account();
    let found = match cx.filter(is_its_own) {
        Some(cx) => cx.read_own(wanted).await,
        None => {
            for (kind, name) in &wanted {
                cx.inspect(|cx| cx.follow_objects(&Route::of_input(*kind), namespace, Some(name)));
            }
            Inputs::read(client, namespace, wanted).await
        }
    };
    let found = found.map_err(|error| refused(error.to_string()))?;
    let mut access = Access { is_insecure: login.insecure, ..Access::default() };
    if let Some(name) = proxy {
        let keys = found.keys(InputKind::Secret, name, false).map_err(|error| refused(error.to_string()))?;
        let url = crate::text::decode_values(keys)
            .map_err(|error| error.to_string())
            .and_then(|keys| crate::outbound::proxy_in(&keys));
        access.proxy = Some(url.map_err(|why| refused(format!("Secret/{namespace}/{name} {why}")))?);
    }
    for (name, has_login) in names.into_iter().zip([true, false]).filter_map(|(name, is)| Some((name?, is))) {
        let keys = found.keys(InputKind::Secret, name, false).map_err(|error| refused(error.to_string()))?;
        let unusable = |why: &str| refused(format!("Secret/{namespace}/{name}: {why}"));
        let keys = crate::text::decode_values(keys.iter().filter(|(key, _)| has_login || *key == "ca.crt"));
        let keys = keys.map_err(|error| unusable(&format!("it {error}")))?;
        access.authority = keys.get("ca.crt").cloned().or(access.authority);
        if has_login {
            access.login = Access::login_in(&keys, url).map_err(|why| unusable(&why))?;
        } else if !keys.contains_key("ca.crt") {
            return Err(unusable("it needs ca.crt; client certificates are not supported"));
        }
    }
    Ok(access)
}

pub async fn chart_repository(
    client: &Client,
    cx: Option<&Context>,
    namespace: &str,
    spec: &HelmRepositorySpec,
) -> Result<Repository, Failure> {
    let access = Access {
        pass_credentials: spec.pass_credentials,
        ..access(client, cx, namespace, &spec.login, &spec.url).await?
    };
    Ok(Repository { url: spec.url.clone(), access, timeout: spec.timeout.into() })
}

/// The file in a HelmRepository's artifact that lists a chart's versions.
pub fn listing_of(chart: &str) -> String {
    format!("{chart}.json")
}

impl State {
    /// The artifact of `revision`. It is made of `files` unless it is at hand.
    async fn artifact(
        &mut self,
        cx: &Context,
        revision: String,
        files: impl Future<Output = Result<BTreeMap<String, Member>, FetchError>>,
    ) -> Result<Artifact, Failure> {
        let (cache, resource) = (&cx.artifacts(), &cx.resource);
        if let Some((known, generation)) = &self.0
            && (&known.revision, *generation) == (&revision, resource.generation)
            && cache.contains(&cx.cache_key, &known.digest).await
        {
            return Ok(known.clone());
        }
        let written = cache.write(&cx.cache_key, revision.clone(), files.await?).await;
        let (digest, size) = written.map_err(|error| {
            Failure::transient(Reason::FetchFailed, format!("could not store the artifact: {error}"))
        })?;
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let artifact = Artifact { revision, digest, size: size.cast_signed(), last_update_time: now, commit: None };
        Ok(self.0.insert((artifact, resource.generation)).0.clone())
    }
}

impl SourceDriver for OciRepositories {
    const KIND: &'static KindInfo = &OCI_REPOSITORY;
    const WORKERS: usize = 64;
    type Spec = OciRepositorySpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &OciRepositorySpec, state: &mut State) -> Result<Artifact, Failure> {
        pull(cx, spec, &spec.reference.clone().unwrap_or_default(), None, state).await
    }

    async fn fetch_again(&self, cx: &Context, spec: &OciRepositorySpec, revision: &str) -> Result<String, Failure> {
        let pinned = OciRef { digest: revision.rsplit('@').next().map(str::to_owned), ..OciRef::default() };
        pull(cx, spec, &pinned, Some(revision), &mut State::default()).await.map(|artifact| artifact.digest)
    }
}

/// `revision` is what to call it, if not what the reference is found to be.
async fn pull(
    cx: &Context,
    spec: &OciRepositorySpec,
    reference: &OciRef,
    revision: Option<&str>,
    state: &mut State,
) -> Result<Artifact, Failure> {
    let fetch = async {
        let access = access(&cx.home.client, Some(cx), &cx.resource.id.namespace, &spec.login, &spec.url).await?;
        let registry = Registry::open(&spec.url, &access).await?;
        let found = registry.find(reference).await?;
        let files = layer_files(&registry, &found, spec);
        state.artifact(cx, revision.map_or_else(|| found.revision(), str::to_owned), files).await
    };
    in_time(spec, fetch).await
}

/// The same without an artifact. Returns the revision and its files.
pub async fn pull_files(
    client: &Client,
    namespace: &str,
    spec: &OciRepositorySpec,
) -> Result<(String, BTreeMap<String, Member>), Failure> {
    let fetch = async {
        let registry =
            Registry::open(&spec.url, &access(client, None, namespace, &spec.login, &spec.url).await?).await?;
        let found = registry.find(&spec.reference.clone().unwrap_or_default()).await?;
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
    found: &oci::Found,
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

impl SourceDriver for HelmRepositories {
    const KIND: &'static KindInfo = &HELM_REPOSITORY;
    const WORKERS: usize = 16;
    type Spec = HelmRepositorySpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &HelmRepositorySpec, state: &mut State) -> Result<Artifact, Failure> {
        let repository = chart_repository(&cx.home.client, Some(cx), &cx.resource.id.namespace, spec).await?;
        if spec.kind.is_some_and(|kind| (kind == HelmRepositoryType::Oci) != repository.is_registry()) {
            return Err(Failure::invalid_spec("spec.type is oci for a URL with oci://, and only for that"));
        }
        let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
        // A registry has no index: each release asks for its own chart's tags. A request to this resource has them all ask.
        if repository.is_registry() {
            oci::split_url(&spec.url)?;
            let request = cx.resource.open_request().or(cx.resource.status.last_handled_reconcile_at.as_deref());
            let revision =
                digest(format!("{} {} {}", spec.url, cx.resource.generation, request.unwrap_or_default()).as_bytes());
            return state.artifact(cx, revision, async { Ok(BTreeMap::new()) }).await;
        }
        let file = repository.index_file().await?;
        let (revision, file) = blocking(move || (digest(&file), file)).await;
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
        state.artifact(cx, revision, files).await
    }

    /// An index can be had again only for as long as it is unchanged.
    async fn fetch_again(&self, cx: &Context, spec: &HelmRepositorySpec, revision: &str) -> Result<String, Failure> {
        let mut state = State::default();
        if charts::is_registry(&spec.url) {
            state.artifact(cx, revision.to_owned(), async { Ok(BTreeMap::new()) }).await.map(|artifact| artifact.digest)
        } else {
            self.fetch(cx, spec, &mut state).await.map(|artifact| artifact.digest)
        }
    }
}
