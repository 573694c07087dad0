//! The pattern of a day or of a week: the median of the last few values in each of its hours.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Hour;

const SCORED_DAYS: usize = 7;
const LEAST_SCORED_DAYS: usize = 2;
/// A holiday or a long weekend is no change of pattern.
const DAYS_OF_A_BREAKDOWN: usize = 3;
const BAD_DAY: f64 = 0.4;
const GOOD_DAY: f64 = 0.25;
const SCALE_MEMORY: f64 = 0.99;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Season {
    /// The newest values of each hour, oldest first.
    hours: Vec<VecDeque<f64>>,
    depth: usize,
    /// The error of each of the last days, as a share of that day's demand.
    days: VecDeque<f64>,
    today: Option<Day>,
    /// The decayed sum of all demand, and of its weights.
    level: (f64, f64),
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Day {
    number: i64,
    error: f64,
    demand: f64,
    hours: f64,
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    Some(f64::midpoint(*sorted.get(sorted.len().checked_sub(1)? / 2)?, sorted[sorted.len() / 2]))
}

impl Season {
    pub fn new(period: usize, depth: usize) -> Self {
        Self { hours: vec![VecDeque::new(); period], depth, days: VecDeque::new(), today: None, level: (0.0, 0.0) }
    }

    fn slot(&self, hour: Hour) -> usize {
        hour.rem_euclid(self.hours.len().max(1) as i64) as usize
    }

    pub fn at(&self, hour: Hour) -> Option<f64> {
        median(self.hours.get(self.slot(hour))?.iter().copied())
    }

    /// The demand of an average hour.
    pub fn scale(&self) -> f64 {
        self.level.0 / self.level.1.max(1.0)
    }

    pub fn learn(&mut self, hour: Hour, demand: f64) {
        let number = hour.div_euclid(24);
        if let Some(day) = self.today.take_if(|day| day.number != number) {
            // Against an average day at least, so that a quiet one is not failed for its noise.
            let against = day.demand.max(day.hours * self.scale());
            self.days.push_back(if day.error == 0.0 { 0.0 } else { (day.error / against).min(1.0) });
            self.days.drain(..self.days.len().saturating_sub(SCORED_DAYS));
        }
        if let Some(expected) = self.at(hour) {
            let day = self.today.get_or_insert(Day { number, ..Day::default() });
            (day.error, day.demand, day.hours) =
                (day.error + (demand - expected).abs(), day.demand + demand, day.hours + 1.0);
        }
        self.level = (self.level.0 * SCALE_MEMORY + demand, self.level.1 * SCALE_MEMORY + 1.0);
        let slot = self.slot(hour);
        if let Some(values) = self.hours.get_mut(slot) {
            values.push_back(demand);
            values.drain(..values.len().saturating_sub(self.depth));
        }
    }

    /// In percent, by the median day, so that one odd day does not shake it. `None` until it has been scored.
    pub fn confidence(&self) -> Option<i32> {
        let error = median(self.days.iter().copied()).filter(|_| self.days.len() >= LEAST_SCORED_DAYS)?;
        Some(((1.0 - error) * 100.0).round() as i32)
    }

    /// It was right, and has now been wrong for days on end.
    pub fn has_broken_down(&self) -> bool {
        let earlier = self.days.len().saturating_sub(DAYS_OF_A_BREAKDOWN);
        self.days.len() == SCORED_DAYS
            && self.days.range(earlier..).all(|error| *error > BAD_DAY)
            && median(self.days.range(..earlier).copied()).is_some_and(|error| error < GOOD_DAY)
    }

    /// Forgets its scores. The values stay, since the old pattern may return, as it does after a week of holidays.
    pub fn start_again(&mut self) {
        self.days.clear();
    }
}
