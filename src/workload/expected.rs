//! For how much of the time a workload is expected to be paused.

use std::time::Duration;

use jiff::Timestamp;

use super::Rules;
use super::forecast::{Forecast, hour_of};
use crate::api::workload::{DesiredState, Phase, WorkloadStatus};

const DAY: i64 = 24 * 3600;
/// Whole weeks, so that the weekday on which they begin makes no difference.
const SPAN: Duration = Duration::from_hours(28 * 24);
const HOURS_IN_WEEK: u64 = 168;

/// The next four weeks, from the last midnight in UTC, so that an estimate changes at most once a day.
pub fn coming_weeks(now: Timestamp) -> (Timestamp, Timestamp) {
    let from = Timestamp::from_second(now.as_second().div_euclid(DAY) * DAY).unwrap_or(now);
    (from, from + SPAN)
}

/// The share of a span in which it is paused or destroyed. `idle_share` is that of the time outside its schedule's sleep.
pub fn share_paused(
    rules: &Rules,
    status: &WorkloadStatus,
    idle_share: f64,
    (from, to): (Timestamp, Timestamp),
) -> f64 {
    match rules.spec.desired_state {
        Some(DesiredState::Running) => 0.0,
        Some(DesiredState::Paused) => 1.0,
        // Its plan may wait for ever.
        Some(DesiredState::Destroyed) => f64::from(u8::from(!status.is_awake())),
        None if status.phase == Some(Phase::Destroyed) || rules.sleep_until == Some(Timestamp::MAX) => 1.0,
        None => {
            let asleep = rules.timetable.as_ref().map_or(0.0, |timetable| timetable.share_asleep(from, to));
            asleep + (1.0 - asleep) * idle_share
        }
    }
}

/// Of next week's hours outside the schedule's sleep, the share in which the forecast has it paused for using at most
/// `most_cpu`. `None` if the forecast abstains.
pub fn idle_share(forecast: &Forecast, rules: &Rules, most_cpu: f64, now: Timestamp) -> Option<f64> {
    let (policy, prediction) = (rules.spec.idle_policy.as_ref()?, &rules.spec.prediction);
    // It runs through the grace period, and again ahead of demand.
    let lost = (policy.grace_period.0 + prediction.lead.0).as_secs_f64() / 3600.0;
    let (mut awake, mut paused, mut stretch, mut is_known) = (0.0, 0.0, 0.0, false);
    for time in (0..HOURS_IN_WEEK).map(|hours| now + Duration::from_hours(hours)) {
        let usual = forecast.usual(hour_of(time, &rules.zone), prediction.confidence);
        is_known |= usual.is_some();
        let is_awake = !rules.is_asleep(time);
        stretch = if is_awake && usual.is_some_and(|usual| usual <= most_cpu) { stretch + 1.0 } else { 0.0 };
        awake += f64::from(u8::from(is_awake));
        paused += f64::clamp(stretch - lost, 0.0, 1.0);
    }
    (is_known && awake > 0.0).then(|| paused / awake)
}
