//! Whose an object is, whether it may be deleted, and what waits for what.
//!
//! A [`Snapshot`] says what every resource has and wants. Each answer is a pure function of one snapshot, and follows
//! these rules:
//!
//! - Unknown is not "wants nothing". A resource that has not rendered, cannot render or is on a silent shard keeps what
//!   it has, and a delete that it could want waits.
//! - A resource that is leaving rescues nothing.
//! - A Namespace or CRD goes only when no resource has or wants anything in it.
//! - Only deletes and take-overs wait for neighbours.

mod claims;
mod delete;
mod doubt;
mod graph;
mod owner;
mod rights;
#[cfg(test)]
mod simulation;
mod snapshot;
mod teardown;
#[cfg(test)]
mod tests;

pub use claims::{Basis, Claims, LaterChild, Member, PendingChild, Published, Trust, Unrendered};
pub use delete::{Candidate, Fate, Prune};
pub use doubt::Doubt;
pub use graph::{ParentWait, cycle};
pub use owner::Owner;
pub use snapshot::Snapshot;
pub use teardown::{Extent, Loss};
