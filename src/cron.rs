//! Five-field cron in a time zone. croner's own adapter is for jiff 1, and the Kubernetes crates use jiff 0.2.

use std::cmp::Ordering;

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use croner::{
    CivilDate, CivilDateTime, CivilTime, Cron, CronDateTime, CronError, Resolution, Weekday, YEAR_UPPER_LIMIT,
};
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};

/// Every combination of date and weekday comes round within this many years.
const CALENDAR_CYCLE: i32 = 40;

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| format!("{name:?} is not an IANA zone such as Europe/Berlin"))
}

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let advice = "write minute, hour, day of month, month and day of week, as in \"0 9 * * 1-5\"";
        let cron = parser.parse(text).map_err(|error| format!("{text:?} is not a schedule ({error}); {advice}"))?;
        let schedule = Self { cron, zone };
        // croner searches up to its last year, so a search that starts late fails quickly.
        let late = format!("{}-01-01T00:00:00Z", YEAR_UPPER_LIMIT - CALENDAR_CYCLE).parse().unwrap_or_default();
        schedule.after(late).map(|_| schedule).ok_or_else(|| format!("{text:?} never fires"))
    }

    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        Some(self.cron.find_next_occurrence(&self.local(time)?, false).ok()?.0.timestamp())
    }

    pub fn at_or_before(&self, time: Timestamp) -> Option<Timestamp> {
        Some(self.cron.find_previous_occurrence(&self.local(time)?, true).ok()?.0.timestamp())
    }

    fn local(&self, time: Timestamp) -> Option<Local> {
        Some(Local(Timestamp::from_second(time.as_second()).ok()?.to_zoned(self.zone.clone())))
    }
}

#[derive(Clone)]
struct Local(Zoned);

impl CronDateTime for Local {
    fn to_civil(&self) -> CivilDateTime {
        let (at, whole) = (&self.0, |part: i8| u32::from(part.unsigned_abs()));
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(at.year().into(), whole(at.month()), whole(at.day())),
            CivilTime::from_parts_unchecked(whole(at.hour()), whole(at.minute()), whole(at.second())),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset().unsigned_abs().into())
    }

    fn resolve_civil(&self, at: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let resolve = || {
            let [month, day, hour, minute, second] =
                [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part.try_into().unwrap_or(-1));
            let wall = DateTime::new(at.year().try_into().ok()?, month, day, hour, minute, second, 0).ok()?;
            let zone = self.0.time_zone();
            let under = |offset: jiff::tz::Offset| Some(Self(offset.to_timestamp(wall).ok()?.to_zoned(zone.clone())));
            Some(match zone.to_ambiguous_timestamp(wall).offset() {
                AmbiguousOffset::Gap { .. } => Resolution::Gap,
                AmbiguousOffset::Fold { before, after } => Resolution::Ambiguous(under(before)?, under(after)?),
                AmbiguousOffset::Unambiguous { offset } => Resolution::Single(under(offset)?),
            })
        };
        resolve().ok_or(CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}
