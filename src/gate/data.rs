//! What counts as losing data. Prunes, teardowns, replacements and updates are all judged by this.

use serde_json::Value;

use crate::api::names::manager;
use crate::api::{ObjectId, peers};
use crate::cluster::{items, text};

/// What goes with an object whose kind alone does not say so. `declared` is its manifest as it was last applied.
pub fn lost_by_delete(id: &ObjectId, live: &Value, declared: &Value) -> Option<String> {
    if deletes_volumes(id, live, "whenDeleted") {
        return Some("its volumes are deleted with it".into());
    }
    // What a controller has filled in, it can fill in again.
    let is_by_hand = |key: &&str| owners(live, key).any(|name| name.starts_with("kubectl"));
    let keys: Vec<_> = foreign_keys(id, live, declared).filter(is_by_hand).collect();
    (!keys.is_empty()).then(|| format!("Git has no copy of its keys {}", keys.join(", ")))
}

/// What an update from `live` to `expected` loses.
pub fn lost_by_update(id: &ObjectId, live: &Value, expected: &Value, declared: &Value) -> Option<String> {
    let replicas = |object: &Value| object["spec"]["replicas"].as_i64().unwrap_or(1);
    if deletes_volumes(id, expected, "whenScaled") && replicas(expected) < replicas(live) {
        return Some("the volumes of the replicas that go are deleted".into());
    }
    let deletes = |volume: &Value| volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
    if id.is("", "PersistentVolume") && live["status"]["phase"] == "Released" && deletes(expected) && !deletes(live) {
        return Some("it is released, and so is deleted under the new reclaim policy".into());
    }
    let keys: Vec<_> =
        foreign_keys(id, live, declared).filter(|key| live["data"][key] != expected["data"][key]).collect();
    (!keys.is_empty()).then(|| format!("it loses the values of {}, which did not come from Git", keys.join(", ")))
}

/// What goes when a ConfigMap or Secret is taken over from these field managers. Git may have meant to add to it.
pub fn lost_by_take_over(id: &ObjectId, live: &Value, expected: &Value, managers: &[String]) -> Option<String> {
    if managers.is_empty() || !(id.is_secret() || id.is("", "ConfigMap")) {
        return None;
    }
    let dropped = |map: &'static str| {
        let keys = live[map].as_object().into_iter().flat_map(|map| map.keys());
        keys.filter(move |key| expected[map].get(key).is_none()).map(String::as_str)
    };
    let keys: Vec<_> = dropped("data").chain(dropped("binaryData")).collect();
    (!keys.is_empty())
        .then(|| format!("it loses the keys {}, which {} has set", keys.join(", "), managers.join(" or ")))
}

pub fn deletes_volumes(id: &ObjectId, object: &Value, when: &str) -> bool {
    id.is("apps", "StatefulSet")
        && object["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
        && items(&object["spec"]["volumeClaimTemplates"]).next().is_some()
}

/// The keys of a Secret that have a value, and that no manifest has put there.
fn foreign_keys<'a>(id: &ObjectId, live: &'a Value, declared: &'a Value) -> impl Iterator<Item = &'a str> {
    let is_applier = |name: &str| name == manager::APPLIER || name == "helm" || peers::APPLIERS.contains(&name);
    let data = live["data"].as_object().filter(|_| id.is_secret()).into_iter().flatten();
    let keys = data.filter(|(_, value)| **value != "").map(|(key, _)| key.as_str());
    // An empty value in Git is a place for someone else to fill.
    keys.filter(move |key| {
        declared["data"][key].as_str().is_none_or(str::is_empty) && !owners(live, key).any(is_applier)
    })
}

/// The field managers of one key of a Secret.
fn owners<'a>(secret: &'a Value, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let field = format!("f:{key}");
    let entries = items(&secret["metadata"]["managedFields"]);
    entries
        .filter(move |entry| ["f:data", "f:stringData"].iter().any(|map| entry["fieldsV1"][map].get(&field).is_some()))
        .map(|entry| text(entry, "/manager"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_loses_only_what_no_manifest_has() {
        let id = ObjectId::new("", "Secret", "n", "s");
        let with = |value: &str| json!({"data": {"key": value}});
        for (manager, declared, expected, by_update, by_delete) in [
            ("kubectl-create", Value::Null, with("bmV3"), true, true),
            ("kubectl-patch", json!({}), json!({}), true, true),
            ("kubectl-patch", with(""), with(""), true, true),
            ("kubectl-create", Value::Null, with("b2xk"), false, true),
            ("kubectl-edit", with("bmV3"), with("bmV3"), false, false),
            ("cert-manager", Value::Null, with("bmV3"), true, false),
            ("helm", Value::Null, with("bmV3"), false, false),
            ("moorline", Value::Null, json!({}), false, false),
        ] {
            let mut live = with("b2xk");
            live["metadata"]["managedFields"] = json!([{"manager": manager, "fieldsV1": {"f:data": {"f:key": {}}}}]);
            let found = (lost_by_update(&id, &live, &expected, &declared), lost_by_delete(&id, &live, &declared));
            assert_eq!(
                (found.0.is_some(), found.1.is_some()),
                (by_update, by_delete),
                "{manager} {declared} {expected}"
            );
        }
    }

    #[test]
    fn a_stateful_set_loses_volumes_only_as_its_policy_says() {
        let id = ObjectId::new("apps", "StatefulSet", "n", "db");
        let set = |when: &str, replicas: i32| {
            let policy = json!({when: "Delete"});
            json!({"spec": {"replicas": replicas, "volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": policy}})
        };
        let scaled = |when, to| lost_by_update(&id, &set(when, 2), &set(when, to), &Value::Null).is_some();
        assert_eq!([scaled("whenScaled", 1), scaled("whenScaled", 3), scaled("whenDeleted", 1)], [true, false, false]);
        let deleted = |when| lost_by_delete(&id, &set(when, 1), &Value::Null).is_some();
        assert_eq!([deleted("whenDeleted"), deleted("whenScaled")], [true, false]);
    }
}
