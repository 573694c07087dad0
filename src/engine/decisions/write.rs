//! Writes a decision on a resource, for the command line, the API and the approval webhook alike.

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::read::{keeps, standing_rejections, unchecked};
use crate::api::names::annotation;
use crate::api::{Channel, ObjectId, Verb};
use crate::cluster::{ApiError, Client, Patch, Route};
use crate::engine::Resource;
use crate::gate::{Decision, ledger};
use crate::plan::DigestKey;

const MOST_CONFLICTS: usize = 20;
const MOST_DELIVERIES: usize = 200;
const LONGEST_NAME: usize = 256;
const LONGEST_COMMENT: usize = 4096;
/// Of one voter. Those that the rule names come first.
const MOST_GROUPS: usize = 30;
/// Half of what Kubernetes allows for all annotations.
const LARGEST_LEDGER: usize = 128 << 10;

/// Which of other people's rejections an approval is meant to overrule.
pub enum Overrule {
    /// By their ids.
    These(Vec<String>),
    All,
}

impl From<bool> for Overrule {
    fn from(all: bool) -> Self {
        if all { Self::All } else { Self::These(Vec::new()) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a name may have {LONGEST_NAME} bytes and no tab or line break, and a comment {LONGEST_COMMENT} bytes")]
    TooLong,
    #[error("{0} does not exist")]
    Missing(ObjectId),
    #[error("no plan waits for {0}; see `moorline why {args}`", args = .0.cli_args())]
    NothingPending(ObjectId),
    #[error("the plan that waits for {0} is {1}, not {2}; read it with `moorline diff {args}`", args = .0.cli_args())]
    OtherPending(ObjectId, String, String),
    #[error("this decision on {0} was received before, and has been overruled since")]
    Overruled(String),
    #[error("{0}. An approval must say that it overrules that")]
    Rejected(Box<Decision>),
    #[error("{0} has no room for another decision; moorline.dev/reject still stops it")]
    Full(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}

/// Returns the resource, once the decision is stored on it. With `key`, the daemon vouches for `decision.by`.
pub async fn record(
    client: &Client,
    id: &ObjectId,
    decision: &Decision,
    overrule: &Overrule,
    key: Option<&DigestKey>,
) -> Result<Value, RecordError> {
    check_size(decision)?;
    let missing = || RecordError::Missing(id.clone());
    let path = Route::of_resource(id).ok_or_else(missing)?;
    let mut conflicts = 0;
    loop {
        let object = client.get(&path).await?.ok_or_else(missing)?;
        let resource = Resource::read(&object);
        check_plan(&resource, decision)?;
        let (is_repeat, delivery) = (is_repeat(&resource, decision), with_delivery(&resource, decision, overrule));
        if is_repeat {
            // Nothing is written; but someone who may not decide must not be told that they have.
            let patch = json!({"metadata": {"annotations": annotations(&resource, decision, &Overrule::All, key)?}});
            return Ok(client.dry_run().patch(&path, Patch::Merge, &patch).await.map(|_| object)?);
        }
        // A signed body carries no time, so a second delivery must not undo what was decided in between.
        if matches!(delivery, Delivery::Again) {
            return Err(RecordError::Overruled(decision.plan.clone()));
        }
        let mut annotations = annotations(&resource, decision, overrule, key)?;
        if let Delivery::First(all) = delivery {
            annotations[annotation::DELIVERIES] = all.into();
        }
        // With the version, a late decision on an old plan cannot overwrite one on the plan that followed it.
        let patch = json!({"metadata": {"resourceVersion": resource.version, "annotations": annotations}});
        match client.patch(&path, Patch::Merge, &patch).await {
            Err(error) if error.is_conflict() && conflicts < MOST_CONFLICTS => conflicts += 1,
            other => return Ok(other?),
        }
    }
}

/// An override that is no approval. It stays out of the ledger, which only approvers may write.
pub async fn record_override(client: &Client, resource: &Resource, decision: &Decision) -> Result<Value, RecordError> {
    check_size(decision)?;
    check_plan(resource, decision)?;
    let Decision { plan, by, comment, .. } = decision;
    let claim = by.identity.as_ref().map(|name| format!("override {plan} {name}\n{comment}").trim_end().to_owned());
    let annotations = json!({annotation::OVERRIDE_WINDOW: plan, annotation::DECIDED_BY: claim});
    let patch = json!({"metadata": {"uid": resource.uid, "annotations": annotations}});
    Ok(client.patch(&Route::of_resource(&resource.id).unwrap_or_default(), Patch::Merge, &patch).await?)
}

fn check_size(Decision { by, comment, .. }: &Decision) -> Result<(), RecordError> {
    let is_long = comment.len() > LONGEST_COMMENT || by.identity.as_ref().is_some_and(|name| name.len() > LONGEST_NAME);
    if is_long { Err(RecordError::TooLong) } else { Ok(()) }
}

/// Fails unless the decision is on the plan that waits, or agrees with one that has just taken effect.
fn check_plan(resource: &Resource, Decision { verb, plan, .. }: &Decision) -> Result<(), RecordError> {
    let (status, id) = (&resource.status, resource.id.clone());
    let agrees =
        status.decisions_on(plan).any(|known| known.verb == *verb && !known.withdrawn && known.not_counted.is_none());
    let is_applied = status.plan.as_ref().is_some_and(|shown| shown.last_applied.as_ref() == Some(plan));
    match status.decidable_plan() {
        None if agrees && (is_applied || *verb != Verb::Reject) => Ok(()),
        None => Err(RecordError::NothingPending(id)),
        Some(pending) if pending != plan => Err(RecordError::OtherPending(id, pending.into(), plan.clone())),
        Some(_) => Ok(()),
    }
}

/// Whether the same person has said the same before, and that still has its effect.
fn is_repeat(resource: &Resource, new: &Decision) -> bool {
    let rejections = standing_rejections(resource, &new.plan);
    let has_effect = |old: &Decision| match old.verb {
        Verb::Reject => rejections.contains(old),
        // A webhook sends again what it has sent. A person whose vote did not count may have new groups by now.
        _ if new.by.channel == Channel::Webhook => rejections.is_empty(),
        _ => {
            let is_discounted =
                resource.status.decisions.iter().any(|one| one.id == old.id() && one.not_counted.is_some());
            rejections.is_empty() && !is_discounted
        }
    };
    unchecked(resource).iter().any(|old| {
        (old.verb, &old.plan, &old.comment, old.by.channel) == (new.verb, &new.plan, &new.comment, new.by.channel)
            && old.by.is(&new.by)
            && !old.is_withdrawn
            && has_effect(old)
    })
}

enum Delivery {
    NotByWebhook,
    /// With the annotation's new value: the plan's id, and a short hash of each decision on it.
    First(String),
    Again,
}

/// Kept on the resource and not read from its history, which only a reconcile writes.
fn with_delivery(resource: &Resource, Decision { verb, plan, by, .. }: &Decision, overrule: &Overrule) -> Delivery {
    if by.channel != Channel::Webhook {
        return Delivery::NotByWebhook;
    }
    let mut said = vec![json!(verb), json!(by.identity)];
    said.extend(matches!(overrule, Overrule::All).then_some(Value::Bool(true)));
    let hash = hex::encode(&Sha256::digest(Value::from(said).to_string())[..6]);
    let stored = resource.annotation(annotation::DELIVERIES).and_then(|found| found.value.strip_prefix(plan.as_str()));
    let known: Vec<_> = stored.unwrap_or_default().split_whitespace().take(MOST_DELIVERIES).collect();
    if known.contains(&&*hash) {
        Delivery::Again
    } else {
        Delivery::First([&[&**plan, &hash], &known[..]].concat().join(" "))
    }
}

/// The ids of the rejections that an approval lifts: the approver's own, and those that it is meant to overrule.
fn lifted_by(resource: &Resource, approval: &Decision, overrule: &Overrule) -> Result<Vec<String>, RecordError> {
    let is_meant = |rejection: &Decision| match overrule {
        Overrule::These(ids) => rejection.by.is(&approval.by) || ids.contains(&rejection.id()),
        Overrule::All => true,
    };
    if let Some(unseen) = standing_rejections(resource, &approval.plan).into_iter().find(|one| !is_meant(one)) {
        return Err(RecordError::Rejected(unseen.into()));
    }
    let all = unchecked(resource);
    Ok(all.iter().filter(|one| one.verb == Verb::Reject && one.plan == approval.plan).map(Decision::id).collect())
}

fn annotations(
    resource: &Resource,
    decision: &Decision,
    overrule: &Overrule,
    key: Option<&DigestKey>,
) -> Result<Value, RecordError> {
    let (plan, mut decision) = (&decision.plan, Decision { at: Some(Timestamp::now()), ..decision.clone() });
    let approvers = resource.common.gate.approval.as_ref().map_or(&[][..], |rule| &rule.approvers);
    decision.by.groups.sort_by_key(|group| approvers.iter().all(|named| named.group.as_ref() != Some(group)));
    decision.by.groups.truncate(MOST_GROUPS);
    let mut annotations = json!({decision.verb.annotation(): plan});
    // The policy takes a name that is left from a decision by hand for that of whoever sets an annotation next.
    let left = resource.annotation(annotation::DECIDED_BY).and_then(|claim| claim.value.split(' ').next());
    let is_spent = |verb: Verb| resource.annotation(verb.annotation()).is_none_or(|mark| mark.value != *plan);
    if Verb::ALL.into_iter().any(|verb| left == Some(verb.word()) && is_spent(verb)) {
        annotations[annotation::DECIDED_BY] = Value::Null;
    }
    if decision.verb == Verb::Reject {
        annotations[annotation::OVERRIDE_WINDOW] = Value::Null;
    } else {
        decision.lifts = lifted_by(resource, &decision, overrule)?;
        (annotations[annotation::APPROVE], annotations[annotation::REJECT]) = (json!(plan), Value::Null);
    }
    // An approval that was withdrawn must not come back with the annotation.
    let is_approved =
        resource.annotation(annotation::APPROVE).is_some_and(|mark| keeps(resource, Verb::Approve, mark, plan));
    let stays = |old: &Decision| old.plan == *plan && (is_approved || old.verb == Verb::Reject);
    let mut lines =
        Vec::from_iter(ledger::lines(resource.ledger()).filter(|line| stays(&line.decision)).map(|line| line.text));
    let line = key.map_or_else(|| ledger::claim(&decision), |key| ledger::sealed(&decision, key, &resource.uid));
    lines.push(line.as_deref().ok_or(RecordError::TooLong)?);
    let all = Some(lines.join("\n")).filter(|all| all.len() <= LARGEST_LEDGER);
    annotations[annotation::ATTESTATION] = all.ok_or_else(|| RecordError::Full(plan.clone()))?.into();
    Ok(annotations)
}
