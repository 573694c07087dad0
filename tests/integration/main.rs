//! Drives the built binary against a real control plane, real Git servers and kubectl. Run them with `scripts/test`.
//!
//! The only stand-in is the node simulator. Faults are injected through real admission policies.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod apply;
mod bad_input;
mod command_line;
mod corpus;
mod cost;
mod dependencies;
mod drift;
mod gate;
mod health;
mod local;
mod nested;
mod prune;
mod random_walk;
mod requeue;
mod source;
mod support;
mod teardown;
