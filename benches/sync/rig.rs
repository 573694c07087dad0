//! A control plane without kube-controller-manager, and its audit log, by which requests are counted.

use std::{
    ffi::OsStr,
    fs,
    future::poll_fn,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    pin::Pin,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use hyper::body::Body as _;
use kube::{
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::ROOT;

pub const MOORLINE: &str = env!("CARGO_BIN_EXE_moorline");
const TOKEN: &str = "bench-only";
const DEADLINE: Duration = Duration::from_mins(20);
/// For what trails a result: the last status write, and events.
const QUIET: Duration = Duration::from_secs(1);

pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[derive(Deserialize)]
pub struct Request {
    verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    #[serde(rename = "userAgent", default)]
    agent: String,
}

impl Request {
    fn is_of_a_tool(&self) -> bool {
        self.agent.starts_with("moorline/") || self.agent.contains("-controller")
    }

    pub fn writes(&self) -> bool {
        !["get", "list", "watch"].contains(&&*self.verb) && !self.uri.contains("dryRun=All")
    }
}

pub struct Process {
    child: Child,
    /// Where a daemon listens.
    address: String,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn start(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), address: String::new() }
    }

    /// With that of its children that have ended, which fetch. It is counted in hundredths of a second.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }

    pub fn peak_mebibytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Rig {
    _plane: Process,
    client: kube::Client,
    kubeconfig: PathBuf,
    directory: TempDir,
}

impl Rig {
    pub async fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let policy = directory.path().join("audit-policy.json");
        let rules = json!([{"level": "Metadata", "users": ["admin"], "omitStages": ["RequestReceived"]}]);
        fs::write(&policy, json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string())
            .unwrap();
        let mut plane = Command::new(MOORLINE);
        plane.args(["internal", "control-plane", "--without-controllers"]).arg(directory.path()).arg("--");
        plane.arg(format!("--audit-policy-file={}", policy.display())).arg("--audit-log-maxsize=100000");
        plane.arg(format!("--audit-log-path={}", directory.path().join("audit.log").display()));
        let mut plane = Process::start(plane.stdout(Stdio::piped()));
        let kubeconfig =
            PathBuf::from(BufReader::new(plane.child.stdout.take().unwrap()).lines().next().unwrap().unwrap());
        let file = Kubeconfig::read_from(&kubeconfig).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        Self { _plane: plane, client: config.try_into().unwrap(), kubeconfig, directory }
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.directory()).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn run_command(&self) -> Command {
        let mut command = self.command(MOORLINE);
        command
            .args(["run", "--allow-local-repos", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(self.directory().join("data"));
        command.arg("--terraform-mirror").arg(super::module::mirror());
        command
    }

    pub async fn daemon(&self) -> Process {
        let log = self.directory().join("daemon.log");
        let read = || fs::read_to_string(&log).unwrap();
        let (mut daemon, started) =
            (Process::start(self.run_command().stderr(fs::File::create(&log).unwrap())), Instant::now());
        while !read().contains(" started ") {
            assert!(started.elapsed() < DEADLINE, "{}", read());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        read().split_once("listening on ").unwrap().1.lines().next().unwrap().clone_into(&mut daemon.address);
        // The API server holds back the first creates of a kind whose CRD is only just established.
        tokio::time::sleep(if self.is_first_start() { Duration::from_secs(5) } else { Duration::ZERO }).await;
        daemon
    }

    /// For pushes to the GitRepository `repo`.
    pub async fn add_receiver(&self) {
        let secret = json!({"metadata": {"name": "hook"}, "stringData": {"token": TOKEN}});
        self.send("POST", "/api/v1/namespaces/moorline-system/secrets", "application/json", &secret).await.unwrap();
        let spec = json!({"type": "gitlab", "secretRef": {"name": "hook"}, "resources": [{"kind": "GitRepository", "name": "repo"}]});
        let path = format!("{ROOT}/receivers/hook");
        self.create(&path, "Receiver", spec).await;
        self.until(&path, Duration::from_millis(20), |receiver| receiver["status"]["lifecycle"] == "Active").await;
    }

    pub async fn push(&self, daemon: &Process) {
        let head = format!(
            "POST /hooks/moorline-system/hook HTTP/1.1\r\nHost: {}\r\nX-Gitlab-Event: Push Hook\r\nX-Gitlab-Token: {TOKEN}\r\n\
             Connection: close\r\nContent-Length: 0\r\n\r\n",
            daemon.address
        );
        let (mut stream, mut reply) = (TcpStream::connect(&daemon.address).await.unwrap(), String::new());
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with("HTTP/1.1 202"), "{reply}");
    }

    /// Begins to watch one object by `name`, or without one all. What it returns ends at the first change that `is_last`.
    pub async fn watch<F: FnMut(&Value) -> bool>(
        &self,
        collection: &str,
        name: &str,
        mut is_last: F,
    ) -> impl Future<Output = ()> + use<F> {
        let only = if name.is_empty() { String::new() } else { format!("fieldSelector=metadata.name={name}") };
        let mut version = self.get(&format!("{collection}?{only}")).await["metadata"]["resourceVersion"].take();
        let (client, uri) = (self.client.clone(), format!("{collection}?watch=true&{only}&resourceVersion="));
        let open = async move |version: &Value| {
            let request = http::Request::get(format!("{uri}{}", version.as_str().unwrap()));
            client.send(request.body(Body::empty()).unwrap()).await.unwrap().into_body()
        };
        let mut body = open(&version).await;
        let follow = async move {
            let mut pending = Vec::new();
            loop {
                // A busy server ends a watch that it cannot keep up.
                let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await else {
                    (body, pending) = (open(&version).await, Vec::new());
                    continue;
                };
                pending.extend(frame.unwrap().into_data().unwrap());
                while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                    let mut event: Value = serde_json::from_slice(pending.drain(..=end).as_slice()).unwrap();
                    assert_ne!(event["type"], "ERROR", "{event}");
                    if is_last(&event["object"]) {
                        return;
                    }
                    version = event["object"]["metadata"]["resourceVersion"].take();
                }
            }
        };
        async { tokio::time::timeout(DEADLINE, follow).await.unwrap() }
    }

    fn is_first_start(&self) -> bool {
        fs::read_to_string(self.directory().join("daemon.log")).unwrap().contains("installed the CRD")
    }

    pub async fn send(&self, method: &str, uri: &str, content_type: &str, body: &Value) -> kube::Result<Value> {
        let request = http::Request::builder().method(method).uri(uri).header("content-type", content_type);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        self.client.request(request.body(body).unwrap()).await
    }

    pub async fn patch(&self, path: &str, patch: Value) {
        self.send("PATCH", path, "application/merge-patch+json", &patch).await.unwrap();
    }

    /// A moorline resource.
    pub async fn create(&self, path: &str, kind: &str, spec: Value) {
        let (collection, name) = path.rsplit_once('/').unwrap();
        let object = json!({"apiVersion": "moorline.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.send("POST", collection, "application/json", &object).await.unwrap();
    }

    pub fn commit(&self, repository: &Path) {
        for args in [
            "init --quiet --initial-branch=master",
            "add --all",
            "-c user.name=b -c user.email=b@moorline.invalid commit -qm change",
        ] {
            run(self.command("git").current_dir(repository).args(args.split(' ')));
        }
    }

    pub async fn create_namespace(&self, name: &str) {
        self.send("POST", "/api/v1/namespaces", "application/json", &json!({"metadata": {"name": name}}))
            .await
            .unwrap();
    }

    /// A missing object reads as null.
    pub async fn get(&self, path: &str) -> Value {
        self.send("GET", path, "application/json", &Value::Null).await.unwrap_or_default()
    }

    pub async fn until(&self, path: &str, pause: Duration, holds: impl Fn(&Value) -> bool) {
        let started = Instant::now();
        while !holds(&self.get(path).await) {
            assert!(started.elapsed() < DEADLINE, "timed out on {path}");
            tokio::time::sleep(pause).await;
        }
    }

    pub fn audit_mark(&self) -> u64 {
        fs::metadata(self.directory().join("audit.log")).unwrap().len()
    }

    /// Waits for the daemon to fall quiet, and returns its requests but for those that renew its Lease.
    pub async fn requests_since(&self, mark: u64) -> Vec<Request> {
        let mut log = fs::File::open(self.directory().join("audit.log")).unwrap();
        log.seek(SeekFrom::Start(mark)).unwrap();
        let (mut requests, mut unread) = (Vec::new(), String::new());
        loop {
            tokio::time::sleep(QUIET).await;
            log.read_to_string(&mut unread).unwrap();
            let whole: String = unread.drain(..unread.rfind('\n').map_or(0, |end| end + 1)).collect();
            let (before, all) =
                (requests.len(), whole.lines().map(|line| serde_json::from_str::<Request>(line).unwrap()));
            requests.extend(all.filter(|one| one.is_of_a_tool() && !one.uri.contains("/leases")));
            if requests.len() == before {
                return requests;
            }
        }
    }
}
