//! Stored formats. Each archive in `tests/formats/` is the whole state of a local control plane that an earlier moorline
//! left, with its repository. Every later one must go on from there. An archive is never changed or removed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::support::{charts::release, manifests::*, modules::*, services::Service, workloads::*, *};

const RESOURCES: [&str; 5] = ["ks/auto", "ks/gated", "ks/guarded", "hr/app", "tf/m"];
const APPLIED: [&str; 6] = ["cm/a", "cm/gated", "cm/held", "secret/login", "secret/outputs", "deploy/web"];

/// A daemon with `--local`. All is in the namespace `default`.
struct Site {
    daemon: Daemon,
    directory: TempDir,
}

impl Site {
    fn start(directory: TempDir, args: &[&str]) -> Self {
        let mut daemon = command(MOORLINE);
        daemon
            .args(["run", "--local", "--allow-local-repos", "--data-dir"])
            .arg(directory.path().join("data"))
            .args(args);
        Self { daemon: Daemon::start(&mut daemon, &directory.path().join("log")), directory }
    }

    fn repo(&self) -> Repo {
        Repo(self.directory.path().join("repo"))
    }

    #[track_caller]
    fn tool(&self, program: &str, args: &str) -> Ran {
        run(command(program).env("KUBECONFIG", self.directory.path().join("data/kubeconfig")).args(args.split(' ')))
    }

    fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.tool("kubectl", &format!("get {what} -o json --ignore-not-found")).ok())
            .unwrap_or_default()
    }

    fn create(&self, object: &Value) {
        let file = self.directory.path().join("object.json");
        fs::write(&file, object.to_string()).unwrap();
        self.tool("kubectl", &format!("create -f {}", file.display())).ok();
    }

    fn set(&self, what: &str, spec: &Value) {
        self.tool("kubectl", &format!("patch {what} --type=merge -p {}", json!({"spec": spec}))).ok();
    }

    /// After a whole reconcile.
    #[track_caller]
    fn wait(&self, what: &str, reason: &str) -> Value {
        let token = hex::encode(rand::random::<[u8; 4]>());
        self.tool("kubectl", &format!("annotate --overwrite {what} moorline.dev/requested-at={token}")).ok();
        until(|| self.get(what), |now| now.reason() == reason && now["status"]["lastHandledReconcileAt"] == token)
    }

    fn push(&self) {
        self.repo().commit();
        self.wait("gitrepo/repo", "Succeeded");
    }

    fn approve(&self, what: &str) {
        self.tool(MOORLINE, &format!("approve {what} {}", self.wait(what, "AwaitingApproval").pending())).ok();
    }

    /// All that a daemon which has read everything rightly leaves as it is.
    fn facts(&self) -> Value {
        let reasons = ["Succeeded", "AwaitingApproval", "AwaitingApproval", "Succeeded", "Succeeded"];
        let standing = RESOURCES.iter().zip(reasons).map(|(what, reason)| {
            let status = self.wait(what, reason)["status"].take();
            let first = status["history"].as_array().unwrap().last().unwrap()["lastTransitionAt"].clone();
            (
                *what,
                json!([
                    status["plan"]["pending"],
                    status["plan"]["lastApplied"],
                    status["rollback"]["revision"],
                    first
                ]),
            )
        });
        let mut facts: Value = standing.collect();
        let workload = self.wait("mw/web", "Succeeded")["status"].take();
        facts["mw/web"] = json!([workload["phase"], workload["prediction"]["weeklyPhase"]]);
        for what in APPLIED {
            let object = self.get(what);
            facts[what] = json!([object.uid(), object["metadata"]["generation"], object["data"]]);
        }
        // Since 0.3.0.
        if !self.get("wp/nights").is_null() {
            let status = self.wait("mw/deployment-night", "Succeeded")["status"].take();
            facts["wp/nights"] = json!([self.wait("wp/nights", "Succeeded")["status"]["workloads"], status["pause"]]);
        }
        facts
    }
}

fn archives() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

#[test]
fn what_each_earlier_version_stored_opens_whole() {
    let mut all: Vec<_> = fs::read_dir(archives()).unwrap().map(|entry| entry.unwrap().path()).collect();
    all.retain(|path| path.extension().is_some_and(|extension| extension == "gz"));
    assert!(!all.is_empty());
    for archive in all {
        let directory = tempfile::tempdir().unwrap();
        run(command("tar").args(["--no-same-owner", "-xzf"]).arg(&archive).current_dir(directory.path())).ok();
        let facts: Value = serde_json::from_slice(&fs::read(directory.path().join("facts.json")).unwrap()).unwrap();
        let site = Site::start(directory, &[]);
        site.set("gitrepo/repo", &json!({"url": site.repo().url()}));
        site.wait("gitrepo/repo", "Succeeded");
        assert_eq!(site.facts(), facts, "{archive:?}");

        // Each of these can be done only from what was stored.
        site.approve("ks/gated");
        until(|| site.get("cm/gated"), |map| map["data"]["value"] == "2");
        site.approve("ks/guarded");
        until(|| site.get("cm/held"), Value::is_null);
        site.tool(MOORLINE, "rollback ks/auto").ok();
        until(|| site.get("cm/a"), |map| map["data"]["value"] == "1");
        site.set("mw/web", &json!({"desiredState": "Running"}));
        until(|| site.get("deploy/web"), |web| web["spec"]["replicas"] == 3);
        if !facts["wp/nights"].is_null() {
            site.tool("kubectl", "delete wp/nights --timeout=90s").ok();
            assert_eq!(site.get("deploy/night")["spec"]["replicas"], 2);
        }
        site.tool("kubectl", "delete tf/m hr/app --timeout=90s").ok();
        assert!(site.get("secret/outputs").is_null() && site.get("secret/login").is_null());
        assert_eq!(site.tool(MOORLINE, "audit --verify").ok().matches("has entries 1 to").count(), 1);
    }
}

#[test]
#[ignore = "it adds this version's archive to tests/formats; run it once for each release that changes a format"]
fn record_this_version() {
    let archive = archives().join(concat!(env!("CARGO_PKG_VERSION"), ".tar.gz"));
    assert!(!archive.exists(), "{archive:?} is there already");
    let (directory, now) = (tempfile::tempdir().unwrap(), jiff::Timestamp::now().as_second());
    let series = r#"container_cpu_usage_seconds_total{namespace="default",pod="web-5d4f8c7b9-abcde",container="app"}"#;
    let samples: String =
        (0..=28 * 96).map(|step| format!("{series} {} {}\n", step * 405, now - 28 * 86_400 + step * 900)).collect();
    let prometheus = Service::prometheus(directory.path(), &samples).expect("this needs prometheus");
    let repo = Repo::init(directory.path().join("repo"));
    let site = Site::start(directory, &["--prometheus-url", &format!("http://{}", prometheus.address)]);

    repo.write("auto/a.yaml", config_map("a", "1")).write("auto/web.yaml", web("app:1", 3));
    repo.write("gated/a.yaml", config_map("gated", "1")).write("guarded/a.yaml", config_map("held", "1"));
    repo.write("guarded/README.md", "")
        .write("m/main.tf", datum("id", "uuid()").replacen('}', "lifecycle { ignore_changes = [input] }\n}", 1));
    repo.write("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "app", "version": "1.0.0"}));
    repo.write("chart/templates/login.yaml", secret("login", json!({"password": "{{ randAlphaNum 20 }}"}))).commit();
    site.create(&git_repository("repo", repo.url(), json!({})));
    site.create(&kustomization("auto", json!({})));
    site.create(&kustomization("gated", json!({"approvePlan": "manual"})));
    site.create(&kustomization("guarded", json!({})));
    site.create(&release("app", json!({})));
    site.create(&terraform(
        "m",
        json!({"destroyResourcesOnDeletion": true, "writeOutputsToSecret": {"name": "outputs"}}),
    ));
    site.approve("ks/gated");
    RESOURCES.iter().for_each(|what| drop(site.wait(what, "Succeeded")));
    site.create(&managed("web", json!({"desiredState": "Paused", "idlePolicy": {}, "prediction": {"history": {}}})));
    site.create(&sized("night", "app:1", 2));
    site.create(&policy("nights", json!({"template": {"schedule": {"sleep": "* * * * *", "wake": "0 0 29 2 *"}}})));
    until(|| site.get("mw/deployment-night"), |made| made["status"]["phase"] == "Paused");
    repo.write("auto/a.yaml", config_map("a", "2"))
        .write("gated/a.yaml", config_map("gated", "2"))
        .remove("guarded/a.yaml");
    site.push();
    let facts = site.facts();
    assert_eq!(facts["mw/web"], json!(["Paused", "Active"]));

    let Site { daemon, directory } = site;
    assert_eq!(daemon.terminate(), Some(0));
    fs::write(directory.path().join("facts.json"), facts.to_string()).unwrap();
    fs::create_dir_all(archives()).unwrap();
    let mut tar = command("tar");
    tar.args(["--exclude=*.sample", "--exclude=*.tmp", "--owner=0", "--group=0", "--numeric-owner", "-czf"])
        .arg(archive);
    run(tar.args(["facts.json", "repo", "data/state"]).current_dir(directory.path())).ok();
}

#[test]
fn a_newer_status_plan_or_inventory_is_left_as_it_is() {
    let w = World::gated();
    w.propose("2");
    w.take_daemon();
    let documents = ["plan", "inventory"].map(|name| format!("secret/{HOME}/{name}-{}", w.get("ks/app").uid()));
    let for_unknown_kind = json!({"metadata": {"labels": {"moorline.dev/state-of": "unknown"}}});
    let newer =
        w.create(placed(annotated(object("v1", "Secret", &w.ns, for_unknown_kind), "moorline.dev/format", "2"), HOME));
    w.start(&[]);
    assert_eq!(w.get(&format!("secret/{HOME}/{}", w.ns)).uid(), newer.uid());
    w.delete(&format!("secret/{HOME}/{}", w.ns));
    for document in documents {
        let newer = w.annotate(&document, "format", "2");
        assert_has(w.reconcile("ks/app").message(), "was written by a newer moorline");
        assert_eq!(w.get(&document), newer);
        w.annotate(&document, "format", "1");
    }

    let plan = w.reconcile("ks/app").pending();
    assert_eq!(w.get("ks/app")["status"]["format"], 1);
    let status = format!("{}/status", w.path("ks/app"));
    let newer = w.patch(&status, json!({"status": {"format": 2}}))["status"].take();
    w.annotate("ks/app", "approve", &plan);
    assert_has(w.event("NewerFormat"), "upgrade this one");
    w.push();
    assert_eq!((&w.get("ks/app")["status"], w.value("a")), (&newer, "1".into()));
    w.patch(&status, json!({"status": {"format": 1}}));
    w.wait_value("a", "2");
}

#[test]
fn a_newer_crd_or_local_control_plane_is_left_as_it_is() {
    let w = World::pristine();
    w.start(&[]);
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/terraforms.moorline.dev";
    w.annotate(crd, "schema-digest", "other");
    let later = w.annotate(crd, "version", "999.0.0");
    w.start(&[]);
    assert_eq!(w.get(crd), later);
    w.take_daemon();
    let newer = w.annotate(crd, "format", "2");
    assert_has(
        run(w.command(MOORLINE).args(["run", "--once"])).error(),
        "Terraform is in the format of a newer moorline",
    );
    assert_eq!(w.get(crd), newer);

    let state = w.file("local/state/control-plane");
    fs::create_dir_all(&state).unwrap();
    fs::write(state.join("format"), "2").unwrap();
    let refusal = run(command(MOORLINE).args(["run", "--once", "--local", "--data-dir"]).arg(w.file("local"))).error();
    assert_has(refusal, "was written by a newer moorline");
    assert_eq!(fs::read_dir(state).unwrap().count(), 1);
}
