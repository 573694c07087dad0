//! Compares one desired object with the cluster, by the server's own dry run.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hand_edits::HandEdits;
use super::inventory::{Entry, Standing};
use super::{Cause, Desired, Pin, Session, payload, replicas};
use crate::api::names::annotation;
use crate::api::peers::flux_owners;
use crate::api::{ApprovalMode, GatePolicy, ObjectId};
use crate::cluster::{ApiError, Route, marked, owner_of, text};
use crate::gate::data;
use crate::ownership::Owner;
use crate::plan::{Action, Difference, diff, secret_values};

/// An object's status changes many times a second during a rollout, and each change is a conflict. With the pauses
/// between them, this many tries outlast ten seconds of that.
pub const MOST_TRIES: u32 = 11;
/// How Kubernetes words a refusal to change a field. Any other refusal is no reason to delete an object.
const IMMUTABLE: [&str; 7] = [
    "immutable",
    "may not change once set",
    "cannot change roleRef",
    "updates to statefulset spec",
    "pod updates may not",
    "updates to parameters are forbidden",
    "updates to provisioner are forbidden",
];

pub enum Finding {
    InSync {
        uid: String,
        fingerprint: u64,
    },
    /// An annotation or a hold says to leave it. With its UID and fingerprint, if it was read.
    Skipped(Option<(String, u64)>),
    /// A Job that was removed by its own time-to-live.
    Expired,
    Terminating,
    Taken(Owner),
    Write(Box<Write>),
}

/// The object that a write was planned against.
pub struct Live {
    pub uid: String,
    pub version: String,
    pub owner: Option<ObjectId>,
    pub flux_owners: Vec<ObjectId>,
    pub observe_only: bool,
    pub secrets: Vec<Vec<u8>>,
}

pub struct Write {
    pub action: Action,
    pub live: Option<Live>,
    /// What to send, unless that is simply the manifest.
    pub payload: Option<Value>,
    pub differences: Vec<Difference>,
    /// `managedFields` to store first, so that the apply removes what was added by hand.
    pub take_over: Option<Value>,
    pub loosens_gate: bool,
    /// The data that it destroys.
    pub loses: Option<String>,
    /// For a moorline resource that exists, the `serviceAccountName` that it will have, which may not be the manifest's.
    pub account: Option<String>,
    /// For a resource that has only observed so far, the `approvePlan` that it will act under.
    pub ends_observing: Option<String>,
    /// It needs an earlier change of the same plan, so the server could not check it.
    pub unvalidated: bool,
    /// A replacement whose old object is deleted, and not yet gone.
    pub awaits_removal: bool,
    pub pin: Option<Pin>,
}

impl Write {
    fn create(object: &Value, entry: Option<&Entry>, unvalidated: bool) -> Self {
        // The second half of a replacement is still that replacement, and its approval covers it.
        let replacing = entry.is_some_and(|entry| entry.standing == Standing::Replacing);
        Self {
            action: if replacing { Action::Replace } else { Action::Create },
            live: None,
            payload: None,
            differences: payload::as_new(object),
            take_over: None,
            loosens_gate: false,
            loses: None,
            account: None,
            ends_observing: None,
            unvalidated,
            awaits_removal: false,
            pin: None,
        }
    }

    /// The same for as long as the write would do the same. A dry run's UIDs and addresses play no part.
    pub fn digest(&self, desired: &Desired) -> [u8; 32] {
        let exact = self.action == Action::Update && !self.unvalidated;
        let manifest = (!exact).then_some(desired.manifest.digest);
        let replaced = self.live.as_ref().filter(|_| self.action == Action::Replace).map(|live| &live.uid);
        let differences = self.live.as_ref().map(|_| &self.differences);
        let parts = (&desired.id, self.action, manifest, replaced, differences);
        Sha256::digest(serde_json::to_vec(&parts).unwrap_or_default()).into()
    }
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

impl Session<'_> {
    pub(super) async fn examine(&self, subject: &Subject<'_>) -> Result<Finding, Cause> {
        let Subject { desired, entry, .. } = *subject;
        let object = payload::placed(desired);
        if marked(&object, annotation::RECONCILE, "disabled") || self.neighbours.pin(&desired.id) == Some(Pin::Absent) {
            return Ok(Finding::Skipped(None));
        }
        let create = |unvalidated| match self.neighbours.pin(&desired.id) {
            Some(Pin::Absent) => Ok(Finding::Skipped(None)),
            pin => Ok(Finding::Write(Write { pin, ..Write::create(&object, entry, unvalidated) }.into())),
        };
        let Some(route) = &subject.route else { return create(true) };
        let path = route.object(&desired.id.namespace, &desired.id.name);
        let plain = payload::labelled(object.clone(), self.owner);
        let dry_run = self.applier().dry_run();

        // An object that is new to us is most likely new to the cluster, and then one request settles it.
        if entry.is_none() && matches!(dry_run.apply(&path, &plain).await, Ok((_, true))) {
            return create(false);
        }
        for conflicts in 0..MOST_TRIES {
            pause_after(conflicts).await;
            let finding = match self.cluster.client.get(&path).await? {
                Some(live) => self.compare(subject, route, &object, &live).await,
                None if expires(&desired.id, &object) && entry.is_some_and(|entry| entry.records(desired)) => {
                    return Ok(Finding::Expired);
                }
                None => match dry_run.apply(&path, &plain).await {
                    Ok((_, true)) => return create(false),
                    Ok((_, false)) => continue,
                    Err(error) if (subject.excuse)(&error) => return create(true),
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

    /// A conflict means that the object changed meanwhile.
    async fn compare(
        &self,
        subject: &Subject<'_>,
        route: &Route,
        object: &Value,
        live: &Value,
    ) -> Result<Finding, ApiError> {
        let Subject { desired: Desired { id, .. }, entry, .. } = *subject;
        let (uid, version) = (text(live, "/metadata/uid").to_owned(), text(live, "/metadata/resourceVersion"));
        let pin = self.neighbours.pin(id);
        if pin == Some(Pin::Absent) {
            return Ok(Finding::Skipped(None));
        }
        let fingerprint = Pin::stamp(self.cluster.watches.note(id, live), pin);
        let owner = owner_of(live);
        if marked(live, annotation::RECONCILE, "disabled") || marked(object, annotation::SSA, "IfNotPresent") {
            return Ok(Finding::Skipped((owner.as_ref() == Some(self.owner)).then_some((uid, fingerprint))));
        }
        if let Some(rival @ (Owner::Other(_) | Owner::Undecided(_))) =
            owner.as_ref().filter(|o| *o != self.owner).and_then(|o| self.owner_of(id, Some(o)))
        {
            return Ok(Finding::Taken(rival));
        }
        if !live["metadata"]["deletionTimestamp"].is_null() {
            let rest = Write { awaits_removal: true, ..Write::create(object, entry, false) };
            return Ok(if rest.action == Action::Replace { Finding::Write(rest.into()) } else { Finding::Terminating });
        }

        let ignored = self.options.ignore.paths(id, object);
        let previous = entry.filter(|_| id.is_resource() || live["spec"]["replicas"].is_number());
        let previous = previous.map(|entry| entry.manifest.value()).unwrap_or_default();
        let mut sent = object.clone();
        payload::defer_to_live(id, &mut sent, live, &previous, &ignored);
        if pin.is_some() {
            replicas::leave_as_they_are(&mut sent, live);
        } else {
            self.settle_replicas(id, &mut sent, live, &previous).await?;
        }
        let mut sent = payload::labelled(sent, self.owner);
        sent["metadata"]["resourceVersion"] = version.into();
        let mut keep = (!marked(object, annotation::SSA, "Merge")).then(|| payload::free_to_edit(&ignored));
        // Git declares it for someone else to fill.
        if (id.is_secret() || id.is("", "ConfigMap"))
            && object.get("data").is_none()
            && object.get("binaryData").is_none()
        {
            keep.iter_mut().for_each(|keep| keep.extend(["/data".into(), "/binaryData".into()]));
        }

        let path = route.object(&id.namespace, &id.name);
        let (mut action, mut unvalidated) = (Action::Update, false);
        let (expected, edits) = match self.predict(&path, &sent, live, keep.as_deref()).await {
            Ok(prediction) => prediction,
            Err(error) if error.is_conflict() => return Err(error),
            Err(error) => {
                if (self.options.force || marked(object, annotation::FORCE, "enabled")) && is_immutable(&error) {
                    self.validate_replacement(route, id, object).await?;
                    action = Action::Replace;
                } else if (subject.excuse)(&error) {
                    unvalidated = true;
                } else {
                    return Err(error);
                }
                let mut guess = live.clone();
                payload::overlay(&mut guess, &sent);
                (guess, None)
            }
        };
        let loosens_gate =
            id.is_resource() && GatePolicy::of_manifest(&expected).is_looser_than(&GatePolicy::of_manifest(live));
        let account = expected["spec"]["serviceAccountName"].as_str().filter(|_| id.is_resource()).map(str::to_owned);
        let ends_observing = expected["spec"]
            .get("approvePlan")
            .map(|_| ApprovalMode::of(&id.kind, &expected["spec"]).to_string())
            .filter(|_| payload::is_observe_only(live) && !payload::is_observe_only(&expected));
        let declared = entry.filter(|_| id.is_secret()).map(|entry| entry.manifest.value()).unwrap_or_default();
        let loses = if action == Action::Replace {
            data::lost_by_delete(id, live, &declared)
        } else {
            data::lost_by_update(id, live, &expected, &declared)
        };
        let differences = diff(&payload::comparable(live.clone()), &payload::comparable(expected));
        if differences.is_empty() && entry.is_some() && action == Action::Update && !unvalidated {
            return Ok(Finding::InSync { uid, fingerprint });
        }
        Ok(Finding::Write(Box::new(Write {
            action,
            live: Some(Live {
                uid,
                version: version.to_owned(),
                owner,
                flux_owners: flux_owners(live),
                observe_only: payload::is_observe_only(live),
                secrets: if id.is_secret() { secret_values(live).collect() } else { Vec::new() },
            }),
            payload: (action == Action::Update).then_some(sent),
            differences,
            take_over: edits.map(|edits| edits.taken_over(live)),
            loosens_gate,
            loses,
            account,
            ends_observing,
            unvalidated,
            awaits_removal: false,
            pin,
        })))
    }

    /// The object as it would be after the apply, and the hand edits that the apply must remove to get there.
    async fn predict(
        &self,
        path: &str,
        sent: &Value,
        live: &Value,
        keep: Option<&[String]>,
    ) -> Result<(Value, Option<HandEdits>), ApiError> {
        let dry_run = self.applier().dry_run();
        let applied = dry_run.apply(path, sent).await.map(|(applied, _)| applied);
        let base = match &applied {
            Ok(applied) => applied,
            // A hand edit can make Git's version invalid, as `valueFrom` does beside `value`.
            Err(error) if error.code() == Some(422) => live,
            Err(_) => return applied.map(|applied| (applied, None)),
        };
        if let Some(edits) = keep.and_then(|keep| HandEdits::find(base, keep, self.options.is_release)) {
            let mut stripped = base.clone();
            edits.strip(&mut stripped);
            if applied.is_err() {
                payload::overlay(&mut stripped, sent);
            }
            // kubectl also owns the defaults of what it created. The server puts those back, so they are no change.
            match dry_run.replace(path, &stripped).await {
                Ok(expected) => return Ok((expected, Some(edits))),
                // The fields cannot be removed, so they stay.
                Err(error) if error.code() == Some(422) => {}
                Err(error) => return Err(error),
            }
        }
        applied.map(|applied| (applied, None))
    }

    /// The server validates and admits a create before it finds that the name is taken.
    async fn validate_replacement(&self, route: &Route, id: &ObjectId, object: &Value) -> Result<(), ApiError> {
        let object = payload::labelled(object.clone(), self.owner);
        match self.applier().dry_run().create(&route.collection(&id.namespace), &object).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

pub async fn pause_after(conflicts: u32) {
    if conflicts > 0 {
        tokio::time::sleep(Duration::from_millis(5 << conflicts)).await;
    }
}

fn is_immutable(error: &ApiError) -> bool {
    error.code() == Some(422) && IMMUTABLE.iter().any(|words| error.says(words))
}

/// Creating such a Job again whenever it is gone would run it for ever.
fn expires(id: &ObjectId, object: &Value) -> bool {
    id.is("batch", "Job") && object["spec"]["ttlSecondsAfterFinished"].is_number()
}
