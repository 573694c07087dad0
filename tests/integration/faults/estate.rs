//! A repository that changes at random, what the cluster may hold because of it, and the checks of that.
//!
//! `root` applies the Kustomizations `left` (plain files), `right` (built by kustomize), `gated` (manual approval) and,
//! now and then, `passing`. They apply ConfigMaps, and `right` depends on `left`. `guest` reads a second source, and has a
//! ConfigMap in a Namespace that `passing` owns.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::{
    git_servers::HttpGit,
    manifests::*,
    proxy::{Call, Proxy},
    *,
};

const FREE: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const GATED: [&str; 3] = ["x", "y", "z"];
const AUTO: [&str; 2] = ["left", "right"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Creates and updates.
    Apply,
    /// Deletes, and moves from one resource to another.
    Prune,
    /// A plan that is approved once.
    Approval,
    /// A plan that is not.
    Proposal,
    /// `passing` is removed, and one of its objects moves on.
    Teardown,
    /// An object moves into `right` while that does not build, which a later commit mends.
    Mistake,
}

pub const WORKS: [Work; 6] = [Work::Apply, Work::Prune, Work::Approval, Work::Proposal, Work::Teardown, Work::Mistake];

/// By name: the Kustomization that applies it, and its value.
type Objects = BTreeMap<String, (String, String)>;

pub struct Estate {
    pub w: World,
    pub proxy: Arc<Proxy>,
    pub remote: HttpGit,
    pub random: StdRng,
    git: Objects,
    /// Git, except where that is not approved.
    allowed: Objects,
    /// What has been allowed since the last check.
    writable: HashSet<(String, String)>,
    uids: BTreeMap<String, String>,
    /// The plan that waits, and must go on waiting.
    waiting: Option<String>,
    revision: String,
    stamps: u32,
    strangers: HashSet<String>,
    /// The lines of the audit log, and each object's name with the values that they give it.
    entries: HashSet<String>,
    logged_values: HashSet<(String, Value)>,
    /// The objects in the entries since the last check, each with whether it is deleted.
    announced: HashSet<(String, bool)>,
}

fn quick(name: &str, spec: Value) -> Value {
    kustomization(name, with(json!({"retryInterval": "300ms"}), spec))
}

impl Estate {
    pub fn new(w: World, seed: u64) -> Self {
        let mut estate = Self {
            proxy: Proxy::start(&w.kubeconfig(), w.file("proxied")),
            remote: HttpGit::start(w.directory.path(), false, &[]),
            random: StdRng::seed_from_u64(seed),
            git: Objects::new(),
            allowed: Objects::new(),
            writable: HashSet::new(),
            uids: BTreeMap::new(),
            waiting: None,
            revision: String::new(),
            stamps: 0,
            strangers: HashSet::new(),
            entries: HashSet::new(),
            logged_values: HashSet::new(),
            announced: HashSet::new(),
            w,
        };
        estate.start(&[]);
        estate.strangers = estate.owners_of_records();
        let w = &estate.w;
        w.create(git_repository("repo", &format!("{}/repo", estate.remote.base), json!({"retryInterval": "300ms"})));
        w.repo.write("root/left.yaml", quick("left", json!({})));
        w.repo.write(
            "root/right.yaml",
            quick("right", json!({"images": [{"name": "app", "newTag": "1"}], "dependsOn": [{"name": "left"}]})),
        );
        w.repo.write("root/gated.yaml", quick("gated", json!({"approvePlan": "manual"})));
        w.repo.write("gated/README.md", "").write("passing/README.md", "");
        // These stay, or the prune guard would hold the last delete.
        AUTO.iter().for_each(|owner| estate.put(&format!("{owner}-anchor"), owner));
        let w = &estate.w;
        let shared = format!("{}-shared", w.ns);
        w.create(namespace(&shared));
        w.repo.write("guest/g.yaml", placed(config_map("guest", "1"), &shared));
        w.repo.write("passing/shared.yaml", namespace(&shared));
        w.repo.write("root/guest.yaml", quick("guest", json!({"sourceRef": {"name": "second"}})));
        estate.push();
        estate.w.create(git_repository(
            "second",
            &format!("{}/repo", estate.remote.base),
            json!({"retryInterval": "300ms"}),
        ));
        estate.w.create(quick("root", json!({})));
        estate.settle();
        estate
    }

    /// Kills the daemon first, if it runs.
    pub fn start(&self, args: &[&str]) {
        self.w.start_as(self.w.command(MOORLINE).env("KUBECONFIG", &self.proxy.kubeconfig).arg("run").args(args));
    }

    fn put(&mut self, name: &str, owner: &str) {
        self.drop_file(name);
        self.stamps += 1;
        let value = format!("v{}", self.stamps);
        self.w.repo.write(&format!("{owner}/{name}.yaml"), config_map(name, &value));
        self.git.insert(name.to_owned(), (owner.to_owned(), value));
    }

    fn drop_file(&mut self, name: &str) {
        if let Some((owner, _)) = self.git.remove(name) {
            self.w.repo.remove(&format!("{owner}/{name}.yaml"));
        }
    }

    fn put_anywhere(&mut self, name: &str) {
        let owner = AUTO.choose(&mut self.random).unwrap();
        self.put(name, owner);
    }

    fn allow(&mut self, gated: bool) {
        self.allowed.retain(|_, (owner, _)| (owner == "gated") != gated);
        self.allowed.extend(self.git.clone().into_iter().filter(|(_, (owner, _))| (owner == "gated") == gated));
        self.writable.extend(self.allowed.iter().map(|(name, (_, value))| (name.clone(), value.clone())));
    }

    fn push(&mut self) {
        self.allow(false);
        self.revision = self.w.repo.commit();
        self.w.annotate("gitrepo/repo", "requested-at", &self.revision);
    }

    /// Does what must come before the work, and waits for it.
    pub fn prepare(&mut self, work: Work) {
        match work {
            Work::Apply => return,
            Work::Prune => FREE[..4].iter().for_each(|name| self.put_anywhere(name)),
            Work::Approval | Work::Proposal => {
                self.put(GATED[0], "gated");
                for name in &GATED[1..] {
                    if self.random.random_bool(0.5) { self.put(name, "gated") } else { self.drop_file(name) }
                }
                self.push();
                self.waiting = Some(self.w.attempted("ks/gated", &self.revision, "AwaitingApproval").pending());
                return self.settle();
            }
            Work::Mistake => self.put(FREE[0], "left"),
            Work::Teardown => {
                self.w.repo.write("root/passing.yaml", quick("passing", json!({})));
                FREE[3..].iter().for_each(|name| self.put(name, "passing"));
            }
        }
        self.push();
        self.settle();
    }

    /// Sets the daemon to work, and does not wait.
    pub fn begin(&mut self, work: Work) {
        match work {
            Work::Apply | Work::Proposal => {
                for name in FREE {
                    match self.git.get(name).cloned() {
                        Some((owner, _)) => self.put(name, &owner),
                        None => self.put_anywhere(name),
                    }
                }
            }
            Work::Prune => {
                self.drop_file(FREE[0]);
                for name in &FREE[1..] {
                    if self.random.random_bool(0.5) { self.put_anywhere(name) } else { self.drop_file(name) }
                }
            }
            Work::Approval => {
                self.allow(true);
                return drop(self.w.annotate("ks/gated", "approve", &self.waiting.take().unwrap()));
            }
            Work::Mistake => {
                self.put(FREE[0], "right");
                self.w.repo.write("right/typo.yaml", "{ broken");
                self.push();
                // The fault may have stopped the daemon, so this is all the time that it gets to do harm.
                let deadline = Instant::now() + Duration::from_secs(2);
                eventually(|| self.w.get("ks/left").reason() == "PruneWaiting" || Instant::now() > deadline);
                self.w.repo.remove("right/typo.yaml");
            }
            Work::Teardown => {
                self.w.repo.remove("root/passing.yaml");
                FREE[3..].iter().for_each(|name| self.drop_file(name));
                self.put_anywhere(FREE[3]);
            }
        }
        self.push();
    }

    /// Gives every object that needs no approval a new value.
    pub fn update_all(&mut self) {
        for (name, (owner, _)) in self.git.clone().into_iter().filter(|(_, (owner, _))| owner != "gated") {
            self.put(&name, &owner);
        }
        self.push();
    }

    /// Edits one anchor by hand, and deletes the other.
    pub fn drift(&mut self) {
        self.w.patch("cm/left-anchor", json!({"data": {"value": "by hand"}}));
        self.w.delete("cm/right-anchor");
        self.uids.remove("right-anchor");
    }

    pub fn wait_for_anchor(&self, owner: &str) {
        let anchor = format!("{owner}-anchor");
        self.w.until(&format!("ks/{owner}"), |_| self.w.value(&anchor) == self.allowed[&anchor].1);
    }

    fn live(&self) -> Vec<Value> {
        self.w.api.list(&format!("{}?labelSelector=moorline.dev/owner-name", self.w.path("cm")))
    }

    fn owners_of_records(&self) -> HashSet<String> {
        let records =
            self.w.api.list(&format!("/api/v1/namespaces/{HOME}/secrets?labelSelector=moorline.dev/state-of"));
        records.iter().map(|one| one["metadata"]["labels"]["moorline.dev/state-of"].as_str().unwrap().into()).collect()
    }

    /// What keeps the cluster from being equal to Git, with no orphan and every approval applied.
    pub fn unsettled(&self) -> Option<String> {
        let resources = self.w.api.list(&self.w.path("ks"));
        if resources.len() != 5 + usize::from(self.w.repo.0.join("root/passing.yaml").exists()) {
            return Some(format!("there are {} Kustomizations", resources.len()));
        }
        for resource in &resources {
            let waiting = self.waiting.as_ref().filter(|_| resource["metadata"]["name"] == "gated");
            let wanted = waiting.map_or(("Succeeded", String::new()), |plan| ("AwaitingApproval", plan.clone()));
            if (resource.reason(), resource.pending()) != wanted
                || resource["status"]["lastAttemptedRevision"] != self.revision
                    && resource["metadata"]["name"] != "guest"
            {
                return Some(format!("{} is not {wanted:?}: {}", resource["metadata"]["name"], resource["status"]));
            }
        }
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let entry = |object: Value| {
            let owner = text(&object["metadata"]["labels"]["moorline.dev/owner-name"]);
            (text(&object["metadata"]["name"]), (owner, text(&object["data"]["value"])))
        };
        let live: Objects = self.live().into_iter().map(entry).collect();
        if live != self.allowed {
            return Some(format!("the cluster has {live:?}, and should have {:?}", self.allowed));
        }
        let mut orphans = &self.owners_of_records() - &self.strangers;
        resources.iter().for_each(|resource| _ = orphans.remove(&resource.uid()));
        orphans.retain(|owner| owner != "shards" && owner != "keys");
        (!orphans.is_empty()).then(|| format!("there are records of resources that are gone: {orphans:?}"))
    }

    /// Waits for that, and then accounts for every write.
    pub fn settle(&mut self) {
        until(|| self.unsettled(), Option::is_none);
        self.check_writes();
        self.announced.clear();
        self.writable = self.allowed.iter().map(|(name, (_, value))| (name.clone(), value.clone())).collect();
    }

    /// Each write to a ConfigMap must come after an entry that names the object, and the value that it gets.
    fn check_entry(&mut self, call: &Call) {
        if call.body["metadata"]["labels"]["moorline.dev/audit-log"].is_string() {
            for line in audit::lines_in(&call.body).lines().filter(|line| self.entries.insert((*line).to_owned())) {
                let entry: Value = serde_json::from_str(line).unwrap();
                for change in entry["changes"].as_array().into_iter().flatten() {
                    let name = change["object"]["name"].as_str().unwrap().to_owned();
                    let fields = change["fields"].as_array().into_iter().flatten();
                    self.logged_values.extend(fields.map(|field| (name.clone(), field["after"].clone())));
                    self.announced.insert((name, change["action"] == "delete"));
                }
            }
        }
        let Some((_, name)) = call.uri.split('?').next().unwrap().split_once("/configmaps/") else { return };
        assert!(
            self.announced.contains(&(name.to_owned(), call.method == "DELETE")),
            "a write without its entry: {call:?}"
        );
        let value = &call.body["data"]["value"];
        assert!(
            value.is_null() || self.logged_values.contains(&(name.to_owned(), value.clone())),
            "no entry has its value: {call:?}"
        );
    }

    fn check_writes(&mut self) {
        let calls = std::mem::take(&mut *self.proxy.accepted.lock());
        for call in calls {
            self.check_entry(&call);
            let path = call.uri.split('?').next().unwrap();
            let is_shared = path.contains(&format!("/namespaces/{}-shared", self.w.ns));
            assert!(!is_shared || call.method != "DELETE", "a wrongful delete: {call:?}");
            let Some((_, name)) = path.split_once("/configmaps/").filter(|_| !is_shared) else { continue };
            match (&*call.method, call.body["data"]["value"].as_str()) {
                ("DELETE", _) => assert!(!self.allowed.contains_key(name), "a wrongful delete: {call:?}"),
                (_, Some(value)) => {
                    assert!(self.writable.contains(&(name.into(), value.into())), "an unapproved write: {call:?}");
                }
                (_, None) => assert!(self.allowed.contains_key(name), "an unapproved write: {call:?}"),
            }
        }
        let live = self.live().into_iter().map(|one| (one["metadata"]["name"].as_str().unwrap().to_owned(), one.uid()));
        let before = std::mem::replace(&mut self.uids, live.collect());
        for (name, uid) in &self.uids {
            assert!(before.get(name).is_none_or(|known| known == uid), "{name} was deleted and made again");
        }
    }
}
