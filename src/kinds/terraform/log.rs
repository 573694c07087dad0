//! Stores what tofu says, for `moorline logs`.

use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::record::{LOG_DOCUMENT, Log};
use crate::engine::Context;
use crate::terraform::{LiveLog, Session};

const PAUSE: Duration = Duration::from_secs(2);
/// It is written this often even if nothing is new, so that a reader can tell a run from the remains of one.
pub const HEARTBEAT: Duration = Duration::from_secs(20);

/// A log that cannot be stored is no reason to fail.
async fn store(cx: &Context, text: String, is_running: bool) {
    let log = Log { ended: Timestamp::now(), is_running, text };
    if let Err(error) = cx.records.overwrite(LOG_DOCUMENT, &cx.resource.uid, log).await {
        warn!(resource = %cx.resource.id, %error, "its log could not be stored");
    }
}

pub async fn save(cx: &Context, session: &Session) {
    store(cx, session.log().await.unwrap_or_else(|error| error.to_string()), false).await;
}

/// Awaits `work`, and stores its progress meanwhile.
pub async fn follow<T>(cx: &Context, log: Option<LiveLog>, work: impl Future<Output = T>) -> T {
    let Some(log) = log else { return work.await };
    let done = CancellationToken::new();
    // It is never dropped in the middle of a write, which might then overtake the final one.
    let follower = async {
        let (mut last, mut silence) = (None, Duration::ZERO);
        while done.run_until_cancelled(tokio::time::sleep(PAUSE)).await.is_some() {
            silence += PAUSE;
            let text = log.text().await.unwrap_or_default();
            if last.as_ref() != Some(&text) || silence >= HEARTBEAT {
                store(cx, text.clone(), true).await;
                (last, silence) = (Some(text), Duration::ZERO);
            }
        }
    };
    let work = async {
        let _done = done.clone().drop_guard();
        work.await
    };
    tokio::join!(work, follower).0
}
