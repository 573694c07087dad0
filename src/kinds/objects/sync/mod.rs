//! Keeps one resource's set of objects applied: [`Session::plan`] only reads, and [`Session::apply`] writes the part
//! of a plan that it is allowed to.

mod apply;
mod describe;
mod desired;
mod error;
mod examine;
mod flux_owners;
mod hand_edits;
mod history;
mod hook;
mod ignore;
mod inventory;
mod order;
mod payload;
mod planner;
mod prune;
mod replicas;

pub use apply::{Applied, Effects};
pub use desired::{Desired, DesiredSet};
pub use error::{Cause, Error, Fault};
pub use flux_owners::counterpart;
pub use history::{ActiveRollback, Kept, Past, Snapshot};
pub use hook::{Hook, HookState};
pub use ignore::IgnoreRules;
pub use inventory::Inventory;
pub use planner::{Goal, Work};
use serde_json::Value;

use crate::api::ObjectId;
use crate::api::names::manager;
use crate::api::workload::Pin;
use crate::cluster::{Client, Cluster, Store};
use crate::plan::Guard;

pub struct Options {
    pub force: bool,
    pub prune: bool,
    pub prune_guard: bool,
    /// Whether a change that loosens a child's gate is guarded.
    pub guards_gates: bool,
    pub ignore: IgnoreRules,
    /// Whether to look at objects whose desired state is unchanged.
    pub detect_drift: bool,
    /// The objects are a chart's: Helm's fields are taken over, and other charts may bring the same definitions.
    pub is_release: bool,
    /// What hooks will have made by the time of the apply.
    pub prepared: Vec<Desired>,
}

/// Another resource that wants an object.
#[derive(Clone, Debug)]
pub enum Rival {
    Claims(ObjectId),
    /// It claims the object, but Git has dropped it. The object may be taken from it, though not deleted.
    Leaving(ObjectId),
    /// It may or may not: it has yet to render this revision.
    Undecided(ObjectId),
}

/// What one resource must know of the others.
pub trait Neighbours: Sync {
    /// `live_owner` is who the object's labels name, if it has been read.
    fn rival(&self, object: &ObjectId, live_owner: Option<&ObjectId>) -> Option<Rival>;
    fn claim_any(&self, matches: &dyn Fn(&ObjectId) -> bool) -> bool;
    /// Whether another resource may want the object, in a file that it cannot read.
    fn might_claim(&self, object: &ObjectId) -> bool;
    /// Whether another resource has a stricter gate than this one.
    fn is_stricter(&self, other: &ObjectId) -> bool;
    /// Why `child` must not be deleted with no one asked, and a note for the plan.
    fn objection(&self, child: &ObjectId) -> Option<(Guard, String)>;
    /// A resource that might yet claim what is about to be pruned.
    fn prune_blocker(&self) -> Option<ObjectId>;
    /// A hold is published before it is acted on, so one that is asked for after a read explains all that was read.
    fn hold(&self, object: &ObjectId) -> Option<Pin>;
    /// Hands over a moorline resource that was just written, ahead of its watch.
    fn resource_written(&self, resource: &Value);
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
    fn applier(&self) -> Client {
        self.cluster.client.managing_as(manager::APPLIER)
    }
}
