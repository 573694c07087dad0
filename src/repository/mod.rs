//! The graph of a working copy: its resources, the source that each reads, and what each Kustomization applies. `check` and
//! `migrate` read this, and follow no reference to a file themselves.

mod build;
mod definitions;
mod files;
mod object;
mod sites;
mod sources;
pub mod spec;
mod stock;

use std::collections::HashSet;
use std::io;

use self::build::{Builder, Node};
pub use self::files::{Use, YamlFile};
pub use self::object::Object;
pub use self::sites::Site;
pub use self::sources::{Location, Sources, is_given};
pub use self::stock::Stock;
use crate::api::{Compatibility, ObjectId};
use crate::flux::{Dialect, Findings};
use crate::process::Sandbox;
use crate::render::{self, Problem};
use crate::source::Tree;

/// A working copy, and how to read it.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub tree: &'a dyn Tree,
    /// The URLs of its remotes.
    pub remotes: &'a [String],
    pub sandbox: &'a Sandbox,
    pub dialect: Dialect,
}

pub struct Graph<'a> {
    pub checkout: Checkout<'a>,
    pub sites: Vec<Site>,
    pub sources: Sources<'a>,
}

impl<'a> Graph<'a> {
    /// Starts from the files within `inside`, and follows their Kustomizations anywhere. Blocks, and needs a runtime.
    pub fn read(checkout: Checkout<'a>, inside: &str) -> io::Result<Self> {
        let mut builder = Builder::new(checkout);
        let sites = sites::find(&mut builder, inside)?;
        Ok(Self { checkout, sites, sources: builder.sources })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.sites.iter().flat_map(|site| &site.nodes).map(|node| &**node)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sites.iter().flat_map(Site::objects)
    }

    /// The objects of moorline's own kinds.
    pub fn resources(&self) -> impl Iterator<Item = &Object> {
        self.objects().filter(|object| object.id.is_resource())
    }

    /// The Kustomizations whose files are elsewhere.
    pub fn foreign(&self) -> impl Iterator<Item = &Object> {
        self.sites.iter().flat_map(|site| &site.foreign)
    }

    /// Why something did not build.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.nodes().flat_map(|node| &node.problems)
    }

    /// What the translation says about all that was built.
    pub fn findings(&self) -> Findings {
        let mut all = Findings::default();
        self.nodes().for_each(|node| all.add(&node.findings));
        all
    }

    /// Whether any build reads this file.
    pub fn reads(&self, file: &str) -> bool {
        self.sites.iter().any(|site| site.files.contains(file))
    }

    /// Whether a Kustomization that stays Flux's reads this file, or one for another cluster.
    fn leaves_to_flux(&self, file: &str) -> bool {
        self.sites.iter().any(|site| site.files_of_flux.contains(file))
    }

    /// That of the oldest Flux in any cluster, since clusters share files.
    fn compatibility(&self) -> Compatibility {
        let is_older = |resource: &Object| resource.common().compatibility == Some(Compatibility::OlderFlux);
        if self.resources().any(is_older) { Compatibility::OlderFlux } else { Compatibility::Flux }
    }
}

impl Checkout<'_> {
    /// The resources in the files outside `inside`, without their namespaces. It builds no kustomization.
    pub fn resources_outside(self, inside: &str) -> HashSet<ObjectId> {
        let paths = self.tree.files().iter().map(|file| &file.path);
        let outside = paths.filter(|path| !path.starts_with(inside) && !render::is_kustomization(path));
        let objects = outside
            .filter_map(|path| Node::of_entry(self, &Default::default(), path).ok())
            .flat_map(|node| node.objects);
        objects.filter(|object| object.id.is_resource()).map(|object| object.id.in_namespace("")).collect()
    }
}

#[cfg(test)]
mod tests;
