//! Makes, updates and deletes a policy's ManagedWorkloads.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::members::{Member, Members};
use super::refused;
use crate::api::Reason;
use crate::api::crd::MANAGED_WORKLOAD;
use crate::api::names::{API_VERSION, annotation, label, manager};
use crate::api::workload::{Template, WorkloadPolicySpec};
use crate::cluster::{Client, Patch, Route, concurrently};
use crate::engine::{Context, Failure, Resource, policy_seal};

/// What a person sets in these stands until the policy changes its own value.
const SWITCHES: [&str; 2] = ["desiredState", "suspend"];

fn writer(cx: &Context) -> Client {
    cx.home.client.managing_as(manager::POLICY)
}

/// One that fails does not keep the others from their turn.
fn first_failure(results: Vec<Result<(), Failure>>) -> Result<(), Failure> {
    let failures = results.into_iter().filter_map(Result::err);
    failures.min_by(|a, b| a.message.cmp(&b.message)).map_or(Ok(()), Err)
}

pub async fn write(cx: &Context, spec: &WorkloadPolicySpec, is_dry: bool, members: &Members) -> Result<(), Failure> {
    let client = writer(cx);
    first_failure(
        concurrently(&client, &members.covered, |member| write_one(cx, &client, &spec.template, is_dry, member)).await,
    )
}

pub async fn delete(cx: &Context, unwanted: impl Iterator<Item = &Arc<Resource>>) -> Result<(), Failure> {
    let (client, route) = (&writer(cx), &Route::moorline(&MANAGED_WORKLOAD));
    let unwanted = Vec::from_iter(unwanted.filter(|one| one.deleted_at.is_none()).cloned());
    let delete = |one: Arc<Resource>| async move {
        let deleted = client.delete(&route.object(&one.id.namespace, &one.id.name), json!({"uid": one.uid})).await;
        deleted.map(drop).map_err(refused(format!("delete {}", one.id)))
    };
    first_failure(concurrently(client, unwanted, delete).await)
}

fn spec_for(template: &Template, member: &Member, is_suspended: bool) -> Value {
    let mut spec = template.spec_for(&member.target);
    let is_itself = |on: &Value| {
        on["name"] == member.id.name
            && on["kind"].as_str().is_none_or(|kind| kind == member.id.kind)
            && on["namespace"].as_str().is_none_or(|namespace| namespace == member.id.namespace)
    };
    let mut depends_on = spec["dependsOn"].as_array().cloned().unwrap_or_default();
    for named in member.depends_on.iter().map(|name| json!({"name": name})) {
        depends_on.extend((!depends_on.contains(&named)).then_some(named));
    }
    depends_on.retain(|on| !is_itself(on));
    spec["dependsOn"] = depends_on.into();
    spec["suspend"] = (is_suspended || spec["suspend"] == true).into();
    spec
}

async fn write_one(
    cx: &Context,
    client: &Client,
    template: &Template,
    is_dry: bool,
    member: &Member,
) -> Result<(), Failure> {
    // Comparing a thousand specs takes a while.
    tokio::task::coop::consume_budget().await;
    let (policy, id, route) = (&cx.resource, &member.id, Route::moorline(&MANAGED_WORKLOAD));
    let is_suspended = policy.is_suspended(Timestamp::now());
    let mut spec = spec_for(template, member, is_suspended);
    let switches = json!(SWITCHES.map(|name| &spec[name])).to_string();
    let seal = policy_seal(&cx.key(), &policy.id, id, &MANAGED_WORKLOAD.essence(&spec).unwrap_or_default());
    let mut metadata = json!({
        "labels": {label::POLICY: policy.id.name, label::POLICY_NAMESPACE: policy.id.namespace},
        "annotations": {annotation::POLICY_SEAL: seal, annotation::POLICY_SWITCHES: switches},
    });
    let shard = member.existing.as_ref().and_then(|existing| existing.shard.as_ref());
    if shard != policy.shard.as_ref() {
        metadata["labels"][label::SHARD] = policy.shard.clone().unwrap_or_default().into();
    }

    let written = match &member.existing {
        None if is_suspended => return Ok(()),
        None => {
            metadata["name"] = id.name.as_str().into();
            let spec = MANAGED_WORKLOAD.filled_in(&spec);
            let object = json!({"apiVersion": API_VERSION, "kind": id.kind, "metadata": metadata, "spec": spec});
            client.create(&route.collection(&id.namespace), &object).await
        }
        // Its end wakes the policy.
        Some(existing) if existing.deleted_at.is_some() => return Ok(()),
        // A dry run resumes nothing, so it is made anew once it has given the replicas back.
        Some(existing)
            if is_dry && existing.status.workload.pause.is_some() && existing.status.workload.destroy.is_none() =>
        {
            return delete(cx, std::iter::once(existing)).await;
        }
        Some(existing) => {
            let live: Value = existing.spec()?;
            let given: Value = serde_json::from_str(existing.policy_switches()).unwrap_or_default();
            for (index, name) in SWITCHES.into_iter().enumerate() {
                if given[index] == spec[name] {
                    spec[name] = live[name].clone();
                }
            }
            let spec = MANAGED_WORKLOAD.filled_in(&spec);
            let is_marked = existing.is_sealed_by(&cx.key(), &policy.id) && existing.policy_switches() == switches;
            if is_marked && shard == policy.shard.as_ref() && spec == MANAGED_WORKLOAD.filled_in(&live) {
                return Ok(());
            }
            client
                .patch(
                    &route.object(&id.namespace, &id.name),
                    Patch::Json,
                    &update(existing, &metadata, json!(spec), is_dry),
                )
                .await
        }
    };
    match written {
        Ok(object) => {
            cx.note_written(&object);
            Ok(())
        }
        Err(error) if error.code() == Some(409) => {
            Err(Failure::at_once(Reason::ApplyFailed, format!("{id} has just changed")))
        }
        Err(error) => Err(refused(format!("write {id}"))(error)),
    }
}

/// Unlike a merge or an apply, this also removes what someone else has added to the spec.
fn update(existing: &Resource, metadata: &Value, spec: Value, is_dry: bool) -> Value {
    let mut steps = vec![
        json!({"op": "test", "path": "/metadata/uid", "value": existing.uid}),
        json!({"op": "test", "path": "/metadata/generation", "value": existing.generation}),
        json!({"op": "replace", "path": "/spec", "value": spec}),
    ];
    // It must not have begun to pause meanwhile.
    steps.extend(
        is_dry.then(|| json!({"op": "replace", "path": "/metadata/resourceVersion", "value": existing.version})),
    );
    for part in ["labels", "annotations"] {
        for (key, value) in metadata[part].as_object().into_iter().flatten() {
            steps.push(
                json!({"op": "add", "path": format!("/metadata/{part}/{}", key.replace('/', "~1")), "value": value}),
            );
        }
    }
    steps.into()
}
