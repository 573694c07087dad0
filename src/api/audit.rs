//! What a status says of the audit log.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far the audit log has followed a resource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditStatus {
    /// Its latest entry. By this a log is found out whose end is cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<AuditPosition>,
    /// The entry of its latest apply that was made in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<AuditPosition>,
    /// Its gate, its suspension and what people have asked of it, as the log has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub controls: BTreeMap<String, String>,
}

/// One entry of an audit log.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditPosition {
    /// The log's id.
    pub log: String,
    /// The entry's number in it, from 1.
    pub number: i64,
}

impl std::fmt::Display for AuditPosition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.log, self.number)
    }
}

impl std::str::FromStr for AuditPosition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').and_then(|(log, number)| Some((log.to_owned(), number.parse().ok()?)));
        let (log, number) = parts.ok_or_else(|| format!("{text:?} is not an entry such as 3f9c0a7b/12"))?;
        Ok(Self { log, number })
    }
}
