//! Decides whether a change may be written, and who must agree first. Nothing here does any I/O.

pub mod data;
mod decision;
pub mod guard;
mod permit;
mod verdict;
mod windows;

pub use decision::{Decider, Decision, Decisions, Verb};
pub use permit::Permit;
pub use verdict::{Case, Judgement, Keep, Treatment, Verdict, decide, needs_approval};
pub use windows::{Closed, Windows};
