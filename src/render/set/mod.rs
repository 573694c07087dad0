//! A ResourceSet's objects, made once for each input.

mod inputs;
mod offline;
mod template;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use self::inputs::{Input, MOST_INPUTS, TIMES, list};
pub use self::offline::see_through;
use self::template::{Scope, Template, Text};
use super::manifest::{self, Filling};
use super::yaml::Document;
use super::{Manifest, Rendered};
use crate::api::crd::{Role, role_of};
use crate::api::{ObjectId, ResourceSetSpec, Wave};
use crate::expression::{self, Program};

/// Of all its objects together, as JSON.
const MOST_BYTES: usize = 128 << 20;
/// Stands for the file in an object's origin, and so says in the inventory whose it is.
const OF_INPUT: &str = "input ";
/// The origin of an object that more than one input makes.
pub const SHARED: &str = "several inputs";

/// What one input gives.
pub struct Made {
    pub key: String,
    pub request: Option<u64>,
    /// Its index among `rollout.waves`; the last wave has their count. If it cannot be told, the input may be the
    /// canary, and so is in the first.
    pub wave: usize,
    /// The address of its preview.
    pub url: Option<String>,
    pub objects: Result<Vec<Arc<Manifest>>, String>,
}

/// The key of the input that an object with this origin was made for.
pub fn input_of(file: &str) -> Option<&str> {
    file.strip_prefix(OF_INPUT)
}

pub struct Blueprint {
    resources: Vec<Template>,
    waves: Vec<Program>,
    url: Option<Text>,
    has_account: bool,
}

impl Blueprint {
    /// The error begins with the field that it is about.
    pub fn compile(spec: &ResourceSetSpec) -> Result<Self, String> {
        let resource = |(index, object): (_, &serde_json::Map<_, _>)| {
            Template::compile(&object.clone().into(), &format!("spec.resources[{index}]"))
        };
        let wave = |(index, wave): (_, &Wave)| {
            expression::compile(&wave.condition).map_err(|why| format!("spec.rollout.waves[{index}].match {why}"))
        };
        let url = spec.providers().find_map(|provider| provider.pull_requests.as_ref()?.url.as_deref());
        Ok(Self {
            resources: spec.resources.iter().enumerate().map(resource).collect::<Result<_, _>>()?,
            waves: spec.rollout.iter().flat_map(|it| &it.waves).enumerate().map(wave).collect::<Result<_, _>>()?,
            url: url.map(Text::compile).transpose().map_err(|why| format!("spec.inputsFrom: its url {why}"))?,
            has_account: spec.service_account_name.is_some(),
        })
    }

    /// Blocks. One input's error is its own.
    pub fn expand(&self, inputs: &[Input]) -> Result<Vec<Made>, String> {
        let (mut all, mut size) = (Vec::new(), 0);
        for input in inputs {
            let mut made =
                Made { key: input.key.clone(), request: input.request, wave: 0, url: None, objects: Ok(Vec::new()) };
            made.objects = self.fill(input, &mut made);
            size += made.objects.iter().flatten().map(|object| object.json.get().len()).sum::<usize>();
            if size > MOST_BYTES {
                return Err("spec.resources come to more than the limit of 128 MiB".into());
            }
            all.push(made);
        }
        merge_repeats(&mut all);
        Ok(all)
    }

    fn wave_of(&self, scope: &Scope) -> Result<usize, String> {
        for (index, wave) in self.waves.iter().enumerate() {
            if scope.holds(wave).map_err(|why| format!("spec.rollout.waves[{index}].match: {why}"))? {
                return Ok(index);
            }
        }
        Ok(self.waves.len())
    }

    fn fill(&self, input: &Input, made: &mut Made) -> Result<Vec<Arc<Manifest>>, String> {
        input.error.clone().map_or(Ok(()), Err)?;
        let scope = Scope::of(input);
        made.wave = self.wave_of(&scope)?;
        let url = self.url.as_ref().filter(|_| input.request.is_some());
        made.url = url.map(|url| url.fill(&scope, false)).transpose().map_err(|why| format!("its url: {why}"))?;

        let (file, mut rendered) = (Arc::from(format!("{OF_INPUT}{}", input.key)), Rendered::default());
        for (index, template) in self.resources.iter().enumerate() {
            let object = template.fill(&scope).map_err(|why| format!("spec.resources[{index}].{why}"))?;
            let has_account = self.has_account || object["spec"]["serviceAccountName"].is_string();
            if input.request.is_some() && !has_account && role_of(&ObjectId::of(&object)) == Some(Role::Gated) {
                let why = "needs spec.serviceAccountName, since it applies what no one has reviewed";
                return Err(format!("spec.resources[{index}] {why}"));
            }
            manifest::collect(&file, Document::at(0, object), Filling::default(), &mut rendered);
            if let Some(problem) = rendered.problems.first() {
                return Err(format!("spec.resources[{index}]: {}", problem.cause));
            }
        }
        Ok(rendered.manifests)
    }
}

/// An object that several inputs make alike is made once. If they differ, each of them fails.
fn merge_repeats(all: &mut [Made]) {
    let mut makers = HashMap::<ObjectId, Vec<(usize, Arc<Manifest>)>>::new();
    for (index, made) in all.iter().enumerate() {
        for object in made.objects.iter().flatten() {
            makers.entry(object.id.clone()).or_default().push((index, object.clone()));
        }
    }
    for (id, makers) in makers.into_iter().filter(|(_, makers)| makers.len() > 1) {
        let (first, manifest) = &makers[0];
        let rival = makers.iter().find(|(_, other)| other.digest != manifest.digest).map(|(index, _)| *index);
        let clash = rival.map(|rival| format!("{} and {} make {id} differently", all[*first].key, all[rival].key));
        let shared = manifest.moved(SHARED);
        for (index, _) in &makers {
            match (&clash, &mut all[*index].objects) {
                (Some(clash), objects) => *objects = Err(clash.clone()),
                (None, objects) => {
                    objects.iter_mut().flatten().filter(|object| object.id == id).for_each(|it| *it = shared.clone());
                }
            }
        }
    }
}

/// The objects of these inputs, each once.
pub fn objects<'a>(all: impl IntoIterator<Item = &'a Made>) -> Vec<Arc<Manifest>> {
    let mut seen = HashSet::new();
    let objects = all.into_iter().flat_map(|made| made.objects.iter().flatten());
    objects.filter(|object| object.file() != SHARED || seen.insert(&object.id)).cloned().collect()
}
