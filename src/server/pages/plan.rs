//! The plan that waits, for the person who decides on it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{self, Reply, Tab, named, path_of, text, with_code};
use super::resource::source_of;
use super::{decide, diff};
use crate::api::Reason;
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::insight::message_of;
use crate::plan::{Action, Change, Plan, Purpose, plural};
use crate::server::Server;
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::{Problem, reply};

/// Fields on one page. Every change is listed all the same, and each of the rest has a page of its own.
const MOST_FIELDS: usize = 5000;
const MOST_UNFOLDED: usize = 30;
const ORDER: [Action; 9] = [
    Action::Delete,
    Action::Replace,
    Action::Forget,
    Action::Run,
    Action::Update,
    Action::Read,
    Action::Create,
    Action::Import,
    Action::Move,
];

#[derive(Deserialize)]
pub struct View {
    /// The one change to show, by its place in the plan.
    change: Option<usize>,
}

/// It differs once the page that was made for `resource` no longer tells the truth.
fn token(resource: &Resource) -> String {
    let status = &resource.status;
    let decided = [Reason::PlanRejected, Reason::WindowClosed].into_iter().find(|known| *known == status.reason());
    format!("{} {}", status.pending_plan().unwrap_or_default(), decided.map_or("", Reason::as_str))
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
    let (path, source) = (path_of(&resource.id), source_of(&caller, &resource).await);
    let is_pending = plan.as_ref().is_some_and(|plan| resource.status.pending_plan() == Some(plan.id.as_str()));
    let form = match plan.as_ref().filter(|_| is_pending && view.change.is_none()) {
        Some(plan) => Some(decide::form(&caller, &resource, plan).await),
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
                        @if let Some(revision) = resource.status.last_attempted_revision.as_ref().filter(|_| resource.deleted_at.is_none()) {
                            span { "at " (frame::revision(revision)) @if let Some(commit) = frame::commit(&resource, source.as_ref()) { " " (commit) } }
                        }
                    }
                }
            }
            @match &plan {
                Some(plan) => { (remarks(&resource, plan, is_pending)) (changes(plan, view.change)) }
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
        @if plan.purpose == Purpose::Teardown { p.notice.failed { "The resource is being deleted. Rejecting this plan lets it go, and leaves its objects in place." } }
        @if plan.started && !is_pending { p.notice.working { "It is approved. This is what remained at the last try." } }
        @if plan.purpose == Purpose::Report || [Reason::PlanRejected, Reason::WindowClosed].contains(&status.reason()) {
            p.notice.held { (with_code(status.message())) }
        }
        @if resource.is_suspended(Timestamp::now()) { p.notice.held { "The resource is suspended, so nothing is applied until it is resumed." } }
    }
}

fn changes(plan: &Plan, only: Option<usize>) -> Markup {
    let of = |action| {
        plan.changes
            .iter()
            .enumerate()
            .filter(move |(index, change)| change.action == action && only.is_none_or(|only| only == *index))
    };
    let present = || ORDER.into_iter().filter(|action| of(*action).next().is_some());
    let mut room = MOST_FIELDS;
    let mut fits =
        |change: &Change| only.is_some() || room.checked_sub(change.fields.len()).map(|left| room = left).is_some();
    let is_small = plan.changes.iter().filter(|change| change.action != Action::Create).count() <= MOST_UNFOLDED;
    html! {
        @if only.is_none() {
            div.toolbar {
                nav.summary aria-label="Summary" {
                    @for action in present() { a.(action.to_string()) href=(format!("#{action}")) { b { (of(action).count()) } " to " (action) } }
                }
                button #fold.quiet type="button" hidden { "Unfold all" }
            }
        }
        @for action in present() {
            section.changes.(action.to_string()) id=(action) {
                h2 { (heading(action, of(action).count())) }
                @for (index, change) in of(action) {
                    @let is_open = only.is_some() || action.destroys() || action != Action::Create && is_small || plan.changes.len() <= 3;
                    @if change.fields.is_empty() { div.change { div.headline { (headline(change)) } } }
                    @else if fits(change) { details.change open[is_open] { summary.headline { (headline(change)) } (diff::fields(change)) } }
                    @else { div.change { div.headline { (headline(change)) a href=(format!("?change={index}")) { "Show " (plural(change.fields.len(), "field")) } } } }
                }
            }
        }
    }
}

fn heading(action: Action, count: usize) -> String {
    let objects = plural(count, "object");
    match action {
        Action::Delete => format!("{objects} will be deleted"),
        Action::Replace => format!("{objects} will be deleted and created again"),
        Action::Run => format!("{} will run, in this order", plural(count, "hook")),
        Action::Forget => format!("{objects} will leave the state, and go on existing"),
        Action::Import => format!("{objects} will be imported"),
        Action::Move => format!("{objects} will get another address"),
        Action::Read => format!("{} will be read during the apply", plural(count, "data source")),
        Action::Update => format!("{objects} will be updated"),
        Action::Create => format!("{objects} will be created"),
    }
}

fn headline(change: &Change) -> Markup {
    html! {
        span.action { (change.action) }
        span.object { (named(&change.object)) }
        @if let Some(guard) = change.guard { span.tag.guard { (guard) } }
        @if change.drift { span.tag { "undoes a change made outside Git" } }
        @if let Some(note) = &change.note { span.tag { (text(note)) } }
    }
}
