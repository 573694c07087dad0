//! The audit log, and one entry of it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

use super::changes::{self, Extent};
use super::frame::{self, Reply, Tab, pill, text};
use crate::audit::{Event, Record};
use crate::insight::Standing;
use crate::plan::{Commits, plural, truncate};
use crate::process::blocking;
use crate::server::Server;
use crate::server::audit::{DEFAULT_LIMIT, Search};
use crate::server::caller::Caller;
use crate::server::problem::Problem;

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    Query(search): Query<Search>,
) -> Reply {
    let records = search.run(&server, &caller).await?;
    let fields = [
        ("namespace", "Namespace", &search.namespace),
        ("kind", "Kind", &search.kind),
        ("name", "Resource", &search.name),
        ("object", "Object", &search.object),
        ("by", "Person", &search.by),
        ("since", "Since, such as 7d", &search.since),
    ];
    let older = records.last().filter(|_| records.len() == search.limit.unwrap_or(DEFAULT_LIMIT)).map(|oldest| {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(fields.map(|(name, _, value)| (name, value)));
        // Others may have been made in the same millisecond.
        let before = oldest.entry.time + jiff::SignedDuration::from_millis(1);
        format!("/audit?{}", query.append_pair("before", &before.to_string()).finish())
    });
    let content = html! {
        h1 { "Audit log" }
        form.filter.narrowing role="search" action="/audit" {
            @for (name, label, value) in fields { input name=(name) value=(value) placeholder=(label) aria-label=(label); }
            button { "Filter" }
        }
        @if records.is_empty() { p.empty { "There is no such entry about a resource that you may get." } } @else {
            table #entries.resources {
                thead { tr { th { "Resource" } th { "Event" } th { "What" } th { "By" } th { "Time" } } }
                tbody { @for record in &records { (row(record)) } }
            }
        }
        @if let Some(older) = older { p.empty { a href=(older) { "Older entries" } } }
    };
    Ok(frame::page(Some(&caller), Tab::Audit, "Audit log", content))
}

fn state(record: &Record) -> Markup {
    let standing = match record.word() {
        Event::Applied => Standing::Ready,
        Event::Failed | Event::Gap => Standing::Failed,
        Event::Approve | Event::Reject | Event::Withdraw | Event::Override => Standing::Approval,
        Event::Apply | Event::Step => Standing::Working,
        _ => Standing::Held,
    };
    pill(standing, &record.word().to_string())
}

fn row(record: &Record) -> Markup {
    let entry = &record.entry;
    html! {
        tr {
            th scope="row" {
                @if let Some(id) = &entry.resource { (text(&id.name)) small { (text(&format!("{} · {}", id.kind, id.namespace))) } }
            }
            td { (state(record)) }
            td.details { a href=(format!("/audit/{}", entry.position())) { (text(&truncate(&entry.message, 300))) } }
            td { (text(&record.who())) }
            td { (frame::time(entry.time)) }
        }
    }
}

#[derive(Deserialize)]
pub struct View {
    change: Option<usize>,
    full: Option<String>,
}

pub async fn entry(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    Path((log, number)): Path<(String, String)>,
    Query(view): Query<View>,
) -> Reply {
    let search = Search { entry: format!("{log}/{number}"), limit: Some(1), ..Search::default() };
    let record = search.run(&server, &caller).await?.pop();
    let record = record.ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "there is no such entry about a resource that you may get")
    })?;
    let (entry, extent) = (&record.entry, Extent::of(view.change, view.full.is_some()));
    let all = entry.changes().map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    let changes = blocking(move || changes::section(&all, extent)).await;
    let facts = [
        ("What", Some(&entry.message)),
        ("By", entry.by.as_ref().map(|by| &by.text)),
        ("Plan", entry.plan.as_ref()),
        ("Revision", entry.revision.as_ref()),
        ("Cluster", entry.cluster.as_ref()),
        ("Gate", entry.gate.as_ref()),
        ("Outcome", record.outcome.as_ref().map(|outcome| &outcome.message).filter(|message| !message.is_empty())),
    ];
    let content = html! {
        h1 { "Entry " (text(&search.entry)) " " (state(&record)) }
        dl #entry.card {
            dt { "Time" } dd { (frame::time(entry.time)) }
            @if let Some(id) = &entry.resource { dt { "Resource" } dd { (frame::name(id)) } }
            @for (name, fact) in facts { @if let Some(fact) = fact { dt { (name) } dd { (text(fact)) } } }
        }
        @if let Some(count) = entry.abridged { p.notice.held { "The values of " (plural(count, "change")) " were too large to keep." } }
        (changes::commits(&Commits { listed: entry.commits.clone(), is_partial: false }))
        (changes)
    };
    Ok(frame::page(Some(&caller), Tab::Audit, &format!("Entry {}", search.entry), content))
}
