//! Whether a resource may write now, and if not, when.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::{Window, WindowKind};
use crate::cron::{self, Schedule};

/// Deny windows may follow one another for ever, so the search for an opening passes only this many.
const MOST_STEPS: usize = 500;

pub struct Windows(Vec<Span>);

struct Span {
    kind: WindowKind,
    schedule: Schedule,
    duration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closed {
    Until(Timestamp),
    /// No opening was found before this time.
    Beyond(Timestamp),
}

impl Closed {
    pub fn look_again_at(self) -> Timestamp {
        let (Self::Until(at) | Self::Beyond(at)) = self;
        at
    }
}

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Until(at) => write!(f, "the next window opens at {at}"),
            // Without the time, which moves on with every look and would rewrite the status.
            Self::Beyond(_) => f.write_str("deny windows leave no opening in sight"),
        }
    }
}

impl Span {
    /// When it ends, if `time` is inside it.
    fn end(&self, time: Timestamp) -> Option<Timestamp> {
        self.schedule.at_or_before(time)?.checked_add(self.duration).ok().filter(|end| *end > time)
    }
}

impl Windows {
    /// The error names the field.
    pub fn parse(windows: &[Window]) -> Result<Self, String> {
        let span = |(index, window): (usize, &Window)| {
            let Window { kind, schedule, duration, time_zone } = window;
            let zone = cron::zone(time_zone).map_err(|why| format!("spec.windows[{index}].timeZone: {why}"))?;
            let schedule =
                Schedule::parse(schedule, zone).map_err(|why| format!("spec.windows[{index}].schedule: {why}"))?;
            Ok(Span { kind: *kind, schedule, duration: (*duration).into() })
        };
        windows.iter().enumerate().map(span).collect::<Result<_, String>>().map(Self)
    }

    pub fn closed(&self, now: Timestamp) -> Option<Closed> {
        let mut time = self.closed_until(now)?;
        for _ in 0..MOST_STEPS {
            match self.closed_until(time) {
                Some(later) => time = later,
                None => return Some(Closed::Until(time)),
            }
        }
        Some(Closed::Beyond(time))
    }

    /// If it is closed at `time`, a later time up to which it stays so.
    fn closed_until(&self, time: Timestamp) -> Option<Timestamp> {
        let of = |kind| self.0.iter().filter(move |span| span.kind == kind);
        let denied = of(WindowKind::Deny).filter_map(|span| span.end(time)).max();
        let outside = of(WindowKind::Allow).all(|span| span.end(time).is_none());
        let starts = of(WindowKind::Allow).filter(|_| outside).map(|span| span.schedule.after(time));
        denied.max(starts.map(|start| start.unwrap_or(Timestamp::MAX)).min())
    }
}

#[cfg(test)]
mod tests;
