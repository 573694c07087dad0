//! The buttons that put a workload, or all of a policy's, to sleep and wake them.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::json;

use super::frame::{self, Reply, named, path_of};
use super::visibility::Visibility;
use crate::api::GoDuration;
use crate::api::crd::WORKLOAD_POLICY;
use crate::api::names::annotation;
use crate::cluster::{Patch, Route, concurrently};
use crate::engine::{Resource, steered_by};
use crate::kinds::{Bidding, bid, in_order_of_sleep};
use crate::plan::plural;
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::Problem;
use crate::server::{Server, body};

const MOST_ROWS: usize = 500;
const DURATIONS: [(&str, &str); 5] =
    [("1h", "1 hour"), ("2h", "2 hours"), ("4h", "4 hours"), ("8h", "8 hours"), ("24h", "a day")];

/// The ManagedWorkloads that it stands for, as far as the caller may list them.
pub async fn workloads(server: &Server, caller: &Caller, resource: &Resource) -> Result<Vec<Resource>, Problem> {
    if resource.id.kind != WORKLOAD_POLICY.kind {
        return Ok(resource.common.target.iter().map(|_| resource.clone()).collect());
    }
    let all = Visibility::of(server, caller).await?.resources;
    Ok(all.iter().filter(|one| one.policy.as_ref() == Some(&resource.id)).map(|one| (**one).clone()).collect())
}

pub fn section(resource: &Resource, workloads: &[Resource], may_patch: bool) -> Markup {
    let is_policy = resource.id.kind == WORKLOAD_POLICY.kind;
    let can_be_told = |one: &Resource| bid(one, Bidding::Wake(Duration::ZERO), Timestamp::now()).is_ok();
    html! {
        @if (is_policy || may_patch) && workloads.iter().any(can_be_told) {
            form.card.actions method="post" action=(format!("{}/sleep", path_of(&resource.id))) {
                button #sleep name="action" value="sleep" { "Sleep" @if is_policy { " all" } }
                button #wake name="action" value="wake" { "Wake" @if is_policy { " all" } }
                select #for name="for" aria-label="For how long" {
                    option value="" { "sleep until it is due to wake, or wake for 1 hour" }
                    @for (value, words) in DURATIONS { option value=(value) { "for " (words) } }
                }
            }
        }
        @if is_policy && !workloads.is_empty() {
            section.card {
                h2 { "Workloads " span.count { (workloads.len()) } }
                ul.objects { @for one in workloads.iter().take(MOST_ROWS) { li { div { (named(&one.id)) } (frame::state(one)) } } }
                @if workloads.len() > MOST_ROWS { p.hint { (plural(workloads.len() - MOST_ROWS, "more workload")) } }
            }
        }
    }
}

pub async fn submit(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    body: Body,
) -> Reply {
    let form = body::read_form(body).await?;
    let duration = form.get("for").filter(|text| !text.is_empty()).map(|text| text.parse::<GoDuration>());
    let duration = duration.transpose().map_err(Problem::bad_request)?.map(Duration::from);
    let bidding = match form.get("action").map(String::as_str) {
        Some("sleep") => Bidding::Sleep(duration),
        Some("wake") => Bidding::Wake(duration.unwrap_or(Duration::from_hours(1))),
        _ => return Err(Problem::bad_request("the action must be sleep or wake")),
    };
    let (resource, caller) = (Resource::read(&caller.client.read(&at.path()).await?), &caller);
    let tell = |one: Resource| async move {
        let (mut annotations, _) = bid(&one, bidding, Timestamp::now()).map_err(Problem::bad_request)?;
        annotations[annotation::STEERED_BY] = steered_by(bidding.control(), &caller.name, "").into();
        let patch = json!({"metadata": {"uid": one.uid, "annotations": annotations}});
        caller.client.patch(&Route::of_resource(&one.id).unwrap_or_default(), Patch::Merge, &patch).await?;
        Ok::<_, Problem>(())
    };
    let mut results = Vec::new();
    for group in in_order_of_sleep(workloads(&server, caller, &resource).await?) {
        results.extend(concurrently(&caller.client, group, tell).await);
    }
    results.into_iter().collect::<Result<(), _>>()?;
    Ok(Redirect::to(&path_of(&at.id)).into_response())
}
