//! The parts of the status that only one kind has. The status holds them, and each kind holds the status.

pub mod helm_release;
pub mod terraform;
pub mod workload;
pub mod workload_policy;
