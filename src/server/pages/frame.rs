//! What every page has around it, and the small parts that they share.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::api::crd::kind_info;
use crate::api::{Commit, ObjectId, Reason};
use crate::engine::Resource;
use crate::insight::{Standing, word_for};
use crate::plan::{printable, short_revision};
use crate::server::caller::Caller;
use crate::server::problem::{HTML, Problem, reply};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub type Reply = Result<Response, Problem>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Resources,
    Plans,
    Versions,
    Graph,
    Savings,
    Audit,
    Neither,
}

/// What has `data-live` in `content` is replaced as it changes.
pub fn page(caller: Option<&Caller>, tab: Tab, title: &str, content: Markup) -> Response {
    let current = |own| (tab == own).then_some("page");
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · moorline" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script type="module" src="/assets/page.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.bar {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "moorline" }
                    @if let Some(caller) = caller {
                        nav aria-label="Pages" {
                            a href="/" aria-current=[current(Tab::Resources)] { "Resources" }
                            a href="/plans" aria-current=[current(Tab::Plans)] { "Plans" }
                            a href="/versions" aria-current=[current(Tab::Versions)] { "Versions" }
                            a href="/graph" aria-current=[current(Tab::Graph)] { "Graph" }
                            a href="/savings" aria-current=[current(Tab::Savings)] { "Savings" }
                            a href="/audit" aria-current=[current(Tab::Audit)] { "Audit" }
                        }
                        form.who method="post" action="/sign-out" {
                            span title=(caller.name) { (text(&caller.name)) }
                            button.quiet { "Sign out" }
                        }
                    }
                }
                p #offline.notice.held role="status" hidden { "The daemon does not answer, so this page may be out of date." }
                div #freezes data-live {
                    @for freeze in caller.iter().flat_map(|caller| &caller.freezes) { p.notice.held { strong { "Freeze: " } (text(freeze)) } }
                }
                main #main { (content) }
            }
        }
    };
    reply(StatusCode::OK, HTML, document.into_string())
}

pub fn with_status(status: StatusCode, mut response: Response) -> Response {
    *response.status_mut() = status;
    response
}

/// Makes a page of a problem, adds the headers that guard a page, and spares sending one that the script has already.
pub async fn finish(request: Request, next: Next) -> Response {
    let known = request.headers().get(header::IF_NONE_MATCH).cloned();
    let (mut head, body) = next.run(request).await.into_parts();
    let mut bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    if head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json") {
        let problem: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let title = head.status.canonical_reason().unwrap_or_default();
        let content = html! { section.narrow { h1 { (title) } p { (with_code(problem["detail"].as_str().unwrap_or_default())) } p { a href="/" { "Back to the resources" } } } };
        bytes = to_bytes(page(head.extensions.get(), Tab::Neither, title, content).into_body(), usize::MAX)
            .await
            .unwrap_or_default();
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(HTML));
    }
    head.headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    head.headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    let tag = HeaderValue::from_str(&format!("\"{}\"", hex::encode(&Sha256::digest(&bytes)[..16])))
        .ok()
        .filter(|_| head.status == StatusCode::OK);
    if tag.is_some() && tag == known {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    head.headers.extend(tag.map(|tag| (header::ETAG, tag)));
    Response::from_parts(head, Body::from(bytes))
}

/// The same for an address that programs may ask for too.
pub async fn finish_for_browser(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    if accepted.is_some_and(|kinds| kinds.contains("text/html")) {
        finish(request, next).await
    } else {
        next.run(request).await
    }
}

/// Escaping keeps text from being markup; this keeps it from reordering or hiding what is beside it.
pub fn text(text: &str) -> String {
    Vec::from_iter(text.split('\t').map(printable)).join("\t")
}

/// What is between backticks is shown as code.
pub fn with_code(sentence: &str) -> Markup {
    html! { @for (index, part) in sentence.split('`').enumerate() { @if index % 2 == 1 { code { (text(part)) } } @else { (text(part)) } } }
}

pub fn path_of(id: &ObjectId) -> String {
    let part = |text: &str| {
        percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string().replace("%2D", "-")
    };
    format!(
        "/resources/{}/{}/{}",
        part(&id.namespace),
        kind_info(&id.kind).map_or("", |info| info.plural),
        part(&id.name)
    )
}

fn name_in(id: &ObjectId, path: Option<String>) -> Markup {
    html! {
        @if !id.is_address() { span.kind { (text(&id.kind)) } " " }
        @let name = html! { @if !id.namespace.is_empty() { span.namespace { (text(&id.namespace)) "/" } } strong { (text(&id.name)) } };
        @if let Some(path) = path { a href=(path) { (name) } } @else { (name) }
    }
}

pub fn name(id: &ObjectId) -> Markup {
    name_in(id, None)
}

/// With a link, if it is a moorline resource.
pub fn named(id: &ObjectId) -> Markup {
    name_in(id, id.is_resource().then(|| path_of(id)))
}

/// For a resource that another names, and that may be missing.
pub fn named_if(id: &ObjectId, exists: bool) -> Markup {
    if exists {
        named(id)
    } else {
        html! { (name(id)) " " span.tag { "not found" } }
    }
}

pub fn label(standing: Standing) -> &'static str {
    match standing {
        Standing::Approval => "Needs approval",
        Standing::Failed => "Failed",
        Standing::Drifted => "Drifted",
        Standing::Held => "Waiting",
        Standing::Working => "Working",
        Standing::Suspended => "Suspended",
        Standing::Ready => "Ready",
    }
}

pub fn pill(standing: Standing, words: &str) -> Markup {
    html! { span.pill.(standing.name()) { (text(words)) } }
}

/// A workload that is well shows its phase.
pub fn state_words(resource: &Resource) -> String {
    match Standing::of(resource) {
        Standing::Ready if resource.status.workload.phase.is_some() => word_for(resource),
        _ if resource.deleted_at.is_some() && Standing::of(resource) == Standing::Working => "Deleting".to_owned(),
        Standing::Held if resource.status.reason() == Reason::PlanRejected => "Rejected".to_owned(),
        Standing::Held if resource.status.reason() == Reason::Frozen => "Frozen".to_owned(),
        standing => label(standing).to_owned(),
    }
}

pub fn state(resource: &Resource) -> Markup {
    pill(Standing::of(resource), &state_words(resource))
}

/// The script turns it into an age, so that the page itself does not change as time passes.
pub fn time(at: Timestamp) -> Markup {
    let written = at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
    html! { time datetime=(format!("{at:.0}")) title=(written) { (written) } }
}

pub fn revision(revision: &str) -> Markup {
    html! { code.revision title=(revision) { (text(&short_revision(revision).replace("sha1:", ""))) } }
}

pub fn commit(commit: &Commit) -> Markup {
    let id = html! { code { (text(commit.short_id())) } };
    // It comes from a status, which others than the daemon may be allowed to write.
    let url = commit.url.as_ref().filter(|url| url.starts_with("https://") || url.starts_with("http://"));
    html! {
        @if let Some(url) = url { a href=(url) rel="noreferrer" { (id) } " " } @else if !commit.id.is_empty() { (id) " " }
        q { (text(&commit.subject)) } " by " (text(&commit.author)) @if let Some(at) = commit.time { ", " (time(at)) }
    }
}
