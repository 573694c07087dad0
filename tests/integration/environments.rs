//! `examples/environments`.

use std::{fs, path::Path};

use crate::support::{manifests::*, *};

#[test]
fn staging_converges_in_order_and_production_waits_for_approval() {
    let w = World::pristine();
    w.repo.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/environments")).commit();
    assert_eq!(w.repo.moorline("check .").ok(), "No problem in 14 objects.\n");
    w.start(&["--repo", w.repo.url(), "--path", "clusters"]);
    let [staging, production] = ["staging", "production"].map(|name| format!("ks/{HOME}/{name}-shop"));
    w.wait(&staging, "InputNotFound");
    assert_eq!(w.get(&format!("hr/{HOME}/staging-cache")).reason(), "Succeeded");

    let key = fs::read_to_string(w.repo.0.join("example.agekey")).unwrap();
    w.create(placed(secret("sops-age", json!({"example.agekey": key})), HOME));
    w.wait(&staging, "Succeeded");
    w.wait(&production, "AwaitingApproval");
    assert!(!w.exists("deploy/production/shop"));
    w.approve(&production);
    w.wait(&production, "Succeeded");
    for (name, replicas, image, memory) in
        [("staging", 1, "nginx:1.28", "64mb"), ("production", 3, "nginx:1.27", "1gb")]
    {
        let [shop, cache] = ["shop", "cache"].map(|app| w.get(&format!("deploy/{name}/{app}")));
        let container = |workload: &Value| workload["spec"]["template"]["spec"]["containers"][0].clone();
        assert_eq!(
            json!([shop["status"]["readyReplicas"], container(&shop)["image"], container(&cache)["args"][1]]),
            json!([replicas, image, memory])
        );
        assert_eq!(w.key(&format!("{name}/payments"), "API_KEY"), format!("example-{name}-key"));
    }
}
