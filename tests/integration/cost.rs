//! What work costs in requests, counted by the API server.

use crate::support::{manifests::*, *};

fn with_many(spec: Value) -> World {
    let w = World::new();
    for index in 0..100 {
        w.repo.write(&format!("app/c{index}.yaml"), config_map(&format!("c{index}"), "1"));
    }
    w.synced("app", spec);
    w
}

#[test]
fn an_interval_with_nothing_changed_costs_no_request() {
    let w = with_many(json!({"interval": "100ms", "wait": true}));
    w.patch("gitrepo/repo", json!({"spec": {"interval": "100ms"}}));
    w.wait("gitrepo/repo", "Succeeded");
    w.wait_passes("app", 5);
    let requests = w.requests_during(|| w.wait_passes("app", 5));
    assert!(requests.iter().all(|request| request.uri.contains("/events")), "{requests:#?}");
}

#[test]
fn a_commit_to_one_object_costs_a_handful_of_requests() {
    let w = with_many(json!({}));
    until(|| w.get("events").to_string(), |events| events.contains(r#""message":"applied main@"#));
    w.repo.write("app/c7.yaml", config_map("c7", "2"));
    let requests = w.requests_during(|| {
        let revision = w.push();
        until(|| w.get("events").to_string(), |events| events.contains(&format!("applied {revision}")));
    });
    assert_eq!(w.value("c7"), "2");
    assert_eq!(requests.iter().filter(|request| request.uri.contains("/configmaps")).count(), 3, "{requests:#?}");
    assert!(requests.len() <= 12, "{requests:#?}");
}

#[test]
fn a_restart_on_an_empty_disk_writes_nothing_and_reads_no_object() {
    let w = with_many(json!({"interval": "100ms"}));
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    std::fs::remove_dir_all(w.file("data")).unwrap();
    let requests =
        w.requests_during(|| drop(run(w.command(MOORLINE).args(["run", "--once", "--allow-local-repos"])).ok()));
    assert!(requests.iter().all(|request| !request.writes() && !request.uri.contains("/configmaps/")), "{requests:#?}");
}

#[test]
fn a_large_inventory_is_amended_and_reads_back_whole() {
    let w = World::new();
    let noise = || hex::encode(Vec::from_iter(rand::random_iter::<u8>().take(8000)));
    let write = |index: usize| w.repo.write(&format!("app/c{index}.yaml"), config_map(&format!("c{index}"), &noise()));
    (0..40).for_each(|index| _ = write(index));
    w.synced("app", json!({"prune": true}));
    let head = format!("secret/{HOME}/inventory-{}", w.get("ks/app").uid());
    let parts = || w.get(&head)["metadata"]["annotations"]["moorline.dev/parts"].as_str().unwrap().to_owned();
    let first = parts();
    assert_ne!(first, "");

    // Amendments add up, across restarts too: a change, a new object and a delete.
    for (changed, added, removed) in [(0, 40, 1), (2, 41, 40)] {
        w.restart_on_empty_disk();
        write(changed);
        write(added).remove(&format!("app/c{removed}.yaml"));
        w.applied("ks/app", &w.push());
        w.wait_gone(&format!("cm/c{removed}"));
        assert_eq!(parts(), first);
    }
    w.moorline("suspend gitrepo/repo").ok();
    w.until("gitrepo/repo", |repo| repo["status"]["audit"]["controls"]["suspend"] == "true");
    w.restart_on_empty_disk();
    let requests = w.requests_during(|| drop(w.reconcile("ks/app")));
    assert!(!requests.iter().any(|request| request.writes() && request.uri.contains("/secrets")), "{requests:#?}");
    w.moorline("resume gitrepo/repo").ok();

    (10..30).for_each(|index| _ = write(index));
    w.repo.remove("app/c41.yaml");
    w.applied("ks/app", &w.push());
    w.wait_gone("cm/c41");
    assert_ne!(parts(), first);
    w.wait_gone(&format!("secret/{HOME}/{first}"));
}
