//! What the proxy does to the daemon and its requests.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use rustix::process::{Pid, Signal, kill_process};

use super::estate::Estate;
use crate::support::{
    eventually,
    proxy::{Call, Fate, Saboteur},
};

/// Signals the daemon at one of its writes: before the server has it, or after that and before the reply.
pub struct Trap {
    daemon: Pid,
    signal: Option<Signal>,
    /// Each write has two moments.
    moments_left: Mutex<Option<u32>>,
    sprung: AtomicBool,
    /// With SIGSTOP, the request or the reply is held until this.
    released: AtomicBool,
}

impl Trap {
    /// Without a signal it only tells when the moment has come.
    pub fn set(estate: &Estate, signal: Option<Signal>, moment: u32) -> Arc<Self> {
        let daemon = Pid::from_raw(estate.w.daemon_id().cast_signed()).unwrap();
        let (sprung, released) = (false.into(), (signal != Some(Signal::STOP)).into());
        let trap = Arc::new(Self { daemon, signal, moments_left: Some(moment).into(), sprung, released });
        *estate.proxy.saboteur.lock() = Some(trap.clone());
        trap
    }

    /// Returns whether it sprang before the work was done.
    pub fn wait(&self, estate: &Estate) -> bool {
        crate::support::until(|| if self.sprung.load(SeqCst) { None } else { estate.unsettled() }, Option::is_none);
        *estate.proxy.saboteur.lock() = None;
        self.moments_left.lock().take().is_none()
    }

    pub fn release(&self) {
        self.released.store(true, SeqCst);
    }

    fn springs_at(&self, call: &Call) -> bool {
        let mut left = self.moments_left.lock();
        let Some(count) = left.filter(|_| call.is_work() && call.writes()) else { return false };
        *left = count.checked_sub(1);
        if count > 0 {
            return false;
        }
        self.signal.inspect(|signal| kill_process(self.daemon, *signal).unwrap());
        drop(left);
        self.sprung.store(true, SeqCst);
        eventually(|| self.released.load(SeqCst));
        true
    }
}

impl Saboteur for Trap {
    fn before(&self, call: &Call) -> Fate {
        if self.springs_at(call) && self.signal == Some(Signal::KILL) { Fate::Refuse(500) } else { Fate::Pass }
    }

    fn after(&self, call: &Call) {
        self.springs_at(call);
    }
}

/// Spoils one request in three, until it has spoilt a dozen.
pub struct BadReplies {
    random: Mutex<StdRng>,
    fates: &'static [Fate],
    pub spoilt: AtomicUsize,
}

impl BadReplies {
    pub fn set(estate: &mut Estate, fates: &'static [Fate]) -> Arc<Self> {
        let random = StdRng::seed_from_u64(estate.random.random()).into();
        let replies = Arc::new(Self { random, fates, spoilt: 0.into() });
        *estate.proxy.saboteur.lock() = Some(replies.clone());
        replies
    }
}

impl Saboteur for BadReplies {
    fn before(&self, call: &Call) -> Fate {
        let (mut random, spoilt) = (self.random.lock(), self.spoilt.load(SeqCst));
        if !call.is_work() || spoilt >= 12 || !random.random_ratio(1, 3) && spoilt > 0 {
            return Fate::Pass;
        }
        self.spoilt.fetch_add(1, SeqCst);
        *self.fates.choose(&mut random).unwrap()
    }
}
