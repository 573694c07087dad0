//! The plan that a working copy would cause. tofu runs on the caller's machine, confined as in the daemon, with the
//! caller's rights, and takes no lock.

use std::{path::PathBuf, sync::Arc};

use super::{
    planning::{marked, meaning},
    record::Book,
    site,
};
use crate::{
    api::{DriftMode, TerraformSpec},
    cluster::{Client, Inputs, Store},
    engine::Resource,
    kinds::preview::Error,
    plan::Change,
    process::blocking,
    source::Directory,
    terraform::{self, Job, Runner, Session},
};

pub async fn preview(
    client: &Client,
    resource: &Resource,
    top: PathBuf,
    ignore: String,
    runner: &Arc<Runner>,
) -> Result<Vec<Change>, Error> {
    let spec: TerraformSpec = resource.spec()?;
    let objects = Inputs::read(client, &resource.id.namespace, terraform::references(&spec)).await;
    let objects = objects.map_err(terraform::Error::from)?;
    let store = Store::new(client.clone());
    let (record, key) = (Book::load(&store, &resource.uid).await?.record, store.digest_key().await?);
    let site = site(client, resource, &spec, record.secrets.clone());
    let owner = resource.id.clone();
    let job = blocking(move || {
        let tree = Directory::as_source(&top, "", &ignore).map_err(|error| Error::Files(top, error))?;
        Ok::<_, Error>(Arc::new(Job::new(&spec, &owner, Arc::new(tree), &objects, &key)?))
    })
    .await?;
    let (proposal, facts) = Session::open(runner, site, &job).await?.plan(false, false).await?;
    let drift = resource.common.drift;
    let meaning = meaning(&record, &job.digests, &proposal, &facts);
    let mut changes = marked(proposal.changes, &meaning, drift);
    changes.retain(|change| !change.drift || drift == DriftMode::Enabled);
    Ok(changes)
}
