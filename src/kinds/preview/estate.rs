//! What a preview starts from: the live resources, and the change to their files.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::BoxFuture;

use crate::api::ObjectId;
use crate::engine::{Failure, Resource};
use crate::kinds::subject::Access;
use crate::ownership::Snapshot;
use crate::source::Tree;

/// The live resources, as the daemon or as the caller of a command sees them.
pub trait Estate: Sync {
    fn resources(&self) -> Vec<Arc<Resource>>;
    /// With the rights of this live resource.
    fn access<'a>(&'a self, live: &'a Arc<Resource>) -> BoxFuture<'a, Result<Access, Failure>>;
    /// A live source's files, if they are at hand.
    fn artifact<'a>(&'a self, source: &'a Resource) -> BoxFuture<'a, Option<Arc<dyn Tree>>>;
    /// Whether resources of that namespace may read the source.
    fn admits<'a>(&'a self, source: &'a Resource, namespace: &'a str) -> BoxFuture<'a, bool>;
    /// `None` if it is to be put together from the inventories.
    fn ownership(&self) -> Option<Snapshot>;
}

/// What a source would hold.
#[derive(Clone)]
pub struct Files {
    pub tree: Arc<dyn Tree>,
    pub revision: String,
    /// The paths that differ from what it holds now. `None` if any may.
    pub changed: Option<Arc<BTreeSet<String>>>,
}

/// The sources that a change is to.
pub type Proposal = HashMap<ObjectId, Files>;

/// Both must have the hashes of their files.
pub fn changed_paths(old: &dyn Tree, new: &dyn Tree) -> BTreeSet<String> {
    let [old, new] = [old, new].map(|tree| {
        BTreeSet::from_iter(tree.files().iter().map(|file| (&file.path, &file.hash, file.link, file.executable)))
    });
    old.symmetric_difference(&new).map(|(path, ..)| (*path).clone()).collect()
}
