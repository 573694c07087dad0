//! Works out what a working copy would put into which cluster.
//!
//! What no Kustomization applies is an entry. The entries of one directory, with all that their Kustomizations apply, are a
//! site: two sites may well define the same objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::rc::Rc;

use super::build::{Builder, Node};
use super::object::Object;
use crate::api::ObjectId;
use crate::flux::Dialect;
use crate::process::in_parallel;
use crate::render::{self, Problem};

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
    node: Rc<Node>,
    is_left_out: bool,
    /// A Kustomization in another unit leads to it.
    is_applied: bool,
}

/// Those that nothing else applies come first. What is left after them applies itself, or goes round in a circle.
fn units<'a>(builder: &mut Builder<'a>, inside: &str) -> io::Result<Vec<Unit<'a>>> {
    let checkout = builder.checkout;
    let paths = render::units(checkout.tree, inside)?;
    let nodes = in_parallel(&paths, |(path, _)| Node::of_entry(checkout, path));
    let mut units = Vec::new();
    for ((path, is_left_out), node) in paths.into_iter().zip(nodes) {
        let node = Rc::new(node?);
        builder.sources.add(&node.objects);
        units.push(Unit { path, node, is_left_out, is_applied: false });
    }

    let listed = units.iter().filter(|unit| !unit.is_left_out);
    builder.prepare(listed.clone().flat_map(|unit| &unit.node.children))?;
    let (mut applied, mut covered) = (HashSet::new(), BTreeSet::new());
    for unit in listed {
        let mut alone = Site::default();
        alone.follow(builder, &unit.node)?;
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
    units.sort_by_key(|unit| (unit.is_left_out, unit.is_applied));
    Ok(units)
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn find(builder: &mut Builder, inside: &str) -> io::Result<Vec<Site>> {
    let units = units(builder, inside)?;
    let is_head = |unit: &&Unit| !unit.is_applied && unit.node.children.iter().any(|child| !child.is_kept);
    let heads: Vec<_> = units.iter().filter(is_head).map(|unit| directory_of(unit.path)).collect();

    let mut sites = BTreeMap::<&str, (Site, Vec<&Unit>)>::new();
    for unit @ Unit { path, node, .. } in &units {
        if sites.values().any(|(site, _)| site.files.contains(*path)) {
            continue;
        }
        let above = heads.iter().copied().filter(|head| head.is_empty() || path.starts_with(&format!("{head}/")));
        let (site, entries) =
            sites.entry(above.min_by_key(|head| head.len()).unwrap_or(directory_of(path))).or_default();
        if !unit.is_left_out {
            site.follow(builder, node)?;
            entries.push(unit);
        } else if node.skipped.is_empty() && !(node.objects.is_empty() && node.problems.is_empty()) {
            site.unlisted.push(Problem::in_file(path, "no kustomization file lists it"));
        }
    }
    for (site, entries) in sites.values_mut() {
        // One that its own site applies is there already.
        entries.retain(|entry| !site.files.contains(entry.path));
        for entry in entries {
            site.files.extend(entry.node.files.iter().cloned());
            site.nodes.push(entry.node.clone());
        }
    }
    Ok(sites.into_values().map(|(site, _)| site).collect())
}
