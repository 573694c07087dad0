//! A request once it is merged: its reviews become approvals, and it is told what has happened.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::time::Instant;

use super::comment::{Course, Outcome};
use super::desk::Error;
use super::follower::{Follower, Next, Stage};
use super::outcome;
use super::record::{Approval, Merge};
use crate::api::names::{annotation, manager};
use crate::api::{Channel, Reason, Verb};
use crate::cluster::{Patch, Route};
use crate::engine::decisions::{self, RecordError};
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::gate::{Decider, Decision};
use crate::git_host::{Opinion, PullRequest, State};
use crate::plan::Plan;

/// For how long after its merge a request can approve, and is told what happens.
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// What has stood for this long goes into the comment; for what is still moving, the second.
const STEADY: Duration = Duration::from_secs(2);
const STEADY_IF_MOVING: Duration = Duration::from_secs(30);
const LOOK_AT_LIFETIME: Duration = Duration::from_hours(1);

pub struct Merged {
    /// `None` if the record already has what the host says of the merge.
    request: Option<PullRequest>,
    began: Instant,
    has_woken_source: bool,
    /// With the time since which they are so.
    outcomes: (Vec<Outcome>, Instant),
}

impl Merged {
    pub fn new(request: Option<PullRequest>) -> Self {
        Self { request, began: Instant::now(), has_woken_source: false, outcomes: (Vec::new(), Instant::now()) }
    }

    /// Whether the source has fetched the merge, or something later.
    fn has_arrived(&mut self, follower: &Follower, merge: &Merge) -> bool {
        let (engine, latest) = (&follower.desk.engine, follower.desk.latest());
        let source = engine.resource(&latest.source.id);
        let Some(revision) = source.as_ref().and_then(|source| source.status.revision()) else { return false };
        let has_arrived = merge.commit.as_ref().is_some_and(|commit| revision.ends_with(commit))
            || latest.fetch_began > self.began && revision == latest.artifact.revision;
        if !has_arrived && !std::mem::replace(&mut self.has_woken_source, true) {
            engine.wake(&latest.source.id);
        }
        has_arrived
    }
}

impl Stage for Merged {
    async fn step(&mut self, follower: &mut Follower) -> Result<Next, Error> {
        let merge = match (follower.record.merge.clone(), &self.request) {
            (Some(merge), _) => merge,
            (None, Some(request)) => collect(follower, request).await?,
            (None, None) => return Ok(Next::Never),
        };
        // The comment changes next, and could then no longer be checked.
        follower.save().await?;
        if Timestamp::now().duration_since(merge.noticed_at) > LIFETIME {
            return Ok(Next::Never);
        }
        if !self.has_arrived(follower, &merge) {
            return Ok(Next::After(LOOK_AT_LIFETIME));
        }
        for index in 0..follower.record.resources.len() {
            examine(follower, index, &merge).await?;
        }

        let hides_values = follower.listing.subscription.settings.hide_values;
        let now = outcome::of_all(&follower.desk.engine, &follower.record.resources, hides_values);
        if now != self.outcomes.0 {
            self.outcomes = (now, Instant::now());
        }
        let (mut outcomes, steady_for) = (self.outcomes.0.clone(), self.outcomes.1.elapsed());
        if steady_for >= STEADY {
            outcome::conclude_unmoved(&mut outcomes);
        }
        for (shown, outcome) in
            follower.record.resources.iter_mut().zip(&outcomes).filter(|(_, outcome)| outcome.course == Course::Ended)
        {
            follower.is_unsaved |= shown.ending.replace(outcome.words.clone()).is_none();
        }
        let is_over = outcomes.iter().all(|outcome| outcome.course == Course::Ended);
        let patience =
            if outcomes.iter().any(|outcome| outcome.course == Course::Moving) { STEADY_IF_MOVING } else { STEADY };
        if !is_over && steady_for < patience {
            return Ok(Next::After(STEADY));
        }
        follower.show(Some(&outcomes)).await?;
        Ok(if is_over { Next::Never } else { Next::After(LOOK_AT_LIFETIME) })
    }
}

/// Asks the host who had approved when it was merged.
async fn collect(follower: &mut Follower, request: &PullRequest) -> Result<Merge, Error> {
    let (merged_at, commit) = match &request.state {
        State::Merged { at, commit } => (*at, commit.clone()),
        _ => (None, None),
    };
    let host = follower.host();
    follower.check_comment(&host.comments(request.number).await?).await?;
    let reviews = host.reviews(request.number).await?.into_iter();
    let in_time = reviews.filter(|review| review.at.zip(merged_at).is_none_or(|(at, merged_at)| at <= merged_at));
    let latest = BTreeMap::from_iter(in_time.map(|review| (review.by.id, review)));
    let mut merge = Merge { noticed_at: Timestamp::now(), commit, approvals: Vec::new(), objector: None };
    for review in latest.into_values().filter(|review| review.by.id != request.author.id) {
        match review.opinion {
            Opinion::Approves if host.may_write(&review.by).await? => {
                merge.approvals.push(Approval { by: review.by, at: review.at })
            }
            Opinion::RequestsChanges if host.may_write(&review.by).await? => merge.objector = Some(review.by.name),
            _ => {}
        }
    }
    follower.is_unsaved = true;
    Ok(follower.record.merge.insert(merge).clone())
}

/// If a plan waits for this resource, has the reviews approve it or says why they do not.
async fn examine(follower: &mut Follower, index: usize, merge: &Merge) -> Result<(), Error> {
    let (desk, shown) = (follower.desk.clone(), &follower.record.resources[index]);
    let engine = &desk.engine;
    let Some(resource) = engine.resource(&shown.resource).filter(|_| shown.ending.is_none()) else { return Ok(()) };
    let (gate, status) = (&resource.common.gate, &resource.status);
    let is_due = gate.counts_reviews() && status.gate.is_some() && status.reason() == Reason::AwaitingApproval;
    let waiting = status.pending_plan().filter(|id| is_due && shown.examined.as_deref() != Some(id));
    let Some(id) = waiting.filter(|_| outcome::is_current(engine, &resource)) else { return Ok(()) };
    let _in_turn = desk.examining.lock().await;
    let (_, plan) = engine.store.load::<Plan>(PLAN_DOCUMENT, &resource.uid).await?;
    let Some(plan) = plan.filter(|plan| plan.id.as_str() == id) else { return Ok(()) };

    let is_timely = |approval: &&Approval| approval.at.is_some_and(|at| follower.record.was_showing(shown, at));
    let approvals = Vec::from_iter(merge.approvals.iter().filter(is_timely));
    let repository = follower.listing.subscription.source.common.repository.as_ref();
    let refusal = if let Some(difference) = shown.difference_from(&plan, &resource.uid) {
        Some(difference)
    } else if !repository.is_some_and(|repository| gate.reviews_from.contains(repository)) {
        Some("the rule came into force for another repository; turn approval.pullRequests off and on again".into())
    } else if shown.spent_on.as_ref().is_some_and(|other| other != id) {
        Some("its reviews have approved an earlier plan".into())
    } else if let Some(objector) = &merge.objector {
        Some(format!("{objector} has asked for changes"))
    } else if approvals.is_empty() {
        Some("no one with write access has approved it while it showed this plan".into())
    } else {
        None
    };
    match refusal {
        Some(why) if desk.note_merge(&resource.id, merge.noticed_at) => {
            let name = follower.host().name_of(follower.number);
            remark(follower, &resource, Some(format!("{id} {name}: {why}"))).await?;
        }
        Some(_) => {}
        None => {
            follower.record.resources[index].spent_on = Some(id.to_owned());
            follower.is_unsaved = true;
            follower.save().await?;
            // An earlier merge may have had its say first.
            desk.note_merge(&resource.id, merge.noticed_at);
            remark(follower, &resource, None).await?;
            for approval in approvals {
                approve(follower, &resource, id, approval).await?;
            }
        }
    }
    follower.record.resources[index].examined = Some(id.to_owned());
    follower.is_unsaved = true;
    Ok(())
}

async fn remark(follower: &Follower, resource: &Resource, text: Option<String>) -> Result<(), Error> {
    let patch = json!({"metadata": {"uid": resource.uid, "annotations": {annotation::PULL_REQUEST: text}}});
    let client = follower.desk.engine.cluster.client.managing_as(manager::RECEIVER);
    let patched = client.patch(&Route::of_resource(&resource.id).unwrap_or_default(), Patch::Merge, &patch).await;
    Ok(patched.map(drop).map_err(RecordError::Api)?)
}

async fn approve(follower: &Follower, resource: &Arc<Resource>, plan: &str, approval: &Approval) -> Result<(), Error> {
    let (engine, host) = (&follower.desk.engine, follower.host());
    let (provider, mut groups) = (host.address.host, Vec::new());
    let approvers = resource.common.gate.approval.iter().flat_map(|rule| &rule.approvers);
    for group in Vec::from_iter(approvers.filter_map(|approver| approver.group.as_ref())) {
        if let Some(team) = group.strip_prefix(&provider.qualify(""))
            && host.is_member(&approval.by, team).await?
        {
            groups.push(group.clone());
        }
    }
    let by = Decider {
        identity: Some(provider.qualify(&approval.by.name)),
        verified: true,
        groups,
        ..Decider::unnamed(Channel::PullRequest, host.name_of(follower.number))
    };
    let comment = approval.at.map(|at| format!("reviewed at {at:.0}")).unwrap_or_default();
    let client = engine.cluster.client.managing_as(manager::RECEIVER);
    let decision = Decision::new(Verb::Approve, plan, by, &comment);
    match decisions::record(&client, &resource.id, &decision, &false.into(), Some(&engine.key)).await {
        Err(error @ RecordError::Api(_)) => Err(error.into()),
        // An earlier review was enough, the plan has been replaced, or someone has rejected it.
        _ => Ok(()),
    }
}
