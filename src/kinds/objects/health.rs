//! `wait` and `healthChecks`.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::api::workload::Pin;
use crate::api::{HealthCheck, ObjectId, Reason, Why, group_of};
use crate::cluster::health::{self, Expressions, Health};
use crate::cluster::{ApiError, Cluster, concurrently, text};
use crate::engine::{Context, Failure, Resource};
use crate::kinds::objects::sync::{DesiredSet, Inventory};
use crate::plan::{Masker, list, truncate};
use crate::render::default_namespace;

#[derive(Default)]
pub struct KnownHealthy {
    /// Of the spec whose expressions have judged them.
    generation: i64,
    /// The resource version at which each object was last found healthy.
    versions: HashMap<ObjectId, String>,
}

impl KnownHealthy {
    /// For a new revision, which a child has yet to apply.
    pub fn keep_for(&mut self, set: &DesiredSet) {
        self.versions.retain(|id, _| !id.is_resource() && set.ids.contains(id));
    }
}

/// What must be healthy.
#[derive(Clone, Copy, Default)]
pub struct Checks<'a> {
    /// Every applied object.
    pub wait: bool,
    pub skips_jobs: bool,
    pub skips_resources: bool,
    pub named: &'a [HealthCheck],
    pub target_namespace: Option<&'a str>,
}

impl Checks<'_> {
    pub fn are_none(&self) -> bool {
        !self.wait && self.named.is_empty()
    }

    /// The object that a health check names, if its kind is namespaced.
    pub(super) fn subject(&self, cx: &Context, check: &HealthCheck) -> ObjectId {
        let group = group_of(&check.api_version);
        let named = check.namespace.as_deref().filter(|name| !name.is_empty()).or(self.target_namespace);
        let namespace = named.unwrap_or_else(|| default_namespace(&cx.resource.id, group));
        ObjectId::new(group, &check.kind, namespace, &check.name)
    }
}

/// What is not healthy yet, if anything.
pub async fn check(
    cx: &Context,
    checks: Checks<'_>,
    (set, expressions): (&DesiredSet, &Expressions),
    inventory: &Inventory,
    known: &mut KnownHealthy,
    unwell: &mut Vec<ObjectId>,
) -> Result<Option<String>, Failure> {
    if known.generation != cx.resource.generation {
        *known = KnownHealthy { generation: cx.resource.generation, ..KnownHealthy::default() };
    }
    let is_skipped =
        |id: &ObjectId| checks.skips_jobs && id.is("batch", "Job") || checks.skips_resources && id.is_resource();
    let is_awaited = |id: &ObjectId| checks.wait && inventory.is_applied(id) && !is_skipped(id);
    let applied = set.objects.iter().filter(|desired| is_awaited(&desired.id));
    let subjects: BTreeMap<_, _> = (checks.named.iter().map(|c| (checks.subject(cx, c), c.api_version.as_str())))
        .chain(applied.map(|desired| (desired.id.clone(), desired.manifest.api_version.as_str())))
        .filter(|(id, _)| (*id != cx.resource.id || !cx.cluster.is_home()) && cx.pin(id) != Some(Pin::Absent))
        .collect();
    let verdicts = concurrently(&cx.cluster.client, subjects, |(id, api_version)| {
        let known = &*known;
        async move {
            let verdict = judge(cx, &id, api_version, expressions, inventory, known).await;
            (id, verdict.unwrap_or_else(|error| (Health::InProgress(error.to_string()), None)))
        }
    });

    let (mut waiting, mut failed) = (BTreeMap::new(), BTreeMap::new());
    for (id, verdict) in verdicts.await {
        match verdict {
            (Health::Current, version) => known.versions.extend(version.map(|version| (id, version))),
            (Health::InProgress(why), _) => drop(waiting.insert(id, why)),
            (Health::Failed(why), _) => drop(failed.insert(id, why)),
        }
    }
    *unwell = failed.keys().chain(waiting.keys()).cloned().collect();
    unwell.iter().for_each(|id| cx.wait_for(Why::Health, id));
    if waiting.is_empty() && failed.is_empty() {
        return Ok(None);
    }
    let unhealthy = |message| Failure::transient(Reason::HealthCheckFailed, message);
    let masker = Masker::new(set.secrets(inventory)).map_err(|error| unhealthy(error.to_string()))?;
    let describe = |objects: BTreeMap<ObjectId, String>| {
        list(objects.iter().map(|(id, why)| format!("{id} ({})", truncate(&masker.scrub(why), 300))), ", ")
    };
    if failed.is_empty() {
        return Ok(Some(format!("waiting for {}", describe(waiting))));
    }
    Err(unhealthy(format!("not healthy: {}", describe(failed))))
}

/// For the first few workloads among `unwell`, a Pod that does not start, with its reason.
pub async fn stuck_pods(cluster: &Cluster, unwell: &[ObjectId]) -> Vec<String> {
    let is_workload = |id: &&ObjectId| id.group == "apps" || id.is("batch", "Job") || id.is("", "Pod");
    let of = async |id: &ObjectId| {
        let api_version = format!("{}/v1", id.group);
        let route = cluster.discovery.route(api_version.trim_start_matches('/'), &id.kind).await.ok()??;
        let live = cluster.client.get(&route.object(&id.namespace, &id.name)).await.ok()??;
        health::stuck_pod(&cluster.client, &live).await
    };
    let mut found = Vec::new();
    for id in unwell.iter().filter(is_workload).take(3).collect::<Vec<_>>() {
        found.extend(of(id).await);
    }
    found
}

/// Also returns the resource version, if the verdict holds for as long as that does.
async fn judge(
    cx: &Context,
    id: &ObjectId,
    api_version: &str,
    expressions: &Expressions,
    inventory: &Inventory,
    known: &KnownHealthy,
) -> Result<(Health, Option<String>), ApiError> {
    let cluster = &cx.cluster;
    let waiting = |why: &str| Ok((Health::InProgress(why.to_owned()), None));
    let Some(route) = cluster.discovery.route(api_version, &id.kind).await? else {
        return waiting("the cluster does not serve its kind");
    };
    let id = &id.in_namespace(if route.namespaced { &id.namespace } else { "" });
    let managed = inventory.is_applied(id);
    let unchanged = known.versions.get(id).is_some_and(|version| cluster.watches.is_at_version(id, version));
    if managed && (unchanged || health::is_trivial(&route, expressions)) {
        return Ok((Health::Current, None));
    }
    let live = cluster.client.get(&route.object(&id.namespace, &id.name)).await?;
    let verdict = match &live {
        Some(live) => judge_child(cx, id, live).unwrap_or_else(|| health::judge(id, live, expressions)),
        // The plan would have created it again, unless it is a Job that ran and expired.
        None if managed && id.is("batch", "Job") => Health::Current,
        None => Health::InProgress("it does not exist".into()),
    };
    if !managed && verdict != Health::Current {
        cx.follow_targets(&route, &id.namespace, Some(&id.name));
    }
    Ok((verdict, live.map(|live| text(&live, "/metadata/resourceVersion").to_owned())))
}

/// Where a moorline resource's conditions alone would mislead.
fn judge_child(cx: &Context, id: &ObjectId, live: &Value) -> Option<Health> {
    if !id.is_resource() || !cx.cluster.is_home() {
        return None;
    }
    let child = Some(Resource::read(live)).filter(Resource::is_usable)?;
    let source = cx.resource.common.source.as_ref().filter(|source| child.common.source.as_ref() == Some(source));
    let source = source.and_then(|source| cx.lookup(source));
    let is_behind = source.is_some_and(|source| child.status.revision() != source.status.revision());
    if is_behind && child.status.next_version().is_none() && !child.is_suspended(jiff::Timestamp::now()) {
        return Some(Health::InProgress("it has not applied this revision".into()));
    }
    // Its deletes may be waiting for this very parent.
    (!child.is_ready()).then_some(Health::Current)
}
