//! Finds the decisions on a resource.

use std::collections::HashSet;

use serde_json::json;

use crate::api::names::{annotation, manager};
use crate::api::{Channel, Reason, Verb};
use crate::cluster::{Patch, Route};
use crate::engine::resource::Annotation;
use crate::engine::{Context, Failure, Resource};
use crate::gate::{Authors, Decider, Decision, Tally, ledger};
use crate::plan::{DigestKey, PlanId};

/// A decision, and what its name rests on.
struct Found {
    decision: Decision,
    /// The annotation in which the name is claimed, if the approval policy would have checked it there.
    claimed_in: Option<&'static str>,
}

/// What only the daemon knows.
struct Inside<'a> {
    key: &'a DigestKey,
    committer: Decider,
    /// Whoever may commit could then approve their own change.
    applies_itself: bool,
}

struct Reader<'a> {
    resource: &'a Resource,
    inside: Option<Inside<'a>>,
}

impl Reader<'_> {
    fn applies_itself(&self) -> bool {
        self.inside.as_ref().is_some_and(|inside| inside.applies_itself)
    }

    fn committer(&self) -> Decider {
        self.inside.as_ref().map_or(Decider::unnamed(Channel::Commit, "a commit"), |inside| inside.committer.clone())
    }

    fn mark(&self, verb: Verb) -> Option<&Annotation> {
        let found = self.resource.annotation(verb.annotation()).filter(|found| PlanId::is_one(&found.value));
        found.filter(|found| !self.applies_itself() || found.set_by != manager::APPLIER)
    }

    fn all(&self) -> Vec<Found> {
        let mut all = self.in_ledger();
        let by_hand = Vec::from_iter(Verb::ALL.into_iter().filter_map(|verb| self.by_hand(verb, &all)));
        all.extend(by_hand);
        let named = self.resource.common.approved_plan.as_deref().filter(|plan| PlanId::is_one(plan));
        if let Some(plan) = named.filter(|_| !self.applies_itself()) {
            let by = match self.resource.parent {
                Some(_) => self.committer(),
                None => Decider::unnamed(Channel::Spec, "spec.approvePlan"),
            };
            all.push(Found { decision: Decision::new(Verb::Approve, plan, by, ""), claimed_in: None });
        }
        all
    }

    fn in_ledger(&self) -> Vec<Found> {
        let (resource, mut all, mut seen) = (self.resource, Vec::new(), HashSet::new());
        for line in ledger::lines(resource.ledger()) {
            if self.inside.as_ref().is_some_and(|inside| line.is_forged(inside.key, &resource.uid)) {
                continue;
            }
            // An override that moorline records approves as well.
            let implied = (line.decision.verb == Verb::Override).then_some(Verb::Approve);
            for verb in implied.into_iter().chain([line.decision.verb]) {
                let mut decision = Decision { verb, ..line.decision.clone() };
                let (id, is_marked) =
                    (decision.id(), self.mark(verb).is_some_and(|mark| keeps(resource, verb, mark, &decision.plan)));
                // Under a rule, no one gets past a rejection by removing an annotation.
                let is_lasting = verb == Verb::Reject && resource.common.gate.approval.is_some();
                let was_withdrawn = resource.status.decisions.iter().any(|known| known.id == id && known.withdrawn);
                decision.is_withdrawn = was_withdrawn || !is_marked && !is_lasting;
                if seen.insert(id) {
                    let is_claimed = line.is_claim() && decision.by.identity.is_some();
                    all.push(Found { decision, claimed_in: is_claimed.then_some(annotation::ATTESTATION) });
                }
            }
        }
        all
    }

    /// The decision that an annotation is by itself, unless moorline has set it for one in the ledger.
    fn by_hand(&self, verb: Verb, in_ledger: &[Found]) -> Option<Found> {
        let Annotation { value: plan, set_by } = self.mark(verb)?;
        let has_line = in_ledger.iter().any(|found| found.decision.verb == verb && found.decision.plan == *plan);
        let by = match set_by.as_str() {
            manager::CLI | manager::API | manager::RECEIVER if has_line => return None,
            manager::APPLIER if self.resource.parent.is_some() => {
                return Some(Found { decision: Decision::new(verb, plan, self.committer(), ""), claimed_in: None });
            }
            manager::CLI => Decider::unnamed(Channel::Cli, ledger::COMMAND),
            other => Decider::unnamed(Channel::Annotation, format!("annotation ({other})")),
        };
        // A name may be left over from a decision that was withdrawn, so it counts only if the same client set both.
        let claim = self.resource.annotation(annotation::DECIDED_BY).filter(|claim| claim.set_by == *set_by);
        let signed = claim.and_then(|claim| claim.value.strip_prefix(&format!("{} {plan} ", verb.word())));
        let (name, comment) = signed.map(|rest| rest.split_once('\n').unwrap_or((rest, ""))).unzip();
        let decision = Decision::new(verb, plan, by.claiming(name.map(str::to_owned)), comment.unwrap_or_default());
        Some(Found { decision, claimed_in: name.map(|_| annotation::DECIDED_BY) })
    }
}

/// Whether the annotation keeps the ledger's decisions on `plan` alive. One voter's slip in an id undoes no one else's vote.
pub(super) fn keeps(resource: &Resource, verb: Verb, mark: &Annotation, plan: &str) -> bool {
    let is_vote = verb == Verb::Approve && resource.common.gate.approval.is_some();
    mark.value == plan || is_vote && resource.status.decidable_plan() == Some(plan)
}

/// As a client sees them: no seal is checked, and no claim verified.
pub(super) fn unchecked(resource: &Resource) -> Vec<Decision> {
    Reader { resource, inside: None }.all().into_iter().map(|found| found.decision).collect()
}

/// The rejections of `plan` that an approval would have to overrule.
pub fn standing_rejections(resource: &Resource, plan: &str) -> Vec<Decision> {
    let all = unchecked(resource);
    // Under a rule, only the daemon can tell whether an approval counts.
    let is_lifted = |id: &String| match resource.common.gate.approval {
        Some(_) => resource.status.decisions.iter().any(|known| known.id == *id && known.not_counted.is_some()),
        None => Tally::of(&all, plan, &[], &Authors::default()).not_counted.contains_key(id),
    };
    let stands = |one: &&Decision| one.verb == Verb::Reject && one.plan == plan && !one.is_withdrawn;
    all.iter().filter(stands).filter(|one| !is_lifted(&one.id())).cloned().collect()
}

/// On whichever plans. The oldest first, as far as that is known.
pub async fn read(cx: &Context) -> Result<Vec<Decision>, Failure> {
    let (resource, status) = (&*cx.resource, &cx.resource.status);
    if !resource.has_decisions() {
        return Ok(Vec::new());
    }
    let applies_itself = cx.ownership().ancestors(&resource.id).iter().any(|ancestor| ancestor.id == resource.id);
    let inside = Inside { key: &cx.engine.key, committer: cx.committer(), applies_itself };
    let mut all = Reader { resource, inside: Some(inside) }.all();
    // A name that was once only claimed stays so: the policy was not there to check it.
    let may_be_verified = |decision: &Decision| {
        let (id, is_open) = (decision.id(), status.decidable_plan() == Some(&decision.plan));
        match status.decisions.iter().find(|known| known.id == id) {
            Some(known) => known.verified && is_open,
            None => is_open || decision.at.is_some(),
        }
    };
    for key in [annotation::ATTESTATION, annotation::DECIDED_BY] {
        let claims = all.iter_mut().filter(|found| found.claimed_in == Some(key) && may_be_verified(&found.decision));
        let claims = Vec::from_iter(claims);
        if !claims.is_empty() && names_are_enforced(cx, key).await? {
            claims.into_iter().for_each(|found| found.decision.by.verified = true);
        }
    }
    Ok(all.into_iter().map(|found| found.decision).collect())
}

/// Asks the server, by a dry run, whether it would let a caller put a name that is not theirs into this annotation.
async fn names_are_enforced(cx: &Context, key: &str) -> Result<bool, Failure> {
    let Some(path) = Route::of_resource(&cx.resource.id) else { return Ok(false) };
    let name = format!("moorline:probe:{}", rand::random::<u64>());
    let value = match key {
        annotation::DECIDED_BY => format!("approve plan {name}"),
        _ => format!("{}\nclaim\t{name}\t{{}}", cx.resource.ledger()),
    };
    let patch = json!({"metadata": {"annotations": {key: value}}});
    match cx.engine.cluster.client.dry_run().patch(&path, Patch::Merge, &patch).await {
        Ok(_) => Ok(false),
        // These are the words of `config/approval-policy.yaml`.
        Err(error) if matches!(error.code(), Some(403 | 422)) => Ok(error.says(&format!("{key} must name the caller"))),
        Err(error) => Err(Failure::at_once(Reason::UpdateFailed, format!("could not verify who has decided: {error}"))),
    }
}
