//! Finds out what one desired object needs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::inventory::Entry;
use super::request::try_create;
use super::write::{Validation, Write};
use super::{Cause, Desired, Pin, Session, payload};
use crate::api::ObjectId;
use crate::api::names::annotation;
use crate::cluster::{ApiError, Route};
use crate::ownership::Owner;

/// An object's status changes many times a second during a rollout, and each change is a conflict. With the pauses
/// between them, this many tries outlast ten seconds of that.
pub const MOST_TRIES: u32 = 11;

pub enum Finding {
    InSync {
        uid: String,
        fingerprint: u64,
    },
    /// An annotation or a pin says to leave it. With its UID and fingerprint, if it was read.
    Skipped(Option<(String, u64)>),
    /// `reconcile: disabled` says to leave it, and it differs from Git.
    Diverged,
    /// There is nothing to write, and nothing to note: a Job has expired, or a webhook keeps the server from confirming.
    Nothing,
    Terminating,
    Taken(Owner),
    Write(Box<Write>),
}

/// Whether a refusal is only because an earlier change of the plan has not been made yet.
pub type Excuse<'a> = &'a (dyn Fn(&ApiError) -> bool + Sync);

pub struct Subject<'a> {
    pub desired: &'a Desired,
    pub entry: Option<&'a Entry>,
    /// `None` if the plan has yet to define the object's kind or create its namespace.
    pub route: Option<Arc<Route>>,
    pub excuse: Excuse<'a>,
}

impl Subject<'_> {
    /// `None` if the refusal stands.
    pub(super) fn excused(&self, refusal: &ApiError) -> Option<Validation> {
        match refusal.failed_webhook() {
            Some(webhook) => Some(Validation::Intercepted(webhook.to_owned())),
            None => (self.excuse)(refusal).then_some(Validation::Later),
        }
    }
}

impl Session<'_> {
    pub(super) async fn examine(&self, subject: &Subject<'_>) -> Result<Finding, Cause> {
        let Subject { desired, entry, .. } = *subject;
        let id = &desired.id;
        let is_disabled = self.is_marked(&desired.manifest.head(), annotation::RECONCILE, "disabled");
        let was_applied = entry.is_some_and(|entry| entry.uid.is_some()) && subject.route.is_some();
        if is_disabled && !was_applied || self.neighbours.pin(id) == Some(Pin::Absent) {
            return Ok(Finding::Skipped(None));
        }
        let create = |validation, warnings| match self.neighbours.pin(id) {
            Some(Pin::Absent) => Ok(Finding::Skipped(None)),
            pin => {
                let write = Write::create(&payload::placed(desired), entry, validation);
                Ok(Finding::Write(Write { pin, warnings, ..write }.into()))
            }
        };
        let Some(route) = &subject.route else { return create(Validation::Later, Vec::new()) };
        let path = route.object(&id.namespace, &id.name);
        let client = self.applier();
        let try_create = || try_create(&client, route, id, payload::labelled(payload::placed(desired), self.owner));

        // An object that is new to us is most likely new to the cluster, and then one request settles it.
        if entry.is_none()
            && let Ok(Some(warnings)) = try_create().await
        {
            return create(Validation::Done, warnings);
        }
        let object = payload::placed(desired);
        for conflicts in 0..MOST_TRIES {
            pause_after(conflicts).await;
            let finding = match self.cluster.client.get(&path).await? {
                Some(live) => self.compare(subject, route, &object, &live).await,
                None if is_disabled => return Ok(Finding::Skipped(None)),
                None if expires(id, &object) && entry.is_some_and(|entry| entry.records(desired)) => {
                    return Ok(Finding::Nothing);
                }
                None => match try_create().await {
                    Ok(Some(warnings)) => return create(Validation::Done, warnings),
                    Ok(None) => continue,
                    Err(error) if let Some(validation) = subject.excused(&error) => {
                        return create(validation, Vec::new());
                    }
                    Err(error) => Err(error),
                },
            };
            match finding {
                Err(error) if error.is_conflict() => {}
                other => return Ok(other?),
            }
        }
        Err(Cause::Restless)
    }
}

pub async fn pause_after(conflicts: u32) {
    if conflicts > 0 {
        tokio::time::sleep(Duration::from_millis(5 << conflicts)).await;
    }
}

/// Creating such a Job again whenever it is gone would run it for ever.
fn expires(id: &ObjectId, object: &Value) -> bool {
    id.is("batch", "Job") && object["spec"]["ttlSecondsAfterFinished"].is_number()
}
