//! Says on standard error what a long wait is for.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::plan::{printable, truncate};

/// A shorter wait needs no word.
const QUIET: Duration = Duration::from_secs(1);
const WIDTH: usize = 70;
const REDRAW: Duration = Duration::from_millis(250);
const LOG_LINE: Duration = Duration::from_secs(10);

pub struct Progress {
    began: Instant,
    said: String,
}

impl Progress {
    pub fn start() -> Self {
        Self { began: Instant::now(), said: String::new() }
    }

    /// On a terminal it is one line that is redrawn; elsewhere each new text gets a line.
    pub fn show(&mut self, text: &str) {
        let (waited, text) = (self.began.elapsed(), printable(text));
        if waited < QUIET {
            return;
        }
        if io::stderr().is_terminal() {
            eprint!("\r{:<1$}\r{2:>3}s  {3}", "", WIDTH + 6, waited.as_secs(), truncate(&text, WIDTH));
        } else if text != self.said {
            eprintln!("{text}");
        }
        self.said = text;
    }
}

/// Does `work`, and meanwhile shows what `state` says.
pub fn during<T>(state: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let (at_work, ended) = mpsc::channel::<()>();
    let period = if io::stderr().is_terminal() { REDRAW } else { LOG_LINE };
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut progress = Progress::start();
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                progress.show(&state());
            }
        });
        let _at_work = at_work;
        work()
    })
}

impl Drop for Progress {
    fn drop(&mut self) {
        if io::stderr().is_terminal() && !self.said.is_empty() {
            eprint!("\r{:<1$}\r", "", WIDTH + 6);
        }
    }
}
