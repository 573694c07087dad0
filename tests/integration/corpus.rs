//! Public manifests, from the directory that `MOORLINE_CORPUS` names. They are not part of this repository.

use std::path::Path;

use crate::support::*;

fn converges(directory: &str, objects: usize) {
    let Some(corpus) = std::env::var_os("MOORLINE_CORPUS") else { return skip("MOORLINE_CORPUS is not set") };
    let w = World::pristine();
    w.repo.copy_in(&Path::new(&corpus).join(directory)).commit();
    let once = || drop(run(w.command(MOORLINE).args(["run", "--once", "--repo", w.repo.url()])).ok());
    once();
    let root = w.get(&format!("ks/{HOME}/root"));
    assert_eq!(root["status"]["plan"]["summary"], format!("{objects} to create"));
    assert_eq!(root["status"]["history"].as_array().unwrap().len(), 3, "it took more than one reconcile: {root:#}");

    // Without force, the server takes `2000m` against its own `2` for a conflict with any other manager.
    // Under moorline's field manager, kubectl would remove whatever moorline added to the manifests.
    for manager in ["kubectl", "moorline"] {
        let mut diff = w.command("kubectl");
        let diff = run(diff.args([
            "diff",
            "--server-side",
            "--force-conflicts",
            "--field-manager",
            manager,
            "-Rf",
            w.repo.url(),
        ]));
        assert!(diff.code.is_some_and(|code| code <= 1), "{}", diff.stderr);
        let changed = diff
            .stdout
            .lines()
            .filter(|line| line.starts_with(['-', '+']) && !line.starts_with("---") && !line.starts_with("+++"));
        let foreign: Vec<_> =
            changed.filter(|line| !line.contains("moorline.dev/owner-") && *line != "-  labels:").collect();
        assert_eq!(foreign, Vec::<&str>::new(), "{manager}");
    }

    let writes: Vec<_> = w.requests_during(once).into_iter().filter(|request| request.writes()).collect();
    assert!(writes.is_empty(), "{writes:#?}");
    w.annotate(&format!("ks/{HOME}/root"), "requested-at", "in full");
    let writes: Vec<_> = w.requests_during(once).into_iter().filter(|request| request.writes()).collect();
    assert!(matches!(&writes[..], [only] if only.uri.contains("/kustomizations/root/status")), "{writes:#?}");
}

#[test]
fn kube_prometheus_converges_from_an_empty_cluster() {
    converges("kube-prometheus", 131);
}

#[test]
fn podinfo_converges_from_an_empty_cluster() {
    converges("podinfo/webapp", 11);
}

#[test]
fn podinfo_converges_through_kustomize() {
    let Some(corpus) = std::env::var_os("MOORLINE_CORPUS") else { return skip("MOORLINE_CORPUS is not set") };
    let w = World::new();
    w.repo.copy_in(&Path::new(&corpus).join("podinfo"));
    let ready = w.synced("kustomize", json!({"wait": true, "targetNamespace": w.ns}));
    assert_eq!(ready["status"]["plan"]["summary"], "3 to create");
    assert_eq!(w.reconcile("ks/kustomize")["status"]["plan"], ready["status"]["plan"]);
}
