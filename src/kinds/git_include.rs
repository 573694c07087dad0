//! A GitRepository's `include`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{CopyOperation, CopyStrategy, GitInclude, GitRepositorySpec, Reason};
use crate::engine::{Context, Failure};
use crate::process::blocking;
use crate::render::{ComposeError, compose};
use crate::source::git::Fetched;
use crate::source::paths::{find, plain};
use crate::source::tarball::Member;
use crate::source::{Artifact, Tree};

/// The artifacts of the repositories, in the order of the spec.
#[derive(Clone, Default)]
pub struct Included(Vec<Arc<Artifact>>);

fn copy(from: String, to: String) -> CopyOperation {
    CopyOperation { from, to, exclude: Vec::new(), strategy: CopyStrategy::Overwrite }
}

/// The alias of an artifact is its place in the list, in which the repository's own comes first.
fn operation(alias: usize, include: &GitInclude, tree: &dyn Tree) -> CopyOperation {
    let (from, to) = (
        plain(&include.from_path),
        if include.to_path.is_empty() { &include.repository.name } else { &include.to_path },
    );
    if find(tree, &from).is_some() {
        copy(format!("@{alias}/{from}"), format!("@artifact/{}", plain(to)))
    } else {
        copy(format!("@{alias}/{from}/**").replace("//", "/"), format!("@artifact/{}/", plain(to)).replace("//", "/"))
    }
}

fn failed(error: std::io::Error) -> Failure {
    Failure::transient(Reason::FetchFailed, format!("spec.include: {error}"))
}

impl Included {
    pub async fn read(cx: &Context) -> Result<Self, Failure> {
        let mut artifacts = Vec::new();
        for id in &cx.resource.common.upstreams {
            artifacts.push(cx.artifact_of(id).await?.0);
        }
        Ok(Self(artifacts))
    }

    pub fn digests(&self) -> Vec<String> {
        self.0.iter().map(|artifact| artifact.digest.clone()).collect()
    }

    /// Makes one artifact of what was fetched and these.
    pub async fn lay_over(self, cx: &Context, spec: &GitRepositorySpec, fetched: Fetched) -> Result<Fetched, Failure> {
        let (revision, digest, commit) = match fetched {
            Fetched::Written { revision, digest, commit, .. } if !self.0.is_empty() => (revision, digest, commit),
            other => return Ok(other),
        };
        let (cache, uid) = (cx.artifacts(), &cx.cache_key);
        let own = cache
            .open(uid, &digest)
            .await
            .and_then(|own| own.ok_or(std::io::ErrorKind::NotFound.into()))
            .map_err(failed)?;
        let (digest, size) = cache.write(uid, revision.clone(), self.over(own, spec).await?).await.map_err(failed)?;
        Ok(Fetched::Written { revision, digest, size, commit })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files of `own`, with these laid over them.
    pub async fn over(self, own: Arc<Artifact>, spec: &GitRepositorySpec) -> Result<BTreeMap<String, Member>, Failure> {
        let mut operations = vec![copy("@0/**".into(), "@artifact/".into())];
        operations.extend(
            spec.include
                .iter()
                .zip(&self.0)
                .zip(1..)
                .map(|((include, tree), alias)| operation(alias, include, &**tree)),
        );
        let trees = [vec![own], self.0].concat();
        let tree_of = move |operations: &[CopyOperation]| {
            compose(operations, |alias| trees.get(alias.parse::<usize>().ok()?).map(|tree| &**tree as &dyn Tree))
        };
        let members = match blocking(move || tree_of(&operations)).await {
            Ok(composition) => composition.members,
            Err(ComposeError::Copy(0, why)) => {
                return Err(Failure::transient(Reason::FetchFailed, format!("spec.include: {why}")));
            }
            Err(ComposeError::Copy(alias, why)) => {
                return Err(Failure::transient(Reason::FetchFailed, format!("spec.include[{}]: {why}", alias - 1)));
            }
            Err(ComposeError::Tree(error)) => return Err(failed(error)),
        };
        Ok(members)
    }
}
