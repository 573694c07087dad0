//! Whether the rewritten files give the objects that `run --flux` makes of the present ones.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;

use serde_json::Value;

use crate::api::ObjectId;
use crate::api::crd::{HELM_REPOSITORY, KUSTOMIZATION};
use crate::api::peers::counterpart;
use crate::flux::{Finding, Remark};
use crate::plan::diff;
use crate::repository::{Graph, Object};
use crate::source::{File, Tree};

/// A working copy with some files as they are going to be.
pub struct Rewritten<'a>(pub &'a dyn Tree, pub &'a BTreeMap<String, String>);

impl Tree for Rewritten<'_> {
    fn files(&self) -> &[File] {
        self.0.files()
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        self.1.get(&file.path).map_or_else(|| self.0.read(file), |text| Ok(text.clone().into_bytes()))
    }
}

/// Without what must differ, or has no effect. A default that was written into a base stays when a patch changes what it was for.
fn essence(object: &Object) -> Value {
    let mut value = object.manifest.value();
    let (is_kustomization, spec) = (object.id.kind == KUSTOMIZATION.kind, value["spec"].clone());
    let is_pinned = ["tag", "semver", "name"].iter().any(|other| spec["ref"][other].is_string());
    let is_published = spec["chart"]["spec"]["sourceRef"]["kind"] == HELM_REPOSITORY.kind;
    for (parent, field, is_idle) in
        [("/spec/ref", "branch", is_pinned), ("/spec/chart/spec", "reconcileStrategy", is_published)]
    {
        let parent =
            value.pointer_mut(parent).and_then(Value::as_object_mut).filter(|_| is_idle && object.id.is_resource());
        if let Some(fields) = parent {
            fields.remove(field);
        }
    }
    if let Some(spec) = value.get_mut("spec").and_then(Value::as_object_mut).filter(|_| object.id.is_resource()) {
        let is_ignored = spec.get("wait") == Some(&Value::Bool(true));
        spec.retain(|name, _| {
            !(is_kustomization && ["patches", "timeout", "retryInterval", "compatibility"].contains(&&**name)
                || is_ignored && name == "healthChecks")
        });
        spec.retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    value
}

/// `gaps` are those that the present files have.
pub fn differences(before: &Graph, after: &Graph, gaps: &[Finding]) -> BTreeSet<Finding> {
    let mut successors: HashMap<_, Vec<_>> = HashMap::new();
    for object in after.objects() {
        successors.entry((&object.owner, &object.id)).or_default().push(object);
    }
    let mut found = BTreeSet::new();
    let known: HashSet<_> = before.problems().map(|problem| &problem.file).collect();
    for problem in after.problems().filter(|problem| !known.contains(&problem.file)) {
        let remark =
            Remark { field: "patches".into(), text: format!("rewrite this by hand, or else: {}", problem.cause) };
        let resource = ObjectId::new("", "", "", "");
        found.insert(Finding { file: problem.file.clone(), line: problem.line.unwrap_or_default(), resource, remark });
    }
    // What does not build has no objects, and naming each would bury the cause.
    let builds = found.is_empty();
    for object in before.objects() {
        let others = successors.get(&(&object.owner, &object.id)).map_or(&[][..], Vec::as_slice);
        if others.iter().any(|other| other.manifest.digest == object.manifest.digest) {
            continue;
        }
        let nearest = others.iter().map(|other| diff(&essence(object), &essence(other))).min_by_key(Vec::len);
        let field = match nearest {
            Some(differences) => differences.into_iter().next().map(|difference| difference.path),
            None => builds.then(|| "metadata.name".to_owned()),
        };
        let text =
            "it would come out differently; migrate what patches it too, or write that into its own file".to_owned();
        found.extend(field.map(|field| Finding::about(&object.manifest, Remark { field, text })));
    }
    let known: HashSet<_> = before.objects().map(|object| (&object.owner, &object.id)).collect();
    let unbuilt: HashSet<_> =
        gaps.iter().filter_map(|gap| counterpart(&gap.resource)).map(|id| id.in_namespace("")).collect();
    for added in after.objects().filter(|object| !known.contains(&(&object.owner, &object.id))) {
        let text = "it is left out now, and would be applied; rewrite the patch that deletes it by hand".to_owned();
        // What no Kustomization applies has no effect.
        let matters = added.owner.is_some() && !unbuilt.contains(&added.id.in_namespace(""));
        found.extend(matters.then(|| Finding::about(&added.manifest, Remark { field: "metadata.name".into(), text })));
    }
    found
}
