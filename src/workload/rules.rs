//! A spec, checked and ready to decide by.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::cost::Prices;
use super::timetable::Timetable;
use crate::api::ApprovalMode;
use crate::api::workload::{
    DesiredState, ExpireAction, IdleAction, ManagedWorkloadSpec, Phase, Template, WorkloadKind, WorkloadRef,
    WorkloadStatus,
};
use crate::cron;

pub struct Rules {
    pub spec: ManagedWorkloadSpec,
    pub zone: TimeZone,
    pub prices: Prices,
    pub timetable: Option<Timetable>,
    /// From `moorline wake` and `moorline sleep`.
    pub wake_until: Option<Timestamp>,
    pub sleep_until: Option<Timestamp>,
    pub is_dry: bool,
}

impl Rules {
    /// The error names the field.
    pub fn new(spec: ManagedWorkloadSpec) -> Result<Self, String> {
        let timetable = match spec.schedule.as_ref().map(Timetable::parse).transpose() {
            // A slip in the schedule must not keep a person from having it run.
            Err(_) if spec.desired_state == Some(DesiredState::Running) => None,
            parsed => parsed?,
        };
        let zone = match &spec.prediction.time_zone {
            Some(name) => cron::zone(name).map_err(|why| format!("spec.prediction.timeZone: {why}"))?,
            None => timetable.as_ref().map_or(TimeZone::UTC, |timetable| timetable.zone.clone()),
        };
        let prices = Prices::read(&spec.cost_tracking.as_ref().map(|cost| cost.rates.clone()).unwrap_or_default())?;
        let is_dry = spec.dry_run || ApprovalMode::from(spec.approve_plan.as_str()) == ApprovalMode::Disable;
        let rules = Self { spec, zone, prices, timetable, wake_until: None, sleep_until: None, is_dry };
        if rules.spec.target.kind == WorkloadKind::CronJob && rules.reads_signals() {
            return Err("spec.target.kind: a CronJob can have neither idlePolicy nor scalePolicy".into());
        }
        Ok(rules)
    }

    /// Those that a policy gives to a Deployment.
    pub fn of_template(template: &Template) -> Result<Self, String> {
        let spec = template.spec_for(&WorkloadRef::new(WorkloadKind::Deployment, "any"));
        let rules = serde_json::from_value(spec).map_err(|error| error.to_string()).and_then(Self::new);
        let rules = rules.and_then(|rules| rules.flaw().map_or(Ok(rules), |flaw| Err(flaw.to_owned())));
        rules.map_err(|why| why.replacen("spec.", "spec.template.", 1))
    }

    /// A mistake that does not keep it from working otherwise.
    pub fn flaw(&self) -> Option<&'static str> {
        self.timetable.as_ref()?.flaw()
    }

    /// Otherwise only the clock and people make it act.
    pub fn reads_signals(&self) -> bool {
        self.spec.idle_policy.is_some() || self.spec.scale_policy.is_some()
    }

    pub fn is_asleep(&self, time: Timestamp) -> bool {
        self.timetable.as_ref().is_some_and(|timetable| timetable.is_asleep(time))
    }

    /// When its pause ends, and how.
    pub fn expiry(&self, status: &WorkloadStatus) -> Option<(Timestamp, ExpireAction)> {
        let (pause, expiry) = (status.pause.as_ref()?, self.spec.pause.as_ref()?);
        Some((pause.released_at.unwrap_or(pause.paused_at) + expiry.expire_after?.0, expiry.expire_action))
    }

    /// When its grace period or its pause runs out, if it is destroyed then.
    pub fn destroys_at(&self, status: &WorkloadStatus) -> Option<Timestamp> {
        if matches!(status.phase, Some(Phase::Pausing | Phase::Paused)) {
            return self.expiry(status).filter(|(_, action)| *action == ExpireAction::Destroy).map(|(time, _)| time);
        }
        let policy = self.spec.idle_policy.as_ref().filter(|policy| policy.action == IdleAction::Destroy)?;
        Some(status.idle_since? + policy.grace_period.0)
    }
}
