//! The whole plans of a pull request.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

use super::changes::{self, Extent};
use super::frame::{self, Reply, Tab, path_of, text};
use crate::api::crd::kind_info;
use crate::engine::Resource;
use crate::insight::read_resource;
use crate::kinds::preview::Previewed;
use crate::process::blocking;
use crate::pull_requests::Page;
use crate::server::Server;
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::Problem;

#[derive(Deserialize)]
pub struct Number {
    number: u64,
    /// The resource whose plan to show, by its place in the list.
    #[serde(default)]
    index: usize,
}

#[derive(Deserialize)]
pub struct View {
    change: Option<usize>,
    full: Option<String>,
}

/// As for any plan, it takes the right to read its resource.
async fn may_read(caller: &Caller, Previewed { resource, .. }: &Previewed) -> Result<bool, Problem> {
    let Some(kind) = kind_info(&resource.kind) else { return Ok(false) };
    Ok(read_resource(&caller.client, resource).await.is_some()
        || caller.client.may("get", kind, &resource.namespace).await?)
}

/// Blocks.
fn section(previewed: &Previewed, extent: Extent) -> Markup {
    html! {
        h2 { (text(&previewed.resource.to_string())) (previewed.remark()) }
        @match &previewed.outcome {
            Ok(planned) => {
                p.notice.held { "Once merged, this " (planned.fate.words()) "." @for note in &planned.notes { " " (text(note)) } }
                (changes::section(&planned.changes, extent))
            }
            Err(why) => div.notice.(if why.is_failure { "failed" } else { "held" }) {
                strong { (previewed.summary()) } @for line in why.message.lines() { p { (text(line)) } }
            },
        }
    }
}

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    Path(Number { number, index }): Path<Number>,
    Query(view): Query<View>,
) -> Reply {
    let source = Resource::read(&caller.client.read(&at.path()).await?);
    let stored = server.backend()?.engine.store.load::<Page>(&Page::document(number), &source.uid).await;
    let (_, page) = stored.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    let gone = "this request has no plan: it is closed, or merged and applied. The audit log has what was applied";
    let Page { title, head, failure, report } = page.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, gone))?;
    let chosen = match report.0.get(index).cloned() {
        Some(previewed) if may_read(&caller, &previewed).await? => {
            let extent = Extent::of(view.change, view.full.is_some());
            blocking(move || section(&previewed, extent)).await
        }
        Some(_) => html! { p.notice.failed { "You may not read this resource, and so not its plan." } },
        None => html! {},
    };
    let path = format!("{}/pulls/{number}", path_of(&source.id));
    let content = html! {
        div #plan {
            header.heading {
                div {
                    p.kind { "Pull request " (number) " of " (frame::named(&source.id)) }
                    h1 { (text(&title)) }
                    p.meta { span { (report.summary()) } span { "made at " code { (text(head.get(..8).unwrap_or(&head))) } } }
                }
            }
            @if let Some(failure) = failure { p.notice.failed { (text(&failure)) } }
            @if report.0.len() > 1 {
                section.card { ul.facts { @for (index, one) in report.0.iter().enumerate() {
                    li { a href=(format!("{path}/{index}")) { (text(&one.resource.to_string())) } (one.remark()) ": " (one.summary()) }
                } } }
            }
            (chosen)
        }
    };
    Ok(frame::page(Some(&caller), Tab::Neither, &format!("Pull request {number}"), content))
}
