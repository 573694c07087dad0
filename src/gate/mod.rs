//! Decides whether a change may be written, and who must agree first. Nothing here does any I/O.

pub mod data;
mod decision;
mod freeze;
pub mod guard;
pub mod ledger;
mod people;
mod permit;
pub mod promotion;
mod tally;
mod verdict;
pub mod waves;
mod windows;

pub use decision::{Decider, Decision, TokenHolder};
pub use freeze::{Freeze, Frozen};
pub use people::Authors;
pub use permit::Permit;
pub use tally::Tally;
pub use verdict::{Case, Closure, Judgement, Keep, Treatment, Verdict, decide, needs_approval, needs_approval_under};
pub use windows::{Closed, Windows};

pub use crate::api::Verb;
