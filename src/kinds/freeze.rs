//! The driver for `Freeze`. The gate reads a Freeze's spec by itself; this keeps its status.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::crd::{FREEZE, KINDS, KindInfo};
use crate::api::{FreezeSpec, ObjectId, Status};
use crate::engine::{Context, Failure, IntegrationDriver};

pub struct Freezes;

impl IntegrationDriver for Freezes {
    const KIND: &'static KindInfo = &FREEZE;

    async fn connect(&self, cx: &Context) -> Result<String, Failure> {
        let (freeze, now) = (cx.resource.freeze(), Timestamp::now());
        if let Some(fault) = freeze.fault() {
            return Err(Failure::invalid_spec(fault));
        }
        let (message, next) = match (cx.resource.frozen(now), freeze.next_start(now)) {
            (Some(frozen), _) => (format!("{} {frozen}", freeze.scope()), frozen.until),
            (None, Some(start)) => (format!("it is not in force until {start}"), Some(start)),
            (None, None) => ("it is not in force".to_owned(), None),
        };
        if let Some(next) = next {
            cx.has_work_in(Duration::try_from(next.duration_since(now)).unwrap_or_default());
        }
        Ok(message)
    }

    fn disconnect(&self, _: &ObjectId) {}

    /// Or whoever may change a label could leave the freeze.
    fn describe(cx: &Context, status: &mut Status) {
        let (own, freeze) = (&cx.resource, cx.resource.freeze());
        let is_by_label = own.spec::<FreezeSpec>().is_ok_and(|spec| !spec.match_labels.is_empty());
        let is_in_force = own.frozen(Timestamp::now()).is_some();
        if !is_in_force || !own.is_observed() {
            status.covered.clear();
        }
        if is_in_force && is_by_label {
            let all = KINDS.into_iter().flat_map(|kind| cx.resources_of(kind));
            status.covered.extend(all.filter(|one| one.is_covered_by(&freeze)).map(|one| one.id.to_string()));
        }
    }
}
