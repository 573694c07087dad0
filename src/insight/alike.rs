//! Plans that read the same, as one change to a fleet gives.

use std::collections::HashMap;

use serde_json::json;

use crate::engine::Resource;
use crate::plan::{Plan, list};

/// The namespaces that it changes something in, in the order of their first change.
fn namespaces(plan: &Plan) -> Vec<&str> {
    let mut all = Vec::new();
    for namespace in plan.changes.iter().map(|change| change.object.namespace.as_str()) {
        if !namespace.is_empty() && !all.contains(&namespace) {
            all.push(namespace);
        }
    }
    all
}

/// Equal for plans that differ in nothing that is shown but their namespaces. `None` if people have had their say on it.
fn likeness(resource: &Resource, plan: &Plan) -> Option<String> {
    let (names, mut changes) = (namespaces(plan), plan.changes.clone());
    for change in &mut changes {
        let position = names.iter().position(|name| *name == change.object.namespace);
        change.object = change.object.in_namespace(&position.map(|index| index.to_string()).unwrap_or_default());
    }
    let has_remarks =
        resource.status.decisions_on(plan.id.as_str()).next().is_some() || resource.newer_failure(plan).is_some();
    let progress = resource.decision_lines(plan.id.as_str());
    (!has_remarks).then(|| json!([resource.id.kind, plan.purpose, plan.commits, progress, changes]).to_string())
}

/// Groups, each with at least one plan. The first of a group stands for all.
pub fn alike(plans: Vec<(Resource, Plan)>) -> Vec<Vec<(Resource, Plan)>> {
    let (mut groups, mut known) = (Vec::<Vec<_>>::new(), HashMap::new());
    for (resource, plan) in plans {
        let index = likeness(&resource, &plan).map_or(groups.len(), |key| *known.entry(key).or_insert(groups.len()));
        match groups.get_mut(index) {
            Some(group) => group.push((resource, plan)),
            None => groups.push(vec![(resource, plan)]),
        }
    }
    groups
}

/// What sets a plan apart from the first of its group.
pub fn difference(first: &Plan, other: &Plan) -> String {
    let own = namespaces(other);
    if own == namespaces(first) { String::new() } else { format!(", in {}", list(own, " and ")) }
}
