//! What there is to say of a workload or a policy beyond its reason.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::ListParams;
use serde_json::Value;

use super::word_for;
use crate::api::GoDuration;
use crate::api::crd::{MANAGED_WORKLOAD, WORKLOAD_POLICY};
use crate::api::names::label;
use crate::api::workload::{Finding, ManagedWorkloadSpec, Phase, Suggestion};
use crate::cluster::{ApiError, Client, Route};
use crate::engine::Resource;

const MEBIBYTE: i64 = 1 << 20;
const MOST_REMARKS: usize = 20;

/// Each with a heading.
pub fn remarks(resource: &Resource) -> Vec<(String, String)> {
    let policy = &resource.status.policy;
    let suggested = |one: &Suggestion| {
        let saves = if one.finding == Finding::NoRequests {
            String::new()
        } else {
            format!("; {:.2} a month", one.monthly_savings)
        };
        (format!("{:?}", one.finding), format!("{} in {}: {}{saves}", one.workload, one.namespace, evidence(one)))
    };
    let mut remarks = Vec::from_iter(resource.policy.iter().map(|id| ("Policy".to_owned(), id.to_string())));
    remarks.extend(policy.suggestions.iter().take(MOST_REMARKS).map(suggested));
    remarks.extend(policy.left_out.iter().take(MOST_REMARKS).map(|why| ("Left out".to_owned(), why.clone())));
    remarks.extend(policy.warnings.iter().take(MOST_REMARKS).map(|what| ("Warning".to_owned(), what.clone())));
    if policy.suggestions.len().max(policy.left_out.len()) > MOST_REMARKS {
        remarks.push(("More".to_owned(), "its status has the rest".to_owned()));
    }
    remarks
}

/// The ManagedWorkloads of a policy. None for another kind.
pub async fn made_by(client: &Client, policy: &Resource) -> Result<Vec<Resource>, ApiError> {
    if policy.id.kind != WORKLOAD_POLICY.kind {
        return Ok(Vec::new());
    }
    let spec: Value = policy.spec().unwrap_or_default();
    let namespace = if spec["namespaceSelector"].is_null() { &policy.id.namespace } else { "" };
    let selector = format!("{}={},{}={}", label::POLICY, policy.id.name, label::POLICY_NAMESPACE, policy.id.namespace);
    let collection = Route::moorline(&MANAGED_WORKLOAD).collection(namespace);
    let listed = client.list_with(&collection, &ListParams::default().labels(&selector)).await?;
    Ok(listed.iter().map(Resource::read).collect())
}

/// How those stand, and what the clock does next.
pub fn tally(workloads: &[Resource]) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    workloads.iter().for_each(|one| *counts.entry(word_for(one)).or_default() += 1);
    let mut words = Vec::from_iter(counts.iter().map(|(word, count)| format!("{count} {word}"))).join(", ");
    let times =
        |one: &Resource| [one.status.workload.sleeps_at, one.status.workload.wakes_at, one.status.workload.destroys_at];
    for (index, what) in ["sleeps", "wakes", "is due to be destroyed"].into_iter().enumerate() {
        let first = workloads.iter().filter_map(|one| times(one)[index]).min();
        words.extend(first.map(|time| format!("; the next {what} at {time:.0}")));
    }
    (!workloads.is_empty()).then_some(words)
}

fn evidence(one: &Suggestion) -> String {
    let (cpu, memory) = (one.cpu_request_millis, one.memory_request_bytes / MEBIBYTE);
    match (one.cpu_peak_millis, one.memory_peak_bytes, one.observed_since) {
        _ if one.finding == Finding::NoRequests => "it requests neither CPU nor memory".to_owned(),
        (Some(most_cpu), Some(most_memory), Some(since)) => format!(
            "it has used at most {most_cpu}m of {cpu}m CPU and {}Mi of {memory}Mi since {since}",
            most_memory / MEBIBYTE
        ),
        _ => format!("it requests {cpu}m CPU and {memory}Mi, and has no metrics"),
    }
}

/// In whole minutes, rounded up.
pub fn time_until(time: Timestamp) -> GoDuration {
    GoDuration(Duration::from_mins(time.duration_since(Timestamp::now()).as_mins().max(0).unsigned_abs() + 1))
}

fn within(time: Timestamp) -> String {
    format!("{time:.0}, within {}", time_until(time))
}

/// For one that is well.
pub fn advice(resource: &Resource) -> Option<String> {
    let (spec, status): (ManagedWorkloadSpec, _) = (resource.spec().ok()?, &resource.status.workload);
    let args = resource.id.cli_args();
    let claims_go_at = status.destroy.as_ref().and_then(|destroy| destroy.pvc_retention_expires_at);
    if let Some(time) = claims_go_at.filter(|time| *time > Timestamp::now()) {
        return Some(format!(
            "its claims are deleted at {}; to keep them, remove spec.destroy.pvcRetention",
            within(time)
        ));
    }
    if spec.dry_run && status.pause.is_some() {
        return Some("its target stays paused until you turn off spec.dryRun".into());
    }
    if let Some(state) = spec.desired_state {
        return Some(format!(
            "desiredState: {state:?} stands until it is removed, from Git or else from the live resource"
        ));
    }
    if let Some(time) = status.destroys_at.filter(|_| !spec.dry_run) {
        return Some(format!("it is due to be destroyed at {}; to keep it, `moorline wake {args}`", within(time)));
    }
    matches!(status.phase, Some(Phase::Paused | Phase::Destroyed))
        .then(|| format!("nothing; to use it now, `moorline wake {args}`"))
}

/// For one that has no timer but the clock's.
pub fn next_time(resource: &Resource) -> Option<String> {
    let status = &resource.status.workload;
    let time = [status.sleeps_at, status.wakes_at, status.destroys_at]
        .into_iter()
        .flatten()
        .filter(|time| *time > Timestamp::now())
        .min()?;
    Some(format!("at {}", within(time)))
}
