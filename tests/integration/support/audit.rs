//! The audit log, as it is stored and as the command gives it.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::MultiGzDecoder;

use super::{HOME, Value, World};

/// The lines in one of the log's Secrets.
pub fn lines_in(secret: &Value) -> String {
    let (packed, mut lines) =
        (BASE64_STANDARD.decode(secret["data"]["entries"].as_str().unwrap()).unwrap(), String::new());
    MultiGzDecoder::new(&*packed).read_to_string(&mut lines).unwrap();
    lines
}

impl World {
    /// The oldest first.
    pub fn audit_secrets(&self) -> Vec<Value> {
        self.api.list(&format!("/api/v1/namespaces/{HOME}/secrets?labelSelector=moorline.dev/audit-log"))
    }

    /// The oldest first.
    #[track_caller]
    pub fn audit(&self, args: &str) -> Vec<Value> {
        let json = self.moorline(format!("audit -o json {args}").trim_end()).ok();
        serde_json::from_str::<Vec<Value>>(&json).unwrap().into_iter().rev().collect()
    }
}
