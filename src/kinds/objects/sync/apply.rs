//! Carries out the allowed part of a plan.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::examine::{Finding, MOST_TRIES, Subject, pause_after};
use super::inventory::{Entry, Standing};
use super::order::{Stage, stage};
use super::request::{self, Request};
use super::work::{Applied, Effects, Step};
use super::write::{Validation, Write};
use super::{Cause, Desired, Error, Fault, Inventory, Pin, Session, Work, payload};
use crate::api::ObjectId;
use crate::cluster::health::{self, Expressions, Health};
use crate::cluster::{ApiError, Route, concurrently, text};
use crate::gate::Permit;
use crate::plan::Action;
use crate::render::Manifest;

/// How long the server and its controllers get to act on an earlier change: to serve a new kind, or to make a new
/// namespace's default account.
const SETTLING: Duration = Duration::from_secs(10);
/// How long to wait in place for a replaced object to go.
const VANISHING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

enum Written {
    Stored {
        uid: String,
        fingerprint: u64,
    },
    /// The object to be replaced is still there.
    Lingering,
    Outdated,
}

impl Session<'_> {
    /// Makes the changes that `permit` allows. The caller saves the inventory afterwards, whatever the result.
    pub async fn apply(
        &self,
        work: &Work,
        permit: &Permit,
        inventory: &mut Inventory,
        effects: &mut Effects<'_>,
    ) -> Result<Applied, Error> {
        let (mut writes, mut removals) = (Vec::new(), Vec::new());
        for (index, step) in work.steps.iter().enumerate().filter(|(index, _)| permit.allows(&work.changes[*index])) {
            match step {
                Step::Write(desired, write) => writes.push((desired, &**write, work.changes[index].digest)),
                Step::Delete(removal) => removals.push(&**removal),
            }
        }
        let own_spec = writes.iter().any(|(desired, ..)| desired.id == *self.owner);
        writes.retain(|(desired, ..)| !own_spec || desired.id == *self.owner);

        let wrote_child = writes.iter().any(|(desired, ..)| desired.id.is_resource());
        let prunes_child =
            work.changes.iter().any(|change| change.action == Action::Delete && change.object.is_resource());
        let mut must_record = !removals.is_empty();
        let mut stages: BTreeMap<Stage, Vec<_>> = BTreeMap::new();
        for planned @ (desired, write, _) in writes {
            must_record |= inventory.manifest(&desired.id).is_none() || write.action == Action::Replace;
            inventory.intend(desired, work.retires, write.live.is_some());
            if write.action == Action::Replace {
                inventory.set_standing(&desired.id, Standing::Replacing);
            }
            let is_intercepted = matches!(write.validation, Validation::Intercepted(_));
            stages
                .entry(if is_intercepted { Stage::Intercepted } else { stage(&desired.id) })
                .or_default()
                .push(planned);
        }
        if must_record {
            inventory.save(self.store).await?;
        }

        let all_deletes = removals.len() == work.changes.iter().filter(|c| c.action == Action::Delete).count();
        for (current, planned) in stages {
            if current == Stage::Intercepted {
                // The commit may mend a webhook by removing it.
                let intercepts = |id: &ObjectId, write: &Write| {
                    let Validation::Intercepted(webhook) = &write.validation else { return false };
                    let names_it = |manifest: &Manifest| manifest.mentions(&format!(r#""name":"{webhook}""#));
                    stage(id) == Stage::Webhooks && inventory.manifest(id).is_some_and(names_it)
                };
                let broken: Vec<_> = removals
                    .extract_if(.., |removal| planned.iter().any(|(_, write, _)| intercepts(removal.id(), write)))
                    .collect();
                if !broken.is_empty()
                    && let partly @ Applied::Partly(_) = self.prune(broken, work, inventory, effects).await?
                {
                    return Ok(partly);
                }
            }
            let applied = self.apply_stage(planned, work, inventory, effects).await?;
            if applied != Applied::Done {
                return Ok(applied);
            }
        }
        if own_spec {
            return Ok(Applied::Partly("its own spec changed; planning the rest under that"));
        }
        if wrote_child && prunes_child {
            return Ok(Applied::Partly(
                "a child changed, and may claim the objects of one that is removed; planning again",
            ));
        }
        if !work.unavailable.is_empty() {
            return Err(Error::Applying(work.unavailable.clone()));
        }
        if !work.lingering.is_empty() {
            return Ok(Applied::Lingering(work.lingering.clone()));
        }
        let pruned = self.prune(removals, work, inventory, effects).await?;
        if pruned == Applied::Done && all_deletes && !work.is_repair && work.undecided.is_empty() {
            effects.has_let_go = true;
            work.kept.iter().for_each(|id| self.forget(inventory, id));
            inventory.settle_newcomers();
        }
        Ok(pruned)
    }

    async fn apply_stage(
        &self,
        planned: Vec<(&Desired, &Write, [u8; 32])>,
        work: &Work,
        inventory: &mut Inventory,
        effects: &mut Effects<'_>,
    ) -> Result<Applied, Error> {
        let settled_by = Instant::now() + SETTLING;
        let results = concurrently(&self.cluster.client, planned, |(desired, write, digest)| {
            let entry = inventory.entry(&desired.id);
            async move { (desired, self.write(desired, write, digest, entry, settled_by).await) }
        });
        let (mut faults, mut lingering, mut outdated) = (Vec::new(), Vec::new(), None);
        for (desired, result) in results.await {
            match result {
                Ok(Written::Stored { uid, fingerprint }) => {
                    inventory.update(desired, Standing::Applied, Some((&uid, fingerprint)));
                    effects.made.insert(desired.id.clone());
                }
                Ok(Written::Lingering) => lingering.push(desired.id.clone()),
                Ok(Written::Outdated) => outdated = Some(desired.id.clone()),
                Err(cause) => faults.push(Fault::new(&desired.id, Some(desired.manifest.place()), cause, &work.masker)),
            }
        }
        faults.sort_by(|a, b| a.object.cmp(&b.object));
        match outdated {
            Some(object) => Ok(Applied::Outdated(object)),
            None if !faults.is_empty() => Err(Error::Applying(faults)),
            None if !lingering.is_empty() => Ok(Applied::Lingering(lingering)),
            None => Ok(Applied::Done),
        }
    }

    /// Every write names the version that was planned against. If the object has moved on, the write is made only
    /// if it would still do exactly the same.
    async fn write(
        &self,
        desired: &Desired,
        planned: &Write,
        digest: [u8; 32],
        entry: Option<&Entry>,
        settled_by: Instant,
    ) -> Result<Written, Cause> {
        let route = self.route_once_served(desired, settled_by).await?;
        self.cluster.watches.ensure(&route).await;
        let path = route.object(&desired.id.namespace, &desired.id.name);
        let (mut replanned, mut conflicts) = (None::<Box<Write>>, 0);
        loop {
            let write = replanned.as_deref().unwrap_or(planned);
            match self.send(desired, write, &route).await {
                Ok(None) => return Ok(Written::Lingering),
                Ok(Some(live)) => return self.stored(&desired.id, &path, live, write.pin, settled_by).await,
                Err(error)
                    if (error.is_conflict() || write.live.is_some() && error.is_missing_object())
                        && conflicts < MOST_TRIES =>
                {
                    pause_after(conflicts).await;
                    conflicts += 1;
                    let subject = Subject { desired, entry, route: Some(route.clone()), excuse: &|_| false };
                    match self.examine(&subject).await? {
                        Finding::InSync { uid, fingerprint } => return Ok(Written::Stored { uid, fingerprint }),
                        Finding::Write(again) if again.digest(desired) == digest => replanned = Some(again),
                        _ => return Ok(Written::Outdated),
                    }
                }
                // What the server could not check earlier may need an update after all, and that needs a plan of its own.
                Err(error)
                    if !write.is_validated()
                        && write.live.is_some()
                        && request::may_pass_whole(&error)
                        && self.needs_update(desired, entry, &route).await =>
                {
                    return Ok(Written::Outdated);
                }
                Err(error) if !write.is_validated() && is_early(&error) && Instant::now() < settled_by => {
                    sleep(POLL).await;
                }
                Err(error) => return Err(self.api_failure(&route.api_version, error)),
            }
        }
    }

    async fn needs_update(&self, desired: &Desired, entry: Option<&Entry>, route: &Arc<Route>) -> bool {
        let subject = Subject { desired, entry, route: Some(route.clone()), excuse: &|_| false };
        let found = self.examine(&subject).await;
        matches!(found, Ok(Finding::Write(write)) if write.is_validated() && !matches!(write.request, Some(Request::Apply(_))))
    }

    async fn route_once_served(&self, desired: &Desired, settled_by: Instant) -> Result<Arc<Route>, Cause> {
        let api_version = &desired.manifest.api_version;
        loop {
            match self.cluster.discovery.route(api_version, &desired.id.kind).await? {
                Some(route) => return Ok(route),
                None if Instant::now() < settled_by => sleep(POLL).await,
                None => return Err(Cause::UnknownKind(api_version.clone())),
            }
        }
    }

    /// `None` if the object to be replaced has not gone yet.
    async fn send(&self, desired: &Desired, write: &Write, route: &Route) -> Result<Option<Value>, ApiError> {
        let (client, path) = (self.applier(), route.object(&desired.id.namespace, &desired.id.name));
        match (&write.live, &write.request) {
            (Some(_), Some(Request::Update(object))) => return client.strict().replace(&path, object).await.map(Some),
            (Some(live), Some(Request::Apply(object))) => {
                let mut object = object.clone();
                // With a UID, the apply cannot create the object anew if it was deleted meanwhile.
                object["metadata"]["uid"] = live.uid.as_str().into();
                return Ok(Some(client.apply(&path, &object).await?.0));
            }
            (Some(live), None) => {
                let mut gone = client.delete(&path, json!({"uid": live.uid, "resourceVersion": live.version})).await?;
                let patience = Instant::now() + VANISHING;
                while !gone && Instant::now() < patience {
                    sleep(POLL).await;
                    gone = client.get(&path).await?.is_none();
                }
                if !gone {
                    return Ok(None);
                }
            }
            (None, _) if write.awaits_removal => return Ok(None),
            (None, _) => {}
        }
        let mut object = payload::labelled(payload::placed(desired), self.owner);
        if let Some(pin) = write.pin {
            pin.impose(&desired.id, &mut object);
        }
        // The neighbours take in the whole of a moorline resource.
        let client = if desired.id.is_resource() { client } else { client.brief() };
        request::create(&client, route, &desired.id, object).await.map(Some)
    }

    async fn stored(
        &self,
        id: &ObjectId,
        path: &str,
        mut live: Value,
        pin: Option<Pin>,
        settled_by: Instant,
    ) -> Result<Written, Cause> {
        let fingerprint = Pin::stamp(self.cluster.watches.note(id, &live), pin);
        let uid = text(&live, "/metadata/uid").to_owned();
        if id.is_resource() {
            self.neighbours.note_written(&live);
        }
        while id.is_crd()
            && matches!(health::judge(id, &live, &Expressions::default()), Health::InProgress(_))
            && Instant::now() < settled_by
        {
            // Its schema is large, and has no part in that.
            live["spec"].take();
            sleep(POLL).await;
            // Reading a large one again and again would slow down the server that is to establish it.
            if !self.cluster.watches.is_at_version(id, text(&live, "/metadata/resourceVersion")) {
                live = self.cluster.client.read(path).await?;
            }
        }
        Ok(Written::Stored { uid, fingerprint })
    }
}

/// Whether the refusal may be only that the server has not caught up with an earlier change of this plan.
fn is_early(error: &ApiError) -> bool {
    match error.code() {
        Some(404) => true,
        Some(403) => error.says("found") || error.says("status unknown for quota"),
        Some(400) => error.says("unknown field"),
        Some(500) => error.says("not declared in schema") || error.failed_webhook().is_some(),
        _ => false,
    }
}
