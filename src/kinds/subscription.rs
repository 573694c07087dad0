//! What a GitRepository hands to whoever plans its pull requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::git_include::Included;
use super::subject::Unplanned;
use crate::api::{Artifact, GitRepositorySpec, ObjectId, PullRequests};
use crate::engine::Resource;
use crate::git_host::{PullRequest, Repository};
use crate::plan::Masker;
use crate::process::blocking;
use crate::source::git::{self, Fetched, Request, Tip};
use crate::source::{Cache, Memory, Tree};

pub trait Subscriber: Send + Sync {
    /// Has the pull requests looked at, and does not wait for that. Returns what has been failing.
    fn renew(&self, subscription: Subscription) -> Option<String>;

    /// The last poll of a source, or why that has failed. `None` until there is one. The next wakes `reader`.
    fn listing(&self, source_uid: &str, reader: &ObjectId) -> Option<Result<Arc<Listing>, String>>;
}

/// The result of one poll.
pub struct Listing {
    pub repository: Arc<Repository>,
    /// The source as it was just before.
    pub subscription: Arc<Subscription>,
    pub open: HashMap<u64, PullRequest>,
    /// By the host's clock.
    pub at: Option<Timestamp>,
}

/// A source as its last fetch left it.
pub struct Subscription {
    pub source: Arc<Resource>,
    pub settings: PullRequests,
    /// Of the Secret for the Git host.
    pub keys: BTreeMap<String, String>,
    pub branch: String,
    pub artifact: Artifact,
    pub fetch_began: Instant,
    pub(super) spec: GitRepositorySpec,
    /// With its credentials.
    pub(super) request: Request,
    pub(super) masker: Masker,
    pub(super) included: Included,
}

/// The branch that a source follows, if it follows one.
pub(super) fn branch_of(spec: &GitRepositorySpec, artifact: &Artifact) -> Option<String> {
    let reference = spec.reference.clone().unwrap_or_default();
    let is_set = |field: &Option<String>| field.as_ref().is_some_and(|value| !value.is_empty());
    let (label, _) = artifact.revision.rsplit_once("@sha1:").filter(|_| !is_set(&reference.commit))?;
    if is_set(&reference.name) {
        return label.strip_prefix("refs/heads/").map(str::to_owned);
    }
    (!is_set(&reference.semver) && !is_set(&reference.tag)).then(|| label.to_owned())
}

impl Subscription {
    pub fn url(&self) -> &str {
        &self.spec.url
    }

    /// What the source would hold if `head` were merged into its revision. `cache` is not that of the sources.
    pub async fn merged(&self, cache: &Cache, head: Tip) -> Result<Arc<dyn Tree>, Unplanned> {
        let commit = self.artifact.revision.rsplit(':').next().unwrap_or_default().to_owned();
        let (uid, base) = (&self.source.uid, Tip { reference: format!("refs/heads/{}", self.branch), commit });
        let unfetched =
            |why: String| Unplanned::failed(format!("could not fetch it: {}", self.masker.scrub(&why))).transient();
        let digest = match git::merge(cache, uid, self.request.clone(), [base, head], self.spec.timeout.into()).await {
            Ok(Fetched::Written { digest, .. }) => digest,
            Ok(Fetched::Unchanged) => return Err(unfetched("no artifact was made".into())),
            Err(conflict @ git::Error::Conflict(_)) => return Err(Unplanned::failed(conflict)),
            Err(error) => return Err(unfetched(error.to_string())),
        };
        let opened = cache.open(uid, &digest).await;
        // It stays readable for as long as it is open.
        cache.discard(uid, &digest).await;
        let own = opened.map_err(|error| unfetched(error.to_string()))?;
        let own = own.ok_or_else(|| unfetched("its artifact is gone".into()))?;
        if self.included.is_empty() {
            return Ok(own);
        }
        let members = self.included.clone().over(own, &self.spec).await?;
        Ok(Arc::new(blocking(move || Memory::from(members)).await))
    }
}
