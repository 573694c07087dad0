//! What can be shown of a run before it has ended.
//!
//! An apply may make a secret that is known for one only afterwards. So only tofu's own lines on its progress are shown,
//! without ids. What provisioners and providers say follows at the end.

use std::sync::Arc;

use serde_json::Value;

use super::{Error, Secrets};
use crate::cluster::text;
use crate::process::{Observer, blocking};

const PROGRESS: [&str; 9] = [
    "refresh_start",
    "refresh_complete",
    "planned_change",
    "change_summary",
    "apply_start",
    "apply_progress",
    "apply_complete",
    "apply_errored",
    "provision_start",
];

pub struct LiveLog {
    pub(super) observer: Arc<Observer>,
    pub(super) secrets: Secrets,
}

impl LiveLog {
    pub async fn text(&self) -> Result<String, Error> {
        let (observer, secrets) = (self.observer.clone(), self.secrets.clone());
        blocking(move || {
            let output = observer.output().map_err(Error::Disk)?;
            let messages =
                output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
            let progress = messages.filter(|message| PROGRESS.contains(&text(message, "/type")));
            let lines: Vec<_> =
                progress.map(|message| Self::without_id(text(&message, "/@message")).to_owned()).collect();
            Ok(secrets.masker(&Secrets::default())?.scrub(&lines.join("\n")))
        })
        .await
    }

    pub fn without_id(line: &str) -> &str {
        [" [id=", " [name="].into_iter().fold(line, |line, start| line.split(start).next().unwrap_or(line))
    }
}
