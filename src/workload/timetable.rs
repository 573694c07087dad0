//! When a schedule has a workload asleep.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::api::workload::SleepSchedule;
use crate::cron::{self, Schedule};

/// A search through the times of a schedule ends after this many.
const MOST_STEPS: usize = 2000;

pub struct Timetable {
    sleep: Schedule,
    wake: Schedule,
    holidays: BTreeSet<Date>,
    pub zone: TimeZone,
}

impl Timetable {
    /// The error names the field.
    pub fn parse(times: &SleepSchedule) -> Result<Self, String> {
        let zone = cron::zone(&times.time_zone).map_err(|why| format!("spec.schedule.timeZone: {why}"))?;
        let parse =
            |name, text| Schedule::parse(text, zone.clone()).map_err(|why| format!("spec.schedule.{name}: {why}"));
        let day = |(index, text): (usize, &String)| {
            text.parse()
                .map_err(|_| format!("spec.schedule.holidays[{index}]: {text:?} is not a day such as 2027-01-01"))
        };
        Ok(Self {
            sleep: parse("sleep", &times.sleep)?,
            wake: parse("wake", &times.wake)?,
            holidays: times.holidays.iter().enumerate().map(day).collect::<Result<_, _>>()?,
            zone,
        })
    }

    /// Says so if it never sleeps but on holidays.
    pub fn flaw(&self) -> Option<&'static str> {
        // Over a year, on all weekdays and at all hours.
        let samples = (0..400).map(|step| Timestamp::UNIX_EPOCH + Duration::from_mins(step * 1417));
        let never =
            samples.filter_map(|time| self.sleep.after(time)).all(|time| self.wake.at_or_before(time) == Some(time));
        never.then_some("spec.schedule.sleep: each of its times is also one of wake, so it would never sleep")
    }

    pub fn is_asleep(&self, time: Timestamp) -> bool {
        self.holidays.contains(&self.day_of(time)) || self.is_asleep_by_cron(time)
    }

    /// At a time that is both, it wakes.
    fn is_asleep_by_cron(&self, time: Timestamp) -> bool {
        self.sleep.at_or_before(time) > self.wake.at_or_before(time)
    }

    pub fn last_wake(&self, time: Timestamp) -> Option<Timestamp> {
        self.wake.at_or_before(time)
    }

    /// The next time at which it may fall asleep or wake.
    pub fn next_time(&self, time: Timestamp) -> Option<Timestamp> {
        let today = self.day_of(time);
        let holiday = self.holidays.range(today..).next();
        let boundary = holiday.and_then(|day| if *day == today { day.tomorrow().ok() } else { Some(*day) });
        let midnight = boundary.and_then(|day| day.to_zoned(self.zone.clone()).ok()).map(|start| start.timestamp());
        let turn = if self.is_asleep_by_cron(time) { &self.wake } else { &self.sleep };
        [turn.after(time), midnight].into_iter().flatten().min()
    }

    fn times_from(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(Some(time), |last| self.next_time(*last)).take(MOST_STEPS)
    }

    /// The first moment from `time` on at which it is asleep.
    pub fn sleep_from(&self, time: Timestamp) -> Option<Timestamp> {
        self.times_from(time).find(|time| self.is_asleep(*time))
    }

    /// The first moment from `time` on at which it is awake.
    pub fn wake_from(&self, time: Timestamp) -> Option<Timestamp> {
        self.times_from(time).find(|time| !self.is_asleep(*time))
    }

    /// The share of this span that it sleeps. A schedule with very many times is judged by the first of them.
    pub fn share_asleep(&self, from: Timestamp, to: Timestamp) -> f64 {
        let (mut asleep, mut reached) = (0.0, from);
        for next in self.times_from(from).skip(1).map(|time| time.min(to)) {
            if self.is_asleep(reached) {
                asleep += next.duration_since(reached).as_secs_f64();
            }
            reached = next;
            if reached == to {
                break;
            }
        }
        if reached > from { asleep / reached.duration_since(from).as_secs_f64() } else { 0.0 }
    }

    fn day_of(&self, time: Timestamp) -> Date {
        self.zone.to_datetime(time).date()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn timetable(sleep: &str, wake: &str, holidays: &[&str]) -> Result<Timetable, String> {
        let times = json!({"sleep": sleep, "wake": wake, "timeZone": "Europe/Berlin", "holidays": holidays});
        Timetable::parse(&serde_json::from_value(times).unwrap())
    }

    #[test]
    fn a_holiday_sleeps_from_midnight_to_midnight_and_skips_no_other_day() {
        let at = |time: &str| format!("{time}+01:00").parse().unwrap();
        let (nights, weekends) = (("0 20 * * 1-5", "30 7 * * 1-5"), ("0 20 * * 5", "30 7 * * 1"));
        // 1 January 2027 is a Friday.
        for ((sleep, wake), holiday, from, sleeps, wakes) in [
            (nights, "2027-01-01", "2026-12-31T12:00", "2026-12-31T20:00", "2027-01-04T07:30"),
            (nights, "2027-01-06", "2026-12-31T12:00", "2026-12-31T20:00", "2027-01-01T07:30"),
            (weekends, "2027-01-06", "2027-01-05T12:00", "2027-01-06T00:00", "2027-01-07T00:00"),
            (weekends, "2027-01-04", "2027-01-01T12:00", "2027-01-01T20:00", "2027-01-05T00:00"),
        ] {
            let timetable = timetable(sleep, wake, &[holiday]).unwrap();
            assert_eq!(timetable.sleep_from(at(from)), Some(at(sleeps)), "{holiday}");
            assert_eq!(timetable.wake_from(at(sleeps)), Some(at(wakes)), "{holiday}");
        }
    }

    #[test]
    fn a_schedule_that_cannot_work_says_why() {
        for (sleep, wake, holiday, expected) in [
            ("0 20 * * *", "0 20 * * *", "2027-01-01", "never sleep"),
            ("0 20 * * 1-5", "0 7,20 * * *", "2027-01-01", "never sleep"),
            ("* * * * *", "* * * * 1-5", "2027-01-01", ""),
            ("0 20 * * *", "0 20 * * 1-5", "2027-01-01", ""),
            ("0 20 * * *", "0 7 * * *", "2027-02-30", "holidays[0]"),
            ("0 20 * * *", "0 7 * * *", "1.1.2027", "holidays[0]"),
            ("0 20 * * *", "0 7 * * *", "2027-01-01T00:00:00", ""),
        ] {
            let error =
                timetable(sleep, wake, &[holiday]).map_or_else(|why| why, |it| it.flaw().unwrap_or_default().into());
            assert!(error.contains(expected) && error.is_empty() == expected.is_empty(), "{sleep} {wake}: {error}");
        }
    }
}
