//! What has become of the resources that a merged request has changed.

use super::comment::{Course, Outcome};
use super::record::{Shown, Stamp};
use crate::api::crd::{KindInfo, kind_info};
use crate::api::{ApprovalMode, Reason};
use crate::engine::{Engine, Resource};
use crate::insight;
use crate::kinds::preview::Standing;

/// Whether its status is about its source's revision, and the spec that its parent has for it.
pub fn is_current(engine: &Engine, resource: &Resource) -> bool {
    if resource.deleted_at.is_some() {
        return true;
    }
    let source = resource.common.source.as_ref().filter(|id| kind_info(&id.kind).is_some_and(KindInfo::is_atomic));
    let revision =
        source.and_then(|id| engine.resource(id)).and_then(|source| source.status.revision().map(str::to_owned));
    resource.is_observed()
        && !engine.awaits_parent(resource)
        && (revision.is_none() || revision == resource.status.last_attempted_revision)
}

fn of(engine: &Engine, shown: &Shown, hides_values: bool) -> Outcome {
    let outcome = |words: &str| Outcome {
        resource: shown.resource.clone(),
        words: words.into(),
        detail: None,
        course: Course::Waiting,
    };
    let ended = |words: &str| Outcome { course: Course::Ended, ..outcome(words) };
    let moving = |words: &str| Outcome { course: Course::Moving, ..outcome(words) };
    if let Some(ending) = &shown.ending {
        return ended(ending);
    }
    let Some(resource) = engine.resource(&shown.resource) else {
        return if shown.standing == Standing::New { moving("not created yet") } else { ended("removed") };
    };
    let (status, is_current) = (&resource.status, is_current(engine, &resource));
    let last_applied = Stamp::of(&resource).last_applied;
    let has_applied = last_applied != shown.live.as_ref().and_then(|live| live.last_applied.clone());
    let detail = Some(status.message().to_owned());
    match insight::Standing::of(&resource) {
        insight::Standing::Ready if let Some(next) = status.next_version().filter(|_| !is_current) => {
            Outcome { detail: Some(next.message.clone()), ..outcome("**waiting** for its promotion or its wave") }
        }
        insight::Standing::Ready if !is_current || shown.standing == Standing::Removed => {
            moving("waiting for its source or its parent")
        }
        insight::Standing::Ready if has_applied && shown.examined.is_some() && shown.examined != last_applied => {
            ended("its plan gave way to a later one, which is applied and healthy")
        }
        insight::Standing::Ready if has_applied => ended("applied and healthy"),
        insight::Standing::Ready => Outcome { course: Course::Unmoved, ..outcome("not applied yet") },
        insight::Standing::Working => moving("being applied"),
        insight::Standing::Approval if resource.is_approval_pending() => moving("being approved"),
        insight::Standing::Approval => {
            let decisions = status.decisions_on(status.decidable_plan().unwrap_or_default());
            let uncounted = decisions.filter(|one| one.not_counted.is_some()).map(|one| format!("\nIt was {one}"));
            let detail = detail.map(|message| message + &String::from_iter(uncounted));
            Outcome { detail, ..outcome("**waiting** for approval") }
        }
        insight::Standing::Failed => {
            let is_rolled_back = status.reason() == Reason::RolledBack;
            let words =
                if is_rolled_back { "**rolled back**".into() } else { format!("**failed** ({})", status.reason()) };
            let course = if is_rolled_back && is_current && has_applied { Course::Ended } else { Course::Waiting };
            Outcome { detail: detail.filter(|_| !hides_values), course, ..outcome(&words) }
        }
        insight::Standing::Drifted if resource.mode() == ApprovalMode::Disable && is_current => ended("only reported"),
        insight::Standing::Suspended => outcome("**waiting**, as it is suspended"),
        insight::Standing::Drifted | insight::Standing::Held => Outcome {
            detail: detail.filter(|_| !hides_values),
            ..outcome(&format!("**waiting** ({})", status.reason()))
        },
    }
}

pub fn of_all(engine: &Engine, all: &[Shown], hides_values: bool) -> Vec<Outcome> {
    all.iter().map(|shown| of(engine, shown, hides_values)).collect()
}

/// For outcomes that have stood for a while. A resource that has applied nothing is done once no other can change its inputs.
pub fn conclude_unmoved(outcomes: &mut [Outcome]) {
    if outcomes.iter().all(|outcome| matches!(outcome.course, Course::Ended | Course::Unmoved)) {
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.course == Course::Unmoved) {
            (outcome.words, outcome.course) = ("had nothing to apply".into(), Course::Ended);
        }
    }
}
