//! What a workload's requests cost, and what freeing them saves.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::quantity::quantity;
use crate::api::workload::{CostStatus, Rates, Resources};

const HOURS_IN_MONTH: f64 = 730.0;
const GIB: f64 = (1_u64 << 30) as f64;
/// The status is written no more often than this for the sake of these figures.
const UPDATE_EVERY: Duration = Duration::from_hours(1);

/// For an hour of one core, one GiB of memory and one GiB of storage.
#[derive(Clone, Copy)]
pub struct Prices([f64; 3]);

impl Prices {
    pub fn read(rates: &Rates) -> Result<Self, String> {
        let price = |name: &str, given: &Option<_>, default| {
            let read = given.as_ref().map_or(Some(default), quantity).filter(|price| (0.0..1e9).contains(price));
            read.ok_or_else(|| format!("spec.costTracking.rates.{name} must be a number that is not negative"))
        };
        Ok(Self([
            price("cpuPerHour", &rates.cpu_per_hour, 0.031)?,
            price("memoryPerHour", &rates.memory_per_hour, 0.004)?,
            price("storagePerMonth", &rates.storage_per_month, 0.08)? / HOURS_IN_MONTH,
        ]))
    }

    fn of(self, amounts: [f64; 3]) -> f64 {
        self.0.iter().zip(amounts).map(|(price, amount)| price * amount).sum()
    }
}

fn amounts(resources: Resources) -> [f64; 3] {
    [resources.cpu_millis as f64 / 1000.0, resources.memory_bytes as f64 / GIB, resources.storage_bytes as f64 / GIB]
}

/// `used` and `freed` hold from now on; the time since the last update is counted at what held then.
pub fn update(cost: &mut Option<CostStatus>, prices: Prices, used: Resources, freed: Resources, now: Timestamp) {
    let is_current = |old: &CostStatus| {
        (old.resources, old.resource_reduction) == (used, freed) && now < old.last_accumulated_at + UPDATE_EVERY
    };
    if cost.as_ref().is_some_and(is_current) {
        return;
    }
    let mut new = cost.take().unwrap_or(CostStatus { last_accumulated_at: now, ..CostStatus::default() });
    let month = now
        .to_zoned(TimeZone::UTC)
        .first_of_month()
        .and_then(|day| day.start_of_day())
        .map_or(now, |start| start.timestamp());
    if new.last_accumulated_at < month {
        let CostStatus { resources, resource_reduction, .. } = new;
        new = CostStatus { resources, resource_reduction, last_accumulated_at: month, ..CostStatus::default() };
    }
    let hours = (now.duration_since(new.last_accumulated_at).as_secs_f64() / 3600.0).max(0.0);
    let add = |sum: f64, rate: f64| ((sum + rate * hours) * 1e6).round() / 1e6;
    let [cpu, memory, storage] = amounts(new.resources);
    let totals = [
        add(new.current_month_cpu_hours, cpu),
        add(new.current_month_memory_hours, memory),
        add(new.current_month_storage_hours, storage),
    ];
    let (counted, saved) =
        (add(new.current_month_hours, 1.0), add(new.current_month_savings, prices.of(amounts(new.resource_reduction))));
    // Until there is an hour to go by, a month is taken to be like this moment.
    let hourly = if counted < 1.0 {
        [used, freed].map(|now| prices.of(amounts(now)))
    } else {
        [prices.of(totals) / counted, saved / counted]
    };
    let monthly = |hourly: f64| (hourly * HOURS_IN_MONTH * 100.0).round() / 100.0;
    *cost = Some(CostStatus {
        resource_reduction: freed,
        resources: used,
        current_month_cpu_hours: totals[0],
        current_month_memory_hours: totals[1],
        current_month_storage_hours: totals[2],
        current_month_hours: counted,
        current_month_savings: saved,
        estimated_monthly_cost: monthly(hourly[0]),
        estimated_monthly_savings: monthly(hourly[1]),
        estimated_cost_without_management: monthly(hourly[0] + hourly[1]),
        last_accumulated_at: now,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_counted_at_what_held_during_it_and_a_new_month_starts_afresh() {
        let (prices, mut cost) = (Prices([1.0, 0.0, 0.0]), None);
        let (core, nothing) = (Resources { cpu_millis: 1000, ..Resources::default() }, Resources::default());
        let mut at = |time: &str, used, freed| {
            update(&mut cost, prices, used, freed, time.parse().unwrap());
            cost.as_ref()
                .map(|cost| [cost.current_month_cpu_hours, cost.current_month_savings, cost.estimated_monthly_savings])
                .unwrap()
        };
        assert_eq!(at("2026-01-31T12:00Z", core, nothing), [0.0; 3]);
        assert_eq!(at("2026-01-31T14:00Z", nothing, core), [2.0, 0.0, 0.0]);
        assert_eq!(at("2026-01-31T14:59Z", nothing, core), [2.0, 0.0, 0.0]);
        assert_eq!(at("2026-01-31T20:00Z", nothing, core), [2.0, 6.0, 547.5]);
        assert_eq!(at("2026-02-01T03:00Z", nothing, core), [0.0, 3.0, 730.0]);
    }
}
