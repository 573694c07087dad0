//! The audit log: every write and every decision, numbered and chained, in Secrets that outlive their resources.
//!
//! Each shard's leader appends to one log. A log is a row of *segments*, each a Secret with gzipped lines of JSON. Each line
//! has the SHA-256 of the one before it.

mod entry;
mod log;
mod query;
mod segment;
mod verify;

pub use entry::{Actor, Entry, Event};
pub use log::{Log, Retention};
pub use query::{Filter, Record, parse_time, read};
pub use segment::{Error, Segment};
pub use verify::verify;
