//! What all of a set's inputs give, with each object's identity in the cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::listing::{Lists, Record, request_of};
use crate::api::{ObjectId, Reason, ResourceSetSpec};
use crate::cluster::Discovery;
use crate::engine::{Context, Failure, Resource};
use crate::kinds::objects::resolve;
use crate::kinds::objects::sync::{Desired, Inventory};
use crate::plan::Masker;
use crate::process::blocking;
use crate::render::Manifest;
use crate::render::set::{self, Blueprint, Input, Made, SHARED, input_of};
use crate::source::{Artifact, Tree};

pub struct Expansion {
    pub members: Vec<Member>,
    pub ids: Arc<HashSet<ObjectId>>,
    /// Of all objects and errors. It covers secret values.
    pub digest: [u8; 32],
    origin: Option<Origin>,
}

/// One input.
pub struct Member {
    pub key: String,
    pub request: Option<u64>,
    pub wave: usize,
    pub url: Option<String>,
    pub objects: Vec<Desired>,
    pub error: Option<String>,
}

impl Member {
    /// `refused` are the inputs with an object that the server has refused.
    pub fn has_failed(&self, refused: &BTreeMap<String, String>) -> bool {
        self.error.is_some() || refused.contains_key(&self.key)
    }
}

#[derive(PartialEq)]
struct Origin {
    generation: i64,
    is_observing: bool,
    /// Its digest, if files are read.
    artifact: Option<String>,
    live: Vec<Vec<Input>>,
}

pub fn reads_files(spec: &ResourceSetSpec) -> bool {
    spec.providers().any(|provider| provider.directories.is_some() || provider.files.is_some())
}

impl Expansion {
    /// `known` is returned if nothing has changed that it is made of.
    pub async fn of(
        cx: &Context,
        spec: &ResourceSetSpec,
        artifact: &Arc<Artifact>,
        lists: &Lists,
        known: Option<Self>,
    ) -> Result<Self, Failure> {
        let origin = Some(Origin {
            generation: cx.resource.generation,
            is_observing: cx.is_observing(),
            artifact: reads_files(spec).then(|| artifact.digest.clone()),
            live: lists.record.lists.values().cloned().collect(),
        });
        if let Some(known) = known.filter(|known| known.origin == origin) {
            return Ok(known);
        }
        let made = make(&cx.resource, spec, artifact.clone(), &lists.record).await?;
        let (expansion, is_guessed) = Self::new(&cx.cluster.discovery, &cx.resource, cx.is_observing(), made).await;
        Ok(Self { origin: origin.filter(|_| !is_guessed), ..expansion })
    }

    /// Also returns whether the scope of some kind had to be guessed.
    pub async fn new(discovery: &Discovery, owner: &Resource, is_observing: bool, made: Vec<Made>) -> (Self, bool) {
        let manifests = set::objects(&made);
        let written = Vec::from_iter(manifests.iter().map(|manifest| manifest.id.clone()));
        let set = resolve(discovery, owner, None, is_observing, manifests, &mut Vec::new()).await;
        let resolved: HashMap<_, _> = written.iter().zip(&set.objects).collect();
        // An expression's error may name a key that the parent has taken from a Secret.
        let masker = Masker::new(owner.secrets().into_iter().map(String::into_bytes));
        let mut hash = Sha256::new_with_prefix(set.digest);
        let member = |Made { key, request, wave, url, objects }| {
            let error = objects.as_ref().err().map(|why| masker.as_ref().map(|it| it.scrub(why)).unwrap_or_default());
            hash.update(format!("{key}\0{error:?}\0"));
            let objects = objects.iter().flatten().filter_map(|manifest| resolved.get(&manifest.id).copied().cloned());
            Member { request, wave, url, objects: objects.collect(), error, key }
        };
        let members = made.into_iter().map(member).collect();
        (Self { members, ids: set.ids.clone(), digest: hash.finalize().into(), origin: None }, set.guessed)
    }

    pub fn makers_of<'a>(&'a self, object: &'a ObjectId) -> impl Iterator<Item = &'a Member> {
        self.members.iter().filter(move |member| member.objects.iter().any(|desired| desired.id == *object))
    }

    /// What is desired while the inputs in `staying` keep what they have.
    pub fn manifests(
        &self,
        staying: &HashSet<&str>,
        refused: &BTreeMap<String, String>,
        inventory: &Inventory,
    ) -> Vec<Arc<Manifest>> {
        let mut seen = HashSet::new();
        let moving = self.members.iter().filter(|member| !staying.contains(&*member.key));
        let new = moving.flat_map(|member| &member.objects);
        let new = new.filter(|desired| seen.insert(&desired.id) || desired.manifest.file() != SHARED);
        let mut all = Vec::from_iter(new.map(|desired| desired.manifest.clone()));
        let of_staying = self.members.iter().filter(|member| staying.contains(&*member.key));
        let wanted: HashSet<_> = of_staying.flat_map(|member| &member.objects).map(|desired| &desired.id).collect();
        // What another input drops may have moved into one that has failed.
        let is_in_doubt = self.members.iter().any(|member| member.request.is_none() && member.has_failed(refused));
        let present: HashSet<_> = self.members.iter().filter(|_| is_in_doubt).map(|member| &*member.key).collect();
        // Which inputs have made a shared object is not recorded.
        let stays = |id: &ObjectId, file: &str| {
            wanted.contains(id)
                || input_of(file).map_or(!staying.is_empty(), |key| staying.contains(key) || present.contains(key))
        };
        let kept = inventory.kept().filter(|(id, manifest)| !seen.contains(id) && stays(id, manifest.file()));
        all.extend(kept.map(|(_, manifest)| manifest.clone()));
        all
    }
}

/// The objects that the end of a request consents to deleting: those made for it and named after it, which no other
/// request would have made.
pub async fn consented(
    cx: &Context,
    spec: &ResourceSetSpec,
    artifact: &Arc<Artifact>,
    record: &Record,
    inventory: &Inventory,
) -> Result<HashSet<ObjectId>, Failure> {
    if record.ended.is_empty() {
        return Ok(HashSet::new());
    }
    let imagined = record.with_imagined_request(spec, cx.resource.common.source.as_ref());
    let made = make(&cx.resource, spec, artifact.clone(), &imagined).await?;
    let (other, _) = Expansion::new(&cx.cluster.discovery, &cx.resource, cx.is_observing(), made).await;
    if other.members.iter().any(|member| member.request.is_some() && member.error.is_some()) {
        return Ok(HashSet::new());
    }
    let is_its_own = |id: &&ObjectId| {
        let number = inventory.manifest(id).and_then(|manifest| request_of(manifest.file()));
        let Some(number) = number.filter(|number| record.ended.contains(number)) else { return false };
        let mut numbers = [&id.name, &id.namespace].into_iter().flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
        numbers.any(|one| one.parse() == Ok(number)) && !other.ids.contains(id) && !inventory.is_adopted(id)
    };
    Ok(inventory.ids().filter(is_its_own).cloned().collect())
}

pub async fn make(
    owner: &Resource,
    spec: &ResourceSetSpec,
    tree: Arc<dyn Tree>,
    record: &Record,
) -> Result<Vec<Made>, Failure> {
    let (spec, record, source) = (spec.clone(), record.clone(), owner.common.source.clone());
    blocking(move || {
        let blueprint = Blueprint::compile(&spec).map_err(Failure::invalid_spec)?;
        let live = |provider: &_| record.list_of(provider, source.as_ref()).ok_or("has not been listed yet".into());
        let inputs = set::list(&spec, source.is_some().then_some(&*tree), &live);
        let inputs = inputs.map_err(|why| Failure::transient(Reason::InputsFailed, why))?;
        blueprint.expand(&inputs).map_err(|why| Failure::permanent(Reason::BuildFailed, why))
    })
    .await
}
