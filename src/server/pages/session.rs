//! Who is at the browser.
//!
//! A session is a cookie that holds the token, encrypted under the cluster's key. So the daemon stores nothing, and the token
//! opens nothing to whoever else gets the cookie's text without the daemon.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::time::Duration;
use cookie::{Cookie, CookieJar, Key, SameSite};
use jiff::Timestamp;
use maud::html;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha512};
use subtle::ConstantTimeEq;

use super::frame::{self, Reply, Tab};
use crate::api::names::manager;
use crate::plan::DigestKey;
use crate::server::caller::{self, Caller};
use crate::server::listen::Peer;
use crate::server::problem::Problem;
use crate::server::rate::Limiter;
use crate::server::{Server, body};

const COOKIE: &str = "moorline-session";
const LIFETIME: Duration = Duration::hours(12);
const LONGEST_COOKIE: usize = 4000;
const PROXY_TOKEN: &str = "x-moorline-proxy-token";

/// The ways in besides a Kubernetes token.
#[derive(Default)]
pub struct SignIn {
    /// Whoever has it acts with the daemon's own rights.
    pub link_code: Option<String>,
    /// Whoever sends it is believed about who the user is.
    pub proxy_token: Option<String>,
}

/// Wrong proxy tokens, counted apart from other refusals: the proxy's users share its address, and must not lock it out.
pub type Guesses = Limiter<IpAddr, 5, 100>;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Proof {
    Token(String),
    Link(String),
}

fn is_same(given: &str, known: Option<&String>) -> bool {
    known.is_some_and(|known| given.as_bytes().ct_eq(known.as_bytes()).into())
}

fn cookie_key(key: &DigestKey) -> Key {
    Key::from(&Sha512::digest(key.digest([b"session".as_slice()])))
}

/// The expiry is inside the encrypted value, as a client can ignore `Max-Age`.
fn seal(key: &DigestKey, proof: Proof, now: Timestamp) -> Option<Cookie<'static>> {
    let value = serde_json::to_string(&(proof, now.as_second() + LIFETIME.whole_seconds())).ok()?;
    let mut jar = CookieJar::new();
    jar.private_mut(&cookie_key(key)).add(Cookie::build((COOKIE, value)).max_age(LIFETIME));
    jar.get(COOKIE).cloned()
}

fn open(key: &DigestKey, cookie: Cookie, now: Timestamp) -> Option<Proof> {
    let cookie = CookieJar::new().private(&cookie_key(key)).decrypt(cookie.into_owned())?;
    let (proof, until): (Proof, i64) = serde_json::from_str(cookie.value()).ok()?;
    (now.as_second() < until).then_some(proof)
}

fn proof_in(headers: &HeaderMap, key: &DigestKey) -> Option<Proof> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut ours = lines.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == COOKIE);
    ours.find_map(|cookie| open(key, cookie, Timestamp::now()))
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
    let user = text("x-forwarded-user");
    let groups = Vec::from_iter(text("x-forwarded-groups").split(',').map(str::trim).filter(|group| !group.is_empty()));
    let is_plain = |name: &&str| !name.is_empty() && !name.starts_with("system:");
    let client = backend.own.managing_as(manager::API).impersonating(user, &groups);
    let client = client.filter(|_| [user].iter().chain(&groups).all(is_plain));
    let client = client.ok_or_else(|| {
        Problem::new(StatusCode::FORBIDDEN, "the proxy must name a user, and no user or group that begins with system:")
    })?;
    caller::by_client(server, client, &format!("proxy {user:?} {groups:?}")).await
}

async fn identify(server: &Server, peer: IpAddr, headers: &HeaderMap) -> Result<Caller, Problem> {
    let proof = proof_in(headers, &server.backend()?.engine.key);
    match (headers.get(header::AUTHORIZATION).filter(|value| caller::is_bearer(value)), proof) {
        _ if headers.contains_key(PROXY_TOKEN) => by_proxy(server, peer, headers).await,
        (Some(bearer), _) => caller::by_token(server, peer, Some(bearer.clone())).await,
        (None, Some(proof)) => by_proof(server, peer, &proof).await,
        (None, None) => Err(unauthorized("")),
    }
}

pub async fn require(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Reply {
    match identify(&server, Peer::of(&request), request.headers()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller.clone());
            let mut response = next.run(request).await;
            // For the frame of an error's page.
            response.extensions_mut().insert(caller);
            Ok(response)
        }
        Err(problem) => form_after(problem, &page_after_sign_in(request.method(), request.uri())),
    }
}

/// Signing in ends in a GET, and the Reconcile button posts to a path that has no page.
fn page_after_sign_in(method: &Method, uri: &Uri) -> String {
    match uri.path().strip_suffix("/reconcile") {
        Some(resource) if method == Method::POST => resource.to_owned(),
        _ => uri.to_string(),
    }
}

fn form_after(problem: Problem, next: &str) -> Reply {
    if problem.status != StatusCode::UNAUTHORIZED {
        return Err(problem);
    }
    let content = html! {
        form.narrow.card.sign-in method="post" action="/sign-in" {
            h1 { "Sign in" }
            @if !problem.detail.is_empty() { p.notice.failed role="alert" { (problem.detail) } }
            input type="hidden" name="next" value=(next);
            label for="token" { "Kubernetes token" }
            input #token name="token" type="password" autocomplete="off" required autofocus;
            button.primary { "Sign in" }
            p.hint { "You see and do what the cluster allows this token. For a service account, " code { "kubectl create token NAME" } " makes one." }
            p.hint { "On your own machine, " code { "moorline run --sign-in-link" } " prints a link instead." }
        }
    };
    Ok(frame::with_status(StatusCode::UNAUTHORIZED, frame::page(None, Tab::Neither, "Sign in", content)))
}

fn with_cookie(headers: &HeaderMap, cookie: Cookie, next: &str) -> Response {
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
        || headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    // Not Strict, or a link in a chat message would lead to the form.
    let cookie = Cookie::build(cookie).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https).to_string();
    let is_here = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let mut response = Redirect::to(if is_here { next } else { "/" }).into_response();
    response.headers_mut().extend(HeaderValue::from_str(&cookie).ok().map(|cookie| (header::SET_COOKIE, cookie)));
    response
}

async fn begin(server: &Server, peer: IpAddr, headers: &HeaderMap, proof: Proof, next: &str) -> Reply {
    if let Err(problem) = by_proof(server, peer, &proof).await {
        return form_after(problem, next);
    }
    let cookie = seal(&server.backend()?.engine.key, proof, Timestamp::now());
    match cookie.filter(|cookie| cookie.value().len() <= LONGEST_COOKIE) {
        Some(cookie) => Ok(with_cookie(headers, cookie, next)),
        None => form_after(
            unauthorized("This token is too long for a cookie. A proxy can send it with each request."),
            next,
        ),
    }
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
        None => form_after(unauthorized(""), "/"),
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

pub async fn end(headers: HeaderMap) -> Response {
    with_cookie(&headers, Cookie::build(COOKIE).removal().build(), "/")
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

    #[test]
    fn a_cookie_opens_only_whole_in_time_and_under_its_key() {
        let (key, now) = (DigestKey::new(&[1; 64]), Timestamp::UNIX_EPOCH);
        let cookie = seal(&key, Proof::Token("abc".into()), now).unwrap();
        assert!(matches!(open(&key, cookie.clone(), now), Some(Proof::Token(token)) if token == "abc"));
        assert!(open(&key, cookie.clone(), now + LIFETIME.unsigned_abs()).is_none());
        assert!(open(&DigestKey::new(&[2; 64]), cookie.clone(), now).is_none());
        for length in 0..cookie.value().len() {
            assert!(open(&key, Cookie::new(COOKIE, &cookie.value()[..length]), now).is_none());
        }
    }
}
