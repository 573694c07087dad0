//! Gives rendered objects their identity in the cluster, which depends on whether their kinds are namespaced.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::api::ObjectId;
use crate::cluster::Discovery;
use crate::render::{Manifest, default_namespace};

#[derive(Clone)]
pub struct Desired {
    pub id: ObjectId,
    pub manifest: Arc<Manifest>,
}

impl Desired {
    /// A Namespace or CRD that is only to be made if it is missing, or applied if no other resource has it.
    pub fn is_common_ground(&self) -> bool {
        let marks = [r#""moorline.dev/ssa":"IfNotPresent""#, r#""moorline.dev/ssa":"IfUnclaimed""#];
        (self.id.is_crd() || self.id.is_namespace()) && marks.iter().any(|mark| self.manifest.mentions(mark))
    }
}

#[derive(Default)]
pub struct DesiredSet {
    pub objects: Vec<Desired>,
    pub ids: Arc<HashSet<ObjectId>>,
    /// SHA-256 over all of it. Not for storing as it is: it covers secret values.
    pub digest: [u8; 32],
    /// The scope of some kind had to be guessed, so this must be worked out anew next time.
    pub guessed: bool,
    /// Flaws that were put up with, for the plan to name.
    pub warnings: HashMap<ObjectId, String>,
}

impl DesiredSet {
    pub fn new(objects: Vec<Desired>) -> Self {
        let mut sorted: Vec<_> = objects.iter().collect();
        sorted.sort_unstable_by_key(|object| &object.id);
        let mut hash = Sha256::new();
        for object in sorted {
            hash.update(object.manifest.digest);
            hash.update(&object.id.namespace);
            hash.update([0]);
        }
        let ids = Arc::new(objects.iter().map(|object| object.id.clone()).collect());
        Self { objects, ids, digest: hash.finalize().into(), guessed: false, warnings: HashMap::new() }
    }

    pub async fn resolve(
        discovery: &Discovery,
        manifests: Vec<Arc<Manifest>>,
        owner: &ObjectId,
        target_namespace: Option<&str>,
    ) -> Self {
        let mut namespaced: HashMap<(String, String), Option<bool>> = HashMap::new();
        for defined in manifests.iter().filter_map(|manifest| manifest.defined_kind()) {
            namespaced.insert((defined.group, defined.names.kind), Some(defined.scope != "Cluster"));
        }
        let mut objects = Vec::with_capacity(manifests.len());
        for manifest in manifests {
            let written = &manifest.id;
            let kind = (written.group.clone(), written.kind.clone());
            let scope = match namespaced.get(&kind) {
                Some(scope) => *scope,
                None => {
                    let route = discovery.route_in_any_version(&manifest.api_version, &written.kind).await;
                    *namespaced.entry(kind).or_insert(route.ok().flatten().map(|route| route.namespaced))
                }
            };
            let namespace = match (scope.unwrap_or(!written.namespace.is_empty()), target_namespace) {
                (false, _) => "",
                (true, Some(target)) => target,
                (true, None) if written.namespace.is_empty() => default_namespace(owner, &written.group),
                (true, None) => &written.namespace,
            };
            objects.push(Desired { id: written.in_namespace(namespace), manifest: manifest.clone() });
        }
        Self { guessed: namespaced.values().any(Option::is_none), ..Self::new(objects) }
    }

    /// Of an object that a chart renders more than once, the last counts, as it does under Helm.
    pub fn without_repeats(self) -> Self {
        if self.objects.len() == self.ids.len() {
            return self;
        }
        let (mut last, mut warnings) = (HashMap::new(), HashMap::new());
        for (index, Desired { id, manifest }) in self.objects.iter().enumerate() {
            if let Some(earlier) = last.insert(id.clone(), index) {
                let (earlier, later) = (self.objects[earlier].manifest.place(), manifest.place());
                let places = if earlier == later { later } else { format!("{earlier} and {later}") };
                warnings.insert(id.clone(), format!("it is rendered twice, in {places}; the last one counts"));
            }
        }
        let kept = self.objects.into_iter().enumerate().filter(|(index, desired)| last[&desired.id] == *index);
        Self { guessed: self.guessed, warnings, ..Self::new(kept.map(|(_, desired)| desired).collect()) }
    }
}
