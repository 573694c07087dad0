//! The two plans: deleting the target, and deleting its claims.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, ReplicationController};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::acting::{COPY_DOCUMENT, writer};
use super::observing::list;
use super::{Turn, id_of, refused, tell};
use crate::api::crd::MANAGED_WORKLOAD;
use crate::api::workload::{Claim, DesiredState, Phase, WorkloadKind, WorkloadPolicySpec, WorkloadStatus};
use crate::api::{ObjectId, Reason};
use crate::cluster::{Route, is_spared, items, text};
use crate::engine::{Context, Failure, Progress, Resource};
use crate::gate::guard::is_mass_prune;
use crate::plan::{self, Action, Change, Guard};
use crate::workload::scaling::route_of;
use crate::workload::{Removal, Rules, begin_claim_removal, begin_destroying, claims};

/// A policy's workloads that are destroyed within this long before or after one count as destroyed with it.
const TOGETHER: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Doomed {
    pub changes: Vec<Change>,
    /// One for each change.
    uids: Vec<String>,
}

impl Doomed {
    fn add(&mut self, object: ObjectId, uid: &str, why: String) {
        let digest = Sha256::digest(format!("{object} {uid}")).into();
        self.changes.push(Change { note: Some(why), ..Change::new(object, Action::Delete, digest) });
        self.uids.push(uid.to_owned());
    }
}

impl Turn {
    /// `told` has the claims that are kept and were reported as such.
    pub(super) async fn doomed(&mut self, cx: &Context, told: &mut HashSet<String>) -> Result<Doomed, Failure> {
        let mut doomed = Doomed::default();
        match (&self.verdict.removal, &self.target, &self.verdict.status.destroy) {
            (Some((Removal::Target, why)), Some(target), _) => {
                doomed.add(id_of(cx, &self.rules.spec.target), &target.uid, why.clone());
                // Or sparing one would let the others through.
                self.verdict.status.guarded = self.verdict.status.guarded || destroys_most(cx)?;
                if self.verdict.status.guarded {
                    doomed.changes[0].guard = Some(Guard::MassPrune);
                }
            }
            (Some((Removal::Claims, why)), _, Some(destroy)) => {
                let namespace = &cx.resource.id.namespace;
                let mut live = list(cx, &Route::of::<PersistentVolumeClaim>().collection(namespace)).await?;
                live.retain(|one| {
                    one["metadata"]["deletionTimestamp"].is_null()
                        && destroy.claims.iter().any(|claim| one["metadata"]["uid"] == claim.uid)
                });
                let users = if live.is_empty() { Vec::new() } else { users(cx, &destroy.uid).await? };
                for one in &live {
                    let (claim, id) = (
                        claims::record(one),
                        ObjectId::new("", "PersistentVolumeClaim", namespace, text(one, "/metadata/name")),
                    );
                    match objection(cx, &claim, one, &users) {
                        None => doomed.add(id, &claim.uid, why.clone()),
                        Some(why) if told.insert(claim.uid) => {
                            cx.event(Reason::LeftInPlace, &format!("kept {id}: {why}"))
                        }
                        Some(_) => {}
                    }
                }
            }
            _ => {}
        }
        Ok(doomed)
    }

    /// First has the hold stored, so that Git does not make the objects again, and on the next reconcile deletes them.
    pub(super) async fn remove(
        &mut self,
        cx: &Context,
        doomed: &Doomed,
        made: &mut HashSet<ObjectId>,
    ) -> Result<Progress, Failure> {
        let (status, now) = (&mut self.verdict.status, Timestamp::now());
        let names: Vec<_> = doomed.changes.iter().map(|change| &*change.object.name).collect();
        let route = match (&self.verdict.removal, &self.target) {
            (Some((Removal::Target, why)), Some(target)) => {
                if status.phase != Some(Phase::Destroying) {
                    tell(cx, &begin_destroying(status, &self.rules, target, why, now));
                    return Ok(Progress::Checkpoint("destroying its target"));
                }
                cx.records.overwrite(COPY_DOCUMENT, &cx.resource.uid, self.live.clone()).await?;
                route_of(self.rules.spec.target.kind)
            }
            _ if begin_claim_removal(status, &self.rules, &names, now) => {
                return Ok(Progress::Checkpoint("deleting its claims"));
            }
            _ => Route::of::<PersistentVolumeClaim>(),
        };
        for (Change { object, .. }, uid) in doomed.changes.iter().zip(&doomed.uids) {
            writer(cx)
                .delete(&route.object(&object.namespace, &object.name), json!({"uid": uid}))
                .await
                .map_err(refused(format!("delete {object}")))?;
            made.insert(object.clone());
        }
        if self.target.is_none() {
            cx.event(Reason::PvcsCleaned, &format!("deleted its claims {}", plan::list(names, ", ")));
            cx.has_work_in(Duration::from_secs(1));
        }
        Ok(Progress::Done)
    }
}

/// Whether its policy is destroying all or most of its workloads. Each stores that it is due before it asks this, so of
/// those that ask at once, the later ones see the earlier.
fn destroys_most(cx: &Context) -> Result<bool, Failure> {
    let Some(policy) = cx.policy()? else { return Ok(false) };
    // Not each one's own rules: the others may not have the latest template yet.
    let rules = Rules::of_template(&policy.spec::<WorkloadPolicySpec>()?.template).map_err(Failure::invalid_spec)?;
    let now = Timestamp::now();
    let is_long_gone = |status: &WorkloadStatus| {
        status.phase == Some(Phase::Destroyed)
            && status.destroy.as_ref().is_some_and(|it| it.destroyed_at + TOGETHER < now)
    };
    let (mut doomed, mut all) = (1, 1);
    for other in cx.resources_of(&MANAGED_WORKLOAD) {
        let status = &other.status.workload;
        let is_cron_job = other.common.target.as_ref().is_some_and(|target| target.kind == WorkloadKind::CronJob);
        if other.policy != cx.resource.policy || other.id == cx.resource.id || is_cron_job || is_long_gone(status) {
            continue;
        }
        all += 1;
        doomed += usize::from(
            rules.spec.desired_state == Some(DesiredState::Destroyed)
                || matches!(status.phase, Some(Phase::Destroying | Phase::Destroyed))
                || rules.destroys_at(status).is_some_and(|time| time < now + TOGETHER),
        );
    }
    Ok(is_mass_prune(doomed, all))
}

/// All in the namespace that can have volumes, but for what the destroyed workload has left for the garbage collector.
async fn users(cx: &Context, destroyed: &str) -> Result<Vec<(String, Value)>, Failure> {
    let routes = [
        Route::of::<Deployment>(),
        Route::of::<StatefulSet>(),
        Route::of::<DaemonSet>(),
        Route::of::<CronJob>(),
        Route::of::<Job>(),
        Route::of::<ReplicaSet>(),
        Route::of::<ReplicationController>(),
        Route::of::<Pod>(),
    ];
    let (mut users, mut going) = (Vec::new(), vec![Value::from(destroyed)]);
    for route in routes {
        for one in list(cx, &route.collection(&cx.resource.id.namespace)).await? {
            if items(&one["metadata"]["ownerReferences"]).any(|owner| going.contains(&owner["uid"])) {
                going.push(one["metadata"]["uid"].clone());
            } else {
                users.push((format!("{}/{}", route.kind, text(&one, "/metadata/name")), one));
            }
        }
    }
    Ok(users)
}

fn objection(cx: &Context, claim: &Claim, live: &Value, users: &[(String, Value)]) -> Option<String> {
    let keeps_it = |other: &std::sync::Arc<crate::engine::Resource>| {
        other.status.workload.destroy.iter().flat_map(|destroy| &destroy.claims).any(|theirs| theirs.uid == claim.uid)
    };
    (users.iter().find(|(_, user)| claims::uses(user, &claim.name)).map(|(name, _)| format!("{name} uses it")))
        .or_else(|| siblings(cx).find(keeps_it).map(|other| format!("the destroyed target of {} has it too", other.id)))
        .or_else(|| is_spared(live).then(|| "it is marked as not to be deleted".into()))
}

/// The other ManagedWorkloads of its namespace.
fn siblings(cx: &Context) -> impl Iterator<Item = Arc<Resource>> {
    let own = &cx.resource.id;
    let all = cx.resources_of(&MANAGED_WORKLOAD).into_iter();
    all.filter(move |other| other.id.namespace == own.namespace && other.id != *own)
}
