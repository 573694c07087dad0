//! People's decisions, as annotations on a resource.
//!
//! `moorline.dev/approve`, `reject` and `override-window` each name a plan, and set by hand each is a decision. What moorline
//! records sets that annotation too, and adds a line to the ledger which says who. Removing the annotation withdraws those.

mod read;
mod write;

pub use read::{read, standing_rejections};
pub use write::{Overrule, RecordError, record, record_override};
