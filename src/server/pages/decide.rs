//! What a person does from a page. It is all done with their own rights.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use jiff::Timestamp;
use maud::{Markup, html};

use super::frame::{self, Reply, Tab, path_of, text};
use crate::engine::decisions::{self, Overrule, RecordError, standing_rejections};
use crate::engine::{Resource, request_reconcile};
use crate::gate::{Decision, Verb};
use crate::plan::{Plan, Purpose, plural};
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::Problem;
use crate::server::{Server, body};

/// How long to give the daemon to heed a decision, so that the next page does not still ask for it.
const HEEDING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

pub fn decision(caller: &Caller, verb: Verb, plan: &str, comment: &str) -> Decision {
    // It becomes part of a message, which is one line.
    Decision::new(verb, plan, caller.decider("the review page"), &Vec::from_iter(comment.split_whitespace()).join(" "))
}

/// Not an input, in which Enter would press the first button.
pub fn comment_box() -> Markup {
    html! { textarea #comment name="comment" rows="1" maxlength="1000" placeholder="Comment for the history (optional)" aria-label="Comment" {} }
}

/// The buttons carry the id of the plan above them, and can decide on no other.
pub async fn form(server: &Server, caller: &Caller, resource: &Resource, plan: &Plan) -> Result<Markup, Problem> {
    // Not a review of RBAC alone: an admission policy may ask for more.
    let (engine, trial) = (&server.backend()?.engine, decision(caller, Verb::Approve, plan.id.as_str(), ""));
    let tried =
        decisions::record(&caller.client.dry_run(), &resource.id, &trial, &Overrule::All, Some(&engine.key)).await;
    if let Err(RecordError::Api(refusal)) = tried {
        return Ok(
            html! { p.notice.held #forbidden { strong { "You may not decide on this plan. " } (text(&refusal.to_string())) } },
        );
    }
    let destroyed = plan.changes.iter().filter(|change| change.action.destroys()).count();
    let (own, others): (Vec<_>, Vec<_>) =
        standing_rejections(resource, plan.id.as_str()).into_iter().partition(|rejection| rejection.by.is(&trial.by));
    let is_frozen = !resource.freezes(engine.freezes().iter().map(Arc::as_ref), Timestamp::now()).is_empty();
    Ok(html! {
        form #decision.decision method="post" action=(format!("{}/plan", path_of(&resource.id))) {
            input type="hidden" name="plan" value=(plan.id);
            @if plan.purpose == Purpose::Teardown { input type="hidden" name="teardown" value="asks"; }
            (comment_box())
            @if is_frozen || resource.closed_window(Timestamp::now()).is_some() {
                label.override {
                    input type="checkbox" name="override";
                    @if is_frozen { " Apply now, although it is frozen" } @else { " Apply now, although its window is closed" }
                }
            }
            @if !others.is_empty() {
                label.override {
                    input #overrule type="checkbox" name="overrule" value=(Vec::from_iter(others.iter().map(Decision::id)).join(" "));
                    " Overrule " (plural(others.len(), "rejection")) " above"
                }
            }
            @if own.is_empty() { button #reject name="decision" value="reject" { "Reject" } }
            button #approve.(if destroyed > 0 { "danger" } else { "primary" }) name="decision" value="approve" {
                "Approve" @if destroyed > 0 { ", and delete " (plural(destroyed, "object")) }
            }
        }
    })
}

/// A teardown that is rejected cannot be had again.
fn ask_again(caller: &Caller, at: &Address, form: &HashMap<String, String>) -> Reply {
    let path = format!("{}/plan", path_of(&at.id));
    let content = html! {
        form.narrow method="post" action=(path) {
            h1 { "Leave its objects in place?" }
            p { "Rejecting a teardown does not keep " (frame::name(&at.id)) ". It is deleted all the same, and its objects stay, managed by no one. " strong { "This cannot be undone." } }
            @for name in ["plan", "comment"] { input type="hidden" name=(name) value=[form.get(name)]; }
            p.actions { a.button href=(path) { "Back to the plan" } button #confirm.danger name="decision" value="reject" { "Reject, and leave its objects" } }
        }
    };
    Ok(frame::page(Some(caller), Tab::Neither, "Reject the teardown", content))
}

fn undecided(caller: &Caller, at: &Address, decision: &Decision, why: Markup) -> Reply {
    let content = html! {
        section.narrow {
            h1 { "Nothing was decided" }
            p { (why) }
            @if !decision.comment.is_empty() { p { "Your comment was: " q { (text(&decision.comment)) } } }
            p { a.button.primary href=(format!("{}/plan", path_of(&at.id))) { "Show what waits now" } }
        }
    };
    Ok(frame::with_status(
        StatusCode::CONFLICT,
        frame::page(Some(caller), Tab::Neither, "Nothing was decided", content),
    ))
}

pub async fn decide(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    body: Body,
) -> Reply {
    let (form, engine, path) = (body::read_form(body).await?, &server.backend()?.engine, path_of(&at.id));
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let verb = match field("decision") {
        "approve" if form.contains_key("override") => Verb::Override,
        "approve" => Verb::Approve,
        "reject" => Verb::Reject,
        _ => return Err(Problem::bad_request("the decision must be approve or reject")),
    };
    let decision = decision(&caller, verb, field("plan"), field("comment"));
    if verb == Verb::Reject && form.contains_key("teardown") {
        return ask_again(&caller, &at, &form);
    }
    let overrule = Overrule::These(field("overrule").split_whitespace().map(str::to_owned).collect());
    let before = match decisions::record(&caller.client, &at.id, &decision, &overrule, Some(&engine.key)).await {
        Ok(recorded) => Resource::read(&recorded),
        Err(RecordError::NothingPending(_) | RecordError::OtherPending(..)) => {
            let why = html! { "The plan that you read, " code { (text(&decision.plan)) } ", no longer waits. Git or the cluster has moved on, or someone else has decided." };
            return undecided(&caller, &at, &decision, why);
        }
        Err(RecordError::Rejected(rejection)) => {
            let why = html! { (text(&rejection.to_string())) ". To approve it all the same, tick the box that overrules the rejection." };
            return undecided(&caller, &at, &decision, why);
        }
        Err(RecordError::Api(error)) => return Err(error.into()),
        Err(error) => return Err(Problem::of_decision(error, |error| Problem::new(StatusCode::NOT_FOUND, error))),
    };
    let heeded = async {
        while engine.resource(&at.id).is_some_and(|now| now.status == before.status) {
            tokio::time::sleep(POLL).await;
        }
    };
    let _ = tokio::time::timeout(HEEDING, heeded).await;
    if before.deleted_at.is_none() {
        return Ok(Redirect::to(&path).into_response());
    }
    // Its own page is about to go.
    let content = html! {
        section.narrow #decided {
            h1 { "You have " (if verb == Verb::Reject { "rejected" } else { "approved" }) " the teardown" }
            p {
                @if before.common.gate.approval.is_some() { "Once its rule is met, " }
                (frame::name(&at.id)) " goes, and its objects " (if verb == Verb::Reject { "stay in place." } else { "go as the plan says." })
            }
            p { a href="/" { "Back to the resources" } }
        }
    };
    Ok(frame::page(Some(&caller), Tab::Neither, "Decided", content))
}

pub async fn reconcile(Extension(caller): Extension<Caller>, at: Address) -> Reply {
    let resource = Resource::read(&request_reconcile(&caller.client, &at.id).await?);
    // The source may be missing, or not this user's to change.
    if let Some(source) = &resource.common.source {
        let _ = request_reconcile(&caller.client, source).await;
    }
    Ok(Redirect::to(&format!("{}?asked=1", path_of(&at.id))).into_response())
}
