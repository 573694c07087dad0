//! Appends to a shard's log. Entries that arrive together share one request.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use flate2::Compression;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use tokio::sync::{oneshot, watch};
use tracing::warn;

use super::segment::{Stored, hash};
use super::verify::missing;
use super::{Entry, Error, Event, Segment};
use crate::api::AuditPosition;
use crate::api::names::HOME_NAMESPACE;
use crate::cluster::parts::gzip;
use crate::cluster::{Client, Route, text};
use crate::process::blocking;

/// Each append writes the whole segment again, and etcd keeps each version for some minutes.
const SEGMENT_SIZE: usize = 64 << 10;
/// So that entries expire about when they should, even where few are made.
const SEGMENT_AGE: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    /// Compressed, for each shard.
    pub bytes: u64,
}

/// With whoever waits for it to be stored.
type Queued = (Entry, Option<oneshot::Sender<Result<AuditPosition, Error>>>);

pub struct Log {
    client: Client,
    shard: Option<String>,
    retention: Retention,
    queue: parking_lot::Mutex<Vec<Queued>>,
    /// `None` until it is read, and after a write whose fate is not known.
    end: tokio::sync::Mutex<Option<End>>,
    /// The entries that must be there, as statuses or this daemon have seen them.
    anchors: parking_lot::Mutex<Vec<AuditPosition>>,
    changed: watch::Sender<()>,
}

/// What it takes to append.
struct End {
    head: Stored,
    /// The shard's other segments, the oldest first.
    earlier: Vec<Segment>,
    /// To be stored before all else.
    gaps: Vec<Entry>,
}

impl Log {
    pub fn new(client: Client, shard: Option<String>, retention: Retention) -> Self {
        let (queue, end, anchors, changed) = Default::default();
        Self { client, shard, retention, queue, end, anchors, changed }
    }

    /// Finds the end of the log, and returns the latest applies that have no outcome. It writes nothing.
    pub async fn open(&self, anchors: Vec<AuditPosition>) -> Result<Vec<Entry>, Error> {
        let mut end = self.end.lock().await;
        *self.anchors.lock() = anchors;
        let end = end.insert(self.find_end().await?);
        let mut lines = match end.earlier.last() {
            Some(segment) => segment.lines(&self.client).await?,
            None => Vec::new(),
        };
        if end.head.version.is_some() {
            lines.extend(end.head.lines().await?);
        }
        let ended: HashSet<_> = lines.iter().filter_map(|line| line.entry.of.clone()).collect();
        let entries = lines.into_iter().map(|line| line.entry);
        Ok(entries.filter(|entry| entry.event == Event::Apply && !ended.contains(&entry.position())).collect())
    }

    async fn find_end(&self) -> Result<End, Error> {
        let (mut segments, _) = Segment::list(&self.client).await?;
        let lost = missing(&segments, &self.anchors.lock());
        segments.retain(|segment| segment.shard == self.shard);
        segments.sort_by_key(|segment| (segment.written, segment.first));
        // A number is never given twice, so a log that has lost its end is not gone on with.
        let is_whole = |last: &&Segment| lost.iter().all(|position| position.log != last.log);
        let head = match segments.last().filter(is_whole) {
            Some(last) => last.fetch(&self.client).await?,
            None => None,
        };
        segments.truncate(segments.len() - usize::from(head.is_some()));
        let new = || {
            let segment = Segment {
                log: hex::encode(rand::random::<[u8; 4]>()),
                shard: self.shard.clone(),
                first: 1,
                ..Segment::default()
            };
            Stored { segment, ..Stored::default() }
        };
        let gap = |position: AuditPosition| {
            let mut entry = Entry::new(Event::Gap, None, &format!("entry {position} was stored once, and is gone"));
            entry.of = Some(position);
            entry
        };
        Ok(End { head: head.unwrap_or_else(new), earlier: segments, gaps: lost.into_iter().map(gap).collect() })
    }

    /// Returns once they are stored, with the position of the last.
    pub async fn append(&self, entries: Vec<Entry>) -> Result<AuditPosition, Error> {
        let (sender, mut receiver) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            // Under the lock, so that the times are in the order of the numbers.
            let mut batch: Vec<Queued> = entries.into_iter().map(|entry| (entry.stamped(), None)).collect();
            if let Some((_, waiter)) = batch.last_mut() {
                *waiter = Some(sender);
            }
            queue.extend(batch);
        }
        let mut end = self.end.lock().await;
        // Whoever had the lock before may have taken them along.
        if let Ok(result) = receiver.try_recv() {
            return result;
        }
        let _ = self.write_queue(&mut end).await;
        receiver.await.unwrap_or(Err(Error::CutShort))
    }

    /// It is stored with the next append, or by [`Self::flush`].
    pub fn defer(&self, entry: Entry) {
        self.queue.lock().push((entry, None));
        self.changed.send_replace(());
    }

    pub async fn flush(&self) -> Result<(), Error> {
        self.write_queue(&mut *self.end.lock().await).await
    }

    /// Tells of each entry that is stored or deferred.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    async fn write_queue(&self, end: &mut Option<End>) -> Result<(), Error> {
        let (entries, waiters): (Vec<_>, Vec<_>) = std::mem::take(&mut *self.queue.lock()).into_iter().unzip();
        if entries.is_empty() {
            return Ok(());
        }
        let mut result = self.write(end, entries.clone()).await;
        // Someone has edited or deleted the head.
        if matches!(&result, Err(Error::Api("write", error)) if matches!(error.code(), Some(404 | 409))) {
            result = self.write(end, entries.clone()).await;
        }
        for (index, (entry, waiter)) in entries.into_iter().zip(waiters).enumerate() {
            match waiter {
                Some(waiter) => {
                    drop(waiter.send(result.as_ref().map(|positions| positions[index].clone()).map_err(Error::clone)))
                }
                // No one would bring an outcome again.
                None if result.is_err() && entry.of.is_some() => self.queue.lock().push((entry, None)),
                None => {}
            }
        }
        result.map(|_| self.changed.send_replace(()))
    }

    /// Returns a position for each entry.
    async fn write(&self, kept: &mut Option<End>, entries: Vec<Entry>) -> Result<Vec<AuditPosition>, Error> {
        let mut end = match kept.take() {
            Some(end) => end,
            None => self.find_end().await?,
        };
        let expired = self.expired(&end);
        let mut all = std::mem::take(&mut end.gaps);
        all.extend(expiries(&end.earlier[..expired]));
        let own = all.len();
        all.extend(entries);
        let head = end.head.clone();
        let (mut segments, mut positions) = blocking(move || pack(head, all)).await.map_err(|_| Error::CutShort)?;
        for stored in segments.iter_mut().filter(|stored| stored.segment.last > end.head.segment.last) {
            let secret = stored.segment.secret(&stored.packed, stored.version.as_deref());
            let written = match stored.version {
                Some(_) => self.client.brief().replace(&stored.segment.path(), &secret).await,
                None => self.client.brief().create(&Route::of::<Secret>().collection(HOME_NAMESPACE), &secret).await,
            };
            stored.version = Some(
                text(&written.map_err(|error| Error::Api("write", error))?, "/metadata/resourceVersion").to_owned(),
            );
        }
        *self.anchors.lock() = Vec::from_iter(positions.last().cloned());
        for segment in end.earlier.drain(..expired) {
            if let Err(error) = self.client.delete(&segment.path(), json!({})).await {
                warn!("could not delete the expired Secret {}: {error}", segment.name());
            }
        }
        end.head = segments.pop().unwrap_or_default();
        end.earlier.extend(segments.into_iter().map(|stored| stored.segment));
        *kept = Some(end);
        Ok(positions.split_off(own))
    }

    /// How many of the earlier segments are to go.
    fn expired(&self, end: &End) -> usize {
        let mut size = end.earlier.iter().map(|segment| segment.size).sum::<u64>() + SEGMENT_SIZE as u64;
        let goes = |segment: &&Segment| {
            let is_too_much = size > self.retention.bytes;
            size -= segment.size;
            is_too_much || age(segment.written) > self.retention.age
        };
        end.earlier.iter().take_while(goes).count()
    }
}

fn age(since: Timestamp) -> Duration {
    Duration::try_from(Timestamp::now().duration_since(since)).unwrap_or_default()
}

/// One for each log that loses segments.
fn expiries(expired: &[Segment]) -> Vec<Entry> {
    let last: BTreeMap<_, _> = expired.iter().map(|segment| (segment.log.clone(), segment.last)).collect();
    let entry = |(log, number)| {
        let position = AuditPosition { log, number };
        let mut entry = Entry::new(Event::Expire, None, &format!("the entries up to {position} have expired"));
        entry.of = Some(position);
        entry
    };
    last.into_iter().map(entry).collect()
}

/// Blocks. Returns `head` with the entries added, and the new segments that those overflow into.
fn pack(mut head: Stored, entries: Vec<Entry>) -> std::io::Result<(Vec<Stored>, Vec<AuditPosition>)> {
    let (mut segments, mut positions) = (Vec::new(), Vec::new());
    for mut entry in entries {
        let Segment { log, last, hash: previous, .. } = head.segment.clone();
        (entry.log, entry.number, entry.previous) = (log, last + 1, previous);
        let line = serde_json::to_string(&entry)?;
        let member = gzip(format!("{line}\n").as_bytes(), Compression::fast())?;
        let week = |time: Timestamp| time.as_second() / SEGMENT_AGE.as_secs().cast_signed();
        let is_full =
            head.packed.len() + member.len() > SEGMENT_SIZE || week(head.segment.written) < week(Timestamp::now());
        if is_full && !head.packed.is_empty() {
            let next = Stored { segment: Segment { first: entry.number, ..head.segment.clone() }, ..Stored::default() };
            segments.push(std::mem::replace(&mut head, next));
        }
        head.packed.extend(member);
        let (written, size) = (Timestamp::now(), head.packed.len() as u64);
        head.segment = Segment { last: entry.number, hash: hash(&line), written, size, ..head.segment };
        positions.push(entry.position());
    }
    segments.push(head);
    Ok((segments, positions))
}
