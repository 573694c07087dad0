//! What runs where, and what is on its way.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use maud::html;

use super::frame::{self, Reply, Tab, text};
use super::visibility::Visibility;
use crate::cluster::concurrently;
use crate::insight::versions::{Row, has_versions, images};
use crate::plan::short_revision;
use crate::server::Server;
use crate::server::caller::Caller;

/// Each costs a read of its inventory.
const MOST_ROWS: usize = 200;

pub async fn page(State(server): State<Arc<Server>>, Extension(caller): Extension<Caller>) -> Reply {
    let (mut resources, engine) = (Visibility::of(&server, &caller).await?.resources, &server.backend()?.engine);
    resources.retain(|resource| has_versions(resource));
    // What has something on its way comes first.
    resources.sort_by_key(|resource| resource.is_ready() && resource.status.next_version().is_none());
    let first = Vec::from_iter(resources.iter().take(MOST_ROWS).cloned().enumerate());
    let mut rows = concurrently(&caller.client, first, |(index, resource)| async move {
        (index, Row::new(&resource, images(&engine.store, &resource).await.ok()))
    })
    .await;
    rows.sort_by_key(|(index, _)| *index);
    let revision =
        |revision: &Option<String>| html! { @if let Some(it) = revision { code { (text(short_revision(it))) } } };
    let content = html! {
        h1 { "Versions" }
        @if rows.is_empty() { p.empty { "Nothing that you may list is applied from a source." } } @else {
            section.card {
                div.scrolls {
                    table #versions {
                        thead { tr { th { "Resource" } th { "Revision" } th { "Chart" } th { "Images" } th { "Next" } th { "Why not yet" } } }
                        tbody {
                            @for (index, row) in &rows {
                                tr {
                                    th { (frame::named(&resources[*index].id)) }
                                    td { (revision(&row.revision)) }
                                    td { (text(row.chart.as_deref().unwrap_or_default())) }
                                    td { @for image in row.images.iter().flatten() { div { code { (text(image)) } } } }
                                    td { (revision(&row.next)) }
                                    td { (text(row.waits_for.as_deref().unwrap_or_default())) }
                                }
                            }
                        }
                    }
                }
                @if resources.len() > MOST_ROWS { p.hint { code { "moorline versions -A" } " lists all " (resources.len()) "." } }
            }
        }
    };
    Ok(frame::page(Some(&caller), Tab::Versions, "Versions", content))
}
