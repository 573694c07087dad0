//! The repositories of a simulation: what their authors mean, and the mistakes that they commit with it.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use crate::api::ObjectId;

pub const SOURCES: usize = 2;

pub fn source(index: usize) -> ObjectId {
    ObjectId::resource("GitRepository", "home", &format!("repo{index}"))
}

/// A resource as its parent, or for a root a person, writes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub content: Content,
    pub depends_on: BTreeSet<ObjectId>,
    /// No daemon serves the shard that it names.
    pub is_unserved: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Directory {
        source: usize,
        path: usize,
    },
    /// A published chart, whose values say what it renders. `None` is a template error.
    Chart(Option<Manifests>),
}

/// With a spec for each that is a resource.
pub type Manifests = BTreeMap<ObjectId, Option<Spec>>;

/// One repository at one revision. A directory that does not render is left out.
#[derive(Clone, Default)]
pub struct Commit {
    pub revision: usize,
    pub directories: BTreeMap<usize, Manifests>,
    /// All that is meant to be there, or is declared by mistake.
    pub declared: BTreeSet<ObjectId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    DoesNotRender,
    MisspeltPath,
    MisspeltShard,
}

/// A resource as it is meant. Parents and dependencies have lower ranks, so a sound repository has no cycle.
struct Node {
    id: ObjectId,
    source: usize,
    parent: Option<usize>,
    is_chart: bool,
    depends_on: BTreeSet<usize>,
    objects: BTreeSet<ObjectId>,
    /// Objects of other nodes that it declares too, by mistake.
    duplicates: BTreeSet<ObjectId>,
    mistake: Option<Mistake>,
}

/// A name is never used twice, so whatever is not meant now will never be meant again.
#[derive(Default)]
pub struct Git {
    /// By rank.
    nodes: BTreeMap<usize, Node>,
    names: usize,
    revision: usize,
    /// The rank of a root that is promoted. It gets no chart, since a child's prune does not wait for its own next spec.
    pub production: Option<usize>,
}

impl Git {
    pub fn new() -> Self {
        let mut git = Self::default();
        for source in [0, 0, 1] {
            git.add_node(source, None, false);
        }
        git
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn add_node(&mut self, source: usize, parent: Option<usize>, is_chart: bool) -> usize {
        let id = ObjectId::resource(if is_chart { "HelmRelease" } else { "Kustomization" }, "home", &self.name("r"));
        let (depends_on, objects, duplicates) = Default::default();
        self.nodes
            .insert(self.names, Node { id, source, parent, is_chart, depends_on, objects, duplicates, mistake: None });
        self.names
    }

    fn pick(&self, rng: &mut SmallRng, fits: impl Fn(usize, &Node) -> bool) -> Option<usize> {
        self.nodes.iter().filter(|(rank, node)| fits(**rank, node)).map(|(rank, _)| *rank).choose(rng)
    }

    fn node(&mut self, rank: usize) -> &mut Node {
        self.nodes.get_mut(&rank).unwrap()
    }

    /// Makes one random edit, if it finds something to make it on.
    pub fn edit(&mut self, rng: &mut SmallRng) -> Option<()> {
        let rank = self.pick(rng, |_, _| true)?;
        let Node { source, parent, is_chart, .. } = self.nodes[&rank];
        let object = self.nodes[&rank].objects.iter().choose(rng).cloned();
        let sibling = self.pick(rng, |other, node| other != rank && node.source == source);
        match rng.random_range(0..20) {
            0..=3 => {
                let object = self.new_object(rng);
                self.node(rank).objects.insert(object);
            }
            4 | 5 => _ = self.node(rank).objects.remove(&object?),
            6..=8 => self.move_object(object?, rank, sibling?),
            9..=11 if !is_chart && self.nodes.len() < 12 => {
                let is_chart = rng.random_bool(0.3) && self.production != Some(rank);
                let child = self.add_node(source, Some(rank), is_chart);
                if rng.random_bool(0.5) {
                    self.move_object(object?, rank, child);
                }
            }
            12 => parent.map(|_| self.remove_node(rank))?,
            13 => {
                let name = parent.map(|_| self.name("r"))?;
                let node = self.node(rank);
                node.id = ObjectId::resource(&node.id.kind, "home", &name);
                node.mistake = rng.random_bool(0.3).then_some(Mistake::MisspeltPath);
            }
            14 => {
                let new = self.pick(rng, |other, node| other < rank && node.source == source && !node.is_chart)?;
                if !is_chart || self.production != Some(new) {
                    self.node(rank).parent = parent.and(Some(new));
                }
            }
            15 | 16 => {
                let dependency = self.pick(rng, |other, _| other < rank)?;
                self.node(rank).depends_on.extend(parent.and(Some(dependency)));
            }
            17 => {
                let mistakes = [Mistake::DoesNotRender, Mistake::MisspeltPath, Mistake::MisspeltShard];
                self.node(rank).mistake = Some(*mistakes[..if parent.is_some() { 3 } else { 1 }].choose(rng)?);
            }
            18 => _ = self.node(sibling?).duplicates.insert(object?),
            _ => self.node(rank).mistake = None,
        }
        Some(())
    }

    fn new_object(&mut self, rng: &mut SmallRng) -> ObjectId {
        let objects = self.nodes.values().flat_map(|node| &node.objects);
        let namespace =
            objects.filter(|id| id.is_namespace()).choose(rng).map_or("default".into(), |id| id.name.clone());
        match rng.random_range(0..4) {
            0 => ObjectId::new("", "Namespace", "", &self.name("n")),
            1 => ObjectId::new("", "ConfigMap", &namespace, &self.name("c")),
            _ => ObjectId::new("", "PersistentVolumeClaim", &namespace, &self.name("v")),
        }
    }

    fn move_object(&mut self, object: ObjectId, from: usize, to: usize) {
        self.node(from).objects.remove(&object);
        self.node(to).objects.insert(object);
    }

    fn remove_node(&mut self, rank: usize) {
        self.nodes.remove(&rank);
        self.nodes.values_mut().for_each(|node| _ = node.depends_on.remove(&rank));
        while let Some(child) = self.nodes.iter().find(|(_, node)| node.parent == Some(rank)).map(|(child, _)| *child) {
            self.remove_node(child);
        }
    }

    /// Returns the root that a person is now to delete.
    pub fn remove_root(&mut self, rng: &mut SmallRng) -> Option<ObjectId> {
        let rank = self.pick(rng, |_, node| node.parent.is_none())?;
        let id = self.nodes[&rank].id.clone();
        self.remove_node(rank);
        Some(id)
    }

    pub fn mend(&mut self) {
        for node in self.nodes.values_mut() {
            node.mistake = None;
            node.duplicates.clear();
        }
    }

    pub fn roots(&self) -> Vec<(ObjectId, Spec)> {
        let roots = self.nodes.iter().filter(|(_, node)| node.parent.is_none());
        roots.map(|(rank, node)| (node.id.clone(), self.spec(*rank))).collect()
    }

    /// Each object and resource that is meant to exist, with its owner.
    pub fn meant(&self) -> BTreeMap<ObjectId, Option<ObjectId>> {
        let mut meant = BTreeMap::new();
        for node in self.nodes.values() {
            meant.insert(node.id.clone(), node.parent.map(|parent| self.nodes[&parent].id.clone()));
            meant.extend(node.objects.iter().map(|object| (object.clone(), Some(node.id.clone()))));
        }
        meant
    }

    fn spec(&self, rank: usize) -> Spec {
        let node = &self.nodes[&rank];
        let content = if node.is_chart {
            Content::Chart(self.manifests(rank).filter(|_| node.mistake != Some(Mistake::MisspeltPath)))
        } else {
            Content::Directory {
                source: node.source,
                path: if node.mistake == Some(Mistake::MisspeltPath) { 0 } else { rank },
            }
        };
        let depends_on = node.depends_on.iter().map(|other| self.nodes[other].id.clone()).collect();
        Spec { content, depends_on, is_unserved: node.mistake == Some(Mistake::MisspeltShard) }
    }

    fn manifests(&self, rank: usize) -> Option<Manifests> {
        let node = Some(&self.nodes[&rank]).filter(|node| node.mistake != Some(Mistake::DoesNotRender))?;
        let children = self.nodes.iter().filter(|(_, child)| child.parent == Some(rank));
        let children = children.map(|(rank, child)| (child.id.clone(), Some(self.spec(*rank))));
        Some(node.objects.union(&node.duplicates).map(|id| (id.clone(), None)).chain(children).collect())
    }

    pub fn commit(&mut self) -> [Commit; SOURCES] {
        self.revision += 1;
        std::array::from_fn(|source| {
            let mut commit = Commit { revision: self.revision, ..Commit::default() };
            for (rank, node) in self.nodes.iter().filter(|(_, node)| node.source == source) {
                commit.declared.extend(node.objects.union(&node.duplicates).cloned());
                commit.directories.extend(self.manifests(*rank).map(|manifests| (*rank, manifests)));
            }
            commit
        })
    }
}
