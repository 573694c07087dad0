//! One resource: why it stands as it does, its objects, and its history.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use futures::future::join_all;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{self, Reply, Tab, named, path_of, pill, text, with_code};
use super::{chart, sleep};
use crate::api::crd::{Role, kind_info};
use crate::api::{HistoryEntry, Lifecycle, ObjectId, Reason};
use crate::engine::Resource;
use crate::insight::{Explanation, Item, Standing, contents, explain, message_of, read_resource};
use crate::plan::plural;
use crate::server::Server;
use crate::server::address::Address;
use crate::server::caller::Caller;

const MOST_READS: usize = 200;
const MOST_ROWS: usize = 500;

#[derive(Deserialize)]
pub struct View {
    /// The reader has just asked for a reconcile.
    asked: Option<String>,
}

/// Those that it names, and that the caller can open.
async fn readable(caller: &Caller, resource: &Resource) -> Vec<ObjectId> {
    let named = resource
        .common
        .source
        .iter()
        .chain(&resource.parent)
        .chain(&resource.policy)
        .chain(&resource.common.depends_on);
    let found = join_all(named.map(|id| read_resource(&caller.client, id))).await;
    found.into_iter().flatten().map(|other| other.id).collect()
}

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    Query(view): Query<View>,
) -> Reply {
    let (engine, client) = (&server.backend()?.engine, &caller.client);
    let resource = Resource::read(&client.read(&at.path()).await?);
    let (explanation, readable, items, chart, may_patch) = tokio::join!(
        explain(client, &resource),
        readable(&caller, &resource),
        contents(&engine.store, client, &engine.cluster.discovery, &resource, MOST_READS),
        chart::section(&engine.store, &resource),
        client.may("patch", at.kind, &resource.id.namespace),
    );
    let (id, path) = (&resource.id, path_of(&resource.id));
    let (may_patch, workloads) = (may_patch?, sleep::workloads(&server, &caller, &resource).await?);
    let content = html! {
        div #resource data-live {
            header.heading {
                div { p.kind { (id.kind) " · " (text(&id.namespace)) } h1 { (text(&id.name)) " " (frame::state(&resource)) } }
                div.actions {
                    a.button href=(format!("/graph?focus={}", path.trim_start_matches("/resources/"))) { "Show in the graph" }
                    a.button href=(format!("/audit?namespace={}&kind={}&name={}", id.namespace, id.kind, id.name)) { "Audit log" }
                    @if may_patch && Standing::of(&resource) != Standing::Suspended {
                        form method="post" action=(format!("{path}/reconcile")) { button #reconcile { "Reconcile now" } }
                    }
                }
            }
            @if view.asked.is_some() {
                @if resource.open_request().is_some() { p #asked.notice.working role="status" { "A reconcile is asked for, and has not ended yet." } }
                @else { p #asked.notice.ready role="status" { "The reconcile that you asked for has ended." } }
            }
            (why(&resource, &explanation))
            div.columns {
                div {
                    (sleep::section(&resource, &workloads, may_patch))
                    (facts(&resource, &readable))
                    @if let Some(chart) = chart { (chart) }
                    @match &items {
                        Ok(items) => (objects(items)),
                        Err(error) => p.notice.failed { "Its objects could not be read: " (text(&error.to_string())) },
                    }
                }
                section.card { h2 { "History" } ol.timeline { @for entry in &resource.status.history { (moment(entry)) } } }
            }
        }
    };
    Ok(frame::page(Some(&caller), Tab::Neither, &id.name, content))
}

/// The link to its plan, or to the difference that it reports.
fn plan_link(resource: &Resource) -> Markup {
    let (status, path) = (&resource.status, format!("{}/plan", path_of(&resource.id)));
    html! {
        @if status.pending_plan().is_some() { a.button.primary href=(path) { "Review the plan" } }
        @else if Standing::of(resource) == Standing::Drifted || status.reason() == Reason::PolicyRefused { a.button href=(path) { "See the difference" } }
    }
}

fn why(resource: &Resource, Explanation { causes, also, remarks, next, advice }: &Explanation) -> Markup {
    let standing = Standing::of(resource);
    let is_for_approval = causes.last().map_or(standing, Standing::of) == Standing::Approval;
    html! {
        section.card.why.(standing.name()) aria-label="Why" {
            div.lead {
                p {
                    @if !resource.is_observed() { "The daemon has not looked at it since its spec was written." }
                    @else { strong { (text(resource.status.reason_text())) } " " (with_code(message_of(resource))) }
                }
                (plan_link(resource))
            }
            dl {
                @for (heading, cause) in causes.iter().map(|cause| ("Because", cause)).chain(also.iter().map(|other| ("Also", other))) {
                    dt { (heading) }
                    dd { (named(&cause.id)) " " (frame::state(cause)) p { (with_code(message_of(cause))) } (plan_link(cause)) }
                }
                @for (heading, remark) in remarks { dt { (heading) } dd { (text(remark)) } }
                @if advice != "nothing" && !is_for_approval { dt { "To do" } dd { (with_code(advice)) } }
                dt { "Next run" } dd { (next) }
            }
        }
    }
}

fn facts(resource: &Resource, readable: &[ObjectId]) -> Markup {
    let named = |id| frame::named_if(id, readable.contains(id));
    let (status, common) = (&resource.status, &resource.common);
    let attempted = status.last_attempted_revision.as_deref().filter(|tried| Some(*tried) != status.revision());
    let fetched = status.artifact.as_ref().and_then(|artifact| artifact.commit.as_ref());
    let latest = status.history.iter().find_map(|entry| entry.commit.as_ref());
    let is_gated = kind_info(&resource.id.kind).is_some_and(|info| info.role == Role::Gated);
    html! {
        section.card {
            h2 { "Details" }
            dl {
                @if let Some(id) = &common.source { dt { "Source" } dd { (named(id)) } }
                @if let Some(revision) = status.revision() { dt { @if status.artifact.is_some() { "Fetched" } @else { "Applied" } } dd { (frame::revision(revision)) } }
                @if let Some(revision) = attempted { dt { "Latest" } dd { (frame::revision(revision)) } }
                @if let Some(commit) = fetched.or(latest) { dt { "Commit" } dd { (frame::commit(commit)) } }
                @if let Some(chart) = &status.chart { dt { "Chart" } dd { (text(&chart.name)) " " (text(&chart.version)) } }
                @if let Some(parent) = &resource.parent { dt { "Applied by" } dd { (named(parent)) } }
                @if let Some(policy) = &resource.policy { dt { "Made by" } dd { (named(policy)) } }
                @if !common.depends_on.is_empty() { dt { "Depends on" } dd { @for id in &common.depends_on { div { (named(id)) } } } }
                @if is_gated { dt { "Gate" } dd { code { (common.gate.mode) } } }
                @if !status.available_outputs.is_empty() { dt { "Outputs" } dd { (text(&status.available_outputs.join(", "))) } }
                @if let Some(cost) = status.workload.cost.as_ref().filter(|cost| cost.estimated_cost_without_management > 0.0) {
                    dt { "Savings" }
                    dd { (format!("about {:.2} a month, of {:.2}", cost.estimated_monthly_savings, cost.estimated_cost_without_management)) }
                }
                @if let Some(created) = resource.created_at { dt { "Created" } dd { (frame::time(created)) } }
            }
        }
    }
}

fn objects(items: &[Item]) -> Markup {
    html! {
        @if !items.is_empty() {
            section.card {
                h2 { "Objects " span.count { (items.len()) } }
                ul.objects {
                    @for item in items.iter().take(MOST_ROWS) {
                        @let (word, why) = item.verdict.words();
                        li {
                            div { (named(&item.id)) @if let Some(place) = &item.place { small { (text(place)) } } @if !why.is_empty() { p { (text(why)) } } }
                            (pill(item.verdict.standing(), word))
                        }
                    }
                }
                @if items.len() > MOST_ROWS { p.hint { (plural(items.len() - MOST_ROWS, "more object")) "; " code { "moorline tree" } " lists all." } }
            }
        }
    }
}

fn moment(entry: &HistoryEntry) -> Markup {
    let standing = match entry.lifecycle {
        _ if entry.by.is_some() => Standing::Approval,
        Lifecycle::Active => Standing::Ready,
        Lifecycle::Error => Standing::Failed,
        _ => Standing::Working,
    };
    html! {
        li.(standing.name()) {
            div { strong { (text(&entry.reason)) } @if let Some(count) = entry.occurrences.filter(|count| *count > 1) { " ×" (count) } (frame::time(entry.last_transition_at)) }
            p { @if entry.by.is_some() { (text(&entry.message)) } @else { (with_code(&entry.message)) } }
            @if let Some(commit) = &entry.commit { p { code { (text(commit.short_id())) } " by " (text(&commit.author)) } }
        }
    }
}
