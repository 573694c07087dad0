//! A forecast of hourly demand, from the patterns of the day and of the week.
//!
//! Hours are counted on the workload's own wall clock, so nine o'clock stays nine o'clock when the clocks change. An hour
//! that was not observed leaves no trace: it is not a zero.

mod backtest;
mod blend;
mod season;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use backtest::{Backtest, backtest};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::blend::Blend;
use self::season::Season;
use crate::api::workload::{ForecastPhase, PredictionStatus};

pub const VERSION: u32 = 1;
/// An hour is known if this much of it was seen. That leaves out the minutes in which a resumed workload starts up.
const LEAST_COVERAGE: f64 = 20.0 * 60.0;
pub const SHOWN_HOURS: Hour = 168;
const MOST_PAUSES: usize = 500;
const ANOMALY_DEVIATIONS: f64 = 3.0;
const ERRORS_BEFORE_ANOMALIES: u32 = 24;
const ERROR_MEMORY: f64 = 0.99;

/// Since the epoch, on the wall clock.
pub type Hour = i64;

pub fn hour_of(time: Timestamp, zone: &TimeZone) -> Hour {
    (time.as_second() + i64::from(zone.to_offset(time).seconds())).div_euclid(3600)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Anomaly {
        actual: f64,
        expected: f64,
    },
    /// The pattern has been wrong for days, and is learnt again.
    RegimeChange,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub version: u32,
    daily: Season,
    weekly: Season,
    blend: Blend,
    /// The decayed sum of the pattern's squared errors, and of their weights.
    variance: (f64, f64),
    errors: u32,
    anomalous_day: Option<i64>,
    /// The last week's hours, for people to look at.
    pub recent: Vec<Observation>,
    /// When it was paused or destroyed in that week, and until when.
    pub pauses: Vec<(Timestamp, Option<Timestamp>)>,
    /// The hour that is being observed.
    #[serde(skip)]
    open: Option<Open>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Observation {
    pub hour: Hour,
    pub demand: f64,
    /// What the pattern said beforehand.
    pub expected: Option<f64>,
}

#[derive(Clone, Copy)]
struct Open {
    hour: Hour,
    /// Demand times seconds, and seconds.
    area: f64,
    seconds: f64,
    last: Option<Timestamp>,
}

impl Default for Forecast {
    fn default() -> Self {
        Self {
            version: VERSION,
            daily: Season::new(24, 14),
            weekly: Season::new(168, 5),
            blend: Blend::default(),
            variance: (0.0, 0.0),
            errors: 0,
            anomalous_day: None,
            recent: Vec::new(),
            pauses: Vec::new(),
            open: None,
        }
    }
}

impl Forecast {
    /// Takes a reading, or its absence. A reading stands for the time since the one before, up to `longest`. Returns what
    /// was found if an hour was learnt.
    pub fn sample(
        &mut self,
        now: Timestamp,
        zone: &TimeZone,
        demand: Option<f64>,
        longest: Duration,
    ) -> Option<Vec<Finding>> {
        let (hour, last) = (hour_of(now, zone), self.open.and_then(|open| open.last));
        let ended = self.open.take_if(|open| open.hour != hour).filter(|open| open.seconds >= LEAST_COVERAGE);
        let open = self.open.get_or_insert(Open { hour, area: 0.0, seconds: 0.0, last });
        if let (Some(demand), Some(last)) = (demand, last) {
            let seconds = now.duration_since(last).as_secs_f64().clamp(0.0, longest.as_secs_f64());
            (open.area, open.seconds) = (open.area + demand * seconds, open.seconds + seconds);
        }
        open.last = demand.map(|_| now);
        ended.map(|ended| self.learn(ended.hour, ended.area / ended.seconds))
    }

    /// An hour that is not later than the last one is ignored.
    pub fn learn(&mut self, hour: Hour, demand: f64) -> Vec<Finding> {
        if !demand.is_finite() || self.blend.last_hour().is_some_and(|last| hour <= last) {
            return Vec::new();
        }
        let (demand, expected) = (demand.max(0.0), self.pattern(hour));
        self.recent.retain(|earlier| earlier.hour > hour - SHOWN_HOURS);
        self.recent.push(Observation { hour, demand, expected });
        let mut findings = Vec::from_iter(expected.and_then(|expected| self.judge(hour, demand, expected)));
        self.blend.score(hour, demand, [&self.weekly, &self.daily]);
        [&mut self.daily, &mut self.weekly].into_iter().for_each(|season| season.learn(hour, demand));
        let leading = if self.weekly.confidence().is_some() { &self.weekly } else { &self.daily };
        if leading.has_broken_down() {
            [&mut self.daily, &mut self.weekly].into_iter().for_each(Season::start_again);
            findings.push(Finding::RegimeChange);
        }
        self.blend.look_ahead(hour, [&self.weekly, &self.daily]);
        findings
    }

    /// One anomaly a day is enough to tell of.
    fn judge(&mut self, hour: Hour, actual: f64, expected: f64) -> Option<Finding> {
        let (error, (squares, weight)) = ((actual - expected).abs(), self.variance);
        // Without a floor, any change at all to a flat series would be one.
        let deviation = (squares / weight).sqrt().max(self.daily.scale() / 20.0);
        let is_anomaly = self.errors >= ERRORS_BEFORE_ANOMALIES && error > ANOMALY_DEVIATIONS * deviation;
        self.variance = (squares * ERROR_MEMORY + error * error, weight * ERROR_MEMORY + 1.0);
        self.errors = self.errors.saturating_add(1);
        let day = hour.div_euclid(24);
        (is_anomaly && self.anomalous_day.replace(day) != Some(day)).then_some(Finding::Anomaly { actual, expected })
    }

    /// What has been learnt for this hour, trusted or not.
    pub fn pattern(&self, hour: Hour) -> Option<f64> {
        self.weekly.at(hour).or(self.daily.at(hour))
    }

    /// Returns whether that begins or ends a pause.
    pub fn note_pause(&mut self, is_paused: bool, now: Timestamp) -> bool {
        match self.pauses.last_mut().filter(|(_, end)| end.is_none()) {
            Some((_, end)) if !is_paused => *end = Some(now),
            None if is_paused => self.pauses.push((now, None)),
            _ => return false,
        }
        self.pauses.retain(|(_, end)| end.is_none_or(|end| now.duration_since(end).as_hours() < SHOWN_HOURS));
        self.pauses.drain(..self.pauses.len().saturating_sub(MOST_PAUSES));
        true
    }

    pub fn is_new(&self) -> bool {
        self.blend.last_hour().is_none()
    }

    /// `wanted` is the confidence, in percent, from which a pattern is used.
    pub fn standing(&self, wanted: i32) -> PredictionStatus {
        let [(daily_phase, daily_confidence), (weekly_phase, weekly_confidence)] =
            [&self.daily, &self.weekly].map(|season| match season.confidence() {
                None => (ForecastPhase::Observing, 0),
                Some(confidence) if confidence < wanted => (ForecastPhase::Suggesting, confidence),
                Some(confidence) => (ForecastPhase::Active, confidence),
            });
        PredictionStatus { daily_phase, daily_confidence, weekly_phase, weekly_confidence }
    }

    /// The demand that is usual in this hour. `None` if it abstains.
    pub fn usual(&self, hour: Hour, wanted: i32) -> Option<f64> {
        let trusted = |season: &&Season| season.confidence().is_some_and(|confidence| confidence >= wanted);
        [&self.weekly, &self.daily].into_iter().find(trusted)?.at(hour)
    }

    /// The same, corrected by the hours just before it if those were observed.
    pub fn expected(&self, hour: Hour, wanted: i32) -> Option<f64> {
        let usual = self.usual(hour, wanted)?;
        let is_near = self.blend.last_hour().is_some_and(|last| (1..=2).contains(&(hour - last)));
        Some(self.blend.predict(hour, [&self.weekly, &self.daily]).filter(|_| is_near).unwrap_or(usual))
    }
}
