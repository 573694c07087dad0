//! Whether the source that a resource reads is this working copy, as far as can be told.

use std::collections::HashSet;

use super::Checkout;
use super::definitions::Definitions;
use super::object::Object;
use crate::api::ObjectId;
use crate::api::crd::{EXTERNAL_ARTIFACT, GIT_REPOSITORY, KUSTOMIZATION, OCI_REPOSITORY};
use crate::api::names::{GROUP, HOME_NAMESPACE, ROOT};
use crate::api::peers::FLUX_SYSTEM;
use crate::cluster::text;
use crate::source::paths::{find, in_directory, resolve};

/// Where the files of a resource are.
pub enum Location<'a> {
    Here,
    /// In this ExternalArtifact, which is made of the working copy alone.
    Artifact(&'a Object),
    Elsewhere,
}

/// The sources that the builds have defined so far.
pub struct Sources<'a> {
    checkout: Checkout<'a>,
    definitions: Definitions<Object>,
    repositories: HashSet<ObjectId>,
}

/// Whether the daemon makes this resource for the repository: for `--repo`, or for `--flux`.
pub fn is_given(id: &ObjectId) -> bool {
    [GIT_REPOSITORY.kind, OCI_REPOSITORY.kind, KUSTOMIZATION.kind].contains(&&*id.kind)
        && [(HOME_NAMESPACE, ROOT), (FLUX_SYSTEM, FLUX_SYSTEM)].contains(&(&id.namespace, &id.name))
}

/// A fork or a mirror has the same name.
fn name_of(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default()
}

impl<'a> Sources<'a> {
    pub(super) fn new(checkout: Checkout<'a>) -> Self {
        Self { checkout, definitions: Definitions::new(), repositories: HashSet::new() }
    }

    pub(super) fn add(&mut self, objects: &[Object]) {
        for object in objects {
            let is_repository = object.id.is(GROUP, GIT_REPOSITORY.kind);
            if is_repository {
                self.repositories.insert(object.id.clone());
            }
            if is_repository || object.id.is(GROUP, EXTERNAL_ARTIFACT.kind) {
                self.definitions.add(&object.id, object.manifest.file(), object.clone());
            }
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        let tree = self.checkout.tree;
        let resolved = resolve(tree, path).ok().flatten();
        resolved.is_some_and(|path| find(tree, &path).is_some() || !in_directory(tree, &path).is_empty())
    }

    pub fn locate(&self, reader: &Object) -> Location<'_> {
        let Some(source) = reader.common().source else { return Location::Elsewhere };
        if source.kind != EXTERNAL_ARTIFACT.kind {
            return if self.is_here(&source, reader, &reader.path()) { Location::Here } else { Location::Elsewhere };
        }
        if let Some(artifact) = self.definitions.nearest(&source, reader.manifest.file())
            && !artifact.manifest.mentions("${")
            && artifact.common().upstreams.iter().all(|upstream| self.is_here(upstream, artifact, ""))
        {
            return Location::Artifact(artifact);
        }
        Location::Elsewhere
    }

    fn is_here(&self, source: &ObjectId, reader: &Object, path: &str) -> bool {
        // Every repository has a top, so that tells nothing.
        let has_the_path = !path.trim_matches(['.', '/']).is_empty() && self.exists(path);
        if source.kind == OCI_REPOSITORY.kind {
            // It is most often this repository, or a part of it, as a pipeline has packed it.
            return is_given(source) && has_the_path;
        }
        if source.kind != GIT_REPOSITORY.kind || path.contains("${") {
            return false;
        }
        let Some(spec) = self.definitions.nearest(source, reader.manifest.file()).map(Object::spec) else {
            return is_given(source) || has_the_path;
        };
        if spec["include"].get(0).is_some() {
            return false;
        }
        if is_given(source) {
            return true;
        }
        // A branch other than the usual ones may have quite other files.
        if !["", "main", "master"].contains(&text(&spec, "/ref/branch")) && !self.exists(path) {
            return false;
        }
        if self.checkout.remotes.is_empty() {
            return has_the_path || self.repositories.len() == 1 && !self.exists(path);
        }
        self.checkout.remotes.iter().any(|remote| name_of(remote) == name_of(text(&spec, "/url")))
    }
}
