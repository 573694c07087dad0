//! Which workloads a policy covers. This is pure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::listing::{Listing, Picked};
use crate::api::ObjectId;
use crate::api::crd::MANAGED_WORKLOAD;
use crate::api::workload::{WorkloadKind, WorkloadRef};
use crate::engine::Resource;

const LONGEST_NAME: usize = 63;
const DIGITS: usize = 8;

pub struct Member {
    /// Of its ManagedWorkload.
    pub id: ObjectId,
    pub target: WorkloadRef,
    pub existing: Option<Arc<Resource>>,
    /// The names of the ManagedWorkloads of what its annotation names.
    pub depends_on: Vec<String>,
}

#[derive(Default)]
pub struct Members {
    pub covered: Vec<Member>,
    /// Each with the reason.
    pub left_out: Vec<String>,
}

/// As Hybernate names them, so that each waits for its namesake there.
fn name_for(target: &WorkloadRef) -> String {
    let name = format!("{:?}-{}", target.kind, target.name).to_lowercase();
    if name.len() <= LONGEST_NAME {
        return name;
    }
    let start = String::from_iter(name.chars().take(LONGEST_NAME - DIGITS - 1));
    format!("{}-{}", start.trim_end_matches(['.', '-']), &hex::encode(Sha256::digest(&name))[..DIGITS])
}

fn id_for(namespace: &str, target: &WorkloadRef) -> ObjectId {
    ObjectId::resource(MANAGED_WORKLOAD.kind, namespace, &name_for(target))
}

/// The workloads that an annotation such as `db, StatefulSet/cache` may mean.
fn named_in(picked: &Picked) -> impl Iterator<Item = ObjectId> {
    picked.depends_on.split([',', ' ', '\n']).filter(|word| !word.is_empty()).flat_map(|word| {
        let (kind, name) = word.split_once('/').map_or((None, word), |(kind, name)| (Some(kind), name));
        let kinds = [WorkloadKind::Deployment, WorkloadKind::StatefulSet].into_iter();
        let kinds = kinds.filter(move |one| kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&format!("{one:?}"))));
        kinds.map(|kind| WorkloadRef::new(kind, name).id(&picked.namespace))
    })
}

impl Members {
    /// `exists` is asked of other policies.
    pub fn of(policy: &ObjectId, listing: &Listing, all: &[Arc<Resource>], exists: impl Fn(&ObjectId) -> bool) -> Self {
        let by_id: HashMap<_, _> = all.iter().map(|one| (&one.id, one)).collect();
        // A workload's own beats any policy, and a namespace's own policy beats one for many.
        let beats_us = |other: &Resource| match &other.policy {
            _ if other.deleted_at.is_some() => false,
            None => true,
            Some(theirs) => {
                let is_nearer = policy.namespace == other.id.namespace && theirs.namespace != other.id.namespace;
                theirs != policy && !is_nearer && exists(theirs)
            }
        };
        let rivals = all.iter().filter(|one| beats_us(one));
        let rivals: HashMap<_, _> = rivals.filter_map(|one| Some((one.target()?, &one.id))).collect();

        let (mut members, mut picked) = (Self::default(), Vec::new());
        for one in &listing.picked {
            let (workload, id) = (one.target.id(&one.namespace), id_for(&one.namespace, &one.target));
            let existing = by_id.get(&id).map(|&existing| existing.clone());
            let why = if let Some(rival) = rivals.get(&workload) {
                format!("{rival} manages it")
            } else if let Some(controller) = &one.controller {
                format!("{controller} controls it, and would undo a pause")
            } else if existing.as_ref().is_some_and(|other| other.common.target.as_ref() != Some(&one.target)) {
                format!("{id} has another target")
            } else {
                members.covered.push(Member { id, target: one.target.clone(), existing, depends_on: Vec::new() });
                picked.push(one);
                continue;
            };
            members.left_out.push(format!("{workload}: {why}"));
        }

        // What it has destroyed is in no listing, and stays its own.
        for one in all.iter().filter(|one| one.policy.as_ref() == Some(policy) && one.status.workload.destroy.is_some())
        {
            let Some(target) = one.common.target.clone() else { continue };
            let workload = target.id(&one.id.namespace);
            let is_covered = listing.namespaces.contains(&one.id.namespace) && listing.kinds.contains(&target.kind);
            if is_covered && !listing.present.contains(&workload) && !rivals.contains_key(&workload) {
                let depends_on =
                    one.common.depends_on.iter().filter(|id| id.kind == one.id.kind && by_id.contains_key(id));
                let depends_on =
                    depends_on.filter(|id| id.namespace == one.id.namespace && by_id[id].deleted_at.is_none());
                let depends_on = depends_on.map(|id| id.name.clone()).collect();
                members.covered.push(Member { id: one.id.clone(), target, existing: Some(one.clone()), depends_on });
            }
        }

        let own = members.covered.iter().map(|one| (one.target.id(&one.id.namespace), one.id.name.clone()));
        let managers: HashMap<_, _> =
            own.chain(rivals.iter().map(|(target, id)| (target.clone(), id.name.clone()))).collect();
        for (member, picked) in members.covered.iter_mut().zip(picked) {
            member.depends_on = named_in(picked).filter_map(|workload| managers.get(&workload).cloned()).collect();
        }
        members
    }

    /// The policy's ManagedWorkloads that are for no member.
    pub fn unwanted<'a>(
        &'a self,
        policy: &'a ObjectId,
        all: &'a [Arc<Resource>],
    ) -> impl Iterator<Item = &'a Arc<Resource>> {
        let wanted: HashSet<_> = self.covered.iter().map(|member| &member.id).collect();
        all.iter().filter(move |one| one.policy.as_ref() == Some(policy) && !wanted.contains(&one.id))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::{API_VERSION, POLICY_KIND, label};

    /// `NAME TARGET [NAMESPACE/POLICY [destroyed]]`, in the namespace `shop`.
    fn managed(words: &str) -> Arc<Resource> {
        let words = Vec::from_iter(words.split(' '));
        let policy = words.get(2).and_then(|policy| policy.split_once('/'));
        let labels = policy.map(|(namespace, name)| json!({label::POLICY_NAMESPACE: namespace, label::POLICY: name}));
        let resources = json!({"replicas": 1, "cpuMillis": 0, "memoryBytes": 0, "storageBytes": 0});
        let destroy =
            words.get(3).map(|_| json!({"destroyedAt": "2027-01-01T00:00:00Z", "uid": "u", "resources": resources}));
        Arc::new(Resource::read(&json!({
            "apiVersion": API_VERSION, "kind": MANAGED_WORKLOAD.kind, "spec": {"target": {"name": words[1]}},
            "metadata": {"namespace": "shop", "name": words[0], "labels": labels}, "status": {"destroy": destroy},
        })))
    }

    fn listing(workloads: &[(&str, &str)]) -> Listing {
        let picked = workloads.iter().map(|(name, depends_on)| Picked {
            namespace: "shop".into(),
            target: WorkloadRef::new(WorkloadKind::Deployment, name),
            depends_on: (*depends_on).into(),
            controller: name.starts_with("operated").then(|| "Prometheus/main".into()),
        });
        let picked = Vec::from_iter(picked);
        let present = picked.iter().map(|one| one.target.id("shop")).collect();
        Listing { namespaces: ["shop".into()].into(), kinds: WorkloadKind::ALL.into(), picked, present }
    }

    #[test]
    fn the_nearest_claim_wins_and_what_is_destroyed_stays_covered() {
        for (home, workload, existing, covered, unwanted) in [
            ("shop", "web", "", 1, 0),
            ("shop", "operated", "", 0, 0),
            ("shop", "web", "mine web", 0, 0),
            ("shop", "web", "mine web;deployment-web web shop/p", 0, 1),
            ("shop", "web", "deployment-web other", 0, 0),
            ("shop", "web", "deployment-web web shop/earlier", 0, 0),
            ("shop", "web", "deployment-web web shop/gone", 1, 0),
            ("shop", "web", "deployment-web web platform/all", 1, 0),
            ("platform", "web", "deployment-web web shop/own", 0, 0),
            ("shop", "web", "deployment-old old shop/p", 1, 1),
            ("shop", "web", "deployment-old old shop/p destroyed", 2, 0),
            ("shop", "web", "deployment-old old shop/other", 1, 0),
        ] {
            let policy = ObjectId::resource(POLICY_KIND, home, "p");
            let all = Vec::from_iter(existing.split(';').filter(|one| !one.is_empty()).map(managed));
            let members = Members::of(&policy, &listing(&[(workload, "")]), &all, |other| other.name != "gone");
            let found = (members.covered.len(), members.unwanted(&policy, &all).count());
            assert_eq!(found, (covered, unwanted), "{home} {workload} {existing}");
        }
    }

    #[test]
    fn an_annotation_names_workloads_and_a_long_name_stays_distinct() {
        let listing =
            listing(&[("web", "db, Deployment/cache statefulset/cache,unmanaged"), ("db", ""), ("cache", "")]);
        let members =
            Members::of(&ObjectId::resource(POLICY_KIND, "shop", "p"), &listing, &[managed("mine db")], |_| true);
        assert_eq!(members.covered[0].depends_on, ["mine", "deployment-cache"]);

        let names =
            ["a", "b"].map(|end| name_for(&WorkloadRef::new(WorkloadKind::Deployment, &("x.".repeat(60) + end))));
        assert!(names[0] != names[1] && names.iter().all(|name| name.len() <= LONGEST_NAME && !name.contains(".-")));
    }
}
