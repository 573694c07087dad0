//! What pausing workloads has saved, month by month, and will save.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use jiff::Timestamp;
use maud::{Markup, html};

use super::frame::{self, Reply, Tab, text};
use super::visibility::Visibility;
use crate::insight::savings::{self, Grouping, Row};
use crate::process::blocking;
use crate::server::Server;
use crate::server::caller::Caller;
use crate::workload::cost::month_of;

const MOST_MONTHS: usize = 12;
const MOST_ROWS: usize = 200;
const COLUMN: f64 = 58.0;
const BAR: f64 = 36.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 176.0;

pub async fn page(State(server): State<Arc<Server>>, Extension(caller): Extension<Caller>) -> Reply {
    let resources = Visibility::of(&server, &caller).await?.resources;
    let content = blocking(move || {
        let now = Timestamp::now();
        let (lines, month) = (savings::lines(resources.iter().map(Arc::as_ref), now), month_of(now));
        let months = savings::rows(&lines, Grouping::All, None, now);
        let present = |grouping| savings::rows(&lines, grouping, Some(&month), now);
        html! {
            h1 { "Savings" }
            @if let Some(latest) = months.last() {
                section.card {
                    h2 { "By month" }
                    div.scrolls { (chart(&months[months.len().saturating_sub(MOST_MONTHS)..])) }
                    p.legend { span.saved { "Saved" } span.coming { "To come" } }
                    p.hint { "By requests, at the prices in costTracking. Money is saved only if the nodes then shrink." }
                }
                @if !latest.without_requests.is_empty() {
                    p #without-requests.notice.held { "Not counted in full, for lack of a CPU or memory request: " (text(&latest.without_requests.join(", "))) }
                }
                (table("total", "Total", present(Grouping::All)))
                (table("namespaces", "Namespace", present(Grouping::Namespace)))
                (table("workloads", "Workload", present(Grouping::Workload)))
            } @else {
                p.empty { "There is no ManagedWorkload or WorkloadPolicy that you may list." }
            }
        }
    });
    Ok(frame::page(Some(&caller), Tab::Savings, "Savings", content.await))
}

fn chart(months: &[Row]) -> Markup {
    let highest = months.iter().map(|month| month.saved + month.to_come).fold(0.01, f64::max);
    let y = |amount: f64| BOTTOM - amount / highest * (BOTTOM - TOP);
    html! {
        svg.chart viewBox="0 0 720 200" role="img" aria-label="What was saved in each month" {
            line.grid x1="0" x2="720" y1=(BOTTOM) y2=(BOTTOM) {}
            @for (index, month) in months.iter().enumerate() {
                @let (middle, total) = (12.0 + (index as f64 + 0.5) * COLUMN, month.saved + month.to_come);
                rect.coming x=(middle - BAR / 2.0) y=(y(total)) width=(BAR) height=(y(month.saved) - y(total)) {}
                rect.saved x=(middle - BAR / 2.0) y=(y(month.saved)) width=(BAR) height=(BOTTOM - y(month.saved)) {}
                text x=(middle) y=(y(total) - 5.0) text-anchor="middle" { (format!("{:.2}", month.saved)) @if month.to_come > 0.0 { (format!(" + {:.2}", month.to_come)) } }
                text x=(middle) y=(BOTTOM + 16.0) text-anchor="middle" { (text(&month.month)) }
            }
        }
    }
}

fn table(id: &str, heading: &str, mut rows: Vec<Row>) -> Markup {
    let weight = |row: &Row| row.saved + row.per_month + row.per_month_if_enabled;
    rows.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    html! {
        section.card {
            div.scrolls {
                table.figures id=(id) {
                    thead { tr { th { (heading) } th { "Saved this month" } th { "To come" } th { "Per month" } th { "If enabled" } } }
                    tbody {
                        @for row in rows.iter().take(MOST_ROWS) {
                            tr {
                                th { (text(&row.namespace)) " " (text(&row.workload)) }
                                @if weight(row) == 0.0 && !row.without_requests.is_empty() { td colspan="4" { "no requests" } }
                                @else { @for amount in [row.saved, row.to_come, row.per_month, row.per_month_if_enabled] { td { (format!("{amount:.2}")) } } }
                            }
                        }
                    }
                }
            }
            @if rows.len() > MOST_ROWS { p.hint { code { "moorline savings -A" } " lists all " (rows.len()) "." } }
        }
    }
}
