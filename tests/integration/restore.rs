//! Records follow a resource through a restore that gives it a new UID, and through a rename.

use crate::support::{charts::*, manifests::*, *};

const RESOURCES: [&str; 2] = ["ks/site", "hr/app"];
const OBJECTS: [&str; 5] = ["cm/a", "cm/b", "cm/first", "cm/app", "secret/login"];

/// `site` is rolled back from a commit that changes `a` and drops `first`. `app` has a random password and an install hook.
fn estate() -> World {
    let w = World::new();
    let login = object("v1", "Secret", "login", json!({"stringData": {"password": "{{ randAlphaNum 20 }}"}}));
    w.chart("1.0.0").template("login", login);
    w.template("seed", hook(config_map("seed", "1"), "post-install", 0, ""));
    for name in ["a", "b", "first"] {
        w.repo.write(&format!("site/{name}.yaml"), config_map(name, "1"));
    }
    w.released(json!({}));
    w.synced("site", json!({}));
    w.repo.write("site/a.yaml", config_map("a", "2")).remove("site/first.yaml");
    w.applied("ks/site", &w.push());
    w.moorline("rollback ks/site").ok();
    w.wait("ks/site", "RolledBack");
    w.delete("cm/seed");
    w
}

/// As a backup tool saves it.
fn export(mut object: Value) -> Value {
    for field in ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"] {
        object["metadata"].as_object_mut().unwrap().remove(field);
    }
    object.as_object_mut().unwrap().remove("status");
    object
}

struct Backup {
    resources: Vec<Value>,
    objects: Vec<Value>,
    records: Vec<Value>,
}

/// Leaves the cluster as a new one is: without any of it, and with a daemon that has made a key of its own.
fn back_up_and_lose_all(w: &World) -> Backup {
    w.take_daemon();
    let secrets = format!("/api/v1/namespaces/{HOME}/secrets");
    let owners = RESOURCES.map(|what| w.get(what).uid()).join(",");
    let records = w.api.list(&format!("{secrets}?labelSelector=moorline.dev/state-of%20in%20(keys,{owners})"));
    let backup = Backup {
        resources: RESOURCES.iter().map(|what| export(w.get(what))).collect(),
        objects: OBJECTS.iter().map(|what| export(w.get(what))).collect(),
        records: records
            .into_iter()
            .map(|one| with(export(one), json!({"apiVersion": "v1", "kind": "Secret"})))
            .collect(),
    };
    for what in RESOURCES {
        w.patch(what, json!({"metadata": {"finalizers": null}}));
    }
    RESOURCES.iter().chain(&OBJECTS).for_each(|what| w.delete(what));
    let names = backup.records.iter().map(|record| record["metadata"]["name"].as_str().unwrap());
    names.chain(["moorline-digest-key"]).for_each(|name| w.delete(&format!("{secrets}/{name}")));
    w.restart_on_empty_disk();
    backup
}

fn restore(w: &World, objects: &[Value]) {
    objects.iter().for_each(|object| drop(w.create(object.clone())));
}

fn contents(w: &World) -> Vec<Value> {
    OBJECTS.iter().map(|what| w.get(what)["data"].take()).collect()
}

#[test]
fn a_restore_changes_nothing_whichever_comes_first() {
    let w = estate();
    let before = contents(&w);
    for records_first in [true, false] {
        let backup = back_up_and_lose_all(&w);
        if records_first {
            [&backup.records, &backup.objects, &backup.resources].iter().for_each(|part| restore(&w, part));
        } else {
            restore(&w, &backup.resources);
            for what in RESOURCES {
                assert_has(w.wait(what, "AwaitingApproval").message(), "without the records");
            }
            [&backup.objects, &backup.records].iter().for_each(|part| restore(&w, part));
        }
        w.wait("ks/site", "RolledBack");
        w.wait("hr/app", "Succeeded");
        assert_eq!((contents(&w), w.exists("cm/seed")), (before.clone(), false), "records first: {records_first}");
    }

    // Nothing is orphaned, and a preview knows the password.
    assert_has(w.moorline(&format!("preview hr/app --from {}", w.repo.url())).ok(), "o changes");
    w.moorline("rollback ks/site --cancel").ok();
    w.wait_gone("cm/first");
    RESOURCES.iter().for_each(|what| w.delete(what));
    RESOURCES.iter().chain(&OBJECTS).for_each(|what| w.wait_gone(what));
    let left = w.kubectl(&format!("get secrets -n {HOME} -o jsonpath={{..annotations}} -l moorline.dev/state-of")).ok();
    assert!(!left.contains(&format!("/{}/", w.ns)), "{left}");
}

#[test]
fn without_records_a_live_release_is_not_installed_afresh_unasked() {
    let w = estate();
    let before = contents(&w);
    let backup = back_up_and_lose_all(&w);
    restore(&w, &backup.objects);
    w.create(release("app", json!({})));
    assert_has(w.wait("hr/app", "AwaitingApproval").message(), "without the records");
    assert_eq!((contents(&w), w.exists("cm/seed")), (before, false));
    w.approve("hr/app");
    w.wait("hr/app", "Succeeded");
    assert!(w.exists("cm/seed"));
}

#[test]
fn a_rename_keeps_a_rollback_and_the_history() {
    let w = World::new();
    let commit = |name: &str, value: &str| {
        w.chart("1.0.0").repo.write("site/a.yaml", config_map("a", value));
        w.repo.write("root/site.yaml", kustomization(name, json!({"path": "site"})));
        w.repo.write("root/app.yaml", release(name, json!({"releaseName": "app", "values": {"value": value}})));
        w.push()
    };
    let both = |name: &str| [format!("ks/{name}"), format!("hr/{name}")];
    w.create(kustomization("root", json!({"pruneGuard": false})));
    for value in ["1", "2"] {
        let revision = commit("old", value);
        both("old").iter().for_each(|what| drop(w.applied(what, &revision)));
    }
    let oldest = |what: &String| w.wait(what, "RolledBack")["status"]["history"].as_array().unwrap().last().cloned();
    both("old").iter().for_each(|what| drop(w.moorline(&format!("rollback {what}")).ok()));
    let beginnings = both("old").each_ref().map(oldest);

    w.applied("ks/root", &commit("new", "2"));
    assert_eq!(both("new").each_ref().map(oldest), beginnings);
    assert_eq!((w.value("a"), w.value("app")), ("1".into(), "1".into()));
    both("new").iter().for_each(|what| drop(w.moorline(&format!("rollback {what} --cancel")).ok()));
    ["a", "app"].iter().for_each(|name| w.wait_value(name, "2"));
}
