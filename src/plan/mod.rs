//! What a plan is: its changes, its id and digest, and its masked text.

mod change;
mod diff;
mod mask;
mod record;
mod sheet;
mod text;

pub use change::{Action, Change, DigestKey, FieldChange, Guard, Timing, UNKNOWN};
pub use diff::{Difference, child_path, diff};
pub use mask::{MASK, Masker, SHORTEST_INSIDE_TEXT, secret_values};
pub use record::{Plan, PlanId, Purpose};
pub use sheet::Sheet;
pub use text::{list, plural, printable, short_revision, summary, truncate};
