//! The driver for `GitRepository`.

use jiff::Timestamp;

use crate::{
    api::{
        Artifact, GitRepositorySpec,
        crd::{GIT_REPOSITORY, KindInfo},
        names::{HOME_NAMESPACE, reason},
    },
    engine::{Context, Failure, SourceDriver},
    plan::Masker,
    source::git::{self, Address, Credentials, Fetched, Request},
};

/// What the operator lets sources use of the daemon's own machine.
pub struct Trust {
    /// The daemon's `--repo`. It may be a local path, and may use the credentials of the user who runs the daemon.
    pub repo: Option<String>,
    pub allow_local_repos: bool,
}

pub struct GitRepositories(pub Trust);

/// The last artifact made, and the generation of the spec that it was made under.
#[derive(Default)]
pub struct State(Option<(Artifact, i64)>);

impl SourceDriver for GitRepositories {
    const KIND: &'static KindInfo = &GIT_REPOSITORY;
    /// A fetch mostly waits, and hung remotes must not use up the workers.
    const WORKERS: usize = 256;
    type Spec = GitRepositorySpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &GitRepositorySpec, state: &mut State) -> Result<Artifact, Failure> {
        let (cache, resource) = (&cx.engine.artifacts, &cx.resource);
        let address = Address::parse(&spec.url).map_err(Failure::invalid_spec)?;
        let is_own =
            self.0.repo.as_deref().and_then(|repo| Address::parse(repo).ok()).is_some_and(|own| own == address);
        if matches!(address, Address::Local(_)) && !is_own && !self.0.allow_local_repos {
            return Err(Failure::access_denied(
                "spec.url is a local path, which is allowed only for the daemon's --repo or under --allow-local-repos",
            ));
        }
        let credentials = match &spec.secret_ref {
            Some(secret) => Credentials::Secret(cx.read_keys(&secret.name).await?),
            None if is_own && resource.id.namespace == HOME_NAMESPACE => Credentials::User,
            None => Credentials::None,
        };
        let masker = masker(&credentials)?;

        let mut known = state.0.clone().filter(|(_, generation)| *generation == resource.generation).map(|(a, _)| a);
        if !cache.contains(&resource.uid, known.as_ref().map_or("", |known| &known.digest)).await {
            known = None;
        }
        let request = Request {
            url: spec.url.clone(),
            reference: spec.reference.clone().unwrap_or_default(),
            credentials,
            ignore: spec.ignore.clone().unwrap_or_default(),
            submodules: spec.recurse_submodules,
            known_revision: known.as_ref().map(|known| known.revision.clone()),
        };
        let fetched = git::fetch(cache, &resource.uid, request, spec.timeout.into()).await;
        let artifact = match fetched.map_err(|error| failure(&address, &error, &masker))? {
            Fetched::Written { revision, digest, size, commit } => {
                let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
                Artifact { revision, digest, size: size.cast_signed(), last_update_time: now, commit: Some(commit) }
            }
            Fetched::Unchanged => {
                known.ok_or_else(|| Failure::at_once(reason::HELPER_FAILED, "no artifact was made"))?
            }
        };
        state.0 = Some((artifact.clone(), resource.generation));
        Ok(artifact)
    }
}

/// A server may echo what it was sent.
fn masker(credentials: &Credentials) -> Result<Masker, Failure> {
    let Credentials::Secret(keys) = credentials else { return Ok(Masker::default()) };
    let values = keys.values().map(|value| value.clone().into_bytes());
    Masker::new(values).map_err(|error| Failure::transient(reason::AUTHENTICATION_FAILED, error))
}

fn failure(address: &Address, error: &git::Error, masker: &Masker) -> Failure {
    let message = format!("could not fetch {address}: {}", masker.scrub(&error.to_string()));
    match error {
        git::Error::Invalid(cause) => Failure::invalid_spec(cause),
        git::Error::Authentication(_) => Failure::transient(reason::AUTHENTICATION_FAILED, message),
        git::Error::RefNotFound(_) => Failure::transient(reason::REF_NOT_FOUND, message),
        git::Error::Failed(_) => Failure::transient(reason::FETCH_FAILED, message),
        git::Error::HelperNotStarted(_) => Failure::at_once(reason::HELPER_FAILED, message),
    }
}
