//! Which resources read a file that has changed. It runs no program, and asks no server.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::draft::Kind;
use super::estate::Files;
use crate::api::{HelmReleaseSpec, KustomizationSpec, Lifecycle, ResourceSetSpec, TerraformSpec};
use crate::engine::Resource;
use crate::kinds::helm_release::read_chart;
use crate::render::{Reads, Recipe};
use crate::source::paths::{find, plain};
use crate::source::{File, Tree};
use crate::terraform::Job;

/// Notes what is read of it.
struct Noting<'a> {
    tree: &'a dyn Tree,
    paths: Mutex<Vec<String>>,
}

impl Tree for Noting<'_> {
    fn files(&self) -> &[File] {
        self.tree.files()
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        self.paths.lock().push(file.path.clone());
        self.tree.read(file)
    }
}

/// What all the patterns begin with, up to the first wildcard. `None` without a pattern.
fn common_directory(patterns: impl Iterator<Item = String>) -> Option<String> {
    let is_literal = |part: &&str| !part.contains(['*', '?', '[', '{', '\\']);
    patterns.fold(None, |common: Option<String>, pattern| {
        let pairs = pattern.split('/').take_while(is_literal).zip(common.as_ref().unwrap_or(&pattern).split('/'));
        Some(Vec::from_iter(pairs.take_while(|(own, other)| own == other).map(|(own, _)| own)).join("/"))
    })
}

/// With the directory that it names. `None` if that cannot be told.
fn reads(resource: &Resource, tree: &Arc<dyn Tree>) -> Option<(String, Reads)> {
    match Kind::of(resource)? {
        Kind::Kustomization => {
            let spec: KustomizationSpec = resource.spec().ok()?;
            Some((spec.path.clone(), Recipe::of(&spec).reads(&**tree).ok()?))
        }
        // Any file below where a pattern begins may add an input, and finding out is cheap.
        Kind::Set => {
            let spec: ResourceSetSpec = resource.spec().ok()?;
            let patterns = spec.providers().flat_map(|provider| provider.directories.iter().chain(&provider.files));
            let directory = common_directory(patterns.map(|pattern| plain(&pattern.path)))?;
            let below = tree.files().iter().filter(|file| Path::new(&file.path).starts_with(&directory));
            let files = below.map(|file| file.path.clone()).collect();
            Some((directory, Reads { files, ..Reads::default() }))
        }
        Kind::Release => {
            let named = resource.spec::<HelmReleaseSpec>().ok()?.chart.map(|template| template.spec);
            let noting = Noting { tree: &**tree, paths: Mutex::default() };
            let has_problems = read_chart(&noting, named.as_ref()).is_err();
            let reads = Reads { files: noting.paths.into_inner(), has_problems, ..Reads::default() };
            Some((named.map(|named| named.chart).unwrap_or_default(), reads))
        }
        Kind::Module => {
            let spec: TerraformSpec = resource.spec().ok()?;
            let files = Job::files(&spec, tree.clone());
            let reads = Reads { has_problems: files.is_err(), files: files.unwrap_or_default(), ..Reads::default() };
            Some((spec.path, reads))
        }
    }
}

/// Blocks.
pub fn touched(readers: Vec<Arc<Resource>>, Files { tree, changed, .. }: &Files) -> Vec<Arc<Resource>> {
    // A link changes what any path through it means.
    let has_link =
        |changed: &BTreeSet<String>| changed.iter().any(|path| find(&**tree, path).is_some_and(|file| file.link));
    let Some(changed) = changed.as_deref().filter(|changed| !has_link(changed)) else { return readers };
    let removed = Vec::from_iter(changed.iter().filter(|path| find(&**tree, path).is_none()));
    let is_touched = |reader: &Arc<Resource>| {
        let Some((directory, reads)) = reads(reader, tree) else { return false };
        let directory = plain(&directory);
        let is_below = |path: &String| directory.is_empty() || Path::new(path).starts_with(&directory);
        // One that fails already must not fail every change.
        let is_newly_broken =
            reads.has_problems && reader.status.lifecycle != Lifecycle::Error && !reader.common.suspend;
        reads.files.iter().any(|path| changed.contains(path))
            || removed.iter().copied().any(is_below)
            || reads.has_problems && changed.iter().any(is_below)
            || is_newly_broken
    };
    readers.into_iter().filter(|reader| !changed.is_empty() && is_touched(reader)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::source::Memory;
    use crate::source::tarball::Member;

    #[test]
    fn a_resource_is_touched_by_what_it_reads_or_has_read() {
        let files = [
            ("plain/a.yaml", "{}"),
            ("plain/README.md", ""),
            ("overlay/kustomization.yaml", "resources: [../base]"),
            ("base/kustomization.yaml", "resources: [b.yaml]"),
            ("base/b.yaml", "{}"),
            ("base/unused.yaml", "{}"),
            (
                "chart/Chart.yaml",
                "{name: a, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
            ),
            ("lib/Chart.yaml", "{name: lib, version: 1.0.0}"),
            ("module/main.tf", "module \"m\" { source = \"../shared\" }"),
            ("shared/main.tf", ""),
            ("fleet/us/apps/a.yaml", "{}"),
        ];
        let resource = |kind: &str, name: &str, lifecycle: &str| {
            let source = json!({"kind": "GitRepository", "name": "r"});
            let chart = json!({"chart": {"spec": {"chart": name, "sourceRef": source}}});
            let spec =
                if kind == "HelmRelease" { chart } else { json!({"path": format!("./{name}"), "sourceRef": source}) };
            let status = json!({"lifecycle": lifecycle});
            Arc::new(Resource::read(&json!({"kind": kind, "metadata": {"name": name}, "spec": spec, "status": status})))
        };
        let set = |name: &str, from: serde_json::Value| {
            let spec = json!({"inputsFrom": from, "resources": []});
            Arc::new(Resource::read(&json!({"kind": "ResourceSet", "metadata": {"name": name}, "spec": spec})))
        };
        let readers = vec![
            resource("Kustomization", "plain", "Active"),
            resource("Kustomization", "overlay", "Active"),
            resource("Kustomization", "broken", "Error"),
            resource("HelmRelease", "chart", "Active"),
            resource("Terraform", "module", "Active"),
            set("sites", json!([{"files": {"path": "fleet/eu/*.yaml"}}, {"directories": {"path": "./fleet/*/apps"}}])),
            set("previews", json!([{"pullRequests": {"labels": ["preview"]}}])),
        ];
        for (path, is_removed, expected) in [
            ("plain/a.yaml", false, "plain"),
            ("plain/gone.yaml", true, "plain"),
            ("plain/README.md", false, ""),
            ("plainer/gone.yaml", true, ""),
            ("base/b.yaml", false, "overlay"),
            ("base/b.yaml", true, "overlay"),
            ("base/unused.yaml", false, ""),
            ("broken/gone.yaml", true, "broken"),
            ("lib/Chart.yaml", false, "chart"),
            ("shared/main.tf", false, "module"),
            ("fleet/us/apps/a.yaml", false, "sites"),
            ("fleet/eu/gone.yaml", true, "sites"),
        ] {
            let member = |text: &str| Member { content: text.into(), link: false, executable: false };
            let kept = files.iter().filter(|(name, _)| !is_removed || *name != path);
            let tree = Memory::from(BTreeMap::from_iter(kept.map(|(name, text)| ((*name).to_owned(), member(text)))));
            let files = Files {
                tree: Arc::new(tree),
                revision: String::new(),
                changed: Some(Arc::new([path.to_owned()].into())),
            };
            let names = Vec::from_iter(touched(readers.clone(), &files).iter().map(|one| one.id.name.clone()));
            assert_eq!(names.join(" "), expected, "{path}");
        }
    }
}
