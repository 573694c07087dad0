//! One hook of a chart: an object that is made anew for an event and, if it is a Job or a Pod, awaited.
//!
//! It is in no inventory. What may be deleted in its name is only an object that is itself marked as a hook.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::order::stage;
use super::{Cause, Desired, payload, request};
use crate::api::names::{annotation, manager};
use crate::api::{GoDuration, ObjectId};
use crate::cluster::health::stuck_pod;
use crate::cluster::{Client, Cluster, Patch, Route, is_spared, items, owner_of, text};
use crate::plan::{Action, Change, FieldChange, Guard, Masker, diff};

const TIME_TO_LIVE: &str = "/spec/ttlSecondsAfterFinished";

#[derive(Clone)]
pub struct Hook {
    pub desired: Desired,
    events: Vec<String>,
    weight: i64,
    policies: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum HookState {
    /// What an earlier run left is in the way. With the time at which that is given up on.
    Clearing(Option<Timestamp>),
    /// With the time at which it has run for too long.
    Running(Timestamp),
    Succeeded,
    Failed(String),
}

fn is_hook(live: &Value) -> bool {
    live["metadata"]["annotations"][annotation::HELM_HOOK].is_string() && owner_of(live).is_none()
}

fn mark_of(live: &Value) -> Option<&str> {
    live["metadata"]["annotations"][annotation::HOOK_RUN].as_str()
}

impl Hook {
    pub fn new(desired: Desired) -> Self {
        let annotations = desired.manifest.head()["metadata"]["annotations"].take();
        let words = |key: &str| {
            let all =
                annotations[key].as_str().unwrap_or_default().split(',').map(|word| word.trim().to_ascii_lowercase());
            Vec::from_iter(all.filter(|word| !word.is_empty()))
        };
        let weight = words("helm.sh/hook-weight").first().and_then(|weight| weight.parse().ok()).unwrap_or(0);
        Self { events: words(annotation::HELM_HOOK), policies: words("helm.sh/hook-delete-policy"), weight, desired }
    }

    /// Those of `hooks` that an event runs, in Helm's order.
    pub fn of_event(hooks: &[Self], event: &str) -> Vec<Self> {
        let mut due: Vec<_> = hooks.iter().filter(|hook| hook.events.iter().any(|own| own == event)).cloned().collect();
        due.sort_by_cached_key(|hook| (hook.weight, hook.desired.id.name.clone(), stage(&hook.desired.id)));
        due
    }

    /// `event`, or for a test that runs with its hooks, `test`.
    pub fn occasion<'a>(&self, event: &'a str) -> &'a str {
        if self.events.iter().any(|own| own == event) { event } else { "test" }
    }

    /// Whether it is for an event after its own release.
    pub fn is_for_later(&self) -> bool {
        self.events.iter().any(|event| event.ends_with("-delete") || event.ends_with("-rollback"))
    }

    fn is_awaited(&self) -> bool {
        self.desired.id.is("batch", "Job") || self.desired.id.is("", "Pod")
    }

    fn may_succeed(&self, live: &Value) -> bool {
        !self.is_awaited() && !self.desired.id.contains_data() && !is_spared(live)
    }

    /// Helm never deletes a CRD for a hook. A Job or a Pod runs only if it is new.
    fn is_deleted(&self, policy: &str) -> bool {
        let is_implied = policy == "before-hook-creation" && (self.policies.is_empty() || self.is_awaited());
        !self.desired.id.is_crd() && (is_implied || self.policies.iter().any(|own| own == policy))
    }

    pub async fn route(&self, cluster: &Cluster) -> Result<Arc<Route>, Cause> {
        let Desired { id, manifest } = &self.desired;
        cluster
            .discovery
            .route(&manifest.api_version, &id.kind)
            .await?
            .ok_or_else(|| Cause::UnknownKind(manifest.api_version.clone()))
    }

    async fn path(&self, cluster: &Cluster) -> Result<String, Cause> {
        Ok(self.route(cluster).await?.object(&self.desired.id.namespace, &self.desired.id.name))
    }

    /// Fails if the server would refuse it for more than what is yet to be made.
    pub async fn validate(&self, cluster: &Cluster) -> Result<(), Cause> {
        let Ok(route) = self.route(cluster).await else { return Ok(()) };
        let tried = cluster
            .client
            .dry_run()
            .create(&route.collection(&self.desired.id.namespace), &payload::placed(&self.desired))
            .await;
        match tried {
            Err(error) if matches!(error.code(), Some(400 | 422)) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// `run` stands for the release, so that the same hook of another is another change.
    pub async fn change(
        &self,
        cluster: &Cluster,
        event: &str,
        run: &str,
        mark: Option<&str>,
        masker: &Masker,
    ) -> Result<Change, Cause> {
        let Desired { id, manifest } = &self.desired;
        // What is live is adopted by this run, and so goes under any of the policies.
        let policies = ["before-hook-creation", "hook-succeeded", "hook-failed"];
        let may_lose_data = id.contains_data() && policies.into_iter().any(|policy| self.is_deleted(policy));
        let live = if may_lose_data { cluster.client.get(&self.path(cluster).await?).await? } else { None };
        let fields = payload::as_new(&payload::placed(&self.desired)).into_iter().map(|field| masker.field(id, field));
        Ok(Change {
            guard: live.filter(|live| mark.is_none() || mark_of(live) != mark).map(|_| Guard::HoldsData),
            note: Some(format!("{} hook, weight {}", self.occasion(event), self.weight)),
            fields: fields.collect(),
            ..Change::new(
                id.clone(),
                Action::Run,
                Sha256::digest(json!([id, event, run, manifest.digest]).to_string()).into(),
            )
        })
    }

    /// How it differs from the hook of its name in another release.
    pub fn differences(&self, other: &Desired, masker: &Masker) -> Vec<FieldChange> {
        let [old, new] = [other, &self.desired].map(|hook| payload::content(&payload::placed(hook)));
        diff(&old, &new).into_iter().map(|field| masker.field(&self.desired.id, field)).collect()
    }

    /// Takes one step. `mark` names the attempt, and `was_made` says whether that has made the object before.
    pub async fn advance(
        &self,
        cluster: &Cluster,
        owner: &ObjectId,
        mark: &str,
        was_made: bool,
        timeout: Duration,
    ) -> Result<HookState, Cause> {
        let (client, path) = (cluster.client.managing_as(manager::APPLIER), self.path(cluster).await?);
        let mut object = payload::placed(&self.desired);
        object["metadata"]["annotations"][annotation::HOOK_RUN] = mark.into();
        // It must not vanish before its end has been seen.
        super::pointer::remove(&mut object, TIME_TO_LIVE);
        match client.get(&path).await? {
            Some(live) if mark_of(&live) == Some(mark) => {
                return Ok(match self.judge(&live, timeout) {
                    HookState::Failed(why) => match stuck_pod(&client, &live).await {
                        Some(pod) => HookState::Failed(format!("{why}; {pod}")),
                        None => HookState::Failed(why),
                    },
                    state => state,
                });
            }
            _ if was_made => return Ok(HookState::Failed("it was deleted while it ran".into())),
            None => {}
            Some(live) if !live["metadata"]["deletionTimestamp"].is_null() => return Ok(HookState::Clearing(None)),
            // It was a plain object of the last release, and is changed in place.
            Some(live) if owner_of(&live).as_ref() == Some(owner) && self.may_succeed(&live) => {
                object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            }
            Some(live) if !is_hook(&live) => {
                return Ok(HookState::Failed("an object of its name exists, and is no hook".into()));
            }
            Some(live) if !self.is_deleted("before-hook-creation") => {
                object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            }
            Some(live) => match self.judge(&live, timeout) {
                // A migration is not cut short for the next one.
                HookState::Running(until) => return Ok(HookState::Clearing(Some(until))),
                _ if crate::cluster::marked(&live, annotation::PRUNE, "disabled") => {
                    return Ok(HookState::Failed("what an earlier run left is marked as not to be deleted".into()));
                }
                _ if !delete(&client, &path, &live).await? => return Ok(HookState::Clearing(None)),
                _ => {}
            },
        }
        let written = if object["metadata"]["resourceVersion"].is_null() {
            request::create(&client, &*self.route(cluster).await?, &self.desired.id, object).await?
        } else {
            client.apply(&path, &object).await?.0
        };
        Ok(self.judge(&written, timeout))
    }

    fn judge(&self, live: &Value, timeout: Duration) -> HookState {
        let condition = |kind: &str| {
            items(&live["status"]["conditions"]).find(|one| one["type"] == kind && one["status"] == "True")
        };
        let until = text(live, "/metadata/creationTimestamp").parse::<Timestamp>().unwrap_or_default()
            + timeout
            + Duration::from_secs(1);
        match (text(live, "/status/phase"), condition("Failed")) {
            (phase, _) if !self.is_awaited() || phase == "Succeeded" || condition("Complete").is_some() => {
                HookState::Succeeded
            }
            ("Failed", _) => HookState::Failed("its Pod failed".into()),
            (_, Some(failed)) => HookState::Failed(text(failed, "/message").to_owned()),
            _ if until <= Timestamp::now() => {
                HookState::Failed(format!("it has not ended within spec.timeout, {}", GoDuration(timeout)))
            }
            _ => HookState::Running(until),
        }
    }

    /// Once its event is over: deletes what this attempt made, if its policy says so, or else gives it its time to live.
    pub async fn tidy(&self, cluster: &Cluster, mark: &str, has_succeeded: bool) -> Result<(), Cause> {
        let is_deleted = self.is_deleted(if has_succeeded { "hook-succeeded" } else { "hook-failed" });
        let time_to_live = self.desired.manifest.value().pointer(TIME_TO_LIVE).cloned();
        if !is_deleted && time_to_live.is_none() {
            return Ok(());
        }
        let (client, path) = (cluster.client.managing_as(manager::APPLIER), self.path(cluster).await?);
        match client.get(&path).await?.filter(|live| mark_of(live) == Some(mark)) {
            Some(live) if is_deleted && !(self.desired.id.contains_data() && is_spared(&live)) => {
                delete(&client, &path, &live).await?;
            }
            Some(_) if time_to_live.is_some() => {
                client.patch(&path, Patch::Merge, &json!({"spec": {"ttlSecondsAfterFinished": time_to_live}})).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

async fn delete(client: &Client, path: &str, live: &Value) -> Result<bool, Cause> {
    Ok(client.delete(path, json!({"uid": live["metadata"]["uid"]})).await?)
}
