//! The plan that a working copy would cause. tofu runs on the caller's machine, confined as in the daemon, with the
//! caller's rights, and takes no lock.

use std::sync::Arc;

use super::planning::{marked, meaning};
use super::record::Book;
use super::site;
use crate::api::TerraformSpec;
use crate::cluster::{Client, Inputs, Store};
use crate::engine::Resource;
use crate::kinds::objects::working_copy::Error;
use crate::plan::{Change, DigestKey};
use crate::process::blocking;
use crate::source::Tree;
use crate::terraform::{self, Job, Runner, Session};

pub async fn preview(
    client: &Client,
    resource: &Resource,
    tree: Arc<dyn Tree>,
    runner: &Arc<Runner>,
) -> Result<Vec<Change>, Error> {
    let spec: TerraformSpec = resource.spec()?;
    let objects = Inputs::read(client, &resource.id.namespace, terraform::references(&spec)).await;
    let objects = objects.map_err(terraform::Error::from)?;
    let record = Book::load(&Store::new(client.clone()), &resource.uid).await?.record;
    // The daemon's key also seals approvals, so it is not for a pipeline to read. Without it, no change is known for drift.
    let key = DigestKey::new(&rand::random());
    let site = site(client, resource, &spec, &record);
    let owner = resource.id.clone();
    let job = Arc::new(
        blocking(move || Job::new(&spec, &owner, tree, &objects, &key)).await?.with_secrets(&resource.secrets()),
    );
    let (proposal, facts) = Session::open(runner, site, &job).await?.plan(false, false, &[]).await?;

    let meaning = meaning(&record, &job.digests, &proposal, &facts);
    Ok(marked(proposal.changes, &meaning, resource.common.drift))
}
