//! The YAML files of a working copy as they are written, each with the use that the builds make of it.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::Graph;
use crate::api::ObjectId;
use crate::api::peers::Peer;
use crate::cluster::items;
use crate::flux::{self, patches};
use crate::render::{self, Problem, edit};
use crate::source::Tree;
use crate::source::paths::resolve;

/// What kustomize uses a file for.
#[derive(Clone, Copy)]
pub enum Use {
    Objects,
    /// With the kind that it is aimed at, if that is one of the peers'.
    Patch(Option<&'static Peer>),
    /// A kustomization file, or the settings of a transformer.
    Settings,
}

pub struct YamlFile {
    pub path: String,
    pub text: String,
    /// Each with its line.
    pub documents: Vec<(usize, Value)>,
    pub used_for: Use,
    /// It is within the path that was asked for.
    pub is_inside: bool,
    /// A Kustomization that stays Flux's reads it, or one for another cluster.
    pub is_theirs: bool,
    pub is_utf8: bool,
}

fn has_manifest_name(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    render::is_kustomization(path) || ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Adds to `skipped` those within `inside` that mention the peers and cannot be rewritten.
pub fn read(graph: &Graph, inside: &str, skipped: &mut Vec<Problem>) -> io::Result<Vec<YamlFile>> {
    let (tree, mut yaml_files) = (graph.checkout.tree, Vec::new());
    for file in tree.files().iter().filter(|file| !file.link && has_manifest_name(&file.path)) {
        let (path, bytes) = (file.path.clone(), tree.read(file)?);
        let is_inside = Path::new(&path).starts_with(inside);
        let Ok(decoded) = crate::text::decode(&bytes) else { continue };
        let text = String::from_utf8(bytes.clone()).unwrap_or_else(|_| decoded.clone().into_owned());
        match edit::documents(&text) {
            Ok(documents) => {
                let used_for = if render::is_kustomization(&path) { Use::Settings } else { Use::Objects };
                let (is_utf8, is_theirs) = (text.as_bytes() == bytes, graph.leaves_to_flux(&path));
                yaml_files.push(YamlFile { path, text, documents, used_for, is_inside, is_utf8, is_theirs });
            }
            Err(why) if is_inside && text.contains("fluxcd.io/v") => skipped.push(Problem::in_file(&path, why)),
            Err(_) => {}
        }
    }
    skipped.extend(yaml_files.iter().filter(|file| file.is_inside).filter_map(why_left));
    find_uses(tree, &mut yaml_files)?;
    Ok(yaml_files)
}

fn why_left(file: &YamlFile) -> Option<Problem> {
    let is_concerned = |object: &Value| flux::concerns(&ObjectId::of(object));
    let mut documents = file.documents.iter().map(|(_, document)| document);
    // Rewritten, a resource that Flux applies would be pruned by it.
    if file.is_theirs && documents.clone().any(is_concerned) {
        return Some(Problem::in_file(&file.path, "Flux applies it, or it goes to another cluster"));
    }
    let has_list = documents.any(|list| items(&list["items"]).any(is_concerned));
    has_list.then(|| Problem::in_file(&file.path, "the items of a List are not rewritten; make each a document"))
}

fn find_uses(tree: &dyn Tree, yaml_files: &mut [YamlFile]) -> io::Result<()> {
    let mut uses = HashMap::new();
    for yaml_file in &*yaml_files {
        let directory = yaml_file.path.rsplit_once('/').unwrap_or_default().0;
        for (_, document) in &yaml_file.documents {
            let is_builtin = document["apiVersion"] == "builtin";
            if !is_builtin && !render::is_kustomization(&yaml_file.path) {
                continue;
            }
            let listed = |lists: &'static [&str]| lists.iter().flat_map(|list| items(&document[list]));
            let patches = listed(&["patches", "patchesJson6902", "patchesStrategicMerge", "paths"]).chain([document]);
            let patches = patches.map(|entry| (entry, Use::Patch(patches::selected(&entry["target"]))));
            for (entry, used_for) in
                patches.chain(listed(&["configurations", "replacements"]).map(|it| (it, Use::Settings)))
            {
                let Some(path) = entry.as_str().or(entry["path"].as_str()) else { continue };
                uses.extend(resolve(tree, &format!("{directory}/{path}"))?.map(|path| (path, used_for)));
            }
            uses.extend(is_builtin.then(|| (yaml_file.path.clone(), Use::Settings)));
        }
    }
    for yaml_file in yaml_files {
        // A Flux Kustomization may be in a file of that name.
        let is_theirs = yaml_file.documents.iter().any(|(_, document)| flux::concerns(&ObjectId::of(document)));
        let is_patch = yaml_file.documents.iter().any(|(_, document)| document["$patch"].is_string());
        let by_itself = if is_patch {
            Use::Patch(None)
        } else if is_theirs {
            Use::Objects
        } else {
            yaml_file.used_for
        };
        yaml_file.used_for = uses.get(&yaml_file.path).copied().unwrap_or(by_itself);
    }
    Ok(())
}
