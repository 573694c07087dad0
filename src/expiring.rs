//! Keeps a credential until it nears its end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// After a failure, and after a new credential, the issuer is left alone for this long.
const PAUSE: Duration = Duration::from_secs(1);
/// How long one attempt to renew is waited for, before another may begin.
const RENEWAL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Expiring<T> {
    pub value: T,
    /// `None` if its issuer does not say.
    pub expires: Option<Timestamp>,
}

impl<T> Expiring<T> {
    pub fn lasting(value: T, seconds: u64) -> Self {
        Self { value, expires: Timestamp::now().checked_add(Duration::from_secs(seconds)).ok() }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Expiring<U> {
        Expiring { value: change(self.value), expires: self.expires }
    }

    /// At 80% of what is left of its life.
    pub fn renew_in(&self, max_age: Duration) -> Duration {
        let left = self.expires.map(|end| end.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO));
        left.map_or(max_age, |left| max_age.min(left / 5 * 4))
    }

    fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }

    /// As far as is known.
    fn has_time_left(&self) -> bool {
        self.expires.is_some() && !self.has_expired()
    }
}

struct Entry<T> {
    result: Result<Expiring<T>, String>,
    asked_at: Instant,
    renew_at: Instant,
}

impl<T> Entry<T> {
    fn is_fresh(&self) -> bool {
        // The wall clock goes on while the machine is suspended.
        Instant::now() < self.renew_at && !self.result.as_ref().is_ok_and(Expiring::has_expired)
    }
}

/// One credential. Those who ask at the same time share one request to its issuer.
pub struct Kept<T> {
    entry: Mutex<Option<Entry<T>>>,
    max_age: Duration,
}

impl<T: Clone> Kept<T> {
    pub fn new(max_age: Duration) -> Self {
        Self { entry: Mutex::default(), max_age }
    }

    /// `None` if it takes a wait or a renewal.
    pub fn at_hand(&self) -> Option<T> {
        let entry = self.entry.try_lock().ok()?;
        let known = entry.as_ref().filter(|known| known.is_fresh())?;
        known.result.as_ref().ok().map(|known| known.value.clone())
    }

    /// While `issue` fails, the last one serves until it expires.
    pub async fn get(&self, issue: impl Future<Output = Result<Expiring<T>, String>>) -> Result<T, String> {
        let mut entry = self.entry.lock().await;
        if let Some(known) = entry.as_ref().filter(|known| known.is_fresh()) {
            return known.result.clone().map(|known| known.value);
        }
        let has_time = |known: &&mut Entry<T>| known.result.as_ref().is_ok_and(Expiring::has_time_left);
        let issued = if let Some(known) = entry.as_mut().filter(has_time) {
            // Others go on with the old one meanwhile, as the issuer may hang.
            (known.asked_at, known.renew_at) = (Instant::now(), Instant::now() + RENEWAL);
            drop(entry);
            let issued = issue.await;
            entry = self.entry.lock().await;
            issued
        } else {
            issue.await
        };
        let wait = issued.as_ref().map_or(PAUSE, |new| new.renew_in(self.max_age));
        let old = entry.take().and_then(|old| old.result.ok()).filter(Expiring::has_time_left);
        let result = issued.or_else(|why| old.ok_or(why));
        let now = Instant::now();
        *entry = Some(Entry { result: result.clone(), asked_at: now, renew_at: now + wait });
        result.map(|new| new.value)
    }

    /// For one that a server has refused.
    pub async fn discard(&self) {
        if let Some(entry) = self.entry.lock().await.as_mut() {
            entry.renew_at = entry.renew_at.min(entry.asked_at + PAUSE);
        }
    }

    fn is_forgotten(&self) -> bool {
        let is_old = |entry: &Entry<T>| entry.renew_at.elapsed() > Duration::from_hours(1);
        self.entry.try_lock().is_ok_and(|entry| entry.as_ref().is_none_or(is_old))
    }
}

/// Many, each under a key that stands for whose it is and what it is for.
pub struct KeptByKey<T> {
    all: parking_lot::Mutex<HashMap<String, Arc<Kept<T>>>>,
    max_age: Duration,
}

impl<T: Clone> KeptByKey<T> {
    pub fn new(max_age: Duration) -> Self {
        Self { all: Default::default(), max_age }
    }

    pub fn slot(&self, key: String) -> Arc<Kept<T>> {
        let mut all = self.all.lock();
        if !all.contains_key(&key) {
            all.retain(|_, kept| Arc::strong_count(kept) > 1 || !kept.is_forgotten());
        }
        all.entry(key).or_insert_with(|| Kept::new(self.max_age).into()).clone()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_credential_is_renewed_before_its_end_and_outlasts_an_outage_of_its_issuer() {
        let kept = Kept::new(Duration::from_hours(1));
        let issue = |value, seconds| async move { Ok(Expiring::lasting(value, seconds)) };
        assert_eq!(kept.get(issue(1, 1000)).await, Ok(1));
        advance(Duration::from_secs(790)).await;
        assert_eq!(kept.get(issue(2, 1000)).await, Ok(1));
        assert_eq!(kept.at_hand(), Some(1));
        advance(Duration::from_secs(20)).await;
        assert_eq!(kept.at_hand(), None);
        assert_eq!(kept.get(async { Err("down".into()) }).await, Ok(1));
        advance(PAUSE).await;
        tokio::select! {
            biased;
            hung = kept.get(std::future::pending()) => panic!("{hung:?}"),
            meanwhile = kept.get(issue(2, 1000)) => assert_eq!(meanwhile, Ok(1)),
        }
        advance(RENEWAL).await;
        assert_eq!(kept.get(issue(3, 43_200)).await, Ok(3));
        advance(Duration::from_hours(1)).await;
        assert_eq!(kept.get(issue(4, 1000)).await, Ok(4));

        kept.discard().await;
        assert_eq!(kept.get(issue(5, 1000)).await, Ok(4));
        advance(PAUSE).await;
        assert_eq!(kept.get(issue(6, 0)).await, Ok(6));
        assert_eq!(kept.get(async { Err("down".into()) }).await, Err("down".into()));
    }
}
