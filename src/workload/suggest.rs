//! Judges a workload by the most that it was seen to use.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use super::Usage;
use super::cost::{HOURS_IN_MONTH, Prices, to_cents};
use crate::api::ObjectId;
use crate::api::workload::{Finding, Resources, Suggestion, WorkloadPolicySpec};

const DAY: Duration = Duration::from_hours(24);
/// So that a whole week is among them.
const DAYS: u32 = 8;

/// For each day, when it began and the most that was used in it.
#[derive(Default)]
pub struct Peaks(VecDeque<(Timestamp, Usage)>);

fn greater(a: Usage, b: Usage) -> Usage {
    Usage { cpu: a.cpu.max(b.cpu), memory: a.memory.max(b.memory) }
}

impl Peaks {
    pub fn note(&mut self, usage: Option<Usage>, now: Timestamp) {
        self.0.retain(|(began, _)| now < *began + DAYS * DAY);
        match (self.0.back_mut(), usage) {
            (_, None) => {}
            (Some((began, peak)), Some(usage)) if now < *began + DAY => *peak = greater(*peak, usage),
            (_, Some(usage)) => self.0.push_back((now, usage)),
        }
    }

    pub fn highest(&self) -> Option<Usage> {
        self.0.iter().map(|(_, peak)| *peak).reduce(greater)
    }
}

pub struct Judge<'a> {
    pub spec: &'a WorkloadPolicySpec,
    pub prices: Prices,
    /// The share of the time that the template's schedule sleeps.
    pub asleep: f64,
    /// The template has an idle policy.
    pub pauses_idle: bool,
}

impl Judge<'_> {
    /// `None` if there is nothing to say of it.
    pub fn suggest(&self, id: &ObjectId, requested: Resources, peaks: &Peaks) -> Option<Suggestion> {
        let (requested, peak) = (Resources { storage_bytes: 0, ..requested }, peaks.highest());
        let (finding, needed) = match peak {
            _ if requested.cpu_millis == 0 && requested.memory_bytes == 0 => (Finding::NoRequests, requested),
            Some(peak) => self.judge(requested, peak),
            None => (Finding::Scheduled, requested),
        };
        let hourly = self.prices.of(requested) - self.prices.of(needed) * (1.0 - self.asleep);
        let paused = if finding == Finding::Idle && self.pauses_idle { 1.0 } else { self.asleep };
        let suggestion = Suggestion {
            namespace: id.namespace.clone(),
            workload: format!("{}/{}", id.kind, id.name),
            finding,
            cpu_request_millis: requested.cpu_millis,
            memory_request_bytes: requested.memory_bytes,
            cpu_peak_millis: peak.map(|peak| peak.cpu.ceil() as i64),
            memory_peak_bytes: peak.map(|peak| peak.memory as i64),
            observed_since: peaks.0.front().and_then(|(began, _)| Timestamp::from_second(began.as_second()).ok()),
            monthly_savings: to_cents(hourly * HOURS_IN_MONTH),
            template_savings: to_cents(self.prices.of(requested) * paused * HOURS_IN_MONTH),
        };
        (requested.replicas > 0 && (finding != Finding::Scheduled || self.asleep > 0.0)).then_some(suggestion)
    }

    /// Also returns what it would request afterwards.
    fn judge(&self, requested: Resources, peak: Usage) -> (Finding, Resources) {
        let spec = self.spec;
        let share = |request: i64, percent: i32| request as f64 * f64::from(percent) / 100.0;
        let is_idle = requested.cpu_millis > 0
            && peak.cpu <= share(requested.cpu_millis, spec.cpu_idle_threshold)
            && spec.memory_idle_threshold.is_none_or(|percent| peak.memory <= share(requested.memory_bytes, percent));
        if is_idle {
            return (Finding::Idle, Resources::default());
        }
        let size = |request: i64, peak: f64, threshold: i32| match peak < share(request, threshold) {
            true => request.min((peak * 100.0 / f64::from(spec.right_size_target)).ceil() as i64),
            false => request,
        };
        let needed = Resources {
            cpu_millis: size(requested.cpu_millis, peak.cpu, spec.cpu_wasteful_threshold),
            memory_bytes: size(requested.memory_bytes, peak.memory, spec.memory_wasteful_threshold),
            ..requested
        };
        (if needed == requested { Finding::Scheduled } else { Finding::Oversized }, needed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_workload_is_judged_by_its_peak_of_the_last_week() {
        let spec = serde_json::from_value(json!({})).unwrap();
        let rates = serde_json::from_value(json!({"cpuPerHour": 1, "memoryPerHour": 0})).unwrap();
        let id = ObjectId::new("apps", "Deployment", "shop", "web");
        // One reading a day, of a request of one core.
        let cases: [(i64, &[f64], f64, _); 8] = [
            (1000, &[100.0], 0.0, Some((Finding::Idle, 730.0))),
            (1000, &[140.0], 0.0, Some((Finding::Oversized, 584.0))),
            (1000, &[140.0], 0.5, Some((Finding::Oversized, 657.0))),
            (1000, &[900.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], 0.0, None),
            (1000, &[900.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0], 0.0, Some((Finding::Idle, 730.0))),
            (1000, &[], 0.5, Some((Finding::Scheduled, 365.0))),
            (1000, &[], 0.0, None),
            (0, &[1.0], 0.5, Some((Finding::NoRequests, 0.0))),
        ];
        for (cpu_millis, readings, asleep, expected) in cases {
            let mut peaks = Peaks::default();
            for (day, cpu) in (0..).zip(readings) {
                peaks.note(Some(Usage { cpu: *cpu, memory: 0.0 }), Timestamp::UNIX_EPOCH + day * DAY);
            }
            let judge = Judge { spec: &spec, prices: Prices::read(&rates).unwrap(), asleep, pauses_idle: false };
            let found = judge.suggest(&id, Resources { replicas: 1, cpu_millis, ..Resources::default() }, &peaks);
            assert_eq!(found.map(|one| (one.finding, one.monthly_savings)), expected, "{readings:?} {asleep}");
        }
    }
}
