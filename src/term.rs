//! How long this daemon may go on writing: its Lease's deadline, by its own clock.

use std::time::Duration;

use rustix::time::clock_gettime;
use tokio::sync::watch;

use crate::os::BOOT_CLOCK;

/// A time on a clock that also runs while the machine is suspended, which `Instant`'s does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Moment(Duration);

impl Moment {
    pub fn now() -> Self {
        Self(clock_gettime(BOOT_CLOCK).try_into().unwrap_or(Duration::MAX))
    }

    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span))
    }
}

/// At first it does not hold.
#[derive(Default)]
pub struct Term(watch::Sender<Moment>);

impl Term {
    /// For a command that needs no Lease.
    pub fn endless() -> Self {
        Self(watch::Sender::new(Moment(Duration::MAX)))
    }

    pub fn extend(&self, until: Moment) {
        self.0.send_replace(until);
    }

    pub fn end(&self) {
        self.extend(Moment::default());
    }

    fn left(&self) -> Duration {
        self.0.borrow().0.saturating_sub(Moment::now().0)
    }

    pub fn holds(&self) -> bool {
        !self.left().is_zero()
    }

    pub async fn held(&self) {
        let _ = self.0.subscribe().wait_for(|until| *until > Moment::now()).await;
    }

    pub async fn lapsed(&self) {
        let mut changes = self.0.subscribe();
        while self.holds() {
            let _ = tokio::time::timeout(self.left(), changes.changed()).await;
        }
    }

    /// Runs `work` for as long as the term holds. The clock is read before every step of it, so work that was frozen
    /// half-way takes none after the deadline.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = std::future::poll_fn(|_| if self.holds() { std::task::Poll::Pending } else { ().into() }) => None,
            done = work => Some(done),
            () = self.lapsed() => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_takes_no_step_once_the_term_has_ended() {
        let (term, mut steps) = (Term::default(), 0);
        assert_eq!(term.bound(async { steps += 1 }).await, None);
        term.extend(Moment::now().plus(Duration::from_hours(1)));
        let work = async {
            steps += 1;
            term.end();
            tokio::task::yield_now().await;
            steps += 1;
        };
        assert_eq!(term.bound(work).await, None);
        assert_eq!(steps, 1);
    }
}
