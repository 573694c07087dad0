//! What a person does from a page. It is all done with their own rights.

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
use crate::api::{Channel, Reason};
use crate::engine::decisions::{self, RecordError};
use crate::engine::{Resource, request_reconcile};
use crate::gate::{Decider, Decision, Verb};
use crate::plan::{Plan, plural};
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::Problem;
use crate::server::{Server, body};

/// How long to give the daemon to heed a decision, so that the next page does not still ask for it.
const HEEDING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

fn decision(caller: &Caller, verb: Verb, plan: &str, comment: &str) -> Decision {
    let by = Decider {
        identity: Some(caller.name.clone()),
        verified: true,
        ..Decider::unnamed(Channel::Api, "the review page")
    };
    // It becomes part of a message, which is one line.
    Decision { verb, plan: plan.to_owned(), by, comment: Vec::from_iter(comment.split_whitespace()).join(" ") }
}

/// The buttons carry the id of the plan above them, and can decide on no other.
pub async fn form(caller: &Caller, resource: &Resource, plan: &Plan) -> Markup {
    // Not a review of RBAC alone: an admission policy may ask for more.
    let trial =
        Decision { by: Decider::unnamed(Channel::Api, ""), ..decision(caller, Verb::Approve, plan.id.as_str(), "") };
    if let Err(RecordError::Api(refusal)) =
        decisions::record(&caller.client.dry_run(), &resource.id, &trial, None).await
    {
        return html! { p.notice.held #forbidden { strong { "You may not decide on this plan. " } (text(&refusal.to_string())) } };
    }
    let destroyed = plan.changes.iter().filter(|change| change.action.destroys()).count();
    html! {
        form #decision.decision method="post" action=(format!("{}/plan", path_of(&resource.id))) {
            input type="hidden" name="plan" value=(plan.id);
            // Not an input, in which Enter would press the first button.
            textarea #comment name="comment" rows="1" maxlength="1000" placeholder="Comment for the history (optional)" aria-label="Comment" {}
            @if resource.closed_window(Timestamp::now()).is_some() {
                label.override { input type="checkbox" name="override"; " Apply now, although its window is closed" }
            }
            @if resource.status.reason() != Reason::PlanRejected { button #reject name="decision" value="reject" { "Reject" } }
            button #approve.(if destroyed > 0 { "danger" } else { "primary" }) name="decision" value="approve" {
                "Approve" @if destroyed > 0 { ", and delete " (plural(destroyed, "object")) }
            }
        }
    }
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
    let before = match decisions::record(&caller.client, &at.id, &decision, Some(&engine.key)).await {
        Ok(recorded) => Resource::read(&recorded),
        Err(RecordError::NothingPending(_) | RecordError::OtherPending(..)) => {
            let content = html! {
                section.narrow {
                    h1 { "Nothing was decided" }
                    p { "The plan that you read, " code { (text(&decision.plan)) } ", no longer waits. Git or the cluster has moved on, or someone else has decided." }
                    @if !decision.comment.is_empty() { p { "Your comment was: " q { (text(&decision.comment)) } } }
                    p { a.button.primary href=(format!("{path}/plan")) { "Show what waits now" } }
                }
            };
            return Ok(frame::with_status(
                StatusCode::CONFLICT,
                frame::page(Some(&caller), Tab::Neither, "Nothing was decided", content),
            ));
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
    Ok(Redirect::to(if before.deleted_at.is_some() { "/" } else { &path }).into_response())
}

pub async fn reconcile(Extension(caller): Extension<Caller>, at: Address) -> Reply {
    let resource = Resource::read(&request_reconcile(&caller.client, &at.id).await?);
    // The source may be missing, or not this user's to change.
    if let Some(source) = &resource.common.source {
        let _ = request_reconcile(&caller.client, source).await;
    }
    Ok(Redirect::to(&path_of(&at.id)).into_response())
}
