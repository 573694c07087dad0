//! Who holds a state's lock.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::{printable, truncate};

/// As tofu records it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Lock {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub created: Option<Timestamp>,
}

impl Lock {
    /// From tofu's error about a lock that it could not take.
    pub fn in_message(message: &str) -> Option<Self> {
        let (_, lines) = message.split_once("Lock Info:")?;
        let field = |name| {
            lines
                .lines()
                .find_map(|line| line.trim_matches([' ', '│']).strip_prefix(name))
                .unwrap_or_default()
                .trim()
                .to_owned()
        };
        let created = field("Created:").strip_suffix(" +0000 UTC").and_then(|time| format!("{time}Z").parse().ok());
        let lock = Self {
            id: field("ID:"),
            operation: field("Operation:"),
            info: field("Info:"),
            who: field("Who:"),
            created,
        };
        Some(lock).filter(|lock| !lock.id.is_empty())
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [id, who] = [&self.id, &self.who].map(|text| printable(&truncate(text, 200)));
        write!(f, "with id {id}")?;
        if !who.is_empty() {
            write!(f, " by {who}")?;
        }
        self.created.map_or(Ok(()), |created| write!(f, " since {created:.0}"))
    }
}
