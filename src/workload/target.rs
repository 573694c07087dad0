//! What matters of a Deployment or StatefulSet, and of its Pods' metrics.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::claims;
use super::quantity::quantity;
use super::scaling::{is_cron_job, replicas_of};
use crate::api::workload::{Claim, Resources};
use crate::cluster::{is_spared, items, text};

const OLDEST_METRICS: Duration = Duration::from_mins(10);

/// CPU in thousandths of a core, and memory in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub cpu: f64,
    pub memory: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub uid: String,
    pub replicas: i32,
    /// It has just as many Pods as it wants, and they are ready.
    pub is_settled: bool,
    pub is_terminating: bool,
    /// Of one Pod.
    pub requests: Usage,
    pub claims: Vec<Claim>,
    pub storage_bytes: i64,
    /// Kubernetes would delete claims if it had fewer replicas.
    pub scaling_loses_claims: bool,
    /// Or if it were deleted.
    pub deleting_loses_claims: bool,
    /// It is marked as not to be deleted.
    pub is_protected: bool,
    /// An autoscaler has it.
    pub is_autoscaled: bool,
    pub scaled_object: Option<ScaledObject>,
}

/// KEDA's object for a workload.
#[derive(Clone, Debug)]
pub struct ScaledObject {
    pub name: String,
    pub paused_replicas: Option<String>,
}

fn sum<'a>(amounts: impl Iterator<Item = &'a Value> + Clone) -> Usage {
    let total = |name: &str| amounts.clone().filter_map(|amounts| quantity(&amounts[name])).sum::<f64>();
    Usage { cpu: total("cpu") * 1000.0, memory: total("memory") }
}

impl Target {
    /// `all_claims` are those of its namespace.
    pub fn read(live: &Value, all_claims: &[Value]) -> Self {
        let count = |pointer| live.pointer(pointer).and_then(Value::as_i64).unwrap_or(0);
        let (replicas, uid) = (i64::from(replicas_of(live)), text(live, "/metadata/uid"));
        let pod = &live["spec"]["template"]["spec"];
        let sidecars = items(&pod["initContainers"]).filter(|container| container["restartPolicy"] == "Always");
        // A Pod gets a limit as its request if it names none.
        let requests: Vec<_> =
            items(&pod["containers"]).chain(sidecars).map(|container| &container["resources"]).collect();
        let of = |name: &str| {
            let amount =
                |given: &Value| quantity(&given["requests"][name]).or_else(|| quantity(&given["limits"][name]));
            amount(&pod["resources"]).unwrap_or_else(|| requests.iter().filter_map(|given| amount(given)).sum())
        };
        let own: Vec<_> = all_claims.iter().filter(|claim| claims::uses(live, text(claim, "/metadata/name"))).collect();
        let is_owned = |claim: &&Value| items(&claim["metadata"]["ownerReferences"]).any(|owner| owner["uid"] == uid);
        let deletes =
            |when: &str| !own.is_empty() && live["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete";
        Self {
            uid: uid.to_owned(),
            replicas: replicas.try_into().unwrap_or_default(),
            is_settled: is_cron_job(live)
                || count("/status/observedGeneration") >= count("/metadata/generation")
                    && count("/status/readyReplicas") >= replicas
                    && (replicas > 0 || count("/status/replicas") == 0),
            is_terminating: !live["metadata"]["deletionTimestamp"].is_null(),
            requests: Usage { cpu: of("cpu") * 1000.0, memory: of("memory") },
            storage_bytes: own.iter().map(|claim| claims::size(claim)).sum(),
            scaling_loses_claims: deletes("whenScaled"),
            deleting_loses_claims: deletes("whenDeleted") || own.iter().any(is_owned),
            claims: own.into_iter().map(claims::record).collect(),
            is_protected: is_spared(live),
            is_autoscaled: false,
            scaled_object: None,
        }
    }

    pub fn resources(&self, replicas: i32) -> Resources {
        let all = |one: f64| (one * f64::from(replicas)).round() as i64;
        Resources {
            replicas,
            cpu_millis: all(self.requests.cpu),
            memory_bytes: all(self.requests.memory),
            storage_bytes: self.storage_bytes,
        }
    }

    /// The sum over its Pods' metrics. A Pod without them may be the busy one.
    pub fn usage(&self, metrics: &[Value], now: Timestamp) -> Result<Usage, String> {
        let is_sound = |pod: &&Value| {
            let is_old = text(pod, "/timestamp").parse().is_ok_and(|at: Timestamp| at + OLDEST_METRICS < now);
            let mut containers = items(&pod["containers"]).peekable();
            !is_old
                && containers.peek().is_some()
                && containers.all(|one| ["cpu", "memory"].iter().all(|name| quantity(&one["usage"][name]).is_some()))
        };
        let sound = metrics.iter().filter(is_sound);
        if sound.clone().count() < usize::try_from(self.replicas).unwrap_or(0).max(1) {
            return Err("metrics.k8s.io has no recent figures for some of its Pods".into());
        }
        Ok(sum(sound.flat_map(|pod| items(&pod["containers"])).map(|container| &container["usage"])))
    }
}

/// Its label selector, as a query takes it.
pub fn selector_of(live: &Value) -> String {
    let selector = &live["spec"]["selector"];
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let expression = |rule: &Value| {
        let (key, values) =
            (text(rule, "/key"), items(&rule["values"]).filter_map(Value::as_str).collect::<Vec<_>>().join(","));
        match text(rule, "/operator") {
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    };
    let labels = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
    labels.chain(items(&selector["matchExpressions"]).map(expression)).collect::<Vec<_>>().join(",")
}
