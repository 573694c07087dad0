//! Whatever kubectl or Helm would apply is applied, and gives what a first apply would have made.

mod charts;
mod differential;
mod generated;
mod limits;
mod traps;
mod webhooks;
