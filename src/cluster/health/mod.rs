//! Whether a live object is healthy.

mod builtin;
mod expression;
mod pods;

pub use expression::{Condition, Expressions};
pub use pods::stuck_pod;
use serde_json::Value;

use super::Route;
use crate::api::is_built_in;
use crate::api::{ObjectId, group_of};

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Current,
    InProgress(String),
    Failed(String),
}

pub fn judge(id: &ObjectId, live: &Value, expressions: &Expressions) -> Health {
    builtin::settled(live).or_else(|| expressions.judge(id, live)).unwrap_or_else(|| builtin::judge(id, live))
}

/// Whether existing is all that an object of this kind has to do.
pub fn is_trivial(route: &Route, expressions: &Expressions) -> bool {
    let group = group_of(&route.api_version);
    !route.has_status && is_built_in(group) && !expressions.cover(group, &route.kind)
}
