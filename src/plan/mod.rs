//! What a plan is: its changes, its id and digest, and its masked text.

mod change;
mod commits;
mod diff;
mod highlights;
mod lines;
mod mask;
mod path;
mod record;
mod review;
pub mod secret_places;
mod structure;
mod text;
mod view;

pub use change::{Action, Change, DigestKey, FieldChange, Guard, OUTPUTS, Pledge, Rename, Timing, UNKNOWN};
pub use commits::Commits;
pub use diff::{Difference, diff};
pub use highlights::{Highlight, Topic, highlights};
pub use lines::{Line, changed_lines, narrowed};
pub use mask::{MASK, Masker, SHORTEST_INSIDE_TEXT, secret_values};
pub use path::{child_path, steps};
pub use record::{Plan, PlanId, Purpose, TofuPlan};
pub use review::{Entry, Review};
pub use structure::{Pair, align, by_parts, without_empty};
pub use text::{list, plural, printable, short_revision, summary, truncate};
pub use view::{Detail, LONGEST_MARKDOWN, PlanView, Selection};
