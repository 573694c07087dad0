//! A control plane without kube-controller-manager, and its audit log, by which requests are counted.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;

const MOORLINE: &str = env!("CARGO_BIN_EXE_moorline");
const DEADLINE: Duration = Duration::from_mins(5);
/// For what trails a result: the last status write, and events.
const QUIET: Duration = Duration::from_millis(500);

pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub struct Process(Child);

impl Process {
    pub fn peak_mebibytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
        kibibytes.parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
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
        let mut plane = Process(plane.stdout(Stdio::piped()).spawn().unwrap());
        let kubeconfig = PathBuf::from(BufReader::new(plane.0.stdout.take().unwrap()).lines().next().unwrap().unwrap());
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

    pub async fn daemon(&self) -> Process {
        let log = self.directory().join("daemon.log");
        let mut command = self.command(MOORLINE);
        command.args(["run", "--allow-local-repos", "--listen", "127.0.0.1:0"]).stderr(fs::File::create(&log).unwrap());
        command.arg("--terraform-mirror").arg(super::module::mirror());
        let (daemon, started) = (Process(command.spawn().unwrap()), Instant::now());
        while !fs::read_to_string(&log).unwrap().contains(" started ") {
            assert!(started.elapsed() < DEADLINE, "{}", fs::read_to_string(&log).unwrap());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // The API server holds back the first creates of a kind whose CRD is only just established.
        tokio::time::sleep(if self.is_first_start() { Duration::from_secs(5) } else { Duration::ZERO }).await;
        daemon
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
        for args in ["init --quiet", "add --all", "-c user.name=b -c user.email=b@moorline.invalid commit -qm change"] {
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

    /// Waits for the daemon to fall quiet, and counts its requests.
    pub async fn requests_since(&self, mark: u64) -> f64 {
        let mut length = 0;
        while std::mem::replace(&mut length, self.audit_mark()) != length {
            tokio::time::sleep(QUIET).await;
        }
        let mut log = fs::File::open(self.directory().join("audit.log")).unwrap();
        log.seek(SeekFrom::Start(mark)).unwrap();
        BufReader::new(log).lines().filter(|line| line.as_ref().unwrap().contains(r#""userAgent":"moorline/"#)).count()
            as f64
    }
}
