//! When a Freeze is in force, and on what.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::api::names::HOME_NAMESPACE;
use crate::api::{FreezeSpec, ObjectId};
use crate::cron::{self, Schedule};
use crate::plan::printable;

pub struct Freeze {
    id: ObjectId,
    scope: Scope,
    /// A mistake here keeps it in force: someone meant to stop all writes, and it is not known when.
    times: Result<Times, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scope {
    reason: String,
    namespaces: Vec<String>,
    match_labels: BTreeMap<String, String>,
    repair_drift: bool,
}

struct Times {
    from: Option<Timestamp>,
    until: Option<Timestamp>,
    periods: Option<(Schedule, Duration)>,
}

/// A Freeze that is in force.
#[derive(Clone, Debug, PartialEq)]
pub struct Frozen {
    pub id: ObjectId,
    pub reason: String,
    pub until: Option<Timestamp>,
    pub repairs_drift: bool,
}

impl fmt::Display for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.until.map(|until| format!(" until {until}")).unwrap_or_default();
        write!(f, "frozen{until} by {}: {}", self.id, printable(&self.reason))
    }
}

impl Times {
    fn read(spec: &Value) -> Result<Self, String> {
        let spec: FreezeSpec = serde_path_to_error::deserialize(spec)
            .map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))?;
        let time = |field: &str, text: &Option<String>| {
            text.as_deref().map(str::parse).transpose().map_err(|error| format!("spec.{field}: {error}"))
        };
        let periods = match (&spec.schedule, spec.duration) {
            (Some(schedule), Some(duration)) => {
                let zone = cron::zone(&spec.time_zone).map_err(|why| format!("spec.timeZone: {why}"))?;
                Some((Schedule::parse(schedule, zone).map_err(|why| format!("spec.schedule: {why}"))?, duration.into()))
            }
            (None, None) => None,
            _ => return Err("spec.schedule and spec.duration go together".into()),
        };
        let times = Self { from: time("from", &spec.from)?, until: time("until", &spec.until)?, periods };
        if times.from.zip(times.until).is_some_and(|(from, until)| until <= from) {
            return Err("spec.until must be after spec.from".into());
        }
        Ok(times)
    }
}

impl Freeze {
    pub fn read(id: &ObjectId, spec: &Value) -> Self {
        Self { id: id.clone(), scope: Scope::deserialize(spec).unwrap_or_default(), times: Times::read(spec) }
    }

    /// What is wrong with its spec, and what follows from that.
    pub fn fault(&self) -> Option<String> {
        if let Err(why) = &self.times {
            return Some(format!("{why}. It stays in force until that is corrected"));
        }
        let reaches_out = self.scope.namespaces.iter().any(|namespace| *namespace != self.id.namespace);
        (reaches_out && self.id.namespace != HOME_NAMESPACE).then(|| {
            format!("spec.namespaces: only a Freeze in {HOME_NAMESPACE} may name others. It covers its own namespace")
        })
    }

    pub fn covers(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        let named = &self.scope.namespaces;
        let is_in_place = if named.is_empty() || self.id.namespace != HOME_NAMESPACE {
            namespace == self.id.namespace
        } else {
            named.iter().any(|one| one == namespace || one == "*")
        };
        is_in_place && self.scope.match_labels.iter().all(|(name, value)| labels.get(name) == Some(value))
    }

    /// Such as `resources in shop are`, for a [`Frozen`] to follow.
    pub fn scope(&self) -> String {
        let Scope { namespaces, match_labels, .. } = &self.scope;
        let place = match namespaces.as_slice() {
            named if named.is_empty() || self.id.namespace != HOME_NAMESPACE => self.id.namespace.clone(),
            named if named.iter().any(|one| one == "*") => "all namespaces".to_owned(),
            named => named.join(", "),
        };
        let labels = Vec::from_iter(match_labels.iter().map(|(name, value)| format!("{name}={value}"))).join(",");
        printable(&format!("resources in {place}{}{labels} are", if labels.is_empty() { "" } else { " with " }))
    }

    pub fn is_scheduled(&self) -> bool {
        self.times.as_ref().is_ok_and(|times| times.periods.is_some())
    }

    /// `None` if it is not in force then.
    pub fn at(&self, now: Timestamp) -> Option<Frozen> {
        let mut ends = Vec::new();
        if let Ok(times) = &self.times {
            ends.extend(times.until);
            if let Some((schedule, duration)) = &times.periods {
                ends.push(schedule.at_or_before(now)?.checked_add(*duration).unwrap_or(Timestamp::MAX));
            }
            if times.from.is_some_and(|from| from > now) || ends.iter().any(|end| *end <= now) {
                return None;
            }
        }
        let Scope { reason, repair_drift, .. } = &self.scope;
        Some(Frozen {
            id: self.id.clone(),
            reason: reason.clone(),
            until: ends.into_iter().min(),
            repairs_drift: *repair_drift,
        })
    }

    /// The next time after `now` at which it comes into force.
    pub fn next_start(&self, now: Timestamp) -> Option<Timestamp> {
        let times = self.times.as_ref().ok()?;
        let from = times.from.filter(|from| *from > now);
        let scheduled = times.periods.as_ref().and_then(|(schedule, _)| schedule.after(from.unwrap_or(now)));
        from.into_iter().chain(scheduled).find(|start| self.at(*start).is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn freeze(namespace: &str, mut spec: Value) -> Freeze {
        spec["reason"] = "sale".into();
        Freeze::read(&ObjectId::resource("Freeze", namespace, "f"), &spec)
    }

    #[test]
    fn it_is_in_force_by_its_times_and_whenever_those_are_wrong() {
        let time = |hour: u8| format!("2027-01-01T{hour:02}:00:00Z");
        let hour = |at: Timestamp| at.strftime("%H").to_string();
        for (spec, end, start) in [
            (json!({}), Some(""), None),
            (json!({"until": time(13)}), Some("13"), None),
            (json!({"until": time(12)}), None, None),
            (json!({"from": time(14), "until": time(15)}), None, Some("14")),
            (json!({"schedule": "0 11 * * *", "duration": "2h"}), Some("13"), Some("11")),
            (json!({"schedule": "0 11 * * *", "duration": "2h", "timeZone": "Europe/Berlin"}), None, Some("10")),
            (json!({"schedule": "0 11 * * *", "duration": "5h", "until": time(14)}), Some("14"), None),
            (json!({"schedule": "0 0 31 4 *", "duration": "1h"}), Some(""), None),
            (json!({"schedule": "0 3 * * *"}), Some(""), None),
            (json!({"from": time(15), "until": time(14)}), Some(""), None),
        ] {
            let (freeze, noon) = (freeze("a", spec.clone()), time(12).parse().unwrap());
            let found = freeze.at(noon).map(|frozen| frozen.until.map(hour).unwrap_or_default());
            assert_eq!((found.as_deref(), freeze.next_start(noon).map(hour).as_deref()), (end, start), "{spec}");
        }
    }

    #[test]
    fn a_tenant_s_covers_only_its_namespace() {
        let covered = |namespace, spec| {
            let labels = BTreeMap::from([("tier".to_owned(), "web".to_owned())]);
            ["a", "b"].map(|other| freeze(namespace, Value::clone(&spec)).covers(other, &labels))
        };
        assert_eq!(covered("a", json!({})), [true, false]);
        assert_eq!(covered("a", json!({"namespaces": ["*"]})), [true, false]);
        assert_eq!(covered(HOME_NAMESPACE, json!({})), [false, false]);
        assert_eq!(covered(HOME_NAMESPACE, json!({"namespaces": ["b"]})), [false, true]);
        assert_eq!(covered(HOME_NAMESPACE, json!({"namespaces": ["*"], "matchLabels": {"tier": "web"}})), [true, true]);
        assert_eq!(covered("a", json!({"matchLabels": {"tier": "db"}})), [false, false]);
    }
}
