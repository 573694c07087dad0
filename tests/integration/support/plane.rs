//! Control planes. A test has one to itself while it runs, and then hands it on.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Condvar, LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use super::{Api, MOORLINE, Value, command, eventually, json};

const MOST_AT_ONCE: usize = 4;
/// What tests leave behind slows each later daemon, and deleting it costs more than a new plane does.
const MOST_USES: usize = 40;
const KINDS: [(&str, &str); 13] = [
    ("ExternalArtifact", "externalartifacts"),
    ("HelmRelease", "helmreleases"),
    ("HelmRepository", "helmrepositories"),
    ("OCIRepository", "ocirepositories"),
    ("ManagedWorkload", "managedworkloads"),
    ("WorkloadPolicy", "workloadpolicies"),
    ("ResourceSet", "resourcesets"),
    ("Terraform", "terraforms"),
    ("Kustomization", "kustomizations"),
    ("GitRepository", "gitrepositories"),
    ("Receiver", "receivers"),
    ("Notifier", "notifiers"),
    ("Freeze", "freezes"),
];

struct Pool {
    idle: Vec<Plane>,
    lent: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), lent: 0 });
static RETURNED: Condvar = Condvar::new();

/// Statics are never dropped, so each run removes what finished runs left.
static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let all = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planes");
    for old in fs::read_dir(&all).into_iter().flatten().flatten() {
        if !Path::new("/proc").join(old.file_name()).exists() {
            let _ = fs::remove_dir_all(old.path());
        }
    }
    all.join(std::process::id().to_string())
});

/// Runs a control plane in `directory`, through the wrappers in `tests/tuned`.
pub fn control_plane(directory: &Path) -> Command {
    let mut start = command(MOORLINE);
    start.env("PATH", format!("{}/tests/tuned:{}", env!("CARGO_MANIFEST_DIR"), std::env::var("PATH").unwrap()));
    start.args(["internal", "control-plane"]).arg(directory);
    start
}

pub struct Plane {
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub audit_log: PathBuf,
    process: Child,
    uses: usize,
}

impl Plane {
    pub fn lease(fresh: bool) -> Self {
        let mut pool = RETURNED.wait_while(POOL.lock().unwrap(), |pool| pool.lent == MOST_AT_ONCE).unwrap();
        pool.lent += 1;
        let idle = if fresh { None } else { pool.idle.pop() };
        drop(pool);
        idle.unwrap_or_else(|| {
            std::panic::catch_unwind(Self::start).unwrap_or_else(|panic| {
                Self::give_back(None);
                std::panic::resume_unwind(panic)
            })
        })
    }

    pub fn give_back(mut plane: Option<Self>) {
        if let Some(plane) = &mut plane {
            plane.uses += 1;
        }
        let plane = plane.filter(|plane| plane.uses < MOST_USES);
        let mut pool = POOL.lock().unwrap();
        pool.lent -= 1;
        pool.idle.extend(plane);
        RETURNED.notify_one();
    }

    fn start() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let directory = DIRECTORY.join(COUNT.fetch_add(1, Ordering::Relaxed).to_string());
        fs::create_dir_all(&directory).unwrap();
        Self::start_in(directory)
    }

    /// Kills etcd and the API server, and starts them again on the same data.
    pub fn restart(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        eventually(|| self.api.send("GET", "/version", &Value::Null).is_err());
        *self = Self::start_in(self.audit_log.parent().unwrap().to_owned());
    }

    fn start_in(directory: PathBuf) -> Self {
        let (policy, audit_log) = (directory.join("audit-policy.json"), directory.join("audit.log"));
        let rules = json!([{"level": "Metadata", "users": ["admin"], "omitStages": ["RequestReceived"]}]);
        fs::write(&policy, json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string())
            .unwrap();

        let mut start = control_plane(&directory);
        start.arg("--").stdout(Stdio::piped());
        start.arg(format!("--audit-policy-file={}", policy.display())).arg("--audit-log-maxsize=100000");
        start.arg(format!("--audit-log-path={}", audit_log.display()));
        // The plane dies with the thread that starts it, so that thread must outlive this test.
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            sender.send(start.spawn()).unwrap();
            loop {
                std::thread::park();
            }
        });
        let mut process = receiver.recv().unwrap().unwrap();
        let ready = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let kubeconfig = PathBuf::from(ready.expect("the control plane did not start; use scripts/test").unwrap());
        Self { api: Api::new(&kubeconfig), kubeconfig, audit_log, process, uses: 0 }
    }

    pub fn resources(&self) -> Vec<Value> {
        KINDS.iter().flat_map(|(_, p)| self.api.list(&format!("/apis/moorline.dev/v1/{p}"))).collect()
    }

    /// Removes what another daemon would act on, given all [`Self::resources`]. No daemon may be running.
    pub fn clear(&self, resources: &[Value]) {
        for resource in resources {
            let (_, plural) = KINDS.iter().find(|(kind, _)| resource["kind"] == *kind).unwrap();
            let [namespace, name] = ["namespace", "name"].map(|field| resource["metadata"][field].as_str().unwrap());
            let path = format!("/apis/moorline.dev/v1/namespaces/{namespace}/{plural}/{name}");
            let _ = self.api.send("DELETE", &path, &Value::Null);
            let _ = self.api.send("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
        }
        assert_eq!(self.resources(), Vec::<Value>::new());
        // Or the next test's `root` would adopt them.
        for label in ["state-of", "audit-log"] {
            let records = format!("/api/v1/namespaces/moorline-system/secrets?labelSelector=moorline.dev/{label}");
            self.api.send("DELETE", &records, &Value::Null).unwrap();
        }
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
