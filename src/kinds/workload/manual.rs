//! Sleeping and waking by hand, for the commands and the pages.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Lifecycle;
use crate::api::names::annotation;
use crate::api::workload::ManagedWorkloadSpec;
use crate::engine::Resource;
use crate::workload::Rules;

#[derive(Clone, Copy)]
pub enum Bidding {
    /// By default until its schedule next wakes it, or without one until a person does.
    Sleep(Option<Duration>),
    Wake(Duration),
}

impl Bidding {
    /// Its name in the audit log.
    pub fn control(self) -> &'static str {
        match self {
            Self::Sleep(_) => "sleep",
            Self::Wake(_) => "wake",
        }
    }
}

/// The annotations to merge into a ManagedWorkload, and what that will do.
pub fn bid(resource: &Resource, bidding: Bidding, now: Timestamp) -> Result<(Value, String), String> {
    let id = &resource.id;
    let spec: ManagedWorkloadSpec = resource.spec().map_err(|failure| format!("{id}: {failure}"))?;
    if let Some(state) = spec.desired_state {
        return Err(format!(
            "{id} has desiredState: {state:?}, which beats a {}; change or remove that",
            bidding.control()
        ));
    }
    let caveat = match spec.dry_run {
        _ if resource.is_suspended(now) => ", once it is no longer suspended",
        _ if resource.status.lifecycle == Lifecycle::Error => ", once it no longer fails; see `moorline why`",
        true => ", were it not a dry run",
        false => "",
    };
    let after = |duration: Duration| {
        now.checked_add(duration).map(|time| format!("{time:.0}")).map_err(|_| "that is too far ahead".to_owned())
    };
    let (wake, sleep) = match bidding {
        Bidding::Wake(duration) => (Some(after(duration)?), None),
        Bidding::Sleep(Some(duration)) => (None, Some(after(duration)?)),
        Bidding::Sleep(None) => {
            let timetable = Rules::new(spec).map_err(|why| format!("{id}: {why}"))?.timetable;
            let morning = timetable.and_then(|timetable| timetable.wake_from(timetable.sleep_from(now)?));
            (None, Some(morning.map_or(annotation::WOKEN.to_owned(), |time| time.to_string())))
        }
    };
    let sentence = match (&wake, sleep.as_deref()) {
        (Some(until), _) => format!("{id} keeps its target running until {until}{caveat}."),
        (_, Some(annotation::WOKEN) | None) => format!("{id} keeps its target paused until it is woken{caveat}."),
        (_, Some(until)) => format!("{id} keeps its target paused until {until}{caveat}."),
    };
    Ok((json!({annotation::WAKE_UNTIL: wake, annotation::SLEEP_UNTIL: sleep}), sentence))
}

/// Groups, each of which is to be told before the next. A dependency that is told first would not wait for its dependents.
pub fn in_order_of_sleep(mut resources: Vec<Resource>) -> Vec<Vec<Resource>> {
    let mut groups = Vec::new();
    while !resources.is_empty() {
        let needed: HashSet<_> = resources.iter().flat_map(|one| one.common.depends_on.clone()).collect();
        let group = Vec::from_iter(resources.extract_if(.., |one| !needed.contains(&one.id)));
        // What is left is in a cycle.
        groups.push(if group.is_empty() { std::mem::take(&mut resources) } else { group });
    }
    groups
}
