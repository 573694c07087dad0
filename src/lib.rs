//! moorline keeps Kubernetes and OpenTofu modules equal to a Git repository. Every change is a plan, and a plan passes a gate before
//! anything is written.
//!
//! The crate is a program. Its public items are the resource types in [`api`] and the entry point, [`main`].

pub mod api;
mod armour;
mod audit;
mod check;
mod cli;
mod cloud;
mod cluster;
mod cron;
mod daemon;
mod engine;
mod expiring;
mod expression;
mod flux;
mod gate;
mod git_host;
mod insight;
mod kinds;
mod local;
mod metrics;
mod migrate;
mod notify;
mod os;
mod outbound;
mod ownership;
mod plan;
mod process;
mod pull_requests;
mod render;
mod repository;
mod server;
mod source;
mod term;
mod terraform;
mod text;
mod workload;

pub use cli::main;
