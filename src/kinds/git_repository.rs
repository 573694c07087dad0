//! The driver for `GitRepository`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::git_include::Included;
use super::subscription::{Subscriber, Subscription, branch_of};
use crate::api::crd::{GIT_REPOSITORY, KindInfo};
use crate::api::names::HOME_NAMESPACE;
use crate::api::{
    Artifact, Cloud, GitProvider, GitRepositorySpec, GitVerification, InputKind, LocalRef, ObjectId, Reason,
};
use crate::engine::{Context, Failure, SourceDriver};
use crate::plan::Masker;
use crate::source::git::{self, Address, Credentials, Fetched, Request, Verification};
use crate::source::github_app::{self, App, Tokens};

/// What the operator lets sources use of the daemon's own machine.
pub struct Trust {
    /// The daemon's `--repo`. It may be a local path, and may use the credentials of the user who runs the daemon.
    pub repo: Option<String>,
    pub allow_local_repos: bool,
    /// Beside those in its own namespace, the source that the daemon may have made for `--repo`.
    pub stand_in: Option<ObjectId>,
}

impl Trust {
    fn lends_user_to(&self, source: &ObjectId) -> bool {
        source.namespace == HOME_NAMESPACE || self.stand_in.as_ref() == Some(source)
    }
}

pub struct GitRepositories(pub Trust, pub Arc<dyn Subscriber>);

#[derive(Default)]
pub struct State {
    /// The last artifact made, and the generation of the spec that it was made under.
    made: Option<(Artifact, i64)>,
    /// The digests of the artifacts that it includes.
    included: Vec<String>,
    session: Session,
}

#[derive(Default)]
struct Session {
    tokens: Tokens,
    /// Where pull requests are planned: the last request, with its credentials.
    last: Option<Request>,
}

impl SourceDriver for GitRepositories {
    const KIND: &'static KindInfo = &GIT_REPOSITORY;
    /// A fetch mostly waits, and hung remotes must not use up the workers.
    const WORKERS: usize = 256;
    type Spec = GitRepositorySpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &GitRepositorySpec, state: &mut State) -> Result<Artifact, Failure> {
        let Some(verify) = &spec.verify else { return self.latest(cx, spec, None, state).await };
        let (result, verification) = match verification(cx, verify).await {
            Ok(verification) => (self.latest(cx, spec, Some(verification.clone()), state).await, Some(verification)),
            Err((failure, verification)) => (Err(failure), verification),
        };
        match result {
            Ok(artifact) => Ok(artifact),
            Err(failure) if withdraw_unless_trusted(cx, spec, verification).await => Err(failure.unverified()),
            Err(failure) => Err(failure),
        }
    }

    async fn after_fetch(
        &self,
        cx: &Context,
        spec: &GitRepositorySpec,
        state: &mut State,
        began: Instant,
    ) -> Option<String> {
        let failure = self.subscribe(cx, spec, state, began).await.unwrap_or_else(|failure| Some(failure.message));
        failure.map(|why| format!("pull requests are not planned: {why}"))
    }

    /// It is verified like any other: it may be missing because it was withdrawn.
    async fn fetch_again(&self, cx: &Context, spec: &GitRepositorySpec, revision: &str) -> Result<String, Failure> {
        let verify = match &spec.verify {
            Some(verify) => Some(verification(cx, verify).await.map_err(|(failure, _)| failure)?),
            None => None,
        };
        let by_tag = verify.as_ref().is_some_and(|verify| verify.mode.covers_tag());
        let request = Request { reference: git::reference_to(revision, by_tag), ..request(spec, verify) };
        let included = Included::read(cx).await?;
        let fetched = self.sign_in_and_fetch(cx, spec, request, &mut Session::default()).await?;
        match included.lay_over(cx, spec, fetched).await? {
            Fetched::Written { digest, .. } => Ok(digest),
            Fetched::Unchanged => Err(no_artifact()),
        }
    }

    async fn find_earlier(
        &self,
        cx: &Context,
        spec: &GitRepositorySpec,
        from: &str,
        word: &str,
    ) -> Result<String, Failure> {
        let (reference, prefix) = (git::reference_to(from, false), word.rsplit(':').next());
        let request = Request { reference, ancestor: prefix.map(str::to_owned), ..request(spec, None) };
        match self.sign_in_and_fetch(cx, spec, request, &mut Session::default()).await? {
            Fetched::Written { revision, .. } => Ok(revision),
            Fetched::Unchanged => Err(no_artifact()),
        }
    }
}

impl GitRepositories {
    /// Returns what has been failing.
    async fn subscribe(
        &self,
        cx: &Context,
        spec: &GitRepositorySpec,
        state: &mut State,
        fetch_began: Instant,
    ) -> Result<Option<String>, Failure> {
        let Some(settings) = spec.pull_requests.clone() else {
            if !cx.catalog().set(&cx.resource.uid).documents.is_empty() {
                cx.records.purge(&cx.resource.uid).await?;
            }
            return Ok(None);
        };
        let (Some((artifact, _)), Some(request)) = (state.made.clone(), state.session.last.take()) else {
            return Ok(None);
        };
        if cx.is_observing() {
            return Ok(Some("it only observes".into()));
        }
        Ok(self.1.renew(Subscription {
            branch: branch_of(spec, &artifact)
                .ok_or_else(|| Failure::invalid_spec("spec.ref does not follow a branch"))?,
            keys: cx.read_keys(&settings.secret_ref.name).await?,
            masker: masker(&request.credentials)?,
            included: Included::read(cx).await?,
            source: cx.resource.clone(),
            spec: spec.clone(),
            request: Request { verify: None, ..request },
            settings,
            artifact,
            fetch_began,
        }))
    }

    async fn latest(
        &self,
        cx: &Context,
        spec: &GitRepositorySpec,
        verify: Option<Verification>,
        state: &mut State,
    ) -> Result<Artifact, Failure> {
        let (cache, resource) = (&cx.artifacts(), &cx.resource);
        let mut known = state.made.clone().filter(|(_, generation)| *generation == resource.generation).map(|(a, _)| a);
        let included = Included::read(cx).await?;
        let digests = included.digests();
        if digests != state.included
            || !cache.contains(&resource.uid, known.as_ref().map_or("", |known| &known.digest)).await
        {
            known = None;
        }
        let known_revision = known.as_ref().map(|known| known.revision.clone());
        let request = Request { known_revision, ..request(spec, verify) };
        let fetched = self.sign_in_and_fetch(cx, spec, request, &mut state.session).await?;
        let artifact = match included.lay_over(cx, spec, fetched).await? {
            Fetched::Written { revision, digest, size, commit } => {
                let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
                Artifact { revision, digest, size: size.cast_signed(), last_update_time: now, commit: Some(commit) }
            }
            Fetched::Unchanged => known.ok_or_else(no_artifact)?,
        };
        (state.made, state.included) = (Some((artifact.clone(), resource.generation)), digests);
        Ok(artifact)
    }

    /// Makes `request` with the credentials that the spec calls for.
    async fn sign_in_and_fetch(
        &self,
        cx: &Context,
        spec: &GitRepositorySpec,
        request: Request,
        session: &mut Session,
    ) -> Result<Fetched, Failure> {
        let address = Address::parse(&spec.url).map_err(Failure::invalid_spec)?;
        let is_own =
            self.0.repo.as_deref().and_then(|repo| Address::parse(repo).ok()).is_some_and(|own| own == address);
        if matches!(address, Address::Local(_)) && !is_own && !self.0.allow_local_repos {
            return Err(Failure::access_denied(
                "spec.url is a local path, which is allowed only for the daemon's --repo or under --allow-local-repos",
            ));
        }
        let proxy = cx.read_proxy(spec.proxy_secret_ref.as_ref()).await?.map(String::from);
        if proxy.is_some() && !matches!(address, Address::Http(_)) {
            return Err(Failure::invalid_spec("spec.proxySecretRef needs an http:// or https:// URL"));
        }
        let request = Request { proxy, ..request };
        if spec.provider == Some(GitProvider::Github) {
            return fetch_as_app(cx, spec, &address, request, session).await;
        }
        let cloud = match spec.provider {
            Some(GitProvider::Aws) => Some(Cloud::Aws),
            Some(GitProvider::Azure) => Some(Cloud::Azure),
            _ => None,
        };
        if cloud.is_some() && spec.secret_ref.is_some() {
            return Err(Failure::invalid_spec("a cloud's spec.provider cannot go with spec.secretRef"));
        }
        let credentials = match &spec.secret_ref {
            Some(secret) => {
                let keys = cx.read_keys(&secret.name).await?;
                if App::is_described_by(&keys) {
                    let message = format!("{} is for a GitHub App; set spec.provider to github", named(cx, secret));
                    return Err(Failure::transient(Reason::AuthenticationFailed, message));
                }
                Credentials::Secret(keys)
            }
            None if let Some(cloud) = cloud => {
                let Address::Http(url) = &address else {
                    return Err(Failure::invalid_spec(format!("spec.provider {cloud} needs an https:// URL")));
                };
                Credentials::Secret(cx.identities().git_keys(cloud, url, spec.service_account_name.as_deref()).await?)
            }
            None if is_own && self.0.lends_user_to(&cx.resource.id) => Credentials::User,
            None => Credentials::None,
        };
        let masker = masker(&credentials)?;
        attempt(cx, spec, Request { credentials, ..request }, session)
            .await
            .map_err(|error| failure(&address, &error, &masker))
    }
}

fn no_artifact() -> Failure {
    Failure::at_once(Reason::HelperFailed, "no artifact was made")
}

/// Without credentials as yet.
fn request(spec: &GitRepositorySpec, verify: Option<Verification>) -> Request {
    Request {
        url: spec.url.clone(),
        reference: spec.reference.clone().unwrap_or_default(),
        credentials: Credentials::None,
        proxy: None,
        ignore: spec.ignore.clone().unwrap_or_default(),
        directories: spec.sparse_checkout.clone(),
        submodules: spec.recurse_submodules,
        verify,
        known_revision: None,
        ancestor: None,
    }
}

async fn attempt(
    cx: &Context,
    spec: &GitRepositorySpec,
    request: Request,
    session: &mut Session,
) -> Result<Fetched, git::Error> {
    session.last = spec.pull_requests.is_some().then(|| request.clone());
    git::fetch(cx.artifacts(), &cx.cache_key, request, spec.timeout.into()).await
}

async fn fetch_as_app(
    cx: &Context,
    spec: &GitRepositorySpec,
    address: &Address,
    request: Request,
    session: &mut Session,
) -> Result<Fetched, Failure> {
    let (Some(secret), Address::Http(_)) = (&spec.secret_ref, address) else {
        return Err(Failure::invalid_spec("spec.provider github needs spec.secretRef and an https:// URL"));
    };
    let no_token = |error| {
        let failure = Failure::from(error);
        Failure { message: format!("no token for the GitHub App of {}: {failure}", named(cx, secret)), ..failure }
    };
    let mut keys = cx.read_keys(&secret.name).await?;
    let app = App::read(&keys, ("contents", "read")).map_err(no_token)?;
    let app = app.through(request.proxy.as_ref().and_then(|proxy| proxy.parse().ok()));
    // The helper talks to the remote, and has no use for the private key.
    keys.retain(|name, _| ["ca.crt", "caFile", "tls.key"].contains(&name.as_str()));
    keys.insert("username".into(), github_app::GIT_USER.into());
    loop {
        let is_new = session.tokens.kept(&app).is_none();
        keys.insert("password".into(), session.tokens.get(&app, spec.timeout.into()).await.map_err(no_token)?);
        let credentials = Credentials::Secret(keys.clone());
        let masker = masker(&credentials)?;
        let fetched = attempt(cx, spec, Request { credentials, ..request.clone() }, session).await;
        let is_refused = fetched.as_ref().is_err_and(git::Error::is_refusal);
        if is_refused {
            session.tokens.forget();
        }
        // A kept token may have been revoked, which is no failure if a new one does.
        if is_new || !is_refused {
            return fetched.map_err(|error| failure(address, &error, &masker));
        }
    }
}

fn named(cx: &Context, secret: &LocalRef) -> String {
    format!("Secret/{}/{}", cx.resource.id.namespace, secret.name)
}

/// A failure comes with what is known all the same: a Secret that does not exist trusts no one, while one that cannot
/// be read at present says nothing.
async fn verification(cx: &Context, verify: &GitVerification) -> Result<Verification, (Failure, Option<Verification>)> {
    let failed = |error: &dyn Display| Failure::transient(Reason::VerificationFailed, format!("spec.verify: {error}"));
    let name = &verify.secret_ref.name;
    let with = |keys| Verification { mode: verify.mode, secret: named(cx, &verify.secret_ref), keys };
    let inputs = cx.read_inputs([(InputKind::Secret, name.clone())].into()).await;
    let inputs = inputs.map_err(|error| (failed(&error), None))?;
    let keys = inputs.keys(InputKind::Secret, name, false);
    let keys = keys.map_err(|error| (failed(&error), Some(with(BTreeMap::new()))))?;
    let keys = crate::text::decode_values(keys.iter().filter(|(name, _)| Verification::reads(name)));
    keys.map(with).map_err(|error| (failed(&format!("Secret {name} {error}")), Some(with(BTreeMap::new()))))
}

/// A failing source keeps its last artifact, but not one from before `verify` was set or a key was taken out: plans that
/// wait, and resources that are added, would still apply it. Returns whether the status names one that is not to be had.
async fn withdraw_unless_trusted(cx: &Context, spec: &GitRepositorySpec, verification: Option<Verification>) -> bool {
    let (cache, uid) = (&cx.artifacts(), &cx.resource.uid);
    let Some(Artifact { revision, digest, .. }) = &cx.resource.status.artifact else { return false };
    // Its file may be gone while its readers still have it open.
    if matches!(cache.open(uid, digest).await, Ok(None)) {
        return cx.resource.status.reason() == Reason::VerificationFailed;
    }
    if let Err(git::Error::Verification(why)) =
        git::recheck(cache, uid, revision, verification, spec.timeout.into()).await
    {
        cache.discard(uid, digest).await;
        cx.warn(Reason::VerificationFailed, &format!("withdrew the artifact of {revision}: {why}"));
        return true;
    }
    false
}

/// A server may echo what it was sent.
fn masker(credentials: &Credentials) -> Result<Masker, Failure> {
    let Credentials::Secret(keys) = credentials else { return Ok(Masker::default()) };
    let values = keys.values().map(|value| value.clone().into_bytes());
    Masker::new(values).map_err(|error| Failure::transient(Reason::AuthenticationFailed, error))
}

fn failure(address: &Address, error: &git::Error, masker: &Masker) -> Failure {
    let message = format!("could not fetch {address}: {}", masker.scrub(&error.to_string()));
    match error {
        git::Error::Invalid(cause) => Failure::invalid_spec(cause),
        git::Error::Authentication(_) | git::Error::UnsupportedScheme(_) => {
            Failure::transient(Reason::AuthenticationFailed, message)
        }
        git::Error::RefNotFound(_) => Failure::transient(Reason::RefNotFound, message),
        git::Error::Verification(why) => Failure::transient(Reason::VerificationFailed, masker.scrub(why)),
        git::Error::Failed(_) | git::Error::Conflict(_) => Failure::transient(Reason::FetchFailed, message),
        git::Error::HelperNotStarted(_) => Failure::at_once(Reason::HelperFailed, message),
    }
}
