//! Flux's real controllers beside moorline. `MOORLINE_FLUX_CONTROLLERS` names a directory with the programs
//! `source-controller`, `kustomize-controller` and `helm-controller`, and with their CRDs in `crds/`.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::awkward::{self, GROUP, NAMESPACE};
use super::fields::{Fields, TARGET};
use super::*;
use crate::support::{git_servers::HttpGit, http::free_port, registry::Registry};

const KUSTOMIZATIONS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations";
const RELEASES: &str = "/apis/helm.toolkit.fluxcd.io/v2/helmreleases";

type Objects = BTreeMap<String, Value>;

fn start_flux(w: &World, directory: PathBuf) -> Vec<Daemon> {
    w.create(namespace(FLUX));
    run(w.command("kubectl").args(["apply", "--server-side", "-f"]).arg(directory.join("crds"))).ok();
    w.kubectl("wait --for=condition=Established crd --all").ok();
    let (storage, quick) = (format!("127.0.0.1:{}", free_port()), vec!["--requeue-dependency=1s".to_owned()]);
    fs::create_dir(w.file("storage")).unwrap();
    let serving = vec![
        format!("--storage-path={}", w.file("storage").display()),
        format!("--storage-addr={storage}"),
        format!("--storage-adv-addr={storage}"),
    ];
    let start = |(name, args): (&str, Vec<String>)| {
        let (mut controller, log) = (w.command(directory.join(name)), w.file(&format!("{name}.log")));
        controller.env("RUNTIME_NAMESPACE", FLUX).args(["--metrics-addr=0", "--health-addr=127.0.0.1:0"]).args(args);
        Daemon::of(controller.stderr(fs::File::create(&log).unwrap()), &log)
    };
    [("source-controller", serving), ("kustomize-controller", quick.clone()), ("helm-controller", quick)]
        .map(start)
        .into()
}

/// Waits until each of Flux's resources is ready at this commit, or is a generated one that has failed.
fn await_flux(w: &World, revision: &str) {
    let commit = &revision["main@sha1:".len()..][..12];
    let is_done = |one: &Value| {
        let (name, status) = (one["metadata"]["name"].as_str().unwrap(), &one["status"]);
        let conditions = status["conditions"].as_array().into_iter().flatten();
        let ready = conditions.clone().find(|condition| condition["type"] == "Ready").cloned().unwrap_or_default();
        let has_failed = ["BuildFailed", "ReconciliationFailed", "ValuesError", "InstallFailed"]
            .iter()
            .any(|reason| ready["reason"] == *reason);
        let is_at_commit = match name {
            _ if one["kind"] == "Kustomization" => status["lastAppliedRevision"] == revision,
            "by-revision" => ready["message"].to_string().contains(commit),
            "operator" => ready["message"].to_string().contains(&chart_version(w)),
            _ => true,
        };
        has_failed && name.starts_with("generated")
            || ready["status"] == "True"
                && status["observedGeneration"] == one["metadata"]["generation"]
                && is_at_commit
    };
    let unfinished = |path| {
        let all = w.api.list(path);
        let left = all
            .iter()
            .filter(|one| !is_done(one))
            .map(|one| format!("{} {}", one["metadata"]["name"], one["status"]["conditions"]));
        Vec::from_iter(left.chain((all.len() < 6).then(|| "too few".to_owned())))
    };
    for path in [KUSTOMIZATIONS, RELEASES] {
        until(|| unfinished(path), Vec::is_empty);
    }
}

fn chart_version(w: &World) -> String {
    let chart = fs::read_to_string(w.repo.0.join("charts/operator/Chart.yaml")).unwrap();
    chart.trim().rsplit(' ').next().unwrap().to_owned()
}

/// Without what names their manager.
fn objects(w: &World) -> Objects {
    let namespaced = [
        "/api/v1/@/configmaps",
        "/api/v1/@/services",
        "/apis/apps/v1/@/deployments",
        &format!("/apis/{GROUP}/v1/@/widgets"),
    ];
    let in_namespace =
        |namespace| namespaced.map(|path| w.api.list(&path.replace('@', &format!("namespaces/{namespace}"))));
    let mut all = [NAMESPACE, TARGET].map(in_namespace).concat().concat();
    all.push(w.get(&format!("secret/{NAMESPACE}/sealed")));
    all.push(w.get("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/awkward"));
    all.push(w.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.operator.example"));
    all.retain(|object| object.is_object() && object["metadata"]["name"] != "kube-root-ca.crt");
    let essence = |mut object: Value| {
        let metadata = object["metadata"].take();
        object["status"].take();
        for map in ["labels", "annotations"] {
            let is_managers = |key: &str| {
                ["fluxcd.io/name", "moorline.dev/", "deployment.kubernetes.io/"].iter().any(|part| key.contains(part))
            };
            let entries = metadata[map].as_object().into_iter().flatten().filter(|(key, _)| !is_managers(key));
            object[map] = entries.map(|(key, value)| (key.clone(), value.clone())).collect();
        }
        // The items of a list have no kind.
        let kind = object["kind"].as_str().or(object.get("data").map(|_| "ConfigMap"));
        (format!("{}/{}", kind.unwrap_or_default(), metadata["name"].as_str().unwrap()), object)
    };
    all.into_iter().map(essence).collect()
}

/// moorline may apply a generated input that Flux refuses.
fn differences(theirs: &Objects, ours: &Objects) -> Vec<String> {
    let changed = theirs.iter().filter(|(name, object)| ours.get(*name) != Some(object));
    let changed =
        changed.map(|(name, object)| format!("{name}\n  Flux:     {object}\n  moorline: {}", json!(ours.get(name))));
    let is_extra =
        |name: &&String| !theirs.contains_key(*name) && !name.contains("generated-") && !name.contains("/variable-");
    changed.chain(ours.keys().filter(is_extra).map(|name| format!("{name} is only moorline's"))).collect()
}

#[track_caller]
fn assert_same(theirs: &Objects, w: &World) {
    // Generated resources may still be at work.
    let end = Instant::now() + Duration::from_secs(60);
    let found = until(|| differences(theirs, &objects(w)), |found| found.is_empty() || Instant::now() > end);
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn moorline_gives_what_flux_gives_over_two_commits_and_across_hand_overs() {
    let Some(directory) = std::env::var_os("MOORLINE_FLUX_CONTROLLERS") else {
        return skip("MOORLINE_FLUX_CONTROLLERS is not set");
    };
    let (theirs, ours) = (World::pristine(), World::pristine());
    let url = format!("{}/repo", HttpGit::start(theirs.directory.path(), false, &[]).base);
    let _controllers = start_flux(&theirs, directory.into());
    let commit = |edition| {
        awkward::write(&theirs.repo, &url, edition);
        theirs.repo.commit()
    };
    awkward::write_generated(&theirs.repo, 48);
    for edition in [1, 2] {
        let revision = commit(edition);
        if edition == 1 {
            theirs.apply_as("flux", fs::read_to_string(theirs.repo.0.join("cluster/sync.yaml")).unwrap());
        }
        await_flux(&theirs, &revision);
        ours.start(&["--flux", "--repo", &url, "--path", "cluster"]);
        ours.reconcile("gitrepo/moorline-system/root");
        ours.has_applied_awkward(&revision);
        assert_same(&objects(&theirs), &ours);
    }
    drop(ours);

    // A chart whose template has changed without a new version cannot be taken over as it is, and what fails cannot be at all.
    theirs.repo.git("rm -q -r scalars variable cluster/generated-* releases/generated-*");
    let commit = |edition| {
        awkward::write(&theirs.repo, &url, edition);
        theirs.repo.write("charts/echo/Chart.yaml", "apiVersion: v2\nname: echo\nversion: 2.0.0\n").commit()
    };
    let hand_over = |revision: &str| {
        await_flux(&theirs, revision);
        eventually(|| [KUSTOMIZATIONS, RELEASES].iter().all(|path| theirs.api.list(path).len() == 6));
        eventually(|| {
            theirs
                .api
                .list(RELEASES)
                .iter()
                .all(|one| one["status"]["lastAttemptedRevision"].to_string().contains("2.0.0"))
        });
        await_flux(&theirs, revision);
        let before = objects(&theirs);
        theirs.start(&["--flux"]);
        eventually(|| theirs.api.list("/apis/moorline.dev/v1/kustomizations").len() == 6);
        theirs.moorline("handover --yes --timeout 80s -n flux-system").ok();
        theirs.has_applied_awkward(revision);
        assert_same(&before, &theirs);
    };
    hand_over(&commit(3));
    theirs.moorline("handover --back --yes -n flux-system").ok();
    hand_over(&commit(4));
}

#[test]
fn moorline_gives_what_flux_gives_for_each_field_that_shapes_objects() {
    let Some(directory) = std::env::var_os("MOORLINE_FLUX_CONTROLLERS") else {
        return skip("MOORLINE_FLUX_CONTROLLERS is not set");
    };
    let (theirs, ours) = (World::pristine(), World::pristine());
    let Some(registry) = Registry::start(&theirs) else { return missing("docker-registry") };
    let url = format!("{}/repo", HttpGit::start(theirs.directory.path(), false, &[]).base);
    let _controllers = start_flux(&theirs, directory.into());
    let fields =
        Fields { world: &theirs, registry: &registry, url: &url, identity: run(&mut command("age-keygen")).ok() };
    for edition in [1, 2] {
        fields.write(edition);
        theirs.repo.commit();
        if edition == 1 {
            theirs.apply_as("flux", fs::read_to_string(theirs.repo.0.join("cluster/sync.yaml")).unwrap());
            ours.start(&["--flux", "--repo", &url, "--path", "cluster"]);
        }
        // Each resource has a ConfigMap whose value begins with the edition, but for the one that ignores that.
        let is_current =
            |map: &&Value| map["data"]["value"].as_str().is_some_and(|value| value.starts_with(&edition.to_string()));
        let behind = || {
            let maps = [NAMESPACE, TARGET]
                .map(|namespace| theirs.api.list(&theirs.path(&format!("cm/{namespace}/"))))
                .concat();
            let current = Vec::from_iter(
                maps.iter().filter(is_current).map(|map| map["metadata"]["name"].as_str().unwrap().to_owned()),
            );
            let expected = "p-marked-s patched filled forced unpruned sealed kept included of-artifact marked-release rendered \
                            other-name made-by-release-elsewhere unhooked with-files by-reference published";
            Vec::from_iter(expected.split(' ').filter(|name| !current.iter().any(|one| one == name)))
        };
        let troubles = || {
            Vec::from_iter([KUSTOMIZATIONS, RELEASES].iter().flat_map(|path| theirs.api.list(path)).filter_map(|one| {
                let ready = one["status"]["conditions"]
                    .as_array()
                    .and_then(|all| all.iter().find(|one| one["type"] == "Ready").cloned());
                let ready = ready.unwrap_or_default();
                (ready["status"] != "True").then(|| format!("{}: {}", one["metadata"]["name"], ready["message"]))
            }))
        };
        until(|| (behind(), troubles()), |(behind, troubles)| behind.is_empty() && troubles.is_empty());
        assert_same(&objects(&theirs), &ours);
    }
}
