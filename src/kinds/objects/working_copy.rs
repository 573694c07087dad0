//! What every kind's preview is made from, and what it gives.

use crate::api::ObjectId;
use crate::cluster::{ApiError, Client, Cluster, StoreError};
use crate::engine::{Failure, Resource};
use crate::flux::{Dialect, Finding};
use crate::kinds::objects::{Reading, sync};
use crate::plan::Change;
use crate::process::Sandbox;
use crate::render::{ComposeError, Problem, Rendered};
use crate::source::Tree;
use crate::terraform;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a {0} has no plans")]
    NoPlans(String),
    #[error("its chart is in {0}, and not in a working copy; preview the Kustomization that applies it")]
    Published(ObjectId),
    #[error("{0} is made of several sources, and a working copy is of one")]
    Composite(ObjectId),
    #[error(transparent)]
    Compose(#[from] ComposeError),
    #[error(transparent)]
    Spec(#[from] Failure),
    #[error("could not read {0}: {1}")]
    Source(ObjectId, ApiError),
    #[error("could not read {0}: {1}")]
    Files(PathBuf, io::Error),
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Build(Vec<Problem>),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Plan(#[from] sync::Error),
    #[error(transparent)]
    Terraform(#[from] terraform::Error),
}

pub struct Preview {
    pub changes: Vec<Change>,
    pub skipped: Vec<Problem>,
}

#[derive(Clone)]
pub struct WorkingCopy {
    pub top: PathBuf,
    /// As its source would hold it.
    pub tree: Arc<dyn Tree>,
    pub sandbox: Arc<Sandbox>,
    /// For the cluster that the resource is in, which may not be where its objects go.
    pub home: Client,
    pub dialect: Dialect,
}

impl WorkingCopy {
    /// Reads Flux's resources as the daemon would, and returns those that it would leave out.
    pub async fn read(
        &self,
        owner: &Resource,
        target_namespace: Option<&str>,
        rendered: &mut Rendered,
    ) -> Vec<Problem> {
        let reading = Reading::for_preview(&Cluster::unwatched(self.home.clone()), owner, self.dialect, rendered).await;
        reading.apply(owner, target_namespace, rendered).gaps.iter().map(Finding::as_problem).collect()
    }
}
