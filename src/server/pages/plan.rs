//! The plan that waits, for the person who decides on it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::changes::{self, Extent};
use super::decide;
use super::frame::{self, Reply, Tab, path_of, text, with_code};
use crate::engine::decisions::standing_rejections;
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::gate::Decision;
use crate::insight::message_of;
use crate::plan::{Plan, Purpose};
use crate::process::blocking;
use crate::server::Server;
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::{Problem, reply};

#[derive(Deserialize)]
pub struct View {
    /// The one change to show, by its place in the plan.
    change: Option<usize>,
    full: Option<String>,
}

/// It differs once the page that was made for `resource` no longer tells the truth.
fn token(resource: &Resource) -> String {
    let status = &resource.status;
    let plan = status.pending_plan().unwrap_or_default();
    // Another's approval is no reason to read again, and a rejection is.
    let rejections = Vec::from_iter(standing_rejections(resource, plan).iter().map(Decision::id)).join(" ");
    format!("{plan} {} {rejections}", if status.reason().awaits_opening() { status.reason().as_str() } else { "" })
}

pub async fn pending(Extension(caller): Extension<Caller>, at: Address) -> Reply {
    let resource = caller.client.get(&at.path()).await?.unwrap_or_default();
    Ok(reply(StatusCode::OK, "text/plain; charset=utf-8", token(&Resource::read(&resource))))
}

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    Query(view): Query<View>,
) -> Reply {
    let resource = Resource::read(&caller.client.read(&at.path()).await?);
    let stored = server.backend()?.engine.store.load::<Plan>(PLAN_DOCUMENT, &resource.uid).await;
    let (_, plan) = stored.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    let (path, plan) = (path_of(&resource.id), plan.map(Arc::new));
    let (shown, extent) = (plan.clone(), Extent::of(view.change, view.full.is_some()));
    let changes = blocking(move || shown.map(|plan| changes::section(&plan.changes, extent))).await;
    let is_pending = plan.as_ref().is_some_and(|plan| resource.status.pending_plan() == Some(plan.id.as_str()));
    let form = match plan.as_ref().filter(|_| is_pending && view.change.is_none()) {
        Some(plan) => Some(decide::form(&server, &caller, &resource, plan).await?),
        None => None,
    };
    let title = match plan.as_ref().map(|plan| plan.purpose) {
        Some(Purpose::Teardown) => "Teardown of",
        Some(Purpose::Report) => "Difference in",
        _ => "Plan for",
    };
    let content = html! {
        div #plan data-watch=(format!("{path}/pending")) data-token=(token(&resource)) {
            p #stale.notice.failed role="alert" hidden {
                strong { "This page is out of date." } " The plan has changed, or someone has decided on it. " a href=(format!("{path}/plan")) { "Show what waits now" }
            }
            header.heading {
                div {
                    p.kind { (resource.id.kind) " · " (text(&resource.id.namespace)) }
                    h1 { (title) " " a href=(path) { (text(&resource.id.name)) } " " (frame::state(&resource)) }
                    p.meta {
                        @if let Some(id) = plan.as_ref().filter(|plan| plan.purpose != Purpose::Report).map(|plan| &plan.id) { code { (id) } }
                        @if let Some(revision) = plan.as_ref().and_then(|plan| plan.revision.as_ref()) { span { "made at " (frame::revision(revision)) } }
                    }
                }
            }
            @match plan.as_ref().zip(changes) {
                Some((plan, changes)) => { (remarks(&resource, plan, is_pending)) (changes::commits(&plan.commits)) (changes) }
                None => p.empty { "No plan waits. " (with_code(message_of(&resource))) },
            }
            @if let Some(form) = form { (form) }
            @if view.change.is_some() { p { a href=(format!("{path}/plan")) { "Back to the whole plan" } } }
        }
    };
    Ok(frame::page(Some(&caller), Tab::Neither, &format!("{title} {}", resource.id.name), content))
}

fn remarks(resource: &Resource, plan: &Plan, is_pending: bool) -> Markup {
    let status = &resource.status;
    html! {
        @if let Some(failure) = resource.newer_failure(plan) { p #unbuilt.notice.failed { (text(&failure)) } }
        @if plan.purpose == Purpose::Teardown { p.notice.failed { "The resource is being deleted. Rejecting this plan lets it go, and leaves its objects in place." } }
        @if plan.started && !is_pending { p.notice.working { "It is approved. This is what remained at the last try." } }
        @if plan.purpose == Purpose::Report || status.reason().awaits_opening() {
            p.notice.held { (with_code(status.message())) }
        }
        @let decisions = resource.decision_lines(plan.id.as_str());
        @if !decisions.is_empty() { section #decisions.card { h2 { "Decisions" } @for line in decisions { p { (text(&line)) } } } }
        @if resource.is_suspended(Timestamp::now()) { p.notice.held { "The resource is suspended, so nothing is applied until it is resumed." } }
    }
}
