//! Why a workload's Pods do not start.

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ListParams;
use serde_json::Value;

use crate::api::ObjectId;
use crate::cluster::{Client, Route, items, text};
use crate::plan::truncate;

const MOST_READ: u32 = 50;
const LONGEST_CAUSE: usize = 300;

/// One of its Pods that is not ready, with the reason. `None` if that is not known, or may not be read.
pub async fn stuck_pod(client: &Client, workload: &Value) -> Option<String> {
    let pods = if workload["kind"] == "Pod" { vec![workload.clone()] } else { pods_of(client, workload).await? };
    let is_ready = |pod: &Value| condition(pod, "Ready").is_some_and(|ready| ready["status"] == "True");
    let stuck: Vec<_> = pods.iter().filter(|pod| !is_ready(pod) && pod["status"]["phase"] != "Succeeded").collect();
    let named = |pod: &Value, cause: &str| {
        let id = ObjectId::new("", "Pod", text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
        format!("{id}: {}", truncate(cause, LONGEST_CAUSE))
    };
    if let Some((pod, cause)) = stuck.iter().find_map(|pod| Some((pod, cause_in_status(pod)?))) {
        return Some(named(pod, &cause));
    }
    // A volume that cannot be mounted, and a failing probe, show only in events.
    if let Some(pod) = stuck.first() {
        let phase = || format!("it is {}, and not ready", text(pod, "/status/phase"));
        return Some(named(pod, &last_warning(client, pod).await.unwrap_or_else(phase)));
    }
    let refusal = match condition(workload, "ReplicaFailure") {
        Some(failure) => text(failure, "/message").to_owned(),
        None => last_warning(client, workload).await?,
    };
    Some(format!("its Pods are not created: {}", truncate(&refusal, LONGEST_CAUSE)))
}

async fn pods_of(client: &Client, workload: &Value) -> Option<Vec<Value>> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object()?;
    let terms: Vec<_> = labels.iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let params = ListParams::default().labels(&terms.join(",")).limit(MOST_READ);
    client.list_with(&Route::of::<Pod>().collection(text(workload, "/metadata/namespace")), &params).await.ok()
}

fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

fn sentence(about: &Value) -> String {
    let parts = ["/reason", "/message"].map(|field| text(about, field));
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}

fn cause_in_status(pod: &Value) -> Option<String> {
    let containers =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| items(&pod["status"][list]));
    for container in containers {
        let (name, waiting, ended) =
            (text(container, "/name"), &container["state"]["waiting"], &container["state"]["terminated"]);
        if !["", "ContainerCreating", "PodInitializing"].contains(&text(waiting, "/reason")) {
            return Some(format!("container {name} is in {}", sentence(waiting)));
        }
        // Its message may be the end of the container's log.
        if let Some(code) = ended["exitCode"].as_i64().filter(|code| *code != 0) {
            return Some(format!("container {name} ended with code {code} ({})", text(ended, "/reason")));
        }
    }
    condition(pod, "PodScheduled").filter(|scheduled| scheduled["status"] == "False").map(sentence)
}

async fn last_warning(client: &Client, object: &Value) -> Option<String> {
    let fields = format!("type=Warning,involvedObject.uid={}", text(object, "/metadata/uid"));
    let collection = Route::of::<Event>().collection(text(object, "/metadata/namespace"));
    let events = client.list_with(&collection, &ListParams::default().fields(&fields).limit(MOST_READ)).await.ok()?;
    events.iter().max_by_key(|event| text(event, "/lastTimestamp")).map(sentence)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cause_is_the_first_that_says_anything() {
        let container = |state: Value| json!({"initContainerStatuses": [{"name": "init", "state": state}]});
        let unschedulable =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
        for (status, expected) in [
            (
                container(json!({"waiting": {"reason": "ErrImagePull", "message": "no tag"}})),
                Some("container init is in ErrImagePull: no tag"),
            ),
            (container(json!({"waiting": {"reason": "ContainerCreating"}})), None),
            (
                container(json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "log"}})),
                Some("container init ended with code 137 (OOMKilled)"),
            ),
            (json!({"conditions": [unschedulable]}), Some("Unschedulable: 0/3 nodes")),
        ] {
            assert_eq!(cause_in_status(&json!({"status": status})).as_deref(), expected);
        }
    }
}
