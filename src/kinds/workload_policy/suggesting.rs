//! `mode: suggest`: reads what the workloads request and use.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::members::Members;
use super::refused;
use crate::api::ObjectId;
use crate::api::workload::{Finding, Suggestion, WorkloadKind, WorkloadPolicySpec, WorkloadRef};
use crate::cluster::text;
use crate::engine::{Context, Failure};
use crate::workload::cost::to_cents;
use crate::workload::scaling::route_of;
use crate::workload::suggest::{Judge, Peaks};
use crate::workload::{Rules, Target, expected};

const MOST_SUGGESTIONS: usize = 500;

pub struct Report {
    pub suggestions: Vec<Suggestion>,
    pub summary: String,
}

/// The metrics of one namespace's Pods, each with its labels.
struct Readings(Vec<(BTreeMap<String, String>, Value)>);

impl Readings {
    async fn of(cx: &Context, namespace: &str) -> Result<Self, Failure> {
        let all = match cx.home.client.list(&format!("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods")).await
        {
            // The summary counts the workloads without metrics.
            Err(error) if matches!(error.code(), Some(404 | 503)) => Vec::new(),
            listed => listed.map_err(refused(format!("read the metrics of namespace {namespace}")))?,
        };
        let labelled = |pod: Value| (BTreeMap::deserialize(&pod["metadata"]["labels"]).unwrap_or_default(), pod);
        Ok(Self(all.into_iter().map(labelled).collect()))
    }

    fn for_pods_of(&self, workload: &Value) -> Vec<Value> {
        let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
        let Some(selector) = selector.and_then(|selector| Selector::try_from(selector).ok()) else { return Vec::new() };
        self.0.iter().filter(|(labels, _)| selector.matches(labels)).map(|(_, pod)| pod.clone()).collect()
    }
}

pub async fn suggest(
    cx: &Context,
    spec: &WorkloadPolicySpec,
    rules: &Rules,
    members: &Members,
    peaks: &mut HashMap<ObjectId, Peaks>,
) -> Result<Report, Failure> {
    let now = Timestamp::now();
    let (from, to) = expected::coming_weeks(now);
    let asleep = rules.timetable.as_ref().map_or(0.0, |timetable| timetable.share_asleep(from, to));
    let judge = Judge { spec, prices: rules.prices, asleep, pauses_idle: rules.spec.idle_policy.is_some() };
    let covered: HashSet<_> = members.covered.iter().map(|one| one.target.id(&one.id.namespace)).collect();
    peaks.retain(|id, _| covered.contains(id));

    let (mut suggestions, mut unmeasured) = (Vec::new(), 0);
    for namespace in HashSet::<&String>::from_iter(covered.iter().map(|id| &id.namespace)) {
        let readings = Readings::of(cx, namespace).await?;
        for kind in [WorkloadKind::Deployment, WorkloadKind::StatefulSet]
            .into_iter()
            .filter(|kind| spec.target_kinds.contains(kind))
        {
            let route = route_of(kind);
            let listed = cx.home.client.list(&route.collection(namespace)).await;
            for live in listed.map_err(refused(format!("list {}", route.plural)))? {
                tokio::task::coop::consume_budget().await;
                let id = WorkloadRef::new(kind, text(&live, "/metadata/name")).id(namespace);
                if !covered.contains(&id) {
                    continue;
                }
                let (target, peaks) = (Target::read(&live, &[]), peaks.entry(id.clone()).or_default());
                peaks.note(target.usage(&readings.for_pods_of(&live), now).ok(), now);
                unmeasured += usize::from(target.replicas > 0 && peaks.highest().is_none());
                suggestions.extend(judge.suggest(&id, target.resources(target.replicas), peaks));
            }
        }
    }
    let place = |one: &Suggestion| (one.namespace.clone(), one.workload.clone());
    suggestions.sort_by(|a, b| b.monthly_savings.total_cmp(&a.monthly_savings).then_with(|| place(a).cmp(&place(b))));
    let summary = summary(&suggestions, unmeasured);
    suggestions.truncate(MOST_SUGGESTIONS);
    Ok(Report { suggestions, summary })
}

fn summary(all: &[Suggestion], unmeasured: usize) -> String {
    let count = |finding| all.iter().filter(|one| one.finding == finding).count();
    let total = to_cents(all.iter().map(|one| one.monthly_savings).sum());
    let own = to_cents(all.iter().map(|one| one.template_savings).sum());
    let mut summary = format!(
        "{} idle, {} oversized, {total:.2} a month to save, {own:.2} of it by its template",
        count(Finding::Idle),
        count(Finding::Oversized)
    );
    for (count, what) in [(count(Finding::NoRequests), "requests"), (unmeasured, "metrics")] {
        if count > 0 {
            summary += &format!("; {count} without {what}");
        }
    }
    summary
}
