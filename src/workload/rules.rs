//! A spec, checked and ready to decide by.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::cost::Prices;
use crate::api::ApprovalMode;
use crate::api::workload::{DesiredState, ManagedWorkloadSpec, SleepSchedule};
use crate::cron::{self, Schedule};

pub struct Rules {
    pub spec: ManagedWorkloadSpec,
    pub zone: TimeZone,
    pub prices: Prices,
    /// When it sleeps, and when it wakes.
    schedule: Option<[Schedule; 2]>,
    /// From `moorline wake`.
    pub wake_until: Option<Timestamp>,
    pub is_dry: bool,
}

impl Rules {
    /// The error names the field.
    pub fn new(spec: ManagedWorkloadSpec) -> Result<Self, String> {
        let (mut zone, mut schedule) = (TimeZone::UTC, None);
        // A slip in the schedule must not keep a person from having it run.
        let is_sound = |times: &&SleepSchedule| {
            cron::zone(&times.time_zone).is_ok_and(|zone| {
                [&times.sleep, &times.wake].iter().all(|text| Schedule::parse(text, zone.clone()).is_ok())
            })
        };
        if let Some(times) =
            spec.schedule.as_ref().filter(|times| spec.desired_state != Some(DesiredState::Running) || is_sound(times))
        {
            zone = cron::zone(&times.time_zone).map_err(|why| format!("spec.schedule.timeZone: {why}"))?;
            let parse =
                |name, text| Schedule::parse(text, zone.clone()).map_err(|why| format!("spec.schedule.{name}: {why}"));
            schedule = Some([parse("sleep", &times.sleep)?, parse("wake", &times.wake)?]);
        }
        if let Some(name) = &spec.prediction.time_zone {
            zone = cron::zone(name).map_err(|why| format!("spec.prediction.timeZone: {why}"))?;
        }
        let prices = Prices::read(&spec.cost_tracking.as_ref().map(|cost| cost.rates.clone()).unwrap_or_default())?;
        Ok(Self {
            is_dry: spec.dry_run || ApprovalMode::from(spec.approve_plan.as_str()) == ApprovalMode::Disable,
            spec,
            zone,
            prices,
            schedule,
            wake_until: None,
        })
    }

    pub fn last_wake(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.as_ref()?[1].at_or_before(now)
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.as_ref()?[1].after(now)
    }

    pub fn next_sleep(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.as_ref()?[0].after(now)
    }

    /// At a time that is both, it wakes.
    pub fn is_asleep(&self, now: Timestamp) -> bool {
        self.schedule.as_ref().is_some_and(|[sleep, wake]| sleep.at_or_before(now) > wake.at_or_before(now))
    }
}
