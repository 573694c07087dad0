//! Who is due for a reconcile. Any number of wakes before a reconcile begins make one reconcile; one during a reconcile makes another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::ObjectId;

const LONGEST_HEAD_START: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

struct Slot {
    due: bool,
    woken_at: Instant,
    is_running: bool,
    /// In a reconcile, or waiting for something that is under way.
    busy: bool,
    bell: Arc<Notify>,
}

/// The right to make a resource's reconciles.
pub struct Ticket(Arc<Notify>);

#[derive(Default)]
pub struct Queue(Mutex<HashMap<ObjectId, Slot>>);

impl Queue {
    /// Wakes the resource. Returns a ticket if it has no task yet.
    pub fn enrol(&self, id: &ObjectId) -> Option<Ticket> {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get_mut(id) {
            slot.ring();
            return None;
        }
        let bell = Arc::new(Notify::new());
        slots.insert(
            id.clone(),
            Slot { due: true, woken_at: Instant::now(), is_running: false, busy: false, bell: bell.clone() },
        );
        Some(Ticket(bell))
    }

    pub fn wake(&self, id: &ObjectId) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            slot.ring();
        }
    }

    /// The rest are due at once too, and begin when the first have each had a reconcile.
    pub fn wake_in_turn(self: &Arc<Self>, mut first: Vec<ObjectId>, rest: Vec<ObjectId>) {
        first.iter().for_each(|id| self.wake(id));
        let mut slots = self.0.lock();
        rest.iter().for_each(|id| slots.get_mut(id).into_iter().for_each(Slot::make_due));
        let (queue, deadline) = (self.clone(), Instant::now() + LONGEST_HEAD_START);
        tokio::spawn(async move {
            while !first.is_empty() && Instant::now() < deadline {
                tokio::time::sleep(POLL).await;
                let slots = queue.0.lock();
                first.retain(|id| slots.get(id).is_some_and(|slot| slot.due || slot.is_running));
            }
            for id in rest {
                queue.0.lock().get(&id).inspect(|slot| slot.bell.notify_one());
            }
        });
    }

    /// Returns when the resource is woken or `timer` runs out.
    pub async fn due(&self, id: &ObjectId, ticket: &Ticket, timer: Option<Duration>) {
        let deadline = timer.map(|timer| Instant::now() + timer);
        while self.0.lock().get(id).is_some_and(|slot| !slot.due) {
            match deadline {
                Some(deadline) if tokio::time::timeout_at(deadline, ticket.0.notified()).await.is_err() => {
                    self.wake(id)
                }
                Some(_) => {}
                None => ticket.0.notified().await,
            }
        }
    }

    /// Returns at the next wake, which still leads to another reconcile. Only for the resource's own task.
    pub async fn next_wake(&self, id: &ObjectId) {
        let bell = self.0.lock().get(id).map(|slot| slot.bell.clone());
        bell.unwrap_or_default().notified().await;
    }

    pub fn woken_at(&self, id: &ObjectId) -> Option<std::time::Instant> {
        self.0.lock().get(id).map(|slot| slot.woken_at.into_std())
    }

    pub fn begin(&self, id: &ObjectId) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            (slot.due, slot.is_running, slot.busy) = (false, true, true);
        }
    }

    pub fn end(&self, id: &ObjectId, still_busy: bool) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            (slot.is_running, slot.busy) = (false, still_busy);
        }
    }

    /// Gives up the slot of a resource that is gone, unless one of the same name has appeared meanwhile.
    pub fn leave(&self, id: &ObjectId) -> bool {
        let mut slots = self.0.lock();
        slots.get(id).is_some_and(|slot| !slot.due) && slots.remove(id).is_some()
    }

    /// Those whose next reconcile is due and has not begun.
    pub fn queued(&self) -> Vec<ObjectId> {
        self.0.lock().iter().filter(|(_, slot)| slot.due).map(|(id, _)| id.clone()).collect()
    }

    pub fn is_at_rest(&self) -> bool {
        self.0.lock().values().all(|slot| !slot.due && !slot.busy)
    }
}

impl Slot {
    fn make_due(&mut self) {
        (self.due, self.woken_at) = (true, Instant::now());
    }

    fn ring(&mut self) {
        self.make_due();
        self.bell.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    async fn slept(queue: &Queue, id: &ObjectId, ticket: &Ticket, timer: Option<Duration>) -> Duration {
        let start = Instant::now();
        let _ = tokio::time::timeout(24 * HOUR, queue.due(id, ticket, timer)).await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn wakes_collapse_and_the_timer_is_the_fallback() {
        let (queue, id) = (Queue::default(), ObjectId::resource("K", "a", "b"));
        let ticket = queue.enrol(&id).unwrap();
        assert!(queue.enrol(&id).is_none());
        queue.begin(&id);
        queue.wake(&id);
        queue.wake(&id);
        assert_eq!(slept(&queue, &id, &ticket, Some(HOUR)).await, Duration::ZERO);

        queue.begin(&id);
        assert_eq!(slept(&queue, &id, &ticket, Some(HOUR)).await, HOUR);
        queue.begin(&id);
        queue.end(&id, false);
        assert_eq!(slept(&queue, &id, &ticket, None).await, 24 * HOUR);
        assert!(queue.is_at_rest());
    }

    #[tokio::test(start_paused = true)]
    async fn the_rest_wait_for_the_first_but_not_for_ever() {
        for (work, waited) in [(100, 100), (60_000, 2000)] {
            let queue = Arc::new(Queue::default());
            let [first, other] = ["first", "other"].map(|name| ObjectId::resource("K", "a", name));
            let (_, ticket) = (queue.enrol(&first), queue.enrol(&other).unwrap());
            queue.begin(&other);
            let commit = async {
                queue.wake_in_turn(vec![first.clone()], vec![other.clone()]);
                queue.begin(&first);
                tokio::time::sleep(Duration::from_millis(work)).await;
                queue.end(&first, true);
            };
            let (slept, ()) = tokio::join!(biased; slept(&queue, &other, &ticket, None), commit);
            assert!((waited..=waited + 10).contains(&slept.as_millis()), "{slept:?}");
        }
    }
}
