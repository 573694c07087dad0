//! Sends a shard's audit log to one Notifier: each entry at least once, and in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::endpoint::{Delivery, Endpoint};
use super::outbox::{Outbox, back_off};
use super::{covers, is_silent};
use crate::audit::Segment;
use crate::engine::Engine;

/// For each log, the number of the last entry that was delivered.
type Cursor = BTreeMap<String, i64>;

struct Setback {
    why: String,
    after: Option<Duration>,
}

fn setback(error: impl ToString) -> Setback {
    Setback { why: error.to_string(), after: None }
}

/// Ends when the outbox gets another endpoint.
pub async fn run(engine: Arc<Engine>, outbox: Arc<Outbox>, endpoint: Arc<Endpoint>) {
    let (mut grown, mut failures, mut cursor): (watch::Receiver<()>, _, _) = (engine.audit.subscribe(), 0, None);
    loop {
        let replaced = outbox.changed.notified();
        if !outbox.endpoint().is_some_and(|current| Arc::ptr_eq(&current, &endpoint)) {
            return;
        }
        grown.mark_unchanged();
        let result = catch_up(&engine, &outbox, &endpoint, &mut cursor).await;
        failures = if result.is_ok() { 0 } else { failures + 1 };
        // One failure that a retry puts right is not worth a failed Notifier.
        if failures != 1 {
            let trouble =
                result.as_ref().err().map(|setback| format!("could not deliver the audit log: {}", setback.why));
            outbox.set_trouble(&engine, &endpoint, trouble);
        }
        match result {
            Ok(()) => tokio::select! {
                _ = grown.changed() => {}
                () = replaced => {}
            },
            Err(setback) => drop(tokio::time::timeout(back_off(failures - 1, setback.after), replaced).await),
        }
    }
}

async fn catch_up(
    engine: &Engine,
    outbox: &Outbox,
    endpoint: &Endpoint,
    cursor: &mut Option<Cursor>,
) -> Result<(), Setback> {
    let notifier = engine.resource(&outbox.notifier).filter(|notifier| !is_silent(engine, notifier));
    let Some((notifier, spec)) = notifier.zip(endpoint.audit_spec()) else { return Ok(()) };
    let document = outbox.document(engine, "cursor");
    let cursor = match cursor {
        Some(cursor) => cursor,
        None => cursor.insert(engine.store.load(&document, &outbox.uid).await.map_err(setback)?.1.unwrap_or_default()),
    };
    engine.audit.flush().await.map_err(setback)?;
    let (mut segments, _) = Segment::list(&engine.cluster.client).await.map_err(setback)?;
    segments.retain(|segment| segment.shard.as_deref() == engine.shard());
    segments.sort_by_key(|segment| (segment.written, segment.first));
    for segment in segments {
        let begun = cursor.get(&segment.log).copied().unwrap_or(0);
        if segment.last <= begun {
            continue;
        }
        let (mut result, mut has_sent) = (Ok(()), false);
        for line in segment.lines(&engine.cluster.client).await.map_err(setback)? {
            let is_wanted = match &line.entry.resource {
                Some(id) => *id == notifier.id || covers(engine, &notifier, spec, id),
                None => engine.sees_all_namespaces(&notifier),
            };
            if line.entry.number > begun && is_wanted {
                // Nothing is dropped, whatever the endpoint says.
                result = match endpoint.deliver_entry(line.text).await {
                    Delivery::Done => Ok(()),
                    Delivery::Retry { why, after } => Err(Setback { why, after }),
                    Delivery::Refused(why) => Err(setback(why)),
                };
                if result.is_err() {
                    break;
                }
                has_sent = true;
            }
            cursor.insert(segment.log.clone(), line.entry.number.max(begun));
        }
        if has_sent {
            engine.store.overwrite(&document, &outbox.uid, cursor.clone()).await.map_err(setback)?;
        }
        result?;
    }
    Ok(())
}
