//! Works out what a working copy would put into which cluster.
//!
//! What no Kustomization applies is an entry. The entries of one directory, with all that their Kustomizations apply, are a
//! site: two sites may well define the same objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::rc::Rc;

use super::build::{Builder, Child, Node};
use super::object::Object;
use crate::api::ObjectId;
use crate::flux::Dialect;
use crate::process::in_parallel;
use crate::render::{self, Problem, Recipe};
use crate::source::{Tree, paths};

#[derive(Default)]
pub struct Site {
    pub(super) nodes: Vec<Rc<Node>>,
    /// Its Kustomizations whose files are elsewhere.
    pub(super) foreign: Vec<Object>,
    /// Manifests that a kustomization file above them leaves out.
    pub unlisted: Vec<Problem>,
    /// Those that its entries and its Kustomizations read.
    pub(super) files: HashSet<String>,
    /// Those that are read by Kustomizations that stay Flux's, or that apply to another cluster.
    pub(super) files_of_flux: HashSet<String>,
    /// Its Kustomizations, each with whether it is Flux's. The first definition counts, so a circle ends.
    visited: HashSet<(ObjectId, bool)>,
}

impl Site {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.nodes.iter().flat_map(|node| &node.objects)
    }

    /// Adds what the children of `entry` apply, and what theirs do. Of what Flux goes on applying, only the files count.
    fn follow(&mut self, builder: &mut Builder, entry: &Node) -> io::Result<()> {
        let mut ahead = entry.children.clone();
        while let Some(child) = ahead.pop() {
            let is_kept = child.is_kept;
            if !self.visited.insert((child.kustomization.id.clone(), is_kept)) {
                continue;
            }
            let Some(node) = builder.node(&child)? else {
                if !is_kept {
                    self.foreign.push(child.kustomization);
                }
                continue;
            };
            let mut children = node.children.clone();
            children.iter_mut().for_each(|child| child.is_kept |= is_kept);
            children.retain(|child| !self.visited.contains(&(child.kustomization.id.clone(), child.is_kept)));
            builder.prepare(children.iter())?;
            ahead.extend(children);

            self.files.extend(node.files.iter().cloned());
            if is_kept || node.is_remote {
                self.files_of_flux.extend(node.files.iter().cloned());
            }
            if !is_kept {
                self.nodes.push(node);
            }
        }
        Ok(())
    }
}

/// A file or a kustomization that can be rendered by itself, and so may be an entry.
struct Unit<'a> {
    path: &'a str,
    /// `None` for one that can lead nowhere, until it turns out to be an entry.
    node: Option<Rc<Node>>,
    is_left_out: bool,
    /// A Kustomization in another unit leads to it.
    is_applied: bool,
}

impl Unit<'_> {
    fn children(&self) -> impl Iterator<Item = &Child> + Clone {
        self.node.iter().flat_map(|node| &node.children)
    }
}

/// Whether building it may give a Kustomization or a source. Most units give neither, and a Kustomization builds them anyway.
fn may_lead_on(tree: &dyn Tree, path: &str) -> io::Result<bool> {
    const KINDS: [&str; 5] = ["Kustomization", "ResourceSet", "GitRepository", "ExternalArtifact", "ArtifactGenerator"];
    if !render::is_kustomization(path) {
        return Ok(true);
    }
    let reads = Recipe::plain(path).reads(tree)?;
    for file in
        reads.files.iter().filter(|file| !render::is_kustomization(file)).filter_map(|file| paths::find(tree, file))
    {
        let bytes = tree.read(file)?;
        let text = crate::text::searchable(&bytes);
        if KINDS.iter().any(|kind| text.contains(kind)) {
            return Ok(true);
        }
    }
    Ok(reads.is_remote)
}

/// Builds those that `is_wanted` picks, side by side.
fn build(builder: &mut Builder, units: &mut [Unit], is_wanted: impl Fn(&Unit) -> io::Result<bool>) -> io::Result<()> {
    let mut wanted = Vec::new();
    for unit in units.iter_mut().filter(|unit| unit.node.is_none()) {
        if is_wanted(unit)? {
            wanted.push(unit);
        }
    }
    let (checkout, runs, paths) =
        (builder.checkout, &builder.runs, Vec::from_iter(wanted.iter().map(|unit| unit.path)));
    let nodes = in_parallel(&paths, |path| Node::of_entry(checkout, runs, path));
    for (unit, node) in wanted.into_iter().zip(nodes) {
        builder.sources.add(&unit.node.insert(Rc::new(node?)).objects);
    }
    Ok(())
}

/// Those that nothing else applies come first. What is left after them applies itself, or goes round in a circle.
fn units<'a>(builder: &mut Builder<'a>, inside: &str) -> io::Result<Vec<Unit<'a>>> {
    let checkout = builder.checkout;
    let unit = |(path, is_left_out)| Unit { path, node: None, is_left_out, is_applied: false };
    let mut units = Vec::from_iter(render::units(checkout.tree, inside)?.into_iter().map(unit));
    build(builder, &mut units, |unit| may_lead_on(checkout.tree, unit.path))?;

    let listed = units.iter().filter(|unit| !unit.is_left_out);
    builder.prepare(listed.clone().flat_map(Unit::children))?;
    let (mut applied, mut covered) = (HashSet::new(), BTreeSet::new());
    for unit in listed {
        let Some(node) = &unit.node else { continue };
        let mut alone = Site::default();
        alone.follow(builder, node)?;
        applied.extend(alone.files.into_iter().filter(|file| file != unit.path));
        let directories = alone.nodes.iter().filter_map(|node| Some(format!("{}/", node.directory.as_ref()?)));
        covered.extend(directories.filter(|directory| !unit.path.starts_with(directory)));
    }
    for unit in &mut units {
        unit.is_applied = applied.contains(unit.path);
        // An app that is commented out of its kustomization file is no entry of its own.
        if checkout.dialect == Dialect::Flux && !unit.is_applied {
            unit.is_left_out |= covered.iter().any(|directory| unit.path.starts_with(directory));
        }
    }
    build(builder, &mut units, |unit| Ok(!unit.is_applied))?;
    units.sort_by_key(|unit| (unit.is_left_out, unit.is_applied));
    Ok(units)
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn find(builder: &mut Builder, inside: &str) -> io::Result<Vec<Site>> {
    let units = units(builder, inside)?;
    let is_head = |unit: &&Unit| !unit.is_applied && unit.children().any(|child| !child.is_kept);
    let heads: Vec<_> = units.iter().filter(is_head).map(|unit| directory_of(unit.path)).collect();

    let mut sites = BTreeMap::<&str, (Site, Vec<(&str, Rc<Node>)>)>::new();
    for unit @ Unit { path, node, .. } in &units {
        if sites.values().any(|(site, _)| site.files.contains(*path)) {
            continue;
        }
        let node = match node {
            Some(node) => node.clone(),
            None => Rc::new(Node::of_entry(builder.checkout, &builder.runs, path)?),
        };
        let above = heads.iter().copied().filter(|head| head.is_empty() || path.starts_with(&format!("{head}/")));
        let (site, entries) =
            sites.entry(above.min_by_key(|head| head.len()).unwrap_or(directory_of(path))).or_default();
        if !unit.is_left_out {
            site.follow(builder, &node)?;
            entries.push((path, node));
        } else if node.skipped.is_empty() && !(node.objects.is_empty() && node.problems.is_empty()) {
            site.unlisted.push(Problem::in_file(path, "no kustomization file lists it"));
        }
    }
    for (site, entries) in sites.values_mut() {
        // One that its own site applies is there already.
        entries.retain(|(path, _)| !site.files.contains(*path));
        for (_, node) in entries {
            site.files.extend(node.files.iter().cloned());
            site.nodes.push(node.clone());
        }
    }
    Ok(sites.into_values().map(|(site, _)| site).collect())
}
