//! A module's plan for a change that is not committed. tofu is confined as for any plan, and takes no lock.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;

use super::failures::failure;
use super::planning::{marked, meaning};
use super::record::{Book, Record, SNAPSHOT_DOCUMENT};
use super::site;
use crate::api::{Allowance, TerraformSpec};
use crate::cluster::{Inputs, Route};
use crate::kinds::objects::Preview;
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::plan::DigestKey;
use crate::process::blocking;
use crate::terraform::{self, Job, Session, Site, Snapshot};

pub struct Module {
    record: Record,
    /// `None` for a teardown that destroys nothing.
    job: Option<Arc<Job>>,
}

/// The daemon's key also seals approvals, so it is not for a pipeline to read. Without it, no change is known for drift.
fn key(subject: &Subject) -> DigestKey {
    subject.access.key.clone().unwrap_or_else(|| DigestKey::new(&rand::random()))
}

async fn record(Subject { resource, live, access }: &Subject) -> Result<Record, Unplanned> {
    Ok(if live.is_some() { Book::load(&access.store, &resource.uid).await?.record } else { Record::default() })
}

/// A state is a Secret, and a change could name any.
async fn check_state(Subject { resource, live, access }: &Subject) -> Result<(), Unplanned> {
    let is_own = live.as_ref().is_some_and(|live| live.common.state == resource.common.state);
    let Some(name) = resource.common.state.as_ref().filter(|_| !is_own && !access.allows(Allowance::Secrets)) else {
        return Ok(());
    };
    match access.home.client.get(&Route::of::<Secret>().object(&resource.id.namespace, name)).await {
        Ok(None) => Ok(()),
        _ => Err(Unplanned::not_allowed(Allowance::Secrets, "read a state that the live resource does not have")),
    }
}

impl Module {
    pub async fn render(subject: &Subject, material: &Material) -> Result<Self, Unplanned> {
        let (resource, key) = (subject.resource.clone(), key(subject));
        let (spec, tree, inputs) = (resource.spec()?, material.tree.clone(), material.inputs.clone());
        let job = blocking(move || Job::new(&spec, &resource.id, tree, &inputs, &key)).await.map_err(failure)?;
        Ok(Self { record: record(subject).await?, job: Some(job.with_secrets(&subject.resource.secrets()).into()) })
    }

    pub async fn destroy(subject: &Subject) -> Result<Self, Unplanned> {
        let Subject { resource, access, .. } = subject;
        let (spec, key, namespace) = (resource.spec::<TerraformSpec>()?, key(subject), resource.id.namespace.clone());
        let mut module = Self { record: record(subject).await?, job: None };
        if spec.destroy_resources_on_deletion
            && let (_, Some(snapshot)) = access.store.load::<Snapshot>(SNAPSHOT_DOCUMENT, &resource.uid).await?
        {
            let inputs = Inputs::read(&access.home.client, &namespace, terraform::references(&spec)).await?;
            let job = blocking(move || snapshot.restore(&spec, &namespace, &inputs, &key)).await.map_err(failure)?;
            module.job = Some(job.into());
        }
        Ok(module)
    }

    pub fn is_applied(&self) -> bool {
        self.job.as_ref().is_none_or(|job| self.record.settled.as_ref() == Some(&job.digests))
    }

    pub async fn plan(&self, subject: &Subject) -> Result<Preview, Unplanned> {
        let (Subject { resource, access, .. }, Some(job)) = (subject, &self.job) else { return Ok(Preview::default()) };
        access.require(Allowance::Modules, "run tofu")?;
        check_state(subject).await?;
        let site = Site {
            is_trusted: access.is_trusted,
            ..site(&access.home.client, access.identities.clone(), resource, &resource.spec()?, &self.record)
        };
        let is_teardown = resource.deleted_at.is_some();
        let mut session = Session::open(&access.runner, site, job).await.map_err(failure)?;
        let planned = session.plan(is_teardown, false, &[]).await;
        // The next change is someone else's, and must find nothing that this one has left.
        access.runner.discard(&resource.uid).await;
        let (proposal, facts) = planned.map_err(failure)?;

        let changes = match meaning(&self.record, &job.digests, &proposal, &facts) {
            _ if is_teardown => proposal.changes,
            meaning => marked(proposal.changes, &meaning, resource.common.drift),
        };
        Ok(Preview { changes, notes: Vec::new() })
    }
}
