//! Seeded random sequences of commits, drift, approvals and kills against the running daemon, without waiting for it
//! in between. Afterwards every write that the API server saw must be accounted for by an approval.
//!
//! `MOORLINE_TEST_SEEDS=N` runs seeds 0 to N in place of the first three.

use std::collections::{BTreeMap, HashSet};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::{manifests::*, *};

const STEPS: usize = 40;
const NAMES: [&str; 3] = ["a", "b", "c"];

/// One write that a person allowed, and the cluster's version when they did.
#[derive(Debug, PartialEq)]
struct Grant {
    name: String,
    /// Empty for a delete.
    value: String,
    since: u64,
    /// A kill may have come between the write and its record, so that the approval covers a retry.
    retriable: bool,
}

struct Walk {
    w: World,
    git: BTreeMap<&'static str, String>,
    grants: Vec<Grant>,
    approved: Vec<String>,
    deleted_by_hand: HashSet<String>,
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

impl Walk {
    fn commit(&mut self, name: &'static str, value: Option<String>) {
        let file = format!("app/{name}.yaml");
        match value {
            Some(value) => drop((self.w.repo.write(&file, config_map(name, &value)), self.git.insert(name, value))),
            None => drop(self.git.remove(name).map(|_| self.w.repo.remove(&file))),
        }
        self.w.annotate("gitrepo/repo", "requested-at", &self.w.repo.commit());
    }

    fn drift(&mut self, name: &str, delete: bool) {
        let path = self.w.path(&format!("cm/{name}"));
        if !delete {
            let _ = self.w.api.send("PATCH", &path, &json!({"data": {"value": "hand"}}));
        } else if let Ok(reply) = self.w.api.send("DELETE", &path, &Value::Null) {
            self.deleted_by_hand.insert(reply["details"]["uid"].as_str().unwrap().to_owned());
        }
    }

    /// Reads the plan as a person would, and approves what was read.
    fn approve(&mut self) {
        let plan: Value = serde_json::from_str(&self.w.moorline("diff ks/app -o json").ok()).unwrap();
        let Some(id) = plan["plan"].as_str().filter(|id| !self.approved.iter().any(|known| known == id)) else {
            return;
        };
        let since = version(&self.w.annotate("ks/app", "approve", id));
        self.approved.push(id.to_owned());
        for change in plan["changes"].as_array().unwrap() {
            let mut fields = change["fields"].as_array().into_iter().flatten();
            let value =
                fields.find(|field| field["path"] == "data.value").map_or("", |field| field["after"].as_str().unwrap());
            let name = change["object"]["name"].as_str().unwrap().to_owned();
            // An adoption changes no value, and so is no write that the audit could see.
            if change["action"] == "delete" || !value.is_empty() {
                self.grants.push(Grant { name, value: value.to_owned(), since, retriable: false });
            }
        }
    }

    fn kill(&mut self) {
        self.w.restart_on_empty_disk();
        let last = self.grants.last().map(|grant| grant.since);
        self.grants.iter_mut().for_each(|grant| grant.retriable |= Some(grant.since) == last);
    }

    fn converge(&mut self) {
        self.w.annotate("ks/app", "reject", "");
        let revision = self.w.push();
        eventually(|| {
            self.approve();
            let ks = self.w.reconcile("ks/app");
            ks.reason() == "Succeeded" && ks["status"]["lastAppliedRevision"] == revision
        });
        assert_eq!(
            NAMES.map(|name| self.w.value(name)),
            NAMES.map(|name| self.git.get(name).cloned().unwrap_or_default())
        );
    }

    /// Returns how many writes the daemon made.
    fn audit(&mut self, start: u64) -> usize {
        self.w.create(config_map("end", ""));
        let events = self
            .w
            .api
            .replay(&self.w.path("cm"), &start.to_string(), |event| event["object"]["metadata"]["name"] == "end");
        let mut writes = 0;
        for event in events {
            let (object, deleted) = (&event["object"], event["type"] == "DELETED");
            let name = object["metadata"]["name"].as_str().unwrap();
            let value = object["data"]["value"].as_str().filter(|_| !deleted).unwrap_or_default();
            if !NAMES.contains(&name) || value == "hand" || deleted && self.deleted_by_hand.contains(&object.uid()) {
                continue;
            }
            let allows = |grant: &Grant| grant.name == name && grant.value == value && grant.since < version(object);
            let index = self
                .grants
                .iter()
                .position(allows)
                .unwrap_or_else(|| panic!("unapproved: {event}\n{:#?}", self.grants));
            if !self.grants[index].retriable {
                self.grants.remove(index);
            }
            writes += 1;
        }
        writes
    }
}

#[test]
fn nothing_unapproved_is_written() {
    let seeds = std::env::var("MOORLINE_TEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut writes = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let (w, mut random) = (World::new(), StdRng::seed_from_u64(seed));
        w.repo.write("app/README.md", "");
        w.deploy("app", json!({"approvePlan": "manual"}));
        let start = version(&w.get("cm"));
        let mut walk =
            Walk { w, git: BTreeMap::new(), grants: Vec::new(), approved: Vec::new(), deleted_by_hand: HashSet::new() };
        for _ in 0..STEPS {
            let name = NAMES[random.random_range(0..NAMES.len())];
            match random.random_range(0..20) {
                0..5 => walk.commit(name, Some(format!("v{}", random.random_range(0..3)))),
                5 => walk.commit(name, None),
                6..9 => walk.drift(name, random.random_bool(0.3)),
                9..15 => walk.approve(),
                15 if !walk.approved.is_empty() => {
                    let spent = &walk.approved[random.random_range(0..walk.approved.len())];
                    walk.w.annotate("ks/app", "approve", spent);
                }
                16 => drop(walk.w.annotate("ks/app", "reject", &walk.w.get("ks/app").pending())),
                17 | 18 => walk.kill(),
                _ => drop(walk.w.reconcile("ks/app")),
            }
        }
        // An approval that a later one overwrote before the daemon saw it may be given again.
        walk.approved.clear();
        walk.converge();
        writes += walk.audit(start);
    }
    assert!(writes > 0, "the walks exercised nothing");
}
