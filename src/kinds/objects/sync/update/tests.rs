use serde_json::json;

use super::*;

/// A field set for `value`, in which lists of maps are keyed by their first field.
fn set_of(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(name, value)| (format!("f:{name}"), set_of(value))).collect(),
        Value::Array(list) if list.iter().all(Value::is_object) => {
            let key = |item: &Value| {
                if item["port"].is_null() { json!({"name": item["name"]}) } else { json!({"port": item["port"]}) }
            };
            list.iter().map(|item| (format!("k:{}", key(item)), set_of(item))).collect()
        }
        _ => json!({}),
    }
}

fn manifest(spec: &Value) -> Value {
    json!({"apiVersion": "apps/v1", "spec": spec})
}

/// The spec of the update that is needed, if an apply will not do. `managers` have each set a part of `live`.
fn updated(live: Value, managers: &[(&str, &Value)], previous: &Value, sent: &Value) -> Option<Value> {
    let entry = |(name, spec): &(&str, &Value)| json!({"manager": name, "operation": "Apply", "apiVersion": "apps/v1", "fieldsV1": {"f:spec": set_of(spec)}});
    let mut live = manifest(&live);
    live["metadata"]["managedFields"] = managers.iter().map(entry).collect();
    let update = Update {
        id: &ObjectId::new("apps", "Deployment", "n", "a"),
        live: &live,
        sent: &manifest(sent),
        previous: &manifest(previous),
        keep: &["/spec/replicas".to_owned()],
        keeps_edits: false,
        is_release: false,
    };
    let mut target = update.target(Reach::Predecessors);
    target.needs_update.then(|| target.object["spec"].take())
}

fn env(names: &[&str]) -> Value {
    json!({"env": Vec::from_iter(names.iter().map(|name| json!({"name": name, "value": name})))})
}

#[test]
fn an_ordinary_commit_needs_no_update() {
    let (ours, injected) = (env(&["A", "B"]), env(&["I"]));
    assert_eq!(
        updated(env(&["I", "A", "B"]), &[("moorline", &ours), ("injector", &injected)], &ours, &env(&["A", "C"])),
        None
    );
}

#[test]
fn hand_edits_go_and_controllers_keep_their_fields_and_places() {
    let (ours, hand, restart, injected) = (env(&["A"]), env(&["H"]), env(&["R"]), env(&["I"]));
    let managers =
        [("moorline", &ours), ("kubectl-edit", &hand), ("kubectl-rollout", &restart), ("injector", &injected)];
    assert_eq!(
        updated(env(&["I", "A", "H", "R"]), &managers, &ours, &env(&["A", "B"])),
        Some(env(&["I", "A", "R", "B"]))
    );
    let scaled = json!({"replicas": 3});
    assert_eq!(updated(scaled.clone(), &[("kubectl-patch", &scaled)], &json!({}), &json!({})), None);
}

#[test]
fn what_a_commit_drops_goes_whoever_else_owns_it() {
    let both = env(&["A", "B"]);
    assert_eq!(updated(both.clone(), &[("moorline", &both), ("other", &both)], &both, &env(&["A"])), Some(env(&["A"])));
}

#[test]
fn a_manager_is_taken_over_from_only_if_it_has_set_most_of_the_manifest() {
    let theirs = env(&["A", "B", "OLD"]);
    let take = |sent: Value| updated(theirs.clone(), &[("other", &theirs)], &Value::Null, &sent);
    assert_eq!(take(env(&["A", "B", "C"])), Some(env(&["A", "B", "C"])));
    assert_eq!(take(env(&["C"])), None);
}

#[test]
fn an_item_whose_key_was_changed_is_the_same_item() {
    let ports = |port: u16| json!({"ports": [{"name": "http", "port": port}]});
    assert_eq!(
        updated(ports(81), &[("moorline", &json!({"a": 1})), ("k9s", &ports(81))], &ports(80), &ports(80)),
        Some(ports(80))
    );
}

#[test]
fn a_map_that_is_emptied_stays_a_map() {
    let (full, empty) = (json!({"limits": {"cpu": 1}}), json!({"limits": {}}));
    assert_eq!(updated(full.clone(), &[("moorline", &full)], &full, &empty), Some(empty));
}

#[test]
fn a_default_goes_with_the_field_that_it_came_from() {
    let pod = |fields: Value| json!({"template": {"spec": fields}});
    let image = |image: &str| pod(json!({"containers": [{"name": "a", "image": image}]}));
    let with_policy = pod(json!({"containers": [{"name": "a", "image": "r:5000/i", "imagePullPolicy": "Always"}]}));
    let change = |sent| updated(with_policy.clone(), &[("moorline", &image("r:5000/i"))], &image("r:5000/i"), sent);
    assert_eq!([change(&image("i:1")), change(&image("i:latest"))], [Some(image("i:1")), None]);

    let (named, other) = (pod(json!({"serviceAccountName": "x", "hostname": "h"})), pod(json!({"hostname": "h"})));
    let live = pod(json!({"serviceAccountName": "x", "serviceAccount": "x", "hostname": "h"}));
    assert_eq!(updated(live, &[("moorline", &named)], &named, &other), Some(other));
}

#[test]
fn what_admission_changes_is_no_effect_of_the_write() {
    let with = |size: u8, stamp: &str| {
        let fields = json!([{"manager": "moorline", "fieldsV1": {"f:spec": {"f:size": {}}}}]);
        json!({"metadata": {"managedFields": fields}, "spec": {"size": size, "stamp": stamp}})
    };
    assert_eq!(without_admission(with(2, "now"), &with(1, "then"), &json!({"spec": {"size": 2}})), with(2, "then"));
}
