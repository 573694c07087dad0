//! Finds the decisions that stand on a resource.

use serde_json::json;

use crate::api::Channel;
use crate::api::names::{annotation, manager};
use crate::cluster::{Patch, Route};
use crate::engine::Context;
use crate::gate::{Decider, Decision, Decisions, Verb};
use crate::plan::short_revision;

/// How the policy in `config/approval-policy.yaml` refuses a name that is not the caller's.
const POLICY_REFUSAL: &str = "moorline.dev/decided-by must name the caller";

/// The decisions that stand on `plan`.
pub async fn read(cx: &Context, plan: &str) -> Decisions {
    let resource = &cx.resource;
    // If it applies itself, whoever may commit could approve their own change.
    let applies_itself = cx.ownership().ancestors(&resource.id).iter().any(|ancestor| ancestor.id == resource.id);
    let plain = |verb, by| Decision { verb, plan: plan.to_owned(), by, comment: String::new() };
    let annotated = |verb: Verb| {
        let found = resource.annotation(verb.annotation()).filter(|found| found.value == plan)?;
        (!applies_itself || found.set_by != manager::APPLIER).then(|| plain(verb, channel(cx, &found.set_by)))
    };
    let mut decisions: Vec<_> =
        [Verb::Approve, Verb::Reject, Verb::Override].into_iter().filter_map(annotated).collect();
    if !decisions.is_empty()
        && let Some(signed) = signature(cx, plan).await
    {
        let covers = |verb| verb == signed.verb || (signed.verb, verb) == (Verb::Override, Verb::Approve);
        for decision in decisions.iter_mut().filter(|decision| covers(decision.verb)) {
            *decision = Decision { verb: decision.verb, ..signed.clone() };
        }
    }
    if !applies_itself && resource.common.approved_plan.as_deref() == Some(plan) {
        let by =
            if resource.parent.is_some() { commit(cx) } else { Decider::unnamed(Channel::Spec, "spec.approvePlan") };
        decisions.push(plain(Verb::Approve, by));
    }
    Decisions(decisions)
}

fn channel(cx: &Context, field_manager: &str) -> Decider {
    match field_manager {
        manager::APPLIER if cx.resource.parent.is_some() => commit(cx),
        manager::CLI => Decider::unnamed(Channel::Cli, "the moorline command"),
        other => Decider::unnamed(Channel::Annotation, format!("annotation ({other})")),
    }
}

/// Commits may arrive together, and only the newest one's author is known.
fn commit(cx: &Context) -> Decider {
    let get = |id: &Option<_>| cx.engine.registry.get(id.as_ref()?);
    let source = get(&cx.resource.parent).and_then(|parent| get(&parent.common.source));
    let Some(artifact) = source.as_ref().and_then(|source| source.status.artifact.as_ref()) else {
        return Decider::unnamed(Channel::Commit, "a commit");
    };
    Decider::unnamed(Channel::Commit, format!("a commit up to {}", short_revision(&artifact.revision)))
        .claiming(artifact.commit.as_ref().map(|commit| commit.author.clone()))
}

/// The decision on `plan` that someone has put their name to.
async fn signature(cx: &Context, plan: &str) -> Option<Decision> {
    let resource = &cx.resource;
    // A name may be left over from a decision that was withdrawn, so it counts only if the same client set both.
    let fits = |signed: &Decision, set_by: &str| {
        signed.plan == plan && resource.annotation(signed.verb.annotation()).is_some_and(|found| found.set_by == set_by)
    };
    if let Some(sealed) = resource.annotation(annotation::ATTESTATION)
        && let Some(signed) = Decision::from_attestation(&sealed.value, &cx.engine.key, &resource.uid)
        && fits(&signed, &sealed.set_by)
    {
        return Some(signed);
    }
    let claim = resource.annotation(annotation::DECIDED_BY)?;
    let mut signed =
        Decision::from_claim(&claim.value, channel(cx, &claim.set_by)).filter(|signed| fits(signed, &claim.set_by))?;
    signed.by.verified = names_are_enforced(cx, plan).await;
    Some(signed)
}

/// Asks the server, by a dry run, whether it would let a caller sign with a name that is not theirs.
async fn names_are_enforced(cx: &Context, plan: &str) -> bool {
    let Some(path) = Route::of_resource(&cx.resource.id) else { return false };
    let false_name = format!("approve {plan} moorline:probe:{}", rand::random::<u64>());
    let patch = json!({"metadata": {"annotations": {annotation::DECIDED_BY: false_name}}});
    let tried = cx.engine.cluster.client.dry_run().patch(&path, Patch::Merge, &patch).await;
    tried.is_err_and(|error| error.says(POLICY_REFUSAL))
}
