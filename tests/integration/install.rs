//! `moorline install`, and uninstalling. No container runs here, so a test starts the daemon as its Pod would.

use std::{fs, path::Path, process::Command};

use crate::support::{git_servers::HttpGit, manifests::*, modules::*, workloads::*, *};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DAEMON: &str = "deploy/moorline-system/moorline";
const ROOT: &str = "ks/moorline-system/root";
const BINDING: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/moorline";

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

fn print(args: &[&str]) -> Ran {
    run(command(MOORLINE).arg("install").args(args))
}

/// Returns the Pod that the default installation's Deployment describes.
fn install(w: &World, args: &[&str]) -> Value {
    fs::write(w.file("install.yaml"), print(args).ok()).unwrap();
    let mut kubectl = w.command("kubectl");
    kubectl.args(["apply", "--server-side", "--warnings-as-errors", "-f", "-"]);
    run(kubectl.stdin(fs::File::open(w.file("install.yaml")).unwrap())).ok();
    w.get(DAEMON)["spec"]["template"].take()
}

/// A command with no credentials but a token of the Pod's account.
fn as_account(w: &World, pod: &Value, program: &str) -> Command {
    let account = pod["spec"]["serviceAccountName"].as_str().unwrap();
    let mut config: Value = serde_json::from_str(&w.kubectl("config view --raw --flatten -o json").ok()).unwrap();
    config["users"][0]["user"] = json!({"token": w.kubectl(&format!("create token {account} -n {HOME}")).ok().trim()});
    fs::write(w.file("pod.kubeconfig"), config.to_string()).unwrap();
    let mut command = command(program);
    command.env("KUBECONFIG", w.file("pod.kubeconfig"));
    command
}

/// With the Pod's arguments, variables and volumes, which are below the test's directory. It listens on loopback.
fn start_pod(w: &World, pod: &Value) {
    let (container, root) = (&pod["spec"]["containers"][0], w.file("pod").display().to_string());
    let list = |value: &Value| value.as_array().unwrap().clone();
    for mount in list(&container["volumeMounts"]) {
        let directory = format!("{root}{}", mount["mountPath"].as_str().unwrap());
        fs::create_dir_all(&directory).unwrap();
        let volume = list(&pod["spec"]["volumes"]).into_iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        let files = volume["configMap"]["name"].as_str().map(|name| w.get(&format!("cm/{HOME}/{name}")));
        for (name, text) in files.iter().flat_map(|map| map["data"].as_object().unwrap()) {
            fs::write(format!("{directory}/{name}"), text.as_str().unwrap()).unwrap();
        }
    }
    let mut daemon = as_account(w, pod, MOORLINE);
    for variable in list(&container["env"]) {
        let [name, value] = ["name", "value"].map(|field| variable[field].as_str().unwrap());
        daemon.env(name, if value.starts_with('/') { format!("{root}{value}") } else { value.to_owned() });
    }
    daemon.env("MOORLINE_METRICS_LISTEN", "127.0.0.1:0");
    w.start_as(daemon.args(list(&container["args"]).iter().map(|word| word.as_str().unwrap().replace("$$", "$"))));
}

fn serve(w: &World) -> (HttpGit, String) {
    let server = HttpGit::start(w.directory.path(), false, &[]);
    let url = format!("{}/repo", server.base);
    (server, url)
}

fn child(name: &str, spec: Value) -> Value {
    kustomization(name, with(json!({"sourceRef": {"name": "root"}}), spec))
}

fn daemon_pods(w: &World, count: usize) -> Vec<Value> {
    until(|| w.api.list(&w.path("pods/moorline-system/")), |pods| pods.len() == count)
}

#[test]
fn the_manifests_in_config_are_what_install_prints() {
    assert!(print(&[]).ok() == read("config/install.yaml"), "config/install.yaml is stale; run scripts/generate");
}

#[test]
fn the_image_has_the_programs_that_the_tests_run() {
    let pins = |file: &str| {
        ["cosign=", "go-sops=", "kubernetes-helm=", "kustomize=", "opentofu="]
            .map(|package| read(file).split_whitespace().find(|word| word.starts_with(package)).unwrap().to_owned())
    };
    assert_eq!(pins("Dockerfile"), pins("scripts/tools.sh"));
    assert_has(read("Dockerfile"), concat!("RUST_IMAGE=docker.io/library/rust:", env!("CARGO_PKG_RUST_VERSION"), "-"));
}

#[test]
fn one_apply_and_the_accounts_token_are_all_that_the_daemon_needs() {
    let w = World::pristine();
    let (_server, url) = serve(&w);
    let role = json!({"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["delete"]}]});
    w.repo.write("$(HOME)/role.yaml", object("rbac.authorization.k8s.io/v1", "ClusterRole", "from-git", role));
    w.repo.write("$(HOME)/widgets.yaml", widget_crd("test.example", &["v1"], &[]));
    w.repo.write("$(HOME)/module.yaml", terraform("module", json!({"sourceRef": {"name": "root"}})));
    w.repo.write("module/main.tf", datum("a", "1"));
    let revision = w.repo.write("$(HOME)/web.yaml", placed(deployment("web", "v1"), &w.ns)).commit();
    fs::write(
        w.file("settings.yaml"),
        "logFormat: text\nallowCrossNamespaceRefs: true\ntrustAllNamespaces: true\nterraform: {grace: 1h}",
    )
    .unwrap();

    let settings = w.file("settings.yaml").display().to_string();
    let pod = install(&w, &["--repo", &url, "--path", "$(HOME)", "--approve", "manual", "--config", &settings]);
    assert_eq!(pod["spec"]["containers"][0]["args"][2], "--path=$$(HOME)");
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 3660);
    assert_has(
        run(as_account(&w, &pod, "kubectl").args(["auth", "whoami"])).ok(),
        "serviceaccount:moorline-system:moorline",
    );
    start_pod(&w, &pod);
    w.approve(ROOT);
    w.applied(ROOT, &revision);
    w.applied(&format!("tf/{HOME}/module"), &revision);
    assert!(w.exists("deploy/web") && w.exists("/apis/rbac.authorization.k8s.io/v1/clusterroles/from-git"));
    assert!(!w.log().contains("installed the CRD"), "the daemon rewrote a CRD that install had printed");
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = pod["spec"]["containers"][0][probe]["httpGet"]["path"].as_str().unwrap();
        assert_eq!(w.http(&format!("GET {path}"), &[], "").code, 200);
    }

    // Only the settings file allows this.
    w.repo.write("app/a.yaml", config_map("a", "1")).commit();
    w.reconcile(&format!("gitrepo/{HOME}/root"));
    w.create(child("app", json!({"sourceRef": {"namespace": HOME}})));
    w.wait_value("a", "1");
    install(&w, &["--repo", &url, "--image", "registry.example/moorline:2"]);
}

#[test]
fn root_keeps_the_daemons_rights_under_a_default_service_account() {
    let w = World::pristine();
    let (_server, url) = serve(&w);
    w.repo.write("cluster/source.yaml", placed(git_repository("repo", &url, json!({})), &w.ns));
    w.repo.write("cluster/app.yaml", placed(kustomization("app", json!({})), &w.ns));
    w.repo.write("cluster/a.yaml", placed(config_map("a", "1"), &w.ns));
    let revision = w.repo.write("app/b.yaml", config_map("b", "1")).commit();
    start_pod(&w, &install(&w, &["--repo", &url, "--path", "cluster", "--default-service-account", "tenant"]));
    w.applied(ROOT, &revision);
    w.until("ks/app", |ks| ks["status"]["lifecycle"] == "Error" && ks.message().contains("tenant"));
    assert_eq!([w.value("a"), w.value("b")], ["1", ""]);
}

#[test]
fn the_pods_are_restricted_and_each_service_and_budget_selects_its_own() {
    let w = World::pristine();
    let pod = install(&w, &[]);
    install(&w, &["--shard", "blue", "--replicas", "1"]);
    daemon_pods(&w, 3);

    let admit = |change: Value| {
        let pod = object("v1", "Pod", "probe", json!({"spec": with(pod["spec"].clone(), change)}));
        w.api.send("POST", &format!("/api/v1/namespaces/{HOME}/pods?dryRun=All"), &pod)
    };
    admit(json!({})).unwrap();
    assert_has(admit(json!({"securityContext": null})).unwrap_err().1, "violates PodSecurity \"restricted");

    for (name, replicas) in [("moorline", 2), ("moorline-shard-blue", 1)] {
        let budget = format!("/apis/policy/v1/namespaces/{HOME}/poddisruptionbudgets/{name}");
        w.until(&budget, |budget| {
            budget["status"]["currentHealthy"] == replicas && budget["status"]["disruptionsAllowed"] == 1
        });
        let service = w.get(&format!("services/{HOME}/{name}"));
        assert_eq!(service["spec"]["selector"], w.get(&budget)["spec"]["selector"]["matchLabels"]);
    }
    start_pod(&w, &w.get(&format!("{DAEMON}-shard-blue"))["spec"]["template"]);
    assert!(w.exists(&format!("lease/{HOME}/moorline-shard-blue")));
    uninstall(&w, "10m").ok();
    assert_no_trace(&w);
}

#[test]
fn install_refuses_what_could_not_work_and_prints_no_credentials() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let refused = |args: &[&str], why: &str| {
        let ran = print(args);
        assert!(ran.stdout.is_empty() && !ran.stderr.contains("hunter2"), "{ran:?}");
        assert_has(ran.error(), why);
    };
    refused(&["--repo", "https://me:hunter2@git.example/r"], "holds a password");
    refused(&["--repo", "https://hunter2@git.example/r"], "often a token");
    refused(&["--repo", "."], "a Pod cannot read");
    refused(&["--branch", "main"], "--repo");
    refused(&["--shard", "Blue"], "lower-case");
    refused(&["--shard", &"a".repeat(49)], "up to 48");
    refused(&["--replicas", "0"], "--replicas");
    refused(&["--image", ""], "REGISTRY/NAME");
    for (settings, why) in [
        ("obsreve: true", "obsreve"),
        ("repo: https://me:hunter2@git.example/r", "as a flag"),
        ("local: true", "cannot be set"),
        ("policyUrl: https://me:hunter2@policy.example", "holds credentials"),
    ] {
        fs::write(&file, settings).unwrap();
        refused(&["--config", file.path().to_str().unwrap()], why);
    }
    print(&["--config", concat!(env!("CARGO_MANIFEST_DIR"), "/config/settings.yaml")]).ok();
    assert_has(print(&["--repo", "git@git.example:r"]).stderr, "needs --secret");
}

fn uninstall(w: &World, timeout: &str) -> Ran {
    run(w.command(MOORLINE).args(["uninstall", "--yes", "--timeout", timeout]))
}

fn assert_no_trace(w: &World) {
    assert!(w.api.list(CRDS).iter().all(|crd| crd["spec"]["group"] != "moorline.dev"));
    let kinds =
        "deployments,pods,services,poddisruptionbudgets,configmaps,serviceaccounts,clusterroles,clusterrolebindings";
    let left = w.kubectl(&format!("get {kinds} -A -o name")).ok();
    assert!(!left.contains("/moorline"), "{left}");
    assert_eq!(w.kubectl("get secrets -A -o name -l moorline.dev/state-of").ok(), "");
    assert_eq!(w.get(&format!("ns/{HOME}"))["status"]["phase"], "Active");
}

/// Installs, with a tree of every gated kind whose teardown would delete something. `web` is paused, and Git also
/// defines the daemon's Deployment. Returns a check that all of it was left alone.
fn populate(w: &World) -> impl Fn() {
    let (server, url) = serve(w);
    let here = json!({"targetNamespace": w.ns});
    let chart = json!({"releaseName": "app", "chart": {"spec": {"sourceRef": {"name": "root"}}}, "dependsOn": [{"kind": "Kustomization", "name": "inner"}]});
    let lookalike = json!({"metadata": {"labels": {"app.kubernetes.io/name": "moorline", "app.kubernetes.io/instance": "moorline"}}});
    let module = json!({"sourceRef": {"name": "root"}, "destroyResourcesOnDeletion": true});
    w.repo
        .write("cluster/outer.yaml", child("outer", json!({})))
        .write("outer/inner.yaml", child("inner", here.clone()));
    w.repo.write("cluster/idle.yaml", child("idle", here.clone())).write("idle/a.yaml", config_map("a", "1"));
    w.repo.write("cluster/release.yaml", charts::release("app", with(chart, here)));
    w.repo.write("cluster/module.yaml", terraform("module", module)).write("module/main.tf", datum("a", "1"));
    w.repo.write("cluster/guest.yaml", placed(with(deployment("guest", "v1"), lookalike), HOME));
    w.repo.write("inner/web.yaml", web("app:1", 3)).write("inner/mw.yaml", managed("web", json!({})));
    let args = ["--repo", &url, "--path", "cluster"];
    let manifests = print(&args).ok();
    w.repo
        .write("cluster/self.yaml", manifests.split("\n---\n").find(|one| one.contains("\nkind: Deployment")).unwrap());
    let revision = w.chart("1.0.0").repo.commit();

    start_pod(w, &install(w, &args));
    for name in ["ks/root", "ks/inner", "ks/idle", "hr/app", "tf/module"] {
        w.applied(&name.replace('/', &format!("/{HOME}/")), &revision);
    }
    w.moorline(&format!("suspend ks/idle -n {HOME}")).ok();
    w.desire(json!("Paused"));
    w.phase("Paused");
    assert_eq!(w.replicas(), 0);

    let state = format!("secret/{HOME}/tfstate-default-module");
    let kept = ["deploy/web", "cm/a", "cm/app", "deploy/moorline-system/guest"];
    let look = move || (kept.map(|what| w.get(what).uid()), w.get(&state));
    let before = look();
    move || {
        let _ = &server;
        assert_no_trace(w);
        assert_eq!((look(), w.replicas()), (before.clone(), json!(3)));
    }
}

#[test]
fn uninstalling_under_a_running_daemon_leaves_workloads_and_states() {
    let w = World::pristine();
    let check = populate(&w);
    for (answer, why) in [("", "--yes"), ("n\n", "nothing was changed")] {
        fs::write(w.file("answer"), answer).unwrap();
        let asked = run(w.command(MOORLINE).arg("uninstall").stdin(fs::File::open(w.file("answer")).unwrap()));
        assert_has(&asked.stdout, "/web gets its 3 replicas back");
        assert_has(asked.error(), why);
        assert!(w.exists(DAEMON) && w.get(ROOT)["spec"]["suspend"] != true);
    }
    fs::write(w.file("answer"), "y\n").unwrap();
    let ran = run(w.command(MOORLINE).arg("uninstall").stdin(fs::File::open(w.file("answer")).unwrap()));
    assert_has(&ran.stderr, "a daemon may still run outside the cluster");
    ran.ok();
    w.take_daemon();
    check();
}

#[test]
fn uninstalling_needs_no_daemon_and_goes_on_where_it_was_cut_short() {
    let w = World::pristine();
    let check = populate(&w);
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    w.delete(&format!("ks/{HOME}/outer"));
    let finalize = |what: &str, names: Value| w.patch(what, json!({"metadata": {"finalizers": names}}));
    let pod = daemon_pods(&w, 2)[0]["metadata"]["name"].clone();
    let pod = format!("pods/{HOME}/{}", pod.as_str().unwrap());
    finalize(&pod, json!(["test.example/draining"]));
    finalize(ROOT, json!(["moorline.dev/teardown", "test.example/other"]));

    until(|| uninstall(&w, "1s").error(), |error| error.contains("for the end of Pod/"));
    assert!(w.exists(BINDING) && w.exists("mw/web"), "a daemon that drains needs its rights and its resources");
    finalize(&pod, Value::Null);
    let (error, _) = until(
        || (uninstall(&w, "1s").error(), w.get(ROOT)["metadata"]["finalizers"].take()),
        |(error, finalizers)| *finalizers == json!(["test.example/other"]) && error.contains("root (held by"),
    );
    assert_has(error, "test.example/other");
    finalize(ROOT, Value::Null);
    for _ in 0..2 {
        uninstall(&w, "10m").ok();
        check();
    }
}

#[test]
fn uninstalling_lets_an_apply_end_and_sets_off_no_teardown() {
    let w = World::pristine();
    w.start(&[]);
    w.add_source();
    w.repo.write("base/a.yaml", config_map("a", "1"));
    w.synced("base", json!({}));
    w.module("m", &shell("a", "", &w.door()), json!({"dependsOn": [{"kind": "Kustomization", "name": "base"}]}));
    w.at_door();
    w.delete("ks/base");
    w.wait("ks/base", "DeletionBlocked");

    assert_has(uninstall(&w, "1s").error(), "the daemon to end its work on Terraform/");
    w.open_door();
    until(
        || uninstall(&w, "1s").error(),
        |error| error.contains("stop the daemon, which would tear down Kustomization/"),
    );
    // Killed, so that its Lease has to run out.
    w.take_daemon();
    uninstall(&w, "10m").ok();
    assert_no_trace(&w);
    assert_eq!((&*w.value("a"), w.in_state("m"), w.lock_holder("m")), ("1", vec!["a".to_owned()], Value::Null));
}

#[test]
fn uninstalling_keeps_a_pod_that_has_the_only_copy_of_a_state() {
    let w = World::pristine();
    install(&w, &[]);
    w.start(&[]);
    w.add_source();
    w.settled("m", &datum("a", "1"), json!({}));
    let lift = w.refuse("UPDATE", "secrets", "true");
    w.commit_module("m", &(datum("a", "1") + &datum("b", "1")));
    w.until("tf/m", |tf| tf.reason() == "StateNotSaved" && tf.is_stalled());
    daemon_pods(&w, 2);
    assert_has(uninstall(&w, "10m").error(), "a state that only the daemon's Pod holds");
    assert!(w.exists(DAEMON));

    lift();
    w.reconcile("tf/m");
    w.wait("tf/m", "Succeeded");
    uninstall(&w, "10m").ok();
    assert_eq!(w.in_state("m"), ["a", "b"]);
}
