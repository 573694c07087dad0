//! The cases for objects. Each side of a comparison gets a new control plane, since one slows down as it fills.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use futures::StreamExt;
use serde_json::{Value, json};

use super::{
    ROOT,
    git_host::GitHost,
    report::{Samples, median},
    rig::{Process, Request, Rig, run},
    workload,
};

pub const IN_FLIGHT: usize = 16;
/// How often the quick cases are repeated within a run.
const REPEATS: usize = 5;
/// One interval of a source.
const IDLE: Duration = Duration::from_secs(62);

async fn floor(rig: &Rig, namespace: &str, count: usize, query: &str) -> f64 {
    rig.create_namespace(namespace).await;
    let (objects, started) = (workload::objects(namespace, count), Instant::now());
    let applies = futures::stream::iter(&objects).for_each_concurrent(IN_FLIGHT, async |object| {
        let uri = format!("{}?fieldManager=floor&force=true{query}", workload::path(object));
        rig.send("PATCH", &uri, "application/apply-patch+yaml", object).await.unwrap();
    });
    applies.await;
    started.elapsed().as_secs_f64()
}

/// The first requests for a kind are slow, whoever makes them.
pub async fn warm_plane() -> Rig {
    let rig = Rig::start().await;
    floor(&rig, "warm-up", 200, "").await;
    rig
}

/// A repository of objects, and a daemon with a Receiver for it.
struct Estate<'a> {
    rig: &'a Rig,
    daemon: Process,
    repository: PathBuf,
    objects: Vec<Value>,
}

impl<'a> Estate<'a> {
    async fn new(rig: &'a Rig, name: &str, count: usize) -> Self {
        rig.create_namespace(name).await;
        let (repository, objects) = (rig.directory().join(name), workload::objects(name, count));
        workload::write(&repository, &objects);
        rig.commit(&repository);
        let daemon = rig.daemon().await;
        rig.add_receiver().await;
        Self { rig, daemon, repository, objects }
    }

    /// From the creation of the source, so with the fetch, until all of these are active.
    async fn sync(&self, kustomizations: Vec<(String, Value)>) -> f64 {
        let mut left: HashSet<_> = kustomizations.iter().map(|(name, _)| name.clone()).collect();
        let collection = format!("{ROOT}/kustomizations");
        let done = self.rig.watch(&collection, "", |one| {
            if one["status"]["lifecycle"] == "Active" {
                left.remove(one["metadata"]["name"].as_str().unwrap());
            }
            left.is_empty()
        });
        let (done, started) = (done.await, Instant::now());
        let spec = json!({"url": self.repository});
        self.rig.create(&format!("{ROOT}/gitrepositories/repo"), "GitRepository", spec).await;
        let creates = futures::stream::iter(kustomizations).for_each_concurrent(IN_FLIGHT, async |(name, mut spec)| {
            spec["sourceRef"] = json!({"kind": "GitRepository", "name": "repo"});
            self.rig.create(&format!("{ROOT}/kustomizations/{name}"), "Kustomization", spec).await;
        });
        tokio::join!(creates, done);
        started.elapsed().as_secs_f64()
    }

    /// The same for one Kustomization for each app, which `root` applies: as they are written, or through a ResourceSet.
    async fn sync_below_root(&self, manifests: &[Value], count: usize) -> f64 {
        std::fs::create_dir(self.repository.join("root")).unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
        std::fs::write(self.repository.join("root/all.json"), list.to_string()).unwrap();
        self.rig.commit(&self.repository);
        let mut left: HashSet<_> = (0..count).map(|app| format!("app-{app}")).collect();
        let collection = format!("{ROOT}/kustomizations");
        let done = self.rig.watch(&collection, "", |one| {
            if one["status"]["lifecycle"] == "Active" {
                left.remove(one["metadata"]["name"].as_str().unwrap());
            }
            left.is_empty()
        });
        let (done, started) = (done.await, Instant::now());
        tokio::join!(self.sync(vec![("root".into(), json!({"path": "root"}))]), done);
        started.elapsed().as_secs_f64()
    }

    /// The time from `act` until the ConfigMap of an app has `value`, with the daemon's requests for it.
    async fn until_it_has(&self, app: usize, value: &Value, act: impl Future<Output = ()>) -> (f64, Vec<Request>) {
        let path = workload::path(&self.objects[app * 4 + 1]);
        let (collection, name) = path.rsplit_once('/').unwrap();
        let live = self.rig.watch(collection, name, |live| live["data"]["value"] == *value).await;
        let (mark, started) = (self.rig.audit_mark(), Instant::now());
        tokio::join!(act, live);
        (started.elapsed().as_secs_f64(), self.rig.requests_since(mark).await)
    }

    /// The time from the hook for a new pull request until it has its comment, with all the daemon's requests for that.
    async fn propose(&self, app: usize) -> (f64, Vec<Request>) {
        let (rig, (host, address)) = (self.rig, GitHost::start().await);
        let settings = json!({"provider": "github", "secretRef": {"name": "hook"}, "address": address});
        rig.patch(
            &format!("{ROOT}/gitrepositories/repo"),
            json!({"spec": {"pullRequests": settings, "interval": "1h"}}),
        )
        .await;
        rig.requests_since(rig.audit_mark()).await;

        let (mut object, topic) = (self.objects[app * 4 + 1].clone(), rig.directory().join("topic"));
        let git = |args: &[&str]| run(rig.command("git").current_dir(&self.repository).args(args));
        git(&["worktree", "add", "--quiet", "-b", "topic", topic.to_str().unwrap()]);
        object["data"]["value"] = "proposed".into();
        workload::write(&topic, &[object]);
        rig.commit(&topic);
        git(&["update-ref", "refs/pull/1/head", "topic"]);
        let head = std::fs::read_to_string(self.repository.join(".git/refs/pull/1/head")).unwrap();
        *host.head.lock() = Some(head.trim().to_owned());

        let (mark, started) = (rig.audit_mark(), Instant::now());
        tokio::join!(rig.push(&self.daemon), host.commented.notified());
        (started.elapsed().as_secs_f64(), rig.requests_since(mark).await)
    }

    async fn commit_to(&mut self, app: usize) -> (f64, Vec<Request>) {
        let (object, value) = (&mut self.objects[app * 4 + 1], json!(hex::encode(rand::random::<[u8; 8]>())));
        object["data"]["value"] = value.clone();
        workload::write(&self.repository, std::slice::from_ref(object));
        self.rig.commit(&self.repository);
        self.until_it_has(app, &value, self.rig.push(&self.daemon)).await
    }
}

fn whole() -> Vec<(String, Value)> {
    vec![("all".into(), json!({}))]
}

fn one_for_each_app(count: usize, spec: impl Fn(usize) -> Value) -> Vec<(String, Value)> {
    let one = |app| {
        let (name, mut spec) = (format!("app-{app}"), spec(app));
        spec["path"] = name.as_str().into();
        (name, spec)
    };
    (0..count).map(one).collect()
}

async fn kubectl(rig: &Rig, directory: &Path) -> f64 {
    rig.create_namespace("kubectl").await;
    workload::write(directory, &workload::objects("kubectl", 1000));
    let started = Instant::now();
    run(rig.command("kubectl").args(["apply", "--server-side", "--validate=false", "-Rf"]).arg(directory));
    started.elapsed().as_secs_f64()
}

pub async fn small(samples: &mut Samples) {
    {
        let rig = warm_plane().await;
        samples.add("floor", floor(&rig, "floor", 1000, "").await);
        samples.add("dry run", floor(&rig, "dry", 1000, "&dryRun=All").await);
        samples.add("kubectl", kubectl(&rig, &rig.directory().join("kubectl")).await);
    }
    {
        let rig = warm_plane().await;
        let estate = Estate::new(&rig, "small", 1000).await;
        let mark = rig.audit_mark();
        samples.add("sync", estate.sync(whole()).await);
        samples.add("sync requests", rig.requests_since(mark).await.len() as f64);
        let mut repairs = Vec::new();
        for app in 0..REPEATS {
            let object = &estate.objects[app * 4 + 1];
            let edit = async { rig.patch(&workload::path(object), json!({"data": {"value": "by hand"}})).await };
            repairs.push(estate.until_it_has(app, &object["data"]["value"], edit).await.0);
        }
        samples.add("repair", median(&repairs));
    }
    let rig = warm_plane().await;
    let after = |app: usize| json!({"dependsOn": Vec::from_iter(app.checked_sub(1).map(|it| json!({"name": format!("app-{it}")})))});
    samples.add("chain", Estate::new(&rig, "chain", 40).await.sync(one_for_each_app(10, after)).await);
}

pub async fn large(samples: &mut Samples) {
    samples.add("large floor", floor(&warm_plane().await, "floor", 10_000, "").await);
    let rig = warm_plane().await;
    let mut estate = Estate::new(&rig, "large", 10_000).await;
    samples.add("large sync", estate.sync(whole()).await);
    samples.add("large cpu", estate.daemon.cpu_seconds());
    rig.requests_since(rig.audit_mark()).await;
    let (mut times, mut counts) = (Vec::new(), Vec::new());
    for app in 0..REPEATS {
        let (time, requests) = estate.commit_to(app * 500).await;
        times.push(time);
        counts.push(requests.len() as f64);
    }
    samples.add("commit", median(&times));
    samples.add("commit requests", median(&counts));
    samples.add("large memory", estate.daemon.peak_mebibytes());

    rig.patch(&format!("{ROOT}/kustomizations/all"), json!({"spec": {"interval": "500ms"}})).await;
    rig.requests_since(rig.audit_mark()).await;
    let mark = rig.audit_mark();
    tokio::time::sleep(Duration::from_secs(2)).await;
    samples.add("interval requests", rig.requests_since(mark).await.len() as f64);

    // With `--once` it exits when it has checked every object, which a status that stays Ready would not show.
    drop(estate);
    std::fs::remove_dir_all(rig.directory().join("data")).unwrap();
    let (mark, started) = (rig.audit_mark(), Instant::now());
    run(rig.run_command().arg("--once"));
    samples.add("restart", started.elapsed().as_secs_f64());
    samples.add("restart writes", rig.requests_since(mark).await.iter().filter(|one| one.writes()).count() as f64);
}

pub async fn many(samples: &mut Samples) {
    samples.add("many floor", floor(&warm_plane().await, "floor", 4000, "").await);
    let rig = warm_plane().await;
    let mut estate = Estate::new(&rig, "many", 4000).await;
    let mark = rig.audit_mark();
    samples.add("many sync", estate.sync(one_for_each_app(1000, |_| json!({}))).await);
    samples.add("many cpu", estate.daemon.cpu_seconds());
    samples.add("many requests", rig.requests_since(mark).await.len() as f64);
    let (time, requests) = estate.commit_to(rand::random_range(0..1000)).await;
    let ahead = requests.iter().take_while(|one| !(one.writes() && one.uri.contains("/configmaps/")));
    let resources: HashSet<_> = ahead.map(|one| &one.uri).filter(|uri| uri.contains("/kustomizations/")).collect();
    samples.add("many commit", time);
    samples.add("writes ahead", resources.len().saturating_sub(1) as f64);
    samples.add("many memory", estate.daemon.peak_mebibytes());
    let (time, requests) = estate.propose(rand::random_range(0..1000)).await;
    samples.add("pull request", time);
    samples.add("pull request requests", requests.len() as f64);
}

pub async fn set(samples: &mut Samples) {
    const COUNT: usize = 1000;
    let resource = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "moorline.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let child = |name: &str, path: &str| {
        resource("Kustomization", name, json!({"sourceRef": {"kind": "GitRepository", "name": "repo"}, "path": path}))
    };
    let names = Vec::from_iter((0..COUNT).map(|app| format!("app-{app}")));
    {
        let (rig, written) = (warm_plane().await, Vec::from_iter(names.iter().map(|name| child(name, name))));
        samples.add("written out", Estate::new(&rig, "set", 4 * COUNT).await.sync_below_root(&written, COUNT).await);
    }
    let rig = warm_plane().await;
    let estate = Estate::new(&rig, "set", 4 * COUNT).await;
    let mut inputs = Vec::from_iter(names.iter().map(|name| json!({"name": name, "path": name})));
    let spec = json!({"inputs": inputs, "resources": [child("${{ inputs.name }}", "${{ inputs.path }}")]});
    samples.add("set sync", estate.sync_below_root(&[resource("ResourceSet", "all", spec)], COUNT).await);

    // `root` would undo the edit.
    rig.patch(&format!("{ROOT}/kustomizations/root"), json!({"spec": {"suspend": true}})).await;
    rig.requests_since(rig.audit_mark()).await;
    let collection = format!("{ROOT}/kustomizations");
    let is_done = |one: &Value| one["status"]["observedGeneration"] == 2 && one["status"]["lifecycle"] == "Active";
    let (done, mark) = (rig.watch(&collection, "app-0", is_done).await, rig.audit_mark());
    inputs[0]["path"] = "./app-0".into();
    rig.patch(&format!("{ROOT}/resourcesets/all"), json!({"spec": {"inputs": inputs}})).await;
    done.await;
    samples.add("set requests", rig.requests_since(mark).await.len() as f64);
}

/// With one Kustomization that has an object of each kind, at the default intervals.
pub async fn idle(samples: &mut Samples, runs: usize) {
    let (empty, crowded) = (Rig::start().await, Rig::start().await);
    floor(&crowded, "others", 20_000, "").await;
    for rig in [&empty, &crowded] {
        Estate::new(rig, "idle", 4).await.sync(whole()).await;
    }
    let measure = async |rig: &Rig| {
        let daemon = rig.daemon().await;
        tokio::time::sleep(Duration::from_secs(3)).await;
        let before = daemon.cpu_seconds();
        tokio::time::sleep(IDLE).await;
        (daemon.peak_mebibytes(), (daemon.cpu_seconds() - before) / IDLE.as_secs_f64() * 100.0)
    };
    for _ in 0..runs {
        let (alone, beside) = tokio::join!(measure(&empty), measure(&crowded));
        for (figure, value) in
            [("idle memory", alone.0), ("idle cpu", alone.1), ("crowded memory", beside.0), ("crowded cpu", beside.1)]
        {
            samples.add(figure, value);
        }
    }
}
