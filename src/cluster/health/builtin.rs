//! Health by the rules of kstatus.

use serde_json::Value;

use super::Health;
use crate::api::ObjectId;
use crate::cluster::text;

fn condition<'a>(live: &'a Value, kind: &str) -> Option<&'a Value> {
    live["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
}

fn condition_is<'a>(live: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    condition(live, kind).filter(|condition| condition["status"] == status)
}

fn explain(condition: &Value) -> String {
    let said = ["/message", "/reason", "/type"].map(|field| text(condition, field));
    said.into_iter().find(|said| !said.is_empty()).unwrap_or_default().to_owned()
}

fn number(live: &Value, pointer: &str) -> Option<i64> {
    live.pointer(pointer)?.as_i64()
}

fn waiting(why: &str) -> Health {
    Health::InProgress(why.to_owned())
}

/// The verdict that holds whatever the kind: an object that is going away, or whose status is out of date.
pub fn settled(live: &Value) -> Option<Health> {
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Some(waiting("it is being deleted"));
    }
    let (observed, generation) = (number(live, "/status/observedGeneration")?, number(live, "/metadata/generation")?);
    (observed != generation).then(|| waiting("its controller has not seen the latest change"))
}

pub fn judge(id: &ObjectId, live: &Value) -> Health {
    if let Some(stalled) = condition_is(live, "Stalled", "True") {
        return Health::Failed(explain(stalled));
    }
    if let Some(reconciling) = condition_is(live, "Reconciling", "True") {
        return Health::InProgress(explain(reconciling));
    }
    let wanted = number(live, "/spec/replicas").unwrap_or(1);
    let unhealthy = match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => deployment(live, wanted),
        ("apps", "StatefulSet") => stateful_set(live, wanted),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") => {
            short_of(live, wanted, &["fullyLabeledReplicas", "availableReplicas", "readyReplicas"])
                .or_else(|| surplus(live, wanted))
        }
        ("batch", "Job") => job(live),
        ("", "Pod") => pod(live),
        ("", "PersistentVolumeClaim") => (live["status"]["phase"] != "Bound").then(|| waiting("it is not bound")),
        ("", "Service") => (live["spec"]["type"] == "LoadBalancer" && text(live, "/spec/clusterIP").is_empty())
            .then(|| waiting("it has no cluster IP")),
        _ if id.is_crd() => definition(live),
        _ => condition(live, "Ready").filter(|ready| ready["status"] != "True").map(|ready| waiting(&explain(ready))),
    };
    unhealthy.unwrap_or(Health::Current)
}

fn short_of(live: &Value, wanted: i64, counters: &[&str]) -> Option<Health> {
    counters.iter().find_map(|counter| {
        let have = live["status"][counter].as_i64().unwrap_or(0);
        (have < wanted).then(|| Health::InProgress(format!("{counter} is {have} of {wanted}")))
    })
}

fn surplus(live: &Value, wanted: i64) -> Option<Health> {
    let extra = number(live, "/status/replicas").unwrap_or(0) - wanted;
    (extra > 0).then(|| Health::InProgress(format!("{extra} old replicas are still running")))
}

fn unobserved(live: &Value) -> Option<Health> {
    number(live, "/status/observedGeneration").is_none().then(|| waiting("its controller has not seen it yet"))
}

fn deployment(live: &Value, wanted: i64) -> Option<Health> {
    let progressing = condition(live, "Progressing");
    if let Some(late) = progressing.filter(|progressing| progressing["reason"] == "ProgressDeadlineExceeded") {
        return Some(Health::Failed(explain(late)));
    }
    let rolled_out = progressing.is_none_or(|progressing| progressing["reason"] == "NewReplicaSetAvailable");
    unobserved(live)
        .or_else(|| short_of(live, wanted, &["updatedReplicas", "readyReplicas", "availableReplicas"]))
        .or_else(|| surplus(live, wanted))
        .or_else(|| (!rolled_out).then(|| waiting("the rollout is not complete")))
        .or_else(|| condition_is(live, "Available", "True").is_none().then(|| waiting("it is not available")))
}

fn stateful_set(live: &Value, wanted: i64) -> Option<Health> {
    if live["spec"]["updateStrategy"]["type"] == "OnDelete" {
        return None;
    }
    let partition = number(live, "/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    let mixed = partition == 0 && live["status"]["currentRevision"] != live["status"]["updateRevision"];
    unobserved(live)
        .or_else(|| short_of(live, wanted, &["replicas", "readyReplicas"]))
        .or_else(|| surplus(live, wanted))
        .or_else(|| short_of(live, wanted - partition, &["updatedReplicas"]))
        .or_else(|| mixed.then(|| waiting("the rollout is not complete")))
}

fn daemon_set(live: &Value) -> Option<Health> {
    let wanted = number(live, "/status/desiredNumberScheduled").unwrap_or(0);
    let counters = ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
    unobserved(live).or_else(|| short_of(live, wanted, &counters))
}

fn job(live: &Value) -> Option<Health> {
    if let Some(failed) = condition_is(live, "Failed", "True") {
        return Some(Health::Failed(explain(failed)));
    }
    let done = live["spec"]["suspend"] == true || condition_is(live, "Complete", "True").is_some();
    (!done).then(|| waiting("it has not completed"))
}

fn pod(live: &Value) -> Option<Health> {
    let mut containers = live["status"]["containerStatuses"].as_array().into_iter().flatten();
    match text(live, "/status/phase") {
        "Succeeded" | "Failed" => None,
        _ if condition_is(live, "Ready", "True").is_some() => None,
        _ if containers.any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff") => {
            Some(Health::Failed("a container is in CrashLoopBackOff".into()))
        }
        // An unschedulable Pod may be waiting for a node to be added, so only the timeout fails it.
        _ => Some(waiting(&condition_is(live, "PodScheduled", "False").map_or("it is not ready".into(), explain))),
    }
}

fn definition(live: &Value) -> Option<Health> {
    if let Some(refused) = condition_is(live, "NamesAccepted", "False") {
        return Some(Health::Failed(explain(refused)));
    }
    condition_is(live, "Established", "True").is_none().then(|| waiting("it is not established"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Expressions;
    use super::*;

    fn verdict(group: &str, kind: &str, spec: Value, status: Value) -> &'static str {
        let live = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        match super::super::judge(&ObjectId::new(group, kind, "a", "b"), &live, &Expressions::default()) {
            Health::Current => "current",
            Health::InProgress(_) => "waiting",
            Health::Failed(_) => "failed",
        }
    }

    fn with(mut base: Value, field: &str, value: Value) -> Value {
        base[field] = value;
        base
    }

    #[test]
    fn a_deployment_is_current_only_when_fully_rolled_out() {
        let done = json!({
            "observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
            "conditions": [{"type": "Available", "status": "True"}],
        });
        let judged = |status| verdict("apps", "Deployment", json!({"replicas": 2}), status);
        assert_eq!(judged(done.clone()), "current");
        for (field, value) in [("observedGeneration", 1), ("replicas", 3), ("updatedReplicas", 1), ("readyReplicas", 1)]
        {
            assert_eq!(judged(with(done.clone(), field, json!(value))), "waiting", "{field}");
        }
        let late = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
        assert_eq!(judged(with(done, "conditions", late)), "failed");
    }

    #[test]
    fn a_stateful_set_honours_its_partition() {
        let status = json!({
            "observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1,
            "currentRevision": "a", "updateRevision": "b",
        });
        let spec = |partition| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
        assert_eq!(verdict("apps", "StatefulSet", spec(2), status.clone()), "current");
        assert_eq!(verdict("apps", "StatefulSet", spec(0), status), "waiting");
    }

    #[test]
    fn other_kinds_follow_their_conditions() {
        let one = |kind: &str, status: &str| json!({"conditions": [{"type": kind, "status": status}]});
        for (group, kind, status, expected) in [
            ("batch", "Job", json!({}), "waiting"),
            ("batch", "Job", one("Complete", "True"), "current"),
            ("batch", "Job", one("Failed", "True"), "failed"),
            ("apps", "DaemonSet", json!({"observedGeneration": 2, "desiredNumberScheduled": 1}), "waiting"),
            ("", "PersistentVolumeClaim", json!({"phase": "Pending"}), "waiting"),
            ("", "Pod", one("Ready", "True"), "current"),
            ("example.com", "Widget", Value::Null, "current"),
            ("example.com", "Widget", one("Ready", "False"), "waiting"),
            ("example.com", "Widget", one("Stalled", "True"), "failed"),
        ] {
            assert_eq!(verdict(group, kind, json!({}), status.clone()), expected, "{kind} {status}");
        }
    }
}
