//! Taking over from a Flux that is still there, and going back to it.

use super::*;
use crate::support::{
    git_servers::HttpGit,
    modules::{datum, terraform},
    workloads::{managed, web},
};

const APPS: &str = "ks/flux-system/apps";

/// A bootstrapped cluster: `flux-system` applies `apps`, which applies a Deployment and a release. Git wants a password.
fn bootstrapped() -> (World, HttpGit) {
    let w = World::with_flux();
    let remote = HttpGit::start(w.directory.path(), false, &["Bearer test-only-token"]);
    let from = json!({"url": format!("{}/repo", remote.base), "ref": {"branch": "main"}, "secretRef": {"name": FLUX}});
    let chart = json!({"chart": {"spec": {"chart": "chart", "sourceRef": source()}}, "maxHistory": 2, "values": {"value": "set"}});
    let top = [
        placed(theirs("GitRepository", FLUX, from), FLUX),
        applying(FLUX, "./cluster", json!({})),
        applying("apps", "./apps", json!({})),
    ];
    // As Flux sends it, with the empty fields of Go's structs.
    let container =
        json!({"name": "app", "image": "app:1", "resources": {}, "ports": [{"containerPort": 80, "protocol": "TCP"}]});
    let sent = with(
        deployment("web", "app:1"),
        json!({"spec": {"strategy": {}, "template": {"spec": {"containers": [container]}}}}),
    );
    let written = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:1", "ports": [{"containerPort": 80}]}]}}}});
    let settings = with(config_map("settings", "1"), json!({"data": {"old": "1"}}));
    let apps = [sent, settings, theirs("HelmRelease", "app", chart)].map(|object| placed(object, &w.ns));

    w.repo.write("cluster/flux-system/gotk-components.yaml", components());
    w.repo.write("cluster/flux-system/gotk-sync.yaml", format!("{}\n---\n{}", top[0], top[1]));
    w.repo
        .write("cluster/apps.yaml", &top[2])
        .write("apps/settings.yaml", &apps[1])
        .write("apps/release.yaml", &apps[2]);
    w.repo.write("apps/web.yaml", placed(with(deployment("web", "app:1"), written), &w.ns));
    let random = json!({"spec": {"template": annotated(json!({}), "token", "{{ randAlphaNum 8 }}")}});
    w.chart("1.0.0").template("db", with(deployment("db", "db:1"), random)).repo.commit();

    w.create(placed(secret(FLUX, json!({"bearerToken": "test-only-token"})), FLUX));
    top.iter().for_each(|object| w.apply_for(FLUX, object));
    apps.iter().for_each(|object| w.apply_for("apps", object));
    // helm-controller marks the version of some charts, and labels what it installs.
    w.chart("1.0.0+0123456789ab").helm("install app chart --set value=set").ok();
    w.repo.git("checkout chart");
    let labels = format!("helm.toolkit.fluxcd.io/name=app helm.toolkit.fluxcd.io/namespace={}", w.ns);
    w.kubectl(&format!("label --field-manager=helm-controller deploy/db cm/app {labels}")).ok();
    (w, remote)
}

fn workloads(w: &World) -> Value {
    let identity =
        |what| json!([w.get(what).uid(), w.get(what)["metadata"]["generation"], w.get(what)["spec"]["template"]]);
    let all = ["deploy/web", "deploy/db", "cm/settings", "cm/app"].map(identity);
    json!([all, replica_sets(w)])
}

fn replica_sets(w: &World) -> usize {
    w.api.list(&format!("/apis/apps/v1/namespaces/{}/replicasets", w.ns)).len()
}

fn owner(w: &World, what: &str) -> Value {
    w.get(what)["metadata"]["labels"]["moorline.dev/owner-name"].clone()
}

#[test]
fn it_observes_beside_flux_takes_over_what_is_suspended_and_leaves_flux_gone() {
    let (w, _remote) = bootstrapped();
    eventually(|| replica_sets(&w) == 2);
    let before = workloads(&w);

    let requests = w.requests_during(|| {
        w.start(&["--flux", "--observe"]);
        w.wait("hr/app", "DriftDetected");
        w.wait(APPS, "DriftDetected");
    });
    let is_own = |uri: &str| {
        ["moorline", "/events", "/customresourcedefinitions"]
            .iter()
            .any(|part| uri.split('?').next().unwrap().contains(part))
    };
    let foreign = requests
        .iter()
        .filter(|request| request.writes() && !is_own(&request.uri) && !request.uri.starts_with("/api/v1/namespaces?"));
    assert_eq!(Vec::from_iter(foreign.map(|request| &request.uri)), [""; 0]);
    assert_has(
        run(w.command(MOORLINE).args(["diff", "ks/apps", "-n", FLUX])).stdout,
        "from Flux's Kustomization/flux-system/apps",
    );

    w.repo.write("apps/new.yaml", placed(config_map("new", "1"), &w.ns)).commit();
    w.start(&["--flux"]);
    assert_has(w.wait(APPS, "OwnershipConflict").message(), "Flux's Kustomization/flux-system/apps manages it");
    w.wait("hr/app", "OwnershipConflict");
    assert_eq!([owner(&w, "deploy/web"), owner(&w, "deploy/db")], [Value::Null, Value::Null]);

    assert!(!w.exists("cm/new"), "that is for Flux to make");

    w.apply_for("apps", &placed(config_map("new", "1"), &w.ns));
    w.hand_over("kustomizations");
    w.wait(APPS, "Succeeded");
    assert_eq!([owner(&w, "deploy/web"), owner(&w, "deploy/db")], [json!("apps"), Value::Null]);
    w.hand_over("helmreleases");
    w.wait("hr/app", "Succeeded");
    assert_eq!((workloads(&w), owner(&w, "deploy/db")), (before.clone(), json!("app")));
    for what in ["deploy/web", "deploy/db"] {
        let metadata = w.get(what)["metadata"].to_string();
        assert!(!metadata.contains("fluxcd.io") && !metadata.contains("-controller\""), "{metadata}");
    }

    w.kubectl("delete helmreleases.helm.toolkit.fluxcd.io/app").ok();
    w.flux("uninstall --silent --keep-namespace");
    w.repo.write("apps/settings.yaml", placed(config_map("settings", "2"), &w.ns));
    let revision = w.repo.commit();
    w.reconcile("gitrepo/flux-system/flux-system");
    w.applied(APPS, &revision);
    assert_eq!(w.get("cm/settings")["data"], json!({"value": "2"}), "Flux's share in a field does not keep it");
    assert_eq!(w.reconcile("ks/flux-system/flux-system").reason(), "Succeeded");
    assert_eq!(w.api.list("/apis/apps/v1/namespaces/flux-system/deployments").len(), 0);
    assert!(
        !w.exists("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kustomizations.kustomize.toolkit.fluxcd.io")
    );

    // As `flux uninstall` does without that flag.
    w.delete("ns/flux-system");
    w.wait_gone(APPS);
    assert_eq!([&workloads(&w)[0], &json!(w.exists("hr/app"))], [&before[0], &json!(true)]);
}

const THEIR_APPS: &str = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/apps";

#[test]
fn the_command_keeps_a_hotfix_takes_over_what_has_left_git_and_goes_back() {
    let (w, _remote) = bootstrapped();
    let handover = |args: &str| w.moorline(&format!("handover {args} -n {FLUX}"));
    w.apply_for("apps", &placed(config_map("dropped", "1"), &w.ns));
    let entries = json!([{"id": format!("{}_dropped__ConfigMap", w.ns), "v": "v1"}]);
    w.api
        .send("PATCH", &format!("{THEIR_APPS}/status"), &json!({"status": {"inventory": {"entries": entries}}}))
        .unwrap();
    w.flux("suspend kustomization apps");
    w.patch("cm/settings", json!({"data": {"value": "hotfix"}}));
    assert_has(handover("--dry-run").error(), "moorline's CRDs");

    w.start(&["--flux"]);
    w.wait(APPS, "OwnershipConflict");
    w.wait("hr/app", "OwnershipConflict");
    let told = handover("--dry-run").ok();
    for part in [
        "apps: Flux has it suspended already; waits for approval",
        "/settings (data.value)",
        "delete ConfigMap/",
        "app: nothing changes but labels",
    ] {
        assert_has(&told, part);
    }
    assert_has(handover("apps").error(), "--yes");
    let first = handover("apps --yes");
    assert_eq!((first.code, owner(&w, "deploy/db")), (Some(2), json!("app")), "{first:?}");
    assert_eq!(
        (w.value("settings"), owner(&w, "deploy/web"), w.exists("cm/dropped")),
        ("hotfix".into(), Value::Null, true)
    );

    w.approve(APPS);
    w.wait(APPS, "Succeeded");
    assert_has(handover("--yes").ok(), "Kustomization/flux-system/flux-system is taken over");
    assert_eq!((w.value("settings"), w.exists("cm/dropped")), ("1".into(), false));

    let release = std::fs::read_to_string(w.repo.0.join("apps/release.yaml")).unwrap();
    w.repo.write("apps/release.yaml", release.replace("\"set\"", "\"later\"")).commit();
    w.reconcile("gitrepo/flux-system/flux-system");
    w.wait_value("app", "later");
    w.wait("hr/app", "Succeeded");
    let entries = json!([{"id": format!("{}_app_helm.toolkit.fluxcd.io_HelmRelease", w.ns), "v": "v2"}]);
    w.api
        .send("PATCH", &format!("{THEIR_APPS}/status"), &json!({"status": {"inventory": {"entries": entries}}}))
        .unwrap();
    let push = || {
        let revision = w.repo.commit();
        w.reconcile("gitrepo/flux-system/flux-system");
        w.applied(APPS, &revision);
    };
    w.repo.moorline("migrate apps --handed-over").ok();
    push();
    assert_has(handover("--back --yes").error(), "would prune it");
    w.repo.git("revert --no-commit HEAD");
    push();
    let told = handover("--back --yes").ok();
    ["app: Flux will upgrade it again", "apps: goes back to Flux, and stays suspended", "Gave back 3 resources"]
        .iter()
        .for_each(|part| assert_has(&told, part));
}

#[test]
fn a_release_that_flux_has_upgraded_meanwhile_is_taken_over_again_as_it_is() {
    let (w, _remote) = bootstrapped();
    let handover = |args: &str| w.moorline(&format!("handover {args} --yes -n {FLUX}")).ok();
    w.start(&["--flux"]);
    w.wait("hr/app", "OwnershipConflict");
    handover("--timeout 80s");
    handover("--back");

    let release = std::fs::read_to_string(w.repo.0.join("apps/release.yaml")).unwrap().replace("\"set\"", "\"later\"");
    w.repo.write("apps/release.yaml", &release).commit();
    w.helm("upgrade app chart --set value=later --force-conflicts").ok();
    let labels = format!("helm.toolkit.fluxcd.io/name=app helm.toolkit.fluxcd.io/namespace={}", w.ns);
    w.kubectl(&format!("label --field-manager=helm-controller deploy/db cm/app {labels}")).ok();
    let before = w.get("deploy/db")["spec"].clone();
    w.reconcile("gitrepo/flux-system/flux-system");
    w.wait("hr/app", "OwnershipConflict");

    handover("--timeout 80s");
    assert_eq!(w.get("deploy/db")["spec"], before, "it has a random value");
    assert!(!w.get("deploy/db")["metadata"].to_string().contains("fluxcd.io"));

    // Git is as moorline has applied it, and the cluster is not.
    handover("--back");
    w.helm("upgrade app chart --set value=hotfix --force-conflicts").ok();
    w.kubectl(&format!("label --field-manager=helm-controller deploy/db cm/app {labels}")).ok();
    let held = w.moorline(&format!("handover --yes --timeout 80s -n {FLUX}"));
    assert_eq!(
        (held.code, w.get("hr/app").reason(), w.value("app")),
        (Some(2), "AwaitingApproval", "hotfix".into()),
        "{held:?}"
    );
    w.take_daemon().unwrap().terminate();
    assert_has(w.moorline(&format!("handover --yes -n {FLUX}")).error(), "the daemon is not running");
}

#[test]
fn under_a_default_account_a_source_and_a_release_get_only_what_it_may() {
    let (w, _remote) = bootstrapped();
    // As in Flux's guide to tenants, the top keeps the controller's rights.
    let top = applying(FLUX, "./cluster", json!({"serviceAccountName": "kustomize-controller"}));
    let sync = std::fs::read_to_string(w.repo.0.join("cluster/flux-system/gotk-sync.yaml")).unwrap();
    w.repo
        .write("cluster/flux-system/gotk-sync.yaml", format!("{}\n---\n{top}", sync.lines().next().unwrap()))
        .commit();
    w.apply_for(FLUX, &top);
    w.hand_over("kustomizations");
    w.hand_over("helmreleases");
    let grant = |namespace: &str, role: &str| {
        let kubectl = |args: String| run(w.command("kubectl").args(args.split(' ')).args(["-n", namespace]));
        kubectl(format!("create rolebinding tenant --clusterrole {role} --serviceaccount {namespace}:tenant")).ok();
        let may_read = || kubectl(format!("auth can-i get secrets --as system:serviceaccount:{namespace}:tenant"));
        eventually(|| may_read().stdout.trim() == "yes");
    };

    w.start(&["--flux", "--default-service-account", "tenant"]);
    let source = "gitrepo/flux-system/flux-system";
    w.until(source, |source| source.message().contains("flux-system:tenant"));
    grant(FLUX, "edit");
    w.reconcile(source);
    w.wait(APPS, "Succeeded");
    w.until("hr/app", |release| release.message().contains(&format!("{}:tenant", w.ns)));
    assert_eq!([owner(&w, "deploy/web"), owner(&w, "deploy/db")], [json!("apps"), Value::Null]);

    grant(&w.ns, "cluster-admin");
    w.reconcile("hr/app");
    w.wait("hr/app", "Succeeded");
    assert_eq!(owner(&w, "deploy/db"), "app");
}

#[test]
fn once_flux_is_resumed_nothing_is_repaired_pruned_or_torn_down() {
    let (w, remote) = bootstrapped();
    w.hand_over("kustomizations");
    w.hand_over("helmreleases");
    // With `root`, which has no credentials but Flux's, and applies the directory that `flux-system` does.
    w.start(&["--flux", "--repo", &format!("{}/repo", remote.base), "--path", "cluster"]);
    for what in ["hr/app", APPS, "ks/flux-system/flux-system", "ks/moorline-system/root"] {
        w.wait(what, "Succeeded");
    }
    assert_eq!([owner(&w, "ks/flux-system/flux-system"), owner(&w, APPS)], ["root", FLUX]);

    w.flux("resume kustomization apps --wait=false");
    w.flux(&format!("resume helmrelease app -n {} --wait=false", w.ns));
    w.apply_for("apps", &placed(config_map("settings", "flux"), &w.ns));
    w.apply_for("apps", &placed(deployment("web", "app:1"), &w.ns));
    assert_has(w.wait(APPS, "OwnershipConflict").message(), "manages it");
    assert_eq!(w.value("settings"), "flux");

    w.delete("ks/moorline-system/root");
    w.wait_gone(APPS);
    w.delete("hr/app");
    w.wait_gone("hr/app");
    assert!(["deploy/web", "deploy/db", "cm/settings", "cm/app"].iter().all(|what| w.exists(what)));
}

#[test]
fn flux_s_release_is_not_pruned_when_its_file_becomes_moorline_s() {
    let w = World::with_flux();
    w.start(&[]);
    w.add_source();
    let old = theirs(
        "HelmRelease",
        "app",
        json!({"chart": {"spec": {"chart": "chart", "sourceRef": {"kind": "GitRepository", "name": "repo"}}}}),
    );
    w.chart("1.0.0").repo.write("top/release.yaml", &old).write("top/a.yaml", config_map("a", "1"));
    w.synced("top", json!({}));
    let path = format!("/apis/helm.toolkit.fluxcd.io/v2/namespaces/{}/helmreleases/app", w.ns);
    let uid = w.get(&path).uid();

    w.repo.moorline("migrate . --handed-over").ok();
    w.applied("ks/top", &w.push());
    assert_has(w.wait("hr/app", "OwnershipConflict").message(), "starts once that is handed over or gone");
    assert_eq!(w.get(&path).uid(), uid, "deleted, it would have been uninstalled");
    w.delete(&path);
    w.wait_value("app", "1.0.0");
}

#[test]
fn a_module_and_a_workload_wait_for_their_old_controllers() {
    let w = World::pristine();
    let modules = w.define("infra.contrib.fluxcd.io", "v1alpha2", "Terraform", "terraforms");
    let workloads = w.define("hybernate.io", "v1alpha1", "ManagedWorkload", "managedworkloads");
    w.api.send("POST", &modules, &theirs("Terraform", "m", json!({}))).unwrap();
    w.api.send("POST", &workloads, &theirs("ManagedWorkload", "web", json!({}))).unwrap();
    w.start(&[]);
    w.add_source();
    w.repo.write("m/main.tf", datum("a", "1"));
    let revision = w.push();
    for object in [web("app:1", 2), terraform("m", json!({})), managed("web", json!({"desiredState": "Paused"}))] {
        w.create(object);
    }
    w.wait("tf/m", "OwnershipConflict");
    w.wait("mw/web", "OwnershipConflict");
    assert_eq!((w.replicas(), w.exists("secret/tfstate-default-m")), (json!(2), false));

    w.patch(&format!("{modules}/m"), json!({"spec": {"suspend": true}}));
    w.delete(&format!("{workloads}/web"));
    w.applied("tf/m", &revision);
    w.phase("Paused");
}
