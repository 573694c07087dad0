//! `run --flux`, and Flux's annotations without it.

use super::*;
use crate::support::{http::signature, modules::datum, stand_in::StandIn, workloads::web};

const MARK: &str = "kustomize.toolkit.fluxcd.io";

fn own_source() -> Value {
    json!({"kind": "GitRepository", "name": "repo"})
}

#[test]
fn flux_s_annotations_on_objects_count_without_the_flag() {
    let w = World::new();
    let marked = |name: &str, value: &str, key: &str, mark: &str| {
        annotated(config_map(name, value), &format!("{MARK}/{key}"), mark)
    };
    let write = |value: &str| {
        w.repo.write("app/once.yaml", marked("once", value, "ssa", "IfNotPresent"));
        w.repo.write("app/never.yaml", marked("never", value, "ssa", "Ignore"));
        w.repo.write("app/forced.yaml", with(marked("forced", value, "force", "Enabled"), json!({"immutable": true})));
        w.repo.write("app/hotfix.yaml", config_map("hotfix", value));
    };
    write("1");
    w.repo
        .write("app/kept.yaml", marked("kept", "1", "prune", "disabled"))
        .write("app/live.yaml", config_map("live", "1"));
    w.repo.write("app/gone.yaml", config_map("gone", "1"));
    w.synced("app", json!({}));
    w.kubectl(&format!("label cm/live {MARK}/prune=Disabled")).ok();
    w.kubectl(&format!("annotate cm/hotfix {MARK}/reconcile=disabled")).ok();
    w.reconcile("ks/app");

    write("2");
    w.repo.remove("app/kept.yaml").remove("app/live.yaml").remove("app/gone.yaml");
    w.applied("ks/app", &w.push());
    let names = ["kept", "live", "gone", "once", "never", "forced", "hotfix"];
    assert_eq!(names.map(|name| w.value(name)), ["1", "1", "", "1", "", "2", "1"]);
}

#[test]
fn each_kind_is_read_after_its_parent_s_patches_and_does_its_job() {
    let (w, chat) = (reading_flux(), StandIn::start());
    let elsewhere = format!("{}-other", w.ns);
    w.create(namespace(&elsewhere));
    w.create(placed(git_repository("far", w.repo.url(), json!({})), &elsewhere));
    w.create(secret("keys", json!({"token": "test-only-token"})));
    let far = json!({"kind": "GitRepository", "name": "far", "namespace": elsewhere, "apiVersion": "source.toolkit.fluxcd.io/v1"});
    let check = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "name": "app"});
    let patch = theirs(
        "HelmRelease",
        "any",
        json!({"values": {"value": "patched"}, "upgrade": {"cleanupOnFail": true, "remediation": {"retries": 2}}}),
    );
    let patches =
        json!([{"patch": patch.to_string(), "target": {"group": "helm.toolkit.fluxcd.io", "kind": "HelmRelease"}}]);
    let child = json!({"sourceRef": own_source(), "path": "./releases", "prune": true, "patches": patches, "healthChecks": [check]});
    let slack = json!({"type": "slack", "channel": "ops", "address": format!("{}/api/chat.postMessage", chat.url), "secretRef": {"name": "keys"}});
    let subjects = json!([{"kind": "Kustomization", "name": "*"}, {"kind": "GitRepository", "name": "far", "namespace": elsewhere}]);
    let alert = json!({"providerRef": {"name": "chat"}, "eventSources": subjects, "exclusionList": ["no-such-branch"]});
    let pushes = json!({"type": "generic-hmac", "secretRef": {"name": "keys"}, "resources": [far]});
    for (index, object) in [
        theirs("Kustomization", "releases", child),
        theirs("Provider", "chat", slack),
        theirs("Alert", "chat", alert),
        theirs("Receiver", "pushes", pushes),
        theirs("Terraform", "m", json!({"sourceRef": own_source(), "path": "./m", "approvePlan": "plan-main-0123456789", "storeReadablePlan": "human"})),
        theirs("ManagedWorkload", "web", json!({"target": {"kind": "Deployment", "name": "web"}, "desiredState": "Paused", "prediction": {}})),
        web("app:1", 2),
    ]
    .iter()
    .enumerate()
    {
        w.repo.write(&format!("top/{index}.yaml"), object);
    }
    w.chart("1.0.0").repo.write("m/main.tf", datum("a", "1"));
    w.repo.write(
        "releases/app.yaml",
        theirs("HelmRelease", "app", json!({"chart": {"spec": {"chart": "chart", "sourceRef": far}}})),
    );
    let revision = w.push();
    w.create(kustomization("top", json!({})));

    w.wait("Receiver/pushes", "Succeeded");
    let reply =
        w.http(&format!("POST /hooks/{}/pushes", w.ns), &[("X-Signature", &signature("test-only-token", "{}"))], "{}");
    assert_eq!(reply.json(202)["requested"], json!(["GitRepository/far"]));
    let spec = w.applied("ks/releases", &revision)["spec"].take();
    assert_eq!([&spec["retryInterval"], &spec["timeout"]], ["1h", "59m30s"]);
    assert_eq!(
        (w.value("app"), &w.get("hr/app")["spec"]["upgrade"]["remediation"]["retries"]),
        ("patched".into(), &json!(2))
    );
    w.phase("Paused");
    w.approve("tf/m");
    w.applied("tf/m", &revision);

    let far = format!("gitrepo/{elsewhere}/far");
    w.patch(&far, json!({"spec": {"ref": {"branch": "no-such-branch"}}}));
    w.wait(&far, "RefNotFound");
    w.patch(&far, json!({"spec": {"ref": {"branch": "another-branch"}}}));
    let told = chat.wait("/api/chat.postMessage", "another-branch");
    assert_eq!((&told.body["channel"], &*told.headers["authorization"]), (&json!("ops"), "Bearer test-only-token"));
    assert!(!chat.received().iter().any(|request| request.text.contains("no-such-branch")));
}

#[test]
fn what_is_not_carried_is_named_and_neither_that_nor_a_forgotten_flag_prunes_anything() {
    let w = reading_flux();
    let child = theirs("Kustomization", "app", json!({"sourceRef": own_source(), "path": "app", "prune": true}));
    w.repo
        .write("app/a.yaml", config_map("a", "1"))
        .write("top/app.yaml", &child)
        .write("top/b.yaml", config_map("b", "1"));
    w.repo.write("top/pager.yaml", theirs("Provider", "pager", json!({"type": "pagerduty"})));
    w.synced("top", json!({}));
    assert_has(w.event("NotCarried"), "top/pager.yaml:1: Provider/pager is not carried: spec.type: use slack");
    w.wait_value("a", "1");

    w.repo.write(
        "top/app.yaml",
        with(child.clone(), json!({"spec": {"dependsOn": [{"name": "top", "readyExpr": "has(dep.status.history)"}]}})),
    );
    let refused = w.attempted("ks/top", &w.push(), "BuildFailed");
    assert_has(refused.message(), "top/app.yaml:1: Kustomization/app is not carried: spec.dependsOn[0].readyExpr");

    w.repo.write("top/app.yaml", &child).remove("top/pager.yaml");
    w.applied("ks/top", &w.push());
    w.start(&[]);
    assert_has(w.wait("ks/top", "BuildFailed").message(), "run with --flux");
    assert_eq!((w.value("a"), &w.get("ks/app")["metadata"]["deletionTimestamp"]), ("1".into(), &Value::Null));
}

#[test]
fn image_automation_and_the_repository_that_it_pushes_to_stay_flux_s() {
    let w = World::with_flux();
    w.start(&["--flux"]);
    w.add_source();
    for name in ["pushed", "other"] {
        let spec = json!({"url": format!("https://git.invalid/{name}"), "suspend": true});
        w.repo.write(&format!("sources/{name}.yaml"), theirs("GitRepository", name, spec));
    }
    w.synced("sources", json!({}));
    let commit = json!({"commit": {"author": {"email": "bot@example.com"}}});
    let automation = json!({"sourceRef": {"kind": "GitRepository", "name": "pushed"}, "git": commit});
    w.repo.write("images/automation.yaml", theirs("ImageUpdateAutomation", "all", automation));
    w.synced("images", json!({}));

    let of_flux = |name: &str| format!("/apis/source.toolkit.fluxcd.io/v1/namespaces/{}/gitrepositories/{name}", w.ns);
    w.until(&of_flux("pushed"), |live| live["spec"]["url"] == "https://git.invalid/pushed");
    assert!(!w.exists(&of_flux("other")) && w.exists("gitrepo/pushed") && w.exists("gitrepo/other"));
    assert!(w.exists(&format!("/apis/image.toolkit.fluxcd.io/v1/namespaces/{}/imageupdateautomations/all", w.ns)));

    // After the files are rewritten the same two are applied, with the flag or without.
    w.repo.moorline("migrate . --handed-over").ok();
    let plan = w.get("ks/sources")["status"]["plan"].take();
    assert_eq!(w.applied("ks/sources", &w.push())["status"]["plan"], plan);
    w.start(&[]);
    assert_eq!(w.reconcile("ks/sources")["status"]["plan"], plan);
}

#[test]
fn the_manual_lists_every_field_of_flux_s_crds_that_moorline_lacks() {
    fn walk(theirs: &Value, own: &Value, path: &str, lacking: &mut Vec<String>) {
        let [theirs, own] = [theirs, own].map(|schema| schema.get("items").unwrap_or(schema));
        for (name, inner) in theirs["properties"].as_object().into_iter().flatten() {
            let field = format!("{path}.{name}").trim_start_matches('.').to_owned();
            match own["properties"].get(name).filter(|it| !it["description"].to_string().contains("Not supported")) {
                Some(counterpart) => walk(inner, counterpart, &field, lacking),
                None => lacking.push(field),
            }
        }
    }
    let (_directory, repo) = Repo::scratch();
    repo.write("theirs/all.yaml", components()).write("own/all.yaml", repo.moorline("install").ok());
    let specs = |directory: &str| {
        let mut all: Value = serde_json::from_str(&repo.moorline(&format!("render {directory} -o json")).ok()).unwrap();
        let spec = |crd: &Value| {
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            Some((crd["spec"]["names"]["kind"].as_str()?.to_owned(), schema["properties"]["spec"].clone()))
        };
        Value::from_iter(all["items"].take().as_array().unwrap().iter().filter_map(spec))
    };
    let (theirs, own, manual) = (specs("theirs"), specs("own"), include_str!("../../../docs/flux-fields.md"));
    for kind in [
        "GitRepository",
        "OCIRepository",
        "HelmRepository",
        "Kustomization",
        "HelmRelease",
        "Receiver",
        "Alert",
        "Provider",
    ] {
        assert!(theirs[kind].is_object(), "{kind}");
        let mut lacking = Vec::new();
        walk(&theirs[kind], own.get(kind).unwrap_or(&own["Notifier"]), "", &mut lacking);
        for field in lacking {
            let has_it = |row: &str| {
                row.split('|').nth(1).is_some_and(|cell| cell.contains(kind)) && row.contains(&format!("`{field}`"))
            };
            assert!(manual.lines().any(has_it), "{kind} {field}");
        }
    }
}

#[test]
fn flux_s_bounds_on_tenants_are_not_dropped_in_silence() {
    let w = World::with_flux();
    let flags = ["--default-service-account=tenant", "--no-cross-namespace-refs=true", "--no-remote-bases=true"];
    let add = flags.map(|flag| json!({"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": flag}));
    let patch =
        json!({"target": {"kind": "Deployment", "name": "kustomize-controller"}, "patch": json!(add).to_string()});
    w.repo.write("flux/components.yaml", components());
    w.repo.write("flux/kustomization.yaml", json!({"resources": ["components.yaml"], "patches": [patch]}));
    w.apply_as("flux", w.repo.moorline("render flux").ok());

    let start = |flags: &[&str]| run(w.command(MOORLINE).args(["run", "--flux", "--once"]).args(flags));
    let ours = ["--default-service-account=tenant", "--allow-cross-namespace-refs=false", "--allow-remote-bases=false"];
    for told in
        [start(&[]).error(), w.repo.moorline("check --flux").stderr, w.repo.moorline("migrate . --dry-run").ok()]
    {
        ours.iter().for_each(|flag| assert_has(&told, &format!("give moorline {flag}")));
    }
    assert_has(
        start(&ours[..2]).error(),
        "tenants would get rights that Flux denies them. Flux runs with --no-remote-bases;",
    );
    assert!(!w.exists("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kustomizations.moorline.dev"));
    // To allow it in so many words is a choice too.
    start(&[ours[0], ours[1], "--allow-remote-bases"]).ok();
}
