//! Keeps one resource's set of objects applied: [`Session::plan`] only reads, and [`Session::apply`] writes the part
//! of a plan that it is allowed to.

mod apply;
mod comparable;
mod compare;
mod contents;
mod describe;
mod desired;
mod error;
mod examine;
mod flux_owners;
mod former_owners;
mod history;
mod hook;
mod ignore;
mod inventory;
mod order;
mod payload;
mod planner;
mod pointer;
mod prune;
mod renames;
mod replicas;
mod request;
mod update;
mod volumes;
mod work;
mod write;

use std::collections::HashSet;

pub use desired::{Desired, DesiredSet};
pub use error::{Cause, Error, Fault};
pub use history::{ActiveRollback, HealthyRender, Kept, Past};
pub use hook::{Hook, HookState};
pub use ignore::IgnoreRules;
pub use inventory::{Inventory, Seal};
pub use prune::is_foundation;
use serde_json::Value;
pub use work::{Applied, Effects, Goal, Shelter, Work};

use crate::api::ObjectId;
use crate::api::names::manager;
use crate::api::workload::Pin;
use crate::cluster::{Client, Cluster, Store, has_mark, marked};
use crate::ownership::{Owner, Snapshot};
use parking_lot::RwLockReadGuard;

pub struct Options {
    pub force: bool,
    pub prune: bool,
    pub prune_guard: bool,
    /// A person has approved all that this teardown loses, as part of a parent's plan.
    pub is_approved_teardown: bool,
    /// Whether a change that loosens a child's gate is guarded.
    pub guards_gates: bool,
    pub ignore: IgnoreRules,
    /// Whether to look at objects whose desired state is unchanged.
    pub detect_drift: bool,
    /// The objects are a chart's: Helm's fields are taken over, and other charts may bring the same definitions.
    pub is_release: bool,
    /// For a release: `ignore` is only about drift, and the marks for Flux's Kustomizations do not count.
    pub is_like_flux: bool,
    /// For a release: an object that is there and is not the release's is refused.
    pub refuses_adoption: bool,
    /// See [`crate::ownership::Prune::awaits_own_children`].
    pub awaits_own_children: bool,
    /// What hooks will have made by the time of the apply.
    pub prepared: Vec<Desired>,
    /// Objects that may be deleted with their data, and no one asked. They do not count towards a mass prune.
    pub consented: HashSet<ObjectId>,
}

/// What one resource must know of the others: the daemon's view, or one that a preview has put together.
pub trait Neighbours: Sync {
    fn ownership(&self) -> RwLockReadGuard<'_, Snapshot>;
    /// To be called for each resource that an answer of [`Self::ownership`] rests on.
    fn follow(&self, _other: &ObjectId) {}
    fn pin(&self, object: &ObjectId) -> Option<Pin>;
    /// Proves to the child with this UID that a person has approved what its teardown loses.
    fn teardown_approval(&self, _uid: &str) -> Option<String> {
        None
    }
    /// Hands over a moorline resource that was just written, ahead of its watch.
    fn note_written(&self, _resource: &Value) {}
}

pub struct Session<'a> {
    pub cluster: &'a Cluster,
    pub store: &'a Store,
    pub neighbours: &'a dyn Neighbours,
    pub options: &'a Options,
    pub owner: &'a ObjectId,
    pub source: Option<&'a ObjectId>,
    /// Only moorline's own resources will be written, so what others would have installed is missing.
    pub observing: bool,
    /// Ask the server about every object, whatever the watches say.
    pub distrust_caches: bool,
}

impl Session<'_> {
    /// `labelled` is who the object's labels name, if it has been read.
    fn owner_of(&self, object: &ObjectId, labelled: Option<&ObjectId>) -> Option<Owner> {
        let owner = self.neighbours.ownership().owner(self.owner, &self.cluster.place, object, labelled)?;
        self.neighbours.follow(owner.id());
        Some(owner)
    }

    /// Whether an object has one of the marks that say how it is applied.
    fn is_marked(&self, object: &Value, key: &str, value: &str) -> bool {
        if self.options.is_like_flux { has_mark(object, key, value) } else { marked(object, key, value) }
    }

    fn applier(&self) -> Client {
        self.cluster.client.managing_as(manager::APPLIER)
    }
}
