//! Questions about how resources relate. `get` looks a resource up.

use std::collections::HashSet;
use std::sync::Arc;

use super::Resource;
use crate::api::ObjectId;

pub type Lookup<'a> = &'a dyn Fn(&ObjectId) -> Option<Arc<Resource>>;

/// A path from `start` back to itself that leaves by one of `first`, with both ends.
pub fn cycle(
    start: &ObjectId,
    first: &[ObjectId],
    edges: &dyn Fn(&ObjectId) -> Vec<ObjectId>,
) -> Option<Vec<ObjectId>> {
    let mut seen = HashSet::new();
    let mut path = vec![(start.clone(), first.to_vec())];
    while let Some((_, ahead)) = path.last_mut() {
        match ahead.pop() {
            None => drop(path.pop()),
            Some(next) if next == *start => return Some(path.into_iter().map(|(id, _)| id).chain([next]).collect()),
            Some(next) if seen.insert(next.clone()) => path.push((next.clone(), edges(&next))),
            Some(_) => {}
        }
    }
    None
}

/// Parent, grandparent and so on. Ends with the resource itself if it applies itself, directly or not.
pub fn ancestors(resource: &Resource, get: Lookup) -> Vec<Arc<Resource>> {
    let mut chain: Vec<Arc<Resource>> = Vec::new();
    let mut next = resource.parent.clone();
    while let Some(parent) = next.filter(|id| chain.iter().all(|known| known.id != *id)).and_then(|id| get(&id)) {
        next = parent.parent.clone();
        chain.push(parent);
    }
    chain
}

/// The resources that must be gone before `resource` is torn down.
pub fn dependents(resource: &Resource, all: &[Arc<Resource>], get: Lookup) -> Vec<Arc<Resource>> {
    let id = &resource.id;
    let above = ancestors(resource, get);
    let edges = |id: &ObjectId| get(id).map(|resource| resource.common.depends_on.clone()).unwrap_or_default();
    let blocks = |other: &Resource| {
        let deleting = other.deleted_at.is_some();
        // A source outlasts the teardown of its readers, but they do not need it in order to go on existing.
        let needs_it = other.common.depends_on.contains(id) || deleting && other.common.source.as_ref() == Some(id);
        needs_it
            && (!deleting || other.has_finalizer())
            // A parent waits for its children to go, so neither may wait for the other here.
            && above.iter().all(|ancestor| ancestor.id != other.id)
            && ancestors(other, get).iter().all(|ancestor| ancestor.id != *id)
            && cycle(&other.id, std::slice::from_ref(id), &edges).is_none()
    };
    let mut found: Vec<_> = all.iter().filter(|other| other.id != *id && blocks(other)).cloned().collect();
    found.sort_by(|a, b| a.id.cmp(&b.id));
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::label;

    fn resource(name: &str, parent: Option<&str>, depends_on: &[&str]) -> Arc<Resource> {
        let labels = json!({label::OWNER_KIND: "K", label::OWNER_NAMESPACE: "n", label::OWNER_NAME: parent});
        let depends_on: Vec<_> = depends_on.iter().map(|name| json!({"name": name})).collect();
        Arc::new(Resource::read(&json!({
            "apiVersion": "moorline.dev/v1",
            "kind": "K",
            "metadata": {"name": name, "namespace": "n", "labels": labels},
            "spec": {"dependsOn": depends_on},
        })))
    }

    fn names(ids: &[ObjectId]) -> Vec<&str> {
        ids.iter().map(|id| id.name.as_str()).collect()
    }

    #[test]
    fn a_cycle_is_found_only_by_its_members() {
        let all = [resource("a", None, &["b"]), resource("b", None, &["x", "c"]), resource("c", None, &["b"])];
        let edges =
            |id: &ObjectId| all.iter().filter(|r| r.id == *id).flat_map(|r| r.common.depends_on.clone()).collect();
        let from = |index: usize| cycle(&all[index].id, &all[index].common.depends_on, &edges);
        assert_eq!(from(0), None);
        assert_eq!(names(&from(1).unwrap()), ["b", "c", "b"]);
    }

    #[test]
    fn cycles_and_family_do_not_block_teardown() {
        let all = [
            resource("base", Some("top"), &["loop"]),
            resource("app", None, &["base"]),
            resource("loop", None, &["base"]),
            resource("child", Some("base"), &["base"]),
            resource("top", Some("top"), &["base"]),
        ];
        let get = |id: &ObjectId| all.iter().find(|resource| resource.id == *id).cloned();
        assert_eq!(Vec::from_iter(dependents(&all[0], &all, &get).iter().map(|found| found.id.name.clone())), ["app"]);
    }
}
