//! Feeds the forecast, and keeps it in the store.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::api::Reason;
use crate::api::workload::{History, Phase, PredictionStatus, WorkloadKind};
use crate::cluster::{Slot, StoreError};
use crate::engine::{Context, Failure, Resource};
use crate::workload::forecast::{Finding, Forecast, Hour, VERSION, hour_of};
use crate::workload::prometheus::Prometheus;
use crate::workload::{Happening, Outlook, Rules, Seen, cost, expected};

pub const DOCUMENT: &str = "forecast";
const HOUR: Duration = Duration::from_hours(1);
const LONGEST_LOOKBACK: Duration = Duration::from_hours(366 * 24);

pub struct Learner {
    forecast: Forecast,
    slot: Slot,
    /// The generation for which Prometheus has answered about the history.
    asked_for: Option<i64>,
    /// With the hour and the generation that it was worked out for.
    idle_share: Option<((Hour, i64), Option<f64>)>,
}

#[derive(Default)]
pub struct Lesson {
    pub outlook: Outlook,
    pub idle_share: Option<f64>,
    pub standing: Option<PredictionStatus>,
    pub happenings: Vec<Happening>,
    pub trouble: Option<String>,
}

impl Learner {
    pub async fn load(cx: &Context) -> Result<Self, StoreError> {
        let (slot, stored) = cx.records.load_unless::<Value>(cx.is_new(), DOCUMENT, &cx.resource.uid).await?;
        let name = format!("{DOCUMENT}-{}", cx.resource.uid);
        let forecast = match stored {
            None => Forecast::default(),
            Some(stored) if stored["version"].as_u64() > Some(VERSION.into()) => return Err(StoreError::Newer(name)),
            Some(stored) => Forecast::deserialize(stored).map_err(|_| StoreError::Damaged(name))?,
        };
        Ok(Self { forecast, slot, asked_for: None, idle_share: None })
    }

    pub async fn update(
        &mut self,
        cx: &Context,
        prometheus: Option<&Prometheus>,
        rules: &Rules,
        seen: &Seen,
        now: Timestamp,
    ) -> Result<Lesson, Failure> {
        let (spec, mut lesson) = (&rules.spec, Lesson::default());
        let is_paused = matches!(cx.resource.status.workload.phase, Some(Phase::Paused | Phase::Destroyed));
        if !rules.reads_signals() {
            return Ok(lesson);
        }
        if self.forecast.note_pause(is_paused, now) {
            cx.records.save(&mut self.slot, self.forecast.clone()).await?;
        }
        let mut has_learnt = false;
        let is_unasked = self.forecast.is_new() && self.asked_for != Some(cx.resource.generation);
        if let Some(history) = spec.prediction.history.as_ref().filter(|_| is_unasked) {
            match self.read_history(cx, prometheus, rules, history, now).await {
                Ok(()) => (self.asked_for, has_learnt) = (Some(cx.resource.generation), !self.forecast.is_new()),
                Err(why) => lesson.trouble = Some(format!("spec.prediction.history: {why}")),
            }
        }
        let stored = &cx.resource.status.workload;
        let demand =
            seen.usage.as_ref().and_then(|usage| usage.as_ref().ok()).filter(|_| stored.phase != Some(Phase::Resuming));
        let findings = self.forecast.sample(now, &rules.zone, demand.map(|usage| usage.cpu), 2 * spec.interval.0);
        if has_learnt || findings.is_some() {
            cx.records.save(&mut self.slot, self.forecast.clone()).await?;
        }
        lesson.happenings.extend(findings.into_iter().flatten().map(news));

        let standing = self.forecast.standing(spec.prediction.confidence);
        let phases = |standing: PredictionStatus| (standing.daily_phase, standing.weekly_phase);
        if phases(standing) != phases(stored.prediction.unwrap_or_default()) {
            let PredictionStatus { daily_phase, daily_confidence, weekly_phase, weekly_confidence } = standing;
            let message = format!(
                "the daily pattern is {daily_phase:?} at {daily_confidence}%, and the weekly one {weekly_phase:?} at {weekly_confidence}%"
            );
            lesson.happenings.push(Happening { reason: Reason::ForecastPhaseChanged, message, is_warning: false });
        }
        lesson.idle_share = self.idle_share(&cx.resource, rules, now);
        Ok(Lesson { outlook: Outlook::of(&self.forecast, rules, now), standing: Some(standing), ..lesson })
    }

    fn idle_share(&mut self, resource: &Resource, rules: &Rules, now: Timestamp) -> Option<f64> {
        let (policy, cost) = (rules.spec.idle_policy.as_ref()?, resource.status.workload.cost.as_ref()?);
        let most_cpu = cost::in_full(cost).cpu_millis as f64 * f64::from(policy.cpu_idle_threshold) / 100.0;
        let occasion = (hour_of(now, &rules.zone), resource.generation);
        self.idle_share.take_if(|(then, _)| *then != occasion);
        let work_out = || (occasion, expected::idle_share(&self.forecast, rules, most_cpu, now));
        self.idle_share.get_or_insert_with(work_out).1
    }

    async fn read_history(
        &mut self,
        cx: &Context,
        prometheus: Option<&Prometheus>,
        rules: &Rules,
        history: &History,
        now: Timestamp,
    ) -> Result<(), String> {
        let target = &rules.spec.target;
        let suffix = if target.kind == WorkloadKind::StatefulSet { "[0-9]+" } else { "[a-z0-9]+-[a-z0-9]{5}" };
        let pods = Value::from(format!("{}-{suffix}", regex::escape(&target.name).replace(r"\-", "-")));
        let labels = format!(r#"namespace="{}", pod=~{pods}, container!="""#, cx.resource.id.namespace);
        let query = history
            .prom_ql
            .clone()
            .unwrap_or_else(|| format!("sum(rate(container_cpu_usage_seconds_total{{{labels}}}[1h]))"));
        let into_hour = (now.as_second() + i64::from(rules.zone.to_offset(now).seconds())).rem_euclid(3600);
        let end = Timestamp::from_second(now.as_second() - into_hour).unwrap_or(now);
        let hours = history.lookback.0.min(LONGEST_LOOKBACK).as_secs() / 3600;
        let prometheus = prometheus.ok_or("the daemon has no --prometheus-url")?;
        for (at, cores) in prometheus.hourly(&query, end - Duration::from_hours(hours), end).await? {
            self.forecast.learn(hour_of(at - HOUR, &rules.zone), cores * 1000.0);
        }
        Ok(())
    }
}

fn news(finding: Finding) -> Happening {
    let (reason, message) = match finding {
        Finding::Anomaly { actual, expected } => {
            (Reason::Anomaly, format!("it used {actual:.0}m of CPU in the last hour, where {expected:.0}m is usual"))
        }
        Finding::RegimeChange => (
            Reason::RegimeChange,
            "its pattern has been wrong for three days; the forecast abstains while it learns the new one".into(),
        ),
    };
    Happening { reason, message, is_warning: true }
}
