//! All plans that wait for approval, to be read and approved together.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use maud::{Markup, html};

use super::decide::{comment_box, decision};
use super::frame::{self, Reply, Tab, path_of, text};
use super::visibility::Visibility;
use crate::api::{ObjectId, Reason};
use crate::cluster::concurrently;
use crate::engine::{Resource, decisions};
use crate::gate::Verb;
use crate::insight::alike::{alike, difference};
use crate::insight::{read_resource, stored_plan};
use crate::plan::{Plan, PlanView, plural};
use crate::process::blocking;
use crate::server::caller::Caller;
use crate::server::problem::Problem;
use crate::server::{Server, body};

const MOST_PLANS: usize = 50;

/// `None` unless the caller may read it, and its plan still waits.
async fn waiting(server: &Server, caller: &Caller, id: ObjectId) -> Option<(Resource, Plan)> {
    let resource = read_resource(&caller.client, &id).await?;
    let plan = stored_plan(&server.backend().ok()?.engine.store, &resource).await.ok()??;
    (resource.status.pending_plan() == Some(plan.id.as_str())).then_some((resource, plan))
}

/// For plans that are alike.
fn card(group: &[(Resource, Plan)]) -> Option<Markup> {
    let (resource, first) = group.first()?;
    Some(html! {
        section.card.waiting {
            @for (Resource { id, .. }, plan) in group {
                header.heading {
                    // The box carries the id of its plan, and approves no other.
                    label { input type="checkbox" name=(format!("{}/{}/{}", id.kind, id.namespace, id.name)) value=(plan.id); " Approve " (frame::name(id)) (difference(first, plan)) }
                    a href=(format!("{}/plan", path_of(id))) { "Open" }
                }
            }
            @if group.len() > 1 { p.hint { "These " (group.len()) " plans have the same changes. The first is shown." } }
            @for line in resource.decision_lines(first.id.as_str()) { p { (text(&line)) } }
            pre { (PlanView { closing: None, ..resource.plan_view(Some(first)) }.text()) }
        }
    })
}

pub async fn page(State(server): State<Arc<Server>>, Extension(caller): Extension<Caller>) -> Reply {
    let Visibility { mut resources, .. } = Visibility::of(&server, &caller).await?;
    resources.retain(|resource| resource.status.reason() == Reason::AwaitingApproval);
    let first = Vec::from_iter(resources.iter().take(MOST_PLANS).map(|resource| resource.id.clone()));
    let plans = futures::future::join_all(first.into_iter().map(|id| waiting(&server, &caller, id))).await;
    let groups = move || alike(plans.into_iter().flatten().collect());
    let cards = blocking(move || Vec::from_iter(groups().iter().filter_map(|group| card(group)))).await;
    let content = html! {
        h1 { "Plans" }
        @if cards.is_empty() { p.empty { "No plan that you may read waits for approval." } } @else {
            form #decision method="post" action="/plans" {
                @for card in &cards { (card) }
                @if resources.len() > MOST_PLANS { p.hint { (plural(resources.len() - MOST_PLANS, "more plan")) " will show once these are decided." } }
                div.decision { (comment_box()) button #all type="button" hidden { "Tick all" } button #approve.primary { "Approve the ticked plans" } }
            }
        }
    };
    Ok(frame::page(Some(&caller), Tab::Plans, "Plans", content))
}

pub async fn approve(State(server): State<Arc<Server>>, Extension(caller): Extension<Caller>, body: Body) -> Reply {
    let (mut form, key) = (body::read_form(body).await?, &server.backend()?.engine.key);
    let comment = form.remove("comment").unwrap_or_default();
    let known = |name: &str| match name.split('/').collect::<Vec<_>>()[..] {
        [kind, namespace, name] => Some(ObjectId::resource(kind, namespace, name)),
        _ => None,
    };
    let mut ticked = Vec::from_iter(form.iter().filter_map(|(name, plan)| Some((known(name)?, plan.clone()))));
    if !(1..=MOST_PLANS).contains(&ticked.len()) {
        return Err(Problem::bad_request(format!("tick from 1 to {MOST_PLANS} plans")));
    }
    ticked.sort();
    let (caller, comment) = (&caller, &comment);
    let mut results = concurrently(&caller.client, ticked, |(id, plan)| async move {
        let approval = decision(caller, Verb::Approve, &plan, comment);
        let refusal = decisions::record(&caller.client, &id, &approval, &false.into(), Some(key)).await.err();
        (id, plan, refusal.map(|error| error.to_string()))
    })
    .await;
    results.sort();
    let approved = results.iter().filter(|(.., refusal)| refusal.is_none()).count();
    let content = html! {
        section #decided {
            h1 { "You have approved " (approved) " of " (plural(results.len(), "plan")) }
            @for (id, plan, refusal) in &results {
                p.notice.(if refusal.is_some() { "failed" } else { "ready" }) {
                    (frame::named(id)) " " code { (text(plan)) } @if let Some(refusal) = refusal { " was not approved: " (text(refusal)) }
                }
            }
            p { a href="/plans" { "Show what waits now" } }
        }
    };
    Ok(frame::page(Some(caller), Tab::Plans, "Plans", content))
}
