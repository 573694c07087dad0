//! The plan that a working copy would cause, for any kind that has plans.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use crate::{
    api::crd::{KUSTOMIZATION, TERRAFORM},
    cluster::{ApiError, Client, Route, StoreError, sync, text},
    engine::{Failure, Resource},
    plan::{Change, ObjectId},
    render::Problem,
    source::Directory,
    terraform::{self, Runner},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a {0} has no plans")]
    NoPlans(String),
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

/// `from` is the top of the working copy, or the directory in it that the resource applies.
pub async fn preview(
    client: &Client,
    resource: &Resource,
    from: &Path,
    runner: &Arc<Runner>,
) -> Result<Preview, Error> {
    #[derive(Deserialize)]
    struct Spec {
        #[serde(default)]
        path: String,
    }
    let no_plans = || Error::NoPlans(resource.id.kind.clone());
    let source = resource.common.source.as_ref().ok_or_else(no_plans)?;
    let live_source = client.get(&Route::of_resource(source).unwrap_or_default()).await;
    let live_source = live_source.map_err(|error| Error::Source(source.clone(), error))?.unwrap_or_default();
    let top =
        Directory::top(from, &resource.spec::<Spec>()?.path).map_err(|error| Error::Files(from.to_owned(), error))?;
    let ignore = text(&live_source, "/spec/ignore").to_owned();
    if resource.id.kind == KUSTOMIZATION.kind {
        super::kustomization::preview(client, resource, top, ignore).await
    } else if resource.id.kind == TERRAFORM.kind {
        let changes = super::terraform::preview::preview(client, resource, top, ignore, runner).await?;
        Ok(Preview { changes, skipped: Vec::new() })
    } else {
        Err(no_plans())
    }
}
