//! Which workloads a policy covers. This is pure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::listing::Listing;
use crate::api::ObjectId;
use crate::api::crd::{LONGEST_NAME, MANAGED_WORKLOAD};
use crate::api::workload::{WorkloadKind, WorkloadRef};
use crate::engine::Resource;
use crate::plan::truncate;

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
    pub warnings: Vec<String>,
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

/// The words of an annotation such as `db, StatefulSet/cache`, each with the workloads that it may mean.
fn named_in<'a>(annotation: &'a str, namespace: &'a str) -> impl Iterator<Item = (&'a str, Vec<ObjectId>)> {
    annotation.split([',', ' ', '\n']).filter(|word| !word.is_empty()).map(move |word| {
        let (kind, name) = word.split_once('/').map_or((None, word), |(kind, name)| (Some(kind), name));
        let kinds = [WorkloadKind::Deployment, WorkloadKind::StatefulSet].into_iter();
        let kinds = kinds.filter(|one| kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&format!("{one:?}"))));
        (word, kinds.map(|kind| WorkloadRef::new(kind, name).id(namespace)).collect())
    })
}

/// By workload, the ManagedWorkloads that keep this policy from covering it.
type Rivals<'a> = HashMap<ObjectId, &'a Resource>;

fn rivals<'a>(policy: &ObjectId, all: &'a [Arc<Resource>], exists: impl Fn(&ObjectId) -> bool) -> Rivals<'a> {
    // A workload's own beats any policy, and a namespace's own policy beats one for many.
    let beats_us = |other: &Resource| match &other.policy {
        _ if other.deleted_at.is_some() => false,
        None => true,
        Some(theirs) => {
            let is_nearer = policy.namespace == other.id.namespace && theirs.namespace != other.id.namespace;
            theirs != policy && !is_nearer && exists(theirs)
        }
    };
    all.iter().filter(|one| beats_us(one)).filter_map(|one| Some((one.target()?, &**one))).collect()
}

impl Member {
    fn workload(&self) -> ObjectId {
        self.target.id(&self.id.namespace)
    }
}

impl Members {
    /// `exists` is asked of other policies.
    pub fn of(policy: &ObjectId, listing: &Listing, all: &[Arc<Resource>], exists: impl Fn(&ObjectId) -> bool) -> Self {
        let (mut members, rivals) = (Self::default(), rivals(policy, all, exists));
        members.add_picked(listing, all, &rivals);
        members.leave_out_needed(listing, &rivals);
        members.add_destroyed(policy, listing, all, &rivals);
        members.resolve_annotations(listing, &rivals);
        members
    }

    fn add_picked(&mut self, listing: &Listing, all: &[Arc<Resource>], rivals: &Rivals) {
        let by_id: HashMap<_, _> = all.iter().map(|one| (&one.id, one)).collect();
        for one in &listing.picked {
            let (workload, id) = (one.target.id(&one.namespace), id_for(&one.namespace, &one.target));
            let existing = by_id.get(&id).map(|&existing| existing.clone());
            let why = if let Some(rival) = rivals.get(&workload) {
                format!("{} manages it", rival.id)
            } else if let Some(controller) = &one.controller {
                format!("{controller} controls it, and would undo a pause")
            } else if existing.as_ref().is_some_and(|other| other.common.target.as_ref() != Some(&one.target)) {
                format!("{id} has another target")
            } else {
                self.covered.push(Member { id, target: one.target.clone(), existing, depends_on: Vec::new() });
                continue;
            };
            self.left_out.push(format!("{workload}: {why}"));
        }
    }

    /// What a workload needs must not sleep if nothing would wake it for that workload.
    fn leave_out_needed(&mut self, listing: &Listing, rivals: &Rivals) {
        let mut covered: HashMap<_, _> = self.covered.iter().map(|one| (one.workload(), one.id.clone())).collect();
        let mut ahead = Vec::from_iter(listing.present.keys().filter(|id| !covered.contains_key(id)).cloned());
        while let Some(dependent) = ahead.pop() {
            let annotation = listing.present.get(&dependent).map_or("", String::as_str);
            for needed in named_in(annotation, &dependent.namespace).flat_map(|(_, meanings)| meanings) {
                let Some(id) = covered.get(&needed) else { continue };
                let wakes_it = |manager: &&Resource| manager.policy.is_some() || manager.common.depends_on.contains(id);
                if !rivals.get(&dependent).is_some_and(wakes_it) {
                    self.left_out.push(format!("{needed}: {dependent} needs it, and is not covered"));
                    covered.remove(&needed);
                    ahead.push(needed);
                }
            }
        }
        self.covered.retain(|one| covered.contains_key(&one.workload()));
    }

    /// What it has destroyed is in no listing, and stays its own.
    fn add_destroyed(&mut self, policy: &ObjectId, listing: &Listing, all: &[Arc<Resource>], rivals: &Rivals) {
        for one in all.iter().filter(|one| one.policy.as_ref() == Some(policy) && one.status.workload.destroy.is_some())
        {
            let Some(target) = one.common.target.clone() else { continue };
            let workload = target.id(&one.id.namespace);
            let is_covered = listing.namespaces.contains(&one.id.namespace) && listing.kinds.contains(&target.kind);
            if is_covered && !listing.present.contains_key(&workload) && !rivals.contains_key(&workload) {
                let stays = |id: &&ObjectId| {
                    id.namespace == one.id.namespace
                        && all.iter().any(|other| other.id == **id && other.deleted_at.is_none())
                };
                let depends_on = one.common.depends_on.iter().filter(stays).map(|id| id.name.clone()).collect();
                self.covered.push(Member { id: one.id.clone(), target, existing: Some(one.clone()), depends_on });
            }
        }
    }

    fn resolve_annotations(&mut self, listing: &Listing, rivals: &Rivals) {
        let own = self.covered.iter().map(|one| (one.workload(), one.id.name.clone()));
        let others = rivals.iter().map(|(workload, rival)| (workload.clone(), rival.id.name.clone()));
        let managers: HashMap<_, _> = own.chain(others).collect();
        for member in &mut self.covered {
            let workload = member.workload();
            for (word, meanings) in
                named_in(listing.present.get(&workload).map_or("", String::as_str), &workload.namespace)
            {
                member.depends_on.extend(meanings.iter().filter_map(|needed| managers.get(needed).cloned()));
                if !meanings.iter().any(|needed| managers.contains_key(needed) || listing.present.contains_key(needed))
                {
                    let word = truncate(word, LONGEST_NAME);
                    self.warnings
                        .push(format!("{workload} depends on {word}, which is no Deployment or StatefulSet there"));
                }
            }
        }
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

    use super::super::listing::Picked;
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
        let picked = workloads.iter().map(|(name, _)| Picked {
            namespace: "shop".into(),
            target: WorkloadRef::new(WorkloadKind::Deployment, name),
            controller: name.starts_with("operated").then(|| "Prometheus/main".into()),
        });
        let picked = Vec::from_iter(picked);
        let present =
            picked.iter().zip(workloads).map(|(one, (_, needs))| (one.target.id("shop"), (*needs).into())).collect();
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
    fn what_an_uncovered_workload_needs_stays_awake() {
        let policy = ObjectId::resource(POLICY_KIND, "shop", "p");
        for (dependent, existing, covered) in
            [("web", "", 4), ("operated", "", 1), ("web", "mine web", 1), ("web", "deployment-web web shop/other", 3)]
        {
            let listing = listing(&[(dependent, "api"), ("api", "db"), ("db", ""), ("other", "")]);
            let all = Vec::from_iter([existing].into_iter().filter(|one| !one.is_empty()).map(managed));
            assert_eq!(Members::of(&policy, &listing, &all, |_| true).covered.len(), covered, "{dependent} {existing}");
        }
    }

    #[test]
    fn an_annotation_names_workloads_and_a_long_name_stays_distinct() {
        let listing =
            listing(&[("web", "db, Deployment/cache statefulset/cache,unmanaged"), ("db", ""), ("cache", "")]);
        let members =
            Members::of(&ObjectId::resource(POLICY_KIND, "shop", "p"), &listing, &[managed("mine db")], |_| true);
        assert_eq!(members.covered[0].depends_on, ["mine", "deployment-cache"]);
        assert_eq!(members.warnings.len(), 2);

        let names =
            ["a", "b"].map(|end| name_for(&WorkloadRef::new(WorkloadKind::Deployment, &("x.".repeat(60) + end))));
        assert!(names[0] != names[1] && names.iter().all(|name| name.len() <= LONGEST_NAME && !name.contains(".-")));
    }
}
