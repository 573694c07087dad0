//! Reads and writes people's decisions as annotations on a resource.

mod read;
mod write;

pub use read::read;
pub use write::{RecordError, record};
