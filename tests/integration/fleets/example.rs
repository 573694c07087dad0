//! `examples/fleet`, with two more control planes and shorter soaks.

use std::{fs, path::Path};

use rustix::process::Signal;

use super::*;
use crate::support::far::Far;

#[test]
fn a_version_goes_from_dev_to_staging_to_two_production_clusters() {
    let w = World::pristine();
    w.repo.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/fleet"));
    w.repo.moorline("check .").ok();
    let edit = |file: &str, old: &str, new: &str| {
        let text = fs::read_to_string(w.repo.0.join(file)).unwrap();
        assert_has(&text, old);
        w.repo.write(file, text.replace(old, new));
    };
    for (file, soak) in [("staging", "10m"), ("production", "2h"), ("production", "30m")] {
        edit(&format!("hub/{file}.yaml"), &format!("soak: {soak}"), "soak: 1s");
    }
    let first = w.repo.commit();
    w.start(&["--repo", w.repo.url(), "--path", "hub"]);
    let [eu, us] = [("eu", "first"), ("us", "last")].map(|(name, wave)| {
        let far = Far::start(&w, name);
        let secret = secret(name, json!({"value": fs::read_to_string(&far.kubeconfig).unwrap()}));
        w.create(with(placed(secret, HOME), json!({"metadata": {"labels": {"fleet": "production", "wave": wave}}})));
        far
    });
    let (set, [in_eu, in_us]) =
        (format!("rset/{HOME}/production"), ["eu", "us"].map(|name| format!("ks/{HOME}/production-{name}")));
    [&in_eu, &in_us].into_iter().for_each(|what| _ = w.approve(what));
    w.applied(&in_us, &first);
    w.applied(&set, &first);

    let image = |deployment: Value| deployment["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let images = || {
        let [dev, staging] = ["dev", "staging"].map(|name| w.get(&format!("deploy/{name}/shop")));
        [dev, staging, eu.get(&w, "deploy/default/shop"), us.get(&w, "deploy/default/shop")].map(image)
    };
    edit("apps/shop/deployment.yaml", "1.27", "1.28");
    let second = w.repo.commit();
    w.reconcile(&format!("gitrepo/{HOME}/root"));
    let plan = w.new_plan(&in_eu, "");
    assert_eq!(images(), ["nginx:1.28", "nginx:1.28", "nginx:1.27", "nginx:1.27"]);
    assert_eq!(w.reconcile(&in_us).pending(), "");

    w.annotate(&in_eu, "approve", &plan);
    w.applied(&in_eu, &second);
    w.approve(&in_us);
    w.applied(&set, &second);
    assert_eq!(images(), ["nginx:1.28"; 4]);

    // A first wave that does not answer is not failed, and lets no one through.
    eu.signal_api_server(Signal::KILL);
    w.wait(&in_eu, "ClusterUnreachable");
    edit("apps/shop/deployment.yaml", "1.28", "1.29");
    let third = w.repo.commit();
    w.reconcile(&format!("gitrepo/{HOME}/root"));
    let is_stuck = |set: &Value| {
        set["status"]["rollout"]["version"]["revision"] == third && set.message().contains("ClusterUnreachable")
    };
    assert_eq!(w.until(&set, is_stuck).reason(), "RollingOut");
    assert_eq!(w.reconcile(&in_us).pending(), "");
}
