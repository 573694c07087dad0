//! Writes a decision on a resource, for the command line, the API and the approval webhook alike.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::names::annotation;
use crate::api::{Channel, ObjectId};
use crate::cluster::{ApiError, Client, Patch, Route};
use crate::engine::Resource;
use crate::gate::{Decision, Verb};
use crate::plan::DigestKey;

const MOST_CONFLICTS: usize = 20;
const MOST_DELIVERIES: usize = 200;
const LONGEST_NAME: usize = 256;
const LONGEST_COMMENT: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a name may have {LONGEST_NAME} bytes and a comment {LONGEST_COMMENT}")]
    TooLong,
    #[error("{0} does not exist")]
    Missing(ObjectId),
    #[error("no plan waits for {0}; see `moorline why {args}`", args = .0.cli_args())]
    NothingPending(ObjectId),
    #[error("the plan that waits for {0} is {1}, not {2}; read it with `moorline diff {args}`", args = .0.cli_args())]
    OtherPending(ObjectId, String, String),
    #[error("this decision on {0} was received before, and has been overruled since")]
    Overruled(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Returns the resource, once the decision is stored on it. With `key`, the daemon vouches for `decision.by`.
pub async fn record(
    client: &Client,
    id: &ObjectId,
    decision: &Decision,
    key: Option<&DigestKey>,
) -> Result<Value, RecordError> {
    if decision.comment.len() > LONGEST_COMMENT || decision.by.identity.as_ref().is_some_and(|n| n.len() > LONGEST_NAME)
    {
        return Err(RecordError::TooLong);
    }
    let missing = || RecordError::Missing(id.clone());
    let path = Route::of_resource(id).ok_or_else(missing)?;
    let mut conflicts = 0;
    loop {
        let object = client.get(&path).await?.ok_or_else(missing)?;
        let resource = Resource::read(&object);
        let mut annotations = annotations(decision, key, &resource.uid);
        let deliveries = with_delivery(&resource, decision);
        match (is_repeat(&resource, decision)?, deliveries) {
            // Another approver's word for what stands already: noted, since it too may be delivered twice.
            (true, Delivery::First(all)) if resource.status.pending_plan().is_some() => {
                annotations = json!({annotation::DELIVERIES: all});
            }
            (true, _) => {
                // Nothing is written; but someone who may not decide must not be told that they have.
                let patch = json!({"metadata": {"annotations": annotations}});
                return Ok(client.dry_run().patch(&path, Patch::Merge, &patch).await.map(|_| object)?);
            }
            // A signed body carries no time, so a second delivery must not undo what was decided in between.
            (false, Delivery::Again) => return Err(RecordError::Overruled(decision.plan.clone())),
            (false, Delivery::First(all)) => annotations[annotation::DELIVERIES] = all.into(),
            (false, Delivery::NotByWebhook) => {}
        }
        // With the version, a late decision on an old plan cannot overwrite one on the plan that followed it.
        let patch = json!({"metadata": {"resourceVersion": resource.version, "annotations": annotations}});
        match client.patch(&path, Patch::Merge, &patch).await {
            Err(error) if error.is_conflict() && conflicts < MOST_CONFLICTS => conflicts += 1,
            other => return Ok(other?),
        }
    }
}

/// Whether the decision stands already, or why it cannot be made.
fn is_repeat(resource: &Resource, Decision { verb, plan, .. }: &Decision) -> Result<bool, RecordError> {
    let names_it = |verb: Verb| resource.annotation(verb.annotation()).is_some_and(|found| found.value == *plan);
    let stands = match verb {
        Verb::Reject => names_it(Verb::Reject),
        Verb::Approve | Verb::Override => names_it(*verb) && names_it(Verb::Approve) && !names_it(Verb::Reject),
    };
    let mut on_record = resource.status.decisions(plan).filter(|entry| entry.reason() == verb.reason());
    let id = resource.id.clone();
    match resource.status.decidable_plan() {
        None if stands && on_record.next().is_some() => Ok(true),
        None => Err(RecordError::NothingPending(id)),
        Some(pending) if pending != plan => Err(RecordError::OtherPending(id, pending.into(), plan.clone())),
        Some(_) => Ok(stands),
    }
}

enum Delivery {
    NotByWebhook,
    /// With the annotation's new value: the plan's id, and a short hash of each decision on it.
    First(String),
    Again,
}

/// Kept on the resource and not read from its history, which only a reconcile writes.
fn with_delivery(resource: &Resource, Decision { verb, plan, by, .. }: &Decision) -> Delivery {
    if by.channel != Channel::Webhook {
        return Delivery::NotByWebhook;
    }
    let hash = hex::encode(&Sha256::digest(json!([verb, by.identity]).to_string())[..6]);
    let stored = resource.annotation(annotation::DELIVERIES).and_then(|found| found.value.strip_prefix(plan.as_str()));
    let known: Vec<_> = stored.unwrap_or_default().split_whitespace().take(MOST_DELIVERIES).collect();
    if known.contains(&&*hash) {
        Delivery::Again
    } else {
        Delivery::First([&[&**plan, &hash], &known[..]].concat().join(" "))
    }
}

fn annotations(decision: &Decision, key: Option<&DigestKey>, uid: &str) -> Value {
    let (plan, rejects) = (&decision.plan, decision.verb == Verb::Reject);
    let mut annotations = json!({
        annotation::APPROVE: (!rejects).then_some(plan),
        annotation::REJECT: rejects.then_some(plan),
        annotation::ATTESTATION: key.and_then(|key| decision.attestation(key, uid)),
        annotation::DECIDED_BY: decision.claim().filter(|_| key.is_none()),
    });
    if decision.verb != Verb::Approve {
        annotations[annotation::OVERRIDE_WINDOW] = json!((!rejects).then_some(plan));
    }
    annotations
}
