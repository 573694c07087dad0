//! What is wrong between objects: duplicates, references that lead nowhere, and cycles.

use std::collections::{BTreeSet, HashMap};

use super::schema::Fault;
use crate::api::crd::{KINDS, kind_info};
use crate::api::{ApprovalMode, Common, ObjectId};
use crate::cluster::items;
use crate::ownership::cycle;
use crate::render::Problem;
use crate::repository::{self, Object, Site};

pub fn duplicates(site: &Site) -> Vec<Problem> {
    let mut first = HashMap::new();
    let repeated = site.objects().filter_map(|object| {
        let (earlier, id): (&Object, _) = (first.insert(&object.id, object)?, &object.id);
        Some(object.manifest.problem(match (&earlier.owner, &object.owner) {
            (Some(one), Some(other)) if one != other => format!("both {one} and {other} would apply {id}"),
            _ => format!("{id} is already defined at {}", earlier.manifest.place()),
        }))
    });
    repeated.collect()
}

/// `is_defined` says whether any site has a resource.
pub fn dangling(resource: &Object, is_defined: &dyn Fn(&ObjectId) -> bool) -> Vec<Fault> {
    let spec = resource.spec();
    let Common { source, upstreams, depends_on, stages, .. } = Common::read(&resource.id, &spec);
    let source_field =
        ["sourceRef", "chartRef", "chart"].into_iter().find(|field| !spec[field].is_null()).unwrap_or_default();
    let mut named: Vec<_> = source.into_iter().map(|id| (format!("spec.{source_field}"), id)).collect();
    named.extend(upstreams.into_iter().enumerate().map(|(index, id)| (format!("spec.sources[{index}]"), id)));
    named.extend(depends_on.into_iter().enumerate().map(|(index, id)| (format!("spec.dependsOn[{index}]"), id)));
    named.extend(stages.into_iter().enumerate().map(|(index, id)| (format!("spec.promotion.after[{index}]"), id)));
    for (index, target) in items(&spec["resources"]).enumerate().filter(|(_, target)| target["name"] != "*") {
        if let (Some(kind), Some(name)) = (target["kind"].as_str().filter(|kind| *kind != "*"), target["name"].as_str())
        {
            let namespace = target["namespace"].as_str().unwrap_or(&resource.id.namespace);
            named.push((format!("spec.resources[{index}]"), ObjectId::resource(kind, namespace, name)));
        }
    }
    let is_given = |id: &ObjectId| repository::is_given(id) || id.to_string().contains("${") || id.namespace == "*";
    let faults =
        named.into_iter().filter(|(_, id)| !is_given(id) && !is_defined(id)).map(|(field, id)| {
            match kind_info(&id.kind) {
                Some(_) => (field, format!("names {id}, which is not defined here")),
                None => (field, format!("has a kind that is not one of {}", KINDS.map(|info| info.kind).join(", "))),
            }
        });
    faults.collect()
}

/// It looks like four eyes, and asks no one.
pub fn idle_rule(resource: &Object) -> Option<Fault> {
    let spec = resource.spec();
    let is_auto_by_default =
        spec["approvePlan"].is_null() && ApprovalMode::of(&resource.id.kind, &spec) == ApprovalMode::Auto;
    let cause = "needs spec.approvePlan: with the default, auto, hardly a plan waits for the approvers";
    (spec["approval"].is_object() && is_auto_by_default).then(|| ("spec.approval".to_owned(), cause.to_owned()))
}

/// A source in another namespace that admits none. Which it admits depends on labels that only the cluster knows.
pub fn closed_source(resource: &Object, all: &[&Object]) -> Option<Fault> {
    let spec = resource.spec();
    let source = Common::read(&resource.id, &spec).source.filter(|source| source.namespace != resource.id.namespace)?;
    let mut definitions = all.iter().filter(|other| other.id == source).peekable();
    let is_placed = resource.owner.is_some() || !resource.manifest.id.namespace.is_empty();
    let is_closed =
        is_placed && definitions.peek().is_some() && definitions.all(|source| source.spec()["accessFrom"].is_null());
    let field = ["sourceRef", "chartRef", "chart"].into_iter().find(|field| !spec[field].is_null())?;
    let cause = format!("names {source}, which needs spec.accessFrom, or the daemon --allow-cross-namespace-refs");
    is_closed.then(|| (format!("spec.{field}"), cause))
}

/// Each once. A site's own definition of a resource counts before that of `others`.
pub fn cycles<'a>(site: &'a Site, others: &[&'a Object]) -> Vec<(&'a Object, Fault)> {
    let own: Vec<_> = site.objects().filter(|object| object.id.is_resource()).collect();
    let mut edges = HashMap::new();
    for resource in others.iter().chain(&own) {
        let spec = resource.spec();
        let Common { depends_on, stages, .. } = Common::read(&resource.id, &spec);
        let mut awaited = [depends_on, stages].concat();
        // Waiting for a child's health is an edge too.
        let children = own.iter().filter(|child| {
            spec["wait"] == true && child.owner.as_ref() == Some(&resource.id) && child.id != resource.id
        });
        awaited.extend(children.map(|child| child.id.clone()));
        edges.insert(&resource.id, awaited);
    }
    let from = |id: &ObjectId| edges.get(id).cloned().unwrap_or_default();
    let mut told = BTreeSet::new();
    let found = own.into_iter().filter_map(|resource| {
        let path = cycle(&resource.id, &from(&resource.id), &from)
            .filter(|path| told.insert(BTreeSet::from_iter(path.clone())))?;
        let names: Vec<_> = path.iter().map(ObjectId::to_string).collect();
        let field = if resource.common().stages.contains(path.get(1)?) { "spec.promotion" } else { "spec.dependsOn" };
        Some((resource, (field.to_owned(), format!("makes a cycle: {}", names.join(" -> ")))))
    });
    found.collect()
}
