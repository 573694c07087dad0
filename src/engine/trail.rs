//! What a resource has yet to put into the audit log.

use std::collections::{HashMap, HashSet};

use crate::api::{AuditPosition, ObjectId};
use crate::audit::{Entry, Event};
use crate::plan::PlanId;

/// What is carried from one reconcile to the next.
#[derive(Default)]
pub struct Trail {
    pub open: Option<Box<OpenApply>>,
    /// To be stored before the next write of the status.
    pub unstored: Vec<Entry>,
    /// What is stored, although the write of the status that would say so has failed.
    pub unconfirmed: Vec<(Event, String)>,
}

/// An apply that is not complete. Its entry covers the tries that follow, for as long as those make the same changes.
pub struct OpenApply {
    /// `None` until its entry is stored.
    pub position: Option<AuditPosition>,
    pub plan: PlanId,
    /// With their digests.
    pub remaining: HashMap<ObjectId, [u8; 32]>,
    /// The digests of its hooks. Those are planned again until their event is over, and one may run for two events.
    pub hooks: HashSet<[u8; 32]>,
    pub failure: Option<String>,
}
