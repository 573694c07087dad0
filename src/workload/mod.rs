//! When a workload is idle, what it will need, and what is to be done about it.

pub mod claims;
pub mod cost;
mod decide;
pub mod expected;
pub mod forecast;
pub mod prometheus;
mod promql;
mod quantity;
mod rules;
pub mod scaling;
pub mod suggest;
mod target;
mod timetable;

pub use decide::{
    Act, Happening, Neighbours, Outlook, Removal, Seen, Signal, Verdict, begin_claim_removal, begin_destroying, decide,
};
pub use quantity::quantity;
pub use rules::Rules;
pub use target::{ScaledObject, Target, Usage, selector_of};
