//! Whether the rewritten files give the objects that `run --flux` makes of the present ones.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
};

use serde_json::Value;

use crate::{
    cli::check::sites::{Object, Site},
    flux::{Finding, Remark},
    plan::{ObjectId, diff},
    source::{File, Tree},
};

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

/// Without what must differ. A timer that is derived from another stays behind when a patch changes that one.
fn essence(object: &Object) -> Value {
    let mut value = object.manifest.value();
    if let Some(spec) = value.get_mut("spec").and_then(Value::as_object_mut).filter(|_| object.id.is_resource()) {
        let is_ignored = spec.get("wait") == Some(&Value::Bool(true));
        spec.retain(|name, _| {
            !["patches", "timeout", "retryInterval"].contains(&&**name) && !(is_ignored && name == "healthChecks")
        });
        spec.retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    value
}

pub fn differences(before: &[Site], after: &[Site]) -> BTreeSet<Finding> {
    let mut successors: HashMap<_, Vec<_>> = HashMap::new();
    for object in after.iter().flat_map(|site| &site.objects) {
        successors.entry((&object.owner, &object.id)).or_default().push(object);
    }
    let mut found = BTreeSet::new();
    let known: HashSet<_> = before.iter().flat_map(|site| &site.problems).map(|problem| &problem.file).collect();
    for problem in after.iter().flat_map(|site| &site.problems).filter(|problem| !known.contains(&problem.file)) {
        let remark =
            Remark { field: "patches".into(), text: format!("rewrite this by hand, or else: {}", problem.cause) };
        let resource = ObjectId::new("", "Kustomization", "", &problem.file);
        found.insert(Finding { file: problem.file.clone(), line: problem.line.unwrap_or_default(), resource, remark });
    }
    // What does not build has no objects, and naming each would bury the cause.
    let builds = found.is_empty();
    for object in before.iter().flat_map(|site| &site.objects) {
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
            "it would come out differently; move what a patch or a transformer does to it into its own file".to_owned();
        found.extend(field.map(|field| Finding::about(&object.manifest, Remark { field, text })));
    }
    found
}
