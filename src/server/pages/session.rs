//! Who is at the browser.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::time::Duration;
use jiff::Timestamp;
use maud::html;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::cookies::Slot;
use super::frame::{self, Reply, Tab};
use super::visibility::Visibility;
use crate::api::names::manager;
use crate::cluster::User;
use crate::server::caller::{self, Caller};
use crate::server::listen::Peer;
use crate::server::oidc::{Attempt, Provider};
use crate::server::problem::Problem;
use crate::server::rate::Limiter;
use crate::server::{Server, body};

const SESSION: Slot = Slot { name: "moorline-session", lifetime: Duration::hours(12) };
const ATTEMPT: Slot = Slot { name: "moorline-sign-in", lifetime: Duration::minutes(15) };
const PROXY_TOKEN: &str = "x-moorline-proxy-token";

/// The ways in besides a Kubernetes token.
#[derive(Default)]
pub struct SignIn {
    /// Whoever has it acts with the daemon's own rights.
    pub link_code: Option<String>,
    /// Whoever sends it is believed about who the user is.
    pub proxy_token: Option<String>,
    pub provider: Option<Provider>,
    /// Browsers are known to reach the daemon by HTTPS.
    pub is_https: bool,
}

/// Wrong proxy tokens, counted apart from other refusals: the proxy's users share its address, and must not lock it out.
pub type Guesses = Limiter<IpAddr, 5, 100>;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Proof {
    Token(String),
    Link(String),
    /// As the identity provider has named them.
    User(User),
}

fn is_same(given: &str, known: Option<&String>) -> bool {
    known.is_some_and(|known| given.as_bytes().ct_eq(known.as_bytes()).into())
}

fn unauthorized(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, why)
}

async fn by_proof(server: &Server, peer: IpAddr, proof: &Proof) -> Result<Caller, Problem> {
    let backend = server.backend()?;
    match proof {
        Proof::Token(token) => caller::by_token(server, peer, format!("Bearer {token}").parse().ok()).await.map_err(
            |problem| match problem.status {
                StatusCode::UNAUTHORIZED => {
                    unauthorized("The cluster does not accept this token. It may have expired.")
                }
                _ => problem,
            },
        ),
        Proof::User(user) if backend.sign_in.provider.is_some() => caller::by_name(server, user).await,
        Proof::User(_) => Err(unauthorized("")),
        Proof::Link(code) if is_same(code, backend.sign_in.link_code.as_ref()) => {
            caller::by_client(server, backend.own.managing_as(manager::API), "link").await
        }
        Proof::Link(_) => Err(caller::refusal(
            server,
            peer,
            unauthorized("That link is no longer valid. The daemon prints a new one each time it starts."),
        )),
    }
}

/// The limit is asked before the token is compared, or a right guess would pass however many wrong ones came before it.
fn check_proxy_token(guesses: &Guesses, peer: IpAddr, given: &str, known: Option<&String>) -> Result<(), Problem> {
    const WHAT: &str = "requests with a wrong proxy token";
    guesses.check(&peer, WHAT)?;
    if is_same(given, known) {
        return Ok(());
    }
    guesses.spend(peer, WHAT)?;
    Err(unauthorized("The proxy's token is not the one in --proxy-token-file."))
}

async fn by_proxy(server: &Server, peer: IpAddr, headers: &HeaderMap) -> Result<Caller, Problem> {
    let backend = server.backend()?;
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    check_proxy_token(&server.proxy_guesses, peer, text(PROXY_TOKEN), backend.sign_in.proxy_token.as_ref())?;
    let groups = text("x-forwarded-groups").split(',').map(str::trim).filter(|group| !group.is_empty());
    caller::by_name(
        server,
        &User { name: text("x-forwarded-user").to_owned(), groups: groups.map(str::to_owned).collect() },
    )
    .await
}

async fn identify(server: &Server, peer: IpAddr, headers: &HeaderMap) -> Result<Caller, Problem> {
    let proof = SESSION.open(&server.backend()?.engine.key, headers, Timestamp::now());
    match (headers.get(header::AUTHORIZATION).filter(|value| caller::is_bearer(value)), proof) {
        _ if headers.contains_key(PROXY_TOKEN) => by_proxy(server, peer, headers).await,
        (Some(bearer), _) => caller::by_token(server, peer, Some(bearer.clone())).await,
        (None, Some(proof)) => by_proof(server, peer, &proof).await,
        (None, None) => Err(unauthorized("")),
    }
}

pub async fn require(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Reply {
    match identify(&server, Peer::of(&request), request.headers()).await {
        Ok(mut caller) => {
            caller.freezes = Visibility::freezes(&server, &caller).await?;
            request.extensions_mut().insert(caller.clone());
            let mut response = next.run(request).await;
            // For the frame of an error's page.
            response.extensions_mut().insert(caller);
            Ok(response)
        }
        Err(problem) => form_after(&server, problem, &page_after_sign_in(request.method(), request.uri())),
    }
}

/// Signing in ends in a GET, and the Reconcile button posts to a path that has no page.
fn page_after_sign_in(method: &Method, uri: &Uri) -> String {
    match uri.path().strip_suffix("/reconcile") {
        Some(resource) if method == Method::POST => resource.to_owned(),
        _ => uri.to_string(),
    }
}

fn form_after(server: &Server, problem: Problem, next: &str) -> Reply {
    if problem.status != StatusCode::UNAUTHORIZED {
        return Err(problem);
    }
    let provider = server.backend()?.sign_in.provider.as_ref();
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
    let content = html! {
        form.narrow.card.sign-in method="post" action="/sign-in" {
            h1 { "Sign in" }
            @if !problem.detail.is_empty() { p.notice.failed role="alert" { (problem.detail) } }
            @if let Some(provider) = provider {
                a #provider.button.primary href=(format!("/sign-in/provider?{query}")) { "Sign in at " (provider.host()) }
            }
            input type="hidden" name="next" value=(next);
            label for="token" { "Kubernetes token" }
            input #token name="token" type="password" autocomplete="off" required autofocus[provider.is_none()];
            button.primary[provider.is_none()] { "Sign in" }
            p.hint { "You see and do what the cluster allows this token. For a service account, " code { "kubectl create token NAME" } " makes one." }
            p.hint { "On your own machine, " code { "moorline run --sign-in-link" } " prints a link instead." }
        }
    };
    Ok(frame::with_status(StatusCode::UNAUTHORIZED, frame::page(None, Tab::Neither, "Sign in", content)))
}

/// Stores `parts` in the slot, or with none empties it.
fn with_cookies(server: &Server, request: &HeaderMap, slot: &Slot, parts: &[String], mut response: Response) -> Reply {
    let is_https = server.backend()?.sign_in.is_https
        || request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
        || request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    for cookie in slot.set(parts, request, is_https) {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}

fn redirect_here(next: &str) -> Response {
    let is_here = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    Redirect::to(if is_here { next } else { "/" }).into_response()
}

async fn begin(server: &Server, peer: IpAddr, headers: &HeaderMap, proof: Proof, next: &str) -> Reply {
    if let Err(problem) = by_proof(server, peer, &proof).await {
        return form_after(server, problem, next);
    }
    match SESSION.seal(&server.backend()?.engine.key, &proof, Timestamp::now()) {
        Some(parts) => with_cookies(server, headers, &SESSION, &parts, redirect_here(next)),
        None => form_after(
            server,
            unauthorized("This token, or this list of groups, is too long for a browser to keep."),
            next,
        ),
    }
}

fn provider(server: &Server) -> Result<&Provider, Problem> {
    let provider = server.backend()?.sign_in.provider.as_ref();
    provider.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the daemon has no --oidc-issuer"))
}

#[derive(Deserialize)]
pub struct Departure {
    next: Option<String>,
}

pub async fn to_provider(
    State(server): State<Arc<Server>>,
    Query(from): Query<Departure>,
    headers: HeaderMap,
) -> Reply {
    let (url, attempt) = provider(&server)?.begin().await?;
    let parts =
        ATTEMPT.seal(&server.backend()?.engine.key, &(attempt, from.next.unwrap_or_default()), Timestamp::now());
    with_cookies(&server, &headers, &ATTEMPT, &parts.unwrap_or_default(), Redirect::to(url.as_str()).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Return {
    state: String,
    code: Option<String>,
    error: String,
    error_description: String,
}

pub async fn from_provider(
    State(server): State<Arc<Server>>,
    Extension(Peer(peer)): Extension<Peer>,
    Query(back): Query<Return>,
    headers: HeaderMap,
) -> Reply {
    let kept = ATTEMPT.open::<(Attempt, String)>(&server.backend()?.engine.key, &headers, Timestamp::now());
    let Some((attempt, next)) = kept.filter(|(attempt, _)| is_same(&back.state, Some(&attempt.state))) else {
        let why = "This sign-in did not begin in this browser at this address, or it took too long. Try again.";
        return form_after(&server, unauthorized(why), "/");
    };
    let user = match back.code {
        Some(code) => provider(&server)?.finish(code, attempt).await,
        None => Err(unauthorized(&format!("The provider refused: {} {}", back.error, back.error_description))),
    };
    let response = match user {
        Ok(user) => begin(&server, peer, &headers, Proof::User(user), &next).await?,
        Err(problem) => form_after(&server, caller::refusal(&server, peer, problem), &next)?,
    };
    with_cookies(&server, &headers, &ATTEMPT, &[], response)
}

#[derive(Deserialize)]
pub struct Link {
    code: Option<String>,
}

pub async fn by_link(
    State(server): State<Arc<Server>>,
    Extension(Peer(peer)): Extension<Peer>,
    Query(link): Query<Link>,
    headers: HeaderMap,
) -> Reply {
    match link.code {
        Some(code) => begin(&server, peer, &headers, Proof::Link(code), "/").await,
        None => form_after(&server, unauthorized(""), "/"),
    }
}

pub async fn by_form(
    State(server): State<Arc<Server>>,
    Extension(Peer(peer)): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let form = body::read_form(body).await?;
    let token = form.get("token").map_or("", |token| token.trim().trim_start_matches("Bearer "));
    begin(&server, peer, &headers, Proof::Token(token.to_owned()), form.get("next").map_or("/", String::as_str)).await
}

pub async fn end(State(server): State<Arc<Server>>, headers: HeaderMap) -> Reply {
    with_cookies(&server, &headers, &SESSION, &[], redirect_here("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn after_many_wrong_proxy_tokens_the_right_one_waits_too() {
        let guesses = Guesses::default();
        let known = "right".to_owned();
        let refusal = |host, token| {
            let result = check_proxy_token(&guesses, IpAddr::from([127, 0, 0, host]), token, Some(&known));
            result.err().map(|problem| problem.status.as_u16())
        };
        assert!((0..200).all(|_| refusal(1, "right").is_none()));
        assert!((0..100).all(|_| refusal(1, "wrong") == Some(401)));
        assert_eq!([refusal(1, "wrong"), refusal(1, "right"), refusal(2, "right")], [Some(429), Some(429), None]);
        tokio::time::advance(std::time::Duration::from_secs(1)).await;
        assert_eq!(refusal(1, "right"), None);
    }

    #[test]
    fn signing_in_leads_back_to_a_resource_of_any_name() {
        let after = |method, uri| page_after_sign_in(&method, &Uri::from_static(uri));
        for page in ["/resources/a/b/reconciler", "/resources/a/b/reconcile", "/resources/reconcile/b/c/plan?change=1"]
        {
            assert_eq!(after(Method::GET, page), page);
        }
        assert_eq!(after(Method::POST, "/resources/a/b/reconcile/reconcile"), "/resources/a/b/reconcile");
        assert_eq!(after(Method::POST, "/resources/a/b/reconcile/plan"), "/resources/a/b/reconcile/plan");
    }
}
