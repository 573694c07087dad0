//! All that can be found wrong in a working copy without a cluster.

mod chart;
mod relations;
mod schema;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::io;

use self::chart::Outcome;
use self::schema::Fault;
use crate::api::crd::{HELM_RELEASE, KUSTOMIZATION, TERRAFORM};
use crate::api::names::{API_VERSION, GROUP};
use crate::api::{HelmReleaseSpec, ObjectId};
use crate::flux::{Dialect, Finding};
use crate::render::{self, Problem};
use crate::repository::spec::spec_of;
use crate::repository::{Checkout, Graph, Location, Object, Stock};
use crate::source::Tree;
use crate::source::paths::find;

#[derive(Default)]
pub struct Report {
    pub problems: Vec<Problem>,
    pub skipped: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub objects: usize,
}

impl Report {
    /// Adds what is found within `inside`. With `may_cross`, a source may be in any namespace. Blocks, and needs a runtime.
    pub fn examine(&mut self, checkout: Checkout, inside: &str, may_cross: bool) -> io::Result<()> {
        let (graph, tree) = (Graph::read(checkout, inside)?, checkout.tree);
        let inputs: HashSet<_> = graph.nodes().flat_map(|node| &node.inputs).collect();
        for node in graph.nodes() {
            self.problems.extend_from_slice(&node.problems);
            self.skipped.extend(node.skipped.iter().filter(|notice| !inputs.contains(&notice.file)).cloned());
            self.warnings.extend_from_slice(&node.warnings);
            self.objects += node.objects.len();
        }
        let findings = graph.findings();
        if checkout.dialect == Dialect::Flux {
            let stock = Stock::take(&graph, inside, &findings)?;
            let not_carried = stock.not_carried();
            self.problems.extend(not_carried.iter().filter(|gap| graph.reads(&gap.file)).map(Finding::as_problem));
            self.skipped.extend(stock.strays.notes.iter().map(Finding::as_notice));
        }

        let resources: Vec<_> = graph.resources().collect();
        let defined: HashSet<_> = resources.iter().map(|resource| &resource.id).collect();
        let outside = LazyCell::new(|| checkout.resources_outside(inside));
        let is_defined = |id: &ObjectId| defined.contains(id) || outside.contains(&id.in_namespace(""));
        let told: HashSet<_> = findings.gaps.iter().map(|gap| (gap.file.as_str().into(), gap.line)).collect();
        for resource in resources.iter().filter(|resource| !told.contains(&resource.manifest.origin())) {
            let mut faults = schema::faults(&resource.manifest.value());
            faults.extend(relations::dangling(resource, &is_defined));
            faults.extend(relations::idle_rule(resource));
            if !may_cross {
                faults.extend(relations::closed_source(resource, &resources));
            }
            self.problems.extend(faults.into_iter().map(|fault| at_field(tree, resource, fault)));
            self.examine_files(&graph, resource);
        }
        for site in &graph.sites {
            for (resource, fault) in relations::cycles(site, &resources) {
                self.problems.push(at_field(tree, resource, fault));
            }
            self.problems.extend(relations::duplicates(site));
            self.skipped.extend_from_slice(&site.unlisted);
        }
        let is_misspelt = |group: &str| group != GROUP && strsim::damerau_levenshtein(group, GROUP) <= 3;
        for stray in graph.objects().filter(|object| is_misspelt(&object.id.group)) {
            self.problems.push(at_field(tree, stray, ("apiVersion".into(), format!("must be {API_VERSION}"))));
        }
        Ok(())
    }

    /// What a resource reads of its source. A Kustomization's is built already.
    fn examine_files(&mut self, graph: &Graph, resource: &Object) {
        let (kind, path) = (resource.id.kind.as_str(), resource.path());
        if ![KUSTOMIZATION.kind, HELM_RELEASE.kind, TERRAFORM.kind].contains(&kind) {
            return;
        }
        let skip = |why: &str| resource.manifest.problem(format!("what {} applies: {why}", resource.id));
        let fault = |field: &str, cause: String| at_field(graph.checkout.tree, resource, (field.into(), cause));
        match graph.sources.locate(resource) {
            Location::Here => {}
            Location::Artifact(_) if kind == KUSTOMIZATION.kind => {}
            _ => return self.skipped.push(skip("its source is not this working copy")),
        }
        if kind == TERRAFORM.kind && !graph.sources.exists(&path) {
            self.problems.push(fault("spec.path", format!("{path} does not exist")));
        }
        if kind == HELM_RELEASE.kind
            && let Some(spec) = spec_of::<HelmReleaseSpec>(&resource.manifest.value())
        {
            match chart::render(graph.checkout, &resource.id, &spec) {
                Ok(Outcome::Rendered(problems)) => self.problems.extend(problems),
                Ok(Outcome::Skipped(why)) => self.skipped.push(skip(why)),
                Err(cause) => self.problems.push(fault("spec.chart", format!("does not render: {cause}"))),
            }
        }
    }
}

fn at_field(tree: &dyn Tree, resource: &Object, (field, cause): Fault) -> Problem {
    let mut problem = resource.manifest.problem(format!("{field} {cause}"));
    let line = |bytes: Vec<u8>| render::line_of(&bytes, problem.line?, &field);
    problem.line =
        find(tree, resource.manifest.file()).and_then(|file| tree.read(file).ok()).and_then(line).or(problem.line);
    problem
}
