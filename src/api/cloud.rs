//! The clouds that moorline signs in to.

use serde::Serialize;
use strum::{Display, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize)]
#[strum(serialize_all = "lowercase")]
pub enum Cloud {
    Aws,
    Azure,
    Gcp,
}
