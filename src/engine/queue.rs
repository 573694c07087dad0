//! Who is due for a reconcile. Any number of wakes before a reconcile begins make one reconcile; one during a reconcile makes another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::ObjectId;

struct Slot {
    due: bool,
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
        slots.insert(id.clone(), Slot { due: true, busy: false, bell: bell.clone() });
        Some(Ticket(bell))
    }

    pub fn wake(&self, id: &ObjectId) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            slot.ring();
        }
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

    /// Returns once it has been woken since its reconcile began.
    pub async fn until_due(&self, id: &ObjectId) {
        while self.0.lock().get(id).is_some_and(|slot| !slot.due) {
            self.next_wake(id).await;
        }
    }

    pub fn begin(&self, id: &ObjectId) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            (slot.due, slot.busy) = (false, true);
        }
    }

    pub fn end(&self, id: &ObjectId, still_busy: bool) {
        if let Some(slot) = self.0.lock().get_mut(id) {
            slot.busy = still_busy;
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
    fn ring(&mut self) {
        self.due = true;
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
}
