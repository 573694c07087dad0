//! moorline or Flux, each at its defaults, on a control plane of its own and with one repository.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures::StreamExt;
use serde_json::{Value, json};

use super::{
    cases::{IN_FLIGHT, warm_plane},
    footprint::Footprint,
    git_server,
    rig::{Process, Rig, run},
    workload,
};

pub const HOME: &str = "moorline-system";

#[derive(Clone, PartialEq)]
pub enum Tool {
    Moorline,
    /// With the directory that has its three controllers, and their CRDs in `crds/`.
    Flux(PathBuf),
}

impl Tool {
    pub fn all() -> Vec<Self> {
        let flux = std::env::var_os("MOORLINE_FLUX_CONTROLLERS").map(|directory| Self::Flux(directory.into()));
        [Self::Moorline].into_iter().chain(flux).collect()
    }

    /// The name of one of its figures.
    pub fn figure(&self, name: &str) -> String {
        if *self == Self::Moorline { name.to_owned() } else { format!("flux {name}") }
    }

    fn api_version(&self, kind: &str) -> &'static str {
        match (self, kind) {
            (Self::Moorline, _) => "moorline.dev/v1",
            (_, "Kustomization") => "kustomize.toolkit.fluxcd.io/v1",
            (_, "HelmRelease") => "helm.toolkit.fluxcd.io/v2",
            _ => "source.toolkit.fluxcd.io/v1",
        }
    }

    fn collection(&self, kind: &str) -> String {
        let plural = format!("{}s", kind.to_lowercase().replace("repository", "repositorie"));
        format!("/apis/{}/namespaces/{HOME}/{plural}", self.api_version(kind))
    }
}

pub struct Site {
    pub processes: Vec<Process>,
    pub footprint: Footprint,
    pub tool: Tool,
    pub repository: PathBuf,
    pub rig: Rig,
}

async fn start_flux(rig: &Rig, directory: &std::path::Path) -> Vec<Process> {
    rig.create_namespace(HOME).await;
    run(rig.command("kubectl").args(["apply", "--server-side", "-f"]).arg(directory.join("crds")));
    let (storage, address) = (rig.directory().join("storage"), std::net::TcpListener::bind("127.0.0.1:0"));
    let address = address.and_then(|listener| listener.local_addr()).unwrap();
    fs::create_dir(&storage).unwrap();
    let start = |name: &str| {
        let mut controller = rig.command(directory.join(name));
        controller.env("RUNTIME_NAMESPACE", HOME).args(["--metrics-addr=0", "--health-addr=127.0.0.1:0"]);
        if name == "source-controller" {
            controller.arg("--storage-path").arg(&storage);
            controller.args([format!("--storage-addr={address}"), format!("--storage-adv-addr={address}")]);
        }
        Process::start(controller.stderr(fs::File::create(rig.directory().join(format!("{name}.log"))).unwrap()))
    };
    tokio::time::sleep(Duration::from_secs(3)).await;
    let controllers = ["source-controller", "kustomize-controller", "helm-controller"].map(start).into();
    tokio::time::sleep(Duration::from_secs(3)).await;
    controllers
}

pub fn is_ready(resource: &Value) -> bool {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

pub fn source() -> Value {
    json!({"kind": "GitRepository", "name": "repo"})
}

impl Site {
    /// Objects go into the namespace `apps`.
    pub async fn start(tool: &Tool) -> Self {
        let rig = warm_plane().await;
        rig.create_namespace("apps").await;
        let processes = match tool {
            Tool::Flux(directory) => start_flux(&rig, directory).await,
            Tool::Moorline => {
                let daemon = rig.daemon().await;
                rig.add_receiver().await;
                vec![daemon]
            }
        };
        let footprint = Footprint::watch(processes.iter().map(Process::id).collect());
        Self { processes, footprint, tool: tool.clone(), repository: rig.directory().join("repo"), rig }
    }

    async fn create(&self, kind: &str, name: &str, mut spec: Value) {
        spec["interval"] = "1h".into();
        let object =
            json!({"apiVersion": self.tool.api_version(kind), "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.rig.send("POST", &self.tool.collection(kind), "application/json", &object).await.unwrap();
    }

    /// What it returns ends when `holds` for each of these resources.
    pub async fn watch_all(&self, kind: &str, names: &[String], holds: fn(&Value) -> bool) -> impl Future<Output = ()> {
        let mut left: HashSet<_> = names.iter().cloned().collect();
        let is_last = move |one: &Value| {
            if holds(one) {
                left.remove(one["metadata"]["name"].as_str().unwrap());
            }
            left.is_empty()
        };
        self.rig.watch(&self.tool.collection(kind), "", is_last).await
    }

    /// Commits. Returns the seconds from the creation of the source until all of these are ready.
    pub async fn sync(&self, kind: &str, names: &[String], spec: impl Fn(&str) -> Value) -> f64 {
        self.rig.commit(&self.repository);
        // As a host keeps it.
        run(self.rig.command("git").current_dir(&self.repository).args(["repack", "-adq"]));
        let url = git_server::start(self.repository.clone()).await;
        let (done, started) = (self.watch_all(kind, names, is_ready).await, Instant::now());
        self.create("GitRepository", "repo", json!({"url": url, "ref": {"branch": "master"}})).await;
        let creates =
            futures::stream::iter(names).for_each_concurrent(IN_FLIGHT, |name| self.create(kind, name, spec(name)));
        tokio::join!(creates, done);
        started.elapsed().as_secs_f64()
    }

    /// Has the source fetch.
    pub async fn push(&self) {
        if self.tool == Tool::Moorline {
            return self.rig.push(&self.processes[0]).await;
        }
        let annotations = json!({"reconcile.fluxcd.io/requestedAt": jiff::Timestamp::now()});
        let path = format!("{}/repo", self.tool.collection("GitRepository"));
        self.rig.patch(&path, json!({"metadata": {"annotations": annotations}})).await;
    }

    /// Commits a new value for a ConfigMap. Returns the seconds from the push until that is live.
    pub async fn change(&self, config_map: &Value) -> f64 {
        let (mut object, value) = (config_map.clone(), json!(hex::encode(rand::random::<[u8; 8]>())));
        object["data"]["value"] = value.clone();
        let path = workload::path(&object);
        workload::write(&self.repository, &[object]);
        self.rig.commit(&self.repository);
        let (collection, name) = path.rsplit_once('/').unwrap();
        let live = self.rig.watch(collection, name, |live| live["data"]["value"] == value).await;
        let started = Instant::now();
        tokio::join!(self.push(), live);
        started.elapsed().as_secs_f64()
    }
}
