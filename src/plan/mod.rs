//! What a plan is: its changes, its id and digest, and its masked text.

mod change;
mod diff;
mod mask;
mod record;
pub mod secret_places;
mod structure;
mod text;
mod view;

pub use change::{Action, Change, DigestKey, FieldChange, Guard, OUTPUTS, Pledge, Timing, UNKNOWN};
pub use diff::{Difference, child_path, diff};
pub use mask::{MASK, Masker, SHORTEST_INSIDE_TEXT, secret_values};
pub use record::{Plan, PlanId, Purpose, TofuPlan};
pub use structure::{Pair, align, by_parts, without_empty};
pub use text::{list, plural, printable, short_revision, summary, truncate};
pub use view::PlanView;
