//! How people steer a resource, apart from deciding on its plans; and who has changed that.

use std::collections::BTreeMap;

use crate::api::crd::{Role, role_of};
use crate::api::names::{annotation, manager};
use crate::api::{Channel, Status};
use crate::audit::{Actor, Entry, Event};
use crate::engine::{Context, Resource};
use crate::gate::Decider;

const GATE: &str = "gate";
const SUSPEND: &str = "suspend";
const FREEZE: &str = "freeze";
const RECONCILE: &str = "reconcile";
const STEERED_BY: &str = "steeredBy";
/// Each with its annotation.
const REQUESTS: [(&str, &str); 7] = [
    ("suspendUntil", annotation::SUSPEND_UNTIL),
    ("rollback", annotation::ROLLBACK),
    ("promote", annotation::PROMOTE),
    ("replace", annotation::REPLACE),
    ("unlock", annotation::UNLOCK),
    ("wake", annotation::WAKE_UNTIL),
    ("sleep", annotation::SLEEP_UNTIL),
];

pub fn of(resource: &Resource) -> BTreeMap<String, String> {
    let annotated = REQUESTS.into_iter().chain([(STEERED_BY, annotation::STEERED_BY)]);
    let annotated = annotated.filter_map(|(name, key)| Some((name, resource.annotation(key)?.value.clone())));
    let gate = resource.is_gated().then(|| (GATE, resource.common.gate.to_string()));
    let suspend = resource.common.suspend.then(|| (SUSPEND, "true".to_owned()));
    let is_freeze = role_of(&resource.id) == Some(Role::Freeze);
    let frozen = is_freeze.then(|| resource.frozen(jiff::Timestamp::now())).flatten();
    let freeze = frozen.map(|frozen| (FREEZE, format!("{} {frozen}", resource.freeze().scope())));
    annotated.chain(gate).chain(suspend).chain(freeze).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// What `moorline.dev/steered-by` says.
#[derive(Clone, Copy)]
struct Claim<'a> {
    control: &'a str,
    name: &'a str,
    comment: &'a str,
}

impl<'a> Claim<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (line, comment) = text.split_once('\n').unwrap_or((text, ""));
        let [control, _, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self { control, name, comment })
    }

    fn is_for(self, control: &str) -> bool {
        control.starts_with(self.control)
            || self.control == "spec" && [GATE, SUSPEND, FREEZE].contains(&control)
            || self.control == SUSPEND && control == FREEZE
    }
}

/// The API server notes a field's manager and not its user, so a person's name is only ever claimed.
fn actor(cx: &Context, control: &str, claim: Option<Claim>) -> Actor {
    let resource = &cx.resource;
    let claimant = resource.annotation(annotation::STEERED_BY).map(|found| found.set_by.as_str());
    let name = claim.map(|claim| claim.name.to_owned());
    let set_by = match REQUESTS.iter().find(|(name, _)| *name == control) {
        _ if name.is_some() => claimant,
        Some((_, key)) => resource.annotation(key).map(|found| found.set_by.as_str()),
        None => resource.spec_set_by.as_deref(),
    };
    let by = match set_by {
        Some(manager::APPLIER) => cx.committer(),
        Some(manager::CLI) => Decider::unnamed(Channel::Cli, "the moorline command").claiming(name),
        Some(manager::API) => Decider::unnamed(Channel::Api, "the API").claiming(name),
        other => Decider::unnamed(Channel::Spec, format!("an edit ({})", other.unwrap_or("unknown"))).claiming(name),
    };
    Actor { text: by.to_string(), channel: Some(by.channel), name: by.identity, verified: false }
}

fn describe(control: &str, old: Option<&String>, new: Option<&String>) -> Option<(Event, String)> {
    Some(match (control, new) {
        (GATE, Some(new)) => (Event::Gate, format!("{} -> {new}", old?)),
        (SUSPEND, Some(_)) => (Event::Suspend, "suspended".into()),
        ("suspendUntil", Some(until)) => (Event::Suspend, format!("suspended until {until}")),
        (SUSPEND | "suspendUntil", None) => (Event::Resume, "resumed".into()),
        ("rollback", Some(new)) if new.starts_with(annotation::CANCEL) => {
            (Event::Rollback, "asked to end the rollback".into())
        }
        ("rollback", Some(new)) if let Some(rest) = new.strip_prefix(annotation::TO) => {
            (Event::Rollback, format!("asked for a rollback to {}", rest.split(' ').next()?))
        }
        ("promote", Some(new)) => (Event::Override, format!("promoted {} without its wait", new.split(' ').next()?)),
        ("rollback", Some(_)) => (Event::Rollback, "asked for a rollback".into()),
        ("replace", Some(new)) => {
            (Event::Request, format!("asked to replace {}", Vec::from_iter(new.lines().skip(1)).join(", ")))
        }
        ("unlock", Some(lock)) => (Event::Request, format!("asked to release the lock {lock}")),
        (FREEZE, Some(new)) => (Event::Freeze, new.clone()),
        (FREEZE, None) => (Event::Thaw, format!("ended: {}", old?)),
        ("wake", Some(until)) => (Event::Request, format!("asked to stay awake until {until}")),
        ("sleep", Some(until)) => (Event::Request, format!("asked to sleep until {until}")),
        _ => return None,
    })
}

/// An entry for each control that differs, and for a rollback that begins or ends.
pub fn changes(cx: &Context, old: &Status, new: &Status) -> Vec<Entry> {
    let (id, mut entries) = (Some(&cx.resource.id), Vec::new());
    let (is_first, is_edited) = (old.audit.is_none(), old.observed_generation != cx.resource.generation);
    let [before, after] = [old, new].map(|status| status.audit.clone().unwrap_or_default().controls);
    let claim = after.get(STEERED_BY).filter(|claim| before.get(STEERED_BY) != Some(claim));
    let claim = claim.and_then(|claim| Claim::read(claim));
    let mut told = Vec::new();
    for control in [GATE, SUSPEND, FREEZE].into_iter().chain(REQUESTS.map(|(name, _)| name)) {
        let (old, new) = (before.get(control), after.get(control));
        // How a resource begins is no change, unless it is a Freeze.
        let is_news = old != new && (!is_first || control == FREEZE);
        told.extend(describe(control, old, new).filter(|_| is_news).map(|what| (control, what)));
    }
    if claim.is_some_and(|claim| claim.control == RECONCILE) && !is_first {
        told.push((RECONCILE, (Event::Request, "asked for a reconcile".into())));
    }
    // Suspending a Freeze is how it is thawed.
    if told.iter().any(|(control, _)| *control == FREEZE) {
        told.retain(|(_, (event, _))| ![Event::Suspend, Event::Resume].contains(event));
    }
    for (control, (event, mut message)) in told {
        let claim = claim.filter(|claim| claim.is_for(control));
        if let Some(Claim { comment, .. }) = claim.filter(|claim| !claim.comment.is_empty()) {
            message += &format!(": \"{comment}\"");
        }
        let mut entry = Entry::new(event, id, &message);
        // A Freeze also begins and ends by the clock, and Kubernetes does not say who deletes one.
        let has_actor = control != FREEZE || claim.is_some() || is_edited && cx.resource.deleted_at.is_none();
        entry.by = has_actor.then(|| actor(cx, control, claim));
        entries.push(entry);
    }
    let active = |status: &'_ Status| status.rollback.clone().filter(|rollback| rollback.active);
    match (active(old), active(new)) {
        (None, Some(rollback)) => {
            entries.push(Entry::new(Event::Rollback, id, &format!("rolling back to {}", rollback.revision)))
        }
        (Some(_), None) => entries.push(Entry::new(Event::Rollback, id, "the rollback has ended")),
        _ => {}
    }
    entries
}
