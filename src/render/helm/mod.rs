//! Renders a chart with the real `helm`.

mod chart;
mod decoy;
mod documents;
mod generated;
mod objects;
mod record;
mod render;
mod set_value;
mod template;
mod values;

pub use self::chart::{Chart, Error as ChartError, Want};
pub use self::objects::{Objects, Shaping};
pub use self::record::Record;
pub use self::render::Render;
pub use self::template::Template;
pub use self::values::{Source, Values, merge};
