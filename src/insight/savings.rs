//! What workloads have saved and will save. It needs only the resources, so it shows what its reader may list.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::workload::{Finding, WorkloadKind};
use crate::engine::Resource;
use crate::workload::cost::{self, end_of_month, month_of, to_cents};
use crate::workload::{Rules, expected};

const FORMER: &str = "(no longer covered)";

/// One workload.
pub struct Line {
    pub namespace: String,
    /// Its kind and name.
    pub workload: String,
    /// By month.
    pub saved: BTreeMap<String, f64>,
    /// In the rest of this month.
    pub to_come: f64,
    pub per_month: f64,
    /// It is in a dry run or only suggested, so it saves nothing yet.
    pub is_dry: bool,
    /// It lacks a request for CPU or for memory.
    pub lacks_requests: bool,
}

impl Line {
    fn new(namespace: &str, workload: String) -> Self {
        let (namespace, saved) = (namespace.to_owned(), BTreeMap::new());
        Self { namespace, workload, saved, to_come: 0.0, per_month: 0.0, is_dry: false, lacks_requests: false }
    }

    /// `None` for a CronJob, whose runs cost what no request tells.
    fn of(resource: &Resource, now: Timestamp) -> Option<Self> {
        let (status, target) = (&resource.status.workload, resource.common.target.as_ref()?);
        let cost = status.cost.as_ref().filter(|_| target.kind != WorkloadKind::CronJob)?;
        let mut line = Self::new(&resource.id.namespace, format!("{:?}/{}", target.kind, target.name));
        line.lacks_requests = cost::lacks_requests(cost);
        let Some(mut rules) = resource.spec().ok().and_then(|spec| Rules::new(spec).ok()) else {
            line.saved = cost.earlier_savings.clone();
            line.saved.insert(month_of(cost.last_accumulated_at), cost.current_month_savings);
            return Some(line);
        };
        rules.sleep_until = resource.sleep_until();
        line.is_dry = rules.is_dry || resource.is_observe_only() || status.dry_run.is_some();
        line.saved = cost::saved(cost, rules.prices, now);
        let hourly = |span| {
            // While it is suspended, what is paused stays so and nothing else is.
            if resource.is_suspended(now) {
                return rules.prices.of(cost.resource_reduction);
            }
            cost::hourly_savings(cost, rules.prices, expected::share_paused(&rules, status, cost.idle_share, span))
        };
        line.per_month = hourly(expected::coming_weeks(now)) * cost::HOURS_IN_MONTH;
        if !line.is_dry {
            line.to_come = hourly((now, end_of_month(now))) * cost::hours(now, end_of_month(now));
        }
        Some(line)
    }
}

pub fn lines<'a>(resources: impl IntoIterator<Item = &'a Resource>, now: Timestamp) -> Vec<Line> {
    let mut lines = Vec::new();
    for resource in resources {
        lines.extend(Line::of(resource, now));
        let policy = &resource.status.policy;
        lines.extend(policy.suggestions.iter().map(|one| Line {
            per_month: one.template_savings,
            is_dry: true,
            lacks_requests: one.finding == Finding::NoRequests,
            ..Line::new(&one.namespace, one.workload.clone())
        }));
        lines.extend(policy.former_savings.iter().map(|one| Line {
            saved: [(one.month.clone(), one.saved)].into(),
            ..Line::new(&one.namespace, FORMER.to_owned())
        }));
    }
    lines
}

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Workload,
    Namespace,
    All,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub month: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub workload: String,
    pub saved: f64,
    /// These are known only for the present month.
    pub to_come: f64,
    pub per_month: f64,
    /// What dry runs and suggestions would save in a month.
    pub per_month_if_enabled: f64,
    /// The workloads whose savings are missing from these figures, wholly or in part.
    pub without_requests: Vec<String>,
}

/// For one month, or with `None` for each.
pub fn rows(lines: &[Line], grouping: Grouping, month: Option<&str>, now: Timestamp) -> Vec<Row> {
    let (present, mut rows) = (month_of(now), BTreeMap::new());
    for line in lines {
        let is_former = line.workload == FORMER;
        let months = line.saved.keys().filter(|one| **one != present);
        let months = months.chain((!is_former || line.saved.contains_key(&present)).then_some(&present));
        for one in months.filter(|one| month.is_none_or(|month| month == *one)) {
            let namespace = if grouping == Grouping::All { "" } else { &line.namespace };
            let workload = if grouping == Grouping::Workload { &line.workload } else { "" };
            let new =
                || Row { month: one.clone(), namespace: namespace.into(), workload: workload.into(), ..Row::default() };
            let row = rows.entry((one, namespace, workload)).or_insert_with(new);
            row.saved += line.saved.get(one).unwrap_or(&0.0);
            if line.lacks_requests {
                row.without_requests.push(line.workload.replacen('/', &format!("/{}/", line.namespace), 1));
            }
            if *one == present {
                row.to_come += line.to_come;
                *(if line.is_dry { &mut row.per_month_if_enabled } else { &mut row.per_month }) += line.per_month;
            }
        }
    }
    let rounded = |row: Row| Row {
        saved: to_cents(row.saved),
        to_come: to_cents(row.to_come),
        per_month: to_cents(row.per_month),
        per_month_if_enabled: to_cents(row.per_month_if_enabled),
        ..row
    };
    rows.into_values().map(rounded).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::api::workload::WorkloadStatus;
    use crate::workload::{Act, Seen, Target, Usage, decide};

    /// 3 Pods of 2 cores and 4 GiB, at the default prices.
    const HOURLY: f64 = 3.0 * (2.0 * 0.031 + 4.0 * 0.004);

    /// Decides only at the deadlines that it asks for, each time from the stored text, and not at all while `is_down`.
    fn simulate(spec: &Value, from: Timestamp, to: Timestamp, is_down: impl Fn(Timestamp) -> bool) -> Resource {
        let rules = Rules::new(serde_json::from_value(spec.clone()).unwrap()).unwrap();
        let requests = Usage { cpu: 2000.0, memory: 4.0 * f64::from(1 << 30) };
        let mut target = Target { replicas: 3, requests, is_settled: true, ..Target::default() };
        let (mut stored, mut now) = (json!({}), from);
        while now < to {
            let status: WorkloadStatus = serde_json::from_value(stored).unwrap();
            let verdict = decide(&rules, &status, &Seen { target: Some(target.clone()), ..Seen::default() }, now);
            stored = json!(verdict.status);
            match verdict.act {
                Some(Act::Scale(replicas)) if replicas != target.replicas => target.replicas = replicas,
                _ if verdict.status != status => {}
                _ => now = verdict.deadline.unwrap(),
            }
            while is_down(now) {
                now += Duration::from_mins(1);
            }
        }
        Resource::read(
            &json!({"kind": "ManagedWorkload", "metadata": {"namespace": "shop"}, "spec": spec, "status": stored}),
        )
    }

    #[test]
    fn a_month_across_a_change_of_clocks_and_an_outage_adds_up() {
        let at = |time: &str| time.parse::<Timestamp>().unwrap();
        let schedule = json!({"sleep": "0 20 * * 1-5", "wake": "30 7 * * 1-5", "timeZone": "Europe/Berlin", "holidays": ["2027-03-26"]});
        let mut spec = json!({"target": {"name": "web"}, "schedule": schedule});
        let (start, middle, end) = (at("2027-02-26T12:00Z"), at("2027-03-15T12:00Z"), at("2027-04-02T12:00Z"));
        let report =
            |resource: &Resource, now| rows(&lines([resource], now), Grouping::All, Some("2027-03"), now).remove(0);

        // March has 23 weekdays. One is a holiday, and each other is awake for 12.5 hours. In UTC it has 744, though the
        // clocks go forward on the 28th. On the 10th the daemon is down from 18:00 to 22:00 UTC, so it sleeps 3 hours late.
        let outage = at("2027-03-10T18:00Z")..at("2027-03-10T22:00Z");
        let asleep = 744.0 - 22.0 * 12.5 - 3.0;
        let afterwards = report(&simulate(&spec, start, end, |now| outage.contains(&now)), end);
        assert_eq!(afterwards.saved, to_cents(asleep * HOURLY));

        let halfway = report(&simulate(&spec, start, middle, |now| outage.contains(&now)), middle);
        assert!((halfway.saved + halfway.to_come - afterwards.saved).abs() < 0.015);

        // A week without a holiday sleeps for 168 - 5 * 12.5 hours.
        spec["dryRun"] = true.into();
        spec["schedule"]["holidays"] = json!([]);
        let (night, later) = (at("2027-03-01T00:00Z"), at("2027-03-01T00:30Z"));
        let dry = report(&simulate(&spec, night, later, |_| false), at("2027-03-01T00:30Z"));
        let expected = 105.5 / 168.0 * 730.0 * HOURLY;
        assert!((dry.per_month_if_enabled / expected - 1.0).abs() < 0.01, "{}", dry.per_month_if_enabled);
        assert_eq!([dry.saved, dry.to_come, dry.per_month], [0.0; 3]);
    }
}
