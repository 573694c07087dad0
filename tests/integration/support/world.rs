//! One test's control plane, namespace, repository and daemon.

use std::{cell::RefCell, fs, path::PathBuf, process::Command};

use tempfile::TempDir;

use super::{
    Api, Daemon, MOORLINE, Ran, Repo, Status, Value, command, eventually, json,
    manifests::{git_repository, kustomization, namespace},
    modules::mirror,
    plane::Plane,
    run, until,
};

pub struct World {
    pub api: Api,
    pub repo: Repo,
    /// The test's namespace, and a prefix for any other names that it needs.
    pub ns: String,
    pub directory: TempDir,
    daemon: RefCell<Option<Daemon>>,
    plane: Option<Plane>,
    reusable: bool,
}

pub(super) fn token() -> String {
    hex::encode(rand::random::<[u8; 4]>())
}

impl World {
    /// With the daemon running, and a GitRepository named `repo`.
    pub fn new() -> Self {
        let world = Self::without_daemon();
        world.start(&[]);
        world.add_source();
        world
    }

    pub fn without_daemon() -> Self {
        Self::on(Plane::lease(false), true)
    }

    /// On a control plane that no other test has used, or will.
    pub fn pristine() -> Self {
        Self::on(Plane::lease(true), false)
    }

    fn on(plane: Plane, reusable: bool) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let repo = Repo::init(directory.path().join("repo"));
        repo.write("README.md", "A test.").commit();
        fs::create_dir(directory.path().join("outside")).unwrap();
        let (api, ns) = (plane.api.clone(), format!("t-{}", token()));
        let world = Self { api, repo, ns, directory, daemon: RefCell::default(), plane: Some(plane), reusable };
        world.create(namespace(&world.ns));
        world
    }

    pub fn add_source(&self) {
        self.create(git_repository("repo", self.repo.url(), json!({})));
        self.wait("gitrepo/repo", "Succeeded");
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(super) fn plane(&self) -> &Plane {
        self.plane.as_ref().unwrap()
    }

    pub fn restart_plane(&mut self) {
        let plane = self.plane.as_mut().unwrap();
        plane.restart();
        self.api = plane.api.clone();
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.plane().kubeconfig.clone()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = command(program);
        command.env("KUBECONFIG", &self.plane().kubeconfig).env("MOORLINE_DATA_DIR", self.file("data"));
        // A test is its cluster's administrator. `tenants.rs` tests the default.
        command.env("MOORLINE_TRUST_ALL_NAMESPACES", "true");
        command.env("MOORLINE_TERRAFORM_MIRROR", mirror()).env("MOORLINE_TERRAFORM_ALLOW_WRITE", self.file("outside"));
        command
    }

    /// Kills the daemon first, if it runs.
    pub fn start(&self, args: &[&str]) {
        self.start_as(self.command(MOORLINE).args(["run", "--allow-local-repos"]).args(args));
    }

    pub fn start_as(&self, command: &mut Command) {
        self.take_daemon();
        self.daemon.replace(Some(Daemon::start(command, &self.file("log"))));
    }

    /// A further daemon, with a log and a data directory of its own.
    pub fn replica(&self, name: &str, args: &[&str]) -> Daemon {
        let mut command = self.command(MOORLINE);
        command.args(["run", "--allow-local-repos", "--data-dir"]).arg(self.file(name)).args(args);
        Daemon::start(&mut command, &self.file(&format!("{name}.log")))
    }

    pub fn daemon_id(&self) -> u32 {
        self.daemon.borrow().as_ref().unwrap().id()
    }

    pub fn take_daemon(&self) -> Option<Daemon> {
        self.daemon.take()
    }

    pub fn restart_on_empty_disk(&self) {
        self.take_daemon();
        // A fetch helper may outlive the daemon by a moment.
        eventually(|| fs::remove_dir_all(self.file("data")).is_ok());
        self.start(&[]);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.file("log")).unwrap_or_default()
    }

    /// Arguments are separated by spaces. The test's namespace is the default.
    fn tool(&self, program: &str, args: &str) -> Ran {
        let named = args.contains(" -n ") || args.contains(" -A");
        run(self.command(program).args(args.split(' ')).args(["-n", &self.ns].iter().filter(|_| !named)))
    }

    pub fn moorline(&self, args: &str) -> Ran {
        self.tool(MOORLINE, args)
    }

    pub fn kubectl(&self, args: &str) -> Ran {
        self.tool("kubectl", args)
    }

    /// The path of `kind/name`, `kind/namespace/name` or a whole `kind`. A path stays as it is.
    pub fn path(&self, what: &str) -> String {
        let (kind, namespace, name) = match what.split('/').collect::<Vec<_>>()[..] {
            ["", ..] => return what.to_owned(),
            [kind] => (kind, &*self.ns, ""),
            [kind, name] => (kind, &*self.ns, name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => panic!("{what}"),
        };
        let (base, plural) = match kind {
            "ks" | "Kustomization" => ("apis/moorline.dev/v1", "kustomizations"),
            "gitrepo" | "GitRepository" => ("apis/moorline.dev/v1", "gitrepositories"),
            "hr" | "HelmRelease" => ("apis/moorline.dev/v1", "helmreleases"),
            "helmrepo" | "HelmRepository" => ("apis/moorline.dev/v1", "helmrepositories"),
            "ocirepo" | "OCIRepository" => ("apis/moorline.dev/v1", "ocirepositories"),
            "ea" | "ExternalArtifact" => ("apis/moorline.dev/v1", "externalartifacts"),
            "rset" | "ResourceSet" => ("apis/moorline.dev/v1", "resourcesets"),
            "tf" | "Terraform" => ("apis/moorline.dev/v1", "terraforms"),
            "lease" | "Lease" => ("apis/coordination.k8s.io/v1", "leases"),
            "mw" | "ManagedWorkload" => ("apis/moorline.dev/v1", "managedworkloads"),
            "wp" | "WorkloadPolicy" => ("apis/moorline.dev/v1", "workloadpolicies"),
            "cronjob" | "CronJob" => ("apis/batch/v1", "cronjobs"),
            "sts" | "StatefulSet" => ("apis/apps/v1", "statefulsets"),
            "Receiver" => ("apis/moorline.dev/v1", "receivers"),
            "Notifier" => ("apis/moorline.dev/v1", "notifiers"),
            "Freeze" => ("apis/moorline.dev/v1", "freezes"),
            "cm" | "ConfigMap" => ("api/v1", "configmaps"),
            "secret" | "Secret" => ("api/v1", "secrets"),
            "pvc" | "PersistentVolumeClaim" => ("api/v1", "persistentvolumeclaims"),
            "deploy" | "Deployment" => ("apis/apps/v1", "deployments"),
            "ServiceAccount" => ("api/v1", "serviceaccounts"),
            "jobs" => ("apis/batch/v1", "jobs"),
            "ResourceQuota" => ("api/v1", "resourcequotas"),
            "ns" | "Namespace" => return format!("/api/v1/namespaces/{name}"),
            plural => ("api/v1", plural),
        };
        format!("/{base}/namespaces/{namespace}/{plural}/{name}").trim_end_matches('/').to_owned()
    }

    /// Null if it does not exist.
    pub fn get(&self, what: &str) -> Value {
        self.api.get(&self.path(what))
    }

    pub fn exists(&self, what: &str) -> bool {
        !self.get(what).is_null()
    }

    /// Of a ConfigMap; empty if it does not exist.
    pub fn value(&self, name: &str) -> String {
        self.get(&format!("cm/{name}"))["data"]["value"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.ns);
        let path = self.path(&format!("{}/{namespace}/", object["kind"].as_str().unwrap()));
        self.api.send("POST", path.trim_end_matches('/'), &object).unwrap()
    }

    /// As another controller would.
    #[track_caller]
    pub fn patch(&self, what: &str, patch: Value) -> Value {
        self.api.send("PATCH", &format!("{}?fieldManager=test", self.path(what)), &patch).unwrap()
    }

    pub fn annotate(&self, what: &str, key: &str, value: &str) -> Value {
        self.patch(what, json!({"metadata": {"annotations": {format!("moorline.dev/{key}"): value}}}))
    }

    #[track_caller]
    pub fn delete(&self, what: &str) {
        self.api.send("DELETE", &self.path(what), &Value::Null).unwrap();
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let read = || {
            let mut object = self.get(what);
            object.pointer_mut("/metadata/managedFields").map(Value::take);
            object
        };
        until(read, holds)
    }

    #[track_caller]
    pub fn wait(&self, what: &str, reason: &str) -> Value {
        self.until(what, |resource| resource.reason() == reason)
    }

    #[track_caller]
    pub fn wait_gone(&self, what: &str) {
        self.until(what, Value::is_null);
    }

    #[track_caller]
    pub fn wait_value(&self, name: &str, value: &str) {
        until(|| self.value(name), |live| live == value);
    }

    /// Waits until a Kustomization has applied `revision`.
    #[track_caller]
    pub fn applied(&self, what: &str, revision: &str) -> Value {
        self.until(what, |ks| ks.reason() == "Succeeded" && ks["status"]["lastAppliedRevision"] == revision)
    }

    /// Waits until a Kustomization has tried `revision`, and ended up with `reason`.
    #[track_caller]
    pub fn attempted(&self, what: &str, revision: &str, reason: &str) -> Value {
        self.until(what, |ks| ks.reason() == reason && ks["status"]["lastAttemptedRevision"] == revision)
    }

    /// Has a whole reconcile made, so that what has not happened afterwards is not merely late.
    #[track_caller]
    pub fn reconcile(&self, what: &str) -> Value {
        let token = token();
        self.annotate(what, "requested-at", &token);
        self.until(what, |resource| resource["status"]["lastHandledReconcileAt"] == token)
    }

    /// Commits, has the source fetch, and returns the revision.
    #[track_caller]
    pub fn push(&self) -> String {
        let revision = self.repo.commit();
        assert_eq!(self.reconcile("gitrepo/repo")["status"]["artifact"]["revision"], revision);
        revision
    }

    /// Pushes, and creates a Kustomization for the directory `name`.
    pub fn deploy(&self, name: &str, spec: Value) -> String {
        let revision = self.push();
        self.create(kustomization(name, spec));
        revision
    }

    /// Also waits until it is applied.
    #[track_caller]
    pub fn synced(&self, name: &str, spec: Value) -> Value {
        self.applied(&format!("ks/{name}"), &self.deploy(name, spec))
    }

    /// Waits for a plan, approves it, and returns its id.
    #[track_caller]
    pub fn approve(&self, what: &str) -> String {
        let plan = self.new_plan(what, "");
        self.annotate(what, "approve", &plan);
        self.until(what, |resource| resource.pending() != plan);
        plan
    }

    /// Waits for an event, and returns its message.
    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        let read = || self.api.list(&format!("{}?fieldSelector=reason={reason}", self.path("events")));
        until(read, |events| !events.is_empty())[0]["message"].as_str().unwrap().to_owned()
    }

    /// How often the daemon has run kustomize, helm or sops.
    pub fn runs_of(&self, program: &str) -> usize {
        self.log().matches(&format!("running program=\"{program}\"")).count()
    }

    /// All that a person without access to Secrets can read about a resource.
    #[track_caller]
    pub fn all_that_is_told(&self, what: &str) -> String {
        let events = Value::from(self.api.list(&self.path("events")));
        let audit = self.audit_secrets().iter().map(super::audit::lines_in).collect();
        let plan = self.moorline(&format!("diff {what} --full")).ok();
        [self.get(what).to_string(), events.to_string(), plan, audit, self.log()].concat()
    }

    /// One of the documents that the daemon has stored for a resource.
    pub fn record(&self, document: &str, uid: &str) -> Value {
        let packed = self.bytes(&format!("{}/{document}-{uid}", super::HOME), "content");
        serde_json::from_reader(flate2::read::GzDecoder::new(packed.as_slice())).unwrap()
    }

    /// How many reconciles over a Kustomization have ended.
    pub fn passes(&self, name: &str) -> usize {
        self.passes_of("Kustomization", name)
    }

    fn passes_of(&self, kind: &str, name: &str) -> usize {
        self.log().matches(&format!("reconcile ended resource={kind}/{}/{name} ", self.ns)).count()
    }

    #[track_caller]
    pub fn wait_passes(&self, name: &str, more: usize) {
        self.wait_passes_of("Kustomization", name, more);
    }

    #[track_caller]
    pub fn wait_passes_of(&self, kind: &str, name: &str, more: usize) {
        let before = self.passes_of(kind, name);
        eventually(|| self.passes_of(kind, name) >= before + more);
    }
}

/// Whatever a test did, every history must keep to the lifecycle's table.
fn check_history(resource: &Value) {
    let history = resource["status"]["history"].as_array().cloned().unwrap_or_default();
    for pair in history.windows(2) {
        let [to, from] = [0, 1].map(|index| pair[index]["lifecycle"].as_str().unwrap());
        let allowed = match (from, to) {
            // A renamed resource begins here.
            (_, "Pending") if from != to => true,
            _ if from == to => pair[0]["by"].is_string(),
            ("Pending", "Creating") | ("Active", "Updating") | (_, "Deleting") => true,
            ("Creating" | "Updating", "Active" | "Error") | ("Error", "Creating" | "Updating") => true,
            _ => false,
        };
        assert!(allowed, "{from} to {to} in {resource:#}");
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.take_daemon();
        let (failed, log) = (std::thread::panicking(), self.log());
        let plane = self.plane.take().filter(|_| !failed);
        let resources = plane.iter().flat_map(Plane::resources).collect::<Vec<_>>();
        Plane::give_back(plane.filter(|_| self.reusable).inspect(|plane| plane.clear(&resources)));
        if failed {
            return eprintln!(
                "The daemon's log ends:\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(6000))..]
            );
        }
        resources.iter().for_each(check_history);
        assert!(!log.contains("panicked"), "{log}");
    }
}
