//! One Notifier's messages, sent in order.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::endpoint::{Delivery, Endpoint, Style};
use crate::api::{NotifierType, ObjectId};
use crate::cluster::StoreError;
use crate::engine::{Engine, Notification, NotificationKind, Resource};

const UNSENT: &str = "unsent";
const MOST_QUEUED: usize = 5000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_hours(1);
/// Older messages are dropped when they fail.
const SHELF_LIFE: Duration = Duration::from_hours(2);
/// The same repair is told again only after this long, or a fight with another controller would flood a chat.
const REPAIR_SILENCE: Duration = Duration::from_mins(10);

/// With when it was queued.
type Queued = (Arc<Notification>, Instant);

/// What is said in one of these does not make the last word in another worth repeating.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Thread {
    Repairs,
    HeldPlans,
    Rest,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Queued>,
    /// A hash of the last thing queued or delivered about each resource, and when.
    last: HashMap<(ObjectId, Thread), (u64, Instant)>,
    endpoint: Option<Arc<Endpoint>>,
    trouble: Option<String>,
    renewed: Option<Instant>,
    sending: bool,
    /// Counts the changes to the queue.
    edits: u64,
    is_restored: bool,
}

pub struct Outbox {
    pub notifier: ObjectId,
    pub uid: String,
    state: Mutex<State>,
    /// Its endpoint, or whether it is suspended.
    pub changed: Notify,
    /// Held while the queue is stored. It has the number of changes to the queue that were made by then, if any is stored.
    stored: tokio::sync::Mutex<Option<u64>>,
    queued: Notify,
}

pub fn back_off(failures: u32, asked: Option<Duration>) -> Duration {
    let own = (SHORTEST_PAUSE * (1 << failures.min(16))).min(LONGEST_PAUSE);
    own.max(asked.unwrap_or_default().min(LONGEST_ASKED_PAUSE))
}

impl State {
    /// Returns whether an older message had to go.
    fn put(&mut self, style: Style, notification: Arc<Notification>) -> bool {
        let is_repair = |notification: &Notification| notification.kind == NotificationKind::Repaired;
        let (thread, revision) = match notification.kind {
            NotificationKind::Repaired => (Thread::Repairs, notification.revision.as_ref()),
            NotificationKind::Waiting | NotificationKind::Rejected if style == Style::Stream => {
                (Thread::HeldPlans, None)
            }
            _ => (Thread::Rest, notification.revision.as_ref()),
        };
        let mut hasher = DefaultHasher::new();
        (notification.kind, &notification.message, revision).hash(&mut hasher);
        let (key, hash) = ((notification.resource.clone(), thread), hasher.finish());
        let is_fresh = |at: &Instant| !is_repair(&notification) || at.elapsed() < REPAIR_SILENCE;
        if self.last.get(&key).is_some_and(|(last, at)| *last == hash && is_fresh(at)) {
            return false;
        }
        // A failure and a held plan each end the other, so whichever comes back is notification.
        let ended = match (notification.kind, thread) {
            (NotificationKind::Failed, _) => Some(Thread::HeldPlans),
            (_, Thread::HeldPlans) => Some(Thread::Rest),
            _ => None,
        };
        ended.and_then(|thread| self.last.remove(&(notification.resource.clone(), thread)));
        self.last.insert(key, (hash, Instant::now()));
        self.queue.retain(|(older, _)| match style {
            Style::Stream | Style::Audit => true,
            Style::Alerts => older.resource != notification.resource || is_repair(older) != is_repair(&notification),
            Style::Statuses(_) => older.resource != notification.resource || older.revision != notification.revision,
        });
        self.queue.push_back((notification, Instant::now()));
        self.edits += 1;
        self.queue.len() > MOST_QUEUED && self.queue.pop_front().is_some()
    }

    fn forget(&mut self, resource: &ObjectId) {
        for thread in [Thread::HeldPlans, Thread::Rest] {
            self.last.remove(&(resource.clone(), thread));
        }
    }
}

impl Outbox {
    pub fn new(notifier: &Resource) -> Self {
        let (notifier, uid) = (notifier.id.clone(), notifier.uid.clone());
        Self {
            notifier,
            uid,
            state: Mutex::default(),
            changed: Notify::new(),
            stored: Default::default(),
            queued: Notify::new(),
        }
    }

    pub fn put(&self, kind: NotifierType, notification: Arc<Notification>) {
        if self.state.lock().put(kind.into(), notification) {
            warn!(resource = %self.notifier, "more than {MOST_QUEUED} messages wait; dropped the oldest");
        }
        self.queued.notify_one();
    }

    /// The name of one of its documents. Each shard has its own.
    pub fn document(&self, engine: &Engine, what: &str) -> String {
        format!("{what}{}", engine.shard().map(|shard| format!("-{shard}")).unwrap_or_default())
    }

    /// Takes up, once, what an earlier daemon has left unsent.
    pub async fn restore(&self, engine: &Engine, kind: NotifierType) -> Result<(), StoreError> {
        let mut stored = self.stored.lock().await;
        if self.state.lock().is_restored {
            return Ok(());
        }
        let (_, left) = engine.store.load::<Vec<Arc<Notification>>>(&self.document(engine, UNSENT), &self.uid).await?;
        let mut state = self.state.lock();
        (*stored, state.is_restored) = (left.as_ref().map(|_| state.edits), true);
        if let Some(left) = left {
            let newer = std::mem::take(&mut state.queue).into_iter().map(|(notification, _)| notification);
            state.last.clear();
            left.into_iter().chain(newer).for_each(|notification| _ = state.put(kind.into(), notification));
        }
        Ok(())
    }

    /// Stores what is unsent. A message that is delivered at once costs no request.
    pub async fn store(&self, engine: &Engine) {
        let mut stored = self.stored.lock().await;
        let (edits, queue) = {
            let state = self.state.lock();
            if !state.is_restored || *stored == Some(state.edits) && !state.queue.is_empty() {
                return;
            }
            (state.edits, Vec::from_iter(state.queue.iter().map(|(notification, _)| notification.clone())))
        };
        let document = self.document(engine, UNSENT);
        let result = match (queue.is_empty(), *stored) {
            (true, None) => return,
            (true, Some(_)) => engine.store.delete(&document, &self.uid).await.map(|()| None),
            (false, _) => engine.store.overwrite(&document, &self.uid, queue).await.map(|()| Some(edits)),
        };
        match result {
            Ok(now) => *stored = now,
            Err(error) => warn!(resource = %self.notifier, "{error}"),
        }
    }

    /// It counts only if `endpoint` is still the one in use.
    pub fn set_trouble(&self, engine: &Engine, endpoint: &Arc<Endpoint>, trouble: Option<String>) {
        let mut state = self.state.lock();
        let is_current = state.endpoint.as_ref().is_some_and(|current| Arc::ptr_eq(current, endpoint));
        if is_current && std::mem::replace(&mut state.trouble, trouble.clone()) != trouble {
            engine.wake(&self.notifier);
        }
    }

    pub fn endpoint(&self) -> Option<Arc<Endpoint>> {
        self.state.lock().endpoint.clone()
    }

    pub fn set_endpoint(&self, endpoint: Option<Endpoint>) {
        let mut state = self.state.lock();
        (state.endpoint, state.trouble, state.renewed) = (endpoint.map(Arc::new), None, None);
        self.changed.notify_waiters();
    }

    pub fn trouble(&self) -> Option<String> {
        self.state.lock().trouble.clone()
    }

    /// What was last said about the resource may be said again.
    pub fn forget(&self, resource: &ObjectId) {
        self.state.lock().forget(resource);
    }

    pub fn forget_all_but(&self, exists: impl Fn(&ObjectId) -> bool) {
        self.state.lock().last.retain(|(resource, _), _| exists(resource));
    }

    /// Whether the last renewal is `period` ago. If so, what was said before may be said again.
    pub fn begin_renewal(&self, period: Duration) -> bool {
        let mut state = self.state.lock();
        let due = state.renewed.is_none_or(|last| last.elapsed() >= period);
        if due {
            state.renewed = Some(Instant::now());
            state.last.clear();
        }
        due
    }

    pub fn start_sending(self: &Arc<Self>, engine: &Arc<Engine>, senders: &TaskTracker) {
        let mut state = self.state.lock();
        if !state.sending && state.endpoint.is_some() && !state.queue.is_empty() {
            state.sending = true;
            senders.spawn(self.clone().send_all(engine.clone()));
        }
    }

    fn next(&self, engine: &Engine) -> Option<(Arc<Endpoint>, Queued)> {
        let notifier = engine.resource(&self.notifier).filter(|notifier| notifier.uid == self.uid);
        let mut state = self.state.lock();
        if notifier.is_none_or(|notifier| super::is_silent(engine, &notifier)) {
            std::mem::take(&mut state.queue).iter().for_each(|(notification, _)| state.forget(&notification.resource));
        }
        let next = state.endpoint.clone().zip(state.queue.front().cloned());
        state.sending = next.is_some();
        next
    }

    async fn send_all(self: Arc<Self>, engine: Arc<Engine>) {
        let mut failures = 0;
        loop {
            let changed = self.changed.notified();
            let Some((endpoint, (notification, queued))) = self.next(&engine) else { return self.store(&engine).await };
            let (trouble, pause, dropped) = match endpoint.deliver(&notification).await {
                Delivery::Done => (None, None, false),
                Delivery::Refused(why) => (Some(why), None, true),
                Delivery::Retry { why, after } => {
                    (Some(why), Some(back_off(failures, after)), queued.elapsed() > SHELF_LIFE)
                }
            };
            failures = if pause.is_some() { failures + 1 } else { 0 };
            if let Some(why) = trouble.as_ref().filter(|_| dropped) {
                warn!(resource = %self.notifier, "dropped a message about {}: {why}", notification.resource);
            }
            // One failure that a retry puts right is not worth a failed Notifier.
            let trouble = trouble.map(|why| format!("could not deliver a message: {why}"));
            {
                let mut state = self.state.lock();
                if dropped {
                    state.forget(&notification.resource);
                }
                if pause.is_none() || dropped {
                    state.queue.pop_front_if(|(first, _)| Arc::ptr_eq(first, &notification));
                    state.edits += 1;
                }
            }
            if let Some(pause) = pause {
                self.store(&engine).await;
                if failures != 1 {
                    self.set_trouble(&engine, &endpoint, trouble);
                }
                let (until, mut changed) = (Instant::now() + pause, std::pin::pin!(changed));
                loop {
                    tokio::select! {
                        _ = tokio::time::timeout_at(until, &mut changed) => break,
                        () = self.queued.notified() => self.store(&engine).await,
                    }
                }
            } else {
                self.set_trouble(&engine, &endpoint, trouble);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::message::tests::notification;
    use super::*;
    use crate::api::GitHost;

    fn queued(style: Style, all: &[(NotificationKind, &str)]) -> Vec<NotificationKind> {
        let mut state = State::default();
        for (kind, revision) in all {
            state.put(
                style,
                Arc::new(Notification { revision: Some((*revision).into()), ..notification(*kind, "text") }),
            );
        }
        state.queue.iter().map(|(notification, _)| notification.kind).collect()
    }

    #[tokio::test]
    async fn an_unchanged_message_is_dropped_and_a_newer_state_replaces_an_unsent_one() {
        use NotificationKind::{Failed, Synced, Waiting};
        let all = [(Failed, "1"), (Failed, "1"), (Waiting, "2"), (Synced, "2")];
        assert_eq!(queued(Style::Stream, &all), [Failed, Waiting, Synced]);
        assert_eq!(queued(Style::Statuses(GitHost::Gitea), &all), [Failed, Synced]);
        assert_eq!(queued(Style::Alerts, &all), [Synced]);
    }

    #[tokio::test]
    async fn a_chat_hears_of_a_held_plan_again_only_after_a_failure() {
        use NotificationKind::{Applied, Failed, Waiting};
        let all = [(Waiting, "1"), (Applied, "2"), (Waiting, "2"), (Failed, "3"), (Waiting, "4")];
        assert_eq!(queued(Style::Stream, &all), [Waiting, Applied, Failed, Waiting]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_same_repair_is_told_every_ten_minutes() {
        let mut state = State::default();
        for _ in 0..=20 {
            state.put(Style::Stream, Arc::new(notification(NotificationKind::Repaired, "text")));
            tokio::time::advance(Duration::from_mins(1)).await;
        }
        assert_eq!(state.queue.len(), 3);
    }

    #[test]
    fn the_pause_doubles_up_to_a_minute_unless_the_service_asks_for_more() {
        assert_eq!(
            [0, 1, 6, 7, 99].map(|failures| back_off(failures, None).as_millis()),
            [500, 1000, 32_000, 60_000, 60_000]
        );
        assert_eq!(
            [0, 120, 99_999].map(|asked| back_off(1, Some(Duration::from_secs(asked))).as_secs()),
            [1, 120, 3600]
        );
    }
}
