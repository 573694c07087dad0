//! Scores the forecast on a recorded series: it starts cold, and never sees an hour before it has predicted it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::blend::HORIZONS;
use super::{Forecast, Hour, hour_of};

/// A week and a day, in which it only learns.
const WARM_UP: Hour = 192;

pub struct Backtest {
    /// The scored hours: each with its demand, and what was predicted 1 and 24 hours before.
    pub hours: Vec<(Hour, f64, [Option<f64>; 2])>,
    pub all_hours: usize,
    pub forecast: Forecast,
}

impl Backtest {
    /// The sum of the absolute errors over that of the demand, in percent. `None` if there was no demand.
    pub fn wape(&self, horizon: usize) -> Option<f64> {
        let scored = self.hours.iter().filter_map(|(_, actual, said)| Some((actual, (actual - said[horizon]?).abs())));
        let (demand, error) = scored.fold((0.0, 0.0), |(demand, sum), (actual, error)| (demand + actual, sum + error));
        (demand > 0.0).then(|| 100.0 * error / demand)
    }
}

/// Sums by clock hour. The first and the last are dropped if they have fewer readings than is usual.
fn hourly(readings: &[(Timestamp, f64)], zone: &jiff::tz::TimeZone) -> BTreeMap<Hour, f64> {
    let mut hours = BTreeMap::<_, (f64, usize)>::new();
    for (time, value) in readings {
        let hour = hours.entry(hour_of(*time, zone)).or_default();
        *hour = (hour.0 + value, hour.1 + 1);
    }
    let mut counts: Vec<_> = hours.values().map(|(_, count)| *count).collect();
    counts.sort_unstable();
    let (usual, ends) =
        (counts.get(counts.len() / 2).copied(), [hours.keys().next().copied(), hours.keys().next_back().copied()]);
    hours
        .into_iter()
        .filter(|(hour, (_, count))| !ends.contains(&Some(*hour)) || Some(*count) >= usual)
        .map(|(hour, (sum, _))| (hour, sum))
        .collect()
}

pub fn backtest(readings: &[(Timestamp, f64)], zone: &jiff::tz::TimeZone) -> Result<Backtest, String> {
    let series = hourly(readings, zone);
    let first = series.keys().next().copied().unwrap_or_default();
    let (mut forecast, mut said, mut hours) = (Forecast::default(), HashMap::new(), Vec::new());
    for (&hour, &actual) in &series {
        let predicted = HORIZONS.map(|horizon| said.remove(&(hour, horizon)).flatten());
        hours.extend((hour >= first + WARM_UP).then_some((hour, actual, predicted)));
        forecast.learn(hour, actual);
        for horizon in HORIZONS {
            said.insert(
                (hour + horizon, horizon),
                forecast.blend.predict(hour + horizon, [&forecast.weekly, &forecast.daily]),
            );
        }
    }
    if hours.is_empty() {
        return Err(format!("it has {} whole hours, and scoring begins after the first {WARM_UP}", series.len()));
    }
    Ok(Backtest { hours, all_hours: series.len(), forecast })
}
