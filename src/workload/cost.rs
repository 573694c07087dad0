//! What a workload's requests cost, and what freeing them saves.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::quantity::quantity;
use crate::api::workload::{CostStatus, Rates, Resources};

pub const HOURS_IN_MONTH: f64 = 730.0;
const GIB: f64 = (1_u64 << 30) as f64;
const MOST_MONTHS: usize = 36;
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

    /// For an hour.
    pub fn of(self, resources: Resources) -> f64 {
        self.0.iter().zip(amounts(resources)).map(|(price, amount)| price * amount).sum()
    }
}

fn amounts(resources: Resources) -> [f64; 3] {
    [resources.cpu_millis as f64 / 1000.0, resources.memory_bytes as f64 / GIB, resources.storage_bytes as f64 / GIB]
}

/// Such as `2027-01`, in UTC.
pub fn month_of(time: Timestamp) -> String {
    time.strftime("%Y-%m").to_string()
}

pub fn end_of_month(time: Timestamp) -> Timestamp {
    let next = time.to_zoned(TimeZone::UTC).last_of_month().and_then(|day| day.tomorrow()?.start_of_day());
    next.map_or(Timestamp::MAX, |start| start.timestamp())
}

pub fn hours(from: Timestamp, to: Timestamp) -> f64 {
    (to.duration_since(from).as_secs_f64() / 3600.0).max(0.0)
}

pub fn to_cents(amount: f64) -> f64 {
    // Adding zero turns a negative zero into a plain one.
    (amount * 100.0).round() / 100.0 + 0.0
}

/// What it requests while it runs.
pub fn in_full(cost: &CostStatus) -> Resources {
    let (used, freed) = (cost.resources, cost.resource_reduction);
    Resources {
        replicas: used.replicas.saturating_add(freed.replicas),
        cpu_millis: used.cpu_millis.saturating_add(freed.cpu_millis),
        memory_bytes: used.memory_bytes.saturating_add(freed.memory_bytes),
        storage_bytes: used.storage_bytes.saturating_add(freed.storage_bytes),
    }
}

/// Whether it has no request for CPU, or none for memory.
pub fn lacks_requests(cost: &CostStatus) -> bool {
    let full = in_full(cost);
    full.replicas > 0 && (full.cpu_millis == 0 || full.memory_bytes == 0)
}

/// What an hour saves if it is paused for this share of the time. A pause frees no storage.
pub fn hourly_savings(cost: &CostStatus, prices: Prices, share: f64) -> f64 {
    let storage = Resources { storage_bytes: cost.resource_reduction.storage_bytes, ..Resources::default() };
    share * prices.of(Resources { storage_bytes: 0, ..in_full(cost) }) + prices.of(storage)
}

/// Counts the time since the last update, at what held then.
pub fn accumulate(cost: &mut CostStatus, prices: Prices, now: Timestamp) {
    while cost.last_accumulated_at < now {
        let (from, month_end) = (cost.last_accumulated_at, end_of_month(cost.last_accumulated_at));
        let until = now.min(month_end);
        let add = |sum: &mut f64, rate: f64| *sum = ((*sum + rate * hours(from, until)) * 1e6).round() / 1e6;
        let [cpu, memory, storage] = amounts(cost.resources);
        add(&mut cost.current_month_cpu_hours, cpu);
        add(&mut cost.current_month_memory_hours, memory);
        add(&mut cost.current_month_storage_hours, storage);
        add(&mut cost.current_month_hours, 1.0);
        add(&mut cost.current_month_savings, prices.of(cost.resource_reduction));
        cost.last_accumulated_at = until;
        if until == month_end {
            cost.earlier_savings.insert(month_of(from), std::mem::take(&mut cost.current_month_savings));
            (cost.current_month_cpu_hours, cost.current_month_memory_hours) = (0.0, 0.0);
            (cost.current_month_storage_hours, cost.current_month_hours) = (0.0, 0.0);
        }
        if cost.earlier_savings.len() > MOST_MONTHS {
            cost.earlier_savings.pop_first();
        }
    }
}

/// What it has saved until now, by month.
pub fn saved(cost: &CostStatus, prices: Prices, now: Timestamp) -> BTreeMap<String, f64> {
    let mut cost = cost.clone();
    accumulate(&mut cost, prices, now);
    cost.earlier_savings.insert(month_of(cost.last_accumulated_at), cost.current_month_savings);
    cost.earlier_savings
}

/// What holds from now on.
pub struct Standing {
    pub used: Resources,
    pub freed: Resources,
    pub idle_share: f64,
    /// The share of all time in which it is expected to be paused.
    pub share: f64,
}

pub fn update(cost: &mut Option<Box<CostStatus>>, prices: Prices, standing: &Standing, now: Timestamp) {
    let with_standing = |mut cost: CostStatus| {
        (cost.resources, cost.resource_reduction) = (standing.used, standing.freed);
        cost.idle_share = to_cents(standing.idle_share);
        let full = to_cents(prices.of(in_full(&cost)) * HOURS_IN_MONTH);
        cost.estimated_monthly_savings = to_cents(hourly_savings(&cost, prices, standing.share) * HOURS_IN_MONTH);
        cost.estimated_monthly_cost = to_cents(full - cost.estimated_monthly_savings);
        cost.estimated_cost_without_management = full;
        cost
    };
    let is_current =
        |old: &CostStatus| now < old.last_accumulated_at + UPDATE_EVERY && with_standing(old.clone()) == *old;
    if !cost.as_deref().is_some_and(is_current) {
        let mut new = cost.take().map_or(CostStatus { last_accumulated_at: now, ..CostStatus::default() }, |old| *old);
        accumulate(&mut new, prices, now);
        *cost = Some(Box::new(with_standing(new)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_counted_at_what_held_during_it_and_each_month_by_itself() {
        let (prices, mut cost) = (Prices([1.0, 0.0, 0.0]), None);
        let (core, nothing) = (Resources { cpu_millis: 1000, ..Resources::default() }, Resources::default());
        let mut at = |time: &str, used, freed| {
            update(&mut cost, prices, &Standing { used, freed, idle_share: 0.0, share: 0.5 }, time.parse().unwrap());
            cost.as_ref()
                .map(|cost| [cost.current_month_cpu_hours, cost.current_month_savings, cost.estimated_monthly_savings])
                .unwrap()
        };
        assert_eq!(at("2026-01-31T12:00Z", core, nothing), [0.0, 0.0, 365.0]);
        assert_eq!(at("2026-01-31T14:00Z", nothing, core), [2.0, 0.0, 365.0]);
        assert_eq!(at("2026-01-31T14:59Z", nothing, core), [2.0, 0.0, 365.0]);
        assert_eq!(at("2026-01-31T20:00Z", nothing, core), [2.0, 6.0, 365.0]);
        assert_eq!(at("2026-02-01T03:00Z", nothing, core), [0.0, 3.0, 365.0]);
        let months = saved(&cost.unwrap(), prices, "2026-03-01T05:00Z".parse().unwrap());
        assert_eq!(Vec::from_iter(months.into_values()), [10.0, 672.0, 5.0]);
    }
}
